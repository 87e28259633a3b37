//! What is made from a whole job's rows, by `score` or by `merge`: the report and the data set.

use std::path::{Path, PathBuf};

use anyhow::Result;
use priqa::io::Cameras;

use super::arguments::DeliveryOptions;
use super::disk::{self, Lock};
use super::masks::Preset;
use super::results::Record;
use super::rows::Row;
use super::{export, report};
use crate::{Misuse, Outcome, console};

pub struct Finished<'a> {
    pub rows: &'a [Row],
    pub record: &'a Record,
    /// The output folder of each shard, or one for all.
    pub folders: &'a [PathBuf],
    pub cameras: Option<&'a Cameras>,
    pub options: &'a DeliveryOptions,
    pub threads: usize,
}

/// Makes sure, before any long work, that the report and the data set can be written.
/// Returns the lock on the data set's folder.
pub fn reserve(options: &DeliveryOptions, output_folders: &[PathBuf]) -> Result<Option<Lock>> {
    let lock = options.export.as_ref().map(|folder| {
        disk::create_folder(folder)?;
        let real = folder.canonicalize()?;
        if output_folders.iter().any(|output| output.canonicalize().is_ok_and(|output| output == real)) {
            anyhow::bail!(Misuse(format!("{} is the output folder; export to another", folder.display())));
        }
        disk::claim(folder)?;
        Lock::exclusive(folder, "")
    });
    let lock = lock.transpose()?;
    if let Some(file) = &options.report {
        anyhow::ensure!(!file.is_dir(), Misuse(format!("{} is a folder; --report takes a file", file.display())));
        disk::create_folder(disk::folder_of(file))?;
    }
    Ok(lock)
}

impl Finished<'_> {
    /// The folder that holds the files of `row`.
    pub fn folder_of(&self, row: &Row) -> &Path {
        &self.folders[row.index % self.folders.len()]
    }

    pub fn preset(&self) -> Option<Preset> {
        clap::ValueEnum::from_str(self.record.settings.get("--masks")?, false).ok()
    }

    pub fn tell(&self, message: impl std::fmt::Display) {
        if !self.options.quiet {
            console::note(message);
        }
    }

    /// `output` is the folder that holds the results of the whole job, if one does.
    pub fn write(&self, output: Option<&Path>) -> Result<Outcome> {
        if let Some(file) = &self.options.report {
            report::write(file, self)?;
            self.tell(format_args!("the report is {}", file.display()));
        }
        let mut outcome = Outcome::Success;
        if let Some(folder) = output.filter(|_| self.preset() == Some(Preset::Nerfstudio) && self.cameras.is_some()) {
            outcome = export::write(folder, self, export::Images::InPlace)?;
        }
        if let Some(folder) = &self.options.export {
            outcome = outcome.max(export::write(folder, self, export::Images::Copied)?);
        }
        Ok(outcome)
    }
}
