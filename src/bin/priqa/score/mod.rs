//! `priqa score`

// What to score.
mod areas;
mod arguments;
mod companions;
mod folders;
mod geometry;
mod inputs;
mod jobs;
mod names;
mod pairs;
mod shard;

// Scoring it.
mod likeness;
mod pool;
mod progress;
mod references;
mod worker;

// Rows.
mod delivery;
mod printer;
mod rows;
mod spelling;
mod summary;
mod viewpoints;

// Files.
mod disk;
mod journal;
mod masks;
mod outputs;
mod results;

// What is made from all rows.
mod export;
mod finish;
pub mod merge;
mod report;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, bail};
use priqa::Engine;
use sha2::{Digest, Sha256};

pub use self::arguments::Arguments;
use self::delivery::Delivery;
use self::finish::Finished;
use self::inputs::Inputs;
use self::jobs::Job;
use self::journal::Journal;
use self::masks::Preset;
use self::outputs::Outputs;
use self::progress::Progress;
use self::references::Library;
use self::results::Record;
use self::rows::Row;
use self::spelling::spelled;
use self::summary::counted;
use self::viewpoints::Ranker;
use self::worker::Worker;
use crate::{Misuse, Outcome, console};

/// The engine, and how many workers use it. Whole images side by side are the fastest; a lone
/// image, or a checkpoint with its large memory, gets all threads instead.
fn build_engine(arguments: &Arguments, jobs: usize) -> Result<(Engine, usize)> {
    let threads = arguments.engine.threads();
    let workers = if arguments.engine.checkpoint.is_some() { 1 } else { threads.min(jobs).max(1) };
    let builder = arguments.engine.builder().minmax(arguments.minmax).threads(if workers > 1 { 1 } else { threads });
    let builder = builder.loading_threads(threads);
    let engine = match (&arguments.engine.checkpoint, &arguments.partial_map) {
        (Some(_), Some(_)) => builder.build_without_backbone()?,
        _ => builder.build(&arguments.engine.source.load()?)?,
    };
    Ok((engine, workers))
}

/// Whether the output folder gets a `transforms.json` that names the masks.
fn writes_transforms(arguments: &Arguments) -> bool {
    arguments.cameras.is_some() && arguments.masks().is_some_and(|masks| masks.preset == Preset::Nerfstudio)
}

/// Finds the jobs of all shards and their files, and makes sure that the run overwrites none of them.
fn find_inputs(arguments: &Arguments) -> Result<(Vec<Job>, Inputs)> {
    let (folder, options) = (arguments.output_dir.as_ref(), &arguments.delivery);
    if arguments.masks().is_some() && folder.is_none() && options.export.is_none() {
        bail!(Misuse("masks need a folder to go to; add -o DIR or --export DIR".into()));
    }
    if let Some(percent) = arguments.masks().and_then(|masks| masks.percent).filter(|own| 0.0 < *own && *own < 1.0) {
        console::note(format_args!("warning: --keep takes a percentage, so {percent} keeps next to nothing"));
    }
    let below = |names: &[&str]| -> Vec<PathBuf> { names.iter().filter_map(|name| Some(folder?.join(name))).collect() };
    let own_folders = below(&outputs::MAP_FOLDERS).into_iter().chain(below(&["masks"]));
    let claimed = below(&["images"]).into_iter().chain(options.export.clone());
    let skipped = own_folders.chain(claimed.filter(|folder| disk::is_claimed(folder)));
    let skipped: Vec<_> = skipped.filter_map(|folder| folder.canonicalize().ok()).collect();
    let inputs = Inputs::new(arguments, &skipped)?;
    let jobs = jobs::list(arguments, inputs.cameras.as_ref(), &skipped)?;

    let mut written = below(&outputs::subfolders(arguments));
    written.extend(options.report.iter().chain(&options.export).cloned());
    if writes_transforms(arguments) {
        written.extend(below(&["transforms.json"]));
    }
    let others = [&arguments.pairs, &arguments.engine.checkpoint, &arguments.engine.source.model];
    disk::protect(inputs.all_files(&jobs).chain(others.into_iter().filter_map(Option::as_deref)), &written)?;
    if let Some(cameras) = inputs.cameras.as_ref().filter(|_| options.export.is_some()) {
        // Without any camera, the whole run would be in vain.
        let views = jobs.iter().map(|job| viewpoints::view_of(cameras, &job.query, job.viewpoint.as_deref()));
        views.reduce(|first, next| first.or_else(|error| next.or(Err(error)))).transpose()?;
    }
    Ok((jobs, inputs))
}

