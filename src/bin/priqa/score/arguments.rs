//! The options of `priqa score`, `priqa compare` and `priqa merge`.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use priqa::batch::{Background, Grouping, Job, MaskPreset, Merge, Products, Settings, Shard};

use super::printer::Format;
use crate::bin::priqa::boxes::RoiOptions;
use crate::bin::priqa::options::{EngineOptions, ThreadOptions, file_ending, from_zero_to_one};

#[derive(Args)]
#[command(after_help = "\
Examples:
  priqa score render.png -r photo.jpg -o out
  priqa score renders/ -r photos/ --format csv > scores.csv
  priqa score renders/ -r photos/ -o out --masks colmap --report report.html
  priqa score --pairs pairs.csv --cameras transforms.json --export dataset
  priqa score capture/ -r capture/ --leave-one-out
  priqa score renders/ -r photos/ -o out --shard 0/8 --resume")]
pub struct ScoreArguments {
    /// Images to score: files, folders that are searched recursively, or videos, which need ffmpeg
    #[arg(value_name = "QUERY", required_unless_present = "pairs", requires = "reference", value_parser = no_splat())]
    pub queries: Vec<PathBuf>,
    /// A real photo of the scene, or a folder of them; may be repeated
    #[arg(short, long, value_name = "REFERENCE")]
    pub reference: Vec<PathBuf>,
    /// A CSV file with the columns query, reference and optionally viewpoint; its paths are relative to it
    #[arg(long, value_name = "FILE.csv", conflicts_with_all = ["queries", "reference"])]
    pub pairs: Option<PathBuf>,
    /// Write quality_map/, fidelity_map/, partial_map/, partial_mask/, heatmap/ and results.jsonl here
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Also write each map's own values as float32 .npy
    #[arg(long, requires = "output_dir")]
    pub npy: bool,
    /// Leave out the pixel stage: quicker, but with no fidelity, and much weaker on blur, haze and small faults
    #[arg(long)]
    pub fast: bool,
    /// The true photo, or a folder of them named as the queries are: adds psnr and ssim
    #[arg(long, value_name = "PATH")]
    pub truth: Option<PathBuf>,
    /// No image is its own reference: finds the bad frames of a capture
    #[arg(long)]
    pub leave_one_out: bool,
    #[command(flatten)]
    pub delivery: DeliveryOptions,
    /// Which images are candidates for one viewpoint, and so are ranked against each other
    #[arg(long, value_name = "RULE", default_value = "auto", ignore_case = true)]
    pub viewpoints: Viewpoints,
    /// Keep the finished rows in the output folder, and score only the rest
    #[arg(long, requires = "output_dir")]
    pub resume: bool,
    /// Score every Nth image, starting at I, which counts from 0; `priqa merge` joins the results
    #[arg(long, value_name = "I/N", conflicts_with_all = ["export", "report"])]
    pub shard: Option<Shard>,
    /// The cameras of the images, to check their poses and to export: a transforms.json, a COLMAP model or 3DGS's cameras.json
    #[arg(long, value_name = "PATH")]
    pub cameras: Option<PathBuf>,
    /// Align by the queries' depth along the optical axis: a .npy, 16-bit PNG, EXR, TIFF or COLMAP file, or a folder of them named as the queries are
    #[arg(long, value_name = "PATH", requires = "cameras", conflicts_with = "partial_map")]
    pub depth: Option<PathBuf>,
    /// Multiplies depth into the cameras' unit [default: 1 for floats, 0.001 for integers]
    #[arg(long, value_name = "X", requires = "depth", value_parser = positive)]
    pub depth_scale: Option<f32>,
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
    pub rois: RoiOptions,
    /// Leave out what is white in this image, or in a folder of them named as the queries are
    #[arg(long, value_name = "MASK")]
    pub ignore: Option<PathBuf>,
    /// The same, but white keeps a pixel, as in the masks of COLMAP and nerfstudio
    #[arg(long, value_name = "MASK")]
    pub valid: Option<PathBuf>,
    /// What images with alpha are laid over
    #[arg(long, value_name = "COLOR", default_value = "auto", ignore_case = true)]
    background: Background,
    #[command(flatten)]
    pub masks: MaskOptions,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(Args)]
