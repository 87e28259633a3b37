//! Chooses poses that a viewer would take: between the photos, and a little beyond them.

use super::cloud::Splat;
use super::drawing::Style;
use super::photo::DepthSketch;
use crate::error::Result;
use crate::pixels::geometry::pose::{distance, plus};
use crate::pixels::geometry::{Camera, CameraModel};

/// Photos that look further apart than this angle have no view between them.
const WIDEST_SWING: f64 = 1.0;
/// One pose in this many steps aside from the photos' path, by their spacing, within these shares of the scene's depth.
const ASIDE_PERIOD: usize = 3;
const ASIDE: [f64; 2] = [0.04, 0.12];
/// Multiples of this spread evenly from 0 to 1, and around a circle.
const GOLDEN: f64 = 0.618_033_988_749_895;
/// A pose is inside the scene if its view is nearer than this share of its photo's.
const LEAST_DEPTH: f64 = 0.4;
const PROBE_SIDE: usize = 24;

/// How differently two cameras see a scene at `depth`, in radians.
pub fn separation(a: &Camera, b: &Camera, depth: f64) -> f64 {
    a.distance_to(b) / depth + a.swing_to(b)
}

/// The positions of up to `count` cameras, each the furthest from those before it.
pub fn spread_out(cameras: &[Camera], depth: f64, count: usize) -> Vec<usize> {
    let (mut chosen, mut gaps) = (vec![], vec![f64::INFINITY; cameras.len()]);
    while chosen.len() < count.min(cameras.len()) {
        let next = (0..gaps.len()).min_by(|&a, &b| gaps[b].total_cmp(&gaps[a])).unwrap_or(0);
        gaps.iter_mut().zip(cameras).for_each(|(gap, own)| *gap = gap.min(separation(own, &cameras[next], depth)));
        gaps[next] = -1.0;
        chosen.push(next);
    }
    chosen
}

/// A pose, and the photo's camera that it starts from.
pub struct Candidate {
    pub camera: Camera,
    pub anchor: Camera,
}

/// Any first few of them cover the scene. `photos` are upright pinholes.
pub fn candidates(photos: &[Camera], depth: f64, count: usize) -> Result<Vec<Candidate>> {
    let anchors = spread_out(photos, depth, count);
    let candidate = |number: usize| {
        let (anchor, lap) = (photos[anchors[number % anchors.len()]], number / anchors.len());
        let gap = |other: &Camera| separation(&anchor, other, depth);
        let mut near =
            Vec::from_iter(photos.iter().filter(|other| gap(other) > 1e-3 && anchor.swing_to(other) < WIDEST_SWING));
        near.sort_by(|a, b| gap(a).total_cmp(&gap(b)));
        let partner = near.get(lap % 2).or(near.first()).copied();
        let (other, turn) = (partner.unwrap_or(&anchor), (number as f64 * GOLDEN).fract());
        let between = |a, b| plus(a, 0.5 - 0.2 * turn, plus(b, -1.0, a));
        let [right, down, mut forward] = [0, 1, 2].map(|axis| between(anchor.axes()[axis], other.axes()[axis]));
        let mut centre = between(anchor.centre(), other.centre());
        if partner.is_none() || (number + lap) % ASIDE_PERIOD == ASIDE_PERIOD - 1 {
            let (sine, cosine) = (std::f64::consts::TAU * turn).sin_cos();
            let step = (anchor.distance_to(other) / depth).clamp(ASIDE[0], ASIDE[1]);
            let aside = plus(right.map(|along| step * cosine * along), step * sine, down);
            // It goes on looking at the same place.
            (centre, forward) = (plus(centre, depth, aside), plus(forward, -1.0, aside));
        }
        let camera =
            anchor.aimed(centre, forward, down).or_else(|_| anchor.aimed(centre, forward, anchor.axes()[1]))?;
        Ok(Candidate { camera, anchor })
    };
    (0..count).map(candidate).collect()
}

impl Candidate {
    /// Whether it can be reached from its photo without passing through the splat, and stands clear of that.
    pub fn is_free(&self, splat: &Splat, style: Style) -> Result<bool> {
        let depth_from = |camera: &Camera| -> Result<f64> {
            let small = camera.shrunk_to(PROBE_SIDE)?;
            let drawn =
                splat.seen_by(&small, style.shrunk(&self.anchor, &small), |sorted| sorted.draw(0..small.height(), &[]));
            Ok(DepthSketch::new(&small, &drawn, |pixel| splat.depth_of(pixel))?.median)
        };
        let (from, to) = (self.anchor.centre(), self.camera.centre());
        let narrow = Camera::new(CameraModel::SimplePinhole, 3, 3, &[30.0, 1.5, 1.5])?;
        // A pose that only turns has no path.
        let path = self.anchor.axes().into_iter().find_map(|down| narrow.aimed(from, plus(to, -1.0, from), down).ok());
        let wall = path.as_ref().map(depth_from).transpose()?.filter(|&depth| depth > 0.0);
        let is_blocked = wall.is_some_and(|wall| wall < 1.1 * distance(from, to));
        Ok(!is_blocked && depth_from(&self.camera)? >= LEAST_DEPTH * depth_from(&self.anchor)?)
    }
}

/// The positions of up to `count` of the `views` from which a photo would help most: those that are bad, and far from
/// the `photos` and from each other. Each view has a camera and a merit.
pub fn most_wanted(views: &[(Camera, f64)], photos: &[Camera], depth: f64, count: usize) -> Vec<usize> {
    let gap = |view: &Camera, others: &[Camera]| {
        others.iter().map(|own| separation(view, own, depth)).fold(f64::MAX, f64::min)
    };
    let (mut chosen, mut gaps) = (vec![], Vec::from_iter(views.iter().map(|(view, _)| gap(view, photos))));
    while chosen.len() < count.min(views.len()) {
        let want = |at: usize| (1.0 - views[at].1) * gaps[at];
        let rest = (0..views.len()).filter(|at| !chosen.contains(at));
        let Some(next) = rest.min_by(|&a, &b| want(b).total_cmp(&want(a))) else { break };
        gaps.iter_mut().zip(views).for_each(|(own, (view, _))| *own = own.min(gap(view, &[views[next].0])));
        chosen.push(next);
    }
    chosen
}
