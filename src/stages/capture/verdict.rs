//! The network that names a frame's faults.

use super::cues::{BLUR_CUES, CELL_CUES, Cues, EXPOSURE_CUES};
use super::subject::CELL_SIDE;
use crate::error::Result;
use crate::runtime::model::CAPTURE_GRAPH;
use crate::runtime::network::named::NamedNetwork;
use crate::runtime::network::observer::Observer;
use crate::runtime::network::{Parsed, Value};
use crate::stages::pose::POSE_CUES;
use crate::stages::regions::fill::fill;

const SHAPES: [(&str, &[usize]); 4] = [
    ("cell_cues", &[1, CELL_CUES, CELL_SIDE, CELL_SIDE]),
    ("blur_cues", &[1, BLUR_CUES]),
    ("exposure_cues", &[1, EXPOSURE_CUES]),
    ("pose_cues", &[1, POSE_CUES]),
];
/// Connected cells are an intruder if their logits sum to this. Training sets the logits' bias by the same rule.
const LEAST_MASS: f32 = 100.0;

#[derive(Clone, Default)]
pub struct Verdict {
    pub is_blurred: bool,
    pub is_misexposed: bool,
    pub is_pose_wrong: bool,
    /// The cells of each.
    pub intruders: Vec<Vec<usize>>,
}

impl Verdict {
    /// One with an intruder is: what seems to be one may be a near object, which only the next frame shows too.
    pub fn is_good_witness(&self) -> bool {
        !(self.is_blurred || self.is_misexposed || self.is_pose_wrong)
    }

    pub fn is_sound(&self) -> bool {
        self.is_good_witness() && self.intruders.is_empty()
    }
}

pub struct Judge(NamedNetwork);

impl Judge {
    pub fn new() -> Result<Judge> {
        let shapes = SHAPES.map(|(name, shape)| (name.to_string(), shape.to_vec()));
        NamedNetwork::new(Parsed::from_model(CAPTURE_GRAPH)?, &shapes).map(Judge)
    }

    pub fn judge(&self, cues: &Cues) -> Result<Verdict> {
        let named = |((name, shape), values): (&(&str, &[usize]), &[f32])| {
            Ok((name.to_string(), Value::joined(shape, [values].into_iter())?))
        };
        let inputs = SHAPES.iter().zip(cues.inputs()).map(named).collect::<Result<Vec<_>>>()?;
        let outputs = self.0.run(&inputs, &mut Observer::default())?;
        let (logits, faults, mut taken) = (outputs[0].floats()?, outputs[1].floats()?, [false; CELL_SIDE * CELL_SIDE]);
        let is_foreign = |cell: usize| logits[cell] > 0.0;
        let spots = (0..logits.len())
            .filter(|&cell| is_foreign(cell))
            .map(|seed| fill(seed, CELL_SIDE, &mut taken, is_foreign));
        Ok(Verdict {
            intruders: spots
                .filter(|cells| cells.iter().map(|&cell| logits[cell]).sum::<f32>() >= LEAST_MASS)
                .collect(),
            is_blurred: faults[0] > 0.0,
            is_misexposed: faults[1] > 0.0,
            is_pose_wrong: cues.pose.is_some() && faults[2] > 0.0,
        })
    }
}
