//! Boxes around spots that are much worse than the rest of the query, however small they are.

use priqa_kernels::raster::{Cpu, Lattice, Raster};
use priqa_kernels::simd::Level;

use super::edges::Edges;
use super::fill::{bounds, fill};
use super::query_map::QueryMap;

/// Spots are sought on a grid with this many cells a side.
const SIDE: usize = 128;
/// A cell is faulty if its loss, `1 - merit`, is over `FACTOR * the ninth decile of the losses + MARGIN`.
const FACTOR: f32 = 1.5;
const MARGIN: f32 = 0.05;
/// A fault over a tenth of the query lifts that decile, so a loss over `WIDE_FACTOR * the median + WIDE_MARGIN` is faulty too.
const WIDE_FACTOR: f32 = 4.0;
const WIDE_MARGIN: f32 = 0.35;
/// A spot of faulty cells is a fault if its mass, the sum of `(loss - bound)^3`, reaches this.
const LEAST_MASS: f32 = 0.35;
/// Sound images get more false spots from a distant reference, which shows as a lower median quality. So the mass must
/// grow with `(1 - median) / NEAR_LOSS`, up to `MOST_DOUBT`.
const NEAR_LOSS: f32 = 0.03;
const MOST_DOUBT: f32 = 3.0;
/// In an image with fewer pixels than this, a cell holds less evidence, so the mass grows in proportion, up
/// to `MOST_SMALLNESS`.
const FULL_PIXELS: f32 = 600_000.0;
const MOST_SMALLNESS: f32 = 3.5;

/// The quantile of the cells that count, if any does.
fn quantile(values: &[f32], left_out: &[bool], share: f32) -> Option<f32> {
    let mut counted: Vec<f32> =
        values.iter().zip(left_out).filter(|(_, out)| !**out).map(|(&value, _)| value).collect();
    let place = (counted.len().checked_sub(1)? as f32 * share) as usize;
    Some(*counted.select_nth_unstable_by(place, f32::total_cmp).1)
}

/// The spots, the heaviest first.
pub fn faults(quality: &QueryMap, merit: &QueryMap) -> Vec<Edges> {
    let mut taken = merit.left_out(SIDE);
    let [qualities, merits] = [quality, merit].map(|own| own.map.resized(SIDE, SIDE));
    let Some(median) = quantile(qualities.values(), &taken, 0.5) else { return vec![] };
    let losses = merits.values().iter().map(|merit| 1.0 - merit);
    let losses = Raster::new(Lattice::new(SIDE, SIDE), losses).smoothed(Cpu { level: Level::chosen(), threads: 1 });
    let losses = losses.values();
    let [decile, middle] = [0.9, 0.5].map(|share| quantile(losses, &taken, share).unwrap_or(1.0));
    let bound = (FACTOR * decile + MARGIN).min(WIDE_FACTOR * middle + WIDE_MARGIN);
    let smallness = FULL_PIXELS / (merit.size[0] as f32 * merit.size[1] as f32);
    let least_mass =
        LEAST_MASS * ((1.0 - median) / NEAR_LOSS).clamp(1.0, MOST_DOUBT) * smallness.clamp(1.0, MOST_SMALLNESS);

    let is_faulty = |cell: usize| losses[cell] > bound;
    let spot = |seed: usize| {
        let cells = fill(seed, SIDE, &mut taken, is_faulty);
        let mass: f32 = cells.iter().map(|&cell| (losses[cell] - bound).powi(3)).sum();
        (mass >= least_mass).then(|| (mass, merit.pixels_of(bounds(&cells, SIDE), SIDE)))
    };
    let mut spots: Vec<_> = (0..SIDE * SIDE).filter(|&cell| is_faulty(cell)).filter_map(spot).collect();
    spots.sort_by(|a, b| b.0.total_cmp(&a.0));
    spots.into_iter().map(|(_, edges)| edges).collect()
}
