//! Reads uncompressed video, a frame at a time.

mod matrix;
mod padding;
mod y4m;

use std::io::{self, BufReader, Read};

use priqa_kernels::simd::Level;
use priqa_kernels::ycbcr::narrow;

pub(super) use self::matrix::untagged_matrix;
use super::png_file::write_png;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::io::memory;
use crate::pixels::frame::{Frame, FrameLayout};

/// Twice what 8K takes at four bytes a pixel.
const MAX_FRAME_BYTES: usize = 256 << 20;
/// Deep samples are narrowed in pieces that stay in the cache.
const PIECE: usize = 64 << 10;

/// Frames from a Y4M stream, or raw ones back to back, of up to 256 MiB each. Once the caller's
/// buffer has a frame's length, reading allocates nothing.
///
/// ```
/// use priqa::Frame;
/// use priqa::io::VideoReader;
///
/// let mut video = VideoReader::y4m(&b"YUV4MPEG2 W2 H2 F25:1 Cmono\nFRAME\nabcd"[..])?;
/// let mut bytes = vec![];
/// while video.read(&mut bytes)? {
///     assert_eq!(Frame::with_layout(&bytes, video.layout())?.width(), 2);
/// }
/// # Ok::<(), priqa::Error>(())
/// ```
pub struct VideoReader<R> {
    input: BufReader<R>,
    layout: FrameLayout,
    frame_len: usize,
    frame_rate: Option<f64>,
    bits: u32,
    /// Room for a line of Y4M, or `None` for raw frames.
    line: Option<Vec<u8>>,
    piece: Vec<u8>,
    frames_read: u64,
}

/// Reads until `buffer` is full or the input ends, and returns the number of bytes read.
fn fill(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

impl<R: Read> VideoReader<R> {
    /// For raw frames of one layout.
    pub fn raw(input: R, layout: FrameLayout) -> Result<Self> {
        VideoReader::new(BufReader::new(input), layout)
    }

    /// Reads the header of a Y4M stream: 4:2:0, 4:2:2, 4:4:4 or grey, of 8 to 16 bits. Samples are
    /// rounded to 8 bits as they are read.
    pub fn y4m(input: R) -> Result<Self> {
        let (mut input, mut line) = (BufReader::new(input), Vec::with_capacity(y4m::MAX_LINE));
        let y4m::Y4mHeader { layout, bits, alpha, frame_rate } = y4m::read_header(&mut input, &mut line)?;
        let reader = VideoReader::new(input, layout)?;
        let frame_len = reader.frame_len + usize::from(alpha) * layout.width * layout.height;
        let piece = vec![0; if bits > 8 { PIECE } else { 0 }];
        Ok(VideoReader { frame_len, frame_rate, bits, line: Some(line), piece, ..reader })
    }

    fn new(input: BufReader<R>, layout: FrameLayout) -> Result<Self> {
        let frame_len = layout.frame_len()?;
        if frame_len > MAX_FRAME_BYTES {
            fail!(Input, "a frame takes {frame_len} bytes; the most is {} MiB", MAX_FRAME_BYTES >> 20);
        }
        Ok(VideoReader {
            input,
            layout,
            frame_len,
            frame_rate: None,
            bits: 8,
            line: None,
            piece: vec![],
            frames_read: 0,
        })
    }

    /// The layout of what [`Self::read`] delivers. Y4M names no matrix, so there it is the one that players
    /// assume: BT.709 if the longer side is 1280 or more, or the shorter more than 576, and otherwise BT.601.
    pub fn layout(&self) -> FrameLayout {
        self.layout
    }

    /// Frames a second, if the stream says.
    pub(crate) fn frame_rate(&self) -> Option<f64> {
        self.frame_rate
    }

    /// Replaces `bytes` with the next frame's, or returns `false` at the end. A frame cut short is an error.
    pub fn read(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        let index = self.frames_read;
        let advice = self.short_rows_advice();
        if let Some(line) = &mut self.line
            && !y4m::read_marker(&mut self.input, line, index).map_err(|error| error.advise_if_any(advice))?
        {
            return Ok(false);
        }
        if bytes.len() != self.frame_len {
            if !memory::promise(self.frame_len as u64) {
                fail!(Input, "the {} MiB of memory for a frame are not available", self.frame_len >> 20);
            }
            // The system backs fresh zeros only as they are overwritten, so a false header costs no memory.
            *bytes = vec![0; self.frame_len];
        }
        let (stored, read) = match self.bits {
            8 => (self.frame_len, fill(&mut self.input, bytes)),
            _ => (2 * self.frame_len, self.fill_narrowed(bytes)),
        };
        let (read, raw) = (read.or_kind(ErrorKind::Input)?, self.line.is_none());
        if raw && index == 0 && bytes[..read].starts_with(y4m::MAGIC) {
            let error = Error::new(ErrorKind::Input, "it is Y4M, not raw frames");
            return Err(error.advise("leave out `pixel_format` and `frame_size`"));
        }
        if read == stored {
            self.frames_read += 1;
        } else if read > 0 || !raw {
            let error =
                Error::new(ErrorKind::Input, format_args!("frame {index} is cut short: {read} of {stored} bytes"));
            let advice = match raw {
                true => padding::advice(self.layout, index * stored as u64 + read as u64),
                false => advice.map(String::from),
            };
            return Err(error.advise_if_any(advice));
        }
        Ok(read > 0)
    }

    /// ffmpeg 5.1 leaves a byte out of each chroma row of such frames.
    fn short_rows_advice(&self) -> Option<&'static str> {
        let affected = self.bits > 8 && self.layout.width % 2 == 1;
        affected.then_some("some versions of ffmpeg damage deep Y4M of odd width: add -pix_fmt yuv420p")
    }

    fn fill_narrowed(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut total = 0;
        for out in bytes.chunks_mut(PIECE / 2) {
            let piece = &mut self.piece[..2 * out.len()];
            let read = fill(&mut self.input, piece)?;
            total += read;
            if read < piece.len() {
                break;
            }
            narrow(Level::chosen(), piece, self.bits, out);
        }
        Ok(total)
    }
}

impl<R> std::fmt::Debug for VideoReader<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "VideoReader({:?})", self.layout)
    }
}

/// Writes a frame as an RGB PNG, to serve as a reference.
pub fn write_frame_png(path: impl AsRef<std::path::Path>, frame: Frame) -> Result<()> {
    write_png(path.as_ref(), &frame.to_rgb(), frame.width(), frame.height(), png::ColorType::Rgb)
}

#[cfg(test)]
mod tests;
