//! The vision operators and convolution paths as graphs, and the colour conversions, on one thread.
//! `operator_peers.py` times ONNX Runtime and OpenCV beside them.

use divan::Bencher;
use priqa::onnx::{Graph, Tensor};
use priqa_test_graphs::{Builder, FLOAT, INT64, int, ints, random, text};

fn main() {
    let threads = std::env::var("RAYON_NUM_THREADS").map_or(1, |count| count.parse().unwrap());
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().unwrap();
    divan::main();
}

fn time(bencher: Bencher, bytes: Vec<u8>, inputs: &[(&str, &Tensor)]) {
    let mut graph = Graph::from_bytes(&bytes).unwrap();
    graph.run(inputs).unwrap();
    bencher.bench_local(|| graph.run(inputs).unwrap().len());
}

/// `count` rows of `lead`, then a box with sides of up to 20 in a map of 50 by 50.
fn boxes(shape: &[usize], lead: &[f32]) -> Tensor {
    let values = random(&[shape.iter().product::<usize>() / (lead.len() + 4), 4]);
    let rows = values.values::<f32>().unwrap().as_chunks().0.iter().flat_map(|&[x, y, width, height]| {
        let (x, y) = (15.0 + 15.0 * x, 15.0 + 15.0 * y);
        [lead, &[x, y, x + 11.0 + 9.0 * width, y + 11.0 + 9.0 * height]].concat()
    });
    Tensor::new(shape, &rows.collect::<Vec<_>>()).unwrap()
}

fn two_inputs() -> Builder {
    Builder::default().input("a", FLOAT, "..").input("b", FLOAT, "..")
}

#[divan::bench(args = ["nearest", "linear", "cubic"], max_time = 1)]
fn grid_sample_64x128x128(bencher: Bencher, mode: &str) {
    let graph = two_inputs().node("GridSample", &["a", "b"], "y", &[text("mode", mode)]);
    time(bencher, graph.bytes(20), &[("a", &random(&[1, 64, 128, 128])), ("b", &random(&[1, 128, 128, 2]))]);
}

/// The engine's own warp of a reference's features.
#[divan::bench(max_time = 1)]
fn grid_sample_channels_last_16x16x384(bencher: Bencher) {
    let array = |shape: [usize; 4]| {
        priqa::ndarray::Array4::from_shape_vec(shape, random(&shape).values().unwrap().into()).unwrap()
    };
    let (features, grid) = (array([1, 16, 16, 384]), array([1, 16, 16, 2]));
    let sampler = priqa::warp::GridSample::default().padding(priqa::warp::Padding::Border);
    bencher.bench_local(|| sampler.channels_last(&features, &grid).unwrap().len());
}

#[divan::bench(args = [1000, 6000], max_time = 1)]
fn nms(bencher: Bencher, count: usize) {
    let graph = two_inputs().input("limit", INT64, "").constant("iou", &Tensor::new(&[], &[0.5f32]).unwrap());
    let graph = graph.node("NonMaxSuppression", &["a", "b", "limit", "iou"], "y", &[]);
    let (boxes, limit) = (boxes(&[1, count, 4], &[]), Tensor::new(&[], &[i64::MAX]).unwrap());
    time(bencher, graph.bytes(17), &[("a", &boxes), ("b", &random(&[1, 1, count])), ("limit", &limit)]);
}

#[divan::bench(args = ["avg", "max"], max_time = 1)]
fn roi_align_300_boxes_256x50x50(bencher: Bencher, mode: &str) {
    let attributes = [text("mode", mode), int("output_height", 7), int("output_width", 7), int("sampling_ratio", 2)];
    let graph = two_inputs().constant("images", &Tensor::new(&[300], &[0i64; 300]).unwrap());
    let graph = graph.node("RoiAlign", &["a", "b", "images"], "y", &attributes);
    time(bencher, graph.bytes(17), &[("a", &random(&[1, 256, 50, 50])), ("b", &boxes(&[300, 4], &[]))]);
}

