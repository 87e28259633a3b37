//! Reads depth maps.

use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::image::{check_size, cut_short, exr, tiff, with_format};
use super::npy::{self, Array, Element};
use crate::error::{Error, ErrorKind, OrKind, Result, catch_panic, fail};
use crate::files;
use crate::pixels::geometry::Depth;

/// The largest map as `f64`, and its header.
const MAX_BYTES: u64 = 1200 << 20;
/// A value as `f64`, and a copy in another order.
const ARRAY_PIXEL_BYTES: u64 = 16;
/// Whole numbers are millimetres, for cameras placed in metres.
const INTEGER_SCALE: f32 = 0.001;
const PGM_MAGIC: &[u8] = b"P5";
const MAX_PGM_HEADER_BYTES: u64 = 1 << 16;

/// Blender's background is 1e10, or the largest `f16`.
const BACKGROUND: [f32; 2] = [1e9, 65_504.0];
const FORMATS: &str = "give a .npy file, a 16-bit grey PNG, an EXR or TIFF file, or a depth map of COLMAP's";

/// Reads a `.npy` file; a 16-bit grey PNG or PGM; a TIFF or EXR file; or one of COLMAP's depth maps. It may have up to 150
/// megapixels. Its values are multiplied by `scale`: by default 1 for floats and 0.001 for integers.
pub fn read_depth(path: impl AsRef<Path>, scale: Option<f32>) -> Result<Depth> {
    if let Some(scale) = scale.filter(|scale| !(scale.is_finite() && *scale > 0.0)) {
        fail!(Usage, "the depth scale is {scale}; it must be a positive number");
    }
    read_scaled_depth(path.as_ref(), scale, None)
}

/// `integer_scale` takes the place of the default for integers.
pub fn read_scaled_depth(path: &Path, scale: Option<f32>, integer_scale: Option<f32>) -> Result<Depth> {
    let attempt = || {
        let (file, len) = files::open(path).or_kind(ErrorKind::Input)?;
        let mut reader = BufReader::new(file);
        let start = reader.fill_buf().or_kind(ErrorKind::Input)?;
        if start.starts_with(npy::MAGIC) {
            npy::declared_shape(start).as_deref().map(sides).transpose()?;
            return from_array(&npy::read(path, MAX_BYTES)?);
        }
        files::check_len(len, MAX_BYTES).or_kind(ErrorKind::Input)?;
        match colmap_header(start) {
            Some(header) => from_colmap(reader, header),
            None if start.starts_with(PGM_MAGIC) => from_array(&read_pgm(reader)?),
            None => from_image(with_format(reader, len)?),
        }
    };
    let stored = catch_panic(attempt).unwrap_or_else(|_| fail!(Input, "it is damaged"));
    stored.and_then(|stored| stored.scaled(scale, integer_scale)).map_err(|error| error.in_file(path))
}

/// A file's values, before their scale.
struct StoredDepth {
    values: Vec<f32>,
    size: (usize, usize),
    are_integers: bool,
}

impl StoredDepth {
    /// Takes the one channel that holds anything, or the value that the first three share.
    fn of_pixels(pixels: &[f32], channels: usize, (width, height): (u32, u32), are_integers: bool) -> Result<Self> {
        let colours = if channels < 3 { 1 } else { 3 };
        let channel = |channel: usize| pixels[channel..].iter().step_by(channels).copied();
        let mut used = (0..colours).filter(|&at| channel(at).any(|value| value != 0.0));
        let first = used.next().unwrap_or(0);
        if !used.all(|other| channel(other).map(f32::to_bits).eq(channel(first).map(f32::to_bits))) {
            return Err(Error::new(ErrorKind::Input, "it is a colour picture, not depth").advise(FORMATS));
        }
        Ok(StoredDepth { values: channel(first).collect(), size: (width as usize, height as usize), are_integers })
    }

    fn scaled(mut self, scale: Option<f32>, integer_scale: Option<f32>) -> Result<Depth> {
        let scale = scale.unwrap_or(if self.are_integers { integer_scale.unwrap_or(INTEGER_SCALE) } else { 1.0 });
        self.values.iter_mut().for_each(|value| *value *= scale);
        Depth::new(self.values, self.size.0, self.size.1)
    }
}

