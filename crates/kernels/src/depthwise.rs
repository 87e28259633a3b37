//! Depthwise 3x3 convolution on channels-last images, with an optional GELU gate.

use crate::math::gelu_in_place;
use crate::parallel::for_each_chunk;
use crate::simd::{Level, dispatch};

/// Zero padding of one, no bias.
pub struct Depthwise {
    /// `[tap][channel]`
    taps: Vec<f32>,
    gated: bool,
}

impl Depthwise {
    /// `weights` is `[channel][3][3]`. If `gated`, the result's halves `a` and `b` give `GELU(a) * b`.
    pub fn new(weights: &[f32], gated: bool) -> Self {
        let taps = (0..9).flat_map(|tap| weights.iter().skip(tap).step_by(9).copied()).collect();
        Depthwise { taps, gated }
    }

    /// Channels of the result.
    pub fn outputs(&self) -> usize {
        self.taps.len() / if self.gated { 18 } else { 9 }
    }

    /// Convolves `[height][width][channel]` values.
    pub fn run(&self, level: Level, input: &[f32], width: usize, output: &mut [f32], threads: usize) {
        let (channels, outputs) = (self.taps.len() / 9, self.outputs());
        let height = input.len() / (width * channels);
        for_each_chunk(output, width * outputs, threads, |y, row| {
            let mut sums = vec![0.0; channels];
            dispatch!(level, |simd| {
                for (x, out) in row.chunks_mut(outputs).enumerate() {
                    sums.fill(0.0);
                    for (tap, weights) in self.taps.chunks(channels).enumerate() {
                        let (y, x) = ((y + tap / 3).wrapping_sub(1), (x + tap % 3).wrapping_sub(1));
                        if y < height && x < width {
                            for ((sum, value), weight) in
                                sums.iter_mut().zip(&input[(y * width + x) * channels..]).zip(weights)
                            {
                                *sum += value * weight;
                            }
                        }
                    }
                    out.copy_from_slice(&sums[..outputs]);
                    if self.gated {
                        gelu_in_place(simd, out);
                        for (out, gate) in out.iter_mut().zip(&sums[outputs..]) {
                            *out *= gate;
                        }
                    }
                }
            })
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::plain_gelu;
    use crate::testing::{assert_close, cases, random_values};

    #[test]
    fn agrees_with_a_direct_convolution() {
        cases(30, |rng, level| {
            let (height, width, half, gated) = (rng.i32(1..7), rng.i32(1..7), rng.usize(1..25), rng.bool());
            let input = random_values(rng, (height * width) as usize * 2 * half, 1.0);
            let weights = random_values(rng, 2 * half * 9, 1.0);
            let at = |y: i32, x: i32, c: usize| match (0..height).contains(&y) && (0..width).contains(&x) {
                true => input[(y * width + x) as usize * 2 * half + c],
                false => 0.0,
            };
            let mut expected = vec![];
            for (y, x) in (0..height * width).map(|i| (i / width, i % width)) {
                let sum = |c: usize| {
                    (0..9).map(|t| weights[c * 9 + t as usize] * at(y + t / 3 - 1, x + t % 3 - 1, c)).sum::<f32>()
                };
                match gated {
                    true => expected.extend((0..half).map(|c| plain_gelu(sum(c)) * sum(half + c))),
                    false => expected.extend((0..2 * half).map(sum)),
                }
            }
            let mut output = vec![0.0; expected.len()];
            Depthwise::new(&weights, gated).run(level, &input, width as usize, &mut output, 2);
            assert_close(&output, &expected, 2e-5, level.name());
        });
    }
}
