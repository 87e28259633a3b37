//! The files of one query in the output folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use priqa::Assessment;
use priqa::io::{Image, write_heatmap, write_map_npy, write_map_png};
use tempfile::TempDir;

use super::arguments::Arguments;
use super::disk;
use super::jobs::Job;
use super::masks::Masks;
use super::names::suffixed;

pub const MAP_FOLDERS: [&str; 4] = ["quality_map", "partial_map", "partial_mask", "heatmap"];
/// The side of a quality map that only the report will read.
const SMALL_SIDE: usize = 64;

pub struct Outputs {
    pub folder: PathBuf,
    npy: bool,
    masks: Option<Masks>,
    /// Without `-o`, a folder that holds only what the report and the export need.
    temporary: Option<TempDir>,
}

pub fn map_file(folder: &Path, kind: &str, name: &Path, extension: &str) -> PathBuf {
    suffixed(&folder.join(kind).join(name), extension)
}

/// The folders below `-o` that the run writes to.
pub fn subfolders(arguments: &Arguments) -> Vec<&'static str> {
    MAP_FOLDERS.into_iter().chain(arguments.masks().map(|masks| masks.preset.folder())).collect()
}

impl Outputs {
    /// `None` for a run that writes no files.
    pub fn create(arguments: &Arguments) -> Result<Option<Outputs>> {
        let (folder, temporary) = match &arguments.output_dir {
            Some(folder) => (folder.clone(), None),
            None if arguments.delivery.report.is_none() && arguments.delivery.export.is_none() => return Ok(None),
            None => {
                let temporary = TempDir::with_prefix("priqa-").context("cannot make a temporary folder; give -o")?;
                (temporary.path().into(), Some(temporary))
            }
        };
        disk::create_folder(&folder)?;
        if subfolders(arguments).contains(&"images") {
            disk::claim(&folder.join("images"))?;
        }
        Ok(Some(Outputs { folder, npy: arguments.npy, masks: arguments.masks(), temporary }))
    }

    fn files(&self, job: &Job) -> impl Iterator<Item = PathBuf> {
        let arrays = MAP_FOLDERS[..if self.npy { 3 } else { 0 }].iter().map(|kind| (kind, ".npy"));
        let maps = MAP_FOLDERS.iter().map(|kind| (kind, ".png")).chain(arrays);
        let maps = maps.map(|(kind, extension)| map_file(&self.folder, kind, &job.output, extension));
        maps.chain(self.masks.into_iter().flat_map(|masks| masks.files(&self.folder, job)))
    }

    /// A power cut can leave a file empty, so that counts as missing.
    pub fn has_all(&self, job: &Job) -> bool {
        self.files(job).all(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
    }

    pub fn remove(&self, job: &Job) {
        self.files(job).for_each(|file| drop(std::fs::remove_file(file)));
    }

    pub fn write(&self, job: &Job, image: &Image, assessment: &Assessment) -> Result<()> {
        let path = |kind, extension| map_file(&self.folder, kind, &job.output, extension);
        if let Some(masks) = self.masks {
            masks.write(&self.folder, job, image, assessment)?;
        }
        if self.temporary.is_some() {
            return Ok(write_map_png(path(MAP_FOLDERS[0], ".png"), assessment.map(), SMALL_SIDE, SMALL_SIDE)?);
        }
        let query = image.frame();
        for (kind, map) in MAP_FOLDERS.into_iter().zip([assessment.map(), assessment.partial(), assessment.mask()]) {
            write_map_png(path(kind, ".png"), map, query.width(), query.height())?;
            if self.npy {
                write_map_npy(path(kind, ".npy"), map)?;
            }
        }
        Ok(write_heatmap(path(MAP_FOLDERS[3], ".png"), assessment, query)?)
    }
}