/// The width and height of an array that can be a depth map.
fn sides(shape: &[usize]) -> Result<(usize, usize)> {
    let ([height, width] | [1, height, width] | [height, width, 1] | [1, 1, height, width] | [1, height, width, 1]) =
        *shape
    else {
        fail!(Input, "its shape is {shape:?}; a depth map is height by width")
    };
    check_size(width as u64, height as u64, ARRAY_PIXEL_BYTES).map(|()| (width, height))
}

fn from_array(array: &Array) -> Result<StoredDepth> {
    let size = sides(&array.shape)?;
    if matches!(array.element, Element::Bool | Element::U8 | Element::I8) {
        fail!(Input, "its values have 8 bits, too few for depth");
    }
    let are_integers = !matches!(array.element, Element::F16 | Element::F32 | Element::F64);
    Ok(StoredDepth { values: array.to_f32(), size, are_integers })
}

/// `WIDTH&HEIGHT&CHANNELS&`, and then its length.
fn colmap_header(start: &[u8]) -> Option<[u64; 4]> {
    let mut fields = start.split_inclusive(|&byte| byte == b'&');
    let fields = [fields.next()?, fields.next()?, fields.next()?];
    let [width, height, channels] = fields.map(|field| str::from_utf8(field.strip_suffix(b"&")?).ok()?.parse().ok());
    Some([width?, height?, channels?, fields.concat().len() as u64])
}

fn from_colmap(mut reader: impl BufRead, [width, height, channels, header]: [u64; 4]) -> Result<StoredDepth> {
    if channels != 1 {
        fail!(Input, "it has {channels} channels, as COLMAP's normal maps do; give those in depth_maps");
    }
    reader.consume(header as usize);
    from_array(&read_rest(reader, [width, height], Element::F32, 4)?)
}

/// The little-endian values that follow a header.
fn read_rest(reader: impl Read, [width, height]: [u64; 2], element: Element, element_bytes: u64) -> Result<Array> {
    check_size(width, height, ARRAY_PIXEL_BYTES)?;
    let (mut bytes, len) = (vec![], element_bytes * (width * height));
    if (reader.take(len).read_to_end(&mut bytes).or_kind(ErrorKind::Input)? as u64) < len {
        return Err(cut_short());
    }
    Ok(Array { shape: vec![height as usize, width as usize], element, bytes })
}

/// The width, the height and the largest value, each ended by white space or a comment.
fn pgm_header(reader: &mut impl BufRead) -> Option<[u64; 3]> {
    let mut in_comment = false;
    let mut text =
        reader.take(MAX_PGM_HEADER_BYTES).bytes().map_while(Result::ok).skip(PGM_MAGIC.len()).filter(|&byte| {
            in_comment = byte == b'#' || (in_comment && !matches!(byte, b'\n' | b'\r'));
            !in_comment
        });
    let mut number = || {
        let word = text.by_ref().skip_while(u8::is_ascii_whitespace).take_while(|byte| !byte.is_ascii_whitespace());
        word.map(char::from).collect::<String>().parse().ok()
    };
    Some([number()?, number()?, number()?])
}

/// The `image` crate would stretch the samples until the header's largest value is white.
fn read_pgm(mut reader: impl BufRead) -> Result<Array> {
    let Some([width, height, largest]) = pgm_header(&mut reader) else { fail!(Input, "its PGM header is damaged") };
    if !(256..=u16::MAX.into()).contains(&largest) {
        fail!(Input, "its values go up to {largest}; depth in a PGM file has 9 to 16 bits");
    }
    let mut array = read_rest(reader, [width, height], Element::U16, 2)?;
    array.bytes.chunks_mut(2).for_each(<[u8]>::reverse);
    Ok(array)
}

