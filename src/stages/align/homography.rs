//! A weighted least-squares homography between two grids of patches.

use super::cells::SIDE;

const HALF: f64 = SIDE as f64 / 2.0;
const UNKNOWNS: usize = 8;
/// Ridge weights that pull each parameter towards the identity, so that a fit to few matches is well-posed.
const PRIOR: [f64; UNKNOWNS] = [0.05, 0.05, 0.001, 0.05, 0.05, 0.001, 0.3, 0.3];

/// The first eight entries of the matrix, for coordinates in [-1, 1]; the ninth is 1.
pub struct Homography([f64; UNKNOWNS]);

impl Homography {
    pub const IDENTITY: Self = Self([1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]);

    /// Fits `(from, to, weight)` triples, in cells.
    pub fn fit(pairs: impl Iterator<Item = ([f32; 2], [f32; 2], f32)>) -> Self {
        let mut system = [[0.0; UNKNOWNS + 1]; UNKNOWNS];
        for (k, row) in system.iter_mut().enumerate() {
            row[k] = PRIOR[k];
            row[UNKNOWNS] = PRIOR[k] * Self::IDENTITY.0[k];
        }
        // With p = (x, y, 1), a pair's equations are (p, 0, -up) and (0, p, -vp), so every block of
        // the normal equations is a weighted sum of the products of p with itself.
        let mut blocks = [[0.0; 6]; 4];
        for (from, to, weight) in pairs {
            let ([x, y], [u, v]) = (normalise(from), normalise(to));
            let products = [x * x, x * y, x, y * y, y, 1.0].map(|product| product * f64::from(weight));
            for (block, factor) in blocks.iter_mut().zip([1.0, -u, -v, u * u + v * v]) {
                block.iter_mut().zip(products).for_each(|(sum, product)| *sum += factor * product);
            }
        }
        for (i, row) in system.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                let block = match (i.min(j) / 3, i.max(j) / 3) {
                    (0, 1) => continue,
                    (first, 2) => first + 1,
                    _ => 0,
                };
                let sum = blocks[block][[[0, 1, 2], [1, 3, 4], [2, 4, 5]][i % 3][j % 3]];
                *entry += if j < UNKNOWNS { sum } else { -sum };
            }
        }
        Self(solve(system))
    }

    pub fn apply(&self, point: [f32; 2]) -> [f32; 2] {
        let ([x, y], h) = (normalise(point), &self.0);
        // Points near or past the horizon land far outside the image instead of wrapping around.
        let depth = (h[6] * x + h[7] * y + 1.0).max(0.2);
        [h[0] * x + h[1] * y + h[2], h[3] * x + h[4] * y + h[5]]
            .map(|value| ((value / depth).clamp(-4.0, 4.0) * HALF + HALF - 0.5) as f32)
    }
}

fn normalise(point: [f32; 2]) -> [f64; 2] {
    point.map(|value| (f64::from(value) + 0.5) / HALF - 1.0)
}

/// Gauss-Jordan elimination. The prior makes the matrix positive definite, so it needs no pivoting.
fn solve(mut system: [[f64; UNKNOWNS + 1]; UNKNOWNS]) -> [f64; UNKNOWNS] {
    for k in 0..UNKNOWNS {
        let pivot = system[k].map(|entry| entry / system[k][k]);
        for row in &mut system {
            let factor = row[k];
            row.iter_mut().zip(pivot).for_each(|(entry, term)| *entry -= factor * term);
        }
        system[k] = pivot;
    }
    system.map(|row| row[UNKNOWNS])
}
