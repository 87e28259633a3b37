//! The looks that a frame is compared with.
//!
//! Lost detail and position are judged against anchors alone: the references, and the few looks that were learnt for
//! another light or a changed scene. Recent looks follow shadows and weather, but cannot excuse a fault that creeps in.

use std::sync::Arc;

use super::look::{Look, quantile};
use crate::engine::embedding::Thumbnail;

/// Of learnt anchors, and of recent looks. The one that has been unused longest makes room.
pub const MOST_LEARNT: usize = 8;
/// What a difference in brightness costs beside the outlines' agreement. It decides where the camera has moved.
const BRIGHTNESS_WEIGHT: f32 = 0.3;

#[derive(Clone, Default)]
pub struct Memory {
    pub references: Vec<Arc<Look>>,
    pub anchors: Learnt,
    pub recent: Learnt,
}

#[derive(Clone, Default)]
pub struct Learnt {
    /// The last used is first.
    pub looks: Vec<Arc<Look>>,
    /// How many there have been.
    pub added: u64,
}

impl Learnt {
    pub fn add(&mut self, look: Arc<Look>) {
        self.looks.insert(0, look);
        self.looks.truncate(MOST_LEARNT);
        self.added += 1;
    }

    fn mark_used(&mut self, look: &Arc<Look>) {
        if let Some(place) = self.looks.iter().position(|own| Arc::ptr_eq(own, look)) {
            self.looks[..=place].rotate_right(1);
        }
    }
}

/// A logarithmic gain that much of the picture stays within.
pub fn brightness_distance(frame: &Look, look: &Look) -> f32 {
    quantile(frame.gains(look).map(f32::abs), 0.4).unwrap_or(0.0)
}

fn nearest<'a>(frame: &Look, looks: impl Iterator<Item = &'a Arc<Look>>) -> Option<Arc<Look>> {
    let nearness = |look: &Look| frame.agreement(look) - BRIGHTNESS_WEIGHT * brightness_distance(frame, look);
    looks.map(|look| (nearness(look), look)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, look)| look.clone())
}

/// The looks that are nearest to a frame, of three ever wider sets.
pub struct Nearest {
    pub reference: Arc<Look>,
    pub anchor: Arc<Look>,
    pub look: Arc<Look>,
}

impl Memory {
    pub fn knows(&self, reference: &Thumbnail) -> bool {
        self.references.iter().any(|look| look.thumbnail.luma == reference.luma)
    }

    /// Replaces the references, and tells whether they were others. What was learnt stays.
    pub fn set_references(&mut self, references: &[&Thumbnail]) -> bool {
        let known = self.references.iter().map(|look| &look.thumbnail.luma);
        let are_new = !known.eq(references.iter().map(|own| &own.luma));
        if are_new {
            self.references = references.iter().map(|&own| Arc::new(Look::new(own.clone()))).collect();
        }
        are_new
    }

    /// There are none without a reference.
    pub fn nearest(&self, frame: &Look) -> Option<Nearest> {
        let reference = nearest(frame, self.references.iter())?;
        let anchor = nearest(frame, self.anchors.looks.iter().chain([&reference]))?;
        let look = nearest(frame, self.recent.looks.iter().chain([&anchor]))?;
        Some(Nearest { reference, anchor, look })
    }

    pub fn mark_used(&mut self, nearest: &Nearest) {
        self.anchors.mark_used(&nearest.anchor);
        self.recent.mark_used(&nearest.look);
    }
}
