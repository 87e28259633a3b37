//! Keeps runs from harming their inputs or each other: checks, locks and clearing up.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use super::ledger::Ledger;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{self, temporary, unwritable, write_whole};
use crate::io::paths::is_image_extension;

/// How long to wait for a lock. A killed process holds its locks until it has fully exited.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes the folder and checks that it takes files, before any long work.
pub fn create_folder(folder: &Path) -> Result<()> {
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).map_err(|cause| unwritable(folder, cause))
}

/// Fails if `images` in the ledger's folder holds only someone else's: priqa's would mix with another data set.
pub fn check_images_folder(ledger: &Ledger) -> Result<()> {
    if ledger.lists_any_in("images") {
        return Ok(());
    }
    let found = WalkDir::new(ledger.folder().join("images")).sort_by_file_name().into_iter().flatten();
    let mut images = found.filter(|entry| entry.path().extension().is_some_and(is_image_extension));
    images.next().map_or(Ok(()), |first| ledger.check(first.path()))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let (mut file, _) = files::open(from).or_kind_at(ErrorKind::Input, from)?;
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

/// A lock on a file, which the system drops with the process. On some clusters it holds only within a node, or not at
/// all, so nothing is removed on the strength of it that another shard could be writing.
pub struct Lock {
    _file: File,
}

impl Lock {
    fn file(folder: &Path, name: &str) -> PathBuf {
        folder.join(format!(".priqa{name}.lock"))
    }

    fn take(folder: &Path, name: &str, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<Lock> {
        let (path, start) = (Lock::file(folder, name), Instant::now());
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file = file.map_err(|cause| unwritable(&path, cause))?;
        // Any other error means a file system without locks.
        while let Err(TryLockError::WouldBlock) = try_lock(&file) {
            if start.elapsed() > LOCK_TIMEOUT {
                let error = Error::at(ErrorKind::Output, folder, "another run or a merge is writing to this folder");
                return Err(error.advise("wait for it, or choose another"));
            }
            std::thread::sleep(LOCK_TIMEOUT / 100);
        }
        Ok(Lock { _file: file })
    }

    /// Takes the lock called `name` in `folder`; with an empty name, that of the whole folder.
    pub fn exclusive(folder: &Path, name: &str) -> Result<Lock> {
        Lock::take(folder, name, File::try_lock)
    }

    /// Fails if another process holds the lock called `name`. It writes nothing.
    pub fn check_free(folder: &Path, name: &str) -> Result<()> {
        if Lock::file(folder, name).exists() {
            Lock::exclusive(folder, name)?;
        }
        Ok(())
    }

    /// Takes the folder's lock together with other shards.
    pub fn shared(folder: &Path) -> Result<Lock> {
        Lock::take(folder, "", File::try_lock_shared)
    }
}

/// Removes what killed runs left half written in `folder` and below its `subfolders`, which no other run may be using.
pub fn sweep_all(folder: &Path, subfolders: impl Iterator<Item = PathBuf>) {
    let below = subfolders.flat_map(WalkDir::new).flatten().filter(|entry| entry.path().is_dir());
    below.map(|entry| entry.into_path()).chain([folder.into()]).for_each(|folder| temporary::sweep(&folder, |_| true));
}

/// Removes what killed runs left of these files, and of no others.
pub fn sweep_own(own: impl Iterator<Item = PathBuf>) {
    let mut prefixes = HashMap::<PathBuf, HashSet<String>>::new();
    own.for_each(|file| {
        _ = prefixes.entry(files::folder_of(&file).into()).or_default().insert(temporary::prefix_for(&file))
    });
    prefixes.iter().for_each(|(folder, own)| temporary::sweep(folder, |prefix| own.contains(prefix)));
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
