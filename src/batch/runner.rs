//! The entry point for running and merging.

use std::num::NonZero;
use std::ops::ControlFlow;

use super::events::{Event, Listener};
use super::job::Merge;
use super::plan::Plan;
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

    fn thread_count(&self) -> Result<usize> {
        match self.threads {
            None => Ok(std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)),
            Some(count @ 1..=MAX_THREADS) => Ok(count),
            Some(count) => fail!(Usage, "the number of threads is {count}; it must be 1 to {MAX_THREADS}"),
        }
    }
}
