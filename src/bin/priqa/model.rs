//! `priqa model`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use priqa::Model;

use super::console;
use super::options::{self, ModelOptions, Precision, with_model_advice, with_precision_advice};
use super::outcome::Outcome;

#[derive(Subcommand)]
pub enum Command {
    /// Download the backbone's weights into the Hugging Face cache, and check them
    Fetch {
        /// Only check what is in the cache
        #[arg(long)]
        offline: bool,
    },
    /// Write the backbone into one file that loads quickly, for --model
    Pack {
        /// The file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// The backbone's arithmetic [default: int8, or a packed model's own]
        #[arg(long, ignore_case = true)]
        precision: Option<Precision>,
        #[command(flatten)]
        source: ModelOptions,
    },
    /// Check a model and describe it; never uses the network
    Info {
        /// A packed model [default: the one that `priqa score` would use]
        file: Option<PathBuf>,
        #[command(flatten)]
        source: ModelOptions,
    },
}

pub fn run(command: &Command) -> Result<Outcome> {
    let model = match command {
        Command::Fetch { offline: true } => Model::cached().map_err(with_model_advice)?,
        Command::Fetch { offline: false } => options::fetch().map_err(with_model_advice)?,
        Command::Pack { output, precision, source } => {
            let model = source.load()?;
            let packed = model.pack(output, precision.map(Into::into).or(model.precision()).unwrap_or_default());
            packed.map_err(|error| with_precision_advice(error, &model, *precision))?;
            drop(model);
            Model::open(output)?
        }
        Command::Info { file, source } => {
            ModelOptions { model: file.clone().or(source.model.clone()), offline: true }.load()?
        }
    };
    let mut out = io::stdout().lock();
    writeln!(out, "file       {}", model.path().map_or("built in".into(), |path| console::printable(path.display())))?;
    writeln!(out, "model      {}", model.name())?;
    writeln!(out, "backbone   facebook/dinov2-small (Apache-2.0)")?;
    writeln!(
        out,
        "format     {}",
        model.format_version().map_or("the publisher's weights".into(), |version| format!("packed, version {version}"))
    )?;
    writeln!(out, "precision  {}", model.precision().map_or("f32 or int8", priqa::Precision::name))?;
    writeln!(out, "checksum   ok")?;
    Ok(Outcome::Success)
}
