//! How ffmpeg is started for a source. These options mean the same in every version from 4 on. Its timeouts do not, so
//! the watcher keeps its own.

use std::process::Command;
use std::time::Duration;

use super::secrets::Secrets;

/// Wider frames are shrunk to this, which bounds the memory of a camera.
pub const MAX_WIDTH: u32 = 1920;
/// What an address may lead to. A script on stdin may otherwise open only files.
const PROTOCOLS: &str =
    "pipe,fd,tcp,udp,tls,rtp,srtp,http,https,httpproxy,crypto,data,srt,rtmp,rtmps,rtmpt,rtmpts,ffrtmphttp";

/// What tells the time of a source's frames.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// They come as they are taken, with their times.
    Live,
    /// They have times, but come at once, as a file's or an HLS segment's do.
    Recorded,
    /// They have none, as in MJPEG.
    Untimed,
}

pub struct Invocation {
    pub arguments: Vec<String>,
    pub stdin: String,
}

/// Version 4 takes no options in a script.
fn scripts_take_options() -> bool {
    let help = Command::new("ffmpeg").arg("-version").output().map(|output| output.stdout).unwrap_or_default();
    !String::from_utf8_lossy(&help).contains("libavformat    58.")
}

/// Makes ffmpeg write a frame of `source` as Y4M every `interval`.
pub fn invocation(source: &str, timing: Timing, interval: Duration) -> Invocation {
    let mut options = vec![];
    if source.to_lowercase().starts_with("rtsp://") {
        options.push(("rtsp_transport", "tcp"));
    }
    // By default it would wait for some seconds' worth of frames at 25 a second.
    let hurry = [("analyzeduration", "1"), ("probesize", "2048"), ("fpsprobesize", "0")];
    options.extend(hurry.iter().filter(|_| timing == Timing::Untimed));
    let flags = |options: &[(&str, &str)]| {
        Vec::from_iter(options.iter().flat_map(|(key, value)| [format!("-{key}"), value.to_string()]))
    };
    let mut arguments = Vec::from(["ffmpeg", "-nostdin", "-v", "error"].map(String::from));
    match timing {
        Timing::Live => {}
        Timing::Recorded => arguments.push("-re".into()),
        Timing::Untimed => arguments.extend(flags(&[("use_wallclock_as_timestamps", "1")])),
    }
    let mut stdin = String::new();
    // Every user of the machine can read a command line.
    if !source.starts_with("file:") && Secrets::of(&[source.into()]).exist() {
        stdin = format!("file '{}'\n", source.replace('\'', r"'\''"));
        if !options.is_empty() && scripts_take_options() {
            stdin.extend(options.iter().map(|(key, value)| format!("option {key} {value}\n")));
        }
        arguments.extend(flags(&hurry));
        arguments.extend(flags(&[("f", "concat"), ("safe", "0"), ("protocol_whitelist", PROTOCOLS), ("i", "pipe:0")]));
    } else {
        options.push(("i", source));
        arguments.extend(flags(&options));
    }
    let filter = format!("fps={:.6}:eof_action=pass,scale='min(iw,{MAX_WIDTH})':-1", 1.0 / interval.as_secs_f64());
    arguments.extend(flags(&[
        ("map", "0:v:0"),
        ("vf", &filter),
        ("pix_fmt", "yuv420p"),
        ("flush_packets", "1"),
        ("f", "yuv4mpegpipe"),
    ]));
    arguments.push("-".into());
    Invocation { arguments, stdin }
}
