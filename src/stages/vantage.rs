//! What the cameras say before any depth is known: which references see what a query does, and roughly where.
//! Depths are inverse, and along the rays.

use std::array::from_fn;

use priqa_kernels::raster::{Cpu, Lattice, Raster};
use priqa_kernels::simd::Level;

use crate::pixels::geometry::{Camera, Ray};
use crate::stages::align::{Alignment, CELLS, SIDE};
use crate::stages::correspondences::MOST_REFERENCES;
use crate::stages::flow::Grid;

/// Points along each side of the query by which references are chosen.
const PROBES: usize = 6;
/// A point's worth to each further reference that sees it.
const DIMINISHING: f64 = 0.5;
/// References nearer than this share of the depth are about equally good.
const NEAR: f64 = 0.03;
/// So many references suffice, if they stand within this share of the depth and no other sees a point that they miss.
/// With two, twice as many true photos get a region. From further away, a fourth finds more wrong poses.
const ENOUGH: usize = 3;
const CLOSE_ENOUGH: f64 = 0.5;
/// Until it is measured, the scene lies this many times as far away as the nearest references. It may then turn out up
/// to `DEPTH_RANGE` times nearer or further.
const TYPICAL_DEPTH: f64 = 3.0;
const DEPTH_RANGE: f64 = 20.0;
/// A match counts half at this distance from its epipolar line, as a share of the longer side.
const STRAYING: f64 = 0.02;
/// The scene's depth counts in each cell as much as this share of the mean cell's matches.
const PRIOR: f64 = 0.15;
/// A grid spans the reference from -1 to 1, and is held within this.
const FAR: f32 = 3.0;

fn rays(camera: &Camera, side: usize) -> Vec<Option<Ray>> {
    Lattice::new(side, side).positions().map(|position| camera.ray(position.map(f64::from))).collect()
}

/// The inverse depth that the spacing of the cameras suggests. It is 0 if they all stand in one place.
pub fn presumed_depth(camera: &Camera, references: &[&Camera]) -> f64 {
    let mut distances = Vec::from_iter(references.iter().map(|other| camera.distance_to(other)));
    distances.retain(|distance| distance.is_normal());
    distances.sort_by(f64::total_cmp);
    distances.iter().take(MOST_REFERENCES).next_back().map_or(0.0, |distance| (TYPICAL_DEPTH * distance).recip())
}

/// The positions of all references, from those that stand and look most as `camera` does.
pub fn by_nearness(camera: &Camera, references: &[&Camera], inverse_depth: f64) -> Vec<usize> {
    let cost = |other: &&Camera| camera.distance_to(other) * inverse_depth + camera.swing_to(other);
    let (costs, mut order) = (Vec::from_iter(references.iter().map(cost)), Vec::from_iter(0..references.len()));
    order.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    order
}

/// The positions of the references that see the view from nearest by, and together see most of it.
pub fn choose(camera: &Camera, references: &[&Camera], inverse_depth: f64) -> Vec<usize> {
    let probes = rays(camera, PROBES);
    let sees = |other: &Camera, ray: &Option<Ray>| {
        let place = ray.and_then(|ray| other.place_on(&ray, inverse_depth));
        place.is_some_and(|place| place.iter().all(|along| (0.0..=1.0).contains(along)))
    };
    let seen = references.iter().map(|other| Vec::from_iter((0..probes.len()).filter(|&at| sees(other, &probes[at]))));
    let mut rest = Vec::from_iter(seen.enumerate().filter(|(_, seen)| !seen.is_empty()));
    let (mut chosen, mut worths) = (vec![], vec![1.0; probes.len()]);
    let parallax = |index: &usize| camera.distance_to(references[*index]) * inverse_depth;
    while chosen.len() < MOST_REFERENCES {
        if chosen.len() >= ENOUGH && chosen.iter().all(|index| parallax(index) < CLOSE_ENOUGH) {
            rest.retain(|(_, seen)| seen.iter().any(|&at| worths[at] == 1.0));
        }
        let worth = |(index, seen): &(usize, Vec<usize>)| {
            seen.iter().map(|&at| worths[at]).sum::<f64>() / (NEAR + parallax(index))
        };
        let Some((best, _)) = rest.iter().map(worth).enumerate().min_by(|a, b| b.1.total_cmp(&a.1)) else { break };
        let (index, seen) = rest.remove(best);
        seen.into_iter().for_each(|at| worths[at] *= DIMINISHING);
        chosen.push(index);
    }
    chosen
}

/// How far away each cell of an image is, by its alignments with others.
pub struct Parallax {
    rays: Vec<Option<Ray>>,
    /// For each cell, the sums of [`Ray::parallax`].
    terms: [[f64; 2]; CELLS],
}

