//! The grids on which cues are given, and ways of bringing several references onto them.

use priqa_kernels::moments::rough_log2;
use priqa_kernels::raster::{Cpu, Lattice, Raster};

/// Cells along each side of the query, whatever its shape.
pub const CUE_SIDE: usize = 128;
/// The same for the cues from which the network takes its context.
pub const POOLED_SIDE: usize = 32;
/// SSIM's constants, for its terms of luminance and of structure.
pub const C1: f32 = 1e-4;
pub const C2: f32 = 9e-4;
/// The variance below which differences are those of rounding and compression: one grey level, squared.
pub const FAINT: f32 = 1.5e-5;
/// Below every cue.
const UNSEEN: f32 = -100.0;

pub fn cells() -> Lattice {
    Lattice::new(CUE_SIDE, CUE_SIDE)
}

pub fn pooled_cells() -> Lattice {
    Lattice::new(POOLED_SIDE, POOLED_SIDE)
}

pub fn uniform(lattice: Lattice, value: f32) -> Raster {
    Raster::new(lattice, vec![value; lattice.count()])
}

/// The mean of `formula` in each cell. It is computed for every window, so a fault smaller than a cell still moves it.
pub fn cue<const N: usize>(cpu: Cpu, inputs: [&Raster; N], formula: impl Fn([f32; N]) -> f32 + Sync) -> Raster {
    let windows = Raster::combine(cpu, inputs, formula);
    if windows.lattice() == cells() { windows } else { windows.resampled(cpu, cells()) }
}

/// An energy on a logarithmic scale, from 0 for none to about 3.
#[inline(always)]
pub fn log_energy(energy: f32) -> f32 {
    0.25 * rough_log2(1.0 + energy * FAINT.recip())
}

/// The sum of each raster times its share. There is at least one.
pub fn blend<'a>(cpu: Cpu, shares: &[Raster], rasters: impl IntoIterator<Item = &'a Raster>) -> Raster {
    let add = |sum: Option<Raster>, (share, own): (&Raster, &Raster)| match sum {
        None => Some(Raster::combine(cpu, [share, own], |[share, own]| share * own)),
        Some(sum) => Some(Raster::combine(cpu, [&sum, share, own], |[sum, share, own]| sum + share * own)),
    };
    shares.iter().zip(rasters).fold(None, add).expect("there is a reference")
}

/// A cue as [`highest`] takes it: it counts only where all of its references have the cell `inside`.
pub fn where_seen<const N: usize>(cpu: Cpu, cue: Raster, inside: [&Raster; N]) -> Raster {
    let hide =
        |cue, inside| Raster::combine(cpu, [&cue, inside], |[cue, inside]| if inside > 0.5 { cue } else { UNSEEN });
    inside.into_iter().fold(cue, hide)
}

/// The `count` highest values of each cell, from the top. Where there are fewer, the last repeats, or else 0.
pub fn highest(cpu: Cpu, mut rest: Vec<Raster>, count: usize) -> Vec<Raster> {
    let mut ranked = vec![uniform(cells(), 0.0)];
    for rank in 0..count {
        let mut top = rest.pop().unwrap_or_else(|| uniform(cells(), UNSEEN));
        for other in &mut rest {
            let higher = Raster::combine(cpu, [&top, other], |[a, b]| if a > b { a } else { b });
            *other = Raster::combine(cpu, [&top, other], |[a, b]| if a > b { b } else { a });
            top = higher;
        }
        ranked.push(Raster::combine(cpu, [&top, &ranked[rank]], |[top, last]| if top > UNSEEN { top } else { last }));
    }
    ranked.split_off(1)
}

#[cfg(test)]
mod tests {
    use priqa_kernels::simd::Level;

    use super::*;

    #[test]
    fn references_are_ranked_only_where_they_see() {
        let cpu = Cpu { level: Level::chosen(), threads: 1 };
        let ranked = |values: &[(f32, f32)]| {
            let seen =
                values.iter().map(|&(cue, inside)| where_seen(cpu, uniform(cells(), cue), [&uniform(cells(), inside)]));
            Vec::from_iter(highest(cpu, seen.collect(), 3).iter().map(|plane| plane.values()[5]))
        };
        assert_eq!(ranked(&[(0.2, 1.0), (0.9, 1.0), (-0.1, 1.0), (0.5, 1.0)]), [0.9, 0.5, 0.2]);
        assert_eq!(ranked(&[(0.2, 1.0), (0.9, 0.0), (0.5, 1.0)]), [0.5, 0.2, 0.2]);
        assert_eq!([ranked(&[(0.9, 0.0)]), ranked(&[])], [[0.0; 3]; 2]);
    }
}
