//! Prepared references: those that all queries share, and a cache for those of single queries.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::near_copy::Edges;
use crate::batch::row::InputFile;
use crate::batch::task::Task;
use crate::engine::references::References;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::{Cameras, Image};
use crate::pixels::geometry::Camera;

/// How many references of single queries stay prepared, at about 2 MB each.
const CACHED: usize = 32;

/// One prepared reference, and what a run knows about it.
pub struct Photo {
    pub prepared: References,
    pub file: Arc<Seen>,
    pub checksum: Checksum,
    pub edges: Edges,
    pub camera: Option<Camera>,
    pub has_alpha: bool,
    pub is_on_white: bool,
}

/// The references of one query.
pub struct Photos {
    pub references: References,
    pub each: Vec<Arc<Photo>>,
    /// The same with white under those that have alpha, made when a query first needs it.
    over_white: Prepared,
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
    /// There is at least one.
    fn new(each: Vec<Arc<Photo>>) -> Result<Arc<Photos>> {
        let mut references = each[0].prepared.clone();
        each[1..].iter().try_for_each(|photo| references.append(&photo.prepared))?;
        Ok(Arc::new(Photos { references, each, over_white: Prepared::default() }))
    }

    /// Whether most of the opaque ones have a white border.
    pub fn are_on_white(&self) -> bool {
        let opaque = self.each.iter().filter(|photo| !photo.has_alpha);
        2 * opaque.clone().filter(|photo| photo.is_on_white).count() > opaque.count()
    }

    /// `prepare` lays a file over white.
    pub fn over_white(&self, mut prepare: impl FnMut(Arc<Seen>) -> Result<Photo>) -> Result<Arc<Photos>> {
        let again = |photo: &Arc<Photo>| match photo.has_alpha.then(|| Seen::image(&photo.file.path)) {
            Some(now) if now.digest().is_some() && now.digest() != photo.file.digest() => Err(now.changed()),
            Some(now) => prepare(now.into()).map(Arc::new),
            None => Ok(photo.clone()),
        };
        self.over_white.get_or_make(|| Photos::new(self.each.iter().map(again).collect::<Result<_>>()?))
    }
}

/// Filled by the first worker that needs it, while the others wait. A failure is not kept, since its cause may pass.
#[derive(Default)]
struct Prepared(Mutex<Option<Arc<Photos>>>);

impl Prepared {
    fn get_or_make(&self, make: impl FnOnce() -> Result<Arc<Photos>>) -> Result<Arc<Photos>> {
        let mut photos = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let made = photos.take().map_or_else(make, Ok)?;
        Ok(photos.insert(made).clone())
    }
}

pub struct ReferenceCache {
    shared: Option<Arc<Photos>>,
    /// The most recently used last.
    recent: Mutex<VecDeque<(InputFile, Arc<Prepared>)>>,
}

impl ReferenceCache {
    pub fn new(shared: Vec<Photo>) -> Result<ReferenceCache> {
        let shared = (!shared.is_empty()).then(|| Photos::new(shared.into_iter().map(Arc::new).collect()));
        Ok(ReferenceCache { shared: shared.transpose()?, recent: Mutex::default() })
    }

    pub fn shared_files(&self) -> Vec<&Seen> {
        self.shared.iter().flat_map(|photos| &photos.each).map(|photo| &*photo.file).collect()
    }

    /// The files that every row is made from.
    pub fn with_cameras(&self, cameras: Option<&Cameras>) -> Vec<InputFile> {
        self.shared_files().into_iter().chain(cameras.into_iter().flat_map(Cameras::seen)).map(Into::into).collect()
    }

    /// The task's `own` reference, through `prepare` unless that content is cached; or else the shared ones.
    pub fn of(
        &self,
        task: &Task,
        own: Option<&Arc<Seen>>,
        prepare: impl FnOnce(Arc<Seen>) -> Result<Photo>,
    ) -> Result<Arc<Photos>> {
        let Some(own) = own else {
            return self.shared.clone().ok_or_else(|| Error::at(ErrorKind::Usage, &task.query, "it has no reference"));
        };
        self.entry(&InputFile::from(&**own)).get_or_make(|| Photos::new(vec![prepare(own.clone())?.into()]))
    }

    fn entry(&self, file: &InputFile) -> Arc<Prepared> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|(known, _)| known == file).and_then(|index| recent.remove(index));
        let (file, entry) = known.unwrap_or_else(|| (file.clone(), Arc::default()));
        if recent.len() == CACHED {
            recent.pop_front();
        }
        recent.push_back((file, entry.clone()));
        entry
    }
}
