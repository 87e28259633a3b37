//! Turns the command line into a list of queries, each with names for its files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use priqa::io::Cameras;

use super::arguments::Arguments;
use super::names::{Namer, confined};
use super::{folders, pairs, viewpoints};

#[derive(Default)]
pub struct Job {
    /// Its position in the whole job, over all shards.
    pub index: usize,
    pub query: PathBuf,
    /// A pairs file's own reference for this query.
    pub reference: Option<PathBuf>,
    /// The query's path below the folder or pairs file that it came from.
    pub relative: PathBuf,
    /// How many folders at the start of `relative` all queries of its pairs file share.
    pub shared_folders: usize,
    /// Whether it was found by searching a folder.
    pub searched: bool,
    pub viewpoint: Option<String>,
    /// What its maps are called, without an extension. No two jobs share one.
    pub output: PathBuf,
    /// Its loss mask, below the output folder.
    pub mask: Option<PathBuf>,
    /// Why it cannot be scored.
    pub fault: Option<String>,
}

/// The jobs of all shards. `skipped` are the folders that this run writes to.
pub fn list(arguments: &Arguments, cameras: Option<&Cameras>, skipped: &[PathBuf]) -> Result<Vec<Job>> {
    let mut jobs = match &arguments.pairs {
        Some(file) => from_pairs(file)?,
        None => from_paths(&arguments.queries, skipped)?,
    };
    let (mut maps, mut masks) = (Namer::default(), Namer::default());
    let preset = arguments.masks().map(|masks| masks.preset);
    for (index, job) in jobs.iter_mut().enumerate() {
        job.index = index;
        job.relative = confined(&job.relative);
        job.output = maps.stem(&job.relative, &[""]);
        job.mask = preset.map(|preset| preset.claim_mask(&mut masks, &job.relative));
    }
    let several_roots = arguments.queries.iter().filter(|path| path.is_dir()).nth(1).is_some();
    viewpoints::assign(&mut jobs, arguments.viewpoints, several_roots, cameras);
    Ok(jobs)
}

fn from_paths(paths: &[PathBuf], skipped: &[PathBuf]) -> Result<Vec<Job>> {
    let (mut jobs, mut first_error) = (vec![], None);
    for path in paths {
        let alone =
            Job { query: path.clone(), relative: path.file_name().unwrap_or_default().into(), ..Job::default() };
        if !path.is_dir() {
            jobs.push(alone);
            continue;
        }
        match folders::some_images(path, skipped) {
            Ok(images) => jobs.extend(images.into_iter().map(|query| {
                let relative = query.strip_prefix(path).unwrap_or(&query).into();
                Job { query, relative, searched: true, ..Job::default() }
            })),
            Err(error) => {
                jobs.push(Job { fault: Some(format!("{error:#}")), ..alone });
                first_error.get_or_insert(error);
            }
        }
    }
    match first_error {
        Some(error) if jobs.iter().all(|job| job.fault.is_some()) => Err(error),
        _ => Ok(jobs),
    }
}

fn from_pairs(file: &Path) -> Result<Vec<Job>> {
    let folder = file.parent().unwrap_or(Path::new(""));
    let absolute_folder = std::path::absolute(file)?.parent().map(PathBuf::from).unwrap_or_default();
    let jobs = pairs::read(file)?.into_iter().map(|pair| {
        let empty = [("query", &pair.query), ("reference", &pair.reference)]
            .into_iter()
            .find(|(_, path)| path.as_os_str().is_empty());
        Job {
            query: folder.join(&pair.query),
            reference: Some(folder.join(&pair.reference)),
            relative: pair.query.strip_prefix(&absolute_folder).unwrap_or(&pair.query).into(),
            fault: empty.map(|(column, _)| format!("{}: line {} has no {column}", file.display(), pair.line)),
            viewpoint: pair.viewpoint,
            ..Job::default()
        }
    });
    let mut jobs: Vec<_> = jobs.collect();
    let shared_folders = count_shared_folders(&jobs);
    jobs.iter_mut().for_each(|job| job.shared_folders = shared_folders);
    Ok(jobs)
}

fn count_shared_folders(jobs: &[Job]) -> usize {
    let mut folders =
        jobs.iter().filter(|job| job.fault.is_none()).map(|job| confined(&job.relative).with_file_name(""));
    let first = folders.next().unwrap_or_default();
    let shared = folders.map(|folder| folder.iter().zip(&first).take_while(|(own, first)| own == first).count());
    shared.fold(first.iter().count(), usize::min)
}
