//! Partial-reference image quality assessment (PR-IQA), offline and on a CPU.
//!
//! Given a query image and a real photo of the same scene from another pose, priqa returns a map
//! of where the query is wrong, and a score that compares between images.
//!
//! ```no_run
//! use priqa::io::Image;
//! use priqa::{Engine, Model};
//!
//! let engine = Engine::builder().build(&Model::fetch(|_, _| {})?)?;
//! let mut scorer = engine.scorer();
//! let references = scorer.prepare([Image::open("photo.jpg")?.frame()])?;
//! let assessment = scorer.assess(Image::open("render.png")?.frame(), &references)?;
//! println!("{:?}: {:.3}", assessment.status(), assessment.score());
//! # Ok::<(), priqa::Error>(())
//! ```
//!
//! Pixels that are already in memory go in as a [`Frame`], without a copy. [`batch`] scores whole data sets,
//! and a [`Monitor`] watches a fixed camera.
//!
//! # Threads
//!
//! An [`Engine`] and [`References`] never change, and any thread may use them. A [`Scorer`] holds scratch space, so
//! each thread needs its own. For the lowest latency, keep the default: all cores work on one query, and scorers take
//! turns. For the highest throughput, build the engine with one thread, and score a query on each of yours:
//!
//! ```no_run
//! use rayon::prelude::*;
//! # fn scores(model: &priqa::Model, photo: priqa::Frame, frames: &[priqa::Frame]) -> priqa::Result<Vec<f32>> {
//! let engine = priqa::Engine::builder().threads(1).build(model)?;
//! let references = engine.scorer().prepare([photo])?;
//! frames
//!     .par_iter()
//!     .map_init(|| engine.scorer(), |scorer, &frame| Ok(scorer.assess(frame, &references)?.score()))
//!     .collect()
//! # }
//! ```
//!
//! The number of threads never changes a result.
//!
//! # Without a network
//!
//! [`Model::fetch`] downloads the backbone once. To ship without that, pack the model into one file, and load it with
//! [`Model::open`] or [`Model::from_bytes`]. `default-features = false` then leaves out the command and the network code.
//!
//! ```no_run
//! use priqa::{Engine, Model, Precision};
//!
//! // Once, where there is a network:
//! Model::fetch(|_, _| {})?.pack("model.priqa", Precision::Int8)?;
//! // On the device:
//! let engine = Engine::builder().build(&Model::open("model.priqa")?)?;
//! # Ok::<(), priqa::Error>(())
//! ```
//!
//! # Errors
//!
//! Bad data gives an [`Error`], never a panic. Its message names the [file](Error::file) and the cause, and its
//! [kind](ErrorKind) follows from what the call works on:
//!
//! | Calls | Kind |
//! |---|---|
//! | Those that read or check an image, a frame, a camera, depth, a mask, a box or an array's file | `Input` |
//! | Those that write a file | `Output` |
//! | [`Model`]'s, and [`EngineBuilder::build`] with a damaged model or checkpoint | `Model`, `ModelMissing`, `Download` |
//! | [`onnx::Graph`]'s, and an [`Engine`] or a [`Scorer`] whose network cannot be loaded or run | `Graph` |
//! | Any, with a setting out of range or arguments that do not fit together | `Usage` |
//!
//! # Stability
//!
//! A program that follows the manual keeps working, or the changelog gives its upgrade step. Arrays are those of
//! [`ndarray`] 0.17 and half-precision floats those of [`half`] 2; both are re-exported. Not covered: the feature `tract`,
//! hidden items, the wording of errors, `Debug` output, and scores under another [model name](Engine::model_name).

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]
// Some private items serve only the command, or only splats.
#![cfg_attr(not(all(feature = "cli", feature = "splat")), allow(dead_code, unused_imports))]

// The layers. Each imports only from those above it.
mod error;

mod files;

mod pixels;

mod runtime;

mod stages;

mod engine;

pub mod io;

#[cfg(feature = "splat")]
pub mod splat;

pub mod batch;

mod monitor;

#[cfg(all(feature = "cli", feature = "splat", any(test, feature = "fuzzing")))]
#[doc(hidden)]
pub mod fuzzing;

// The command is compiled here so that a binding can run it. It names the library as a user would, under the crate's own name.
#[cfg(feature = "cli")]
extern crate self as priqa;
#[cfg(feature = "cli")]
mod bin {
    pub mod priqa;
}

pub use engine::assessment::{Assessment, Status};
pub use engine::query::Query;
pub use engine::references::References;
pub use engine::scorer::Scorer;
pub use engine::{Engine, EngineBuilder};
#[doc(hidden)]
pub use engine::{snapshot, training};
pub use error::{Error, ErrorKind, Result};
#[cfg(all(feature = "cli", unix))]
pub(crate) use files::temporary::remove_all as remove_temporary_files;
pub use monitor::alarm::{Alarm, Visibility};
#[doc(hidden)]
pub use monitor::training::camera_cues;
#[cfg(feature = "watch")]
pub use monitor::watch;
pub use monitor::{Monitor, Reading};
pub use pixels::frame::{ColorMatrix, ColorRange, Frame, FrameLayout, PixelFormat};
pub use pixels::geometry::{Camera, CameraModel, Depth};
pub use pixels::ignore::IgnoreMask;
pub use pixels::map::Map;
pub use pixels::{color, warp};
pub use runtime::model::checkpoint::Checkpoint;
pub use runtime::model::{Model, Precision};
// For the benchmarks.
#[doc(hidden)]
pub use runtime::network::observer::{OperatorTime, Profile, StageTime};
pub use runtime::onnx;
pub use stages::preprocess;
pub use stages::regions::Region;
pub use {half, ndarray};

#[cfg(feature = "embedded")]
#[doc(hidden)]
pub use self::bin::priqa::options::EMBEDDED_MODEL;

/// Runs the command, and returns its exit code. `arguments` begin with the program's name.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn run_command(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    error::silence_caught_panics();
    let run = std::panic::AssertUnwindSafe(|| bin::priqa::run(arguments.into_iter().collect()));
    std::panic::catch_unwind(run).unwrap_or_else(|panic| bin::priqa::report_bug(error::panic_message(&*panic)))
}
