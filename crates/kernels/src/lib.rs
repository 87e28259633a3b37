//! priqa's numeric kernels, on plain slices: no tract, no files. All its SIMD and numeric `unsafe` live here.
//! This crate serves priqa alone, and its API may change with any version.
//!
//! Every sum is taken in an order that does not depend on the vector width or the number of
//! threads, so all CPUs give the same features.

pub mod attention;
mod buffer;
pub mod color;
pub mod dense;
pub mod depthwise;
pub mod detail;
pub mod grid_sample;
pub mod integer;
pub mod integer_attention;
mod interleave;
pub mod layer_norm;
mod math;
pub mod matrix;
pub mod nms;
pub mod non_zeros;
pub mod parallel;
pub mod pixels;
pub mod planes;
pub mod quantise;
pub mod roi_align;
pub mod roi_pool;
pub mod shading;
pub mod simd;
mod strands;
pub mod testing;
mod tile;
#[cfg(target_arch = "x86_64")]
mod triples;
pub mod weighted_sum;
pub mod ycbcr;
