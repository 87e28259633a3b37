//! Linear layers fused with what surrounds them: layer norm, quantisation, bias, GELU and residual.
//!
//! A task takes a few dozen rows through the whole chain, so activations stay in its core's cache
//! and threads synchronise only at the end.

use std::cell::RefCell;
use std::sync::Arc;

use crate::buffer::{Buffer, prefetch, row_stride};
use crate::integer::{IntegerMatrix, IntegerRows};
use crate::layer_norm::LayerNorm;
use crate::math::gelu;
use crate::matrix::FloatMatrix;
use crate::parallel::{for_each_chunk, rows_per_task};
use crate::quantise::WINDOW;
use crate::simd::{Arithmetic, Level, Simd, dispatch};
use crate::tile;
use crate::unrolled::cover;

/// Rows per task. With more, the weights are streamed less often; with fewer, the activations stay in L2.
const TASK_ROWS: usize = 66;

/// A layer's weights, in the layout of the kernel that multiplies by them.
pub enum PackedWeights {
    /// `f32` weights.
    Float(FloatMatrix),
    /// 8-bit weights, and each output's scale. The activations are quantised to match.
    Integer(Arc<IntegerMatrix>, Vec<f32>),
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
    /// A task's rows before and after a layer, [`row_stride`] apart.
    rows: [Buffer; 2],
    quantised: IntegerRows,
    sums: Buffer,
}

/// What becomes of a layer's outputs.
#[derive(Clone, Copy)]
enum Epilogue {
    Gelu,
    Add,
    Replace,
}

thread_local! {
    static SCRATCH: RefCell<DenseScratch> = RefCell::default();
}

impl DenseLayer {
    /// Values in a row of input.
    pub fn inputs(&self) -> usize {
        match &self.weights {
            PackedWeights::Float(matrix) => matrix.inputs(),
            PackedWeights::Integer(matrix, _) => matrix.inputs(),
        }
    }

    /// Values in a row of output.
    pub fn outputs(&self) -> usize {
        match &self.weights {
            PackedWeights::Float(matrix) => matrix.outputs(),
            PackedWeights::Integer(matrix, _) => matrix.outputs(),
        }
    }

    /// A tile's rows, and the columns that are multiplied and then finished while their sums are in L1.
    fn block(&self) -> [usize; 2] {
        match &self.weights {
            PackedWeights::Float(_) => [tile::ROWS, WINDOW],
            PackedWeights::Integer(matrix, _) => {
                let [rows, columns] = matrix.tile();
                [rows, if WINDOW.is_multiple_of(columns) { WINDOW } else { 8 * columns }]
            }
        }
    }

    /// Takes `count` rows of `input` through this layer, into the rows of `output`, which comes with its stride.
    fn run(
        &self,
        (level, epilogue): (Level, Epilogue),
        (input, count): (&mut Buffer, usize),
        (output, output_stride): (&mut [f32], usize),
        (quantised, sums): (&mut IntegerRows, &mut Buffer),
    ) {
        let ([tile_rows, width], stride) = (self.block(), row_stride(self.inputs()));
        let padded = count.next_multiple_of(tile_rows);
        let (input, sums) = (input.sized::<f32>(padded * stride), sums.sized::<f32>(padded * width));
        match &self.weights {
            // Stale bytes could read as subnormal floats, which are slow.
            PackedWeights::Float(_) => input[count * stride..].fill(0.0),
            PackedWeights::Integer(matrix, _) => {
                dispatch!(level, |simd| matrix.stage(simd, input, stride, count, quantised))
            }
        }
        for first in (0..self.outputs()).step_by(width) {
            let columns = first..self.outputs().min(first + width);
            let bias = &self.bias[columns.clone()];
            match &self.weights {
                PackedWeights::Float(matrix) => {
                    matrix.multiply((input, stride), columns, (sums, width));
                    let rows = (count, &mut output[first..], output_stride);
                    dispatch!(level, |simd| epilogue.apply(simd, (sums, width), None, bias, rows));
                }
                PackedWeights::Integer(matrix, scales) => dispatch!(level, |simd| matrix.multiply(
                    quantised,
                    columns.clone(),
                    (bytemuck::cast_slice_mut(sums), width),
                    #[inline(always)]
                    |row, sums| {
                        for next in row + tile_rows..count.min(row + 2 * tile_rows) {
                            prefetch(&output[next * output_stride..][columns.clone()]);
                        }
                        let rows =
                            (tile_rows.min(count - row), &mut output[row * output_stride + first..], output_stride);
                        let scales = Some((&quantised.scales[row..], &scales[columns.clone()]));
                        epilogue.apply(simd, (bytemuck::cast_slice(sums), width), scales, bias, rows)
                    },
                )),
            }
        }
    }
}

