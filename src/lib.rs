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
//! Pixels that are already in memory go in as a [`Frame`], without a copy.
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
//! Later versions only add to this API: items, variants, and fields of the types marked `non_exhaustive`. Arrays are those
//! of [`ndarray`] 0.17 and half-precision floats those of [`half`] 2; both are re-exported. Not covered: the feature
//! `tract`, the wording of errors, `Debug` output, the names in a [`Profile`], and scores under another
//! [model name](Engine::model_name).

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

// The layers. Each imports only from those above it.
mod error;

mod files;

mod pixels;

mod runtime;

mod stages;

mod engine;

pub mod io;

mod monitor;

pub use engine::assessment::{Assessment, Status};
pub use engine::query::Query;
pub use engine::references::References;
pub use engine::scorer::Scorer;
#[doc(hidden)]
pub use engine::training;
pub use engine::{Engine, EngineBuilder};
pub use error::{Error, ErrorKind, Result};
pub use monitor::alarm::Alarm;
pub use monitor::{Monitor, Reading};
pub use pixels::frame::{ColorMatrix, ColorRange, Frame, FrameLayout, PixelFormat};
pub use pixels::geometry::{Camera, CameraModel, Depth};
pub use pixels::ignore::IgnoreMask;
pub use pixels::map::Map;
pub use pixels::{color, warp};
pub use runtime::model::checkpoint::Checkpoint;
pub use runtime::model::{Model, Precision};
pub use runtime::network::observer::{OperatorTime, Profile, StageTime};
pub use runtime::onnx;
pub use stages::preprocess;
pub use stages::regions::Region;
pub use {half, ndarray};
