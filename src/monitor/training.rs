//! What the classifier is trained on. This is no part of the stable API.

use super::cues::Comparison;
use super::inspector::USUAL_MAX_SHIFT;
use super::look::{CELLS, Look};
use super::memory::Memory;
use crate::engine::embedding::Thumbnail;

/// The classifier's input for a frame and the nearer of two references. Each is the luma of a picture of this `size`,
/// resized to the backbone's.
pub fn camera_cues(lumas: [&[u8]; 3], size: [usize; 2]) -> Vec<f32> {
    let ([frame, first, second], mut memory) =
        (lumas.map(|luma| Thumbnail { luma: luma.into(), size, colour: 0.0 }), Memory::default());
    memory.set_references(&[&first, &second]);
    let frame = Look::new(frame);
    let [reference, _] = memory.nearest(&frame).expect("there are references");
    Comparison::new(&frame, &reference, &[true; CELLS * CELLS], USUAL_MAX_SHIFT).cues
}
