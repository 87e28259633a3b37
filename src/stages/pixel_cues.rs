//! What the pixels say about each part of the query: how it looks, and how it differs from the references warped
//! onto it. The refinement network turns these cues into the fidelity map.
//!
//! Local statistics have SSIM's window, at the first three levels of the pyramid. Each cue is computed for every window
//! and then averaged over a cell, so a fault smaller than a cell still moves it.

use priqa_kernels::moments::{local_mean, local_mean_of_derivatives, rough_log2};
use priqa_kernels::parallel::{self, join};
use priqa_kernels::raster::{Cpu, Lattice, Raster};

use crate::stages::correspondences::{Correspondence, Correspondences};
use crate::stages::flow::Flow;
use crate::stages::flow::working_image::Pyramid;

/// Cells along each side of the query, whatever its shape.
pub const CUE_SIDE: usize = 128;
/// The same for the cues averaged over blocks of cells, from which the network takes its context.
pub const POOLED_SIDE: usize = 32;
/// The channels: those of [`QueryCues::own_cues`], then those of [`QueryCues::compare`].
pub const PIXEL_CUES: usize = OWN_CUES + PAIR_CUES;
const OWN_CUES: usize = 10;
const PAIR_CUES: usize = 26;

const SCALES: usize = 3;
/// SSIM's constants, for its terms of luminance and of structure.
const C1: f32 = 1e-4;
const C2: f32 = 9e-4;
/// The variance below which differences are those of rounding and compression: one grey level, squared.
const FAINT: f32 = 1.5e-5;

pub struct PixelCues {
    /// [`PIXEL_CUES`] rasters of [`CUE_SIDE`] squared.
    pub planes: Vec<Raster>,
}

impl PixelCues {
    /// Each reference counts where it sees the query and matches best.
    pub fn new(query: &QueryCues, correspondences: Correspondences) -> PixelCues {
        let (cpu, nothing) = (query.cpu, Raster::new(cells(), vec![0.0; cells().count()]));
        let (mut merged, mut total) = (vec![], nothing.clone());
        for Correspondence { pixels, flow, .. } in correspondences.0 {
            let (cues, weight) = (query.compare(pixels, &flow), reference_weight(cpu, &flow));
            total = Raster::combine(cpu, [&total, &weight], |[total, weight]| total + weight);
            if merged.is_empty() {
                merged = cues.into();
            } else {
                for (mean, cue) in merged.iter_mut().zip(&cues) {
                    *mean = Raster::combine(cpu, [mean, cue, &weight, &total], |[mean, cue, weight, total]| {
                        mean + (cue - mean) * (weight / total)
                    });
                }
            }
        }
        merged.resize(PAIR_CUES, nothing);
        PixelCues { planes: query.own_cues().into_iter().chain(merged).collect() }
    }

    /// The planes at [`POOLED_SIDE`].
    pub fn pooled(&self, cpu: Cpu) -> Vec<Raster> {
        parallel::map(&self.planes, cpu.threads, |plane| plane.resampled(cpu, Lattice::new(POOLED_SIDE, POOLED_SIDE)))
    }
}

fn cells() -> Lattice {
    Lattice::new(CUE_SIDE, CUE_SIDE)
}

/// A reference's weight in each cell, above zero. It goes by the surroundings, so that a damaged cell does not simply
/// go to whichever reference happens to resemble it.
fn reference_weight(cpu: Cpu, flow: &Flow) -> Raster {
    let around = flow.trust.resampled(cpu, Lattice::new(POOLED_SIDE, POOLED_SIDE)).smoothed(cpu);
    let [around, inside] = [&around, &flow.inside].map(|raster| raster.resampled(cpu, cells()));
    Raster::combine(cpu, [&around, &inside], |[around, inside]| {
        let match_quality = (around + 0.2) * (around + 0.2);
        1e-9 + inside * (match_quality * match_quality) * (match_quality * match_quality)
    })
}

/// An energy on a logarithmic scale, from 0 for none to about 3.
#[inline(always)]
fn log_energy(energy: f32) -> f32 {
    0.25 * rough_log2(1.0 + energy * FAINT.recip())
}

/// The local mean and variance of one level.
struct Moments {
    mean: Raster,
    variance: Raster,
}

