//! Decodes image files to upright 8-bit pixels.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::jpeg;
use crate::error::{Error, ErrorKind, OrKind, Result, catch_panic, fail};
use crate::files;
use crate::pixels::frame::{Frame, MAX_SIDE, PixelFormat};

pub(super) const MAX_PIXELS: u64 = 150_000_000;
/// The largest image with four `f32` channels, and room for metadata.
const MAX_DECODER_BYTES: u64 = 17 * MAX_PIXELS;
const MAX_FILE_BYTES: u64 = 4 << 30;
/// A JPEG file is held in memory twice before its size in pixels is known.
const MAX_JPEG_BYTES: u64 = 256 << 20;

/// A decoded image that owns its pixels.
#[derive(Clone)]
pub struct Image {
    pixels: Vec<u8>,
    width: usize,
    height: usize,
    format: PixelFormat,
    /// Which pixels are at least half opaque; empty without alpha.
    opaque: Vec<bool>,
    /// What turned the stored pixels upright.
    orientation: Orientation,
}

impl Image {
    /// Reads a PNG, JPEG, WebP, TIFF, BMP or EXR file of up to 150 megapixels, by its content and
    /// not its name. It is turned upright by its EXIF orientation, and laid over black if it has alpha.
    pub fn open(path: impl AsRef<Path>) -> Result<Image> {
        let path = path.as_ref();
        // A decoder's bug on one damaged file must not end a batch.
        let decoded = catch_panic(|| decode(path)).unwrap_or_else(|_| fail!(Input, "it is damaged"));
        let (image, orientation) = decoded.map_err(|error| error.in_file(path))?;
        let (width, height) = (image.width() as usize, image.height() as usize);
        let (pixels, opaque) = to_rgb(image);
        Ok(Image { pixels, width, height, format: PixelFormat::Rgb, opaque, orientation })
    }

    /// Reads a map or a mask. Colour turns grey as in Pillow.
    pub fn open_gray(path: impl AsRef<Path>) -> Result<Image> {
        let image = Image::open(path)?;
        let grey =
            |&[r, g, b]: &[u8; 3]| ((r as u32 * 19_595 + g as u32 * 38_470 + b as u32 * 7_471 + 0x8000) >> 16) as u8;
        Ok(Image { pixels: image.pixels.as_chunks().0.iter().map(grey).collect(), format: PixelFormat::Gray, ..image })
    }

    /// Copies a frame, as RGB. A [`LossMask`](crate::io::LossMask) can then be made for pixels that have no file.
    pub fn from_frame(frame: Frame) -> Image {
        let (width, height, orientation) = (frame.width(), frame.height(), Orientation::NoTransforms);
        Image { pixels: frame.to_rgb(), width, height, format: PixelFormat::Rgb, opaque: vec![], orientation }
    }

