//! Views of tract's tensors as the slices that the kernels take.

use std::borrow::Cow;

use priqa_kernels::planes::Planes;
use tract_core::internal::*;

/// The values of a tensor of type `T`.
pub fn values<T: Datum>(tensor: &Tensor) -> TractResult<&[T]> {
    tensor.try_as_plain_ram()?.as_slice()
}

/// The type of an output that has the precision of its input.
pub fn float_output(input: DatumType) -> TractResult<DatumType> {
    ensure!(input.is_float(), "expected floats, found {input:?}");
    Ok(input)
}

/// Floats of any precision as `f32`, in which the kernels compute.
pub fn as_floats(tensor: &Tensor) -> TractResult<Cow<'_, Tensor>> {
    float_output(tensor.datum_type())?;
    tensor.cast_to::<f32>()
}

/// An `f32` tensor of `[batch, channels, ..]`.
pub fn planes(tensor: &Tensor) -> TractResult<Planes<'_>> {
    Ok(Planes { values: values(tensor)?, channels: tensor.shape()[1], len: tensor.shape()[2..].iter().product() })
}

/// The values of an `f32` tensor, to write to.
pub fn floats_mut(tensor: &mut Tensor) -> TractResult<&mut [f32]> {
    ensure!(tensor.datum_type() == f32::datum_type(), "expected f32, found {:?}", tensor.datum_type());
    Ok(if tensor.len() == 0 { &mut [] } else { bytemuck::cast_slice_mut(tensor.as_bytes_mut()) })
}

/// `shape` with another length of its last axis.
pub fn with_last_axis<T: Clone>(shape: &[T], len: T) -> TVec<T> {
    shape[..shape.len().saturating_sub(1)].iter().cloned().chain([len]).collect()
}
