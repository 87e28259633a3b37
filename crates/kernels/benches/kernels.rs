//! Throughput of the networks' kernels on one thread, at every level of this CPU.
//! For the products and attention, an item is one floating-point or integer operation.

use divan::Bencher;
use divan::counter::ItemsCount;
use priqa_kernels::attention::{Attention, Tokens};
use priqa_kernels::dense::{Dense, DenseLayer, DenseMode, PackedWeights};
use priqa_kernels::integer::{IntegerKernel, IntegerMatrix};
use priqa_kernels::layer_norm::LayerNorm;
use priqa_kernels::simd::Level;

const TOKENS: usize = 257;
const WIDTH: usize = 384;

fn main() {
    divan::main();
}

fn values(len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..len).map(|_| rng.f32() - 0.5).collect()
}

fn levels() -> impl Iterator<Item = &'static str> {
    Level::available().map(Level::name)
}

fn level(name: &str) -> Level {
    Level::available().find(|level| level.name() == name).unwrap()
}

fn integer_kernels() -> impl Iterator<Item = &'static str> {
    IntegerKernel::available(Level::chosen()).into_iter().map(|kernel| kernel.name())
}

fn time_dense(bencher: Bencher, dense: &Dense) {
    let (input, mut output) = (values(TOKENS * WIDTH), vec![0.0; TOKENS * dense.outputs()]);
    let operations: usize = dense.layers.iter().map(|layer| 2 * TOKENS * layer.inputs() * layer.outputs()).sum();
    bencher.counter(ItemsCount::new(operations)).bench_local(|| dense.run(DenseMode::Replace(&input), &mut output, 1));
}

#[divan::bench(args = levels(), max_time = 0.5)]
fn product_f32(bencher: Bencher, name: &str) {
    time_dense(bencher, &Dense::dot_products(level(name), &values(3 * WIDTH * WIDTH), WIDTH));
}

fn integer_kernel(name: &str) -> IntegerKernel {
    IntegerKernel::available(Level::chosen()).into_iter().find(|kernel| kernel.name() == name).unwrap()
}

#[divan::bench(args = integer_kernels(), max_time = 0.5)]
fn two_layers_with_gelu_int8(bencher: Bencher, name: &str) {
    let kernel = integer_kernel(name);
    let layers = [WIDTH, 4 * WIDTH].map(|inputs| {
        let (weights, scales) = priqa_kernels::quantise::weights(Level::chosen(), &values(4 * WIDTH * WIDTH), inputs);
        DenseLayer {
            bias: vec![0.0; scales.len()],
            weights: PackedWeights::Integer(
                IntegerMatrix::pack(Level::chosen(), kernel, &weights, inputs).into(),
                scales,
            ),
        }
    });
    time_dense(bencher, &Dense { level: Level::chosen(), norm: None, layers: layers.into() });
}

fn time_attention(bencher: Bencher, [count, heads, head_width]: [usize; 3], run: impl Fn(&Attention, &mut [f32])) {
    let (input, mut output) = (values(count * heads * head_width), vec![0.0; count * heads * head_width]);
    let tokens = Tokens { values: &input, stride: heads * head_width, head_width };
    let attention = Attention { queries: tokens, keys: tokens, values: tokens, key_count: count, heads, scale: 0.125 };
    bencher.counter(ItemsCount::new(4 * count * input.len())).bench_local(|| run(&attention, &mut output));
}

#[divan::bench(args = levels(), max_time = 0.5)]
fn attention_of_the_backbone(bencher: Bencher, name: &str) {
    time_attention(bencher, [TOKENS, 6, 64], |attention, output| attention.run(level(name), output, 1));
}

#[divan::bench(args = integer_kernels(), max_time = 0.5)]
fn attention_of_the_backbone_int8(bencher: Bencher, name: &str) {
    let kernel = integer_kernel(name);
    time_attention(bencher, [TOKENS, 6, 64], |attention, output| {
        attention.run_quantised(Level::chosen(), kernel, output, 1)
    });
}

#[divan::bench(args = levels(), max_time = 1)]
fn attention_of_the_published_network(bencher: Bencher, name: &str) {
    time_attention(bencher, [64 * 64, 1, 48], |attention, output| attention.run(level(name), output, 1));
}

#[divan::bench(args = levels(), max_time = 0.2)]
fn layer_norm(bencher: Bencher, name: &str) {
    let norm = LayerNorm { weight: values(WIDTH), bias: values(WIDTH), epsilon: 1e-6 };
    let (level, input, mut output) = (level(name), values(TOKENS * WIDTH), vec![0.0; TOKENS * WIDTH]);
    bencher.counter(ItemsCount::new(input.len())).bench_local(|| norm.run(level, &input, &mut output, 1));
}
