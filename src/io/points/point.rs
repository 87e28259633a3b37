//! One point of a sparse cloud.

pub const MAX_POINTS: usize = 20_000_000;

#[derive(Debug, PartialEq)]
pub struct Point {
    pub position: [f64; 3],
    pub colour: [u8; 3],
    /// COLMAP's reprojection error in pixels, or 0.
    pub error: f64,
}

impl Point {
    /// One point that is not finite as a float would spoil a trainer's whole scene.
    pub fn is_finite(&self) -> bool {
        self.position.iter().all(|&value| (value as f32).is_finite())
    }
}
