//! Boxes around the spots of a fidelity map that are much worse than the rest of it.

use super::edges::Edges;
use super::fill::{bounds, fill};
use super::query_map::QueryMap;

/// Spots are sought on a grid with this many cells a side.
const SIDE: usize = 128;
/// A cell is faulty if its loss, `1 - fidelity`, is over `FACTOR * the median loss + MARGIN`.
const FACTOR: f32 = 2.0;
const MARGIN: f32 = 0.1;
/// A spot of faulty cells is a fault if their losses beyond that bound add up to this.
const LEAST_MASS: f32 = 1.5;

/// The spots, the heaviest first.
pub fn faults(fidelity: &QueryMap) -> Vec<Edges> {
    let losses: Vec<f32> = fidelity.map.resized(SIDE, SIDE).values().iter().map(|value| 1.0 - value).collect();
    let mut taken = fidelity.left_out(SIDE);
    let mut counted: Vec<f32> = (0..SIDE * SIDE).filter(|&cell| !taken[cell]).map(|cell| losses[cell]).collect();
    let Some(middle) = counted.len().checked_sub(1).map(|last| last / 2) else { return vec![] };
    let bound = FACTOR * *counted.select_nth_unstable_by(middle, f32::total_cmp).1 + MARGIN;

    let is_faulty = |cell: usize| losses[cell] > bound;
    let spot = |seed: usize| {
        let cells = fill(seed, SIDE, &mut taken, is_faulty);
        let mass: f32 = cells.iter().map(|&cell| losses[cell] - bound).sum();
        (mass >= LEAST_MASS).then(|| (mass, fidelity.pixels_of(bounds(&cells, SIDE), SIDE)))
    };
    let mut spots: Vec<_> = (0..SIDE * SIDE).filter(|&cell| is_faulty(cell)).filter_map(spot).collect();
    spots.sort_by(|a, b| b.0.total_cmp(&a.0));
    spots.into_iter().map(|(_, edges)| edges).collect()
}
