//! priqa's numeric kernels, on plain slices: no tract, no files. All its SIMD and numeric `unsafe` live here.
//! This crate serves priqa alone, and its API may change with any version.
//!
//! Every sum is taken in an order that does not depend on the vector width or the number of
//! threads, so all CPUs give the same features. Operands whose sizes do not fit each other cause a panic or a
//! meaningless result, never undefined behaviour.

#![warn(missing_docs)]

mod accumulators;
pub mod attention;
mod buffer;
pub mod color;
pub mod convolution;
pub mod dense;
pub mod depthwise;
pub mod detail;
pub mod field;
pub mod grid_sample;
pub mod integer;
mod integer_attention;
mod interleave;
pub mod inverse_search;
pub mod layer_norm;
pub mod luma;
mod math;
pub mod matrix;
pub mod moments;
#[cfg(test)]
mod naive;
pub mod nms;
pub mod parallel;
pub mod pixel_function;
pub mod pixels;
pub mod planes;
pub mod quantise;
pub mod raster;
pub mod roi_align;
pub mod roi_pool;
pub mod shading;
pub mod simd;
mod spare_floats;
pub mod splatting;
pub mod testing;
mod tile;
#[cfg(target_arch = "x86_64")]
mod triples;
mod unrolled;
pub mod weighted_sum;
pub mod ycbcr;
