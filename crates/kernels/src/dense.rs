//! Linear layers fused with what surrounds them: layer norm, quantisation, bias, GELU and residual.
//!
//! A task takes a few dozen rows through the whole chain, so activations stay in its core's cache
//! and threads synchronise only at the end.

use std::cell::RefCell;

use crate::buffer::{Buffer, row_stride};
use crate::integer::IntegerMatrix;
use crate::layer_norm::LayerNorm;
use crate::math::gelu_in_place;
use crate::matrix::FloatMatrix;
use crate::parallel::{for_each_chunk, rows_per_task};
use crate::simd::{Level, Simd, dispatch};
use crate::tile;

/// Rows per task. With more, the weights are streamed less often; with fewer, the activations stay in L2.
const TASK_ROWS: usize = 66;

/// A layer's weights, in the layout of the kernel that multiplies by them.
pub enum PackedWeights {
    /// `f32` weights.
    Float(FloatMatrix),
    /// 8-bit weights. The activations are quantised to match.
    Integer(IntegerMatrix),
}

/// `weights * x + bias`
pub struct DenseLayer {
    /// The matrix.
    pub weights: PackedWeights,
    /// One value for each output.
    pub bias: Vec<f32>,
}

/// `layers` in turn, with GELU between them, on rows that `norm` normalises first.
pub struct Dense {
    /// The level of everything but the products, which follow the packed weights.
    pub level: Level,
    /// Applied to the first layer's input.
    pub norm: Option<LayerNorm>,
    /// At least one. Each has as many inputs as the one before has outputs.
    pub layers: Vec<DenseLayer>,
}

/// Where a run finds its input, and what it does with the values already in its output.
#[derive(Clone, Copy)]
pub enum DenseMode<'a> {
    /// `output = f(input)`
    Replace(&'a [f32]),
    /// `output += f(input)`
    Add(&'a [f32]),
    /// `output += f(output)`
    AddInPlace,
}

#[derive(Default)]
struct DenseScratch {
    normalised: Buffer,
    staged: StagedRows,
    sums: Buffer,
}

/// A task's rows, in the form that a layer's kernel reads.
#[derive(Default)]
struct StagedRows {
    rows: Buffer,
    bytes: Buffer,
    scales: Buffer,
}

thread_local! {
    static SCRATCH: RefCell<DenseScratch> = RefCell::default();
}

impl DenseLayer {
    /// Values in a row of input.
    pub fn inputs(&self) -> usize {
        match &self.weights {
            PackedWeights::Float(matrix) => matrix.inputs(),
            PackedWeights::Integer(matrix) => matrix.inputs(),
        }
    }

    /// Values in a row of output.
    pub fn outputs(&self) -> usize {
        match &self.weights {
            PackedWeights::Float(matrix) => matrix.outputs(),
            PackedWeights::Integer(matrix) => matrix.outputs(),
        }
    }

    fn tile_rows(&self) -> usize {
        match &self.weights {
            PackedWeights::Float(_) => tile::ROWS,
            PackedWeights::Integer(matrix) => matrix.tile_rows(),
        }
    }

    fn sum_stride(&self) -> usize {
        row_stride(match &self.weights {
            PackedWeights::Float(matrix) => matrix.padded_outputs(),
            PackedWeights::Integer(matrix) => matrix.padded_outputs(),
        })
    }

    #[inline(always)]
    fn stage<S: Simd>(&self, simd: S, row: &[f32], index: usize, staged: &mut StagedRows) {
        match &self.weights {
            PackedWeights::Float(_) => {
                let stride = row_stride(row.len());
                staged.rows.sized((index + 1) * stride)[index * stride..][..row.len()].copy_from_slice(row);
            }
            PackedWeights::Integer(matrix) => {
                let packed = staged.rows.sized((index + matrix.tile_rows()) * row.len());
                staged.scales.sized(index + 1)[index] =
                    matrix.stage(simd, row, index, staged.bytes.sized(row.len()), packed);
            }
        }
    }

    /// Multiplies `rows` staged rows, and returns their raw sums, [`Self::sum_stride`] apart.
    fn multiply<'a>(&self, rows: usize, staged: &mut StagedRows, sums: &'a mut Buffer) -> &'a mut [f32] {
        let (padded, stride) = (rows.next_multiple_of(self.tile_rows()), self.sum_stride());
        let sums = sums.sized::<f32>(padded * stride);
        match &self.weights {
            PackedWeights::Float(matrix) => {
                let staged_stride = row_stride(matrix.inputs());
                let staged = staged.rows.sized(padded * staged_stride);
                // Stale bytes could read as subnormal floats, which are slow.
                staged[rows * staged_stride..].fill(0.0);
                matrix.multiply(staged, staged_stride, sums, stride);
            }
            PackedWeights::Integer(matrix) => {
                matrix.multiply(staged.rows.sized(padded * matrix.inputs()), bytemuck::cast_slice_mut(sums), stride);
            }
        }
        &mut sums[..rows * stride]
    }

    /// Turns one row of raw sums into the layer's outputs.
    #[inline(always)]
    fn finish<'a>(&self, sums: &'a mut [f32], index: usize, staged: &StagedRows) -> &'a mut [f32] {
        let row = &mut sums[..self.bias.len()];
        match &self.weights {
            PackedWeights::Float(_) => add(row, &self.bias),
            PackedWeights::Integer(matrix) => matrix.finish(row, staged.scales.values()[index], &self.bias),
        }
        row
    }
}

