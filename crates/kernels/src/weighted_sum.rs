//! A rounded, weighted sum of three 8-bit or 16-bit channels.
//!
//! The AVX2 forms take even and odd pixels apart with masks and shifts. The compiler's own
//! vectorisation widens them with shuffles, and takes twice as long. Both give the same values.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::pixel_function::PixelFunction;

/// Adding this rounds an `f32`, and leaves the integer in its low bits.
const ROUNDER: f32 = (1 << 23) as f32;
/// 0.5 with eight bits of fraction, plus 1/256 to offset the truncation of the three products.
const HALF: u16 = 129;

/// The weights are positive, and their sum is at most 1. Results are within 0.52 of the exact sum.
#[derive(Clone, Copy)]
pub struct WeightedSum {
    floats: [f32; 3],
    /// With 16 bits of fraction.
    fixed: [u16; 3],
}

impl WeightedSum {
    /// From the weight of each channel.
    #[inline]
    pub fn new(weights: [f64; 3]) -> Self {
        WeightedSum { floats: weights.map(|w| w as f32), fixed: weights.map(|w| (w * 65536.0).round() as u16) }
    }
}

/// `_mm256_mulhi_epu16`, which the compiler would widen to 32-bit lanes, at three times the cost.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn high_product(mut a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: an AVX2 instruction that touches only its two registers.
    unsafe {
        std::arch::asm!("vpmulhuw {0}, {0}, {1}", inout(ymm_reg) a, in(ymm_reg) b, options(pure, nomem, nostack));
    }
    a
}

impl PixelFunction<u8, 1> for WeightedSum {
    #[inline(always)]
    fn pixel(self, pixel: [u8; 3]) -> [u8; 1] {
        let term = |channel: usize| ((u32::from(pixel[channel]) * u32::from(self.fixed[channel])) >> 8) as u16;
        [((term(0) + term(1) + term(2) + HALF) >> 8) as u8]
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn vectors(self, channels: [__m256i; 3]) -> Option<[__m256i; 1]> {
        // SAFETY: the caller vouches for AVX2.
        unsafe {
            let (high, half) = (_mm256_set1_epi16(!0xff), _mm256_set1_epi16(HALF as i16));
            let (mut even, mut odd) = (half, half);
            for (channel, weight) in channels.into_iter().zip(self.fixed) {
                let weight = _mm256_set1_epi16(weight as i16);
                even = _mm256_add_epi16(even, high_product(_mm256_slli_epi16::<8>(channel), weight));
                odd = _mm256_add_epi16(odd, high_product(_mm256_and_si256(channel, high), weight));
            }
            Some([_mm256_or_si256(_mm256_srli_epi16::<8>(even), _mm256_and_si256(odd, high))])
        }
    }
}

impl PixelFunction<u16, 1> for WeightedSum {
    #[inline(always)]
    fn pixel(self, pixel: [u16; 3]) -> [u16; 1] {
        let term = |channel: usize| f32::from(pixel[channel]) * self.floats[channel];
        [(term(0) + term(1) + term(2) + ROUNDER).to_bits() as u16]
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn vectors(self, channels: [__m256i; 3]) -> Option<[__m256i; 1]> {
        // SAFETY: the caller vouches for AVX2.
        unsafe {
            // Adding to a negative zero changes nothing, so the compiler drops the first sum.
            let mut sums = [_mm256_set1_ps(-0.0); 2];
            for (channel, weight) in channels.into_iter().zip(self.floats) {
                let halves = [_mm256_and_si256(channel, _mm256_set1_epi32(0xffff)), _mm256_srli_epi32::<16>(channel)];
                for (sum, half) in sums.iter_mut().zip(halves) {
                    *sum = _mm256_add_ps(*sum, _mm256_mul_ps(_mm256_cvtepi32_ps(half), _mm256_set1_ps(weight)));
                }
            }
            Some([_mm256_or_si256(_mm256_cvtps_epi32(sums[0]), _mm256_slli_epi32::<16>(_mm256_cvtps_epi32(sums[1])))])
        }
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Pod;
    use ndarray::{Array2, Axis};

    use super::*;
    use crate::color::convert_pixels;
    use crate::simd::Level;
    use crate::testing::cases;

    const WEIGHTS: [f64; 3] = [0.2989, 0.587, 0.114];

    fn check<T: Pod + Send + Sync + Into<f64>>(level: Level, pixels: Array2<T>)
    where
        WeightedSum: PixelFunction<T, 1>,
    {
        let sum = WeightedSum::new(WEIGHTS);
        for (pixel, actual) in pixels.outer_iter().zip(convert_pixels(level, pixels.view(), Axis(1), sum)) {
            let exact: f64 = pixel.iter().zip(WEIGHTS).map(|(&value, weight)| value.into() * weight).sum();
            assert!((actual.into() - exact).abs() < 0.52, "{} is not {exact}", actual.into());
            assert_eq!(actual.into(), sum.pixel([pixel[0], pixel[1], pixel[2]])[0].into());
        }
    }

    #[test]
    fn vectors_and_single_pixels_round_the_exact_sum_alike() {
        cases(10, |rng, level| {
            let shape = (rng.usize(1..600), 3);
            let words = Array2::from_shape_simple_fn(shape, || rng.u32(..90_000).min(0xffff) as u16);
            check(level, words.mapv(|word| word as u8));
            check(level, words);
        });
    }
}
