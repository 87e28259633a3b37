//! Checks a capture before training: names each frame's faults, and exports the frames to keep.

mod frames;
pub mod job;
mod judging;
mod keeping;
mod products;
mod rows;
mod witnesses;

use std::ops::ControlFlow;

use self::frames::Frames;
use self::job::Check;
use crate::batch::events::{Event, Halt, Listener};
use crate::batch::export::material::Material;
use crate::batch::finish::{ExportPlan, ProductPlaces};
use crate::batch::input::files::InputFiles;
use crate::batch::preset::MaskUse;
use crate::batch::row::Row;
use crate::batch::settings::Settings;
use crate::batch::store::{disk, survey};
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};

/// The frames and the files that go with them. It fails if the run would write over one.
fn inputs_of(job: &Check) -> Result<(Vec<Task>, InputFiles)> {
    job.check()?;
    let own = survey::own_folders(&[], job.export.as_deref());
    let (tasks, warnings) = frames::list(job, &own)?;
    let photos =
        tasks.iter().filter(|task| task.frame.is_none() && task.fault.is_none()).map(|task| task.query.clone());
    let mut inputs = InputFiles::new(&Settings { references: photos.collect(), ..job.settings() }, &own, &tasks)?;
    inputs.warnings.extend(warnings);
    let written = Vec::from_iter(job.products().paths().cloned());
    disk::protect(inputs.all_files(&tasks).chain([job.capture.clone()]), &written)?;
    Ok((tasks, inputs))
}

/// Fails if no frame could be read, or cameras were given and none fits its frame.
fn check_frames(frames: &Frames) -> Result<()> {
    if let Some(Err(first)) = frames.each.first().filter(|_| frames.readable().next().is_none()) {
        return Err(first.clone().advise("no frame could be read"));
    }
    let mut cameras = frames.readable().filter_map(|(_, frame)| frame.camera.as_ref());
    match cameras.next() {
        Some(Err(first)) if cameras.all(Result::is_err) => {
            Err(first.clone().advise("no frame fits its camera, so no pose could be checked"))
        }
        _ => Ok(()),
    }
}

pub fn run(job: &Check, engine: &Engine, threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let ((tasks, inputs), settings, products) = (inputs_of(job)?, job.settings(), job.products());
    inputs.warnings.iter().cloned().try_for_each(|warning| listener.warn(warning))?;
    let plan =
        ExportPlan { preset: settings.masks, has_cameras: inputs.cameras.is_some(), output: None, resumes: false };
    let mut places = ProductPlaces::open(&products, plan)?;
    places.check(&[], tasks.iter().map(products::possible_view))?;
    places.reserve(&[])?;

    let frames = Frames::read(job, &tasks, &inputs, (engine, threads), listener)?;
    check_frames(&frames)?;
    let judged = judging::judge_all(&frames, threads, listener)?;
    let crispness =
        Vec::from_iter(frames.each.iter().map(|own| own.as_ref().map_or(0.0, |own| own.signature.crispness)));
    let can_mask = settings.masks.is_none_or(|preset| preset.trainer().mask_use != MaskUse::Ignored);
    let decisions = keeping::decide(&judged, &crispness, can_mask, job.frames);
    let rows = Vec::from_iter(tasks.iter().zip(&frames.each).map(|(task, frame)| {
        let row = match (frame, &judged[task.index]) {
            (Ok(frame), Some(own)) => rows::row(&tasks, task.index, frame, own, decisions[task.index]),
            (frame, _) => rows::failure(task, frame.as_ref().err().expect("a frame that was read is judged")),
        };
        Row { model: engine.model_name().into(), precision: engine.precision().map(|own| own.name().into()), ..row }
    }));
    rows.iter().try_for_each(|row| listener.emit(Event::Row(row)))?;
    let kept = decisions.iter().filter(|decision| decision.is_kept()).count();
    if let Some(wanted) = job.frames.filter(|&wanted| kept > wanted) {
        listener
            .warn(Error::new(ErrorKind::Input, format!("{kept} frames are kept, since {wanted} would not overlap")))?;
    }
    listener.scored()?;

    if let Some(file) = &job.report {
        products::write_report(file, &rows, &frames, &settings, threads, listener)?;
    }
    if job.export.is_some() {
        let chosen = products::chosen((&tasks, &rows, &judged), &frames, &inputs, listener)?;
        let (cameras, own_masks) = (inputs.cameras.as_ref(), &inputs.own_masks);
        let material = Material { settings: &settings, cameras, own_masks, undistorts: false, is_exact: true, threads };
        places.export(&material, |_| chosen, &mut None, listener)?;
    }
    Ok(())
}

/// The inputs of the check's network for each frame, to train it on. An isolated or unreadable frame has none.
pub fn capture_cues(job: &Check, engine: &Engine) -> Result<Vec<Option<Vec<f32>>>> {
    let ((tasks, inputs), mut quiet) = (inputs_of(job)?, |_: Event| ControlFlow::Continue(()));
    let frames =
        match Frames::read(job, &tasks, &inputs, (engine, 1), &mut Listener::new(&mut quiet, &Default::default())) {
            Ok(frames) => frames,
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Stopped) => return Ok(vec![]),
        };
    let cues = |index: usize| if frames.each[index].is_ok() { judging::first_cues(&frames, index) } else { Ok(None) };
    (0..tasks.len()).map(|index| Ok(cues(index)?.map(|cues| cues.inputs().concat()))).collect()
}
