//! `PriqaDepthwise`: a padded 3x3 depthwise convolution of `[1, height, width, channels]` by
//! `[channels, 1, 3, 3]`. With the attribute `gated`, the result's halves give `GELU(a) * b`.

use priqa_kernels::depthwise::Depthwise;
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, constant};
use super::tensors::{floats_mut, values, with_last_axis};

#[derive(Clone, Debug)]
pub struct DeclaredDepthwise {
    gated: bool,
}

impl Declaration for DeclaredDepthwise {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        Ok(DeclaredDepthwise { gated: node.get_attr("gated")? })
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let [input, weight] = inputs else { bail!("a depthwise convolution takes two inputs") };
        ensure!(input.len() == 4 && input[0] == TDim::Val(1), "the input is not one channels-last image");
        let (channels, parts) = (input[3].to_usize()?, 1 + usize::from(self.gated));
        ensure!(
            weight[..] == [channels, 1, 3, 3].map(TDim::from) && channels.is_multiple_of(parts),
            "the weight does not fit {channels} channels"
        );
        Ok(with_last_axis(input, (channels / parts).to_dim()))
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        Ok((Arc::new(Depthwise::new(values(constant(inputs[1])?)?, self.gated)), vec![0]))
    }
}

impl Operator for Depthwise {
    fn name(&self) -> &'static str {
        "PriqaDepthwise"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let input = &inputs[0];
        ensure!(input.len() > 0, "the image is empty");
        let mut output = Tensor::zero::<f32>(&with_last_axis(input.shape(), self.outputs()))?;
        Depthwise::run(self, Level::chosen(), values(input)?, input.shape()[2], floats_mut(&mut output)?, threads);
        Ok(output)
    }
}
