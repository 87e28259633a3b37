//! A depth map.

use crate::error::{Result, fail};

/// For each pixel, the distance along the optical axis in the cameras' unit. Values that are zero,
/// negative or not finite mean unknown. It covers the whole image, at any resolution.
#[derive(Clone, PartialEq)]
pub struct Depth {
    values: Vec<f32>,
    width: usize,
}

impl Depth {
    /// Takes the values a row after another, from the top. It is an error unless they fill the size.
    pub fn new(values: Vec<f32>, width: usize, height: usize) -> Result<Depth> {
        if values.is_empty() || width.checked_mul(height) != Some(values.len()) {
            fail!(Input, "{} values do not make a depth map of {width}x{height}", values.len());
        }
        Ok(Depth { values, width })
    }

    /// The width in pixels.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The height in pixels.
    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    /// The values, a row after another, from the top.
    pub fn values(&self) -> &[f32] {
        &self.values
    }
}

impl std::fmt::Debug for Depth {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Depth({}x{})", self.width, self.height())
    }
}
