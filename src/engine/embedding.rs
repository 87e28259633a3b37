//! An image after the steps that do not depend on any other image.

use std::sync::{Arc, OnceLock};

use priqa_kernels::pixels::Pixel;

use super::shortlist::summarise;
use crate::error::Result;
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::resize::Resizer;
use crate::runtime::model::{Model, Precision};
use crate::runtime::network::observer::Observer;
use crate::runtime::network::threads::join;
use crate::stages::align::scene::Looks;
use crate::stages::align::{Detail, texture};
use crate::stages::backbone::{self, Backbone, INPUT_SIDE};
use crate::stages::preprocess::normalised_bytes;

/// An image's luma at the backbone's size, and the image's own size.
#[derive(Clone)]
pub struct Thumbnail {
    pub luma: Arc<[u8]>,
    pub size: [usize; 2],
    /// The spread of the colours over the brightness. It is near 0 for a monochrome picture, even a tinted one.
    pub colour: f32,
}

impl Thumbnail {
    /// `pixels` are those of `frame` at the backbone's size.
    pub fn new(frame: Frame, pixels: &[Pixel]) -> Thumbnail {
        let luma = |rgb: u32| ((77 * (rgb & 255) + 150 * (rgb >> 8 & 255) + 29 * (rgb >> 16 & 255) + 128) >> 8) as u8;
        let luma = pixels.iter().map(|&pixel| luma(u32::from_le_bytes(pixel))).collect();
        Thumbnail { luma, size: [frame.width(), frame.height()], colour: colour_spread(pixels) }
    }

    pub fn frame(&self) -> Frame<'_> {
        Frame::new(&self.luma, INPUT_SIDE, INPUT_SIDE, PixelFormat::Gray).expect("it has that size")
    }
}

/// What a straight line through green leaves unexplained of red and blue, in every thirteenth pixel.
fn colour_spread(pixels: &[Pixel]) -> f32 {
    let samples = pixels.iter().step_by(13);
    let mean = |value: &dyn Fn(&Pixel) -> u32| samples.clone().map(value).sum::<u32>() as f64 / samples.len() as f64;
    let means = [0, 1, 2].map(|c| mean(&|pixel| pixel[c].into()));
    let covariance = |a: usize, b: usize| mean(&|pixel| pixel[a] as u32 * pixel[b] as u32) - means[a] * means[b];
    let green = covariance(1, 1);
    let unexplained: f64 = [0, 2].iter().map(|&c| covariance(c, c) - covariance(c, 1).powi(2) / green.max(1e-6)).sum();
    (unexplained.max(0.0).sqrt() / (means[1] + 16.0)) as f32
}

/// What alignment and completion need of a query or a reference.
#[derive(Clone)]
pub struct Embedding {
    /// `[cell][channel]`, of unit length.
    pub features: Vec<f32>,
    /// What references are shortlisted by.
    pub summary: Vec<f32>,
    pub thumbnail: Thumbnail,
    pub looks: Looks,
    /// At the backbone's size.
    pixels: Vec<Pixel>,
    // Measured when a network first asks for them.
    texture: OnceLock<Vec<f32>>,
    detail: OnceLock<Detail>,
}

impl Embedding {
    /// `pixels` are those of `frame` at the backbone's size.
    pub fn new(frame: Frame, pixels: &[Pixel], features: Vec<f32>) -> Embedding {
        Embedding {
            summary: summarise(&features),
            features,
            thumbnail: Thumbnail::new(frame, pixels),
            looks: Looks::new(pixels),
            pixels: pixels.into(),
            texture: OnceLock::new(),
            detail: OnceLock::new(),
        }
    }

    pub fn texture(&self) -> &[f32] {
        self.texture.get_or_init(|| texture::measure(&self.pixels))
    }

    pub fn detail(&self) -> &Detail {
        self.detail.get_or_init(|| Detail::new(&self.pixels))
    }
}

/// The backbone, with its preprocessing.
pub(super) struct Embedder {
    backbone: Backbone,
    precision: Precision,
    pub checksum: u32,
    normalised: Box<[[f32; 256]; 3]>,
}

impl Embedder {
    pub fn new(model: &Model, precision: Precision) -> Result<Embedder> {
        let weights = model.backbone_weights(precision)?;
        let (backbone, checksum) = join(|| Backbone::new(&weights, precision), || weights.checksum());
        let backbone = backbone.map_err(|error| model.blame(error))?;
        Ok(Embedder { backbone, precision, checksum, normalised: normalised_bytes().into() })
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// `resizer` has the backbone's size.
    pub fn embed(&self, frame: Frame, resizer: &mut Resizer, observer: &mut Observer) -> Result<Embedding> {
        let (pixels, patches) = observer.stage("preprocess", move |_| {
            let pixels = resizer.resize(frame);
            (pixels, backbone::patches(pixels, &self.normalised))
        });
        let features = observer.stage("backbone", |observer| self.backbone.features(patches?, observer))?;
        Ok(Embedding::new(frame, pixels, features))
    }
}
