//! Images that have been through every step that does not depend on the other image.

use std::sync::{Arc, Weak};

use priqa_kernels::pixels::Pixel;

use super::Stages;
use crate::pixels::geometry::Camera;
use crate::stages::align::Detail;

/// One image. Parts that the engine's networks do not take are empty.
pub(super) struct Prepared {
    /// Unique in the process.
    pub id: u64,
    /// At the backbone's size.
    pub pixels: Vec<Pixel>,
    pub features: Vec<f32>,
    pub texture: Vec<f32>,
    pub detail: Detail,
    /// What references are shortlisted by.
    pub summary: Vec<f32>,
    pub camera: Option<Camera>,
    /// At the size of the published inputs.
    pub published_pixels: Vec<Pixel>,
    /// Of a reference only.
    pub likeness: super::findings::Likeness,
}

/// Real photos of a scene, prepared once for any number of queries, by [`Scorer::prepare`](super::Scorer::prepare).
/// Any scorer of the same engine can use them, from any thread. Clones share their data.
#[derive(Clone)]
pub struct References {
    pub(super) engine: Weak<Stages>,
    pub(super) photos: Vec<Arc<Prepared>>,
}

impl References {
    /// Adds `others` after these, so that photos can be decoded and prepared one at a time. It is an
    /// error if they are another engine's.
    pub fn append(&mut self, others: &References) -> crate::error::Result<()> {
        if !self.engine.ptr_eq(&others.engine) {
            crate::error::fail!(Usage, "the references were prepared by different engines");
        }
        self.photos.extend_from_slice(&others.photos);
        Ok(())
    }
}

impl std::fmt::Debug for References {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "References({})", self.photos.len())
    }
}
