//! Keeps runs from harming their inputs or each other: checks, locks and clearing up.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use priqa::io::write_whole;
use walkdir::WalkDir;

use crate::Misuse;

const CLAIM: &str = ".priqa";
/// A killed process holds its locks until the system has cleared it away.
const DYING_TIME: Duration = Duration::from_secs(2);

/// Makes the folder and checks that it takes files, before any long work.
pub fn create_folder(folder: &Path) -> Result<()> {
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).with_context(|| {
        format!("{}: cannot write to this folder; choose another, or change its permissions", folder.display())
    })
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether a run has claimed `folder`.
pub fn is_claimed(folder: &Path) -> bool {
    folder.join(CLAIM).exists()
}

/// Takes a new or empty folder for files that could otherwise replace a user's own images.
pub fn claim(folder: &Path) -> Result<()> {
    create_folder(folder)?;
    if fs::read_dir(folder)?.next().is_some() && !is_claimed(folder) {
        bail!(Misuse(format!("{} holds files that priqa did not write; choose a new folder", folder.display())));
    }
    fs::write(folder.join(CLAIM), "").with_context(|| format!("{}: cannot write", folder.display()))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let open = || if from.is_file() { File::open(from) } else { Err(io::Error::other("there is no such file")) };
    let mut file = open().with_context(|| from.display().to_string())?;
    Ok(write_whole(to, |writer| io::copy(&mut file, writer).map(drop))?)
}

/// Fails if one of `inputs` is one of `written`, or lies in one of them.
pub fn protect<'a>(inputs: impl Iterator<Item = &'a Path>, written: &[PathBuf]) -> Result<()> {
    let existing: Vec<_> = written.iter().filter_map(|path| Some((path, path.canonicalize().ok()?))).collect();
    for input in inputs.take_while(|_| !existing.is_empty()) {
        // A link is an input both where it stands and where it leads.
        let places = [Some(input), input.parent()].map(|path| path?.canonicalize().ok());
        if let Some((path, _)) =
            existing.iter().find(|(_, real)| places.iter().flatten().any(|own| own.starts_with(real)))
        {
            let (input, path) = (input.display(), path.display());
            bail!(Misuse(format!(
                "{input} is an input, and this run would write to {path}; send the output elsewhere"
            )));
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
        file.with_context(|| format!("{}: cannot write", path.display()))
    }

    /// Takes the lock called `name` in `folder`; with an empty name, that of the whole folder.
    pub fn exclusive(folder: &Path, name: &str) -> Result<Lock> {
        let file = Lock::open(folder, name)?;
        let start = Instant::now();
        // Any other error means a file system without locks, as some clusters have.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start.elapsed() > DYING_TIME {
                bail!("{}: another run is writing to this folder; wait for it, or choose another", folder.display());
            }
            std::thread::sleep(DYING_TIME / 100);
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
            std::thread::sleep(DYING_TIME / 200);
            drop(dying);
        });
        assert!(Lock::exclusive(folder.path(), "").is_ok());
    }
}
