//! Gets a camera's frames: from ffmpeg, from its own command, or as snapshots.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{ChildStderr, ChildStdout, Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant, SystemTime};

use super::children::ChildSlot;
use super::config::{CameraConfig, CameraInput};
use super::feed::Arrival;
use super::ffmpeg::{self, Invocation, Timing};
use super::pace::Stop;
use super::secrets::Secrets;
use super::snapshots::{Answer, Snapshots};
use crate::error::{ErrorKind, Result, fail};
use crate::io::VideoReader;
use crate::pixels::frame::{FrameLayout, PixelFormat};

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

/// It may swap a frame's bytes for another buffer.
type Deliver<'a> = &'a mut dyn FnMut(&mut Vec<u8>, Arrival);

pub enum Ending {
    /// A file came to its end, which is no fault.
    Played(PlayedFile),
    Failed(String),
}

pub struct PlayedFile(PathBuf, SystemTime);

impl PlayedFile {
    fn at(path: PathBuf) -> Option<PlayedFile> {
        let changed = path.metadata().ok().filter(|file| file.is_file())?.modified().ok()?;
        Some(PlayedFile(path, changed))
    }

    pub fn is_unchanged(&self) -> bool {
        PlayedFile::at(self.0.clone()).is_some_and(|now| now.1 == self.1)
    }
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
    /// Gives frames until the source ends.
    pub fn run(&self, stop: &Stop, deliver: Deliver) -> Ending {
        let (ending, words) = match &self.camera.input {
            CameraInput::Source(source) => (self.run_source(source, stop, deliver), std::slice::from_ref(source)),
            CameraInput::Command(command, _) => (
                self.run_program(Invocation { arguments: command.clone(), stdin: String::new() }, None, deliver),
                &command[..],
            ),
        };
        match ending {
            Ending::Failed(cause) => Ending::Failed(Secrets::of(words).hidden_in(&cause)),
            played => played,
        }
    }

    fn run_source(&self, source: &str, stop: &Stop, deliver: Deliver) -> Ending {
        let ffmpeg = |source: &str, timing| ffmpeg::invocation(source, timing, self.camera.interval);
        let path = source.strip_prefix("file:").unwrap_or(source);
        if let Some(file) = PlayedFile::at(self.folder.join(path)) {
            return self.run_program(ffmpeg(&format!("file:{path}"), Timing::Recorded), Some(file), deliver);
        }
        let guess = match source.to_lowercase().split_once(':') {
            Some(("http" | "https", rest)) if rest.contains(".m3u8") => Timing::Recorded,
            Some(("http" | "https", _)) => Timing::Untimed,
            _ => Timing::Live,
        };
        let error = match Snapshots::at(source).map_or(Ok(guess), |snapshots| self.poll(snapshots, stop, deliver)) {
            Ok(timing) => return self.run_program(ffmpeg(source, timing), None, deliver),
            Err(error) if error.kind() == ErrorKind::Download => error,
            Err(error) => return Ending::Failed(error.to_string()),
        };
        // ffmpeg also reads servers that break the protocol, or that sign their own certificate.
        match self.run_program(ffmpeg(source, guess), None, deliver) {
            Ending::Failed(cause) => Ending::Failed(format!("{error}; {cause}")),
            played => played,
        }
    }

    /// Goes on for as long as the address gives pictures, and returns how to time what else it gives.
    fn poll(&self, mut snapshots: Snapshots, stop: &Stop, deliver: Deliver) -> Result<Timing> {
        loop {
            let (asked, interval) = (Instant::now(), self.camera.interval);
            let picture = match snapshots.ask()? {
                Answer::Picture(picture) => picture,
                Answer::Stream(timing) => return Ok(timing),
            };
            let layout = FrameLayout::new(picture.width() as usize, picture.height() as usize, PixelFormat::Rgb);
            // A slow camera sets its own pace.
            deliver(
                &mut picture.into_raw(),
                Arrival { time: self.start.elapsed(), interval: interval.max(asked.elapsed()), layout },
            );
            if !stop.sleep(interval.saturating_sub(asked.elapsed())) {
                fail!(Input, "priqa is stopping");
            }
        }
    }

    fn read(&self, output: ChildStdout, deliver: Deliver) -> Result<()> {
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

    /// `file` is what the program plays, if it is ffmpeg on one.
    fn run_program(
        &self,
        Invocation { arguments, stdin }: Invocation,
        file: Option<PlayedFile>,
        deliver: Deliver,
    ) -> Ending {
        // A relative path means one beside the config file, and a bare name one on the PATH.
        let program =
            if arguments[0].contains('/') { self.folder.join(&arguments[0]) } else { arguments[0].clone().into() };
        let mut command = Command::new(program);
        command.args(&arguments[1..]).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cause = match self.child.spawn(&mut command) {
            Err(cause) => format!("{} cannot be started: {cause}", arguments[0]),
            Ok(child) => {
                child.take_stdin().map(|mut pipe| pipe.write_all(stdin.as_bytes()));
                let ((output, messages), (say, said)) =
                    (child.take_stdout().zip(child.take_stderr()).expect("they are piped"), channel());
                std::thread::Builder::new().name("messages".into()).spawn(move || say.send(last_line(messages))).ok();
                let (read, status) = (self.read(output, deliver), child.wait_timeout(LAST_WORDS).ok().flatten());
                self.child.kill();
                if let Some(file) = file.filter(|_| read.is_ok() && status.is_some_and(|status| status.success())) {
                    return Ending::Played(file);
                }
                let failure = status.filter(|status| !status.success()).map(|status| status.to_string());
                let said = said.recv_timeout(LAST_WORDS).ok().filter(|said| !said.is_empty());
                let details: Vec<_> =
                    [read.err().map(|error| error.to_string()), failure, said].into_iter().flatten().collect();
                ["its source ended".into()].into_iter().chain(details).collect::<Vec<String>>().join(": ")
            }
        };
        Ending::Failed(cause)
    }
}
