//! Starts ffmpeg or a camera's command, and reads its frames.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{ChildStderr, ChildStdout, Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use super::children::ChildSlot;
use super::config::{CameraConfig, CameraInput};
use super::feed::Arrival;
use super::secrets::Secrets;
use crate::error::Result;
use crate::io::VideoReader;

/// Wider frames are shrunk to this, which bounds the memory of a camera.
const MAX_WIDTH: usize = 1920;
const MAX_LINE: u64 = 4096;
/// How long a program may take to end after its output has.
const LAST_WORDS: Duration = Duration::from_millis(300);
/// A frame may be this share of an interval early.
const JITTER: f64 = 0.25;

pub struct CameraSource {
    pub camera: CameraConfig,
    /// Where the program runs.
    pub folder: PathBuf,
    pub child: ChildSlot,
    /// What the times of frames count from.
    pub start: Instant,
}

/// The last thing that a program says. It ends with the program's group.
fn last_line(messages: ChildStderr) -> String {
    let (mut messages, mut line, mut last) = (BufReader::new(messages), vec![], String::new());
    while messages.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        let text = String::from_utf8_lossy(&line);
        // ffmpeg may start a line with the name and the address of a decoder.
        let said =
            text.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&*text, |(_, said)| said).trim();
        if !said.is_empty() {
            last = said.into();
        }
        line.clear();
    }
    last
}

impl CameraSource {
    /// These options mean the same in every ffmpeg from 4 on. Its timeouts do not, so the watcher keeps its own.
    fn arguments(&self) -> Vec<String> {
        let source = match &self.camera.input {
            CameraInput::Command(command, _) => return command.clone(),
            CameraInput::Source(source) => source,
        };
        let (options, protocol): (&[&str], _) = match source.to_lowercase() {
            _ if self.folder.join(source).is_file() => (&["-re"], "file:"),
            lower if lower.starts_with("rtsp://") => (&["-rtsp_transport", "tcp"], ""),
            lower if lower.starts_with("file:") => (&["-re"], ""),
            _ => (&[], ""),
        };
        let input = format!("{protocol}{source}");
        let filter = format!("fps={:.6},scale='min(iw,{MAX_WIDTH})':-1", 1.0 / self.camera.interval.as_secs_f64());
        let output =
            ["-map", "0:v:0", "-vf", &filter, "-pix_fmt", "yuv420p", "-flush_packets", "1", "-f", "yuv4mpegpipe", "-"];
        [&["ffmpeg", "-nostdin", "-v", "error"], options, &["-i", &input], &output]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect()
    }

    fn read(&self, output: ChildStdout, deliver: &mut dyn FnMut(&mut Vec<u8>, Arrival)) -> Result<()> {
        let mut output = BufReader::new(output);
        if output.fill_buf().is_ok_and(<[u8]>::is_empty) {
            return Ok(());
        }
        let mut reader = match self.camera.input {
            CameraInput::Command(_, Some(layout)) => VideoReader::raw(output, layout)?,
            _ => VideoReader::y4m(output)?,
        };
        let layout = self.camera.range.map_or(reader.layout(), |range| reader.layout().range(range));
        let own_interval =
            reader.frame_rate().filter(|&rate| rate >= 1e-5).map(|rate| Duration::from_secs_f64(1.0 / rate));
        let (wanted, mut bytes, mut due) = (self.camera.interval, vec![], Instant::now());
        while reader.read(&mut bytes)? {
            let at = Instant::now();
            if at + wanted.mul_f64(JITTER) >= due {
                due = due.max(at - wanted.mul_f64(JITTER).min(at.saturating_duration_since(due))) + wanted;
                deliver(
                    &mut bytes,
                    Arrival { time: at - self.start, layout, interval: own_interval.unwrap_or_default().max(wanted) },
                );
            }
        }
        Ok(())
    }

    /// Runs the program once, and returns why it ended. `deliver` may swap a frame's bytes for another buffer.
    pub fn run(&self, deliver: &mut dyn FnMut(&mut Vec<u8>, Arrival)) -> String {
        let arguments = self.arguments();
        // A relative path means one beside the config file, and a bare name one on the PATH.
        let program =
            if arguments[0].contains('/') { self.folder.join(&arguments[0]) } else { arguments[0].clone().into() };
        let mut command = Command::new(program);
        command.args(&arguments[1..]).current_dir(&self.folder);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cause = match self.child.spawn(&mut command) {
            Err(cause) => format!("{} cannot be started: {cause}", arguments[0]),
            Ok(child) => {
                let ((output, messages), (say, said)) =
                    (child.take_stdout().zip(child.take_stderr()).expect("they are piped"), channel());
                std::thread::Builder::new().name("messages".into()).spawn(move || say.send(last_line(messages))).ok();
                let (read, status) = (self.read(output, deliver), child.wait_timeout(LAST_WORDS).ok().flatten());
                self.child.kill();
                let failure = status.filter(|status| !status.success()).map(|status| status.to_string());
                let said = said.recv_timeout(LAST_WORDS).ok().filter(|said| !said.is_empty());
                let details: Vec<_> =
                    [read.err().map(|error| error.to_string()), failure, said].into_iter().flatten().collect();
                ["its source ended".into()].into_iter().chain(details).collect::<Vec<String>>().join(": ")
            }
        };
        Secrets::of(&arguments).hidden_in(&cause)
    }
}
