//! Loads and runs networks. No other layer uses tract.

#[cfg(any(feature = "fetch", feature = "watch"))]
pub mod address;
pub mod model;
pub mod network;
pub mod onnx;
pub mod ops;
#[cfg(any(feature = "fetch", feature = "tls"))]
pub mod tls;
