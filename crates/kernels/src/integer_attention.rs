//! The backbone's attention with both products in 8 bits, on the linear layers' integer kernels.
//!
//! A head's keys, and then its values, are packed as weights. Two things keep the error small. Both
//! are centred, which leaves the result the same once the mean value is added back. And the class
//! token stays in `f32`: it often takes most of the weight, and the other weights would round to zero.

use crate::accumulators::{Accumulators, sum};
use crate::attention::{Attention, Tokens};
use crate::buffer::{Buffer, row_stride};
use crate::integer::{IntegerKernel, IntegerMatrix};
use crate::math::exp2;
use crate::parallel::for_each_chunk;
use crate::quantise::{self, WINDOW};
use crate::simd::{Level, Simd, dispatch};

/// Queries whose scores are held at once: whole tiles of every kernel, and within L1.
const QUERY_BLOCK: usize = 24;

/// One head's channels of one token.
type HeadVector = [f32; WINDOW];

/// One head's keys and values, ready to multiply.
struct PackedHead {
    keys: IntegerMatrix,
    values: IntegerMatrix,
    class_key: HeadVector,
    class_value: HeadVector,
    mean_value: HeadVector,
}

#[inline(always)]
fn channels<'a>(tokens: &'a Tokens, token: usize, head: usize) -> &'a HeadVector {
    &tokens.head(token, head).as_chunks().0[0]
}

#[inline(always)]
fn centred(values: &HeadVector, mean: &HeadVector) -> HeadVector {
    let mut centred = *values;
    for (value, mean) in centred.iter_mut().zip(mean) {
        *value -= mean;
    }
    centred
}

impl Attention<'_> {
    /// Whether heads are one window wide, and the keys are one token and then whole windows.
    pub fn can_quantise(&self) -> bool {
        [self.keys.head_width, self.values.head_width] == [WINDOW; 2]
            && self.key_count > 1
            && self.key_count % WINDOW == 1
    }

    /// As [`Self::run`], for shapes that [`Self::can_quantise`] accepts.
    pub fn run_quantised(&self, level: Level, kernel: IntegerKernel, output: &mut [f32], threads: usize) {
        assert!(self.can_quantise());
        // Tasks are heads, so that keys are packed once; halves of heads where that balances the threads.
        let parts = if self.heads.is_multiple_of(threads) { 1 } else { 2 };
        let part_len = (output.len() / (self.heads * WINDOW)).div_ceil(parts);
        let mut tasks: Vec<Vec<&mut HeadVector>> =
            (0..parts * self.heads).map(|_| Vec::with_capacity(part_len)).collect();
        for (query, row) in output.as_chunks_mut().0.chunks_mut(self.heads).enumerate() {
            for (task, out) in tasks[query / part_len * self.heads..].iter_mut().zip(row) {
                task.push(out);
            }
        }
        for_each_chunk(&mut tasks, 1, threads, |task, outputs| {
            let (first, head) = (task / self.heads * part_len, task % self.heads);
            let packed = dispatch!(level, |simd| self.pack(simd, kernel, head));
            dispatch!(level, |simd| self.attend(simd, &packed, head, first, &mut outputs[0]));
        });
    }

    #[inline(always)]
    fn mean(&self, tokens: &Tokens, head: usize) -> HeadVector {
        let mut sums = [0.0; WINDOW];
        for token in 0..self.key_count {
            for (sum, value) in sums.iter_mut().zip(channels(tokens, token, head)) {
                *sum += value;
            }
        }
        sums.map(|sum| sum / self.key_count as f32)
    }

    #[inline(always)]
    fn pack<S: Simd>(&self, simd: S, kernel: IntegerKernel, head: usize) -> PackedHead {
        let patches = self.key_count - 1;
        let (mean_key, mean_value) = (self.mean(&self.keys, head), self.mean(&self.values, head));
        let (mut keys, mut values) =
            (IntegerMatrix::new(kernel, WINDOW, patches), IntegerMatrix::new(kernel, patches, WINDOW));
        let (mut bytes, stride) = (vec![0; patches], row_stride(patches));
        let mut by_channel = vec![0.0; WINDOW * stride];
        for patch in 0..patches {
            let column_scale = quantise::weight_row(
                simd,
                &centred(channels(&self.keys, patch + 1, head), &mean_key),
                &mut bytes[..WINDOW],
            );
            keys.set_column(patch, &bytes[..WINDOW], column_scale);
        }
        for first in (0..patches).step_by(4) {
            let four: [HeadVector; 4] =
                std::array::from_fn(|i| centred(channels(&self.values, first + i + 1, head), &mean_value));
            for channel in 0..WINDOW {
                by_channel[channel * stride + first..][..4].copy_from_slice(&[0, 1, 2, 3].map(|i| four[i][channel]));
            }
        }
        for (channel, row) in by_channel.chunks(stride).enumerate() {
            let column_scale = quantise::weight_row(simd, &row[..patches], &mut bytes);
            values.set_column(channel, &bytes, column_scale);
        }
        let class_key = centred(channels(&self.keys, 0, head), &mean_key);
        let class_value = centred(channels(&self.values, 0, head), &mean_value);
        PackedHead { keys, values, class_key, class_value, mean_value }
    }

    #[inline(always)]
    fn attend<S: Simd>(
        &self,
        simd: S,
        packed: &PackedHead,
        head: usize,
        first: usize,
        outputs: &mut [&mut HeadVector],
    ) {
        let PackedHead { keys, values, class_key, class_value, mean_value } = packed;
        let patches = self.key_count - 1;
        let (score_stride, weighted_stride) = (row_stride(keys.padded_outputs()), row_stride(values.padded_outputs()));
        let (mut bytes, no_bias) = (vec![0; patches], vec![0.0; patches]);
        let (mut staged, mut sums) = (Buffer::default(), Buffer::default());
        let staged = staged.sized::<u8>(QUERY_BLOCK * patches);
        let sums = sums.sized::<f32>(QUERY_BLOCK * score_stride.max(weighted_stride));
        let scale = self.scale * std::f32::consts::LOG2_E;

        for (block, outputs) in outputs.chunks_mut(QUERY_BLOCK).enumerate() {
            let padded = outputs.len().next_multiple_of(keys.tile_rows());
            // For each query: the scale of its quantised row, and the class token's score, then its weight.
            let (mut row_scales, mut class) = ([0.0; QUERY_BLOCK], [0.0; QUERY_BLOCK]);
            for row in 0..outputs.len() {
                let query = channels(&self.queries, first + block * QUERY_BLOCK + row, head);
                row_scales[row] = scale * keys.stage(simd, query, row, &mut bytes[..WINDOW], staged);
                let mut products = *query;
                products.iter_mut().zip(class_key).for_each(|(product, key)| *product *= key);
                class[row] = scale * sum(simd, &products);
            }
            keys.multiply(
                &staged[..padded * WINDOW],
                bytemuck::cast_slice_mut(&mut sums[..padded * score_stride]),
                score_stride,
            );

            // Each pass is a loop of its own, so that one row's latency overlaps the next row's work.
            let scores = &mut sums[..outputs.len() * score_stride];
            for (row, scores) in scores.chunks_mut(score_stride).enumerate() {
                keys.finish(&mut scores[..patches], row_scales[row], &no_bias);
            }
            for (scores, class) in scores.chunks_mut(score_stride).zip(&mut class) {
                *class = exponentiate(simd, &mut scores[..patches], *class);
            }
            for (row, weights) in scores.chunks(score_stride).enumerate() {
                let inverse_total = (class[row] + sum(simd, &weights[..patches])).recip();
                class[row] *= inverse_total;
                row_scales[row] = inverse_total * values.stage(simd, &weights[..patches], row, &mut bytes, staged);
            }
            values.multiply(
                &staged[..padded * patches],
                bytemuck::cast_slice_mut(&mut sums[..padded * weighted_stride]),
                weighted_stride,
            );

            for (row, (weighted, out)) in sums.chunks_mut(weighted_stride).zip(outputs).enumerate() {
                values.finish(weighted, row_scales[row], mean_value);
                for ((out, weighted), value) in out.iter_mut().zip(weighted).zip(class_value) {
                    *out = *weighted + class[row] * value;
                }
            }
        }
    }
}

