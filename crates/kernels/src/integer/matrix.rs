//! 8-bit weights, packed once in the layout of an integer kernel.

use std::ops::Range;

use super::kernel::{IntegerKernel, Offset, PLAIN, Tile};
use crate::buffer::{Buffer, Prefetcher};
use crate::interleave::{GROUP, transpose};
use crate::quantise::{self, WINDOW, Words};
use crate::simd::{Level, Simd, dispatch};

/// A matrix with fewer bytes is in the cache when it is used.
const WORTH_PREFETCHING: usize = 64 << 10;

/// Quantised weights in the layout of one kernel: `[panel][window]`, and then the kernel's own.
pub struct IntegerMatrix {
    kernel: IntegerKernel,
    /// The weights keep the bounds of [`quantise`], so the activations are made to keep them too.
    bounded: bool,
    inputs: usize,
    outputs: usize,
    panels: Buffer,
    /// For each column: what its sum starts from, to cancel the activations' offset.
    starts: Vec<i32>,
}

/// Quantised rows of activations, in the layout of one kernel.
#[derive(Default)]
pub(crate) struct IntegerRows {
    bytes: Buffer,
    /// For each row: `value = scale * integer`.
    pub scales: Vec<f32>,
}

impl IntegerMatrix {
    /// The most inputs for which no sum of any `i8` weights overflows 32 bits.
    pub const MAX_INPUTS: usize = 1 << 17;

    /// A matrix of zeros.
    pub(crate) fn new(kernel: IntegerKernel, inputs: usize, outputs: usize) -> Self {
        assert!(inputs > 0 && inputs.is_multiple_of(WINDOW));
        let (mut panels, starts) = (Buffer::default(), vec![0; outputs.next_multiple_of(kernel.columns)]);
        panels.sized::<u8>(outputs.div_ceil(kernel.columns) * inputs / WINDOW * kernel.window_bytes());
        IntegerMatrix { kernel, bounded: true, inputs, outputs, panels, starts }
    }

    /// Packs `[output][input]` weights, as [`quantise::weights`] returns them. Weights from another quantiser may be
    /// too large for `kernel`, and are then packed for the plain one, which is exact.
    pub fn pack(level: Level, kernel: IntegerKernel, weights: &[i8], inputs: usize) -> Self {
        let bounded = quantise::within_bounds(level, weights);
        let kernel = if kernel.needs_bounded_weights && !bounded { PLAIN } else { kernel };
        let mut matrix = IntegerMatrix { bounded, ..IntegerMatrix::new(kernel, inputs, weights.len() / inputs) };
        let mut words: Words = [[0; WINDOW]; WINDOW / 4];
        dispatch!(level, || {
            for (first, rows) in (0..).step_by(WINDOW).zip(weights.chunks(WINDOW * inputs)) {
                let rows = bytemuck::cast_slice::<i8, [u8; 4 * GROUP]>(rows);
                let stride = inputs / (4 * GROUP);
                for window in 0..inputs / WINDOW {
                    for (column, half) in (0..WINDOW).step_by(GROUP).flat_map(|column| [(column, 0), (column, 1)]) {
                        let mut square = [[0.0; GROUP]; GROUP];
                        for (row, line) in (column..).zip(&mut square) {
                            if let Some(&bytes) = rows.get(row * stride + 2 * window + half) {
                                *line = bytemuck::cast(bytes);
                            }
                        }
                        for (words, line) in words[GROUP * half..].iter_mut().zip(transpose(level, square)) {
                            words[column..][..GROUP].copy_from_slice(bytemuck::cast_slice(&line));
                        }
                    }
                    matrix.set(window, first, &words);
                }
            }
        });
        matrix
    }

    /// The weights that were packed.
    pub fn unpack(&self) -> Vec<i8> {
        let (kernel, words) = (&self.kernel, self.panels.values::<[i8; 4]>());
        let word = |output: usize, word: usize| {
            let (first, offset) = kernel.word_places(output % kernel.columns, word % (WINDOW / 4));
            words[self.window_start(output / kernel.columns, word / (WINDOW / 4)) / 4 + first + offset]
        };
        (0..self.outputs).flat_map(|output| (0..self.inputs / 4).flat_map(move |at| word(output, at))).collect()
    }

    /// In bytes.
    #[inline(always)]
    fn window_start(&self, panel: usize, window: usize) -> usize {
        (panel * self.inputs / WINDOW + window) * self.kernel.window_bytes()
    }

