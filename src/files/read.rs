//! Opens files without blocking, and lists folders.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Opens a regular file and returns its length too. A pipe or a device could block for ever.
pub fn open(path: &Path) -> io::Result<(File, u64)> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        // A search lists the folders that it could not enter.
        fs::read_dir(path)?;
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok((File::open(path)?, metadata.len()))
}

/// What a folder holds, in no order. One that is missing or cannot be read holds nothing.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Reads a regular file of up to `max_bytes`. A larger one is refused unread.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    check_len(open(path)?.1, max_bytes)?;
    fs::read(path)
}

pub fn check_len(len: u64, max_bytes: u64) -> io::Result<()> {
    if len > max_bytes {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", max_bytes >> 20)));
    }
    Ok(())
}
