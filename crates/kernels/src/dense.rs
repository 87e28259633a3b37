//! Linear layers fused with what surrounds them: layer norm, quantisation, bias, GELU and residual.
//!
//! A task takes a few dozen rows through the whole chain, so activations stay in its core's cache
//! and threads meet only at the end.

use std::cell::RefCell;

use crate::buffer::{Buffer, row_stride};
use crate::integer::IntegerMatrix;
use crate::layer_norm::LayerNorm;
use crate::math::gelu_in_place;
use crate::matrix::FloatMatrix;
use crate::parallel::{for_each_chunk, rows_per_task};
use crate::simd::{Level, Simd, dispatch};
use crate::tile;

/// More rows a task stream the weights less often; fewer keep the activations in L2.
const TASK_ROWS: usize = 66;

pub enum Weights {
    Float(FloatMatrix),
    Integer(IntegerMatrix),
}

pub struct Layer {
    pub weights: Weights,
    /// One value for each output.
    pub bias: Vec<f32>,
}

/// `layers` in turn, with GELU between them, on rows that `norm` normalises first.
pub struct Dense {
    pub level: Level,
    pub norm: Option<LayerNorm>,
    pub layers: Vec<Layer>,
}

/// Where a run finds its input, and what it does with the values already in its output.
#[derive(Clone, Copy)]
pub enum Flow<'a> {
    /// `output = f(input)`
    Replace(&'a [f32]),
    /// `output += f(input)`
    Add(&'a [f32]),
    /// `output += f(output)`
    AddInPlace,
}

#[derive(Default)]
struct Scratch {
    normalised: Buffer,
    staged: Staged,
    sums: Buffer,
}

/// A task's rows, in the form that a layer's kernel reads.
#[derive(Default)]
struct Staged {
    rows: Buffer,
    bytes: Buffer,
    steps: Buffer,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Layer {
    pub fn inputs(&self) -> usize {
        match &self.weights {
            Weights::Float(matrix) => matrix.inputs(),
            Weights::Integer(matrix) => matrix.inputs(),
        }
    }

    pub fn outputs(&self) -> usize {
        match &self.weights {
            Weights::Float(matrix) => matrix.outputs(),
            Weights::Integer(matrix) => matrix.outputs(),
        }
    }

    fn tile_rows(&self) -> usize {
        match &self.weights {
            Weights::Float(_) => tile::ROWS,
            Weights::Integer(matrix) => matrix.tile_rows(),
        }
    }

    fn sum_stride(&self) -> usize {
        row_stride(match &self.weights {
            Weights::Float(matrix) => matrix.padded_outputs(),
            Weights::Integer(matrix) => matrix.padded_outputs(),
        })
    }

    #[inline(always)]
    fn stage<S: Simd>(&self, simd: S, row: &[f32], index: usize, staged: &mut Staged) {
        match &self.weights {
            Weights::Float(_) => {
                let stride = row_stride(row.len());
                staged.rows.sized((index + 1) * stride)[index * stride..][..row.len()].copy_from_slice(row);
            }
            Weights::Integer(matrix) => {
                let packed = staged.rows.sized((index + matrix.tile_rows()) * row.len());
                staged.steps.sized(index + 1)[index] =
                    matrix.stage(simd, row, index, staged.bytes.sized(row.len()), packed);
            }
        }
    }

    /// Multiplies `rows` staged rows, and returns their raw sums, [`Self::sum_stride`] apart.
    fn multiply<'a>(&self, rows: usize, staged: &mut Staged, sums: &'a mut Buffer) -> &'a mut [f32] {
        let (padded, stride) = (rows.next_multiple_of(self.tile_rows()), self.sum_stride());
        let sums = sums.sized::<f32>(padded * stride);
        match &self.weights {
            Weights::Float(matrix) => {
                let staged_stride = row_stride(matrix.inputs());
                let staged = staged.rows.sized(padded * staged_stride);
                // Stale bytes could read as subnormal floats, which are slow.
                staged[rows * staged_stride..].fill(0.0);
                matrix.multiply(staged, staged_stride, sums, stride);
            }
            Weights::Integer(matrix) => {
                matrix.multiply(staged.rows.sized(padded * matrix.inputs()), bytemuck::cast_slice_mut(sums), stride);
            }
        }
        &mut sums[..rows * stride]
    }

    /// Turns one row of raw sums into the layer's outputs.
    #[inline(always)]
    fn finish<'a>(&self, sums: &'a mut [f32], index: usize, staged: &Staged) -> &'a mut [f32] {
        let row = &mut sums[..self.bias.len()];
        match &self.weights {
            Weights::Float(_) => add(row, &self.bias),
            Weights::Integer(matrix) => matrix.finish(row, staged.steps.values()[index], &self.bias),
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
        Dense { level, norm: None, layers: vec![Layer { weights: Weights::Float(matrix), bias }] }
    }

    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs()
    }

    /// The name of the kernel that multiplies.
    pub fn kernel(&self) -> String {
        match &self.layers[0].weights {
            Weights::Float(_) => format!("f32 {}", self.level.name()),
            Weights::Integer(matrix) => format!("int8 {}", matrix.kernel().name()),
        }
    }

    pub fn run(&self, flow: Flow, output: &mut [f32], threads: usize) {
        let first = &self.layers[0];
        let task_rows = rows_per_task(output.len() / self.outputs(), first.tile_rows(), TASK_ROWS, threads);
        for_each_chunk(output, task_rows * self.outputs(), threads, |task, output| {
            let rows = output.len() / self.outputs();
            SCRATCH.with_borrow_mut(|scratch| {
                let input = match flow {
                    Flow::Replace(input) | Flow::Add(input) => &input[task * task_rows * first.inputs()..],
                    Flow::AddInPlace => &*output,
                };
                self.stage_input(&input[..rows * first.inputs()], scratch);
                self.run_layers(!matches!(flow, Flow::Replace(_)), output, scratch);
            });
        });
    }

    fn stage_input(&self, input: &[f32], Scratch { normalised, staged, .. }: &mut Scratch) {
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

    fn run_layers(&self, residual: bool, output: &mut [f32], Scratch { staged, sums, .. }: &mut Scratch) {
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
    use crate::quantise;
    use crate::testing::*;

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
                None => Weights::Float(FloatMatrix::pack(level, &values, pair[0])),
                Some(kernel) => {
                    let (values, steps) = quantise::weights(level, &values, pair[0]);
                    Weights::Integer(IntegerMatrix::pack(kernel, &values, &steps))
                }
            };
            layers.push(Layer { weights, bias });
        }
        let mut output = random_values(rng, expected.len(), 1.0);
        let flow = if input.len() == output.len() {
            output.clone_from(&input);
            Flow::AddInPlace
        } else if rng.bool() {
            Flow::Add(&input)
        } else {
            Flow::Replace(&input)
        };
        if !matches!(flow, Flow::Replace(_)) {
            add(&mut expected, &output);
        }
        let dense = Dense { level, norm, layers };
        dense.run(flow, &mut output, rng.usize(1..4));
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
