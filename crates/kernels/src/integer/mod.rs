//! Products of 8-bit activations and weights, summed in 32 bits.

#[cfg(target_arch = "aarch64")]
mod arm;
mod choice;
mod kernel;
mod matrix;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use kernel::IntegerKernel;
pub use matrix::IntegerMatrix;
pub(crate) use matrix::IntegerRows;