    /// Treats straight alpha as a file's. This is for the bindings, and no part of the stable API.
    #[doc(hidden)]
    pub fn from_rgba(rgba: Vec<u8>, width: usize, height: usize) -> Result<Image> {
        Frame::new(&rgba, width, height, PixelFormat::Rgbx)?;
        let image = image::RgbaImage::from_raw(width as u32, height as u32, rgba).expect("the length was checked");
        let (pixels, opaque) = to_rgb(image.into());
        Ok(Image { pixels, width, height, format: PixelFormat::Rgb, opaque, orientation: Orientation::NoTransforms })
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

    /// The file's EXIF orientation, from 1 to 8, which has been applied to the pixels.
    pub fn orientation(&self) -> u8 {
        self.orientation.to_exif()
    }

    /// The width and height as the file stores them, before any turn by its EXIF orientation.
    pub fn stored_size(&self) -> (usize, usize) {
        if self.orientation() > 4 { (self.height, self.width) } else { (self.width, self.height) }
    }

    /// Grey pixels that are stored as this image's are, turned as they were.
    pub(super) fn upright_like(&self, stored: GrayImage) -> Image {
        let mut image = DynamicImage::from(stored);
        image.apply_orientation(self.orientation);
        let (width, height, orientation) = (image.width() as usize, image.height() as usize, self.orientation);
        Image { pixels: image.into_bytes(), width, height, format: PixelFormat::Gray, opaque: vec![], orientation }
    }

    pub(super) fn back_to_stored(&self) -> Orientation {
        match self.orientation {
            Orientation::Rotate90 => Orientation::Rotate270,
            Orientation::Rotate270 => Orientation::Rotate90,
            own_inverse => own_inverse,
        }
    }

    pub(super) fn colour(&self, index: usize) -> [u8; 3] {
        if self.format == PixelFormat::Gray { [self.pixels[index]; 3] } else { self.pixels.as_chunks().0[index] }
    }

    pub(super) fn is_opaque(&self, index: usize) -> bool {
        self.opaque.get(index).is_none_or(|&opaque| opaque)
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Image({}x{})", self.width, self.height)
    }
}

fn decode(path: &Path) -> Result<(DynamicImage, Orientation)> {
    let (file, len) = files::open(path).or_kind(ErrorKind::Input)?;
    let reader = ImageReader::new(BufReader::new(file)).with_guessed_format().or_kind(ErrorKind::Input)?;
    let limit = match reader.format().filter(ImageFormat::reading_enabled) {
        None if len == 0 => fail!(Input, "it is empty"),
        None => fail!(Input, "it is not a PNG, JPEG, WebP, TIFF, BMP or EXR image"),
        Some(ImageFormat::Jpeg) => MAX_JPEG_BYTES,
        Some(_) => MAX_FILE_BYTES,
    };
    files::check_len(len, limit).or_kind(ErrorKind::Input)?;
    if reader.format() != Some(ImageFormat::Jpeg) {
        return decode_upright(reader);
    }
    let mut bytes = Vec::with_capacity(len as usize);
    reader.into_inner().read_to_end(&mut bytes).or_kind(ErrorKind::Input)?;
    let decoded = decode_upright(ImageReader::with_format(Cursor::new(&bytes), ImageFormat::Jpeg))?;
    if !jpeg::is_whole(&bytes) {
        fail!(Input, "it is cut short: the JPEG data ends before the image does");
    }
    Ok(decoded)
}

fn decode_upright(mut reader: ImageReader<impl BufRead + Seek>) -> Result<(DynamicImage, Orientation)> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODER_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(width as u64 * height as u64)) || width.max(height) as usize > MAX_SIDE {
        let megapixels = MAX_PIXELS / 1_000_000;
        fail!(Input, "it is {width}x{height}; the limit is {megapixels} megapixels, and 1 to {MAX_SIDE} pixels a side");
    }
    // Damaged metadata is no reason to refuse the pixels.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).map_err(explain)?;
    image.apply_orientation(orientation);
    Ok((image, orientation))
}

fn explain(error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Input, "it is cut short: the file ends before the image does")
        }
        ImageError::Limits(_) => {
            Error::new(ErrorKind::Input, format_args!("it is past the limit of {} megapixels", MAX_PIXELS / 1_000_000))
        }
        error => Error::new(ErrorKind::Input, error.to_string().trim_end()),
    }
}

/// Float images hold linear light with alpha multiplied in, as EXR defines it.
fn to_srgb(linear: f32) -> u8 {
    let encoded = if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    (255.0 * encoded + 0.5) as u8
}

/// The colours over black, and which pixels are at least half opaque; that is empty without alpha.
fn to_rgb(image: DynamicImage) -> (Vec<u8>, Vec<bool>) {
    match image {
        DynamicImage::ImageRgb32F(image) => (image.iter().copied().map(to_srgb).collect(), vec![]),
        DynamicImage::ImageRgba32F(image) => {
            let (colours, opaque): (Vec<_>, _) =
                image.pixels().map(|pixel| ([0, 1, 2].map(|c| to_srgb(pixel[c])), pixel[3] >= 0.5)).unzip();
            (colours.into_flattened(), opaque)
        }
        image if image.has_alpha() => {
            let over_black = |value: u8, alpha: u8| ((value as u16 * alpha as u16 + 127) / 255) as u8;
            let image = image.into_rgba8();
            let pixels = image.as_chunks::<4>().0.iter();
            let colours: Vec<_> = pixels.clone().map(|&[r, g, b, a]| [r, g, b].map(|c| over_black(c, a))).collect();
            (colours.into_flattened(), pixels.map(|pixel| pixel[3] >= 128).collect())
        }
        image => (image.into_rgb8().into_raw(), vec![]),
    }
}
