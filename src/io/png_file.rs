//! Writes PNG files of 8-bit samples.

use std::io::Write;
use std::path::Path;

use image::DynamicImage;
use png::{ColorType, Filter};

use crate::error::Result;
use crate::files::write_whole;

const CHUNK_BYTES: usize = 1 << 17;

fn encoder(
    writer: &mut dyn Write,
    [width, height]: [usize; 2],
    colour: ColorType,
    filter: Filter,
) -> png::Encoder<'_, &mut dyn Write> {
    let mut encoder = png::Encoder::new(writer, width as u32, height as u32);
    encoder.set_color(colour);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(filter);
    encoder
}

/// For maps. `produce` hands over every row, from the top, which saves holding them all.
pub fn write_rows(
    path: &Path,
    size: [usize; 2],
    colour: ColorType,
    produce: impl FnOnce(&mut dyn FnMut(&[u8])),
) -> Result<()> {
    write_whole(path, |writer| {
        // In an enlarged map, most bytes equal the one above.
        let mut file = encoder(writer, size, colour, Filter::Up).write_header()?;
        let (mut rows, mut written) = (file.stream_writer_with_size(CHUNK_BYTES)?, Ok(()));
        produce(&mut |row| {
            if written.is_ok() {
                written = rows.write_all(row);
            }
        });
        written?;
        rows.finish()?;
        Ok(file.finish()?)
    })
}

/// For a photo that is held whole.
pub fn write_png(path: &Path, pixels: &[u8], width: usize, height: usize, colour: ColorType) -> Result<()> {
    write_whole(path, |writer| {
        let mut file = encoder(writer, [width, height], colour, Filter::Paeth).write_header()?;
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
