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
use crate::simd::{Arithmetic, Level, Simd, dispatch};
use crate::unrolled::Four;

/// Values whose products are summed in 16 bits. A quantised row is a whole number of windows.
pub const WINDOW: usize = 64;

/// 181, less what rounding 32 values can add to their norm (`0.5 * sqrt(32)`).
const MAX_GROUP_NORM: f32 = 178.0;

/// AVX2 multiplies unsigned activations (up to 255) by two neighbouring weights and saturates
/// their sum at 32,767, so the two may add up to 128 at most, after rounding.
const MAX_WEIGHT_PAIR: f32 = 126.9;

/// A window of inputs for as many outputs, `[input][output]`.
pub(crate) type Block = [[f32; WINDOW]; WINDOW];
/// The same as 8-bit weights. A word holds four neighbouring inputs' weights.
pub(crate) type Words = [[u32; WINDOW]; WINDOW / 4];

/// The smallest scale for values whose largest square is `peak`, and whose largest group has the squared norm `group`.
#[inline(always)]
fn scale_within(peak: f32, group: f32) -> f32 {
    larger(larger(peak * (1.0 / (127.0 * 127.0)), group * (MAX_GROUP_NORM * MAX_GROUP_NORM).recip()), 1e-36).sqrt()
}

/// The smallest scale that keeps a row's values within 127 and, if `bounded`, its groups within their bound.
/// Without `bounded`, the row's products must be summed in 32 bits.
#[inline(always)]
pub(crate) fn row_scale<S: Simd>(simd: S, row: &[f32], bounded: bool) -> f32 {
    let (mut peaks, mut groups) = (Accumulators::new(simd, 0.0), [0.0; 4]);
    for window in row.as_chunks::<WINDOW>().0 {
        peaks = peaks.fold(
            window,
            #[inline(always)]
            |peak, value| simd.max(peak, simd.mul(value, value)),
        );
        // Adding to a negative zero changes nothing, so the compiler drops the first sum.
        let squares = Accumulators::new(simd, -0.0).fold(
            window,
            #[inline(always)]
            |sum, value| simd.add(sum, simd.mul(value, value)),
        );
        let [a, b, c, d] = squares.sums_modulo_4();
        for (group, sum) in groups.iter_mut().zip([a + b, b + a, c + d, d + c]) {
            *group = larger(*group, sum);
        }
    }
    scale_within(peaks.max(), if bounded { groups.into_iter().fold(0.0, larger) } else { 0.0 })
}

/// One instruction, unlike `f32::max` on x86.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// `round(value * inverse_scale)` as an `i8` for each value. `xor_mask` is XORed into each byte: `0x80` adds 128, for
/// instructions that take unsigned activations.
#[inline(always)]
pub(crate) fn round<S: Simd>(simd: S, window: &[f32; WINDOW], inverse_scale: f32, xor_mask: u8) -> [u8; WINDOW] {
    let (four, mut out) = (Four(simd), [0; WINDOW]);
    for (values, out) in window.chunks_exact(four.count()).zip(out.chunks_exact_mut(four.count())) {
        let mut bytes = simd.round_to_bytes(four.mul(four.load(values), four.splat(inverse_scale)));
        bytes.iter_mut().for_each(|byte| *byte ^= xor_mask);
        out.copy_from_slice(&bytes[..four.count()]);
    }
    out
}

/// Quantises one output's weights, which are whole windows, and returns their scale.
#[inline(always)]
fn weight_row<S: Simd>(simd: S, row: &[f32], out: &mut [i8]) -> f32 {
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
    let scale = larger(row_scale(simd, row, true), pairs.max() * MAX_WEIGHT_PAIR.recip());
    for (window, out) in row.as_chunks().0.iter().zip(out.as_chunks_mut::<WINDOW>().0) {
        *out = bytemuck::cast(round(simd, window, scale.recip(), 0));
    }
    scale
}

