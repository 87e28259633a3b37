//! 2-D convolution of channels-first `f32` images by constant weights, with bias and ReLU.
//!
//! It is a matrix product with the weights on the left. The right side is gathered from the padded image, one panel of
//! pixels at a time, so nothing of the size of im2col's matrix is built.

use std::borrow::Cow;

use crate::interleave::GROUP;
use crate::parallel::{for_each_chunk, rows_per_task};
use crate::simd::{Level, Simd, dispatch};
use crate::tile::{self, LeftOperand, ROWS};

/// The fewest multiplications that are worth handing to another thread.
const TASK_WORK: usize = 1 << 20;

/// Values that are gathered at once, within L1. Planes often lie a power of two apart, so each is read in long runs.
const GATHERED: usize = 4 << 10;

/// Where a convolution's taps lie. Each pair is `[down, across]`.
#[derive(Clone, Copy, Debug)]
pub struct Taps {
    /// The number of taps.
    pub counts: [usize; 2],
    /// Pixels from one output's taps to the next one's.
    pub strides: [usize; 2],
    /// Pixels from one tap to the next.
    pub dilations: [usize; 2],
    /// Zeros on each side of the image.
    pub padding: [usize; 2],
}

impl Taps {
    /// A 1x1 convolution.
    pub const POINTWISE: Taps = Taps { counts: [1; 2], strides: [1; 2], dilations: [1; 2], padding: [0; 2] };

    /// The output's size, or `None` if the taps do not fit the padded image.
    pub fn output_size(&self, size: [usize; 2]) -> Option<[usize; 2]> {
        let along = |axis: usize| {
            let reach = self.counts[axis].checked_sub(1)?.checked_mul(self.dilations[axis])? + 1;
            let padded = size[axis].checked_add(self.padding[axis].checked_mul(2)?)?;
            Some(padded.checked_sub(reach)?.checked_div(self.strides[axis])? + 1)
        };
        Some([along(0)?, along(1)?])
    }
}

/// `weights * image + bias`
pub struct Convolution {
    taps: Taps,
    /// `[output][input][y][x]`, with zeros up to whole tiles of outputs.
    weights: Vec<f32>,
    bias: Vec<f32>,
    relu: bool,
}

impl Convolution {
    /// `weights` are `[output][input][y][x]`, and `bias` has a value for each output.
    pub fn new(taps: Taps, weights: &[f32], bias: Vec<f32>, relu: bool) -> Convolution {
        let mut padded = weights.to_vec();
        padded.resize(weights.len() / bias.len() * bias.len().next_multiple_of(ROWS), 0.0);
        Convolution { taps, weights: padded, bias, relu }
    }

    /// Multiplications for each value of the output.
    pub fn depth(&self) -> usize {
        self.weights.len() / self.bias.len().next_multiple_of(ROWS)
    }

    /// Convolves one `[input][y][x]` image of `size`, which the taps must fit, into `[output][y][x]`.
    pub fn run(&self, level: Level, image: &[f32], size: [usize; 2], output: &mut [f32], threads: usize) {
        let Taps { counts, strides, dilations, .. } = self.taps;
        let [height, width] = self.taps.output_size(size).expect("the taps fit");
        let (image, [plane, stride]) = self.padded(image, size);
        // A value of the right side is `image[taps[k] + pixels[n]]`.
        let taps = (0..image.len() / plane).flat_map(|input| (0..counts[0]).map(move |y| (input, y)));
        let taps = Vec::from_iter(taps.flat_map(|(input, y)| {
            (0..counts[1]).map(move |x| input * plane + y * dilations[0] * stride + x * dilations[1])
        }));
        let mut pixels = Vec::with_capacity(height * width);
        (0..height).for_each(|y| pixels.extend((0..width).map(|x| y * strides[0] * stride + x * strides[1])));

        let threads = threads.min(output.len() * self.depth() / TASK_WORK).max(1);
        let len = rows_per_task(pixels.len(), level.tile_width(), usize::MAX, threads);
        let mut tasks = Vec::from_iter(pixels.chunks(len).map(|pixels| (pixels, vec![])));
        for channel in output.chunks_mut(pixels.len()) {
            tasks.iter_mut().zip(channel.chunks_mut(len)).for_each(|((_, outputs), part)| outputs.push(part));
        }
        for_each_chunk(&mut tasks, 1, threads, |_, task| {
            let (pixels, outputs) = &mut task[0];
            dispatch!(level, |simd, VECTORS| self.panels::<_, VECTORS>(simd, &image, &taps, pixels, outputs))
        });
    }

