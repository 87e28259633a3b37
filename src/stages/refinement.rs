//! Turns the pixel cues and the quality map into the fidelity map.

use priqa_kernels::raster::{Cpu, Raster};

use crate::error::{Result, fail};
use crate::pixels::map::Map;
use crate::runtime::model::REFINEMENT_GRAPH;
use crate::runtime::network::named::{NamedNetwork, map_of};
use crate::runtime::network::observer::Observer;
use crate::runtime::network::{Parsed, Value};
use crate::stages::pixel_cues::{CUE_SIDE, PIXEL_CUES, POOLED_SIDE, PixelCues};

type NamedShape = (&'static str, [usize; 4]);

const FINE: NamedShape = ("pixel_cues", [1, PIXEL_CUES, CUE_SIDE, CUE_SIDE]);
const POOLED: NamedShape = ("pooled_cues", [1, PIXEL_CUES, POOLED_SIDE, POOLED_SIDE]);
const QUALITY: NamedShape = ("quality_map", [1, 1, POOLED_SIDE, POOLED_SIDE]);
const BEST_MATCH: NamedShape = ("best_match", QUALITY.1);

pub struct Refinement(NamedNetwork);

impl Refinement {
    pub fn new() -> Result<Refinement> {
        Refinement::of_graph(Parsed::from_model(REFINEMENT_GRAPH)?)
    }

    fn of_graph(graph: Parsed) -> Result<Refinement> {
        let shapes = [FINE, POOLED, QUALITY, BEST_MATCH].map(|(name, shape)| (name.to_string(), shape.to_vec()));
        NamedNetwork::new(graph, &shapes).map(Refinement)
    }

    /// The fidelity map, from 0 to 1. `quality` and `best_match` may have any size.
    pub fn run(
        &self,
        cpu: Cpu,
        cues: &PixelCues,
        [quality, best_match]: [&Map; 2],
        observer: &mut Observer,
    ) -> Result<Map> {
        let mut inputs = Vec::from(cue_inputs(cpu, cues)?.map(|(name, value)| (name.to_string(), value)));
        for ((name, shape), map) in [(QUALITY, quality), (BEST_MATCH, best_match)] {
            inputs.push((name.into(), Value::new(&shape, map.resized(POOLED_SIDE, POOLED_SIDE).values())?));
        }
        let map = map_of(&self.0.run(&inputs, observer)?[0])?;
        if !map.is_finite() {
            fail!(Graph, "the refinement network's output is not finite for this query");
        }
        Ok(Map::new(map.width(), map.values().iter().map(|value| value.clamp(0.0, 1.0)).collect()))
    }
}

/// The inputs that come from the pixels.
pub fn cue_inputs(cpu: Cpu, cues: &PixelCues) -> Result<[(&'static str, Value); 2]> {
    let stack = |(name, shape): NamedShape, planes: &[Raster]| -> Result<_> {
        Ok((name, Value::joined(&shape, planes.iter().map(Raster::values))?))
    };
    Ok([stack(FINE, &cues.planes)?, stack(POOLED, &cues.pooled(cpu))?])
}

#[cfg(test)]
mod tests {
    use priqa_kernels::testing::{assert_close, random_values};

    use super::*;

    #[test]
    fn our_operators_give_what_tracts_give() {
        let (graph, mut rng) = (REFINEMENT_GRAPH, fastrand::Rng::with_seed(0));
        let inputs = [FINE, POOLED, QUALITY, BEST_MATCH].map(|(name, shape)| {
            (name.to_string(), Value::new(&shape, &random_values(&mut rng, shape.iter().product(), 0.2)).unwrap())
        });
        let [(ours, operators), (theirs, _)] =
            [Parsed::from_model(graph), Parsed::from_onnx(graph.into(), None).map(|(parsed, _)| parsed)].map(
                |parsed| {
                    let mut observer = Observer::default();
                    observer.profile = Some(Default::default());
                    let outputs = Refinement::of_graph(parsed.unwrap()).unwrap().0.run(&inputs, &mut observer).unwrap();
                    (outputs[0].floats().unwrap().to_vec(), observer.profile.unwrap().operators)
                },
            );
        assert!(operators.iter().all(|node| node.kernel.as_ref().is_none_or(|kernel| kernel.starts_with("priqa"))));
        assert!(theirs.iter().any(|value| (value - theirs[0]).abs() > 0.01));
        assert_close(&ours, &theirs, 1e-5, "fidelity");
    }
}
