//! Writes the loss mask of a query.

use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use super::{disk, downscaled};
use crate::batch::names::{BESIDE_SUFFIX, suffixed};
use crate::batch::preset::{MaskPlace, MaskPreset};
use crate::batch::settings::Settings;
use crate::batch::spelling::{path_of, spelled};
use crate::batch::task::Task;
use crate::engine::assessment::Assessment;
use crate::error::Result;
use crate::io::loss_mask::read_loss_mask;
use crate::io::{Image, LossMask};

/// Where 3DGRUT wants a copy of the `image`, if `mask` is named as its masks are.
pub fn image_beside(mask: &Path, image: &Path) -> Option<PathBuf> {
    let stem = path_of(spelled(mask).strip_suffix(BESIDE_SUFFIX)?);
    Some(stem.with_added_extension(image.extension().unwrap_or("png".as_ref())))
}

fn copy_beside(mask: &Path, settings: &Settings, task: &Task) -> Option<PathBuf> {
    image_beside(mask, &task.query)
        .filter(|_| settings.masks.is_some_and(|preset| preset.trainer().mask_place == MaskPlace::Beside))
}

/// Where an export has the mask of `image`, for each way in which presets name it.
pub fn of_any_preset(image: &Path) -> [PathBuf; 3] {
    let beside = suffixed(&image.with_extension(""), BESIDE_SUFFIX);
    let [plain, colmap] =
        [image.with_extension("png"), suffixed(image, ".png")].map(|name| Path::new("masks").join(name));
    [plain, colmap, Path::new("images").join(beside)]
}

/// The task's mask if it has one, the copy of its image if the preset wants one, and the masks of its downscaled copies.
pub fn files(folder: &Path, settings: &Settings, task: &Task) -> Vec<PathBuf> {
    let Some(mask) = &task.mask else { return vec![] };
    let smaller = downscaled::copies(&task.query, folder, mask).into_iter().map(|(_, mask)| mask);
    [folder.join(mask)].into_iter().chain(copy_beside(&folder.join(mask), settings, task)).chain(smaller).collect()
}

/// Writes the task's [`files`]. `source` is the file that holds `image`.
pub fn write(
    ledger: &Ledger,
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
    let mask = if settings.soft { mask.softened(assessment) } else { mask };
    let (file, is_alpha) = (ledger.folder().join(name), settings.masks.is_some_and(MaskPreset::is_alpha));
    ledger.write(&file, |staged| if is_alpha { mask.write_as_alpha(staged) } else { mask.write(staged) })?;
    if let Some(copy) = copy_beside(&file, settings, task) {
        ledger.write(&copy, |staged| disk::copy(source, staged))?;
    }
    let copies = downscaled::copies(&task.query, ledger.folder(), name);
    if copies.is_empty() {
        return Ok(());
    }
    let upright = read_loss_mask(&file, false, image)?;
    copies
        .iter()
        .try_for_each(|(copy, mask)| ledger.write(mask, |staged| downscaled::write_mask(staged, copy, &upright)))
}
