//! ONNX's `GridSample`, on images and volumes. It replaces tract's own.

use priqa_kernels::grid_sample::{Interpolation, Padding, Sampling, size_fault};
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, may_equal};
use super::tensors::{as_floats, float_output, floats_mut, planes, values};

impl Declaration for Sampling {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let interpolation = match node.get_attr_opt("mode")?.unwrap_or("linear") {
            "nearest" => Interpolation::Nearest,
            "linear" | "bilinear" => Interpolation::Linear,
            "cubic" | "bicubic" => Interpolation::Cubic,
            other => bail!("the mode {other:?} is not nearest, linear or cubic"),
        };
        let padding = match node.get_attr_opt("padding_mode")?.unwrap_or("zeros") {
            "zeros" => Padding::Zeros,
            "border" => Padding::Border,
            "reflection" => Padding::Reflection,
            other => bail!("the padding_mode {other:?} is not zeros, border or reflection"),
        };
        Ok(Sampling { interpolation, padding, align_corners: node.get_attr_opt("align_corners")?.unwrap_or(0i64) != 0 })
    }

    fn output_type(&self, first_input: DatumType) -> TractResult<DatumType> {
        float_output(first_input)
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let [input, grid] = inputs else { bail!("GridSample takes two inputs") };
        let rank = input.len();
        ensure!(matches!(rank, 4 | 5), "the input has rank {rank}, not 4 or 5");
        ensure!(grid.len() == rank, "the grid has rank {}, but the input has rank {rank}", grid.len());
        let last = &grid[rank - 1];
        ensure!(may_equal(last, &(rank - 2).into()), "the grid's last axis has length {last}, not {}", rank - 2);
        ensure!(may_equal(&input[0], &grid[0]), "the input has a batch of {}, but the grid of {}", input[0], grid[0]);
        Ok(input[..2].iter().chain(&grid[1..rank - 1]).cloned().collect())
    }

    fn bind(&self, _: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        Ok((Arc::new(*self), vec![0, 1]))
    }
}

impl Operator for Sampling {
    fn name(&self) -> &'static str {
        "GridSample"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let shape = self.shape_for(&inputs)?;
        let (input, grid) = (as_floats(&inputs[0])?, as_floats(&inputs[1])?);
        let sides = &input.shape()[2..];
        if let Some(fault) = size_fault(sides) {
            bail!(fault);
        }
        let mut output = Tensor::zero::<f32>(&shape)?;
        self.channels_first(Level::chosen(), planes(&input)?, sides, values(&grid)?, floats_mut(&mut output)?, threads);
        Ok(output)
    }
}
