//! Rows of floats as symmetric 8-bit integers with one scale a row: `value = scale * integer`.
//!
//! AVX2 and plain NEON are twice as fast when they add products in 16 bits, so the scales are
//! chosen to make that exact. Each window of 64 values splits into two groups of 32: positions
//! 0 and 1 of every four, and positions 2 and 3. A group of activations and a group of weights
//! both have an L2 norm of at most 181, and by Cauchy-Schwarz their dot product, or any
//! part of it, is at most 181² = 32,761. Every kernel therefore returns the same integers.
//!
//! Packed models store weights quantised under these bounds.

use crate::accumulators::Accumulators;
use crate::simd::{Level, Simd, dispatch};

/// Values whose products are summed in 16 bits. A quantised row is a whole number of windows.
pub const WINDOW: usize = 64;

/// 181, less what rounding 32 values can add to their norm (`0.5 * sqrt(32)`).
const MAX_GROUP_NORM: f32 = 178.0;

/// AVX2 multiplies unsigned activations (up to 255) by two neighbouring weights and saturates
/// their sum at 32,767, so the two may add up to 128 at most, after rounding.
const MAX_WEIGHT_PAIR: f32 = 126.9;

/// The smallest scale that keeps a row's values within 127 and, if `bounded`, its groups within their bound.
#[inline(always)]
fn scale_for<S: Simd>(simd: S, row: &[f32], bounded: bool) -> f32 {
    let (mut peaks, mut group) = (Accumulators::new(simd, 0.0), 0.0f32);
    for window in row.as_chunks::<WINDOW>().0 {
        peaks = peaks.fold(
            window,
            #[inline(always)]
            |peak, value| simd.max(peak, simd.mul(value, value)),
        );
        let squares = Accumulators::new(simd, 0.0).fold(
            window,
            #[inline(always)]
            |sum, value| simd.add(sum, simd.mul(value, value)),
        );
        let [a, b, c, d] = squares.sums_modulo_4();
        group = larger(group, larger(a + b, c + d));
    }
    let for_groups = if bounded { group * (MAX_GROUP_NORM * MAX_GROUP_NORM).recip() } else { 0.0 };
    larger(larger(peaks.max() * (1.0 / (127.0 * 127.0)), for_groups), 1e-36).sqrt()
}

/// One instruction, unlike `f32::max` on x86.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn round_to_bytes<S: Simd>(simd: S, row: &[f32], scale: f32, xor_mask: u8, out: &mut [u8]) {
    let inverse = simd.splat(scale.recip());
    for (values, out) in row.chunks_exact(4 * S::LANES).zip(out.chunks_exact_mut(4 * S::LANES)) {
        let mut scaled = [inverse; 4];
        for (v, scaled) in scaled.iter_mut().enumerate() {
            *scaled = simd.mul(simd.load(&values[v * S::LANES..]), inverse);
        }
        let mut bytes = simd.round_to_bytes(scaled);
        bytes.iter_mut().for_each(|byte| *byte ^= xor_mask);
        out.copy_from_slice(&bytes[..4 * S::LANES]);
    }
}

/// Quantises a row of whole windows and returns its scale. `xor_mask` is XORed into each byte:
/// `0x80` adds 128, for instructions that take unsigned activations. Without `bounded`, the row
/// uses the whole range of a byte, and its products must be summed in 32 bits.
#[inline(always)]
pub(crate) fn activations<S: Simd>(simd: S, row: &[f32], bounded: bool, xor_mask: u8, out: &mut [u8]) -> f32 {
    let scale = scale_for(simd, row, bounded);
    round_to_bytes(simd, row, scale, xor_mask, out);
    scale
}

/// Quantises one output's weights, which are whole windows, and returns their scale.
#[inline(always)]
pub(crate) fn weight_row<S: Simd>(simd: S, row: &[f32], out: &mut [i8]) -> f32 {
    // Twice the largest value would bound the pairs too, but would cost one bit of precision.
    let mut pairs = Accumulators::new(simd, 0.0);
    for window in row.as_chunks::<WINDOW>().0 {
        let sums: [f32; WINDOW / 2] = std::array::from_fn(|i| (window[2 * i] + window[2 * i + 1]).abs());
        pairs = pairs.fold(
            &sums,
            #[inline(always)]
            |peak, sum| simd.max(peak, sum),
        );
    }
    let scale = larger(scale_for(simd, row, true), pairs.max() * MAX_WEIGHT_PAIR.recip());
    round_to_bytes(simd, row, scale, 0, bytemuck::cast_slice_mut(out));
    scale
}

/// Quantises `[output][input]` weights, and returns them with each output's scale.
pub fn weights(level: Level, values: &[f32], inputs: usize) -> (Vec<i8>, Vec<f32>) {
    assert!(inputs.is_multiple_of(WINDOW));
    let (mut quantised, mut scales) = (vec![0; values.len()], vec![]);
    for (row, out) in values.chunks(inputs).zip(quantised.chunks_mut(inputs)) {
        scales.push(dispatch!(level, |simd| weight_row(simd, row, out)));
    }
    (quantised, scales)
}

/// Whether whole windows of weights keep both bounds, as those from [`weights`] do.
pub(crate) fn within_bounds(level: Level, weights: &[i8]) -> bool {
    dispatch!(level, || {
        let (mut max_pair, mut max_squares) = (0, 0);
        for window in weights.as_chunks::<WINDOW>().0 {
            let (mut first_group, mut second_group) = (0, 0);
            // Whole words vectorise better than single bytes.
            for word in bytemuck::cast::<_, [i32; WINDOW / 4]>(*window).map(i32::from_le) {
                let (a, b, c, d) = (word << 24 >> 24, word << 16 >> 24, word << 8 >> 24, word >> 24);
                max_pair = max_pair.max((a + b).abs().max((c + d).abs()));
                first_group += a * a + b * b;
                second_group += c * c + d * d;
            }
            max_squares = max_squares.max(first_group.max(second_group));
        }
        max_pair <= 128 && max_squares <= 181 * 181
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, extreme_row};

    #[test]
    fn bounds_hold_and_values_are_rounded() {
        cases(200, |rng, level| {
            let len = WINDOW * rng.usize(1..5);
            let row = extreme_row(rng, len);
            let (as_weights, scales) = weights(level, &row, len);
            let mut as_activations = vec![0; len];
            let scale = dispatch!(level, |simd| activations(
                simd,
                &row,
                true,
                0,
                bytemuck::cast_slice_mut(&mut as_activations)
            ));
            assert!(within_bounds(level, &as_weights));
            assert!(as_weights.chunks(2).all(|pair| (pair[0] as i32 + pair[1] as i32).abs() <= 128));
            for (quantised, scale) in [(as_weights, scales[0]), (as_activations, scale)] {
                for (&integer, value) in quantised.iter().zip(&row) {
                    assert!((integer as f32 * scale - value).abs() <= 0.501 * scale);
                }
                for (window, group) in quantised.chunks(WINDOW).flat_map(|w| [(w, 0), (w, 1)]) {
                    let members = window.chunks(2).skip(group).step_by(2).flatten();
                    assert!(members.map(|&v| (v as i32).pow(2)).sum::<i32>() <= 181 * 181);
                }
            }
        });
    }
}
