//! The ways from a query to its assessment. Each reads from top to bottom.

use std::borrow::Cow;
use std::sync::Arc;

use priqa_kernels::pixels::Pixel;
use priqa_kernels::simd::Level;

use super::assessment::Assessment;
use super::completer::Completer;
use super::embedding::{Embedder, Embedding, Thumbnail};
use super::findings::Findings;
use super::inputs::Evidence;
use super::merge::Merged;
use super::query::Query;
use super::references::{Reference, unique_id};
use super::refiner::{PixelStage, Refiner, cpu};
use super::reprojection::Reprojection;
use super::search::{Overlap, search};
use crate::error::{Result, fail};
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::Camera;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::inpaint::inpainted;
use crate::pixels::map::Map;
use crate::pixels::resize::Resizer;
use crate::runtime::network::observer::Observer;
use crate::stages::align::SIDE;
use crate::stages::appearance::Appearance;
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::partial::Partial;
use crate::stages::preprocess::grey_values;
use crate::stages::regions::Maps;

/// The networks of an engine, chosen when it is built.
pub enum Pipeline {
    /// The backbone and the model's own networks.
    Model { embedder: Embedder, completer: Completer, refiner: PixelStage },
    /// The backbone and the user's checkpoint.
    Checkpoint { embedder: Embedder, completer: Completer },
    /// The user's checkpoint, for queries that bring their own partial map.
    CheckpointAlone(Completer),
}

impl Pipeline {
    pub fn embedder(&self) -> Option<&Embedder> {
        match self {
            Pipeline::Model { embedder, .. } | Pipeline::Checkpoint { embedder, .. } => Some(embedder),
            Pipeline::CheckpointAlone(_) => None,
        }
    }

    pub fn completer(&self) -> &Completer {
        let (Pipeline::Model { completer, .. }
        | Pipeline::Checkpoint { completer, .. }
        | Pipeline::CheckpointAlone(completer)) = self;
        completer
    }

    fn has_pixel_stage(&self) -> bool {
        matches!(self, Pipeline::Model { refiner: PixelStage::Loaded(_), .. })
    }

    pub fn prepare(
        &self,
        photo: Frame,
        camera: Option<Camera>,
        hidden: Option<&IgnoreMask>,
        workspace: &mut Workspace,
    ) -> Result<Reference> {
        let painted = hidden.map(|mask| inpainted(photo, mask));
        let photo = match &painted {
            Some(pixels) => Frame::new(pixels, photo.width(), photo.height(), PixelFormat::Rgb)?,
            None => photo,
        };
        let Workspace { resizers, observer } = workspace;
        let embedding = self.embedder().map(|embedder| embedder.embed(photo, &mut resizers.backbone, observer));
        Ok(Reference {
            id: unique_id(),
            embedding: embedding.transpose()?,
            published_pixels: resizers.published_pixels(photo),
            picture: self.has_pixel_stage().then(|| Refiner::picture(photo).hiding(cpu(), hidden)),
            camera,
            visible: hidden.and_then(|mask| mask.kept(SIDE, SIDE).values().try_into().ok()),
            appearance: Appearance::new(photo),
        })
    }

    pub fn assess(
        &self,
        query: &Query,
        references: &[Arc<Reference>],
        workspace: &mut Workspace,
    ) -> Result<Assessment> {
        if let Some(camera) = query.camera {
            camera.check_fits(query.frame.width(), query.frame.height())?;
        }
        let geometry = Reprojection::new(query, references)?;
        let Workspace { resizers, observer } = workspace;
        let run = Run { query, references, geometry, resizers, observer };
        match self {
            Pipeline::Model { embedder, completer, refiner } if query.partial.is_none() => {
                run.per_reference(embedder, completer, refiner)
            }
            Pipeline::Model { embedder, completer, .. } | Pipeline::Checkpoint { embedder, completer } => {
                run.once(embedder, completer)
            }
            Pipeline::CheckpointAlone(completer) => run.without_backbone(completer),
        }
    }
}

/// One query on its way through a pipeline.
struct Run<'a> {
    query: &'a Query<'a>,
    references: &'a [Arc<Reference>],
    geometry: Option<Reprojection<'a>>,
    resizers: &'a mut Resizers,
    observer: &'a mut Observer,
}

