//! From a file of any of our formats to its pixels as they are stored.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use image::codecs::jpeg::JpegDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::decoded::{Decoded, MAX_DECODER_BYTES, MAX_PIXELS, check_size, cut_short};
use super::{claims, exr, jpeg, tiff};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::files::seen::MAX_IMAGE_BYTES;

/// What PNG's decoder may take beyond the file's own metadata. It does not count the pixels, and drops a profile that
/// inflates to more.
const MAX_PNG_METADATA_BYTES: u64 = 64 << 20;
/// A JPEG file is held in memory twice before its size in pixels is known.
const MAX_JPEG_BYTES: u64 = 256 << 20;
const CONVERT: &str = "convert it to PNG or JPEG, as with `magick IN OUT.png`";

/// How to get an image that we read from `file`.
pub fn conversion_advice(file: &Path) -> &'static str {
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str().unwrap_or_default() {
        "heic" | "heif" | "hif" => {
            "convert HEIC to JPEG, as with `heif-convert IN.heic OUT.jpg` or `sips -s format jpeg`"
        }
        "dng" | "cr2" | "cr3" | "nef" | "arw" | "raf" | "orf" | "rw2" => "develop raw photos to JPEG or TIFF first",
        "ply" | "spz" | "sog" | "splat" => "a splat is judged with `priqa inspect`",
        _ => CONVERT,
    }
}

/// A reader that knows the format of a file of `len` bytes, if its content tells.
pub fn with_format(mut file: BufReader<File>, len: u64) -> Result<ImageReader<BufReader<File>>> {
    let start = file.fill_buf().or_kind(ErrorKind::Input)?;
    let is_big_tiff = matches!(start, [b'I', b'I', 43, 0, ..] | [b'M', b'M', 0, 43, ..]);
    let Some(format) = image::guess_format(start).ok().or(is_big_tiff.then_some(ImageFormat::Tiff)) else {
        return Ok(ImageReader::new(file));
    };
    if claims::exceed_the_file(&mut file, format, len).or_kind(ErrorKind::Input)? {
        fail!(Input, "it is cut short or damaged: a part of it claims to be longer than the whole file");
    }
    Ok(ImageReader::with_format(file, format))
}

pub fn decode(path: &Path) -> Result<Decoded> {
    let (file, len) = files::open(path).or_kind(ErrorKind::Input)?;
    let reader = with_format(BufReader::new(file), len)?;
    let Some(format) = reader.format().filter(ImageFormat::reading_enabled) else {
        if len == 0 {
            fail!(Input, "it is empty");
        }
        let error = Error::new(ErrorKind::Input, "it is not a PNG, JPEG, WebP, TIFF, BMP or EXR image");
        return Err(error.advise(conversion_advice(path)));
    };
    let limit = if format == ImageFormat::Jpeg { MAX_JPEG_BYTES } else { MAX_IMAGE_BYTES };
    files::check_len(len, limit).or_kind(ErrorKind::Input)?;
    let mut reader = reader.into_inner();
    let header = reader.fill_buf().or_kind(ErrorKind::Input)?;
    // The decoders do not tell a palette or its depth.
    let has_plain_header = match format {
        ImageFormat::Png => matches!(header.get(24..26), Some([8, 2 | 6])),
        ImageFormat::Jpeg => true,
        _ => false,
    };
    let decoded = match format {
        ImageFormat::Jpeg => decode_jpeg(reader),
        ImageFormat::OpenExr => exr::colours(reader),
        ImageFormat::Tiff if !tiff::is_common(&mut reader) => tiff::picture(reader),
        _ => decode_common(reader, format, len),
    };
    decoded.map(|decoded| Decoded { is_plain: decoded.is_plain && has_plain_header, ..decoded })
}

fn decode_jpeg(mut reader: impl Read) -> Result<Decoded> {
    let mut bytes = vec![];
    reader.read_to_end(&mut bytes).or_kind(ErrorKind::Input)?;
    let layout = jpeg::Segments::of(&bytes);
    let decode = |bytes: &[u8]| read_pixels(Box::new(JpegDecoder::new(Cursor::new(bytes)).map_err(explain)?));
    let whole = if layout.has_end {
        Some(decode(&bytes)?)
    } else if let Some(end) = layout.end_of_last_scan {
        // Some phones write a trailer in place of the end. All pixels are there if no padding changes them.
        let padded = |byte: u8| decode(&[&bytes[..end], &[byte; 512], b"\xff\xd9"].concat()).ok();
        padded(0).filter(|first| padded(0x5a).is_some_and(|second| second.image == first.image))
    } else {
        decode(&bytes).map(|_| None)?
    };
    let Some(decoded) = whole else { fail!(Input, "it is cut short: the JPEG data ends before the image does") };
    Ok(Decoded { is_plain: layout.components == 3, ..decoded })
}

fn decode_common(reader: BufReader<File>, format: ImageFormat, len: u64) -> Result<Decoded> {
    let (mut reader, mut limits) = (ImageReader::with_format(reader, format), Limits::default());
    limits.max_alloc =
        Some(if format == ImageFormat::Png { MAX_PNG_METADATA_BYTES + 4 * len } else { MAX_DECODER_BYTES });
    reader.limits(limits);
    read_pixels(Box::new(reader.into_decoder().map_err(explain)?))
}

fn read_pixels(mut decoder: Box<dyn ImageDecoder + '_>) -> Result<Decoded> {
    let (width, height) = decoder.dimensions();
    // Turning or converting it takes a second copy, of at least RGBA.
    check_size(width.into(), height.into(), 2 * u64::from(decoder.color_type().bytes_per_pixel()).max(4))?;
    Ok(Decoded {
        // Damaged metadata is no reason to refuse the pixels.
        orientation: decoder.orientation().unwrap_or(Orientation::NoTransforms),
        icc_profile: decoder.icc_profile().unwrap_or_default(),
        is_plain: matches!(decoder.original_color_type(), ExtendedColorType::Rgb8 | ExtendedColorType::Rgba8),
        image: DynamicImage::from_decoder(decoder).map_err(explain)?,
    })
}

fn explain(error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => cut_short(),
        ImageError::Limits(_) => {
            Error::new(ErrorKind::Input, format_args!("it is past the limit of {} megapixels", MAX_PIXELS / 1_000_000))
        }
        ImageError::Unsupported(error) => Error::new(ErrorKind::Input, error).advise(CONVERT),
        error => Error::new(ErrorKind::Input, error.to_string().trim_end()),
    }
}
