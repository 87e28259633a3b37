//! Writes the inputs of `priqa check`'s network, for `models/training/checking`. For each frame, stdout gets their
//! number and then their values, as native `f32`.

use std::io::Write;

use priqa::batch::{Check, capture_cues};
use priqa::{Engine, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut arguments, mut job) = (std::env::args_os().skip(1).map(Into::into), Check::default());
    (job.capture, job.cameras) = (arguments.next().ok_or("usage: capture_cues CAPTURE [CAMERAS]")?, arguments.next());
    let engine = Engine::builder().threads(1).fast(true).build(&Model::fetch(|_, _| {})?)?;
    for cues in capture_cues(&job, &engine)?.into_iter().map(Option::unwrap_or_default) {
        let numbers = [cues.len() as f32].into_iter().chain(cues);
        std::io::stdout().write_all(&Vec::from_iter(numbers.flat_map(f32::to_ne_bytes)))?;
    }
    Ok(std::io::stdout().flush()?)
}
