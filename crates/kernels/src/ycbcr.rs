//! Rows of digital YCbCr to RGB, in fixed point. Chroma is repeated, not interpolated.

// Indexed loops stay vectorised where zipped iterators did not.
#![allow(clippy::needless_range_loop)]

use crate::pixels::Pixel;
use crate::simd::{Level, dispatch};

/// Fractional bits of a coefficient: the most at which all of them fit 16 bits.
const BITS: u32 = 13;
/// Pairs of pixels that are converted at a time.
const PAIRS: usize = 64;

#[inline(always)]
fn to_byte(sum: i32) -> u32 {
    (sum >> BITS).clamp(0, 255) as u32
}

/// The fixed-point coefficients of one colour matrix at one range.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    luma: i16,
    /// Subtracts the black level, and adds 0.5 for rounding.
    offset: i32,
    red_cr: i16,
    green_cb: i16,
    green_cr: i16,
    blue_cb: i16,
}

impl Conversion {
    /// From the luma coefficients Kr and Kb. With `limited`, luma spans 16 to 235.
    pub const fn new(red: f32, blue: f32, limited: bool) -> Conversion {
        const fn fixed(value: f32) -> i16 {
            (value * (1 << BITS) as f32 + 0.5) as i16
        }
        let (black, luma, chroma) = if limited { (16, 255.0 / 219.0, 255.0 / 224.0) } else { (0, 1.0, 1.0) };
        let (red_cr, blue_cb, green) = (2.0 * (1.0 - red) * chroma, 2.0 * (1.0 - blue) * chroma, 1.0 - red - blue);
        Conversion {
            luma: fixed(luma),
            offset: (1 << (BITS - 1)) - black * fixed(luma) as i32,
            red_cr: fixed(red_cr),
            green_cb: fixed(blue_cb * blue / green),
            green_cr: fixed(red_cr * red / green),
            blue_cb: fixed(blue_cb),
        }
    }

    /// One pixel as a little-endian word, because the compiler shuffles single bytes slowly.
    #[inline(always)]
    fn word(self, luma: u32, cb: u32, cr: u32) -> u32 {
        let (luma, cb, cr) = (luma as i32 * self.luma as i32, cb as i32 - 128, cr as i32 - 128);
        let luma = luma + self.offset;
        let green = luma - cb * self.green_cb as i32 - cr * self.green_cr as i32;
        to_byte(luma + cr * self.red_cr as i32) | to_byte(green) << 8 | to_byte(luma + cb * self.blue_cb as i32) << 16
    }

    /// Converts a row whose chroma is at half the width. `samples(first, words)` packs the bytes
    /// Y, Cb, Y and Cr of each pair of pixels into a zeroed word, starting with pair `first`.
    #[inline(always)]
    fn halved(self, out: &mut [Pixel], samples: impl Fn(usize, &mut [u32])) {
        for (index, out) in out.chunks_mut(2 * PAIRS).enumerate() {
            let mut words = [0; PAIRS];
            samples(index * PAIRS, &mut words);
            // Separate loops of a fixed length: the compiler does not vectorise them as one.
            let (mut left, mut right, mut pixels) = ([0; PAIRS], [0; PAIRS], [0u64; PAIRS]);
            for pair in 0..PAIRS {
                let [first, cb, second, cr] =
                    [words[pair] & 255, words[pair] >> 8 & 255, words[pair] >> 16 & 255, words[pair] >> 24];
                (left[pair], right[pair]) = (self.word(first, cb, cr), self.word(second, cb, cr));
            }
            for pair in 0..PAIRS {
                pixels[pair] = (u64::from(left[pair]) | u64::from(right[pair]) << 32).to_le();
            }
            out.copy_from_slice(&bytemuck::cast_slice(&pixels)[..out.len()]);
        }
    }

    /// Luma alone.
    pub fn grey(self, level: Level, luma: &[u8], out: &mut [Pixel]) {
        dispatch!(level, || {
            for (out, &luma) in out.iter_mut().zip(luma) {
                *out = self.word(luma.into(), 128, 128).to_le_bytes();
            }
        })
    }