impl Moments {
    fn new(cpu: Cpu, image: &Raster) -> Moments {
        let mean = local_mean(cpu, [image], |[value]| value);
        let square = local_mean(cpu, [image], |[value]| value * value);
        Moments { variance: Raster::combine(cpu, [&square, &mean], |[square, m]| (square - m * m).max(0.0)), mean }
    }
}

/// How sharp an image is, measured on its own pixels: interpolation would blur a warped one.
struct Sharpness {
    /// The [`log_energy`] of the gradient, and of the Laplacian.
    slope: Raster,
    grain: Raster,
    /// From 0 to 1: how much the gradients share a direction, as in streaks and needles.
    coherence: Raster,
}

impl Sharpness {
    fn new(cpu: Cpu, image: &Raster) -> Sharpness {
        let energy = local_mean_of_derivatives(cpu, image, |[x, y, _]| x * x + y * y);
        let upright = local_mean_of_derivatives(cpu, image, |[x, y, _]| x * x - y * y);
        let diagonal = local_mean_of_derivatives(cpu, image, |[x, y, _]| 2.0 * x * y);
        let grain = local_mean_of_derivatives(cpu, image, |[_, _, laplacian]| 0.25 * laplacian * laplacian);
        Sharpness {
            slope: Raster::combine(cpu, [&energy], |[energy]| log_energy(energy)),
            grain: Raster::combine(cpu, [&grain], |[grain]| log_energy(grain)),
            coherence: Raster::combine(cpu, [&energy, &upright, &diagonal], |[energy, upright, diagonal]| {
                (upright * upright + diagonal * diagonal).sqrt() / (energy + FAINT)
            }),
        }
    }
}

/// The query, with what does not depend on a reference.
pub struct QueryCues<'a> {
    cpu: Cpu,
    pyramid: &'a Pyramid,
    moments: [Moments; SCALES],
    /// In cells: the three measures of [`Sharpness`], then the saturation.
    looks: [Raster; 4],
}

impl<'a> QueryCues<'a> {
    pub fn new(cpu: Cpu, pyramid: &'a Pyramid) -> Self {
        let Sharpness { slope, grain, coherence } = Sharpness::new(cpu, &pyramid.levels[0]);
        let saturation = Raster::combine(cpu, pyramid.chroma.each_ref(), |[cb, cr]| (cb * cb + cr * cr).sqrt());
        let looks = [slope, grain, coherence, saturation].map(|raster| raster.resampled(cpu, cells()));
        QueryCues {
            cpu,
            moments: std::array::from_fn(|level| Moments::new(cpu, &pyramid.levels[level])),
            pyramid,
            looks,
        }
    }

    /// The mean of `formula` in each cell.
    fn cue<const N: usize>(&self, inputs: [&Raster; N], formula: impl Fn([f32; N]) -> f32 + Sync) -> Raster {
        let windows = Raster::combine(self.cpu, inputs, formula);
        if windows.lattice() == cells() { windows } else { windows.resampled(self.cpu, cells()) }
    }

    /// The looks; luma; the share of SSIM's luminance and structure terms that their constants make up, which no fault
    /// takes away; and the variance at each scale.
    fn own_cues(&self) -> [Raster; OWN_CUES] {
        let Moments { mean, variance } = &self.moments[0];
        let luma = mean.resampled(self.cpu, cells());
        let darkness = self.cue([mean], |[mean]| 10.0 * C1 / (2.0 * mean * mean + 10.0 * C1));
        let flatness = self.cue([variance], |[variance]| C2 / (2.0 * variance + C2));
        let [fine, middle, coarse] = self.moments.each_ref().map(|of| self.cue([&of.variance], |[v]| log_energy(v)));
        let [slope, grain, coherence, saturation] = self.looks.clone();
        [slope, grain, coherence, saturation, luma, darkness, flatness, fine, middle, coarse]
    }

