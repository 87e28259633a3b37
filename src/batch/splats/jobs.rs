//! What a caller asks of a splat, and what an inspection finds.

use std::path::PathBuf;

use serde::Serialize;

use crate::batch::comparison::Method;
use crate::batch::job::Products;
use crate::batch::settings::{Background, require};
use crate::error::Result;
use crate::splat::Place;

const DEFAULT_VIEWS: usize = 24;
const MAX_VIEWS: usize = 10_000;

/// A splat to draw. Start from [`Rendering::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rendering {
    /// Its file.
    pub splat: PathBuf,
    /// A `transforms.json`, a COLMAP model or 3DGS's `cameras.json`.
    pub cameras: PathBuf,
    /// nerfstudio's `dataparser_transforms.json`; by default, one beside the splat or in the folder above.
    pub transform: Option<PathBuf>,
    /// The folder for a PNG from each camera, named as its image.
    pub output_dir: PathBuf,
    /// Also write each view's depth below `depth/`, as a float32 `.npy` file.
    pub save_depth: bool,
    /// It is black unless this says white.
    pub background: Background,
}

/// Splats to judge by their photos. Start from [`Inspection::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// Their files. Several are drawn from the same poses, and compared.
    pub splats: Vec<PathBuf>,
    /// The real photos: files, or folders of them.
    pub references: Vec<PathBuf>,
    /// Those of the photos.
    pub cameras: PathBuf,
    /// See [`Rendering::transform`].
    pub transform: Option<PathBuf>,
    /// How many views to draw, up to 10,000; by default 24.
    pub views: Option<usize>,
    /// The folder that gets one for each splat, with `quality.ply`, `views/`, `transforms.json` and `next.json`.
    pub output_dir: Option<PathBuf>,
    /// A PLY file for the one splat, without the Gaussians that the photos contradict.
    pub clean: Option<PathBuf>,
    /// An HTML file to write.
    pub report: Option<PathBuf>,
    /// [`Summary::below_gate`](crate::batch::Summary::below_gate) counts the splats with a lower score or fidelity.
    pub fail_below: Option<f64>,
}

impl Inspection {
    pub(super) fn view_count(&self) -> usize {
        self.views.unwrap_or(DEFAULT_VIEWS)
    }

    pub(super) fn check(&self) -> Result<()> {
        require(!self.splats.is_empty() && !self.references.is_empty(), "give a splat and `references`")?;
        require((1..=MAX_VIEWS).contains(&self.view_count()), "`views` must be from 1 to 10,000")?;
        require(self.clean.is_none() || self.splats.len() == 1, "`clean` takes one splat at a time")?;
        let is_ply = |file: &PathBuf| file.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("ply"));
        require(self.clean.iter().all(is_ply), "`clean` is written as PLY, so its name must end in .ply")?;
        Products { report: self.report.clone(), fail_below: self.fail_below, ..Products::default() }.check()
    }
}

/// What an [`Inspection`] found in one splat.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inspected {
    /// Its file.
    pub splat: String,
    /// How many it has.
    pub gaussians: usize,
    /// How many of them the photos contradict.
    pub contradicted: usize,
    /// The means over its views, and its standing among the splats.
    #[serde(flatten)]
    pub figures: Method,
    /// Where it is wrong, the worst first.
    pub places: Vec<Place>,
}
