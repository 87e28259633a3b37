//! Our operators in graphs, and `priqa run`.

use priqa::io::{read_tensor, write_tensor};
use priqa::ndarray::Array4;
use priqa::onnx::{Element, Graph, Tensor};
use priqa::warp::{GridSample, Interpolation, Padding};

use crate::graphs::{Builder, FLOAT, INT64, int, ints, random, text, texts};
use crate::support::Sandbox;

fn tensor<T: Element>(shape: &[usize], values: &[T]) -> Tensor {
    Tensor::new(shape, values).unwrap()
}

/// The last output.
fn run(bytes: &[u8], inputs: &[(&str, &Tensor)]) -> Result<Tensor, String> {
    let outputs = Graph::from_bytes(bytes).and_then(|mut graph| graph.run(inputs));
    Ok(outputs.map_err(|error| error.to_string())?.pop().unwrap().1)
}

#[track_caller]
fn assert_refused(result: Result<Tensor, String>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(cause), "no {cause:?} in {error:?}");
}

fn floats(names: &[&str]) -> Builder {
    names.iter().fold(Builder::default(), |builder, name| builder.input(name, FLOAT, ".."))
}

#[test]
fn grid_sample_is_the_same_in_a_graph_and_in_both_layouts() {
    let attributes = [text("mode", "cubic"), text("padding_mode", "reflection"), int("align_corners", 1)];
    let graph = floats(&["x", "grid"]).node("GridSample", &["x", "grid"], "y", &attributes).bytes(20);
    let (image, grid) = (random(&[2, 9, 5, 6]), random(&[2, 90, 70, 2]));
    let array = |tensor: &Tensor| {
        let shape: [usize; 4] = tensor.shape().try_into().unwrap();
        Array4::from_shape_vec(shape, tensor.values::<f32>().unwrap().into()).unwrap()
    };
    let expected = array(&run(&graph, &[("x", &image), ("grid", &grid)]).unwrap());

    let sampler =
        GridSample::default().interpolation(Interpolation::Cubic).padding(Padding::Reflection).align_corners(true);
    assert_eq!(sampler.channels_first(&array(&image), &array(&grid)).unwrap(), expected);
    let last = sampler.channels_last(&array(&image).permuted_axes([0, 2, 3, 1]), &array(&grid)).unwrap();
    assert_eq!(last.permuted_axes([0, 3, 1, 2]), expected);

    for (shape, cause) in [(&[2, 3, 2][..], "rank 3"), (&[2, 3, 3, 3], "length 3"), (&[1, 3, 3, 2], "batch of 2")] {
        assert_refused(run(&graph, &[("x", &image), ("grid", &random(shape))]), cause);
    }
    assert_refused(run(&graph, &[("x", &random(&[2, 1, 0, 4])), ("grid", &grid)]), "[0, 4]");
    assert!(sampler.channels_last(&array(&image), &Array4::zeros((1, 3, 3, 2))).is_err());
}

#[test]
fn an_affine_grid_maps_pixel_centres() {
    let grid = |align_corners, size: &[i64]| {
        let builder = floats(&["theta"]).constant("size", &tensor(&[size.len()], size));
        let graph = builder.node("AffineGrid", &["theta", "size"], "grid", &[int("align_corners", align_corners)]);
        run(&graph.bytes(20), &[("theta", &tensor(&[1, 2, 3], &[2f32, 7., 0., 1., 7., 10.]))])
    };
    assert_eq!(grid(0, &[1, 3, 1, 2]).unwrap().values::<f32>().unwrap(), [-1.0, 9.5, 1.0, 10.5]);
    assert_eq!(grid(1, &[1, 3, 1, 2]).unwrap().values::<f32>().unwrap(), [-2.0, 9.0, 2.0, 11.0]);
    assert_refused(grid(0, &[1, 3, 2, 2, 2]), "theta");
    assert_refused(grid(0, &[1, 3, -2, 2]), "negative");
    assert_refused(grid(0, &[1, 3, 1 << 40, 1 << 40]), "more than");
}

#[test]
fn nms_takes_scalars_and_keeps_nothing_without_a_limit() {
    let boxes = tensor(&[1, 3, 4], &[0f32, 0., 2., 2., 0., 0., 2., 3., 5., 5., 6., 6.]);
    let scores = tensor(&[1, 1, 3], &[0.5f32, 0.9, 0.1]);
    let nms = |builder: Builder, parameters: &[&str]| {
        let builder = builder.constant("all", &tensor(&[], &[i64::MAX])).constant("none", &tensor(&[1], &[0i64]));
        let builder = builder.constant("half", &tensor(&[], &[0.5f32])).constant("two", &tensor(&[], &[2f32]));
        builder.node("NonMaxSuppression", &[&["boxes", "scores"], parameters].concat(), "kept", &[]).bytes(17)
    };
    let kept =
        |parameters| run(&nms(floats(&["boxes", "scores"]), parameters), &[("boxes", &boxes), ("scores", &scores)]);
    assert_eq!(kept(&["all", "half"]).unwrap().values::<i64>().unwrap(), [0, 0, 1, 0, 0, 2]);
    assert_eq!(kept(&["all", "", "half"]).unwrap().values::<i64>().unwrap(), [0, 0, 1]);
    assert_eq!(kept(&["none", "half"]).unwrap().shape(), [0, 3]);
    assert_eq!(kept(&[]).unwrap().shape(), [0, 3]);
    assert_refused(kept(&["all", "two"]), "iou_threshold");

    let constants = Builder::default().constant("boxes", &boxes).constant("scores", &scores);
    assert_eq!(run(&nms(constants, &["all", "half"]), &[]).unwrap().shape(), [2, 3]);
}

