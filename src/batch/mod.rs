//! Scores whole data sets: finds the images, writes their maps and loss masks, ranks the candidates of each viewpoint,
//! and makes a report or a data set to train on.
//!
//! Describe the work as a [`Job`]. [`Plan::new`] checks it and finds its files, and a [`Runner`] executes the plan,
//! calling back with [`Event`]s.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//!
//! use priqa::batch::{Event, Job, Plan, Runner};
//! use priqa::{Engine, Model};
//!
//! let mut job = Job::default();
//! job.queries = vec!["renders".into()];
//! job.settings.references = vec!["photos".into()];
//! job.output_dir = Some("out".into());
//! job.resume = true;
//!
//! // With an engine of one thread, the runner scores an image on each core.
//! let engine = Engine::builder().threads(1).build(&Model::fetch(|_, _| {})?)?;
//! let summary = Runner::new().run(&Plan::new(job)?, &engine, |event| {
//!     if let Event::Row(row) = event {
//!         println!("{}: {:?}", row.query, row.score);
//!     }
//!     ControlFlow::Continue(())
//! })?;
//! println!("{summary}");
//! # Ok::<(), priqa::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Stop, and go on later | [`ControlFlow::Break`](std::ops::ControlFlow::Break) from the callback, and [`Job::resume`] |
//! | Split a job between processes | [`Job::shard`], and then [`Runner::merge`] |
//! | Compare methods, view by view | [`Grouping::Methods`], and then [`Summary::methods`] |
//! | Find the bad frames of a capture, and export the rest | [`Runner::check`] |
//! | Draw a splat, or find where it is wrong | [`Runner::render`] and [`Runner::inspect`] |
//! | Score without an output folder, as a cluster's workers do | [`RowScorer`], and then [`rank`] |
//!
//! A query that cannot be scored gets a [`Row`] with its error, and the run goes on. An [`Error`](crate::Error) means
//! that the run itself could not go on.

// What a job is, and what it yields.
mod comparison;
mod events;
mod job;
mod names;
mod preset;
pub(crate) mod row;
mod settings;
mod shard;
mod spelling;
mod summary;
mod task;

// The steps, in order.
mod identity;
mod input;
mod plan;
mod pool;
mod scoring;
mod store;

// What is made from the rows.
mod export;
mod finish;
mod finished;
mod ranking;
mod report;

// The whole.
mod check;
mod merge;
mod run;
mod runner;
#[cfg(feature = "splat")]
mod splats;
mod staleness;

#[doc(hidden)]
pub use self::check::capture_cues;
pub use self::check::job::Check;
pub use self::comparison::Method;
pub use self::events::{Event, Phase, Progress};
#[doc(hidden)]
pub use self::input::photos::{MaskedCameras, hidden_in, photos_in};
pub use self::job::{Grouping, Job, Merge, Products};
pub use self::plan::Plan;
pub use self::preset::MaskPreset;
pub use self::ranking::rank;
pub use self::row::{Fault, Row, RowStatus, ScoredBox, json_line};
pub use self::runner::Runner;
pub use self::scoring::row_scorer::RowScorer;
pub use self::settings::{Background, Settings};
pub use self::shard::Shard;
#[cfg(feature = "splat")]
pub use self::splats::jobs::{Inspected, Inspection, Rendering};
pub(crate) use self::store::tensors::TensorFolder;
pub use self::summary::Summary;
