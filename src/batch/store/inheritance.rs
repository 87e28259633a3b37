//! The files that another release may have written to a folder without recording them.

use std::path::{Path, PathBuf};

use super::ledger::{ASIDE, Contents, Ledger};
use super::outputs::{OWN_FOLDERS, map_file};
use super::results::{self, Record, StoredRows};
use super::{downscaled, masks};
use crate::batch::events::{Halt, Listener};
use crate::batch::row::Row;
use crate::batch::shard::Shard;
use crate::batch::spelling::path_of;
use crate::batch::summary::counted;
use crate::error::{Error, ErrorKind};
use crate::files;
use crate::io::Cameras;

/// The empty file with which release 0.1 marked an export, and the `images` of an output folder.
pub const MARKER: &str = ".priqa";
const MAX_TRANSFORMS_BYTES: u64 = 1 << 30;

pub fn is_marked(folder: &Path) -> bool {
    folder.join(MARKER).is_file()
}

/// Whether an export of any release has been written to `folder`.
pub fn is_export(folder: &Path) -> bool {
    is_marked(folder) || Contents::Export.ledger_file(folder, "").exists()
}

/// The records in `folder` of the runs whose files its ledgers may lack.
pub fn runs(folder: &Path) -> Vec<Record> {
    let records = Record::files(folder).unwrap_or_default().into_iter().filter_map(|file| Record::read(&file).ok());
    let has_ledger = |run: &Record| Contents::Results.ledger_file(folder, &results::tag(run.shard)).exists();
    records.filter(|run| !run.is_of_this_release() || !has_ledger(run)).collect()
}

/// The rows of a run, and those that it set aside.
fn rows(folder: &Path, shard: Option<Shard>) -> impl Iterator<Item = Row> {
    let files = [results::rows_file(folder, shard), results::previous_file(folder, shard)];
    files.into_iter().flat_map(|file| StoredRows::read(&file).unwrap_or_default().rows)
}

/// The `transforms.json` in `folder` with its points and masks, if it names priqa's points.
fn in_place_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let bytes = files::read(&folder.join("transforms.json"), MAX_TRANSFORMS_BYTES).ok()?;
    let scene: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
    let points = scene["ply_file_path"].as_str().filter(|&name| name == "priqa-points.ply")?;
    let masks = scene["frames"].as_array()?.iter().filter_map(|frame| frame["mask_path"].as_str());
    Some(masks.chain(["transforms.json", points]).map(|name| folder.join(name)).collect())
}

/// Adds the namesakes in `masks_2` and the like of those `files` that are in `masks`.
fn with_downscaled(folder: &Path, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let (masks, count) = (folder.join("masks"), files.len());
    for (_, smaller) in downscaled::folders(folder, "masks") {
        let below = files[..count].iter().filter_map(|file| file.strip_prefix(&masks).ok());
        files.extend(Vec::from_iter(below.map(|below| smaller.join(below))));
    }
    files
}

/// The files that `run` may have written, and a merge after it.
pub fn files_of_run(folder: &Path, run: &Record) -> Vec<PathBuf> {
    let mut files = Vec::from(results::own_files(folder, run.shard));
    files.push(results::rows_file(folder, None));
    files.extend(in_place_files(folder).unwrap_or_default());
    for row in rows(folder, run.shard) {
        for kind in OWN_FOLDERS {
            files.extend([".png", ".npy"].map(|extension| map_file(folder, kind, &path_of(&row.output), extension)));
        }
        if let Some(mask) = row.mask.as_ref().map(|mask| folder.join(path_of(mask))) {
            files
                .extend(masks::image_beside(&mask, &path_of(&row.query)).filter(|_| is_marked(&folder.join("images"))));
            files.push(mask);
        }
    }
    with_downscaled(folder, files)
}

/// The cameras and points of a marked export, and the images and masks of the views that they name.
pub fn files_of_export(folder: &Path) -> Vec<PathBuf> {
    let model = folder.join("sparse/0");
    let mut files = Vec::from(["cameras.bin", "images.bin", "points3D.bin"].map(|name| model.join(name)));
    files.extend([MARKER, "transforms.json", "priqa-points.ply"].map(|name| folder.join(name)));
    let cameras = Cameras::open(&model).ok();
    for view in cameras.iter().flat_map(Cameras::views) {
        files.extend(masks::of_any_preset(Path::new(view.name())).map(|name| folder.join(name)));
        files.push(folder.join("images").join(view.name()));
    }
    files
}

/// Says where the inherited files went, if any had to.
fn tell(ledger: &Ledger, listener: &mut Listener) -> Result<(), Halt> {
    if ledger.moved_aside() == 0 {
        return Ok(());
    }
    let cause = format!(
        "an earlier priqa kept no record of its files, so what was in the way is now in {}: {}",
        ledger.folder().join(ASIDE).display(),
        counted(ledger.moved_aside(), "file", "files"),
    );
    listener.warn(Error::new(ErrorKind::Output, cause))
}

/// Ends the use of a ledger, however the work on its folder has ended. Returns that `ending`, or else its own error.
pub fn close(ledger: &Ledger, ending: Result<(), Halt>, listener: &mut Listener) -> Result<(), Halt> {
    let compacted = ledger.compact().map_err(Halt::from);
    // A caller that has stopped the run is told nothing more.
    let told = if matches!(ending, Err(Halt::Stopped)) { Ok(()) } else { tell(ledger, listener) };
    ending.and(compacted).and(told)
}
