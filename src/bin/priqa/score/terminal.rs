//! Turns a run's events into text, and its summary into an exit code.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::{Context, Result};
use priqa::batch::{Event, Row, Summary};

use super::printer::{Format, Printer};
use super::progress::PhaseBar;
use crate::bin::priqa::console::{PATIENCE, describe, is_closed_pipe, note, with_flags};
use crate::bin::priqa::outcome::Outcome;

pub struct Terminal {
    /// Without one, only the errors and warnings of rows are shown.
    printer: Option<Printer>,
    quiet: bool,
    bar: Option<PhaseBar>,
    /// When the reader of stdout left, until that is mentioned. The run goes on, for its files and its exit code.
    closed_at: Option<Instant>,
    /// Why stdout took no more rows, unless it was a closed pipe.
    failure: Option<anyhow::Error>,
}

impl Terminal {
    pub fn new(format: Option<Format>, quiet: bool) -> Terminal {
        Terminal { printer: format.map(Printer::new), quiet, bar: None, closed_at: None, failure: None }
    }

    pub fn show(&mut self, event: Event) -> ControlFlow<()> {
        // Only rows come in the middle of a phase.
        self.bar.take_if(|bar| match event {
            Event::Progress(progress) => progress.phase != bar.phase || progress.done < bar.done,
            event => !matches!(event, Event::Row(_)),
        });
        match event {
            Event::Row(row) => return self.print(row),
            Event::Progress(progress) if !self.quiet => {
                self.bar.get_or_insert_with(|| PhaseBar::new(progress)).update(progress)
            }
            Event::Note(text) if !self.quiet => note(text),
            Event::Warning(warning) => note(format_args!("warning: {}", describe(warning))),
            Event::LeftOut(error) => note(format_args!("error: {}", describe(error))),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// Takes the progress bar away.
    pub fn clear(&mut self) {
        self.bar = None;
    }

    fn print(&mut self, row: &Row) -> ControlFlow<()> {
        let mut print = || {
            if let Some(error) = &row.error {
                note(format_args!("error: {}", with_flags(error)));
            }
            if let Some(warning) = &row.warning {
                note(format_args!("warning: {}", with_flags(warning)));
            }
            self.printer.iter_mut().try_for_each(|printer| printer.print(row)).context("cannot write to stdout")
        };
        match self.bar.as_ref().map(|shown| shown.bar.suspend(&mut print)).unwrap_or_else(print) {
            Err(error) if is_closed_pipe(&error) => {
                (self.printer, self.closed_at, self.quiet) = (None, (!self.quiet).then(Instant::now), true)
            }
            printed => self.failure = printed.err(),
        }
        if self.closed_at.take_if(|time| time.elapsed() > PATIENCE).is_some() {
            note("stdout is closed; the rest is still scored, for the files and the exit code");
        }
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn outcome(self, summary: &Summary) -> Result<Outcome> {
        match self.failure {
            Some(error) => Err(error),
            None if summary.errors + summary.left_out > 0 => Ok(Outcome::BadInput),
            None if summary.below_gate > 0 => Ok(Outcome::GateFailed),
            None => Ok(Outcome::Success),
        }
    }
}
