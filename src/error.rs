//! The library's one error type.

use std::fmt;
use std::path::Path;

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

/// A failure: its kind, the file at fault if there is one, and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{cause}", .file.as_ref().map_or(String::new(), |file| format!("{}: ", file.display())))]
pub struct Error {
    kind: ErrorKind,
    file: Option<Box<Path>>,
    cause: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Error { kind, file: None, cause: format!("{cause:#}") }
    }

    /// Names the file at fault, unless one is named already.
    pub(crate) fn in_file(mut self, file: &Path) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }

    /// Appends what the user can do about it.
    pub(crate) fn advise(mut self, advice: impl fmt::Display) -> Self {
        self.cause = format!("{}; {advice}", self.cause);
        self
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file at fault, if there is one.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

/// Returns an error of the given kind with a formatted cause.
macro_rules! fail {
    ($kind:ident, $($cause:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($cause)+)))
    };
}
pub(crate) use fail;

/// Turns another library's error into ours.
pub(crate) trait OrKind<T> {
    fn or_kind(self, kind: ErrorKind) -> Result<T>;
}

impl<T, E: fmt::Display> OrKind<T> for Result<T, E> {
    fn or_kind(self, kind: ErrorKind) -> Result<T> {
        self.map_err(|cause| Error::new(kind, cause))
    }
}
