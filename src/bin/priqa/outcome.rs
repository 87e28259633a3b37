//! Exit codes.

use priqa::ErrorKind;

use super::console;

/// How a command ended.
pub enum Outcome {
    Success = 0,
    GateFailed = 1,
    Usage = 2,
    BadInput = 3,
}

/// Options that do not fit together, in a way that the parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

impl Outcome {
    /// Prints the error that ended a command, unless it is a closed pipe.
    pub fn of_error(error: &anyhow::Error) -> Outcome {
        if console::is_closed_pipe(error) {
            return Outcome::Success;
        }
        console::note(format_args!("error: {}", console::describe(error.as_ref())));
        match error.downcast_ref::<priqa::Error>().map(priqa::Error::kind) {
            Some(ErrorKind::Usage) => Outcome::Usage,
            _ if error.is::<Misuse>() => Outcome::Usage,
            _ => Outcome::BadInput,
        }
    }
}
