//! Calls into the library: without the GIL, never during a fork, and with every failure as `priqa.Error`.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::time::Duration;

use priqa::ErrorKind;
use pyo3::prelude::*;

/// How often a thread that waits lets Python's signal handlers run.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Calls hold it for reading and a fork for writing, so no child inherits a lock of the library's that is held.
static FORK_LOCK: RwLock<()> = RwLock::new(());

/// How many calls of [`with_callbacks`] are running, and in which process.
static UNLOCKED_CALLS: AtomicUsize = AtomicUsize::new(0);
static THEIR_PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static FORKING: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) };
}

/// A `priqa.Error` that is still to be raised.
pub struct Failure {
    kind: &'static str,
    message: String,
    file: Option<PathBuf>,
}

impl Failure {
    pub fn input(message: String) -> Failure {
        Failure { kind: "input", message, file: None }
    }

    pub fn usage(message: String) -> Failure {
        Failure { kind: "usage", message, file: None }
    }

    fn internal(cause: impl std::fmt::Display) -> Failure {
        Failure { kind: "internal", message: format!("internal error: {cause}"), file: None }
    }
}

impl From<priqa::Error> for Failure {
    fn from(error: priqa::Error) -> Failure {
        let kind = match error.kind() {
            ErrorKind::Usage => "usage",
            ErrorKind::Input => "input",
            ErrorKind::Model => "model",
            ErrorKind::ModelMissing => "model_missing",
            ErrorKind::Download => "download",
            ErrorKind::Graph => "graph",
            ErrorKind::Output => "output",
            _ => "internal",
        };
        Failure { kind, message: error.to_string(), file: error.file().map(PathBuf::from) }
    }
}

impl From<Failure> for PyErr {
    fn from(Failure { kind, message, file }: Failure) -> PyErr {
        let file = file.map(PathBuf::into_os_string);
        Python::attach(|py| {
            let error =
                py.import("priqa._error").and_then(|module| module.call_method1("Error", (message, kind, file)));
            error.map_or_else(|other| other, PyErr::from_value)
        })
    }
}

/// Turns a panic of `work` into a failure.
pub fn caught<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure::internal(text.unwrap_or("a panic")))
    })
}

/// Runs `work` on this thread while other Python threads go on.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Failure> + Send) -> PyResult<T> {
    Ok(py.detach(|| {
        let _no_fork = FORK_LOCK.read().unwrap_or_else(PoisonError::into_inner);
        refuse_if_forked_unsafely()?;
        caught(work)
    })?)
}

/// Runs `work`, which is long and calls back into Python. A fork cannot wait for it, so its child must refuse all work.
pub fn with_callbacks<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Failure> + Send) -> PyResult<T> {
    refuse_if_forked_unsafely()?;
    THEIR_PROCESS.store(std::process::id(), SeqCst);
    UNLOCKED_CALLS.fetch_add(1, SeqCst);
    let result = py.detach(|| caught(work));
    UNLOCKED_CALLS.fetch_sub(1, SeqCst);
    Ok(result?)
}

fn refuse_if_forked_unsafely() -> Result<(), Failure> {
    if UNLOCKED_CALLS.load(SeqCst) > 0 && THEIR_PROCESS.load(SeqCst) != std::process::id() {
        let cause = "this process was forked while priqa was scoring files; fork before or after that, or use spawn";
        return Err(Failure::usage(cause.into()));
    }
    Ok(())
}

/// Runs `work`, which has no way to stop and shares no lock, on a thread of its own. Ctrl-C leaves it behind.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(caught(work)))).map_err(Failure::internal)?;
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(result) => return Ok(result?),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(gone) => return Err(Failure::internal(gone).into()),
        }
    }
}

/// Waits for the calls of other threads to end, and holds back new ones until [`after_fork`].
#[pyfunction]
pub fn before_fork(py: Python) {
    py.detach(|| FORKING.set(Some(FORK_LOCK.write().unwrap_or_else(PoisonError::into_inner))));
}

/// Lets calls go on, in the parent or in the child.
#[pyfunction]
pub fn after_fork() {
    FORKING.take();
}
