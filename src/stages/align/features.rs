//! Alignment from patch similarities alone.
//!
//! A robust homography explains the camera's motion, and a smooth field of residuals on top of it
//! explains parallax. Every step weighs matches instead of accepting or rejecting them, so rounding
//! noise in the features moves the result only a little. Positions are in cells, as (x, y).

use priqa_kernels::simd::widened;

use super::cells::{Alignment, CELLS, Plane, SIDE};
use super::cues::{column_maxima, fold_columns, row_maximum};
use super::homography::Homography;

type Point = [f32; 2];

/// A match's likelihood is proportional to `exp(cosine / TEMPERATURE)`.
const TEMPERATURE: f32 = 0.025;
/// `exp(x)` counts as 0 for `x <= NEGLIGIBLE`, which keeps denormal numbers out of the sums.
const NEGLIGIBLE: f32 = -9.0;
/// Scales of the robust loss, from lenient to strict, for the first fit of the homography.
const ANNEALING: [f32; 7] = [f32::INFINITY, 8.0, 5.0, 3.0, 2.0, INLIER_SCALE, INLIER_SCALE];
const INLIER_SCALE: f32 = 1.5;
/// For each round, the standard deviation of the Gaussian window in which a match is sought.
const SEARCH_RADII: [f32; 3] = [2.0, 1.5, 1.0];
/// The standard deviation of the Gaussian that smooths the parallax.
const SMOOTHNESS: f32 = 1.5;

/// One query cell's estimated position in the reference, with a weight in [0, 1].
#[derive(Clone, Copy, Default)]
struct Correspondence {
    position: Point,
    weight: f32,
}

impl Correspondence {
    /// The weight in a fit. Squaring lets a few clear matches outweigh many ambiguous ones.
    fn fit_weight(&self) -> f32 {
        self.weight * self.weight
    }
}

/// Aligns two images, given the cosine of each query patch (row) with each reference patch.
pub fn align(similarities: &[f32]) -> Alignment {
    let likelihoods = Likelihoods::new(similarities);
    let mut matches = likelihoods.supported_matches();
    let mut homography = ANNEALING.iter().fold(Homography::IDENTITY, |fit, &scale| refit(&fit, &matches, scale));
    let mut predicted = predict(&homography, &matches);
    for radius in SEARCH_RADII {
        matches = std::array::from_fn(|cell| likelihoods.search(cell, predicted[cell], radius));
        homography = refit(&homography, &matches, INLIER_SCALE);
        predicted = predict(&homography, &matches);
    }
    matches = std::array::from_fn(|cell| likelihoods.refine(similarities, cell, predicted[cell]));
    let positions = predict(&refit(&homography, &matches, INLIER_SCALE), &matches);

    // The mask fades over the cell beyond the outermost patch centres.
    let inside = |p: f32| (p.min(SIDE as f32 - 1.0 - p) + 1.25).clamp(0.0, 1.0);
    let mask = positions.map(|[x, y]| inside(x) * inside(y));
    Alignment {
        grid: positions.map(|position| position.map(|p| (2.0 * p + 1.0) / SIDE as f32 - 1.0)),
        mask,
        confidence: std::array::from_fn(|cell| mask[cell] * matches[cell].weight.sqrt()),
    }
}

/// The likelihood that each query patch (row) shows each reference patch (column).
struct Likelihoods(Vec<f32>);

impl Likelihoods {
    /// A soft mutual-nearest-neighbour test: the softmax over a row, times
    /// `exp((cosine - the column's maximum) / TEMPERATURE)`. A row sums to at most 1.
    fn new(similarities: &[f32]) -> Likelihoods {
        widened(
            #[inline(always)]
            || {
                let mut all = vec![0.0; CELLS * CELLS];
                let column_best = column_maxima(similarities);
                let rows = similarities.chunks_exact(CELLS);
                for (row, likelihoods) in rows.zip(all.chunks_exact_mut(CELLS)) {
                    let (best, inverse_temperature) = (row_maximum(row), TEMPERATURE.recip());
                    for (likelihood, &cosine) in likelihoods.iter_mut().zip(row) {
                        *likelihood = fast_exp((cosine - best) * inverse_temperature);
                    }
                    let total: f32 = fold_columns(likelihoods, 0.0, |sum, likelihood| sum + likelihood).iter().sum();
                    let scale = 1.0 / total.max(1.0);
                    for ((likelihood, &cosine), &column_maximum) in likelihoods.iter_mut().zip(row).zip(&column_best) {
                        *likelihood *= scale * fast_exp((cosine - column_maximum) * inverse_temperature);
                    }
                }
                Likelihoods(all)
            },
        )
    }

