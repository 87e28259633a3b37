//! Seeded random cases and comparisons, for the tests of this crate and of priqa.
//! It is not behind a feature, because priqa would then be compiled again for its tests.

use fastrand::Rng;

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
