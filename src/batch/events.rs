//! What a run tells its caller, and how the caller stops it.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::job::Products;
use super::row::Row;
use super::summary::Summary;
use crate::error::Error;

/// Something that happened in a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A final row. Rows come in input order, so the candidates of a viewpoint wait until they can be ranked.
    Row(&'a Row),
    /// Comes after each image, and ten times a second while images are worked on.
    Progress(Progress),
    /// Something is amiss, but no input was lost to it.
    Warning(&'a Error),
    /// A reference, a view of the data set, or a product could not be used or made. The run goes on without it.
    LeftOut(&'a Error),
    /// All rows are final. The report and the data set are still to be made.
    Scored(&'a Summary),
    /// Says that a report or a data set was written, in words for a person.
    Note(&'a str),
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What the run is doing. The counts start again in each phase.
    pub phase: Phase,
    /// The images that are done.
    pub done: usize,
    /// All images of this phase.
    pub total: usize,
    /// Of those done, the rows that an earlier run had finished. They say nothing of the time left.
    pub reused: usize,
    /// The share done of the next image, from 0 to 1, where one image is scored at a time.
    pub(crate) partial: f32,
}

/// A part of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Preparing the references that all queries share.
    References,
    /// Scoring the queries.
    Scoring,
    /// Making the report's pictures.
    Report,
    /// Writing the data set's images and masks.
    Export,
    /// Before a merge, comparing the files with those that were scored.
    Check,
    /// Holding a splat against its photos, which takes several rounds.
    Audit,
    /// Drawing a splat's views.
    Drawing,
    /// Carrying their merit back to the Gaussians.
    Tracing,
}

impl Phase {
    /// The variant's name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Phase::References => "references",
            Phase::Scoring => "scoring",
            Phase::Report => "report",
            Phase::Export => "export",
            Phase::Check => "check",
            Phase::Audit => "audit",
            Phase::Drawing => "drawing",
            Phase::Tracing => "tracing",
        }
    }
}

impl Progress {
    pub(super) fn new(phase: Phase, done: usize, total: usize) -> Progress {
        Progress { phase, done, total, reused: 0, partial: 0.0 }
    }
}

/// Why a run ends early.
#[derive(Debug)]
pub enum Halt {
    Stopped,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

/// The caller's callback, and the counts of what it was told.
pub struct Listener<'a> {
    callback: &'a mut dyn FnMut(Event) -> ControlFlow<()>,
    pub summary: Summary,
    /// The files that were left out.
    pub left_out: Vec<PathBuf>,
}

fn proceed(flow: ControlFlow<()>) -> Result<(), Halt> {
    if flow.is_break() { Err(Halt::Stopped) } else { Ok(()) }
}

impl<'a> Listener<'a> {
    pub fn new(callback: &'a mut dyn FnMut(Event) -> ControlFlow<()>, products: &Products) -> Self {
        Listener { callback, summary: Summary::new(products), left_out: vec![] }
    }

    pub fn emit(&mut self, event: Event) -> Result<(), Halt> {
        match event {
            Event::Row(row) => self.summary.add(row),
            Event::LeftOut(error) => {
                self.summary.left_out += 1;
                self.left_out.extend(error.file().map(Into::into));
            }
            _ => {}
        }
        proceed((self.callback)(event))
    }

    pub fn warn(&mut self, warning: Error) -> Result<(), Halt> {
        self.emit(Event::Warning(&warning))
    }

    pub fn note(&mut self, note: impl Display) -> Result<(), Halt> {
        self.emit(Event::Note(&note.to_string()))
    }

    pub fn scored(&mut self) -> Result<(), Halt> {
        proceed((self.callback)(Event::Scored(&self.summary)))
    }

    /// What the caller gets back from a run that ended so.
    pub fn conclude(mut self, ending: Result<(), Halt>) -> Result<Summary, Error> {
        match ending {
            Ok(()) => {}
            Err(Halt::Stopped) => self.summary.stopped = true,
            Err(Halt::Failed(error)) => return Err(error),
        }
        Ok(self.summary)
    }
}
