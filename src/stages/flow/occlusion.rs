//! Finds what the query shows and the reference hides, from the forward flow alone.
//!
//! A hidden node has no true match, so its place falls on whatever hides it. Another node, which does show that
//! surface, claims the same place and fits it better.

use priqa_kernels::field::Field;
use priqa_kernels::raster::{Lattice, Raster};

/// Nodes up to this many apart may share a place through zoom or slant alone.
const NEIGHBOURLY: usize = 2;

/// For each node, how much more `trust` the best distant claim to its place has.
pub fn occlusion(field: &Field, trust: &Raster) -> Raster {
    let (Lattice { width, height, .. }, trust) = (field.lattice(), trust.values());
    let bin = |[x, y]: [f32; 2]| {
        let inside = (0.0..1.0).contains(&x) && (0.0..1.0).contains(&y);
        let index = |position: f32, len: usize| ((position * len as f32) as usize).min(len - 1);
        inside.then(|| index(y, height) * width + index(x, width))
    };
    let bins = Vec::from_iter(field.places().map(bin));
    let mut winners: Vec<Option<usize>> = vec![None; bins.len()];
    for (node, bin) in bins.iter().enumerate() {
        if let Some(winner) = bin.map(|bin| &mut winners[bin])
            && winner.is_none_or(|rival| trust[node] > trust[rival])
        {
            *winner = Some(node);
        }
    }
    let lead = |(node, bin): (usize, &Option<usize>)| {
        let distant = |&winner: &usize| {
            winner != node
                && (winner % width).abs_diff(node % width).max((winner / width).abs_diff(node / width)) > NEIGHBOURLY
        };
        bin.and_then(|bin| winners[bin]).filter(distant).map_or(0.0, |winner| trust[winner] - trust[node])
    };
    Raster::new(field.lattice(), bins.iter().enumerate().map(lead))
}
