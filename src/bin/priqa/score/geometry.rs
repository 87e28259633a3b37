//! `--depth`: finds each image's camera and each query's depth.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use priqa::io::{Cameras, Image, read_depth};
use priqa::{Assessment, Camera, Depth};

use super::companions::Companions;
use super::jobs::Job;
use super::spelling::path_of;
use super::viewpoints::view_of;

const EXTENSIONS: [&str; 5] = ["npy", "png", "tif", "tiff", "pgm"];

#[derive(Args)]
pub struct DepthOptions {
    /// Align by the queries' depth along the optical axis: a .npy or 16-bit PNG, or a folder of them named as the queries are
    #[arg(long, value_name = "PATH", requires = "cameras", conflicts_with = "partial_map")]
    pub depth: Option<PathBuf>,
    /// Multiplies depth into the cameras' unit [default: 1 for floats, 0.001 for integers]
    #[arg(long, value_name = "X", requires = "depth", value_parser = positive)]
    pub depth_scale: Option<f32>,
}

fn positive(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f32| value.is_normal() && *value > 0.0)
        .ok_or("expected a positive number, such as 0.001")
}

/// The depth files of a run.
pub struct Depths {
    files: Companions,
    scale: Option<f32>,
}

/// What is known of where one query was taken.
pub struct Placement<'a> {
    pub camera: Camera,
    pub depth: Depth,
    pub depth_file: &'a Path,
}

impl Depths {
    pub fn new(options: &DepthOptions) -> Result<Option<Depths>> {
        let files = options.depth.as_ref().map(|path| Companions::with_extensions(path, &EXTENSIONS)).transpose()?;
        Ok(files.map(|files| Depths { files, scale: options.depth_scale }))
    }

    /// A candidate with no depth of its own takes its viewpoint's.
    pub fn file_of(&self, job: &Job) -> Result<&Path> {
        let viewpoint = job.viewpoint.as_deref().map(path_of);
        let names = viewpoint.iter().flat_map(|path| [Some(path.as_os_str()), path.file_name(), path.file_stem()]);
        self.files
            .of(job)
            .or_else(|error| names.flatten().find_map(|name| self.files.named(name.as_ref())).ok_or(error))
    }

    pub fn place(&self, cameras: &Cameras, job: &Job, image: &Image) -> Result<Placement<'_>> {
        let camera = camera_of(cameras, &job.query, job.viewpoint.as_deref(), image)?;
        let depth_file = self.file_of(job)?;
        let depth = read_depth(depth_file, self.scale)?;
        let ([width, height], own) = ([camera.width(), camera.height()], [depth.width(), depth.height()]);
        ensure!(
            camera.resized(own[0], own[1]).is_ok(),
            "{}: it is {}x{}, which is not its image's {width}x{height} resized",
            depth_file.display(),
            own[0],
            own[1]
        );
        Ok(Placement { camera, depth, depth_file })
    }
}

/// Cameras describe the stored pixels, unless only the upright image has their shape.
pub fn camera_of(cameras: &Cameras, file: &Path, viewpoint: Option<&str>, image: &Image) -> Result<Camera> {
    let (view, (width, height)) = (view_of(cameras, file, viewpoint)?, image.stored_size());
    let stored = view.camera(width, height).map(|camera| camera.with_exif_orientation(image.orientation()));
    stored.or_else(|_| view.camera(image.width(), image.height())).with_context(|| file.display().to_string())
}

impl Placement<'_> {
    pub fn warning(&self, job: &Job, assessment: &Assessment) -> Option<String> {
        let (query, file) = (job.query.display(), self.depth_file.display());
        if assessment.geometry_disagrees() {
            return Some(format!(
                "{query}: the depth in {file} and the cameras disagree with what the images show; \
                 check --depth-scale and the poses' axes"
            ));
        }
        let known = self.depth.values().iter().any(|value| value.is_finite() && *value > 0.0);
        (!known).then(|| format!("{query}: the depth in {file} is unknown everywhere: no value is positive and finite"))
    }
}
