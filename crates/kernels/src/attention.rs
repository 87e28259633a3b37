//! Streaming attention: `softmax(scale * Q Kᵀ) V` without a score matrix.
//!
//! Vector lanes run along the queries, so the running maximum and total need no work across
//! lanes, and heads of any width fill the registers. Keys are processed in blocks that fit L1.

use std::cell::RefCell;

use crate::buffer::{Buffer, prefetch};
use crate::math::exp2;
use crate::parallel::for_each_chunk;
use crate::simd::{Level, Simd, dispatch};
use crate::tile::{self, LeftOperand, ROWS};

const KEY_BLOCK: usize = 11 * ROWS;
/// Queries that share one pass over the keys. Their state must fit L2.
const TASK_QUERIES: usize = 384;

/// Rows of tokens, `stride` apart, each starting with its heads side by side.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    /// `[token][head][channel]`
    pub values: &'a [f32],
    /// Values from one token to the next.
    pub stride: usize,
    /// Channels of a head.
    pub head_width: usize,
}

impl Tokens<'_> {
    #[inline(always)]
    pub(crate) fn head(&self, token: usize, head: usize) -> &[f32] {
        &self.values[token * self.stride + head * self.head_width..][..self.head_width]
    }
}

/// The operands of multi-head attention.
pub struct Attention<'a> {
    /// Q: a token for each row of the output.
    pub queries: Tokens<'a>,
    /// K, with heads as wide as the queries'.
    pub keys: Tokens<'a>,
    /// V: a token for each key.
    pub values: Tokens<'a>,
    /// The number of keys: at least one.
    pub key_count: usize,
    /// The number of heads.
    pub heads: usize,
    /// Multiplies the scores before the softmax.
    pub scale: f32,
}

#[derive(Default)]
struct AttentionScratch {
    panels: Buffer,
    keys: Buffer,
    values: Buffer,
    scores: Buffer,
}

thread_local! {
    static SCRATCH: RefCell<AttentionScratch> = RefCell::default();
}

/// One head's keys and values for a run of tokens, padded to whole tiles.
struct KeyBlock<'a> {
    len: usize,
    keys: &'a [f32],
    key_width: usize,
    values: &'a [f32],
    value_width: usize,
}

impl Attention<'_> {
    /// Writes one row of `heads * values.head_width` for each query.
    pub fn run(&self, level: Level, output: &mut [f32], threads: usize) {
        let width = self.heads * self.values.head_width;
        let queries = output.len() / width;
        // Tasks are whole panels; the last also takes what is left over.
        let panel = level.tile_width();
        let panels = (queries / panel).max(1);
        let count = queries.div_ceil(TASK_QUERIES).next_multiple_of(threads).min(panels);
        let mut rest = output;
        let mut tasks = Vec::with_capacity(count);
        for task in (0..count).rev() {
            let first = task * panels / count * panel;
            let (before, own) = rest.split_at_mut(first * width);
            tasks.push((first, own));
            rest = before;
        }
        tasks.reverse();
        for_each_chunk(&mut tasks, 1, threads, |_, task| {
            let (first, output) = &mut task[0];
            SCRATCH.with_borrow_mut(|scratch| {
                for head in 0..self.heads {
                    dispatch!(level, |simd, VECTORS| self.head::<_, VECTORS>(simd, head, *first, output, scratch));
                }
            });
        });
    }

    /// A panel holds, for a few vectors of queries, one row of lanes for: each query channel, each
    /// output channel, the running maximum of the scores, and the softmax's running total.
    #[inline(always)]
    fn head<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        head: usize,
        first: usize,
        output: &mut [f32],
        scratch: &mut AttentionScratch,
    ) {
        let (key_width, value_width) = (self.keys.head_width, self.values.head_width.next_multiple_of(ROWS));
        let row_width = self.heads * self.values.head_width;
        let queries = output.len() / row_width;
        let panel_rows = key_width + value_width + 2;
        let wide = VECTORS * S::LANES;
        // Leftover queries go in panels of one vector, which waste fewer lanes.
        let in_wide_panels = queries / wide * wide;
        let spans = (0..in_wide_panels).step_by(wide).map(|start| (start, wide));
        let spans = spans.chain((in_wide_panels..queries).step_by(S::LANES).map(|start| (start, S::LANES)));

        let panels = scratch.panels.sized::<f32>(queries.next_multiple_of(S::LANES) * panel_rows);
        panels.fill(0.0);
        let scale = self.scale * std::f32::consts::LOG2_E;
        for (start, lanes) in spans.clone() {
            let panel = &mut panels[start * panel_rows..][..lanes * panel_rows];
            for lane in 0..lanes.min(queries - start) {
                for (channel, value) in self.queries.head(first + start + lane, head).iter().enumerate() {
                    panel[channel * lanes + lane] = value * scale;
                }
            }
            panel[(panel_rows - 2) * lanes..][..lanes].fill(f32::MIN);
        }

        let scores = scratch.scores.sized(KEY_BLOCK * wide);
        for first_key in (0..self.key_count).step_by(KEY_BLOCK) {
            let len = KEY_BLOCK.min(self.key_count - first_key);
            let keys = scratch.keys.sized(len.next_multiple_of(ROWS) * key_width);
            let values = scratch.values.sized(len * value_width);
            for (key, (key_row, value_row)) in
                keys.chunks_mut(key_width).zip(values.chunks_mut(value_width)).enumerate()
            {
                key_row.copy_from_slice(self.keys.head(first_key + key, head));
                value_row[..self.values.head_width].copy_from_slice(self.values.head(first_key + key, head));
            }
            let block = KeyBlock { len, keys, key_width, values, value_width };
            // Many keys come from main memory, so the next block is prefetched during this one.
            let mut upcoming = first_key + len..self.key_count.min(first_key + 2 * KEY_BLOCK);
            for (start, lanes) in spans.clone() {
                for key in upcoming.by_ref().take((KEY_BLOCK * lanes).div_ceil(queries)) {
                    prefetch(self.keys.head(key, head));
                    prefetch(self.values.head(key, head));
                }
                let panel = &mut panels[start * panel_rows..][..lanes * panel_rows];
                // `enter` is a call that is not inlined, which leaves all registers to the inner loops.
                if lanes == wide {
                    simd.enter(
                        #[inline(always)]
                        || block.attend::<S, VECTORS>(simd, panel, scores),
                    );
                } else {
                    simd.enter(
                        #[inline(always)]
                        || block.attend::<S, 1>(simd, panel, scores),
                    );
                }
            }
        }

        for (start, lanes) in spans {
            let panel = &panels[start * panel_rows..][key_width * lanes..panel_rows * lanes];
            for (lane, row) in output[start * row_width..].chunks_mut(row_width).take(lanes).enumerate() {
                let scale = panel[(value_width + 1) * lanes + lane].recip();
                for (channel, out) in
                    row[head * self.values.head_width..][..self.values.head_width].iter_mut().enumerate()
                {
                    *out = panel[channel * lanes + lane] * scale;
                }
            }
        }
    }
}

