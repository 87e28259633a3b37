//! The looks that a frame is compared with: the references, and those that were learnt.

use std::sync::Arc;

use super::look::{Look, quantile};
use crate::engine::embedding::Thumbnail;

/// The one that has been unused longest makes room.
pub const MOST_LEARNT: usize = 16;
/// What a difference in brightness costs beside the outlines' agreement. It decides where the camera has moved.
const BRIGHTNESS_WEIGHT: f32 = 0.3;

#[derive(Clone, Default)]
pub struct Memory {
    pub references: Vec<Arc<Look>>,
    /// The last used is first.
    pub learnt: Vec<Arc<Look>>,
    /// How many have been learnt.
    pub additions: u64,
}

/// The outlines' agreement, less for a gain that much of the picture is beyond.
pub fn nearness(frame: &Look, look: &Look) -> f32 {
    frame.agreement(look) - BRIGHTNESS_WEIGHT * quantile(frame.gains(look).map(f32::abs), 0.4).unwrap_or(0.0)
}

fn nearest<'a>(frame: &Look, looks: impl Iterator<Item = &'a Arc<Look>>) -> Option<Arc<Look>> {
    looks.map(|look| (nearness(frame, look), look)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, look)| look.clone())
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

    /// The nearest reference, and the nearest of all looks. There are none without a reference.
    pub fn nearest(&self, frame: &Look) -> Option<[Arc<Look>; 2]> {
        let reference = nearest(frame, self.references.iter())?;
        nearest(frame, self.learnt.iter().chain([&reference])).map(|look| [reference, look])
    }

    pub fn learn(&mut self, look: Arc<Look>) {
        self.learnt.insert(0, look);
        self.learnt.truncate(MOST_LEARNT);
        self.additions += 1;
    }

    pub fn mark_used(&mut self, look: &Arc<Look>) {
        if let Some(place) = self.learnt.iter().position(|own| Arc::ptr_eq(own, look)) {
            self.learnt[..=place].rotate_right(1);
        }
    }
}