    /// The image with its zeros, and the lengths of its planes and rows.
    fn padded<'a>(&self, image: &'a [f32], [height, width]: [usize; 2]) -> (Cow<'a, [f32]>, [usize; 2]) {
        let [top, left] = self.taps.padding;
        let (stride, plane) = (width + 2 * left, (width + 2 * left) * (height + 2 * top));
        if [top, left] == [0; 2] {
            return (image.into(), [plane, stride]);
        }
        let mut padded = vec![0.0; image.len() / (height * width) * plane];
        for (to, from) in padded.chunks_mut(plane).zip(image.chunks(height * width)) {
            for (to, row) in to.chunks_mut(stride).skip(top).zip(from.chunks(width)) {
                to[left..][..width].copy_from_slice(row);
            }
        }
        (padded.into(), [plane, stride])
    }

    #[inline(always)]
    fn panels<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        image: &[f32],
        taps: &[usize],
        pixels: &[usize],
        outputs: &mut [&mut [f32]],
    ) {
        let width = VECTORS * S::LANES;
        let (panel_len, floor) = (taps.len() * width, simd.splat(if self.relu { 0.0 } else { f32::NEG_INFINITY }));
        let count = GATHERED.div_ceil(panel_len);
        let (mut panels, mut last) = (vec![0.0; count * panel_len], [0.0; 64]);
        for (index, first) in (0..pixels.len()).step_by(width).enumerate() {
            if index % count == 0 {
                gather(image, taps, &pixels[first..pixels.len().min(first + count * width)], width, &mut panels);
            }
            let (panel, len) = (&panels[index % count * panel_len..][..panel_len], width.min(pixels.len() - first));
            let tiles =
                self.weights.chunks(ROWS * taps.len()).zip(self.bias.chunks(ROWS)).zip(outputs.chunks_mut(ROWS));
            for ((values, bias), outputs) in tiles {
                let left = LeftOperand { values, row_stride: taps.len(), depth_stride: 1 };
                let sums = tile::accumulate::<S, VECTORS>(simd, tile::zeros(simd), left, panel);
                for ((sums, &bias), output) in sums.into_iter().zip(bias).zip(outputs) {
                    let out = if len == width { &mut output[first..][..width] } else { &mut last[..width] };
                    for (v, sum) in sums.into_iter().enumerate() {
                        simd.store(&mut out[v * S::LANES..], simd.max(floor, simd.add(sum, simd.splat(bias))));
                    }
                    if len < width {
                        output[first..].copy_from_slice(&last[..len]);
                    }
                }
            }
        }
    }
}

/// Fills `[panel][tap][column]` with `image[tap + pixel]`, for `width` pixels a panel.
#[inline(always)]
fn gather(image: &[f32], taps: &[usize], pixels: &[usize], width: usize, panels: &mut [f32]) {
    let is_run = |pixels: &[usize]| pixels[pixels.len() - 1] - pixels[0] == pixels.len() - 1;
    if pixels.len() > width && pixels.len().is_multiple_of(width) && is_run(pixels) {
        for (row, tap) in taps.iter().enumerate() {
            let runs = image[tap + pixels[0]..][..pixels.len()].chunks_exact(width);
            for (panel, run) in panels.chunks_exact_mut(taps.len() * width).zip(runs) {
                panel[row * width..][..width].copy_from_slice(run);
            }
        }
        return;
    }
    for (panel, pixels) in panels.chunks_exact_mut(taps.len() * width).zip(pixels.chunks(width)) {
        for (column, group) in (0..).step_by(GROUP).zip(pixels.chunks(GROUP)) {
            let rows = panel.chunks_exact_mut(width).map(|row| &mut row[column..][..GROUP]).zip(taps);
            if group.len() == GROUP && is_run(group) {
                rows.for_each(|(row, tap)| row.copy_from_slice(&image[tap + group[0]..][..GROUP]));
            } else {
                rows.for_each(|(row, tap)| row.iter_mut().zip(group).for_each(|(to, at)| *to = image[tap + at]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, cases, random_values};

    #[test]
    fn agrees_with_plain_loops() {
        cases(40, |rng, level| {
            let most = rng.choice([4, 4, 4, 30]).unwrap();
            let mut pair = |range: std::ops::Range<usize>| [(); 2].map(|()| rng.usize(range.clone()));
            let taps = Taps { counts: pair(1..4), strides: pair(1..3), dilations: pair(1..3), padding: pair(0..3) };
            let (size, [inputs, outputs]) = (pair(5..40), pair(1..most));
            let depth = inputs * taps.counts[0] * taps.counts[1];
            let [image, weights, bias] =
                [inputs * size[0] * size[1], outputs * depth, outputs].map(|len| random_values(rng, len, 1.0));
            let ([height, width], relu) = (taps.output_size(size).unwrap(), rng.bool());
            let expected = Vec::from_iter((0..outputs * height * width).map(|at| {
                let (output, place) = (at / (height * width), [at / width % height, at % width]);
                let term = |k: usize| {
                    let tap = [k / taps.counts[1] % taps.counts[0], k % taps.counts[1]];
                    let [y, x] = [0, 1].map(|axis| {
                        let padded = place[axis] * taps.strides[axis] + tap[axis] * taps.dilations[axis];
                        padded.checked_sub(taps.padding[axis]).filter(|&along| along < size[axis])
                    });
                    Some(weights[output * depth + k] * image[(k * inputs / depth * size[0] + y?) * size[1] + x?])
                };
                let sum = bias[output] + (0..depth).filter_map(term).sum::<f32>();
                if relu { sum.max(0.0) } else { sum }
            }));
            let mut output = vec![f32::NAN; expected.len()];
            Convolution::new(taps, &weights, bias, relu).run(level, &image, size, &mut output, rng.usize(1..4));
            assert_close(&output, &expected, 1e-4, level.name());
        });
    }
}
