//! Drives the real binary and the public API. The backbone's weights are fetched on first use.

mod accuracy;
mod batch;
#[cfg(feature = "splat")]
mod checking;
mod checkpoint;
mod color;
mod comparing;
mod compatibility;
mod convolution;
mod datasets;
#[cfg(target_os = "linux")]
mod disturbances;
#[cfg(all(unix, feature = "fetch"))]
mod download;
mod exports;
mod fidelity;
mod formats;
mod geometry;
mod hidden;
mod images;
#[cfg(feature = "splat")]
mod inspecting;
mod learning;
mod library;
mod merit;
mod model;
mod operators;
mod ownership;
mod poses;
mod preprocess;
mod profile;
mod regions;
mod releases;
mod resume;
mod rivals;
mod score;
mod sequences;
mod signatures;
#[cfg(feature = "splat")]
mod splat_files;
mod stream;
mod support;
#[cfg(feature = "splat")]
mod toy;
#[cfg(target_os = "linux")]
mod watch;

use priqa_test_graphs as graphs;
