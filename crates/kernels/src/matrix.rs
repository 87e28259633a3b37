//! `f32` weights packed once for products with rows of activations.

use crate::buffer::{Buffer, prefetch_part};
use crate::simd::{Level, Simd, dispatch};
use crate::tile::{self, LeftOperand, ROWS};

/// Weights in panels of one tile's width: `[panel][input][column]`.
pub struct FloatMatrix {
    level: Level,
    inputs: usize,
    outputs: usize,
    panels: Buffer,
}

impl FloatMatrix {
    /// Packs `weights`, given as `[output][input]`.
    pub fn pack(level: Level, weights: &[f32], inputs: usize) -> Self {
        let outputs = weights.len() / inputs;
        let width = level.tile_width();
        let mut panels = Buffer::default();
        let packed = panels.sized::<f32>(outputs.next_multiple_of(width) * inputs);
        for (panel, rows) in packed.chunks_mut(width * inputs).zip(weights.chunks(width * inputs)) {
            for (column, row) in rows.chunks(inputs).enumerate() {
                for (slot, &weight) in panel.chunks_exact_mut(width).zip(row) {
                    slot[column] = weight;
                }
            }
        }
        FloatMatrix { level, inputs, outputs, panels }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    pub(crate) fn outputs(&self) -> usize {
        self.outputs
    }

    /// Columns that [`Self::multiply`] writes: whole tiles.
    pub(crate) fn padded_outputs(&self) -> usize {
        self.outputs.next_multiple_of(self.level.tile_width())
    }

    /// Sets `sums` to `rows` times the weights. Both hold the same whole number of tiles' rows.
    pub(crate) fn multiply(&self, rows: &[f32], row_stride: usize, sums: &mut [f32], sum_stride: usize) {
        dispatch!(self.level, |simd, VECTORS| self.tiles::<_, VECTORS>(simd, rows, row_stride, sums, sum_stride));
    }

    #[inline(always)]
    fn tiles<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        rows: &[f32],
        row_stride: usize,
        sums: &mut [f32],
        sum_stride: usize,
    ) {
        let width = VECTORS * S::LANES;
        let panels = &self.panels.values::<f32>()[..self.padded_outputs() * self.inputs];
        let (panel_len, tiles) = (width * self.inputs, sums.len() / (ROWS * sum_stride));
        for (index, panel) in panels.chunks_exact(panel_len).enumerate() {
            let next = panels.chunks_exact(panel_len).nth(index + 1).unwrap_or_default();
            let pairs = rows.chunks(ROWS * row_stride).zip(sums.chunks_mut(ROWS * sum_stride));
            for (part, (values, sums)) in pairs.enumerate() {
                prefetch_part(next, part, tiles);
                let left = LeftOperand { values, row_stride, depth_stride: 1 };
                let product = tile::accumulate::<S, VECTORS>(simd, tile::zeros(simd), left, panel);
                tile::store(simd, &product, &mut sums[index * width..], sum_stride);
            }
        }
    }
}
