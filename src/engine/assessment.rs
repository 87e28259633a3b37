//! What a scorer finds.

use crate::pixels::map::Map;
use crate::stages::partial::Partial;

/// Whether a query could be judged against its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The two images show the same scene.
    Ok,
    /// They do not, or too little of it. There are still maps and a score, but do not trust them.
    NoOverlap,
}

impl Status {
    /// `ok` or `no_overlap`.
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::NoOverlap => "no_overlap",
        }
    }
}

/// The result for one query. Every number in it is finite.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub(super) status: Status,
    pub(super) overlap: f32,
    pub(super) reference: usize,
    pub(super) geometry_disagrees: bool,
    pub(super) map: Map,
    pub(super) partial: Partial,
    pub(crate) findings: super::Findings,
}

impl Assessment {
    /// The mean of the map, clamped to [0, 1]: how close the query's content is to the photo that
    /// would have been taken from its pose. Ignored pixels are left out.
    pub fn score(&self) -> f32 {
        self.findings.mean(&self.map).clamp(0.0, 1.0)
    }

    /// Whether the query and the reference show the same scene.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The share of the query that was found in any reference; 0 under [`Status::NoOverlap`].
    pub fn overlap(&self) -> f32 {
        self.overlap
    }

    /// The position, among the prepared references, of the one that overlaps most.
    pub fn reference(&self) -> usize {
        self.reference
    }

    /// Whether the query's cameras and depth put most of it elsewhere in that reference than the features
    /// do. The unit or the axes are then likely wrong, or the query does not show its camera's view.
    pub fn geometry_disagrees(&self) -> bool {
        self.geometry_disagrees
    }

    /// The quality of each part of the query, at the network's own size and not clamped:
    /// near 1 where it is right, and lower where it is wrong.
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// The quality where it was measured against the reference directly, and 0 elsewhere.
    pub fn partial(&self) -> &Map {
        &self.partial.map
    }

    /// 1 where [`Self::partial`] holds a measurement, and 0 where it does not.
    pub fn mask(&self) -> &Map {
        &self.partial.mask
    }
}
