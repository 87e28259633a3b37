//! Finds the images in a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, ErrorKind, Result};
use crate::io::ffmpeg;
use crate::io::image::conversion_advice;

pub const EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "jfif", "webp", "tif", "tiff", "bmp", "exr"];

/// What captures keep beside their images. Any other file that a search skips is reported.
const SIDECARS: [&str; 24] = [
    "json", "jsonl", "txt", "csv", "md", "html", "xml", "xmp", "yaml", "yml", "toml", "ini", "log", "aae", "db", "npy",
    "npz", "bin", "ply", "pt", "py", "sh", "priqa", "onnx",
];
/// The most skipped files that one message names.
const NAMED: usize = 10;

/// What a search of folders found.
#[derive(Default)]
pub struct FolderListing {
    pub files: Vec<PathBuf>,
    /// The files of other formats.
    pub skipped: Vec<PathBuf>,
    /// Why one of `files` cannot be reached.
    pub first_fault: Option<Error>,
}

/// A warning for each remedy that some of `skipped` need.
pub fn warnings(skipped: &[PathBuf]) -> Vec<Error> {
    let mut by_advice = BTreeMap::<_, Vec<_>>::new();
    for file in skipped {
        let advice = if ffmpeg::is_video(file) { "name a video itself to score it" } else { conversion_advice(file) };
        by_advice.entry(advice).or_default().push(file.display().to_string());
    }
    let warning = |(advice, mut names): (&str, Vec<String>)| {
        let more = names.split_off(names.len().min(NAMED)).len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let cause = format!("skipped, as of no image format that is read: {}{more}", names.join(", "));
        Error::new(ErrorKind::Input, cause).advise(advice)
    };
    by_advice.into_iter().map(warning).collect()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn fault(error: &walkdir::Error, path: &Path) -> Error {
    Error::at(ErrorKind::Input, path, error.io_error().map_or(error.to_string(), ToString::to_string))
}

/// The files below `folder`, in natural order. Hidden files and folders are left out. An entry that
/// cannot be read is listed too, so that it gets its error row. `own` holds the canonical paths of folders to leave out.
fn search(folder: &Path, extensions: &[&str], own: &[PathBuf]) -> Result<FolderListing> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by(|a, b| {
        let (a, b) = (a.file_name(), b.file_name());
        natord::compare_ignore_case(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b))
    });
    let is_among = |path: &Path, extensions: &[&str]| {
        path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
    };
    let (is_wanted, mut found) = (|path: &Path| is_among(path, extensions), FolderListing::default());
    let is_left_out = |entry: &DirEntry| {
        let is_own = || entry.path().canonicalize().is_ok_and(|path| own.contains(&path));
        is_hidden(entry.path()) || (entry.file_type().is_dir() && is_own())
    };
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if is_wanted(entry.path()) => found.files.push(entry.into_path()),
            Ok(entry) => found.skipped.extend(Some(entry.into_path()).filter(|file| !is_among(file, &SIDECARS))),
            Err(error) if error.depth() == 0 => return Err(fault(&error, folder)),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let Some(path) = error.path().map(PathBuf::from) else { return Err(fault(&error, folder)) };
                // Without an extension it may be a link to a folder on a drive that is away.
                if !is_hidden(&path) && (is_wanted(&path) || path.is_dir() || path.extension().is_none()) {
                    found.first_fault.get_or_insert(fault(&error, &path));
                    found.files.push(path);
                }
            }
        }
    }
    Ok(found)
}

/// The images below `folder`, which must hold some.
pub fn some_images(folder: &Path, own: &[PathBuf]) -> Result<FolderListing> {
    some_files(folder, &EXTENSIONS, own)
}

/// The files below `folder` that have one of `extensions`. There must be some.
pub fn some_files(folder: &Path, extensions: &[&str], own: &[PathBuf]) -> Result<FolderListing> {
    let found = search(folder, extensions, own)?;
    if found.files.is_empty() {
        let cause = format!("no images in this folder; looked for {}", extensions.join(", "));
        let error = Error::at(ErrorKind::Input, folder, cause);
        return Err(warnings(&found.skipped).into_iter().fold(error, Error::advise));
    }
    Ok(found)
}
