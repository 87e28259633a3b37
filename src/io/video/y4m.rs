//! The text lines of a YUV4MPEG2 stream.

use std::io::{BufRead, Read};

use super::matrix::untagged_matrix;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::pixels::frame::{ColorRange, FrameLayout, PixelFormat};

pub const MAGIC: &[u8] = b"YUV4MPEG2 ";
pub const MAX_LINE: usize = 4096;
const CONVERT: &str = "ffmpeg -i VIDEO -pix_fmt yuv420p -f yuv4mpegpipe -";

/// What the first line says.
pub struct Y4mHeader {
    pub layout: FrameLayout,
    pub bits: u32,
    /// Whether a plane of alpha follows the three of colour.
    pub alpha: bool,
    pub frame_rate: Option<f64>,
}

/// Reads `word` and the rest of its line into `line`. It stops early, without waiting for a line's
/// end that may never come, where the input starts with anything else.
fn read_line(input: &mut impl BufRead, word: &[u8], line: &mut Vec<u8>) -> Result<()> {
    line.clear();
    input.take(word.len() as u64).read_until(b'\n', line).or_kind(ErrorKind::Input)?;
    if line == word {
        input.take((MAX_LINE - word.len()) as u64).read_until(b'\n', line).or_kind(ErrorKind::Input)?;
    }
    Ok(())
}

fn sampling(name: &str) -> Option<(PixelFormat, u32)> {
    let formats = [
        ("420", PixelFormat::I420),
        ("422", PixelFormat::I422),
        ("444", PixelFormat::I444),
        ("mono", PixelFormat::Gray),
    ];
    let (format, rest) = formats.iter().find_map(|&(start, format)| Some((format, name.strip_prefix(start)?)))?;
    match (format, rest) {
        (_, "") | (PixelFormat::I420, "jpeg" | "mpeg2" | "paldv") | (PixelFormat::I444, "alpha") => Some((format, 8)),
        _ => Some((format, rest.trim_start_matches('p').parse().ok().filter(|bits| (8..=16).contains(bits))?)),
    }
}

pub fn read_header(input: &mut impl BufRead, line: &mut Vec<u8>) -> Result<Y4mHeader> {
    read_line(input, MAGIC, line)?;
    match &line[..] {
        [] => fail!(Input, "it is empty: there is no Y4M header and no frame"),
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => {
            fail!(Input, "it is an MP4 file, not Y4M; pipe it through `{CONVERT}`")
        }
        _ if !line.starts_with(MAGIC) => {
            let error = Error::new(ErrorKind::Input, format_args!("it is not Y4M; pipe a video through `{CONVERT}`"));
            return Err(error.advise("give raw frames a `pixel_format` and a `frame_size`"));
        }
        [.., b'\n'] => {}
        _ => fail!(Input, "the Y4M header is cut short, or longer than {MAX_LINE} bytes"),
    }
    let text = String::from_utf8_lossy(&line[MAGIC.len()..]);
    let field = |tag: &str| text.split_ascii_whitespace().find_map(|field| field.strip_prefix(tag));
    let [Some(width), Some(height)] = ["W", "H"].map(|tag| field(tag)?.parse().ok()) else {
        fail!(Input, "the Y4M header gives no whole number for the width or the height");
    };
    let name = field("C").or(field("XYSCSS=")).unwrap_or("420").to_ascii_lowercase();
    let Some((format, bits)) = sampling(&name) else {
        fail!(Input, "Y4M with the sampling {name:?} is not supported; pipe it through `{CONVERT}`");
    };
    let layout = FrameLayout::new(width, height, format).matrix(untagged_matrix(width, height));
    let layout = match field("XCOLORRANGE=") {
        Some("FULL") => layout.range(ColorRange::Full),
        Some("LIMITED") => layout.range(ColorRange::Limited),
        _ => layout,
    };
    let ratio = field("F").and_then(|ratio| ratio.split_once(':'));
    let frame_rate =
        ratio.and_then(|(over, under)| Some(over.parse::<u32>().ok()? as f64 / under.parse::<u32>().ok()? as f64));
    // 0:0 is how the format says "unknown".
    Ok(Y4mHeader {
        layout,
        bits,
        alpha: name.ends_with("alpha"),
        frame_rate: frame_rate.filter(|rate| rate.is_normal()),
    })
}

/// Reads the line before frame `index`, and tells whether there is one.
pub fn read_marker(input: &mut impl BufRead, line: &mut Vec<u8>, index: u64) -> Result<bool> {
    read_line(input, b"FRAME", line)?;
    match &line[..] {
        [] => Ok(false),
        [b'F', b'R', b'A', b'M', b'E', .., b'\n'] => Ok(true),
        _ if b"FRAME".starts_with(line) => fail!(Input, "frame {index} is cut short in its FRAME line"),
        _ if MAGIC.starts_with(line) => fail!(Input, "a second Y4M stream starts at frame {index}; give one at a time"),
        _ => fail!(Input, "frame {index} has no FRAME line: the stream is damaged, or not of the size in its header"),
    }
}
