//! The facade: builds the stages and wires them together.

mod assessment;
mod disagreement;
mod findings;
mod inputs;
mod merge;
mod references;
mod reprojection;
mod scorer;
mod search;
mod shortlist;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::assessment::{Assessment, Status};
pub(crate) use self::findings::Findings;
pub use self::references::References;
pub use self::scorer::{Query, Scorer};
use crate::error::{Result, fail};
use crate::runtime::model::checkpoint::Checkpoint;
use crate::runtime::model::{Model, Precision};
use crate::runtime::network::Parsed;
use crate::runtime::network::threads::{MAX_THREADS, Threads, join};
use crate::stages::backbone::Backbone;
use crate::stages::completion::{Completion, encoding_name};
use crate::stages::preprocess::INPUT_NAMES;

/// Loading has no work for more.
const MAX_LOADERS: usize = 8;
/// The side at which the model's own network gets any published inputs that it declares.
const OWN_SIZE: usize = 64;

/// The loaded networks and their threads. It never changes; clones share everything.
#[derive(Clone)]
pub struct Engine(Arc<Stages>);

struct Stages {
    threads: Threads,
    backbone: Option<(Backbone, Precision)>,
    completion: Completion,
    checkpoint: Option<PathBuf>,
    /// The side of the published inputs, if the completion graph takes any.
    published_size: Option<usize>,
    minmax: bool,
    name: String,
}

/// Settings for an [`Engine`].
#[derive(Clone, Debug, Default)]
pub struct EngineBuilder {
    threads: Option<usize>,
    loading_threads: usize,
    precision: Option<Precision>,
    checkpoint: Option<Checkpoint>,
    minmax: bool,
}

impl Engine {
    /// Starts from the default settings.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    /// A scorer for one thread.
    pub fn scorer(&self) -> Scorer {
        Scorer::new(self.0.clone())
    }

    /// The name of the network that completes the map. Scores compare only under one name.
    pub fn model_name(&self) -> &str {
        &self.0.name
    }

    /// The backbone's precision, or `None` for an engine without one.
    pub fn precision(&self) -> Option<Precision> {
        self.0.backbone.as_ref().map(|(_, precision)| *precision)
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Engine({})", self.0.name)
    }
}

impl EngineBuilder {
    /// The threads that work on one query, up to 1,024; by default, all cores. With more than one,
    /// scorers take turns. With one, each scorer runs on its caller's thread, so that several
    /// queries can run at once.
    pub fn threads(self, threads: usize) -> Self {
        EngineBuilder { threads: Some(threads), ..self }
    }

    /// Builds the engine on this many threads, if that is more than work on a query. It shortens
    /// the start of a program that gives each of its threads a scorer.
    pub fn loading_threads(self, loading_threads: usize) -> Self {
        EngineBuilder { loading_threads, ..self }
    }

    /// The backbone's precision; by default a packed model's own, and otherwise int8.
    pub fn precision(self, precision: Precision) -> Self {
        EngineBuilder { precision: Some(precision), ..self }
    }

    /// Completes the map with this network instead of the model's.
    pub fn checkpoint(self, checkpoint: Checkpoint) -> Self {
        EngineBuilder { checkpoint: Some(checkpoint), ..self }
    }

    /// Stretches each map to [0, 1], as the published scripts do. Scores then no longer compare.
    pub fn minmax(self, minmax: bool) -> Self {
        EngineBuilder { minmax, ..self }
    }

    /// Loads and optimises the networks. Settings are checked here: the threads, the checkpoint and its size, and
    /// that a packed model has the precision asked for.
    pub fn build(&self, model: &Model) -> Result<Engine> {
        self.assemble(Some(model))
    }

    /// Builds an engine that needs no [`Model`]. It takes a checkpoint, and its queries must bring
    /// their own [partial map](Query::partial).
    pub fn build_without_backbone(&self) -> Result<Engine> {
        self.assemble(None)
    }

    /// The completion network, and its name.
    fn completion(&self, model: Option<&Model>, size: usize) -> Result<(Completion, String)> {
        let offered = inputs::offered(size, model.is_some());
        match (&self.checkpoint, model) {
            (Some(checkpoint), _) => {
                checkpoint.check()?;
                let loaded = checkpoint.load(encoding_name);
                let built = loaded
                    .and_then(|loaded| Ok((Completion::new(loaded.graph, loaded.encoder, offered)?, loaded.name)));
                built.map_err(|error| error.in_file(&checkpoint.path))
            }
            (None, Some(model)) => {
                let graph = model.completion_graph().and_then(|bytes| Parsed::from_onnx(bytes.into(), None));
                let built = graph.and_then(|graph| Completion::new(graph, None, offered));
                let blame =
                    |error| model.blame(error).advise("if a newer priqa packed it, pack it again with this one");
                Ok((built.map_err(blame)?, model.name().into()))
            }
            (None, None) => fail!(Usage, "an engine without a backbone needs a checkpoint"),
        }
    }

    fn assemble(&self, model: Option<&Model>) -> Result<Engine> {
        let all_cores = || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        let threads = Threads::new(self.threads.unwrap_or_else(all_cores))?;
        let size = self.checkpoint.as_ref().map_or(OWN_SIZE, |checkpoint| checkpoint.size);
        let backbone = |model: &Model| {
            let precision = self.precision.or(model.precision()).unwrap_or_default();
            let backbone = Backbone::new(&model.backbone_weights(precision)?, precision);
            Ok((backbone.map_err(|error| model.blame(error))?, precision))
        };
        let loaders = self.loading_threads.min(MAX_LOADERS);
        let loaders = (loaders > threads.count()).then(|| Threads::new(loaders)).transpose()?;
        let load = || join(|| self.completion(model, size), || model.map(backbone));
        let (completion, backbone) = loaders.as_ref().unwrap_or(&threads).run(load);
        let (completion, name) = completion?;
        let published_size = completion.inputs().any(|name| INPUT_NAMES.contains(&name)).then_some(size);
        Ok(Engine(Arc::new(Stages {
            threads,
            backbone: backbone.transpose()?,
            completion,
            checkpoint: self.checkpoint.as_ref().map(|checkpoint| checkpoint.path.clone()),
            published_size,
            minmax: self.minmax,
            name,
        })))
    }
}