    /// Sets one window of the outputs from `first` on. The weights must be within the kernel's bounds, and an output's
    /// windows must be set in order.
    #[inline(always)]
    pub(crate) fn set(&mut self, window: usize, first: usize, words: &Words) {
        let (kernel, end) = (self.kernel, self.outputs.min(first + WINDOW));
        let groups = if kernel.offset == Offset::None { [[0; 2]; WINDOW] } else { group_sums(words) };
        for panel in first / kernel.columns..end.div_ceil(kernel.columns) {
            let outputs = (panel * kernel.columns).max(first)..((panel + 1) * kernel.columns).min(end);
            let (column, source) = (outputs.start % kernel.columns, outputs.start - first..outputs.end - first);
            let start = self.window_start(panel, window) / 4;
            let out = &mut self.panels.sized::<u32>(start + kernel.window_bytes() / 4)[start..];
            for (word, words) in words.iter().enumerate() {
                let (first, offset) = kernel.word_places(column, word);
                let (out, words) = (&mut out[first + offset..], &words[source.clone()]);
                match kernel.column_run / 4 {
                    1 => out[..words.len()].copy_from_slice(words),
                    run => out.iter_mut().step_by(run).zip(words).for_each(|(out, word)| *out = *word),
                }
            }
            match kernel.offset {
                Offset::None => {}
                Offset::PerWindow => {
                    for (header, &[a, b]) in out[column..].iter_mut().zip(&groups[source]) {
                        *header = bytemuck::cast([a.wrapping_mul(-128), b.wrapping_mul(-128)]);
                    }
                }
                Offset::PerColumn => {
                    for (start, &[a, b]) in self.starts[outputs].iter_mut().zip(&groups[source]) {
                        *start = (if window == 0 { 0 } else { *start }).wrapping_sub(128 * i32::from(a + b));
                    }
                }
            }
        }
    }

    pub(crate) fn kernel(&self) -> &IntegerKernel {
        &self.kernel
    }

    /// Values in a row of input.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// Values in a row of output.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The rows and the columns of a tile.
    pub(crate) fn tile(&self) -> [usize; 2] {
        [self.kernel.rows, self.kernel.columns]
    }

    /// Quantises `count` rows of `values`, which are `stride` apart.
    #[inline(always)]
    pub(crate) fn stage<S: Simd>(&self, simd: S, values: &[f32], stride: usize, count: usize, out: &mut IntegerRows) {
        let IntegerKernel { rows, row_run, offset, .. } = self.kernel;
        // The scales come first, so that one row's root and division overlap the next row's work.
        out.scales.resize(count, 0.0);
        for (row, scale) in out.scales.iter_mut().enumerate() {
            *scale = quantise::row_scale(simd, &values[row * stride..][..self.inputs], self.bounded);
        }
        let tiles = out.bytes.sized::<u8>(count.next_multiple_of(rows) * self.inputs).chunks_mut(rows * self.inputs);
        let xor_mask = if offset == Offset::None { 0 } else { 0x80 };
        for (tile, (out, scales)) in tiles.zip(out.scales.chunks(rows)).enumerate() {
            for (slot, scale) in scales.iter().enumerate() {
                let (row, inverse) = (&values[(tile * rows + slot) * stride..][..self.inputs], scale.recip());
                for (index, window) in row.as_chunks().0.iter().enumerate() {
                    let bytes = quantise::round(simd, window, inverse, xor_mask);
                    interleave(&bytes, row_run, slot, rows, &mut out[index * rows * WINDOW..]);
                }
            }
        }
    }

    /// Sets the rows of `sums`, which are `stride` apart, to `staged` times the weights of `columns`. Those start at a
    /// tile, and both they and the rows are rounded up to whole tiles. `done` gets each tile's first row and its rows
    /// of sums as soon as they are complete, so that its stores drain during the next tile.
    #[inline(always)]
    pub(crate) fn multiply(
        &self,
        staged: &IntegerRows,
        columns: Range<usize>,
        (sums, stride): (&mut [i32], usize),
        mut done: impl FnMut(usize, &[i32]),
    ) {
        let IntegerKernel { rows, columns: width, depth, tile: run, .. } = self.kernel;
        let (windows, tiles) = (self.inputs / WINDOW, staged.scales.len().div_ceil(rows));
        let (left, sums) =
            (&staged.bytes.values::<u8>()[..tiles * rows * self.inputs], &mut sums[..tiles * rows * stride]);
        assert!(stride >= columns.len().next_multiple_of(width));
        let prefetches = self.panels.values::<u8>().len() >= WORTH_PREFETCHING;
        let mut rest = &self.panels.values::<u8>()[self.window_start(columns.start / width, 0)..];
        for column in (0..columns.len()).step_by(width) {
            let starts = self.starts[columns.start + column..][..width].as_ptr();
            for window in (0..windows).step_by(depth) {
                let is_last = column + width >= columns.len() && depth >= windows - window;
                let (panel, windows) = (rest, depth.min(windows - window));
                let len = windows * self.kernel.window_bytes();
                rest = &rest[len..];
                let mut upcoming = Prefetcher::new(&rest[..if prefetches { len.min(rest.len()) } else { 0 }], tiles);
                let pairs = left.chunks_exact(rows * self.inputs).zip(sums.chunks_exact_mut(rows * stride));
                for (first, (left, own_sums)) in (0..).step_by(rows).zip(pairs) {
                    upcoming.next_piece();
                    let (rows, sums) = (left[rows * window * WINDOW..].as_ptr(), own_sums[column..].as_mut_ptr());
                    let (start, start_stride) = if window == 0 { (starts, 0) } else { (sums.cast_const(), stride) };
                    // SAFETY: `available` detected the kernel's instructions; the chunks are whole tiles, and `stride`
                    // covers the tile's last column; `panel` has `len` bytes, and `starts` one row of the tile.
                    unsafe { run(&Tile { rows, panel: panel.as_ptr(), windows, start, start_stride, sums, stride }) };
                    if is_last {
                        done(first, own_sums);
                    }
                }
            }
        }
    }
}

