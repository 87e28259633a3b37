//! The inputs that a completion graph may declare. Each is computed only if it is declared.
//! Packed models depend on these names and their meanings, so an entry may be added but never changed.

use super::merge::Part;
use super::references::Prepared;
use crate::error::{Result, fail};
use crate::pixels::map::Map;
use crate::runtime::model::dinov2::WIDTH;
use crate::runtime::network::Value;
use crate::stages::align::texture::{TEXTURE_CHANNELS, TEXTURE_SIDE};
use crate::stages::align::{CUES, DETAIL_CUES, FEATURE_CUES, SIDE};
use crate::stages::partial::Partial;
use crate::stages::preprocess::{self, INPUT_NAMES, Inputs, Layout, input_extent};

const PLANE: [usize; 4] = [1, 1, SIDE, SIDE];
const FEATURES: [usize; 4] = [1, SIDE, SIDE, WIDTH];

/// What the stages before completion found for one query.
pub struct Evidence<'a> {
    pub query: &'a Prepared,
    pub reference: &'a Prepared,
    /// Absent without a backbone, and then no input of [`OWN`] is offered.
    pub part: Option<&'a Part<'a>>,
    pub partial: &'a Partial,
}

type Compute = fn(&Evidence, &Part) -> Vec<f32>;

/// The inputs that come from the backbone's features, on its grid.
const OWN: &[(&str, [usize; 4], Compute)] = &[
    ("best_match", PLANE, |_, part| part.best.into()),
    ("partial_map", PLANE, |evidence, _| on_grid(&evidence.partial.map)),
    ("partial_mask", PLANE, |evidence, _| on_grid(&evidence.partial.mask)),
    ("query_features", FEATURES, |evidence, _| evidence.query.features.clone()),
    ("query_texture", [1, TEXTURE_CHANNELS, TEXTURE_SIDE, TEXTURE_SIDE], |evidence, _| evidence.query.texture.clone()),
    ("matched_features", FEATURES, |_, part| part.matched.features.clone()),
    ("matched_texture", [1, TEXTURE_CHANNELS, SIDE, SIDE], |_, part| part.matched.texture.clone()),
    ("match_cues", [1, CUES, SIDE, SIDE], |_, part| part.matched.cues.as_flattened().into()),
    ("feature_cues", [1, FEATURE_CUES, SIDE, SIDE], |_, part| part.matched.feature_cues.as_flattened().into()),
    ("detail_cues", [1, DETAIL_CUES, SIDE, SIDE], |_, part| part.detail_cues.as_flattened().into()),
];

fn on_grid(map: &Map) -> Vec<f32> {
    map.resized(SIDE, SIDE).values().into()
}

/// The name and shape of each input, with the published ones at `size`.
pub fn offered(size: usize, with_backbone: bool) -> Vec<(String, Vec<usize>)> {
    let published = INPUT_NAMES.iter().enumerate().map(|(index, name)| {
        let (channels, side) = input_extent(index, size);
        (name.to_string(), vec![1, channels, side, side])
    });
    let own = OWN.iter().filter(|_| with_backbone).map(|(name, shape, _)| (name.to_string(), shape.to_vec()));
    published.chain(own).collect()
}

impl Evidence<'_> {
    /// The 15 published inputs.
    pub fn published(&self, size: usize) -> Inputs<f32> {
        let mut inputs = Inputs::new(1, size, Layout::ChannelsFirst);
        inputs.set_image(preprocess::QUERY, 0, &self.query.published_pixels);
        inputs.set_image(preprocess::REFERENCE, 0, &self.reference.published_pixels);
        inputs.set_partial_map(0, self.partial.map.resized(size, size).values().iter().copied());
        inputs.set_partial_mask(0, self.partial.mask.resized_by_nearest(size, size).values().iter().copied());
        inputs
    }

    pub fn value(&self, name: &str, published: Option<&Inputs<f32>>) -> Result<Value> {
        if let Some(input) = published.and_then(|inputs| inputs.get(name)) {
            return Value::new(&input.shape, input.values);
        }
        match (OWN.iter().find(|(own, ..)| *own == name), self.part) {
            (Some((_, shape, compute)), Some(part)) => Value::new(shape, &compute(self, part)),
            _ => fail!(Graph, "the input {name:?} is not offered"),
        }
    }
}
