//! Greedy non-maximum suppression of boxes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::simd::{Level, dispatch};

/// How many kept boxes a candidate is compared with at once.
const BLOCK: usize = 16;

/// The parameters of non-maximum suppression.
#[derive(Clone, Copy, Debug)]
pub struct Suppression {
    /// The most boxes to keep.
    pub limit: usize,
    /// A box is suppressed if its intersection over union with a kept one is above this, which is in [0, 1].
    pub max_overlap: f32,
    /// Only boxes that score above this take part.
    pub min_score: Option<f32>,
}

/// Kept boxes, one in each lane. Unused lanes are empty boxes, which overlap nothing.
#[derive(Default)]
struct KeptBoxes {
    low: [[f32; BLOCK]; 2],
    high: [[f32; BLOCK]; 2],
    area: [f32; BLOCK],
}

impl KeptBoxes {
    #[inline(always)]
    fn overlaps(&self, low: [f32; 2], high: [f32; 2], area: f32, max_overlap: f32) -> bool {
        let (min, max) = (|a: f32, b: f32| if a < b { a } else { b }, |a: f32, b: f32| if a > b { a } else { b });
        let mut count = 0;
        for lane in 0..BLOCK {
            let side =
                |axis: usize| max(min(self.high[axis][lane], high[axis]) - max(self.low[axis][lane], low[axis]), 0.0);
            let shared = side(0) * side(1);
            count += u32::from(shared / (area + self.area[lane] - shared) > max_overlap);
        }
        count > 0
    }
}

/// An integer that sorts as `score` does, with both zeros equal.
fn sort_key(score: f32) -> i32 {
    let bits = (score + 0.0).to_bits() as i32;
    if bits < 0 { bits ^ i32::MAX } else { bits }
}

impl Suppression {
    /// The indices of the boxes to keep: highest score first, and of equal scores the earlier box.
    /// A box is any two opposite corners. One whose score is NaN is never kept.
    pub fn run(&self, level: Level, boxes: &[[f32; 4]], scores: &[f32]) -> Vec<usize> {
        dispatch!(level, || {
            let mut candidates = self.candidates(scores);
            let (mut kept, mut blocks) = (vec![], Vec::<KeptBoxes>::new());
            'candidates: while kept.len() < self.limit
                && let Some((_, Reverse(index))) = candidates.pop()
            {
                let [x1, y1, x2, y2] = boxes[index];
                let (low, high) = ([x1.min(x2), y1.min(y2)], [x1.max(x2), y1.max(y2)]);
                let area = (high[0] - low[0]) * (high[1] - low[1]);
                for block in &blocks {
                    if block.overlaps(low, high, area, self.max_overlap) {
                        continue 'candidates;
                    }
                }
                blocks.resize_with(kept.len() / BLOCK + 1, KeptBoxes::default);
                let (block, lane) = (&mut blocks[kept.len() / BLOCK], kept.len() % BLOCK);
                for axis in 0..2 {
                    (block.low[axis][lane], block.high[axis][lane]) = (low[axis], high[axis]);
                }
                block.area[lane] = area;
                kept.push(index);
            }
            kept
        })
    }

    /// A heap, since a limit often leaves most candidates unvisited.
    #[inline(always)]
    fn candidates(&self, scores: &[f32]) -> BinaryHeap<(i32, Reverse<usize>)> {
        let passes = |score: f32| self.min_score.map_or(!score.is_nan(), |min_score| score > min_score);
        let mut candidates = vec![];
        for (run, scores) in scores.chunks(32).enumerate() {
            // A detector's scores nearly all fail, and this test is vectorised.
            if scores.iter().fold(false, |any, &score| any | passes(score)) {
                let passing = (run * 32..).zip(scores).filter(|&(_, &score)| passes(score));
                candidates.extend(passing.map(|(index, &score)| (sort_key(score), Reverse(index))));
            }
        }
        candidates.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cases;

    /// Counts the unit squares of boxes with whole coordinates.
    fn overlap(a: [f32; 4], b: [f32; 4]) -> f32 {
        let covers = |[x1, y1, x2, y2]: [f32; 4], x: f32, y: f32| (x1 < x) != (x2 < x) && (y1 < y) != (y2 < y);
        let squares = (0..144).map(|i| ((i % 12) as f32 + 0.5, (i / 12) as f32 + 0.5));
        let both = squares.clone().filter(|&(x, y)| covers(a, x, y) && covers(b, x, y)).count();
        both as f32 / squares.filter(|&(x, y)| covers(a, x, y) || covers(b, x, y)).count() as f32
    }

    #[test]
    fn agrees_with_counting_squares() {
        cases(40, |rng, level| {
            let boxes: Vec<[f32; 4]> = (0..rng.usize(0..90)).map(|_| [0; 4].map(|_| rng.u8(0..12).into())).collect();
            let scores: Vec<f32> = boxes.iter().map(|_| rng.i8(-9..9).into()).collect();
            let suppression = Suppression {
                limit: rng.choice([0, 5, usize::MAX, usize::MAX]).unwrap(),
                max_overlap: rng.choice([0.0, 0.25, 0.5, 1.0]).unwrap(),
                min_score: rng.bool().then_some(-2.0),
            };
            let mut order: Vec<usize> = (0..boxes.len()).collect();
            order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            let mut expected: Vec<usize> = vec![];
            for index in order.into_iter().filter(|&index| scores[index] > suppression.min_score.unwrap_or(-99.0)) {
                if !expected.iter().any(|&kept| overlap(boxes[kept], boxes[index]) > suppression.max_overlap) {
                    expected.push(index);
                }
            }
            expected.truncate(suppression.limit);
            assert_eq!(suppression.run(level, &boxes, &scores), expected, "{}", level.name());
        });
    }

    #[test]
    fn boxes_that_are_not_finite_suppress_nothing_and_nan_scores_are_dropped() {
        let (unit, infinite) = ([0.0, 0.0, 1.0, 1.0], [0.0, 0.0, f32::INFINITY, f32::INFINITY]);
        let suppression = Suppression { limit: 9, max_overlap: 0.0, min_score: None };
        cases(1, |_, level| {
            let kept = suppression.run(level, &[[f32::NAN; 4], infinite, unit, unit], &[3.0, 2.0, f32::NAN, 1.0]);
            assert_eq!(kept, [0, 1, 3]);
        });
    }
}
