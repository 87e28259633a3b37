//! The options that several commands share.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use clap::builder::{OsStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use priqa::{Checkpoint, Engine, EngineBuilder, ErrorKind, Model};

use super::console;

const MAX_THREADS: usize = 1024;

/// The packed model that the binary holds, if it was built with one.
pub static EMBEDDED_MODEL: OnceLock<&[u8]> = OnceLock::new();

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
        let model = match (self.model.as_ref().filter(|path| !path.as_os_str().is_empty()), EMBEDDED_MODEL.get()) {
            (Some(path), _) => Model::open(path),
            (None, Some(bytes)) => Model::from_bytes(bytes),
            (None, None) if self.offline => Model::cached(),
            (None, None) => fetch(),
        };
        model.map_err(with_model_advice)
    }
}

fn advised(error: &priqa::Error, advice: &str) -> anyhow::Error {
    anyhow!("{}; {advice}", console::describe(error))
}

/// Names the commands that give a usable model.
pub fn with_model_advice(error: priqa::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::Model => {
            advised(&error, "make a model with `priqa model pack`, or get one with `priqa model fetch`")
        }
        ErrorKind::ModelMissing => {
            advised(&error, "run `priqa model fetch` with a network, or name a packed model with --model")
        }
        _ => error.into(),
    }
}

/// Names the command that packs a model at the `wanted` precision, if `error` comes from `model` lacking it.
pub fn with_precision_advice(error: priqa::Error, model: &Model, wanted: Option<Precision>) -> anyhow::Error {
    match (model.precision(), wanted.map(priqa::Precision::from)) {
        (Some(packed), Some(wanted))
            if packed != wanted && error.file() == model.path() && error.kind() == ErrorKind::Model =>
        {
            advised(&error, &format!("make another with `priqa model pack --precision {}`", wanted.name()))
        }
        _ => error.into(),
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

#[derive(Clone, Copy, Debug, ValueEnum)]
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
            let checkpoint = Checkpoint::new(path);
            builder = builder.checkpoint(if let Some(size) = self.size { checkpoint.size(size) } else { checkpoint });
        }
        builder
    }

    /// Loads the model, and builds an engine from it.
    pub fn build(&self, builder: &EngineBuilder) -> Result<Engine> {
        let model = self.source.load()?;
        builder.build(&model).map_err(|error| with_precision_advice(error, &model, self.precision))
    }
}
