//! The one measure by which everything is decided: masks, gates, exports, ranks, boxes and the heat map.

/// A pixel is good from this merit on, and a default mask keeps it.
pub const GOOD: f32 = 0.7;
/// A loss weight is 0 up to the first merit, and 1 from the second. It is a half at [`GOOD`].
const WEIGHT_RANGE: [f32; 2] = [GOOD - 0.1, GOOD + 0.1];

/// The lower of the two, for a pixel, a box or an image: right content does not excuse wrong pixels, nor the reverse.
pub fn merit<T: PartialOrd>(quality: T, fidelity: Option<T>) -> T {
    match fidelity {
        Some(fidelity) if fidelity < quality => fidelity,
        _ => quality,
    }
}

/// How much a pixel of this merit counts in a training loss, from 0 to 1.
pub fn loss_weight(merit: f32) -> f32 {
    ((merit - WEIGHT_RANGE[0]) / (WEIGHT_RANGE[1] - WEIGHT_RANGE[0])).clamp(0.0, 1.0)
}
