//! `priqa stream`

mod feed;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use priqa::io::{Image, check_saved_frame, save_frame};
use priqa::watch::{Hooks, LEAST_STALL, LEAST_START, Line};
use priqa::{Frame, IgnoreMask, Monitor, Query, References, Scorer};

use self::feed::{Arrival, Event, Feed};
use self::source::Source;
use super::boxes::RoiOptions;
use super::options::{EngineOptions, file_ending, from_zero_to_one};
use super::outcome::{Misuse, Outcome};
use super::{console, signals};

/// Shapes whose sides differ in ratio by more than this share show different parts of the scene.
const SHAPE_TOLERANCE: f64 = 0.03;

#[derive(Args)]
#[command(after_help = "\
Examples:
  ffmpeg -i clip.mp4 -pix_fmt yuv420p -f yuv4mpegpipe - | priqa stream --save-reference door.png
  ffmpeg -i clip.mp4 -pix_fmt yuv420p -f yuv4mpegpipe - | priqa stream -r door.png --changes-only
  priqa stream -r door.png --pixel-format nv12 --frame-size 1920x1080 frames.raw")]
pub struct Arguments {
    /// A picture that this camera took while all was well; may be repeated, as for day and night
    #[arg(short, long, value_name = "REFERENCE", required_unless_present = "save_reference")]
    reference: Vec<PathBuf>,
    /// Save one frame as a PNG to serve as the reference, and exit
    #[arg(long, value_name = "FILE.png", value_parser = file_ending(&["png"]), conflicts_with = "reference")]
    save_reference: Option<PathBuf>,
    /// Save the frame of this time, when the exposure has settled, and not the first
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "save_reference", conflicts_with = "reference")]
    save_after: Option<Duration>,
    /// Score only the newest frame, skipping those that came meanwhile, and take times from the clock
    #[arg(long)]
    latest: bool,
    /// Score a frame only when cheap measures call for it, and once a minute
    #[arg(long)]
    lazy: bool,
    /// Follow light, weather and lasting changes of the scene, but never a fault
    #[arg(long)]
    learn: bool,
    /// Print only the first line, and those in which the alarm changes
    #[arg(long)]
    changes_only: bool,
    /// The camera's name, for each line and for the commands
    #[arg(long)]
    name: Option<String>,
    /// Leave out what is white in this image, such as a timestamp or a busy road
    #[arg(long, value_name = "MASK")]
    ignore: Option<PathBuf>,
    #[command(flatten)]
    rois: RoiOptions,
    #[command(flatten)]
    alarms: AlarmOptions,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Alarms")]
struct AlarmOptions {
    /// How long a fault must last to raise an alarm
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    alarm_after: Duration,
    /// The camera has moved if the shift is above this share of the frame's longer side [default: 0.02]
    #[arg(long, value_name = "SHARE", value_parser = from_zero_to_one)]
    max_shift: Option<f64>,
    /// The picture is degraded if its score is below X [default: 0.6]
    #[arg(long, value_name = "X", value_parser = from_zero_to_one)]
    min_score: Option<f64>,
    /// A shell command to run when an alarm is raised; PRIQA_ALARM, PRIQA_CAMERA and PRIQA_JSON hold the details
    #[arg(long, value_name = "COMMAND")]
    on_alarm: Option<String>,
    /// A shell command to run when the alarm is cleared; PRIQA_PREVIOUS holds its cause
    #[arg(long, value_name = "COMMAND")]
    on_clear: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(|seconds: f64| Duration::from_secs_f64(seconds.abs())).ok_or("expected seconds, such as 3 or 0.5")
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let source = &arguments.source;
    source.raw_layout().map(|layout| layout.frame_len()).transpose().map_err(|error| Misuse(error.to_string()))?;
    anyhow::ensure!(
        !source.is_terminal(),
        "there are no frames: name a file, or pipe a camera or ffmpeg into this command"
    );
    match &arguments.save_reference {
        Some(path) => save_reference(source, arguments.save_after.unwrap_or_default(), path)?,
        None => watch(arguments)?,
    }
    Ok(Outcome::Success)
}

fn save_reference(source: &Source, after: Duration, path: &Path) -> Result<()> {
    check_saved_frame(path)?;
    let mut bytes = vec![];
    let read = || {
        let mut video = source.open()?;
        for _ in 0..=(after.as_secs_f64() * video.rate).round() as u64 {
            anyhow::ensure!(video.reader.read(&mut bytes)?, "it ends before the frame at {} s", after.as_secs_f64());
        }
        Ok(video.layout)
    };
    let layout = console::patiently(&format!("a frame from {}", source.name()), read).with_context(|| source.name())?;
    let frame = Frame::with_layout(&bytes, layout)?;
    save_frame(path, frame)?;
    console::note(format_args!("saved a frame of {}x{} as {}", frame.width(), frame.height(), path.display()));
    Ok(())
}

