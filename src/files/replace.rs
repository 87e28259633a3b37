//! Puts a file in place without harming one that priqa did not write.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::temporary::{self, Temporary};
use super::write::unwritable;
use crate::error::{Error, ErrorKind, Result};

/// The refusal to replace `file`.
pub fn in_the_way(file: &Path, cause: &str) -> Error {
    Error::at(ErrorKind::Usage, file, format_args!("it is in the way, and {cause}"))
        .advise("move it, or send the output elsewhere")
}

pub fn foreign(file: &Path) -> Error {
    in_the_way(file, "priqa did not write it")
}

pub fn edited(file: &Path) -> Error {
    in_the_way(file, "it has been changed since priqa wrote it")
}

/// Whether there is a regular file at `path`. Anything else, there or in place of one of its folders, is refused.
pub fn is_taken(path: &Path) -> Result<bool> {
    let nearest = path.ancestors().find_map(|place| Some((place, place.symlink_metadata().ok()?)));
    match nearest {
        Some((place, found)) if place == path && found.is_file() => Ok(true),
        Some((place, _)) if place == path || !place.is_dir() => Err(foreign(place)),
        _ => Ok(false),
    }
}

/// Fails if a file is in the place of a folder that the user has named, or of one above it.
pub fn check_folder(folder: &Path) -> Result<()> {
    if folder.ancestors().any(Path::is_file) {
        return Err(unwritable(folder, io::ErrorKind::NotADirectory.into()));
    }
    Ok(())
}

/// Moves `from` to `to` if `clear` allows it. That tells whether there is a file at `to` to replace.
pub fn install(from: &Path, to: &Path, clear: impl Fn() -> Result<bool>) -> Result<()> {
    let moved = match temporary::rename(from, to, clear()?) {
        // A file has appeared since.
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => temporary::rename(from, to, clear()?),
        moved => moved,
    };
    moved.map_err(|cause| unwritable(to, cause))
}

/// Has `write` write the file at the path that it is given, and then [installs](install) that as `target`.
pub fn write_checked<E: From<Error>>(
    target: &Path,
    clear: impl Fn() -> Result<bool>,
    write: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<(), E> {
    let (staged, _) = Temporary::file_for(target).map_err(|cause| unwritable(target, cause))?;
    write(staged.path())?;
    Ok(temporary::undisturbed(|| install(staged.path(), target, clear))?)
}

/// Moves `file` to `place` with a number before its extension, the first that is free. Under such a name no trainer takes
/// it for part of a data set.
pub fn move_aside(file: &Path, place: &Path) -> Result<PathBuf> {
    let numbered = |number: u64| {
        place.with_extension(number.to_string()).with_added_extension(place.extension().unwrap_or_default())
    };
    let free = (1..).map(numbered).find(|name| fs::symlink_metadata(name).is_err()).expect("there is no last number");
    temporary::rename(file, &free, false).map_err(|cause| unwritable(&free, cause))?;
    Ok(free)
}