/// The scale that [`weights`] gives each output of `blocks`, which follow each other along the inputs.
/// With a lane for each output, nothing is summed across lanes.
#[inline(always)]
pub(crate) fn column_scales<S: Simd>(simd: S, blocks: &[Block]) -> [f32; WINDOW] {
    let [mut peaks, mut groups, mut pairs] = [[0.0; WINDOW]; 3];
    for at in (0..WINDOW).step_by(S::LANES) {
        let [mut peak, mut group, mut pair] = [simd.splat(0.0); 3];
        for (block, first) in blocks.iter().flat_map(|block| [(block, 0), (block, 2)]) {
            // The order of the sums is that of `Accumulators`.
            let mut sums = [[simd.splat(-0.0); 4]; 2];
            for sixteen in block.as_chunks::<16>().0 {
                for (quarter, four) in sixteen.as_chunks::<4>().0.iter().enumerate() {
                    let (even, odd) = (simd.load(&four[first][at..]), simd.load(&four[first + 1][at..]));
                    let squares = [simd.mul(even, even), simd.mul(odd, odd)];
                    sums[0][quarter] = simd.add(sums[0][quarter], squares[0]);
                    sums[1][quarter] = simd.add(sums[1][quarter], squares[1]);
                    peak = simd.max(peak, simd.max(squares[0], squares[1]));
                    pair = simd.max(pair, simd.abs(simd.add(even, odd)));
                }
            }
            let [[a, b, c, d], [e, f, g, h]] = sums;
            let (even, odd) = (simd.add(simd.add(a, c), simd.add(b, d)), simd.add(simd.add(e, g), simd.add(f, h)));
            group = simd.max(group, simd.add(even, odd));
        }
        simd.store(&mut peaks[at..], peak);
        simd.store(&mut groups[at..], group);
        simd.store(&mut pairs[at..], pair);
    }
    for ((peak, group), pair) in peaks.iter_mut().zip(groups).zip(pairs) {
        *peak = larger(scale_within(*peak, group), pair * MAX_WEIGHT_PAIR.recip());
    }
    peaks
}

/// Divides each output of `block` by its scale, and rounds it.
#[inline(always)]
pub(crate) fn round_columns(block: &Block, scales: &[f32; WINDOW], out: &mut Words) {
    let mut inverses = *scales;
    inverses.iter_mut().for_each(|scale| *scale = scale.recip());
    for (four, out) in block.as_chunks::<4>().0.iter().zip(out) {
        for column in 0..WINDOW {
            // Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
            let byte = |input: usize| (four[input][column] * inverses[column] + 12_582_912.0).to_bits() & 255;
            out[column] = byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
        }
    }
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
            let scale = dispatch!(level, |simd| row_scale(simd, &row, true));
            let rounded = |window| dispatch!(level, |simd| round(simd, window, scale.recip(), 0));
            let as_activations = Vec::from_iter(row.as_chunks().0.iter().flat_map(rounded).map(u8::cast_signed));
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

    #[test]
    fn columns_are_quantised_as_rows_are() {
        cases(10, |rng, level| {
            let inputs = WINDOW * rng.usize(1..4);
            let rows = Vec::from_iter((0..WINDOW).flat_map(|_| extreme_row(rng, inputs)));
            let (expected, scales) = weights(level, &rows, inputs);
            let columns = Vec::from_iter((0..inputs * WINDOW).map(|at| rows[at % WINDOW * inputs + at / WINDOW]));
            let blocks: &[Block] = columns.as_chunks().0.as_chunks().0;
            assert_eq!(dispatch!(level, |simd| column_scales(simd, blocks)), scales[..]);
            for (window, block) in blocks.iter().enumerate() {
                let mut words = [[0; WINDOW]; WINDOW / 4];
                dispatch!(level, || round_columns(block, &scales.as_chunks().0[0], &mut words));
                for (input, output) in (0..WINDOW * WINDOW).map(|at| (at / WINDOW, at % WINDOW)) {
                    let byte = words[input / 4][output].to_le_bytes()[input % 4];
                    assert_eq!(byte.cast_signed(), expected[output * inputs + window * WINDOW + input]);
                }
            }
        });
    }
}
