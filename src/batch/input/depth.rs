//! Finds and reads each query's depth.

use std::path::Path;

use super::companions::Companions;
use crate::batch::settings::Settings;
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Image, View, read_scaled_depth};
use crate::pixels::geometry::{Depth, same_shape};

const EXTENSIONS: [&str; 7] = ["npy", "png", "exr", "tif", "tiff", "pgm", "bin"];
/// Depth is taken for millimetres among cameras in metres if its median is above the first, and is the second times the
/// spread of all cameras or the third times the distance to the reference's. Such a scene shows no parallax to test.
const MILLIMETRES: [f64; 3] = [100.0, 500.0, 3000.0];
/// Cameras this close, over the depth, stand in one place.
const SAME_PLACE: f64 = 1e-7;
const MEDIAN_SAMPLES: usize = 1 << 16;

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

    /// `view` is that of the task's camera, whose frame may name a file.
    pub fn file_of<'a>(&'a self, task: &Task, view: Option<&'a View>) -> Result<&'a Path> {
        self.files.of_view(task).or_else(|error| view.and_then(|view| view.depth.as_deref()).ok_or(error))
    }

    pub fn read<'a>(&self, depth_file: &'a Path, view: Option<&View>, image: &Image) -> Result<QueryDepth<'a>> {
        let depth = read_scaled_depth(depth_file, self.scale, view.and_then(|view| view.integer_depth_scale))?;
        let (stored, size): ([usize; 2], _) = (image.stored_size().into(), [depth.width(), depth.height()]);
        if !same_shape(stored, size) && !same_shape([image.width(), image.height()], size) {
            let cause =
                format!("it is {}x{}, which is not its image's {}x{} resized", size[0], size[1], stored[0], stored[1]);
            return Err(Error::at(ErrorKind::Input, depth_file, cause));
        }
        Ok(QueryDepth { depth, depth_file })
    }
}

impl QueryDepth<'_> {
    /// `distances` are the spread of all cameras, and the distance from the query's to its reference's.
    pub fn warning(&self, task: &Task, assessment: &Assessment, distances: [f64; 2]) -> Option<String> {
        let (query, file) = (task.query.display(), self.depth_file.display());
        if assessment.geometry_disagrees() {
            return Some(format!(
                "{query}: the depth in {file} and the cameras disagree with what the images show; \
                 check `depth_scale` and the poses' axes"
            ));
        }
        let known = self.depth.values().iter().filter(|value| value.is_finite() && **value > 0.0);
        let mut known = Vec::from_iter(known.step_by(1 + self.depth.values().len() / MEDIAN_SAMPLES));
        if known.is_empty() {
            return Some(format!(
                "{query}: the depth in {file} is unknown everywhere: no value is positive and finite"
            ));
        }
        let middle = known.len() / 2;
        let median = f64::from(**known.select_nth_unstable_by(middle, |a, b| a.total_cmp(b)).1);
        let dwarfs = |(distance, times): (f64, &f64)| distance > SAME_PLACE * median && median > times * distance;
        (median > MILLIMETRES[0] && distances.into_iter().zip(&MILLIMETRES[1..]).any(dwarfs)).then(|| {
            format!(
                "{query}: the depth in {file} and the cameras disagree: it is about {median:.0}, and they are {:.3} apart; \
                 if it is in millimetres, set `depth_scale` to 0.001",
                distances[1]
            )
        })
    }
}
