//! Boxes around what is wrong in a query, from both of its maps, and the score of any box.

mod edges;
mod fill;
mod hollows;
mod query_map;
mod spots;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use self::edges::{Edges, MOST_REGIONS, area, intersection, union};
pub use self::query_map::QueryMap;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::stages::merit::merit;

/// A hollow that is above both of these is more likely what the reference does not show than a fault.
const DOUBTFUL_SCORE: f32 = 0.6;
const DOUBTFUL_FIDELITY: f32 = 0.8;
/// No more spots than this are worth joining into regions.
const MOST_SPOTS: usize = 32;
/// Boxes are joined only while the result covers less than one part in this many of the query.
const PARTS: usize = 8;

/// A box in the query's pixels, counted from its top left corner, and its score.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Region {
    /// The leftmost column.
    pub x: usize,
    /// The top row.
    pub y: usize,
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The mean of the quality map over the box, clamped to [0, 1].
    pub score: f32,
    /// The mean of the fidelity map over the box, if there is one.
    pub fidelity: Option<f32>,
}

impl Region {
    /// The lower of its score and its fidelity.
    pub fn merit(&self) -> f32 {
        merit(self.score, self.fidelity)
    }
}

#[derive(Clone, Copy)]
pub struct Maps<'a> {
    pub quality: &'a Map,
    pub fidelity: Option<&'a Map>,
}

impl<'a> Maps<'a> {
    pub fn of_quality(quality: &'a Map) -> Self {
        Maps { quality, fidelity: None }
    }

    /// The merit of each cell, on the finer grid.
    pub fn merit(self) -> Cow<'a, Map> {
        let Some(fidelity) = self.fidelity else { return Cow::Borrowed(self.quality) };
        let quality = self.quality.resized(fidelity.width(), fidelity.height());
        let cells = quality.values().iter().zip(fidelity.values());
        let merits = cells.map(|(&quality, &fidelity)| merit(quality, Some(fidelity)));
        Cow::Owned(Map::new(fidelity.width(), merits.collect()))
    }
}

/// The maps over one query.
pub struct QueryMaps<'a> {
    quality: QueryMap<'a>,
    fidelity: Option<QueryMap<'a>>,
}

impl<'a> QueryMaps<'a> {
    pub fn new(maps: Maps<'a>, ignore: Option<&IgnoreMask>, size: [usize; 2]) -> Self {
        let over_query = |map| QueryMap::new(map, ignore, size);
        QueryMaps { quality: over_query(maps.quality), fidelity: maps.fidelity.map(over_query) }
    }

    /// Scores boxes inside the query.
    pub fn scored(&self, boxes: &[Edges]) -> Vec<Region> {
        let fidelities = self.fidelity.as_ref().map(|map| map.pool(boxes));
        let region = |(index, score): (usize, f32)| {
            let ([x, y, right, bottom], fidelity) = (boxes[index], fidelities.as_ref().map(|all| all[index]));
            Region { x, y, width: right - x, height: bottom - y, score, fidelity }
        };
        self.quality.pool(boxes).into_iter().enumerate().map(region).collect()
    }

    /// The faulty parts, from the lowest merit up.
    pub fn regions(&self) -> Vec<Region> {
        let mut boxes = hollows::faults(&self.quality);
        if let Some(fidelity) = &self.fidelity {
            let is_doubtful = |own: &Region| own.score > DOUBTFUL_SCORE && own.fidelity > Some(DOUBTFUL_FIDELITY);
            boxes.retain(|&edges| !is_doubtful(&self.scored(&[edges])[0]));
            let largest = self.quality.size.iter().product::<usize>() / PARTS;
            let merits = Maps { quality: self.quality.map, fidelity: Some(fidelity.map) }.merit();
            let merits = QueryMap { map: &merits, kept: fidelity.kept.clone(), size: fidelity.size };
            for spot in spots::faults(&self.quality, &merits).into_iter().take(MOST_SPOTS) {
                add_spot(&mut boxes, spot, largest);
            }
            while boxes.len() > MOST_REGIONS && join_nearest(&mut boxes, largest) {}
            boxes.truncate(MOST_REGIONS);
        }
        let mut regions = self.scored(&boxes);
        regions.sort_by(|a, b| a.merit().total_cmp(&b.merit()));
        regions
    }
}

/// A spot that lies mostly within a box is the same fault, unless that box is too large to point at it.
fn add_spot(boxes: &mut Vec<Edges>, spot: Edges, largest: usize) {
    let is_same_fault = |known: &&mut Edges| {
        let (shared, sizes) = (area(intersection(**known, spot)), [area(**known), area(spot)]);
        let [smaller, larger] = [sizes[0].min(sizes[1]), sizes[0].max(sizes[1])];
        2 * shared > smaller && (area(union(**known, spot)) < largest || (smaller >= largest && 2 * shared > larger))
    };
    match boxes.iter_mut().find(is_same_fault) {
        Some(known) => *known = union(*known, spot),
        None => boxes.push(spot),
    }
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