#[test]
fn boxes_are_pooled_as_their_opset_says() {
    let ramp = tensor(&[1, 1, 1, 4], &[0f32, -1., -2., -3.]);
    let align = |opset, index: i64| {
        let builder = floats(&["x", "boxes"]).constant("index", &tensor(&[1], &[index]));
        let graph = builder.node("RoiAlign", &["x", "boxes", "index"], "y", &[]).bytes(opset);
        run(&graph, &[("x", &ramp), ("boxes", &tensor(&[1, 4], &[1f32, 0., 3., 1.]))])
    };
    assert_eq!(align(16, 0).unwrap().values::<f32>().unwrap(), [-1.5]);
    assert_eq!(align(11, 0).unwrap().values::<f32>().unwrap(), [-2.0]);
    assert_refused(align(16, 1), "batch index 1");
    assert_refused(align(16, -1), "batch index -1");

    let pool = |bins: &[usize], boxes: Tensor| {
        let graph = floats(&["x", "boxes"]).node("MaxRoiPool", &["x", "boxes"], "y", &[ints("pooled_shape", bins)]);
        run(&graph.bytes(17), &[("x", &ramp), ("boxes", &boxes)])
    };
    assert_eq!(pool(&[1, 2], tensor(&[1, 5], &[0f32, 1., 0., 4., 0.])).unwrap().values::<f32>().unwrap(), [-1.0, -3.0]);
    assert_eq!(pool(&[1, 2], random(&[0, 5])).unwrap().shape(), [0, 1, 1, 2]);
    assert_refused(pool(&[1, 2], random(&[1, 4])), "4 columns");
    assert_refused(pool(&[0, 2], random(&[1, 5])), "pooled size");
}

/// `PriqaDense` with one output of these weights and a scale of 1, on one row of ones.
fn dense_on_ones(weights: &[i8]) -> Result<Tensor, String> {
    let shape = [1, weights.len()];
    let builder = floats(&["x"]).constant("w", &tensor(&shape, weights)).constant("s", &tensor(&[1], &[1f32]));
    let graph = builder.node("PriqaDense", &["x", "w", "s"], "y", &[texts("roles", &["weight", "scale"])]);
    run(&graph.bytes(17), &[("x", &tensor(&shape, &vec![1f32; weights.len()]))])
}

#[test]
fn dense_takes_any_i8_weights() {
    for weight in [33, 65, 127, -128] {
        let (sum, exact) =
            (dense_on_ones(&[weight; 64]).unwrap().values::<f32>().unwrap()[0], 64.0 * f32::from(weight));
        assert!((sum / exact - 1.0).abs() < 1e-6, "{sum} is not {exact}");
    }
    assert_refused(dense_on_ones(&[1; 65]), "multiple of 64");
    assert_refused(dense_on_ones(&vec![1; 1 << 18]), "at most 131072 inputs");
}

#[test]
fn a_graph_follows_new_shapes_and_inputs_that_decide_shapes() {
    let builder = floats(&["x"]).input("shape", INT64, "2").node("Reshape", &["x", "shape"], "y", &[]);
    let mut graph = Graph::from_bytes(&builder.node("Shape", &["y"], "sides", &[]).bytes(17)).unwrap();
    for (len, rows) in [(120, 2), (120, 3), (150, 3)] {
        let outputs = graph.run(&[("shape", &tensor(&[2], &[rows, -1i64])), ("x", &random(&[len]))]).unwrap();
        assert_eq!(outputs[0].1.values::<f32>(), random(&[len]).values());
        assert_eq!(outputs[1].1.values::<i64>().unwrap(), [rows, len as i64 / rows]);
    }
}

