//! Our kernels as tract operators, and the graph rewrites that bring them in.
//!
//! An operator implements [`Operator`] and has a line in [`register`]; `adapter` does the rest.

mod adapter;
mod affine_grid;
mod attention;
mod convolution;
mod dense;
mod depthwise;
mod fuse_attention;
mod grid_sample;
mod layer_norm;
mod nms;
mod roi;

use std::borrow::Cow;

pub use adapter::kernel_of;
use adapter::{Declaration, Operator};
pub use fuse_attention::fuse_attention;
use priqa_kernels::grid_sample::Sampling;
use priqa_kernels::planes::Planes;
use priqa_kernels::roi_align::RoiAlign;
use priqa_kernels::roi_pool::RoiPool;
use tract_core::internal::*;
use tract_onnx::Onnx;

/// Teaches a tract ONNX loader priqa's operators: `GridSample` and `NonMaxSuppression` in place of
/// tract's own, `RoiAlign`, `MaxRoiPool`, `AffineGrid`, and those of priqa's own graphs.
///
/// The argument's type is tract's, so this call follows tract's version and not priqa's.
pub fn register(onnx: &mut Onnx) {
    onnx.op_register.insert("AffineGrid", affine_grid::parse);
    onnx.op_register.insert("GridSample", adapter::parse::<Sampling>);
    onnx.op_register.insert("MaxRoiPool", adapter::parse::<RoiPool>);
    onnx.op_register.insert("NonMaxSuppression", adapter::parse::<nms::NonMaxSuppression>);
    onnx.op_register.insert("RoiAlign", adapter::parse::<RoiAlign>);
    onnx.op_register.insert("PriqaAttention", adapter::parse::<attention::Attention>);
    onnx.op_register.insert("PriqaDense", adapter::parse::<dense::DeclaredDense>);
    onnx.op_register.insert("PriqaDepthwise", adapter::parse::<depthwise::DeclaredDepthwise>);
    onnx.op_register.insert("PriqaLayerNorm", adapter::parse::<layer_norm::DeclaredLayerNorm>);
}

/// The values of a tensor of type `T`.
pub fn values<T: Datum>(tensor: &Tensor) -> TractResult<&[T]> {
    tensor.try_as_plain_ram()?.as_slice()
}

/// The type of an output that has the precision of its input.
fn float_output(input: DatumType) -> TractResult<DatumType> {
    ensure!(input.is_float(), "expected floats, found {input:?}");
    Ok(input)
}

/// Floats of any precision as `f32`, in which the kernels compute.
fn as_floats(tensor: &Tensor) -> TractResult<Cow<'_, Tensor>> {
    float_output(tensor.datum_type())?;
    tensor.cast_to::<f32>()
}

/// An `f32` tensor of `[batch, channels, ..]`.
fn planes(tensor: &Tensor) -> TractResult<Planes<'_>> {
    Ok(Planes { values: values(tensor)?, channels: tensor.shape()[1], len: tensor.shape()[2..].iter().product() })
}

/// The values of an `f32` tensor, to write to.
fn floats_mut(tensor: &mut Tensor) -> TractResult<&mut [f32]> {
    ensure!(tensor.datum_type() == f32::datum_type(), "expected f32, found {:?}", tensor.datum_type());
    Ok(if tensor.len() == 0 { &mut [] } else { bytemuck::cast_slice_mut(tensor.as_bytes_mut()) })
}

/// `shape` with another length of its last axis.
fn with_last_axis<T: Clone>(shape: &[T], len: T) -> TVec<T> {
    shape[..shape.len().saturating_sub(1)].iter().cloned().chain([len]).collect()
}
