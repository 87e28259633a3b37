//! Takes one query through the stages.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use priqa_kernels::simd::Level;

use super::findings::{Findings, Likeness};
use super::inputs::Evidence;
use super::merge::Merged;
use super::references::Prepared;
use super::reprojection::Reprojection;
use super::search::search;
use super::shortlist::summarise;
use super::{Assessment, References, Stages, Status};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::geometry::{Camera, Depth};
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::pixels::resize::Resizer;
use crate::runtime::network::observer::{Observer, Profile};
use crate::runtime::network::threads::join;
use crate::stages::align::{Detail, texture};
use crate::stages::backbone::{self, INPUT_SIDE};
use crate::stages::partial::Partial;
use crate::stages::preprocess::{grey_values, normalised_bytes};

/// An image to assess, with what else is known about it. A [`Frame`] converts into one.
#[derive(Clone, Debug)]
pub struct Query<'a> {
    frame: Frame<'a>,
    partial: Option<[Frame<'a>; 2]>,
    camera: Option<Camera>,
    depth: Option<&'a Depth>,
    ignore: Option<&'a IgnoreMask>,
}

impl<'a> Query<'a> {
    /// A query of which only the pixels are known.
    pub fn new(frame: Frame<'a>) -> Self {
        Query { frame, partial: None, camera: None, depth: None, ignore: None }
    }

    /// Leaves the pixels of `mask` out of the score, the regions, the sharpness and the colour shift.
    pub fn ignore(self, mask: &'a IgnoreMask) -> Self {
        Query { ignore: Some(mask), ..self }
    }

    /// The query's camera, which its [depth](Self::depth) needs.
    pub fn camera(self, camera: Camera) -> Self {
        Query { camera: Some(camera), ..self }
    }

    /// Aligns by reprojecting this depth, instead of by the features. The query needs a [camera](Self::camera),
    /// and the references must come from [`Scorer::prepare_with_cameras`].
    pub fn depth(self, depth: &'a Depth) -> Self {
        Query { depth: Some(depth), ..self }
    }

    /// Brings the first stage from elsewhere: a grey partial map and its mask, each of any size.
    pub fn partial(self, map: Frame<'a>, mask: Frame<'a>) -> Self {
        Query { partial: Some([map, mask]), ..self }
    }
}

impl<'a> From<Frame<'a>> for Query<'a> {
    fn from(frame: Frame<'a>) -> Self {
        Query::new(frame)
    }
}

/// Scores queries, one at a time. Make one for each thread with [`Engine::scorer`](super::Engine::scorer).
pub struct Scorer {
    stages: Arc<Stages>,
    scratch: Scratch,
    observer: Observer,
}

struct Scratch {
    to_backbone: Resizer,
    to_published: Option<Resizer>,
    normalised: [[f32; 256]; 3],
}

impl Scorer {
    pub(super) fn new(stages: Arc<Stages>) -> Scorer {
        let resizer = |side| Resizer::new(Level::chosen(), side, side, stages.threads.count());
        let scratch = Scratch {
            to_backbone: resizer(INPUT_SIDE),
            to_published: stages.published_size.map(resizer),
            normalised: normalised_bytes(),
        };
        Scorer { stages, scratch, observer: Observer::default() }
    }

    /// Prepares one or more real photos as references. None at all is an error.
    pub fn prepare<'a>(&mut self, photos: impl IntoIterator<Item = Frame<'a>>) -> Result<References> {
        self.prepare_all(photos.into_iter().map(|photo| (photo, None)))
    }

    /// Prepares references for queries with or without [depth](Query::depth). It is an error if a photo is not
    /// of its camera's shape.
    pub fn prepare_with_cameras<'a>(
        &mut self,
        photos: impl IntoIterator<Item = (Frame<'a>, Camera)>,
    ) -> Result<References> {
        self.prepare_all(photos.into_iter().map(|(photo, camera)| (photo, Some(camera))))
    }

    fn prepare_all<'a>(&mut self, photos: impl Iterator<Item = (Frame<'a>, Option<Camera>)>) -> Result<References> {
        let Scorer { stages, scratch, observer } = self;
        let photos = photos.map(|(photo, camera)| {
            camera.map(|camera| camera.check_fits(photo.width(), photo.height())).transpose()?;
            let prepared = stages.threads.run(|| stages.prepare(photo, scratch, observer))?;
            Ok(Arc::new(Prepared { camera, likeness: Likeness::new(photo, &prepared.pixels), ..prepared }))
        });
        let photos = photos.collect::<Result<Vec<_>>>()?;
        if photos.is_empty() {
            fail!(Usage, "there must be at least one reference");
        }
        Ok(References { engine: Arc::downgrade(stages), photos })
    }

    /// Assesses a query. Low overlap is a [`Status`], not an error. It is an error if the references are another
    /// engine's, or if the query has depth that lacks cameras or is not of the image's shape.
    pub fn assess<'a>(&mut self, query: impl Into<Query<'a>>, references: &References) -> Result<Assessment> {
        let (Scorer { stages, scratch, observer }, query) = (self, query.into());
        if references.engine.as_ptr() != Arc::as_ptr(stages) {
            fail!(Usage, "the references were prepared by another engine");
        }
        stages.threads.run(|| stages.assess(&query, references, scratch, observer))
    }

    /// Assesses a query, and tells where the time went.
    pub fn profile<'a>(&mut self, query: impl Into<Query<'a>>, references: &References) -> Result<Profile> {
        self.observer.profile = Some(Profile::default());
        let result = self.assess(query, references);
        let profile = self.observer.profile.take().unwrap_or_default();
        result.map(|_| profile)
    }

    /// Has `report` called with the share done, from 0 to 1, while the map is completed. With a
    /// [`Checkpoint`](crate::Checkpoint) that takes minutes.
    pub fn on_progress(&mut self, report: impl FnMut(f32) + Send + 'static) {
        self.observer.progress = Some(Box::new(report));
    }
}

