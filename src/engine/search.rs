//! Aligns a query with its most useful references, by the features or by the user's geometry.

use std::sync::Arc;

use priqa_kernels::parallel;

use super::embedding::Embedding;
use super::query::Query;
use super::references::Reference;
use super::reprojection::Reprojection;
use super::shortlist::shortlist;
use crate::runtime::network::threads;
use crate::stages::align::scene::{is_one_scene, scene_cues};
use crate::stages::align::{Alignment, CELLS, Matches, Plane};
use crate::stages::partial::Partial;

/// An alignment's overlap counts only if `confidence >= LEAST_RELATIVE_CONFIDENCE * the highest confidence`.
const LEAST_RELATIVE_CONFIDENCE: f32 = 0.5;
/// With depth, a smaller share of the query inside the reference's view is no overlap.
const LEAST_OVERLAP: f32 = 0.02;

/// How a query lies in one reference.
pub(super) struct Aligned<'a> {
    /// The reference's position among those prepared.
    pub index: usize,
    pub reference: &'a Reference,
    pub embedding: &'a Embedding,
    pub matches: Matches,
    pub alignment: Alignment,
    /// Whether the alignment can be believed: the features agree, or the cameras say so.
    pub believed: bool,
    /// Whether the images show one scene. A badly damaged render does, although its alignment is not believed.
    pub same_scene: bool,
    pub geometry_disagrees: bool,
}

/// How a query relates to its references as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    /// The position of the reference that overlaps most.
    pub reference: usize,
    /// The share of the query that was found, or `None` if the images show different things.
    pub share: Option<f32>,
    pub geometry_disagrees: bool,
}

impl Overlap {
    /// The share is that of the partial mask.
    pub(super) fn of_alignment(query: &Query, best: &Aligned, partial: &Partial) -> Overlap {
        let share = match query.partial {
            Some(_) => Overlap::of_own_partial(partial).share,
            None => best.same_scene.then(|| partial.mask.mean()),
        };
        Overlap { reference: best.index, share, geometry_disagrees: best.geometry_disagrees }
    }

    /// The share without what the alignments only extrapolate.
    pub(super) fn clearly_found(self, found: &[Aligned]) -> Overlap {
        let in_any = |cell| found.iter().map(|found| found.alignment.found(cell)).fold(0.0, f32::max);
        Overlap { share: self.share.map(|_| mean(&std::array::from_fn(in_any))), ..self }
    }

    /// For a query that brings its own partial map: any pixel in its mask is overlap.
    pub fn of_own_partial(partial: &Partial) -> Overlap {
        let share = Some(partial.mask.mean()).filter(|&share| share > 0.0);
        Overlap { reference: 0, share, geometry_disagrees: false }
    }
}

fn mean(plane: &Plane) -> f32 {
    plane.iter().sum::<f32>() / CELLS as f32
}

/// The reference that overlaps most, and after it the others that are worth merging with it.
/// There is at least one reference that is not `left_out`, and each has an embedding.
pub(super) fn search<'a>(
    query: &Embedding,
    geometry: Option<&Reprojection>,
    references: &'a [Arc<Reference>],
    left_out: &[usize],
) -> Vec<Aligned<'a>> {
    let threads = threads::available();
    let embeddings: Vec<_> = references.iter().filter_map(|reference| reference.embedding.as_ref()).collect();
    let allowed: Vec<_> = (0..references.len()).filter(|index| !left_out.contains(index)).collect();
    let summaries: Vec<_> = allowed.iter().map(|&index| &embeddings[index].summary[..]).collect();
    let hidden = |place: usize, cell| geometry.is_some_and(|geometry| geometry.is_hidden(allowed[place], cell));
    let chosen = shortlist(&query.summary, &summaries, hidden, threads);
    rank(parallel::map(&chosen, threads, |&place| {
        let index = allowed[place];
        let (reference, embedding) = (&*references[index], embeddings[index]);
        let mut matches = Matches::new(&query.features, &embedding.features, threads.div_ceil(chosen.len()));
        if let Some(visible) = &reference.visible {
            matches.hide(visible);
        }
        let mut alignment = matches.align();
        let (believed, geometry_disagrees) = match geometry {
            None => (matches.are_convincing(), false),
            Some(geometry) => {
                let disagrees = geometry.disagrees(index, &matches, &alignment);
                geometry.realign(index, &mut alignment);
                (mean(&alignment.mask) >= LEAST_OVERLAP, disagrees)
            }
        };
        if let Some(visible) = &reference.visible {
            alignment.hide(visible);
        }
        let looks_alike = || is_one_scene(scene_cues(&matches.best(), &query.looks, &embedding.looks));
        let same_scene = if geometry.is_some() { believed } else { looks_alike() };
        Aligned { index, reference, embedding, matches, alignment, believed, same_scene, geometry_disagrees }
    }))
}

fn rank(mut found: Vec<Aligned>) -> Vec<Aligned> {
    // A camera may face the right way from behind a wall, so references that also look right come first.
    let standing = |found: &Aligned| (found.believed, found.matches.are_convincing());
    let best = found.iter().map(standing).max();
    found.retain(|found| Some(standing(found)) == best);

    let confidence = |found: &Aligned| mean(&found.alignment.confidence);
    let surest = found.iter().map(confidence).fold(0.0, f32::max);
    let overlap = |found: &Aligned| {
        let sure = found.believed && confidence(found) >= LEAST_RELATIVE_CONFIDENCE * surest;
        if sure { mean(&found.alignment.mask) } else { 0.0 }
    };
    let likeness = |found: &Aligned| mean(&found.matches.best());
    found.sort_by(|a, b| overlap(b).total_cmp(&overlap(a)).then_with(|| likeness(b).total_cmp(&likeness(a))));
    if !found.first().is_some_and(|first| first.believed) {
        found.truncate(1);
    }
    found
}
