//! The grid of cells on which images are aligned: one cell for each of the backbone's patches.

/// Cells along each side of an image, and in all.
pub const SIDE: usize = 16;
pub const CELLS: usize = SIDE * SIDE;

/// One value for each cell, row by row.
pub type Plane = [f32; CELLS];

/// A cell is not found at the first mean confidence around it, and wholly found from the second.
const FOUND: [f32; 2] = [0.15, 0.4];

/// Where each cell of the query lies in the reference.
pub struct Alignment {
    /// `[x, y]`, where -1 and 1 are the reference's edges.
    pub grid: [[f32; 2]; CELLS],
    /// 1 inside the reference's view and 0 outside it, with a soft edge.
    pub mask: [f32; CELLS],
    /// 1 where a clear match supports the position, and 0 where it is only extrapolated.
    pub confidence: [f32; CELLS],
}

impl Alignment {
    /// From 0 to 1: whether the reference really shows a cell. A flat cell has no clear match, so its neighbours speak too.
    pub fn found(&self, cell: usize) -> f32 {
        let around = |index: usize| [index.saturating_sub(1), index, (index + 1).min(SIDE - 1)];
        let confidences = around(cell / SIDE).map(|y| around(cell % SIDE).map(|x| self.confidence[y * SIDE + x]));
        let mean = confidences.as_flattened().iter().sum::<f32>() / 9.0;
        self.mask[cell] * ((mean - FOUND[0]) / (FOUND[1] - FOUND[0])).clamp(0.0, 1.0)
    }
}