/// The references, and the width over the height of each.
fn prepare(scorer: &mut Scorer, files: &[PathBuf]) -> Result<(References, Vec<f64>)> {
    let (mut references, mut shapes) = (None::<References>, vec![]);
    for file in files {
        let image = Image::open(file)?;
        shapes.push(shape(image.frame()));
        match (scorer.prepare([image.frame()])?, &mut references) {
            (next, Some(all)) => all.append(&next)?,
            (first, none) => *none = Some(first),
        }
    }
    Ok((references.context("there is no reference")?, shapes))
}

fn shape(frame: Frame) -> f64 {
    frame.width() as f64 / frame.height() as f64
}

fn warn_of_shapes(frame: Frame, files: &[PathBuf], shapes: &[f64]) {
    for (file, _) in files.iter().zip(shapes).filter(|(_, own)| (**own / shape(frame)).ln().abs() > SHAPE_TOLERANCE) {
        console::note(format_args!(
            "warning: {} has another shape than the frames; unless it shows the same view stretched, \
             the camera will seem to have moved. Take one with --save-reference",
            file.display()
        ));
    }
}

fn read_mask(path: &Path) -> Result<IgnoreMask> {
    let (image, file) = (Image::open(path)?, path.display());
    if image.pixels().iter().all(|&value| value == 0) {
        console::note(format_args!(
            "warning: {file} is black, so nothing is left out; paint what is to be ignored white"
        ));
    }
    IgnoreMask::new(image.frame()).context(file.to_string())
}

fn watch(arguments: &Arguments) -> Result<()> {
    let alarms = &arguments.alarms;
    let ignore = arguments.ignore.as_deref().map(read_mask).transpose()?;
    let mut scorer = arguments.engine.build(&arguments.engine.builder().fast(true))?.scorer();
    let (references, shapes) = prepare(&mut scorer, &arguments.reference)?;
    let monitor = Monitor::new().alarm_after(alarms.alarm_after).lazy(arguments.lazy).learn(arguments.learn);
    let monitor = alarms.max_shift.iter().fold(monitor, |monitor, &share| monitor.max_shift(share as f32));
    let mut monitor = alarms.min_score.iter().fold(monitor, |monitor, &score| monitor.min_score(score as f32));
    let hooks = Hooks::new(alarms.on_alarm.clone(), alarms.on_clear.clone(), Arc::new(console::warn))?;
    if alarms.on_alarm.is_some() || alarms.on_clear.is_some() {
        signals::on_termination(None, hooks.stopper());
    }

    let feed = Feed::start(arguments.source.clone(), arguments.latest)?;
    let (mut bytes, mut last, mut state) = (vec![], None::<Arrival>, None);
    let (mut stalled, mut last_assessment) = (false, None);
    loop {
        let patience = match last {
            _ if stalled => Duration::MAX,
            Some(last) => alarms.alarm_after.max(LEAST_STALL) + last.interval,
            None => alarms.alarm_after.max(LEAST_START),
        };
        let event = feed.next(&mut bytes, patience)?;
        stalled = matches!(event, Event::Silence);
        let mut line = match event {
            Event::End => return Ok(()),
            Event::Silence => {
                // By the frame rate, time stands still while no frame comes.
                let waited = if arguments.latest { patience } else { Duration::ZERO };
                Line::without_frame(last.map_or(Duration::ZERO, |last| last.time + waited), monitor.waiting(patience))
            }
            Event::Frame(arrival) => {
                let frame = Frame::with_layout(&bytes, arrival.layout)?;
                if last.replace(arrival).is_none() {
                    warn_of_shapes(frame, &arguments.reference, &shapes);
                }
                let query = ignore.iter().fold(Query::new(frame), Query::ignore);
                let (reading, fresh) = monitor.examine(arrival.time, query, &mut scorer, &references)?;
                let scored = fresh.is_some();
                last_assessment = fresh.or(last_assessment);
                let assessment = last_assessment.as_ref().expect("the first frame is scored");
                let rois = arguments.rois.roi.iter().map(|&[x, y, w, h]| Ok((&assessment.roi(x, y, w, h)?).into()));
                let rois = rois.collect::<Result<_>>().with_context(|| arguments.source.name())?;
                Line::of_frame(arrival.index, arrival.time, assessment, scored, &reading, rois)
            }
        };
        line.camera = arguments.name.clone();
        let previous = state.replace(line.alarm);
        if previous.flatten() != line.alarm {
            hooks.changed(previous.flatten(), &line);
        }
        if previous != Some(line.alarm) || !arguments.changes_only {
            console::print_json(&line)?;
        }
    }
}
