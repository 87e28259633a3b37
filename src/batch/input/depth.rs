//! Finds each image's camera and each query's depth.

use std::path::Path;

use super::companions::Companions;
use super::viewpoints::view_of;
use crate::batch::settings::Settings;
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Cameras, Image, read_depth};
use crate::pixels::geometry::{Camera, Depth};

const EXTENSIONS: [&str; 5] = ["npy", "png", "tif", "tiff", "pgm"];

/// The depth files of a run.
pub struct Depths {
    files: Companions,
    scale: Option<f32>,
}

/// The depth of one query.
pub struct QueryDepth<'a> {
    pub depth: Depth,
    pub depth_file: &'a Path,
}

impl Depths {
    pub fn new(settings: &Settings) -> Result<Option<Depths>> {
        let files = settings.depth.as_ref().map(|path| Companions::with_extensions(path, &EXTENSIONS)).transpose()?;
        Ok(files.map(|files| Depths { files, scale: settings.depth_scale }))
    }

    pub fn file_of(&self, task: &Task) -> Result<&Path> {
        self.files.of_view(task)
    }

    pub fn read(&self, task: &Task, camera: &Camera) -> Result<QueryDepth<'_>> {
        let depth_file = self.file_of(task)?;
        let depth = read_depth(depth_file, self.scale)?;
        if camera.resized(depth.width(), depth.height()).is_err() {
            let ([width, height], size) = ([camera.width(), camera.height()], (depth.width(), depth.height()));
            let cause = format!("it is {}x{}, which is not its image's {width}x{height} resized", size.0, size.1);
            return Err(Error::at(ErrorKind::Input, depth_file, cause));
        }
        Ok(QueryDepth { depth, depth_file })
    }
}

/// Cameras describe the stored pixels, unless only the upright image has their shape.
pub fn camera_of(cameras: &Cameras, file: &Path, viewpoint: Option<&str>, image: &Image) -> Result<Camera> {
    let (view, (width, height)) = (view_of(cameras, file, viewpoint)?, image.stored_size());
    let stored = view.camera(width, height).map(|camera| camera.with_exif_orientation(image.orientation()));
    stored.or_else(|_| view.camera(image.width(), image.height())).map_err(|error| error.within(file))
}

impl QueryDepth<'_> {
    pub fn warning(&self, task: &Task, assessment: &Assessment) -> Option<String> {
        let (query, file) = (task.query.display(), self.depth_file.display());
        if assessment.geometry_disagrees() {
            return Some(format!(
                "{query}: the depth in {file} and the cameras disagree with what the images show; \
                 check `depth_scale` and the poses' axes"
            ));
        }
        let known = self.depth.values().iter().any(|value| value.is_finite() && *value > 0.0);
        (!known).then(|| format!("{query}: the depth in {file} is unknown everywhere: no value is positive and finite"))
    }
}
