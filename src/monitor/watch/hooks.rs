//! Runs the owner's commands when the alarm changes: in order, and beside the scoring.

use std::io;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;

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
    runner: Option<(SyncSender<Command>, JoinHandle<()>)>,
    warn: Warn,
}

fn run(mut command: Command, slot: &ChildSlot, limit: Duration) -> io::Result<()> {
    // Its stdin would be the frames, and its stdout our JSON lines.
    let Some(status) = slot.spawn(command.stdin(Stdio::null()).stdout(io::stderr()))?.wait_timeout(limit)? else {
        slot.kill();
        return Err(io::Error::other(format!("it was stopped, with a limit of {} s", limit.as_secs())));
    };
    slot.release();
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

impl Hooks {
    /// The commands are for a shell. `warn` is told of those that fail.
    pub fn new(on_alarm: Option<String>, on_clear: Option<String>, warn: Warn) -> io::Result<Hooks> {
        let mut hooks = Hooks { on_alarm, on_clear, running: ChildSlot::default(), runner: None, warn };
        if hooks.on_alarm.is_some() || hooks.on_clear.is_some() {
            let ((queue, commands), slot, warn) =
                (sync_channel(MOST_WAITING), hooks.running.clone(), hooks.warn.clone());
            let thread = std::thread::Builder::new().name("commands".into()).spawn(move || {
                for error in commands.into_iter().filter_map(|command| run(command, &slot, TIME_LIMIT).err()) {
                    warn(format!("the alarm's command failed: {error}"));
                }
            })?;
            hooks.runner = Some((queue, thread));
        }
        Ok(hooks)
    }

    /// Where the commands run. Closing it kills the one that is running, and lets no other start.
    pub fn slot(&self) -> ChildSlot {
        self.running.clone()
    }

    /// The alarm has changed from `previous` to that of `line`.
    pub fn changed(&self, previous: Option<&str>, line: &Line) {
        let text = if line.alarm.is_some() { &self.on_alarm } else { &self.on_clear };
        let (Some(text), Some((queue, _))) = (text, &self.runner) else { return };
        let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let mut command = Command::new(shell);
        command.args([flag, text]).env("PRIQA_PREVIOUS", previous.unwrap_or_default());
        command.env("PRIQA_JSON", serde_json::to_string(line).unwrap_or_default());
        let fields = serde_json::to_value(line).unwrap_or_default();
        for (name, pointer) in VARIABLES {
            let value = match fields.pointer(pointer) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) => text.clone(),
                Some(number) => number.to_string(),
            };
            command.env(format!("PRIQA_{name}"), value);
        }
        if queue.try_send(command).is_err() {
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
        let error = run(command, &ChildSlot::default(), Duration::from_millis(300)).unwrap_err();
        std::thread::sleep(Duration::from_millis(900));
        assert!(error.to_string().contains("stopped") && folder.path().join("started").exists());
        assert!(!folder.path().join("survived").exists());
    }
}
