//! Looks, before any work, at what an output folder holds: earlier output, and what is in the way.

use std::path::{Path, PathBuf};

use super::ledger::{ASIDE, Contents, Ledger, Owner};
use super::outputs::{self, OWN_FOLDERS, Outputs};
use super::results::{self, Record};
use super::{disk, downscaled, inheritance};
use crate::batch::job::Job;
use crate::batch::task::Task;
use crate::error::Result;

/// The canonical paths of the folders that hold earlier output, which a search for images must skip.
pub fn own_folders(output_folders: &[PathBuf], export: Option<&Path>) -> Vec<PathBuf> {
    let mut own = Vec::from_iter(export.filter(|folder| inheritance::is_export(folder)).map(PathBuf::from));
    for folder in output_folders {
        own.extend(OWN_FOLDERS.iter().chain([&ASIDE]).map(|name| folder.join(name)));
        own.extend(downscaled::mask_folders(folder));
        let images = folder.join("images");
        let has_own_images =
            || Ledger::open(folder, Contents::Results).is_ok_and(|ledger| ledger.lists_any_in("images"));
        if images.is_dir() && (inheritance::is_marked(&images) || has_own_images()) {
            own.push(images);
        }
    }
    own.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// Takes over what another release left in the output folder.
fn inherit(outputs: &Outputs, job: &Job, tasks: &[Task]) {
    let Outputs { folder, ledger, .. } = outputs;
    let runs = inheritance::runs(folder);
    for run in runs.iter().filter(|run| run.shard == job.shard) {
        ledger.inherit(inheritance::files_of_run(folder, run));
    }
    if !runs.is_empty() {
        // A run that was killed has files without a row, and a query may have been another shard's.
        let wrote_masks = runs.iter().any(|run| run.settings.masks.is_some());
        let may_have_written = |file: &PathBuf| {
            if file.starts_with(folder.join("images")) {
                inheritance::is_marked(&folder.join("images"))
            } else {
                wrote_masks || OWN_FOLDERS.iter().any(|kind| file.starts_with(folder.join(kind)))
            }
        };
        ledger.inherit(tasks.iter().flat_map(|task| outputs.files(task, true)).filter(may_have_written));
    }
}

/// Fails if something is in the way, and writes nothing. Returns the tasks with a file that has been edited, for a
/// resumed run to check once it knows whether it keeps their rows.
pub fn check<'a>(outputs: &Outputs, job: &Job, tasks: &'a [Task]) -> Result<Vec<&'a Task>> {
    let ledger: &Ledger = &outputs.ledger;
    let [record, rows, _] = results::own_files(&outputs.folder, job.shard);
    Record::refuse_newer(&record)?;
    inherit(outputs, job, tasks);
    ledger.check(&record)?;
    ledger.check(&rows)?;
    let mut edited = vec![];
    for task in tasks {
        let mut is_edited = false;
        for file in outputs.files(task, true) {
            match ledger.owner(&file) {
                Some(Owner::Priqa | Owner::Inherited) => {}
                Some(Owner::Edited) if job.resume => is_edited = true,
                _ => ledger.check(&file)?,
            }
        }
        if is_edited {
            edited.push(task);
        }
    }
    if outputs::subfolders(&job.settings).contains(&"images") {
        disk::check_images_folder(ledger)?;
    }
    Ok(edited)
}
