//! Real photos, prepared once for any number of queries.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use priqa_kernels::pixels::Pixel;

use super::embedding::{Embedding, Thumbnail};
use crate::error::{Result, fail};
use crate::pixels::geometry::Camera;
use crate::stages::align::{Alignment, Plane};
use crate::stages::appearance::Appearance;
use crate::stages::flow::working_image::WorkingImage;
use crate::stages::likeness::Sketch;

/// A number that no other engine or reference in the process has.
pub(super) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// One real photo, prepared.
pub(super) struct Reference {
    /// The key of its encoding in a checkpoint's cache.
    pub id: u64,
    /// Absent in an engine without a backbone.
    pub embedding: Option<Embedding>,
    /// The photo at the size of a checkpoint's inputs.
    pub published_pixels: Option<Vec<Pixel>>,
    /// The photo at the working size, if the engine has a pixel stage.
    pub image: Option<WorkingImage>,
    pub camera: Option<Camera>,
    /// The share of each cell that no mask hides, if the photo has a mask.
    pub visible: Option<Plane>,
    pub appearance: Appearance,
}

type Prepare = Box<dyn Fn() -> Result<Reference> + Send + Sync>;

/// A photo that a query may choose. One that is never chosen need never be prepared.
pub(super) struct Candidate {
    pub camera: Option<Camera>,
    pub sketch: Arc<Sketch>,
    prepared: OnceLock<Reference>,
    /// Whoever holds it is preparing the photo.
    prepare: Mutex<Option<Prepare>>,
    /// With the references of these ids. Rivals, and neighbouring views, ask for the same.
    pub alignments: Mutex<VecDeque<(u64, Arc<Alignment>)>>,
}

impl Candidate {
    pub fn ready(reference: Reference, sketch: Sketch) -> Arc<Candidate> {
        Arc::new(Candidate {
            camera: reference.camera,
            sketch: sketch.into(),
            prepared: reference.into(),
            prepare: None.into(),
            alignments: Mutex::default(),
        })
    }

    pub fn deferred(camera: Camera, sketch: Sketch, prepare: Prepare) -> Arc<Candidate> {
        Arc::new(Candidate {
            camera: Some(camera),
            sketch: sketch.into(),
            prepared: OnceLock::new(),
            prepare: Some(prepare).into(),
            alignments: Mutex::default(),
        })
    }

    pub fn if_prepared(&self) -> Option<&Reference> {
        self.prepared.get()
    }

    /// Not for parallel code: a thread that waits in there may steal the task that needs the lock it holds.
    /// A failure is not kept, since its cause may pass.
    pub fn prepared(&self) -> Result<&Reference> {
        if let Some(prepare) = self.prepare.lock().as_ref().filter(|_| self.prepared.get().is_none()) {
            self.prepared.set(prepare()?).ok();
        }
        Ok(self.prepared.get().expect("it was ready, or has been prepared"))
    }
}

/// The references at these `places`. Rivals need the same ones at once, so each thread first takes those that no other is at.
pub(super) fn prepared<'a>(candidates: &'a [Arc<Candidate>], places: &[usize]) -> Result<Vec<&'a Reference>> {
    let chosen = places.iter().map(|&place| &*candidates[place]);
    chosen.clone().filter(|own| !own.prepare.is_locked()).try_for_each(|own| own.prepared().map(drop))?;
    chosen.map(Candidate::prepared).collect()
}

impl Reference {
    pub fn embedding(&self) -> &Embedding {
        self.embedding.as_ref().expect("an engine that aligns has a backbone")
    }
}

/// Real photos of a scene, prepared once for any number of queries, by [`Scorer::prepare`](crate::Scorer::prepare).
/// Any scorer of the same engine can use them, from any thread. Clones share their data.
#[derive(Clone)]
pub struct References {
    /// The id of the engine that prepared them.
    pub(super) engine: u64,
    pub(super) photos: Vec<Arc<Candidate>>,
}

impl References {
    /// Adds `others` after these, so that photos can be decoded and prepared one at a time. It is an
    /// error if they are another engine's.
    pub fn append(&mut self, others: &References) -> Result<()> {
        if self.engine != others.engine {
            fail!(Usage, "the references were prepared by different engines");
        }
        self.photos.extend_from_slice(&others.photos);
        Ok(())
    }

    /// That of the first photo.
    pub(crate) fn sketch(&self) -> Arc<Sketch> {
        self.photos[0].sketch.clone()
    }

    /// There are none without a backbone.
    pub(crate) fn thumbnails(&self) -> Vec<&Thumbnail> {
        self.photos.iter().filter_map(|photo| Some(&photo.if_prepared()?.embedding.as_ref()?.thumbnail)).collect()
    }
}

impl std::fmt::Debug for References {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "References({})", self.photos.len())
    }
}
