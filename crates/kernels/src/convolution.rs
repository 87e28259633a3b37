//! The product of a convolution: constant weights on the left, with bias and ReLU, by the columns of `f32` pixels.

use crate::parallel::{for_each_chunk, rows_per_task};
use crate::simd::{Level, Simd, dispatch};
use crate::tile::{self, LeftOperand, ROWS};

/// The fewest multiplications that are worth handing to another thread.
const TASK_WORK: usize = 1 << 20;

/// Values that are gathered at once, within L1. Planes often lie a power of two apart, so each is read in long runs.
const GATHERED: usize = 4 << 10;

/// What the weights multiply.
#[derive(Clone, Copy)]
pub enum Columns<'a> {
    /// `[input][pixel]`: an image, for a 1x1 convolution.
    Planes(&'a [f32]),
    /// `[panel][tap][pixel]`, as im2col packs them: [`Convolution::panel_width`] pixels a panel.
    Panels {
        /// The panels.
        values: &'a [f32],
        /// Values from one panel's start to the next one's.
        stride: usize,
    },
}

/// `weights * columns + bias`
pub struct Convolution {
    /// `[output][tap]`, with zeros up to whole tiles of outputs.
    weights: Vec<f32>,
    bias: Vec<f32>,
    relu: bool,
}

impl Convolution {
    /// `weights` are `[output][tap]`, and `bias` has a value for each output.
    pub fn new(weights: &[f32], bias: Vec<f32>, relu: bool) -> Convolution {
        let mut padded = weights.to_vec();
        padded.resize(weights.len() / bias.len() * bias.len().next_multiple_of(ROWS), 0.0);
        Convolution { weights: padded, bias, relu }
    }

    /// The pixels in a panel.
    pub fn panel_width(level: Level) -> usize {
        level.tile_width()
    }

    /// Multiplications for each value of the output.
    pub fn depth(&self) -> usize {
        self.weights.len() / self.bias.len().next_multiple_of(ROWS)
    }

    /// Fills `[output][pixel]`.
    pub fn run(&self, level: Level, columns: Columns, output: &mut [f32], threads: usize) {
        let pixels = output.len() / self.bias.len();
        let threads = threads.min(output.len() * self.depth() / TASK_WORK).max(1);
        let len = rows_per_task(pixels, level.tile_width(), usize::MAX, threads);
        let mut tasks = Vec::from_iter((0..pixels.div_ceil(len)).map(|_| vec![]));
        for channel in output.chunks_mut(pixels) {
            tasks.iter_mut().zip(channel.chunks_mut(len)).for_each(|(outputs, part)| outputs.push(part));
        }
        for_each_chunk(&mut tasks, 1, threads, |index, task| {
            dispatch!(level, |simd, VECTORS| self.panels::<_, VECTORS>(simd, columns, index * len, &mut task[0]))
        });
    }

    /// Fills `outputs`, which start at the pixel `start`.
    #[inline(always)]
    fn panels<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        columns: Columns,
        start: usize,
        outputs: &mut [&mut [f32]],
    ) {
        let (width, depth, pixels) = (VECTORS * S::LANES, self.depth(), outputs[0].len());
        let (panel_len, floor) = (depth * width, simd.splat(if self.relu { 0.0 } else { f32::NEG_INFINITY }));
        let count = GATHERED.div_ceil(panel_len);
        let (mut gathered, mut last) = (vec![0.0; count * panel_len], [0.0; 64]);
        for (index, first) in (0..pixels).step_by(width).enumerate() {
            let panel = match columns {
                Columns::Panels { values, stride } => &values[(start + first) / width * stride..],
                Columns::Planes(planes) => {
                    if index % count == 0 {
                        let run = start + first..start + pixels.min(first + count * width);
                        for (row, plane) in planes.chunks_exact(planes.len() / depth).enumerate() {
                            scatter(&plane[run.clone()], width, &mut gathered[row * width..], panel_len);
                        }
                    }
                    &gathered[index % count * panel_len..]
                }
            };
            let (panel, len) = (&panel[..panel_len], width.min(pixels - first));
            let tiles = self.weights.chunks(ROWS * depth).zip(self.bias.chunks(ROWS)).zip(outputs.chunks_mut(ROWS));
            for ((values, bias), outputs) in tiles {
                let left = LeftOperand { values, row_stride: depth, depth_stride: 1 };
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

/// Copies each `width` values of `run` to the next panel.
#[inline(always)]
fn scatter(run: &[f32], width: usize, panels: &mut [f32], panel_len: usize) {
    for (panel, part) in panels.chunks_mut(panel_len).zip(run.chunks(width)) {
        // The known length makes the common case a few moves.
        if part.len() == width {
            panel[..width].copy_from_slice(part);
        } else {
            panel.iter_mut().zip(part).for_each(|(to, from)| *to = *from);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, cases, random_values};

    #[test]
    fn planes_and_panels_agree_with_plain_loops() {
        cases(40, |rng, level| {
            let most = rng.choice([9, 9, 9, 200]).unwrap();
            let (pixels, depth, outputs, relu) = (rng.usize(1..1500), rng.usize(1..most), rng.usize(1..30), rng.bool());
            let [planes, weights, bias] =
                [depth * pixels, outputs * depth, outputs].map(|len| random_values(rng, len, 1.0));
            let expected = Vec::from_iter((0..outputs * pixels).map(|at| {
                let terms = (0..depth).map(|k| weights[at / pixels * depth + k] * planes[k * pixels + at % pixels]);
                let sum = bias[at / pixels] + terms.sum::<f32>();
                if relu { sum.max(0.0) } else { sum }
            }));
            let width = Convolution::panel_width(level);
            let stride = (depth + 1) * width;
            let mut values = vec![0.0; pixels.div_ceil(width) * stride];
            for (at, &value) in planes.iter().enumerate() {
                values[at % pixels / width * stride + at / pixels * width + at % pixels % width] = value;
            }
            for columns in [Columns::Planes(&planes), Columns::Panels { values: &values, stride }] {
                let mut output = vec![f32::NAN; expected.len()];
                Convolution::new(&weights, bias.clone(), relu).run(level, columns, &mut output, rng.usize(1..4));
                assert_close(&output, &expected, 1e-4, level.name());
            }
        });
    }
}
