//! 8-bit weights packed once, and the integer kernel that multiplies by them on this CPU.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::buffer::{Buffer, prefetch_part};
use super::quantise::{self, WINDOW};
use super::simd::{Level, Simd};

/// Writes one tile of dot products over `windows` windows to `sums`, whose rows are `stride` apart.
///
/// # Safety
/// The CPU has the kernel's instructions, `windows > 0`, `rows` and `panel` hold one tile's
/// packed operands, and `sums` has room for the tile.
type TileFn = unsafe fn(rows: *const u8, panel: *const u8, windows: usize, sums: *mut i32, stride: usize);

/// How activations get past instructions that want them unsigned.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
enum Offset {
    /// They stay signed.
    None,
    /// 128 is added, and its effect is taken off each finished sum.
    PerColumn,
    /// 128 is added, and each window of a panel starts with 16-bit values that cancel it.
    PerWindow,
}

/// A tile function and the layout it reads: activations as `[run][row][row_run]` and weights as
/// `[run][column][column_run]`. Only [`IntegerKernel::available`] hands one out.
#[derive(Clone, Copy)]
pub struct IntegerKernel {
    name: &'static str,
    rows: usize,
    columns: usize,
    row_run: usize,
    column_run: usize,
    offset: Offset,
    tile: TileFn,
}

const PLAIN: IntegerKernel = IntegerKernel {
    name: "plain",
    rows: 4,
    columns: 4,
    row_run: WINDOW,
    column_run: WINDOW,
    offset: Offset::None,
    tile: plain_tile,
};

unsafe fn plain_tile(rows: *const u8, panel: *const u8, windows: usize, sums: *mut i32, stride: usize) {
    // SAFETY: both operands hold `windows` blocks of four runs.
    let [rows, panel] =
        [rows, panel].map(|p| unsafe { std::slice::from_raw_parts(p.cast::<[[i8; WINDOW]; 4]>(), windows) });
    for (r, c) in (0..16).map(|i| (i / 4, i % 4)) {
        let products = rows.iter().zip(panel).flat_map(|(rows, columns)| rows[r].iter().zip(&columns[c]));
        // SAFETY: `sums` has room for four rows of four.
        unsafe { *sums.add(r * stride + c) = products.map(|(&a, &w)| a as i32 * w as i32).sum() };
    }
}

impl IntegerKernel {
    /// Every kernel that this CPU can run without going past `level`, slowest first.
    pub fn available(level: Level) -> Vec<IntegerKernel> {
        let mut kernels = vec![PLAIN];
        match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) | Level::Avx512(_) => kernels.extend(x86::available(level)),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => kernels.extend(arm::available()),
            _ => {}
        }
        kernels
    }

    pub fn best(level: Level) -> IntegerKernel {
        IntegerKernel::available(level).pop().unwrap_or(PLAIN)
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    fn window_header(&self) -> usize {
        if self.offset == Offset::PerWindow { 4 * self.columns } else { 0 }
    }

    fn window_bytes(&self) -> usize {
        self.window_header() + WINDOW * self.columns
    }
}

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
    // Both sums ride in the halves of one word, on bytes made unsigned, which vectorises well.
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
    inputs: usize,
    panels: Buffer,
    /// For each output: the size of one step, and what the activations' offset adds to its sum.
    steps: Vec<f32>,
    excess: Vec<i32>,
}

impl IntegerMatrix {
    /// A matrix of zeros.
    pub(super) fn new(kernel: IntegerKernel, inputs: usize, outputs: usize) -> Self {
        assert!(inputs > 0 && inputs.is_multiple_of(WINDOW));
        let mut panels = Buffer::default();
        panels.sized::<u8>(outputs.div_ceil(kernel.columns) * inputs / WINDOW * kernel.window_bytes());
        IntegerMatrix { kernel, inputs, panels, steps: vec![0.0; outputs], excess: vec![0; outputs] }
    }

    /// Packs `[output][input]` weights and their steps, as [`quantise::weights`] returns them.
    pub fn pack(kernel: IntegerKernel, weights: &[i8], steps: &[f32]) -> Self {
        let mut matrix = IntegerMatrix::new(kernel, weights.len() / steps.len(), steps.len());
        for (output, (row, &step)) in weights.chunks(matrix.inputs).zip(steps).enumerate() {
            matrix.set_column(output, row, step);
        }
        matrix
    }

