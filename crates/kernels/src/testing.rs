//! Seeded random cases and comparisons, for the tests of this crate and of priqa.
//! It is not behind a feature, because priqa would then be compiled again for its tests.

use fastrand::Rng;

#[cfg(test)]
use crate::raster::{Cpu, Lattice, Raster};
use crate::simd::Level;

/// Runs `count` seeded cases at each level of this CPU.
pub fn cases(count: u64, mut case: impl FnMut(&mut Rng, Level)) {
    for seed in 0..count {
        for level in Level::available() {
            case(&mut Rng::with_seed(seed), level);
        }
    }
}

/// Uniform values between `-size` and `size`.
pub fn random_values(rng: &mut Rng, len: usize, size: f32) -> Vec<f32> {
    (0..len).map(|_| (2.0 * rng.f32() - 1.0) * size).collect()
}

/// A random row, or one that reaches one of the quantiser's bounds.
#[cfg(test)]
pub(crate) fn extreme_row(rng: &mut Rng, len: usize) -> Vec<f32> {
    let (kind, size) = (rng.u8(0..6), rng.choice([1.0, -1.0, 1e-4, -3e4]).unwrap());
    let mut value = |i: usize| match kind {
        0 => 1.0,
        1 => f32::from(i < 2),
        2 => f32::from(i % 4 < 2),
        3 => 0.0,
        4 => (2.0 * rng.f32() - 1.0).powi(9),
        _ => 2.0 * rng.f32() - 1.0,
    };
    (0..len).map(|i| value(i) * size).collect()
}

/// Runs `count` seeded cases at each level, with a raster of random values. Some are large enough for several threads.
#[cfg(test)]
pub(crate) fn raster_cases(count: u64, mut case: impl FnMut(&mut Rng, Cpu, Raster)) {
    cases(count, |rng, level| {
        let most = rng.choice([3, 40, 40, 330]).unwrap();
        let lattice = Lattice::new(rng.usize(1..most), rng.usize(1..most));
        let (raster, threads) = (Raster::new(lattice, random_values(rng, lattice.count(), 1.0)), rng.usize(1..4));
        case(rng, Cpu { level, threads }, raster)
    })
}

/// The sample at `[x, y]`, or the nearest one.
#[cfg(test)]
pub(crate) fn sample(raster: &Raster, x: isize, y: isize) -> f32 {
    raster.row(y.max(0) as usize)[(x.max(0) as usize).min(raster.lattice().width - 1)]
}

/// `formula(x, y)` for each sample of a lattice.
#[cfg(test)]
pub(crate) fn plain_raster(lattice: Lattice, formula: impl Fn(isize, isize) -> f32) -> Raster {
    let value = |index: usize| formula((index % lattice.width) as isize, (index / lattice.width) as isize);
    Raster::new(lattice, (0..lattice.count()).map(value))
}

/// `raster` under a separable filter whose first tap lies one sample before every `stride`th.
#[cfg(test)]
pub(crate) fn plain_filter(raster: &Raster, taps: &[f32], stride: usize) -> Raster {
    plain_raster(raster.lattice().divided(stride), |x, y| {
        let weighted = |at: isize| (at * stride as isize - 1..).zip(taps);
        weighted(y).flat_map(|(y, down)| weighted(x).map(move |(x, across)| down * across * sample(raster, x, y))).sum()
    })
}

/// Panics, naming `what`, unless each value is within `tolerance` of the expected one.
#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance, "{what}: value {index} is {a}, expected {e}");
    }
}

/// A dot product, summed in `f64`.
pub fn plain_dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| a as f64 * b as f64).sum::<f64>() as f32
}
