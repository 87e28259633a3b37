//! Opening files without blocking, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::{Error, ErrorKind, Result};

/// Opens a regular file and returns its length too. A pipe or a device could block for ever.
pub(crate) fn open(path: &Path) -> io::Result<(File, u64)> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok((File::open(path)?, metadata.len()))
}

/// Reads a regular file of up to `max_bytes`. A larger one is refused unread.
pub(crate) fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    check_len(open(path)?.1, max_bytes)?;
    fs::read(path)
}

pub(crate) fn check_len(len: u64, max_bytes: u64) -> io::Result<()> {
    if len > max_bytes {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", max_bytes >> 20)));
    }
    Ok(())
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A temporary file beside `path`, with the permissions of an ordinary new file.
pub(crate) fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.prefix(".priqa-").suffix(".partial").tempfile_in(folder)
}

pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    let error = Error::at(ErrorKind::Output, path, format_args!("cannot write: {cause}")).with_source(cause);
    error.advise("choose a folder that you may write to and that has room")
}

/// Writes a file through `write`, creating its folder. `path` changes only once all of it is written.
pub fn write_whole(path: impl AsRef<Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let path = path.as_ref();
    let attempt = || {
        let mut writer = BufWriter::new(temporary_beside(path)?);
        write(&mut writer)?;
        writer.into_inner()?.persist(path)?;
        Ok(())
    };
    attempt().map_err(|cause| unwritable(path, cause))
}
