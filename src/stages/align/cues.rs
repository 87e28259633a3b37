//! What the similarities say about each query cell, given an alignment from any source.

use priqa_kernels::simd::widened;

use super::cells::{CELLS, SIDE};

/// Channels of the `match_cues` input.
pub const CUES: usize = 8;
/// Reference patches blended into one matched feature.
pub const TAPS: usize = 6;
/// A patch's weight in the blend grows as `exp(cosine / TEMPERATURE)`.
const TEMPERATURE: f32 = 0.05;

/// The reference patches most like one query patch. The weights sum to 1.
#[derive(Clone, Copy, Default)]
pub struct Blend {
    pub patches: [usize; TAPS],
    pub weights: [f32; TAPS],
}

impl Blend {
    /// The weighted mean of a quantity that each reference patch has.
    pub fn of(&self, value: impl Fn(usize) -> f32) -> f32 {
        self.patches.iter().zip(self.weights).map(|(&patch, weight)| weight * value(patch)).sum()
    }
}

/// What each query cell matches, and measurements of that match.
pub struct Cues {
    pub blends: [Blend; CELLS],
    /// `[channel][cell]`, where the channels are:
    ///
    /// 0. the best cosine near the aligned position;
    /// 1. the distance `d` from the best matches to that position, in cells, as `d / (d + 3)`;
    /// 2. the best cosine that any query patch has with those matches;
    /// 3. the best cosine that any query patch has with the reference at the aligned position;
    /// 4. the mean cosine with the whole reference;
    /// 5. the highest cosine left out of the blend;
    /// 6. how far the aligned position is from a patch centre, from 0 to 1;
    /// 7. the distance `d` of the grid's Jacobian from the identity, as `d / (d + 1)`.
    pub planes: [[f32; CELLS]; CUES],
}

impl Cues {
    /// From the query-by-reference cosines and an alignment's grid.
    pub fn new(similarities: &[f32], grid: &[[f32; 2]; CELLS]) -> Cues {
        let mut cues = Cues { blends: [Blend::default(); CELLS], planes: [[0.0; CELLS]; CUES] };
        let column_best = column_maxima(similarities);
        let position = |cell: usize| grid[cell].map(|g| (g + 1.0) * SIDE as f32 / 2.0 - 0.5);
        for (cell, row) in similarities.chunks_exact(CELLS).enumerate() {
            let (blend, runner_up) = best_patches(row);
            let [x, y] = position(cell);
            let inside = [x, y].map(|p| p.clamp(0.0, SIDE as f32 - 1.0));
            let values: [f32; CUES] = [
                best_nearby(row, inside),
                blend.of(|patch| {
                    let distance = length(x - (patch % SIDE) as f32, y - (patch / SIDE) as f32);
                    distance / (distance + 3.0)
                }),
                blend.of(|patch| column_best[patch]),
                interpolate(&column_best, inside),
                fold_columns(row, 0.0, |sum, cosine| sum + cosine).iter().sum::<f32>() / CELLS as f32,
                runner_up,
                inside.iter().map(|p| 2.0 * p.fract() * (1.0 - p.fract())).sum(),
                distortion(cell, position),
            ];
            for (plane, value) in cues.planes.iter_mut().zip(values) {
                plane[cell] = value;
            }
            cues.blends[cell] = blend;
        }
        cues
    }

    /// `[query cell][channel]`: the blend of the reference's features that each cell matches.
    pub fn matched_features(&self, reference: &[f32]) -> Vec<f32> {
        widened(
            #[inline(always)]
            || {
                let width = reference.len() / CELLS;
                let mut matched = vec![0.0; reference.len()];
                for (blend, output) in self.blends.iter().zip(matched.chunks_exact_mut(width)) {
                    for (patch, weight) in blend.patches.into_iter().zip(blend.weights) {
                        output
                            .iter_mut()
                            .zip(&reference[patch * width..])
                            .for_each(|(sum, value)| *sum += weight * value);
                    }
                }
                matched
            },
        )
    }
}

/// Each reference patch's best cosine with any query patch.
#[inline(always)]
pub(super) fn column_maxima(similarities: &[f32]) -> [f32; CELLS] {
    let mut maxima = [-1.0; CELLS];
    for row in similarities.chunks_exact(CELLS) {
        for (best, &cosine) in maxima.iter_mut().zip(row) {
            *best = fast_max(*best, cosine);
        }
    }
    maxima
}

