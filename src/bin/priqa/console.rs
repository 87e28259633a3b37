//! What goes to the terminal beside the results: messages and progress, on stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};

/// How long a wait goes unmentioned.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// `text` with its control characters spelled out, so that a file name cannot steer a terminal.
pub fn printable(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().chars() {
        if character.is_control() {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Prints one line on stderr.
pub fn note(message: impl Display) {
    // With stderr closed there is nowhere left to complain.
    writeln!(io::stderr(), "priqa: {}", printable(message)).ok();
}

pub fn warn(message: String) {
    note(format_args!("warning: {message}"));
}

/// Prints one line on stdout, and flushes it.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{}", serde_json::to_string(value)?).and_then(|()| out.flush()).context("cannot write to stdout")
}

/// A bar that is drawn only when stderr is a terminal, and cleared when dropped.
pub fn progress_bar(len: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    ProgressBar::new(len).with_style(style.progress_chars("=> ")).with_finish(indicatif::ProgressFinish::AndClear)
}

/// Whether the reader of stdout has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// A closed pipe is no failure of the work.
pub fn unless_closed(printed: anyhow::Result<()>) -> anyhow::Result<()> {
    printed.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Runs `work`, and says what it waits for if that takes long: a pipe may have no writer, or a drive may be away.
pub fn patiently<T>(awaited: &str, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_until_done, done) = mpsc::channel::<()>();
        let remind = move || {
            if done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                note(format_args!("still waiting for {awaited}"));
            }
        };
        std::thread::Builder::new().spawn_scoped(scope, remind).ok();
        work()
    })
}

/// An error and its causes as one line, with our flags in the library's advice.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let message = error.to_string();
    match (error.downcast_ref::<priqa::Error>(), error.source()) {
        // The library's message holds its source already.
        (Some(error), _) => {
            let advice = error.advice().unwrap_or_default();
            format!("{}{}", message.strip_suffix(advice).unwrap_or(&message), with_flags(advice))
        }
        (None, Some(source)) => format!("{message}: {}", describe(source)),
        (None, None) => message,
    }
}

/// Turns each setting in backticks, such as `depth_scale`, into its flag.
pub fn with_flags(advice: &str) -> String {
    let is_setting = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    advice.split('`').filter(is_setting).fold(advice.into(), |advice, setting| {
        let flag = match setting {
            "output_dir" => "-o".into(),
            "references" | "rois" => format!("--{}", setting.trim_end_matches('s')),
            _ => format!("--{}", setting.replace('_', "-")),
        };
        advice.replace(&format!("`{setting}`"), &flag)
    })
}
