//! A map over a query, and its mean over any box.

use priqa_kernels::planes::Planes;
use priqa_kernels::roi_align::{Roi, RoiAlign};
use priqa_kernels::simd::Level;

use super::edges::Edges;
use super::fill::around;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;

const POOLING: RoiAlign = RoiAlign { bins: [4, 4], scale: 1.0, samples: 0, half_pixel: true, maximum: false };

pub struct QueryMap<'a> {
    pub(super) map: &'a Map,
    /// The share of each of the map's cells that is not ignored, if any is.
    pub(super) kept: Option<Map>,
    /// The query's width and height.
    pub(super) size: [usize; 2],
}

impl<'a> QueryMap<'a> {
    pub fn new(map: &'a Map, ignore: Option<&IgnoreMask>, size: [usize; 2]) -> Self {
        QueryMap { map, kept: ignore.map(|mask| mask.kept(map.width(), map.height())), size }
    }

    /// The mean of what is not ignored.
    pub fn mean(&self) -> f32 {
        let Some(kept) = &self.kept else { return self.map.mean() };
        let cells = self.map.values().iter().zip(kept.values()).map(|(&value, &share)| (value as f64, share as f64));
        let (sum, total) = cells.fold((0.0, 0.0), |(sum, total), (value, share)| (sum + value * share, total + share));
        (sum / total) as f32
    }

    /// The mean over each box inside the query, clamped to [0, 1].
    pub fn pool(&self, boxes: &[Edges]) -> Vec<f32> {
        let (map, cells) = (self.map.values(), [self.map.width(), self.map.height()]);
        let to_cells =
            |edges: &Edges| [0, 1, 2, 3].map(|i| edges[i] as f32 * cells[i % 2] as f32 / self.size[i % 2] as f32);
        let rois: Vec<_> = boxes.iter().map(|edges| Roi { image: 0, corners: to_cells(edges) }).collect();
        let means = |values: &[f32]| -> Vec<f32> {
            let (planes, bins) = (Planes { values, channels: 1, len: values.len() }, POOLING.bins[0] * POOLING.bins[1]);
            let mut pooled = vec![0.0; rois.len() * bins];
            POOLING.run(Level::chosen(), planes, [cells[1], cells[0]], &rois, &mut pooled, 1);
            pooled.chunks(bins).map(|bins| bins.iter().sum::<f32>() / bins.len() as f32).collect()
        };
        let mut scores = means(map);
        if let Some(kept) = self.kept.as_ref().map(Map::values) {
            let weighted: Vec<f32> = map.iter().zip(kept).map(|(value, share)| value * share).collect();
            // A box that is ignored whole keeps its plain mean.
            for ((score, sum), share) in scores.iter_mut().zip(means(&weighted)).zip(means(kept)) {
                *score = if share > 1e-3 { sum / share } else { *score };
            }
        }
        scores.into_iter().map(|score| if score.is_nan() { 0.0 } else { score.clamp(0.0, 1.0) }).collect()
    }

    /// The pixels that a box covers, given in the cells of a square grid.
    pub(super) fn pixels_of(&self, cells: Edges, side: usize) -> Edges {
        let [left, top, right, bottom] = [0, 1, 2, 3].map(|i| cells[i] * self.size[i % 2]);
        [left / side, top / side, right.div_ceil(side), bottom.div_ceil(side)]
    }

    /// For each cell of a square grid, whether it is ignored or beside one that is: faults spill over in a map.
    pub(super) fn left_out(&self, side: usize) -> Vec<bool> {
        let mut left_out = vec![false; side * side];
        if let Some(kept) = self.kept.as_ref().map(|kept| kept.resized(side, side)) {
            let ignored = (0..side * side).filter(|&cell| kept.values()[cell] < 0.5);
            ignored.flat_map(|cell| around(cell, side)).for_each(|cell| left_out[cell] = true);
        }
        left_out
    }
}