    /// Sets one output's weights.
    #[inline(always)]
    pub(super) fn set_column(&mut self, output: usize, weights: &[i8], step: f32) {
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
        self.steps[output] = step;
        self.excess[output] = if kernel.offset == Offset::PerColumn { 128 * total } else { 0 };
    }

    pub fn kernel(&self) -> &IntegerKernel {
        &self.kernel
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn tile_rows(&self) -> usize {
        self.kernel.rows
    }

    /// Columns that [`Self::multiply`] writes: whole tiles.
    pub(super) fn padded_outputs(&self) -> usize {
        self.outputs().next_multiple_of(self.kernel.columns)
    }

    /// Quantises `row` into its place in `packed`, by way of `bytes`, and returns its step.
    #[inline(always)]
    pub(super) fn stage<S: Simd>(
        &self,
        simd: S,
        row: &[f32],
        index: usize,
        bytes: &mut [u8],
        packed: &mut [u8],
    ) -> f32 {
        let IntegerKernel { rows, row_run, offset, .. } = self.kernel;
        let step = quantise::activations(simd, row, if offset == Offset::None { 0 } else { 0x80 }, bytes);
        interleave(bytes, row_run, index % rows, rows, &mut packed[index / rows * rows * self.inputs..]);
        step
    }

    /// Sets `sums` to the staged rows times the weights. Both hold whole tiles' rows.
    pub(super) fn multiply(&self, packed: &[u8], sums: &mut [i32], stride: usize) {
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
                // SAFETY: `available` detected the kernel's instructions, `pack` checked that there
                // is a window, the chunks are exact, and `stride` covers the tile's last column.
                unsafe { tile(left.as_ptr(), panel.as_ptr(), windows, sums[first..].as_mut_ptr(), stride) };
            }
        }
    }

    /// Turns a row of integer sums, held in the bits of `sums`, into floats plus `bias`.
    #[inline(always)]
    pub(super) fn finish(&self, sums: &mut [f32], row_step: f32, bias: &[f32]) {
        for (((sum, step), excess), bias) in sums.iter_mut().zip(&self.steps).zip(&self.excess).zip(bias) {
            *sum = (sum.to_bits() as i32).wrapping_sub(*excess) as f32 * (step * row_step) + bias;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Plain, dispatch};
    use crate::testing::{cases, hostile_row};

    #[test]
    fn every_kernel_gives_the_exact_integers() {
        cases(25, |rng, level| {
            let (rows, inputs, outputs) = (rng.usize(1..20), WINDOW * rng.usize(1..5), rng.usize(1..80));
            let weights: Vec<f32> = (0..outputs).flat_map(|_| hostile_row(rng, inputs)).collect();
            // A row equal to a column of weights makes the largest sums that the bounds allow.
            let mut input = weights[..inputs].to_vec();
            input.extend((1..rows).flat_map(|_| hostile_row(rng, inputs)));
            let (weights, steps) = quantise::weights(level, &weights, inputs);

            for kernel in IntegerKernel::available(level) {
                let matrix = IntegerMatrix::pack(kernel, &weights, &steps);
                let (padded_rows, stride) = (rows.next_multiple_of(kernel.rows), matrix.padded_outputs());
                let (mut bytes, mut packed) = (vec![0; inputs], vec![0; padded_rows * inputs]);
                for (index, row) in input.chunks(inputs).enumerate() {
                    dispatch!(level, |simd| matrix.stage(simd, row, index, &mut bytes, &mut packed));
                }
                let mut sums = vec![-1; padded_rows * stride];
                matrix.multiply(&packed, &mut sums, stride);
                for (row, sums) in input.chunks(inputs).zip(sums.chunks(stride)) {
                    quantise::activations(Plain::<4>, row, 0, &mut bytes);
                    for (output, column) in weights.chunks(inputs).enumerate() {
                        let exact: i32 = bytes.iter().zip(column).map(|(&a, &w)| a as i8 as i32 * w as i32).sum();
                        assert_eq!(sums[output] - matrix.excess[output], exact, "{}", kernel.name);
                    }
                }
            }
        });
    }
}
