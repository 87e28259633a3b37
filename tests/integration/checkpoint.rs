//! `--checkpoint`, on small ONNX graphs. The published network itself needs weights that are not
//! in the repository, and `.ci/checks/published.sh` covers it.

use prost::Message;
use tract_onnx::pb;

use crate::support::*;

/// A graph of one node, over inputs of any size.
fn one_node(op_type: &str, inputs: &[&str]) -> Vec<u8> {
    let info = |name: &str| {
        let value = Some(pb::type_proto::Value::TensorType(pb::type_proto::Tensor { elem_type: 1, shape: None }));
        pb::ValueInfoProto {
            name: name.into(),
            r#type: Some(pb::TypeProto { value, ..Default::default() }),
            ..Default::default()
        }
    };
    let input = inputs.iter().map(|&name| name.into()).collect();
    let node = vec![pb::NodeProto { op_type: op_type.into(), input, output: vec!["out".into()], ..Default::default() }];
    let graph = pb::GraphProto {
        node,
        input: inputs.iter().map(|name| info(name)).collect(),
        output: vec![info("out")],
        ..Default::default()
    };
    let opset_import = vec![pb::OperatorSetIdProto { domain: String::new(), version: 17 }];
    pb::ModelProto { graph: Some(graph), opset_import, ..Default::default() }.encode_to_vec()
}

/// A sandbox with a 16x16 mask whose left half is `left`, and whose right half is black.
fn with_mask(left: u8) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("masks")).unwrap();
    image::GrayImage::from_fn(16, 16, |x, _| [if x < 8 { left } else { 0 }].into())
        .save(sandbox.path("masks/query.png"))
        .unwrap();
    sandbox
}

/// Scores the example with its own first stage, and with no backbone to be found.
fn score(sandbox: &Sandbox, checkpoint: &str, options: &[&str]) -> Run {
    let mut command =
        sandbox.command(&["score", QUERY, "-r", REFERENCE, "--format", "jsonl", "--checkpoint", checkpoint]);
    Run::of(
        command
            .args(["--partial-map", "masks/query.png", "--partial-mask", "masks"])
            .args(options)
            .env_remove("PRIQA_MODEL"),
    )
}

#[test]
fn inputs_are_bound_by_name_without_a_backbone() {
    let sandbox = with_mask(51);
    sandbox.write("net.onnx", one_node("Sub", &["ref_mask_half", "tgt_mask_half"]));
    let rows = score(&sandbox, "net.onnx", &["--size", "16", "-o", "out", "--npy"]).expect(0, &[]).rows();
    assert_eq!((&rows[0]["score"], &rows[0]["status"]), (&0.9.into(), &"ok".into()));
    let (shape, values) = read_npy(sandbox.path("out/quality_map/query.npy"));
    assert_eq!((shape.as_str(), &values[..8]), ("8, 8", &[0.8, 0.8, 0.8, 0.8, 1.0, 1.0, 1.0, 1.0][..]));
    assert_eq!(score(&sandbox, "net.onnx", &["--size", "16", "--minmax"]).rows()[0]["score"], 0.5);
}

#[test]
fn our_first_stage_is_used_without_another() {
    let sandbox = Sandbox::new();
    sandbox.write("net.onnx", one_node("Relu", &["tgt_mask_whole"]));
    let rows = sandbox
        .run(&["score", QUERY, "-r", REFERENCE, "--format", "jsonl", "--checkpoint", "net.onnx"])
        .expect(0, &[])
        .rows();
    let [score, overlap] = ["score", "overlap"].map(|name| rows[0][name].as_f64().unwrap());
    assert!(overlap > 0.5 && (score - overlap).abs() < 1e-5, "{rows:?}");
}

#[test]
fn output_that_is_not_finite_is_an_error() {
    let sandbox = with_mask(0);
    sandbox.write("net.onnx", one_node("Log", &["tgt_mask_whole"]));
    score(&sandbox, "net.onnx", &[]).expect(3, &["net.onnx", "not finite"]);
}

#[test]
fn unusable_checkpoints_name_their_fault() {
    let sandbox = with_mask(255);
    for (name, bytes, cause) in [
        ("a.onnx", one_node("Relu", &["depth"]), "\"depth\""),
        ("b.onnx", one_node("Frobnicate", &["dif_img"]), "Frobnicate"),
        ("c.onnx", one_node("Relu", &["dif_img"]), "not one map"),
        ("d.onnx", b"text".to_vec(), "not an ONNX model"),
        ("e.pt", vec![], "convert_checkpoint.py 'e.pt' 'e.safetensors'"),
        ("f.safetensors", b"\x02\0\0\0\0\0\0\0{}".to_vec(), "patch_embed.pconv.conv.weight is missing"),
        ("g.safetensors", b"\x50\0\0\0\0\0\0\0{".to_vec(), "cut short"),
    ] {
        sandbox.write(name, bytes);
        score(&sandbox, name, &[]).expect(3, &[name, cause]);
    }
    score(&sandbox, "a.onnx", &["--size", "100"]).expect(2, &["multiple of 8"]);
    score(&sandbox, "a.onnx", &["--size", "2048"]).expect(2, &["1024"]);
    sandbox.run(&["score", QUERY, "-r", REFERENCE, "--partial-map", QUERY]).expect(2, &["--partial-mask"]);
}

#[cfg(unix)]
#[test]
fn external_weights_are_part_of_the_name_and_cannot_block() {
    let (sandbox, mut model) =
        (with_mask(255), pb::ModelProto::decode(&one_node("Mul", &["tgt_mask_half", "w"])[..]).unwrap());
    let graph = model.graph.as_mut().unwrap();
    graph.input.pop();
    let external_data = vec![pb::StringStringEntryProto { key: "location".into(), value: "w.bin".into() }];
    let (name, dims) = ("w".into(), vec![1]);
    graph.initializer.push(pb::TensorProto {
        name,
        dims,
        data_type: 1,
        data_location: Some(1),
        external_data,
        ..Default::default()
    });
    sandbox.write("net.onnx", model.encode_to_vec());
    let resume = || score(&sandbox, "net.onnx", &["--size", "16", "-o", "out", "--resume"]);
    sandbox.write("w.bin", 0.5f32.to_le_bytes());
    assert_eq!(resume().expect(0, &[]).rows()[0]["score"], 0.25);
    resume().expect(0, &[]);
    sandbox.write("w.bin", 0.25f32.to_le_bytes());
    resume().expect(3, &["model was checkpoint-"]);
    std::fs::remove_file(sandbox.path("w.bin")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(sandbox.path("w.bin")).status().unwrap().success());
    resume().expect(3, &["w.bin", "not a regular file"]);
}
