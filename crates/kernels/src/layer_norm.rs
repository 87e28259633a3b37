//! Layer normalisation of rows.

use crate::accumulators::{sum, sum_of_squares};
use crate::parallel::{for_each_chunk, rows_per_task};
use crate::simd::{Level, Simd, dispatch};

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, along a row.
pub struct LayerNorm {
    /// One value for each column.
    pub weight: Vec<f32>,
    /// One value for each column.
    pub bias: Vec<f32>,
    /// Added to the variance.
    pub epsilon: f32,
}

impl LayerNorm {
    /// Normalises the rows of `input` into those of `output`, which are `stride` apart.
    #[inline(always)]
    pub(crate) fn rows<S: Simd>(&self, simd: S, input: &[f32], output: &mut [f32], stride: usize) {
        // Each sum is one long chain, so a pass covers several rows, whose chains then overlap.
        const ROWS: usize = 8;
        let width = self.weight.len();
        for (rows, output) in input.chunks(ROWS * width).zip(output.chunks_mut(ROWS * stride)) {
            let (mut means, mut scales) = ([0.0; ROWS], [0.0; ROWS]);
            for (row, mean) in rows.chunks(width).zip(&mut means) {
                *mean = sum(simd, row) / width as f32;
            }
            for ((row, &mean), scale) in rows.chunks(width).zip(&means).zip(&mut scales) {
                *scale = (sum_of_squares(simd, row, mean) / width as f32 + self.epsilon).sqrt().recip();
            }
            for (((row, out), mean), scale) in rows.chunks(width).zip(output.chunks_mut(stride)).zip(means).zip(scales)
            {
                for (((out, value), weight), bias) in out.iter_mut().zip(row).zip(&self.weight).zip(&self.bias) {
                    *out = (value - mean) * scale * weight + bias;
                }
            }
        }
    }

    /// Normalises each row of `input` into `output`.
    pub fn run(&self, level: Level, input: &[f32], output: &mut [f32], threads: usize) {
        let width = self.weight.len();
        let len = rows_per_task(input.len() / width, 1, 4096, threads) * width;
        for_each_chunk(output, len, threads, |index, output| {
            dispatch!(level, |simd| self.rows(simd, &input[index * len..][..output.len()], output, width))
        });
    }
}

/// Scales each row of `width` values to length one. A row of zeros stays so.
pub fn unit_length(level: Level, rows: &mut [f32], width: usize) {
    dispatch!(level, |simd| {
        for row in rows.chunks_mut(width) {
            let scale = sum_of_squares(simd, row, 0.0).sqrt().max(1e-12).recip();
            for value in row {
                *value *= scale;
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::{plain_layer_norm, random_norm};
    use crate::testing::{assert_close, cases, random_values};

    #[test]
    fn agrees_with_the_plain_kernels() {
        cases(40, |rng, level| {
            let (rows, width) = (rng.usize(1..20), rng.usize(1..130));
            let norm = random_norm(rng, width);
            let mut input = random_values(rng, rows * width, 3.0);
            let mut output = vec![0.0; input.len()];
            norm.run(level, &input, &mut output, rng.usize(1..4));
            assert_close(&output, &plain_layer_norm(&norm, &input), 1e-4, level.name());

            let unit = |row: &[f32]| {
                let length = row.iter().map(|v| v * v).sum::<f32>().sqrt();
                row.iter().map(|v| v / length).collect::<Vec<_>>()
            };
            let expected: Vec<f32> = input.chunks(width).flat_map(unit).collect();
            unit_length(level, &mut input, width);
            assert_close(&input, &expected, 1e-6, level.name());
        });
    }
}
