//! The gradient of 3DGS's loss, `0.8 * L1 + 0.2 * (1 - SSIM)`, summed over the pixels.

use std::array::from_fn;

use crate::raster::Picture;

const SSIM_SHARE: f32 = 0.2;
const C1: f32 = 1e-4;
const C2: f32 = 9e-4;
/// A Gaussian of 1.5 pixels.
const WINDOW: [f32; 9] = [0.0076, 0.0361, 0.1096, 0.2134, 0.2666, 0.2134, 0.1096, 0.0361, 0.0076];
const REACH: usize = WINDOW.len() / 2;

fn weighted_sum(out: &mut [f32], taps: [&[f32]; WINDOW.len()]) {
    let taps = taps.map(|tap| &tap[..out.len()]);
    for (at, out) in out.iter_mut().enumerate() {
        *out = (0..REACH).fold(WINDOW[REACH] * taps[REACH][at], |sum, tap| {
            sum + WINDOW[tap] * (taps[tap][at] + taps[2 * REACH - tap][at])
        });
    }
}

/// With zeros beyond the edges, so that it is its own transpose.
fn blurred(plane: &[f32], width: usize) -> Vec<f32> {
    let (mut out, zeros, mut line) = (vec![0.0; plane.len()], vec![0.0; width], vec![0.0; width + 2 * REACH]);
    for (y, out) in out.chunks_exact_mut(width).enumerate() {
        let row = |tap: usize| plane.get((y + tap).checked_sub(REACH)? * width..)?.get(..width);
        weighted_sum(&mut line[REACH..][..width], from_fn(|tap| row(tap).unwrap_or(&zeros)));
        weighted_sum(out, from_fn(|tap| &line[tap..]));
    }
    out
}

fn of_plane(drawn: &[f32], photo: &[f32], weights: &[f32], width: usize) -> Vec<f32> {
    let squares = Vec::from_iter(drawn.iter().zip(photo).map(|(x, y)| x * x + y * y));
    let product = Vec::from_iter(drawn.iter().zip(photo).map(|(x, y)| x * y));
    // Each of these becomes the gradient of SSIM by itself.
    let [mut mean, mut squares, mut product] = [drawn, &squares, &product].map(|plane| blurred(plane, width));
    let others = blurred(photo, width).into_iter().zip(weights);
    for (((mean, squares), product), (y, weight)) in mean.iter_mut().zip(&mut squares).zip(&mut product).zip(others) {
        let (x, powers) = (*mean, *mean * *mean + y * y);
        let (light, structure) = (2.0 * x * y + C1, 2.0 * (*product - x * y) + C2);
        let (by_light, by_structure) = ((powers + C1).recip(), (*squares - powers + C2).recip());
        let scale = weight * by_light * by_structure;
        let ssim = light * structure * scale;
        *mean = 2.0 * (y * (structure - light) * scale + x * ssim * (by_structure - by_light));
        (*squares, *product) = (-ssim * by_structure, 2.0 * light * scale);
    }
    let [mean, squares, product] = [mean, squares, product].map(|plane| blurred(&plane, width));
    let pixels = drawn.iter().zip(photo).zip(weights).zip(mean.iter().zip(&squares).zip(&product));
    let slope = pixels.map(|(((x, y), weight), ((mean, squares), product))| {
        (1.0 - SSIM_SHARE) * weight.copysign(x - y) - SSIM_SHARE * (mean + 2.0 * x * squares + y * product)
    });
    slope.collect()
}

pub fn gradient(drawn: &Picture, photo: &Picture, weights: &[f32], width: usize) -> Picture {
    from_fn(|channel| of_plane(&drawn[channel], &photo[channel], weights, width))
}
