//! The library's one error type.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

/// The result of any fallible call in this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is out of range, or the caller's arguments do not fit together.
    Usage,
    /// An image or another input cannot be used.
    Input,
    /// A model or a checkpoint is unreadable, damaged, of another kind or of a newer format.
    Model,
    /// The model is not on this machine and may not be downloaded.
    ModelMissing,
    /// The download failed.
    Download,
    /// A graph cannot be loaded or run.
    Graph,
    /// A file or folder cannot be written.
    Output,
}

/// A failure: its kind, the file at fault if there is one, the cause, and what can be done about it.
///
/// The message is complete. [`source`](std::error::Error::source) gives the underlying error, such as a
/// [`std::io::Error`], for a program to inspect.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    file: Option<Box<Path>>,
    cause: String,
    advice: Option<String>,
    /// The wrapper keeps `Error` unwind-safe, which holds because a source is never changed.
    source: Option<Arc<AssertUnwindSafe<BoxedError>>>,
}

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Error { kind, file: None, cause: format!("{cause:#}"), advice: None, source: None }
    }

    /// An error whose fault lies with `file`.
    pub(crate) fn at(kind: ErrorKind, file: &Path, cause: impl fmt::Display) -> Self {
        Error::new(kind, cause).in_file(file)
    }

    /// Keeps the underlying error, which the cause already describes.
    pub(crate) fn with_source(self, source: impl Into<BoxedError>) -> Self {
        Error { source: Some(Arc::new(AssertUnwindSafe(source.into()))), ..self }
    }

    /// Puts `context` before the cause.
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        Error { cause: format!("{context}: {}", self.cause), ..self }
    }

    /// Names the file that was being worked on. A file that was named before becomes part of the cause.
    pub(crate) fn within(mut self, file: &Path) -> Self {
        match self.file.replace(file.into()) {
            Some(inner) => self.context(inner.display()),
            None => self,
        }
    }

    /// Names the file at fault, unless one is named already.
    pub(crate) fn in_file(mut self, file: &Path) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }

    /// Appends what the user can do about it. See [`Self::advice`] for how to name a setting.
    pub(crate) fn advise(self, advice: impl fmt::Display) -> Self {
        let earlier = self.advice.map_or(String::new(), |earlier| earlier + "; ");
        Error { advice: Some(format!("{earlier}{advice}")), ..self }
    }

    pub(crate) fn advise_if_any(self, advice: Option<impl fmt::Display>) -> Self {
        match advice {
            Some(advice) => self.advise(advice),
            None => self,
        }
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file at fault, if there is one.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// What can be done about it; the message ends with this. A lone word in backticks, such as `` `stride` ``, is the
    /// name of a setting, which a program may replace with that of its own option.
    pub(crate) fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}: ", file.display())?;
        }
        f.write_str(&self.cause)?;
        match &self.advice {
            Some(advice) => write!(f, "; {advice}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.source.as_ref()?.0)
    }
}

/// Returns an error of the given kind with a formatted cause.
macro_rules! fail {
    ($kind:ident, $($cause:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($cause)+)))
    };
}
pub(crate) use fail;

/// Turns another library's error into ours, with that error as its source.
pub(crate) trait OrKind<T>: Sized {
    fn or_kind(self, kind: ErrorKind) -> Result<T>;

    /// Also names the file at fault.
    fn or_kind_at(self, kind: ErrorKind, file: &Path) -> Result<T> {
        self.or_kind(kind).map_err(|error| error.in_file(file))
    }
}

impl<T, E: fmt::Display + Into<BoxedError>> OrKind<T> for Result<T, E> {
    fn or_kind(self, kind: ErrorKind) -> Result<T> {
        self.map_err(|cause| Error::new(kind, &cause).with_source(cause))
    }
}

thread_local! {
    /// Whether this thread is inside [`catch_panic`].
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Calls code that panics on some bad data, and returns a panic's message for the caller to make an error of.
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    let outer = CATCHING.replace(true);
    let result = catch_unwind(AssertUnwindSafe(call));
    CATCHING.set(outer);
    result.map_err(|panic| panic_message(&*panic).into())
}

pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("no reason given")
}

/// Keeps the process from printing the panics that [`catch_panic`] catches. All others are printed as before.
#[cfg(feature = "cli")]
pub(crate) fn silence_caught_panics() {
    static INSTALL: std::sync::Once = std::sync::Once::new();
    INSTALL.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !CATCHING.get() {
                print(panic);
            }
        }));
    });
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use std::process::Command;

    use priqa_kernels::raster::{Lattice, Raster};

    use super::*;

    const IS_CHILD: &str = "PRIQA_TEST_PANICS";

    /// The hook belongs to the process, so the test runs itself again as a child.
    #[test]
    fn a_panic_is_printed_wherever_it_comes_from_unless_it_becomes_an_error() {
        if std::env::var_os(IS_CHILD).is_some() {
            silence_caught_panics();
            assert_eq!(catch_panic(|| panic!("bad data")), Err::<(), _>("bad data".into()));
            Raster::new(Lattice::new(2, 2), []);
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.args(["a_panic_is_printed", "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains("raster.rs") && !stderr.contains("bad data"), "{stderr}");
    }
}
