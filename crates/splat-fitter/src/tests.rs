use std::array::from_fn;

use crate::fitting::{Fitting, View};
use crate::raster::{Picture, Raster};
use crate::splat::{COLOUR, Camera, HARMONICS, OPACITY, SCALES, Splat};

fn camera(turn: f32) -> Camera {
    let (sin, cos) = turn.sin_cos();
    let rotation = [[cos, 0.0, sin], [0.0, 1.0, 0.0], [-sin, 0.0, cos]];
    Camera { size: [45, 35], focal: [50.0, 55.0], principal: [22.0, 18.0], rotation, translation: [0.0, 0.0, 1.0] }
}

fn splats(count: usize) -> Vec<Splat> {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut parameter = |index| match index {
        ..SCALES => 0.4 * (rng.f32() - 0.5),
        SCALES..6 => -3.2 + rng.f32(),
        OPACITY => rng.f32(),
        COLOUR..HARMONICS => 0.2 + 0.7 * rng.f32(),
        HARMONICS.. => 0.0,
        _ => rng.f32() - 0.5,
    };
    (0..count).map(|_| from_fn(&mut parameter)).collect()
}

fn draw(camera: &Camera, splats: &[Splat]) -> Raster {
    Raster::draw(camera.size, &Vec::from_iter(splats.iter().filter_map(|splat| camera.project(splat))))
}

#[test]
fn gradients_are_those_of_finite_differences() {
    let (camera, splats) = (camera(0.3), splats(3));
    let weight = |at: usize, channel: usize| ((at % 45) as f32 * 0.2 + (at / 45) as f32 * 0.15 + channel as f32).sin();
    let slope: Picture = from_fn(|channel| (0..45 * 35).map(|at| weight(at, channel)).collect());
    let by_footprint = draw(&camera, &splats).gradients(&slope);
    for (index, splat) in splats.iter().enumerate() {
        let gradient = camera.gradient(splat, &camera.project(splat).unwrap(), &by_footprint[index]);
        for (parameter, analytic) in gradient.into_iter().enumerate() {
            let step = if parameter < SCALES { 0.004 } else { 0.02 };
            let [lower, higher] = [-step, step].map(|step| {
                let mut moved = splats.clone();
                moved[index][parameter] += step;
                draw(&camera, &moved).picture.concat().iter().zip(slope.concat()).map(|(a, b)| a * b).sum::<f32>()
            });
            let numeric = (higher - lower) / (2.0 * step);
            assert!(
                (numeric - analytic).abs() < 0.08 * numeric.abs() + 0.015 / step,
                "{parameter}: {numeric}, {analytic}"
            );
        }
    }
}

#[test]
fn a_fit_predicts_a_view_that_it_has_not_seen() {
    let truth = splats(30);
    let view =
        |turn| View { camera: camera(turn), photo: draw(&camera(turn), &truth).picture, weights: vec![1.0; 45 * 35] };
    let points = Vec::from_iter(truth.iter().map(|splat| [splat[0], splat[1], splat[2], 0.5, 0.5, 0.5]));
    let mut fitting =
        Fitting::new([-0.4, -0.15, 0.15, 0.4].map(view).into(), &points, 100, 600, fastrand::Rng::with_seed(0));
    (0..600).for_each(|_| fitting.advance());
    let (found, unseen) = (fitting.render(&camera(0.0)).concat(), view(0.0).photo.concat());
    let error = found.iter().zip(&unseen).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / found.len() as f32;
    assert!(-10.0 * error.log10() > 30.0, "{error}");
}
