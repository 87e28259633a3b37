//! Watches any number of cameras as one service: `priqa watch`.
//!
//! ```no_run
//! use priqa::watch::{Config, Event, Watcher};
//!
//! # fn watch(model: &priqa::Model) -> priqa::Result<()> {
//! let engine = priqa::Engine::builder().threads(1).fast(true).build(model)?;
//! let (_watcher, events) = Watcher::start(&Config::open("watch.toml")?, &engine, 2)?;
//! for event in events {
//!     if let Event::Line(line) = event {
//!         println!("{:?} is {}", line.camera, line.alarm.unwrap_or("sound"));
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod backlog;
mod board;
mod camera;
mod children;
mod config;
mod evidence;
mod feed;
mod ffmpeg;
mod hooks;
mod line;
mod metrics;
mod mqtt;
mod names;
mod pace;
mod request;
mod scene;
mod secrets;
mod snapshots;
mod source;
pub(crate) mod state;
#[cfg(feature = "cli")]
pub(crate) mod stream;
mod topics;
mod views;
mod watcher;

pub use self::config::Config;
pub use self::line::Line;
#[cfg(feature = "cli")]
pub(crate) use self::request::Request;
pub use self::watcher::{Event, Watcher};
