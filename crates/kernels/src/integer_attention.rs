//! The backbone's attention with both products in 8 bits, on the linear layers' integer kernels.
//!
//! A head's keys, and then its values, are packed as weights. Two things keep the error small. Both
//! are centred, which leaves the result the same once the mean value is added back. And the class
//! token stays in `f32`: it often takes most of the weight, and the other weights would round to zero.

use std::cell::{Cell, RefCell};

use crate::accumulators::sum;
use crate::attention::{Attention, Tokens};
use crate::buffer::{Buffer, row_stride};
use crate::integer::{IntegerKernel, IntegerMatrix, IntegerRows};
use crate::interleave::{GROUP, transpose};
use crate::math::exp2;
use crate::parallel::for_each_chunk;
use crate::quantise::{self, Block, WINDOW};
use crate::simd::{Arithmetic, Level, Simd, dispatch};
use crate::unrolled::{Four, cover};

/// Queries whose scores are held at once: whole tiles of every kernel, and within L1.
const QUERY_BLOCK: usize = 24;

/// One head's channels of one token.
type HeadVector = [f32; WINDOW];

/// One head's keys and values, ready to multiply.
struct PackedHead {
    keys: IntegerMatrix,
    key_scales: Vec<f32>,
    values: IntegerMatrix,
    value_scales: HeadVector,
    class_key: HeadVector,
    class_value: HeadVector,
    mean_value: HeadVector,
}

#[derive(Default)]
struct QueryScratch {
    /// Blocks while a head is packed, and then scores.
    floats: Buffer,
    quantised: IntegerRows,
}

thread_local! {
    /// It is taken out for use, since a thread that waits for others may start on another head.
    static SPARE_HEAD: Cell<Option<PackedHead>> = const { Cell::new(None) };
    static SCRATCH: RefCell<QueryScratch> = RefCell::default();
}

impl PackedHead {
    /// Its contents are arbitrary.
    fn spare(kernel: IntegerKernel, patches: usize) -> PackedHead {
        let fits = |head: &PackedHead| (head.keys.kernel().name(), head.keys.outputs()) == (kernel.name(), patches);
        SPARE_HEAD.take().filter(fits).unwrap_or_else(|| PackedHead {
            keys: IntegerMatrix::new(kernel, WINDOW, patches),
            key_scales: vec![0.0; patches],
            values: IntegerMatrix::new(kernel, patches, WINDOW),
            value_scales: [0.0; WINDOW],
            class_key: [0.0; WINDOW],
            class_value: [0.0; WINDOW],
            mean_value: [0.0; WINDOW],
        })
    }
}

#[inline(always)]
fn channels<'a>(tokens: &'a Tokens, token: usize, head: usize) -> &'a HeadVector {
    &tokens.head(token, head).as_chunks().0[0]
}

