//! Executes a plan: prepares the references, scores the queries, and makes the products.

use std::path::PathBuf;

use super::events::{Event, Halt, Listener, Phase};
use super::finished::Finished;
use super::job::{Grouping, Job};
use super::plan::Plan;
use super::scoring::references::ReferenceCache;
use super::scoring::tasks::score_all;
use super::scoring::worker::{Context, Worker};
use super::settings::StoredSettings;
use super::spelling::spelled;
use super::store::journal::Journal;
use super::store::outputs::{self, Outputs};
use super::store::results::{self, Record};
use super::store::{disk, downscaled};
use super::summary::counted;
use super::{comparison, finish, pool};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;

pub fn run(plan: &Plan, engine: &Engine, threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let Plan { job, inputs, .. } = plan;
    inputs.warnings.iter().cloned().try_for_each(|warning| listener.warn(warning))?;
    let _export_lock = finish::reserve(&job.products, job.output_dir.as_slice())?;
    let outputs = Outputs::create(job)?;

    // The scorers of an engine with several threads take turns, so more than one would only wait.
    let workers = if engine.threads() > 1 { 1 } else { threads.min(plan.tasks.len()).max(1) };
    let mut workers = Vec::from_iter((0..workers).map(|_| Worker::new(engine)));
    let references = prepare_references(plan, &mut workers, listener)?;
    let record = record_of(plan, engine, &references);
    let open = |folder: &PathBuf| Journal::open(folder, &record, job.resume, &plan.unopened, listener);
    let (journal, _locks) = job.output_dir.as_ref().map(open).transpose()?.unzip();

    let context = Context {
        settings: &job.settings,
        inputs,
        references: &references,
        shared: &record.shared(),
        outputs: outputs.as_ref(),
        journal: journal.as_ref(),
    };
    let (rows, kept) = score_all(plan, &mut workers, &context, listener)?;
    journal.into_iter().try_for_each(Journal::complete)?;
    outputs.iter().for_each(|outputs| sweep(plan, outputs));
    if job.viewpoints == Grouping::Methods {
        let (methods, warning) = comparison::compare(job, &plan.tasks, &rows)?;
        listener.summary.methods = methods;
        warning.into_iter().try_for_each(|warning| listener.warn(warning))?;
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

    let folders: Vec<_> = outputs.iter().map(|outputs| outputs.folder.clone()).collect();
    let (cameras, own_masks) = (inputs.cameras.as_ref(), &inputs.own_masks);
    let finished = Finished {
        rows: &rows,
        record: &record,
        folders: &folders,
        cameras,
        own_masks,
        products: &job.products,
        threads,
    };
    finish::write(&finished, job.output_dir.as_deref().filter(|_| job.shard.is_none()), listener)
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
        settings: StoredSettings::new(settings, engine, *shard),
        shard: *shard,
        queries: plan.all_queries,
        names: plan.names.clone(),
        references: references.shared_files().into_iter().map(|file| spelled(&file.path)).collect(),
        files: Some(references.with_cameras(plan.inputs.cameras.as_ref())),
        viewpoints: Some(plan.viewpoints.clone()),
        backbone: engine.backbone_checksum().map(|checksum| format!("{checksum:08x}")),
    }
}

/// Removes the temporary files of killed runs. A shard removes only its own.
fn sweep(Plan { job, tasks, .. }: &Plan, outputs: &Outputs) {
    let folder = &outputs.folder;
    if job.shard.is_some() {
        let own =
            [results::rows_file, results::record_file, results::previous_file].map(|file| file(folder, job.shard));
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
fn prepare_references(plan: &Plan, workers: &mut [Worker], listener: &mut Listener) -> Result<ReferenceCache, Halt> {
    let (files, mut shared) = (&plan.inputs.references, vec![]);
    let prepared = pool::map(workers, files, Phase::References, listener, |worker, file| {
        Ok(worker.prepare(Seen::image(file).into(), &plan.inputs, plan.job.settings.background))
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
    Ok(ReferenceCache::new(shared)?)
}
