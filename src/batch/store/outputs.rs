//! The files of one query in the output folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ledger::{Contents, Ledger};
use super::{masks, results};
use crate::batch::identity;
use crate::batch::job::Job;
use crate::batch::names::suffixed;
use crate::batch::preset::MaskPreset;
use crate::batch::row::Row;
use crate::batch::settings::Settings;
use crate::batch::spelling::path_of;
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::Result;
use crate::files::seen::Seen;
use crate::files::temporary::Temporary;
use crate::files::unwritable;
use crate::io::{Image, write_frame_png, write_heatmap, write_map_npy, write_map_png};

pub const QUALITY: &str = "quality_map";
pub const FIDELITY: &str = "fidelity_map";
const PARTIAL_MAP: &str = "partial_map";
const PARTIAL_MASK: &str = "partial_mask";
const HEAT: &str = "heatmap";
/// The frames of a video, which the report and the export read as they read other queries.
pub const FRAME: &str = "video_frame";
pub const OWN_FOLDERS: [&str; 6] = [QUALITY, FIDELITY, PARTIAL_MAP, PARTIAL_MASK, HEAT, FRAME];
/// The side of a map that only the report will read.
const SMALL_SIDE: usize = 128;

pub struct Outputs {
    pub folder: PathBuf,
    pub ledger: Arc<Ledger>,
    settings: Settings,
    /// Without an output folder, one that holds only what the report and the export need.
    temporary: Option<Temporary>,
}

pub fn map_file(folder: &Path, kind: &str, name: &Path, extension: &str) -> PathBuf {
    suffixed(&folder.join(kind).join(name), extension)
}

/// A digest of the row's pictures in `folder`, if all are there. Masks are left out, since people touch them up.
pub fn maps_digest(folder: &Path, row: &Row) -> Option<String> {
    let picture = |kind| Seen::image(&map_file(folder, kind, &path_of(&row.output), ".png"));
    let pictures = Vec::from_iter(kinds(row.fidelity.is_some(), row.frame.is_some()).map(picture));
    Some(identity::of_texts(pictures.iter().map(Seen::digest).collect::<Option<Vec<_>>>()?.into_iter()))
}

fn kinds(has_fidelity: bool, is_frame: bool) -> impl Iterator<Item = &'static str> + Clone {
    OWN_FOLDERS.into_iter().filter(move |&kind| (kind != FIDELITY || has_fidelity) && (kind != FRAME || is_frame))
}

/// The folders below the output folder that the run writes to.
pub fn subfolders(settings: &Settings) -> Vec<&'static str> {
    OWN_FOLDERS.into_iter().chain(settings.masks.and_then(MaskPreset::folder)).collect()
}

impl Outputs {
    /// `None` for a run that writes no files. It leaves the output folder as it is.
    pub fn open(job: &Job) -> Result<Option<Outputs>> {
        let (folder, temporary) = match &job.output_dir {
            Some(folder) => (folder.clone(), None),
            None if job.products.paths().next().is_none() => return Ok(None),
            None => {
                let parent = std::env::temp_dir();
                let temporary = Temporary::folder_in(&parent)
                    .map_err(|cause| unwritable(&parent, cause).advise("set TMPDIR, or give `output_dir`"))?;
                (temporary.path().into(), Some(temporary))
            }
        };
        let ledger = Ledger::of_shard(&folder, Contents::Results, &results::tag(job.shard))?.into();
        Ok(Some(Outputs { folder, ledger, settings: job.settings.clone(), temporary }))
    }

    /// Fails if something is in the way of the task's files. A run without fidelity removes that map, so it counts too.
    pub fn check(&self, task: &Task) -> Result<()> {
        self.files(task, true).try_for_each(|file| self.ledger.check(&file))
    }

    pub fn files(&self, task: &Task, with_fidelity: bool) -> impl Iterator<Item = PathBuf> {
        let kinds = kinds(with_fidelity, task.frame.is_some());
        let arrays =
            kinds.clone().filter(|kind| self.settings.npy && ![HEAT, FRAME].contains(kind)).map(|kind| (kind, ".npy"));
        let maps = kinds.map(|kind| (kind, ".png")).chain(arrays);
        let maps = maps.map(|(kind, extension)| map_file(&self.folder, kind, &task.output, extension));
        maps.chain(masks::files(&self.folder, &self.settings, task))
    }

    /// Whether the files of a finished row are there. A power cut can leave one empty, so that counts as missing.
    pub fn has_all(&self, task: &Task, row: &Row) -> bool {
        self.files(task, row.fidelity.is_some()).all(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
            && (row.maps.is_none() || row.maps == maps_digest(&self.folder, row))
    }

    pub fn write(&self, task: &Task, image: &Image, assessment: &Assessment) -> Result<()> {
        let frame = task.frame.as_ref().map(|_| map_file(&self.folder, FRAME, &task.output, ".png"));
        if let Some(file) = &frame {
            self.ledger.write(file, |staged| write_frame_png(staged, image.frame()))?;
        }
        self.write_maps(task, image, assessment)?;
        // The masks come last, so that they are a row's own as long as its maps are.
        masks::write(&self.ledger, &self.settings, task, frame.as_ref().unwrap_or(&task.query), image, assessment)
    }

    fn write_maps(&self, task: &Task, image: &Image, assessment: &Assessment) -> Result<()> {
        let path = |kind, extension| map_file(&self.folder, kind, &task.output, extension);
        let fidelity = assessment.fidelity_map().map(|map| (FIDELITY, map));
        let mut reported = [(QUALITY, assessment.map())].into_iter().chain(fidelity);
        if self.temporary.is_some() {
            return reported.try_for_each(|(kind, map)| write_map_png(path(kind, ".png"), map, SMALL_SIDE, SMALL_SIDE));
        }
        let query = image.frame();
        for (kind, map) in reported.chain([(PARTIAL_MAP, assessment.partial()), (PARTIAL_MASK, assessment.mask())]) {
            self.ledger
                .write(&path(kind, ".png"), |staged| write_map_png(staged, map, query.width(), query.height()))?;
            if self.settings.npy {
                self.ledger.write(&path(kind, ".npy"), |staged| write_map_npy(staged, map))?;
            }
        }
        self.ledger.write(&path(HEAT, ".png"), |staged| write_heatmap(staged, assessment, query))?;
        if fidelity.is_none() {
            // That of an earlier run must not pass for this row's.
            self.ledger.install(&[], &[".png", ".npy"].map(|extension| path(FIDELITY, extension)))?;
        }
        Ok(())
    }
}
