//! 8-bit weights, packed once in the layout of an integer kernel.

use super::kernel::{IntegerKernel, Offset, PLAIN};
use crate::buffer::{Buffer, prefetch_part};
use crate::quantise::{self, WINDOW};
use crate::simd::{Level, Simd};

/// Copies `source` to its place among `slots` interleaved sequences, `run` bytes at a time.
#[inline(always)]
fn interleave(source: &[u8], run: usize, slot: usize, slots: usize, out: &mut [u8]) {
    #[inline(always)]
    fn runs<const RUN: usize>(source: &[u8], slot: usize, slots: usize, out: &mut [u8]) {
        let out = out.as_chunks_mut::<RUN>().0;
        for (index, run) in source.as_chunks::<RUN>().0.iter().enumerate() {
            out[index * slots + slot] = *run;
        }
    }
    match run {
        4 => runs::<4>(source, slot, slots, out),
        8 => runs::<8>(source, slot, slots, out),
        16 => runs::<16>(source, slot, slots, out),
        _ => runs::<WINDOW>(source, slot, slots, out),
    }
}

/// The sums of a window's two groups, which x86 needs to undo its offset.
#[inline(always)]
fn group_sums(window: &[i8; WINDOW]) -> [i32; 2] {
    // The bytes are made unsigned, and each half of a `u32` holds one sum, which vectorises well.
    let mut sums = 0;
    for four in bytemuck::cast::<_, [u32; WINDOW / 4]>(*window) {
        let four = u32::from_le(four) ^ 0x8080_8080;
        sums += (four & 0x00ff_00ff) + (four >> 8 & 0x00ff_00ff);
    }
    [sums & 0xffff, sums >> 16].map(|sum| sum as i32 - 128 * WINDOW as i32 / 2)
}

/// Quantised weights in the layout of one kernel.
pub struct IntegerMatrix {
    kernel: IntegerKernel,
    /// The weights keep the bounds of [`quantise`], so the activations are made to keep them too.
    bounded: bool,
    inputs: usize,
    panels: Buffer,
    /// For each output: `weight = scale * integer`.
    scales: Vec<f32>,
    /// For each output: what the activations' offset adds to its sum.
    offset_sums: Vec<i32>,
}

impl IntegerMatrix {
    /// The most inputs for which no sum of any `i8` weights overflows 32 bits.
    pub const MAX_INPUTS: usize = 1 << 17;

    /// A matrix of zeros.
    pub(crate) fn new(kernel: IntegerKernel, inputs: usize, outputs: usize) -> Self {
        assert!(inputs > 0 && inputs.is_multiple_of(WINDOW));
        let mut panels = Buffer::default();
        panels.sized::<u8>(outputs.div_ceil(kernel.columns) * inputs / WINDOW * kernel.window_bytes());
        IntegerMatrix {
            kernel,
            bounded: true,
            inputs,
            panels,
            scales: vec![0.0; outputs],
            offset_sums: vec![0; outputs],
        }
    }

    /// Packs `[output][input]` weights and their scales, as [`quantise::weights`] returns them. Weights from
    /// another quantiser may be too large for `kernel`, and are then packed for the plain one, which is exact.
    pub fn pack(level: Level, kernel: IntegerKernel, weights: &[i8], scales: &[f32]) -> Self {
        let bounded = quantise::within_bounds(level, weights);
        let kernel = if kernel.needs_bounded_weights && !bounded { PLAIN } else { kernel };
        let mut matrix = IntegerMatrix::new(kernel, weights.len() / scales.len(), scales.len());
        matrix.bounded = bounded;
        for (output, (row, &scale)) in weights.chunks(matrix.inputs).zip(scales).enumerate() {
            matrix.set_column(output, row, scale);
        }
        matrix
    }

    /// Sets one output's weights, which must be within the kernel's bounds.
    #[inline(always)]
    pub(crate) fn set_column(&mut self, output: usize, weights: &[i8], scale: f32) {
        let kernel = &self.kernel;
        let (panel, column) = (output / kernel.columns, output % kernel.columns);
        let panel_bytes = self.inputs / WINDOW * kernel.window_bytes();
        let mut rest = &mut self.panels.sized::<u8>((panel + 1) * panel_bytes)[panel * panel_bytes..];
        let mut total = 0;
        for window in weights.as_chunks::<WINDOW>().0 {
            let (header, body);
            (header, rest) = rest.split_at_mut(kernel.window_header());
            (body, rest) = rest.split_at_mut(WINDOW * kernel.columns);
            interleave(bytemuck::cast_slice(window), kernel.column_run, column, kernel.columns, body);
            if kernel.offset != Offset::None {
                let groups = group_sums(window);
                total += groups[0] + groups[1];
                if kernel.offset == Offset::PerWindow {
                    let cancelling = groups.map(|sum| (-128 * sum) as i16);
                    header[4 * column..][..4].copy_from_slice(bytemuck::cast_slice(&cancelling));
                }
            }
        }
        self.scales[output] = scale;
        self.offset_sums[output] = if kernel.offset == Offset::PerColumn { total.wrapping_mul(128) } else { 0 };
    }

    pub(crate) fn kernel(&self) -> &IntegerKernel {
        &self.kernel
    }

    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    pub(crate) fn outputs(&self) -> usize {
        self.scales.len()
    }

    pub(crate) fn tile_rows(&self) -> usize {
        self.kernel.rows
    }

    /// Columns that [`Self::multiply`] writes: whole tiles.
    pub(crate) fn padded_outputs(&self) -> usize {
        self.outputs().next_multiple_of(self.kernel.columns)
    }

