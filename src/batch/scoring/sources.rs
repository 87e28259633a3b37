//! What one row is made from.

use std::sync::Arc;

use crate::batch::identity;
use crate::batch::input::files::{InputFiles, TaskFiles};
use crate::batch::row::InputFile;
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::error::Result;
use crate::files::seen::Seen;

/// A task's files, and what each held before it was read.
pub struct Sources {
    pub files: TaskFiles,
    /// The query or its video, then any reference of its own, the rest, and that reference's masks.
    seen: Vec<Arc<Seen>>,
}

impl Sources {
    pub fn of(task: &Task, inputs: &InputFiles) -> Sources {
        let files = inputs.of(task);
        Sources { seen: files.look(task), files }
    }

    /// A row's `inputs` and `files`.
    pub fn identity(&self, task: &Task, shared: &identity::SharedInputs) -> (String, Vec<InputFile>) {
        let files = Vec::from_iter(self.seen.iter().map(|seen| InputFile::from(&**seen)));
        (shared.inputs(&spelled(&task.query), task.viewpoint.as_deref(), &files), files)
    }

    /// The task's own reference and then its masks, or nothing.
    pub fn reference(&self) -> Vec<&Arc<Seen>> {
        let masks = &self.seen[self.seen.len() - self.files.reference_masks.len()..];
        self.files.reference.iter().map(|_| &self.seen[1]).chain(masks).collect()
    }

    pub fn has_changed(&self) -> bool {
        self.seen.iter().any(|seen| seen.has_changed())
    }

    pub fn check(&self) -> Result<()> {
        self.seen.iter().try_for_each(|seen| seen.check())
    }
}
