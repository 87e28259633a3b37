//! Finds rows that repeat the one above, as a decoder draws them after lost packets.

use super::look::Look;
use crate::stages::backbone::INPUT_SIDE;

/// The share of the rows that makes a fault.
const STREAKED: f32 = 0.2;
/// A row repeats if it differs this many times less from the one above than from itself shifted sideways, and than the
/// look's row does. The second spares fences and curtains.
const TIMES_LESS: u32 = 5;
const SIDEWAYS: usize = 4;

fn difference(luma: &[u8], row: usize, step: usize) -> u32 {
    let [here, there] = [0, step].map(|back| &luma[row * INPUT_SIDE + SIDEWAYS - back..][..INPUT_SIDE - SIDEWAYS]);
    here.iter().zip(there).map(|(a, b)| a.abs_diff(*b) as u32).sum()
}

pub fn is_streaked(frame: &Look, look: &Look) -> bool {
    let [frame, look] = [frame, look].map(|look| &*look.thumbnail.luma);
    let repeats = |&row: &usize| {
        let limit = difference(frame, row, SIDEWAYS).min(difference(look, row, 2 * INPUT_SIDE));
        TIMES_LESS * difference(frame, row, 2 * INPUT_SIDE) < limit
    };
    (2..INPUT_SIDE).filter(repeats).count() as f32 > STREAKED * INPUT_SIDE as f32
}
