//! What the pixels say about each part of the query: how it looks, and how it differs from the references warped
//! onto it. The refinement network turns these cues into the fidelity map.

mod cells;
pub mod exposure;
mod likeness;
mod warped;

use priqa_kernels::moments::{local_mean_of_derivatives, rough_log2};
use priqa_kernels::parallel;
use priqa_kernels::raster::{Cpu, Lattice, Raster};

use self::cells::{C1, C2, FAINT, blend, cells, cue, highest, log_energy, where_seen};
pub use self::cells::{CUE_SIDE, POOLED_SIDE, pooled_cells, uniform};
pub use self::exposure::EXPOSURE_CUES;
use self::exposure::{CommonExposure, Exposure};
use self::likeness::{Scale, Windows};
use self::warped::{SCALES, Warped, sharpness};
use crate::stages::correspondences::{Correspondences, MOST_REFERENCES};
use crate::stages::flow::working_image::Pyramid;

/// The channels: ten of the query's looks, two of its cover, and then those that compare it with the references.
pub const PIXEL_CUES: usize = 52;
/// Those again, and then [`Warped::motion`].
pub const POOLED_CUES: usize = PIXEL_CUES + 2;
/// At each scale, how many of the best references are given apart, and how many of the best pairs.
const RANKS: [[usize; 2]; SCALES] = [[4, 3], [2, 2], [1, 1]];

pub struct PixelCues {
    pub fine: Vec<Raster>,
    pub pooled: Vec<Raster>,
    pub exposure: [f32; EXPOSURE_CUES],
}

impl PixelCues {
    /// There is at least one reference.
    pub fn new(cpu: Cpu, query: &Pyramid, correspondences: Correspondences) -> PixelCues {
        let references = parallel::map(&correspondences.0, cpu.threads, |own| Warped::new(cpu, query, own));
        drop(correspondences);
        let exposure = CommonExposure::new(&Vec::from_iter(references.iter().map(|own| &own.exposure)));
        let comparison = Comparison::new(cpu, query, &references, &exposure);
        let fine = comparison.cues();
        let mut pooled = parallel::map(&fine, cpu.threads, |plane| plane.resampled(cpu, pooled_cells()));
        let shares = comparison.shares_on(pooled_cells());
        pooled.extend([0, 1].map(|at| blend(cpu, &shares, references.iter().map(|own| &own.motion[at]))));
        PixelCues { fine, pooled, exposure: exposure.cues }
    }
}

struct Comparison<'a> {
    cpu: Cpu,
    query: &'a Pyramid,
    references: &'a [Warped],
    exposure: &'a CommonExposure,
    /// On the flow's nodes: each reference counts where it sees the query and matches best.
    shares: Vec<Raster>,
    windows: [Windows<'a>; SCALES],
    /// In cells.
    sharpness: [Raster; 2],
    chroma: [Raster; 2],
}

/// A difference of luma or chroma, magnified near 0 and held within -1 and 1.
#[inline(always)]
fn softened(difference: f32) -> f32 {
    difference / (difference.abs() + 0.08)
}

#[inline(always)]
fn length(cb: f32, cr: f32) -> f32 {
    (cb * cb + cr * cr).sqrt()
}

fn exposed(cpu: Cpu, chroma: &[Raster; 2], Exposure { gain, tint }: Exposure) -> [Raster; 2] {
    [0, 1].map(|at| {
        let shift = tint[at];
        Raster::combine(cpu, [&chroma[at]], |[value]| gain * value + shift)
    })
}

fn sum<'a>(cpu: Cpu, lattice: Lattice, rasters: impl Iterator<Item = &'a Raster>) -> Raster {
    rasters.fold(uniform(lattice, 0.0), |sum, own| Raster::combine(cpu, [&sum, own], |[sum, own]| sum + own))
}

impl<'a> Comparison<'a> {
    fn new(cpu: Cpu, query: &'a Pyramid, references: &'a [Warped], exposure: &'a CommonExposure) -> Self {
        let (gain, weights) = (exposure.of_query.gain, references.iter().map(|own| &own.weight));
        let total = sum(cpu, references[0].weight.lattice(), weights.clone());
        let (windows, (sharpness, chroma)) = parallel::join(
            cpu.threads,
            || std::array::from_fn(|level| Windows::new(cpu, &query.levels[level], gain)),
            || {
                (
                    sharpness(cpu, &query.levels[0], gain).map(|plane| plane.resampled(cpu, cells())),
                    exposed(cpu, &query.chroma, exposure.of_query),
                )
            },
        );
        Comparison {
            shares: weights.map(|own| Raster::combine(cpu, [own, &total], |[own, total]| own / total)).collect(),
            windows,
            sharpness,
            chroma,
            cpu,
            query,
            references,
            exposure,
        }
    }

    fn shares_on(&self, lattice: Lattice) -> Vec<Raster> {
        self.shares.iter().map(|share| share.resampled(self.cpu, lattice)).collect()
    }

    fn exposures(&self) -> impl Iterator<Item = (&'a Warped, Exposure)> {
        self.references.iter().zip(self.exposure.of_references.iter().copied())
    }

