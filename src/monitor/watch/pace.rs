//! Waiting that ends when the watcher stops.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::children::locked;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Clones share it.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn set(&self) {
        *locked(&self.0.0) = true;
        self.0.1.notify_all();
    }

    /// Sleeps, and tells whether to go on.
    pub fn sleep(&self, time: Duration) -> bool {
        let waited = self.0.1.wait_timeout_while(locked(&self.0.0), time, |stopped| !*stopped);
        !*waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Calls `attempt` again and again, with pauses that double unless it lasted. It returns why it ended, and a cause
    /// that differs from the last goes to `report`.
    pub fn keep_trying(&self, mut attempt: impl FnMut() -> String, report: impl Fn(&str)) {
        let (mut pause, mut last_cause) = (FIRST_PAUSE, None);
        loop {
            let (start, cause) = (Instant::now(), attempt());
            if start.elapsed() > LONGEST_PAUSE {
                (pause, last_cause) = (FIRST_PAUSE, None);
            }
            if self.sleep(Duration::ZERO) && last_cause.as_ref() != Some(&cause) {
                report(last_cause.insert(cause));
            }
            if !self.sleep(pause) {
                return;
            }
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}
