//! One run of ffmpeg over a video. Its options mean the same in every version from 4.1 on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files;

/// The `scale` filter, to square pixels. A ratio within 1% of 1 comes from rounding a size, and one past 4 from damage.
pub const SQUARE_PIXELS: &str = "scale=w='if(between(abs(log(sar)),0.01,1.39),max(1,round(iw*sar)),iw)':h=ih";
const MAX_LINE: u64 = 500;

/// The order in which ffmpeg gives frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Shown,
    /// A frame comes before the B-frames that are shown just before it. Only the decoders of MPEG-1, 2 and 4 obey.
    Coded,
}

/// A running ffmpeg, which ends when this is dropped.
pub struct Process {
    child: Child,
    /// Raw frames, back to back.
    pub output: BufReader<ChildStdout>,
    /// Its errors. A pipe that nobody reads would block it.
    errors: File,
}

impl Process {
    /// Sends each frame, upright, through `filters`. `log` is a file for all that ffmpeg and its filters say.
    pub fn start(video: &Path, order: Order, filters: &str, pixel_format: &str, log: Option<&Path>) -> Result<Process> {
        files::open(video).or_kind(ErrorKind::Input)?;
        // With `file:` a name is never an option or a URL, and the whitelist keeps a playlist off the network.
        let mut input = std::ffi::OsString::from("file:");
        input.push(video);
        let errors =
            tempfile::tempfile().map_err(|cause| files::unwritable(&std::env::temp_dir(), cause).within(video))?;
        let mut command = Command::new("ffmpeg");
        if order == Order::Coded {
            command.args(["-flags", "low_delay"]);
        }
        // At one frame a second both in and out, none is dropped or repeated. A filter could not count them: filters
        // start again when the size changes.
        command
            .args(["-nostdin", "-nostats", "-v", "error", "-protocol_whitelist", "file", "-r", "1", "-i"])
            .arg(input);
        command.args([
            "-map",
            "0:v:0",
            "-r",
            "1",
            "-vf",
            filters,
            "-pix_fmt",
            pixel_format,
            "-f",
            "rawvideo",
            "pipe:1",
        ]);
        if let Some(log) = log {
            let quoted = log.to_string_lossy().replace('%', "%%").replace('\'', r"'\''");
            command.env("FFREPORT", format!("file='{quoted}':level=32"));
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors.try_clone().or_kind(ErrorKind::Output)?);
        let mut child = command.spawn().map_err(|cause| {
            let error =
                Error::new(ErrorKind::Input, format_args!("a video needs ffmpeg, which cannot be started: {cause}"));
            if cause.kind() == io::ErrorKind::NotFound {
                error.advise("install ffmpeg, or give the frames as images")
            } else {
                error
            }
        })?;
        Ok(Process { output: BufReader::new(child.stdout.take().expect("it is piped")), child, errors })
    }

    /// Once its output has ended: its first complaint, if it had any.
    pub fn complaint(&mut self) -> io::Result<Option<String>> {
        let (status, mut first) = (self.child.wait()?, vec![]);
        self.errors.rewind()?;
        BufReader::new(&self.errors).take(MAX_LINE).read_until(b'\n', &mut first)?;
        let first = String::from_utf8_lossy(&first);
        // A line may start with the name and the address of a decoder.
        let said = first.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&*first, |(_, said)| said);
        Ok(Some(said.trim().to_owned())
            .filter(|said| !said.is_empty())
            .or((!status.success()).then(|| status.to_string())))
    }

    /// Fills `bytes` with the next of the output.
    pub fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.output.read_exact(bytes).map_err(|cause| {
            let ended = cause.kind() == io::ErrorKind::UnexpectedEof;
            let said = if ended { self.complaint().ok().flatten() } else { None };
            Error::new(ErrorKind::Input, format_args!("ffmpeg ended early: {}", said.unwrap_or(cause.to_string())))
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
