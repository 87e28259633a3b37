//! One query of a job, with the names of its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Error;
use crate::files::seen::Seen;
use crate::io::ffmpeg::Survey;

#[derive(Clone)]
pub struct VideoFrame {
    /// As it was before its frames were counted.
    pub video: Arc<Seen>,
    /// From 0.
    pub number: usize,
    /// Its width and height, as it is scored.
    pub size: [usize; 2],
    pub survey: Arc<Survey>,
}

#[derive(Clone, Default)]
pub struct Task {
    /// Its position in the whole job, over all shards.
    pub index: usize,
    pub query: PathBuf,
    /// Set if the query is no file, but a frame of a video.
    pub frame: Option<VideoFrame>,
    /// The position, among the job's queries, of the file or folder that it came from.
    pub source: usize,
    /// A pairs file's own reference for this query.
    pub reference: Option<PathBuf>,
    /// The query's path below the folder or pairs file that it came from.
    pub relative: PathBuf,
    /// How many folders at the start of `relative` all queries of its pairs file share.
    pub shared_folders: usize,
    /// Whether it was found by searching a folder.
    pub searched: bool,
    pub viewpoint: Option<String>,
    /// The shortest and the longest longer side among its viewpoint's candidates, if they differ.
    pub rival_sides: Option<[usize; 2]>,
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
