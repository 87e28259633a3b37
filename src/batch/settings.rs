//! The settings that rows depend on.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::preset::{MaskPreset, MaskUse};
use super::spelling::{optional_path, paths};
use crate::error::{Error, ErrorKind, Result};

/// Everything that a row or its files depend on, apart from the engine and the contents of the input files.
/// Results are resumed or merged only under equal settings. Start from [`Settings::default`].
///
/// `depth`, `ignore`, `valid`, `truth`, `partial_map` and `partial_mask` each take one file for all queries, or a folder whose files are
/// named as the queries are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// Real photos of the scene, or folders of them, which all queries share.
    #[serde(with = "paths")]
    pub references: Vec<PathBuf>,
    /// The cameras of the images, against which poses are checked: a `transforms.json`, or a COLMAP model.
    #[serde(with = "optional_path")]
    pub cameras: Option<PathBuf>,
    /// Align by the queries' depth along the optical axis. It needs `cameras`.
    #[serde(with = "optional_path")]
    pub depth: Option<PathBuf>,
    /// Multiplies depth into the cameras' unit; by default 1 for floats, and 0.001 for integers.
    pub depth_scale: Option<f32>,
    /// The caller's own partial maps, in place of the first stage's. They need `partial_mask`.
    #[serde(with = "optional_path")]
    pub partial_map: Option<PathBuf>,
    /// The masks of those partial maps.
    #[serde(with = "optional_path")]
    pub partial_mask: Option<PathBuf>,
    /// Leave out what is white in this image.
    #[serde(with = "optional_path")]
    pub ignore: Option<PathBuf>,
    /// Leave out what is black in this image, as in the masks of COLMAP and nerfstudio.
    #[serde(with = "optional_path")]
    pub valid: Option<PathBuf>,
    /// What images with alpha are laid over.
    pub background: Background,
    /// The true photos, against which rows get `psnr` and `ssim`.
    #[serde(with = "optional_path")]
    pub truth: Option<PathBuf>,
    /// No image is its own reference, so a capture can be scored against itself.
    pub leave_one_out: bool,
    /// Boxes to score as well, each as `[x, y, width, height]` in pixels from the top left corner.
    pub rois: Vec<[usize; 4]>,
    /// Also write each map's own values as float32 `.npy`.
    pub npy: bool,
    /// Write a loss mask for each query. With `keep`, `keep_above`, `soft` or an export, the default is [`MaskPreset::Plain`].
    pub masks: Option<MaskPreset>,
    /// The percentage of each image's foreground that its mask keeps, the best first; up to 1, the fraction. Without it,
    /// a mask keeps [what is good](crate::io::LossMask::good).
    pub keep: Option<f64>,
    /// Keep the pixels whose merit is at least this, from 0 to 1.
    pub keep_above: Option<f64>,
    /// Loss masks are weights from 0 to 255.
    pub soft: bool,
}

/// What images with alpha are laid over. With serde, each is its name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Background {
    /// White if the opaque images that they are compared with have a white border, and otherwise black.
    #[default]
    Auto,
    /// Black.
    Black,
    /// White.
    White,
}

/// Fails with `rule` as the advice, unless it holds.
pub fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Usage, "these settings cannot be used").advise(rule)) }
}

impl Settings {
    /// With the mask settings that the others imply, so that equal work has equal settings.
    pub(super) fn with_defaults(self, exports: bool) -> Settings {
        let implied = exports || self.soft || self.keep.or(self.keep_above).is_some();
        let masks = self.masks.or(implied.then_some(MaskPreset::Plain));
        Settings { masks, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (has_depth, has_partial) = (self.depth.is_some(), self.partial_map.is_some());
        require(!has_depth || self.cameras.is_some(), "`depth` needs `cameras`")?;
        require(!has_depth || !has_partial, "give `depth` or `partial_map`, not both")?;
        require(has_partial == self.partial_mask.is_some(), "`partial_map` and `partial_mask` need each other")?;
        require(
            self.depth_scale.is_none_or(|scale| has_depth && scale.is_normal() && scale > 0.0),
            "`depth_scale` must be positive, and needs `depth`",
        )?;
        require(self.rois.iter().all(|&[_, _, width, height]| width > 0 && height > 0), "a box of `rois` is empty")?;
        require(
            !self.soft || self.masks.is_none_or(|preset| preset.for_weights().trainer().mask_use == MaskUse::Weights),
            "this trainer takes no weights; leave out `soft`, or set `masks` to plain, brush or 3dgs",
        )?;
        require(self.keep.is_none() || self.keep_above.is_none(), "give `keep` or `keep_above`, not both")?;
        require(self.keep.is_none_or(|keep| (0.0..=100.0).contains(&keep)), "`keep` must be from 0 to 100")?;
        require(self.keep_above.is_none_or(|above| (0.0..=1.0).contains(&above)), "`keep_above` must be from 0 to 1")
    }
}