impl Run<'_> {
    /// Completes a map against each useful reference, merges the maps, and then looks at the pixels.
    fn per_reference(self, embedder: &Embedder, completer: &Completer, pixel_stage: &PixelStage) -> Result<Assessment> {
        let Run { query, references, geometry, resizers, observer } = self;
        let embedding =
            embedding_of(query, references, || embedder.embed(query.frame, &mut resizers.backbone, observer))?;
        let found = observer.stage("align", |_| search(&embedding, geometry.as_ref(), references, query.own_places));
        let merged = observer.stage("partial", |_| Merged::new(&embedding, &found));
        let pixels = resizers.published_pixels(query.frame);
        let map = observer.stage("completion", |observer| {
            merged.complete(|pair| completer.run(&Evidence::of_pair(pair, pixels.as_deref()), observer))
        })?;
        let refine = |refiner: &Refiner| {
            observer.stage("detail", |observer| refiner.run(query, &found, geometry.as_ref(), &map, observer))
        };
        let refiner = if let PixelStage::Loaded(refiner) = pixel_stage { Some(refiner) } else { None };
        let (fidelity_map, pose) = refiner.map(refine).transpose()?.map(|found| (found.fidelity, found.pose)).unzip();
        let (map, partial) = (completer.finish(map), merged.partial());
        let maps = Maps { quality: &map, fidelity: fidelity_map.as_ref() };
        let findings = observer.stage("findings", |_| Findings::aligned(query, &embedding, &found[0], maps));
        let overlap = Overlap::of_alignment(&found[0], &partial);
        // A model of version 1 keeps its results, and its network errs in other ways.
        let is_current = !matches!(pixel_stage, PixelStage::Absent);
        let overlap = if is_current && geometry.is_none() { overlap.clearly_found(&found) } else { overlap };
        let uncertainty = (is_current && !completer.minmax).then(|| partial.uncertainty());
        Ok(Assessment {
            fidelity_map,
            pose: pose.flatten(),
            uncertainty,
            ..Assessment::new(overlap, map, partial, findings)
        })
    }

    /// Completes one partial map: the query's own, or that of all useful references merged. A checkpoint takes
    /// too long to run for each reference.
    fn once(self, embedder: &Embedder, completer: &Completer) -> Result<Assessment> {
        let Run { query, references, geometry, resizers, observer } = self;
        let embedding =
            embedding_of(query, references, || embedder.embed(query.frame, &mut resizers.backbone, observer))?;
        let found = observer.stage("align", |_| search(&embedding, geometry.as_ref(), references, query.own_places));
        let merged = observer.stage("partial", |_| Merged::new(&embedding, &found));
        let partial = query.partial.map_or_else(|| merged.partial(), |frames| resizers.partial(frames));
        let pixels = resizers.published_pixels(query.frame);
        let evidence = Evidence { partial: &partial, ..Evidence::of_pair(&merged.pairs[0], pixels.as_deref()) };
        let map = completer.finish(observer.stage("completion", |observer| completer.run(&evidence, observer))?);
        let findings =
            observer.stage("findings", |_| Findings::aligned(query, &embedding, &found[0], Maps::of_quality(&map)));
        let mut overlap = Overlap::of_alignment(&found[0], &partial);
        if query.partial.is_some() {
            overlap.share = Overlap::of_own_partial(&partial).share;
        }
        Ok(Assessment::new(overlap, map, partial, findings))
    }

    /// Completes the query's own partial map against the only reference.
    fn without_backbone(self, completer: &Completer) -> Result<Assessment> {
        let Run { query, references, resizers, observer, .. } = self;
        let [reference] = references else {
            fail!(
                Usage,
                "without a backbone there is no way to choose between references; give the one that the partial map was made with"
            );
        };
        let Some(frames) = query.partial else {
            fail!(Usage, "an engine without a backbone needs a partial map with each query")
        };
        let pixels = observer.stage("preprocess", |_| resizers.published_pixels(query.frame));
        let partial = observer.stage("partial", |_| resizers.partial(frames));
        let evidence = Evidence { query_pixels: pixels.as_deref(), reference, pair: None, partial: &partial };
        let map = completer.finish(observer.stage("completion", |observer| completer.run(&evidence, observer))?);
        let findings = observer.stage("findings", |_| Findings::unaligned(query, reference, Maps::of_quality(&map)));
        Ok(Assessment::new(Overlap::of_own_partial(&partial), map, partial, findings))
    }
}

/// A query that is among the references has been embedded already, unless it was painted over there.
fn embedding_of<'a>(
    query: &Query,
    references: &'a [Arc<Reference>],
    embed: impl FnOnce() -> Result<Embedding>,
) -> Result<Cow<'a, Embedding>> {
    let known = query.own_places.first().map(|&place| &references[place]).filter(|own| own.visible.is_none());
    let known = known.and_then(|own| own.embedding.as_ref());
    known.map_or_else(|| embed().map(Cow::Owned), |known| Ok(Cow::Borrowed(known)))
}

/// What a scorer keeps between queries.
pub struct Workspace {
    resizers: Resizers,
    pub observer: Observer,
}

struct Resizers {
    backbone: Resizer,
    /// To the size of the published inputs, if the network takes any.
    published: Option<Resizer>,
}

impl Workspace {
    pub fn new(pipeline: &Pipeline, threads: usize) -> Workspace {
        let resizer = |side| Resizer::new(Level::chosen(), side, side, threads);
        let published = pipeline.completer().published_size().map(resizer);
        Workspace { resizers: Resizers { backbone: resizer(INPUT_SIDE), published }, observer: Observer::default() }
    }

    pub fn thumbnail(&mut self, frame: Frame) -> Thumbnail {
        Thumbnail::new(frame, self.resizers.backbone.resize(frame))
    }
}

impl Resizers {
    fn published_pixels(&mut self, frame: Frame) -> Option<Vec<Pixel>> {
        self.published.as_mut().map(|resizer| resizer.resize(frame).into())
    }

    /// A query's own partial map and mask, at the size at which the network takes them.
    fn partial(&mut self, frames: [Frame; 2]) -> Partial {
        let resizer = self.published.as_mut().unwrap_or(&mut self.backbone);
        let [map, mask] = frames.map(|frame| {
            let pixels = resizer.resize(frame);
            Map::new(pixels.len().isqrt(), grey_values(pixels).collect())
        });
        Partial { map, mask }
    }
}
