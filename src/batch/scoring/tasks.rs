//! Scores the tasks of a plan side by side, or takes their rows from the run that is resumed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use super::context::Context;
use super::sources::Sources;
use super::worker::Worker;
use crate::batch::events::{Event, Halt, Listener, Phase, Progress};
use crate::batch::identity;
use crate::batch::input::files::InputFiles;
use crate::batch::input::frames::FrameReader;
use crate::batch::job::Grouping;
use crate::batch::plan::Plan;
use crate::batch::pool::{self, Update};
use crate::batch::ranking::Ranker;
use crate::batch::row::{Row, RowStatus};
use crate::batch::store::earlier::Earlier;
use crate::batch::store::outputs::{self, Outputs};
use crate::batch::task::Task;
use crate::error::Result;

/// Whether `row` is what the task's `sources` would give, and has its files.
fn is_current(
    row: &Row,
    task: &Task,
    sources: &Sources,
    shared: &identity::SharedInputs,
    outputs: Option<&Outputs>,
) -> bool {
    row.inputs == sources.identity(task, shared).0
        && row.rival_sides == task.rival_sides
        && outputs.is_none_or(|outputs| outputs.has_all(task, row))
}

/// Fails if one of the tasks whose files have been `edited` must be scored again.
pub fn check_edited(
    edited: &[&Task],
    earlier: &Earlier,
    inputs: &InputFiles,
    shared: &identity::SharedInputs,
    outputs: &Outputs,
) -> Result<()> {
    for task in edited {
        let stays = |row| is_current(row, task, &Sources::of(task, inputs), shared, Some(outputs));
        if !earlier.row_of(task).is_some_and(stays) {
            outputs.check(task)?;
        }
    }
    Ok(())
}

/// Emits the row of each task. Returns the rows too, if anything is to be made from them, and the number of
/// errors for which the journal keeps a finished row.
pub fn score_all(
    Plan { job, tasks, .. }: &Plan,
    workers: &mut [Worker],
    context: &Context,
    listener: &mut Listener,
) -> Result<(Vec<Row>, usize), Halt> {
    // The bits of the share done of a lone worker's image, which can take minutes with a checkpoint.
    let partial = Arc::new(AtomicU32::new(0));
    if let [worker] = workers {
        let partial = partial.clone();
        worker.scorer.on_progress(move |share| partial.store(share.to_bits(), Ordering::Relaxed));
    }
    let (&Context { inputs, shared, outputs, journal, .. }, reused) = (context, AtomicUsize::new(0));
    let score = |worker: &mut Worker, (task, frame): (&Task, _)| {
        let sources = Sources::of(task, inputs);
        let is_current = |row: &Row| is_current(row, task, &sources, shared, outputs);
        if let Some(row) = journal.and_then(|journal| journal.reuse(task, is_current)) {
            reused.fetch_add(1, Ordering::Relaxed);
            return Ok((row, None));
        }
        let mut row = worker.score(task, frame, sources, context);
        if let (Some(outputs), RowStatus::Error) = (outputs, row.status) {
            // A file that has come in the way since the start ends the run.
            outputs.check(task)?;
        }
        let shared_folder = outputs.filter(|_| job.shard.is_some() && row.status != RowStatus::Error);
        row.maps = shared_folder.and_then(|outputs| outputs::maps_digest(&outputs.folder, &row));
        let stand_in = journal.map(|journal| journal.append(&row)).transpose()?.flatten();
        partial.store(0, Ordering::Relaxed);
        Ok((row, stand_in))
    };

    // A shard sees only some of a viewpoint's candidates, so the merge ranks them.
    let ranked = if job.shard.is_none() { &tasks[..] } else { &[] };
    let candidates = ranked.iter().filter_map(|task| task.viewpoint.as_ref());
    let [mut told, mut stored] = [(); 2].map(|()| Ranker::new(candidates.clone(), job.products.allow_copies));
    let keeps_rows =
        job.products.paths().next().is_some() || job.writes_transforms() || job.viewpoints == Grouping::Methods;
    let (mut rows, mut stand_ins, mut frames) = (vec![], 0, FrameReader::default());
    pool::in_order(workers, tasks.iter().map(|task| (task, frames.read(task))), score, |update| match update {
        Update::Done(done) => {
            // A worker counts a reused row before this thread has received it.
            let reused = reused.load(Ordering::Relaxed).min(done);
            let partial = f32::from_bits(partial.load(Ordering::Relaxed));
            listener.summary.reused = reused;
            listener.emit(Event::Progress(Progress {
                phase: Phase::Scoring,
                done,
                total: tasks.len(),
                reused,
                partial,
            }))
        }
        Update::Next((row, stand_in)) => {
            stand_ins += usize::from(stand_in.is_some());
            if let Some(journal) = journal {
                stored
                    .push(stand_in.unwrap_or_else(|| row.clone()))
                    .iter()
                    .try_for_each(|row| journal.append_final(row))?;
            }
            told.push(Row { maps: None, ..row }).into_iter().try_for_each(|row| {
                listener.emit(Event::Row(&row))?;
                if keeps_rows {
                    rows.push(row);
                }
                Ok(())
            })
        }
    })?;
    Ok((rows, stand_ins))
}
