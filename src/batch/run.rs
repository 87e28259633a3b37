//! Executes a plan: prepares the references, scores the queries, and makes the products.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::events::{Event, Halt, Listener, Phase};
use super::export::destination::PossibleView;
use super::finish::{ExportPlan, ProductPlaces};
use super::finished::Finished;
use super::input::files::InputFiles;
use super::job::{Grouping, Job};
use super::plan::Plan;
use super::scoring::context::Context;
use super::scoring::references::ReferenceCache;
use super::scoring::tasks::{check_edited, score_all};
use super::scoring::worker::Worker;
use super::settings::Background;
use super::spelling::{normalised, spelled};
use super::store::disk::{self, Lock};
use super::store::earlier::Earlier;
use super::store::journal::{Journal, Locks};
use super::store::ledger::Contents;
use super::store::outputs::{self, Outputs};
use super::store::results::{self, Listed, Record};
use super::store::{downscaled, inheritance, survey};
use super::summary::counted;
use super::task::Task;
use super::{comparison, pool};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;

pub fn run(plan: &Plan, engine: &Engine, threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let Plan { job, inputs, .. } = plan;
    inputs.warnings.iter().cloned().try_for_each(|warning| listener.warn(warning))?;
    if inputs.cameras.is_some() && (!engine.has_pixel_stage() || job.settings.partial_map.is_some()) {
        let warning = Error::new(ErrorKind::Usage, "no pose is checked against the cameras");
        listener.warn(warning.advise("for that, leave out `fast`, `checkpoint` and `partial_map`"))?;
    }
    let outputs = Outputs::open(job)?;
    let stored = outputs.as_ref().filter(|_| job.output_dir.is_some());
    let (mut places, edited) = look_ahead(plan, stored)?;
    if let Some(outputs) = &outputs {
        disk::create_folder(&outputs.folder)?;
    }
    places.reserve(job.output_dir.as_slice())?;

    let mut workers = Worker::team(engine, threads.min(plan.tasks.len()));
    let references = prepare_references(inputs, job.settings.background, &mut workers, listener)?;
    let record = record_of(plan, engine, &references);
    let _locks = stored.map(|stored| Locks::take(&stored.folder, &record, job.resume)).transpose()?;
    let journal = stored.map(|stored| open_journal(plan, stored, &record, &edited, listener)).transpose()?;

    let context = Context {
        settings: &job.settings,
        inputs,
        references: &references,
        shared: &record.shared(),
        outputs: outputs.as_ref(),
        journal: journal.as_ref(),
    };
    let scored = score_all(plan, &mut workers, &context, listener);
    let ending = scored.and_then(|(mut rows, kept)| {
        if job.viewpoints == Grouping::Methods {
            comparison::excuse_shared_copies(&mut rows, job.products.allow_copies);
        }
        if let Some(journal) = journal {
            journal.complete()?;
        }
        if let Some(outputs) = &outputs {
            sweep(plan, outputs);
        }
        let folders = Vec::from_iter(outputs.iter().map(|outputs| outputs.folder.clone()));
        let finished = Finished {
            rows: &rows,
            record: &record,
            folders: &folders,
            cameras: inputs.cameras.as_ref(),
            own_masks: &inputs.own_masks,
            products: &job.products,
            threads,
        };
        conclude(plan, &finished, kept, &places, listener)
    });
    match stored {
        Some(stored) => inheritance::close(&stored.ledger, ending, listener),
        None => ending,
    }
}

/// Fails if something is in the way of any file of the run, and writes nothing. Also returns the tasks that
/// [`survey::check`] leaves open.
fn look_ahead<'a>(plan: &'a Plan, stored: Option<&'a Outputs>) -> Result<(ProductPlaces<'a>, Vec<&'a Task>)> {
    let Plan { job, inputs, tasks, .. } = plan;
    let mut edited = vec![];
    if let Some(stored) = stored {
        // The rows that another run is appending can pass for a user's.
        let unless_in_use = |refusal| Lock::check_free(&stored.folder, &results::tag(job.shard)).and(Err(refusal));
        edited = survey::check(stored, job, tasks).or_else(unless_in_use)?;
    }
    let export_plan = ExportPlan {
        preset: job.settings.masks,
        has_cameras: inputs.cameras.is_some(),
        output: stored.filter(|_| job.shard.is_none()).map(|stored| &*stored.ledger),
        resumes: job.resume,
    };
    let places = ProductPlaces::open(&job.products, export_plan)?;
    let photos = BTreeSet::from_iter(inputs.references.iter().chain(tasks.iter().flat_map(|task| &task.reference)));
    let candidates =
        tasks.iter().map(|task| PossibleView { file: task.query.clone(), name: spelled(&task.output).into() });
    places.check(&Vec::from_iter(photos.into_iter().cloned()), candidates)?;
    Ok((places, edited))
}

