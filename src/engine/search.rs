//! Aligns a query with its most useful references, by the features or by the user's geometry.

use std::sync::Arc;

use priqa_kernels::parallel;

use super::references::Prepared;
use super::reprojection::Reprojection;
use super::shortlist::shortlist;
use crate::stages::align::{Alignment, CELLS, Matches};

/// An alignment this much less sure than the best one may owe its overlap to guesswork.
const LEAST_RELATIVE_CONFIDENCE: f32 = 0.5;

/// How a query lies in one reference.
pub struct Found {
    pub reference: usize,
    pub matches: Matches,
    pub alignment: Alignment,
    /// Whether the alignment can be believed: the features agree, or the cameras say so.
    pub same_scene: bool,
    pub geometry_disagrees: bool,
}

pub fn mean(plane: &[f32; CELLS]) -> f32 {
    plane.iter().sum::<f32>() / CELLS as f32
}

/// The reference that overlaps most, and after it the others that are worth merging with it.
pub fn search(
    query: &Prepared,
    geometry: Option<&Reprojection>,
    photos: &[Arc<Prepared>],
    threads: usize,
) -> Vec<Found> {
    let summaries: Vec<_> = photos.iter().map(|photo| &photo.summary[..]).collect();
    let hidden = |reference, cell| geometry.is_some_and(|geometry| geometry.is_hidden(reference, cell));
    let chosen = shortlist(&query.summary, &summaries, hidden, threads);
    let found = parallel::map(&chosen, threads, |&reference| {
        let matches = Matches::new(&query.features, &photos[reference].features, threads.div_ceil(chosen.len()));
        let (alignment, same_scene) = (matches.align(), matches.same_scene());
        let mut found = Found { reference, matches, alignment, same_scene, geometry_disagrees: false };
        geometry.inspect(|geometry| geometry.apply(&mut found));
        found
    });
    rank(found)
}

fn rank(mut found: Vec<Found>) -> Vec<Found> {
    // A camera may face the right way from behind a wall, so references that also look right come first.
    let standing = |found: &Found| (found.same_scene, found.matches.same_scene());
    let best = found.iter().map(standing).max();
    found.retain(|found| Some(standing(found)) == best);

    let confidence = |found: &Found| mean(&found.alignment.confidence);
    let surest = found.iter().map(confidence).fold(0.0, f32::max);
    let overlap = |found: &Found| {
        let sure = found.same_scene && confidence(found) >= LEAST_RELATIVE_CONFIDENCE * surest;
        if sure { mean(&found.alignment.mask) } else { 0.0 }
    };
    let likeness = |found: &Found| mean(&found.matches.best());
    found.sort_by(|a, b| overlap(b).total_cmp(&overlap(a)).then_with(|| likeness(b).total_cmp(&likeness(a))));
    if !found.first().is_some_and(|first| first.same_scene) {
        found.truncate(1);
    }
    found
}
