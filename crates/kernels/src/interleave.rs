//! Turns separate channels into pixels and back.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::simd::{Level, dispatch};

/// This many channels are moved in square blocks, which is several times faster.
pub const GROUP: usize = 8;

type Square = [[f32; GROUP]; GROUP];

/// Moves bits only, so it serves any four-byte values.
#[inline(always)]
pub fn transpose(level: Level, square: Square) -> Square {
    match level {
        // SAFETY: both levels exist only where AVX2 was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) | Level::Avx512(_) => unsafe {
            let [a, b, c, d, e, f, g, h] = bytemuck::cast::<Square, [__m256; GROUP]>(square);
            let ([a, b, c, d], [e, f, g, h]) = (transpose_halves([a, b, c, d]), transpose_halves([e, f, g, h]));
            bytemuck::cast([
                _mm256_permute2f128_ps::<0x20>(a, e),
                _mm256_permute2f128_ps::<0x20>(b, f),
                _mm256_permute2f128_ps::<0x20>(c, g),
                _mm256_permute2f128_ps::<0x20>(d, h),
                _mm256_permute2f128_ps::<0x31>(a, e),
                _mm256_permute2f128_ps::<0x31>(b, f),
                _mm256_permute2f128_ps::<0x31>(c, g),
                _mm256_permute2f128_ps::<0x31>(d, h),
            ])
        },
        // SAFETY: the level has NEON, and each half of a row is one vector.
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => unsafe {
            use std::arch::aarch64::*;
            let rows = std::mem::transmute::<Square, [[float32x4_t; 2]; GROUP]>(square);
            let mut columns = rows;
            for (top, half) in [(0, 0), (0, 1), (4, 0), (4, 1)] {
                let [a, b, c, d] = [rows[top][half], rows[top + 1][half], rows[top + 2][half], rows[top + 3][half]];
                let (low, high) = ([vzip1q_f32(a, c), vzip1q_f32(b, d)], [vzip2q_f32(a, c), vzip2q_f32(b, d)]);
                for (pair, [even, odd]) in [low, high].into_iter().enumerate() {
                    columns[4 * half + 2 * pair][top / 4] = vzip1q_f32(even, odd);
                    columns[4 * half + 2 * pair + 1][top / 4] = vzip2q_f32(even, odd);
                }
            }
            std::mem::transmute::<[[float32x4_t; 2]; GROUP], Square>(columns)
        },
        _ => std::array::from_fn(|row| std::array::from_fn(|column| square[column][row])),
    }
}

/// Transposes the left and the right 4x4 block of four rows, each in its place.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn transpose_halves([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
    let (low, high) =
        ([_mm256_unpacklo_ps(a, c), _mm256_unpacklo_ps(b, d)], [_mm256_unpackhi_ps(a, c), _mm256_unpackhi_ps(b, d)]);
    [
        _mm256_unpacklo_ps(low[0], low[1]),
        _mm256_unpackhi_ps(low[0], low[1]),
        _mm256_unpacklo_ps(high[0], high[1]),
        _mm256_unpackhi_ps(high[0], high[1]),
    ]
}

/// How many leading pixels are transposed in whole 8x8 blocks.
fn in_whole_squares(channels: usize, pixels: usize) -> usize {
    if channels == GROUP { pixels - pixels % GROUP } else { 0 }
}

pub fn interleave<const N: usize>(level: Level, channels: [&[f32]; N], pixels: &mut [[f32; N]]) {
    let done = in_whole_squares(N, pixels.len());
    dispatch!(level, || {
        for (index, out) in
            bytemuck::cast_slice_mut::<f32, Square>(pixels[..done].as_flattened_mut()).iter_mut().enumerate()
        {
            let mut square = [[0.0; GROUP]; GROUP];
            for (row, channel) in square.iter_mut().zip(channels) {
                *row = channel.as_chunks().0[index];
            }
            *out = transpose(level, square);
        }
    });
    for (index, pixel) in pixels.iter_mut().enumerate().skip(done) {
        *pixel = channels.map(|channel| channel[index]);
    }
}

/// Fills `channels`, of which any may be empty and is then skipped.
pub fn separate<const N: usize>(level: Level, pixels: &[[f32; N]], mut channels: [&mut [f32]; N]) {
    let done = in_whole_squares(N, pixels.len());
    dispatch!(level, || {
        for (index, &square) in bytemuck::cast_slice::<f32, Square>(pixels[..done].as_flattened()).iter().enumerate() {
            let square = transpose(level, square);
            for lane in 0..N.min(GROUP) {
                if let Some(out) = channels[lane].as_chunks_mut().0.get_mut(index) {
                    *out = square[lane];
                }
            }
        }
        for (lane, channel) in channels.iter_mut().enumerate() {
            for (value, pixel) in channel.get_mut(done..).unwrap_or_default().iter_mut().zip(&pixels[done..]) {
                *value = pixel[lane];
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, random_values};

    #[test]
    fn channels_become_pixels_and_come_back() {
        cases(10, |rng, level| {
            let len = rng.usize(1..40);
            let channels: [Vec<f32>; GROUP] = std::array::from_fn(|_| random_values(rng, len, 1.0));
            let mut pixels = vec![[0.0; GROUP]; len];
            interleave(level, channels.each_ref().map(Vec::as_slice), &mut pixels);
            assert!((0..len * GROUP).all(|i| pixels[i / GROUP][i % GROUP] == channels[i % GROUP][i / GROUP]));

            let mut back = channels.each_ref().map(|_| vec![0.0; len]);
            separate(level, &pixels, back.each_mut().map(Vec::as_mut_slice));
            assert_eq!(back, channels);
        });
    }
}
