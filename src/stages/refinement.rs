//! The network that judges the pixel cues: it gives the fidelity map, the faults, the uncertainty and the pose's verdict.

use priqa_kernels::raster::Raster;

use crate::error::{Result, fail};
use crate::pixels::map::Map;
use crate::runtime::model::REFINEMENT_GRAPH;
use crate::runtime::network::named::{NamedNetwork, map_of};
use crate::runtime::network::observer::Observer;
use crate::runtime::network::{Parsed, Value};
use crate::stages::cues::{
    CUE_SIDE, EXPOSURE_CUES, PIXEL_CUES, POOLED_CUES, POOLED_SIDE, PixelCues, pooled_cells, uniform,
};
use crate::stages::pose::{MISPLACEMENT_CUES, POSE_CUES, PoseCheck};

/// The context is the pooled cues, the misplacement, the quality map and the best match.
const SHAPES: [(&str, &[usize]); 4] = [
    ("pixel_cues", &[1, PIXEL_CUES, CUE_SIDE, CUE_SIDE]),
    ("context", &[1, POOLED_CUES + MISPLACEMENT_CUES + 2, POOLED_SIDE, POOLED_SIDE]),
    ("exposure_cues", &[1, EXPOSURE_CUES]),
    ("pose_cues", &[1, POSE_CUES]),
];

/// The network's inputs, by name.
pub struct Inputs(pub Vec<(String, Value)>);

impl Inputs {
    /// `upper` is the quality map and the best match, at any size.
    pub fn new(cues: &PixelCues, pose: Option<&PoseCheck>, upper: [&Map; 2]) -> Result<Inputs> {
        let (unknown, upper) = (uniform(pooled_cells(), 0.0), upper.map(|map| map.resized(POOLED_SIDE, POOLED_SIDE)));
        let misplacement = pose.map_or([&unknown; MISPLACEMENT_CUES], |pose| pose.misplacement.each_ref());
        let context = cues.pooled.iter().chain(misplacement).map(Raster::values).chain(upper.iter().map(Map::values));
        let parts: [Vec<&[f32]>; 4] = [
            cues.fine.iter().map(Raster::values).collect(),
            context.collect(),
            vec![&cues.exposure],
            vec![pose.map_or(&[0.0; POSE_CUES], |pose| &pose.cues)],
        ];
        let named = SHAPES
            .iter()
            .zip(parts)
            .map(|((name, shape), parts)| Ok((name.to_string(), Value::joined(shape, parts.into_iter())?)));
        named.collect::<Result<_>>().map(Inputs)
    }
}

pub struct Refined {
    /// From 0 to 1.
    pub fidelity: Map,
    /// The logit that a cell belongs in a region.
    pub faults: Map,
    /// Of both the score and the fidelity.
    pub uncertainty: f32,
    /// It means nothing without a pose check.
    pub is_pose_wrong: bool,
}

pub struct Refinement(NamedNetwork);

impl Refinement {
    pub fn new() -> Result<Refinement> {
        Refinement::of_graph(Parsed::from_model(REFINEMENT_GRAPH)?)
    }

    fn of_graph(graph: Parsed) -> Result<Refinement> {
        NamedNetwork::new(graph, &SHAPES.map(|(name, shape)| (name.to_string(), shape.to_vec()))).map(Refinement)
    }

    pub fn run(&self, inputs: &Inputs, observer: &mut Observer) -> Result<Refined> {
        let outputs = self.0.run(&inputs.0, observer)?.iter().map(map_of).collect::<Result<Vec<_>>>()?;
        match <[Map; 4]>::try_from(outputs) {
            Ok(outputs) if outputs.iter().all(Map::is_finite) => {
                let [fidelity, faults, uncertainty, wrong_pose] = outputs;
                Ok(Refined {
                    fidelity,
                    faults,
                    uncertainty: uncertainty.mean(),
                    is_pose_wrong: wrong_pose.mean() > 0.0,
                })
            }
            _ => fail!(Graph, "the refinement network's output is not finite for this query"),
        }
    }
}

#[cfg(test)]
mod tests {
    use priqa_kernels::testing::{assert_close, random_values};

    use super::*;

    #[test]
    fn our_operators_give_what_tracts_give() {
        let (graph, mut rng) = (REFINEMENT_GRAPH, fastrand::Rng::with_seed(0));
        let inputs = SHAPES.map(|(name, shape)| {
            let values = Vec::from_iter(random_values(&mut rng, shape.iter().product(), 0.2).into_iter().map(f32::abs));
            (name.to_string(), Value::new(shape, &values).unwrap())
        });
        let [ours, theirs] =
            [Parsed::from_model(graph), Parsed::from_onnx(graph.into(), None).map(|(parsed, _)| parsed)].map(
                |parsed| {
                    Refinement::of_graph(parsed.unwrap()).unwrap().0.run(&inputs, &mut Observer::default()).unwrap()
                },
            );
        let faults = theirs[1].floats().unwrap();
        assert!(faults.iter().any(|value| (value - faults[0]).abs() > 0.01));
        for (ours, theirs) in ours.iter().zip(&theirs) {
            assert_close(ours.floats().unwrap(), theirs.floats().unwrap(), 1e-3, "an output");
        }
    }
}
