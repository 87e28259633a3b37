//! The options that several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{OsStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use priqa::{Checkpoint, Engine, EngineBuilder, Model};

use crate::console;

const MAX_THREADS: usize = 1024;

#[cfg(feature = "embedded")]
static EMBEDDED: &[u8] =
    include_bytes!(env!("PRIQA_EMBED_MODEL", "set PRIQA_EMBED_MODEL to the absolute path of a packed model"));

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// A packed model, or a folder with model.safetensors of facebook/dinov2-small
    #[arg(long, value_name = "FILE", env = "PRIQA_MODEL", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub model: Option<PathBuf>,
    /// Never use the network
    #[arg(long)]
    pub offline: bool,
}

impl ModelOptions {
    pub fn load(&self) -> Result<Model> {
        // Containers and services often set a variable to nothing.
        Ok(match self.model.as_ref().filter(|path| !path.as_os_str().is_empty()) {
            Some(path) => Model::open(path)?,
            #[cfg(feature = "embedded")]
            None => Model::from_bytes(EMBEDDED)?,
            #[cfg(not(feature = "embedded"))]
            None if self.offline => Model::cached()?,
            #[cfg(not(feature = "embedded"))]
            None => fetch()?,
        })
    }
}

/// The cached weights, downloaded first if need be.
pub fn fetch() -> priqa::Result<Model> {
    let mut bar = None;
    Model::fetch(|done, total| {
        let bar = bar.get_or_insert_with(|| {
            console::note(format_args!("downloading the backbone, facebook/dinov2-small ({} MB)", total / 1_000_000));
            console::progress_bar(total, "[{wide_bar}] {decimal_bytes}/{decimal_total_bytes}, {eta} left")
        });
        bar.set_position(done);
    })
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Precision {
    F32,
    Int8,
}

impl From<Precision> for priqa::Precision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => priqa::Precision::F32,
            Precision::Int8 => priqa::Precision::Int8,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct EngineOptions {
    #[command(flatten)]
    pub source: ModelOptions,
    /// The backbone's arithmetic [default: int8, or a packed model's own]
    #[arg(long, ignore_case = true)]
    precision: Option<Precision>,
    #[command(flatten)]
    threads: ThreadOptions,
    /// Complete the map with the published network (.safetensors), or a .onnx file that takes its inputs
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The side at which the checkpoint runs: a multiple of 8, up to 1024 [default: 256]
    #[arg(long, value_name = "N", requires = "checkpoint")]
    size: Option<usize>,
}

#[derive(Args)]
pub struct ThreadOptions {
    /// Threads for everything the process runs [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS as i64))]
    threads: Option<u16>,
}

impl ThreadOptions {
    pub fn count(&self) -> usize {
        let all_cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        self.threads.map_or_else(all_cores, usize::from)
    }
}

/// A file to write. With another extension it is more likely an input, or another of the run's files.
pub fn file_ending(extensions: &'static [&'static str]) -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(move |file| match file.extension() {
        Some(own) if !extensions.iter().any(|known| own.eq_ignore_ascii_case(known)) => {
            Err(format!("this file is written, so its name must end in .{}", extensions[0]))
        }
        _ => Ok(file),
    })
}

pub fn from_zero_to_one(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("expected a number from 0 to 1, such as 0.8")
}

impl EngineOptions {
    pub fn threads(&self) -> usize {
        self.threads.count()
    }

    pub fn builder(&self) -> EngineBuilder {
        let mut builder = Engine::builder().threads(self.threads());
        if let Some(precision) = self.precision {
            builder = builder.precision(precision.into());
        }
        if let Some(path) = &self.checkpoint {
            builder = builder.checkpoint(self.size.into_iter().fold(Checkpoint::new(path), Checkpoint::size));
        }
        builder
    }
}
