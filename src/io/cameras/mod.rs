//! Reads the cameras of a scene, and finds the one that goes with an image.

mod colmap;
mod colmap_binary;
mod colmap_text;
mod entry;
mod names;
mod parsing;
#[cfg(test)]
mod tests;
mod transforms;
mod view;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use ndarray::Array1;

use self::names::Names;
use self::parsing::check_count;
pub use self::view::View;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;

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

    /// The median distance of the cameras from their mean.
    pub(crate) fn spread(&self) -> f64 {
        let centre = |view: &View| {
            let (width, height) = view.size().unwrap_or((1, 1));
            view.camera(width, height).ok().map(|camera| Array1::from_iter(camera.centre()))
        };
        let centres: Vec<_> = self.views.iter().filter_map(centre).collect();
        let mean = centres.iter().fold(Array1::<f64>::zeros(3), |sum, centre| sum + centre) / centres.len() as f64;
        let mut distances: Vec<_> = centres.iter().map(|centre| (centre - &mean).pow2().sum().sqrt()).collect();
        distances.sort_by(f64::total_cmp);
        distances.get(distances.len() / 2).copied().unwrap_or(0.0)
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
                    Some(other) => {
                        format!("in {file}, both {:?} and {:?} could be its camera", view.name(), other.name())
                    }
                }
            }
            [] => format!("it has no camera in {file}, whose images have names like {:?}", self.views[0].name()),
        };
        Err(Error::new(ErrorKind::Input, cause).in_file(image))
    }
}

/// The files that were read, and their views.
type Contents = (Vec<PathBuf>, Vec<View>);

fn read(path: &Path) -> Result<Contents> {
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

fn read_folder(folder: &Path) -> Result<Contents> {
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

fn read_colmap(folder: &Path, extension: &str) -> Result<Contents> {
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
