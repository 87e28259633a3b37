//! The `priqa` command. It uses only the library's public API.

mod boxes;
mod check;
mod console;
mod model;
pub mod options;
mod outcome;
mod profile;
mod run;
mod score;
mod signals;
#[cfg(feature = "splat")]
mod splats;
mod stream;
mod watch;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use self::outcome::Outcome;

/// Scores image quality offline, against a real photo of the same scene from another pose.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  priqa score render.png -r photo.jpg -o out
  priqa score renders/ -r photos/ --format csv > scores.csv
  priqa score renders/ -r photos/ --cameras sparse/0 --export dataset --report report.html
  priqa compare baseline/ ours/ -r photos/
  priqa check photos/ --cameras sparse/0 --export dataset --masks nerfstudio
  priqa inspect scene.ply -r photos/ --cameras sparse/0 --clean clean.ply --report report.html
  ffmpeg -i clip.mp4 -pix_fmt yuv420p -f yuv4mpegpipe - | priqa stream -r photo.jpg
  priqa watch cameras.toml
  priqa model pack -o model.priqa

Exit codes: 0 all scored; 1 a gate failed; 2 wrong usage; 3 an input or the model could not be used"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Score images, and write maps of where they are wrong
    Score(Box<score::arguments::ScoreArguments>),
    /// Compare methods or checkpoints, view by view
    Compare(Box<score::arguments::CompareArguments>),
    /// Find the bad frames of a capture before training, and export the rest
    Check(Box<check::Arguments>),
    /// Find where a Gaussian splat is wrong, compare splats, and remove floaters
    #[cfg(feature = "splat")]
    Inspect(Box<splats::InspectArguments>),
    /// Draw a Gaussian splat from each camera
    #[cfg(feature = "splat")]
    Render(splats::RenderArguments),
    /// Join the results of shards, rank across them, and make the report or the data set
    Merge(score::arguments::MergeArguments),
    /// Watch a fixed camera: frames in, one JSON line a frame out, with alarms
    Stream(Box<stream::Arguments>),
    /// Watch any number of cameras as a service, with evidence, MQTT and metrics
    Watch(Box<watch::Arguments>),
    /// Fetch, pack or describe the model
    #[command(subcommand)]
    Model(model::Command),
    /// Time each stage and operator on this machine, and name the kernels chosen
    Profile(profile::Arguments),
    /// Run any ONNX graph on .npy files
    Run(run::Arguments),
    /// Print a script that completes priqa's commands and options in a shell
    #[command(after_help = "Example:\n  priqa completions bash > ~/.local/share/bash-completion/completions/priqa")]
    Completions { shell: clap_complete::Shell },
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<Outcome> {
    let mut script = vec![];
    clap_complete::generate(shell, &mut Arguments::command(), "priqa", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Outcome::Success)
}

/// Returns the exit code.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        // Help and the version come this way too.
        Err(message) => {
            message.print().ok();
            return message.exit_code() as u8;
        }
    };
    // Where the system refuses its thread, signals end the process as they would anyway.
    signals::listen().ok();
    let result = match command {
        Command::Score(arguments) => score::score(&arguments),
        Command::Compare(arguments) => score::compare(&arguments),
        #[cfg(feature = "splat")]
        Command::Inspect(arguments) => splats::inspect(&arguments),
        #[cfg(feature = "splat")]
        Command::Render(arguments) => splats::render(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Merge(arguments) => score::merge(&arguments),
        Command::Completions { shell } => print_completions(shell),
        Command::Stream(arguments) => stream::run(&arguments),
        Command::Watch(arguments) => watch::run(&arguments),
        Command::Model(command) => model::run(&command),
        Command::Profile(arguments) => profile::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
    };
    result.unwrap_or_else(|error| Outcome::of_error(&error)) as u8
}

/// Reports a panic that ended the command, and returns Rust's exit code for one.
pub fn report_bug(message: &str) -> u8 {
    console::note(format_args!("internal error: {message}"));
    101
}
