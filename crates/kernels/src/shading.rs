//! Rows of a map as grey levels, and as colours over an image.

use crate::pixels::Pixel;
use crate::simd::{Level, dispatch};

/// `floor(255 value + 0.5)`, clamped.
pub fn to_bytes(level: Level, values: &[f32], out: &mut [u8]) {
    dispatch!(level, || {
        for (out, &value) in out.iter_mut().zip(values) {
            let value = if value > 0.0 { value } else { 0.0 };
            let scaled = 255.0 * if value < 1.0 { value } else { 1.0 } + 0.5;
            // SAFETY: it is from 0.5 to 255.5, also for NaN. A saturating cast is not vectorised.
            *out = unsafe { scaled.to_int_unchecked::<i32>() } as u8;
        }
    })
}

/// A colour to lay over grey: red, green and blue times its opacity, and then how much of the grey shows.
#[derive(Clone, Copy)]
pub struct Tint(u32);

impl Tint {
    /// An opacity of 0 leaves the grey as it is.
    pub fn new(colour: [u8; 3], opacity: u8) -> Tint {
        let [r, g, b] = colour.map(|channel| (channel as u32 * opacity as u32 / 256) as u8);
        Tint(u32::from_le_bytes([r, g, b, !opacity]))
    }

    /// No channel passes 255, so one addition blends all three.
    fn over(self, grey: u32) -> u32 {
        grey * ((self.0 >> 24) + 1) / 256 * 0x01_01_01 + (self.0 & 0xff_ff_ff)
    }
}

/// Lays the tint of each pixel's shade over its grey. `pixels` is overwritten.
pub fn blend(level: Level, pixels: &mut [Pixel], shades: &[u8], tints: &[Tint; 256], out: &mut [[u8; 3]]) {
    dispatch!(level, || {
        for pixel in pixels.iter_mut() {
            let rgb = u32::from_le_bytes(*pixel);
            *pixel = (((rgb & 0xff) + 2 * (rgb >> 8 & 0xff) + (rgb >> 16 & 0xff)) / 4).to_le_bytes();
        }
    });
    let blended = |grey: Pixel, shade: u8| tints[shade as usize].over(u32::from_le_bytes(grey));
    let ((greys, last_greys), (shades, last_shades)) = (pixels.as_chunks::<4>(), shades.as_chunks::<4>());
    let (out, last_out) = out.as_chunks_mut::<4>();
    for ((out, greys), shades) in out.iter_mut().zip(greys).zip(shades) {
        let [a, b, c, d] = std::array::from_fn(|index| blended(greys[index], shades[index]));
        *out = bytemuck::cast([a | b << 24, b >> 8 | c << 16, c >> 16 | d << 8].map(u32::to_le_bytes));
    }
    for ((out, &grey), &shade) in last_out.iter_mut().zip(last_greys).zip(last_shades) {
        out.copy_from_slice(&blended(grey, shade).to_le_bytes()[..3]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cases;

    #[test]
    fn bytes_are_rounded_half_up_and_clamped() {
        let steps = (-1000..=11_000).map(|step| step as f32 / 10_000.0);
        let values: Vec<f32> = [f32::NAN, f32::INFINITY, f32::MIN].into_iter().chain(steps).collect();
        for level in Level::available() {
            let mut bytes = vec![0; values.len()];
            to_bytes(level, &values, &mut bytes);
            assert!(bytes.iter().zip(&values).all(|(&byte, value)| byte == (255.0 * value + 0.5) as u8));
        }
    }

    #[test]
    fn blending_mixes_each_colour_with_the_grey() {
        cases(20, |rng, level| {
            let mut byte = || [0, 255, rng.u8(..)][rng.usize(..3)];
            let colours: [_; 256] = std::array::from_fn(|_| ([byte(), byte(), byte()], byte()));
            let (pixels, shades): (Vec<_>, Vec<_>) = (0..byte()).map(|_| ([byte(), byte(), byte(), 7], byte())).unzip();
            let (mut out, tints) =
                (vec![[0; 3]; pixels.len()], colours.map(|(colour, opacity)| Tint::new(colour, opacity)));
            blend(level, &mut pixels.clone(), &shades, &tints, &mut out);
            for ((out, [r, g, b, _]), shade) in out.into_iter().zip(pixels).zip(shades) {
                let (grey, (colour, opacity)) = ((r as u32 + 2 * g as u32 + b as u32) / 4, colours[shade as usize]);
                let mixed = |channel: u8| channel as u32 * opacity as u32 / 256 + grey * (256 - opacity as u32) / 256;
                assert_eq!(out.map(u32::from), colour.map(mixed));
            }
        });
    }
}
