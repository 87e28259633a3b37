//! Boxes around what is wrong in a query, and the score of any box.

mod edges;
pub mod fill;
mod hollows;
mod query_map;
mod spots;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use self::edges::Edges;
pub use self::query_map::QueryMap;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::stages::merit::merit;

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

    /// The faulty parts, from the lowest merit up: by the refinement network's `faults`, or else by the quality map.
    pub fn regions(&self, faults: Option<&Map>) -> Vec<Region> {
        let boxes = match faults {
            Some(map) => spots::faults(&QueryMap { map, kept: self.quality.kept.clone(), size: self.quality.size }),
            None => hollows::faults(&self.quality),
        };
        let mut regions = self.scored(&boxes);
        regions.sort_by(|a, b| a.merit().total_cmp(&b.merit()));
        regions
    }
}
