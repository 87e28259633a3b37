//! What ffmpeg and its `showinfo` filter say about each frame.

use std::io::BufRead;

use super::colours::{Colours, Primaries, Transfer};
use super::deinterlace::Field;
use crate::error::{Error, ErrorKind, OrKind, Result};

/// Their decoders hold a frame back, and lose it at a change of size.
const LOSING_CODECS: [&str; 3] = ["(mpeg1video (", "(mpeg2video (", "(mpeg4 ("];
/// ffmpeg's `scale` filter takes these for BT.601, which they are nothing like.
const ODD_MATRICES: [&str; 5] = ["ycgco", "ictcp", "ipt-c2", "smpte2085", "chroma-derived"];

/// How one frame is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameFormat {
    /// The width and height, upright and with square pixels.
    pub size: [usize; 2],
    pub names_its_matrix: bool,
    pub colours: Colours,
    /// The earlier of its two fields, if it is interlaced.
    pub first_field: Option<Field>,
    pub is_b_frame: bool,
    /// How many frames ffmpeg gives before it.
    pub position: usize,
}

#[derive(Debug, Default)]
pub struct FrameLog {
    pub frames: Vec<FrameFormat>,
    has_losing_codec: bool,
}

impl FrameLog {
    /// Whether the frames, if they came in the order in which they are shown, are not all there.
    pub fn lacks_frames(&self) -> bool {
        self.has_losing_codec && self.frames.iter().any(|frame| frame.size != self.frames[0].size)
    }
}

fn unsupported(what: &str) -> Error {
    let error = Error::new(ErrorKind::Input, format_args!("its colours are in {what}, which is not supported"));
    error.advise("export it as SDR, HLG or HDR10 video, or give the frames as images")
}

/// ffmpeg's threads write into each other's lines, so this goes by single words, and by their starts.
pub fn parse(log: impl BufRead) -> Result<FrameLog> {
    let (mut frames, mut tells_colours, mut has_losing_codec) = (Vec::<FrameFormat>::new(), false, false);
    for line in log.split(b'\n') {
        let line = line.or_kind(ErrorKind::Input)?;
        let line = String::from_utf8_lossy(&line);
        // The other profiles hold ordinary SDR, HLG or PQ video.
        if line.contains("DOVI configuration record") && line.contains(" profile: 5,") {
            return Err(unsupported("Dolby Vision profile 5"));
        }
        has_losing_codec |= line.contains(" -> #") && LOSING_CODECS.iter().any(|codec| line.contains(codec));
        let starts_frame = line.contains(" pts_time:") && line.contains(" iskey:");
        if starts_frame {
            frames.push(FrameFormat { position: frames.len(), ..FrameFormat::default() });
        }
        let Some(frame) = frames.last_mut() else { continue };
        for (key, value) in line.split_ascii_whitespace().filter_map(|word| word.split_once(':')) {
            tells_colours |= key == "color_trc";
            let is = |name: &str| value.starts_with(name);
            match key {
                "s" if starts_frame => frame.size = size(value).unwrap_or(frame.size),
                "i" if starts_frame && is("T") => frame.first_field = Some(Field::Top),
                "i" if starts_frame && is("B") => frame.first_field = Some(Field::Bottom),
                "type" if starts_frame => frame.is_b_frame = is("B"),
                "color_space" if ODD_MATRICES.into_iter().any(is) => return Err(unsupported(value)),
                "color_space" => frame.names_its_matrix = !is("unknown") && !is("reserved"),
                "color_primaries" if is("bt709") => frame.colours.primaries = Some(Primaries::Bt709),
                "color_primaries" if is("bt2020") => frame.colours.primaries = Some(Primaries::Bt2020),
                "color_primaries" if is("smpte432") => frame.colours.primaries = Some(Primaries::DisplayP3),
                "color_trc" if is("arib-std-b67") => frame.colours.transfer = Transfer::Hlg,
                "color_trc" if is("smpte2084") => frame.colours.transfer = Transfer::Pq,
                _ => {}
            }
        }
    }
    if !frames.is_empty() && !tells_colours {
        let error = Error::new(ErrorKind::Input, "this ffmpeg does not tell what its colours mean");
        return Err(error.advise("install ffmpeg 4.1 or later"));
    }
    Ok(FrameLog { frames, has_losing_codec })
}

fn size(text: &str) -> Option<[usize; 2]> {
    let (width, height) = text.split_once('x')?;
    Some([width.parse().ok()?, height.parse().ok()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "\
        DOVI configuration record: version: 1.0, profile: 8, level: 4, rpu flag: 1\n\
        [Parsed_showinfo_2 @ 0x1] n:   0 pts: 0 pts_time:0 pos: 48 fmt:yuv420p sar:0/1 s:370x250 i:B iskey:1 type:I \n\
        [Parsed_showinfo_2 @ 0x1] color_range:tv color_space:unknown color_primaries:unknown color_trc:unknown\n  \
        Stream #0:0n:   0 pts: 1 pts_time:1 fmt:yuv420p10le cl:left sar:1/1 s:1080x1920 i:P iskey:1 type:I \n\
        color_range:tv color_space:bt2020nc: Video: rawvideo\n color_primaries:bt2020 color_trc:arib-std-b67, gray\n";

    #[test]
    fn each_frame_has_its_own_format_however_the_lines_are_mixed() {
        let first = FrameFormat { size: [370, 250], first_field: Some(Field::Bottom), ..FrameFormat::default() };
        let colours = Colours { transfer: Transfer::Hlg, primaries: Some(Primaries::Bt2020) };
        let second =
            FrameFormat { size: [1080, 1920], names_its_matrix: true, colours, position: 1, ..FrameFormat::default() };
        assert_eq!(parse(LOG.as_bytes()).unwrap().frames, [first, second]);
    }

    #[test]
    fn colours_that_would_come_out_wrong_are_refused() {
        for (log, cause) in [
            (LOG.replace("e: 8", "e: 5"), "Dolby Vision"),
            (LOG.replace("bt2020nc", "ictcp"), "ictcp"),
            (LOG.replace("color_", ""), "4.1"),
        ] {
            assert!(parse(log.as_bytes()).unwrap_err().to_string().contains(cause));
        }
    }
}