    /// Quantises `row` into row `index` of `packed`, with `bytes` as scratch, and returns its scale.
    #[inline(always)]
    pub(crate) fn stage<S: Simd>(
        &self,
        simd: S,
        row: &[f32],
        index: usize,
        bytes: &mut [u8],
        packed: &mut [u8],
    ) -> f32 {
        let IntegerKernel { rows, row_run, offset, .. } = self.kernel;
        let scale =
            quantise::activations(simd, row, self.bounded, if offset == Offset::None { 0 } else { 0x80 }, bytes);
        interleave(bytes, row_run, index % rows, rows, &mut packed[index / rows * rows * self.inputs..]);
        scale
    }

    /// Sets `sums` to the staged rows times the weights. Both hold whole tiles' rows.
    pub(crate) fn multiply(&self, packed: &[u8], sums: &mut [i32], stride: usize) {
        let IntegerKernel { rows, columns, tile, .. } = self.kernel;
        let windows = self.inputs / WINDOW;
        let panels = self.panels.values::<u8>().chunks_exact(windows * self.kernel.window_bytes());
        assert!(stride >= self.padded_outputs());
        let tiles = sums.len() / (rows * stride);
        for (first, panel) in (0..self.outputs()).step_by(columns).zip(panels.clone()) {
            let next = panels.clone().nth(first / columns + 1).unwrap_or_default();
            let pairs = packed.chunks_exact(rows * self.inputs).zip(sums.chunks_exact_mut(rows * stride));
            for (part, (left, sums)) in pairs.enumerate() {
                prefetch_part(next, part, tiles);
                // SAFETY: `available` detected the kernel's instructions, `new` checked that there
                // is a window, the chunks are exact, and `stride` covers the tile's last column.
                unsafe { tile(left.as_ptr(), panel.as_ptr(), windows, sums[first..].as_mut_ptr(), stride) };
            }
        }
    }

    /// Turns a row of integer sums, held in the bits of `sums`, into floats plus `bias`.
    #[inline(always)]
    pub(crate) fn finish(&self, sums: &mut [f32], row_scale: f32, bias: &[f32]) {
        for (((sum, scale), offset), bias) in sums.iter_mut().zip(&self.scales).zip(&self.offset_sums).zip(bias) {
            *sum = (sum.to_bits() as i32).wrapping_sub(*offset) as f32 * (scale * row_scale) + bias;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Plain, dispatch};
    use crate::testing::{cases, extreme_row};

    /// Multiplies with every kernel of `level`, compares with exact sums, and returns the kernels that ran.
    fn check(level: Level, input: &[f32], weights: &[i8], inputs: usize) -> Vec<&'static str> {
        let run = |kernel| {
            let matrix = IntegerMatrix::pack(level, kernel, weights, &vec![1.0; weights.len() / inputs]);
            let (rows, stride) = ((input.len() / inputs).next_multiple_of(matrix.tile_rows()), matrix.padded_outputs());
            let (mut bytes, mut packed) = (vec![0; inputs], vec![0; rows * inputs]);
            for (index, row) in input.chunks(inputs).enumerate() {
                dispatch!(level, |simd| matrix.stage(simd, row, index, &mut bytes, &mut packed));
            }
            let mut sums = vec![-1; rows * stride];
            matrix.multiply(&packed, &mut sums, stride);
            for (row, sums) in input.chunks(inputs).zip(sums.chunks(stride)) {
                quantise::activations(Plain::<4>, row, matrix.bounded, 0, &mut bytes);
                for (output, column) in weights.chunks(inputs).enumerate() {
                    let exact: i64 = bytes.iter().zip(column).map(|(&a, &w)| a as i8 as i64 * w as i64).sum();
                    assert_eq!(sums[output].wrapping_sub(matrix.offset_sums[output]) as i64, exact, "{}", kernel.name);
                }
            }
            matrix.kernel.name
        };
        IntegerKernel::available(level).into_iter().map(run).collect()
    }

    #[test]
    fn every_kernel_gives_the_exact_integers_for_our_weights() {
        cases(25, |rng, level| {
            let (rows, inputs, outputs) = (rng.usize(1..20), WINDOW * rng.usize(1..5), rng.usize(1..80));
            let weights: Vec<f32> = (0..outputs).flat_map(|_| extreme_row(rng, inputs)).collect();
            // A row equal to a column of weights makes the largest sums that the bounds allow.
            let mut input = weights[..inputs].to_vec();
            input.extend((1..rows).flat_map(|_| extreme_row(rng, inputs)));
            let ran = check(level, &input, &quantise::weights(level, &weights, inputs).0, inputs);
            assert_eq!(ran, IntegerKernel::available(level).iter().map(IntegerKernel::name).collect::<Vec<_>>());
        });
    }

    #[test]
    fn weights_past_the_bounds_give_the_exact_integers_too() {
        cases(60, |rng, level| {
            // Sparse weights break only the bound on pairs, and small ones only that on a group's length.
            let (inputs, nonzero) = (WINDOW * rng.usize(1..4), rng.choice([2, WINDOW]).unwrap());
            let (size, constant) = (rng.choice([32, 33, 64, 65, 127, -128]).unwrap(), rng.bool());
            let mut weight = |i| {
                if i % WINDOW >= nonzero {
                    0
                } else if constant {
                    size
                } else {
                    rng.i8(..)
                }
            };
            let weights: Vec<i8> = (0..3 * inputs).map(&mut weight).collect();
            check(level, &weights.iter().map(|&weight| weight.into()).collect::<Vec<_>>(), &weights, inputs);
        });
        let inputs = IntegerMatrix::MAX_INPUTS;
        check(Level::chosen(), &vec![1.0; inputs], &vec![-128; inputs], inputs);
    }
}
