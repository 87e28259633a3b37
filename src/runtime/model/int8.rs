//! The backbone's weights in 8 bits.
//!
//! Nearly all rounding error arises in the first block's MLP, whose inputs and hidden units each have a few that are far
//! larger than the rest, and so set every token's step. It is worst on flat backgrounds, where all tokens round alike.

use ndarray::{Array1, Array2, Axis};
use priqa_kernels::simd::Level;
use priqa_kernels::{parallel, quantise};

use super::dinov2::{BLOCKS, EXACT_LAYERS, EXACT_UNITS, LAYERS, WIDTH};
use crate::error::{ErrorKind, OrKind, Result};
use crate::runtime::network::threads;
use crate::runtime::network::weights::Weights;

/// The loudest inputs of that MLP, each with `sqrt(its size / its weights' size)` over the median input's, on photos.
const LOUD_INPUTS: [(usize, f32); 10] = [
    (199, 5.3),
    (68, 3.3),
    (129, 3.3),
    (323, 2.5),
    (194, 2.3),
    (293, 2.0),
    (138, 2.0),
    (317, 2.0),
    (32, 1.7),
    (153, 1.7),
];

/// Replaces each block's weights with 8-bit ones and a `scale` for each output. A change to the result needs a new name in `quantised_copy`.
pub fn quantised(mut weights: Weights) -> Result<Weights> {
    shrink_loud_inputs(&mut weights)?;
    split_off_exact_units(&mut weights)?;
    let layers: Vec<_> = (0..BLOCKS).flat_map(|block| LAYERS.map(|layer| (block, layer))).collect();
    let quantised = parallel::map(&layers, threads::available(), |&(block, (layer, outputs, inputs))| {
        let (name, mut rounded) = (format!("blocks.{block}.{layer}.weight"), Weights::default());
        let (values, steps) = quantise::weights(Level::chosen(), weights.values(&name)?, inputs);
        rounded.insert_matrix(&name, &values, inputs);
        rounded.insert(&format!("blocks.{block}.{layer}.scale"), &[outputs], &steps).map(|()| rounded)
    });
    for layer in quantised {
        weights.append(layer?);
    }
    Ok(weights)
}

fn vector(weights: &Weights, name: &str) -> Result<Array1<f32>> {
    Ok(weights.values(&format!("blocks.0.{name}"))?.to_vec().into())
}

fn matrix(weights: &Weights, name: &str, rows: usize) -> Result<Array2<f32>> {
    let values = vector(weights, name)?;
    let columns = values.len() / rows;
    values.into_shape_with_order((rows, columns)).or_kind(ErrorKind::Model)
}

fn store<D: ndarray::Dimension>(weights: &mut Weights, name: &str, array: ndarray::Array<f32, D>) -> Result<()> {
    weights.insert(&format!("blocks.0.{name}"), array.shape(), &array.iter().copied().collect::<Vec<_>>())
}

/// The norm divides each of [`LOUD_INPUTS`], and the layer undoes it, as in SmoothQuant (Xiao et al., 2023).
fn shrink_loud_inputs(weights: &mut Weights) -> Result<()> {
    let mut divisors = Array1::ones(WIDTH);
    LOUD_INPUTS.into_iter().for_each(|(input, divisor)| divisors[input] = divisor);
    for name in ["norm2.weight", "norm2.bias"] {
        store(weights, name, vector(weights, name)? / &divisors)?;
    }
    store(weights, "fc1.weight", matrix(weights, "fc1.weight", 4 * WIDTH)? * &divisors)
}

/// No factor can pass through GELU, so the hidden units with the largest outgoing weights become an MLP in `f32`.
fn split_off_exact_units(weights: &mut Weights) -> Result<()> {
    let (mut first, mut bias) = (matrix(weights, "fc1.weight", 4 * WIDTH)?, vector(weights, "fc1.bias")?);
    let mut second = matrix(weights, "fc2.weight", WIDTH)?;
    let (strengths, mut units) = (second.pow2().sum_axis(Axis(0)), Vec::from_iter(0..4 * WIDTH));
    units.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    units.truncate(EXACT_UNITS);

    let [exact_first, exact_second] = EXACT_LAYERS.map(|(name, ..)| name);
    store(weights, &format!("{exact_first}.weight"), first.select(Axis(0), &units))?;
    store(weights, &format!("{exact_first}.bias"), bias.select(Axis(0), &units))?;
    store(weights, &format!("{exact_second}.weight"), second.select(Axis(1), &units))?;
    store(weights, &format!("{exact_second}.bias"), Array1::zeros(WIDTH))?;
    for unit in units {
        first.row_mut(unit).fill(0.0);
        second.column_mut(unit).fill(0.0);
        bias[unit] = 0.0;
    }
    store(weights, "fc1.weight", first)?;
    store(weights, "fc1.bias", bias)?;
    store(weights, "fc2.weight", second)
}
