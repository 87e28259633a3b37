//! The engine's own inputs, so that a network is trained on what it will be given. This is no part of the stable API.

use std::sync::Arc;

use priqa_kernels::simd::Level;

use super::embedding::Embedding;
use super::inputs::FEATURE_INPUTS;
use super::merge::Pair;
use super::pipeline::Pipeline;
use super::pixel_stage::{self, cpu};
use super::query::Query;
use super::references::{Candidate, Reference, unique_id};
use super::scorer::Scorer;
use super::search::search;
use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Camera;
use crate::pixels::resize::Resizer;
use crate::runtime::model::dinov2::WIDTH;
use crate::runtime::network::observer::Observer;
use crate::runtime::onnx::Tensor;
use crate::stages::align::scene::{SCENE_CUES, scene_cues};
use crate::stages::align::{CELLS, SIDE};
use crate::stages::appearance::Appearance;
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::flow::working_image::WorkingImage;
use crate::stages::likeness::Sketch;

/// An image with its features, as a query or as a reference.
pub struct Embedded(Arc<Candidate>);

impl Embedded {
    /// Runs the scorer's backbone.
    pub fn new(scorer: &mut Scorer, image: Frame) -> Result<Embedded> {
        let embedded = Embedded(scorer.prepare_one(image, None, None)?);
        embedded.embedding()?;
        Ok(embedded)
    }

    /// Takes features that were computed earlier: `[cell][channel]`, of unit length.
    pub fn from_features(image: Frame, features: Vec<f32>, camera: Option<Camera>) -> Result<Embedded> {
        if features.len() != CELLS * WIDTH || !features.iter().all(|value| value.is_finite()) {
            fail!(Input, "features are {CELLS}x{WIDTH} finite values");
        }
        let mut resizer = Resizer::new(Level::chosen(), INPUT_SIDE, INPUT_SIDE, 1);
        let embedding = Embedding::new(image, resizer.resize(image), features);
        let sketch = Sketch::new(embedding.thumbnail.frame(), None);
        let reference = Reference {
            id: unique_id(),
            embedding: Some(embedding),
            published_pixels: None,
            image: Some(WorkingImage::new(cpu(), image)),
            camera,
            visible: None,
            appearance: Appearance::new(image),
        };
        Ok(Embedded(Candidate::ready(reference, sketch)))
    }

    fn embedding(&self) -> Result<&Embedding> {
        let Some(embedding) = &self.0.prepared()?.embedding else {
            fail!(Usage, "training needs an engine with a backbone")
        };
        Ok(embedding)
    }

    /// `[cell][channel]`, of unit length.
    pub fn features(&self) -> Result<Tensor> {
        Tensor::new(&[CELLS, WIDTH], &self.embedding()?.features)
    }

    /// The named inputs of this image as a query against `reference`. Beside those of a completion graph, there
    /// are `alignment_grid`, `alignment_mask`, `alignment_confidence`, `similarity` and `scene_cues`.
    pub fn inputs(&self, reference: &Embedded, names: &[&str]) -> Result<Vec<Tensor>> {
        let query = self.embedding()?;
        let found = &search(&Query::new(query.thumbnail.frame()), query, None, std::slice::from_ref(&reference.0))?[0];
        let pair = Pair::new(query, found);
        let input = |name: &&str| match *name {
            "alignment_grid" => Tensor::new(&[SIDE, SIDE, 2], found.alignment.grid.as_flattened()),
            "alignment_mask" => Tensor::new(&[SIDE, SIDE], &found.alignment.mask),
            "alignment_confidence" => Tensor::new(&[SIDE, SIDE], &found.alignment.confidence),
            "similarity" => Tensor::new(&[CELLS, CELLS], &found.matches.similarity),
            "scene_cues" => {
                Tensor::new(&[SCENE_CUES], &scene_cues(&found.matches.best(), &query.looks, &found.embedding.looks))
            }
            _ => match FEATURE_INPUTS.iter().find(|(known, ..)| known == name) {
                Some((_, shape, compute)) => Tensor::new(shape, &compute(&pair, &pair.partial)),
                None => fail!(Usage, "there is no input {name:?}"),
            },
        };
        names.iter().map(input).collect()
    }

    /// The refinement network's inputs for this `image` as a query. All are made by [`Self::from_features`]. Beside those,
    /// `verdicts` holds the highest scene logit, and whether the pose was checked and found mirrored.
    pub fn refinement_inputs(
        &self,
        scorer: &Scorer,
        image: Frame,
        references: &[&Embedded],
    ) -> Result<Vec<(String, Tensor)>> {
        let references = Vec::from_iter(references.iter().map(|reference| reference.0.clone()));
        let are_whole = !references.is_empty()
            && references.iter().all(|own| own.if_prepared().is_some_and(|own| own.image.is_some()));
        let (true, Pipeline::Native(pipeline)) = (are_whole, &scorer.engine.pipeline) else {
            fail!(Usage, "training needs priqa's own networks, and references that were made from features")
        };
        let (query, embedding) = (Query { camera: self.0.camera, ..Query::new(image) }, self.embedding()?);
        scorer.engine.threads.run(|| {
            let found = search(&query, embedding, None, &references)?;
            let (quality, _) = pipeline.quality(embedding, &found, None, &mut Observer::default())?;
            let (inputs, pose) = pixel_stage::inputs(&query, &found, None, &quality)?;
            let logit = found.iter().map(|found| found.scene_logit).fold(f32::MIN, f32::max);
            let verdicts = [logit, pose.is_some().into(), pose.is_some_and(|pose| pose.wrong).into()];
            let named =
                inputs.0.into_iter().map(|(name, value)| Ok((name, Tensor::new(value.shape(), value.floats()?)?)));
            named.chain([Ok(("verdicts".into(), Tensor::new(&[1, 3], &verdicts)?))]).collect()
        })
    }
}

impl std::fmt::Debug for Embedded {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Embedded")
    }
}
