//! `f32` weights packed once for products with rows of activations.

use std::ops::Range;

use crate::buffer::{Buffer, Prefetcher};
use crate::interleave::{GROUP, transpose};
use crate::simd::{Level, Simd, dispatch};
use crate::tile::{self, LeftOperand, ROWS};

/// The weights that all rows pass before the next are read. They stay in L1 meanwhile.
const RESIDENT_WEIGHTS: usize = 3 << 10;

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
        let (outputs, width) = (weights.len() / inputs, level.tile_width());
        let mut panels = Buffer::default();
        let packed = panels.sized::<f32>(outputs.next_multiple_of(width) * inputs);
        dispatch!(level, || {
            for (first, rows) in (0..).step_by(GROUP).zip(weights.chunks(GROUP * inputs)) {
                let columns = &mut packed[first / width * width * inputs + first % width..];
                let in_squares = if rows.len() == GROUP * inputs { inputs - inputs % GROUP } else { 0 };
                for input in (0..in_squares).step_by(GROUP) {
                    let mut square = [[0.0; GROUP]; GROUP];
                    for (row, line) in square.iter_mut().enumerate() {
                        line.copy_from_slice(&rows[row * inputs + input..][..GROUP]);
                    }
                    for (offset, line) in transpose(level, square).iter().enumerate() {
                        columns[(input + offset) * width..][..GROUP].copy_from_slice(line);
                    }
                }
                for (column, row) in rows.chunks(inputs).enumerate() {
                    (in_squares..inputs).for_each(|input| columns[input * width + column] = row[input]);
                }
            }
        });
        FloatMatrix { level, inputs, outputs, panels }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    pub(crate) fn outputs(&self) -> usize {
        self.outputs
    }

    /// Sets `sums` to `rows` times the weights of `columns`, which start at a tile and are rounded up to whole tiles.
    /// Both hold the same whole number of tiles' rows, each with its stride.
    pub(crate) fn multiply(&self, rows: (&[f32], usize), columns: Range<usize>, sums: (&mut [f32], usize)) {
        dispatch!(self.level, |simd, VECTORS| self.tiles::<_, VECTORS>(simd, rows, columns, sums));
    }

    #[inline(always)]
    fn tiles<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        (rows, row_stride): (&[f32], usize),
        columns: Range<usize>,
        (sums, sum_stride): (&mut [f32], usize),
    ) {
        let (width, tiles) = (VECTORS * S::LANES, sums.len() / (ROWS * sum_stride));
        let depth = self.inputs.div_ceil((self.inputs * width).div_ceil(RESIDENT_WEIGHTS));
        let mut rest = &self.panels.values::<f32>()[columns.start * self.inputs..];
        for column in (0..columns.len()).step_by(width) {
            for input in (0..self.inputs).step_by(depth) {
                let weights;
                (weights, rest) = rest.split_at(width * depth.min(self.inputs - input));
                let mut upcoming = Prefetcher::new(&rest[..weights.len().min(rest.len())], tiles);
                for (values, sums) in rows.chunks(ROWS * row_stride).zip(sums.chunks_mut(ROWS * sum_stride)) {
                    upcoming.next_piece();
                    let sums = &mut sums[column..];
                    let start = if input == 0 { tile::zeros(simd) } else { tile::load(simd, sums, sum_stride) };
                    let left = LeftOperand { values: &values[input..], row_stride, depth_stride: 1 };
                    tile::store(simd, &tile::accumulate::<S, VECTORS>(simd, start, left, weights), sums, sum_stride);
                }
            }
        }
    }
}
