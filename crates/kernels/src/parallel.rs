//! Splits rows of work between the threads of the current rayon pool.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How long a thread looks for work before it may sleep.
const PATIENCE: Duration = Duration::from_millis(3);

/// Rows per task: at most `max_rows` before it is rounded up to a multiple of `unit`, and chosen so that
/// `threads` threads get equal numbers of equal tasks.
pub fn rows_per_task(rows: usize, unit: usize, max_rows: usize, threads: usize) -> usize {
    let tasks = rows.div_ceil(max_rows).max(1).next_multiple_of(threads);
    rows.div_ceil(tasks).max(1).next_multiple_of(unit)
}

/// Calls `task(index, chunk)` on each chunk of `len` values. With one thread, no pool is used.
pub fn for_each_chunk<T: Send>(values: &mut [T], len: usize, threads: usize, task: impl Fn(usize, &mut [T]) + Sync) {
    if threads > 1 && values.len() > len {
        let chunks = Mutex::new(values.chunks_mut(len.max(1)).enumerate());
        let count = chunks.lock().map_or(0, |chunks| chunks.len());
        share(threads.min(count), &|| {
            while let Some((index, chunk)) = chunks.lock().ok().and_then(|mut chunks| chunks.next()) {
                task(index, chunk);
            }
        });
    } else {
        values.chunks_mut(len.max(1)).enumerate().for_each(|(index, chunk)| task(index, chunk));
    }
}

/// Runs `work` here, and on as many other threads as are free, up to `threads` in all. It is not generic, because each
/// copy of rayon's scheduling adds kilobytes to a binary.
fn share(threads: usize, work: &(dyn Fn() + Sync)) {
    if threads <= 1 {
        return work();
    }
    let other_is_busy = AtomicBool::new(false);
    rayon::join(
        || {
            share(threads / 2, work);
            stay_awake(&other_is_busy);
        },
        || {
            other_is_busy.store(true, Ordering::Relaxed);
            share(threads - threads / 2, work);
            other_is_busy.store(false, Ordering::Relaxed);
        },
    );
}

/// Helps the current pool while `busy` holds, unless no work comes for a few milliseconds. rayon's threads sleep within
/// microseconds, and waking one takes longer than many an operator, or puts it on the core of the thread that woke it.
pub fn stay_awake(busy: &AtomicBool) {
    let mut last_work = Instant::now();
    while busy.load(Ordering::Relaxed) && last_work.elapsed() < PATIENCE {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => last_work = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
}

/// Runs both, side by side if there is more than one thread.
pub fn join<A: Send, B: Send>(threads: usize, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    let (mut a, mut b, mut results) = (Some(a), Some(b), (None, None));
    let mut tasks: [&mut (dyn FnMut() + Send); 2] =
        [&mut || results.0 = a.take().map(|a| a()), &mut || results.1 = b.take().map(|b| b())];
    for_each_chunk(&mut tasks, 1, threads, |_, task| task[0]());
    results.0.zip(results.1).expect("both have run")
}

/// The results of `task` on each of `items`, in order. With one thread, no pool is used.
pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, task: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results = Vec::from_iter(items.iter().map(|_| None));
    for_each_chunk(&mut results, 1, threads, |index, result| result[0] = Some(task(&items[index])));
    results.into_iter().flatten().collect()
}
