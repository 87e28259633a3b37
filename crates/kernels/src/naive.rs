//! The plain kernels that several tests compare with.

use fastrand::Rng;

use crate::attention::Attention;
use crate::layer_norm::LayerNorm;
use crate::testing::{plain_dot, random_values};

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

pub fn random_norm(rng: &mut Rng, width: usize) -> LayerNorm {
    LayerNorm { weight: random_values(rng, width, 1.0), bias: random_values(rng, width, 1.0), epsilon: 1e-3 }
}
