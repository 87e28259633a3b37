//! Reads the cameras of a scene, and finds the one that goes with an image.

mod colmap;
mod colmap_binary;
mod colmap_text;
mod entry;
mod names;
mod parsing;
mod scene;
#[cfg(test)]
mod tests;
mod transforms;
mod view;

use std::path::{Path, PathBuf};

use ndarray::Array1;

use self::names::Names;
use self::scene::Reconstruction;
pub use self::view::View;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;

/// The cameras of a `transforms.json` or a COLMAP model.
#[derive(Clone, Debug)]
pub struct Cameras {
    path: PathBuf,
    /// The one in use comes first. Their coordinates differ, so they cannot be mixed.
    models: Vec<(Reconstruction, Names)>,
}

fn absolute_text(image: &Path) -> String {
    std::path::absolute(image).unwrap_or_else(|_| image.into()).to_string_lossy().into()
}

impl Cameras {
    /// Reads a `transforms.json`, a COLMAP model's folder or one of its files, or a scene's folder
    /// that holds either. There may be up to 1,000,000 images, 256 MiB of JSON and 16 GiB a COLMAP file.
    /// Of a scene's several models, the first is used.
    pub fn open(path: impl AsRef<Path>) -> Result<Cameras> {
        let path = path.as_ref();
        let models = scene::read(path).map_err(|error| error.in_file(path))?.into_iter();
        let models = models.map(|model| (Names::new(model.views.iter().map(View::name)), model));
        Ok(Cameras { path: path.into(), models: models.map(|(names, model)| (model, names)).collect() })
    }

    /// Uses the scene's model that has most of `images`.
    pub(crate) fn with_model_of(mut self, images: impl Iterator<Item = impl AsRef<Path>>) -> Cameras {
        if self.models.len() > 1 {
            let images = Vec::from_iter(images.map(|image| absolute_text(image.as_ref())));
            let missing = |names: &Names| images.iter().filter(|image| names.closest(image).is_empty()).count();
            self.models.sort_by_cached_key(|(_, names)| missing(names));
        }
        self
    }

    /// The files that were read; at least one.
    pub fn files(&self) -> &[PathBuf] {
        &self.models[0].0.files
    }

    /// What they held.
    pub(crate) fn seen(&self) -> &[Seen] {
        &self.models[0].0.seen
    }

    /// The images, in the file's order.
    pub fn views(&self) -> &[View] {
        &self.models[0].0.views
    }

    /// The file of the sparse points, if there is one beside the cameras or they name one.
    pub(crate) fn points_file(&self) -> Option<&Path> {
        self.models[0].0.points.as_deref()
    }

    /// A warning for a key that changes what instant-ngp trains on, and that nothing here obeys.
    pub(crate) fn unmet_key(&self) -> Option<Error> {
        let cause = format!("its key {} is not obeyed, nor exported", self.views()[0].unmet_key?);
        Some(Error::at(ErrorKind::Input, &self.files()[0], cause).advise("apply it to the images themselves"))
    }

    /// The median distance of the cameras from their mean.
    pub(crate) fn spread(&self) -> f64 {
        let centre = |view: &View| {
            let (width, height) = view.size().unwrap_or((1, 1));
            view.camera(width, height).ok().map(|camera| Array1::from_iter(camera.centre()))
        };
        let centres: Vec<_> = self.views().iter().filter_map(centre).collect();
        let mean = centres.iter().fold(Array1::<f64>::zeros(3), |sum, centre| sum + centre) / centres.len() as f64;
        let mut distances: Vec<_> = centres.iter().map(|centre| (centre - &mean).pow2().sum().sqrt()).collect();
        distances.sort_by(f64::total_cmp);
        distances.get(distances.len() / 2).copied().unwrap_or(0.0)
    }

    /// The view of an image file: the one whose name has most in common with the end of its path.
    /// The extension and the folders may differ, as they do for renders and downscaled copies.
    /// It is an error if no name fits, or if two fit equally and their cameras differ.
    pub fn find(&self, image: impl AsRef<Path>) -> Result<&View> {
        let (image, file, views) = (image.as_ref(), self.path.display(), self.views());
        let absolute = absolute_text(image);
        let cause = match *self.models[0].1.closest(&absolute) {
            [first, ref others @ ..] => {
                let view = &views[first];
                match others.iter().map(|&other| &views[other]).find(|other| other.lens != view.lens) {
                    None => return Ok(view),
                    Some(other) => {
                        format!("in {file}, both {:?} and {:?} could be its camera", view.name(), other.name())
                    }
                }
            }
            [] => match self.models.iter().find(|(_, names)| !names.closest(&absolute).is_empty()) {
                Some((other, _)) => {
                    let [used, other] = [&self.models[0].0, other].map(|model| model.files[0].with_file_name(""));
                    let (used, other) = (used.display(), other.display());
                    let cause = format!("its camera is in {other}, whose coordinates are not those of {used}");
                    let advice = "score each model's images apart, with its folder as `cameras`";
                    return Err(Error::at(ErrorKind::Input, image, cause).advise(advice));
                }
                None => {
                    let cause =
                        format!("it has no camera in {file}, whose images have names like {:?}", views[0].name());
                    match self.path.with_file_name("1") {
                        next if self.path.ends_with("0") && next.is_dir() => {
                            format!("{cause}; it may be in {}, or give the folder above", next.display())
                        }
                        _ => cause,
                    }
                }
            },
        };
        Err(Error::at(ErrorKind::Input, image, cause))
    }
}
