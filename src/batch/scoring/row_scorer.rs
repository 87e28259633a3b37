//! Rows one at a time, for callers that hand out the work themselves.

use std::fmt;
use std::path::Path;

use super::context::Context;
use super::references::ReferenceCache;
use super::sources::Sources;
use super::worker::Worker;
use crate::batch::identity;
use crate::batch::input::files::InputFiles;
use crate::batch::names::{Namer, confined};
use crate::batch::row::Row;
use crate::batch::settings::{Settings, require};
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::error::Result;
use crate::files::seen::Seen;

/// Makes the rows of single queries, and writes no file. Make one for each thread.
///
/// It keeps the 32 references that it used last prepared, until their files change.
pub struct RowScorer {
    worker: Worker,
    settings: Settings,
    inputs: InputFiles,
    references: ReferenceCache,
    shared: identity::SharedInputs,
}

impl RowScorer {
    /// Prepares the settings' references, if there are any; one that cannot be read is an error. So are the settings
    /// that ask for files: `npy`, `masks`, `keep`, `keep_above` and `soft`.
    pub fn new(engine: &Engine, settings: Settings) -> Result<RowScorer> {
        let settings = settings.with_defaults(false);
        settings.check()?;
        require(settings.masks.is_none() && !settings.npy, "single rows have no files, so leave out masks and `npy`")?;
        let (mut worker, mut inputs) = (Worker::new(engine), InputFiles::new(&settings, &[], &[])?);
        // It may outlive the files.
        inputs.defers_references = false;
        let shared = inputs
            .references
            .iter()
            .map(|file| worker.prepare(Seen::image(file).into(), &inputs, settings.background))
            .collect::<Result<_>>()?;
        let references = ReferenceCache::new(shared)?;
        let shared = identity::SharedInputs::new(&references.with_cameras(inputs.cameras.as_ref()));
        Ok(RowScorer { worker, settings, inputs, references, shared })
    }

    /// The row that a job of this one query would give: against `reference`, or else against the settings' references.
    /// Whatever fails gives an error row. The query's depth or ignore mask is found by its file name.
    pub fn score(&mut self, query: &Path, reference: Option<&Path>) -> Row {
        let RowScorer { worker, settings, inputs, references, shared } = self;
        let mut task = Task { reference: reference.map(Into::into), ..Task::of_file(query) };
        task.output = Namer::default().stem(&confined(&task.relative), &[""]);
        let context = Context { settings, inputs, references, shared, outputs: None, journal: None };
        worker.score(&task, None, Sources::of(&task, inputs), &context)
    }
}

impl fmt::Debug for RowScorer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "RowScorer({:?})", self.settings)
    }
}
