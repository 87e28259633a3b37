//! Real photos, prepared once for any number of queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use priqa_kernels::pixels::Pixel;

use super::embedding::{Embedding, Thumbnail};
use crate::error::{Result, fail};
use crate::pixels::geometry::Camera;
use crate::stages::align::Plane;
use crate::stages::appearance::Appearance;
use crate::stages::flow::working_image::WorkingImage;

/// A number that no other engine or reference in the process has.
pub(super) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// One real photo.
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

/// Real photos of a scene, prepared once for any number of queries, by [`Scorer::prepare`](crate::Scorer::prepare).
/// Any scorer of the same engine can use them, from any thread. Clones share their data.
#[derive(Clone)]
pub struct References {
    /// The id of the engine that prepared them.
    pub(super) engine: u64,
    pub(super) photos: Vec<Arc<Reference>>,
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

    /// There are none without a backbone.
    pub(crate) fn thumbnails(&self) -> Vec<&Thumbnail> {
        self.photos.iter().filter_map(|photo| Some(&photo.embedding.as_ref()?.thumbnail)).collect()
    }
}

impl std::fmt::Debug for References {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "References({})", self.photos.len())
    }
}
