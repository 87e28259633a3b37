//! A first pass over a video, for the size and the tags of each frame. Any of them may change within it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use super::frame_log::{self, FrameFormat, FrameLog};
use super::process::{Order, Process, SQUARE_PIXELS};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files::temporary::Temporary;
use crate::files::unwritable;

/// Nine hours at 30 frames a second. Their numbers have six digits.
const MAX_FRAMES: u64 = 1_000_000;

/// The frames of a video that can be read.
#[derive(Default)]
pub struct Survey {
    /// In the order in which they are shown.
    pub(super) frames: Vec<FrameFormat>,
    /// What to ask of ffmpeg, so that it gives them all.
    pub(super) order: Order,
}

impl Survey {
    /// The error comes if these are not all of the video.
    pub fn of(video: &Path) -> (Survey, Option<Error>) {
        let (survey, said) = match Survey::with_complaint(video) {
            Ok(outcome) => outcome,
            Err(error) => return (Survey::default(), Some(error.in_file(video))),
        };
        let cause = match said {
            Some(said) if survey.frames.is_empty() => Some(format!("ffmpeg cannot read it: {said}")),
            Some(said) => Some(format!("it is damaged, so frames may be missing or wrong; ffmpeg says: {said}")),
            None => survey.frames.is_empty().then(|| "it has no frame".into()),
        };
        (survey, cause.map(|cause| Error::at(ErrorKind::Input, video, cause)))
    }

    fn with_complaint(video: &Path) -> Result<(Survey, Option<String>)> {
        let (log, said) = pass(video, Order::Shown)?;
        if !log.lacks_frames() {
            return Ok((Survey { frames: log.frames, order: Order::Shown }, said));
        }
        let mut frames = pass(video, Order::Coded)?.0.frames;
        for group in frames.chunk_by_mut(|_, next| next.is_b_frame) {
            group.rotate_left(1);
        }
        Ok((Survey { frames, order: Order::Coded }, said))
    }

    /// Each frame's width and height, upright and with square pixels.
    pub fn sizes(&self) -> impl Iterator<Item = [usize; 2]> {
        self.frames.iter().map(|frame| frame.size)
    }
}

/// What ffmpeg says of the frames, and its first complaint.
fn pass(video: &Path, order: Order) -> Result<(FrameLog, Option<String>)> {
    let scratch = std::env::temp_dir();
    let folder = Temporary::folder_in(&scratch).map_err(|cause| unwritable(&scratch, cause).within(video))?;
    let log = folder.path().join("ffmpeg.log");
    // Each frame becomes one byte. Its side data would fill the log.
    let filters = format!("{SQUARE_PIXELS}:flags=neighbor,sidedata=delete,showinfo,scale=1:1:flags=neighbor");
    let mut process = Process::start(video, order, &filters, "gray", Some(&log))?;
    let count = io::copy(&mut (&mut process.output).take(MAX_FRAMES + 1), &mut io::sink()).or_kind(ErrorKind::Input)?;
    if count > MAX_FRAMES {
        fail!(Input, "it has more than {MAX_FRAMES} frames");
    }
    let said = process.complaint().or_kind(ErrorKind::Input)?;
    if count == 0 {
        return Ok((FrameLog::default(), said));
    }
    let described = frame_log::parse(BufReader::new(File::open(&log).or_kind_at(ErrorKind::Input, &log)?))?;
    let len = described.frames.len();
    if len as u64 != count {
        fail!(Input, "ffmpeg gave {count} frames, but its log in {} describes {len}", scratch.display());
    }
    Ok((described, said))
}
