//! A job whose settings are checked and whose files are found.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use super::input::files::InputFiles;
use super::input::viewpoints::{self, view_of};
use super::input::{folders, listing};
use super::job::{Grouping, Job};
use super::store::{disk, outputs, survey};
use super::task::Task;
use super::{comparison, identity};
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files;
use crate::io::Cameras;

/// A [`Job`] that is ready for a [`Runner`](super::Runner).
///
/// It holds the files as they were when it was made. After they change, make a new plan.
pub struct Plan {
    pub(super) job: Job,
    pub(super) inputs: InputFiles,
    /// The tasks of this shard.
    pub(super) tasks: Vec<Task>,
    /// The number of queries in all shards, and digests of their names and their viewpoints.
    pub(super) all_queries: usize,
    pub(super) names: String,
    pub(super) viewpoints: String,
    /// The files, folders and videos of all shards that gave nothing to score.
    pub(super) unopened: HashMap<PathBuf, Error>,
}

impl Plan {
    /// Checks the job, lists its queries, reads its cameras, and makes sure that the run would write over none of its
    /// inputs. It writes nothing, and needs no model.
    pub fn new(mut job: Job) -> Result<Plan> {
        job.settings = job.settings.with_defaults(job.products.export.is_some());
        job.check()?;
        let own = survey::own_folders(job.output_dir.as_slice(), job.products.export.as_deref());
        let (mut tasks, skipped) = listing::list(&job, &own)?;
        let mut inputs = InputFiles::new(&job.settings, &own, &tasks)?;
        // A capture that is scored against itself has been searched twice.
        if job.queries != job.settings.references {
            inputs.warnings.extend(folders::warnings(&skipped));
        }
        viewpoints::assign(&mut tasks, &job, inputs.cameras.as_ref());

        if let (Some(masks), Some(folder)) = (&mut inputs.own_masks.of_scene, &job.output_dir) {
            masks.users.leave_out_those_of(folder, tasks.iter().flat_map(|task| &task.mask));
        }
        let others = job.pairs.iter().chain(&job.protected).cloned();
        // The masks of a scene may lie among priqa's, and the ledger protects them one by one.
        let is_scene_mask =
            |file: &PathBuf| inputs.own_masks.of_scene.as_ref().is_some_and(|masks| masks.users.contains(file));
        disk::protect(
            inputs.all_files(&tasks).filter(|file| !is_scene_mask(file)).chain(others),
            &written_paths(&job),
        )?;
        if let Some(cameras) = &inputs.cameras {
            require_a_camera(cameras, &tasks)?;
        }
        if job.viewpoints == Grouping::Methods {
            comparison::pair_up(job.queries.len(), tasks.iter())?;
        }
        let (names, viewpoints) =
            (identity::names_of(&tasks), identity::viewpoints(tasks.iter().map(|task| &task.viewpoint)));
        let (all_queries, unopened) = (tasks.len(), unopened(&tasks));
        tasks.retain(|task| job.shard.is_none_or(|shard| shard.holds(task.index)));
        Ok(Plan { job, inputs, tasks, all_queries, names, viewpoints, unopened })
    }

    /// The number of rows that a run gives: one for each query of the job, or of its shard.
    pub(crate) fn row_count(&self) -> usize {
        self.tasks.len()
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Plan({} rows of {:?})", self.row_count(), self.job)
    }
}

fn unopened(tasks: &[Task]) -> HashMap<PathBuf, Error> {
    let fault = |task: &Task| match &task.fault {
        Some(fault) => Some(Error::clone(fault)).filter(|fault| fault.file() == Some(&task.query)),
        None if task.frame.is_some() || task.query.is_file() => None,
        None => files::open(&task.query).or_kind_at(ErrorKind::Input, &task.query).err(),
    };
    let mut unopened = HashMap::from_iter(tasks.iter().filter_map(|task| Some((task.query.clone(), fault(task)?))));
    tasks.iter().filter_map(|task| task.frame.as_ref()).for_each(|frame| drop(unopened.remove(&frame.video.path)));
    unopened
}

fn in_output_dir(job: &Job, names: &[&str]) -> Vec<PathBuf> {
    job.output_dir.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// The files and folders in which the run could replace a file.
fn written_paths(job: &Job) -> Vec<PathBuf> {
    let mut written = in_output_dir(job, &outputs::subfolders(&job.settings));
    written.extend(job.products.paths().cloned());
    if job.writes_transforms() {
        written.extend(in_output_dir(job, &["transforms.json"]));
    }
    written
}

/// Fails with the first query's error if no query has a camera.
fn require_a_camera(cameras: &Cameras, tasks: &[Task]) -> Result<()> {
    let mut views = tasks.iter().map(|task| view_of(cameras, &task.query, task.viewpoint.as_deref()));
    match views.next() {
        Some(Err(first)) if views.all(|view| view.is_err()) => Err(first),
        _ => Ok(()),
    }
}
