//! Products of feature vectors, which a graph would compute many times more slowly.

use priqa_kernels::simd::widened;

use super::cells::{CELLS, Plane, SIDE};

/// Channels of the `feature_cues` input.
pub const FEATURE_CUES: usize = 8;
const LANES: usize = 16;

/// `[channel][cell]`, from the query's features and the blends that they match, both `[cell][channel]`:
///
/// - 0 to 3: the cell's cosine with the cells left, right, above and below, or with the opposite one at an edge;
/// - 4: its product with the mean of all cells;
/// - 5: the same for its difference from its match;
/// - 6: the squared length of that difference;
/// - 7: its product with its match.
pub fn feature_cues(query: &[f32], matched: &[f32]) -> [Plane; FEATURE_CUES] {
    let width = query.len() / CELLS;
    let (feature, blend) =
        (|cell: usize| &query[cell * width..][..width], |cell: usize| &matched[cell * width..][..width]);
    let with_next = |step: usize| -> Plane {
        std::array::from_fn(
            |cell| if cell / step % SIDE < SIDE - 1 { dot(feature(cell), feature(cell + step)) } else { 0.0 },
        )
    };
    let with_both_neighbours = |step: usize| -> [Plane; 2] {
        let with_next = with_next(step);
        let at = |cell: usize, along: usize| with_next[cell - cell / step % SIDE * step + along * step];
        [
            std::array::from_fn(|cell| at(cell, (cell / step % SIDE).saturating_sub(1))),
            std::array::from_fn(|cell| at(cell, (cell / step % SIDE).min(SIDE - 2))),
        ]
    };
    let mean_feature = mean(query, width);
    let mean_difference: Vec<f32> = mean_feature.iter().zip(mean(matched, width)).map(|(a, b)| a - b).collect();
    let agreement: Plane = std::array::from_fn(|cell| dot(feature(cell), blend(cell)));
    let ([left, right], [above, below]) = (with_both_neighbours(1), with_both_neighbours(SIDE));
    [
        left,
        right,
        above,
        below,
        std::array::from_fn(|cell| dot(feature(cell), &mean_feature)),
        std::array::from_fn(|cell| dot(feature(cell), &mean_difference) - dot(blend(cell), &mean_difference)),
        std::array::from_fn(|cell| 1.0 - 2.0 * agreement[cell] + dot(blend(cell), blend(cell))),
        agreement,
    ]
}

fn mean(features: &[f32], width: usize) -> Vec<f32> {
    widened(
        #[inline(always)]
        || {
            let mut mean = vec![0.0; width];
            for cell in features.chunks_exact(width) {
                mean.iter_mut().zip(cell).for_each(|(mean, value)| *mean += value / CELLS as f32);
            }
            mean
        },
    )
}

/// The length must be a multiple of [`LANES`].
fn dot(first: &[f32], second: &[f32]) -> f32 {
    widened(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (first, second) in first.as_chunks::<LANES>().0.iter().zip(second.as_chunks::<LANES>().0) {
                (0..LANES).for_each(|lane| sums[lane] += first[lane] * second[lane]);
            }
            sums.iter().sum()
        },
    )
}
