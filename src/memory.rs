//! Makes sure of the memory that a file's header asks for. An allocation that fails would abort the process.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, PoisonError};

/// What the tasks that run side by side may still allocate, in all.
static PROMISED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

thread_local! {
    /// The share of the [`task`] that this thread is in, if it is in one.
    static OWN: Cell<Option<u64>> = const { Cell::new(None) };
}

fn can_allocate(bytes: u64) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).is_ok();
    std::hint::black_box(trial);
    is_granted
}

/// Whether `bytes` are to be had. Within a [`task`] they stay promised until it ends, and it waits for other tasks'
/// memory if it has none yet, so that large images take turns.
pub fn promise(bytes: u64) -> bool {
    let Some(own) = OWN.get() else { return can_allocate(bytes) };
    let mut all = PROMISED.lock().unwrap_or_else(PoisonError::into_inner);
    while !can_allocate((*all - own).saturating_add(bytes)) {
        if own > 0 || *all == 0 {
            return false;
        }
        all = RELEASED.wait(all).unwrap_or_else(PoisonError::into_inner);
    }
    *all += bytes.saturating_sub(own);
    OWN.set(Some(own.max(bytes)));
    true
}

/// Runs one of several tasks that decode images side by side.
pub fn task<T>(work: impl FnOnce() -> T) -> T {
    struct Release;
    impl Drop for Release {
        fn drop(&mut self) {
            *PROMISED.lock().unwrap_or_else(PoisonError::into_inner) -= OWN.take().unwrap_or(0);
            RELEASED.notify_all();
        }
    }
    OWN.set(Some(0));
    let _release = Release;
    work()
}
