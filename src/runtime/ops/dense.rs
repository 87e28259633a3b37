//! `PriqaDense`: linear layers along the last axis, with GELU between them.
//!
//! The first input is the activations. The attribute `roles` names each further one:
//!
//! - `norm_weight`, `norm_bias`: a layer norm before the first layer, with the attribute `epsilon`.
//! - `weight`: starts a layer; `[outputs, inputs]` in `f32` or `i8`, with any further axes flattened.
//! - `transposed_weight`: the same as `[inputs, outputs]` in `f32`, as `MatMul` takes it.
//! - `scale`, `bias`: the current layer gives `scale * (weight · x) + bias`. `i8` needs a scale.
//! - `residual`: added to the result.
//!
//! With the attribute `add_input`, the activations are their own residual. Any `i8` weights give exact sums,
//! but on AVX2 and plain NEON only those within the bounds of [`priqa_kernels::quantise`] are fast.

use priqa_kernels::dense::{Dense, DenseLayer, DenseMode, PackedWeights};
use priqa_kernels::layer_norm::LayerNorm;
use priqa_kernels::matrix::FloatMatrix;
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, constant};
use super::packed_matrix::matrix_of;
use super::spare;
use super::tensors::{floats_mut, values, with_last_axis};

/// Positions among the node's inputs.
#[derive(Clone, Debug)]
struct DeclaredLayer {
    weight: usize,
    transposed: bool,
    scale: Option<usize>,
    bias: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct DeclaredDense {
    norm: Vec<usize>,
    epsilon: f32,
    layers: Vec<DeclaredLayer>,
    residual: Option<usize>,
    add_input: bool,
}

impl Declaration for DeclaredDense {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let roles: Vec<&str> = node.get_attr_vec("roles")?;
        ensure!(roles.len() + 1 == node.input.len(), "each input but the first needs a role");
        let mut dense = DeclaredDense {
            epsilon: node.get_attr_opt("epsilon")?.unwrap_or(1e-5),
            add_input: node.get_attr_opt("add_input")?.unwrap_or(false),
            ..Default::default()
        };
        for (position, role) in (1..).zip(roles) {
            match (role, dense.norm.len(), dense.layers.last_mut()) {
                ("norm_weight", 0, _) | ("norm_bias", 1, _) => dense.norm.push(position),
                ("weight" | "transposed_weight", ..) => dense.layers.push(DeclaredLayer {
                    weight: position,
                    transposed: role != "weight",
                    scale: None,
                    bias: None,
                }),
                ("scale", _, Some(layer)) => layer.scale = Some(position),
                ("bias", _, Some(layer)) => layer.bias = Some(position),
                ("residual", ..) if !dense.add_input => dense.residual = Some(position),
                _ => bail!("the role {role:?} is unknown or out of place"),
            }
        }
        ensure!(!dense.layers.is_empty() && dense.norm.len() != 1, "a weight or the norm's bias is missing");
        Ok(dense)
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let volume = |shape: &[TDim]| shape.iter().product::<TDim>();
        let mut width = inputs[0].last().context("the input has no axes")?.clone();
        ensure!(self.norm.iter().all(|&at| volume(&inputs[at]) == width), "the norm's width is not {width}");
        for layer in &self.layers {
            let shape = &inputs[layer.weight];
            let (outputs, rest) = if layer.transposed { shape.split_last() } else { shape.split_first() }
                .context("a weight has no axes")?;
            ensure!(
                volume(rest) == width && width.to_usize()? * outputs.to_usize()? > 0,
                "a weight does not take {width} inputs"
            );
            width = outputs.clone();
            ensure!(
                layer.scale.iter().chain(&layer.bias).all(|&at| volume(&inputs[at]) == width),
                "a scale or bias is not {width} wide"
            );
        }
        let shape = with_last_axis(&inputs[0], width);
        let residual = self.residual.or(self.add_input.then_some(0));
        ensure!(residual.is_none_or(|at| inputs[at] == shape), "the residual's shape is not {shape:?}");
        Ok(shape)
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        let level = Level::chosen();
        let floats = |at: usize| values::<f32>(constant(inputs[at])?);
        let norm = match self.norm[..] {
            [weight, bias] => Some(LayerNorm {
                weight: floats(weight)?.to_vec(),
                bias: floats(bias)?.to_vec(),
                epsilon: self.epsilon,
            }),
            _ => None,
        };
        let mut layers = vec![];
        for layer in &self.layers {
            let (mut weight, scale) =
                (Cow::Borrowed(constant(inputs[layer.weight])?), layer.scale.map(floats).transpose()?);
            if layer.transposed {
                ensure!(weight.datum_type() == f32::datum_type(), "a transposed weight must be f32");
                weight = Cow::Owned(weight.as_ref().clone().move_axis(weight.rank() - 1, 0)?);
            }
            let weight = &*weight;
            let outputs = weight.shape()[0];
            let width = weight.len() / outputs;
            ensure!(
                weight.datum_type() == constant(inputs[self.layers[0].weight])?.datum_type(),
                "the layers' types differ"
            );
            let weights = if weight.datum_type() == i8::datum_type() {
                PackedWeights::Integer(matrix_of(weight)?, scale.context("i8 weights need a scale")?.to_vec())
            } else {
                let mut weights = Cow::Borrowed(values::<f32>(weight)?);
                if let Some(scale) = scale {
                    for (row, scale) in weights.to_mut().chunks_mut(width).zip(scale) {
                        row.iter_mut().for_each(|weight| *weight *= scale);
                    }
                }
                PackedWeights::Float(FloatMatrix::pack(level, &weights, width))
            };
            let bias = layer.bias.map(floats).transpose()?.map_or(vec![0.0; outputs], <[f32]>::to_vec);
            layers.push(DenseLayer { weights, bias });
        }
        let operator = BoundDense { dense: Dense { level, norm, layers }, add_input: self.add_input };
        Ok((Arc::new(operator), [0].into_iter().chain(self.residual).collect()))
    }
}

struct BoundDense {
    dense: Dense,
    add_input: bool,
}

impl Operator for BoundDense {
    fn name(&self) -> &'static str {
        if self.dense.layers.len() > 1 { "PriqaDense(GELU)" } else { "PriqaDense" }
    }

    fn kernel(&self) -> String {
        self.dense.kernel()
    }

    fn run(&self, mut inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let input = inputs.remove(0);
        // A residual that nothing else reads becomes the output without a copy.
        if self.add_input {
            let mut output = input.into_tensor();
            self.dense.run(DenseMode::AddInPlace, floats_mut(&mut output)?, threads);
            return Ok(output);
        }
        let (mut output, mode) = match inputs.pop() {
            Some(residual) => (residual.into_tensor(), DenseMode::Add(values(&input)?)),
            None => {
                let shape = with_last_axis(input.shape(), self.dense.outputs());
                (spare::output(&shape)?, DenseMode::Replace(values(&input)?))
            }
        };
        self.dense.run(mode, floats_mut(&mut output)?, threads);
        spare::keep(input);
        Ok(output)
    }

    fn multiplications(&self, inputs: &[&TypedFact]) -> TDim {
        let rows: TDim = inputs[0].shape.iter().rev().skip(1).product();
        rows * self.dense.layers.iter().map(|layer| layer.inputs() * layer.outputs()).sum::<usize>()
    }
}
