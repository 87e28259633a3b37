//! Lists the queries of a job, and names the files of each.

use std::path::{Path, PathBuf};

use super::own_masks::drop_masks;
use super::{folders, frames, pairs};
use crate::batch::job::Job;
use crate::batch::names::{Namer, confined};
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, OrKind, Result};

/// The tasks of all shards, and the files that a search skipped. `own` are the folders that this run writes to.
pub fn list(job: &Job, own: &[PathBuf]) -> Result<(Vec<Task>, Vec<PathBuf>)> {
    let (listed, skipped) = match &job.pairs {
        Some(file) => (from_pairs(file)?, vec![]),
        None => from_paths(job, own)?,
    };
    let mut tasks: Vec<_> = listed.into_iter().flat_map(|task| frames::expanded(task, job.viewpoints)).collect();
    let (mut maps, mut masks) = (Namer::default(), Namer::default());
    for (index, task) in tasks.iter_mut().enumerate() {
        task.index = index;
        task.relative = confined(&task.relative);
        task.output = maps.stem(&task.relative, &[""]);
        task.mask = job.settings.masks.and_then(|preset| masks.mask(preset, &task.relative));
    }
    Ok((tasks, skipped))
}

fn from_paths(job: &Job, own: &[PathBuf]) -> Result<(Vec<Task>, Vec<PathBuf>)> {
    let (mut tasks, mut skipped, mut first_error) = (vec![], vec![], None);
    for (source, path) in job.queries.iter().enumerate() {
        let alone = Task { source, ..Task::of_file(path) };
        if !path.is_dir() {
            tasks.push(alone);
            continue;
        }
        match folders::some_images(path, own) {
            Ok(mut found) => {
                if job.settings.leave_one_out {
                    drop_masks(&mut found.files);
                }
                skipped.extend(found.skipped);
                tasks.extend(found.files.into_iter().map(|query| {
                    let relative = query.strip_prefix(path).unwrap_or(&query).into();
                    Task { query, source, relative, searched: true, ..Task::default() }
                }))
            }
            Err(error) => {
                tasks.push(Task { fault: Some(error.clone().into()), ..alone });
                first_error.get_or_insert(error);
            }
        }
    }
    match first_error {
        Some(error) if tasks.iter().all(|task| task.fault.is_some()) => Err(error),
        _ => Ok((tasks, skipped)),
    }
}

fn from_pairs(file: &Path) -> Result<Vec<Task>> {
    let folder = file.parent().unwrap_or(Path::new(""));
    let absolute_folder =
        std::path::absolute(file).or_kind_at(ErrorKind::Input, file)?.parent().map(PathBuf::from).unwrap_or_default();
    let tasks = pairs::read(file)?.into_iter().map(|pair| {
        let empty = [("query", &pair.query), ("reference", &pair.reference)]
            .into_iter()
            .find(|(_, path)| path.as_os_str().is_empty());
        Task {
            query: folder.join(&pair.query),
            reference: Some(folder.join(&pair.reference)),
            relative: pair.query.strip_prefix(&absolute_folder).unwrap_or(&pair.query).into(),
            fault: empty.map(|(column, _)| {
                Error::at(ErrorKind::Input, file, format_args!("line {} has no {column}", pair.line)).into()
            }),
            viewpoint: pair.viewpoint,
            ..Task::default()
        }
    });
    let mut tasks: Vec<_> = tasks.collect();
    let shared_folders = count_shared_folders(&tasks);
    tasks.iter_mut().for_each(|task| task.shared_folders = shared_folders);
    Ok(tasks)
}

fn count_shared_folders(tasks: &[Task]) -> usize {
    let mut folders =
        tasks.iter().filter(|task| task.fault.is_none()).map(|task| confined(&task.relative).with_file_name(""));
    let first = folders.next().unwrap_or_default();
    let shared = folders.map(|folder| folder.iter().zip(&first).take_while(|(own, first)| own == first).count());
    shared.fold(first.iter().count(), usize::min)
}
