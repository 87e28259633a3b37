//! Brings the query and each reference to the references' mean exposure and white balance. No other cue then depends on
//! the query's own, so making a render darker cannot make it look better.

use priqa_kernels::raster::{Cpu, Raster};

use super::cells::pooled_cells;
use crate::stages::flow::Flow;
use crate::stages::flow::working_image::Pyramid;

/// The query's distance from the mean exposure, as a logarithm; the references' deviation from it; the same two for the
/// tint; and one over the number of references.
pub const EXPOSURE_CUES: usize = 5;

/// A change of exposure and white balance: `gain * value`, plus `tint` for chroma.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub gain: f32,
    pub tint: [f32; 2],
}

/// The change from one reference to the query, and how much of the query it rests on.
pub struct Measured(pub Exposure, f32);

impl Measured {
    /// Medians over the parts that match, so that a local fault does not move them. The reference is warped.
    pub fn new(cpu: Cpu, query: &Pyramid, luma: &Raster, chroma: &[Raster; 2], flow: &Flow) -> Measured {
        let pooled = |raster: &Raster| raster.resampled(cpu, pooled_cells());
        let weights = Raster::combine(cpu, [&flow.trust, &flow.inside], |[trust, inside]| trust + 0.05 * inside + 1e-6);
        let weights = pooled(&weights);
        let ratios =
            Raster::combine(cpu, [&pooled(&query.levels[2]), &pooled(luma)], |[a, b]| (a + 0.003) / (b + 0.003));
        let gain = weighted_median(&ratios, &weights).clamp(0.25, 4.0);
        let tint = [0, 1].map(|at| {
            let shifts =
                Raster::combine(cpu, [&pooled(&query.chroma[at]), &pooled(&chroma[at])], |[a, b]| a - gain * b);
            weighted_median(&shifts, &weights)
        });
        Measured(Exposure { gain, tint }, weights.values().iter().sum())
    }
}

pub struct CommonExposure {
    pub of_query: Exposure,
    pub of_references: Vec<Exposure>,
    pub cues: [f32; EXPOSURE_CUES],
}

impl CommonExposure {
    pub fn new(each: &[&Measured]) -> CommonExposure {
        let total: f32 = each.iter().map(|Measured(_, weight)| weight).sum();
        let mean = |value: &dyn Fn(&Exposure) -> f32| {
            each.iter().map(|Measured(own, weight)| value(own) * weight / total).sum::<f32>()
        };
        let offset = mean(&|own| own.gain.ln());
        let (gain, tint) = ((-offset).exp(), [0, 1].map(|at| mean(&|own| own.tint[at])));
        let common = |own: &Exposure| Exposure {
            gain: gain * own.gain,
            tint: [0, 1].map(|at| gain * (own.tint[at] - tint[at])),
        };
        let of_query = common(&Exposure { gain: 1.0, tint: [0.0; 2] });
        let power = |[cb, cr]: [f32; 2]| cb * cb + cr * cr;
        let [spread, tint_spread] =
            [mean(&|own| common(own).gain.ln().powi(2)), mean(&|own| power(common(own).tint))].map(f32::sqrt);
        CommonExposure {
            of_query,
            of_references: each.iter().map(|Measured(own, _)| common(own)).collect(),
            cues: [offset.abs(), spread, power(of_query.tint).sqrt(), tint_spread, (each.len() as f32).recip()],
        }
    }
}

pub fn weighted_median(values: &Raster, weights: &Raster) -> f32 {
    let mut pairs = Vec::from_iter(values.values().iter().copied().zip(weights.values().iter().copied()));
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut rest = 0.5 * weights.values().iter().sum::<f32>();
    let middle = pairs.iter().find(|(_, weight)| {
        rest -= weight;
        rest <= 0.0
    });
    middle.map_or(0.0, |(value, _)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_darker_query_changes_only_its_own_gain_and_distance() {
        let common = |darkening: f32| {
            let each = [0.8, 1.25].map(|gain| Measured(Exposure { gain: darkening * gain, tint: [0.0; 2] }, 1.0));
            let CommonExposure { of_query, of_references, cues } = CommonExposure::new(&each.each_ref());
            [of_query.gain, of_references[0].gain, cues[0], cues[1]].map(|value| (100.0 * value).round())
        };
        assert_eq!([common(1.0), common(0.5)], [[100.0, 80.0, 0.0, 22.0], [200.0, 80.0, 69.0, 22.0]]);
    }
}
