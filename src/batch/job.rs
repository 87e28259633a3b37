//! The work that a caller asks for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::preset::MaskPreset;
use super::settings::{Settings, require};
use super::shard::Shard;
use crate::error::Result;

/// What to score, and where the results go. Start from [`Job::default`], and give either `queries` and
/// [references](Settings::references), or `pairs`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Job {
    /// Images to score: files, folders that are searched recursively, or videos, which need ffmpeg.
    pub queries: Vec<PathBuf>,
    /// A CSV file with the columns `query`, `reference` and optionally `viewpoint`. Its paths are relative to it.
    pub pairs: Option<PathBuf>,
    /// What the rows and their files depend on.
    pub settings: Settings,
    /// Which queries are ranked against each other.
    pub viewpoints: Grouping,
    /// The folder for maps, masks and `results.jsonl`.
    pub output_dir: Option<PathBuf>,
    /// Keep the finished rows in `output_dir`, and score only the rest. The settings and the engine must be the same.
    pub resume: bool,
    /// Score only this part of the queries. Its rows are not ranked, and it makes no report or data set.
    pub shard: Option<Shard>,
    /// What to make from the rows.
    pub products: Products,
    /// Further files that the run must not write over, such as the model's. Its own inputs are always protected.
    pub protected: Vec<PathBuf>,
}

/// The results of shards to join, or those of one whole run to make products from. Start from [`Merge::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Merge {
    /// The output folder of the shards, or one for each. The merged `results.jsonl` goes to the first.
    pub folders: Vec<PathBuf>,
    /// The cameras for the data set; by default, those of the shards.
    pub cameras: Option<PathBuf>,
    /// What to make from the rows.
    pub products: Products,
}

/// What is made from the rows of a whole job.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Products {
    /// An HTML file to write: one self-contained page to browse the results.
    pub report: Option<PathBuf>,
    /// A folder to write a data set to: the real views, each viewpoint's best candidate, masks and cameras.
    pub export: Option<PathBuf>,
    /// The [merit](super::Row::merit) from 0 to 1 that a row must reach; see [`Summary::below_gate`](super::Summary::below_gate).
    pub fail_below: Option<f64>,
    /// Export only the queries whose merit is at least this, from 0 to 1.
    pub export_above: Option<f64>,
    /// Resample the exported images to pinhole cameras.
    pub undistort: bool,
    /// Let a near copy of a reference win, pass the gate and be exported.
    pub allow_copies: bool,
}

/// Which queries are candidates for one viewpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grouping {
    /// A pairs file's `viewpoint` column; else the images that share a camera; else, without cameras, the images of a
    /// small subfolder that show one view.
    #[default]
    Auto,
    /// The images of each folder.
    Folders,
    /// Every image is a view of its own.
    None,
    /// Each of the job's queries is the folder of one method, and the images with the same path in each are one view.
    /// The summary then [compares the methods](super::Summary::methods).
    Methods,
}

impl Job {
    /// Checks what can be checked without reading a file.
    pub(super) fn check(&self) -> Result<()> {
        let Job { settings, products, .. } = self;
        let given = [!self.queries.is_empty(), !settings.references.is_empty()];
        let (has_folder, exports) = (self.output_dir.is_some(), products.export.is_some());
        require(given == [self.pairs.is_none(); 2], "give either `queries` and `references`, or `pairs`")?;
        require(has_folder || !self.resume, "`resume` needs `output_dir`")?;
        require(has_folder || !settings.npy, "`npy` needs `output_dir`")?;
        require(
            has_folder || exports || settings.masks.is_none(),
            "masks need a folder to go to; add `output_dir` or `export`",
        )?;
        require(
            self.shard.is_none() || (!exports && products.report.is_none()),
            "leave `report` and `export` to the merge of the shards",
        )?;
        require(
            self.viewpoints != Grouping::Methods || (self.queries.len() > 1 && self.shard.is_none()),
            "a comparison takes two or more folders, and no `shard`",
        )?;
        require(!products.undistort || settings.cameras.is_some(), "`undistort` needs `cameras`")?;
        self.shard.map(Shard::checked).transpose()?;
        settings.check()?;
        products.check()
    }

    /// Whether the output folder gets a `transforms.json` that names the masks.
    pub(super) fn writes_transforms(&self) -> bool {
        self.settings.cameras.is_some() && self.settings.masks == Some(MaskPreset::Nerfstudio)
    }
}

impl Products {
    pub(super) fn check(&self) -> Result<()> {
        require(self.fail_below.is_none_or(|gate| (0.0..=1.0).contains(&gate)), "`fail_below` must be from 0 to 1")?;
        require(
            self.export_above.is_none_or(|least| self.export.is_some() && (0.0..=1.0).contains(&least)),
            "`export_above` must be from 0 to 1, and needs `export`",
        )?;
        require(!self.undistort || self.export.is_some(), "`undistort` needs `export`")?;
        // With another extension it is more likely an input, or another of the run's files.
        let extension = self.report.as_ref().and_then(|file| file.extension());
        let is_html = extension.is_none_or(|own| own.eq_ignore_ascii_case("html") || own.eq_ignore_ascii_case("htm"));
        require(is_html, "`report` is written, so its name must end in .html")
    }

    /// The report's file and the data set's folder.
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.report.iter().chain(&self.export)
    }
}
