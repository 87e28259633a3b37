//! GridSample on [`ndarray`] arrays, outside any graph.

use ndarray::{Array4, ArrayRef4};
pub use priqa_kernels::grid_sample::{Interpolation, Padding};
use priqa_kernels::grid_sample::{Sampling, size_fault};
use priqa_kernels::planes::Planes;
use priqa_kernels::simd::Level;

use crate::error::{Result, fail};

/// Reads images at the coordinates of a grid, as ONNX's `GridSample` and PyTorch's `grid_sample` do.
///
/// A grid is `[batch, rows, columns, 2]`, its last axis `(x, y)` with the image between -1 and 1.
/// NaN counts as -1. Large arrays are shared between the threads of the current rayon pool.
/// A grid of another shape or batch size is an error.
///
/// ```
/// use priqa::ndarray::array;
/// use priqa::warp::{GridSample, Padding};
///
/// let (image, grid) = (array![[[[10.0, 20.0]]]], array![[[[0.0, 0.0], [5.0, 0.0]]]]);
/// let warped = GridSample::default().padding(Padding::Border).channels_first(&image, &grid)?;
/// assert_eq!(warped, array![[[[15.0, 20.0]]]]);
/// # Ok::<(), priqa::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct GridSample(Sampling);

impl GridSample {
    /// The default is linear.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        GridSample(Sampling { interpolation, ..self.0 })
    }

    /// The default is zeros.
    pub fn padding(self, padding: Padding) -> Self {
        GridSample(Sampling { padding, ..self.0 })
    }

    /// Whether -1 and 1 are the centres of the outer pixels. By default they are their outer edges.
    pub fn align_corners(self, align_corners: bool) -> Self {
        GridSample(Sampling { align_corners, ..self.0 })
    }

    /// From `[batch, channels, height, width]` to `[batch, channels, rows, columns]`.
    pub fn channels_first(&self, images: &ArrayRef4<f32>, grid: &ArrayRef4<f32>) -> Result<Array4<f32>> {
        let (batch, channels, height, width) = images.dim();
        let (rows, columns) = grid_size(grid, batch, [height, width])?;
        let mut output = Array4::zeros((batch, channels, rows, columns));
        with_slices(images, grid, &mut output, |values, grid, output| {
            let (images, threads) = (Planes { values, channels, len: height * width }, rayon::current_num_threads());
            self.0.channels_first(Level::chosen(), images, &[height, width], grid, output, threads);
        });
        Ok(output)
    }

    /// From `[batch, height, width, channels]` to `[batch, rows, columns, channels]`.
    pub fn channels_last(&self, images: &ArrayRef4<f32>, grid: &ArrayRef4<f32>) -> Result<Array4<f32>> {
        let (batch, height, width, channels) = images.dim();
        let (rows, columns) = grid_size(grid, batch, [height, width])?;
        let mut output = Array4::zeros((batch, rows, columns, channels));
        with_slices(images, grid, &mut output, |images, grid, output| {
            let inputs = images.chunks(images.len() / batch).zip(grid.as_chunks().0.chunks(rows * columns));
            for ((image, grid), output) in inputs.zip(output.chunks_mut(rows * columns * channels)) {
                let threads = rayon::current_num_threads();
                self.0.channels_last(Level::chosen(), image, [height, width, channels], grid, output, threads);
            }
        });
        Ok(output)
    }
}

/// The rows and columns of a grid that fits a batch of images with these sides.
fn grid_size(grid: &ArrayRef4<f32>, batch: usize, sides: [usize; 2]) -> Result<(usize, usize)> {
    match (grid.dim(), size_fault(&sides)) {
        (_, Some(fault)) => fail!(Usage, "{fault}"),
        ((grids, rows, columns, 2), _) if grids == batch => Ok((rows, columns)),
        _ => fail!(Usage, "the grid is {:?}, not [{batch}, rows, columns, 2]", grid.shape()),
    }
}

/// Calls `sample` on contiguous values, unless there is nothing to compute.
fn with_slices(
    images: &ArrayRef4<f32>,
    grid: &ArrayRef4<f32>,
    output: &mut Array4<f32>,
    sample: impl FnOnce(&[f32], &[f32], &mut [f32]),
) {
    let (images, grid) = (images.as_standard_layout(), grid.as_standard_layout());
    if let (Some(images), Some(grid), Some(output @ [_, ..])) =
        (images.as_slice(), grid.as_slice(), output.as_slice_mut())
    {
        sample(images, grid, output);
    }
}
