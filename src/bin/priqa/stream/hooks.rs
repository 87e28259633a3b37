//! Runs the owner's commands when the alarm changes: in order, and beside the scoring.

use std::process::{Command, Stdio};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::line::Line;
use crate::bin::priqa::console;

/// A command that hangs must not hold back those after it for ever.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MOST_WAITING: usize = 64;
/// The fields of a line that a command gets as `PRIQA_` variables.
const FIELDS: [&str; 7] = ["camera", "frame", "time", "alarm", "score", "overlap", "shift"];

/// Dropping it waits for the commands that are still due.
pub struct Hooks {
    on_alarm: Option<String>,
    on_clear: Option<String>,
    runner: Option<(SyncSender<Command>, JoinHandle<()>)>,
}

fn run(mut command: Command) -> Result<()> {
    // Its stdin would be the frames, and its stdout our JSON lines.
    let (mut child, start) = (command.stdin(Stdio::null()).stdout(std::io::stderr()).spawn()?, Instant::now());
    while start.elapsed() < TIME_LIMIT {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{status}");
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill()?;
    child.wait()?;
    anyhow::bail!("it was stopped after {} s", TIME_LIMIT.as_secs())
}

impl Hooks {
    pub fn new(on_alarm: Option<String>, on_clear: Option<String>) -> Result<Hooks> {
        let mut hooks = Hooks { on_alarm, on_clear, runner: None };
        if hooks.on_alarm.is_some() || hooks.on_clear.is_some() {
            let (queue, commands) = sync_channel(MOST_WAITING);
            let thread = std::thread::Builder::new().name("commands".into()).spawn(move || {
                for error in commands.into_iter().filter_map(|command| run(command).err()) {
                    console::note(format_args!("warning: the alarm's command failed: {error}"));
                }
            })?;
            hooks.runner = Some((queue, thread));
        }
        Ok(hooks)
    }

    /// The alarm has changed from `previous` to that of `line`.
    pub fn changed(&self, previous: Option<&str>, line: &Line) -> Result<()> {
        let text = if line.alarm.is_some() { &self.on_alarm } else { &self.on_clear };
        let (Some(text), Some((queue, _))) = (text, &self.runner) else { return Ok(()) };
        let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let mut command = Command::new(shell);
        command.args([flag, text]).env("PRIQA_PREVIOUS", previous.unwrap_or_default());
        command.env("PRIQA_JSON", serde_json::to_string(line)?);
        let fields = serde_json::to_value(line)?;
        for name in FIELDS {
            let value = match &fields[name] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                number => number.to_string(),
            };
            command.env(format!("PRIQA_{}", name.to_uppercase()), value);
        }
        if queue.try_send(command).is_err() {
            console::note(format_args!("warning: {MOST_WAITING} commands are waiting already, so this one is dropped"));
        }
        Ok(())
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
