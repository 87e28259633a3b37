//! Decodes image files to upright 8-bit pixels.

mod claims;
mod decode;
mod decoded;
pub(super) mod exr;
pub(crate) mod hidden;
pub(crate) mod jpeg;
mod profile;
pub(super) mod tiff;

use std::io::BufReader;
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, RgbImage, RgbaImage};

pub(crate) use self::decode::conversion_advice;
use self::decode::decode;
pub(super) use self::decode::with_format;
use self::decoded::Decoded;
pub(crate) use self::decoded::{check_size, cut_short};
use crate::error::{Result, catch_panic, fail};
use crate::files;
use crate::pixels::frame::{Frame, PixelFormat};

/// How far compression moves a flat background from black or white.
const BACKGROUND_TOLERANCE: u8 = 8;

/// A decoded image that owns its pixels.
#[derive(Clone)]
pub struct Image {
    pixels: Vec<u8>,
    width: usize,
    height: usize,
    format: PixelFormat,
    /// Empty if every pixel is opaque.
    alpha: Vec<u8>,
    /// What turned the stored pixels upright.
    orientation: Orientation,
    /// Whether its file is a JPEG or PNG of 8-bit RGB or RGBA, which every trainer's loader reads as we do.
    is_plain: bool,
}

impl Image {
    /// Reads a PNG, JPEG, WebP, TIFF, BMP or EXR file of up to 150 megapixels, by its content and not its name. It is
    /// turned upright by its EXIF orientation, converted to sRGB by its colour profile, and laid over black if it has alpha.
    pub fn open(path: impl AsRef<Path>) -> Result<Image> {
        Image::read(path.as_ref(), true)
    }

    fn read(path: &Path, follows_profile: bool) -> Result<Image> {
        // A decoder's bug on one damaged file must not end a batch.
        let decoded = catch_panic(|| decode(path)).unwrap_or_else(|_| fail!(Input, "it is damaged"));
        let Decoded { mut image, orientation, icc_profile, is_plain } = decoded.map_err(|error| error.in_file(path))?;
        if let Some(icc_profile) = icc_profile.filter(|_| follows_profile) {
            profile::convert_to_srgb(&mut image, &icc_profile);
        }
        image.apply_orientation(orientation);
        Ok(Image { orientation, is_plain, ..Image::over_black(image) })
    }

    /// The longer side of an image file, if its header tells.
    pub(crate) fn longer_side_of(path: &Path) -> Option<usize> {
        let (file, len) = files::open(path).ok()?;
        let (width, height) =
            catch_panic(|| with_format(BufReader::new(file), len).ok()?.into_dimensions().ok()).ok()??;
        Some(width.max(height) as usize)
    }

    /// Reads a map or a mask. Colour turns grey as in Pillow, whatever its profile.
    pub fn open_gray(path: impl AsRef<Path>) -> Result<Image> {
        let image = Image::read(path.as_ref(), false)?;
        let grey =
            |&[r, g, b]: &[u8; 3]| ((r as u32 * 19_595 + g as u32 * 38_470 + b as u32 * 7_471 + 0x8000) >> 16) as u8;
        Ok(Image { pixels: image.pixels.as_chunks().0.iter().map(grey).collect(), format: PixelFormat::Gray, ..image })
    }

    /// Copies a frame, as RGB. A [`LossMask`](crate::io::LossMask) can then be made for pixels that have no file.
    pub fn from_frame(frame: Frame) -> Image {
        Image::from_rgb(frame.to_rgb(), frame.width(), frame.height())
    }

    pub(crate) fn from_rgb(pixels: Vec<u8>, width: usize, height: usize) -> Image {
        Image::over_black(RgbImage::from_raw(width as u32, height as u32, pixels).expect("they fill that size").into())
    }

    /// Treats straight alpha as a file's. This is for the bindings, and no part of the stable API.
    #[doc(hidden)]
    pub fn from_rgba(rgba: Vec<u8>, width: usize, height: usize) -> Result<Image> {
        Frame::new(&rgba, width, height, PixelFormat::Rgbx)?;
        let image = RgbaImage::from_raw(width as u32, height as u32, rgba).expect("the length was checked");
        Ok(Image::over_black(image.into()))
    }

    fn over_black(image: DynamicImage) -> Image {
        let (width, height) = (image.width() as usize, image.height() as usize);
        let (pixels, mut alpha) = to_rgb(image);
        if alpha.iter().all(|&alpha| alpha == 255) {
            alpha = vec![];
        }
        let orientation = Orientation::NoTransforms;
        Image { pixels, width, height, format: PixelFormat::Rgb, alpha, orientation, is_plain: false }
    }

    /// An image from [`Self::open`], with white under its alpha instead.
    pub(crate) fn over_white(mut self) -> Image {
        for (pixel, alpha) in self.pixels.as_chunks_mut::<3>().0.iter_mut().zip(&self.alpha) {
            *pixel = pixel.map(|value| value.saturating_add(!alpha));
        }
        self
    }

