//! Merges what several references say about a query, cell by cell.

use std::sync::OnceLock;

use priqa_kernels::parallel;

use super::embedding::Embedding;
use super::search::Aligned;
use crate::error::Result;
use crate::pixels::map::Map;
use crate::runtime::network::threads;
use crate::stages::align::{CELLS, DETAIL_CUES, Matched, Plane, SIDE};
use crate::stages::partial::Partial;

/// References are compared over the cells within this distance. Compared at one cell, a damaged cell would go to
/// whichever reference happens to resemble the damage.
const RADIUS: usize = 2;

/// A query and one reference that it is aligned with.
pub struct Pair<'a> {
    pub query: &'a Embedding,
    pub found: &'a Aligned<'a>,
    pub partial: Partial,
    matched: OnceLock<Matched>,
}

impl<'a> Pair<'a> {
    pub fn new(query: &'a Embedding, found: &'a Aligned<'a>) -> Pair<'a> {
        let Aligned { embedding: reference, alignment, .. } = found;
        let partial = Partial::new(&query.features, &reference.features, &alignment.grid, &alignment.mask);
        Pair { query, found, partial, matched: OnceLock::new() }
    }

    pub fn matched(&self) -> &Matched {
        let Aligned { embedding: reference, matches, alignment, .. } = self.found;
        let describe = || matches.describe(alignment, &self.query.features, &reference.features, reference.texture());
        self.matched.get_or_init(describe)
    }

    pub fn detail_cues(&self) -> [Plane; DETAIL_CUES] {
        self.query.detail().compare(self.found.embedding.detail(), &self.found.alignment.grid)
    }
}

pub struct Merged<'a> {
    pub pairs: Vec<Pair<'a>>,
    /// For each cell, the pair that it is taken from: the one with the highest mask, then the highest best match.
    owners: [usize; CELLS],
}

fn neighbourhood_sum(plane: &Plane, cell: usize) -> f32 {
    let span = |middle: usize| middle.saturating_sub(RADIUS)..(middle + RADIUS + 1).min(SIDE);
    span(cell / SIDE).map(|y| plane[y * SIDE..][span(cell % SIDE)].iter().sum::<f32>()).sum()
}

impl<'a> Merged<'a> {
    /// `found` is not empty.
    pub fn new(query: &'a Embedding, found: &'a [Aligned<'a>]) -> Merged<'a> {
        let found: Vec<_> = found.iter().collect();
        let pairs = parallel::map(&found, threads::available(), |found| Pair::new(query, found));
        let best: Vec<_> = found.iter().map(|found| found.matches.best()).collect();
        let owners = std::array::from_fn(|cell| {
            let merit = |at: usize| (pairs[at].partial.mask.values()[cell], neighbourhood_sum(&best[at], cell));
            (1..pairs.len()).fold(0, |owner, next| if merit(next) > merit(owner) { next } else { owner })
        });
        Merged { pairs, owners }
    }

    pub fn partial(&self) -> Partial {
        let pick = |plane: fn(&Partial) -> &Map| {
            let cells = self.owners.iter().enumerate();
            Map::new(SIDE, cells.map(|(cell, &owner)| plane(&self.pairs[owner].partial).values()[cell]).collect())
        };
        Partial { map: pick(|partial| &partial.map), mask: pick(|partial| &partial.mask) }
    }

    /// Completes each pair alone, and blends the maps bilinearly at the seams. Merging the inputs instead would
    /// fail: the network was trained on one reference, and takes a seam between two for damage.
    pub fn complete<'s>(&'s self, mut complete: impl FnMut(&'s Pair<'a>) -> Result<Map>) -> Result<Map> {
        let (mut width, mut sum) = (1, vec![]);
        for (index, pair) in self.pairs.iter().enumerate().filter(|(index, _)| self.owners.contains(index)) {
            let map = complete(pair)?;
            let owned = Map::new(SIDE, self.owners.map(|owner| f32::from(owner == index)).into());
            let shares = owned.resized(map.width(), map.height());
            width = map.width();
            sum.resize(map.values().len(), 0.0);
            for ((sum, value), share) in sum.iter_mut().zip(map.values()).zip(shares.values()) {
                *sum += share * value;
            }
        }
        Ok(Map::new(width, sum))
    }
}
