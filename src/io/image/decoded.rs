//! What every format's decoder returns, and the limits that it keeps to.

use image::DynamicImage;
use image::metadata::Orientation;

use crate::error::{Error, ErrorKind, Result, fail};
use crate::io::memory;
use crate::pixels::frame::MAX_SIDE;

pub const MAX_PIXELS: u64 = 150_000_000;
/// The largest image with four `f32` channels, and room for metadata.
pub const MAX_DECODER_BYTES: u64 = 17 * MAX_PIXELS;

pub struct Decoded {
    pub image: DynamicImage,
    pub orientation: Orientation,
    pub icc_profile: Option<Vec<u8>>,
    /// Whether the file is a JPEG or PNG of 8-bit RGB or RGBA.
    pub is_plain: bool,
}

/// Refuses a size that is past the limits, or for whose `pixel_bytes` a pixel there is no memory.
pub fn check_size(width: u64, height: u64, pixel_bytes: u64) -> Result<()> {
    if !(1..=MAX_PIXELS).contains(&width.saturating_mul(height)) || width.max(height) > MAX_SIDE as u64 {
        let megapixels = MAX_PIXELS / 1_000_000;
        fail!(Input, "it is {width}x{height}; the limit is {megapixels} megapixels, and 1 to {MAX_SIDE} pixels a side");
    }
    let bytes = width * height * pixel_bytes;
    if !memory::promise(bytes) {
        fail!(Input, "it is {width}x{height}, and the {} MiB of memory for that are not available", bytes >> 20);
    }
    Ok(())
}

pub fn cut_short() -> Error {
    Error::new(ErrorKind::Input, "it is cut short: the file ends before the image does")
}
