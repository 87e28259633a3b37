//! What each trainer needs of a data set, the command that trains on it, and what could go wrong.

use std::path::Path;

use super::views::Entry;
use crate::batch::preset::MaskPreset::{self, *};
use crate::error::{Error, ErrorKind};
use crate::pixels::geometry::{Camera, CameraModel};

/// Whether the principal point is more than a pixel from the centre, where 3DGS and 3DGRUT take it to be.
fn is_off_centre(camera: &Camera) -> bool {
    let [.., cx, cy] = camera.intrinsics();
    (cx - camera.width() as f64 / 2.0).hypot(cy - camera.height() as f64 / 2.0) > 1.0
}

/// Whether an image is resampled: because that is asked for, or since not every version of the trainer takes its lens.
pub fn needs_pinhole(preset: MaskPreset, is_asked_for: bool, camera: &Camera) -> bool {
    let resamples = is_asked_for || matches!(preset, Gsplat | Graphdeco | Brush | Lichtfeld | OpenSplat);
    resamples && (!camera.is_pinhole() || (matches!(preset, Graphdeco | Grut) && is_off_centre(camera)))
}

/// `text` as one word of a POSIX shell, which no program takes for an option.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let text = if text.starts_with('-') { format!("./{text}") } else { text };
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The command that trains on all of `folder`, with its masks on.
pub fn command(preset: MaskPreset, folder: &Path) -> String {
    let folder = quoted(folder);
    match preset {
        Nerfstudio | Plain | Colmap => format!("ns-train splatfacto --data {folder} nerfstudio-data --eval-mode all"),
        Gsplat => format!("python simple_trainer.py default --data_dir {folder} --data_factor 1 --test_every 1000000"),
        Graphdeco | Alpha => format!("python train.py -s {folder}"),
        Grut => {
            format!("python train.py --config-name apps/colmap_3dgut.yaml path={folder} dataset.test_split_interval=-1")
        }
        Brush => format!("brush {folder} --alpha-mode masked"),
        Lichtfeld => format!("LichtFeld-Studio -d {folder} -o output --mask-mode ignore"),
        OpenSplat => format!("opensplat {folder} --no-masks"),
    }
}

/// Where a trainer would not use the data set as it is meant, each with the remedy.
pub fn warnings(preset: MaskPreset, is_soft: bool, entries: &[Entry]) -> Vec<Error> {
    let any_camera = |test: fn(&Camera) -> bool| entries.iter().filter_map(|entry| entry.camera.as_ref()).any(test);
    let is_misread = match preset {
        Alpha => any_camera(|camera| !camera.is_pinhole() || is_off_centre(camera)),
        Grut => any_camera(|camera| {
            camera.model() != CameraModel::OpenCvFisheye && (!camera.is_pinhole() || is_off_centre(camera))
        }),
        _ => false,
    };
    let has_both = entries.iter().any(|entry| entry.has_alpha) && entries.iter().any(|entry| entry.is_on_white);
    let all = [
        (
            preset == OpenSplat,
            "OpenSplat cannot ignore pixels, so there are no masks, and it trains on all of each view",
            "leave faulty views out with `export_above`",
        ),
        (
            preset == Gsplat,
            "gsplat's COLMAP loader reads no masks, so it trains on all of each view",
            "add the two lines in the manual's page on data sets, or leave faulty views out with `export_above`",
        ),
        (
            matches!(preset, Plain | Colmap),
            "OpenSplat takes these masks for empty space unless it gets --no-masks, and gsplat and 3DGS do not read them",
            "name your trainer in `masks`",
        ),
        (
            preset == Alpha,
            "nerfstudio and Brush take alpha for empty space, although there is a transforms.json",
            "name your trainer in `masks`",
        ),
        (
            preset.is_alpha(),
            "3DGS from before October 2024, and forks such as FastGS, drop alpha and train on the black under it",
            "check that train.py has `image *= alpha_mask`",
        ),
        (
            is_misread,
            "this trainer may take every camera for a pinhole that looks through the image's centre",
            if preset == Alpha { "set `masks` to 3dgs" } else { "use `undistort`" },
        ),
        (
            is_soft && !matches!(preset, Brush | Graphdeco | Alpha | OpenSplat),
            "of the trainers, only Brush and 3DGS take a mask as weights, and the others cut it at a threshold",
            "for those, use `keep_above` instead of `soft`",
        ),
        (
            has_both,
            "some views are on white, and trainers lay the transparent ones over black",
            "set `background` to white",
        ),
    ];
    all.into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, cause, advice)| Error::new(ErrorKind::Input, cause).advise(advice))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_stays_one_word() {
        assert_eq!(command(Graphdeco, Path::new("-it's $(here)")), r"python train.py -s './-it'\''s $(here)'");
    }
}