impl Stages {
    fn prepare(&self, frame: Frame, scratch: &mut Scratch, observer: &mut Observer) -> Result<Prepared> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut prepared = Prepared {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            pixels: vec![],
            features: vec![],
            texture: vec![],
            detail: Detail::default(),
            summary: vec![],
            camera: None,
            published_pixels: vec![],
            likeness: Likeness::default(),
        };
        let patches = observer.stage("preprocess", |_| {
            if let Some(resizer) = &mut scratch.to_published {
                prepared.published_pixels = resizer.resize(frame).into();
            }
            self.backbone.is_some().then(|| {
                prepared.pixels = scratch.to_backbone.resize(frame).into();
                let patches;
                (prepared.detail, (prepared.texture, patches)) = join(
                    || Detail::new(&prepared.pixels),
                    || (texture::measure(&prepared.pixels), backbone::patches(&prepared.pixels, &scratch.normalised)),
                );
                patches
            })
        });
        if let (Some((backbone, _)), Some(patches)) = (&self.backbone, patches) {
            prepared.features = observer.stage("backbone", |observer| backbone.features(patches?, observer))?;
            prepared.summary = summarise(&prepared.features);
        }
        Ok(prepared)
    }

    fn assess(
        &self,
        query: &Query,
        references: &References,
        scratch: &mut Scratch,
        observer: &mut Observer,
    ) -> Result<Assessment> {
        let prepared = self.prepare(query.frame, scratch, observer)?;
        let (photos, threads) = (&references.photos[..], self.threads.count());
        let useful = observer.stage("align", |_| {
            let geometry = Reprojection::new(query.frame, query.camera.as_ref(), query.depth, photos)?;
            Ok(self.backbone.as_ref().map_or(vec![], |_| search(&prepared, geometry.as_ref(), photos, threads)))
        })?;
        let found = useful.first();
        if found.is_none() && references.photos.len() > 1 {
            fail!(
                Usage,
                "without a backbone there is no way to choose between references; give the one that the partial map was made with"
            );
        }
        let index = found.map_or(0, |found| found.reference);
        let reference = &references.photos[index];

        let merged = observer.stage("partial", |_| Merged::new(&prepared, &useful, photos, threads));
        let partial = match (query.partial, &merged) {
            (Some(frames), _) => {
                let resizer = scratch.to_published.as_mut().unwrap_or(&mut scratch.to_backbone);
                let side = self.published_size.unwrap_or(INPUT_SIDE);
                let [map, mask] = frames.map(|frame| Map::new(side, grey_values(resizer.resize(frame)).collect()));
                Partial { map, mask }
            }
            (None, Some(merged)) => merged.partial(),
            (None, None) => fail!(Usage, "an engine without a backbone needs a partial map with each query"),
        };

        let mut map = observer.stage("completion", |observer| {
            let mut complete = |reference, part, partial| {
                self.complete(&Evidence { query: &prepared, reference, part, partial }, observer)
            };
            match &merged {
                // A checkpoint takes too long to run for each reference.
                Some(merged) if self.checkpoint.is_none() && query.partial.is_none() => {
                    merged.complete(|part| complete(part.reference, Some(part), &part.partial))
                }
                _ => complete(reference, merged.as_ref().map(|merged| &merged.parts[0]), &partial),
            }
        })?;
        if self.minmax {
            map.stretch();
        }
        let covered = partial.mask.mean();
        let overlaps = match (query.partial, found) {
            (None, Some(found)) => found.same_scene,
            _ => covered > 0.0,
        };
        let (status, overlap) = if overlaps { (Status::Ok, covered) } else { (Status::NoOverlap, 0.0) };
        let alignment = found.filter(|found| found.same_scene).map(|found| &found.alignment);
        let findings = observer
            .stage("findings", |_| Findings::new(query.frame, query.ignore, [&prepared, reference], alignment, &map));
        let geometry_disagrees = found.is_some_and(|found| found.geometry_disagrees);
        Ok(Assessment { status, overlap, reference: index, geometry_disagrees, map, partial, findings })
    }

    fn complete(&self, evidence: &Evidence, observer: &mut Observer) -> Result<Map> {
        let blame = |error: Error| self.checkpoint.iter().fold(error, |error, path| error.in_file(path));
        let published = self.published_size.map(|size| evidence.published(size));
        let mut offer = |name: &str| evidence.value(name, published.as_ref());
        let map = self.completion.run(evidence.reference.id, &mut offer, observer).map_err(blame)?;
        // Stretching gives a meaning to values that are not finite.
        if !self.minmax && !map.values().iter().all(|value| value.is_finite()) {
            return Err(blame(Error::new(ErrorKind::Graph, "the network's output is not finite for this query")));
        }
        Ok(map)
    }
}

impl std::fmt::Debug for Scorer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Scorer({})", self.stages.name)
    }
}
