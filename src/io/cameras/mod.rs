//! Reads the cameras of a scene, and finds the one that goes with an image.

mod colmap_binary;
mod colmap_text;
mod names;
#[cfg(test)]
mod tests;
mod transforms;

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use self::names::Names;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::pixels::geometry::{Camera, CameraModel};

const MAX_VIEWS: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 4096;
const MAX_JSON_BYTES: u64 = 256 << 20;
/// COLMAP's files are streamed; nearly all of them is key points, which are skipped.
const MAX_COLMAP_BYTES: u64 = 16 << 30;
/// Where COLMAP and the trainers put a model, below a scene's folder.
const MODEL_FOLDERS: [&str; 5] = ["", "0", "sparse/0", "sparse", "colmap/sparse/0"];

/// The cameras of a `transforms.json` or a COLMAP model.
#[derive(Clone, Debug)]
pub struct Cameras {
    path: PathBuf,
    files: Vec<PathBuf>,
    views: Vec<View>,
    names: Names,
}

/// One image of a [`Cameras`] file.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    name: String,
    lens: Lens,
}

#[derive(Clone, Debug, PartialEq)]
enum Lens {
    Sized(Box<Camera>),
    /// The file gives no size, so the camera follows from the image's.
    Unsized(Box<transforms::Entry>),
}

impl View {
    fn new(name: &str, lens: Lens) -> Result<View> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            fail!(Input, "an image's name has {} bytes; it must have 1 to {MAX_NAME_BYTES}", name.len());
        }
        Ok(View { name: name.replace('\\', "/"), lens })
    }

    /// The image's path as the file gives it, with forward slashes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The image's width and height, if the file gives them.
    pub fn size(&self) -> Option<(usize, usize)> {
        match &self.lens {
            Lens::Sized(camera) => Some((camera.width(), camera.height())),
            Lens::Unsized(_) => None,
        }
    }

    /// The camera, for a copy of the image that has this size. Another shape is an error, as in [`Camera::resized`].
    pub fn camera(&self, width: usize, height: usize) -> Result<Camera> {
        match &self.lens {
            Lens::Sized(camera) => camera.resized(width, height),
            Lens::Unsized(entry) => entry.camera([width, height]),
        }
    }
}

impl Cameras {
    /// Reads a `transforms.json`, a COLMAP model's folder or one of its files, or a scene's folder
    /// that holds either. There may be up to 1,000,000 images, 256 MiB of JSON and 16 GiB a COLMAP file.
    pub fn open(path: impl AsRef<Path>) -> Result<Cameras> {
        let path = path.as_ref();
        let (files, views) = read(path).map_err(|error| error.in_file(path))?;
        Ok(Cameras { path: path.into(), files, names: Names::new(views.iter().map(View::name)), views })
    }

    /// The files that were read; at least one.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The images, in the file's order.
    pub fn views(&self) -> &[View] {
        &self.views
    }

    /// The view of an image file: the one whose name has most in common with the end of its path.
    /// The extension and the folders may differ, as they do for renders and downscaled copies.
    /// It is an error if no name fits, or if two fit equally and their cameras differ.
    pub fn find(&self, image: impl AsRef<Path>) -> Result<&View> {
        let (image, file) = (image.as_ref(), self.path.display());
        let absolute = std::path::absolute(image).unwrap_or_else(|_| image.into());
        let cause = match self.names.closest(&absolute.to_string_lossy())[..] {
            [first, ref others @ ..] => {
                let view = &self.views[first];
                match others.iter().map(|&other| &self.views[other]).find(|other| other.lens != view.lens) {
                    None => return Ok(view),
                    Some(other) => format!("in {file}, both {:?} and {:?} could be its camera", view.name, other.name),
                }
            }
            [] => format!("it has no camera in {file}, whose images have names like {:?}", self.views[0].name),
        };
        Err(Error::new(ErrorKind::Input, cause).in_file(image))
    }
}

/// The files that were read, and their views.
type Read = (Vec<PathBuf>, Vec<View>);

