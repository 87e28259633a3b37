//! The inputs that a completion graph may declare. Each is computed only if it is declared.
//! Packed models depend on these names and their meanings, so an entry may be added but never changed.

use priqa_kernels::parallel;
use priqa_kernels::pixels::Pixel;

use super::merge::Pair;
use super::references::Reference;
use crate::error::Result;
use crate::pixels::map::Map;
use crate::runtime::model::dinov2::WIDTH;
use crate::runtime::network::{Value, threads};
use crate::stages::align::texture::{TEXTURE_CHANNELS, TEXTURE_SIDE};
use crate::stages::align::{CUES, DETAIL_CUES, FEATURE_CUES, MOTION_CUES, SIDE};
use crate::stages::partial::Partial;
use crate::stages::preprocess::{self, INPUT_NAMES, Inputs, Layout, input_extent};

const PLANE: [usize; 4] = [1, 1, SIDE, SIDE];
const FEATURES: [usize; 4] = [1, SIDE, SIDE, WIDTH];

type Compute = fn(&Pair, &Partial) -> Vec<f32>;

/// The inputs that come from the backbone's features, on its grid.
pub const FEATURE_INPUTS: &[(&str, [usize; 4], Compute)] = &[
    ("best_match", PLANE, |pair, _| pair.found.matches.best().into()),
    ("partial_map", PLANE, |_, partial| on_grid(&partial.map)),
    ("partial_mask", PLANE, |_, partial| on_grid(&partial.mask)),
    ("query_features", FEATURES, |pair, _| pair.query.features.clone()),
    ("query_texture", [1, TEXTURE_CHANNELS, TEXTURE_SIDE, TEXTURE_SIDE], |pair, _| pair.query.texture().into()),
    ("matched_features", FEATURES, |pair, _| pair.matched().features.clone()),
    ("matched_texture", [1, TEXTURE_CHANNELS, SIDE, SIDE], |pair, _| pair.matched().texture.clone()),
    ("match_cues", [1, CUES, SIDE, SIDE], |pair, _| pair.matched().cues.as_flattened().into()),
    ("feature_cues", [1, FEATURE_CUES, SIDE, SIDE], |pair, _| pair.matched().feature_cues.as_flattened().into()),
    ("detail_cues", [1, DETAIL_CUES, SIDE, SIDE], |pair, _| pair.detail_cues().as_flattened().into()),
    ("motion_cues", [1, MOTION_CUES, SIDE, SIDE], |pair, _| pair.found.alignment.motion_cues().as_flattened().into()),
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
    let from_features = if with_backbone { FEATURE_INPUTS } else { &[] };
    published.chain(from_features.iter().map(|(name, shape, _)| (name.to_string(), shape.to_vec()))).collect()
}

/// What the stages before completion found for one query and one reference.
pub struct Evidence<'a> {
    /// The query at the size of the published inputs, if the network takes any.
    pub query_pixels: Option<&'a [Pixel]>,
    pub reference: &'a Reference,
    /// Absent without a backbone.
    pub pair: Option<&'a Pair<'a>>,
    pub partial: &'a Partial,
}

impl<'a> Evidence<'a> {
    pub fn of_pair(pair: &'a Pair<'a>, query_pixels: Option<&'a [Pixel]>) -> Evidence<'a> {
        Evidence { query_pixels, reference: pair.found.reference, pair: Some(pair), partial: &pair.partial }
    }

    /// The values of those of `names` that are [offered], with the published ones at `size`.
    pub fn values(&self, names: &[&str], size: usize) -> Result<Vec<(String, Value)>> {
        let published = self.published(size);
        let value = |name: &str| {
            if let Some(input) = published.as_ref().and_then(|inputs| inputs.get(name)) {
                return Some(Value::new(&input.shape, input.values));
            }
            let (_, shape, compute) = FEATURE_INPUTS.iter().find(|(known, ..)| *known == name)?;
            Some(Value::new(shape, &compute(self.pair?, self.partial)))
        };
        let named = |name: &&str| Some(value(name)?.map(|value| (name.to_string(), value)));
        parallel::map(names, threads::available(), named).into_iter().flatten().collect()
    }

    fn published(&self, size: usize) -> Option<Inputs<f32>> {
        let (query, reference) = (self.query_pixels?, self.reference.published_pixels.as_ref()?);
        let mut inputs = Inputs::new(1, size, Layout::ChannelsFirst);
        inputs.set_image(preprocess::QUERY, 0, query);
        inputs.set_image(preprocess::REFERENCE, 0, reference);
        inputs.set_partial_map(0, self.partial.map.resized(size, size).values().iter().copied());
        inputs.set_partial_mask(0, self.partial.mask.resized_by_nearest(size, size).values().iter().copied());
        Some(inputs)
    }
}