/// Replaces each score by `2^(score - maximum)`, and returns the same for `class_score`.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [f32], class_score: f32) -> f32 {
    let peaks = Accumulators::new(simd, class_score).fold(
        scores,
        #[inline(always)]
        |peak, score| simd.max(peak, score),
    );
    let peak = simd.splat(peaks.max());
    for vector in scores.chunks_exact_mut(S::LANES) {
        simd.store(vector, exp2(simd, simd.sub(simd.load(vector), peak)));
    }
    simd.reduce_max(exp2(simd, simd.sub(simd.splat(class_score), peak)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::plain_attention;
    use crate::testing::{assert_close, cases, random_values};

    #[test]
    fn every_kernel_stays_near_the_plain_one_and_they_all_agree() {
        cases(5, |rng, level| {
            let (queries, key_count, heads) = (rng.usize(1..60), 1 + WINDOW * rng.usize(1..4), rng.usize(1..4));
            let stride = heads * WINDOW + rng.usize(0..5);
            let [q, mut k, mut v] =
                [queries, key_count, key_count].map(|count| random_values(rng, count * stride, 1.0));
            // An offset that would dominate the scales without centring, and a class token that matters.
            k.iter_mut().chain(&mut v).for_each(|value| *value += 20.0);
            k.iter_mut().zip(&q).take(stride).for_each(|(key, query)| *key += 0.6 * query);
            let [q, k, v] = [&q, &k, &v].map(|values| Tokens { values, stride, head_width: WINDOW });
            let attention = Attention { queries: q, keys: k, values: v, key_count, heads, scale: 0.5 };
            let outputs = IntegerKernel::available(level).into_iter().map(|kernel| {
                let mut output = vec![f32::NAN; queries * heads * WINDOW];
                attention.run_quantised(level, kernel, &mut output, rng.usize(1..4));
                output
            });
            let outputs: Vec<_> = outputs.collect();
            assert_close(&outputs[0], &plain_attention(&attention, queries), 0.03, level.name());
            assert!(outputs.iter().all(|output| *output == outputs[0]), "{}", level.name());
        });
    }
}
