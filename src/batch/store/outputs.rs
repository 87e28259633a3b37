//! The files of one query in the output folder.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{disk, masks};
use crate::batch::job::Job;
use crate::batch::names::{mask_folder, suffixed};
use crate::batch::settings::Settings;
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::{ErrorKind, OrKind, Result};
use crate::io::{Image, write_heatmap, write_map_npy, write_map_png};

pub const MAP_FOLDERS: [&str; 4] = ["quality_map", "partial_map", "partial_mask", "heatmap"];
/// The side of a quality map that only the report will read.
const SMALL_SIDE: usize = 64;

pub struct Outputs {
    pub folder: PathBuf,
    settings: Settings,
    /// Without an output folder, one that holds only what the report and the export need.
    temporary: Option<TempDir>,
}

pub fn map_file(folder: &Path, kind: &str, name: &Path, extension: &str) -> PathBuf {
    suffixed(&folder.join(kind).join(name), extension)
}

/// The folders below the output folder that the run writes to.
pub fn subfolders(settings: &Settings) -> Vec<&'static str> {
    MAP_FOLDERS.into_iter().chain(settings.masks.map(mask_folder)).collect()
}

impl Outputs {
    /// `None` for a run that writes no files.
    pub fn create(job: &Job) -> Result<Option<Outputs>> {
        let (folder, temporary) = match &job.output_dir {
            Some(folder) => (folder.clone(), None),
            None if job.products.paths().next().is_none() => return Ok(None),
            None => {
                let temporary = TempDir::with_prefix("priqa-")
                    .or_kind(ErrorKind::Output)
                    .map_err(|error| error.context("cannot make a temporary folder").advise("give `output_dir`"))?;
                (temporary.path().into(), Some(temporary))
            }
        };
        disk::create_folder(&folder)?;
        if subfolders(&job.settings).contains(&"images") {
            disk::claim(&folder.join("images"))?;
        }
        Ok(Some(Outputs { folder, settings: job.settings.clone(), temporary }))
    }

    fn files(&self, task: &Task) -> impl Iterator<Item = PathBuf> {
        let arrays = MAP_FOLDERS[..if self.settings.npy { 3 } else { 0 }].iter().map(|kind| (kind, ".npy"));
        let maps = MAP_FOLDERS.iter().map(|kind| (kind, ".png")).chain(arrays);
        let maps = maps.map(|(kind, extension)| map_file(&self.folder, kind, &task.output, extension));
        maps.chain(masks::files(&self.folder, &self.settings, task))
    }

    /// A power cut can leave a file empty, so that counts as missing.
    pub fn has_all(&self, task: &Task) -> bool {
        self.files(task).all(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
    }

    pub fn remove(&self, task: &Task) {
        self.files(task).for_each(|file| drop(std::fs::remove_file(file)));
    }

    pub fn write(&self, task: &Task, image: &Image, assessment: &Assessment) -> Result<()> {
        let path = |kind, extension| map_file(&self.folder, kind, &task.output, extension);
        masks::write(&self.folder, &self.settings, task, image, assessment)?;
        if self.temporary.is_some() {
            return write_map_png(path(MAP_FOLDERS[0], ".png"), assessment.map(), SMALL_SIDE, SMALL_SIDE);
        }
        let query = image.frame();
        for (kind, map) in MAP_FOLDERS.into_iter().zip([assessment.map(), assessment.partial(), assessment.mask()]) {
            write_map_png(path(kind, ".png"), map, query.width(), query.height())?;
            if self.settings.npy {
                write_map_npy(path(kind, ".npy"), map)?;
            }
        }
        write_heatmap(path(MAP_FOLDERS[3], ".png"), assessment, query)
    }
}
