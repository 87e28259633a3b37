//! Boxes around the cells that the refinement network calls faults.

use super::edges::{Edges, MOST_REGIONS, area, intersection, union};
use super::fill::{bounds, fill};
use super::query_map::QueryMap;

/// A spot is a fault if its logits sum to this. Training sets the logits' bias by the same rule.
const LEAST_MASS: f32 = 8.0;
/// In an image with fewer pixels, a cell holds less evidence, so the mass grows in proportion, up to `MOST_SMALLNESS`.
const FULL_PIXELS: f32 = 600_000.0;
const MOST_SMALLNESS: f32 = 4.0;
/// A fault's logits fade out beyond it, so its box holds only those above this share of their mean.
const CORE: f32 = 0.7;
/// No more spots than this are worth joining into regions.
const MOST_SPOTS: usize = 32;
/// Boxes are joined only while the result covers less than one part in this many of the query.
const PARTS: usize = 8;

/// `logits` is square.
pub fn faults(logits: &QueryMap) -> Vec<Edges> {
    let (values, side) = (logits.map.values(), logits.map.width());
    let (mut taken, is_faulty) = (logits.left_out(side), |cell: usize| values[cell] > 0.0);
    let smallness = (FULL_PIXELS / (logits.size[0] as f32 * logits.size[1] as f32)).clamp(1.0, MOST_SMALLNESS);
    let spot = |seed: usize| {
        let mut cells = fill(seed, side, &mut taken, is_faulty);
        let mass: f32 = cells.iter().map(|&cell| values[cell]).sum();
        let edge = CORE * mass / cells.len() as f32;
        cells.retain(|&cell| values[cell] >= edge);
        (mass >= LEAST_MASS * smallness).then(|| (mass, logits.pixels_of(bounds(&cells, side), side)))
    };
    let mut spots: Vec<_> = (0..values.len()).filter(|&cell| is_faulty(cell)).filter_map(spot).collect();
    spots.sort_by(|a, b| b.0.total_cmp(&a.0));

    let (mut boxes, largest) = (vec![], logits.size[0] * logits.size[1] / PARTS);
    for (_, spot) in spots.into_iter().take(MOST_SPOTS) {
        // A box that is too large to point at a spot does not stand for it.
        let holds = |&known: &Edges| area(known) < largest && 2 * area(intersection(known, spot)) > area(spot);
        match boxes.iter_mut().find(|known| holds(known)) {
            Some(known) => *known = union(*known, spot),
            None => boxes.push(spot),
        }
    }
    while boxes.len() > MOST_REGIONS && join_nearest(&mut boxes, largest) {}
    boxes.truncate(MOST_REGIONS);
    boxes
}

/// Joins the two boxes whose union adds the least area, of those whose union is under `largest`. Says if there are any.
fn join_nearest(boxes: &mut Vec<Edges>, largest: usize) -> bool {
    let couples = (0..boxes.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let joined = |&(first, second): &(usize, usize)| area(union(boxes[first], boxes[second]));
    let added = |couple: &(usize, usize)| joined(couple).saturating_sub(area(boxes[couple.0]) + area(boxes[couple.1]));
    let Some((first, second)) = couples.filter(|couple| joined(couple) < largest).min_by_key(added) else {
        return false;
    };
    let other = boxes.remove(second);
    boxes[first] = union(boxes[first], other);
    true
}
