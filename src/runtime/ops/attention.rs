//! `PriqaAttention`: multi-head attention on `[batch, ..tokens.., channels]`.
//!
//! Its inputs are queries, keys and values; or queries, then keys and values side by side; or all
//! three side by side. The attributes are `heads`, which split the channels evenly, and `scale`.
//! With `quantised`, both products are taken in 8 bits, which needs the backbone's shapes.

use priqa_kernels::attention::{Attention, Tokens};
use priqa_kernels::integer::IntegerKernel;
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape};
use super::spare;
use super::tensors::{floats_mut, values, with_last_axis};

#[derive(Clone, Debug)]
pub struct AttentionNode {
    pub heads: usize,
    pub scale: f32,
    pub quantised: bool,
}

/// Where queries, keys and values are: each is `(input, part, parts)`, one of the equal parts of an input's channels.
fn sources(inputs: usize) -> [(usize, usize, usize); 3] {
    match inputs {
        1 => [(0, 0, 3), (0, 1, 3), (0, 2, 3)],
        2 => [(0, 0, 1), (1, 0, 2), (1, 1, 2)],
        _ => [(0, 0, 1), (1, 0, 1), (2, 0, 1)],
    }
}

fn token_count(shape: &[TDim]) -> TDim {
    shape[1..shape.len() - 1].iter().product()
}

impl Declaration for AttentionNode {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let quantised = node.get_attr_opt("quantised")?.unwrap_or(false);
        Ok(AttentionNode { heads: node.get_attr("heads")?, scale: node.get_attr("scale")?, quantised })
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        ensure!((1..=3).contains(&inputs.len()), "attention takes one to three inputs");
        ensure!(
            inputs.iter().all(|shape| shape.len() >= 3 && shape[0] == inputs[0][0]),
            "the inputs' ranks or batches do not fit"
        );
        let [queries, keys, values] = sources(inputs.len()).map(|(input, _, parts)| {
            let channels = inputs[input][inputs[input].len() - 1].to_usize()?;
            ensure!(
                channels > 0 && channels.is_multiple_of(parts * self.heads),
                "{channels} channels do not split into heads"
            );
            Ok((token_count(&inputs[input]), channels / parts))
        });
        let (queries, keys, values) = (queries?, keys?, values?);
        ensure!(queries.1 == keys.1 && keys.0 == values.0, "the keys do not fit the queries or the values");
        Ok(with_last_axis(&inputs[0], values.1.to_dim()))
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        Ok((Arc::new(self.clone()), (0..inputs.len()).collect()))
    }
}

impl Operator for AttentionNode {
    fn name(&self) -> &'static str {
        "PriqaAttention"
    }

    fn kernel(&self) -> String {
        match self.quantised {
            true => format!("int8 {}", IntegerKernel::chosen().name()),
            false => format!("f32 {}", Level::chosen().name()),
        }
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        ensure!(inputs.iter().all(|input| input.len() > 0), "an input of attention is empty");
        let (batch, last) = (inputs[0].shape()[0], inputs.len() - 1);
        let channels = |input: usize| inputs[input].shape()[inputs[input].rank() - 1];
        let sources = sources(inputs.len());
        let mut output = spare::output(&with_last_axis(inputs[0].shape(), channels(last) / sources[2].2))?;
        let len = output.len() / batch;
        for (sample, output) in floats_mut(&mut output)?.chunks_mut(len).enumerate() {
            let [queries, keys, values] = sources.map(|(input, part, parts)| -> TractResult<Tokens> {
                let (stride, start) = (channels(input), sample * inputs[input].len() / batch);
                let values = &values(&inputs[input])?[start + part * stride / parts..];
                Ok(Tokens { values, stride, head_width: stride / parts / self.heads })
            });
            let key_count = inputs[last].len() / batch / channels(last);
            let AttentionNode { heads, scale, quantised } = *self;
            let attention = Attention { queries: queries?, keys: keys?, values: values?, key_count, heads, scale };
            if quantised {
                ensure!(attention.can_quantise(), "these shapes cannot be quantised");
                attention.run_quantised(Level::chosen(), IntegerKernel::chosen(), output, threads);
            } else {
                attention.run(Level::chosen(), output, threads);
            }
        }
        inputs.into_iter().for_each(spare::keep);
        Ok(output)
    }

    fn multiplications(&self, inputs: &[&TypedFact]) -> TDim {
        let query_values = inputs[0].shape.volume().clone() / sources(inputs.len())[0].2;
        query_values * token_count(&inputs[inputs.len() - 1].shape) * 2
    }
}
