//! An engine's completion network: where it comes from, and how it is fed.

use std::path::PathBuf;

use super::inputs::{self, Evidence};
use crate::error::{Error, ErrorKind, Result};
use crate::pixels::map::Map;
use crate::runtime::model::Model;
use crate::runtime::model::checkpoint::Checkpoint;
use crate::runtime::network::Parsed;
use crate::runtime::network::observer::Observer;
use crate::stages::completion::{Completion, encoding_name};
use crate::stages::preprocess::INPUT_NAMES;

/// The side at which a model's own network gets any published inputs that it declares.
const MODEL_SIZE: usize = 64;

pub struct Completer {
    completion: Completion,
    name: String,
    /// The side of the published inputs.
    size: usize,
    /// A checkpoint's file, which its errors name.
    file: Option<PathBuf>,
    pub minmax: bool,
}

impl Completer {
    pub fn of_model(model: &Model, minmax: bool) -> Result<Completer> {
        let graph = model.completion_graph().and_then(Parsed::from_model);
        let completion = graph.and_then(|graph| Completion::new(graph, None, inputs::offered(MODEL_SIZE, true)));
        let blame = |error| model.blame(error).advise("if a newer priqa packed it, pack it again with this one");
        let completion = completion.map_err(blame)?;
        Ok(Completer { completion, name: model.name().into(), size: MODEL_SIZE, file: None, minmax })
    }

    pub fn of_checkpoint(checkpoint: &Checkpoint, with_backbone: bool, minmax: bool) -> Result<Completer> {
        checkpoint.check()?;
        let Checkpoint { path, size } = checkpoint.clone();
        let loaded = checkpoint.load(encoding_name).map_err(|error| error.in_file(&path))?;
        let completion = Completion::new(loaded.graph, loaded.encoder, inputs::offered(size, with_backbone));
        let completion = completion.map_err(|error| error.in_file(&path))?;
        Ok(Completer { completion, name: loaded.name, size, file: Some(path), minmax })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The side of the published inputs, if the network takes any.
    pub fn published_size(&self) -> Option<usize> {
        self.completion.inputs().any(|name| INPUT_NAMES.contains(&name)).then_some(self.size)
    }

    pub fn run(&self, evidence: &Evidence, observer: &mut Observer) -> Result<Map> {
        let blame = |error: Error| self.file.iter().fold(error, |error, path| error.in_file(path));
        let names: Vec<_> = self.completion.inputs().collect();
        let inputs = evidence.values(&names, self.size)?;
        let map = self.completion.run(evidence.reference.id, inputs, observer).map_err(blame)?;
        // Stretching gives a meaning to values that are not finite.
        if !self.minmax && !map.values().iter().all(|value| value.is_finite()) {
            return Err(blame(Error::new(ErrorKind::Graph, "the network's output is not finite for this query")));
        }
        Ok(map)
    }

    /// Stretches a query's final map, if that was asked for.
    pub fn finish(&self, mut map: Map) -> Map {
        if self.minmax {
            map.stretch();
        }
        map
    }
}
