//! `priqa render` and `priqa inspect`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use priqa::batch::{Background, Inspected, Inspection, Rendering, Runner};

use super::console::{self, printable};
use super::options::{EngineOptions, ThreadOptions, file_ending, from_zero_to_one};
use super::outcome::Outcome;
use super::score::builder_for;
use super::score::printer::{CsvCell, Format, Printable, Printer, decimals};
use super::score::terminal::Terminal;

/// How many of a splat's places the text names.
const PLACES_SHOWN: usize = 10;

#[derive(Clone, Copy, ValueEnum)]
enum Backdrop {
    Black,
    White,
}

#[derive(Args)]
pub struct CameraOptions {
    /// A transforms.json, a COLMAP model or 3DGS's cameras.json
    #[arg(long, value_name = "PATH")]
    cameras: PathBuf,
    /// nerfstudio's dataparser_transforms.json [default: one beside the splat, or in the folder above]
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
}

#[derive(Args)]
#[command(after_help = "Example:\n  priqa render scene.ply --cameras sparse/0 -o renders")]
pub struct RenderArguments {
    /// A 3DGS .ply, or a .compressed.ply, .spz, .sog or .splat
    splat: PathBuf,
    #[command(flatten)]
    cameras: CameraOptions,
    /// Write a PNG for each camera here, named as its image
    #[arg(short, long, value_name = "DIR")]
    output_dir: PathBuf,
    /// Also write each view's depth to depth/, as float32 .npy
    #[arg(long)]
    save_depth: bool,
    /// What lies behind the splat
    #[arg(long, value_name = "COLOR", default_value = "black", ignore_case = true)]
    background: Backdrop,
    /// Show no progress and no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    threads: ThreadOptions,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  priqa inspect scene.ply -r photos/ --cameras sparse/0 -o out --report report.html
  priqa inspect scene.ply -r photos/ --cameras sparse/0 --clean clean.ply
  priqa inspect 7000.ply 30000.ply -r photos/ --cameras transforms.json")]
pub struct InspectArguments {
    /// A 3DGS .ply, or a .compressed.ply, .spz, .sog or .splat. Several are drawn from the same poses, and compared
    #[arg(value_name = "SPLAT", required = true)]
    splats: Vec<PathBuf>,
    /// A real photo of the scene, or a folder of them; may be repeated
    #[arg(short, long, value_name = "PHOTOS", required = true)]
    reference: Vec<PathBuf>,
    #[command(flatten)]
    cameras: CameraOptions,
    /// How many views to draw between the photos [default: 24]
    #[arg(long, value_name = "N")]
    views: Option<usize>,
    /// Write quality.ply, views/, transforms.json and next.json here, in a folder for each splat
    #[arg(short, long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Write the splat without the Gaussians that the photos contradict
    #[arg(long, value_name = "FILE.ply")]
    clean: Option<PathBuf>,
    /// Write one self-contained page with the places, the views and a map from above
    #[arg(long, value_name = "FILE.html", value_parser = file_ending(&["html", "htm"]))]
    report: Option<PathBuf>,
    /// Exit with 1 if a splat's score or fidelity is below X
    #[arg(long, value_name = "X", value_parser = from_zero_to_one)]
    fail_below: Option<f64>,
    /// The form of the lines on stdout
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Printable for Inspected {
    const CSV_COLUMNS: &str = "splat,gaussians,views,score,fidelity,merit,contradicted,rank,lead,lead_interval,difference,interval,wins,places";

    fn cells(&self) -> Vec<CsvCell> {
        vec![
            ("rank", self.figures.rank.to_string()),
            ("merit", decimals(Some(self.figures.merit), 3)),
            ("score", decimals(Some(self.figures.score), 3)),
            ("fidelity", decimals(self.figures.fidelity, 3)),
            ("gaussians", self.gaussians.to_string()),
            ("contradicted", self.contradicted.to_string()),
            ("places", self.places.len().to_string()),
            ("splat", printable(&self.splat)),
        ]
    }
}

fn print_places(printer: &mut Printer, result: &Inspected) -> Result<()> {
    let lines = result.places.iter().take(PLACES_SHOWN).map(|place| {
        let ([x, y, z], cause) = (place.position, place.cause.name());
        format!("  {cause:7}  at {x:.3}, {y:.3}, {z:.3}, radius {:.3}, near {}", place.radius, place.photo)
    });
    let title = format!("The worst places in {}:", result.splat);
    if result.places.is_empty() { Ok(()) } else { printer.print_paragraph([title].into_iter().chain(lines)) }
}

pub fn render(arguments: &RenderArguments) -> Result<Outcome> {
    let job = Rendering {
        splat: arguments.splat.clone(),
        cameras: arguments.cameras.cameras.clone(),
        transform: arguments.cameras.transform.clone(),
        output_dir: arguments.output_dir.clone(),
        save_depth: arguments.save_depth,
        background: if matches!(arguments.background, Backdrop::White) { Background::White } else { Background::Black },
    };
    let mut terminal = Terminal::new(None, arguments.quiet);
    let summary = Runner::new().threads(arguments.threads.count()).render(&job, |event| terminal.show(event))?;
    terminal.outcome(&summary)
}

pub fn inspect(arguments: &InspectArguments) -> Result<Outcome> {
    let job = Inspection {
        splats: arguments.splats.clone(),
        references: arguments.reference.clone(),
        cameras: arguments.cameras.cameras.clone(),
        transform: arguments.cameras.transform.clone(),
        views: arguments.views,
        output_dir: arguments.output_dir.clone(),
        clean: arguments.clean.clone(),
        report: arguments.report.clone(),
        fail_below: arguments.fail_below,
    };
    let (options, mut terminal) = (&arguments.engine, Terminal::new(None, arguments.quiet));
    let engine = options.build(&builder_for(options, usize::MAX))?;
    let (results, summary) =
        Runner::new().threads(options.threads()).inspect(&job, &engine, |event| terminal.show(event))?;
    let (outcome, mut printer) = (terminal.outcome(&summary)?, Printer::new(arguments.format));
    console::unless_closed(results.iter().try_for_each(|result| printer.print(result)))?;
    if let Format::Text = arguments.format {
        console::unless_closed(results.iter().try_for_each(|result| print_places(&mut printer, result)))?;
    }
    console::unless_closed(printer.conclude(summary.verdict(), arguments.quiet))?;
    Ok(outcome)
}