/// Copies a window to its place among `slots` interleaved ones, `run` bytes at a time.
#[inline(always)]
fn interleave(window: &[u8; WINDOW], run: usize, slot: usize, slots: usize, out: &mut [u8]) {
    #[inline(always)]
    fn runs<const RUN: usize>(window: &[u8; WINDOW], slot: usize, slots: usize, out: &mut [u8]) {
        let out = out.as_chunks_mut::<RUN>().0;
        for (index, run) in window.as_chunks::<RUN>().0.iter().enumerate() {
            out[index * slots + slot] = *run;
        }
    }
    match run {
        4 if cfg!(target_arch = "aarch64") => runs::<4>(window, slot, slots, out),
        8 if cfg!(target_arch = "aarch64") => runs::<8>(window, slot, slots, out),
        16 if cfg!(target_arch = "aarch64") => runs::<16>(window, slot, slots, out),
        _ => runs::<WINDOW>(window, slot, slots, out),
    }
}

/// The sums of each output's two groups, which x86 needs to undo its offset.
#[inline(always)]
fn group_sums(words: &Words) -> [[i16; 2]; WINDOW] {
    // The bytes are made unsigned, and each half of a `u32` holds one sum, which vectorises well.
    let mut sums = [0u32; WINDOW];
    for words in words {
        for (sum, word) in sums.iter_mut().zip(words) {
            let four = word ^ 0x8080_8080;
            *sum += (four & 0x00ff_00ff) + (four >> 8 & 0x00ff_00ff);
        }
    }
    let mut groups: [[i16; 2]; WINDOW] = bytemuck::cast(sums);
    groups.as_flattened_mut().iter_mut().for_each(|sum| *sum -= 128 * WINDOW as i16 / 2);
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Plain;
    use crate::testing::{cases, extreme_row};

    /// Multiplies with every kernel of `level`, compares with exact sums, and returns the kernels that ran.
    fn check(level: Level, input: &[f32], weights: &[i8], inputs: usize) -> Vec<&'static str> {
        let run = |kernel| {
            let (matrix, count) = (IntegerMatrix::pack(level, kernel, weights, inputs), input.len() / inputs);
            assert_eq!(matrix.unpack(), weights, "{}", kernel.name);
            let ([rows, columns], mut staged) = (matrix.tile(), IntegerRows::default());
            dispatch!(level, |simd| matrix.stage(simd, input, inputs, count, &mut staged));
            let stride = matrix.outputs.next_multiple_of(columns);
            let mut sums = vec![-1; count.next_multiple_of(rows) * stride];
            matrix.multiply(&staged, 0..matrix.outputs, (&mut sums, stride), |_, _| ());
            for (row, sums) in input.chunks(inputs).zip(sums.chunks(stride)) {
                let inverse = quantise::row_scale(Plain::<4>, row, matrix.bounded).recip();
                let rounded = Vec::from_iter(row.iter().map(|value| (value * inverse).round_ties_even() as i64));
                for (&sum, column) in sums.iter().zip(weights.chunks(inputs)) {
                    let exact: i64 = rounded.iter().zip(column).map(|(&a, &w)| a * w as i64).sum();
                    assert_eq!(sum as i64, exact, "{}", kernel.name);
                }
            }
            matrix.kernel.name
        };
        IntegerKernel::available(level).into_iter().map(run).collect()
    }

    #[test]
    fn every_kernel_gives_the_exact_integers_for_our_weights() {
        cases(25, |rng, level| {
            let (rows, inputs, outputs) = (rng.usize(1..20), WINDOW * rng.usize(1..15), rng.usize(1..140));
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