    /// The upright width in pixels.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The upright height in pixels.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Borrows the pixels.
    pub fn frame(&self) -> Frame<'_> {
        Frame::new(&self.pixels, self.width, self.height, self.format).expect("the size was checked when decoding")
    }

    /// The upright pixels, a row after another: three bytes each, or one from [`Self::open_gray`].
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    pub(crate) fn longer_side(&self) -> usize {
        self.width.max(self.height)
    }

    /// The file's EXIF orientation, from 1 to 8, which has been applied to the pixels.
    pub fn orientation(&self) -> u8 {
        self.orientation.to_exif()
    }

    /// The width and height as the file stores them, before any turn by its EXIF orientation.
    pub fn stored_size(&self) -> (usize, usize) {
        if self.orientation() > 4 { (self.height, self.width) } else { (self.width, self.height) }
    }

    /// Grey pixels that are stored as this image's are, turned as they were.
    pub(crate) fn upright_like(&self, stored: GrayImage) -> GrayImage {
        let mut image = DynamicImage::from(stored);
        image.apply_orientation(self.orientation);
        image.into_luma8()
    }

    /// The inverse of [`Self::upright_like`], for any pixels.
    pub(crate) fn stored_like(&self, mut upright: DynamicImage) -> DynamicImage {
        upright.apply_orientation(match self.orientation {
            Orientation::Rotate90 => Orientation::Rotate270,
            Orientation::Rotate270 => Orientation::Rotate90,
            own_inverse => own_inverse,
        });
        upright
    }

    /// Each pixel's value of `channel`, which gets its index.
    pub(crate) fn plane(&self, channel: impl Fn(usize) -> u8) -> GrayImage {
        let values = (0..self.width * self.height).map(channel).collect();
        GrayImage::from_raw(self.width as u32, self.height as u32, values).expect("there is a value for each pixel")
    }

    /// Fails unless there is memory for `pixel_bytes` more for each pixel.
    pub(crate) fn check_room(&self, pixel_bytes: u64) -> Result<()> {
        check_size(self.width as u64, self.height as u64, pixel_bytes)
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.is_plain
    }

    pub(crate) fn has_alpha(&self) -> bool {
        !self.alpha.is_empty()
    }

    pub(crate) fn colour(&self, index: usize) -> [u8; 3] {
        if self.format == PixelFormat::Gray { [self.pixels[index]; 3] } else { self.pixels.as_chunks().0[index] }
    }

    pub(crate) fn alpha(&self, index: usize) -> u8 {
        self.alpha.get(index).copied().unwrap_or(255)
    }

    pub(crate) fn is_opaque(&self, index: usize) -> bool {
        self.alpha(index) >= 128
    }

    /// How many whole quarters of the border pass `test`, which gets a pixel's index.
    fn border_quarters_where(&self, test: impl Fn(usize) -> bool) -> usize {
        let Image { width, height, .. } = *self;
        let rows = (0..width).flat_map(|x| [x, (height - 1) * width + x]);
        let border = rows.chain((0..height).flat_map(|y| [y * width, (y + 1) * width - 1]));
        2 * border.filter(|&at| test(at)).count() / (width + height)
    }

    /// How many have a colour that passes `test`.
    pub(super) fn border_quarters(&self, test: fn([u8; 3]) -> bool) -> usize {
        self.border_quarters_where(|at| test(self.colour(at)))
    }

    /// Whether a quarter of its border is black.
    pub(crate) fn is_on_black(&self) -> bool {
        self.border_quarters(is_black) >= 1
    }

    /// Whether it is opaque, and half of its border is white.
    pub(crate) fn is_on_white(&self) -> bool {
        !self.has_alpha() && self.border_quarters(is_white) >= 2
    }
}

pub(super) fn is_black(colour: [u8; 3]) -> bool {
    colour.iter().all(|&value| value <= BACKGROUND_TOLERANCE)
}

pub(super) fn is_white(colour: [u8; 3]) -> bool {
    is_black(colour.map(|value| !value))
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Image({}x{})", self.width, self.height)
    }
}

/// Float images hold linear light with alpha multiplied in, as EXR defines it.
fn to_srgb(linear: f32) -> u8 {
    let encoded = if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    (255.0 * encoded + 0.5) as u8
}

/// The colours over black, and the alpha if there is any.
fn to_rgb(image: DynamicImage) -> (Vec<u8>, Vec<u8>) {
    match image {
        DynamicImage::ImageRgb32F(image) => (image.iter().copied().map(to_srgb).collect(), vec![]),
        DynamicImage::ImageRgba32F(image) => {
            let split =
                |pixel: &image::Rgba<f32>| ([0, 1, 2].map(|c| to_srgb(pixel[c])), (255.0 * pixel[3] + 0.5) as u8);
            let (colours, alpha): (Vec<_>, _) = image.pixels().map(split).unzip();
            (colours.into_flattened(), alpha)
        }
        // Maps and masks are grey, and `image` converts them through floats.
        DynamicImage::ImageLuma8(grey) => {
            (Vec::from_iter(grey.iter().map(|&value| [value; 3])).into_flattened(), vec![])
        }
        image if image.has_alpha() => {
            let over_black = |value: u8, alpha: u8| ((value as u16 * alpha as u16 + 127) / 255) as u8;
            let image = image.into_rgba8();
            let pixels = image.as_chunks::<4>().0.iter();
            let colours: Vec<_> = pixels.clone().map(|&[r, g, b, a]| [r, g, b].map(|c| over_black(c, a))).collect();
            (colours.into_flattened(), pixels.map(|pixel| pixel[3]).collect())
        }
        image => (image.into_rgb8().into_raw(), vec![]),
    }
}
