//! The partial map: query features against the reference's, warped into the query's frame.

use ndarray::{ArrayView2, Axis};
use priqa_kernels::grid_sample;
use priqa_kernels::layer_norm::unit_length;
use priqa_kernels::simd::Level;

use crate::pixels::map::Map;
use crate::runtime::model::dinov2::{GRID, WIDTH};

const UNCERTAINTY: f32 = 0.3;
const LEAST_UNCERTAINTY: f32 = 0.01;

/// The cosine, clamped to [0, 1] and zero outside the mask, and that mask.
#[derive(Clone, Debug)]
pub struct Partial {
    pub map: Map,
    pub mask: Map,
}

impl Partial {
    /// `query` and `reference` are features of unit length; `grid` and `mask` have one entry a cell.
    pub fn new(query: &[f32], reference: &[f32], grid: &[[f32; 2]], mask: &[f32]) -> Partial {
        let mut warped = vec![0.0; query.len()];
        grid_sample::bilinear(Level::chosen(), reference, [GRID, GRID, WIDTH], grid, &mut warped);
        unit_length(Level::chosen(), &mut warped, WIDTH);
        let [query, warped] = [query, &warped].map(|features| ArrayView2::from(features.as_chunks::<WIDTH>().0));
        let cosines = query.axis_iter(Axis(0)).zip(warped.axis_iter(Axis(0))).map(|(query, warped)| query.dot(&warped));
        let map = cosines.zip(mask).map(|(cosine, mask)| cosine.clamp(0.0, 1.0) * mask).collect();
        Partial { map: Map::new(GRID, map), mask: Map::new(GRID, mask.to_vec()) }
    }

    /// For an engine without the refinement network: the error that the score stays within four times in five. It grows with what the reference
    /// does not confirm, since there a fault and a change of viewpoint look alike.
    pub fn uncertainty(&self) -> f32 {
        (UNCERTAINTY * (1.0 - self.map.mean())).max(LEAST_UNCERTAINTY)
    }
}
