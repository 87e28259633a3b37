//! Alignment from patch similarities alone.
//!
//! A robust homography explains the camera's motion, and a smooth field of residuals on top of it
//! explains parallax. Every step weighs matches instead of accepting or rejecting them, so rounding
//! noise in the features moves the result only a little. Positions are in cells, as (x, y).

use super::cells::{Alignment, CELLS, Plane, SIDE};
use super::cues::{column_maxima, fold_columns, highest};
use super::homography::Homography;

type Point = [f32; 2];

/// A cosine this much lower makes a match e times less likely.
const TEMPERATURE: f32 = 0.025;
/// Likelihoods below e to this power are zero, which keeps denormal numbers out of the sums.
const NEGLIGIBLE: f32 = -9.0;
/// Scales of the robust loss, from lenient to strict, for the first fit of the homography.
const ANNEALING: [f32; 7] = [f32::INFINITY, 8.0, 5.0, 3.0, 2.0, INLIER_SCALE, INLIER_SCALE];
const INLIER_SCALE: f32 = 1.5;
/// How far from its predicted position a match is sought, round by round.
const SEARCH_RADII: [f32; 3] = [2.0, 1.5, 1.0];
/// Distance over which parallax is taken to be smooth.
const SMOOTHNESS: f32 = 1.5;

/// Where one query cell seems to lie in the reference, and how much to believe it, in [0, 1].
#[derive(Clone, Copy, Default)]
struct Match {
    position: Point,
    weight: f32,
}

impl Match {
    /// Squared, so that a few clear matches outvote many vague ones.
    fn vote(&self) -> f32 {
        self.weight * self.weight
    }
}

