//! RGB to luma and halved chroma, by JPEG's full-range BT.601.

use super::pixels::Pixel;
use super::simd::{Level, dispatch};

/// One byte of `out` for each pixel.
pub fn luma(level: Level, pixels: &[Pixel], out: &mut [u8]) {
    dispatch!(level, || {
        for (out, &pixel) in out.iter_mut().zip(pixels) {
            let [r, g, b] = channels(pixel);
            *out = ((19_595 * r + 38_470 * g + 7_471 * b + (1 << 15)) >> 16) as u8;
        }
    })
}

/// Cb and Cr, around 128, of each block of 2x2 in two rows. A last odd column counts twice.
pub fn halved_chroma(level: Level, rows: [&[Pixel]; 2], cb: &mut [u8], cr: &mut [u8]) {
    let ((upper, upper_rest), (lower, lower_rest)) = (rows[0].as_chunks::<2>(), rows[1].as_chunks::<2>());
    dispatch!(level, || {
        for (((cb, cr), &[a, b]), &[c, d]) in cb.iter_mut().zip(&mut *cr).zip(upper).zip(lower) {
            [*cb, *cr] = chroma([a, b, c, d]);
        }
    });
    if let (&[a], &[c]) = (upper_rest, lower_rest) {
        [cb[upper.len()], cr[upper.len()]] = chroma([a, a, c, c]);
    }
}

#[inline(always)]
fn channels(pixel: Pixel) -> [i32; 3] {
    let word = i32::from_le_bytes(pixel);
    [word & 255, word >> 8 & 255, word >> 16 & 255]
}

#[inline(always)]
fn chroma(block: [Pixel; 4]) -> [u8; 2] {
    let [mut r, mut g, mut b] = [0; 3];
    for pixel in block {
        let [red, green, blue] = channels(pixel);
        [r, g, b] = [r + red, g + green, b + blue];
    }
    let byte = |sum: i32| ((sum + (257 << 17)) >> 18).min(255) as u8;
    [byte(32_768 * b - 11_058 * r - 21_710 * g), byte(32_768 * r - 27_439 * g - 5_329 * b)]
}
