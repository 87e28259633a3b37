//! The signals that end a command. Child processes lead groups of their own, so a terminal's signals do not reach them.

use parking_lot::Mutex;
#[cfg(unix)]
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

type CleanUp = Box<dyn FnOnce() + Send>;

/// What to do first, and the exit code.
static ENDING: Mutex<Option<(CleanUp, Option<i32>)>> = Mutex::new(None);

#[cfg(unix)]
static LISTENER: std::sync::OnceLock<signal_hook::iterator::Handle> = std::sync::OnceLock::new();

/// Has a signal call `stop`, on another thread. The process then ends with `code`, or else by the signal. SIGTERM and
/// SIGINT do so even where they were ignored, as SIGINT is in a script's background job.
pub fn on_termination(code: Option<i32>, stop: impl FnOnce() + Send + 'static) {
    *ENDING.lock() = Some((Box::new(stop), code));
    #[cfg(unix)]
    for signal in [SIGTERM, SIGINT] {
        LISTENER.get().map(|listener| listener.add_signal(signal));
    }
}

/// The signals that the process was told to ignore, as by `nohup`, a bit for each. Only Linux tells without unsafe code.
#[cfg(unix)]
fn ignored() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
}

/// From now on, SIGTERM, SIGINT and SIGHUP remove the temporary files before they end the process.
#[cfg(unix)]
pub fn listen() -> std::io::Result<()> {
    let ignored = ignored().unwrap_or(1 << (SIGHUP - 1));
    let heeded = [SIGTERM, SIGINT, SIGHUP, SIGXFSZ].into_iter().filter(|signal| ignored & 1 << (signal - 1) == 0);
    // The handlers come only once there is a thread to act on them.
    let mut signals = signal_hook::iterator::Signals::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        // With SIGXFSZ caught, a write past `ulimit -f` fails as any other does.
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else { return };
        let ending = ENDING.lock().take();
        let code = ending.and_then(|(stop, code)| {
            stop();
            code
        });
        priqa::remove_temporary_files();
        // A container's first process cannot end by a signal of its own.
        match code.or((std::process::id() == 1).then_some(128 + signal)) {
            Some(code) => std::process::exit(code),
            None => signal_hook::low_level::emulate_default_handler(signal).unwrap_or_default(),
        }
    })?;
    let listener = LISTENER.get_or_init(|| handle);
    heeded.into_iter().try_for_each(|signal| listener.add_signal(signal))
}

#[cfg(not(unix))]
pub fn listen() -> std::io::Result<()> {
    Ok(())
}
