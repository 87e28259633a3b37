//! Makes sure of the memory that a file's header asks for. An allocation that fails would abort the process.

mod cgroup;

use std::cell::Cell;
use std::path::Path;
use std::sync::LazyLock;

use parking_lot::{Mutex, RwLock};

use self::cgroup::Groups;

static GROUPS: LazyLock<Groups> = LazyLock::new(|| Groups::find(Path::new("/")));
/// What the tasks that run side by side may still allocate, in all.
static PROMISED: Mutex<u64> = Mutex::new(0);
/// Shared by those tasks, and taken alone by one that was refused.
static TURN: RwLock<()> = RwLock::new(());

thread_local! {
    /// The share of the [`task`] that this thread is in, if it is in one.
    static OWN: Cell<Option<u64>> = const { Cell::new(None) };
    static WAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

fn can_allocate(bytes: u64) -> bool {
    if GROUPS.room().is_some_and(|room| room < bytes) {
        return false;
    }
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).is_ok();
    std::hint::black_box(trial);
    is_granted
}

/// Whether `bytes` are to be had. Within a [`task`] they stay promised until it ends.
pub fn promise(bytes: u64) -> bool {
    let Some(own) = OWN.get() else { return can_allocate(bytes) };
    let mut all = PROMISED.lock();
    if !can_allocate((*all - own).saturating_add(bytes)) {
        WAS_REFUSED.set(true);
        return false;
    }
    *all += bytes.saturating_sub(own);
    OWN.set(Some(own.max(bytes)));
    true
}

/// Runs one of several tasks that decode images side by side. If it is refused memory, it runs again alone, so that
/// its result does not depend on the others. It must not start another task.
pub fn task<T>(mut work: impl FnMut() -> T) -> T {
    struct Release;
    impl Drop for Release {
        fn drop(&mut self) {
            *PROMISED.lock() -= OWN.take().unwrap_or(0);
        }
    }
    let mut attempt = || {
        let _release = Release;
        OWN.set(Some(0));
        WAS_REFUSED.set(false);
        work()
    };
    let beside_others = TURN.read();
    let result = attempt();
    if !WAS_REFUSED.get() {
        return result;
    }
    drop((result, beside_others));
    let _alone = TURN.write();
    attempt()
}
