//! How an alignment stretches and turns the query. No camera sees a scene in a mirror, so a negative determinant is a fault.

use super::cells::{Alignment, CELLS, Plane, SIDE};

pub const MOTION_CUES: usize = 4;
/// Larger slopes come only from an alignment that failed.
const STEEPEST: f32 = 2.0;

impl Alignment {
    /// The derivative of the place along one axis of the query, by central differences. It is 1 for a copy.
    fn slope(&self, cell: usize, axis: usize) -> [f32; 2] {
        let step = [1, SIDE][axis];
        let index = cell / step % SIDE;
        let (back, on) = (usize::from(index > 0), usize::from(index + 1 < SIDE));
        let (before, after) = (self.grid[cell - back * step], self.grid[cell + on * step]);
        [0, 1].map(|along| (after[along] - before[along]) * SIDE as f32 / (2 * (back + on)) as f32)
    }

    /// `dx'/dx`, `dy'/dy`, the Jacobian's determinant, and the confidence.
    pub fn motion_cues(&self) -> [Plane; MOTION_CUES] {
        let mut cues = [self.confidence; MOTION_CUES];
        for cell in 0..CELLS {
            let ([xx, yx], [xy, yy]) = (self.slope(cell, 0), self.slope(cell, 1));
            for (plane, value) in cues.iter_mut().zip([xx, yy, xx * yy - xy * yx]) {
                plane[cell] = value.clamp(-STEEPEST, STEEPEST);
            }
        }
        cues
    }

    /// Whether the confident cells, taken together, lie in the reference as their mirror image.
    pub fn is_mirrored(&self) -> bool {
        let [_, _, determinants, confidences] = self.motion_cues();
        determinants.iter().zip(confidences).map(|(determinant, confidence)| determinant * confidence).sum::<f32>()
            < 0.0
    }

    /// Each cell at its own position.
    pub fn unmoved_grid() -> [[f32; 2]; CELLS] {
        std::array::from_fn(|cell| [cell % SIDE, cell / SIDE].map(|index| (2 * index + 1) as f32 / SIDE as f32 - 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_has_a_negative_determinant_and_a_half_turn_does_not() {
        for (scales, mirrored) in [([1.0, 1.0], false), ([-0.5, 1.0], true), ([1.0, -1.0], true), ([-1.0, -1.5], false)]
        {
            let grid = Alignment::unmoved_grid().map(|[x, y]| [scales[0] * x, scales[1] * y]);
            let alignment = Alignment { grid, mask: [1.0; CELLS], confidence: [0.5; CELLS] };
            let expected = [scales[0], scales[1], scales[0] * scales[1], 0.5];
            assert_eq!(alignment.motion_cues(), expected.map(|value| [value; CELLS]));
            assert_eq!(alignment.is_mirrored(), mirrored);
        }
    }
}
