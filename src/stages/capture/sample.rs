//! What is kept of a frame: little in memory, and the rest on disk.

use priqa_kernels::moments::local_mean_of_derivatives;
use priqa_kernels::raster::{Cpu, Raster};

use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;
use crate::runtime::model::dinov2::WIDTH;
use crate::stages::align::{CELLS, SIDE};
use crate::stages::flow::working_image::WorkingImage;

/// Frames are compared at this longer side, at most. The network has learnt from that size.
const COMPARED_SIDE: usize = 640;
/// A feature of unit length has hardly any term above `127 / this`.
const FEATURE_SCALE: f32 = 400.0;

pub struct Sample {
    /// `[cell][channel]`, of about unit length.
    pub features: Vec<f32>,
    pub image: WorkingImage,
}

/// What witnesses are chosen by.
pub struct Signature {
    /// The mean feature of each quarter of the frame, together of unit length.
    looks: Vec<f32>,
    /// The logarithm of its finest detail over its coarser. It compares only between frames of the same things.
    pub crispness: f32,
}

impl Signature {
    /// From 0 for equal frames.
    pub fn distance_to(&self, other: &Signature) -> f32 {
        let pairs = self.looks.as_chunks::<16>().0.iter().zip(other.looks.as_chunks::<16>().0);
        let sums = pairs.fold([0.0f32; 16], |sums, (a, b)| std::array::from_fn(|k| sums[k] + a[k] * b[k]));
        (1.0 - sums.iter().sum::<f32>()).max(0.0)
    }
}

/// The gradient's energy in the direction that has least, which is the one that motion blurs.
fn least_energy(cpu: Cpu, image: &Raster) -> f32 {
    let mean = |raster: Raster| raster.values().iter().sum::<f32>() / raster.values().len() as f32;
    let xx = mean(local_mean_of_derivatives(cpu, image, |[x, _, _]| x * x));
    let xy = mean(local_mean_of_derivatives(cpu, image, |[x, y, _]| x * y));
    let yy = mean(local_mean_of_derivatives(cpu, image, |[_, y, _]| y * y));
    (0.5 * (xx + yy) - (0.5 * (xx - yy)).hypot(xy)).max(0.0) + 1e-7
}

impl Sample {
    pub fn new(cpu: Cpu, frame: Frame, hidden: Option<&IgnoreMask>, features: Vec<f32>) -> Sample {
        let side = frame.width().max(frame.height()).min(COMPARED_SIDE);
        Sample { features, image: WorkingImage::with_side(cpu, frame, side).hiding(cpu, hidden) }
    }

    pub fn signature(&self, cpu: Cpu) -> Signature {
        let mut looks = vec![0.0; 4 * WIDTH];
        for (cell, feature) in self.features.chunks_exact(WIDTH).enumerate() {
            let quarter = 2 * (2 * cell / CELLS) + 2 * (cell % SIDE) / SIDE;
            looks[quarter * WIDTH..].iter_mut().zip(feature).for_each(|(sum, value)| *sum += value);
        }
        let (length, pixels) =
            (looks.iter().map(|own| own * own).sum::<f32>().sqrt().max(1e-9), self.image.pyramid(cpu));
        looks.iter_mut().for_each(|own| *own /= length);
        Signature {
            looks,
            crispness: (least_energy(cpu, &pixels.levels[0]) / least_energy(cpu, &pixels.levels[2])).ln(),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.features
            .iter()
            .map(|term| (term * FEATURE_SCALE).round() as i8 as u8)
            .chain(self.image.to_bytes())
            .collect()
    }

    pub fn from_bytes(cpu: Cpu, bytes: &[u8]) -> Sample {
        let (features, image) = bytes.split_at(CELLS * WIDTH);
        let features = features.iter().map(|&byte| f32::from(byte as i8) / FEATURE_SCALE).collect();
        Sample { features, image: WorkingImage::from_bytes(cpu, image) }
    }
}
