//! Writes PNG files of 8-bit samples.

use std::path::Path;

use image::DynamicImage;
use png::ColorType;
use png::chunk::IDAT;

use super::deflate::Deflater;
use crate::error::Result;
use crate::files::write_whole;

const CHUNK_BYTES: usize = 1 << 17;
/// Each byte less the one above it. In an enlarged map, most of these are zero.
const UP_FILTER: u8 = 2;

/// The fast way, for maps. `produce` hands over every row, from the top, which saves holding them all.
pub fn write_rows(
    path: &Path,
    [width, height]: [usize; 2],
    colour: ColorType,
    produce: impl FnOnce(&mut dyn FnMut(&[u8])),
) -> Result<()> {
    write_whole(path, |writer| {
        let mut encoder = png::Encoder::new(writer, width as u32, height as u32);
        encoder.set_color(colour);
        let (mut file, mut deflater, mut written) = (encoder.write_header()?, Deflater::new(), Ok(()));
        let (mut above, mut filtered) =
            (vec![0; width * colour.samples()], vec![UP_FILTER; 1 + width * colour.samples()]);
        produce(&mut |row| {
            subtract(row, &mut above, &mut filtered[1..]);
            deflater.write(&filtered);
            if deflater.ready() >= CHUNK_BYTES {
                let piece = deflater.take();
                if written.is_ok() {
                    written = file.write_chunk(IDAT, piece);
                }
            }
        });
        written?;
        deflater.finish();
        file.write_chunk(IDAT, deflater.take())?;
        Ok(file.finish()?)
    })
}

/// Out of line, the compiler knows that the slices do not overlap, and vectorises the loop.
#[inline(never)]
fn subtract(row: &[u8], above: &mut [u8], out: &mut [u8]) {
    for ((out, above), &byte) in out.iter_mut().zip(above).zip(row) {
        *out = byte.wrapping_sub(std::mem::replace(above, byte));
    }
}

/// For an image that is held whole. This takes twice as long, and a photo ends up a third smaller.
pub fn write_png(path: &Path, pixels: &[u8], width: usize, height: usize, colour: ColorType) -> Result<()> {
    write_whole(path, |writer| {
        let mut encoder = png::Encoder::new(writer, width as u32, height as u32);
        encoder.set_color(colour);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Paeth);
        let mut file = encoder.write_header()?;
        file.write_image_data(pixels)?;
        Ok(file.finish()?)
    })
}

/// [`write_png`] for an image of 8-bit grey, RGB or RGBA.
pub fn write_picture(path: &Path, picture: &DynamicImage) -> Result<()> {
    let colour = match picture.color().channel_count() {
        1 => ColorType::Grayscale,
        3 => ColorType::Rgb,
        _ => ColorType::Rgba,
    };
    write_png(path, picture.as_bytes(), picture.width() as usize, picture.height() as usize, colour)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `png` crate's decoder refuses an incomplete code and a wrong checksum.
    fn read_back(pixels: &[u8], width: usize, height: usize, colour: ColorType) -> (Vec<u8>, usize) {
        let folder = tempfile::tempdir().unwrap();
        let rows = pixels.chunks(width * colour.samples());
        write_rows(&folder.path().join("a.png"), [width, height], colour, |write| rows.for_each(write)).unwrap();
        let file = std::fs::read(folder.path().join("a.png")).unwrap();
        let mut options = png::DecodeOptions::default();
        options.set_ignore_adler32(false);
        let mut reader = png::Decoder::new_with_options(std::io::Cursor::new(&file), options).read_info().unwrap();
        let mut decoded = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut decoded).unwrap();
        reader.finish().unwrap();
        (decoded, file.len())
    }

    #[test]
    fn flat_sparse_and_noisy_images_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for case in 0..200 {
            let colour = rng.choice([ColorType::Grayscale, ColorType::Rgb, ColorType::Rgba]).unwrap();
            let (width, height) = (rng.usize(1..700), if case % 20 == 0 { 300 } else { rng.usize(1..6) });
            let rarity = rng.choice([1, 2, 8, 50, 1000]).unwrap();
            let byte = |_| if rng.u32(..rarity) == 0 { rng.u8(..) } else { 0 };
            let pixels: Vec<u8> = (0..width * height * colour.samples()).map(byte).collect();
            assert!(read_back(&pixels, width, height, colour).0 == pixels, "case {case}");
        }
    }

    #[test]
    fn runs_of_every_length_read_back_and_are_short() {
        let pixels: Vec<u8> = (0..600).flat_map(|zeros| std::iter::repeat_n(0, zeros).chain([1])).collect();
        let (decoded, len) = read_back(&pixels, pixels.len(), 1, ColorType::Grayscale);
        assert!(decoded == pixels && len < pixels.len() / 50, "{len}");
    }

    #[test]
    fn the_longest_codes_have_room() {
        assert!(read_back(&[128; 50_001], 50_001, 1, ColorType::Grayscale).0 == [128; 50_001]);
    }
}
