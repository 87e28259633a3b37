//! Child processes that can be killed with all that they started.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A panic elsewhere must not stop the other cameras, so a poisoned lock is used as it is.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A place for one child at a time, which leads a process group of its own. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct ChildSlot(Arc<Mutex<Occupant>>);

#[derive(Debug, Default)]
struct Occupant {
    child: Option<Child>,
    closed: bool,
}

impl ChildSlot {
    /// Starts `command`, and lets `take` have its pipes.
    pub fn spawn<T>(&self, command: &mut Command, take: impl FnOnce(&mut Child) -> T) -> io::Result<T> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let mut occupant = locked(&self.0);
        if occupant.closed {
            return Err(io::Error::other("priqa is stopping"));
        }
        Ok(take(occupant.child.insert(command.spawn()?)))
    }

    /// The child's status if it ends within `limit`. What it left running in the background stays.
    pub fn wait(&self, limit: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            let status = locked(&self.0).child.as_mut()?.try_wait().ok()?;
            if status.is_some() || start.elapsed() >= limit {
                return status;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Lets go of a child that has ended. Its number may then become another's.
    pub fn release(&self) {
        locked(&self.0).child = None;
    }

    /// Kills the child and its group.
    pub fn kill(&self) {
        let Some(mut child) = locked(&self.0).child.take() else { return };
        #[cfg(unix)]
        rustix::process::kill_process_group(rustix::process::Pid::from_child(&child), rustix::process::Signal::KILL)
            .ok();
        child.kill().ok();
        child.wait().ok();
    }

    /// Kills the child, and refuses any other.
    pub fn close(&self) {
        locked(&self.0).closed = true;
        self.kill();
    }
}
