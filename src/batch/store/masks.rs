//! Writes the loss mask of a query.

use std::path::{Path, PathBuf};

use super::disk;
use crate::batch::names::BESIDE_SUFFIX;
use crate::batch::settings::{DEFAULT_KEEP, MaskPreset, Settings};
use crate::batch::spelling::{path_of, spelled};
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::Result;
use crate::io::{Image, LossMask};

/// The task's mask if it has one, and then the copy of its image if the preset wants one beside it.
pub fn files(folder: &Path, settings: &Settings, task: &Task) -> Vec<PathBuf> {
    let Some(mask) = task.mask.as_ref().map(|mask| folder.join(mask)) else { return vec![] };
    let copy = (settings.masks == Some(MaskPreset::Grut)).then(|| {
        let stem = path_of(spelled(&mask).strip_suffix(BESIDE_SUFFIX).expect("the preset named it"));
        stem.with_added_extension(task.query.extension().unwrap_or("png".as_ref()))
    });
    [mask].into_iter().chain(copy).collect()
}

/// Writes the task's [`files`]. `source` is the file that holds `image`.
pub fn write(
    folder: &Path,
    settings: &Settings,
    task: &Task,
    source: &Path,
    image: &Image,
    assessment: &Assessment,
) -> Result<()> {
    let files = files(folder, settings, task);
    let Some((file, copies)) = files.split_first() else { return Ok(()) };
    let mask = match settings.keep_above {
        Some(quality) => LossMask::above(image, assessment, quality as f32),
        None => LossMask::best_share(image, assessment, settings.keep.unwrap_or(DEFAULT_KEEP) / 100.0),
    };
    if settings.masks == Some(MaskPreset::Alpha) { mask.write_as_alpha(file) } else { mask.write(file) }?;
    copies.iter().try_for_each(|copy| disk::copy(source, copy))
}