    /// Most filters are too short to share between threads, so whole groups of cues are.
    fn cues(&self) -> Vec<Raster> {
        let cpu = self.cpu;
        let count = sum(cpu, cells(), self.references.iter().map(|own| &own.inside));
        let [seen, views] =
            [1.0, MOST_REFERENCES as f32].map(|most| cue(cpu, [&count], |[count]| (count / most).min(1.0)));
        let if_seen = |cues: Vec<Raster>| {
            Vec::from_iter(cues.iter().map(|own| Raster::combine(cpu, [own, &seen], |[own, seen]| own * seen)))
        };
        let flows = |at: usize| self.references.iter().map(move |own| &own.flow[at]);
        let groups: [&(dyn Fn() -> Vec<Raster> + Sync); 6] = [
            &|| self.looks().into_iter().chain([seen.clone(), views.clone()]).collect(),
            &|| if_seen(self.likeness(0)),
            &|| if_seen(self.likeness(1)),
            &|| if_seen(self.likeness(2)),
            &|| if_seen(self.relative_sharpness()),
            &|| if_seen([0, 1, 2, 3, 4].map(|at| blend(cpu, &self.shares, flows(at)).resampled(cpu, cells())).into()),
        ];
        parallel::map(&groups, cpu.threads, |group| group()).into_iter().flatten().collect()
    }

    fn likeness(&self, level: usize) -> Vec<Raster> {
        let scale = Scale {
            each: self
                .exposures()
                .map(|(own, exposure)| Windows::new(self.cpu, &own.luma[level], exposure.gain))
                .collect(),
            shares: self.shares_on(self.windows[level].mean.lattice()),
            inside: self.references.iter().map(|own| &own.inside).collect(),
        };
        let mut cues = scale.cues(self.cpu, &self.windows[level], RANKS[level]);
        if level == 0 {
            cues.extend(self.light(&scale).into_iter().chain(self.colour(&scale.shares)));
        }
        cues
    }

    /// The sharpness; how much the gradients share a direction, as in streaks; saturation; luma; the share of SSIM's two
    /// terms that their constants make up, which no fault takes away; and the variance at each scale.
    fn looks(&self) -> [Raster; 10] {
        let (cpu, Windows { mean, variance, .. }, image) = (self.cpu, &self.windows[0], &self.query.levels[0]);
        let energy = local_mean_of_derivatives(cpu, image, |[x, y, _]| x * x + y * y);
        let upright = local_mean_of_derivatives(cpu, image, |[x, y, _]| x * x - y * y);
        let diagonal = local_mean_of_derivatives(cpu, image, |[x, y, _]| 2.0 * x * y);
        let faint = FAINT / self.exposure.of_query.gain.powi(2);
        let coherence = cue(cpu, [&energy, &upright, &diagonal], |[energy, a, b]| length(a, b) / (energy + faint));
        let saturation = cue(cpu, self.chroma.each_ref(), |[cb, cr]| length(cb, cr));
        let darkness = cue(cpu, [mean], |[mean]| 10.0 * C1 / (2.0 * mean * mean + 10.0 * C1));
        let flatness = cue(cpu, [variance], |[variance]| C2 / (2.0 * variance + C2));
        let [fine, middle, coarse] = self.windows.each_ref().map(|of| cue(cpu, [&of.variance], |[v]| log_energy(v)));
        let [slope, grain] = self.sharpness.clone();
        [slope, grain, coherence, saturation, mean.resampled(cpu, cells()), darkness, flatness, fine, middle, coarse]
    }

    /// The references' flatness; how much lighter the query is; the root of what SSIM's luminance term loses; and how
    /// much the references differ in lightness.
    fn light(&self, scale: &Scale) -> [Raster; 4] {
        let cpu = self.cpu;
        let mean = blend(cpu, &scale.shares, scale.each.iter().map(|own| &own.mean));
        let distances = scale.each.iter().map(|own| Raster::combine(cpu, [&own.mean, &mean], |[a, b]| (a - b).abs()));
        let (spread, means) = (blend(cpu, &scale.shares, &Vec::from_iter(distances)), [&self.windows[0].mean, &mean]);
        [
            cue(cpu, [&scale.mean_variance(cpu)], |[variance]| C2 / (2.0 * variance + C2)),
            cue(cpu, means, |[a, b]| softened(a - b)),
            cue(cpu, means, |[a, b]| (a - b).abs() / (a * a + b * b + C1).sqrt()),
            cue(cpu, [&spread], |[spread]| softened(2.0 * spread)),
        ]
    }

    /// The distance between the chromas, and the query's excess of saturation.
    fn colour(&self, shares: &[Raster]) -> [Raster; 2] {
        let each = Vec::from_iter(self.exposures().map(|(own, exposure)| exposed(self.cpu, &own.chroma, exposure)));
        let [cb, cr] = [0, 1].map(|at| blend(self.cpu, shares, each.iter().map(|own| &own[at])));
        let inputs = [&self.chroma[0], &self.chroma[1], &cb, &cr];
        [
            cue(self.cpu, inputs, |[a, b, c, d]| softened(2.0 * length(a - c, b - d))),
            cue(self.cpu, inputs, |[a, b, c, d]| softened(2.0 * (length(a, b) - length(c, d)))),
        ]
    }

    /// The query's excess of slope and of grain. Photos differ in both, so then that of grain over the softest reference,
    /// and over the sharpest.
    fn relative_sharpness(&self) -> Vec<Raster> {
        let (cpu, shares) = (self.cpu, self.shares_on(cells()));
        let [slopes, grains] = [0, 1].map(|at| {
            Vec::from_iter(self.exposures().map(|(own, exposure)| {
                // `log_energy(gain^2 * energy)`, for energies well above `FAINT`.
                let lift = 0.5 * rough_log2(exposure.gain);
                cue(cpu, [&self.sharpness[at], &own.sharpness[at]], |[own, theirs]| {
                    own - theirs - lift * theirs.min(1.0)
                })
            }))
        });
        let mut cues = vec![blend(cpu, &shares, &slopes), blend(cpu, &shares, &grains)];
        let seen = grains.into_iter().zip(self.references).map(|(grain, own)| where_seen(cpu, grain, [&own.inside]));
        let mut ranked = highest(cpu, seen.collect(), MOST_REFERENCES);
        ranked.drain(1..MOST_REFERENCES - 1);
        cues.extend(ranked);
        cues
    }
}
