//! One query of a job, with the names of its files.

use std::path::{Path, PathBuf};

use crate::error::Error;

#[derive(Default)]
pub struct Task {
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
    /// What its maps are called, without an extension. No two tasks share one.
    pub output: PathBuf,
    /// Its loss mask, below the output folder.
    pub mask: Option<PathBuf>,
    /// Why it cannot be scored.
    pub fault: Option<Box<Error>>,
}

impl Task {
    /// For a query that was named itself, and not found in a folder or a pairs file.
    pub fn of_file(query: &Path) -> Task {
        Task { query: query.into(), relative: query.file_name().unwrap_or_default().into(), ..Task::default() }
    }
}
