//! The one thread pool that tract and our kernels share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use priqa_kernels::parallel;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tract_linalg::multithread::{Executor, current_executor_threads, multithread_tract_scope};

use crate::error::{Error, ErrorKind, Result, fail};

pub const MAX_THREADS: usize = 1024;

/// The system would not start a thread.
pub fn refused(cause: impl std::fmt::Display) -> Error {
    let error = Error::new(ErrorKind::Usage, format_args!("the system refuses to start a thread: {cause}"));
    error.advise("use fewer `threads`, or raise the limits on processes and memory")
}

/// The threads of the surrounding [`Threads::run`].
pub fn available() -> usize {
    current_executor_threads()
}

/// Runs both, side by side if the surrounding [`Threads::run`] has a pool.
pub fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    parallel::join(available(), a, b)
}

/// Runs `work` without the pool of the surrounding [`Threads::run`].
pub fn alone<R>(work: impl FnOnce() -> R) -> R {
    multithread_tract_scope(Executor::SingleThread, work)
}

/// With one thread there is no pool, and work runs on its caller's thread.
pub struct Threads {
    count: usize,
    pool: Option<Arc<ThreadPool>>,
    /// Callers take turns: a worker that stole another caller's graph in the middle of an
    /// operator would re-enter tract's thread-local scratch.
    turn: Mutex<()>,
    /// The process that has the pool's threads. A forked child has none, and works on its callers' threads.
    process: u32,
}

impl Threads {
    pub fn new(count: usize) -> Result<Threads> {
        if !(1..=MAX_THREADS).contains(&count) {
            fail!(Usage, "the number of threads is {count}; it must be 1 to {MAX_THREADS}");
        }
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("priqa-{index}"));
        let pool = (count > 1).then(|| builder.build()).transpose().map_err(refused)?;
        Ok(Threads { count, pool: pool.map(Arc::new), turn: Mutex::new(()), process: std::process::id() })
    }

    fn is_forked(&self) -> bool {
        self.process != std::process::id()
    }

    pub fn count(&self) -> usize {
        if self.is_forked() { 1 } else { self.count }
    }

    /// Runs `work` on the first worker to wake. The others stay awake, so that no thread sleeps between operators.
    pub fn run<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let Some(pool) = self.pool.as_ref().filter(|_| !self.is_forked()) else { return alone(work) };
        let executor = Executor::MultiThread(pool.clone());
        // The caller blocks on a channel. In `pool.install`, a worker of another rayon pool would steal that
        // pool's tasks while it holds the turn, and deadlock if one of them calls this engine.
        let busy = AtomicBool::new(true);
        let result = pool.in_place_scope(|scope| {
            let _turn = self.turn.lock();
            let (sender, receiver) = mpsc::sync_channel(1);
            let work = Mutex::new(Some(move || drop(sender.send(multithread_tract_scope(executor, work)))));
            let (busy, (working, all_left)) = (&busy, mpsc::channel::<()>());
            scope.spawn_broadcast(move |_, _| {
                let _until_the_last_worker_leaves = &working;
                let taken = work.lock().take();
                match taken {
                    Some(work) => work(),
                    None => parallel::stay_awake(busy),
                }
            });
            let result = receiver.recv();
            busy.store(false, Ordering::Relaxed);
            // A worker that is still helping would take on the next caller's work, and keep this one waiting.
            let _ = all_left.recv();
            result
        });
        result.expect("the scope resumes the panic of work that sent no result")
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Ending a pool takes its workers' locks, which they may have held at the fork.
        if self.is_forked() {
            std::mem::forget(self.pool.take());
        }
    }
}
