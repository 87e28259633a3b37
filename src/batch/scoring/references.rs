//! Prepared references: those that all queries share, and a cache for those of single queries.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::near_copy::Edges;
use crate::batch::task::Task;
use crate::engine::references::References;
use crate::error::{Error, ErrorKind, Result};
use crate::io::Image;
use crate::pixels::geometry::Camera;

/// How many references of single queries stay prepared, at about 2 MB each.
const CACHED: usize = 32;

/// The references of one query, and what a run knows about each.
pub struct Photos {
    pub references: References,
    pub files: Vec<PathBuf>,
    pub prints: Vec<Fingerprint>,
    pub cameras: Vec<Option<Camera>>,
}

pub struct Fingerprint {
    pub checksum: Checksum,
    pub edges: Edges,
}

/// Equal only for images with the same pixels.
#[derive(PartialEq)]
pub struct Checksum([usize; 2], u32, u32);

impl Checksum {
    pub fn of(image: &Image) -> Checksum {
        let (frame, pixels) = (image.frame(), image.pixels());
        Checksum([frame.width(), frame.height()], crc32fast::hash(pixels), simd_adler32::adler32(&pixels))
    }
}

impl Photos {
    fn append(mut self, other: Photos) -> Result<Photos> {
        self.references.append(&other.references)?;
        self.files.extend(other.files);
        self.prints.extend(other.prints);
        self.cameras.extend(other.cameras);
        Ok(self)
    }
}

/// Filled by the first worker that needs it, while the others wait.
type CacheEntry = Arc<OnceLock<Result<Arc<Photos>>>>;

pub struct ReferenceCache {
    shared: Option<Arc<Photos>>,
    /// The most recently used last.
    recent: Mutex<VecDeque<(PathBuf, CacheEntry)>>,
}

impl ReferenceCache {
    pub fn new(shared: Vec<Photos>) -> Result<ReferenceCache> {
        let mut shared = shared.into_iter();
        let all = shared.next().map(|first| shared.try_fold(first, Photos::append)).transpose()?;
        Ok(ReferenceCache { shared: all.map(Arc::new), recent: Mutex::default() })
    }

    pub fn shared_files(&self) -> &[PathBuf] {
        self.shared.as_ref().map_or(&[], |photos| &photos.files)
    }

    /// The task's own reference, through `prepare` unless it is cached; or else the shared ones.
    pub fn of(&self, task: &Task, prepare: impl FnOnce(&Path) -> Result<Photos>) -> Result<Arc<Photos>> {
        match &task.reference {
            Some(file) => self.entry(file).get_or_init(|| prepare(file).map(Arc::new)).clone(),
            None => self.shared.clone().ok_or_else(|| Error::at(ErrorKind::Usage, &task.query, "it has no reference")),
        }
    }

    fn entry(&self, file: &Path) -> CacheEntry {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|(known, _)| known == file).and_then(|index| recent.remove(index));
        let (file, entry) = known.unwrap_or_else(|| (file.into(), CacheEntry::default()));
        if recent.len() == CACHED {
            recent.pop_front();
        }
        recent.push_back((file, entry.clone()));
        entry
    }
}
