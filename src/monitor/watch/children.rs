//! Child processes that can be killed with all that they started.

use std::io;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use shared_child::SharedChild;

/// A place for one child at a time, which leads a process group of its own. Clones share it.
#[derive(Clone, Default)]
pub struct ChildSlot(Arc<Mutex<Occupant>>);

#[derive(Default)]
struct Occupant {
    child: Option<Arc<SharedChild>>,
    closed: bool,
}

impl ChildSlot {
    /// A slot that is closed refuses with [`io::ErrorKind::Interrupted`].
    pub fn spawn(&self, command: &mut Command) -> io::Result<Arc<SharedChild>> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let mut occupant = self.0.lock();
        if occupant.closed {
            return Err(io::Error::new(io::ErrorKind::Interrupted, "priqa is stopping"));
        }
        Ok(occupant.child.insert(SharedChild::spawn(command)?.into()).clone())
    }

    /// Lets go of a child that has ended. What it left running in the background stays.
    pub fn release(&self) {
        self.0.lock().child = None;
    }

    /// Kills the child and its group.
    pub fn kill(&self) {
        let Some(child) = self.0.lock().child.take() else { return };
        #[cfg(unix)]
        if let Some(group) = rustix::process::Pid::from_raw(child.id().cast_signed()) {
            rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
        }
        child.kill().ok();
        child.wait().ok();
    }

    /// Kills the child, and refuses any other.
    pub fn close(&self) {
        self.0.lock().closed = true;
        self.kill();
    }
}
