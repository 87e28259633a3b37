//! The measures of one cell of a thumbnail.

use super::look::{CELL, quantile};
use crate::stages::backbone::INPUT_SIDE;

pub struct Cell {
    pub mean: f32,
    /// The differences between means of 2x2 pixels, across and down, less those of a ramp.
    slopes: [f32; 2 * SLOPES],
    /// Their mean square.
    pub energy: f32,
    /// The variance of means of 4x4 pixels.
    pub coarse: f32,
    /// The mean square of the second differences.
    pub fine: f32,
}

const SLOPES: usize = 7 * 8;
/// The energy that white noise gives a cell, for each unit of [`Cell::fine`].
pub const NOISE_ENERGY: f32 = 1.0 / 16.0;

/// A picture's noise, as [`Cell::fine`]. Its smoothest cells hold little else.
pub fn noise_of<'a>(cells: impl Iterator<Item = &'a Cell>) -> f32 {
    0.8 * quantile(cells.map(|cell| cell.fine), 0.1).unwrap_or(0.0)
}

fn mean(values: &[f32]) -> f32 {
    mean_product(values, &[1.0; 2 * SLOPES])
}

/// In eight lanes, which the compiler vectorises.
fn mean_product(a: &[f32], b: &[f32]) -> f32 {
    let mut lanes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    lanes.iter().sum::<f32>() / a.len() as f32
}

fn halved<const N: usize>(square: &[f32]) -> [f32; N] {
    let side = N.isqrt();
    std::array::from_fn(|index| {
        let corner = index / side * 4 * side + index % side * 2;
        (square[corner] + square[corner + 1] + square[corner + 2 * side] + square[corner + 2 * side + 1]) / 4.0
    })
}

fn curvature(square: &[f32]) -> f32 {
    let side = square.len().isqrt();
    let mut columns = [0.0; CELL];
    for rows in square.windows(3 * side).step_by(side) {
        for (x, sum) in (side + 1..2 * side - 1).zip(&mut columns) {
            *sum += (rows[x - 1] + rows[x + 1] - 2.0 * rows[x]).powi(2)
                + (rows[x - side] + rows[x + side] - 2.0 * rows[x]).powi(2);
        }
    }
    columns.iter().sum::<f32>() / (side - 2).pow(2) as f32
}

fn slopes(half: &[f32; 64]) -> [f32; 2 * SLOPES] {
    let across: [f32; SLOPES] = std::array::from_fn(|i| half[i / 7 * 8 + i % 7 + 1] - half[i / 7 * 8 + i % 7]);
    let down: [f32; SLOPES] = std::array::from_fn(|i| half[i + 8] - half[i]);
    let ramp = [mean(&across), mean(&down)];
    std::array::from_fn(|i| if i < SLOPES { across[i] - ramp[0] } else { down[i - SLOPES] - ramp[1] })
}

impl Cell {
    /// `fine` is measured after `halvings` halvings of the thumbnail.
    pub fn at(luma: &[u8], corner: [f32; 2], halvings: usize) -> Cell {
        let [x, y] = corner.map(|along| (along.round() as usize).min(INPUT_SIDE - CELL));
        let rows: [[f32; CELL]; CELL] = std::array::from_fn(|row| {
            let row = &luma[(y + row) * INPUT_SIDE + x..][..CELL];
            std::array::from_fn(|x| row[x].into())
        });
        let half: [f32; 64] = halved(rows.as_flattened());
        let quarter: [f32; 16] = halved(&half);
        let (mean, slopes) = (mean(&quarter), slopes(&half));
        let deviations = quarter.map(|value| value - mean);
        Cell {
            mean,
            energy: mean_product(&slopes, &slopes),
            slopes,
            coarse: mean_product(&deviations, &deviations),
            fine: curvature([rows.as_flattened(), &half, &quarter][halvings]),
        }
    }

    /// The covariance of the two cells' slopes.
    pub fn shared_energy(&self, other: &Cell) -> f32 {
        mean_product(&self.slopes, &other.slopes)
    }
}
