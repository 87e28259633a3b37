//! Tells a near copy of a reference from a view at another pose, by where the edges are.

use priqa_kernels::simd::Level;

use crate::engine::embedding::Thumbnail;
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::Camera;
use crate::pixels::resize::Resizer;
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::preprocess::grey_values;

/// Coarse enough to forgive blur, noise, compression and a shift of a few pixels.
const SIDE: usize = 32;
/// The correlation of edges from which two images count as copies.
const NEAR_COPY: f32 = 0.85;

/// Cameras are neighbours up to this angle, in degrees, and this share of the spread of all cameras.
const NEIGHBOUR_ANGLE: f64 = 3.0;
const NEIGHBOUR_DISTANCE: f64 = 0.1;

/// Whether a right view from one camera may look like a copy of the other's photo.
pub fn are_neighbours(a: &Camera, b: &Camera, spread: f64) -> bool {
    a.turn_to(b).to_degrees() <= NEIGHBOUR_ANGLE && a.distance_to(b) <= NEIGHBOUR_DISTANCE * spread
}

/// A thumbnail's gradients, at unit length so that exposure does not count. A flat image has zeros.
pub struct Edges(Vec<f32>);

/// The contrast from black to white, against which gradients are compressed.
const WHITE: f32 = 13.3;

impl Edges {
    pub fn new(thumbnail: &Thumbnail) -> Edges {
        let mut resizer = Resizer::with_limit(Level::chosen(), [SIDE; 2], [INPUT_SIDE; 2], 1);
        let frame = Frame::new(&thumbnail.luma, INPUT_SIDE, INPUT_SIDE, PixelFormat::Gray).expect("it has that size");
        let grey = Vec::from_iter(grey_values(resizer.resize(frame)).map(|value| WHITE * value));
        let across = grey.chunks(SIDE).flat_map(|row| row.windows(2)).map(|pair| pair[1] - pair[0]);
        let down = grey.iter().zip(&grey[SIDE..]).map(|(upper, lower)| lower - upper);
        // g / sqrt(|g| + 0.25) compresses large gradients, so that an object's outline on black does not dominate.
        let gradients: Vec<f32> = across.chain(down).map(|g| g / (g.abs() + 0.25).sqrt()).collect();
        let length = gradients.iter().map(|g| g * g).sum::<f32>().sqrt().max(f32::EPSILON);
        Edges(gradients.iter().map(|g| g / length).collect())
    }

    pub fn is_near_copy_of(&self, other: &Edges) -> bool {
        self.0.iter().zip(&other.0).map(|(own, other)| own * other).sum::<f32>() >= NEAR_COPY
    }
}