    /// The first is 1 where the reference has the cell in view. It multiplies all the others.
    fn compare(&self, reference: Pyramid, flow: &Flow) -> [Raster; PAIR_CUES] {
        let cpu = self.cpu;
        let inside = flow.inside.resampled(cpu, cells());
        let warp =
            |source: &Raster, level: usize| flow.field.warp(cpu, source, self.pyramid.levels[level].lattice(), 0);
        let zoom = reference.lattice().count() as f32 / self.pyramid.lattice().count() as f32;
        let (([fine, middle, coarse], chroma, exposure), (sharpness, geometry)) = join(
            cpu.threads,
            || {
                let chroma = reference.chroma.each_ref().map(|plane| warp(plane, 1));
                let fine = warp(&reference.levels[0], 0);
                let middle = fine.halved(cpu);
                let coarse = middle.halved(cpu);
                let exposure = Exposure::new(cpu, self.pyramid, &coarse, &chroma, flow);
                ([fine, middle, coarse], chroma, exposure)
            },
            || {
                let Sharpness { slope, grain, coherence } = Sharpness::new(cpu, &reference.levels[0]);
                ([slope, grain, coherence].map(|of| warp(&of, 1).resampled(cpu, cells())), self.geometry(flow, zoom))
            },
        );
        drop(reference);

        let [slope, grain] = [0, 1].map(|at| {
            // `log_energy(gain^2 * energy)`, for energies well above `FAINT`.
            let lift = 0.5 * rough_log2(exposure.gain);
            self.cue([&self.looks[at], &sharpness[at]], |[own, theirs]| own - theirs - lift * theirs.min(1.0))
        });
        let coherence = self.cue([&self.looks[2], &sharpness[2]], |[own, theirs]| own - theirs);
        let structure = |level, warped| self.structure(level, warped, &Moments::new(cpu, warped), exposure.gain);
        let ((light, finest), (second, third, colour)) = join(
            cpu.threads,
            || {
                let moments = Moments::new(cpu, &fine);
                (self.light(&moments, exposure.gain), self.structure(0, &fine, &moments, exposure.gain))
            },
            || (structure(1, &middle), structure(2, &coarse), self.colour(&chroma, &exposure)),
        );
        let ([flatness, lighter, luminance], [tint, saturation]) = (light, colour);
        let [structure_0, correlation_0, contrast_0] = finest;
        let [structure_1, correlation_1, contrast_1] = second;
        let [structure_2, correlation_2, contrast_2] = third;
        let [trust, confidence, occlusion, roughness, scale, parallax, motion] = geometry;
        let gain = self.cue([&inside], |_| rough_log2(exposure.gain).abs());
        let whole = self.cue([&inside], |_| 1.0);
        [
            whole,
            structure_0,
            correlation_0,
            contrast_0,
            structure_1,
            correlation_1,
            contrast_1,
            structure_2,
            correlation_2,
            contrast_2,
            slope,
            grain,
            coherence,
            flatness,
            lighter,
            luminance,
            tint,
            saturation,
            gain,
            trust,
            confidence,
            occlusion,
            roughness,
            scale,
            parallax,
            motion,
        ]
        .map(|cue| Raster::combine(cpu, [&cue, &inside], |[cue, inside]| cue * inside))
    }

    /// SSIM's term of contrast and structure, the correlation alone, and the query's excess of variance.
    fn structure(&self, level: usize, warped: &Raster, theirs: &Moments, gain: f32) -> [Raster; 3] {
        let (own, image) = (&self.moments[level], &self.pyramid.levels[level]);
        let product = local_mean(self.cpu, [image, warped], |[a, b]| a * b);
        let covariance =
            Raster::combine(self.cpu, [&product, &own.mean, &theirs.mean], |[ab, a, b]| gain * (ab - a * b));
        let (inputs, power) = ([&covariance, &own.variance, &theirs.variance], gain * gain);
        [
            self.cue(inputs, |[ab, a, b]| (2.0 * ab + C2) / (a + power * b + C2)),
            self.cue(inputs, |[ab, a, b]| ab / ((a + FAINT) * (power * b + FAINT)).sqrt()),
            self.cue(inputs, |[_, a, b]| log_energy(a) - log_energy(power * b)),
        ]
    }

    /// The reference's flatness, how much lighter the query is, and the root of what SSIM's luminance term loses.
    fn light(&self, theirs: &Moments, gain: f32) -> [Raster; 3] {
        let means = [&self.moments[0].mean, &theirs.mean];
        [
            self.cue([&theirs.variance], |[variance]| C2 / (2.0 * gain * gain * variance + C2)),
            self.cue(means, |[a, b]| softened(a - gain * b)),
            self.cue(means, |[a, b]| (a - gain * b).abs() / (a * a + gain * gain * b * b + C1).sqrt()),
        ]
    }

