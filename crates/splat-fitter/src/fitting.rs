//! 3DGS's optimisation, shortened to about a thousand steps: higher rates, and growth towards a budget of splats.

use std::array::from_fn;

use crate::loss;
use crate::raster::{Picture, Raster};
use crate::splat::{
    CENTRE, COLOUR, Camera, HARMONICS, OPACITY, Projection, ROTATION, SCALES, Splat, axes, dot, sigmoid, three,
};

/// Shares of all steps: those at half the size, and those in which splats are added.
const COARSE: f32 = 0.3;
const GROWING: f32 = 0.7;
const GROWTH_PERIOD: usize = 40;
const MOST_GROWTH: f32 = 0.5;
/// A splat that is longer than this many pixels at the median depth is split, and a shorter one cloned.
const SPLIT_PIXELS: f32 = 2.0;
const LEAST_OPACITY: f32 = 0.01;

pub struct View {
    pub camera: Camera,
    pub photo: Picture,
    /// How much each pixel counts.
    pub weights: Vec<f32>,
}

impl View {
    fn halved(&self) -> View {
        let (camera, width) = (self.camera.halved(), self.camera.size[0]);
        let halve = |plane: &Vec<f32>| {
            let corners = (0..camera.size[1]).flat_map(|y| (0..camera.size[0]).map(move |x| 2 * (y * width + x)));
            corners.map(|at| 0.25 * (plane[at] + plane[at + 1] + plane[at + width] + plane[at + width + 1])).collect()
        };
        View { photo: self.photo.each_ref().map(halve), weights: halve(&self.weights), camera }
    }
}

#[derive(Clone)]
struct Trained {
    splat: Splat,
    /// Adam's running means of the gradient and of its square.
    moments: [Splat; 2],
    /// The sum of its gradient's lengths on the screen, and the number of views in that.
    pull: [f32; 2],
}

impl Trained {
    fn new(splat: Splat) -> Trained {
        Trained { splat, moments: [[0.0; 24]; 2], pull: [0.0; 2] }
    }
}

pub struct Fitting {
    splats: Vec<Trained>,
    views: Vec<[View; 2]>,
    queue: Vec<usize>,
    budget: usize,
    steps: usize,
    pub step: usize,
    rng: fastrand::Rng,
}

/// A round splat at a point, as large as the distance to its third neighbour. A point is its position and colour.
fn seed(point: &[f32; 6], all: &[[f32; 6]]) -> Splat {
    let offsets = all.iter().map(|other| from_fn(|k| other[k] - point[k]));
    let mut distances = Vec::from_iter(offsets.map(|offset| dot(offset, offset)));
    let third = *distances.select_nth_unstable_by(3.min(all.len() - 1), f32::total_cmp).1;
    let mut splat = [0.0; 24];
    splat[CENTRE..][..3].copy_from_slice(&point[..3]);
    splat[SCALES..][..3].fill(third.sqrt().clamp(1e-3, 0.3).ln());
    splat[COLOUR..][..3].copy_from_slice(&point[3..]);
    (splat[ROTATION], splat[OPACITY]) = (1.0, -1.0);
    splat
}

fn rates(progress: f32) -> Splat {
    from_fn(|parameter| match parameter {
        ..SCALES => 1.2e-3 * 0.04f32.powf(progress),
        SCALES..ROTATION => 0.02,
        ROTATION..OPACITY => 0.01,
        OPACITY => 0.05,
        COLOUR..HARMONICS => 0.012 * 0.25f32.powf(progress),
        _ if progress < COARSE => 0.0,
        _ => 1e-3,
    })
}

impl Fitting {
    pub fn new(views: Vec<View>, points: &[[f32; 6]], budget: usize, steps: usize, rng: fastrand::Rng) -> Fitting {
        let splats = points.iter().map(|point| Trained::new(seed(point, points))).collect();
        let views = views.into_iter().map(|view| [view.halved(), view]).collect();
        Fitting { splats, views, queue: vec![], budget, steps, step: 0, rng }
    }

    fn project(&self, camera: &Camera) -> (Vec<usize>, Vec<Projection>) {
        self.splats.iter().enumerate().filter_map(|(index, own)| Some((index, camera.project(&own.splat)?))).unzip()
    }

    pub fn splats(&self) -> impl Iterator<Item = Splat> {
        self.splats.iter().map(|own| own.splat)
    }

    pub fn render(&self, camera: &Camera) -> Picture {
        Raster::draw(camera.size, &self.project(camera).1).picture
    }

    pub fn advance(&mut self) {
        if self.queue.is_empty() {
            self.queue.extend(0..self.views.len());
            self.rng.shuffle(&mut self.queue);
        }
        self.step += 1;
        let progress = self.step as f32 / self.steps as f32;
        let View { camera, photo, weights } =
            &self.views[self.queue.pop().unwrap_or(0)][usize::from(progress > COARSE)];
        let (indices, seen) = self.project(camera);
        let raster = Raster::draw(camera.size, &seen);
        let gradients = raster.gradients(&loss::gradient(&raster.picture, photo, weights, camera.size[0]));

        let (rates, per_pixel) = (rates(progress), 1e5 / weights.len() as f32);
        for ((index, seen), by) in indices.into_iter().zip(&seen).zip(&gradients).filter(|(_, by)| by.opacity != 0.0) {
            let Trained { splat, moments: [mean, square], pull } = &mut self.splats[index];
            let gradient = camera.gradient(splat, seen, by).map(|term| term * per_pixel);
            *mean = from_fn(|k| 0.9 * mean[k] + 0.1 * gradient[k]);
            *square = from_fn(|k| 0.99 * square[k] + 0.01 * gradient[k] * gradient[k]);
            *splat = from_fn(|k| splat[k] - rates[k] * mean[k] / (square[k].sqrt() + 1e-8));
            *pull = [pull[0] + by.centre[0].hypot(by.centre[1]), pull[1] + 1.0];
        }
        if self.step.is_multiple_of(GROWTH_PERIOD) && progress < GROWING {
            self.densify(progress);
        }
    }

    /// Drops the splats that have faded, and doubles those that the photos pull at most.
    fn densify(&mut self, progress: f32) {
        self.splats.retain(|own| sigmoid(own.splat[OPACITY]) > LEAST_OPACITY);
        let mean_pull = |own: &Trained| own.pull[0] / own.pull[1].max(1.0);
        self.splats.sort_by_cached_key(|own| std::cmp::Reverse(mean_pull(own).to_bits()));
        let count = self.splats.len();
        let wanted = ((self.budget as f32 * progress / GROWING) as usize).saturating_sub(count);
        let longest = (SPLIT_PIXELS / self.views[0][1].camera.focal[0]).ln();
        for index in 0..wanted.min((MOST_GROWTH * count as f32) as usize) {
            let mut twins = [self.splats[index].splat; 2];
            if three(&twins[0], SCALES).iter().any(|&scale| scale > longest) {
                for twin in &mut twins {
                    // The sum of three uniform draws stands in for a normal one.
                    let draws = from_fn(|_| 2.0 * (self.rng.f32() + self.rng.f32() + self.rng.f32()) - 3.0);
                    let axes = axes(twin);
                    for k in 0..3 {
                        twin[CENTRE + k] += dot(axes.map(|axis| axis[k]), draws);
                        twin[SCALES + k] -= 1.6f32.ln();
                    }
                }
            }
            self.splats[index].splat = twins[0];
            self.splats.push(Trained { splat: twins[1], ..self.splats[index].clone() });
        }
        self.splats.iter_mut().for_each(|own| own.pull = [0.0; 2]);
    }
}
