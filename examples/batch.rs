//! Scores a folder of renders against a folder of photos, and writes maps, loss masks and a report.
//! Run it again after an interruption, and it goes on where it stopped.
//!
//!     cargo run --release --example batch -- RENDERS PHOTOS OUTPUT

use std::ops::ControlFlow;
use std::path::PathBuf;

use priqa::batch::{Event, Job, MaskPreset, Plan, Runner};
use priqa::{Engine, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [renders, photos, output] = &arguments[..] else { return Err("usage: batch RENDERS PHOTOS OUTPUT".into()) };

    let mut job = Job::default();
    job.queries = vec![renders.clone()];
    job.settings.references = vec![photos.clone()];
    job.settings.masks = Some(MaskPreset::Colmap);
    job.output_dir = Some(output.clone());
    job.products.report = Some(output.join("report.html"));
    job.resume = true;
    let plan = Plan::new(job)?;

    // With an engine of one thread, the runner scores an image on each core.
    let engine = Engine::builder().threads(1).build(&Model::fetch(|_, _| {})?)?;
    let summary = Runner::new().run(&plan, &engine, |event| {
        match event {
            Event::Row(row) => print!("{}", row.json_line()),
            Event::Warning(error) | Event::LeftOut(error) => eprintln!("{error}"),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    eprintln!("{summary}");
    Ok(())
}
