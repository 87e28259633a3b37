//! `priqa check`

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use priqa::batch::{Check, Event, Fault, MaskPreset, Row, Runner};
use serde::Serialize;

use super::console::{self, printable};
use super::options::{EngineOptions, file_ending};
use super::outcome::Outcome;
use super::score::builder_for;
use super::score::printer::{CsvCell, Format, Printable, Printer};
use super::score::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
The text lists the frames that have a fault. JSON and CSV have a line for each frame.

Examples:
  priqa check photos/ --report report.html
  priqa check photos/ --cameras sparse/0 --export dataset --masks nerfstudio
  priqa check walk.mp4 --frames 150 --export dataset")]
pub struct Arguments {
    /// A folder of photos, or a video, which needs ffmpeg
    capture: PathBuf,
    /// Their cameras, to check the poses and to export: a transforms.json, a COLMAP model or 3DGS's cameras.json
    #[arg(long, value_name = "PATH")]
    cameras: Option<PathBuf>,
    /// Keep about N sharp frames, spread by the camera's motion
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    /// Write the kept photos here, with masks over intruders, and their cameras and points
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// The trainer that the export is for [default: plain]
    #[arg(long, value_name = "PRESET", ignore_case = true, requires = "export")]
    masks: Option<MaskPreset>,
    /// Write one self-contained page with each rejected frame beside the photo that exposes it
    #[arg(long, value_name = "FILE.html", value_parser = file_ending(&["html", "htm"]))]
    report: Option<PathBuf>,
    /// The form of the lines on stdout
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Show no progress and no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Serialize)]
struct Checked<'a>(&'a Row);

impl Printable for Checked<'_> {
    const CSV_COLUMNS: &'static str =
        "query,faults,keep,reason,reference,sharpness,pose_error,regions,frame,status,error";

    fn cells(&self) -> Vec<CsvCell> {
        let Checked(row) = self;
        let faults = Vec::from_iter(
            row.faults.iter().flatten().map(|fault| fault.name()).chain(row.error.iter().map(|_| "unreadable")),
        );
        let reason = row.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        vec![
            ("keep", if row.keep == Some(true) { "yes" } else { "no" }.into()),
            ("faults    ", faults.join(",")),
            ("frame", printable(&row.query) + &reason),
        ]
    }
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let job = Check {
        capture: arguments.capture.clone(),
        cameras: arguments.cameras.clone(),
        frames: arguments.frames,
        export: arguments.export.clone(),
        masks: arguments.masks,
        report: arguments.report.clone(),
    };
    let (options, mut terminal) = (&arguments.engine, Terminal::new(None, arguments.quiet));
    let engine = options.build(&builder_for(options, usize::MAX).fast(true))?;
    let (mut printer, mut printed) = (Printer::new(arguments.format), Ok(()));
    // A video at rest has hundreds of duplicates, which the verdict counts.
    let is_notable =
        |row: &Row| row.error.is_some() || row.faults.iter().flatten().any(|&fault| fault != Fault::Duplicate);
    let summary = Runner::new().threads(options.threads()).check(&job, &engine, |event| {
        terminal.show(event)?;
        match event {
            Event::Row(row) if printed.is_ok() && (is_notable(row) || !matches!(arguments.format, Format::Text)) => {
                terminal.clear();
                printed = printer.print(&Checked(row));
            }
            Event::Scored(summary) if printed.is_ok() => printed = printer.conclude(summary.verdict(), arguments.quiet),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    console::unless_closed(printed)?;
    terminal.outcome(&summary)
}