#[command(after_help = "\
Images pair up by their path in each folder, whatever their extension. The methods are ranked by their mean merit, and each
is compared with the first. A view of another scene or pose, a copy of a reference and a thumbnail count as 0.

Example:
  priqa compare baseline/ ours/ -r photos/ --report report.html")]
pub struct CompareArguments {
    /// The renders of each method
    #[arg(value_name = "FOLDER", required = true, num_args = 2..)]
    folders: Vec<PathBuf>,
    /// A real photo of the scene, or a folder of them; may be repeated
    #[arg(short, long, value_name = "REFERENCE", required = true)]
    reference: Vec<PathBuf>,
    /// The true photo, or a folder of them named as the renders are: adds psnr and ssim
    #[arg(long, value_name = "PATH")]
    truth: Option<PathBuf>,
    /// The cameras of the renders and the photos, to check their poses: a transforms.json, a COLMAP model or 3DGS's cameras.json
    #[arg(long, value_name = "PATH")]
    cameras: Option<PathBuf>,
    /// Exit with 1 if a later method is clearly worse than the first
    #[arg(long)]
    pub fail_if_worse: bool,
    /// Judge a near copy of a reference as any other view, and not as a loss
    #[arg(long)]
    allow_copies: bool,
    /// Write one self-contained page with each view's methods side by side
    #[arg(long, value_name = "FILE.html", value_parser = file_ending(&["html", "htm"]))]
    report: Option<PathBuf>,
    /// The form of the lines on stdout
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(Args)]
#[command(after_help = "\
Run it in the folder where the shards ran: rows name their images as the shards were given them.

Examples:
  parallel priqa score renders/ -r photos/ -o out --masks colmap --shard {}/4 ::: 0 1 2 3
  priqa merge out --report report.html --cameras sparse/0 --export dataset")]
pub struct MergeArguments {
    /// The output folder of the shards, or one for each. The merged results.jsonl goes to the first
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    pub delivery: DeliveryOptions,
    /// A transforms.json or a COLMAP model, for --export [default: that of the shards]
    #[arg(long, value_name = "PATH")]
    cameras: Option<PathBuf>,
    #[command(flatten)]
    pub threads: ThreadOptions,
}