impl KeyBlock<'_> {
    /// Folds this block into a panel's running outputs.
    #[inline(always)]
    fn attend<S: Simd, const VECTORS: usize>(&self, simd: S, panel: &mut [f32], scores: &mut [f32]) {
        let lanes = VECTORS * S::LANES;
        let (queries, rest) = panel.split_at_mut(self.key_width * lanes);
        let (outputs, rest) = rest.split_at_mut(self.value_width * lanes);
        let (running_max, total) = rest.split_at_mut(lanes);

        for (values, scores) in self.keys.chunks_exact(ROWS * self.key_width).zip(scores.chunks_exact_mut(ROWS * lanes))
        {
            let left = LeftOperand { values, row_stride: self.key_width, depth_stride: 1 };
            let product = tile::accumulate::<S, VECTORS>(simd, tile::zeros(simd), left, queries);
            tile::store(simd, &product, scores, lanes);
        }

        let scores = &mut scores[..self.len * lanes];
        let mut peaks = [simd.splat(0.0); VECTORS];
        for (v, peak) in peaks.iter_mut().enumerate() {
            *peak = simd.load(&running_max[v * S::LANES..]);
        }
        for row in scores.chunks_exact(lanes) {
            for (v, peak) in peaks.iter_mut().enumerate() {
                *peak = simd.max(*peak, simd.load(&row[v * S::LANES..]));
            }
        }
        let mut sums = [simd.splat(0.0); VECTORS];
        for row in scores.chunks_exact_mut(lanes) {
            for (v, sum) in sums.iter_mut().enumerate() {
                let row = &mut row[v * S::LANES..];
                let weight = exp2(simd, simd.sub(simd.load(row), peaks[v]));
                *sum = simd.add(*sum, weight);
                simd.store(row, weight);
            }
        }
        // Online softmax: earlier sums are multiplied by `2^(old maximum - new maximum)`.
        let mut rescale = [simd.splat(0.0); VECTORS];
        for (v, rescale) in rescale.iter_mut().enumerate() {
            let (running_max, total) = (&mut running_max[v * S::LANES..], &mut total[v * S::LANES..]);
            *rescale = exp2(simd, simd.sub(simd.load(running_max), peaks[v]));
            simd.store(running_max, peaks[v]);
            simd.store(total, simd.mul_add(simd.load(total), *rescale, sums[v]));
        }

        for (index, outputs) in outputs.chunks_exact_mut(ROWS * lanes).enumerate() {
            let mut running = tile::zeros::<S, VECTORS>(simd);
            for (r, row) in running.iter_mut().enumerate() {
                for (v, sum) in row.iter_mut().enumerate() {
                    *sum = simd.mul(simd.load(&outputs[r * lanes + v * S::LANES..]), rescale[v]);
                }
            }
            let left =
                LeftOperand { values: &self.values[index * ROWS..], row_stride: 1, depth_stride: self.value_width };
            tile::store(simd, &tile::accumulate(simd, running, left, scores), outputs, lanes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::plain_attention;
    use crate::testing::{assert_close, cases, random_values};

    #[test]
    fn agrees_with_the_plain_kernel() {
        cases(16, |rng, level| {
            let (queries, key_count, heads) = (rng.usize(1..150), rng.usize(1..150), rng.usize(1..3));
            let (key_width, value_width) = (rng.usize(1..30), rng.usize(1..30));
            let stride = heads * 30 + rng.usize(0..5);
            let [q, k, v] = [queries, key_count, key_count].map(|tokens| random_values(rng, tokens * stride, 1.0));
            let attention = Attention {
                queries: Tokens { values: &q, stride, head_width: key_width },
                keys: Tokens { values: &k, stride, head_width: key_width },
                values: Tokens { values: &v, stride, head_width: value_width },
                key_count,
                heads,
                // The largest would overflow a softmax that did not subtract its maximum.
                scale: rng.choice([0.1, -1.0, 60.0]).unwrap(),
            };
            let mut output = vec![f32::NAN; queries * heads * value_width];
            attention.run(level, &mut output, rng.usize(1..4));
            assert_close(&output, &plain_attention(&attention, queries), 1e-4, level.name());
        });
    }
}
