//! SSIM at one scale: of the query with each reference and with their blend, and of the references with each other.
//! Where they agree and the query differs, it is wrong. Where they disagree, as on leaves and glass, that says little.

use priqa_kernels::moments::local_mean;
use priqa_kernels::parallel;
use priqa_kernels::raster::{Cpu, Raster};

use super::cells::{C1, C2, FAINT, blend, cue, highest, log_energy, where_seen};

/// An image at the common exposure, with the mean and the variance in each of SSIM's windows.
pub struct Windows<'a> {
    image: &'a Raster,
    gain: f32,
    pub mean: Raster,
    pub variance: Raster,
}

impl<'a> Windows<'a> {
    pub fn new(cpu: Cpu, image: &'a Raster, gain: f32) -> Windows<'a> {
        let mean = local_mean(cpu, [image], |[value]| gain * value);
        let square = local_mean(cpu, [image], |[value]| value * value);
        let variance = Raster::combine(cpu, [&square, &mean], |[square, m]| (gain * gain * square - m * m).max(0.0));
        Windows { image, gain, mean, variance }
    }

    /// Their covariance in each window, and their SSIM in each cell.
    fn with(&self, cpu: Cpu, other: &Windows) -> (Raster, Raster) {
        let (product, gain) = (local_mean(cpu, [self.image, other.image], |[a, b]| a * b), self.gain * other.gain);
        let covariance = Raster::combine(cpu, [&product, &self.mean, &other.mean], |[ab, a, b]| gain * ab - a * b);
        let ssim =
            cue(cpu, [&covariance, &self.variance, &other.variance, &self.mean, &other.mean], |[ab, aa, bb, a, b]| {
                (2.0 * ab + C2) * (2.0 * a * b + C1) / ((aa + bb + C2) * (a * a + b * b + C1))
            });
        (covariance, ssim)
    }
}

/// The references at one scale.
pub struct Scale<'a> {
    pub each: Vec<Windows<'a>>,
    /// In each window, and summing to 1.
    pub shares: Vec<Raster>,
    /// In cells.
    pub inside: Vec<&'a Raster>,
}

impl Scale<'_> {
    pub fn mean_variance(&self, cpu: Cpu) -> Raster {
        blend(cpu, &self.shares, self.each.iter().map(|own| &own.variance))
    }

    /// SSIM's structure term with the average reference, and with their blend; the correlation with that; and the query's
    /// excess of variance. Then the `best` SSIMs with single references, and the `best_pairs` among them.
    pub fn cues(&self, cpu: Cpu, query: &Windows, [best, best_pairs]: [usize; 2]) -> Vec<Raster> {
        let (Scale { each, shares, inside }, all) = (self, Vec::from_iter(0..self.each.len()));
        let with_query = parallel::map(&all, cpu.threads, |&at| {
            let (covariance, ssim) = query.with(cpu, &each[at]);
            (covariance, where_seen(cpu, ssim, [inside[at]]))
        });
        let pairs = Vec::from_iter(all.iter().flat_map(|&second| (0..second).map(move |first| [first, second])));
        let among = parallel::map(&pairs, cpu.threads, |&[a, b]| {
            let (covariance, ssim) = each[a].with(cpu, &each[b]);
            (covariance, where_seen(cpu, ssim, [inside[a], inside[b]]))
        });
        let [(covariances, singles), (shared, among)]: [(Vec<_>, Vec<_>); 2] =
            [with_query, among].map(|own| own.into_iter().unzip());

        let (covariance, variance) = (blend(cpu, shares, &covariances), self.mean_variance(cpu));
        // Blending loses the variance of each pair's difference.
        let blended = pairs.iter().zip(&shared).fold(variance.clone(), |rest, (&[a, b], shared)| {
            let inputs = [&rest, &shares[a], &shares[b], &each[a].variance, &each[b].variance, shared];
            Raster::combine(cpu, inputs, |[rest, first, second, aa, bb, ab]| {
                (rest - first * second * (aa + bb - 2.0 * ab)).max(0.0)
            })
        });
        let structure =
            |theirs| cue(cpu, [&covariance, &query.variance, theirs], |[ab, a, b]| (2.0 * ab + C2) / (a + b + C2));
        let merged = [
            structure(&variance),
            structure(&blended),
            cue(cpu, [&covariance, &query.variance, &blended], |[ab, a, b]| ab / ((a + FAINT) * (b + FAINT)).sqrt()),
            cue(cpu, [&query.variance, &variance], |[a, b]| log_energy(a) - log_energy(b)),
        ];
        merged.into_iter().chain(highest(cpu, singles, best)).chain(highest(cpu, among, best_pairs)).collect()
    }
}