/// What becomes of finished rows.
#[derive(Args)]
pub struct DeliveryOptions {
    /// The form of the rows on stdout
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// Exit with 1 if a score or a fidelity is below X, or a query cannot be judged
    #[arg(long, value_name = "X", value_parser = from_zero_to_one)]
    pub fail_below: Option<f64>,
    /// Write one self-contained page to browse the results
    #[arg(long, value_name = "FILE.html", value_parser = file_ending(&["html", "htm"]))]
    pub report: Option<PathBuf>,
    /// Write a data set to train on: the real views, each viewpoint's best candidate, masks and cameras
    #[arg(long, value_name = "DIR")]
    pub export: Option<PathBuf>,
    /// Export only the queries whose score and fidelity are both at least X
    #[arg(long, value_name = "X", requires = "export", value_parser = from_zero_to_one)]
    export_above: Option<f64>,
    /// Resample the exported images to pinhole cameras
    #[arg(long, requires = "export")]
    undistort: bool,
    /// Let a near copy of a reference win its viewpoint, pass the gate and be exported
    #[arg(long)]
    allow_copies: bool,
    /// Show no progress and no summary
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Masks for a trainer")]
pub struct MaskOptions {
    /// Write a loss mask for each query, as this trainer reads them [default: plain]
    #[arg(long, value_name = "PRESET", ignore_case = true, num_args = 0..=1, default_missing_value = "plain")]
    masks: Option<MaskPreset>,
    /// Keep this share of each image's foreground (75 or 0.75), the best first, instead of all that is good
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    keep: Option<f64>,
    /// Keep the pixels whose quality and fidelity are both at least X, from 0 to 1 [default: 0.7]
    #[arg(long, value_name = "X", value_parser = from_zero_to_one, conflicts_with = "keep")]
    keep_above: Option<f64>,
    /// Write weights from 0 to 255, which Brush and 3DGS take as such
    #[arg(long)]
    soft: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Viewpoints {
    /// A pairs file's viewpoint column; else a subfolder named as a camera; else images that share a camera; else, without cameras, the images of a small subfolder that show one view
    Auto,
    /// The images of each folder
    Folders,
    /// Every image is a view of its own
    None,
}

/// This comes before the complaint that references are missing.
fn no_splat() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match ["ply", "spz", "sog", "splat"].iter().any(|kind| extension == *kind) && !path.is_dir() {
            true => Err("score takes images; judge a splat with `priqa inspect SPLAT -r PHOTOS --cameras PATH`"),
            false => Ok(path),
        }
    })
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let value = text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|value| (0.0..=100.0).contains(value));
    // Up to 1, the library takes it for a fraction.
    let value = value.map(|value: f64| if text.ends_with('%') && value <= 1.0 { value / 100.0 } else { value });
    value.ok_or("expected a percentage from 0 to 100, such as 75")
}

fn positive(text: &str) -> Result<f32, &'static str> {
    let value = text.parse().ok().filter(|value: &f32| value.is_normal() && *value > 0.0);
    value.ok_or("expected a positive number, such as 0.001")
}

impl ScoreArguments {
    pub fn job(&self) -> Job {
        let settings = Settings {
            references: self.reference.clone(),
            cameras: self.cameras.clone(),
            depth: self.depth.clone(),
            depth_scale: self.depth_scale,
            partial_map: self.partial_map.clone(),
            partial_mask: self.partial_mask.clone(),
            ignore: self.ignore.clone(),
            valid: self.valid.clone(),
            background: self.background,
            soft: self.masks.soft,
            truth: self.truth.clone(),
            leave_one_out: self.leave_one_out,
            rois: self.rois.roi.clone(),
            npy: self.npy,
            masks: self.masks.masks,
            keep: self.masks.keep,
            keep_above: self.masks.keep_above,
        };
        Job {
            queries: self.queries.clone(),
            pairs: self.pairs.clone(),
            settings,
            viewpoints: match self.viewpoints {
                Viewpoints::Auto => Grouping::Auto,
                Viewpoints::Folders => Grouping::Folders,
                Viewpoints::None => Grouping::None,
            },
            output_dir: self.output_dir.clone(),
            resume: self.resume,
            shard: self.shard,
            products: self.delivery.products(),
            protected: self.engine.checkpoint.iter().chain(&self.engine.source.model).cloned().collect(),
        }
    }
}

impl CompareArguments {
    pub fn job(&self) -> Job {
        Job {
            queries: self.folders.clone(),
            settings: Settings {
                references: self.reference.clone(),
                cameras: self.cameras.clone(),
                truth: self.truth.clone(),
                ..Settings::default()
            },
            viewpoints: Grouping::Methods,
            products: Products { report: self.report.clone(), allow_copies: self.allow_copies, ..Products::default() },
            ..Job::default()
        }
    }
}

impl MergeArguments {
    pub fn merge(&self) -> Merge {
        Merge { folders: self.folders.clone(), cameras: self.cameras.clone(), products: self.delivery.products() }
    }
}

impl DeliveryOptions {
    fn products(&self) -> Products {
        let DeliveryOptions { fail_below, export_above, undistort, allow_copies, .. } = *self;
        Products {
            report: self.report.clone(),
            export: self.export.clone(),
            fail_below,
            export_above,
            undistort,
            allow_copies,
        }
    }
}
