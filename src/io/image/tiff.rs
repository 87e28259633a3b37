//! The TIFF files that the `tiff` crate decodes and the `image` crate refuses: palettes, grey with alpha, YCbCr, and
//! samples that are wide, signed, floats or narrower than a byte.

use std::io::{self, BufRead, Cursor, Read, Seek};

use image::codecs::tiff::TiffDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageError};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::decoded::{Decoded, MAX_DECODER_BYTES, check_size, cut_short};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};

/// The entry that says "palette", little-endian and big-endian, and the place of its value's low byte.
const PALETTE_ENTRIES: [(&[u8], usize); 2] =
    [(b"\x06\x01\x03\0\x01\0\0\0\x03\0", 8), (b"\x01\x06\0\x03\0\0\0\x01\0\x03", 9)];
const BLACK_IS_ZERO: u8 = 1;

/// Whether the `image` crate takes this file, if only to say how it is damaged.
pub fn is_common(reader: &mut (impl BufRead + Seek)) -> bool {
    let is_common = match TiffDecoder::new(&mut *reader) {
        // It refuses CMYK in planes only once it has read them.
        Ok(decoder) => decoder.original_color_type().channel_count() <= decoder.color_type().channel_count(),
        Err(error) => !matches!(error, ImageError::Unsupported(_)),
    };
    reader.rewind().is_ok() && is_common
}

fn explain(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => cut_short(),
        TiffError::UnsupportedError(_) => Error::new(ErrorKind::Input, error).advise("save it as RGB or as a PNG"),
        error => Error::new(ErrorKind::Input, error),
    }
}

/// A file's samples as they are, `[y][x][channel]`.
pub struct Samples {
    pub size: [u32; 2],
    pub channels: usize,
    pub values: Vec<f32>,
    /// The largest value of an integer sample, and `None` for floats.
    pub white: Option<f32>,
    colour_type: ColorType,
    /// All reds, all greens, and all blues.
    palette: Option<Vec<u16>>,
    orientation: Orientation,
    icc_profile: Option<Vec<u8>>,
}

/// Relabels a palette as grey, so that the decoder gives its indices.
fn expose_indices(bytes: &mut [u8]) -> Option<()> {
    let directory = Decoder::new(Cursor::new(&*bytes)).ok()?.ifd_pointer()?.0 as usize;
    let mut entries = bytes.get_mut(directory.checked_add(2)?..)?.chunks_mut(12).take(100);
    entries.find_map(|entry| {
        let (_, place) = PALETTE_ENTRIES.iter().find(|(pattern, _)| entry.starts_with(pattern))?;
        entry[*place] = BLACK_IS_ZERO;
        Some(())
    })
}

fn as_floats(samples: DecodingResult, bits: u8) -> (Vec<f32>, Option<f32>) {
    macro_rules! integers {
        ($values:expr, $bits:expr) => {
            ($values.into_iter().map(|value| value as f32).collect(), Some(f32::from($bits).exp2() - 1.0))
        };
    }
    match samples {
        DecodingResult::U8(values) => integers!(values, bits),
        DecodingResult::U16(values) => integers!(values, bits),
        DecodingResult::U32(values) => integers!(values, bits),
        DecodingResult::U64(values) => integers!(values, bits),
        DecodingResult::I8(values) => integers!(values, bits - 1),
        DecodingResult::I16(values) => integers!(values, bits - 1),
        DecodingResult::I32(values) => integers!(values, bits - 1),
        DecodingResult::I64(values) => integers!(values, bits - 1),
        DecodingResult::F16(values) => (values.into_iter().map(f32::from).collect(), None),
        DecodingResult::F32(values) => (values, None),
        DecodingResult::F64(values) => (values.into_iter().map(|value| value as f32).collect(), None),
    }
}

