//! Cuts an assessment into the pixels that a trainer should trust, and the rest.

use std::path::Path;

use image::{DynamicImage, GrayImage, RgbaImage};

use super::image::Image;
use super::png_file::write_png;
use crate::engine::assessment::Assessment;
use crate::error::Result;

/// Bins of the histogram in which the cut for a share is found.
const LEVELS: usize = 1 << 14;
/// How far compression moves a flat background from black or white.
const BACKGROUND_TOLERANCE: u8 = 8;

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

fn is_black(colour: [u8; 3]) -> bool {
    colour.iter().all(|&value| value <= BACKGROUND_TOLERANCE)
}

fn is_white(colour: [u8; 3]) -> bool {
    is_black(colour.map(|value| !value))
}

/// 1 for each pixel that is neither transparent nor of the colour of a plain background.
fn foreground(image: &Image) -> Vec<u8> {
    let (width, height) = (image.frame().width(), image.frame().height());
    let rows = (0..width).flat_map(|x| [x, (height - 1) * width + x]);
    let border = rows.chain((0..height).flat_map(|y| [y * width, (y + 1) * width - 1])).map(|at| image.colour(at));
    let quarters =
        |test: fn([u8; 3]) -> bool| 2 * border.clone().filter(|&colour| test(colour)).count() / (width + height);
    // A background is black if a quarter of the border is. White takes three quarters, since it is often sky.
    let (on_black, on_white) = (quarters(is_black) >= 1, quarters(is_white) >= 3);
    let is_background = |colour| (on_black && is_black(colour)) || (on_white && is_white(colour));
    let mut counted: Vec<u8> =
        (0..width * height).map(|at| (image.is_opaque(at) && !is_background(image.colour(at))).into()).collect();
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
    /// Keeps every pixel, as the mask of a real photo does.
    pub fn all(image: &'a Image) -> Self {
        LossMask { image, kept: vec![255; image.frame().width() * image.frame().height()] }
    }

    /// Keeps the pixels where the quality map, clamped to [0, 1], is at least `quality`.
    pub fn above(image: &'a Image, assessment: &Assessment, quality: f32) -> Self {
        let mut kept = vec![];
        assessment.map().for_each_resized_row(image.frame().width(), image.frame().height(), |_, row| {
            kept.extend(row.iter().map(|value| if value.clamp(0.0, 1.0) >= quality { 255 } else { 0 }));
        });
        clear_ignored(assessment, &mut kept, image.frame().width());
        LossMask { image, kept }
    }

    /// Keeps the best `share`, from 0 to 1, of the foreground: by `quality * fidelity`, or by the quality if there is no
    /// fidelity map. A transparent, black or white background is not counted, and is kept where it is better than that
    /// cut. Nor are ignored pixels counted.
    pub fn best_share(image: &'a Image, assessment: &Assessment, share: f64) -> Self {
        let (map, width, height) = (assessment.combined_map(), image.frame().width(), image.frame().height());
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
                *pixel = if level(value) > cut || tied { 255 } else { 0 };
            }
        });
        clear_ignored(assessment, &mut pixels, width);
        LossMask { image, kept: pixels }
    }

    /// The mask of the upright image, a row after another: 255 where kept and 0 elsewhere.
    pub fn into_values(self) -> Vec<u8> {
        self.kept
    }

    /// Writes a grey PNG that is 255 where kept and 0 elsewhere.
    pub fn write(self, path: impl AsRef<Path>) -> Result<()> {
        let (width, height) = (self.image.frame().width() as u32, self.image.frame().height() as u32);
        let mask = GrayImage::from_raw(width, height, self.kept).expect("there is a value for each pixel");
        write_stored(path.as_ref(), mask.into(), self.image)
    }

    /// Writes the image as a PNG with the mask as its alpha. Dropped pixels, and those that were
    /// transparent, are zero in all four channels.
    pub fn write_as_alpha(self, path: impl AsRef<Path>) -> Result<()> {
        let (image, frame) = (self.image, self.image.frame());
        let pixel = |(at, &kept): (usize, &u8)| {
            let [r, g, b] = image.colour(at);
            if kept != 0 && image.is_opaque(at) { [r, g, b, 255] } else { [0; 4] }
        };
        let pixels: Vec<_> = self.kept.iter().enumerate().map(pixel).collect();
        let masked = RgbaImage::from_raw(frame.width() as u32, frame.height() as u32, pixels.into_flattened());
        write_stored(path.as_ref(), masked.expect("there is a value for each pixel").into(), image)
    }
}

fn write_stored(path: &Path, mut upright: DynamicImage, source: &Image) -> Result<()> {
    upright.apply_orientation(source.back_to_stored());
    let colour = if upright.has_alpha() { png::ColorType::Rgba } else { png::ColorType::Grayscale };
    write_png(path, upright.as_bytes(), upright.width() as usize, upright.height() as usize, colour)
}

/// A mask that was written for `source`, as a file of its own or as alpha: grey, and upright as `source` is.
pub fn read_loss_mask(path: &Path, is_alpha: bool, source: &Image) -> Result<Image> {
    let stored = Image::open(path)?;
    let is_kept = |at: usize| if is_alpha { stored.is_opaque(at) } else { stored.colour(at)[0] > 0 };
    let kept = (0..stored.width() * stored.height()).map(|at| if is_kept(at) { 255 } else { 0 }).collect();
    let kept = GrayImage::from_raw(stored.width() as u32, stored.height() as u32, kept);
    Ok(source.upright_like(kept.expect("there is a value for each pixel")))
}
