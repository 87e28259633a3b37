//! Alignment from the user's cameras and depth.

use std::sync::Arc;

use priqa_kernels::field::Field;
use priqa_kernels::raster::Lattice;

use super::disagreement::{self, distance};
use super::query::Query;
use super::references::Candidate;
use crate::error::{Result, fail};
use crate::pixels::geometry::{Camera, Depth, Surface};
use crate::stages::align::{Alignment, CELLS, Matches, SIDE};

/// Grid are clamped to [-FAR, FAR], where the reference spans [-1, 1]. A point behind its camera is put at FAR.
const FAR: f32 = 3.0;
/// Nodes along each side of the field that the flow starts from.
const FINE_SIDE: usize = 64;

pub struct Reprojection<'a> {
    camera: &'a Camera,
    depth: &'a Depth,
    surface: Surface,
    cameras: Vec<&'a Camera>,
}

impl<'a> Reprojection<'a> {
    /// `None` for a query without depth.
    pub fn new(query: &'a Query, references: &'a [Arc<Candidate>]) -> Result<Option<Self>> {
        let Some(depth) = query.depth else { return Ok(None) };
        let cameras = references.iter().map(|reference| reference.camera.as_ref()).collect();
        let (Some(camera), Some(cameras)) = (&query.camera, cameras) else {
            fail!(Usage, "a query with depth needs a camera, and so does every reference")
        };
        Ok(Some(Reprojection { camera, depth, surface: Surface::new(camera, depth, SIDE)?, cameras }))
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

    /// The query's surface, finely enough for [`Self::field`].
    pub fn fine_surface(&self) -> Result<Surface> {
        Surface::new(self.camera, self.depth, FINE_SIDE)
    }

    /// Where that surface lies in a reference. Nodes that have no place take that of `fallback`.
    pub fn field(&self, surface: &Surface, reference: usize, fallback: &Field) -> Field {
        let (nodes, reach) = (Lattice::new(FINE_SIDE, FINE_SIDE), 0.5 * FAR);
        let place = |(node, position)| match surface.place(node, 1.0, self.cameras[reference]) {
            Some(place) => place.map(|along| (along as f32).clamp(0.5 - reach, 0.5 + reach)),
            None => fallback.at(position),
        };
        Field::new(nodes, nodes.positions().enumerate().map(place))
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
