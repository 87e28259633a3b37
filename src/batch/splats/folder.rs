//! The output folder of a job on splats.

use std::path::{Path, PathBuf};

use crate::batch::store::disk::{self, Lock};
use crate::batch::store::ledger::{Contents, Ledger};
use crate::error::Result;

pub struct Folder {
    pub ledger: Ledger,
    _lock: Lock,
}

impl Folder {
    /// Fails, and writes nothing, if something is in the way of the files that have these `names`.
    pub fn claim(folder: &Path, names: &[PathBuf]) -> Result<Folder> {
        let ledger = Ledger::open(folder, Contents::Splats)?;
        names.iter().try_for_each(|name| ledger.check(&folder.join(name)))?;
        disk::create_folder(folder)?;
        let _lock = Lock::exclusive(folder, "")?;
        ledger.reload()?;
        disk::sweep_own(names.iter().map(|name| folder.join(name)));
        Ok(Folder { ledger, _lock })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.ledger.folder().join(name)
    }

    /// Has `write` write the file at the path that it is given.
    pub fn write(&self, name: impl AsRef<Path>, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.ledger.write(&self.path(name), write)
    }
}