fn names_digest(jobs: &[Job]) -> String {
    let names = jobs.iter().map(|job| [Some(&job.query), job.reference.as_ref()]);
    let names = names.flatten().map(|path| path.map(spelled).unwrap_or_default() + "\0");
    inputs::short(names.fold(Sha256::new(), Sha256::chain_update))
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let (started, options) = (Instant::now(), &arguments.delivery);
    let (mut jobs, inputs) = find_inputs(arguments)?;
    let (queries, names) = (jobs.len(), names_digest(&jobs));
    jobs.retain(|job| arguments.shard.is_none_or(|shard| shard.holds(job.index)));
    let _export_lock = finish::reserve(options, arguments.output_dir.as_slice())?;
    let outputs = Outputs::create(arguments)?;

    let (engine, workers) = build_engine(arguments, jobs.len())?;
    let workers = (0..workers).map(|_| Worker::new(&engine, &inputs, outputs.as_ref()));
    let mut workers = workers.collect::<Result<Vec<_>>>()?;
    let library = Library::new(&mut workers, &inputs.references)?;
    let record = Record {
        version: results::VERSION,
        priqa: env!("CARGO_PKG_VERSION").into(),
        settings: arguments.settings(&engine),
        shard: arguments.shard,
        queries,
        names,
        references: library.shared_files().iter().map(spelled).collect(),
    };
    let journal = arguments.output_dir.as_ref().map(|folder| Journal::open(folder, &record, arguments.resume));
    let journal = journal.transpose()?;

    let progress = Progress::new("scoring", jobs.len(), options.quiet);
    if arguments.engine.checkpoint.is_some() {
        workers[0].scorer.on_progress(progress.within_image());
    }
    // A shard sees only some of a viewpoint's candidates, so the merge ranks them.
    let ranker = Ranker::new(jobs.iter().filter_map(|job| job.viewpoint.as_ref()).filter(|_| record.shard.is_none()));
    let keep = options.report.is_some() || options.export.is_some() || writes_transforms(arguments);
    let mut delivery = Delivery::new(options, ranker, progress.clone(), keep);
    let reused = AtomicUsize::new(0);
    let score = |worker: &mut Worker, job: &Job| {
        let digest = inputs.digest(job);
        let finished = journal.as_ref().and_then(|journal| journal.finished(job, &digest));
        if let Some(row) = finished.filter(|_| outputs.iter().all(|outputs| outputs.has_all(job))) {
            reused.fetch_add(1, Ordering::Relaxed);
            progress.skip();
            return Ok(row);
        }
        let row = worker.score(job, &library, digest);
        journal.iter().try_for_each(|journal| journal.append(&row))?;
        progress.advance();
        Ok(row)
    };
    let store = |row: &Row| journal.iter().try_for_each(|journal| journal.append_final(row));
    let scored = pool::in_order(&mut workers, &jobs, score, |row| delivery.push(row, store));
    progress.clear();
    let all_references = library.shared_files().len() == inputs.references.len();
    let outcome = delivery.summary.outcome().max(if all_references { Outcome::Success } else { Outcome::BadInput });
    match scored {
        Err(error) if console::is_closed_pipe(&error) => return Ok(outcome),
        scored => scored?,
    }

    let rows = delivery.kept.unwrap_or_default();
    journal.iter().try_for_each(Journal::complete)?;
    if !options.quiet && queries > 1 {
        let reused = Some(reused.into_inner()).filter(|&rows| rows > 0);
        let reused = reused.map_or(String::new(), |rows| format!(", {rows} of them finished earlier"));
        let (images, seconds) = (counted(jobs.len(), "image", "images"), started.elapsed().as_secs_f32());
        console::note(format_args!("{images} in {seconds:.1} s{reused}: {}", delivery.summary));
    }
    let folders: Vec<_> = outputs.iter().map(|outputs| outputs.folder.clone()).collect();
    let (cameras, threads) = (inputs.cameras.as_ref(), arguments.engine.threads());
    let finished = Finished { rows: &rows, record: &record, folders: &folders, cameras, options, threads };
    let outcome = outcome.max(finished.write(arguments.output_dir.as_deref().filter(|_| record.shard.is_none()))?);
    if let Some(journal) = journal {
        journal.close(&outputs::subfolders(arguments));
    }
    Ok(outcome)
}
