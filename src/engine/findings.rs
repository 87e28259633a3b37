//! What an assessment says beside its maps: regions, sharpness and colour.

use super::embedding::{Embedding, Thumbnail};
use super::query::Query;
use super::references::Reference;
use super::search::Aligned;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::stages::align::{CELLS, SIDE};
use crate::stages::appearance::CellPair;
use crate::stages::regions::{Maps, QueryMaps, Region};

/// With fewer overlapping cells than this, each cell is compared with the same cell of the reference instead.
const LEAST_OVERLAP: f32 = 16.0;

/// What a [`Monitor`](crate::Monitor) compares.
#[derive(Clone)]
pub struct Thumbnails {
    pub query: Thumbnail,
    pub reference: Thumbnail,
}

#[derive(Clone)]
pub struct Findings {
    /// The query's width and height.
    pub size: [usize; 2],
    pub ignore: Option<IgnoreMask>,
    pub regions: Vec<Region>,
    pub sharpness: f32,
    pub color_shift: f32,
    /// Absent without a backbone.
    pub thumbnails: Option<Thumbnails>,
}

/// The share of each cell that is not ignored.
fn kept_cells(query: &Query) -> Vec<f32> {
    query.ignore.map_or(vec![1.0; CELLS], |mask| mask.kept(SIDE, SIDE).values().into())
}

fn in_place(query: &Query) -> Vec<CellPair> {
    let pair = |(cell, weight)| CellPair { query: cell, reference: cell, weight };
    kept_cells(query).into_iter().enumerate().map(pair).collect()
}

impl Findings {
    /// Compares the query with the reference that it was `found` in.
    pub(super) fn aligned(
        query: &Query,
        embedding: &Embedding,
        found: &Aligned,
        maps: Maps,
        faults: Option<&Map>,
    ) -> Findings {
        let mut pairs = vec![];
        for (cell, kept) in kept_cells(query).into_iter().enumerate() {
            let weight = found.alignment.mask[cell] * kept;
            if found.believed && weight > 0.0 {
                let there = found.alignment.grid[cell].map(|along| (along + 1.0) / 2.0);
                let [x, y] = there.map(|along| ((along * SIDE as f32) as usize).min(SIDE - 1));
                pairs.push(CellPair { query: cell, reference: y * SIDE + x, weight });
            }
        }
        if pairs.iter().map(|pair| pair.weight).sum::<f32>() < LEAST_OVERLAP {
            pairs = in_place(query);
        }
        let findings = Findings::over(&pairs, query, found.reference, maps, faults);
        let (query, reference) = (embedding.thumbnail.clone(), found.embedding.thumbnail.clone());
        Findings { thumbnails: Some(Thumbnails { query, reference }), ..findings }
    }

    /// Compares each cell with the same cell of the reference.
    pub(super) fn unaligned(query: &Query, reference: &Reference, maps: Maps) -> Findings {
        Findings::over(&in_place(query), query, reference, maps, None)
    }

    fn over(pairs: &[CellPair], query: &Query, reference: &Reference, maps: Maps, faults: Option<&Map>) -> Findings {
        let (sharpness, color_shift) = reference.appearance.compare(query.frame, pairs);
        let size = [query.frame.width(), query.frame.height()];
        let regions = QueryMaps::new(maps, query.ignore, size).regions(faults);
        Findings { size, ignore: query.ignore.cloned(), regions, sharpness, color_shift, thumbnails: None }
    }
}

impl std::fmt::Debug for Findings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Findings({:?}, sharpness {}, color_shift {})", self.regions, self.sharpness, self.color_shift)
    }
}
