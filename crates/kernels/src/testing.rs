//! Seeded random cases, and the plain kernels that several tests compare with.

use fastrand::Rng;

use crate::attention::Attention;
use crate::layer_norm::LayerNorm;
use crate::simd::Level;

/// Runs `count` seeded cases at each level of this CPU.
pub fn cases(count: u64, mut case: impl FnMut(&mut Rng, Level)) {
    for seed in 0..count {
        for level in Level::available() {
            case(&mut Rng::with_seed(seed), level);
        }
    }
}

pub fn random_values(rng: &mut Rng, len: usize, size: f32) -> Vec<f32> {
    (0..len).map(|_| (2.0 * rng.f32() - 1.0) * size).collect()
}

/// A row that is ordinary, or presses on one of the quantiser's bounds.
pub fn hostile_row(rng: &mut Rng, len: usize) -> Vec<f32> {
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

pub fn random_norm(rng: &mut Rng, width: usize) -> LayerNorm {
    LayerNorm { weight: random_values(rng, width, 1.0), bias: random_values(rng, width, 1.0), epsilon: 1e-3 }
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance, "{what}: value {index} is {a}, expected {e}");
    }
}

pub fn plain_dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| a as f64 * b as f64).sum::<f64>() as f32
}

pub fn plain_attention(attention: &Attention, queries: usize) -> Vec<f32> {
    let mut output = vec![];
    for (query, head) in (0..queries).flat_map(|q| (0..attention.heads).map(move |h| (q, h))) {
        let score =
            |key| attention.scale * plain_dot(attention.queries.head(query, head), attention.keys.head(key, head));
        let scores: Vec<f32> = (0..attention.key_count).map(score).collect();
        let peak = scores.iter().copied().fold(f32::MIN, f32::max);
        let weights: Vec<f32> = scores.iter().map(|score| (score - peak).exp()).collect();
        let total: f32 = weights.iter().sum();
        output.extend((0..attention.values.head_width).map(|channel| {
            weights.iter().enumerate().map(|(key, w)| w * attention.values.head(key, head)[channel]).sum::<f32>()
                / total
        }));
    }
    output
}

/// GELU by the power series of the normal distribution function.
pub fn plain_gelu(x: f32) -> f32 {
    if x.abs() > 8.0 {
        return x.max(0.0);
    }
    let x = x as f64;
    let (mut term, mut sum, mut odd) = (x, x, 1.0);
    while term.abs() > 1e-13 * sum.abs() {
        odd += 2.0;
        term *= x * x / odd;
        sum += term;
    }
    (x * (0.5 + sum * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt())) as f32
}

pub fn plain_layer_norm(norm: &LayerNorm, input: &[f32]) -> Vec<f32> {
    let len = norm.weight.len();
    let mut output = vec![];
    for row in input.chunks(len) {
        let mean = row.iter().sum::<f32>() / len as f32;
        let deviation = (row.iter().map(|v| (v - mean).powi(2)).sum::<f32>() / len as f32 + norm.epsilon).sqrt();
        output.extend((0..len).map(|i| (row[i] - mean) / deviation * norm.weight[i] + norm.bias[i]));
    }
    output
}