#[divan::bench(max_time = 1)]
fn roi_pool_300_boxes_256x50x50(bencher: Bencher) {
    let graph = two_inputs().node("MaxRoiPool", &["a", "b"], "y", &[ints("pooled_shape", &[7, 7])]);
    time(bencher, graph.bytes(17), &[("a", &random(&[1, 256, 50, 50])), ("b", &boxes(&[300, 5], &[0.0]))]);
}

/// Each has 32 channels in and out and 8,192 places, and fails if it takes another path.
#[divan::bench(max_time = 1, args = [
    "im2col 1-D", "im2col padded 1-D", "im2col unpadded 2-D", "im2col padded 2-D", "im2col general",
    "im2col padded 2-D, grouped", "im2col lazy", "depthwise",
])]
fn convolution(bencher: Bencher, path: &str) {
    let (input, weight, pad): (&[usize], &[usize], _) = match path {
        "im2col 1-D" => (&[2, 32, 4104], &[32, 32, 9], 0),
        "im2col padded 1-D" => (&[2, 32, 4096], &[32, 32, 9], 4),
        "im2col unpadded 2-D" => (&[2, 32, 66, 66], &[32, 32, 3, 3], 0),
        "im2col padded 2-D" => (&[2, 32, 64, 64], &[32, 32, 3, 3], 1),
        "im2col general" => (&[2, 32, 16, 16, 16], &[32, 32, 3, 3, 3], 1),
        "im2col padded 2-D, grouped" => (&[2, 32, 64, 64], &[32, 8, 3, 3], 1),
        "im2col lazy" => (&[1, 32, 128, 64], &[32, 32, 3, 3], 1),
        _ => (&[1, 32, 128, 64], &[32, 1, 3, 3], 1),
    };
    let (bytes, inputs) = (priqa_test_graphs::convolution(weight, 32 / weight[1], pad, 1), [("x", &random(input))]);
    let nodes = Graph::from_bytes(&bytes).unwrap().profile(&inputs).unwrap().operators;
    assert!(nodes.iter().any(|node| node.kernel == Some(format!("tract {path}"))), "{nodes:?}");
    time(bencher, bytes, &inputs);
}

/// Frames of 1080p with the channels last, as OpenCV keeps them, unless the name says otherwise.
mod color {
    use divan::Bencher;
    use priqa::color::{Channel, rgb_to_gray};
    use priqa::ndarray::{Array3, ArrayRef3, Axis};

    type Conversion<T> = fn(&ArrayRef3<T>, Axis) -> priqa::Result<Array3<T>>;

    fn time<T: Channel>(bencher: Bencher, convert: Conversion<T>, axis: usize, value: fn(u8) -> T) {
        let (mut rng, mut shape) = (fastrand::Rng::with_seed(1), [1080, 1920, 3]);
        shape[axis..].rotate_right(1);
        let image = Array3::from_shape_simple_fn(shape, || value(rng.u8(..)));
        bencher.bench_local(|| convert(&image, Axis(axis)).unwrap().len());
    }

    macro_rules! floats {
        ($($name:ident: $convert:ident, $axis:literal;)*) => {$(
            #[divan::bench(sample_count = 30)]
            fn $name(bencher: Bencher) {
                time(bencher, priqa::color::$convert, $axis, |byte| f32::from(byte) / 255.0);
            }
        )*};
    }

    floats! {
        gray: rgb_to_gray, 2;
        rgb_to_yuv: rgb_to_yuv, 2;
        yuv_to_rgb: yuv_to_rgb, 2;
        rgb_to_yiq: rgb_to_yiq, 2;
        yiq_to_rgb: yiq_to_rgb, 2;
        rgb_to_hsv: rgb_to_hsv, 2;
        hsv_to_rgb: hsv_to_rgb, 2;
        rgb_to_hsv_channels_first: rgb_to_hsv, 0;
    }

    #[divan::bench(sample_count = 30)]
    fn gray_u8(bencher: Bencher) {
        time(bencher, rgb_to_gray, 2, |byte| byte);
    }

    #[divan::bench(sample_count = 30)]
    fn gray_u16(bencher: Bencher) {
        time(bencher, rgb_to_gray, 2, |byte| u16::from(byte) * 257);
    }
}
