//! Builds an ONNX graph whose weights are named but not included.

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{self, AttributeProto, NodeProto, TensorProto, ValueInfoProto};

/// The name of a value in the graph.
pub type Wire = String;

pub enum Attribute<'a> {
    Int(i64),
    Float(f32),
    Text(&'a str),
    Ints(&'a [i64]),
    Texts(&'a [&'a str]),
}

#[derive(Default)]
pub struct GraphBuilder {
    proto: pb::GraphProto,
    /// The name and shape of each weight, in the order of first use.
    pub(super) weights: Vec<(String, Vec<usize>)>,
}

fn named(name: &str) -> ValueInfoProto {
    ValueInfoProto { name: name.into(), ..Default::default() }
}

impl GraphBuilder {
    /// An `f32` input, whose shape is given when the graph is loaded.
    pub fn input(&mut self, name: &str) -> Wire {
        let tensor = pb::type_proto::Tensor { elem_type: DataType::Float as i32, shape: None };
        let r#type =
            Some(pb::TypeProto { value: Some(pb::type_proto::Value::TensorType(tensor)), ..Default::default() });
        self.proto.input.push(ValueInfoProto { r#type, ..named(name) });
        name.into()
    }

    /// A weight that is filled by name when the graph is loaded.
    pub fn weight(&mut self, name: &str, shape: &[usize]) -> Wire {
        if self.weights.iter().all(|(known, _)| known != name) {
            self.weights.push((name.into(), shape.into()));
            self.input(name);
        }
        name.into()
    }

    fn constant(&mut self, shape: &[usize], data_type: DataType, tensor: TensorProto) -> Wire {
        let name = format!("constant.{}", self.proto.initializer.len());
        let dims = shape.iter().map(|&len| len as i64).collect();
        self.proto.initializer.push(TensorProto { name: name.clone(), dims, data_type: data_type as i32, ..tensor });
        name
    }

    pub fn floats(&mut self, shape: &[usize], float_data: Vec<f32>) -> Wire {
        self.constant(shape, DataType::Float, TensorProto { float_data, ..Default::default() })
    }

    pub fn ints(&mut self, values: &[i64]) -> Wire {
        self.constant(&[values.len()], DataType::Int64, TensorProto { int64_data: values.into(), ..Default::default() })
    }

    /// Adds a node with one output.
    pub fn node(&mut self, op_type: &str, inputs: &[&str], attributes: &[(&str, Attribute)]) -> Wire {
        let attribute = attributes.iter().map(|(name, value)| {
            let mut proto = AttributeProto { name: name.to_string(), ..Default::default() };
            let kind;
            match value {
                Attribute::Int(value) => (kind, proto.i) = (AttributeType::Int, *value),
                Attribute::Float(value) => (kind, proto.f) = (AttributeType::Float, *value),
                Attribute::Text(text) => (kind, proto.s) = (AttributeType::String, text.as_bytes().into()),
                Attribute::Ints(values) => (kind, proto.ints) = (AttributeType::Ints, values.to_vec()),
                Attribute::Texts(texts) => {
                    (kind, proto.strings) =
                        (AttributeType::Strings, texts.iter().map(|t| t.as_bytes().into()).collect())
                }
            }
            AttributeProto { r#type: kind as i32, ..proto }
        });
        let name = format!("{op_type}.{}", self.proto.node.len());
        self.proto.node.push(NodeProto {
            op_type: op_type.into(),
            domain: if op_type.starts_with("Priqa") { "priqa" } else { "" }.into(),
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            attribute: attribute.collect(),
            ..Default::default()
        });
        name
    }

    /// Adds a `PriqaDense` node on `input`; `parts` are its other inputs, each with its role.
    pub fn dense(&mut self, input: &str, parts: &[(&str, Wire)], epsilon: f32) -> Wire {
        let (own, parts): (Vec<_>, Vec<_>) =
            parts.iter().partition(|(role, wire)| *role == "residual" && wire == input);
        let roles: Vec<&str> = parts.iter().map(|(role, _)| *role).collect();
        let inputs: Vec<&str> = [input].into_iter().chain(parts.iter().map(|(_, wire)| wire.as_str())).collect();
        let add_input = Attribute::Int(own.len() as i64);
        self.node(
            "PriqaDense",
            &inputs,
            &[("roles", Attribute::Texts(&roles)), ("epsilon", Attribute::Float(epsilon)), ("add_input", add_input)],
        )
    }

    pub fn output(&mut self, wire: &str) {
        self.proto.output.push(named(wire));
    }

    pub(super) fn into_proto(self) -> pb::ModelProto {
        let opset = |domain: &str, version| pb::OperatorSetIdProto { domain: domain.into(), version };
        pb::ModelProto {
            ir_version: 8,
            opset_import: vec![opset("", 17), opset("priqa", 1)],
            graph: Some(self.proto),
            ..Default::default()
        }
    }
}
