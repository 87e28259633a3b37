//! Converts the colours of an image with an ICC profile, such as a phone's Display P3, to sRGB.

use image::DynamicImage;
use moxcms::{ColorProfile, DataColorSpace, Layout, TransformOptions};

use crate::error::catch_panic;

const PROBES: [[u8; 4]; 5] =
    [[200, 60, 60, 255], [60, 200, 60, 255], [60, 60, 200, 255], [128, 128, 128, 255], [32, 32, 32, 255]];

/// Leaves an image alone if its profile is sRGB already, is damaged, or is not for RGB.
pub fn convert_to_srgb(image: &mut DynamicImage, icc_profile: &[u8]) {
    if let Ok(Some(converted)) = catch_panic(|| converted(image, icc_profile)) {
        *image = converted;
    }
}

fn converted(image: &DynamicImage, icc_profile: &[u8]) -> Option<DynamicImage> {
    let is_float = matches!(image, DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_));
    let source = ColorProfile::new_from_slice(icc_profile).ok();
    let source = source.filter(|source| source.color_space == DataColorSpace::Rgb && !is_float)?;
    let (srgb, options) = (ColorProfile::new_srgb(), TransformOptions::default());
    let transform = source.create_transform_8bit(Layout::Rgba, &srgb, Layout::Rgba, options).ok()?;
    // The many sRGB profiles differ by their rounding, which should not move a score.
    let mut probed = PROBES;
    transform.transform(PROBES.as_flattened(), probed.as_flattened_mut()).ok()?;
    if probed.as_flattened().iter().zip(PROBES.as_flattened()).all(|(a, b)| a.abs_diff(*b) <= 1) {
        return None;
    }
    let (mut pixels, mut row) = (image.to_rgba8(), vec![]);
    for out in pixels.chunks_mut(4 * image.width() as usize) {
        out.clone_into(&mut row);
        transform.transform(&row, out).ok()?;
    }
    Some(pixels.into())
}
