//! Reads depth maps.

use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use image::{ColorType, DynamicImage, ImageDecoder, ImageReader};

use super::npy::{self, Array, Element};
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::pixels::geometry::Depth;

const MAX_PIXELS: u64 = 150_000_000;
/// The largest map as `f64`, and its header.
const MAX_BYTES: u64 = 1200 << 20;
/// Whole numbers are millimetres, for cameras placed in metres.
const INTEGER_SCALE: f32 = 0.001;
const PGM_MAGIC: &[u8] = b"P5";
const MAX_PGM_HEADER_BYTES: u64 = 1 << 16;

/// Reads a `.npy` file, or a 16-bit grey PNG, TIFF or PGM, of up to 150 megapixels. Its values are
/// multiplied by `scale`: by default 1 for floats and 0.001 for integers.
pub fn read_depth(path: impl AsRef<Path>, scale: Option<f32>) -> Result<Depth> {
    if let Some(scale) = scale.filter(|scale| !(scale.is_finite() && *scale > 0.0)) {
        fail!(Usage, "the depth scale is {scale}; it must be a positive number");
    }
    let path = path.as_ref();
    let attempt = || {
        let mut reader = BufReader::new(files::open(path).or_kind(ErrorKind::Input)?.0);
        match reader.fill_buf().or_kind(ErrorKind::Input)? {
            start if start.starts_with(npy::MAGIC) => {
                npy::declared_shape(start).as_deref().map(sides).transpose()?;
                from_array(&npy::read(path, MAX_BYTES)?, scale)
            }
            start if start.starts_with(PGM_MAGIC) => from_array(&read_pgm(reader)?, scale),
            _ => from_image(reader, scale),
        }
    };
    attempt().map_err(|error| error.in_file(path))
}

fn check_size(width: u64, height: u64) -> Result<()> {
    if width.saturating_mul(height) > MAX_PIXELS {
        fail!(Input, "it is {width}x{height}; a depth map has at most {MAX_PIXELS} pixels");
    }
    Ok(())
}

/// The width and height of an array that can be a depth map.
fn sides(shape: &[usize]) -> Result<(usize, usize)> {
    let ([height, width] | [1, height, width] | [height, width, 1] | [1, 1, height, width] | [1, height, width, 1]) =
        *shape
    else {
        fail!(Input, "its shape is {shape:?}; a depth map is height by width")
    };
    check_size(width as u64, height as u64).map(|()| (width, height))
}

fn from_array(array: &Array, scale: Option<f32>) -> Result<Depth> {
    let (width, height) = sides(&array.shape)?;
    let scale = match array.element {
        Element::Bool | Element::U8 | Element::I8 => fail!(Input, "its values have 8 bits, too few for depth"),
        Element::F16 | Element::F32 | Element::F64 => scale.unwrap_or(1.0),
        _ => scale.unwrap_or(INTEGER_SCALE),
    };
    Depth::new(array.to_f32().into_iter().map(|value| value * scale).collect(), width, height)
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
    check_size(width, height)?;
    let (mut bytes, len) = (vec![], 2 * (width * height));
    if (reader.take(len).read_to_end(&mut bytes).or_kind(ErrorKind::Input)? as u64) < len {
        fail!(Input, "it is cut short: the file ends before the image does");
    }
    bytes.chunks_mut(2).for_each(<[u8]>::reverse);
    Ok(Array { shape: vec![height as usize, width as usize], element: Element::U16, bytes })
}

fn from_image(reader: impl BufRead + Seek, scale: Option<f32>) -> Result<Depth> {
    let reader = ImageReader::new(reader).with_guessed_format().or_kind(ErrorKind::Input)?;
    if reader.format().is_none_or(|format| !format.reading_enabled()) {
        fail!(Input, "it is not a depth map; give a .npy file or a 16-bit grey PNG");
    }
    let decoder = reader.into_decoder().or_kind(ErrorKind::Input)?;
    let (width, height) = decoder.dimensions();
    check_size(width.into(), height.into())?;
    if decoder.color_type() != ColorType::L16 {
        fail!(Input, "it is a colour or 8-bit picture, not depth; give a .npy file or a 16-bit grey PNG");
    }
    let image = DynamicImage::from_decoder(decoder).or_kind(ErrorKind::Input)?.into_luma16();
    let scale = scale.unwrap_or(INTEGER_SCALE);
    Depth::new(image.iter().map(|&value| f32::from(value) * scale).collect(), width as usize, height as usize)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::{ImageBuffer, ImageFormat};

    use super::*;
    use crate::io::mutations::mutations;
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
            (PGM[..PGM.len() - 1].into(), "cut short"),
            (file("<f4", "False", "2, 2, 3", &[0; 48]), "[2, 2, 3]"),
            (file("<f4", "False", "0, 2", &[]), "0 values"),
            (file("<u2", "False", "20000, 20000", &[]), "at most"),
        ] {
            let error = read(&bytes, None).unwrap_err();
            assert!(error.file().is_some() && error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn a_mutated_file_is_refused_or_has_whole_rows() {
        let (image, array) = (millimetres(), file("<f4", "False", "2, 3", &[1; 24]));
        let images = mutations(&image).map(|bytes| from_image(Cursor::new(bytes), None));
        let arrays = mutations(&array).map(|bytes| from_array(&npy::parse(bytes)?, None));
        let pgms = mutations(PGM).map(|bytes| from_array(&read_pgm(&bytes[..])?, None));
        let read = images.chain(arrays).chain(pgms).flatten();
        assert!(read.map(|depth| assert_eq!(depth.width() * depth.height(), depth.values().len())).count() > 0);
    }
}
