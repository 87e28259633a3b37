//! Reads the cameras of a scene, and finds the one that goes with an image.

mod colmap;
mod colmap_binary;
mod colmap_text;
mod entry;
mod gaussian_splatting;
pub(super) mod json;
mod names;
mod parsing;
mod scene;
#[cfg(test)]
mod tests;
mod transforms;
mod view;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ndarray::Array1;

use self::names::{Names, split_of};
use self::scene::Reconstruction;
pub use self::view::View;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::paths::bare;

/// The cameras of a `transforms.json` or a COLMAP model.
#[derive(Clone, Debug)]
pub struct Cameras {
    path: PathBuf,
    /// The one in use comes first. Their coordinates differ, so they cannot be mixed.
    models: Vec<(Reconstruction, Names)>,
    /// Each photo whose name leads to a camera that another photo has as good a claim to, and that photo.
    contested: HashMap<String, PathBuf>,
}

fn absolute_text(image: &Path) -> String {
    std::path::absolute(image).unwrap_or_else(|_| image.into()).to_string_lossy().into()
}

/// The same for a photo and its copies: `images/a.jpg` and `images_4/a.png`.
fn original_of(photo: &Path) -> PathBuf {
    let is_downscaled =
        |folder: &str| folder.strip_prefix("images_").is_some_and(|factor| factor.parse::<u32>().is_ok());
    let real = bare(&photo.canonicalize().unwrap_or(photo.into()));
    real.iter().map(|part| if part.to_str().is_some_and(is_downscaled) { "images".as_ref() } else { part }).collect()
}

impl Cameras {
    /// Reads a `transforms.json`, a COLMAP model's folder or one of its files, or a scene's folder
    /// that holds either. There may be up to 1,000,000 images, 256 MiB of JSON and 16 GiB a COLMAP file.
    /// Of a scene's several models, the first is used.
    pub fn open(path: impl AsRef<Path>) -> Result<Cameras> {
        let path = path.as_ref();
        let models = scene::read(path).map_err(|error| error.in_file(path))?.into_iter();
        let models = models.map(|model| (Names::new(model.views.iter().map(View::name)), model));
        let models = models.map(|(names, model)| (model, names)).collect();
        Ok(Cameras { path: path.into(), models, contested: HashMap::new() })
    }

    /// Uses the scene's model that has most of `images`.
    pub(crate) fn with_model_of(mut self, images: impl Iterator<Item = impl AsRef<Path>>) -> Cameras {
        if self.models.len() > 1 {
            let images = Vec::from_iter(images.map(|image| absolute_text(image.as_ref())));
            let missing =
                |names: &Names| images.iter().filter(|image| names.closest(image).positions.is_empty()).count();
            self.models.sort_by_cached_key(|(_, names)| missing(names));
        }
        self
    }

    /// A camera took one photo. Of several `photos` whose names lead to it, only one that fits better than the rest keeps it.
    pub(crate) fn with_photos(mut self, photos: impl Iterator<Item = impl AsRef<Path>>) -> Cameras {
        let mut claims = HashMap::<&str, Vec<(usize, PathBuf, PathBuf)>>::new();
        for photo in photos {
            let photo = photo.as_ref();
            if let Ok(view) = self.find(photo) {
                claims.entry(view.name()).or_default().push((
                    self.shared_folders(photo),
                    original_of(photo),
                    photo.into(),
                ));
            }
        }
        let mut contested = HashMap::new();
        for mut claims in claims.into_values() {
            claims.sort_by_key(|(fit, ..)| std::cmp::Reverse(*fit));
            let (best_fit, best_original, best) = &claims[0];
            let equal = claims.iter().find(|(fit, original, _)| fit == best_fit && original != best_original);
            for (_, original, photo) in &claims {
                let rival = if original == best_original { equal.map(|(.., rival)| rival) } else { Some(best) };
                contested.extend(rival.map(|rival| (absolute_text(photo), rival.clone())));
            }
        }
        self.contested = contested;
        self
    }

    /// How many folders of `image` are in the name that fits it best.
    pub(crate) fn shared_folders(&self, image: &Path) -> usize {
        self.models[0].1.closest(&absolute_text(image)).folders
    }

    /// The files that were read; at least one.
    pub(crate) fn files(&self) -> &[PathBuf] {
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
        let centre = |view: &View| view.any_camera().map(|camera| Array1::from_iter(camera.centre()));
        let centres: Vec<_> = self.views().iter().filter_map(centre).collect();
        let mean = centres.iter().fold(Array1::<f64>::zeros(3), |sum, centre| sum + centre) / centres.len() as f64;
        let mut distances: Vec<_> = centres.iter().map(|centre| (centre - &mean).pow2().sum().sqrt()).collect();
        distances.sort_by(f64::total_cmp);
        distances.get(distances.len() / 2).copied().unwrap_or(0.0)
    }

    /// The view of an image file: the one whose name has most in common with the end of its path.
    /// The extension and the folders may differ, as they do for renders and downscaled copies.
    /// It is an error if no name fits, if two fit equally and their cameras differ, or if the image is of another
    /// split than the name, as `test/0.png` and `train/0.png` are.
    pub fn find(&self, image: impl AsRef<Path>) -> Result<&View> {
        let (image, file) = (image.as_ref(), self.path.display());
        let refuse = |cause: String| Err(Error::at(ErrorKind::Input, image, cause));
        let absolute = absolute_text(image);
        let named = self.models[0].1.closest(&absolute).positions.iter().map(|&position| &self.views()[position]);
        let Some(namesake) = named.clone().next() else { return Err(self.unknown(image)) };
        let split = split_of(&absolute);
        let mut fitting =
            named.filter(|view| split.zip(split_of(view.name())).is_none_or(|(own, theirs)| own == theirs));
        let Some(view) = fitting.next() else {
            let (split, name) = (split.unwrap_or_default(), namesake.name());
            return refuse(format!("it has no camera in {file}: it is a {split} image, and {name:?} is not"));
        };
        if let Some(other) = fitting.find(|other| other.lens != view.lens) {
            let cause = format!("in {file}, both {:?} and {:?} could be its camera", view.name(), other.name());
            return refuse(cause).map_err(|error| error.advise("put it in a folder that is named as the right one's"));
        }
        match self.contested.get(&absolute) {
            Some(rival) => {
                refuse(format!("its camera in {file}, {:?}, may be that of {}", view.name(), rival.display()))
            }
            None => Ok(view),
        }
    }

    /// The error for an image that no name fits.
    fn unknown(&self, image: &Path) -> Error {
        let absolute = absolute_text(image);
        if let Some((other, _)) = self.models.iter().find(|(_, names)| !names.closest(&absolute).positions.is_empty()) {
            let [used, other] = [&self.models[0].0, other].map(|model| model.files[0].with_file_name(""));
            let cause =
                format!("its camera is in {}, whose coordinates are not those of {}", other.display(), used.display());
            let advice = "score each model's images apart, with its folder as `cameras`";
            return Error::at(ErrorKind::Input, image, cause).advise(advice);
        }
        let (file, example) = (self.path.display(), self.views()[0].name());
        let mut cause = format!("it has no camera in {file}, whose images have names like {example:?}");
        let next = self.path.with_file_name("1");
        if self.path.ends_with("0") && next.is_dir() {
            cause += &format!("; it may be in {}, or give the folder above", next.display());
        }
        Error::at(ErrorKind::Input, image, cause)
    }
}