fn from_image(reader: ImageReader<impl BufRead + Seek>) -> Result<StoredDepth> {
    let too_coarse = || Err(Error::new(ErrorKind::Input, "it is an 8-bit picture, not depth").advise(FORMATS));
    match reader.format() {
        Some(ImageFormat::OpenExr) => {
            let image = exr::depth(reader.into_inner())?;
            let mut depth = StoredDepth::of_pixels(&image, 4, image.dimensions(), false)?;
            let is_background = |value: &&mut f32| **value >= BACKGROUND[0] || **value == BACKGROUND[1];
            depth.values.iter_mut().filter(is_background).for_each(|value| *value = 0.0);
            Ok(depth)
        }
        Some(ImageFormat::Tiff) => match tiff::Samples::read(reader.into_inner())? {
            samples if samples.white.is_some_and(|white| white < 256.0) => too_coarse(),
            tiff::Samples { values, channels, size, white, .. } => {
                StoredDepth::of_pixels(&values, channels, size.into(), white.is_some())
            }
        },
        Some(format) if format.reading_enabled() => {
            let decoder = reader.into_decoder().or_kind(ErrorKind::Input)?;
            let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
            if colour.bytes_per_pixel() == colour.channel_count() {
                return too_coarse();
            }
            check_size(width.into(), height.into(), 4 * u64::from(colour.bytes_per_pixel()))?;
            let image = DynamicImage::from_decoder(decoder).or_kind(ErrorKind::Input)?;
            let samples = image.as_bytes().as_chunks().0.iter().map(|&bytes| u16::from_ne_bytes(bytes).into());
            StoredDepth::of_pixels(&Vec::from_iter(samples), colour.channel_count().into(), (width, height), true)
        }
        _ => Err(Error::new(ErrorKind::Input, "it is not a depth map").advise(FORMATS)),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::ImageBuffer;

    use super::*;
    use crate::io::npy::tests::file;

    fn png(image: DynamicImage) -> Vec<u8> {
        let mut bytes = Cursor::new(vec![]);
        image.write_to(&mut bytes, ImageFormat::Png).unwrap();
        bytes.into_inner()
    }

    fn millimetres() -> Vec<u8> {
        png(DynamicImage::ImageLuma16(ImageBuffer::from_raw(2, 1, vec![0, 2000]).unwrap()))
    }

    const PGM: &[u8] = b"P5\n# 3 4\n2 1 4000\n\0\0\x07\xd0";

    fn read(bytes: &[u8], scale: Option<f32>) -> Result<Depth> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_depth(&file, scale)
    }

    #[test]
    fn each_format_has_its_own_default_scale() {
        let metres = [0.0f32, 2.0].map(f32::to_le_bytes).concat();
        for (bytes, scale) in [
            (millimetres(), None),
            (PGM.into(), None),
            ([&b"2&1&1&"[..], &metres].concat(), None),
            (file("<f4", "False", "1, 2", &metres), None),
            (file("<f4", "False", "1, 1, 1, 2", &metres), None),
            (file("<u2", "False", "1, 2", &[0, 0, 0xd0, 0x07]), None),
            (file("<u2", "False", "1, 2", &[0, 0, 4, 0]), Some(0.5)),
        ] {
            assert_eq!(read(&bytes, scale).unwrap(), Depth::new(vec![0.0, 2.0], 2, 1).unwrap());
        }
    }

    #[test]
    fn unusable_files_are_named_with_the_cause() {
        for (bytes, cause) in [
            (vec![], "not a depth map"),
            (png(DynamicImage::new_luma8(2, 2)), "8-bit"),
            (b"P5 1 1 255 x".into(), "up to 255"),
            (b"1&1&3&".into(), "normal maps"),
            (b"2&1&1&1234".into(), "cut short"),
            (PGM[..PGM.len() - 1].into(), "cut short"),
            (file("<f4", "False", "2, 2, 3", &[0; 48]), "[2, 2, 3]"),
            (file("<f4", "False", "0, 2", &[]), "2x0"),
            (file("<u2", "False", "20000, 20000", &[]), "limit"),
        ] {
            let error = read(&bytes, None).unwrap_err();
            assert!(error.file().is_some() && error.to_string().contains(cause), "{error}");
        }
    }
}
