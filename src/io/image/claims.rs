//! The lengths that a file claims for its parts. The TIFF and WebP decoders allocate them before they read.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use image::ImageFormat;

/// A false length below this costs little, and may be in metadata that does not matter.
const HARMLESS: u64 = 1 << 16;

fn number(reader: &mut impl Read, size: usize, is_big_endian: bool) -> io::Result<u64> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes[..size])?;
    if is_big_endian {
        bytes[..size].reverse();
    }
    Ok(u64::from_le_bytes(bytes))
}

/// Whether a tag of the first directory has more than `most` values.
fn tiff_exceeds(reader: &mut BufReader<impl Read + Seek>, most: u64) -> io::Result<bool> {
    let is_big_endian = number(reader, 2, false)? == u64::from(u16::from_le_bytes(*b"MM"));
    let (count_size, size) = if number(reader, 2, is_big_endian)? == 43 { (8, 8) } else { (2, 4) };
    reader.seek(SeekFrom::Start(size as u64))?;
    let directory = number(reader, size, is_big_endian)?;
    reader.seek(SeekFrom::Start(directory))?;
    for _ in 0..number(reader, count_size, is_big_endian)? {
        reader.seek_relative(4)?;
        if number(reader, size, is_big_endian)? > most {
            return Ok(true);
        }
        reader.seek_relative(size as i64)?;
    }
    Ok(false)
}

/// Whether a chunk has more than `most` bytes.
fn webp_exceeds(reader: &mut BufReader<impl Read + Seek>, most: u64) -> io::Result<bool> {
    reader.seek(SeekFrom::Start(4))?;
    let (end, mut at) = (8 + number(reader, 4, false)?, 12);
    reader.seek_relative(4)?;
    while at < end {
        reader.seek_relative(4)?;
        let len = number(reader, 4, false)?.next_multiple_of(2);
        if len > most {
            return Ok(true);
        }
        reader.seek_relative(len as i64)?;
        at += 8 + len;
    }
    Ok(false)
}

/// Whether a part claims to be longer than the whole file of `len` bytes. `reader` starts and ends at its beginning.
pub fn exceed_the_file(reader: &mut BufReader<impl Read + Seek>, format: ImageFormat, len: u64) -> io::Result<bool> {
    let exceeds = match format {
        ImageFormat::Tiff => tiff_exceeds(reader, len.max(HARMLESS)),
        ImageFormat::WebP => webp_exceeds(reader, len.max(HARMLESS)),
        _ => return Ok(false),
    };
    // The decoder says better what else is wrong.
    reader.rewind().map(|()| exceeds.unwrap_or(false))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn only_a_length_past_the_file_counts() {
        for (count, expected) in [(60_000_000u32, true), (900, false)] {
            let [little, big] = [count.to_le_bytes(), count.to_be_bytes()];
            for (format, parts) in [
                (ImageFormat::Tiff, [&b"II*\0\x08\0\0\0\x01\0tagT"[..], &little, b"here"]),
                (
                    ImageFormat::Tiff,
                    [b"MM\0+\0\x08\0\0\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\0\x01tagT\0\0\0\0", &big, b"its data"],
                ),
                (ImageFormat::WebP, [b"RIFF\xff\0\0\0WEBPVP8X\x01\0\0\0a\0EXIF", &little, b""]),
            ] {
                let mut reader = BufReader::new(Cursor::new(parts.concat()));
                assert_eq!(exceed_the_file(&mut reader, format, 40).unwrap(), expected, "{parts:?}");
            }
        }
    }
}
