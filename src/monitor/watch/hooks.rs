//! Runs the owner's commands when the alarm changes: in order, and beside the scoring.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;
use shared_child::SharedChild;

use super::backlog::{Backlog, Change};
use super::children::ChildSlot;
use super::line::Line;

/// A command that hangs must not hold back those after it for ever.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MOST_WAITING: usize = 64;
/// The `PRIQA_` variables that a command gets, and where a line has their values.
const VARIABLES: [(&str, &str); 11] = [
    ("CAMERA", "/camera"),
    ("FRAME", "/frame"),
    ("TIME", "/time"),
    ("ALARM", "/alarm"),
    ("VISIBILITY", "/visibility"),
    ("SCORE", "/score"),
    ("OVERLAP", "/overlap"),
    ("SHIFT", "/shift"),
    ("FRAME_FILE", "/evidence/frame"),
    ("REFERENCE_FILE", "/evidence/reference"),
    ("HEATMAP_FILE", "/evidence/heatmap"),
];

pub type Warn = Arc<dyn Fn(String) + Send + Sync>;

/// Dropping it waits for the commands that are still due.
pub struct Hooks {
    on_alarm: Option<String>,
    on_clear: Option<String>,
    running: ChildSlot,
    runner: Option<(SyncSender<Waiting>, JoinHandle<()>)>,
    backlog: Option<Backlog>,
    warn: Warn,
}

/// A command, and the backlog's file of it.
type Waiting = (Command, Option<PathBuf>);

fn strike_off(file: Option<PathBuf>) {
    if let Some(file) = file {
        std::fs::remove_file(file).ok();
    }
}

fn finish(child: &SharedChild, slot: &ChildSlot, limit: Duration) -> io::Result<()> {
    let Some(status) = child.wait_timeout(limit)? else {
        slot.kill();
        return Err(io::Error::other(format!("it was stopped, with a limit of {} s", limit.as_secs())));
    };
    slot.release();
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

fn run_in_turn(commands: Receiver<Waiting>, slot: &ChildSlot, warn: &Warn) {
    for (mut command, file) in commands {
        // Its stdin would be the frames, and its stdout our JSON lines.
        let child = slot.spawn(command.stdin(Stdio::null()).stdout(io::stderr()));
        if file.is_some() && child.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
            continue;
        }
        // One that is killed may have had its effect, so it is not run again.
        strike_off(file);
        if let Err(error) = child.and_then(|child| finish(&child, slot, TIME_LIMIT)) {
            warn(format!("the alarm's command failed: {error}"));
        }
    }
}

impl Hooks {
    /// The commands are for a shell. Those that wait are kept in `folder`, and those that an earlier run left there come
    /// first. `warn` is told of those that fail.
    pub fn new(
        on_alarm: Option<String>,
        on_clear: Option<String>,
        folder: Option<&Path>,
        warn: Warn,
    ) -> io::Result<Hooks> {
        let (backlog, left) = folder.map(Backlog::open).unzip();
        let mut hooks = Hooks { on_alarm, on_clear, running: ChildSlot::default(), runner: None, backlog, warn };
        if hooks.on_alarm.is_some() || hooks.on_clear.is_some() {
            let ((queue, commands), slot, warn) =
                (sync_channel(MOST_WAITING), hooks.running.clone(), hooks.warn.clone());
            let thread = std::thread::Builder::new().name("commands".into());
            hooks.runner = Some((queue, thread.spawn(move || run_in_turn(commands, &slot, &warn))?));
        }
        for (change, file) in left.into_iter().flatten() {
            let change = change.inspect_err(|error| (hooks.warn)(error.to_string()));
            match change.ok().and_then(|change| hooks.command(&change)) {
                Some(command) => hooks.enqueue((command, Some(file))),
                None => strike_off(Some(file)),
            }
        }
        Ok(hooks)
    }

    /// Where the commands run. Closing it kills the one that is running, and lets no other start.
    pub fn slot(&self) -> ChildSlot {
        self.running.clone()
    }

    /// The alarm has changed from `previous` to that of `line`.
    pub fn changed(&mut self, previous: Option<&str>, line: &Line) {
        let change =
            Change { previous: previous.map(Into::into), line: serde_json::to_string(line).unwrap_or_default() };
        let Some(command) = self.command(&change) else { return };
        let file = self.backlog.as_mut().map(|backlog| backlog.keep(&change)).transpose();
        self.enqueue((command, file.inspect_err(|error| (self.warn)(error.to_string())).unwrap_or_default()));
    }

    /// `None` if the owner has none for such a change.
    fn command(&self, Change { previous, line }: &Change) -> Option<Command> {
        let fields: Value = serde_json::from_str(line).ok()?;
        let text = if fields["alarm"].is_null() { &self.on_clear } else { &self.on_alarm };
        let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let mut command = Command::new(shell);
        command.args([flag, text.as_ref()?]).env("PRIQA_PREVIOUS", previous.as_deref().unwrap_or_default());
        command.env("PRIQA_JSON", line);
        for (name, pointer) in VARIABLES {
            let value = match fields.pointer(pointer) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) => text.clone(),
                Some(number) => number.to_string(),
            };
            command.env(format!("PRIQA_{name}"), value);
        }
        Some(command)
    }

    fn enqueue(&self, (command, file): Waiting) {
        if self.runner.as_ref().is_none_or(|(queue, _)| queue.try_send((command, file.clone())).is_err()) {
            strike_off(file);
            (self.warn)(format!("{MOST_WAITING} commands are waiting already, so this one is dropped"));
        }
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.runner.take() {
            drop(queue);
            thread.join().ok();
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_hangs_is_killed_with_its_children() {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "(sleep 0.6; touch survived) & touch started; wait"]).current_dir(&folder);
        let slot = ChildSlot::default();
        let error = finish(&slot.spawn(&mut command).unwrap(), &slot, Duration::from_millis(300)).unwrap_err();
        std::thread::sleep(Duration::from_millis(900));
        assert!(error.to_string().contains("stopped") && folder.path().join("started").exists());
        assert!(!folder.path().join("survived").exists());
    }
}
