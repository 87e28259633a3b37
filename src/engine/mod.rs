//! Builds the stages and wires them together. `native` shows how a query passes through them.

pub mod assessment;
mod disagreement;
pub mod embedding;
pub mod findings;
mod inputs;
mod merge;
mod native;
mod pipeline;
mod pixel_stage;
mod posed;
mod published;
pub mod query;
pub mod references;
mod reprojection;
pub mod scorer;
pub mod search;
mod shortlist;
pub mod snapshot;
pub mod training;
mod workspace;

use std::num::NonZero;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::embedding::Embedder;
use self::native::NativePipeline;
use self::pipeline::Pipeline;
use self::published::PublishedPipeline;
use self::scorer::{Scorer, Shared};
use crate::error::{Result, fail};
use crate::runtime::model::checkpoint::Checkpoint;
use crate::runtime::model::{Model, Precision};
use crate::runtime::network::threads::{MAX_THREADS, Threads, join};

/// Loading has no work for more threads than this.
const MAX_LOADERS: usize = 8;

/// The loaded networks and their threads. It never changes; clones share everything.
#[derive(Clone)]
pub struct Engine(Arc<Shared>, EngineBuilder);

/// Settings for an [`Engine`].
#[derive(Clone, Debug, Default)]
pub struct EngineBuilder {
    threads: Option<usize>,
    loading_threads: usize,
    precision: Option<Precision>,
    checkpoint: Option<Checkpoint>,
    minmax: bool,
    fast: bool,
}

/// Those of an engine's settings that can change a result.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct EngineSettings {
    pub model: String,
    precision: Option<String>,
    minmax: bool,
    fast: bool,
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

    /// The name of the networks that make the maps. Scores compare only under one name.
    pub fn model_name(&self) -> &str {
        self.0.pipeline.name()
    }

    /// The backbone's precision, or `None` for an engine without one.
    pub fn precision(&self) -> Option<Precision> {
        self.0.pipeline.embedder().map(Embedder::precision)
    }

    pub(crate) fn has_pixel_stage(&self) -> bool {
        self.0.pipeline.has_pixel_stage()
    }

    /// The threads that work on one query.
    pub(crate) fn threads(&self) -> usize {
        self.0.threads.count()
    }

    pub(crate) fn settings(&self) -> EngineSettings {
        // Every field is named, so that a new one cannot be forgotten. The model's name covers a checkpoint.
        let EngineBuilder { threads: _, loading_threads: _, ref checkpoint, precision: _, fast, minmax } = self.1;
        let precision = self.precision().map(|precision| precision.name().into());
        EngineSettings { model: self.model_name().into(), precision, minmax, fast: fast && checkpoint.is_none() }
    }

    /// A checksum of the backbone's weights, which the model's name does not cover.
    pub(crate) fn backbone_checksum(&self) -> Option<u32> {
        Some(self.0.pipeline.embedder()?.checksum)
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Engine({})", self.model_name())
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

    /// Leaves out the pixel stage, so that an assessment has no [fidelity](crate::Assessment::fidelity). Queries are
    /// then quicker, and each reference takes about 1 MB less. The quality map and the score stay the same.
    pub fn fast(self, fast: bool) -> Self {
        EngineBuilder { fast, ..self }
    }

    /// Loads and optimises the networks. Settings are checked here: the threads, the checkpoint and its size, and
    /// that a packed model has the precision asked for.
    pub fn build(&self, model: &Model) -> Result<Engine> {
        let precision = self.precision.or(model.precision()).unwrap_or_default();
        self.load(|| match &self.checkpoint {
            None => NativePipeline::new(model, precision, self.fast, self.minmax).map(Pipeline::Native),
            Some(checkpoint) => {
                let (pipeline, embedder) =
                    join(|| PublishedPipeline::new(checkpoint, self.minmax), || Embedder::new(model, precision));
                let mut pipeline = pipeline?;
                pipeline.embedder = Some(embedder?);
                Ok(Pipeline::Published(pipeline))
            }
        })
    }

    /// Builds an engine that needs no [`Model`]. It takes a checkpoint, and its queries must bring
    /// their own [partial map](crate::Query::partial).
    pub(crate) fn build_without_backbone(&self) -> Result<Engine> {
        let Some(checkpoint) = &self.checkpoint else {
            fail!(Usage, "an engine without a backbone needs a checkpoint")
        };
        self.load(|| PublishedPipeline::new(checkpoint, self.minmax).map(Pipeline::Published))
    }

    /// Starts the engine's threads, and loads the pipeline on them or on the loading threads.
    fn load(&self, pipeline: impl FnOnce() -> Result<Pipeline> + Send) -> Result<Engine> {
        let all_cores = || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        let threads = Threads::new(self.threads.unwrap_or_else(all_cores))?;
        let loaders = self.loading_threads.min(MAX_LOADERS);
        let loaders = (loaders > threads.count()).then(|| Threads::new(loaders)).transpose()?;
        let pipeline = loaders.as_ref().unwrap_or(&threads).run(pipeline)?;
        Ok(Engine(Arc::new(Shared::new(threads, pipeline)), self.clone()))
    }
}
