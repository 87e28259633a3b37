//! Makes the products of a run or a merge: the report and the data set.

use std::path::{Path, PathBuf};

use super::events::{Halt, Listener};
use super::export::{self, Images};
use super::finished::Finished;
use super::job::Products;
use super::preset::MaskPreset;
use super::report;
use super::store::disk::{self, Lock};
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{self, temporary};

/// Makes sure, before any long work, that the report and the data set can be written.
/// Returns the lock on the data set's folder.
pub fn reserve(products: &Products, output_folders: &[PathBuf]) -> Result<Option<Lock>> {
    let lock = products.export.as_ref().map(|folder| {
        disk::create_folder(folder)?;
        let real = folder.canonicalize().or_kind_at(ErrorKind::Output, folder)?;
        if output_folders.iter().any(|output| output.canonicalize().is_ok_and(|output| output == real)) {
            return Err(Error::at(ErrorKind::Usage, folder, "it is the output folder").advise("export to another"));
        }
        disk::claim(folder)?;
        Lock::exclusive(folder, "").inspect(|_| temporary::sweep(folder, |_| true))
    });
    let lock = lock.transpose()?;
    if let Some(file) = &products.report {
        if file.is_dir() {
            return Err(Error::at(ErrorKind::Usage, file, "it is a folder").advise("`report` takes a file"));
        }
        disk::create_folder(files::folder_of(file))?;
    }
    Ok(lock)
}

/// `output` is the folder that holds the results of the whole job, if one does.
pub fn write(run: &Finished, output: Option<&Path>, listener: &mut Listener) -> Result<(), Halt> {
    let products = run.products;
    if let Some(file) = &products.report {
        report::write(file, run, listener)?;
        listener.note(format_args!("the report is {}", file.display()))?;
    }
    if let (Some(folder), Some(MaskPreset::Nerfstudio), Some(_)) = (output, run.record.settings.masks(), run.cameras) {
        export::write(folder, run, Images::InPlace, listener)?;
    }
    products.export.iter().try_for_each(|folder| export::write(folder, run, Images::Copied, listener))
}
