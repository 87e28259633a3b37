//! Keeps runs from harming their inputs or each other: checks, locks and clearing up.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{unwritable, write_whole};

/// An empty file that marks a folder as written by priqa.
const CLAIM: &str = ".priqa";
/// How long to wait for a lock. A killed process holds its locks until it has fully exited.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes the folder and checks that it takes files, before any long work.
pub fn create_folder(folder: &Path) -> Result<()> {
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).or_kind_at(ErrorKind::Output, folder).map_err(|error| {
        error.context("cannot write to this folder").advise("choose another, or change its permissions")
    })
}

/// Whether a run has claimed `folder`.
pub fn is_claimed(folder: &Path) -> bool {
    folder.join(CLAIM).exists()
}

/// Takes a new or empty folder for files that could otherwise replace a user's own images.
pub fn claim(folder: &Path) -> Result<()> {
    create_folder(folder)?;
    if fs::read_dir(folder).or_kind_at(ErrorKind::Output, folder)?.next().is_some() && !is_claimed(folder) {
        let error = Error::at(ErrorKind::Usage, folder, "it holds files that priqa did not write");
        return Err(error.advise("choose a new folder"));
    }
    fs::write(folder.join(CLAIM), "").map_err(|cause| unwritable(folder, cause))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let open = || if from.is_file() { File::open(from) } else { Err(io::Error::other("there is no such file")) };
    let mut file = open().or_kind_at(ErrorKind::Input, from)?;
    write_whole(to, |writer| io::copy(&mut file, writer).map(drop))
}

/// Fails if one of `inputs` is one of `written`, or lies in one of them.
pub fn protect(inputs: impl Iterator<Item = PathBuf>, written: &[PathBuf]) -> Result<()> {
    let existing: Vec<_> = written.iter().filter_map(|path| Some((path, path.canonicalize().ok()?))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    for input in inputs {
        // For a symbolic link, both its target and its own folder count.
        let places = [Some(&*input), input.parent()].map(|path| path?.canonicalize().ok());
        if let Some((path, _)) =
            existing.iter().find(|(_, real)| places.iter().flatten().any(|own| own.starts_with(real)))
        {
            let cause = format!("it is an input, and this run would write to {}", path.display());
            return Err(Error::at(ErrorKind::Usage, &input, cause).advise("send the output elsewhere"));
        }
    }
    Ok(())
}

/// A lock on a file, which the system drops with the process.
pub struct Lock(File);

impl Lock {
    fn open(folder: &Path, name: &str) -> Result<File> {
        let path = folder.join(format!(".priqa{name}.lock"));
        let file = File::options().read(true).append(true).create(true).open(&path);
        file.map_err(|cause| unwritable(&path, cause))
    }

    /// Takes the lock called `name` in `folder`; with an empty name, that of the whole folder.
    pub fn exclusive(folder: &Path, name: &str) -> Result<Lock> {
        let file = Lock::open(folder, name)?;
        let start = Instant::now();
        // Any other error means a file system without locks, as some clusters have.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start.elapsed() > LOCK_TIMEOUT {
                let error = Error::at(ErrorKind::Output, folder, "another run is writing to this folder");
                return Err(error.advise("wait for it, or choose another"));
            }
            std::thread::sleep(LOCK_TIMEOUT / 100);
        }
        Ok(Lock(file))
    }

    /// Takes the folder's lock together with other shards. It waits while one of them clears up.
    pub fn shared(folder: &Path) -> Result<Lock> {
        let file = Lock::open(folder, "")?;
        file.lock_shared().ok();
        Ok(Lock(file))
    }

    /// Becomes exclusive and returns true if nobody else holds it. Otherwise it is released.
    pub fn is_last(&self) -> bool {
        self.0.unlock().is_ok() && self.0.try_lock().is_ok()
    }
}

/// Removes what killed runs left half written, in `folder` itself and below its `subfolders`.
pub fn sweep(folder: &Path, subfolders: &[&str]) {
    let walks = subfolders.iter().map(|name| WalkDir::new(folder.join(name)));
    for entry in walks.chain([WalkDir::new(folder).max_depth(1)]).flatten().flatten() {
        let name = entry.file_name().to_string_lossy();
        if name.starts_with(".priqa-") && name.ends_with(".partial") {
            fs::remove_file(entry.path()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_is_about_to_go_is_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let dying = Lock::exclusive(folder.path(), "").unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(LOCK_TIMEOUT / 200);
            drop(dying);
        });
        assert!(Lock::exclusive(folder.path(), "").is_ok());
    }
}
