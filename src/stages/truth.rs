//! PSNR and SSIM against a true photo, as scikit-image computes them with `gaussian_weights=True`, `sigma=1.5`,
//! `use_sample_covariance=False` and the mean over red, green and blue.

use std::collections::VecDeque;

use priqa_kernels::simd::Level;

use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::geometry::same_shape;
use crate::pixels::resize::Resizer;

/// Equal images get this many decibels, since JSON has no infinity.
const HIGHEST_PSNR: f64 = 100.0;
const SIGMA: f32 = 1.5;
const WINDOW: usize = 11;
const C1: f32 = 1e-4;
const C2: f32 = 9e-4;

pub struct Agreement {
    pub psnr: f64,
    /// `None` for an image that is smaller than the window.
    pub ssim: Option<f64>,
}

/// A truth of another size is resized to the query's. One of another shape is an error.
pub fn agreement(query: Frame, truth: Frame) -> Result<Agreement> {
    let [size, true_size] = [query, truth].map(|frame| [frame.width(), frame.height()]);
    if !same_shape(size, true_size) {
        let ([width, height], [true_width, true_height]) = (size, true_size);
        fail!(Input, "it is {true_width}x{true_height}, which is not its query's {width}x{height} resized");
    }
    let truth = match size == true_size {
        true => truth.to_rgb(),
        false => {
            let mut resizer = Resizer::with_limit(Level::chosen(), size, true_size, 1);
            resizer.resize(truth).iter().flat_map(|&[r, g, b, _]| [r, g, b]).collect()
        }
    };
    let query = query.to_rgb();
    Ok(Agreement { psnr: psnr(&query, &truth), ssim: ssim(&query, &truth, size) })
}

fn psnr(a: &[u8], b: &[u8]) -> f64 {
    let squares: u64 = a.iter().zip(b).map(|(a, b)| u64::from(a.abs_diff(*b)).pow(2)).sum();
    (10.0 * (255.0 * 255.0 * a.len() as f64 / squares as f64).log10()).min(HIGHEST_PSNR)
}

/// The sum of `WINDOW` rows of `len` values, weighted by a Gaussian.
fn windowed<'a>(rows: impl Iterator<Item = &'a [f32]>, len: usize) -> Vec<f32> {
    let gaussian: [f32; WINDOW] = std::array::from_fn(|at| (-0.5 * ((at as f32 - 5.0) / SIGMA).powi(2)).exp());
    let (total, mut sums) = (gaussian.iter().sum::<f32>(), vec![0.0; len]);
    for (row, weight) in rows.zip(gaussian.map(|weight| weight / total)) {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

/// The mean over the windows that lie wholly inside the image.
fn ssim(a: &[u8], b: &[u8], [width, height]: [usize; 2]) -> Option<f64> {
    let (len, rows) = (3 * (width.checked_sub(WINDOW)? + 1), height.checked_sub(WINDOW)? + 1);
    let (mut recent, mut total) = (VecDeque::new(), 0.0);
    for (a, b) in a.chunks(3 * width).zip(b.chunks(3 * width)) {
        // Values around 0 lose less to cancellation in the variances.
        let [a, b] = [a, b].map(|row| Vec::from_iter(row.iter().map(|&byte| f32::from(byte) / 255.0 - 0.5)));
        let squares = a.iter().zip(&b).map(|(a, b)| a * a + b * b).collect();
        let products = a.iter().zip(&b).map(|(a, b)| a * b).collect();
        recent.push_back([a, b, squares, products].map(|row| windowed((0..WINDOW).map(|x| &row[3 * x..]), len)));
        if recent.len() == WINDOW {
            let [a, b, squares, products] = [0, 1, 2, 3].map(|at| windowed(recent.iter().map(|row| &row[at][..]), len));
            for (((a, b), squares), products) in a.iter().zip(b).zip(squares).zip(products) {
                let structure = (2.0 * (products - a * b) + C2) / (squares - a * a - b * b + C2);
                let (a, b) = (a + 0.5, b + 0.5);
                total += f64::from(structure * (2.0 * a * b + C1) / (a * a + b * b + C1));
            }
            recent.pop_front();
        }
    }
    Some(total / (len * rows) as f64)
}
