//! Each of tract's convolution paths, through our runtime, against a direct convolution.

use priqa::ndarray::{ArrayD, ArrayViewD, Dimension, indices};
use priqa::onnx::{Graph, Tensor};

use crate::graphs::{convolution, random};

fn view(tensor: &Tensor) -> ArrayViewD<'_, f32> {
    ArrayViewD::from_shape(tensor.shape(), tensor.values().unwrap()).unwrap()
}

fn direct(input: ArrayViewD<f32>, weight: ArrayViewD<f32>, group: usize, pad: usize, stride: usize) -> ArrayD<f32> {
    let mut shape = vec![input.shape()[0], weight.shape()[0]];
    shape.extend((2..input.ndim()).map(|axis| (input.shape()[axis] + 2 * pad - weight.shape()[axis]) / stride + 1));
    ArrayD::from_shape_fn(shape, |at| {
        let first_channel = at[1] / (weight.shape()[0] / group) * weight.shape()[1];
        let terms = indices(&weight.shape()[1..]).into_iter().map(|tap| {
            let mut from = vec![at[0], first_channel + tap[0]];
            from.extend((2..input.ndim()).map(|axis| (at[axis] * stride + tap[axis - 1]).wrapping_sub(pad)));
            input.get(&from[..]).unwrap_or(&0.0) * weight[&[&[at[1]], tap.slice()].concat()[..]]
        });
        terms.sum()
    })
}

/// Runs seeded shapes that must all take `path`. A batch of one would go lazy, hence the others' two.
fn check(path: &str, batch: usize, rank: usize, group: usize, pad: usize) {
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [inputs, outputs] = if path == "depthwise" { [1, 1] } else { [rng.usize(2..6), rng.usize(2..10)] };
        let (mut input, mut weight) = (vec![batch, group * inputs], vec![group * outputs, inputs]);
        input.extend((0..rank).map(|_| rng.usize(6..12)));
        weight.extend((0..rank).map(|_| rng.usize(3..5)));
        let (input, stride) = (random(&input), rng.usize(1..3));

        let graph = Graph::from_bytes(&convolution(&weight, group, pad, stride)).unwrap();
        let mut graph = graph.threads(rng.usize(1..3)).unwrap();
        let profile = graph.profile(&[("x", &input)]).unwrap();
        let kernels: Vec<_> = profile.operators.into_iter().filter_map(|node| node.kernel).collect();
        assert!(kernels.contains(&format!("tract {path}")), "{input} by {weight:?} took {kernels:?}, not {path}");

        let output = graph.run(&[("x", &input)]).unwrap().remove(0).1;
        let expected = direct(view(&input), view(&random(&weight)), group, pad, stride);
        assert_eq!(output.shape(), expected.shape());
        assert!((expected - view(&output)).iter().all(|error| error.abs() < 1e-4), "{path}: {input} by {weight:?}");
    }
}

#[test]
fn one_dimension() {
    check("im2col 1-D", 2, 1, 1, 0);
    check("im2col padded 1-D", 2, 1, 1, 2);
}

#[test]
fn two_dimensions() {
    check("im2col unpadded 2-D", 2, 2, 1, 0);
    check("im2col padded 2-D", 2, 2, 1, 1);
}

#[test]
fn general() {
    check("im2col general", 2, 3, 1, 0);
    check("im2col general", 2, 3, 1, 1);
}

#[test]
fn grouped() {
    check("im2col 1-D, grouped", 2, 1, 2, 0);
    check("im2col padded 2-D, grouped", 2, 2, 3, 1);
    check("depthwise", 1, 2, 5, 1);
}

#[test]
fn lazy() {
    check("im2col lazy", 1, 2, 1, 1);
    check("im2col lazy", 1, 2, 2, 0);
}
