//! Codes, each thread's last message, and the guard that keeps panics from reaching C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use priqa::ErrorKind;

/// `PRIQA_OK`, or a `PRIQA_ERROR_` constant. Later versions may add errors.
pub type PriqaCode = i32;
/// The call succeeded.
pub const PRIQA_OK: PriqaCode = 0;
/// A null pointer, an unknown constant, a setting out of range, or arguments that do not fit together.
pub const PRIQA_ERROR_USAGE: PriqaCode = 1;
/// An image, a camera, depth, a mask or a box cannot be used.
pub const PRIQA_ERROR_INPUT: PriqaCode = 2;
/// The model is missing, unreadable, damaged or of a newer format.
pub const PRIQA_ERROR_MODEL: PriqaCode = 3;
/// A network cannot be loaded or run.
pub const PRIQA_ERROR_GRAPH: PriqaCode = 4;
/// A bug in priqa. Free the handles that the call could change.
pub const PRIQA_ERROR_INTERNAL: PriqaCode = 5;

pub(crate) struct Failure {
    code: PriqaCode,
    message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn usage(message: String) -> Failure {
        Failure { code: PRIQA_ERROR_USAGE, message }
    }

    pub(crate) fn unknown(what: &str, value: u32) -> Failure {
        Failure::usage(format!("the {what} {value} is unknown"))
    }

    /// The library has a variant that this interface has no constant for.
    pub(crate) fn untranslated(variant: &str) -> Failure {
        Failure { code: PRIQA_ERROR_INTERNAL, message: format!("{variant} has no constant in C") }
    }
}

impl From<priqa::Error> for Failure {
    fn from(error: priqa::Error) -> Failure {
        let code = match error.kind() {
            ErrorKind::Usage => PRIQA_ERROR_USAGE,
            ErrorKind::Input => PRIQA_ERROR_INPUT,
            ErrorKind::Model | ErrorKind::ModelMissing | ErrorKind::Download => PRIQA_ERROR_MODEL,
            ErrorKind::Graph => PRIQA_ERROR_GRAPH,
            _ => PRIQA_ERROR_INTERNAL,
        };
        Failure { code, message: error.to_string() }
    }
}

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function, and turns its failure or its panic into a code and a message.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> PriqaCode {
    let Failure { code, message } = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return PRIQA_OK,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Failure { code: PRIQA_ERROR_INTERNAL, message: format!("internal error: {}", text.unwrap_or("a panic")) }
        }
    };
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // The storage is gone while the thread exits, and the caller then gets only the code.
    let _ = LAST_MESSAGE.try_with(|last| last.replace(message));
    code
}

/// Drops a handle inside the guard.
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

/// The message of the calling thread's last failure, in UTF-8, or "" if it has had none.
/// The library owns the text, which is valid until this thread's next failure or its end.
#[no_mangle]
pub extern "C" fn priqa_last_error() -> *const c_char {
    LAST_MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(b"\0".as_ptr().cast())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        let index = std::hint::black_box(7);
        assert_eq!(guard(|| panic!("a\0b")), PRIQA_ERROR_INTERNAL);
        assert_eq!(LAST_MESSAGE.take().to_str(), Ok("internal error: a\\0b"));
        assert_eq!(guard(|| panic!("index {index}")), PRIQA_ERROR_INTERNAL);
        assert_eq!(LAST_MESSAGE.take().to_str(), Ok("internal error: index 7"));
    }
}
