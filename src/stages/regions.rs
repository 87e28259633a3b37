//! Boxes around the worst parts of a map, and the score of any box.

use priqa_kernels::nms::Suppression;
use priqa_kernels::planes::Planes;
use priqa_kernels::roi_align::{Roi, RoiAlign};
use priqa_kernels::simd::Level;

use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;

/// Boxes are proposed on a grid with this many cells a side.
pub const SIDE: usize = 32;
/// A box that scores below the first of these is always a fault, and one above the second never.
const FAULTY: [f32; 2] = [0.77, 0.95];
/// In between, it needs `1 - score > FACTOR * (1 - median) + MARGIN`.
/// A distant reference lowers and roughens the whole map, while a near one shows even mild faults.
const FACTOR: f32 = 4.0;
const MARGIN: f32 = 0.04;
/// A box grows over the cells below `(its worst cell + max(median, SOUND)) / 2`.
const SOUND: f32 = 0.85;
/// Fewer cells than two of the backbone's patches are noise.
const LEAST_CELLS: usize = 8;
const THINNING: Suppression = Suppression { limit: 8, max_overlap: 0.2, min_score: None };
const POOLING: RoiAlign = RoiAlign { bins: [4, 4], scale: 1.0, samples: 0, half_pixel: true, maximum: false };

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
    /// The mean of the map over the box, clamped to [0, 1].
    pub score: f32,
}

/// A map over a query.
pub struct QueryMap<'a> {
    map: &'a Map,
    /// The share of each of the map's cells that is not ignored, if any is.
    kept: Option<Map>,
    /// The query's width and height.
    size: [usize; 2],
}

