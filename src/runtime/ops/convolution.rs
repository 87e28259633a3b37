//! `PriqaConv`: ONNX's `Conv` in 2-D, with constant weights, one group and even padding. With the attribute `relu`, that
//! follows. With 2-D weights it is `MatMul(weights, input)`, which mixes the rows of each matrix as if they were channels.

use priqa_kernels::convolution::{Convolution, Taps};
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, constant};
use super::spare;
use super::tensors::{floats_mut, values};

#[derive(Clone, Debug)]
pub struct DeclaredConvolution {
    /// Its counts come with the weights.
    taps: Taps,
    relu: bool,
}

/// The taps of a `Conv` node, if `PriqaConv` can take its place.
pub fn taps_of(node: &NodeProto) -> TractResult<Taps> {
    let pair =
        |name| -> TractResult<[usize; 2]> { Ok(node.get_attr_opt_vec(name)?.unwrap_or(vec![1; 2])[..].try_into()?) };
    let [top, left, bottom, right] = node.get_attr_opt_vec("pads")?.unwrap_or(vec![0; 4])[..].try_into()?;
    ensure!(node.get_attr_opt("group")?.unwrap_or(1) == 1, "it has several groups");
    ensure!(
        [top, left] == [bottom, right] && node.get_attr_opt("auto_pad")?.unwrap_or("NOTSET") == "NOTSET",
        "its padding is uneven"
    );
    Ok(Taps { counts: [1; 2], strides: pair("strides")?, dilations: pair("dilations")?, padding: [top, left] })
}

impl DeclaredConvolution {
    /// The taps, the size of one image, and the output's shape.
    fn geometry(&self, inputs: &[Shape]) -> TractResult<(Taps, [usize; 2], TVec<usize>)> {
        let fixed = |shape: &Shape| shape.iter().map(TDim::to_usize).collect::<Result<TVec<usize>, _>>();
        let shapes = inputs.iter().map(fixed).collect::<Result<Vec<_>, _>>()?;
        let [image, weights, bias @ ..] = &shapes[..] else { bail!("a convolution takes an image and weights") };
        ensure!(shapes.iter().all(|shape| !shape.contains(&0)), "an input is empty");
        ensure!(bias.iter().all(|bias| weights.starts_with(bias) && bias.len() == 1), "the bias does not fit");
        match (&image[..], &weights[..]) {
            (&[batch, channels, height, width], &[outputs, inputs, down, across]) if channels == inputs => {
                let taps = Taps { counts: [down, across], ..self.taps };
                let size = taps.output_size([height, width]).context("the weights do not fit the image")?;
                Ok((taps, [height, width], tvec![batch, outputs, size[0], size[1]]))
            }
            ([batch @ .., rows, width], &[outputs, inputs]) if *rows == inputs => {
                Ok((Taps::POINTWISE, [1, *width], [batch, &[outputs, *width]].concat().into()))
            }
            _ => bail!("the weights {weights:?} do not fit the input {image:?}"),
        }
    }
}

impl Declaration for DeclaredConvolution {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        Ok(DeclaredConvolution { taps: taps_of(node)?, relu: node.get_attr_opt("relu")?.unwrap_or(false) })
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        Ok(self.geometry(inputs)?.2.iter().map(TDim::from).collect())
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        let (taps, size, shape) = self.geometry(&Vec::from_iter(inputs.iter().map(|fact| fact.shape.to_tvec())))?;
        let weights = constant(inputs[1])?;
        let bias = inputs.get(2).map(|bias| values::<f32>(constant(bias)?)).transpose()?;
        let bias = bias.map_or(vec![0.0; weights.shape()[0]], <[f32]>::to_vec);
        let kernel = Convolution::new(taps, values(weights)?, bias, self.relu);
        let images = shape.iter().rev().skip(weights.rank() / 2 + 1).product();
        Ok((Arc::new(BoundConvolution { kernel, size, shape, images }), vec![0]))
    }
}

struct BoundConvolution {
    kernel: Convolution,
    size: [usize; 2],
    shape: TVec<usize>,
    images: usize,
}

impl Operator for BoundConvolution {
    fn name(&self) -> &'static str {
        "PriqaConv"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let (input, mut output) = (values::<f32>(&inputs[0])?, spare::output(&self.shape)?);
        let len = output.len() / self.images;
        for (image, output) in input.chunks(input.len() / self.images).zip(floats_mut(&mut output)?.chunks_mut(len)) {
            self.kernel.run(Level::chosen(), image, self.size, output, threads);
        }
        Ok(output)
    }

    fn multiplications(&self, _: &[&TypedFact]) -> TDim {
        (self.shape.iter().product::<usize>() * self.kernel.depth()).into()
    }
}
