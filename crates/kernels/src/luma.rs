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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, cases};

    fn plain([r, g, b]: [f32; 3]) -> [f32; 3] {
        let luma = 0.299 * r + 0.587 * g + 0.114 * b;
        [luma, 128.0 + (b - luma) / 1.772, 128.0 + (r - luma) / 1.402].map(|value| value.min(255.0))
    }

    #[test]
    fn luma_and_chroma_are_the_rounded_formulas() {
        cases(30, |rng, level| {
            let width = rng.usize(1..150);
            let mut pixel = || [(); 4].map(|()| [0, 255, rng.u8(..)][rng.usize(..3)]);
            let rows: [Vec<Pixel>; 2] = [(); 2].map(|()| (0..width).map(|_| pixel()).collect());
            let (mut lumas, [mut cb, mut cr]) = (vec![0; width], [(); 2].map(|()| vec![0; width.div_ceil(2)]));
            luma(level, &rows[0], &mut lumas);
            halved_chroma(level, [&rows[0], &rows[1]], &mut cb, &mut cr);
            for x in 0..width {
                let block = |channel: usize| {
                    let columns = [x & !1, (x | 1).min(width - 1)];
                    rows.iter().flat_map(|row| columns.map(|x| row[x][channel] as f32)).sum::<f32>() / 4.0
                };
                let [_, blue, red] = plain([0, 1, 2].map(block));
                let expected = [plain([0, 1, 2].map(|channel| rows[0][x][channel].into()))[0], blue, red];
                assert_close(&[lumas[x], cb[x / 2], cr[x / 2]].map(f32::from), &expected, 0.51, "YCbCr");
            }
        });
    }
}
