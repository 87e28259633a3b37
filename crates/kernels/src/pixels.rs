//! Rows of 8-bit pixels: unpacking, and the fixed-point sums of Pillow's resize.

use crate::simd::{Level, dispatch};

/// Red, green, blue and a byte of padding.
pub type Pixel = [u8; 4];

/// Rows that [`resample`] takes at once: their pixels at one column fill 16 lanes.
pub const BAND: usize = 4;

/// Fractional bits of a weight.
pub const PRECISION: u32 = 22;
const HALF: i32 = 1 << (PRECISION - 1);

/// Unpacks pixels of `BYTES` bytes with red, green and blue at the offsets `R`, `G` and `B`.
pub fn unpack<const BYTES: usize, const R: usize, const G: usize, const B: usize>(
    level: Level,
    row: &[u8],
    out: &mut [Pixel],
) {
    dispatch!(level, || {
        for (out, pixel) in out.iter_mut().zip(row.as_chunks::<BYTES>().0) {
            *out = [pixel[R], pixel[G], pixel[B], 0];
        }
    })
}

#[inline(always)]
fn to_byte(sum: i32) -> u8 {
    (sum >> PRECISION).clamp(0, 255) as u8
}

/// Resamples [`BAND`] rows along their length. `taps` gives each output pixel's first source pixel
/// and weights, and `columns` is scratch as long as a row.
pub fn resample<'a>(
    level: Level,
    rows: [&[Pixel]; BAND],
    columns: &mut [[Pixel; BAND]],
    taps: impl Iterator<Item = (usize, &'a [i32])>,
    out: &mut [Pixel],
) {
    let out_width = out.len() / BAND;
    dispatch!(level, || {
        let words = |row: usize| rows[row].iter().map(|&pixel| u32::from_ne_bytes(pixel));
        for ((((column, a), b), c), d) in columns.iter_mut().zip(words(0)).zip(words(1)).zip(words(2)).zip(words(3)) {
            *column = bytemuck::cast([a, b, c, d]);
        }
        let columns: &[[u8; 16]] = bytemuck::cast_slice(columns);
        for (x, (first, weights)) in taps.enumerate() {
            let band: [Pixel; BAND] = bytemuck::cast(weighted_sum(level, &columns[first..][..weights.len()], weights));
            for (row, pixel) in band.into_iter().enumerate() {
                out[row * out_width + x] = pixel;
            }
        }
    })
}

/// Left to itself the compiler vectorises across the taps, which is several times slower.
#[inline(always)]
fn weighted_sum(level: Level, columns: &[[u8; 16]], weights: &[i32]) -> [u8; 16] {
    match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both levels have AVX2, and each load reads half of a 16-byte column.
        Level::Avx2(_) | Level::Avx512(_) => unsafe {
            use std::arch::x86_64::*;
            let mut sums = [_mm256_set1_epi32(HALF); 2];
            for (column, &weight) in columns.iter().zip(weights) {
                for (half, sum) in sums.iter_mut().enumerate() {
                    let values = _mm256_cvtepu8_epi32(_mm_loadl_epi64(column[8 * half..].as_ptr().cast()));
                    *sum = _mm256_add_epi32(*sum, _mm256_mullo_epi32(values, _mm256_set1_epi32(weight)));
                }
            }
            let shift = |sum| _mm256_srai_epi32::<{ PRECISION as i32 }>(sum);
            let words = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(shift(sums[0]), shift(sums[1])));
            bytemuck::cast(_mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words)))
        },
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the level has NEON, and each load and store covers one 16-byte array.
        Level::Neon(_) => unsafe {
            use std::arch::aarch64::*;
            let mut sums = [vdupq_n_u32(HALF as u32); 4];
            for (column, &weight) in columns.iter().zip(weights) {
                let bytes = vld1q_u8(column.as_ptr());
                for (sums, half) in sums.chunks_mut(2).zip([vmovl_u8(vget_low_u8(bytes)), vmovl_high_u8(bytes)]) {
                    sums[0] = vmlaq_n_u32(sums[0], vmovl_u16(vget_low_u16(half)), weight as u32);
                    sums[1] = vmlaq_n_u32(sums[1], vmovl_high_u16(half), weight as u32);
                }
            }
            let narrow =
                |a, b| vqshrn_n_u16::<{ PRECISION as i32 - 16 }>(vshrn_high_n_u32::<16>(vshrn_n_u32::<16>(a), b));
            let mut bytes = [0; 16];
            vst1q_u8(bytes.as_mut_ptr(), vcombine_u8(narrow(sums[0], sums[1]), narrow(sums[2], sums[3])));
            bytes
        },
        _ => std::array::from_fn(|lane| {
            to_byte(columns.iter().zip(weights).fold(HALF, |sum, (column, w)| sum + column[lane] as i32 * w))
        }),
    }
}

/// A weighted sum of whole rows.
pub struct RowSum<'a> {
    level: Level,
    sums: &'a mut [i32],
}

impl<'a> RowSum<'a> {
    /// `sums` is scratch, four values a pixel.
    #[inline]
    pub fn new(level: Level, sums: &'a mut [i32]) -> Self {
        sums.fill(HALF);
        RowSum { level, sums }
    }

    /// Adds `weight * row`. The weight has [`PRECISION`] fractional bits.
    pub fn add(&mut self, row: &[Pixel], weight: i32) {
        let sums = &mut *self.sums;
        dispatch!(self.level, || {
            for (sum, &value) in sums.iter_mut().zip(row.as_flattened()) {
                *sum += value as i32 * weight;
            }
        })
    }

    /// Rounds the sums and clamps them to bytes.
    pub fn finish(self, out: &mut [Pixel]) {
        dispatch!(self.level, || {
            for (out, &sum) in out.as_flattened_mut().iter_mut().zip(&*self.sums) {
                *out = to_byte(sum);
            }
        })
    }
}
