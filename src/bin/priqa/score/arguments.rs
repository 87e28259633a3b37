//! The options of `priqa score`, and which of them decide what a row holds.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Component, PathBuf};

use clap::Args;
use priqa::{Engine, Precision};

use super::areas::AreaOptions;
use super::geometry::DepthOptions;
use super::masks::MaskOptions;
use super::printer::Format;
use super::shard::Shard;
use super::spelling::spelled;
use super::viewpoints::Grouping;
use crate::options::{EngineOptions, file_ending, from_zero_to_one};

/// Option names and their values, as text. Results are resumed or merged only under equal settings.
pub type Settings = BTreeMap<String, String>;

#[derive(Args)]
#[command(after_help = "\
Examples:
  priqa score render.png -r photo.jpg -o out
  priqa score renders/ -r photos/ --format csv > scores.csv
  priqa score renders/ -r photos/ -o out --masks colmap --keep 50 --report report.html
  priqa score --pairs pairs.csv --cameras transforms.json --export dataset
  priqa score renders/ -r photos/ -o out --shard 0/8 --resume")]
pub struct Arguments {
    /// Images to score: files, or folders that are searched recursively
    #[arg(value_name = "QUERY", required_unless_present = "pairs", requires = "reference")]
    pub queries: Vec<PathBuf>,
    /// A real photo of the scene, or a folder of them; may be repeated
    #[arg(short, long, value_name = "REFERENCE")]
    pub reference: Vec<PathBuf>,
    /// A CSV file with the columns query, reference and optionally viewpoint; its paths are relative to it
    #[arg(long, value_name = "FILE.csv", conflicts_with_all = ["queries", "reference"])]
    pub pairs: Option<PathBuf>,
    /// Write quality_map/, partial_map/, partial_mask/, heatmap/ and results.jsonl here
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Also write each map's own values as float32 .npy
    #[arg(long, requires = "output_dir")]
    pub npy: bool,
    #[command(flatten)]
    pub delivery: DeliveryOptions,
    /// Which images are candidates for one viewpoint, and so are ranked against each other
    #[arg(long, value_name = "RULE", default_value = "auto", ignore_case = true)]
    pub viewpoints: Grouping,
    /// Keep the finished rows in the output folder, and score only the rest
    #[arg(long, requires = "output_dir")]
    pub resume: bool,
    /// Score every Nth image, starting at I, which counts from 0; `priqa merge` joins the results
    #[arg(long, value_name = "I/N", conflicts_with_all = ["export", "report"])]
    pub shard: Option<Shard>,
    /// The cameras of the images: a transforms.json, or a COLMAP model
    #[arg(long, value_name = "PATH")]
    pub cameras: Option<PathBuf>,
    #[command(flatten)]
    pub depth: DepthOptions,
    /// Your own partial map, or a folder of them named as the queries are
    #[arg(long, value_name = "PATH", requires = "partial_mask")]
    pub partial_map: Option<PathBuf>,
    /// The partial map's mask, or a folder of them
    #[arg(long, value_name = "PATH", requires = "partial_map")]
    pub partial_mask: Option<PathBuf>,
    /// Stretch each map to [0, 1] as the published scripts do; such scores do not compare
    #[arg(long)]
    pub minmax: bool,
    #[command(flatten)]
    pub areas: AreaOptions,
    #[command(flatten)]
    pub masks: MaskOptions,
    #[command(flatten)]
    pub engine: EngineOptions,
}

/// What becomes of finished rows. `priqa merge` takes these too.
#[derive(Args)]
pub struct DeliveryOptions {
    /// The form of the rows on stdout
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// Exit with 1 if a score is below X, or a query does not overlap its reference
    #[arg(long, value_name = "X", value_parser = from_zero_to_one)]
    pub fail_below: Option<f64>,
    /// Write one self-contained page to browse the results
    #[arg(long, value_name = "FILE.html", value_parser = file_ending(&["html", "htm"]))]
    pub report: Option<PathBuf>,
    /// Write a data set to train on: the real views, each viewpoint's best candidate, masks and cameras
    #[arg(long, value_name = "DIR")]
    pub export: Option<PathBuf>,
    /// Show no progress and no summary
    #[arg(short, long)]
    pub quiet: bool,
}

/// Values joined by spaces, unless there are none.
fn given<T: Display>(values: impl IntoIterator<Item = T>) -> Option<String> {
    values.into_iter().map(|value| value.to_string()).reduce(|all, next| format!("{all} {next}"))
}

/// `./photos/` and `photos` are the same setting.
fn given_paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Option<String> {
    given(paths.into_iter().map(|path| {
        let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        if plain.as_os_str().is_empty() { ".".into() } else { spelled(plain) }
    }))
}

impl Arguments {
    /// Everything but the input files' contents that a row or its files depend on. It is stored in this form.
    pub fn settings(&self, engine: &Engine) -> Settings {
        let (masks, rois) = (self.masks(), self.areas.rois.roi.iter());
        let options = [
            ("model", Some(engine.model_name().into())),
            ("--precision", given(engine.precision().map(Precision::name))),
            ("--reference", given_paths(&self.reference)),
            ("--cameras", given_paths(&self.cameras)),
            ("--depth", given_paths(&self.depth.depth)),
            ("--depth-scale", given(self.depth.depth_scale)),
            ("--npy", given(self.npy.then_some("on"))),
            ("--minmax", given(self.minmax.then_some("on"))),
            ("--partial-map", given_paths(&self.partial_map)),
            ("--partial-mask", given_paths(&self.partial_mask)),
            ("--roi", given(rois.map(|[x, y, width, height]| format!("{x},{y},{width},{height}")))),
            ("--ignore", given_paths(&self.areas.ignore)),
            ("--masks", given(masks.map(|masks| masks.preset))),
            ("--keep", given(masks.and_then(|masks| masks.percent))),
            ("--keep-above", given(masks.and_then(|masks| masks.above))),
            ("--shard", self.shard.map(|shard| format!("I/{}", shard.count))),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }
}
