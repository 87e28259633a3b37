//! Writes files whole or not at all.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::temporary::Temporary;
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
    advice.into_iter().fold(error, Error::advise)
}

/// Writes a file through `write`, creating its folder. `path` changes only once all of it is written.
pub fn write_whole(path: impl AsRef<Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let path = path.as_ref();
    let attempt = || {
        let (temporary, file) = Temporary::file_for(path)?;
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        drop(writer.into_inner()?);
        temporary.move_to(path)
    };
    attempt().map_err(|cause| unwritable(path, cause))
}
