//! Prepared references: those that all queries share, and a cache for those of single queries.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::photo::{Backdrop, Photo};
use crate::batch::row::InputFile;
use crate::batch::task::Task;
use crate::engine::references::References;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::Cameras;

/// How many references of single queries stay prepared, at about 2 MB each.
const CACHED: usize = 32;

/// The references of one query.
pub struct Photos {
    pub references: References,
    pub each: Vec<Arc<Photo>>,
    /// The same over the other backdrops, each made when a query first needs it.
    over_white: Prepared,
    over_unknown: Prepared,
}

impl Photos {
    /// There is at least one.
    fn new(each: Vec<Arc<Photo>>) -> Result<Arc<Photos>> {
        let mut references = each[0].prepared.clone();
        each[1..].iter().try_for_each(|photo| references.append(&photo.prepared))?;
        Ok(Arc::new(Photos { references, each, over_white: Prepared::default(), over_unknown: Prepared::default() }))
    }

    /// Whether most of the opaque ones have a white border.
    pub fn are_on_white(&self) -> bool {
        let opaque = self.each.iter().filter(|photo| !photo.has_alpha);
        2 * opaque.clone().filter(|photo| photo.is_on_white).count() > opaque.count()
    }

    /// These, which are over black, over `backdrop`. `prepare` lays a file over that.
    pub fn over(
        self: Arc<Self>,
        backdrop: Backdrop,
        mut prepare: impl FnMut(Arc<Seen>) -> Result<Photo>,
    ) -> Result<Arc<Photos>> {
        let variant = match backdrop {
            Backdrop::Black => return Ok(self),
            Backdrop::White => &self.over_white,
            Backdrop::Unknown => &self.over_unknown,
        };
        let again = |photo: &Arc<Photo>| match photo.shows_backdrop.then(|| Seen::image(&photo.file.path)) {
            Some(now) if now.digest().is_some() && now.digest() != photo.file.digest() => Err(now.changed()),
            Some(now) => prepare(now.into()).map(Arc::new),
            None => Ok(photo.clone()),
        };
        variant.get_or_make(|| Photos::new(self.each.iter().map(again).collect::<Result<_>>()?))
    }
}

/// Filled by the first worker that needs it, while the others wait. A failure is not kept, since its cause may pass.
#[derive(Default)]
struct Prepared(Mutex<Option<Arc<Photos>>>);

impl Prepared {
    fn get_or_make(&self, make: impl FnOnce() -> Result<Arc<Photos>>) -> Result<Arc<Photos>> {
        let mut photos = self.0.lock();
        let made = photos.take().map_or_else(make, Ok)?;
        Ok(photos.insert(made).clone())
    }
}

pub struct ReferenceCache {
    shared: Option<Arc<Photos>>,
    /// The most recently used last.
    recent: Mutex<VecDeque<(Vec<InputFile>, Arc<Prepared>)>>,
}

impl ReferenceCache {
    pub fn new(shared: Vec<Photo>) -> Result<ReferenceCache> {
        let shared = (!shared.is_empty()).then(|| Photos::new(shared.into_iter().map(Arc::new).collect()));
        Ok(ReferenceCache { shared: shared.transpose()?, recent: Mutex::default() })
    }

    pub fn shared(&self) -> Option<&Photos> {
        self.shared.as_deref()
    }

    pub fn shared_files(&self) -> Vec<&Seen> {
        self.shared.iter().flat_map(|photos| &photos.each).map(|photo| &*photo.file).collect()
    }

    /// The files that every row is made from.
    pub fn with_cameras(&self, cameras: Option<&Cameras>) -> Vec<InputFile> {
        let masks = self.shared.iter().flat_map(|photos| &photos.each).flat_map(|photo| &photo.masks);
        let others = cameras.into_iter().flat_map(Cameras::seen).chain(masks);
        self.shared_files().into_iter().chain(others).map(Into::into).collect()
    }

    /// The task's `own` reference, which its masks follow, through `prepare` unless that content is cached; or else the shared ones.
    pub fn of(
        &self,
        task: &Task,
        own: &[&Arc<Seen>],
        prepare: impl FnOnce(Arc<Seen>) -> Result<Photo>,
    ) -> Result<Arc<Photos>> {
        let Some(&photo) = own.first() else {
            return self.shared.clone().ok_or_else(|| Error::at(ErrorKind::Usage, &task.query, "it has no reference"));
        };
        let files = Vec::from_iter(own.iter().map(|&seen| InputFile::from(&**seen)));
        self.entry(files).get_or_make(|| Photos::new(vec![prepare(photo.clone())?.into()]))
    }

    fn entry(&self, files: Vec<InputFile>) -> Arc<Prepared> {
        let mut recent = self.recent.lock();
        let known = recent.iter().position(|(known, _)| *known == files).and_then(|index| recent.remove(index));
        let entry = known.map(|(_, entry)| entry).unwrap_or_default();
        if recent.len() == CACHED {
            recent.pop_front();
        }
        recent.push_back((files, entry.clone()));
        entry
    }
}
