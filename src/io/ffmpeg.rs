//! Reads the frames of a compressed video through the ffmpeg program.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use super::image::{Image, check_size};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::pixels::frame::{Frame, PixelFormat};

const EXTENSIONS: [&str; 15] =
    ["mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "ts", "mts", "m2ts", "wmv", "flv", "ogv", "y4m"];
/// Nine hours at 30 frames a second. Their numbers have six digits.
const MAX_FRAMES: u64 = 1_000_000;
/// One second for each frame, so that no version of ffmpeg drops or repeats any at a rate of 1.
const EVERY_FRAME: &str = "settb=1,setpts=N";
const MAX_LINE: u64 = 500;

pub fn is_video(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// A running ffmpeg, which ends when this is dropped.
struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
    /// Its messages. A pipe that nobody reads would block it.
    log: File,
}

impl Process {
    fn start(video: &Path, options: &[&str]) -> Result<Process> {
        files::open(video).or_kind(ErrorKind::Input)?;
        // With `file:` a name is never an option or a URL, and the whitelist keeps a playlist off the network.
        let mut input = std::ffi::OsString::from("file:");
        input.push(video);
        let log =
            tempfile::tempfile().map_err(|cause| files::unwritable(&std::env::temp_dir(), cause).within(video))?;
        let mut command = Command::new("ffmpeg");
        command.args(["-nostdin", "-v", "error", "-protocol_whitelist", "file", "-i"]).arg(input);
        command.args(["-map", "0:v:0", "-r", "1"]).args(options).arg("pipe:1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.try_clone().or_kind(ErrorKind::Output)?);
        let mut child = command.spawn().map_err(|cause| {
            let error =
                Error::new(ErrorKind::Input, format_args!("a video needs ffmpeg, which cannot be started: {cause}"));
            if cause.kind() == io::ErrorKind::NotFound {
                error.advise("install ffmpeg, or give the frames as images")
            } else {
                error
            }
        })?;
        Ok(Process { output: BufReader::new(child.stdout.take().expect("it is piped")), child, log })
    }

    /// Once its output has ended: its first complaint, if it had any.
    fn complaint(&mut self) -> io::Result<Option<String>> {
        let (status, mut first) = (self.child.wait()?, vec![]);
        self.log.rewind()?;
        BufReader::new(&self.log).take(MAX_LINE).read_until(b'\n', &mut first)?;
        let first = String::from_utf8_lossy(&first);
        // A line may start with the name and the address of a decoder.
        let said = first.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&*first, |(_, said)| said);
        Ok(Some(said.trim().to_owned())
            .filter(|said| !said.is_empty())
            .or((!status.success()).then(|| status.to_string())))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The number of frames that can be read, and the error if that is not all of the video.
pub fn count_frames(video: &Path) -> (usize, Option<Error>) {
    let mut count = 0;
    let mut decode = || {
        let one_byte = format!("{EVERY_FRAME},scale=1:1:flags=neighbor");
        let mut process = Process::start(video, &["-vf", &one_byte, "-pix_fmt", "gray", "-f", "rawvideo"])?;
        let bytes =
            io::copy(&mut (&mut process.output).take(MAX_FRAMES + 1), &mut io::sink()).or_kind(ErrorKind::Input)?;
        if bytes > MAX_FRAMES {
            fail!(Input, "it has more than {MAX_FRAMES} frames");
        }
        count = bytes as usize;
        match process.complaint().or_kind(ErrorKind::Input)? {
            Some(said) if count > 0 => {
                fail!(Input, "it is damaged, so frames may be missing or wrong; ffmpeg says: {said}")
            }
            Some(said) => fail!(Input, "ffmpeg cannot read it: {said}"),
            None if count == 0 => fail!(Input, "it has no frame"),
            None => Ok(()),
        }
    };
    let fault = decode().err().map(|error| error.in_file(video));
    (count, fault)
}

/// The frames of one video, upright and in RGB.
pub struct Decoder {
    process: Process,
    position: usize,
    pixels: Vec<u8>,
}

impl Decoder {
    pub fn start(video: &Path) -> Result<Decoder> {
        let options = ["-vf", EVERY_FRAME, "-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe"];
        Ok(Decoder { process: Process::start(video, &options)?, position: 0, pixels: vec![] })
    }

    /// The number of the next frame.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Passes over the frames before `number`, which is not before the position.
    pub fn read(&mut self, number: usize) -> Result<Image> {
        loop {
            let ended = |cause| Error::new(ErrorKind::Input, format_args!("ffmpeg ended early: {cause}"));
            let [width, height] = self.next_size().map_err(ended)?;
            // The frame, its copy, and what scoring adds.
            check_size(width as u64, height as u64, 10)?;
            self.pixels.resize(3 * width * height, 0);
            self.process.output.read_exact(&mut self.pixels).map_err(ended)?;
            self.position += 1;
            if self.position > number {
                return Ok(Image::from_frame(Frame::new(&self.pixels, width, height, PixelFormat::Rgb)?));
            }
        }
    }

    /// Reads the header of a PPM picture: `P6`, the size and `255`, each on a line.
    fn next_size(&mut self) -> io::Result<[usize; 2]> {
        let header = (&mut self.process.output).take(MAX_LINE).lines().take(3).collect::<io::Result<Vec<_>>>()?;
        let size = header.get(1).and_then(|line| line.split_once(' '));
        let size = size.and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]));
        size.ok_or_else(|| io::Error::other("there is no further frame"))
    }
}
