use std::array::from_fn;

use fastrand::Rng;
use half::f16;

use super::*;
use crate::simd::Level;
use crate::testing::{assert_close, cases, random_values};

fn barrel([x, y]: [f32; 2]) -> ([f32; 2], [[f32; 2]; 2]) {
    let factor = 1.0 - 0.05 * (x * x + y * y);
    ([x * factor, y * factor], [[factor - 0.1 * x * x, -0.1 * x * y], [-0.1 * x * y, factor - 0.1 * y * y]])
}

fn scene(rng: &mut Rng, count: usize) -> (Vec<Gaussian>, Vec<f16>, Viewer<'static>) {
    let gaussian = |_| {
        let turn: [f32; 4] = from_fn(|_| rng.f32() - 0.5);
        Gaussian {
            position: [3.0 * rng.f32() - 1.5, 3.0 * rng.f32() - 1.5, 4.0 * rng.f32() - 0.5],
            opacity: (1.3 * rng.f32()).min(1.0),
            scale: from_fn(|_| (5.0 * rng.f32() - 6.0).exp()),
            rotation: turn.map(|term| term / turn.iter().map(|own| own * own).sum::<f32>().sqrt()),
            colour: from_fn(|_| rng.f32()),
        }
    };
    let gaussians = Vec::from_iter((0..count).map(gaussian));
    let (terms, size) = (rng.choice([0, 9, 24, 45]).unwrap(), [rng.usize(1..90), rng.usize(1..70)]);
    let harmonics = random_values(rng, terms * count, 0.3).into_iter().map(f16::from_f32).collect();
    let (dilation, antialiasing) = rng.choice([(0.3, 0.0), (0.0, 0.3), (0.1, 0.2)]).unwrap();
    let viewer = Viewer {
        size,
        centre: [0.1, -0.2, -0.3],
        axes: [[0.8, 0.6, 0.0], [-0.6, 0.8, 0.0], [0.0, 0.0, 1.0]],
        focal: [60.0, 66.0],
        principal: size.map(|side| 0.45 * side as f32),
        slopes: [[-1.1, 1.1]; 2],
        bend: rng.bool().then_some(&barrel as Bend),
        dilation,
        antialiasing,
    };
    (gaussians, harmonics, viewer)
}

fn colours(pixels: &[Drawn]) -> Vec<f32> {
    pixels.iter().flat_map(|pixel| pixel.colour).collect()
}

#[test]
fn it_draws_what_the_plain_twin_does_and_the_same_on_any_cpu() {
    cases(12, |rng, level| {
        let count = rng.choice([0, 5, 200, 200, 2000]).unwrap();
        let (gaussians, harmonics, viewer) = scene(rng, count);
        let (cloud, rows) = (Cloud { gaussians: &gaussians, harmonics: &harmonics }, 0..viewer.size[1]);
        let left_out = Vec::from_iter((0..count).map(|_| rng.u8(0..8) == 0));
        let fast = Sorted::new(Cpu { level, threads: 3 }, cloud, &viewer).draw(rows.clone(), &left_out);
        let expected = plain::draw(cloud, &viewer, &left_out);
        // An alpha at its lower bound may round to either side.
        assert_close(&colours(&fast), &colours(&expected), 0.008, level.name());
        let mean_error = colours(&fast).iter().zip(colours(&expected)).map(|(a, b)| (a - b).abs()).sum::<f32>();
        assert!(mean_error / (fast.len() as f32) < 3e-4, "{}", level.name());
        for (fast, expected) in fast.iter().zip(&expected).filter(|(_, expected)| expected.coverage > 0.5) {
            assert!((fast.depth - expected.depth).abs() < 0.03 && (fast.coverage - expected.coverage).abs() < 0.005);
        }
        let alone = Sorted::new(Cpu { level: Level::chosen(), threads: 1 }, cloud, &viewer);
        assert_close(&colours(&alone.draw(rows.clone(), &left_out)), &colours(&fast), 1e-6, level.name());
        let lower = alone.draw(rows.end / 3..rows.end, &left_out);
        assert_close(&colours(&lower), &colours(&fast[rows.end / 3 * viewer.size[0]..]), 0.008, "some rows");
    });
}

