//! Chooses a query's references by the cameras. Only the references speak in that, so rivals get the same ones.

use std::sync::Arc;

use priqa_kernels::parallel;

use super::references::Reference;
use crate::pixels::geometry::Camera;
use crate::stages::align::Matches;
use crate::stages::correspondences::MOST_REFERENCES;
use crate::stages::vantage::{self, Parallax};

/// The scene's depth is measured between the nearest reference and this many others.
const PARTNERS: usize = 2;

pub(super) struct Choice {
    /// Positions among the references.
    pub chosen: Vec<usize>,
    pub presumed_depth: f64,
    /// The scene's inverse depth, unless there is but one reference.
    pub measured_depth: Option<f64>,
}

/// `None` if too few of the `allowed` references have cameras, or none of them sees the view.
pub(super) fn choose(
    camera: &Camera,
    references: &[Arc<Reference>],
    allowed: &[usize],
    threads: usize,
) -> Option<Choice> {
    let with_camera = allowed.iter().filter_map(|&index| Some((index, references[index].camera.as_ref()?)));
    let (posed, cameras): (Vec<_>, Vec<_>) = with_camera.unzip();
    if posed.len() < allowed.len().min(MOST_REFERENCES) {
        return None;
    }
    let presumed_depth = vantage::presumed_depth(camera, &cameras);
    let nearest = vantage::by_nearness(camera, &cameras, presumed_depth);
    let (&anchor, others) = nearest.split_first()?;
    let features = |place: usize| Some(&references[posed[place]].embedding.as_ref()?.features);
    let aligned = parallel::map(&others[..others.len().min(PARTNERS)], threads, |&other| {
        Some((cameras[other], Matches::new(features(anchor)?, features(other)?, 1).align()))
    });
    let parallax =
        Parallax::new(cameras[anchor], aligned.iter().flatten().map(|(other, alignment)| (*other, alignment)));
    let measured_depth = (!others.is_empty()).then(|| parallax.median(presumed_depth));
    let places = match posed.len() <= MOST_REFERENCES {
        true => nearest,
        false => vantage::choose(camera, &cameras, measured_depth?),
    };
    let chosen = Vec::from_iter(places.into_iter().map(|place| posed[place]));
    (!chosen.is_empty()).then_some(Choice { chosen, presumed_depth, measured_depth })
}
