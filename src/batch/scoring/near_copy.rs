//! Tells a near copy of a reference from a view at another pose, by where the edges are.

use crate::error::Result;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Camera;
use crate::stages::preprocess::{Layout, Preprocessor};

/// Coarse enough to forgive blur, noise, compression and a shift of a few pixels.
const SIDE: usize = 32;
/// The correlation of edges from which two images count as copies.
const NEAR_COPY: f32 = 0.85;

/// Cameras are neighbours up to this angle, in degrees, and this share of the spread of all cameras.
const NEIGHBOUR_ANGLE: f64 = 3.0;
const NEIGHBOUR_DISTANCE: f64 = 0.1;

/// Whether a right view from one camera may look like a copy of the other's photo.
pub fn are_neighbours(a: &Camera, b: &Camera, spread: f64) -> bool {
    let distance = a.centre().iter().zip(b.centre()).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    a.turn_to(b).to_degrees() <= NEIGHBOUR_ANGLE && distance <= NEIGHBOUR_DISTANCE * spread
}

/// A thumbnail's gradients, at unit length so that exposure does not count. A flat image has zeros.
#[derive(PartialEq)]
pub struct Edges(Vec<f32>);

pub struct EdgeFinder(Preprocessor);

impl EdgeFinder {
    pub fn new() -> Result<EdgeFinder> {
        Ok(EdgeFinder(Preprocessor::new(SIDE, Layout::ChannelsLast)?))
    }

    pub fn edges(&mut self, frame: Frame) -> Result<Edges> {
        let mut colours = vec![[0.0f32; 3]; SIDE * SIDE];
        self.0.image(frame, colours.as_flattened_mut())?;
        let grey: Vec<f32> = colours.iter().map(|colour| colour.iter().sum()).collect();
        let across = grey.chunks(SIDE).flat_map(|row| row.windows(2)).map(|pair| pair[1] - pair[0]);
        let down = grey.iter().zip(&grey[SIDE..]).map(|(upper, lower)| lower - upper);
        // g / sqrt(|g| + 0.25) compresses large gradients, so that an object's outline on black does not dominate.
        let gradients: Vec<f32> = across.chain(down).map(|g| g / (g.abs() + 0.25).sqrt()).collect();
        let length = gradients.iter().map(|g| g * g).sum::<f32>().sqrt().max(f32::EPSILON);
        Ok(Edges(gradients.iter().map(|g| g / length).collect()))
    }
}

impl Edges {
    pub fn is_near_copy_of(&self, other: &Edges) -> bool {
        self.0.iter().zip(&other.0).map(|(own, other)| own * other).sum::<f32>() >= NEAR_COPY
    }
}
