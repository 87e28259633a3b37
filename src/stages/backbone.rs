//! From pixels to one feature vector for each patch.

use priqa_kernels::layer_norm::unit_length;
use priqa_kernels::pixels::Pixel;
use priqa_kernels::simd::Level;

use crate::error::Result;
use crate::runtime::model::Precision;
use crate::runtime::model::dinov2::{self, GRID, PATCH, PATCH_VALUES, TOKENS, WIDTH};
use crate::runtime::network::observer::Observer;
use crate::runtime::network::weights::Weights;
use crate::runtime::network::{Network, Parsed, Value};

/// The side of the backbone's input. The whole image is resized to it, with no crop.
pub const INPUT_SIDE: usize = GRID * PATCH;
const INPUT_SHAPE: [usize; 3] = [1, TOKENS, PATCH_VALUES];

pub struct Backbone(Network);

/// Cuts an image into the graph's input: a row of `[channel][y][x]` for each token.
pub fn patches(pixels: &[Pixel], normalised: &[[f32; 256]; 3]) -> Result<Value> {
    let mut values = vec![0.0; TOKENS * PATCH_VALUES];
    for (index, patch) in values.as_chunks_mut::<PATCH_VALUES>().0[1..].iter_mut().enumerate() {
        let corner = (index / GRID * INPUT_SIDE + index % GRID) * PATCH;
        for (line, out) in patch.as_chunks_mut::<PATCH>().0.iter_mut().enumerate() {
            let (channel, row) = (line / PATCH, &pixels[corner + line % PATCH * INPUT_SIDE..][..PATCH]);
            *out = std::array::from_fn(|x| normalised[channel][row[x][channel] as usize]);
        }
    }
    Value::new(&INPUT_SHAPE, &values)
}

impl Backbone {
    pub fn new(weights: &Weights, precision: Precision) -> Result<Backbone> {
        Parsed::from_graph(dinov2::graph(weights, precision), weights)?.optimise(&[INPUT_SHAPE.into()]).map(Backbone)
    }

    /// `[GRID * GRID][WIDTH]`: `transformers`' `last_hidden_state` without the class token.
    fn tokens(&self, patches: Value, observer: &mut Observer) -> Result<Vec<f32>> {
        Ok(self.0.run(vec![patches], observer)?[0].floats()?[WIDTH..].to_vec())
    }

    /// The tokens at unit length, so that a dot product is a cosine.
    pub fn features(&self, patches: Value, observer: &mut Observer) -> Result<Vec<f32>> {
        let mut features = self.tokens(patches, observer)?;
        unit_length(Level::chosen(), &mut features, WIDTH);
        Ok(features)
    }
}

#[cfg(test)]
mod tests {
    use priqa_kernels::testing::{assert_close, plain_dot};

    use super::*;
    use crate::io::Image;
    use crate::pixels::resize::Resizer;
    use crate::runtime::model::Model;
    use crate::stages::preprocess::normalised_bytes;

    /// Every fifth token of the example's reference, ours and `transformers`'.
    fn sampled_tokens(precision: Precision) -> (Vec<f32>, Vec<f32>) {
        let image = Image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/reference.png")).unwrap();
        let mut resizer = Resizer::new(Level::chosen(), INPUT_SIDE, INPUT_SIDE, 1);
        let input = patches(resizer.resize(image.frame()), &normalised_bytes()).unwrap();
        let weights = Model::fetch(|_, _| {}).unwrap().backbone_weights(precision).unwrap();
        let tokens = Backbone::new(&weights, precision).unwrap().tokens(input, &mut Observer::default()).unwrap();
        let expected = include_bytes!("../../tests/data/transformers_tokens.f32").as_chunks().0;
        (
            tokens.chunks(WIDTH).step_by(5).flatten().copied().collect(),
            expected.iter().copied().map(f32::from_le_bytes).collect(),
        )
    }

    #[test]
    fn f32_agrees_with_transformers() {
        let (ours, theirs) = sampled_tokens(Precision::F32);
        assert_close(&ours, &theirs, 1e-3, "tokens");
    }

    #[test]
    fn int8_points_the_same_way_as_transformers() {
        let (ours, theirs) = sampled_tokens(Precision::Int8);
        let cosine = |(a, b): (&[f32], &[f32])| plain_dot(a, b) / (plain_dot(a, a) * plain_dot(b, b)).sqrt();
        let mean = ours.chunks(WIDTH).zip(theirs.chunks(WIDTH)).map(cosine).sum::<f32>() / (ours.len() / WIDTH) as f32;
        assert!(mean > 0.996, "the mean cosine is {mean}");
    }

    #[test]
    fn int8_holds_on_a_black_background() {
        let image = Image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/reference.png")).unwrap();
        let mut pixels = Resizer::new(Level::chosen(), INPUT_SIDE, INPUT_SIDE, 1).resize(image.frame()).to_vec();
        for (index, pixel) in pixels.iter_mut().enumerate() {
            if [index % INPUT_SIDE, index / INPUT_SIDE].iter().any(|along| !(60..160).contains(along)) {
                *pixel = [0; 4];
            }
        }
        let model = Model::fetch(|_, _| {}).unwrap();
        let [exact, rounded] = [Precision::F32, Precision::Int8].map(|precision| {
            let backbone = Backbone::new(&model.backbone_weights(precision).unwrap(), precision).unwrap();
            backbone.features(patches(&pixels, &normalised_bytes()).unwrap(), &mut Observer::default()).unwrap()
        });
        let mean = plain_dot(&exact, &rounded) / (GRID * GRID) as f32;
        assert!(mean > 0.98, "the mean cosine is {mean}");
    }
}
