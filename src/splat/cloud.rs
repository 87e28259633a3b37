//! A splat in memory.

use std::path::{Path, PathBuf};

use half::f16;
use priqa_kernels::splatting::{Cloud, Gaussian};

use super::placement::Placement;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::io::memory;
use crate::io::points::ply::HARMONIC;

pub const MAX_GAUSSIANS: u64 = 50_000_000;
/// The coefficients of a channel beside its mean, for harmonics of each order.
pub const COEFFICIENTS: [usize; 5] = [0, 3, 8, 15, 24];
/// Those of the fourth order are dropped.
const MOST_COEFFICIENTS: usize = 15;
/// The variance that 3DGS adds to each footprint, in square pixels.
pub const BLUR: f32 = 0.3;

/// The Gaussians of one file.
#[derive(Clone)]
pub struct Splat {
    pub(crate) file: PathBuf,
    /// In the file's order. One that cannot be drawn is a default one, which is transparent.
    pub(crate) gaussians: Vec<Gaussian>,
    pub(super) harmonics: Vec<f16>,
    /// How many a channel has in the file.
    pub(super) coefficients: usize,
    /// The variance of the anti-aliasing filter, if it was trained with one.
    pub(super) antialiasing: Option<f32>,
    /// Whether the file is a PLY with a row for each Gaussian.
    pub(super) is_plain_ply: bool,
    pub(crate) placement: Placement,
}

pub fn colour_of(coefficient: f32) -> f32 {
    0.5 + HARMONIC as f32 * coefficient
}

pub fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

impl Splat {
    /// An empty one, with room for `count`.
    pub(super) fn with_room(count: u64, coefficients: usize) -> Result<Splat> {
        if !(1..=MAX_GAUSSIANS).contains(&count) {
            fail!(Input, "it has {count} Gaussians; there must be 1 to {} million", MAX_GAUSSIANS / 1_000_000);
        }
        let terms = 3 * coefficients.min(MOST_COEFFICIENTS);
        let bytes = count * (size_of::<Gaussian>() + 2 * terms + size_of::<u64>()) as u64;
        if !memory::promise(bytes) {
            fail!(Input, "it has {count} Gaussians, and the {} MiB of memory for them are not available", bytes >> 20);
        }
        Ok(Splat {
            file: PathBuf::new(),
            gaussians: Vec::with_capacity(count as usize),
            harmonics: Vec::with_capacity(count as usize * terms),
            coefficients,
            antialiasing: None,
            is_plain_ply: false,
            placement: Placement::SAME,
        })
    }

    /// Adds the next Gaussian's harmonics. `term` gets a channel and a coefficient.
    pub(super) fn push_harmonics(&mut self, term: impl Fn(usize, usize) -> f32) {
        use half::slice::HalfFloatSliceExt;

        let (count, start, mut terms) = (self.coefficients.min(MOST_COEFFICIENTS), self.harmonics.len(), [0.0; 45]);
        for channel in 0..3 {
            (0..count).for_each(|coefficient| terms[channel * count + coefficient] = term(channel, coefficient));
        }
        self.harmonics.resize(start + 3 * count, f16::ZERO);
        self.harmonics[start..].convert_from_f32_slice(&terms[..3 * count]);
    }

    /// Brings rotations to unit length, and blanks the Gaussians that cannot be drawn.
    pub(super) fn checked(mut self, file: &Path) -> Result<Splat> {
        let terms = self.harmonics.len() / self.gaussians.len().max(1);
        for (index, gaussian) in self.gaussians.iter_mut().enumerate() {
            let length = gaussian.rotation.iter().map(|term| term * term).sum::<f32>().sqrt();
            gaussian.rotation = gaussian.rotation.map(|term| term / length);
            let Gaussian { position, opacity, scale, rotation, colour } = *gaussian;
            let numbers = [position, scale, colour].into_iter().flatten().chain(rotation).chain([opacity]);
            let harmonics = &mut self.harmonics[index * terms..][..terms];
            let is_finite = numbers.fold(true, |all, number| all & number.is_finite());
            if !harmonics.iter().fold(is_finite && length.is_normal(), |all, term| all & term.is_finite()) {
                *gaussian = Gaussian::default();
                harmonics.fill(f16::ZERO);
            }
        }
        if self.spoilt().count() == self.count() {
            fail!(
                Input,
                "each of its Gaussians has a number that is not finite (NaN), as after training that diverged"
            );
        }
        Ok(Splat { file: file.into(), ..self })
    }

    pub(crate) fn is_spoilt(&self, index: usize) -> bool {
        self.gaussians[index].rotation == [0.0; 4]
    }

    fn spoilt(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(|&index| self.is_spoilt(index))
    }

    /// Says how many Gaussians cannot be drawn, if any.
    pub(crate) fn warning(&self) -> Option<Error> {
        let (count, all) = (self.spoilt().count(), self.count());
        let cause = format!("{count} of its {all} Gaussians have a number that is not finite (NaN), and are left out");
        (count > 0).then(|| Error::at(ErrorKind::Input, &self.file, cause))
    }

    /// The number of Gaussians in its file.
    pub fn count(&self) -> usize {
        self.gaussians.len()
    }

    /// For the benchmark.
    #[doc(hidden)]
    pub fn cloud(&self) -> Cloud<'_> {
        Cloud { gaussians: &self.gaussians, harmonics: &self.harmonics }
    }
}

impl std::fmt::Debug for Splat {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Splat({} Gaussians of {:?})", self.count(), self.file)
    }
}