    /// Each cell's expected position. Its weight is the likelihood near that position, lowered unless the cells
    /// within two steps move the same way.
    fn supported_matches(&self) -> [Correspondence; CELLS] {
        let matches: [Correspondence; CELLS] = std::array::from_fn(|cell| {
            let mean = self.weighted_mean(cell, &[1.0; SIDE], &[1.0; SIDE]);
            self.search(cell, mean.position, 1.5)
        });
        std::array::from_fn(|cell| {
            let motion = offset(matches[cell].position, centre(cell));
            let support: f32 = window(centre(cell), 2)
                .filter(|&other| other != cell)
                .map(|other| {
                    let neighbour_motion = offset(matches[other].position, centre(other));
                    matches[other].weight * robust_weight(offset(motion, neighbour_motion), 2.0)
                })
                .sum();
            Correspondence { weight: matches[cell].weight * support / (support + 3.0), ..matches[cell] }
        })
    }

    /// The expected position within a Gaussian window of standard deviation `radius`.
    fn search(&self, cell: usize, around: Point, radius: f32) -> Correspondence {
        widened(
            #[inline(always)]
            || {
                let found = self.weighted_mean(cell, &gaussian(around[0], radius), &gaussian(around[1], radius));
                Correspondence { position: if found.weight > 0.0 { found.position } else { around }, ..found }
            },
        )
    }

    /// The expected position under the separable prior `across[x] * down[y]`.
    #[inline(always)]
    fn weighted_mean(&self, cell: usize, across: &[f32; SIDE], down: &[f32; SIDE]) -> Correspondence {
        let rows = self.0[cell * CELLS..][..CELLS].chunks_exact(SIDE);
        let (mut mass, mut moment) = ([0.0; SIDE], [0.0; SIDE]);
        for (y, (row, prior)) in rows.zip(down).enumerate().filter(|(_, (_, prior))| **prior > 0.0) {
            for x in 0..SIDE {
                mass[x] += row[x] * prior;
                moment[x] += row[x] * prior * y as f32;
            }
        }
        let mut sum = WeightedMean::default();
        for x in 0..SIDE {
            sum.weight += mass[x] * across[x];
            sum.moment[0] += mass[x] * across[x] * x as f32;
            sum.moment[1] += moment[x] * across[x];
        }
        sum.finish([0.0; 2])
    }

    /// The match near `prediction`, to a fraction of a cell.
    fn refine(&self, similarities: &[f32], cell: usize, prediction: Point) -> Correspondence {
        let (across, down) = (gaussian(prediction[0], 1.0), gaussian(prediction[1], 1.0));
        let mut sum = WeightedMean::default();
        for target in window(prediction, 4) {
            let prior = across[target % SIDE] * down[target / SIDE];
            let weight = self.0[cell * CELLS + target] * prior;
            if weight > 1e-5 {
                let [x, y] = centre(target);
                let shift = |stride| peak_offset(similarities, cell, target, stride);
                sum.add([x + shift(1), y + shift(SIDE)], weight - 1e-5);
            }
        }
        sum.finish(prediction)
    }
}

#[derive(Default)]
struct WeightedMean {
    moment: Point,
    weight: f32,
}

impl WeightedMean {
    fn add(&mut self, position: Point, weight: f32) {
        self.moment = [0, 1].map(|k| self.moment[k] + weight * position[k]);
        self.weight += weight;
    }

    fn finish(self, fallback: Point) -> Correspondence {
        if self.weight > 1e-12 {
            Correspondence { position: self.moment.map(|m| m / self.weight), weight: self.weight.min(1.0) }
        } else {
            Correspondence { position: fallback, weight: 0.0 }
        }
    }
}

/// A match's sub-cell offset along one axis: the vertex of a parabola through three cosines.
///
/// The cosine one step forward in the reference is averaged with that one step back in the query. That cancels
/// the bias towards a neighbour that resembles the cell in both images.
fn peak_offset(similarities: &[f32], cell: usize, target: usize, stride: usize) -> f32 {
    let interior = |index: usize| (1..SIDE - 1).contains(&(index / stride % SIDE));
    if !interior(cell) || !interior(target) {
        return 0.0;
    }
    let cosine = |query: usize, reference: usize| similarities[query * CELLS + reference];
    let ahead = cosine(cell, target + stride) + cosine(cell - stride, target);
    let behind = cosine(cell, target - stride) + cosine(cell + stride, target);
    let curvature = 4.0 * cosine(cell, target) - ahead - behind;
    (0.5 * (ahead - behind) / curvature.max(0.05)).clamp(-0.5, 0.5)
}

