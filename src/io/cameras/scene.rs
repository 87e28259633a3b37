//! Finds and reads the camera files of a scene.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::parsing::check_count;
use super::view::View;
use super::{colmap_binary, colmap_text, gaussian_splatting, json, transforms};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::files::seen::Seen;

pub const MAX_JSON_BYTES: u64 = 256 << 20;
/// COLMAP's files are streamed; nearly all of them is key points, which are skipped.
const MAX_COLMAP_BYTES: u64 = 16 << 30;
/// Where COLMAP and the trainers put a model, below a scene's folder.
const MODEL_FOLDERS: [&str; 5] = ["", "0", "sparse/0", "sparse", "colmap/sparse/0"];

/// Cameras in one coordinate system.
#[derive(Clone, Debug)]
pub struct Reconstruction {
    pub files: Vec<PathBuf>,
    pub seen: Vec<Seen>,
    pub views: Vec<View>,
    /// The file of its sparse points. One that a `transforms.json` names may be missing.
    pub points: Option<PathBuf>,
}

/// At least one. Only a scene's folder can give more, and then those that are damaged are left out.
pub fn read(path: &Path) -> Result<Vec<Reconstruction>> {
    let extension = path.extension().and_then(|extension| extension.to_str());
    match (path.metadata().or_kind(ErrorKind::Input)?.is_dir(), extension) {
        (true, _) => read_folder(path),
        (false, Some(extension @ ("txt" | "bin"))) => Ok(vec![read_colmap(&path.with_file_name(""), extension)?]),
        (false, _) => Ok(vec![read_json(vec![path.into()])?]),
    }
}

fn existing(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).filter(|file| file.is_file()).collect()
}

fn read_folder(folder: &Path) -> Result<Vec<Reconstruction>> {
    for names in [&["transforms.json"][..], &["transforms_train.json", "transforms_val.json", "transforms_test.json"]] {
        let files = existing(folder, names);
        if !files.is_empty() {
            return Ok(vec![read_json(files)?]);
        }
    }
    let model_in = |model: &Path| {
        let extension = ["bin", "txt"].into_iter().find(|kind| model.join("cameras").with_extension(kind).exists());
        extension.map(|extension| read_colmap(model, extension))
    };
    for below in MODEL_FOLDERS {
        let Some(first) = model_in(&folder.join(below)) else { continue };
        let mut models = vec![first?];
        // Where COLMAP cannot join all images, it numbers the models from 0.
        if below.ends_with('0') {
            let numbered = |number: u32| model_in(&folder.join(below).with_file_name(number.to_string()));
            models.extend((1..).map_while(numbered).flatten());
        }
        return Ok(models);
    }
    for model in MODEL_FOLDERS.map(|below| folder.join(below)).iter().filter(|model| model.is_dir()) {
        model.join("cameras.bin").try_exists().or_kind_at(ErrorKind::Input, model)?;
    }
    // A COLMAP model comes first: it has the principal points and the whole names, which 3DGS drops.
    if let Some(file) = existing(folder, &["cameras.json"]).pop() {
        return Ok(vec![read_json(vec![file])?]);
    }
    fail!(Input, "it holds no transforms.json, no cameras.json, and no COLMAP model (cameras and images, .bin or .txt)")
}

fn read_json(files: Vec<PathBuf>) -> Result<Reconstruction> {
    let (folder, mut seen, mut views, mut points) = (files[0].with_file_name(""), vec![], vec![], None);
    for file in &files {
        let (own, cloud) = parse(file, MAX_JSON_BYTES, &mut seen, |reader| views_in_json(reader, &folder))?;
        views.extend(own);
        points = points.or(cloud);
    }
    let points = points.or_else(|| existing(&folder, &["points3d.ply", "points3D.ply"]).pop());
    Reconstruction { files, seen, views, points }.checked()
}

/// The views and the file of their points. The content tells the format, whatever the file is called.
fn views_in_json(mut reader: impl Read, folder: &Path) -> Result<(Vec<View>, Option<PathBuf>)> {
    let mut bytes = vec![];
    reader.read_to_end(&mut bytes).or_kind(ErrorKind::Input)?;
    let text = json::text(&bytes)?;
    let first_line = text.lines().map(str::trim_start).find(|line| !line.is_empty() && !line.starts_with("//"));
    if first_line.is_some_and(|line| line.starts_with('[')) {
        return Ok((gaussian_splatting::read(&text)?, existing(folder, &["input.ply"]).pop()));
    }
    transforms::read(&text, folder)
}

fn read_colmap(folder: &Path, extension: &str) -> Result<Reconstruction> {
    let [cameras, images] = ["cameras", "images"].map(|name| folder.join(name).with_extension(extension));
    let mut seen = vec![];
    let views = if extension == "bin" {
        let cameras = parse(&cameras, MAX_COLMAP_BYTES, &mut seen, colmap_binary::cameras)?;
        parse(&images, MAX_COLMAP_BYTES, &mut seen, |reader| colmap_binary::views(reader, &cameras))?
    } else {
        let cameras = parse(&cameras, MAX_COLMAP_BYTES, &mut seen, colmap_text::cameras)?;
        parse(&images, MAX_COLMAP_BYTES, &mut seen, |reader| colmap_text::views(reader, &cameras))?
    };
    let points = existing(folder, &["points3D.ply", &format!("points3D.{extension}")]).pop();
    Reconstruction { files: vec![cameras, images], seen, views, points }.checked()
}

impl Reconstruction {
    /// One spoilt view costs only itself, but some view must be sound.
    fn checked(self) -> Result<Reconstruction> {
        check_count(self.views.len() as u64)?;
        if self.views.iter().any(|view| view.fault().is_none()) {
            return Ok(self);
        }
        let fault = self.views.first().and_then(View::fault);
        Err(fault
            .unwrap_or(Error::new(ErrorKind::Input, "it lists no images"))
            .in_file(&self.files[self.files.len() - 1]))
    }
}

fn parse<T>(
    path: &Path,
    max_bytes: u64,
    all_seen: &mut Vec<Seen>,
    parser: impl FnOnce(BufReader<File>) -> Result<T>,
) -> Result<T> {
    let attempt = || {
        let (seen, (file, len)) = (Seen::up_to(path, max_bytes), files::open(path).or_kind(ErrorKind::Input)?);
        files::check_len(len, max_bytes).or_kind(ErrorKind::Input)?;
        let parsed = parser(BufReader::new(file))?;
        seen.check()?;
        all_seen.push(seen);
        Ok(parsed)
    };
    attempt().map_err(|error: Error| error.in_file(path))
}
