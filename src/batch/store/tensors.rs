//! The folder that a graph's outputs are written to.

use std::fmt;
use std::path::Path;

use super::disk::{self, Lock};
use super::ledger::{Contents, Ledger};
use crate::error::Result;
use crate::io::write_tensor;
use crate::runtime::onnx::Tensor;

/// A folder of `.npy` files, in which only those that priqa wrote are replaced.
pub struct TensorFolder(Ledger);

impl TensorFolder {
    /// Fails if something is in the way of the files called `names`. It writes nothing.
    pub fn open(folder: &Path, names: &[String]) -> Result<TensorFolder> {
        let ledger = Ledger::open(folder, Contents::Tensors)?;
        names.iter().try_for_each(|name| ledger.check(&folder.join(name)))?;
        Ok(TensorFolder(ledger))
    }

    /// Writes each tensor to the file with its name.
    pub fn write<'a>(&self, tensors: impl Iterator<Item = (&'a String, &'a Tensor)>) -> Result<()> {
        let TensorFolder(ledger) = self;
        disk::create_folder(ledger.folder())?;
        let _lock = Lock::exclusive(ledger.folder(), "")?;
        ledger.reload()?;
        for (name, tensor) in tensors {
            ledger.write(&ledger.folder().join(name), |staged| write_tensor(staged, tensor))?;
        }
        ledger.compact()
    }
}

impl fmt::Debug for TensorFolder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "TensorFolder({:?})", self.0.folder())
    }
}
