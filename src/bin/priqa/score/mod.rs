//! `priqa score`, `priqa compare` and `priqa merge`

pub mod arguments;
pub mod printer;
mod progress;
pub mod terminal;

use std::time::Instant;

use anyhow::Result;
use priqa::batch::{Event, Job, Plan, Runner};
use priqa::{Engine, EngineBuilder};

use self::arguments::{CompareArguments, MergeArguments, ScoreArguments};
use self::printer::Printer;
use self::terminal::Terminal;
use super::console;
use super::options::EngineOptions;
use super::outcome::Outcome;

/// Whole images side by side are the fastest, which takes an engine of one thread. A lone image, or a checkpoint with
/// its large memory, gets all threads instead.
pub fn builder_for(options: &EngineOptions, images: usize) -> EngineBuilder {
    let (side_by_side, threads) = (images > 1 && options.checkpoint.is_none(), options.threads());
    options.builder().loading_threads(threads).threads(if side_by_side { 1 } else { threads })
}

fn build_engine(arguments: &ScoreArguments, images: usize) -> Result<Engine> {
    let options = &arguments.engine;
    let builder = builder_for(options, images).minmax(arguments.minmax).fast(arguments.fast);
    match (&options.checkpoint, &arguments.partial_map) {
        (Some(_), Some(_)) => Ok(builder.build_without_backbone()?),
        _ => options.build(&builder),
    }
}

fn plan(job: Job) -> priqa::Result<Plan> {
    let awaited =
        job.pairs.as_ref().map_or("the list of images".into(), |file| format!("the pairs in {}", file.display()));
    console::patiently(&awaited, || Plan::new(job))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn score(arguments: &ScoreArguments) -> Result<Outcome> {
    let (started, job) = (Instant::now(), arguments.job());
    let plan = plan(job)?;
    let engine = build_engine(arguments, plan.row_count())?;

    let mut terminal = Terminal::new(Some(arguments.delivery.format), arguments.delivery.quiet);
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

pub fn compare(arguments: &CompareArguments) -> Result<Outcome> {
    let (options, plan) = (&arguments.engine, plan(arguments.job())?);
    let engine = options.build(&builder_for(options, plan.row_count()))?;
    let mut terminal = Terminal::new(None, arguments.quiet);
    let summary = Runner::new().threads(options.threads()).run(&plan, &engine, |event| terminal.show(event))?;
    let (outcome, mut printer) = (terminal.outcome(&summary)?, Printer::new(arguments.format));
    console::unless_closed(summary.methods.iter().try_for_each(|method| printer.print(method)))?;
    console::unless_closed(printer.conclude(summary.verdict(), arguments.quiet))?;
    match (outcome, summary.worse_methods().next()) {
        (Outcome::Success, Some(worse)) if arguments.fail_if_worse => {
            console::note(format_args!("{} is clearly worse than {}", worse.method, summary.methods[0].method));
            Ok(Outcome::GateFailed)
        }
        (outcome, _) => Ok(outcome),
    }
}

pub fn merge(arguments: &MergeArguments) -> Result<Outcome> {
    let mut terminal = Terminal::new(Some(arguments.delivery.format), arguments.delivery.quiet);
    let summary = Runner::new().threads(arguments.threads.count()).merge(&arguments.merge(), |event| match event {
        Event::Scored(summary) => {
            let (images, shards) = (counted(summary.rows, "image"), counted(summary.shards, "shard"));
            terminal.show(Event::Note(&format!("{images} from {shards}: {summary}")))
        }
        event => terminal.show(event),
    })?;
    terminal.outcome(&summary)
}
