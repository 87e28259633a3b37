//! Small ONNX graphs and seeded tensors, for the operators' tests and benchmarks.

use priqa::onnx::Tensor;
use prost::Message;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::{self, AttributeProto, NodeProto, ValueInfoProto};

pub const FLOAT: i32 = pb::tensor_proto::DataType::Float as i32;
pub const INT64: i32 = pb::tensor_proto::DataType::Int64 as i32;

fn attribute(name: &str, kind: AttributeType) -> AttributeProto {
    AttributeProto { name: name.into(), r#type: kind as i32, ..Default::default() }
}

pub fn int(name: &str, i: usize) -> AttributeProto {
    AttributeProto { i: i as i64, ..attribute(name, AttributeType::Int) }
}

pub fn ints(name: &str, values: &[usize]) -> AttributeProto {
    AttributeProto { ints: values.iter().map(|&i| i as i64).collect(), ..attribute(name, AttributeType::Ints) }
}

pub fn text(name: &str, text: &str) -> AttributeProto {
    AttributeProto { s: text.into(), ..attribute(name, AttributeType::String) }
}

pub fn texts(name: &str, texts: &[&str]) -> AttributeProto {
    AttributeProto {
        strings: texts.iter().map(|&text| text.into()).collect(),
        ..attribute(name, AttributeType::Strings)
    }
}

/// Values in [-1, 1), the same for the same shape.
pub fn random(shape: &[usize]) -> Tensor {
    let len = shape.iter().product();
    let mut rng = fastrand::Rng::with_seed(len as u64);
    Tensor::new(shape, &(0..len).map(|_| 2.0 * rng.f32() - 1.0).collect::<Vec<_>>()).unwrap()
}

#[derive(Default)]
pub struct Builder(pb::GraphProto);

impl Builder {
    /// `shape` lists numbers and symbols, as in `batch 3`. With `..` even the rank is open.
    pub fn input(mut self, name: &str, elem_type: i32, shape: &str) -> Self {
        let dimension = |len: &str| Dimension {
            value: Some(len.parse().map_or(dimension::Value::DimParam(len.into()), dimension::Value::DimValue)),
            ..Default::default()
        };
        let shape =
            (shape != "..").then(|| pb::TensorShapeProto { dim: shape.split_whitespace().map(dimension).collect() });
        let value = Some(pb::type_proto::Value::TensorType(pb::type_proto::Tensor { elem_type, shape }));
        let r#type = Some(pb::TypeProto { value, ..Default::default() });
        self.0.input.push(ValueInfoProto { name: name.into(), r#type, ..Default::default() });
        self
    }

    /// A constant of `f32`, `i8` or `i64` values.
    pub fn constant(mut self, name: &str, tensor: &Tensor) -> Self {
        let bytes = tensor.values::<i8>();
        let integers = if bytes.is_some() { pb::tensor_proto::DataType::Int8 as i32 } else { INT64 };
        self.0.initializer.push(pb::TensorProto {
            name: name.into(),
            dims: tensor.shape().iter().map(|&len| len as i64).collect(),
            data_type: if tensor.values::<f32>().is_some() { FLOAT } else { integers },
            raw_data: bytes.unwrap_or_default().iter().map(|&byte| byte as u8).collect(),
            float_data: tensor.values().unwrap_or_default().into(),
            int64_data: tensor.values().unwrap_or_default().into(),
            ..Default::default()
        });
        self
    }

    pub fn inner_node(mut self, op_type: &str, inputs: &[&str], output: &str, attributes: &[AttributeProto]) -> Self {
        self.0.node.push(NodeProto {
            op_type: op_type.into(),
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![output.into()],
            attribute: attributes.into(),
            ..Default::default()
        });
        self
    }

    /// A node whose output is also one of the graph's.
    pub fn node(mut self, op_type: &str, inputs: &[&str], output: &str, attributes: &[AttributeProto]) -> Self {
        self.0.output.push(ValueInfoProto { name: output.into(), ..Default::default() });
        self.inner_node(op_type, inputs, output, attributes)
    }

    pub fn bytes(self, opset: i64) -> Vec<u8> {
        let opset_import = vec![pb::OperatorSetIdProto { domain: "".into(), version: opset }];
        pb::ModelProto { ir_version: 8, opset_import, graph: Some(self.0), ..Default::default() }.encode_to_vec()
    }
}

/// A convolution of the input `x` by `random(weight)`, with one stride and padding on every axis.
pub fn convolution(weight: &[usize], group: usize, pad: usize, stride: usize) -> Vec<u8> {
    let rank = weight.len() - 2;
    let attributes = [int("group", group), ints("pads", &vec![pad; 2 * rank]), ints("strides", &vec![stride; rank])];
    let builder = Builder::default().input("x", FLOAT, "..").constant("w", &random(weight));
    builder.node("Conv", &["x", "w"], "y", &attributes).bytes(17)
}
