//! Writes the loss mask of a query.

use std::path::{Path, PathBuf};

use super::results::Record;
use super::{disk, downscaled};
use crate::batch::names::BESIDE_SUFFIX;
use crate::batch::preset::MaskPreset;
use crate::batch::settings::Settings;
use crate::batch::spelling::{path_of, spelled};
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::{Error, ErrorKind, Result};
use crate::io::loss_mask::read_loss_mask;
use crate::io::{Image, LossMask};

/// Fails if a task's mask would replace one that no run has written.
pub fn protect_others(folder: &Path, tasks: &[Task]) -> Result<()> {
    let mut masks = tasks.iter().filter_map(|task| task.mask.as_ref().filter(|mask| mask.starts_with("masks")));
    match masks.find(|mask| folder.join(mask).exists()) {
        Some(mask) if !Record::has_written_masks(folder) => {
            let error = Error::at(ErrorKind::Usage, &folder.join(mask), "it is a mask that priqa did not write");
            Err(error.advise("choose another `output_dir`, and give your own masks as `valid`"))
        }
        _ => Ok(()),
    }
}

/// Where 3DGRUT wants a copy of the image, beside its `mask`.
fn copy_beside(mask: &Path, settings: &Settings, task: &Task) -> Option<PathBuf> {
    (settings.masks == Some(MaskPreset::Grut)).then(|| {
        let stem = path_of(spelled(mask).strip_suffix(BESIDE_SUFFIX).expect("the preset named it"));
        stem.with_added_extension(task.query.extension().unwrap_or("png".as_ref()))
    })
}

/// The task's mask if it has one, the copy of its image if the preset wants one, and the masks of its downscaled copies.
pub fn files(folder: &Path, settings: &Settings, task: &Task) -> Vec<PathBuf> {
    let Some(mask) = &task.mask else { return vec![] };
    let smaller = downscaled::copies(&task.query, folder, mask).into_iter().map(|(_, mask)| mask);
    [folder.join(mask)].into_iter().chain(copy_beside(&folder.join(mask), settings, task)).chain(smaller).collect()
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
    let Some(name) = &task.mask else { return Ok(()) };
    // The mask, and the image with it as alpha, upright and as stored.
    image.check_room(10).map_err(|error| error.in_file(&task.query))?;
    let mask = match (settings.keep, settings.keep_above) {
        (Some(share), _) => LossMask::best_share(image, assessment, share),
        (None, Some(merit)) => LossMask::above(image, assessment, merit as f32),
        (None, None) if settings.soft => LossMask::above(image, assessment, 0.0),
        (None, None) => LossMask::good(image, assessment),
    };
    let (mask, file) = (if settings.soft { mask.softened(assessment) } else { mask }, folder.join(name));
    if settings.masks.is_some_and(MaskPreset::is_alpha) { mask.write_as_alpha(&file) } else { mask.write(&file) }?;
    copy_beside(&file, settings, task).iter().try_for_each(|copy| disk::copy(source, copy))?;
    match &downscaled::copies(&task.query, folder, name)[..] {
        [] => Ok(()),
        copies => downscaled::write_masks(copies, &read_loss_mask(&file, false, image)?),
    }
}
