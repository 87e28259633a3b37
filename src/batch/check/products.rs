//! The report and the data set of a check.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use image::GrayImage;
use serde_json::json;

use super::frames::{Frames, preview_file};
use super::judging::Judged;
use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::export::destination::PossibleView;
use crate::batch::export::views::{Chosen, ChosenView};
use crate::batch::input::files::InputFiles;
use crate::batch::input::frames::FrameReader;
use crate::batch::pool;
use crate::batch::report::{self, Report};
use crate::batch::row::Row;
use crate::batch::settings::Settings;
use crate::batch::spelling::path_of;
use crate::batch::task::Task;
use crate::error::Error;
use crate::io::write_frame_png;
use crate::stages::capture::subject::CELL_SIDE;
use crate::stages::regions::fill::around;

pub fn write_report(
    file: &Path,
    rows: &[Row],
    frames: &Frames,
    settings: &Settings,
    threads: usize,
    listener: &mut Listener,
) -> Result<(), Halt> {
    let of_video = rows.iter().filter(|row| row.frame.is_some());
    let previews =
        HashMap::<_, _>::from_iter(of_video.map(|row| (&*row.query, preview_file(frames.scratch.path(), row.index))));
    let file_of = |name: &str| previews.get(name).cloned().unwrap_or_else(|| path_of(name));
    let report = Report {
        rows,
        settings,
        version: env!("CARGO_PKG_VERSION"),
        allow_copies: true,
        pictures: &|row| (file_of(&row.query), None),
        photo: &file_of,
        findings: json!({ "is_check": true }),
        threads,
    };
    report::write(file, &report, listener)
}

/// Its own name in the data set, and the file that it has or would have.
pub fn possible_view(task: &Task) -> PossibleView {
    PossibleView::of_photo(if task.frame.is_some() { &task.relative } else { &task.query })
}

/// Black over the intruders, and a cell around them.
fn intruder_mask(judged: &Judged) -> Option<GrayImage> {
    let mut mask = GrayImage::from_pixel(CELL_SIDE as u32, CELL_SIDE as u32, [255].into());
    let cells = judged.verdict.intruders.iter().flatten().flat_map(|&cell| around(cell, CELL_SIDE));
    cells.for_each(|cell| mask[((cell % CELL_SIDE) as u32, (cell / CELL_SIDE) as u32)].0 = [0]);
    (!judged.verdict.intruders.is_empty()).then_some(mask)
}

/// The kept frames. Those of a video are decoded again, into the temporary folder.
pub fn chosen<'a>(
    (tasks, rows, judged): (&[Task], &[Row], &[Option<Judged>]),
    frames: &'a Frames,
    inputs: &'a InputFiles,
    listener: &mut Listener,
) -> Result<Chosen<'a>, Halt> {
    let kept = Vec::from_iter(tasks.iter().filter(|task| rows[task.index].keep == Some(true)));
    let files: Vec<PathBuf> =
        pool::map(&mut [FrameReader::default()], &kept, Phase::Export, listener, |video, task| {
            let Some((image, frame)) = video.read(task).zip(task.frame.as_ref()) else { return Ok(task.query.clone()) };
            let file = frames.scratch.path().join(&task.relative);
            write_frame_png(&file, image?.frame()).and_then(|()| frame.video.check()).map(|()| file)
        })?;
    let mut chosen = Chosen::default();
    for (task, file) in kept.into_iter().zip(files) {
        let frame = frames.get(task.index);
        if let Some(Err(fault)) = &frame.camera {
            chosen.faults.push(Error::clone(fault));
            continue;
        }
        chosen.views.push(ChosenView {
            file,
            name: possible_view(task).name,
            is_real: true,
            mask: None,
            intruders: judged[task.index].as_ref().and_then(intruder_mask),
            view: inputs.view_of(task),
            is_cropped: false,
            digest: frame.seen.as_ref().and_then(|seen| seen.digest()),
        });
    }
    let unread = tasks.iter().filter(|task| frames.each[task.index].is_err());
    chosen.failed.extend(unread.map(|task| (task.query.clone(), possible_view(task).name)));
    Ok(chosen)
}