    /// The distance between the chromas, and the query's excess of saturation.
    fn colour(&self, [cb, cr]: &[Raster; 2], &Exposure { gain, tint }: &Exposure) -> [Raster; 2] {
        let inputs = [&self.pyramid.chroma[0], &self.pyramid.chroma[1], cb, cr];
        let length = |cb: f32, cr: f32| (cb * cb + cr * cr).sqrt();
        [
            self.cue(inputs, |[a, b, c, d]| softened(2.0 * length(a - gain * c - tint[0], b - gain * d - tint[1]))),
            self.cue(inputs, |[a, b, c, d]| softened(2.0 * (length(a - tint[0], b - tint[1]) - gain * length(c, d)))),
        ]
    }

    /// The flow's trust, confidence and occlusion; how far it strays from its neighbours; the logarithm of the
    /// reference's pixels for each of the query's; the parallax; and how far the view moved.
    fn geometry(&self, flow: &Flow, zoom: f32) -> [Raster; 7] {
        let (cpu, Flow { field, smooth, .. }) = (self.cpu, flow);
        let [width, height] = self.pyramid.lattice().extent;
        let log_pixels =
            |x: f32, y: f32| 0.25 * rough_log2(1.0 + 16.0 * (x * x * width * width + y * y * height * height));
        let under = smooth.on(cpu, field.lattice());
        let [x, y] =
            [(&field.x, &under.x), (&field.y, &under.y)].map(|(a, b)| Raster::combine(cpu, [a, b], |[a, b]| a - b));
        let scale = smooth.lattice().positions().map(|position| {
            let [[_, xx, xy], [_, yx, yy]] = smooth.at_with_slopes(position);
            0.5 * rough_log2((zoom * (xx * yy - xy * yx).abs()).clamp(1.0 / 64.0, 64.0))
        });
        let motion = (smooth.lattice().positions().zip(smooth.places()))
            .map(|([x, y], [u, v])| 0.25 * rough_log2(1.0 + 4e4 * ((u - x) * (u - x) + (v - y) * (v - y))));
        [
            flow.trust.resampled(cpu, cells()),
            flow.confidence.resampled(cpu, cells()),
            flow.occlusion.smoothed(cpu).resampled(cpu, cells()),
            self.cue([&x, &y, &x.smoothed(cpu), &y.smoothed(cpu)], |[x, y, u, v]| log_pixels(x - u, y - v)),
            Raster::new(smooth.lattice(), scale).resampled(cpu, cells()),
            self.cue([&x, &y], |[x, y]| log_pixels(x, y)),
            Raster::new(smooth.lattice(), motion).resampled(cpu, cells()),
        ]
    }
}

/// A difference of luma or chroma, magnified near 0 and held within -1 and 1.
#[inline(always)]
fn softened(difference: f32) -> f32 {
    difference / (difference.abs() + 0.08)
}

/// The change of exposure and white balance from the reference to the query: `gain * reference`, plus `tint` for chroma.
struct Exposure {
    gain: f32,
    tint: [f32; 2],
}

impl Exposure {
    /// Medians over the parts that match, so that a local fault does not move them.
    fn new(cpu: Cpu, query: &Pyramid, luma: &Raster, chroma: &[Raster; 2], flow: &Flow) -> Exposure {
        let pooled = |raster: &Raster| raster.resampled(cpu, Lattice::new(POOLED_SIDE, POOLED_SIDE));
        let weights = Raster::combine(cpu, [&flow.trust, &flow.inside], |[trust, inside]| trust + 0.05 * inside + 1e-6);
        let weights = pooled(&weights);
        let ratios = Raster::combine(cpu, [&pooled(&query.levels[2]), &pooled(luma)], |[a, b]| (a + 0.01) / (b + 0.01));
        let gain = weighted_median(&ratios, &weights).clamp(0.25, 4.0);
        let tint = [0, 1].map(|at| {
            let shifts =
                Raster::combine(cpu, [&pooled(&query.chroma[at]), &pooled(&chroma[at])], |[a, b]| a - gain * b);
            weighted_median(&shifts, &weights)
        });
        Exposure { gain, tint }
    }
}

fn weighted_median(values: &Raster, weights: &Raster) -> f32 {
    let mut pairs = Vec::from_iter(values.values().iter().zip(weights.values()));
    pairs.sort_by(|a, b| a.0.total_cmp(b.0));
    let mut rest = 0.5 * weights.values().iter().sum::<f32>();
    let middle = pairs.iter().find(|(_, weight)| {
        rest -= **weight;
        rest <= 0.0
    });
    middle.map_or(0.0, |(value, _)| **value)
}
