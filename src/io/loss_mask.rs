//! Cuts an assessment into the pixels that a trainer should trust, and the rest.

use std::path::Path;

use image::{GrayImage, RgbaImage};

use super::image::{Image, is_black, is_white};
use super::png_file::write_picture;
use crate::engine::assessment::Assessment;
use crate::error::Result;
use crate::stages::merit::{GOOD, loss_weight};

/// Bins of the histogram in which the cut for a share is found.
const LEVELS: usize = 1 << 14;

/// Each pixel of an image, kept or dropped. It is written in the order in which the image's file
/// stores its pixels, whatever its EXIF orientation, since that is how trainers read both.
///
/// Pixels that the query [ignored](crate::Query::ignore) are dropped, since nothing vouches for them.
#[derive(Clone, Debug)]
pub struct LossMask<'a> {
    image: &'a Image,
    /// Upright; 255 where kept.
    kept: Vec<u8>,
}

/// 1 for each pixel that is neither transparent nor of the colour of a plain background.
fn foreground(image: &Image) -> Vec<u8> {
    let (width, height) = (image.width(), image.height());
    // White takes three quarters of the border, since it is often sky.
    let (on_black, on_white) = (image.is_on_black(), image.border_quarters(is_white) >= 3);
    let is_background = |colour| (on_black && is_black(colour)) || (on_white && is_white(colour));
    let mut counted: Vec<u8> =
        (0..width * height).map(|at| u8::from(image.is_opaque(at) && !is_background(image.colour(at)))).collect();
    if !counted.contains(&1) {
        counted.fill(1);
    }
    counted
}

/// Sets the pixels that the query ignored to 0.
fn clear_ignored(assessment: &Assessment, pixels: &mut [u8], width: usize) {
    if let Some(ignore) = &assessment.findings.ignore {
        ignore.clear(pixels, width);
    }
}

impl<'a> LossMask<'a> {
    /// Keeps what is good, however much that is: the pixels whose merit is at least 0.7.
    pub fn good(image: &'a Image, assessment: &Assessment) -> Self {
        LossMask::above(image, assessment, GOOD)
    }

    /// Keeps the pixels whose merit, the lower of the two maps, is at least `merit`. Without overlap or with a wrong
    /// pose, every pixel has a merit of 0.
    pub fn above(image: &'a Image, assessment: &Assessment, merit: f32) -> Self {
        let mut kept = vec![];
        assessment.trust_map().for_each_resized_row(image.frame().width(), image.frame().height(), |_, row| {
            kept.extend(row.iter().map(|value| if value.clamp(0.0, 1.0) >= merit { 255 } else { 0 }));
        });
        clear_ignored(assessment, &mut kept, image.frame().width());
        LossMask { image, kept }
    }

    /// Keeps the best `share` of the foreground, by merit: a percentage, or up to 1, a fraction.
    /// A transparent, black or white background is not
    /// counted, and is kept where it is [good](Self::good) or reaches that cut: without it, floaters would grow there.
    /// Nor are ignored pixels counted.
    pub fn best_share(image: &'a Image, assessment: &Assessment, share: f64) -> Self {
        let share = if share > 1.0 { share / 100.0 } else { share };
        let (map, width, height) = (assessment.merit_map(), image.frame().width(), image.frame().height());
        let (low, high) = map.values().iter().fold((f32::MAX, f32::MIN), |(low, high), &v| (low.min(v), high.max(v)));
        let scale = (LEVELS - 1) as f32 / (high - low).max(f32::EPSILON);
        let level = |value: f32| (((value - low) * scale) as u16 as usize).min(LEVELS - 1);

        let (mut pixels, mut counts) = (foreground(image), vec![0u32; LEVELS]);
        clear_ignored(assessment, &mut pixels, width);
        map.for_each_resized_row(width, height, |y, row| {
            row.iter().zip(&pixels[y * width..]).for_each(|(&value, &counted)| counts[level(value)] += counted as u32);
        });
        let mut wanted = (share * counts.iter().sum::<u32>() as f64).round() as u32;
        let mut cut = LEVELS - 1;
        while cut > 0 && (counts[cut] < wanted || share >= 1.0) {
            wanted = wanted.saturating_sub(counts[cut]);
            cut -= 1;
        }
        // Pixels at the cut itself are kept from the top down, until the share is met.
        map.for_each_resized_row(width, height, |y, row| {
            for (&value, pixel) in row.iter().zip(&mut pixels[y * width..]) {
                let tied = level(value) == cut && (wanted > 0 || share >= 1.0);
                wanted = wanted.saturating_sub(u32::from(tied && *pixel == 1));
                let is_sound_background = *pixel == 0 && value >= GOOD;
                *pixel = if level(value) > cut || tied || is_sound_background { 255 } else { 0 };
            }
        });
        clear_ignored(assessment, &mut pixels, width);
        LossMask { image, kept: pixels }
    }

    /// Multiplies each pixel by its [weight](Assessment::weights).
    pub(crate) fn softened(mut self, assessment: &Assessment) -> Self {
        assessment.trust_map().for_each_resized_row(self.image.width(), self.image.height(), |y, row| {
            for (kept, &merit) in self.kept[y * row.len()..].iter_mut().zip(row) {
                *kept = (f32::from(*kept) * loss_weight(merit) + 0.5) as u8;
            }
        });
        self
    }

    /// In the order in which the image's file stores its pixels.
    pub(crate) fn into_stored(self) -> GrayImage {
        let mask = GrayImage::from_raw(self.image.width() as u32, self.image.height() as u32, self.kept);
        self.image.stored_like(mask.expect("there is a value for each pixel").into()).into_luma8()
    }

    /// The mask of the upright image, a row after another: 255 where kept and 0 elsewhere.
    pub fn into_values(self) -> Vec<u8> {
        self.kept
    }

    /// Writes a grey PNG that is 255 where kept and 0 elsewhere.
    pub fn write(self, path: impl AsRef<Path>) -> Result<()> {
        write_picture(path.as_ref(), &self.into_stored().into())
    }

    /// Writes the image as a PNG with the mask as its alpha. Dropped pixels, and those that were
    /// transparent, are zero in all four channels.
    pub fn write_as_alpha(self, path: impl AsRef<Path>) -> Result<()> {
        write_picture(path.as_ref(), &self.image.stored_like(with_alpha(self.image, &self.kept).into()))
    }
}

/// `image` with upright `weights` as its alpha, and multiplied by them: 3DGS multiplies only its render.
pub fn with_alpha(image: &Image, weights: &[u8]) -> RgbaImage {
    let pixel = |(at, &weight): (usize, &u8)| {
        let [r, g, b] = image.colour(at).map(|value| ((u16::from(value) * u16::from(weight) + 127) / 255) as u8);
        if weight != 0 && image.is_opaque(at) { [r, g, b, weight] } else { [0; 4] }
    };
    let pixels: Vec<_> = weights.iter().enumerate().map(pixel).collect();
    let masked = RgbaImage::from_raw(image.width() as u32, image.height() as u32, pixels.into_flattened());
    masked.expect("there is a value for each pixel")
}

/// A mask that was written for `source`, as a file of its own or as alpha, turned upright as `source` is.
pub fn read_loss_mask(path: &Path, is_alpha: bool, source: &Image) -> Result<GrayImage> {
    let stored = Image::open(path)?;
    Ok(source.upright_like(stored.plane(|at| if is_alpha { stored.alpha(at) } else { stored.colour(at)[0] })))
}