/// Folds each column of the grid on its own, which vectorises where one long fold would not.
#[inline(always)]
pub(super) fn fold_columns(row: &[f32], first: f32, fold: impl Fn(f32, f32) -> f32) -> [f32; SIDE] {
    let mut columns = [first; SIDE];
    for line in row.as_chunks::<SIDE>().0 {
        (0..SIDE).for_each(|x| columns[x] = fold(columns[x], line[x]));
    }
    columns
}

/// Unlike `f32::max`, this is one instruction.
#[inline(always)]
fn fast_max(best: f32, value: f32) -> f32 {
    if value > best { value } else { best }
}

/// One query patch's best cosine with any reference patch.
#[inline(always)]
pub(super) fn row_maximum(row: &[f32]) -> f32 {
    fold_columns(row, -1.0, fast_max).into_iter().fold(-1.0, fast_max)
}

/// The blend of a row's best patches, and the best cosine left out of it.
fn best_patches(row: &[f32]) -> (Blend, f32) {
    // More than `TAPS` column maxima reach `bound`, so no patch below it can be among the best.
    let maxima = fold_columns(row, -1.0, fast_max);
    let enough_reach =
        |bound: f32| maxima.iter().map(|&maximum| u32::from(maximum >= bound)).sum::<u32>() as usize > TAPS;
    let bound =
        maxima.iter().fold(-1.0, |bound, &maximum| fast_max(bound, if enough_reach(maximum) { maximum } else { -1.0 }));
    let (mut candidates, mut count) = ([0u8; CELLS], 0);
    for (patch, &cosine) in row.iter().enumerate() {
        candidates[count % CELLS] = patch as u8;
        count += usize::from(cosine >= bound);
    }
    let mut ranked = [(-1.0f32, 0); TAPS + 1];
    for patch in candidates[..count].iter().map(|&patch| usize::from(patch)) {
        let mut entry = (row[patch], patch);
        for slot in &mut ranked {
            (*slot, entry) = if entry.0 > slot.0 { (entry, *slot) } else { (*slot, entry) };
        }
    }
    // Subtracting the runner-up's strength keeps the weights continuous when two patches swap ranks.
    let strength = |rank: usize| ((ranked[rank].0 - ranked[0].0) / TEMPERATURE).exp();
    let weights: [f32; TAPS] = std::array::from_fn(|rank| strength(rank) - strength(TAPS) + 1e-6);
    let total: f32 = weights.iter().sum();
    let patches = std::array::from_fn(|rank| ranked[rank].1);
    (Blend { patches, weights: weights.map(|weight| weight / total) }, ranked[TAPS].0)
}

/// The maximum of `cosine - penalty`, where each axis adds `0.15 * max(distance - 1, 0)²` to the penalty.
fn best_nearby(row: &[f32], [x, y]: [f32; 2]) -> f32 {
    let penalties = |middle: f32| -> [f32; SIDE] {
        std::array::from_fn(|step| 0.15 * ((step as f32 - middle).abs() - 1.0).max(0.0).powi(2))
    };
    let across = penalties(x);
    let mut best = [-1.0; SIDE];
    for (line, down) in row.chunks_exact(SIDE).zip(penalties(y)) {
        for k in 0..SIDE {
            best[k] = fast_max(best[k], line[k] - across[k] - down);
        }
    }
    best.into_iter().fold(-1.0, fast_max)
}

/// Bilinear, at a position inside the grid, in cells.
pub(super) fn interpolate(values: &[f32; CELLS], [x, y]: [f32; 2]) -> f32 {
    let (left, top) = ((x as usize).min(SIDE - 2), (y as usize).min(SIDE - 2));
    let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
    let line = |row: usize| mix(values[row * SIDE + left], values[row * SIDE + left + 1], x - left as f32);
    mix(line(top), line(top + 1), y - top as f32)
}

/// The distance of the grid's local Jacobian from the identity, squashed into [0, 1).
fn distortion(cell: usize, position: impl Fn(usize) -> [f32; 2]) -> f32 {
    let corner = (cell / SIDE).min(SIDE - 2) * SIDE + (cell % SIDE).min(SIDE - 2);
    let [origin, right, below] = [corner, corner + 1, corner + SIDE].map(position);
    let across = length(right[0] - origin[0] - 1.0, right[1] - origin[1]);
    let down = length(below[0] - origin[0], below[1] - origin[1] - 1.0);
    (across + down) / (across + down + 1.0)
}

fn length(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}