impl Samples {
    pub fn read(mut reader: impl Read) -> Result<Samples> {
        let (mut bytes, mut limits) = (vec![], Limits::default());
        reader.read_to_end(&mut bytes).or_kind(ErrorKind::Input)?;
        let is_palette = expose_indices(&mut bytes).is_some();
        [limits.decoding_buffer_size, limits.intermediate_buffer_size] = [MAX_DECODER_BYTES as usize; 2];
        let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(explain)?.with_limits(limits);
        let ((width, height), colour_type) =
            (decoder.dimensions().map_err(explain)?, decoder.colortype().map_err(explain)?);
        let (channels, bits) = (usize::from(colour_type.num_samples()), colour_type.bit_depth());
        check_size(width.into(), height.into(), 16 * channels as u64 + 20)?;
        let mut samples = DecodingResult::U8(vec![]);
        let layout = decoder.read_image_to_buffer(&mut samples).map_err(explain)?;
        if samples.as_buffer(0).byte_len() < layout.complete_len {
            fail!(Input, "its planes are larger than the limit of {} MiB", MAX_DECODER_BYTES >> 20);
        }

        // Rows of narrow samples end with whole bytes, and each channel may have a plane of its own.
        let ((stored, white), bits) = (as_floats(samples, bits), usize::from(bits));
        let (in_plane, per_value) = (channels / layout.planes, (8 / bits).max(1));
        let row_len = (width as usize * in_plane).div_ceil(per_value);
        let sample = |at: usize| {
            let (pixel, channel) = (at / channels, at % channels);
            let row = channel / in_plane * height as usize + pixel / width as usize;
            let along = pixel % width as usize * in_plane + channel % in_plane;
            let value = stored[row * row_len + along / per_value];
            if bits < 8 { (((value as u8) << (along % per_value * bits)) >> (8 - bits)).into() } else { value }
        };
        let orientation = decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
        Ok(Samples {
            size: [width, height],
            channels,
            values: (0..width as usize * height as usize * channels).map(sample).collect(),
            white,
            colour_type,
            palette: is_palette.then(|| decoder.get_tag_u16_vec(Tag::ColorMap)).transpose().map_err(explain)?,
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
            icc_profile: decoder.get_tag_u8_vec(Tag::IccProfile).ok(),
        })
    }

    /// From 0 to 1.
    fn rgba(&self, pixel: &[f32]) -> [f32; 4] {
        let unit = |channel: usize| pixel.get(channel).map_or(1.0, |value| value / self.white.unwrap_or(1.0));
        if let Some(palette) = &self.palette {
            let entry = |c: usize| palette.get(c * palette.len() / 3 + pixel[0] as usize).map_or(0.0, |&v| v.into());
            return [entry(0) / 65535.0, entry(1) / 65535.0, entry(2) / 65535.0, unit(1)];
        }
        match (self.colour_type, pixel.len()) {
            (_, 1 | 2) => [unit(0), unit(0), unit(0), unit(1)],
            (ColorType::CMYK(_) | ColorType::CMYKA(_), _) => {
                let ink = |c: usize| (1.0 - unit(c)) * (1.0 - unit(3));
                [ink(0), ink(1), ink(2), unit(4)]
            }
            (ColorType::YCbCr(_), _) => {
                let [y, cb, cr] = [unit(0), unit(1) - 128.0 / 255.0, unit(2) - 128.0 / 255.0];
                [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb, 1.0]
            }
            (_, channels) => [unit(0), unit(1), unit(2), if channels == 4 { unit(3) } else { 1.0 }],
        }
    }
}

pub fn picture(reader: impl Read) -> Result<Decoded> {
    let samples = Samples::read(reader)?;
    let values = samples.values.chunks(samples.channels).flat_map(|pixel| samples.rgba(pixel));
    let [width, height] = samples.size;
    let image = match samples.white {
        None => ImageBuffer::from_raw(width, height, values.collect()).map(DynamicImage::ImageRgba32F),
        Some(_) => ImageBuffer::from_raw(width, height, values.map(|value| (255.0 * value + 0.5) as u8).collect())
            .map(DynamicImage::ImageRgba8),
    };
    let (image, Samples { orientation, icc_profile, .. }) = (image.expect("each pixel has four values"), samples);
    Ok(Decoded { image, orientation, icc_profile, is_plain: false })
}
