//! The progress bar, which is drawn only on a terminal.

use std::fmt::Write;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState};
use priqa::batch::{Phase, Progress};

use crate::bin::priqa::console;

/// Steps of the bar in one image.
const STEPS: u64 = 100;
/// How often a slow image's progress is logged where there is no terminal to draw a bar on.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The bar of one phase. It is cleared when dropped.
pub struct PhaseBar {
    pub phase: Phase,
    pub bar: ProgressBar,
    reused: usize,
    pub done: usize,
    /// When the current image was begun, or its progress last logged.
    since: Instant,
}

fn count_and_rate(state: &ProgressState, out: &mut dyn Write) {
    let (done, all) = (state.pos() / STEPS, state.len().unwrap_or(0) / STEPS);
    let rate = state.per_sec() / STEPS as f64;
    if rate > 0.0 && rate < 0.5 {
        write!(out, "{done}/{all}, {:.0} s an image", rate.recip()).ok();
    } else {
        write!(out, "{done}/{all}, {:.1} images/s", if rate.is_finite() { rate } else { 0.0 }).ok();
    }
}

impl PhaseBar {
    pub fn new(Progress { phase, total, .. }: Progress) -> PhaseBar {
        let bar = console::progress_bar(total as u64 * STEPS, "{prefix} [{wide_bar}] {images}, {eta} left");
        bar.set_style(bar.style().with_key("images", count_and_rate));
        PhaseBar { phase, bar: bar.with_prefix(phase.name()), reused: 0, done: 0, since: Instant::now() }
    }

    pub fn update(&mut self, Progress { done, total, reused, partial, .. }: Progress) {
        let percent = ((STEPS as f32 * partial) as u64).min(STEPS - 1);
        self.bar.set_position(self.bar.position().max(STEPS * done as u64 + percent));
        if std::mem::replace(&mut self.reused, reused) != reused {
            self.bar.reset_eta();
        }
        if std::mem::replace(&mut self.done, done) != done {
            self.since = Instant::now();
        } else if self.since.elapsed() > LOG_INTERVAL && !std::io::stderr().is_terminal() {
            console::note(format_args!("{}, image {} of {total}: {percent}%", self.phase.name(), done + 1));
            self.since = Instant::now();
        }
    }
}