impl Epilogue {
    /// Turns `count` rows of raw sums into as many of `output`. Both come with their strides. With `scales`, for each
    /// row and each column, the sums are integers held in the bits of floats.
    #[inline(always)]
    fn apply<S: Simd>(
        self,
        simd: S,
        (sums, sum_stride): (&[f32], usize),
        scales: Option<(&[f32], &[f32])>,
        bias: &[f32],
        (count, output, stride): (usize, &mut [f32], usize),
    ) {
        cover!(simd, bias.len(), |lanes, at| {
            let bias = lanes.load(&bias[at..]);
            for row in 0..count {
                let (mut values, out) = (lanes.load(&sums[row * sum_stride + at..]), &mut output[row * stride + at..]);
                if let Some((of_rows, of_columns)) = scales {
                    let scale = lanes.mul(lanes.load(&of_columns[at..]), lanes.splat(of_rows[row]));
                    values = lanes.mul(lanes.convert_integers(values), scale);
                }
                values = lanes.add(values, bias);
                values = match self {
                    Epilogue::Gelu => gelu(lanes, values),
                    Epilogue::Add => lanes.add(lanes.load(out), values),
                    Epilogue::Replace => values,
                };
                lanes.store(out, values);
            }
        });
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
            PackedWeights::Integer(matrix, _) => format!("int8 {}", matrix.kernel().name()),
        });
        let mut names: Vec<String> = names.collect();
        names.dedup();
        names.join(", ")
    }

    /// Computes each row of `output`, on up to `threads` threads of the current rayon pool.
    pub fn run(&self, mode: DenseMode, output: &mut [f32], threads: usize) {
        let first = &self.layers[0];
        let task_rows = rows_per_task(output.len() / self.outputs(), first.block()[0], TASK_ROWS, threads);
        for_each_chunk(output, task_rows * self.outputs(), threads, |task, output| {
            let rows = output.len() / self.outputs();
            SCRATCH.with_borrow_mut(|scratch| {
                let input = match mode {
                    DenseMode::Replace(input) | DenseMode::Add(input) => &input[task * task_rows * first.inputs()..],
                    DenseMode::AddInPlace => &*output,
                };
                self.read_input(&input[..rows * first.inputs()], &mut scratch.rows[0]);
                let epilogue = if let DenseMode::Replace(_) = mode { Epilogue::Replace } else { Epilogue::Add };
                self.run_layers(epilogue, output, scratch);
            });
        });
    }

    fn read_input(&self, input: &[f32], rows: &mut Buffer) {
        let width = self.layers[0].inputs();
        let stride = row_stride(width);
        let rows = rows.sized(input.len() / width * stride);
        match &self.norm {
            Some(norm) => dispatch!(self.level, |simd| norm.rows(simd, input, rows, stride)),
            None => rows
                .chunks_mut(stride)
                .zip(input.chunks(width))
                .for_each(|(to, from)| to[..width].copy_from_slice(from)),
        }
    }

    fn run_layers(&self, epilogue: Epilogue, output: &mut [f32], scratch: &mut DenseScratch) {
        let DenseScratch { rows: [input, hidden], quantised, sums } = scratch;
        let (mut input, mut hidden, count) = (input, hidden, output.len() / self.outputs());
        let (last, others) = self.layers.split_last().expect("there is a layer");
        for layer in others {
            let stride = row_stride(layer.outputs());
            let activated = (hidden.sized(count * stride), stride);
            layer.run((self.level, Epilogue::Gelu), (input, count), activated, (quantised, sums));
            (input, hidden) = (hidden, input);
        }
        last.run((self.level, epilogue), (input, count), (output, self.outputs()), (quantised, sums));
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
                    PackedWeights::Integer(IntegerMatrix::pack(level, kernel, &values, pair[0]).into(), scales)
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
            expected.iter_mut().zip(&output).for_each(|(sum, residual)| *sum += residual);
        }
        let dense = Dense { level, norm, layers };
        dense.run(mode, &mut output, rng.usize(1..4));
        assert_close(&output, &expected, tolerance, &dense.kernel());
    }

    #[test]
    fn float_chains_agree_with_plain_loops() {
        cases(20, |rng, level| {
            let [a, b, c] = [(); 3].map(|_| rng.usize(2..rng.clone().choice([100, 100, 500]).unwrap()));
            let widths = rng.choice([vec![a, b], vec![a, b, c], vec![a, b, a]]).unwrap();
            check(rng, level, &widths, None, 1e-4);
        });
    }

    #[test]
    fn integer_chains_stay_near_plain_loops() {
        cases(6, |rng, level| {
            let (a, b, c) = (64 * rng.usize(1..3), 64 * rng.usize(1..3), rng.usize(1..200));
            let widths = rng.choice([vec![a, c], vec![a, b, c], vec![a, b, a]]).unwrap();
            for kernel in IntegerKernel::available(level) {
                check(rng, level, &widths, Some(kernel), 0.04);
            }
        });
    }
}
