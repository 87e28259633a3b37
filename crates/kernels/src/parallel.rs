//! Splits rows of work between the threads of the current rayon pool.

use rayon::prelude::*;

/// Rows per task: at most `max_rows` before it is rounded up to a multiple of `unit`, and chosen so that
/// `threads` threads get equal numbers of equal tasks.
pub fn rows_per_task(rows: usize, unit: usize, max_rows: usize, threads: usize) -> usize {
    let tasks = rows.div_ceil(max_rows).max(1).next_multiple_of(threads);
    rows.div_ceil(tasks).max(1).next_multiple_of(unit)
}

/// Calls `task(index, chunk)` on each chunk of `len` values. With one thread, no pool is used.
pub fn for_each_chunk<T: Send>(values: &mut [T], len: usize, threads: usize, task: impl Fn(usize, &mut [T]) + Sync) {
    let task = |(index, chunk)| task(index, chunk);
    if threads > 1 && values.len() > len {
        values.par_chunks_mut(len.max(1)).with_max_len(1).enumerate().for_each(task);
    } else {
        values.chunks_mut(len.max(1)).enumerate().for_each(task);
    }
}

/// The results of `task` on each of `items`, in order. With one thread, no pool is used.
pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, task: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if threads > 1 && items.len() > 1 {
        items.par_iter().map(&task).collect()
    } else {
        items.iter().map(task).collect()
    }
}
