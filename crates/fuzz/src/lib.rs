//! libFuzzer's entry point. `FUZZ_TARGET` names the parser, and `FUZZ_FOLDER` is where its files are written.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use priqa::fuzzing::Target;

static CHOICE: LazyLock<(&Target, PathBuf)> = LazyLock::new(|| {
    let target = env::var("FUZZ_TARGET").ok().and_then(|name| Target::named(&name));
    (target.expect("FUZZ_TARGET names a target"), env::var_os("FUZZ_FOLDER").expect("FUZZ_FOLDER is set").into())
});

/// A panic cannot leave this function, so it aborts, and libFuzzer keeps the input.
///
/// # Safety
///
/// `data` points to `len` bytes.
// SAFETY: nothing else in the program has this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, len: usize) -> i32 {
    // SAFETY: libFuzzer passes a buffer of its own, which is never null and outlives the call.
    CHOICE.0.accepts(unsafe { std::slice::from_raw_parts(data, len) }, &CHOICE.1);
    0
}
