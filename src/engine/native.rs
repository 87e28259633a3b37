//! priqa's own pipeline: the backbone, alignment, the completion network, and then the pixel stage.

use std::sync::Arc;

use super::assessment::Assessment;
use super::embedding::Embedder;
use super::findings::Findings;
use super::merge::{Merged, Pair};
use super::query::Query;
use super::references::Reference;
use super::reprojection::Reprojection;
use super::search::{Overlap, search};
use super::workspace::Workspace;
use super::{inputs, pixel_stage};
use crate::error::{Result, fail};
use crate::pixels::map::Map;
use crate::runtime::model::{COMPLETION_GRAPH, Model, Precision};
use crate::runtime::network::Parsed;
use crate::runtime::network::named::{NamedNetwork, map_of};
use crate::runtime::network::observer::Observer;
use crate::runtime::network::threads::join;
use crate::stages::partial::Partial;
use crate::stages::refinement::Refinement;
use crate::stages::regions::Maps;

pub struct NativePipeline {
    pub embedder: Embedder,
    completion: NamedNetwork,
    /// Absent in a fast engine.
    pub refinement: Option<Refinement>,
    minmax: bool,
}

impl NativePipeline {
    pub fn new(model: &Model, precision: Precision, fast: bool, minmax: bool) -> Result<NativePipeline> {
        let completion = || NamedNetwork::new(Parsed::from_model(COMPLETION_GRAPH)?, &inputs::shapes());
        let refinement = || (!fast).then(Refinement::new).transpose();
        let ((completion, refinement), embedder) =
            join(|| join(completion, refinement), || Embedder::new(model, precision));
        Ok(NativePipeline { embedder: embedder?, completion: completion?, refinement: refinement?, minmax })
    }

    pub fn assess(
        &self,
        query: &Query,
        references: &[Arc<Reference>],
        workspace: &mut Workspace,
    ) -> Result<Assessment> {
        let geometry = Reprojection::new(query, references)?;
        let embedding = workspace.embed_query(&self.embedder, query, references)?;
        let own_partial = query.partial.map(|frames| workspace.partial(frames));
        let observer = &mut workspace.observer;

        let aligned = observer.stage("align", |_| search(&embedding, geometry.as_ref(), references, query.own_places));
        let merged = observer.stage("partial", |_| Merged::new(&embedding, &aligned));
        let mut map = observer.stage("completion", |observer| match &own_partial {
            Some(partial) => self.complete(&merged.pairs[0], partial, observer),
            None => merged.complete(|pair| self.complete(pair, &pair.partial, observer)),
        })?;
        let (mut fidelity_map, mut pose) = (None, None);
        if let (Some(refinement), None) = (&self.refinement, &own_partial) {
            let run =
                |observer: &mut _| pixel_stage::run(refinement, query, &aligned, geometry.as_ref(), &map, observer);
            (fidelity_map, pose) = observer.stage("detail", run).map(|(map, pose)| (Some(map), pose))?;
        }
        if self.minmax {
            map.stretch();
        }

        let maps = Maps { quality: &map, fidelity: fidelity_map.as_ref() };
        let findings = observer.stage("findings", |_| Findings::aligned(query, &embedding, &aligned[0], maps));
        let partial = own_partial.unwrap_or_else(|| merged.partial());
        let mut overlap = Overlap::of_alignment(query, &aligned[0], &partial);
        if query.partial.is_none() && geometry.is_none() {
            overlap = overlap.clearly_found(&aligned);
        }
        let uncertainty = (query.partial.is_none() && !self.minmax).then(|| partial.uncertainty());
        Ok(Assessment { overlap, map, fidelity_map, pose, uncertainty, partial, findings })
    }

    fn complete(&self, pair: &Pair, partial: &Partial, observer: &mut Observer) -> Result<Map> {
        let (inputs, work) = (inputs::values(pair, partial)?, self.completion.network.multiplications());
        let map = map_of(&observer.with_progress(work, |observer| self.completion.run(&inputs, observer))?[0])?;
        if !map.is_finite() {
            fail!(Graph, "the network's output is not finite for this query");
        }
        Ok(map)
    }
}
