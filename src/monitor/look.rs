//! One way that a camera's scene looks: a thumbnail, and what the search for its parts needs.

use crate::engine::embedding::Thumbnail;
use crate::stages::backbone::INPUT_SIDE;

/// Parts are searched for at half the thumbnail's size, which halves the noise too.
pub const HALF: usize = INPUT_SIDE / 2;
pub const QUARTER: usize = INPUT_SIDE / 4;
/// The thumbnail's pixels along a cell, and the cells along the thumbnail.
pub const CELL: usize = 16;
pub const CELLS: usize = INPUT_SIDE / CELL;
/// Grey levels added to a brightness that divides, since the darkest ones are mostly noise.
pub const BLACK: f32 = 8.0;
/// The outline counts no edge for more than this, in grey levels, so that lamps and captions do not outvote the rest.
const STRONGEST_EDGE: i16 = 3;

pub struct Look {
    pub thumbnail: Thumbnail,
    /// Sums of 2x2 pixels, less the mean around them. Light and shadow hardly reach it.
    pub texture: Vec<i16>,
    /// The same of 4x4 pixels, clamped.
    pub outline: Vec<i16>,
    /// The logarithm of each cell's brightness.
    pub shades: Vec<f32>,
}

/// The value below which `share` of `values` lie.
pub fn quantile(values: impl Iterator<Item = f32>, share: f32) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    let index = (values.len().checked_sub(1)? as f32 * share).round() as usize;
    Some(*values.select_nth_unstable_by(index, f32::total_cmp).1)
}

pub fn dot(a: &[i16], b: &[i16]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| a as i32 * b as i32).sum()
}

/// Sums of 2x2 values of a square.
fn halved<T: Copy + Into<i16>>(square: &[T]) -> Vec<i16> {
    let side = square.len().isqrt();
    let mut sums = vec![0; square.len() / 4];
    for (y, row) in square.chunks(side).enumerate() {
        for (sum, &[left, right]) in sums[y / 2 * side / 2..].iter_mut().zip(row.as_chunks().0) {
            *sum += left.into() + right.into();
        }
    }
    sums
}

/// Each value less the mean of the four that lie two steps away. The border is 0.
fn high_pass(square: &[i16]) -> Vec<i16> {
    let side = square.len().isqrt();
    let mut passed = vec![0; square.len()];
    for start in (2..side - 2).map(|y| y * side + 2) {
        let [centre, left, right, above, below] =
            [start, start - 2, start + 2, start - 2 * side, start + 2 * side].map(|first| &square[first..][..side - 4]);
        for (x, value) in passed[start..][..side - 4].iter_mut().enumerate() {
            *value = (4 * centre[x] - left[x] - right[x] - above[x] - below[x]) / 4;
        }
    }
    passed
}

impl Look {
    pub fn new(thumbnail: Thumbnail) -> Look {
        let half = halved(&thumbnail.luma);
        let quarter = halved(&half);
        let mut outline = high_pass(&quarter);
        outline.iter_mut().for_each(|edge| *edge = (*edge).clamp(-16 * STRONGEST_EDGE, 16 * STRONGEST_EDGE));
        let mut sums = [0; CELLS * CELLS];
        for (index, &value) in quarter.iter().enumerate() {
            sums[index / QUARTER / 4 * CELLS + index % QUARTER / 4] += value as i32;
        }
        let shades = sums.iter().map(|&sum| (sum as f32 / (CELL * CELL) as f32 + BLACK).ln()).collect();
        Look { texture: high_pass(&half), outline, shades, thumbnail }
    }

    /// The correlation of the two outlines: near 0 for unrelated pictures, and for one that has moved.
    pub fn agreement(&self, other: &Look) -> f32 {
        let [a, b] = [self, other].map(|look| dot(&look.outline, &look.outline) as f32);
        dot(&self.outline, &other.outline) as f32 / (a * b).sqrt().max(1.0)
    }

    /// Whether a `shift` in its pixels is more than a `share` of its longer side.
    pub fn is_beyond(&self, shift: Option<f32>, share: f32) -> bool {
        let [width, height] = self.thumbnail.size;
        shift.is_some_and(|shift| shift > share * width.max(height) as f32)
    }

    /// Whether it shows next to nothing, as under a cover.
    pub fn is_blank(&self) -> bool {
        20 * self.outline.iter().filter(|edge| edge.abs() > 16 * STRONGEST_EDGE / 2).count() < self.outline.len()
    }

    /// The logarithm of this look's brightness over the other's, for each cell.
    pub fn gains(&self, other: &Look) -> impl Iterator<Item = f32> {
        self.shades.iter().zip(&other.shades).map(|(own, other)| own - other)
    }
}
