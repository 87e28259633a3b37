//! Hands a small network's convolutions and products by constants to our operators.
//!
//! tract takes longer to choose their layouts than the backbone takes to run. Ours also sum in one order on all CPUs.

use std::collections::HashMap;

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{AttributeProto, GraphProto, NodeProto};

use super::adapter::Declaration;
use super::convolution::DeclaredConvolution;

/// Rewrites the nodes that our operators can take.
pub fn use_own_products(graph: &mut GraphProto) {
    let floats = graph.initializer.iter().filter(|tensor| tensor.data_type == DataType::Float as i32);
    let constants: HashMap<&str, &[i64]> = floats.map(|tensor| (&tensor.name[..], &tensor.dims[..])).collect();
    for node in graph.node.iter_mut().filter(|node| node.domain.is_empty()) {
        let shapes = Vec::from_iter(node.input.iter().map(|name| constants.get(&name[..]).copied()));
        match (&node.op_type[..], &shapes[..]) {
            ("Conv", [None, Some([_, _, _, _])] | [None, Some([_, _, _, _]), Some(_)])
                if DeclaredConvolution::parse(node).is_ok() =>
            {
                node.op_type = "PriqaConv".into()
            }
            ("MatMul", [Some([_, _]), None]) => {
                node.input.reverse();
                node.op_type = "PriqaConv".into();
            }
            ("MatMul", [None, Some([_, _])]) => make_dense(node, &["transposed_weight"]),
            ("Gemm", [None, Some([outputs, _]), Some([biases])]) if outputs == biases && is_linear_layer(node) => {
                make_dense(node, &["weight", "bias"])
            }
            _ => {}
        }
    }
    fuse_relus(graph);
}

fn is_linear_layer(gemm: &NodeProto) -> bool {
    let is_one = |name| gemm.get_attr_opt(name).is_ok_and(|factor: Option<f32>| factor.unwrap_or(1.0) == 1.0);
    let flag = |name| gemm.get_attr_opt::<bool>(name).ok().map(Option::unwrap_or_default);
    is_one("alpha") && is_one("beta") && [flag("transA"), flag("transB")] == [Some(false), Some(true)]
}

fn make_dense(node: &mut NodeProto, roles: &[&str]) {
    let strings = roles.iter().map(|role| role.as_bytes().into()).collect();
    node.op_type = "PriqaDense".into();
    node.attribute = vec![AttributeProto {
        name: "roles".into(),
        r#type: AttributeType::Strings as i32,
        strings,
        ..Default::default()
    }];
}

/// A convolution takes over the ReLU that follows it, if nothing else reads its result.
fn fuse_relus(graph: &mut GraphProto) {
    let mut readers = HashMap::<String, usize>::new();
    for name in graph.node.iter().flat_map(|node| &node.input).chain(graph.output.iter().map(|output| &output.name)) {
        *readers.entry(name.clone()).or_default() += 1;
    }
    // A branch or a loop reads values without listing them.
    if graph.node.iter().flat_map(|node| &node.attribute).any(|attribute| attribute.g.is_some()) {
        return;
    }
    graph.node.dedup_by(|relu, before| {
        let is_only_reader = matches!(&relu.input[..], [name] if readers[name] == 1) && relu.input == before.output;
        let fuses = relu.op_type == "Relu" && before.op_type == "PriqaConv" && is_only_reader;
        if fuses {
            before.output = relu.output.clone();
            let r#type = AttributeType::Int as i32;
            before.attribute.push(AttributeProto { name: "relu".into(), r#type, i: 1, ..Default::default() });
        }
        fuses
    });
}
