//! `PriqaConv`: ONNX's `Conv` in 2-D, with constant weights and one group. With the attribute `relu`, that follows.
//! tract's Im2Col lowers every spatial convolution, into the panels that our product takes.
//!
//! With 2-D weights it is `MatMul(weights, input)`, which mixes the rows of each matrix as if they were channels.

use priqa_kernels::convolution::{Columns, Convolution};
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_core::ops::cnn::conv::Im2Col;
use tract_core::ops::cnn::{PaddingSpec, PoolSpec};
use tract_core::ops::nn::DataFormat;
use tract_linalg::generic::mmm::generic_f32_4x4;
use tract_linalg::mmm::{EagerPackedInput, PackedMatrixStorage};
use tract_linalg::pack::PackedFormat;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, constant};
use super::spare;
use super::tensors::{floats_mut, values};

#[derive(Clone, Debug)]
pub struct DeclaredConvolution {
    strides: TVec<usize>,
    dilations: TVec<usize>,
    /// Top, left, bottom and right.
    padding: [usize; 4],
    relu: bool,
}

/// What the inputs' shapes make of a convolution.
struct Geometry {
    /// `None` if each output takes only the input at its own place.
    taps: Option<PoolSpec>,
    output: TVec<usize>,
}

impl DeclaredConvolution {
    fn geometry(&self, inputs: &[Shape]) -> TractResult<Geometry> {
        let fixed = |shape: &Shape| shape.iter().map(TDim::to_usize).collect::<Result<TVec<usize>, _>>();
        let shapes = inputs.iter().map(fixed).collect::<Result<Vec<_>, _>>()?;
        let [image, weights, bias @ ..] = &shapes[..] else { bail!("a convolution takes an image and weights") };
        ensure!(shapes.iter().all(|shape| !shape.contains(&0)), "an input is empty");
        ensure!(bias.iter().all(|bias| weights.starts_with(bias) && bias.len() == 1), "the bias does not fit");
        match (&image[..], &weights[..]) {
            (&[_, channels, _, _], &[outputs, inputs, down, across]) if channels == inputs => {
                let taps = PoolSpec {
                    data_format: DataFormat::NCHW,
                    kernel_shape: tvec![down, across],
                    padding: PaddingSpec::Explicit(self.padding[..2].into(), self.padding[2..].into()),
                    dilations: Some(self.dilations.clone()),
                    strides: Some(self.strides.clone()),
                    input_channels: inputs,
                    output_channels: outputs,
                };
                let is_pointwise = down * across == 1 && self.strides[..] == [1; 2] && self.padding == [0; 4];
                Ok(Geometry { output: taps.output_shape(image)?.shape, taps: (!is_pointwise).then_some(taps) })
            }
            ([batch @ .., rows, width], &[outputs, inputs]) if *rows == inputs => {
                Ok(Geometry { taps: None, output: [batch, &[outputs, *width]].concat().into() })
            }
            _ => bail!("the weights {weights:?} do not fit the input {image:?}"),
        }
    }

    fn geometry_of(&self, inputs: &[&TypedFact]) -> TractResult<Geometry> {
        self.geometry(&Vec::from_iter(inputs.iter().map(|fact| fact.shape.to_tvec())))
    }
}

impl Declaration for DeclaredConvolution {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let pair = |name| -> TractResult<TVec<usize>> {
            let pair = node.get_attr_opt_tvec(name)?.unwrap_or(tvec![1; 2]);
            ensure!(pair.len() == 2 && !pair.contains(&0), "its {name} are not two positive numbers");
            Ok(pair)
        };
        ensure!(node.get_attr_opt("group")?.unwrap_or(1) == 1, "it has several groups");
        ensure!(node.get_attr_opt("auto_pad")?.unwrap_or("NOTSET") == "NOTSET", "its padding is automatic");
        Ok(DeclaredConvolution {
            strides: pair("strides")?,
            dilations: pair("dilations")?,
            padding: node.get_attr_opt_vec("pads")?.unwrap_or(vec![0; 4])[..].try_into()?,
            relu: node.get_attr_opt("relu")?.unwrap_or(false),
        })
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        Ok(self.geometry(inputs)?.output.iter().map(TDim::from).collect())
    }

    fn lowering(&self, inputs: &[&TypedFact]) -> TractResult<Option<Box<dyn TypedOp>>> {
        let Some(taps) = self.geometry_of(inputs)?.taps else { return Ok(None) };
        // Im2Col takes its panels' width from one of tract's kernels, which it does not run.
        let panels = PackedFormat::new(f32::datum_type(), Convolution::panel_width(Level::chosen()), 64);
        let kernel = generic_f32_4x4.clone().with_packing(panels.clone(), panels);
        let (depth, packing) =
            (taps.input_channels * taps.kernel_shape.iter().product::<usize>(), kernel.packings.len() - 1);
        Ok(Some(Box::new(Im2Col::new(taps, 1, depth, &inputs[0].shape, kernel.mmm(), packing)?)))
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        let (shape, weights) = (self.geometry_of(inputs)?.output, constant(inputs[1])?);
        let bias = inputs.get(2).map(|bias| values::<f32>(constant(bias)?)).transpose()?;
        let bias = bias.map_or(vec![0.0; weights.shape()[0]], <[f32]>::to_vec);
        let kernel = Convolution::new(values(weights)?, bias, self.relu);
        let images = shape.iter().rev().skip(weights.rank() / 2 + 1).product();
        Ok((Arc::new(BoundConvolution { kernel, shape, images }), vec![0]))
    }
}

struct BoundConvolution {
    kernel: Convolution,
    shape: TVec<usize>,
    images: usize,
}

impl BoundConvolution {
    fn columns<'a>(&self, input: &'a Tensor, image: usize) -> TractResult<Columns<'a>> {
        let Some(packed) = input.storage_as::<PackedMatrixStorage>() else {
            let len = input.len() / self.images;
            return Ok(Columns::Planes(&values(input)?[image * len..][..len]));
        };
        let panels = packed.value_at_flat(image).downcast_ref::<EagerPackedInput>().context("it is not packed")?;
        Ok(Columns::Panels {
            values: bytemuck::cast_slice(&panels.packed),
            stride: panels.panel_bytes / size_of::<f32>(),
        })
    }
}

impl Operator for BoundConvolution {
    fn name(&self) -> &'static str {
        "PriqaProduct"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let mut output = spare::output(&self.shape)?;
        let len = output.len() / self.images;
        for (image, output) in floats_mut(&mut output)?.chunks_mut(len).enumerate() {
            self.kernel.run(Level::chosen(), self.columns(&inputs[0], image)?, output, threads);
        }
        Ok(output)
    }

    fn multiplications(&self, _: &[&TypedFact]) -> TDim {
        (self.shape.iter().product::<usize>() * self.kernel.depth()).into()
    }
}
