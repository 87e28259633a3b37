//! Loads and runs networks. No other layer uses tract.

pub mod model;
pub mod network;
pub mod onnx;
pub mod ops;
