//! The grid of cells on which images are aligned: one cell for each of the backbone's patches.

/// Cells along each side of an image, and in all.
pub const SIDE: usize = 16;
pub const CELLS: usize = SIDE * SIDE;

/// One value for each cell, row by row.
pub type Plane = [f32; CELLS];

/// Where each cell of the query lies in the reference.
pub struct Alignment {
    /// `[x, y]`, where -1 and 1 are the reference's edges.
    pub grid: [[f32; 2]; CELLS],
    /// 1 inside the reference's view and 0 outside it, with a soft edge.
    pub mask: [f32; CELLS],
    /// 1 where a clear match supports the position, and 0 where it is only extrapolated.
    pub confidence: [f32; CELLS],
}
