//! Aligns a query with its most useful references.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use priqa_kernels::parallel;

use super::embedding::Embedding;
use super::posed::{self, Choice};
use super::query::Query;
use super::references::{Candidate, Reference, prepared};
use super::reprojection::Reprojection;
use super::shortlist::shortlist;
use crate::error::Result;
use crate::pixels::geometry::Camera;
use crate::runtime::network::threads;
use crate::stages::align::scene::{PLAINLY_ANOTHER, scene_cues, scene_logit};
use crate::stages::align::{Alignment, CELLS, Matches, Plane};
use crate::stages::flow::Grid;
use crate::stages::likeness::Sketch;
use crate::stages::partial::Partial;
use crate::stages::vantage::Parallax;

/// An alignment's overlap counts only if `confidence >= LEAST_RELATIVE_CONFIDENCE * the highest confidence`.
const LEAST_RELATIVE_CONFIDENCE: f32 = 0.5;
/// With cameras, a smaller share of the query inside the references' view is no overlap.
const LEAST_OVERLAP: f32 = 0.02;
/// Features overrule the cameras' choice only with this much more strength. A blurred render is like any blurred photo.
const CLEAR_LEAD: f32 = 0.1;
/// They look through up to this many references. Of more, through the next nearest and those whose edges are most alike.
const FEW_REFERENCES: usize = 24;
const SECOND_CHOICES: usize = 3;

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
    /// Whether it is among the most believable, which alone make the quality map.
    pub is_trusted: bool,
    /// Above 0 if the images look like one scene. A badly damaged render does, although its alignment is not believed.
    pub scene_logit: f32,
    /// Where the cameras put the cells, if they chose this reference and there is no depth.
    pub by_cameras: Option<Grid>,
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
    pub(super) fn of_alignment(query: &Query, found: &[Aligned], partial: &Partial) -> Overlap {
        let best = &found[0];
        let share = match query.partial {
            Some(_) => Overlap::of_own_partial(partial).share,
            None => shows_the_scene(query, found).then(|| partial.mask.mean()),
        };
        Overlap { reference: best.index, share, geometry_disagrees: best.geometry_disagrees }
    }

    /// The share that the cameras put in view, or else that without what the alignments only extrapolate.
    pub(super) fn clearly_found(self, found: &[Aligned]) -> Overlap {
        let in_any = |cell| trusted(found).iter().map(|found| found.alignment.found(cell)).fold(0.0, f32::max);
        let clear = || mean(&std::array::from_fn(in_any)).max(share_in_view(found));
        Overlap { share: self.share.map(|_| clear()), ..self }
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

/// The share of the query that the cameras alone put in any reference.
fn share_in_view(found: &[Aligned]) -> f32 {
    let grids = found.iter().filter_map(|found| found.by_cameras.as_ref());
    mean(&std::array::from_fn(|cell| grids.clone().any(|grid| grid[cell].iter().all(|at| at.abs() <= 1.0)).into()))
}

/// Where the cameras overlap, a ruined render is still a view of the scene.
fn shows_the_scene(query: &Query, found: &[Aligned]) -> bool {
    if query.depth.is_some() {
        return found[0].believed;
    }
    let is_related = found.iter().any(|found| found.scene_logit > PLAINLY_ANOTHER);
    found[0].scene_logit > 0.0 || (is_related && share_in_view(found) >= LEAST_OVERLAP)
}

pub(super) fn trusted<'a, 'b>(found: &'b [Aligned<'a>]) -> &'b [Aligned<'a>] {
    &found[..found.partition_point(|found| found.is_trusted)]
}

