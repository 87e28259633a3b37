//! Merges what several references say about a query, cell by cell.

use std::sync::Arc;

use priqa_kernels::parallel;

use super::references::Prepared;
use super::search::Found;
use crate::error::Result;
use crate::pixels::map::Map;
use crate::runtime::network::threads::join;
use crate::stages::align::{CELLS, DETAIL_CUES, Matched, Plane, SIDE};
use crate::stages::partial::Partial;

/// A reference is chosen for how it matches the cells this far around, so that a damaged cell does
/// not simply go to whichever reference happens to resemble it.
const RADIUS: usize = 2;

/// What one reference says about each cell.
pub struct Part<'a> {
    pub reference: &'a Prepared,
    /// The highest cosine.
    pub best: [f32; CELLS],
    pub matched: Matched,
    pub detail_cues: [Plane; DETAIL_CUES],
    pub partial: Partial,
}

pub struct Merged<'a> {
    pub parts: Vec<Part<'a>>,
    /// The part that speaks for each cell: of those that see most of it, the first that matches best.
    owners: [usize; CELLS],
}

fn around(plane: &[f32; CELLS], cell: usize) -> f32 {
    let span = |middle: usize| middle.saturating_sub(RADIUS)..(middle + RADIUS + 1).min(SIDE);
    span(cell / SIDE).map(|y| plane[y * SIDE..][span(cell % SIDE)].iter().sum::<f32>()).sum()
}

impl<'a> Merged<'a> {
    /// `None` if nothing was found.
    pub fn new(query: &Prepared, found: &[Found], photos: &'a [Arc<Prepared>], threads: usize) -> Option<Self> {
        let parts = parallel::map(found, threads, |Found { reference, matches, alignment, .. }| {
            let reference = &*photos[*reference];
            let (matched, (detail_cues, partial)) = join(
                || matches.describe(alignment, &query.features, &reference.features, &reference.texture),
                || {
                    (
                        query.detail.compare(&reference.detail, &alignment.grid),
                        Partial::new(&query.features, &reference.features, &alignment.grid, &alignment.mask),
                    )
                },
            );
            Part { reference, best: matches.best(), matched, detail_cues, partial }
        });
        let owners = std::array::from_fn(|cell| {
            let merits = parts.iter().map(|part| (part.partial.mask.values()[cell], around(&part.best, cell)));
            merits.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |(at, _)| at)
        });
        (!parts.is_empty()).then_some(Merged { parts, owners })
    }

    pub fn partial(&self) -> Partial {
        let pick = |plane: fn(&Partial) -> &Map| {
            let cells = self.owners.iter().enumerate();
            Map::new(SIDE, cells.map(|(cell, &owner)| plane(&self.parts[owner].partial).values()[cell]).collect())
        };
        Partial { map: pick(|partial| &partial.map), mask: pick(|partial| &partial.mask) }
    }

    /// Completes each part alone, and joins the maps with soft seams. The network judges by how far
    /// away its one reference is, so it takes the differences within merged inputs for damage.
    pub fn complete<'s>(&'s self, mut complete: impl FnMut(&'s Part<'a>) -> Result<Map>) -> Result<Map> {
        let (mut width, mut sum) = (1, vec![]);
        for (index, part) in self.parts.iter().enumerate().filter(|(index, _)| self.owners.contains(index)) {
            let map = complete(part)?;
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
