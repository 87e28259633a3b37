//! Finds the images in a folder.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, ErrorKind, OrKind, Result};

pub const EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "jfif", "webp", "tif", "tiff", "bmp", "exr"];

/// The files below `folder`, in natural order. Hidden files and folders are left out. An entry that
/// cannot be read is listed too, so that it gets its error row. `skipped` holds canonical paths.
fn files(folder: &Path, extensions: &[&str], skipped: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by(|a, b| {
        let (a, b) = (a.file_name(), b.file_name());
        natord::compare_ignore_case(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b))
    });
    let is_wanted = |path: &Path| {
        path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
    };
    let mut found = vec![];
    let is_left_out = |entry: &DirEntry| {
        let is_skipped = || entry.path().canonicalize().is_ok_and(|path| skipped.contains(&path));
        entry.file_name().as_encoded_bytes().starts_with(b".") || (entry.file_type().is_dir() && is_skipped())
    };
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry)) {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_wanted(entry.path()) => found.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.depth() == 0 => return Err(error).or_kind(ErrorKind::Input),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => found.extend(error.path().filter(|path| is_wanted(path) || path.is_dir()).map(PathBuf::from)),
        }
    }
    Ok(found)
}

/// The images below `folder`, which must hold some.
pub fn some_images(folder: &Path, skipped: &[PathBuf]) -> Result<Vec<PathBuf>> {
    some_files(folder, &EXTENSIONS, skipped)
}

/// The files below `folder` that have one of `extensions`. There must be some.
pub fn some_files(folder: &Path, extensions: &[&str], skipped: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let found = files(folder, extensions, skipped)?;
    if found.is_empty() {
        let cause = format!("no images in this folder; looked for {}", extensions.join(", "));
        return Err(Error::at(ErrorKind::Input, folder, cause));
    }
    Ok(found)
}
