//! What a caller asks of a capture.

use std::path::PathBuf;

use crate::batch::job::Products;
use crate::batch::preset::MaskPreset;
use crate::batch::settings::{Settings, require};
use crate::error::Result;

/// A capture to check before training. Start from [`Check::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Check {
    /// A folder of photos, or a video, of up to 20,000 frames. It is never changed.
    pub capture: PathBuf,
    /// Their cameras, to check the poses and to export.
    pub cameras: Option<PathBuf>,
    /// Keep about this many: sharp ones, spread by the camera's motion.
    pub frames: Option<usize>,
    /// A folder for the kept photos, their masks, cameras and points.
    pub export: Option<PathBuf>,
    /// The trainer that the export is for; by default, [`MaskPreset::Plain`].
    pub masks: Option<MaskPreset>,
    /// An HTML file to write, with each rejected frame beside the photo that exposes it.
    pub report: Option<PathBuf>,
}

impl Check {
    pub(super) fn settings(&self) -> Settings {
        Settings { cameras: self.cameras.clone(), masks: self.masks, ..Settings::default() }
            .with_defaults(self.export.is_some())
    }

    pub(super) fn products(&self) -> Products {
        Products { report: self.report.clone(), export: self.export.clone(), ..Products::default() }
    }

    pub(super) fn check(&self) -> Result<()> {
        require(self.frames != Some(0), "`frames` must be 1 or more")?;
        require(self.masks.is_none() || self.export.is_some(), "`masks` needs `export`")?;
        self.products().check()
    }
}
