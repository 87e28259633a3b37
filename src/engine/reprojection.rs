//! Alignment from the user's cameras and depth.

use std::sync::Arc;

use super::disagreement::{self, distance};
use super::query::Query;
use super::references::Reference;
use crate::error::{Result, fail};
use crate::pixels::geometry::{Camera, Surface};
use crate::stages::align::{Alignment, CELLS, Matches, SIDE};

/// Places are clamped to [-FAR, FAR], where the reference spans [-1, 1]. A point behind its camera is put at FAR.
const FAR: f32 = 3.0;

pub struct Reprojection<'a> {
    surface: Surface,
    cameras: Vec<&'a Camera>,
}

impl<'a> Reprojection<'a> {
    /// `None` for a query without depth.
    pub fn new(query: &Query, references: &'a [Arc<Reference>]) -> Result<Option<Self>> {
        let Some(depth) = query.depth else { return Ok(None) };
        let cameras = references.iter().map(|reference| reference.camera.as_ref()).collect();
        let (Some(camera), Some(cameras)) = (&query.camera, cameras) else {
            fail!(Usage, "a query with depth needs a camera, and so does every reference")
        };
        camera.check_fits(query.frame.width(), query.frame.height())?;
        Ok(Some(Reprojection { surface: Surface::new(camera, depth, SIDE)?, cameras }))
    }

    pub fn is_hidden(&self, reference: usize, cell: usize) -> bool {
        self.surface.is_hidden(cell, self.cameras[reference])
    }

    /// Where a cell lies in a reference, with its depth multiplied by `factor`. `None` if the depth is unknown.
    fn place(&self, reference: usize, cell: usize, factor: f64) -> Option<[f32; 2]> {
        let on_grid = |place: [f64; 2]| place.map(|along| (2.0 * along as f32 - 1.0).clamp(-FAR, FAR));
        let place = || self.surface.place(cell, factor, self.cameras[reference]).map_or([FAR; 2], on_grid);
        self.surface.is_known(cell).then(place)
    }

    /// Whether the geometry plainly contradicts the features' alignment with a reference.
    pub fn disagrees(&self, reference: usize, matches: &Matches, alignment: &Alignment) -> bool {
        disagreement::disagrees(matches, alignment, |cell, factor| self.place(reference, cell, factor))
    }

    /// Replaces the features' alignment. Where the depth is unknown their guess stays, outside the mask.
    pub fn realign(&self, reference: usize, Alignment { grid, mask, confidence }: &mut Alignment) {
        for cell in 0..CELLS {
            let place = self.place(reference, cell, 1.0).unwrap_or(grid[cell]);
            let miss = distance(place, grid[cell]);
            (grid[cell], mask[cell]) = (place, self.surface.share_inside(cell, self.cameras[reference]));
            confidence[cell] = mask[cell].min(confidence[cell] / (1.0 + miss * miss));
        }
    }
}
