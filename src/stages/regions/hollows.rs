//! Boxes around the hollows of a quality map.

use priqa_kernels::nms::Suppression;
use priqa_kernels::simd::Level;

use super::edges::{Edges, MOST_REGIONS};
use super::fill::{around, bounds, fill};
use super::query_map::QueryMap;

/// Boxes are proposed on a grid with this many cells a side.
const SIDE: usize = 32;
/// A box that scores below the first of these is always a fault, and one above the second never.
const FAULTY: [f32; 2] = [0.77, 0.95];
/// In between, it needs `1 - score > FACTOR * (1 - median) + MARGIN`.
/// A distant reference lowers and roughens the whole map, while a near one shows even mild faults.
const FACTOR: f32 = 4.0;
const MARGIN: f32 = 0.04;
/// A box grows over the cells below `(its worst cell + max(median, SOUND)) / 2`.
const SOUND: f32 = 0.85;
/// Fewer cells than two of the backbone's patches are noise.
const LEAST_CELLS: usize = 8;
const THINNING: Suppression = Suppression { limit: MOST_REGIONS, max_overlap: 0.2, min_score: None };

/// The faulty parts, worst first.
pub fn faults(quality: &QueryMap) -> Vec<Edges> {
    let (proposals, faulty) = proposals(quality);
    let boxes: Vec<_> = proposals.into_iter().map(|cells| quality.pixels_of(cells, SIDE)).collect();
    let corners: Vec<_> = boxes.iter().map(|edges| edges.map(|edge| edge as f32)).collect();
    let badness: Vec<_> = quality.pool(&boxes).into_iter().map(|score| -score).collect();
    let thinning = Suppression { min_score: Some(-faulty), ..THINNING };
    thinning.run(Level::chosen(), &corners, &badness).into_iter().map(|index| boxes[index]).collect()
}

/// Flood-fills from each local minimum, lowest first. Returns the bounds of each fill in cells, and the
/// score below which a box of this map is a fault.
fn proposals(quality: &QueryMap) -> (Vec<Edges>, f32) {
    let grid = quality.map.resized(SIDE, SIDE);
    let (values, mut taken) = (grid.values(), quality.left_out(SIDE));
    let mut seeds: Vec<usize> = (0..SIDE * SIDE).filter(|&cell| !taken[cell]).collect();
    let Some(middle) = seeds.len().checked_sub(1).map(|last| last / 2) else { return (vec![], 0.0) };
    let by_value = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]).then(a.cmp(b));
    let sound = values[*seeds.select_nth_unstable_by(middle, by_value).1].max(SOUND);
    let faulty = (1.0 - FACTOR * (1.0 - sound) - MARGIN).clamp(FAULTY[0], FAULTY[1]);
    // Only local minima seed a box.
    seeds.retain(|&cell| {
        values[cell] < faulty && around(cell, SIDE).all(|other| taken[other] || values[other] >= values[cell])
    });
    seeds.sort_unstable_by(by_value);

    let grown = |seed: usize| {
        let edge = (values[seed] + sound) / 2.0;
        let cells = fill(seed, SIDE, &mut taken, |cell| values[cell] < edge);
        (cells.len() >= LEAST_CELLS).then(|| bounds(&cells, SIDE))
    };
    (seeds.into_iter().filter_map(grown).collect(), faulty)
}
