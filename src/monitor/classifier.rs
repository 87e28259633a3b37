//! The network that tells a fault of the camera from weather and darkness.

use std::sync::LazyLock;

use super::alarm::Alarm;
use super::cues::{CUES, Comparison};
use super::look::CELLS;
use crate::error::{Error, Result};
use crate::runtime::model::CAMERA_GRAPH;
use crate::runtime::network::named::NamedNetwork;
use crate::runtime::network::observer::Observer;
use crate::runtime::network::{Parsed, Value};

const INPUT: (&str, [usize; 4]) = ("cues", [1, CUES, CELLS, CELLS]);
/// In the order of the network's outputs, after the logit of any fault and that of low visibility.
const CAUSES: [Alarm; 4] = [Alarm::Covered, Alarm::Blurred, Alarm::Moved, Alarm::Degraded];

static NETWORK: LazyLock<Result<NamedNetwork>> =
    LazyLock::new(|| NamedNetwork::new(Parsed::from_model(CAMERA_GRAPH)?, &[(INPUT.0.into(), INPUT.1.into())]));

/// What one frame shows, taken alone.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    /// The logarithm of the odds that the camera has a fault.
    pub odds: f32,
    /// The likeliest.
    pub cause: Alarm,
    pub is_visibility_low: bool,
}

pub fn classify(comparison: &Comparison) -> Result<Finding> {
    let input = (INPUT.0.to_string(), Value::joined(&INPUT.1, [&comparison.cues[..]].into_iter())?);
    let outputs = NETWORK.as_ref().map_err(Error::clone)?.run(&[input], &mut Observer::default())?;
    let logits = outputs[0].floats()?;
    let likeliest = (0..CAUSES.len()).max_by(|&a, &b| logits[2 + a].total_cmp(&logits[2 + b])).unwrap_or(0);
    Ok(Finding { odds: logits[0], cause: CAUSES[likeliest], is_visibility_low: logits[1] > 0.0 })
}
