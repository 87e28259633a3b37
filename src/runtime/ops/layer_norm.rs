//! `PriqaLayerNorm`: layer norm along the last axis. Its inputs are the activations, the weight
//! and the bias, and its attribute is `epsilon`.

use priqa_kernels::layer_norm::LayerNorm;
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, constant};
use super::tensors::{floats_mut, values};

#[derive(Clone, Debug)]
pub struct DeclaredLayerNorm {
    epsilon: f32,
}

impl Declaration for DeclaredLayerNorm {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        Ok(DeclaredLayerNorm { epsilon: node.get_attr("epsilon")? })
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let [input, weight, bias] = inputs else { bail!("layer norm takes three inputs") };
        ensure!(
            weight == bias && weight.len() == 1 && input.ends_with(weight) && weight[0].to_usize()? > 0,
            "the weight or bias does not fit {input:?}"
        );
        Ok(input.clone())
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        let floats = |at: usize| values::<f32>(constant(inputs[at])?).map(<[f32]>::to_vec);
        Ok((Arc::new(LayerNorm { weight: floats(1)?, bias: floats(2)?, epsilon: self.epsilon }), vec![0]))
    }
}

impl Operator for LayerNorm {
    fn name(&self) -> &'static str {
        "PriqaLayerNorm"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let mut output = Tensor::zero::<f32>(inputs[0].shape())?;
        LayerNorm::run(self, Level::chosen(), values(&inputs[0])?, floats_mut(&mut output)?, threads);
        Ok(output)
    }
}
