//! The inputs of our completion network.

use priqa_kernels::parallel;

use super::merge::Pair;
use crate::error::Result;
use crate::pixels::map::Map;
use crate::runtime::model::dinov2::WIDTH;
use crate::runtime::network::{Value, threads};
use crate::stages::align::texture::{TEXTURE_CHANNELS, TEXTURE_SIDE};
use crate::stages::align::{CUES, DETAIL_CUES, FEATURE_CUES, MOTION_CUES, SIDE};
use crate::stages::partial::Partial;

const PLANE: [usize; 4] = [1, 1, SIDE, SIDE];
const FEATURES: [usize; 4] = [1, SIDE, SIDE, WIDTH];

type Compute = fn(&Pair, &Partial) -> Vec<f32>;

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

pub fn shapes() -> Vec<(String, Vec<usize>)> {
    FEATURE_INPUTS.iter().map(|(name, shape, _)| (name.to_string(), shape.to_vec())).collect()
}

pub fn values(pair: &Pair, partial: &Partial) -> Result<Vec<(String, Value)>> {
    let value = |(name, shape, compute): &(&str, [usize; 4], Compute)| {
        Ok((name.to_string(), Value::new(shape, &compute(pair, partial))?))
    };
    parallel::map(FEATURE_INPUTS, threads::available(), value).into_iter().collect()
}
