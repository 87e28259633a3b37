//! Alignment from the user's cameras and depth, checked against that from the features.

use std::sync::Arc;

use super::disagreement::{disagrees, distance};
use super::references::Prepared;
use super::search::{Found, mean};
use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::geometry::{Camera, Depth, Surface};
use crate::stages::align::{Alignment, CELLS, SIDE};

/// A smaller share of the query in the reference's view is no overlap.
const LEAST_OVERLAP: f32 = 0.02;
/// Places are kept within an image's width of the reference. A point behind its camera goes there too.
const FAR: f32 = 3.0;

pub struct Reprojection<'a> {
    surface: Surface,
    cameras: Vec<&'a Camera>,
}

impl<'a> Reprojection<'a> {
    /// `None` for a query without depth.
    pub fn new(
        frame: Frame,
        camera: Option<&Camera>,
        depth: Option<&Depth>,
        photos: &'a [Arc<Prepared>],
    ) -> Result<Option<Self>> {
        let Some(depth) = depth else { return Ok(None) };
        let (Some(camera), Some(cameras)) = (camera, photos.iter().map(|photo| photo.camera.as_ref()).collect()) else {
            fail!(Usage, "a query with depth needs a camera, and so does every reference")
        };
        camera.check_fits(frame.width(), frame.height())?;
        Ok(Some(Reprojection { surface: Surface::new(camera, depth, SIDE)?, cameras }))
    }

    pub fn is_hidden(&self, reference: usize, cell: usize) -> bool {
        self.surface.is_hidden(cell, self.cameras[reference])
    }

    /// Replaces the features' alignment. Where the depth is unknown their guess stays, outside the mask.
    pub fn apply(&self, found: &mut Found) {
        let camera = self.cameras[found.reference];
        let place = |cell, factor| {
            let on_grid = |place: [f64; 2]| place.map(|p| (2.0 * p as f32 - 1.0).clamp(-FAR, FAR));
            self.surface.is_known(cell).then(|| self.surface.place(cell, factor, camera).map_or([FAR; 2], on_grid))
        };
        found.geometry_disagrees = disagrees(found, place);
        let Alignment { grid, mask, confidence } = &mut found.alignment;
        for cell in 0..CELLS {
            let place = place(cell, 1.0).unwrap_or(grid[cell]);
            let miss = distance(place, grid[cell]);
            (grid[cell], mask[cell]) = (place, self.surface.share_inside(cell, camera));
            confidence[cell] = mask[cell].min(confidence[cell] / (1.0 + miss * miss));
        }
        found.same_scene = mean(mask) >= LEAST_OVERLAP;
    }
}
