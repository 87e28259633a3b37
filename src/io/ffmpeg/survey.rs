//! A first pass over a video, for the size and the tags of each frame. Any of them may change within it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::colours::{Colours, Primaries, Transfer};
use super::deinterlace::Field;
use super::process::{Process, SQUARE_PIXELS};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files::temporary::Temporary;
use crate::files::unwritable;

/// Nine hours at 30 frames a second. Their numbers have six digits.
const MAX_FRAMES: u64 = 1_000_000;
/// ffmpeg's `scale` filter takes these for BT.601, which they are nothing like.
const ODD_MATRICES: [&str; 5] = ["ycgco", "ictcp", "ipt-c2", "smpte2085", "chroma-derived"];

/// How one frame is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameFormat {
    /// The width and height, upright and with square pixels.
    pub size: [usize; 2],
    pub(super) names_its_matrix: bool,
    pub(super) colours: Colours,
    /// The earlier of its two fields, if it is interlaced.
    pub(super) first_field: Option<Field>,
}

/// The frames that can be read, and the error if that is not all of the video.
pub fn survey(video: &Path) -> (Vec<FrameFormat>, Option<Error>) {
    let (frames, fault) = frames_and_complaint(video).map_or_else(
        |error| (vec![], Some(error)),
        |(frames, said)| {
            let cause = match said {
                Some(said) if frames.is_empty() => Some(format!("ffmpeg cannot read it: {said}")),
                Some(said) => Some(format!("it is damaged, so frames may be missing or wrong; ffmpeg says: {said}")),
                None => frames.is_empty().then(|| "it has no frame".into()),
            };
            (frames, cause.map(|cause| Error::new(ErrorKind::Input, cause)))
        },
    );
    (frames, fault.map(|error| error.in_file(video)))
}

fn frames_and_complaint(video: &Path) -> Result<(Vec<FrameFormat>, Option<String>)> {
    let scratch = std::env::temp_dir();
    let folder = Temporary::folder_in(&scratch).map_err(|cause| unwritable(&scratch, cause).within(video))?;
    let log = folder.path().join("ffmpeg.log");
    // Each frame becomes one byte. Its side data would fill the log.
    let filters = format!("{SQUARE_PIXELS}:flags=neighbor,sidedata=delete,showinfo,scale=1:1:flags=neighbor");
    let mut process = Process::start(video, &filters, "gray", Some(&log))?;
    let count = io::copy(&mut (&mut process.output).take(MAX_FRAMES + 1), &mut io::sink()).or_kind(ErrorKind::Input)?;
    if count > MAX_FRAMES {
        fail!(Input, "it has more than {MAX_FRAMES} frames");
    }
    let said = process.complaint().or_kind(ErrorKind::Input)?;
    if count == 0 {
        return Ok((vec![], said));
    }
    let frames = parse_log(BufReader::new(File::open(&log).or_kind_at(ErrorKind::Input, &log)?))?;
    if frames.len() as u64 != count {
        fail!(Input, "ffmpeg gave {count} frames, but its log in {} describes {}", scratch.display(), frames.len());
    }
    Ok((frames, said))
}

fn unsupported(what: &str) -> Error {
    let error = Error::new(ErrorKind::Input, format_args!("its colours are in {what}, which is not supported"));
    error.advise("export it as SDR, HLG or HDR10 video, or give the frames as images")
}

/// Reads what the `showinfo` filter says. ffmpeg's threads write into each other's lines, so this goes by single words,
/// and by their starts.
fn parse_log(log: impl BufRead) -> Result<Vec<FrameFormat>> {
    let (mut frames, mut tells_colours) = (Vec::<FrameFormat>::new(), false);
    for line in log.split(b'\n') {
        let line = line.or_kind(ErrorKind::Input)?;
        let line = String::from_utf8_lossy(&line);
        // The other profiles hold ordinary SDR, HLG or PQ video.
        if line.contains("DOVI configuration record") && line.contains(" profile: 5,") {
            return Err(unsupported("Dolby Vision profile 5"));
        }
        let starts_frame = line.contains(" pts_time:") && line.contains(" iskey:");
        if starts_frame {
            frames.push(FrameFormat::default());
        }
        let Some(frame) = frames.last_mut() else { continue };
        for (key, value) in line.split_ascii_whitespace().filter_map(|word| word.split_once(':')) {
            tells_colours |= key == "color_trc";
            let is = |name: &str| value.starts_with(name);
            match key {
                "s" if starts_frame => frame.size = size(value).unwrap_or(frame.size),
                "i" if starts_frame && is("T") => frame.first_field = Some(Field::Top),
                "i" if starts_frame && is("B") => frame.first_field = Some(Field::Bottom),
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
    Ok(frames)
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
        let second = FrameFormat { size: [1080, 1920], names_its_matrix: true, colours, first_field: None };
        assert_eq!(parse_log(LOG.as_bytes()).unwrap(), [first, second]);
    }

    #[test]
    fn colours_that_would_come_out_wrong_are_refused() {
        for (log, cause) in [
            (LOG.replace("e: 8", "e: 5"), "Dolby Vision"),
            (LOG.replace("bt2020nc", "ictcp"), "ictcp"),
            (LOG.replace("color_", ""), "4.1"),
        ] {
            assert!(parse_log(log.as_bytes()).unwrap_err().to_string().contains(cause));
        }
    }
}
