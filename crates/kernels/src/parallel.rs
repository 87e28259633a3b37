//! Splits rows of work between the threads of the current rayon pool.

use rayon::prelude::*;

/// Rows a task takes: a multiple of `unit` near or under `most`, chosen so that `threads` threads
/// get equal numbers of equal tasks.
pub fn rows_per_task(rows: usize, unit: usize, most: usize, threads: usize) -> usize {
    let tasks = rows.div_ceil(most).max(1).next_multiple_of(threads);
    rows.div_ceil(tasks).max(1).next_multiple_of(unit)
}

/// Calls `task(index, chunk)` on each chunk of `len` values. One thread touches no pool.
pub fn for_each_chunk<T: Send>(values: &mut [T], len: usize, threads: usize, task: impl Fn(usize, &mut [T]) + Sync) {
    let task = |(index, chunk)| task(index, chunk);
    if threads > 1 && values.len() > len {
        values.par_chunks_mut(len.max(1)).with_max_len(1).enumerate().for_each(task);
    } else {
        values.chunks_mut(len.max(1)).enumerate().for_each(task);
    }
}

/// The results of `task` on each of `items`, in order. One thread touches no pool.
pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, task: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if threads > 1 && items.len() > 1 {
        items.par_iter().map(&task).collect()
    } else {
        items.iter().map(task).collect()
    }
}
