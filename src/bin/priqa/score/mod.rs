//! `priqa score` and `priqa merge`

pub mod arguments;
mod printer;
mod progress;
mod terminal;

use std::time::Instant;

use anyhow::Result;
use priqa::Engine;
use priqa::batch::{Event, MaskPreset, Plan, Runner};

use self::arguments::{MergeArguments, ScoreArguments};
use self::terminal::Terminal;
use super::console;
use super::outcome::Outcome;

/// Whole images side by side are the fastest, which takes an engine of one thread. A lone image, or a checkpoint with
/// its large memory, gets all threads instead.
fn build_engine(arguments: &ScoreArguments, images: usize) -> Result<Engine> {
    let (options, threads) = (&arguments.engine, arguments.engine.threads());
    let side_by_side = images > 1 && options.checkpoint.is_none();
    let builder = options.builder().minmax(arguments.minmax).fast(arguments.fast).loading_threads(threads);
    let builder = builder.threads(if side_by_side { 1 } else { threads });
    match (&options.checkpoint, &arguments.partial_map) {
        (Some(_), Some(_)) => Ok(builder.build_without_backbone()?),
        _ => options.build(&builder),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn score(arguments: &ScoreArguments) -> Result<Outcome> {
    let (started, job) = (Instant::now(), arguments.job());
    if let Some(percent) = job.settings.keep.filter(|&percent| 0.0 < percent && percent < 1.0) {
        console::note(format_args!("warning: --keep takes a percentage, so {percent} keeps next to nothing"));
    }
    let writes_transforms = job.settings.cameras.is_some() && job.settings.masks == Some(MaskPreset::Nerfstudio);
    let has_products = job.products.report.is_some() || job.products.export.is_some() || writes_transforms;
    let plan = Plan::new(job)?;
    let engine = build_engine(arguments, plan.row_count())?;

    let mut terminal = Terminal::new(&arguments.delivery, has_products);
    let summary = Runner::new().threads(arguments.engine.threads()).run(&plan, &engine, |event| match event {
        Event::Scored(summary) if summary.rows > 1 || arguments.shard.is_some() => {
            let (images, seconds) = (counted(summary.rows, "image"), started.elapsed().as_secs_f32());
            let reused =
                if summary.reused > 0 { format!(", {} of them finished earlier", summary.reused) } else { "".into() };
            terminal.show(Event::Note(&format!("{images} in {seconds:.1} s{reused}: {summary}")))
        }
        event => terminal.show(event),
    })?;
    terminal.outcome(&summary)
}

pub fn merge(arguments: &MergeArguments) -> Result<Outcome> {
    let mut terminal = Terminal::new(&arguments.delivery, true);
    let summary = Runner::new().threads(arguments.threads.count()).merge(&arguments.merge(), |event| match event {
        Event::Scored(summary) => {
            let (images, shards) = (counted(summary.rows, "image"), counted(summary.shards, "shard"));
            terminal.show(Event::Note(&format!("{images} from {shards}: {summary}")))
        }
        event => terminal.show(event),
    })?;
    terminal.outcome(&summary)
}
