//! Files and folders that go when they are dropped, or when a signal ends the process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, RwLock};
use tempfile::Builder;

const PREFIX: &str = ".priqa-";
const SUFFIX: &str = ".partial";

/// Each temporary, and for a file the one that it is to become.
static LIVE: Mutex<BTreeMap<PathBuf, Option<PathBuf>>> = Mutex::new(BTreeMap::new());
/// Shared by whatever creates or moves a temporary, and taken for good by [`remove_all`].
static GATE: RwLock<()> = RwLock::new(());

pub struct Temporary(PathBuf);

/// Runs `work` wholly before [`remove_all`], or never. It must not call this again.
pub fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let _open = GATE.read();
    work()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn remove(path: &Path) {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).ok();
}

/// Removes every temporary file and folder, for a process that is about to end. Threads that write files then wait for ever.
#[cfg(all(feature = "cli", unix))]
pub fn remove_all() {
    std::mem::forget(GATE.write());
    LIVE.lock().keys().for_each(|path| remove(path));
}

/// How the temporaries for `target` begin. A checksum stands for its name, which may be as long as a name can be.
pub fn prefix_for(target: &Path) -> String {
    format!("{PREFIX}{:08x}-", crc32fast::hash(target.file_name().unwrap_or_default().as_encoded_bytes()))
}

/// Whether `prefix` is that of temporary folders.
pub fn is_of_folder(prefix: &str) -> bool {
    prefix == PREFIX
}

/// Removes what killed processes left in `folder`, if `is_own` takes its [prefix](prefix_for).
pub fn sweep(folder: &Path, is_own: impl Fn(&str) -> bool) {
    for entry in super::read::entries(folder) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let prefix = &name[..name.rfind('-').map_or(0, |end| end + 1)];
        if name.starts_with(PREFIX) && name.ends_with(SUFFIX) && is_own(prefix) {
            remove(&entry.path());
        }
    }
}

/// The file that `path` is to become, if it is a temporary one.
pub fn target_of(path: &Path) -> Option<PathBuf> {
    LIVE.lock().get(path)?.clone()
}

fn rename_within_drive(from: &Path, to: &Path, replaces: bool) -> io::Result<()> {
    if replaces {
        return fs::rename(from, to);
    }
    // Unlike a rename, a link fails if its name is taken. Not every file system has links.
    match fs::hard_link(from, to) {
        Ok(()) => fs::remove_file(from),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(cause),
        Err(_) => fs::rename(from, to),
    }
}

/// Moves a file, and makes its new folder if need be. Unless it `replaces` a file, `to` must be free.
pub fn rename(from: &Path, to: &Path, replaces: bool) -> io::Result<()> {
    fs::create_dir_all(folder_of(to))?;
    match rename_within_drive(from, to, replaces) {
        // A subfolder may be a link to another drive.
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            let copy = Builder::new().prefix(&prefix_for(to)).suffix(SUFFIX).tempfile_in(folder_of(to))?;
            fs::copy(from, &copy)?;
            rename_within_drive(copy.path(), to, replaces).and_then(|()| fs::remove_file(from))
        }
        moved => moved,
    }
}

impl Temporary {
    fn listed(path: PathBuf, target: Option<&Path>) -> Temporary {
        LIVE.lock().insert(path.clone(), target.map(Into::into));
        Temporary(path)
    }

    /// A file that is to become `target`, whose folder is made if need be.
    pub fn file_for(target: &Path) -> io::Result<(Temporary, File)> {
        let (folder, prefix) = (folder_of(target), prefix_for(target));
        let mut builder = Builder::new();
        builder.prefix(&prefix).suffix(SUFFIX).disable_cleanup(true);
        undisturbed(|| {
            fs::create_dir_all(folder)?;
            // It gets an ordinary file's permissions.
            let (file, path) = builder.make_in(folder, |path| File::create_new(path))?.into_parts();
            Ok((Temporary::listed(path.to_path_buf(), Some(target)), file))
        })
    }

    /// A folder in `parent` that only its owner may enter.
    pub fn folder_in(parent: &Path) -> io::Result<Temporary> {
        let mut builder = Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        undisturbed(|| Ok(Temporary::listed(builder.prefix(PREFIX).suffix(SUFFIX).tempdir_in(parent)?.keep(), None)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn move_to(self, target: &Path) -> io::Result<()> {
        undisturbed(|| fs::rename(&self.0, target))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.0);
        LIVE.lock().remove(&self.0);
    }
}
