//! Whether the user's geometry plainly disagrees with the features.
//!
//! The features can be wrong too: in a scene with little texture, a patch tends to match whatever
//! lies at its own position. So a mere difference between the two alignments is not enough.

use crate::stages::align::{Alignment, CELLS, Matches, SIDE};

/// Only cells that the features align with this confidence are compared, and there must be this many.
const LEAST_CONFIDENCE: f32 = 0.5;
const LEAST_CONFIDENT_CELLS: usize = 8;
/// Two alignments agree if their median distance is below NEAR cells, and may disagree above APART.
const NEAR: f32 = 0.5;
const APART: f32 = 1.0;
/// A clear match is mutual and has `cosine >= CLEAR_COSINE`. The geometry is unconfirmed if
/// `clear >= LEAST_CLEAR` and `confirming < CONFIRMING_SHARE * clear`.
const CLEAR_COSINE: f32 = 0.8;
const LEAST_CLEAR: usize = 20;
const CONFIRMING_SHARE: f32 = 0.1;
/// Millimetres taken for metres make depth this many times too large.
const UNIT_MISTAKE: f64 = 1000.0;
/// Parallax, in cells, of a scene that is several hundred times as far away as the cameras are apart.
const NO_PARALLAX: f32 = 0.02;

/// In cells, between two places of a grid.
pub fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1]) * SIDE as f32 / 2.0
}

/// `alignment` comes from the features. `place(cell, factor)` is where the geometry puts a cell of known
/// depth, with that depth multiplied by `factor`.
pub fn disagrees(matches: &Matches, alignment: &Alignment, place: impl Fn(usize, f64) -> Option<[f32; 2]>) -> bool {
    let confident = || (0..CELLS).filter(|&cell| alignment.confidence[cell] >= LEAST_CONFIDENCE);
    let median_miss = |factor: f64| {
        let misses = confident().filter_map(|cell| Some(distance(place(cell, factor)?, alignment.grid[cell])));
        let mut misses: Vec<_> = misses.collect();
        misses.sort_by(f32::total_cmp);
        (misses.len() >= LEAST_CONFIDENT_CELLS).then(|| misses[misses.len() / 2])
    };
    let Some(miss) = median_miss(1.0).filter(|&miss| matches.are_convincing() && miss > NEAR) else { return false };
    // Depth that is too large only loses the parallax, so it shows best by how well a smaller one fits.
    let mut smaller = (2..=16).filter_map(|step| median_miss(0.1f64.powf(f64::from(step) / 4.0)));
    smaller.any(|other| other < NEAR.min(miss / 2.0))
        || lacks_parallax(&place)
        || (miss > APART && unconfirmed(&matches.similarity, |cell| place(cell, 1.0)))
}

/// Whether most cells have no parallax at the given depth, but would have a plain one at a thousandth of it.
fn lacks_parallax(place: impl Fn(usize, f64) -> Option<[f32; 2]>) -> bool {
    let most_show = |factor: f64, parallax: f32| {
        let known = (0..CELLS).filter_map(|cell| Some(distance(place(cell, 1.0)?, place(cell, factor)?)));
        known.map(|shown| if shown > parallax { 1 } else { -1 }).sum::<i32>() > 0
    };
    !most_show(UNIT_MISTAKE, NO_PARALLAX) && most_show(UNIT_MISTAKE.recip(), NEAR)
}

/// Whether there are clear matches, and hardly any of them has moved to where the geometry says.
fn unconfirmed(similarity: &[f32], place: impl Fn(usize) -> Option<[f32; 2]>) -> bool {
    let (mut clear, mut confirming) = (0, 0);
    for (cell, row) in similarity.chunks_exact(CELLS).enumerate() {
        let best = (0..CELLS).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        let mutual = similarity[best..].iter().step_by(CELLS).all(|&rival| rival <= row[best]);
        if let Some(place) = place(cell).filter(|_| mutual && row[best] >= CLEAR_COSINE) {
            let centre = [best % SIDE, best / SIDE].map(|index| (2 * index + 1) as f32 / SIDE as f32 - 1.0);
            clear += 1;
            // Just short of a cell, so that a geometry without motion confirms no match that moved.
            confirming += usize::from(best != cell && distance(place, centre) < 0.95);
        }
    }
    clear >= LEAST_CLEAR && (confirming as f32) < CONFIRMING_SHARE * clear as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallax_is_missing_only_where_the_cameras_stand_apart() {
        let lacks = |baseline: f64, depth: f64| {
            lacks_parallax(|_, factor| Some([(2.0 * baseline / (depth * factor)) as f32, 0.0]))
        };
        assert!(lacks(0.3, 3000.0));
        assert!(!lacks(0.3, 3.0) && !lacks(0.3, 100.0) && !lacks(0.0, 3.0));
    }
}