#[test]
fn slabs_follow_each_other_in_depth() {
    let (mut gaussians, _, viewer) = scene(&mut Rng::with_seed(1), 3 * SLAB);
    for gaussian in &mut gaussians {
        (gaussian.scale, gaussian.opacity) = (gaussian.scale.map(|scale| 0.05 * scale), 0.1 * gaussian.opacity);
    }
    let cloud = Cloud { gaussians: &gaussians, harmonics: &[] };
    let fast = Sorted::new(Cpu { level: Level::chosen(), threads: 2 }, cloud, &viewer).draw(0..viewer.size[1], &[]);
    assert_close(&colours(&fast), &colours(&plain::draw(cloud, &viewer, &[])), 0.008, "three slabs");
}

#[test]
fn a_trace_tells_what_taking_a_gaussian_out_or_putting_it_back_does() {
    cases(4, |rng, level| {
        let (gaussians, harmonics, viewer) = scene(rng, 30);
        let cloud = Cloud { gaussians: &gaussians, harmonics: &harmonics };
        let left_out = Vec::from_iter(gaussians.iter().map(|_| rng.u8(0..4) == 0));
        let drawn = plain::draw(cloud, &viewer, &left_out);
        let evidence = Vec::from_iter(drawn.iter().map(|pixel| Evidence {
            colour: pixel.colour,
            residual: from_fn(|_| rng.f32() - 0.3),
            cue: 0.25,
            weight: rng.f32(),
        }));
        let mut traces = vec![Trace::default(); gaussians.len()];
        let sorted = Sorted::new(Cpu { level, threads: 2 }, cloud, &viewer);
        sorted.trace(&left_out, |pixel| evidence[pixel], |index, trace| traces[index] += trace);

        for (index, trace) in traces.iter().enumerate() {
            let mut toggled = left_out.clone();
            toggled[index] ^= true;
            let (sign, mut along, mut energy) = (if left_out[index] { -1.0 } else { 1.0 }, 0.0, 0.0);
            for (other, own) in plain::draw(cloud, &viewer, &toggled).iter().zip(&evidence) {
                for (effect, residual) in (0..3).map(|k| (sign * (own.colour[k] - other.colour[k]), own.residual[k])) {
                    (along, energy) = (along + own.weight * effect * residual, energy + own.weight * effect * effect);
                }
            }
            assert_close(&[trace.along, trace.energy], &[along, energy], 0.02 + 0.01 * energy, level.name());
            assert_close(&[trace.cue], &[0.25 * trace.share], 1e-3, "the cue");
        }
        let shares: f32 = traces.iter().zip(&left_out).filter(|(_, out)| !**out).map(|(trace, _)| trace.share).sum();
        let covered: f32 = drawn.iter().zip(&evidence).map(|(pixel, own)| pixel.coverage * own.weight).sum();
        assert_close(&[shares], &[covered], 0.05 + 1e-3 * covered, "the shares");
    });
}

#[test]
fn the_harmonics_are_orthonormal() {
    // A Fibonacci lattice covers the sphere evenly.
    let values = Vec::from_iter((0..4000).map(|step| {
        let (z, angle) = (1.0 - (step as f32 + 0.5) / 2000.0, 2.399_963_3 * step as f32);
        harmonics::basis([angle.cos() * (1.0 - z * z).sqrt(), angle.sin() * (1.0 - z * z).sqrt(), z])
    }));
    for (a, b) in (0..15).flat_map(|a| (0..15).map(move |b| (a, b))) {
        let integral = values.iter().map(|own| own[a] * own[b]).sum::<f32>() * std::f32::consts::PI / 1000.0;
        assert_close(&[integral], &[f32::from(a == b)], 2e-3, "an integral");
    }
}
