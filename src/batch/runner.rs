//! The entry point for running and merging.

use std::num::NonZero;
use std::ops::ControlFlow;

use super::check::{self, job::Check};
use super::events::{Event, Listener};
use super::job::Merge;
use super::plan::Plan;
#[cfg(feature = "splat")]
use super::splats::{
    self,
    jobs::{Inspected, Inspection, Rendering},
};
use super::summary::Summary;
use super::{merge, run};
use crate::engine::Engine;
use crate::error::{Result, fail};
use crate::runtime::network::threads::MAX_THREADS;

/// Executes [`Plan`]s, and merges their results.
///
/// The callback runs on the calling thread, and gets [`Event::Progress`] ten times a second while images are worked on,
/// so it can poll for a signal or for a flag that another thread sets. If it returns [`ControlFlow::Break`], it is not
/// called again: the images that have been started are finished, and the summary says [`stopped`](Summary::stopped).
/// What was finished stays in the output folder, for [`Job::resume`](super::Job::resume).
#[derive(Clone, Debug, Default)]
pub struct Runner {
    threads: Option<usize>,
}

impl Runner {
    /// A runner on all cores.
    pub fn new() -> Runner {
        Runner::default()
    }

    /// How many images are worked on at once, from 1 to 1,024. It never changes a result.
    pub fn threads(self, threads: usize) -> Runner {
        Runner { threads: Some(threads) }
    }

    /// Scores the plan's queries, writes their files, and makes its products.
    ///
    /// An engine of [one thread](crate::EngineBuilder::threads) scores an image on each of the runner's threads, which
    /// is fastest for many images. An engine of several scores one image at a time, which takes less memory.
    pub fn run(
        &self,
        plan: &Plan,
        engine: &Engine,
        mut on_event: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Summary> {
        let mut listener = Listener::new(&mut on_event, &plan.job.products);
        let ending = run::run(plan, engine, self.thread_count()?, &mut listener);
        listener.conclude(ending)
    }

    /// Checks that all shards have finished with the same queries and settings, ranks across them, writes
    /// `results.jsonl`, and makes the products. Rows hold paths as the shards were given them, so relative ones need
    /// the same working directory.
    pub fn merge(&self, merge: &Merge, mut on_event: impl FnMut(Event) -> ControlFlow<()>) -> Result<Summary> {
        let mut listener = Listener::new(&mut on_event, &merge.products);
        let ending = merge::run(merge, self.thread_count()?, &mut listener);
        listener.conclude(ending)
    }

    /// Names the faults of each frame of a capture, and says whether to keep it. The rows come once all are judged.
    pub fn check(
        &self,
        job: &Check,
        engine: &Engine,
        mut on_event: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Summary> {
        let mut listener = Listener::new(&mut on_event, &Default::default());
        let ending = check::run(job, engine, self.thread_count()?, &mut listener);
        listener.conclude(ending)
    }

    /// Draws a splat from each camera. The summary counts the pictures as rows.
    #[cfg(feature = "splat")]
    pub fn render(&self, job: &Rendering, mut on_event: impl FnMut(Event) -> ControlFlow<()>) -> Result<Summary> {
        let mut listener = Listener::new(&mut on_event, &Default::default());
        let ending = splats::render::run(job, self.thread_count()?, &mut listener);
        listener.conclude(ending)
    }

    /// Draws splats from poses between their photos, scores those views, and finds the places that are wrong.
    /// It gives a result for each splat, and none if it was stopped.
    #[cfg(feature = "splat")]
    pub fn inspect(
        &self,
        job: &Inspection,
        engine: &Engine,
        mut on_event: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<(Vec<Inspected>, Summary)> {
        let (mut listener, mut results) = (Listener::new(&mut on_event, &Default::default()), vec![]);
        let ending = splats::inspect::run(job, engine, self.thread_count()?, &mut listener).map(|all| results = all);
        Ok((results, listener.conclude(ending)?))
    }

    fn thread_count(&self) -> Result<usize> {
        match self.threads {
            None => Ok(std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)),
            Some(count @ 1..=MAX_THREADS) => Ok(count),
            Some(count) => fail!(Usage, "the number of threads is {count}; it must be 1 to {MAX_THREADS}"),
        }
    }
}