/// One step of iteratively reweighted least squares.
fn refit(current: &Homography, matches: &[Correspondence; CELLS], scale: f32) -> Homography {
    Homography::fit(matches.iter().enumerate().map(|(cell, found)| {
        let residual = offset(found.position, current.apply(centre(cell)));
        (centre(cell), found.position, found.fit_weight() * robust_weight(residual, scale))
    }))
}

/// The homography plus parallax: a robustly weighted Gaussian average of the matches' residuals.
///
/// The robust scale grows with the pair's RMS residual. In a pair with little parallax, a misplaced part is
/// therefore an outlier, and does not bend the grid.
fn predict(homography: &Homography, matches: &[Correspondence; CELLS]) -> [Point; CELLS] {
    let planar: [Point; CELLS] = std::array::from_fn(|cell| homography.apply(centre(cell)));
    let residuals: [Point; CELLS] = std::array::from_fn(|cell| offset(matches[cell].position, planar[cell]));
    let (mut spread, mut total) = (0.0, 1e-6);
    for (found, &residual) in matches.iter().zip(&residuals) {
        let weight = found.weight * robust_weight(residual, 3.0);
        spread += weight * squared_length(residual);
        total += weight;
    }
    let tolerance = 1.0 + 2.5 * (spread / total).sqrt();
    let weights: Plane =
        std::array::from_fn(|cell| matches[cell].fit_weight() * robust_weight(residuals[cell], tolerance));
    let shifts = [0, 1].map(|k| smooth(&std::array::from_fn(|cell| weights[cell] * residuals[cell][k])));
    let weights = smooth(&weights);
    std::array::from_fn(|cell| [0, 1].map(|k| planar[cell][k] + shifts[k][cell] / (weights[cell] + 0.15)))
}

/// An unnormalised Gaussian blur.
fn smooth(plane: &Plane) -> Plane {
    widened(
        #[inline(always)]
        || {
            let kernel: [_; SIDE] = std::array::from_fn(|middle| gaussian(middle as f32, SMOOTHNESS));
            let product = |left: &[f32], right: &[f32]| {
                let mut product = [0.0; CELLS];
                for (sums, weights) in product.as_chunks_mut::<SIDE>().0.iter_mut().zip(left.as_chunks::<SIDE>().0) {
                    for (weight, line) in weights.iter().zip(right.as_chunks::<SIDE>().0) {
                        (0..SIDE).for_each(|x| sums[x] += weight * line[x]);
                    }
                }
                product
            };
            product(kernel.as_flattened(), &product(plane, kernel.as_flattened()))
        },
    )
}

/// The cells within `radius` of a position, along both axes.
fn window(around: Point, radius: usize) -> impl Iterator<Item = usize> {
    let span = move |middle: f32| {
        let middle = (middle + 0.5) as usize;
        middle.saturating_sub(radius)..middle.saturating_add(radius + 1).min(SIDE)
    };
    span(around[1]).flat_map(move |y| span(around[0]).map(move |x| y * SIDE + x))
}

/// `exp(-(i - middle)² / (2 * radius²))` for each cell `i` along one axis.
#[inline(always)]
fn gaussian(middle: f32, radius: f32) -> [f32; SIDE] {
    let (mut weights, falloff) = ([0.0; SIDE], -0.5 / (radius * radius));
    for (step, value) in (0u8..).zip(&mut weights) {
        *value = fast_exp(falloff * (f32::from(step) - middle).powi(2));
    }
    weights
}

/// `exp`, as the 16th power of a short series, which vectorises and is the same on every machine.
#[inline(always)]
fn fast_exp(exponent: f32) -> f32 {
    let small = exponent / 16.0;
    let root = 1.0 + small * (1.0 + small * (0.5 + small * 0.15));
    (0..4).fold(if exponent > NEGLIGIBLE { root } else { 0.0 }, |power, _| power * power)
}

/// The Geman-McClure weight, `1 / (1 + |residual|² / scale²)²`.
fn robust_weight(residual: Point, scale: f32) -> f32 {
    (1.0 + squared_length(residual) * (scale * scale).recip()).powi(-2)
}

fn centre(cell: usize) -> Point {
    [(cell % SIDE) as f32, (cell / SIDE) as f32]
}

fn offset(to: Point, from: Point) -> Point {
    [to[0] - from[0], to[1] - from[1]]
}

fn squared_length([x, y]: Point) -> f32 {
    x * x + y * y
}
