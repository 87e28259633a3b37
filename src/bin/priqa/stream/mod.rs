//! `priqa stream`

mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use priqa::io::{check_saved_frame, read_ignore_mask, save_frame};
use priqa::watch::stream::{CameraSettings, Pacing, Stream};
use priqa::{Alarm, Frame, Monitor};

use self::source::FrameOptions;
use super::boxes::RoiOptions;
use super::options::{EngineOptions, file_ending, from_zero_to_one};
use super::outcome::{Misuse, Outcome};
use super::{console, signals};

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
    source: FrameOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Alarms")]
struct AlarmOptions {
    /// How long a fault must last to raise an alarm
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    alarm_after: Duration,
    /// How long the frames must be sound to clear an alarm
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    clear_after: Duration,
    /// A cause that raises no alarm; may be repeated
    #[arg(long, value_name = "CAUSE", ignore_case = true, value_delimiter = ',')]
    mute: Vec<Alarm>,
    /// The camera has moved if the shift is above this share of the frame's longer side [default: 0.02]
    #[arg(long, value_name = "SHARE", value_parser = from_zero_to_one)]
    max_shift: Option<f64>,
    /// The picture is degraded if its score is below X while the visibility is good [default: no limit]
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

fn save_reference(source: &FrameOptions, after: Duration, path: &Path) -> Result<()> {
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

fn settings(arguments: &Arguments) -> Result<CameraSettings> {
    let (alarms, mut ignore) = (&arguments.alarms, None);
    if let Some(file) = &arguments.ignore {
        ignore = Some(read_ignore_mask(file, |warning| console::warn(warning.to_string()))?);
    }
    let [max_shift, min_score] = [alarms.max_shift, alarms.min_score].map(|share| share.map(|share| share as f32));
    let monitor = Monitor::new().lazy(arguments.lazy).learn(arguments.learn);
    let monitor = alarms.mute.iter().copied().fold(monitor, Monitor::mute);
    Ok(CameraSettings {
        name: arguments.name.clone(),
        references: arguments.reference.clone(),
        ignore,
        rois: arguments.rois.roi.clone(),
        monitor: monitor.with_limits([alarms.alarm_after, alarms.clear_after].map(Some), max_shift, min_score),
        on_alarm: alarms.on_alarm.clone(),
        on_clear: alarms.on_clear.clone(),
        reports_every_frame: !arguments.changes_only,
    })
}

fn watch(arguments: &Arguments) -> Result<()> {
    let (settings, source) = (settings(arguments)?, arguments.source.clone());
    let pacing = match (arguments.latest, source.is_recording()) {
        (false, _) => Pacing::EveryFrame,
        (true, false) => Pacing::Live,
        (true, true) => Pacing::Replay,
    };
    let engine = arguments.engine.build(&arguments.engine.builder().fast(true))?;
    let stream = Stream::new(settings, pacing, &engine, Arc::new(console::warn))?;
    if arguments.alarms.on_alarm.is_some() || arguments.alarms.on_clear.is_some() {
        signals::on_termination(None, stream.stopper());
    }
    stream.run(move || source.open(), console::print_json)?.with_context(|| arguments.source.name())
}