/// The reference that overlaps most, and after it the others that are worth comparing the query with.
/// There is at least one reference that is not the query's own, and each has an embedding.
pub(super) fn search<'a>(
    query: &Query,
    embedding: &Embedding,
    geometry: Option<&Reprojection>,
    references: &'a [Arc<Candidate>],
) -> Result<Vec<Aligned<'a>>> {
    let threads = threads::available();
    let allowed: Vec<_> = (0..references.len()).filter(|index| !query.own_places.contains(index)).collect();
    let align_with = |chosen: &[usize]| -> Result<_> {
        let chosen = Vec::from_iter(chosen.iter().copied().zip(prepared(references, chosen)?));
        Ok(rank(parallel::map(&chosen, threads, |&reference| {
            align(embedding, reference, geometry, threads.div_ceil(chosen.len()))
        })))
    };
    let by_features = |among: &[usize]| {
        let summaries =
            Vec::from_iter(prepared(references, among)?.into_iter().map(|own| &own.embedding().summary[..]));
        let places = shortlist(&embedding.summary, &summaries, threads);
        let mut found = align_with(&Vec::from_iter(places.into_iter().map(|place| among[place])))?;
        found.retain(|found| found.is_trusted);
        Ok(found)
    };
    let choice = query.camera.map(|camera| posed::choose(&camera, references, &allowed, threads)).transpose()?;
    let Some((camera, choice)) = query.camera.zip(choice.flatten()) else { return by_features(&allowed) };
    let mut found = align_with(&choice.chosen)?;
    // A wall may stand between near cameras, and a query with a wrong pose shows another place.
    let strength = found.iter().map(|found| found.matches.strength()).fold(0.0, f32::max);
    if !found[0].matches.are_convincing() && allowed.len() > found.len() {
        let elsewhere = by_features(&second_choices(embedding, references, allowed, &choice))?;
        let Aligned { believed, matches, .. } = &elsewhere[0];
        if *believed && matches.are_convincing() && matches.strength() > strength + CLEAR_LEAD {
            return Ok(elsewhere);
        }
    }
    if geometry.is_none() {
        place_by_cameras(&camera, &choice, &mut found);
    }
    Ok(found)
}

/// Each costs a run of the backbone, unless another query has needed it.
fn second_choices(
    query: &Embedding,
    references: &[Arc<Candidate>],
    allowed: Vec<usize>,
    choice: &Choice,
) -> Vec<usize> {
    if allowed.len() <= FEW_REFERENCES {
        return allowed;
    }
    let sketch = Sketch::new(query.thumbnail.frame(), None);
    let mut alike =
        Vec::from_iter(allowed.into_iter().map(|index| (sketch.resemblance(&references[index].sketch), index)));
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let alike = alike.into_iter().map(|(_, index)| index).take(SECOND_CHOICES);
    BTreeSet::from_iter(choice.passed_over.iter().copied().take(SECOND_CHOICES).chain(alike)).into_iter().collect()
}

fn align<'a>(
    query: &Embedding,
    (index, reference): (usize, &'a Reference),
    geometry: Option<&Reprojection>,
    threads: usize,
) -> Aligned<'a> {
    let embedding = reference.embedding();
    let mut matches = Matches::new(&query.features, &embedding.features, threads);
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
    let scene_logit = scene_logit(scene_cues(&matches.best(), &query.looks, &embedding.looks));
    let (is_trusted, by_cameras) = (false, None);
    Aligned {
        index,
        reference,
        embedding,
        matches,
        alignment,
        believed,
        is_trusted,
        scene_logit,
        by_cameras,
        geometry_disagrees,
    }
}

/// All alignments together give each cell one depth, and the cameras then give its place in each reference.
fn place_by_cameras(camera: &Camera, choice: &Choice, found: &mut [Aligned]) {
    let posed = found.iter().filter_map(|found| Some((found.reference.camera.as_ref()?, &found.alignment)));
    let parallax = Parallax::new(camera, posed);
    let depths = parallax.depths(choice.measured_depth.unwrap_or_else(|| parallax.median(choice.presumed_depth)));
    for found in found {
        found.by_cameras = found.reference.camera.map(|other| parallax.grid(&other, &depths, &found.alignment.grid));
    }
}

/// Orders them from the most useful, and marks those that are trusted.
fn rank(mut found: Vec<Aligned>) -> Vec<Aligned> {
    // A camera may face the right way from behind a wall, so references that also look right come first.
    let standing = |found: &Aligned| (found.believed, found.matches.are_convincing());
    let best = found.iter().map(standing).max();
    found.iter_mut().for_each(|found| found.is_trusted = Some(standing(found)) == best);

    let confidence = |found: &Aligned| mean(&found.alignment.confidence);
    let surest = found.iter().filter(|found| found.is_trusted).map(confidence).fold(0.0, f32::max);
    let overlap = |found: &Aligned| {
        let sure = found.believed && confidence(found) >= LEAST_RELATIVE_CONFIDENCE * surest;
        if sure { mean(&found.alignment.mask) } else { 0.0 }
    };
    let likeness = |found: &Aligned| mean(&found.matches.best());
    let standing = |found: &Aligned| (found.is_trusted, overlap(found), likeness(found));
    found.sort_by(|a, b| standing(b).partial_cmp(&standing(a)).unwrap_or(Ordering::Equal));
    if !found[0].believed {
        found[1..].iter_mut().for_each(|found| found.is_trusted = false);
    }
    found
}