#[inline(always)]
fn add(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

impl Dense {
    /// One `f32` layer without bias: each output is a dot product with one row of `weights`.
    pub fn dot_products(level: Level, weights: &[f32], inputs: usize) -> Dense {
        let matrix = FloatMatrix::pack(level, weights, inputs);
        let bias = vec![0.0; matrix.outputs()];
        Dense { level, norm: None, layers: vec![DenseLayer { weights: PackedWeights::Float(matrix), bias }] }
    }

    /// Values in a row of output.
    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs()
    }

    /// The names of the kernels that multiply.
    pub fn kernel(&self) -> String {
        let names = self.layers.iter().map(|layer| match &layer.weights {
            PackedWeights::Float(_) => format!("f32 {}", self.level.name()),
            PackedWeights::Integer(matrix) => format!("int8 {}", matrix.kernel().name()),
        });
        let mut names: Vec<String> = names.collect();
        names.dedup();
        names.join(", ")
    }

    /// Computes each row of `output`, on up to `threads` threads of the current rayon pool.
    pub fn run(&self, mode: DenseMode, output: &mut [f32], threads: usize) {
        let first = &self.layers[0];
        let task_rows = rows_per_task(output.len() / self.outputs(), first.tile_rows(), TASK_ROWS, threads);
        for_each_chunk(output, task_rows * self.outputs(), threads, |task, output| {
            let rows = output.len() / self.outputs();
            SCRATCH.with_borrow_mut(|scratch| {
                let input = match mode {
                    DenseMode::Replace(input) | DenseMode::Add(input) => &input[task * task_rows * first.inputs()..],
                    DenseMode::AddInPlace => &*output,
                };
                self.stage_input(&input[..rows * first.inputs()], scratch);
                self.run_layers(!matches!(mode, DenseMode::Replace(_)), output, scratch);
            });
        });
    }

    fn stage_input(&self, input: &[f32], DenseScratch { normalised, staged, .. }: &mut DenseScratch) {
        let first = &self.layers[0];
        let normalised = normalised.sized(first.inputs());
        dispatch!(self.level, |simd| {
            for (index, mut row) in input.chunks(first.inputs()).enumerate() {
                if let Some(norm) = &self.norm {
                    norm.row(simd, row, normalised);
                    row = normalised;
                }
                first.stage(simd, row, index, staged);
            }
        })
    }

    fn run_layers(&self, residual: bool, output: &mut [f32], DenseScratch { staged, sums, .. }: &mut DenseScratch) {
        let rows = output.len() / self.outputs();
        for (position, layer) in self.layers.iter().enumerate() {
            let sums = layer.multiply(rows, staged, sums).chunks_mut(layer.sum_stride());
            dispatch!(self.level, |simd| {
                for (index, (sums, out)) in sums.zip(output.chunks_mut(self.outputs())).enumerate() {
                    let row = layer.finish(sums, index, staged);
                    match self.layers.get(position + 1) {
                        Some(next) => {
                            gelu_in_place(simd, row);
                            next.stage(simd, row, index, staged);
                        }
                        None if residual => add(out, row),
                        None => out.copy_from_slice(row),
                    }
                }
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::integer::IntegerKernel;
    use crate::naive::{plain_gelu, plain_layer_norm, random_norm};
    use crate::quantise;
    use crate::testing::{assert_close, cases, plain_dot, random_values};

    /// Runs a random chain of layers with the given widths, and compares it with plain loops.
    fn check(rng: &mut fastrand::Rng, level: Level, widths: &[usize], kernel: Option<IntegerKernel>, tolerance: f32) {
        let rows = rng.usize(1..80);
        let input = random_values(rng, rows * widths[0], 1.0);
        let norm = rng.bool().then(|| random_norm(rng, widths[0]));
        let mut expected = norm.as_ref().map_or(input.clone(), |norm| plain_layer_norm(norm, &input));
        let mut layers = vec![];
        for pair in widths.windows(2) {
            let values = random_values(rng, pair[0] * pair[1], (pair[0] as f32).sqrt().recip());
            let bias = random_values(rng, pair[1], 1.0);
            if !layers.is_empty() {
                expected.iter_mut().for_each(|value| *value = plain_gelu(*value));
            }
            let columns = || values.chunks(pair[0]).zip(&bias);
            expected = expected.chunks(pair[0]).flat_map(|row| columns().map(|(w, b)| plain_dot(row, w) + b)).collect();
            let weights = match kernel {
                None => PackedWeights::Float(FloatMatrix::pack(level, &values, pair[0])),
                Some(kernel) => {
                    let (values, scales) = quantise::weights(level, &values, pair[0]);
                    PackedWeights::Integer(IntegerMatrix::pack(level, kernel, &values, &scales))
                }
            };
            layers.push(DenseLayer { weights, bias });
        }
        let mut output = random_values(rng, expected.len(), 1.0);
        let mode = if input.len() == output.len() {
            output.clone_from(&input);
            DenseMode::AddInPlace
        } else if rng.bool() {
            DenseMode::Add(&input)
        } else {
            DenseMode::Replace(&input)
        };
        if !matches!(mode, DenseMode::Replace(_)) {
            add(&mut expected, &output);
        }
        let dense = Dense { level, norm, layers };
        dense.run(mode, &mut output, rng.usize(1..4));
        assert_close(&output, &expected, tolerance, &dense.kernel());
    }

    #[test]
    fn float_chains_agree_with_plain_loops() {
        cases(20, |rng, level| {
            let [a, b, c] = [(); 3].map(|_| rng.usize(2..100));
            let widths = rng.choice([vec![a, b], vec![a, b, c], vec![a, b, a]]).unwrap();
            check(rng, level, &widths, None, 1e-4);
        });
    }

    #[test]
    fn integer_chains_stay_near_plain_loops() {
        cases(6, |rng, level| {
            let (a, b, c) = (64 * rng.usize(1..3), 64 * rng.usize(1..3), rng.usize(1..70));
            let widths = rng.choice([vec![a, c], vec![a, b, c], vec![a, b, a]]).unwrap();
            for kernel in IntegerKernel::available(level) {
                check(rng, level, &widths, Some(kernel), 0.04);
            }
        });
    }
}
