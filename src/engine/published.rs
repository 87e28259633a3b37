//! The published pipeline: one partial map, completed by the user's checkpoint.

use std::path::PathBuf;
use std::sync::Arc;

use super::assessment::Assessment;
use super::embedding::Embedder;
use super::findings::Findings;
use super::merge::Merged;
use super::query::Query;
use super::references::{Candidate, Reference};
use super::reprojection::Reprojection;
use super::search::{Overlap, search};
use super::workspace::Workspace;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::pixels::map::Map;
use crate::runtime::model::checkpoint::Checkpoint;
use crate::runtime::network::Value;
use crate::stages::completion::{Completion, encoding_name};
use crate::stages::partial::Partial;
use crate::stages::preprocess::{self, INPUT_NAMES, Inputs, Layout, input_extent};
use crate::stages::regions::Maps;

pub struct PublishedPipeline {
    /// Without one, each query must bring its partial map.
    pub embedder: Option<Embedder>,
    completion: Completion,
    pub name: String,
    /// The side of the network's inputs.
    pub size: usize,
    file: PathBuf,
    minmax: bool,
}

impl PublishedPipeline {
    /// It has no backbone yet.
    pub fn new(checkpoint: &Checkpoint, minmax: bool) -> Result<PublishedPipeline> {
        checkpoint.check()?;
        let Checkpoint { path, size } = checkpoint.clone();
        let shapes = INPUT_NAMES.iter().enumerate().map(|(index, name)| {
            let (channels, side) = input_extent(index, size);
            (name.to_string(), vec![1, channels, side, side])
        });
        let loaded = checkpoint.load(encoding_name).map_err(|error| error.in_file(&path))?;
        let completion = Completion::new(loaded.graph, loaded.encoder, shapes.collect());
        let completion = completion.map_err(|error| error.in_file(&path))?;
        Ok(PublishedPipeline { embedder: None, completion, name: loaded.name, size, file: path, minmax })
    }

    pub fn assess(
        &self,
        query: &Query,
        references: &[Arc<Candidate>],
        workspace: &mut Workspace,
    ) -> Result<Assessment> {
        let geometry = Reprojection::new(query, references)?;
        let Some(embedder) = &self.embedder else { return self.assess_unaligned(query, references, workspace) };
        let embedding = workspace.embed_query(embedder, query, references)?;
        let aligned =
            workspace.observer.stage("align", |_| search(query, &embedding, geometry.as_ref(), references))?;
        // A checkpoint takes too long to run for each reference, so their partial maps are merged first.
        let merged = workspace.observer.stage("partial", |_| Merged::new(&embedding, &aligned).partial());
        let partial = query.partial.map_or(merged, |frames| workspace.partial(frames));
        let map = self.complete(query, aligned[0].reference, &partial, workspace)?;
        let findings = workspace
            .observer
            .stage("findings", |_| Findings::aligned(query, &embedding, &aligned[0], Maps::of_quality(&map), None));
        Ok(Assessment::new(Overlap::of_alignment(query, &aligned, &partial), map, partial, findings))
    }

    fn assess_unaligned(
        &self,
        query: &Query,
        references: &[Arc<Candidate>],
        workspace: &mut Workspace,
    ) -> Result<Assessment> {
        let [reference] = references else {
            fail!(
                Usage,
                "without a backbone there is no way to choose between references; give the one that the partial map was made with"
            );
        };
        let Some(frames) = query.partial else {
            fail!(Usage, "an engine without a backbone needs a partial map with each query")
        };
        let (partial, reference) = (workspace.partial(frames), reference.prepared()?);
        let map = self.complete(query, reference, &partial, workspace)?;
        let findings = Findings::unaligned(query, reference, Maps::of_quality(&map));
        Ok(Assessment::new(Overlap::of_own_partial(&partial), map, partial, findings))
    }

    fn complete(
        &self,
        query: &Query,
        reference: &Reference,
        partial: &Partial,
        workspace: &mut Workspace,
    ) -> Result<Map> {
        let (size, pixels) = (self.size, workspace.published_pixels(query.frame));
        let mut inputs = Inputs::<f32>::new(1, size, Layout::ChannelsFirst);
        for (input, pixels) in [(preprocess::QUERY, &pixels), (preprocess::REFERENCE, &reference.published_pixels)] {
            inputs.set_image(input, 0, pixels.as_ref().expect("this pipeline's workspace makes them"));
        }
        inputs.set_partial_map(0, partial.map.resized(size, size).values().iter().copied());
        inputs.set_partial_mask(0, partial.mask.resized_by_nearest(size, size).values().iter().copied());
        let values = inputs.iter().map(|input| Ok((input.name.into(), Value::new(&input.shape, input.values)?)));
        let values = values.collect::<Result<_>>()?;

        let map =
            workspace.observer.stage("completion", |observer| self.completion.run(reference.id, values, observer));
        let mut map = map.map_err(|error| error.in_file(&self.file))?;
        // Stretching gives a meaning to values that are not finite.
        if self.minmax {
            map.stretch();
        } else if !map.is_finite() {
            return Err(Error::at(ErrorKind::Graph, &self.file, "the network's output is not finite for this query"));
        }
        Ok(map)
    }
}