impl Parallax {
    pub fn new<'a>(camera: &Camera, others: impl Iterator<Item = (&'a Camera, &'a Alignment)>) -> Parallax {
        let (rays, mut terms) = (rays(camera, SIDE), [[0.0; 2]; CELLS]);
        for (other, Alignment { grid, mask, confidence }) in others {
            for (cell, [sum, total]) in terms.iter_mut().enumerate() {
                let theirs = other.ray(grid[cell].map(|along| 0.5 * (f64::from(along) + 1.0)));
                let Some((own, theirs)) = rays[cell].zip(theirs) else { continue };
                let straying = own.miss(&[theirs]) * camera.relative_focal_length() / STRAYING;
                let trust = f64::from(mask[cell] * confidence[cell]) / (1.0 + straying * straying);
                let [depth, weight] = own.parallax(&theirs);
                (*sum, *total) = (*sum + trust * depth, *total + trust * weight);
            }
        }
        Parallax { rays, terms }
    }

    /// The weighted median of the inverse depths, held near the `presumed` one.
    pub fn median(&self, presumed: f64) -> f64 {
        let known = self.terms.iter().filter(|[sum, weight]| weight.is_normal() && sum.is_finite());
        let mut depths = Vec::from_iter(known.map(|[sum, weight]| (sum / weight, *weight)));
        depths.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut rest = 0.5 * depths.iter().map(|(_, weight)| weight).sum::<f64>();
        let middle = depths.iter().find(|(_, weight)| {
            rest -= weight;
            rest <= 0.0
        });
        middle.map_or(presumed, |(depth, _)| depth.max(presumed / DEPTH_RANGE).min(presumed * DEPTH_RANGE))
    }

    /// Each cell's inverse depth. Where the alignments say little, it is the scene's.
    pub fn depths(&self, scene: f64) -> [f64; CELLS] {
        let mean_weight = self.terms.iter().map(|[_, weight]| weight).sum::<f64>() / CELLS as f64;
        if !(mean_weight * scene).is_normal() {
            return [scene; CELLS];
        }
        // In these units the sums fit `f32`, whatever the cameras' unit.
        let [sums, weights] = [(0, mean_weight * scene), (1, mean_weight)].map(|(term, unit)| {
            let plane = Raster::new(Lattice::new(SIDE, SIDE), self.terms.map(|terms| (terms[term] / unit) as f32));
            plane.smoothed(Cpu { level: Level::chosen(), threads: 1 })
        });
        let ratio =
            |cell: usize| (f64::from(sums.values()[cell]) + PRIOR) / (f64::from(weights.values()[cell]) + PRIOR);
        from_fn(|cell| scene * ratio(cell).clamp(0.0, 4.0))
    }

    /// Where the cells lie in `other` at these inverse depths. One that is behind it keeps its place in `fallback`.
    pub fn grid(&self, other: &Camera, depths: &[f64; CELLS], fallback: &Grid) -> Grid {
        from_fn(|cell| match self.rays[cell].and_then(|ray| other.place_on(&ray, depths[cell])) {
            Some(place) => place.map(|along| (2.0 * along as f32 - 1.0).clamp(-FAR, FAR)),
            None => fallback[cell],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::geometry::CameraModel;

    fn camera(x: f64, looks_back: bool) -> Camera {
        let (turn, shift) = if looks_back { ([0.0, 0.0, 1.0, 0.0], x) } else { ([1.0, 0.0, 0.0, 0.0], -x) };
        let lens = Camera::new(CameraModel::SimplePinhole, 100, 100, &[100.0, 50.0, 50.0]).unwrap();
        lens.with_pose(turn, [shift, 0.0, 0.0]).unwrap()
    }

    /// For a camera at 0, and a scene at a distance of 1.
    fn chosen(places: &[(f64, bool)]) -> Vec<usize> {
        let cameras = Vec::from_iter(places.iter().map(|&(x, looks_back)| camera(x, looks_back)));
        let mut chosen = choose(&camera(0.0, false), &Vec::from_iter(&cameras), 1.0);
        chosen.sort_unstable();
        chosen
    }

    #[test]
    fn near_references_on_both_sides_are_chosen_and_none_that_looks_away() {
        let places =
            [(0.01, true), (5.0, false), (0.3, false), (0.31, false), (0.32, false), (0.33, false), (-0.4, false)];
        assert_eq!(chosen(&places), [2, 3, 6]);
        assert!(chosen(&places[..2]).is_empty());
    }

    #[test]
    fn a_fourth_reference_is_taken_only_if_three_are_far_or_miss_a_part() {
        let chosen = |places: [f64; 5]| chosen(&places.map(|x| (x, false)));
        assert_eq!(chosen([0.1, 0.11, -0.12, -0.13, 0.2]), [0, 1, 2]);
        assert_eq!(chosen([0.6, 0.61, -0.62, -0.63, 0.7]), [0, 1, 2, 3]);
        assert_eq!(chosen([0.1, 0.101, 0.102, 0.103, -0.7]), [0, 1, 2, 4]);
    }

    #[test]
    fn one_alignment_gives_the_depth_and_so_the_grid_in_another_reference_in_any_unit() {
        for unit in [1e-6, 1.0, 1e6] {
            let [own, aligned, other] = [0.0, 0.2, -0.4].map(|x| camera(x * unit, false));
            let shifted = |by: f32| Alignment::unmoved_grid().map(|[x, y]| [x + by, y]);
            // The scene is a wall at a depth of 2.
            let alignment = Alignment { grid: shifted(-0.2), mask: [1.0; CELLS], confidence: [1.0; CELLS] };
            let parallax = Parallax::new(&own, [(&aligned, &alignment)].into_iter());
            let scene = parallax.median(presumed_depth(&own, &[&aligned, &other]));
            assert!((0.44..0.5).contains(&(scene * unit)), "{scene}");
            let grid = parallax.grid(&other, &parallax.depths(scene), &alignment.grid);
            assert!(grid.iter().zip(shifted(0.4)).all(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]) < 0.02), "{grid:?}");
        }
    }
}