/// Aligns two images, given the cosine of each query patch (row) with each reference patch.
pub fn align(similarities: &[f32]) -> Alignment {
    let candidates = Candidates::new(similarities);
    let mut matches = candidates.supported_matches();
    let mut homography = ANNEALING.iter().fold(Homography::IDENTITY, |fit, &scale| refit(&fit, &matches, scale));
    let mut predicted = predict(&homography, &matches);
    for radius in SEARCH_RADII {
        matches = std::array::from_fn(|cell| candidates.search(cell, predicted[cell], radius));
        homography = refit(&homography, &matches, INLIER_SCALE);
        predicted = predict(&homography, &matches);
    }
    matches = std::array::from_fn(|cell| candidates.refine(similarities, cell, predicted[cell]));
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

/// How likely each query patch (row) is to show each reference patch.
struct Candidates {
    likelihoods: Vec<f32>,
}

impl Candidates {
    /// A pair is likely when each patch is near the other's best. A row sums to at most 1.
    fn new(similarities: &[f32]) -> Candidates {
        let mut all = vec![0.0; CELLS * CELLS];
        let column_best = column_maxima(similarities);
        let rows = similarities.chunks_exact(CELLS);
        for (row, likelihoods) in rows.zip(all.chunks_exact_mut(CELLS)) {
            let (best, sharpness) = (highest(row), TEMPERATURE.recip());
            for (likelihood, &cosine) in likelihoods.iter_mut().zip(row) {
                *likelihood = decay((cosine - best) * sharpness);
            }
            let total: f32 = fold_columns(likelihoods, 0.0, |sum, likelihood| sum + likelihood).iter().sum();
            let scale = 1.0 / total.max(1.0);
            for ((likelihood, &cosine), &rival) in likelihoods.iter_mut().zip(row).zip(&column_best) {
                *likelihood *= scale * decay((cosine - rival) * sharpness);
            }
        }
        Candidates { likelihoods: all }
    }

    /// Each cell's mean match, weighted by how compact it is and how its neighbours agree.
    fn supported_matches(&self) -> [Match; CELLS] {
        let matches: [Match; CELLS] = std::array::from_fn(|cell| {
            let mean = self.weighted_mean(cell, &[1.0; SIDE], &[1.0; SIDE]);
            self.search(cell, mean.position, 1.5)
        });
        std::array::from_fn(|cell| {
            let own = offset(matches[cell].position, centre(cell));
            let support: f32 = window(centre(cell), 2)
                .filter(|&other| other != cell)
                .map(|other| {
                    let theirs = offset(matches[other].position, centre(other));
                    matches[other].weight * robust(offset(own, theirs), 2.0)
                })
                .sum();
            Match { weight: matches[cell].weight * support / (support + 3.0), ..matches[cell] }
        })
    }

    fn search(&self, cell: usize, around: Point, radius: f32) -> Match {
        let found = self.weighted_mean(cell, &bell(around[0], radius), &bell(around[1], radius));
        Match { position: if found.weight > 0.0 { found.position } else { around }, ..found }
    }

    fn weighted_mean(&self, cell: usize, across: &[f32; SIDE], down: &[f32; SIDE]) -> Match {
        let rows = self.likelihoods[cell * CELLS..][..CELLS].chunks_exact(SIDE);
        let (mut mass, mut moment) = ([0.0; SIDE], [0.0; SIDE]);
        for (y, (row, prior)) in rows.zip(down).enumerate().filter(|(_, (_, prior))| **prior > 0.0) {
            for x in 0..SIDE {
                mass[x] += row[x] * prior;
                moment[x] += row[x] * prior * y as f32;
            }
        }
        let mut sum = Mean::default();
        for x in 0..SIDE {
            sum.weight += mass[x] * across[x];
            sum.moment[0] += mass[x] * across[x] * x as f32;
            sum.moment[1] += moment[x] * across[x];
        }
        sum.finish([0.0; 2])
    }

    /// The match near `prediction`, to a fraction of a cell.
    fn refine(&self, similarities: &[f32], cell: usize, prediction: Point) -> Match {
        let (across, down) = (bell(prediction[0], 1.0), bell(prediction[1], 1.0));
        let mut sum = Mean::default();
        for target in window(prediction, 4) {
            let prior = across[target % SIDE] * down[target / SIDE];
            let weight = self.likelihoods[cell * CELLS + target] * prior;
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
struct Mean {
    moment: Point,
    weight: f32,
}

impl Mean {
    fn add(&mut self, position: Point, weight: f32) {
        self.moment = [0, 1].map(|k| self.moment[k] + weight * position[k]);
        self.weight += weight;
    }

    fn finish(self, fallback: Point) -> Match {
        if self.weight > 1e-12 {
            Match { position: self.moment.map(|m| m / self.weight), weight: self.weight.min(1.0) }
        } else {
            Match { position: fallback, weight: 0.0 }
        }
    }
}

/// The peak of a parabola through the cosines beside a match, along one axis.
///
/// A step forward in the reference is averaged with a step back in the query. That cancels the
/// pull towards whichever neighbour merely looks more alike.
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
fn refit(current: &Homography, matches: &[Match; CELLS], scale: f32) -> Homography {
    Homography::fit(matches.iter().enumerate().map(|(cell, found)| {
        let residual = offset(found.position, current.apply(centre(cell)));
        (centre(cell), found.position, found.vote() * robust(residual, scale))
    }))
}

/// The homography plus the parallax on which nearby matches agree.
///
/// The tolerated parallax follows the pair's typical residual, so a moved part cannot pass for it
/// in a pair that shows little.
fn predict(homography: &Homography, matches: &[Match; CELLS]) -> [Point; CELLS] {
    let planar: [Point; CELLS] = std::array::from_fn(|cell| homography.apply(centre(cell)));
    let residuals: [Point; CELLS] = std::array::from_fn(|cell| offset(matches[cell].position, planar[cell]));
    let (mut spread, mut total) = (0.0, 1e-6);
    for (found, &residual) in matches.iter().zip(&residuals) {
        let weight = found.weight * robust(residual, 3.0);
        spread += weight * squared_length(residual);
        total += weight;
    }
    let tolerance = 1.0 + 2.5 * (spread / total).sqrt();
    let votes: Plane = std::array::from_fn(|cell| matches[cell].vote() * robust(residuals[cell], tolerance));
    let shifts = [0, 1].map(|k| smooth(&std::array::from_fn(|cell| votes[cell] * residuals[cell][k])));
    let votes = smooth(&votes);
    std::array::from_fn(|cell| [0, 1].map(|k| planar[cell][k] + shifts[k][cell] / (votes[cell] + 0.15)))
}

/// An unnormalised Gaussian blur.
fn smooth(plane: &Plane) -> Plane {
    let kernel: [_; SIDE] = std::array::from_fn(|middle| bell(middle as f32, SMOOTHNESS));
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
}

/// The cells within `radius` of a position, along both axes.
fn window(around: Point, radius: usize) -> impl Iterator<Item = usize> {
    let span = move |middle: f32| {
        let middle = (middle + 0.5) as usize;
        middle.saturating_sub(radius)..middle.saturating_add(radius + 1).min(SIDE)
    };
    span(around[1]).flat_map(move |y| span(around[0]).map(move |x| y * SIDE + x))
}

fn bell(middle: f32, radius: f32) -> [f32; SIDE] {
    let (mut bell, falloff) = ([0.0; SIDE], -0.5 / (radius * radius));
    for (step, value) in (0u8..).zip(&mut bell) {
        *value = decay(falloff * (f32::from(step) - middle).powi(2));
    }
    bell
}

/// `exp`, as the 16th power of a short series, which vectorises and is the same on every machine.
fn decay(exponent: f32) -> f32 {
    let small = exponent / 16.0;
    let root = 1.0 + small * (1.0 + small * (0.5 + small * 0.15));
    (0..4).fold(if exponent > NEGLIGIBLE { root } else { 0.0 }, |power, _| power * power)
}

/// The Geman-McClure weight of a residual.
fn robust(residual: Point, scale: f32) -> f32 {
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