#[inline(always)]
fn centred<const N: usize>(values: &[f32; N], mean: &[f32; N]) -> [f32; N] {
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
        let queries = output.len() / (self.heads * WINDOW);
        let mut heads = Vec::from_iter((0..self.heads).map(|_| Vec::with_capacity(queries)));
        for row in output.as_chunks_mut().0.chunks_mut(self.heads) {
            heads.iter_mut().zip(row).for_each(|(head, out)| head.push(out));
        }
        // One thread packs a head, and threads that have none left help with its queries.
        for_each_chunk(&mut heads, 1, threads, |head, outputs| {
            let mut packed = PackedHead::spare(kernel, self.key_count - 1);
            SCRATCH.with_borrow_mut(|scratch| {
                dispatch!(level, |simd| self.pack_keys(simd, level, head, &mut packed, &mut scratch.floats));
                dispatch!(level, |simd| self.pack_values(simd, head, &mut packed, &mut scratch.floats));
            });
            for_each_chunk(&mut outputs[0], QUERY_BLOCK, threads, |block, outputs| {
                SCRATCH.with_borrow_mut(|scratch| {
                    dispatch!(level, |simd| self.attend(simd, &packed, head, block * QUERY_BLOCK, outputs, scratch))
                })
            });
            SPARE_HEAD.set(Some(packed));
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
    fn pack_keys<S: Simd>(&self, simd: S, level: Level, head: usize, packed: &mut PackedHead, scratch: &mut Buffer) {
        let (mean, mut words) = (self.mean(&self.keys, head), [[0; WINDOW]; WINDOW / 4]);
        let block = scratch.sized::<Block>(1);
        for (first, scales) in (0..).step_by(WINDOW).zip(packed.key_scales.as_chunks_mut().0) {
            for column in (0..WINDOW).step_by(GROUP) {
                let mut keys = [&mean; GROUP];
                for (token, key) in (1 + first + column..).zip(&mut keys) {
                    *key = channels(&self.keys, token, head);
                }
                for (part, lines) in block[0].as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                    let mut square = [[0.0; GROUP]; GROUP];
                    for (line, key) in square.iter_mut().zip(keys) {
                        *line = centred(&key.as_chunks().0[part], &mean.as_chunks().0[part]);
                    }
                    for (line, values) in lines.iter_mut().zip(transpose(level, square)) {
                        line[column..][..GROUP].copy_from_slice(&values);
                    }
                }
            }
            *scales = quantise::column_scales(simd, block);
            quantise::round_columns(&block[0], scales, &mut words);
            packed.keys.set(0, first, &words);
        }
        packed.class_key = centred(channels(&self.keys, 0, head), &mean);
    }

    #[inline(always)]
    fn pack_values<S: Simd>(&self, simd: S, head: usize, packed: &mut PackedHead, scratch: &mut Buffer) {
        let (mean, mut words) = (self.mean(&self.values, head), [[0; WINDOW]; WINDOW / 4]);
        let blocks = scratch.sized::<Block>(self.key_count / WINDOW);
        for (token, line) in (1..).zip(blocks.as_flattened_mut()) {
            *line = centred(channels(&self.values, token, head), &mean);
        }
        packed.value_scales = quantise::column_scales(simd, blocks);
        for (window, block) in blocks.iter().enumerate() {
            quantise::round_columns(block, &packed.value_scales, &mut words);
            packed.values.set(window, 0, &words);
        }
        (packed.class_value, packed.mean_value) = (centred(channels(&self.values, 0, head), &mean), mean);
    }

    /// Up to [`QUERY_BLOCK`] queries from `first` on. Each pass is a loop of its own, so that one row's latency overlaps
    /// the next row's work.
    #[inline(always)]
    fn attend<S: Simd>(
        &self,
        simd: S,
        packed: &PackedHead,
        head: usize,
        first: usize,
        outputs: &mut [&mut HeadVector],
        QueryScratch { floats, quantised }: &mut QueryScratch,
    ) {
        let PackedHead { keys, key_scales, values, value_scales, class_key, class_value, mean_value } = packed;
        let (count, patches, four) = (outputs.len(), keys.outputs(), Four(simd));
        let stride = row_stride(patches.next_multiple_of(keys.tile()[1]));
        let sums = floats.sized::<f32>(QUERY_BLOCK * stride);
        let scale = self.scale * std::f32::consts::LOG2_E;

        let queries = &self.queries.values[first * self.queries.stride + head * WINDOW..];
        keys.stage(simd, queries, self.queries.stride, count, quantised);
        // For each query: the class token's score, and then its weight.
        // Whole vectors at every level, so that all round alike.
        let mut class = [0.0; QUERY_BLOCK.next_multiple_of(16)];
        for (query, class) in (first..).zip(&mut class[..count]) {
            let mut products = *channels(&self.queries, query, head);
            products.iter_mut().zip(class_key).for_each(|(product, key)| *product *= key);
            *class = scale * sum(simd, &products);
        }
        keys.multiply(quantised, 0..patches, (bytemuck::cast_slice_mut(sums), stride), |_, _| ());

        let mut peaks = class;
        for ((scores, row_scale), peak) in sums.chunks_mut(stride).zip(&quantised.scales).zip(&mut peaks) {
            let (row_scale, mut highest) = (four.splat(scale * row_scale), four.splat(*peak));
            for (scores, scales) in scores.chunks_exact_mut(four.count()).zip(key_scales.chunks_exact(four.count())) {
                let scaled = four.mul(four.convert_integers(four.load(scores)), four.mul(four.load(scales), row_scale));
                highest = four.max(highest, scaled);
                four.store(scores, scaled);
            }
            let [a, b, c, d] = highest;
            *peak = simd.reduce_max(simd.max(simd.max(a, b), simd.max(c, d)));
        }
        for (scores, &peak) in sums.chunks_mut(stride).zip(&peaks[..count]) {
            for scores in scores[..patches].chunks_exact_mut(four.count()) {
                four.store(scores, exp2(four, four.sub(four.load(scores), four.splat(peak))));
            }
        }
        cover!(simd, class.len(), |lanes, at| {
            let weights = exp2(lanes, lanes.sub(lanes.load(&class[at..]), lanes.load(&peaks[at..])));
            lanes.store(&mut class[at..], weights);
        });
        let mut inverse_totals = [0.0; QUERY_BLOCK];
        for ((weights, class), inverse) in sums.chunks(stride).zip(&class[..count]).zip(&mut inverse_totals) {
            *inverse = (class + sum(simd, &weights[..patches])).recip();
        }
        values.stage(simd, sums, stride, count, quantised);
        values.multiply(quantised, 0..WINDOW, (bytemuck::cast_slice_mut(sums), stride), |_, _| ());

        for (row, (weighted, out)) in sums.chunks(stride).zip(outputs).enumerate() {
            let [row_scale, class] = [quantised.scales[row], class[row]].map(|value| inverse_totals[row] * value);
            for at in (0..WINDOW).step_by(four.count()) {
                let scales = four.mul(four.load(&value_scales[at..]), four.splat(row_scale));
                let patches = four.mul(four.convert_integers(four.load(&weighted[at..])), scales);
                let class = four.mul(four.splat(class), four.load(&class_value[at..]));
                four.store(&mut out[at..], four.add(four.add(patches, four.load(&mean_value[at..])), class));
            }
        }
    }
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