/// `sum.onnx` adds `a` and `b`, and the arrays fit it or do not.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let inputs = || Builder::default().input("a", FLOAT, "rows 2").input("b", FLOAT, "rows 2");
    let sum = || inputs().node("Add", &["a", "b"], "sum", &[]);
    sandbox.write("sum.onnx", sum().node("Less", &["a", "b"], "../a/less", &[]).bytes(17));
    sandbox.write("unknown.onnx", inputs().node("Frobnicate", &["a", "b"], "y", &[]).bytes(17));
    let gather = inputs().constant("far", &tensor(&[1], &[99i64])).node("Gather", &["a", "far"], "y", &[]);
    sandbox.write("gather.onnx", gather.bytes(17));
    sandbox.write("clash.onnx", sum().node("Abs", &["a"], "x/y", &[]).node("Neg", &["a"], "x_y", &[]).bytes(17));
    for (name, tensor) in [
        ("a.npy", tensor(&[1, 2], &[1f32, 5.0])),
        ("b.npy", tensor(&[1, 2], &[2f32, 2.0])),
        ("double.npy", tensor(&[1, 2], &[2f64, 2.0])),
        ("wide.npy", random(&[1, 3])),
        ("flat.npy", random(&[1])),
        ("tall.npy", random(&[4, 2])),
    ] {
        write_tensor(sandbox.path(name), &tensor).unwrap();
    }
    sandbox
}

#[test]
fn run_writes_each_output_inside_its_folder() {
    let sandbox = sandbox();
    let arguments = ["run", "--input", "b=b.npy", "--input", "a=a.npy", "sum.onnx", "-o", "out", "--profile"];
    let stdout = sandbox.run(&arguments).expect(0, &[]).stdout;
    assert!(stdout.starts_with("sum: float32 [1, 2] in out/sum.npy\n") && stdout.contains("whole graph"), "{stdout}");
    assert_eq!(read_tensor(sandbox.path("out/sum.npy")).unwrap().values::<f32>().unwrap(), [3.0, 7.0]);
    assert_eq!(read_tensor(sandbox.path("out/.._a_less.npy")).unwrap().values::<bool>().unwrap(), [true, false]);

    sandbox.run(&arguments).expect(0, &[]);
    sandbox.write("out/sum.npy", "mine");
    let before = sandbox.contents("out");
    sandbox.run(&arguments).expect(2, &["out/sum.npy", "in the way"]);
    assert_eq!(sandbox.contents("out"), before);
}

#[test]
fn run_names_what_is_wrong_and_writes_nothing() {
    let sandbox = sandbox();
    for (arguments, code, causes) in [
        ("unknown.onnx -i b=b.npy", 3, &["unknown.onnx", "unknown operator Frobnicate"][..]),
        ("sum.onnx", 3, &["\"b\" is missing", "float32 [rows, 2]"]),
        ("sum.onnx -i c=b.npy", 3, &["no input \"c\""]),
        ("sum.onnx -i b=double.npy", 3, &["\"b\" is float64 [1, 2]"]),
        ("sum.onnx -i b=wide.npy", 3, &["\"b\" is float32 [1, 3]"]),
        ("sum.onnx -i b=flat.npy", 3, &["\"b\" is float32 [1]"]),
        ("sum.onnx -i b=tall.npy", 3, &["rows is 1", "4 in \"b\""]),
        ("sum.onnx -i b=gone.npy", 3, &["gone.npy"]),
        ("sum.onnx -i b=sum.onnx", 3, &["not a .npy"]),
        ("a.npy -i b=b.npy", 3, &["a.npy", "not an ONNX model"]),
        ("gather.onnx -i b=b.npy", 3, &["gather.onnx", "out of range"]),
        ("clash.onnx -i b=b.npy", 3, &["x_y.npy"]),
        ("sum.onnx -i a=b.npy", 2, &["\"a\" is given twice"]),
        ("sum.onnx -i b.npy", 2, &["NAME=FILE.npy"]),
    ] {
        let command = format!("run -o out -i a=a.npy {arguments}");
        let stderr = sandbox.run(&command.split(' ').collect::<Vec<_>>()).expect(code, causes).stderr;
        assert!(!stderr.contains("panicked"), "{stderr}");
        assert!(!sandbox.path("out").exists(), "{arguments}");
    }
}

#[cfg(feature = "tract")]
#[test]
fn one_call_teaches_another_tract_our_operators() {
    use priqa::onnx::tract_onnx::prelude::*;

    let builder = Builder::default().input("x", FLOAT, "1 1 1 2").input("boxes", FLOAT, "count 5");
    let bytes = builder.node("MaxRoiPool", &["x", "boxes"], "y", &[ints("pooled_shape", &[1, 1])]).bytes(17);
    let mut onnx = priqa::onnx::tract_onnx::onnx();
    assert!(onnx.model_for_read(&mut &bytes[..]).unwrap().into_optimized().is_err());
    priqa::onnx::register(&mut onnx);
    let plan = onnx.model_for_read(&mut &bytes[..]).unwrap().into_optimized().unwrap().into_runnable().unwrap();
    let inputs = tvec![tensor4(&[[[[3f32, 4.0]]]]).into(), tensor2(&[[0f32, 0., 0., 1., 0.]]).into()];
    assert_eq!(*plan.run(inputs).unwrap()[0], tensor4(&[[[[4f32]]]]));
}