fn read(path: &Path) -> Result<Read> {
    let extension = path.extension().and_then(|extension| extension.to_str());
    let (files, views) = match (path.metadata().or_kind(ErrorKind::Input)?.is_dir(), extension) {
        (true, _) => read_folder(path)?,
        (false, Some(extension @ ("txt" | "bin"))) => read_colmap(&path.with_file_name(""), extension)?,
        (false, _) => (vec![path.into()], parse(path, MAX_JSON_BYTES, transforms::views)?),
    };
    check_count(views.len() as u64)?;
    if let ([], Some(list)) = (&views[..], files.last()) {
        return Err(Error::new(ErrorKind::Input, "it lists no images").in_file(list));
    }
    Ok((files, views))
}

fn read_folder(folder: &Path) -> Result<Read> {
    let existing = |names: &[&str]| -> Vec<_> {
        names.iter().map(|name| folder.join(name)).filter(|file| file.is_file()).collect()
    };
    let mut json = existing(&["transforms.json"]);
    if json.is_empty() {
        json = existing(&["transforms_train.json", "transforms_val.json", "transforms_test.json"]);
    }
    if !json.is_empty() {
        let parts = json.iter().map(|file| parse(file, MAX_JSON_BYTES, transforms::views));
        let views = parts.collect::<Result<Vec<_>>>()?.concat();
        return Ok((json, views));
    }
    for model in MODEL_FOLDERS.map(|below| folder.join(below)) {
        if let Some(extension) = ["bin", "txt"].iter().find(|kind| model.join("cameras").with_extension(kind).exists())
        {
            return read_colmap(&model, extension);
        }
    }
    fail!(Input, "it holds no transforms.json, and no COLMAP model (cameras and images, .bin or .txt)")
}

fn read_colmap(folder: &Path, extension: &str) -> Result<Read> {
    let [cameras, images] = ["cameras", "images"].map(|name| folder.join(name).with_extension(extension));
    let views = if extension == "bin" {
        let cameras = parse(&cameras, MAX_COLMAP_BYTES, colmap_binary::cameras)?;
        parse(&images, MAX_COLMAP_BYTES, |reader| colmap_binary::views(reader, &cameras))?
    } else {
        let cameras = parse(&cameras, MAX_COLMAP_BYTES, colmap_text::cameras)?;
        parse(&images, MAX_COLMAP_BYTES, |reader| colmap_text::views(reader, &cameras))?
    };
    Ok((vec![cameras, images], views))
}

fn parse<T>(path: &Path, max_bytes: u64, parser: impl FnOnce(BufReader<File>) -> Result<T>) -> Result<T> {
    let attempt = || {
        let (file, len) = files::open(path).or_kind(ErrorKind::Input)?;
        files::check_len(len, max_bytes).or_kind(ErrorKind::Input)?;
        parser(BufReader::new(file))
    };
    attempt().map_err(|error| error.in_file(path))
}

fn check_count(count: u64) -> Result<()> {
    if count > MAX_VIEWS as u64 {
        fail!(Input, "it is damaged, or lists more than the limit of {MAX_VIEWS} cameras or images");
    }
    Ok(())
}

/// Says where in its file an error lies.
fn at(place: impl Display) -> impl FnOnce(Error) -> Error {
    move |error| Error::new(error.kind(), format_args!("{place}: {error}"))
}

fn model_named(name: &str) -> Result<CameraModel> {
    match CameraModel::ALL.into_iter().find(|model| model.name().eq_ignore_ascii_case(name)) {
        Some(model) => Ok(model),
        None => fail!(
            Input,
            "the camera model \"{name:.40}\" is not supported; undistort the images, or use one of {}",
            CameraModel::ALL.map(CameraModel::name).join(", ")
        ),
    }
}

/// A COLMAP model's cameras, which its images share.
#[derive(Default)]
struct ById(HashMap<u32, Camera>);

impl ById {
    fn insert(&mut self, id: u32, camera: Camera) -> Result<()> {
        if self.0.insert(id, camera).is_some_and(|earlier| earlier != camera) {
            fail!(Input, "there are two cameras with the id {id}");
        }
        check_count(self.0.len() as u64)
    }

    fn unless_empty(self) -> Result<ById> {
        if self.0.is_empty() {
            fail!(Input, "it lists no cameras");
        }
        Ok(self)
    }

    fn view(&self, name: &str, id: u32, [w, x, y, z, translation @ ..]: [f64; 7]) -> Result<View> {
        let Some(camera) = self.0.get(&id) else { fail!(Input, "the model has no camera with the id {id}") };
        View::new(name, Lens::Sized(camera.with_pose([w, x, y, z], translation)?.into()))
    }
}
