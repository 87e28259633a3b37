//! A two-dimensional map of floats.

use ndarray::{Array2, ArrayView2};

/// One value for each cell of a grid that covers the whole query, whatever the query's shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    width: usize,
    values: Vec<f32>,
}

/// The two cells around the centre of `index` out of `len`, and the second one's share.
fn neighbours(index: usize, len: usize, source: usize) -> (usize, usize, f32) {
    let position = ((index as f32 + 0.5) * source as f32 / len as f32 - 0.5).max(0.0);
    let first = (position as usize).min(source - 1);
    (first, (first + 1).min(source - 1), position - first as f32)
}

impl Map {
    pub(crate) fn is_finite(&self) -> bool {
        self.values().iter().all(|value| value.is_finite())
    }

    /// `values` holds at least one whole row.
    pub(crate) fn new(width: usize, values: Vec<f32>) -> Map {
        Map { width, values }
    }

    /// The number of cells across.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of cells down.
    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    /// The values, a row after another, from the top.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The mean of the values.
    pub fn mean(&self) -> f32 {
        (self.values.iter().map(|&value| value as f64).sum::<f64>() / self.values.len() as f64) as f32
    }

    /// The map at another size, interpolated bilinearly between cell centres. A side of 0 becomes 1.
    /// It panics, as a `Vec` does, if that many values cannot fit in memory.
    pub fn resized(&self, width: usize, height: usize) -> Map {
        let (width, height) = (width.max(1), height.max(1));
        let mut values = Vec::with_capacity(width * height);
        self.for_each_resized_row(width, height, |_, row| values.extend_from_slice(row));
        Map { width, values }
    }

    /// The rows of [`Self::resized`], without holding them all.
    pub(crate) fn for_each_resized_row(&self, width: usize, height: usize, mut visit: impl FnMut(usize, &[f32])) {
        let columns: Vec<_> = (0..width).map(|x| neighbours(x, width, self.width)).collect();
        let widen = |y: usize| -> Vec<f32> {
            let row = &self.values[y * self.width..];
            columns.iter().map(|&(left, right, share)| row[left] + share * (row[right] - row[left])).collect()
        };
        let (mut held, mut upper, mut lower, mut row) = (None, vec![], vec![], vec![0.0; width]);
        for y in 0..height {
            let (top, bottom, share) = neighbours(y, height, self.height());
            if held != Some(top) {
                upper = if held.is_some_and(|held| held + 1 == top) { lower } else { widen(top) };
                (held, lower) = (Some(top), widen(bottom));
            }
            for ((out, upper), lower) in row.iter_mut().zip(&upper).zip(&lower) {
                *out = upper + share * (lower - upper);
            }
            visit(y, &row);
        }
    }

    /// The map at another size, each cell taking the value under its centre.
    pub(crate) fn resized_by_nearest(&self, width: usize, height: usize) -> Map {
        let under = |index: usize, len: usize, source: usize| (2 * index + 1) * source / (2 * len);
        let cells = self.view();
        let resized = Array2::from_shape_fn((height, width), |(y, x)| {
            cells[[under(y, height, cells.nrows()), under(x, width, cells.ncols())]]
        });
        Map { width, values: resized.into_raw_vec_and_offset().0 }
    }

    fn view(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape((self.height(), self.width), &self.values).expect("a map holds whole rows")
    }

    /// Stretches the values to [0, 1] as the published scripts do: what is not finite counts as
    /// the minimum, and a flat map becomes zeros.
    pub(crate) fn stretch(&mut self) {
        let finite = self.values.iter().filter(|value| value.is_finite());
        let (low, high) = finite.fold((f32::MAX, f32::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        for value in &mut self.values {
            *value = if value.is_finite() && high > low { (*value - low) / (high - low) } else { 0.0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resizing_interpolates_between_centres() {
        let map = Map::new(2, vec![0.0, 4.0, 8.0, 12.0]);
        assert_eq!(map.resized(4, 1).values(), [4.0, 5.0, 7.0, 8.0]);
        assert_eq!(map.resized(1, 4).values(), [2.0, 4.0, 8.0, 10.0]);
        assert_eq!(map.resized_by_nearest(4, 2).values(), [0.0, 0.0, 4.0, 4.0, 8.0, 8.0, 12.0, 12.0]);
    }

    #[test]
    fn stretching_follows_the_published_scripts() {
        let (mut mixed, mut flat) = (Map::new(4, vec![-1.0, f32::NAN, 0.0, 3.0]), Map::new(2, vec![0.7; 2]));
        mixed.stretch();
        flat.stretch();
        assert_eq!(mixed.values(), [0.0, 0.0, 0.25, 1.0]);
        assert_eq!(flat.values(), [0.0; 2]);
    }
}
