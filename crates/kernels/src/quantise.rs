//! Rows of floats as symmetric 8-bit integers with one scale a row.
//!
//! AVX2 and plain NEON are twice as fast when they add products in 16 bits, so the scales are
//! chosen to make that exact. Each window of 64 values splits into two groups of 32: positions
//! 0 and 1 of every four, and positions 2 and 3. A group of activations and a group of weights
//! both have a Euclidean length of at most 181, and by Cauchy-Schwarz their dot product, or any
//! part of it, is at most 181² = 32,761. Every kernel therefore returns the same integers.
//!
//! Packed models store weights quantised under these bounds.

use crate::simd::{Level, Simd, dispatch};
use crate::strands::Strands;

pub const WINDOW: usize = 64;

/// 181, less what rounding 32 values can add to their length (`0.5 * sqrt(32)`).
const GROUP_LENGTH: f32 = 178.0;

/// AVX2 multiplies unsigned activations (up to 255) by two neighbouring weights and saturates
/// their sum at 32,767, so the two may add up to 128 at most, after rounding.
const WEIGHT_PAIR: f32 = 126.9;

/// The smallest step that keeps a row's values within 127 and its groups within their bound.
#[inline(always)]
fn step_for<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let (mut peaks, mut group) = (Strands::new(simd, 0.0), 0.0f32);
    for window in row.as_chunks::<WINDOW>().0 {
        peaks = peaks.fold(
            window,
            #[inline(always)]
            |peak, value| simd.max(peak, simd.mul(value, value)),
        );
        let squares = Strands::new(simd, 0.0).fold(
            window,
            #[inline(always)]
            |sum, value| simd.add(sum, simd.mul(value, value)),
        );
        let [a, b, c, d] = squares.quarters();
        group = larger(group, larger(a + b, c + d));
    }
    larger(larger(peaks.highest() * (1.0 / (127.0 * 127.0)), group * (GROUP_LENGTH * GROUP_LENGTH).recip()), 1e-36)
        .sqrt()
}

/// One instruction, unlike `f32::max` on x86.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn round_to_bytes<S: Simd>(simd: S, row: &[f32], step: f32, flip: u8, out: &mut [u8]) {
    let scale = simd.splat(step.recip());
    for (values, out) in row.chunks_exact(4 * S::LANES).zip(out.chunks_exact_mut(4 * S::LANES)) {
        let mut scaled = [scale; 4];
        for (v, scaled) in scaled.iter_mut().enumerate() {
            *scaled = simd.mul(simd.load(&values[v * S::LANES..]), scale);
        }
        let mut bytes = simd.round_to_bytes(scaled);
        bytes.iter_mut().for_each(|byte| *byte ^= flip);
        out.copy_from_slice(&bytes[..4 * S::LANES]);
    }
}

/// Quantises a row of whole windows and returns its step. `flip` is XORed into each byte:
/// `0x80` adds 128, for instructions that take unsigned activations.
#[inline(always)]
pub(crate) fn activations<S: Simd>(simd: S, row: &[f32], flip: u8, out: &mut [u8]) -> f32 {
    let step = step_for(simd, row);
    round_to_bytes(simd, row, step, flip, out);
    step
}

/// Quantises one output's weights, which are whole windows, and returns their step.
#[inline(always)]
pub(crate) fn weight_row<S: Simd>(simd: S, row: &[f32], out: &mut [i8]) -> f32 {
    // Twice the largest value would bound the pairs too, but would cost the weights a bit.
    let mut pairs = Strands::new(simd, 0.0);
    for window in row.as_chunks::<WINDOW>().0 {
        let sums: [f32; WINDOW / 2] = std::array::from_fn(|i| (window[2 * i] + window[2 * i + 1]).abs());
        pairs = pairs.fold(
            &sums,
            #[inline(always)]
            |highest, sum| simd.max(highest, sum),
        );
    }
    let step = larger(step_for(simd, row), pairs.highest() * WEIGHT_PAIR.recip());
    round_to_bytes(simd, row, step, 0, bytemuck::cast_slice_mut(out));
    step
}

/// Quantises `[output][input]` weights, and returns them with each output's step.
pub fn weights(level: Level, values: &[f32], inputs: usize) -> (Vec<i8>, Vec<f32>) {
    assert!(inputs.is_multiple_of(WINDOW));
    let (mut quantised, mut steps) = (vec![0; values.len()], vec![]);
    for (row, out) in values.chunks(inputs).zip(quantised.chunks_mut(inputs)) {
        steps.push(dispatch!(level, |simd| weight_row(simd, row, out)));
    }
    (quantised, steps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, hostile_row};

    #[test]
    fn bounds_hold_and_values_are_rounded() {
        cases(200, |rng, level| {
            let len = WINDOW * rng.usize(1..5);
            let row = hostile_row(rng, len);
            let (as_weights, steps) = weights(level, &row, len);
            let mut as_activations = vec![0; len];
            let step =
                dispatch!(level, |simd| activations(simd, &row, 0, bytemuck::cast_slice_mut(&mut as_activations)));
            assert!(as_weights.chunks(2).all(|pair| (pair[0] as i32 + pair[1] as i32).abs() <= 128));
            for (quantised, step) in [(as_weights, steps[0]), (as_activations, step)] {
                for (&integer, value) in quantised.iter().zip(&row) {
                    assert!((integer as f32 * step - value).abs() <= 0.501 * step);
                }
                for (window, group) in quantised.chunks(WINDOW).flat_map(|w| [(w, 0), (w, 1)]) {
                    let members = window.chunks(2).skip(group).step_by(2).flatten();
                    assert!(members.map(|&v| (v as i32).pow(2)).sum::<i32>() <= 181 * 181);
                }
            }
        });
    }
}