fn around(cell: usize) -> impl Iterator<Item = usize> {
    let near = |index: usize| index.saturating_sub(1)..(index + 2).min(SIDE);
    near(cell / SIDE).flat_map(move |y| near(cell % SIDE).map(move |x| y * SIDE + x))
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

    /// Scores boxes, given as `[left, top, right, bottom]` inside the query.
    pub fn pool(&self, boxes: &[[usize; 4]]) -> Vec<Region> {
        let (map, cells) = (self.map.values(), [self.map.width(), self.map.height()]);
        let to_cells =
            |edges: &[usize; 4]| [0, 1, 2, 3].map(|i| edges[i] as f32 * cells[i % 2] as f32 / self.size[i % 2] as f32);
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
        let region = |(&[x, y, right, bottom], score): (&[usize; 4], f32)| Region {
            x,
            y,
            width: right - x,
            height: bottom - y,
            score: if score.is_nan() { 0.0 } else { score.clamp(0.0, 1.0) },
        };
        boxes.iter().zip(scores).map(region).collect()
    }

    /// The faulty parts, worst first.
    pub fn regions(&self) -> Vec<Region> {
        let to_pixels = |cells: [usize; 4]| {
            let [width, height] = self.size;
            let [left, top, right, bottom] = [0, 1, 2, 3].map(|i| cells[i] * [width, height][i % 2]);
            [left / SIDE, top / SIDE, right.div_ceil(SIDE), bottom.div_ceil(SIDE)]
        };
        let (proposals, faulty) = self.proposals();
        let boxes: Vec<_> = proposals.into_iter().map(to_pixels).collect();
        let regions = self.pool(&boxes);
        let corners: Vec<_> = boxes.iter().map(|edges| edges.map(|edge| edge as f32)).collect();
        let badness: Vec<_> = regions.iter().map(|region| -region.score).collect();
        let thinning = Suppression { min_score: Some(-faulty), ..THINNING };
        thinning.run(Level::chosen(), &corners, &badness).into_iter().map(|index| regions[index]).collect()
    }

    /// Flood-fills from each local minimum, lowest first. Returns the bounds of each fill in cells, and the
    /// score below which a box of this map is a fault.
    fn proposals(&self) -> (Vec<[usize; 4]>, f32) {
        let grid = self.map.resized(SIDE, SIDE);
        let (values, mut taken) = (grid.values(), [false; SIDE * SIDE]);
        if let Some(kept) = self.kept.as_ref().map(|kept| kept.resized(SIDE, SIDE)) {
            // What is ignored spills into the map beside it, so its neighbours are left out too.
            let ignored = (0..SIDE * SIDE).filter(|&cell| kept.values()[cell] < 0.5);
            ignored.flat_map(around).for_each(|cell| taken[cell] = true);
        }
        let mut seeds: Vec<usize> = (0..SIDE * SIDE).filter(|&cell| !taken[cell]).collect();
        let Some(middle) = seeds.len().checked_sub(1).map(|last| last / 2) else { return (vec![], 0.0) };
        let by_value = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]).then(a.cmp(b));
        let sound = values[*seeds.select_nth_unstable_by(middle, by_value).1].max(SOUND);
        let faulty = (1.0 - FACTOR * (1.0 - sound) - MARGIN).clamp(FAULTY[0], FAULTY[1]);
        // Only local minima seed a box.
        seeds.retain(|&cell| {
            values[cell] < faulty && around(cell).all(|other| taken[other] || values[other] >= values[cell])
        });
        seeds.sort_unstable_by(by_value);

        let (mut boxes, mut pending) = (vec![], vec![]);
        for seed in seeds {
            let (edge, mut bounds, mut count) = ((values[seed] + sound) / 2.0, [SIDE, SIDE, 0, 0], 0);
            pending.extend((!std::mem::replace(&mut taken[seed], true)).then_some(seed));
            while let Some(cell) = pending.pop() {
                let (x, y) = (cell % SIDE, cell / SIDE);
                bounds = [bounds[0].min(x), bounds[1].min(y), bounds[2].max(x + 1), bounds[3].max(y + 1)];
                count += 1;
                pending.extend(
                    around(cell).filter(|&next| values[next] < edge && !std::mem::replace(&mut taken[next], true)),
                );
            }
            boxes.extend((count >= LEAST_CELLS).then_some(bounds));
        }
        (boxes, faulty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A map of 64 cells a side that is `ground` outside the boxes.
    fn painted(ground: f32, boxes: &[([usize; 4], f32)]) -> Map {
        let value = |cell: usize| {
            let inside = |[left, top, right, bottom]: [usize; 4]| {
                (left..right).contains(&(cell % 64)) && (top..bottom).contains(&(cell / 64))
            };
            boxes.iter().find(|(edges, _)| inside(*edges)).map_or(ground, |(_, value)| *value)
        };
        Map::new(64, (0..64 * 64).map(value).collect())
    }

    fn summary(regions: Vec<Region>) -> Vec<[usize; 5]> {
        regions.iter().map(|r| [r.x, r.y, r.width, r.height, (100.0 * r.score).round() as usize]).collect()
    }

    #[test]
    fn faults_get_one_box_each_worst_first() {
        let map = painted(0.95, &[([4, 8, 20, 16], 0.6), ([40, 40, 64, 56], 0.3), ([30, 0, 38, 8], 0.88)]);
        let mut surface = QueryMap { map: &map, kept: None, size: [640, 320] };
        assert_eq!(summary(surface.regions()), [[400, 200, 240, 80, 30], [40, 40, 160, 40, 60]]);
        let kept = painted(1.0, &[([40, 40, 64, 56], 0.0)]);
        surface.kept = Some(kept);
        assert_eq!(summary(surface.regions()), [[40, 40, 160, 40, 60]]);
        let scores = summary(surface.pool(&[[320, 160, 640, 320], [480, 220, 520, 240]]));
        assert_eq!([scores[0][4], scores[1][4]], [95, 30]);
    }

    #[test]
    fn a_mild_fault_counts_only_in_a_map_that_is_otherwise_perfect() {
        let count = |ground| {
            QueryMap { map: &painted(ground, &[([8, 8, 24, 24], 0.88)]), kept: None, size: [64; 2] }.regions().len()
        };
        assert_eq!([count(0.995), count(0.96)], [1, 0]);
    }

    #[test]
    fn boxes_of_random_maps_lie_in_the_query_in_order() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (width, height) = (rng.usize(1..80), rng.usize(1..80));
            let map = Map::new(width, (0..width * height).map(|_| 1.4 * rng.f32() - 0.2).collect());
            let size = [(); 2].map(|()| 1 + (rng.usize(..65_535) >> rng.u32(0..16)));
            let regions = QueryMap { map: &map, kept: None, size }.regions();
            assert!(regions.is_sorted_by_key(|region| region.score) && regions.len() <= 8);
            for region in regions {
                assert!(region.width.min(region.height) > 0 && (0.0..FAULTY[1]).contains(&region.score), "{region:?}");
                assert!(region.x + region.width <= size[0] && region.y + region.height <= size[1], "{region:?}");
            }
        }
    }
}
