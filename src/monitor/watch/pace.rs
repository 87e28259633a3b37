//! Waiting that ends when the watcher stops.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::{Condvar, Mutex};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times();

/// Clones share it.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn set(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub fn is_set(&self) -> bool {
        *self.0.0.lock()
    }

    /// Sleeps, and tells whether to go on.
    pub fn sleep(&self, time: Duration) -> bool {
        self.0.1.wait_while_for(&mut self.0.0.lock(), |stopped| !*stopped, time);
        !self.is_set()
    }

    /// Calls `attempt` again and again, with pauses that double unless it lasted. It returns why it ended, and a cause
    /// that differs from the last goes to `report`.
    pub fn keep_trying(&self, mut attempt: impl FnMut() -> String, report: impl Fn(&str)) {
        let (mut pauses, mut last_cause) = (BACKOFF.build(), None);
        loop {
            let (start, cause) = (Instant::now(), attempt());
            if start.elapsed() > LONGEST_PAUSE {
                (pauses, last_cause) = (BACKOFF.build(), None);
            }
            if !self.is_set() && last_cause.as_ref() != Some(&cause) {
                report(last_cause.insert(cause));
            }
            if !self.sleep(pauses.next().unwrap_or(LONGEST_PAUSE)) {
                return;
            }
        }
    }
}