    /// Three planes of one width.
    pub fn planar(self, level: Level, [luma, cb, cr]: [&[u8]; 3], out: &mut [Pixel]) {
        dispatch!(level, || {
            for (((out, &luma), &cb), &cr) in out.iter_mut().zip(luma).zip(cb).zip(cr) {
                *out = self.word(luma.into(), cb.into(), cr.into()).to_le_bytes();
            }
        })
    }

    /// Three planes, with chroma at half the width.
    pub fn planar_halved(self, level: Level, [luma, cb, cr]: [&[u8]; 3], out: &mut [Pixel]) {
        dispatch!(level, || self.halved(
            out,
            #[inline(always)]
            |first, words| {
                spread(&luma[2 * first..], words);
                let len = words.len().min(cb.len() - first);
                let (words, cb, cr) = (&mut words[..len], &cb[first..][..len], &cr[first..][..len]);
                for pair in 0..len {
                    words[pair] |= u32::from(cb[pair]) << 8 | u32::from(cr[pair]) << 24;
                }
            }
        ))
    }

    /// A plane of luma, and one of interleaved Cb and Cr.
    pub fn semi_planar(self, level: Level, luma: &[u8], chroma: &[u8], out: &mut [Pixel]) {
        dispatch!(level, || self.halved(
            out,
            #[inline(always)]
            |first, words| {
                spread(&chroma[2 * first..], words);
                for word in &mut *words {
                    *word <<= 8;
                }
                spread(&luma[2 * first..], words);
            }
        ))
    }

    /// One plane of Y, Cb, Y, Cr.
    pub fn packed(self, level: Level, row: &[u8], out: &mut [Pixel]) {
        dispatch!(level, || self.halved(
            out,
            #[inline(always)]
            |first, words| {
                let len = (4 * words.len()).min(row.len() - 4 * first);
                bytemuck::cast_slice_mut(words)[..len].copy_from_slice(&row[4 * first..][..len]);
                for word in words {
                    *word = u32::from_le(*word);
                }
            }
        ))
    }
}

/// `words[i] |= bytes[2 * i] | bytes[2 * i + 1] << 16`, up to the end of the shorter slice.
#[inline(always)]
fn spread(bytes: &[u8], words: &mut [u32]) {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let len = pairs.len().min(words.len());
    let (whole, rest) = words.split_at_mut(len);
    for pair in 0..len {
        let both = u32::from(u16::from_le_bytes(pairs[pair]));
        whole[pair] |= (both | both << 8) & 0x00ff_00ff;
    }
    if let ([word, ..], [last]) = (rest, odd) {
        *word |= u32::from(*last);
    }
}

/// Rounds little-endian samples of 9 to 16 bits to 8.
pub fn narrow(level: Level, samples: &[u8], bits: u32, out: &mut [u8]) {
    let shift = (bits - 8) & 15;
    dispatch!(level, || {
        for (out, &sample) in out.iter_mut().zip(samples.as_chunks::<2>().0) {
            *out = (u16::from_le_bytes(sample).saturating_add(1 << shift >> 1) >> shift).min(255) as u8;
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cases;

    // The conversions are tested through `Frame::read_row`.
    #[test]
    fn narrowing_rounds_to_the_nearest_byte() {
        cases(20, |rng, level| {
            let bits = rng.u32(9..=16);
            let samples: Vec<u16> = (0..rng.usize(0..200)).map(|_| rng.u16(..) >> rng.u32(0..8)).collect();
            let mut out = vec![0; samples.len()];
            narrow(level, &samples.iter().flat_map(|sample| sample.to_le_bytes()).collect::<Vec<_>>(), bits, &mut out);
            let plain = samples.iter().map(|&sample| (sample as f64 / (1 << (bits - 8)) as f64).round() as u8);
            assert_eq!(out, plain.collect::<Vec<_>>());
        });
    }
}
