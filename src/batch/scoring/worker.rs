//! Takes one task through its steps: reading, assessing, describing and writing.

use std::sync::Arc;

use super::assessing::assess;
use super::context::Context;
use super::describing::describe;
use super::photo::{Backdrop, Photo};
use super::reading::QueryInput;
use super::sources::Sources;
use crate::batch::input::files::InputFiles;
use crate::batch::row::{Row, RowStatus};
use crate::batch::settings::Background;
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::engine::scorer::Scorer;
use crate::error::{Error, Result};
use crate::files::seen::Seen;
use crate::io::{Image, memory};

/// How often a task starts again because one of its files has changed meanwhile.
const RETRIES: usize = 2;

/// What one thread needs to score.
pub struct Worker {
    engine: Engine,
    pub scorer: Scorer,
}

impl Worker {
    pub fn new(engine: &Engine) -> Worker {
        Worker { engine: engine.clone(), scorer: engine.scorer() }
    }

    /// The scorers of an engine with several threads take turns, so it gets only one.
    pub fn team(engine: &Engine, threads: usize) -> Vec<Worker> {
        Vec::from_iter((0..if engine.threads() > 1 { 1 } else { threads.max(1) }).map(|_| Worker::new(engine)))
    }

    pub fn prepare(&mut self, file: Arc<Seen>, inputs: &InputFiles, background: Background) -> Result<Photo> {
        Photo::prepare(&mut self.scorer, file, inputs, Backdrop::usual(background))
    }

    /// The task's row, which is an error row if anything fails. `frame` is its image if that comes from a video.
    pub fn score(&mut self, task: &Task, frame: Option<Result<Image>>, mut sources: Sources, context: &Context) -> Row {
        let mut measure = |sources: &Sources| memory::task(|| self.measure(task, frame.clone(), sources, context));
        let mut measured = measure(&sources);
        for _ in 0..RETRIES {
            if measured.is_err() && sources.has_changed() {
                sources = Sources::of(task, context.inputs);
                measured = measure(&sources);
            }
        }
        let (inputs, files) = sources.identity(task, context.shared);
        let row = measured.unwrap_or_else(|error| failure(task, &error, context));
        Row {
            query: spelled(&task.query),
            frame: task.frame.as_ref().map(|frame| frame.number),
            model: self.engine.model_name().into(),
            precision: self.engine.precision().map(|precision| precision.name().into()),
            viewpoint: task.viewpoint.clone(),
            rival_sides: task.rival_sides,
            output: spelled(&task.output),
            index: task.index,
            inputs,
            files,
            ..row
        }
    }

    /// The fields of the task's row that come from its pixels.
    fn measure(
        &mut self,
        task: &Task,
        frame: Option<Result<Image>>,
        sources: &Sources,
        context: &Context,
    ) -> Result<Row> {
        let input = QueryInput::read(task, frame, sources, context, &mut self.scorer)?;
        let in_query = |error: Error| error.within(&task.query);
        let assessed = assess(&mut self.scorer, &input).map_err(in_query)?;
        let row = describe(&mut self.scorer, task, &input, &assessed, context).map_err(in_query)?;
        if let Some(outputs) = context.outputs {
            if let Some(journal) = context.journal {
                journal.withdraw(task)?;
            }
            outputs.write(task, &input.image, &assessed.assessment)?;
            // Masks read the query's file and its downscaled copies again.
            if task.mask.is_some() {
                sources.check()?;
            }
        }
        Ok(row)
    }
}

fn failure(task: &Task, error: &Error, context: &Context) -> Row {
    let only_shared = if let [only] = context.references.shared_files()[..] { Some(&only.path) } else { None };
    let reference = task.reference.as_ref().or(only_shared).map(spelled);
    Row { reference, status: RowStatus::Error, error: Some(error.to_string()), ..Row::default() }
}
