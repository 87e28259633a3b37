//! Our kernels as tract operators, and the graph rewrites that bring them in.
//!
//! An operator implements [`adapter::Declaration`] and [`adapter::Operator`], and has a line in [`register`].

mod adapter;
mod affine_grid;
mod attention;
mod convolution;
mod convolution_path;
mod dense;
mod depthwise;
mod fuse_attention;
mod grid_sample;
mod layer_norm;
mod nms;
mod own_products;
pub mod packed_matrix;
mod roi;
mod spare;
mod tensors;

pub use adapter::kernel_of;
pub use fuse_attention::fuse_attention;
pub use own_products::use_own_products;
use priqa_kernels::grid_sample::Sampling;
use priqa_kernels::roi_align::RoiAlign;
use priqa_kernels::roi_pool::RoiPool;
pub use tensors::{floats_mut, values};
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
    onnx.op_register.insert("PriqaAttention", adapter::parse::<attention::AttentionNode>);
    onnx.op_register.insert("PriqaConv", adapter::parse::<convolution::DeclaredConvolution>);
    onnx.op_register.insert("PriqaDense", adapter::parse::<dense::DeclaredDense>);
    onnx.op_register.insert("PriqaDepthwise", adapter::parse::<depthwise::DeclaredDepthwise>);
    onnx.op_register.insert("PriqaLayerNorm", adapter::parse::<layer_norm::DeclaredLayerNorm>);
}
