//! SIGTERM and SIGINT. Child processes lead groups of their own, so a terminal's signals do not reach them.

/// Calls `stop` on another thread when such a signal comes. The process then ends with `code`, or else by the signal.
#[cfg(unix)]
pub fn on_termination(code: Option<i32>, stop: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        stop();
        match code {
            Some(code) => std::process::exit(code),
            None => signal_hook::low_level::emulate_default_handler(signal).unwrap_or_default(),
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub fn on_termination(_: Option<i32>, _: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    Ok(())
}
