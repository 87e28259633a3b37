//! Aspect ratios.

/// Whether two images can be resized copies of each other, with each side rounded to whole pixels or blocks.
pub(crate) fn same_shape([width, height]: [usize; 2], [other_width, other_height]: [usize; 2]) -> bool {
    let shortest = width.min(height).min(other_width).min(other_height) as f64;
    let stretch = (width as f64 / height as f64) / (other_width as f64 / other_height as f64);
    stretch.ln().abs() <= 0.05 + 1.0 / shortest
}
