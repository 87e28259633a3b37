//! Where each part of the query lies in the reference.

mod cells;
mod cues;
mod detail;
mod features;
mod homography;
mod motion;
mod products;
pub mod scene;
#[cfg(test)]
mod tests;
pub mod texture;

use priqa_kernels::dense::{Dense, DenseMode};
use priqa_kernels::simd::Level;

pub use self::cells::{Alignment, CELLS, Plane, SIDE};
pub use self::cues::CUES;
use self::cues::Cues;
pub use self::detail::{DETAIL_CUES, Detail};
pub use self::motion::MOTION_CUES;
pub use self::products::FEATURE_CUES;
use crate::runtime::model::dinov2::{GRID, WIDTH};

const _: () = assert!(SIDE == GRID);

/// The features alone are convincing if the mean of this many best matches reaches the threshold.
const STRONGEST: usize = 16;
const CONVINCING: f32 = 0.83;

/// What each cell of the query matches in a reference.
pub struct Matched {
    /// `[channel][cell]`; [`Cues::planes`] lists the channels.
    pub cues: [Plane; CUES],
    /// [`products::feature_cues`] lists the channels.
    pub feature_cues: [Plane; FEATURE_CUES],
    /// `[cell][channel]`: a blend of the most similar reference features.
    pub features: Vec<f32>,
    /// `[channel][cell]`: the same blend of the reference's texture.
    pub texture: Vec<f32>,
}

impl Alignment {
    /// Takes the cells that land where the reference is not `visible` out of its view.
    pub fn hide(&mut self, visible: &Plane) {
        for cell in 0..CELLS {
            let position =
                self.grid[cell].map(|at| ((at + 1.0) * SIDE as f32 / 2.0 - 0.5).clamp(0.0, SIDE as f32 - 1.0));
            let share = (2.0 * cues::interpolate(visible, position) - 1.0).clamp(0.0, 1.0);
            self.mask[cell] *= share;
            self.confidence[cell] *= share;
        }
    }
}

/// The cosines of every query cell with every reference cell.
pub struct Matches {
    /// `[query cell][reference cell]`
    pub similarity: Vec<f32>,
    best: [f32; CELLS],
}

impl Matches {
    /// Both arguments are features of unit length.
    pub fn new(query: &[f32], reference: &[f32], threads: usize) -> Matches {
        let mut similarity = vec![0.0; CELLS * CELLS];
        Dense::dot_products(Level::chosen(), reference, WIDTH).run(DenseMode::Replace(query), &mut similarity, threads);
        let best = std::array::from_fn(|cell| cues::row_maximum(&similarity[cell * CELLS..][..CELLS]));
        Matches { similarity, best }
    }

    /// No query cell matches a reference cell that is less than half `visible` better than it matches the average one.
    pub fn hide(&mut self, visible: &Plane) {
        for (row, best) in self.similarity.chunks_exact_mut(CELLS).zip(&mut self.best) {
            let mean = row.iter().sum::<f32>() / CELLS as f32;
            for (cosine, _) in row.iter_mut().zip(visible).filter(|(_, visible)| **visible < 0.5) {
                *cosine = cosine.min(mean);
            }
            *best = cues::row_maximum(row);
        }
    }

    /// Each query cell's highest cosine.
    pub fn best(&self) -> [f32; CELLS] {
        self.best
    }

    pub fn are_convincing(&self) -> bool {
        self.strength() >= CONVINCING
    }

    /// The mean of the highest cosines.
    pub fn strength(&self) -> f32 {
        let mut best = self.best();
        best.sort_by(|a, b| b.total_cmp(a));
        best[..STRONGEST].iter().sum::<f32>() / STRONGEST as f32
    }

    /// The alignment that the features alone suggest.
    pub fn align(&self) -> Alignment {
        features::align(&self.similarity)
    }

    /// Describes the matches under an alignment from any source, given the query's features, and the
    /// reference's features and texture.
    pub fn describe(&self, alignment: &Alignment, query: &[f32], reference: &[f32], texture: &[f32]) -> Matched {
        let cues = Cues::new(&self.similarity, &alignment.grid);
        let features = cues.matched_features(reference);
        Matched {
            feature_cues: products::feature_cues(query, &features),
            features,
            texture: texture::matched(texture, &cues.blends),
            cues: cues.planes,
        }
    }
}
