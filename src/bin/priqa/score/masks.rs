//! Loss masks: the options, and where each trainer looks for them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use priqa::Assessment;
use priqa::io::{Image, LossMask};

use super::arguments::Arguments;
use super::disk;
use super::jobs::Job;
use super::names::{Namer, flattened, suffixed};
use super::spelling::{path_of, spelled};
use crate::options::from_zero_to_one;

/// The share that the method's authors train on.
const DEFAULT_PERCENT: f64 = 50.0;
const BESIDE_SUFFIX: &str = "_mask.png";

#[derive(Args)]
#[command(next_help_heading = "Masks for a trainer")]
pub struct MaskOptions {
    /// Write a loss mask for each query, as this trainer reads them [default with --keep or --export: plain]
    #[arg(long, value_name = "PRESET", ignore_case = true)]
    masks: Option<Preset>,
    /// Keep this share of each image's foreground, the best first [default: 50]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    keep: Option<f64>,
    /// Keep the pixels whose quality is at least X, from 0 to 1
    #[arg(long, value_name = "X", value_parser = from_zero_to_one, conflicts_with = "keep")]
    keep_above: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let value = text.strip_suffix('%').unwrap_or(text).parse().ok();
    value.filter(|value| (0.0..=100.0).contains(value)).ok_or("expected a percentage from 0 to 100, such as 50")
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Preset {
    /// masks/a.png, with no subfolders; with --cameras, also a transforms.json that names them
    Nerfstudio,
    /// masks/a.jpg.png
    Colmap,
    /// images/a_mask.png, beside a copy of the image
    #[value(name = "3dgrut")]
    Grut,
    /// images/a.png, with the mask as its alpha channel, for graphdeco's 3DGS
    Alpha,
    /// masks/a.png
    Plain,
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no preset is hidden").get_name())
    }
}

impl Preset {
    /// The folder, below the output folder, that it writes to.
    pub fn folder(self) -> &'static str {
        if matches!(self, Preset::Grut | Preset::Alpha) { "images" } else { "masks" }
    }

    /// A path of its own for the mask of `image`.
    pub fn claim_mask(self, namer: &mut Namer, image: &Path) -> PathBuf {
        let name = match self {
            Preset::Nerfstudio => suffixed(&namer.stem(&flattened(image), &[""]), ".png"),
            Preset::Colmap => suffixed(&namer.claim(&[image], &[""]), ".png"),
            Preset::Grut => suffixed(&namer.stem(image, &["", "_mask"]), BESIDE_SUFFIX),
            Preset::Alpha | Preset::Plain => suffixed(&namer.stem(image, &[""]), ".png"),
        };
        Path::new(self.folder()).join(name)
    }
}

/// The masks of a run. One of `percent` and `above` is set.
#[derive(Clone, Copy)]
pub struct Masks {
    pub preset: Preset,
    pub percent: Option<f64>,
    pub above: Option<f64>,
}

impl Arguments {
    pub fn masks(&self) -> Option<Masks> {
        let MaskOptions { masks, keep, keep_above } = self.masks;
        let implied = keep.or(keep_above).is_some() || self.delivery.export.is_some();
        let preset = masks.or(implied.then_some(Preset::Plain))?;
        Some(Masks { preset, percent: keep.or(keep_above.is_none().then_some(DEFAULT_PERCENT)), above: keep_above })
    }
}

impl Masks {
    /// The job's mask, and then the copy of its image if the preset wants one beside it.
    pub fn files(self, folder: &Path, job: &Job) -> Vec<PathBuf> {
        let Some(mask) = job.mask.as_ref().map(|mask| folder.join(mask)) else { return vec![] };
        let copy = (self.preset == Preset::Grut).then(|| {
            let stem = path_of(spelled(&mask).strip_suffix(BESIDE_SUFFIX).expect("the preset named it"));
            stem.with_added_extension(job.query.extension().unwrap_or("png".as_ref()))
        });
        [mask].into_iter().chain(copy).collect()
    }

    pub fn write(self, folder: &Path, job: &Job, image: &Image, assessment: &Assessment) -> Result<()> {
        let mask = match self.above {
            Some(quality) => LossMask::above(image, assessment, quality as f32),
            None => LossMask::best_share(image, assessment, self.percent.unwrap_or(DEFAULT_PERCENT) / 100.0),
        };
        let files = self.files(folder, job);
        if self.preset == Preset::Alpha { mask.write_as_alpha(&files[0]) } else { mask.write(&files[0]) }?;
        files[1..].iter().try_for_each(|copy| disk::copy(&job.query, copy))
    }
}
