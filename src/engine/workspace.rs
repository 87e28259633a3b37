//! What a scorer keeps between queries.

use std::borrow::Cow;
use std::sync::Arc;

use priqa_kernels::pixels::Pixel;
use priqa_kernels::simd::Level;

use super::embedding::{Embedder, Embedding, Thumbnail};
use super::query::Query;
use super::references::{Candidate, Reference};
use crate::error::Result;
use crate::pixels::frame::Frame;
use crate::pixels::map::Map;
use crate::pixels::resize::Resizer;
use crate::runtime::network::observer::Observer;
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::partial::Partial;
use crate::stages::preprocess::grey_values;

pub struct Workspace {
    to_backbone: Resizer,
    /// To the size of a checkpoint's inputs.
    to_published: Option<Resizer>,
    pub observer: Observer,
}

impl Workspace {
    pub fn new(to_published: Option<Resizer>, threads: usize) -> Workspace {
        let to_backbone = Resizer::new(Level::chosen(), INPUT_SIDE, INPUT_SIDE, threads);
        Workspace { to_backbone, to_published, observer: Observer::default() }
    }

    pub fn thumbnail(&mut self, frame: Frame) -> Thumbnail {
        Thumbnail::new(frame, self.to_backbone.resize(frame))
    }

    pub fn embed(&mut self, embedder: &Embedder, frame: Frame) -> Result<Embedding> {
        embedder.embed(frame, &mut self.to_backbone, &mut self.observer)
    }

    /// A query that is among the references has been embedded already, unless it was painted over there.
    pub fn embed_query<'a>(
        &mut self,
        embedder: &Embedder,
        query: &Query,
        references: &'a [Arc<Candidate>],
    ) -> Result<Cow<'a, Embedding>> {
        match query.own_places.first().map(|&place| references[place].prepared()).transpose()? {
            Some(Reference { embedding: Some(known), visible: None, .. }) => Ok(Cow::Borrowed(known)),
            _ => self.embed(embedder, query.frame).map(Cow::Owned),
        }
    }

    pub fn published_pixels(&mut self, frame: Frame) -> Option<Vec<Pixel>> {
        self.to_published.as_mut().map(|resizer| resizer.resize(frame).into())
    }

    /// A query's own partial map and mask, at the size at which the network takes them.
    pub fn partial(&mut self, frames: [Frame; 2]) -> Partial {
        let resizer = self.to_published.as_mut().unwrap_or(&mut self.to_backbone);
        let [map, mask] = frames.map(|frame| {
            let pixels = resizer.resize(frame);
            Map::new(pixels.len().isqrt(), grey_values(pixels).collect())
        });
        Partial { map, mask }
    }
}
