//! priqa's own pipeline: the backbone, alignment, the completion network, and then the pixel stage.

use std::sync::Arc;

use super::assessment::Assessment;
use super::embedding::{Embedder, Embedding};
use super::findings::Findings;
use super::merge::{Merged, Pair};
use super::query::Query;
use super::references::Candidate;
use super::reprojection::Reprojection;
use super::search::{Aligned, Overlap, search, trusted};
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
use crate::stages::pose::PoseVerdict;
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
        references: &[Arc<Candidate>],
        workspace: &mut Workspace,
    ) -> Result<Assessment> {
        let geometry = Reprojection::new(query, references)?;
        let embedding = workspace.embed_query(&self.embedder, query, references)?;
        let own_partial = query.partial.map(|frames| workspace.partial(frames));
        let observer = &mut workspace.observer;

        let aligned = observer.stage("align", |_| search(query, &embedding, geometry.as_ref(), references))?;
        let (mut map, partial) = self.quality(&embedding, &aligned, own_partial, observer)?;
        let (mut refined, mut pose) = (None, None);
        if let (Some(refinement), None) = (&self.refinement, query.partial) {
            let (network, measured) = observer.stage("detail", |observer| -> Result<_> {
                let (inputs, measured) = pixel_stage::inputs(query, &aligned, geometry.as_ref(), &map)?;
                Ok((refinement.run(&inputs, observer)?, measured))
            })?;
            pose = measured.map(|own| PoseVerdict { wrong: own.wrong || network.is_pose_wrong, ..own });
            refined = Some(network);
        }
        if self.minmax {
            map.stretch();
        }

        let maps = Maps { quality: &map, fidelity: refined.as_ref().map(|own| &own.fidelity) };
        let faults = refined.as_ref().map(|own| &own.faults);
        let findings = observer.stage("findings", |_| Findings::aligned(query, &embedding, &aligned[0], maps, faults));
        let mut overlap = Overlap::of_alignment(query, &aligned, &partial);
        if query.partial.is_none() && geometry.is_none() {
            overlap = overlap.clearly_found(&aligned);
        }
        let uncertainty = refined.as_ref().map_or_else(|| partial.uncertainty(), |own| own.uncertainty);
        let uncertainty = (query.partial.is_none() && !self.minmax).then_some(uncertainty);
        let fidelity_map = refined.map(|own| own.fidelity);
        Ok(Assessment { overlap, map, fidelity_map, pose, uncertainty, partial, findings })
    }

    /// The quality map, and the partial map that it completes.
    pub(super) fn quality(
        &self,
        query: &Embedding,
        aligned: &[Aligned],
        own_partial: Option<Partial>,
        observer: &mut Observer,
    ) -> Result<(Map, Partial)> {
        let merged = observer.stage("partial", |_| Merged::new(query, trusted(aligned)));
        observer.stage("completion", |observer| match own_partial {
            Some(partial) => Ok((self.complete(&merged.pairs[0], &partial, observer)?, partial)),
            None => Ok((merged.complete(|pair| self.complete(pair, &pair.partial, observer))?, merged.partial())),
        })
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
