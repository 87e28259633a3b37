//! The engine's own inputs, so that a network is trained on what it will be given. This is no part of the stable API.

use std::sync::Arc;

use priqa_kernels::simd::Level;

use super::embedding::Embedding;
use super::inputs::FEATURE_INPUTS;
use super::merge::Pair;
use super::pixel_stage::cpu;
use super::references::{Reference, unique_id};
use super::scorer::Scorer;
use super::search::search;
use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::resize::Resizer;
use crate::runtime::model::dinov2::WIDTH;
use crate::runtime::onnx::Tensor;
use crate::stages::align::scene::{SCENE_CUES, scene_cues};
use crate::stages::align::{CELLS, SIDE};
use crate::stages::appearance::Appearance;
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::correspondences::{Correspondences, Guess};
use crate::stages::flow::working_image::WorkingImage;
use crate::stages::pixel_cues::{PixelCues, QueryCues};
use crate::stages::refinement::cue_inputs;

/// An image with its features, as a query or as a reference.
pub struct Embedded(Arc<Reference>);

impl Embedded {
    /// Runs the scorer's backbone.
    pub fn new(scorer: &mut Scorer, image: Frame) -> Result<Embedded> {
        let embedded = Embedded(scorer.prepare_one(image, None, None)?.into());
        embedded.embedding()?;
        Ok(embedded)
    }

    /// Takes features that were computed earlier: `[cell][channel]`, of unit length.
    pub fn from_features(image: Frame, features: Vec<f32>) -> Result<Embedded> {
        if features.len() != CELLS * WIDTH || !features.iter().all(|value| value.is_finite()) {
            fail!(Input, "features are {CELLS}x{WIDTH} finite values");
        }
        let mut resizer = Resizer::new(Level::chosen(), INPUT_SIDE, INPUT_SIDE, 1);
        let embedding = Some(Embedding::new(image, resizer.resize(image), features));
        let appearance = Appearance::new(image);
        Ok(Embedded(
            Reference {
                id: unique_id(),
                embedding,
                published_pixels: None,
                image: None,
                camera: None,
                visible: None,
                appearance,
            }
            .into(),
        ))
    }

    fn embedding(&self) -> Result<&Embedding> {
        let Some(embedding) = &self.0.embedding else { fail!(Usage, "training needs an engine with a backbone") };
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
        let found = &search(query, None, std::slice::from_ref(&reference.0), &[])[0];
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
}

/// The refinement network's `pixel_cues` and `pooled_cues`, and the flow behind them, for a pair with this
/// `alignment_grid`. The flow is `[3, rows, columns]`: x and y in the reference, from 0 to 1, and the confidence.
pub fn pixel_inputs(query: Frame, reference: Frame, alignment_grid: &[f32]) -> Result<Vec<(&'static str, Tensor)>> {
    let finite = alignment_grid.len() == 2 * CELLS && alignment_grid.iter().all(|place| place.is_finite());
    let (true, Ok(grid)) = (finite, alignment_grid.as_chunks().0.try_into()) else {
        fail!(Input, "an alignment grid is {SIDE}x{SIDE}x2 finite values")
    };
    let (cpu, reference) = (cpu(), WorkingImage::new(cpu(), reference));
    let pixels = WorkingImage::new(cpu, query).pyramid(cpu);
    let correspondences = Correspondences::new(cpu, &pixels, &[Guess::new(&reference, grid)]);
    let flow = &correspondences.0[0].flow;
    let (nodes, planes) = (flow.field.lattice(), [&flow.field.x, &flow.field.y, &flow.confidence]);
    let mut inputs =
        vec![("flow", Tensor::new(&[3, nodes.height, nodes.width], &planes.map(|plane| plane.values()).concat())?)];
    let cues = PixelCues::new(&QueryCues::new(cpu, &pixels), correspondences);
    for (name, value) in cue_inputs(cpu, &cues)? {
        inputs.push((name, Tensor::new(value.shape(), value.floats()?)?));
    }
    Ok(inputs)
}

impl std::fmt::Debug for Embedded {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Embedded")
    }
}