/// The caller holds the folder's locks.
fn open_journal(
    plan: &Plan,
    outputs: &Outputs,
    record: &Record,
    edited: &[&Task],
    listener: &mut Listener,
) -> Result<Journal, Halt> {
    let Outputs { folder, ledger, .. } = outputs;
    ledger.reload()?;
    let earlier = Earlier::read(folder, record, plan.job.resume, &plan.unopened, listener)?;
    check_edited(edited, &earlier, &plan.inputs, &record.shared(), outputs)?;
    if earlier.loses_rows_to(&plan.tasks) {
        ledger.check(&results::previous_file(folder, record.shard))?;
    }
    Journal::open(ledger.clone(), record, plan.job.resume, earlier, listener)
}

/// `kept` counts the errors for which a finished row stands in.
fn conclude(
    plan: &Plan,
    run: &Finished,
    kept: usize,
    places: &ProductPlaces,
    listener: &mut Listener,
) -> Result<(), Halt> {
    let (job, rows) = (&plan.job, run.rows);
    if job.viewpoints == Grouping::Methods {
        let (methods, warning) = comparison::compare(job, &plan.tasks, rows)?;
        listener.summary.methods = methods;
        if let Some(warning) = warning {
            listener.warn(warning)?;
        }
    }
    listener.scored()?;
    if kept > 0 {
        let cause = format!(
            "{} for what has failed, and no report or data set is made",
            counted(kept, "finished row is kept", "finished rows are kept")
        );
        let error =
            Error::new(ErrorKind::Input, cause).advise("bring those inputs back or leave them out, and `resume`");
        return listener.emit(Event::LeftOut(&error));
    }

    places.write(run, listener)
}

fn record_of(plan: &Plan, engine: &Engine, references: &ReferenceCache) -> Record {
    // Every field is named, so that a new one cannot be forgotten. The plan's digests cover the first three, and the
    // last four change no row but for its rank.
    let Job {
        queries: _,
        pairs: _,
        viewpoints: _,
        settings,
        shard,
        output_dir: _,
        resume: _,
        products: _,
        protected: _,
    } = &plan.job;
    Record {
        version: results::VERSION,
        priqa: env!("CARGO_PKG_VERSION").into(),
        settings: settings.clone(),
        engine: engine.settings(),
        shard: *shard,
        queries: plan.all_queries,
        names: plan.names.clone(),
        references: references.shared_files().into_iter().map(|file| spelled(&file.path)).collect(),
        files: Some(references.with_cameras(plan.inputs.cameras.as_ref())),
        viewpoints: Some(plan.viewpoints.clone()),
        backbone: engine.backbone_checksum().map(|checksum| format!("{checksum:08x}")),
        listed: listed(&plan.job),
    }
}

fn listed(job: &Job) -> Listed {
    let folders = |paths: &[PathBuf]| paths.iter().filter(|path| path.is_dir()).map(|path| normalised(path)).collect();
    // A pipe cannot be read again.
    let pairs = job.pairs.as_deref().filter(|file| file.is_file()).map(normalised);
    Listed { queries: folders(&job.queries), references: folders(&job.settings.references), pairs }
}

/// Removes the temporary files of killed runs. A shard removes only its own.
fn sweep(Plan { job, tasks, .. }: &Plan, outputs: &Outputs) {
    let folder = &outputs.folder;
    if job.shard.is_some() {
        let ledger = Contents::Results.ledger_file(folder, &results::tag(job.shard));
        let own = results::own_files(folder, job.shard).into_iter().chain([ledger]);
        disk::sweep_own(tasks.iter().flat_map(|task| outputs.files(task, true)).chain(own));
    } else {
        let subfolders = outputs::subfolders(&job.settings).into_iter().map(|name| folder.join(name));
        disk::sweep_all(
            folder,
            subfolders.chain(downscaled::folders(folder, "masks").into_iter().map(|(_, masks)| masks)),
        );
    }
}

/// Prepares the references that all queries share. One that cannot be read is left out.
pub fn prepare_references(
    inputs: &InputFiles,
    background: Background,
    workers: &mut [Worker],
    listener: &mut Listener,
) -> Result<ReferenceCache, Halt> {
    let (files, mut shared) = (&inputs.references, vec![]);
    let prepared = pool::map(workers, files, Phase::References, listener, |worker, file| {
        Ok(worker.prepare(Seen::image(file).into(), inputs, background))
    })?;
    for photos in prepared {
        match photos {
            Ok(photos) => shared.push(photos),
            Err(error) => listener.emit(Event::LeftOut(&error))?,
        }
    }
    if shared.is_empty() && !files.is_empty() {
        return Err(Error::new(ErrorKind::Input, "no reference could be read").into());
    }
    let mut misfits = shared.iter().filter_map(|photo| photo.camera.as_ref()?.as_ref().err());
    if shared.iter().all(|photo| photo.camera().is_none())
        && let Some(misfit) = misfits.next()
    {
        return Err(misfit.clone().advise("no reference fits its camera, so no pose could be checked").into());
    }
    Ok(ReferenceCache::new(shared)?)
}
