//! Reads the frames of a compressed video through the ffmpeg program, as a player shows them.

mod colours;
mod decoder;
mod deinterlace;
mod frame_log;
mod process;
mod survey;

use std::path::Path;

pub use self::decoder::Decoder;
pub use self::survey::Survey;

const EXTENSIONS: [&str; 15] =
    ["mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "ts", "mts", "m2ts", "wmv", "flv", "ogv", "y4m"];

pub fn is_video(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
