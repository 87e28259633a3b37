//! Chooses a query's references by the cameras. Only the references speak in that, so rivals get the same ones.

use std::sync::Arc;

use priqa_kernels::parallel;

use super::references::{Candidate, Reference, prepared};
use crate::error::Result;
use crate::pixels::geometry::Camera;
use crate::stages::align::{Alignment, Matches};
use crate::stages::correspondences::MOST_REFERENCES;
use crate::stages::vantage::{self, Parallax};

/// The scene's depth is measured between the nearest reference and this many others.
const PARTNERS: usize = 2;

pub(super) struct Choice {
    /// Positions among the references.
    pub chosen: Vec<usize>,
    /// The other references with cameras, from the nearest on.
    pub passed_over: Vec<usize>,
    pub presumed_depth: f64,
    /// The scene's inverse depth, unless there is but one reference.
    pub measured_depth: Option<f64>,
}

/// Of `reference`, which is the `candidate`'s, with another.
fn alignment(candidate: &Candidate, reference: &Reference, other: &Reference) -> Arc<Alignment> {
    if let Some((_, known)) = candidate.alignments.lock().iter().find(|(id, _)| *id == other.id) {
        return known.clone();
    }
    let alignment = Arc::new(Matches::new(&reference.embedding().features, &other.embedding().features, 1).align());
    let mut known = candidate.alignments.lock();
    known.push_front((other.id, alignment.clone()));
    known.truncate(2 * PARTNERS);
    alignment
}

/// `None` if too few of the `allowed` references have cameras, or none of them sees the view.
pub(super) fn choose(
    camera: &Camera,
    references: &[Arc<Candidate>],
    allowed: &[usize],
    threads: usize,
) -> Result<Option<Choice>> {
    let with_camera = allowed.iter().filter_map(|&index| Some((index, references[index].camera.as_ref()?)));
    let (posed, cameras): (Vec<_>, Vec<_>) = with_camera.unzip();
    if posed.len() < allowed.len().min(MOST_REFERENCES) {
        return Ok(None);
    }
    let presumed_depth = vantage::presumed_depth(camera, &cameras);
    let nearest = vantage::by_nearness(camera, &cameras, presumed_depth);
    let Some((&anchor, others)) = nearest.split_first() else { return Ok(None) };
    let measuring = Vec::from_iter(nearest.iter().take(1 + PARTNERS).map(|&place| posed[place]));
    let measuring = prepared(references, &measuring)?;
    let aligned =
        parallel::map(&measuring[1..], threads, |other| alignment(&references[posed[anchor]], measuring[0], other));
    let aligned = others.iter().map(|&other| cameras[other]).zip(aligned.iter().map(Arc::as_ref));
    let parallax = Parallax::new(cameras[anchor], aligned);
    let measured_depth = (!others.is_empty()).then(|| parallax.median(presumed_depth));
    let places = match measured_depth.filter(|_| posed.len() > MOST_REFERENCES) {
        Some(depth) => vantage::choose(camera, &cameras, depth),
        None => nearest.clone(),
    };
    let passed_over = nearest.iter().filter(|place| !places.contains(place)).map(|&place| posed[place]).collect();
    let chosen = Vec::from_iter(places.into_iter().map(|place| posed[place]));
    Ok((!chosen.is_empty()).then_some(Choice { chosen, passed_over, presumed_depth, measured_depth }))
}
