//! Guesses how raw frames were padded, from the length of a stream that they do not fill.

use crate::pixels::frame::{FrameLayout, PixelFormat};

/// The multiples to which cameras, codecs and GStreamer round strides and heights.
const STRIDE_UNITS: [usize; 8] = [4, 64, 32, 16, 128, 256, 8, 1];
const ROW_UNITS: [usize; 3] = [1, 2, 16];
const MOST_GUESSES: usize = 3;

/// Advice for a stream of `total` bytes that `layout` does not divide, if padding may be the cause.
pub fn advice(layout: FrameLayout, total: u64) -> Option<String> {
    let bare = FrameLayout::new(layout.width, layout.height, layout.format);
    let [first, chroma, _] = bare.planes().ok()?;
    let mut guesses = vec![];
    for (rows, unit) in ROW_UNITS.into_iter().flat_map(|rows| STRIDE_UNITS.map(|unit| (rows, unit))) {
        let (stride, rows) = (first.row_len.next_multiple_of(unit), layout.height.next_multiple_of(rows));
        let (mut padded, mut options) = (bare.stride(stride).rows(rows), format!("`stride` {stride}"));
        // GStreamer rounds each plane on its own.
        if (unit, layout.format) == (4, PixelFormat::I420) && !stride.is_multiple_of(8) {
            let chroma = chroma.row_len.next_multiple_of(unit);
            (padded, options) = (padded.chroma_stride(chroma), format!("{options},{chroma}"));
        }
        if rows != layout.height {
            options += &format!(" and `rows` {rows}");
        }
        if total.is_multiple_of(padded.frame_len().ok()? as u64) && !guesses.contains(&options) {
            guesses.push(options);
        }
    }
    guesses.truncate(MOST_GUESSES);
    if !guesses.is_empty() {
        return Some(format!("the stream's length fits padded rows: try {}", guesses.join(", or ")));
    }
    let may_be_padded = layout.stride.is_none() && !first.row_len.is_multiple_of(64);
    may_be_padded.then(|| "if the camera pads its rows, give their length as `stride`".into())
}
