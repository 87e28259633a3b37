//! Writes files whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::temporary::{self, Temporary};
use crate::error::{Error, ErrorKind, Result};

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    use io::ErrorKind::*;

    let advice = match cause.kind() {
        StorageFull | QuotaExceeded => Some("make room"),
        PermissionDenied | ReadOnlyFilesystem => Some("choose another folder, or change its permissions"),
        AlreadyExists | IsADirectory | NotADirectory => Some("something else is in its place, so choose another"),
        InvalidFilename => Some("shorten the name"),
        _ => None,
    };
    let error = Error::at(ErrorKind::Output, path, format_args!("cannot write: {cause}")).with_source(cause);
    error.advise_if_any(advice)
}

/// Writes a file through `write`, creating its folder. `path` changes only once all of it is written.
pub fn write_whole(path: impl AsRef<Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let path = path.as_ref();
    let fill = |file: File| -> io::Result<()> {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.into_inner()?;
        Ok(())
    };
    // A temporary file needs no other, and its errors are those of the file that it is to become.
    if let Some(target) = temporary::target_of(path) {
        let file = temporary::undisturbed(|| File::options().write(true).truncate(true).open(path));
        return file.and_then(fill).map_err(|cause| unwritable(&target, cause));
    }
    let written =
        Temporary::file_for(path).and_then(|(temporary, file)| fill(file).and_then(|()| temporary.move_to(path)));
    written.map_err(|cause| unwritable(path, cause))
}
