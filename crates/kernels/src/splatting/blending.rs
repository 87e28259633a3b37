//! What one footprint does to the blocks of a tile.

use std::array::from_fn;

use super::projection::{BLOCK, Footprint};
use super::scene::{Evidence, LEAST_ALPHA, MOST_ALPHA, Trace};
use crate::math::exp2;
use crate::simd::Simd;

pub const PIXELS: usize = BLOCK * BLOCK;
pub type Block<const PLANES: usize> = [[f32; PIXELS]; PLANES];

/// The centres of a block's pixels.
const COLUMNS: [f32; PIXELS] = [0.5, 1.5, 2.5, 3.5, 0.5, 1.5, 2.5, 3.5, 0.5, 1.5, 2.5, 3.5, 0.5, 1.5, 2.5, 3.5];
const ROWS: [f32; PIXELS] = [0.5, 0.5, 0.5, 0.5, 1.5, 1.5, 1.5, 1.5, 2.5, 2.5, 2.5, 2.5, 3.5, 3.5, 3.5, 3.5];
/// Where a tile's blocks start, along either side.
const STARTS: [f32; 8] = [0.0, 4.0, 8.0, 12.0, 16.0, 20.0, 24.0, 28.0];

pub trait Blender<const PLANES: usize> {
    type Output: Send;
    /// Whether it gets the footprints of the Gaussians that are left out.
    const TAKES_LEFT_OUT: bool;

    /// Blends the footprint into the `chosen` blocks of the tile at `corner`.
    fn blend<S: Simd>(
        simd: S,
        footprint: &Footprint,
        corner: [f32; 2],
        blocks: &mut [Block<PLANES>; 64],
        chosen: u64,
    ) -> Option<Self::Output>;
}

/// Evaluates `$body` for each vector of each chosen block, with `$at` its place in the block.
macro_rules! for_each_alpha {
    ($simd:ident, $footprint:ident, $corner:ident, $blocks:ident, $chosen:ident, |$block:ident, $at:ident, $alpha:ident| $body:expr) => {{
        let [left, top]: [_; 2] = from_fn(|k| $simd.splat($corner[k] - $footprint.centre[k]));
        let (across, down, lean) =
            ($simd.splat($footprint.across), $simd.splat($footprint.down), $simd.splat($footprint.lean));
        let (faintness, least_faintness) = ($simd.splat($footprint.faintness), $simd.splat(-MOST_ALPHA.log2()));
        let mut rest = $chosen;
        while rest != 0 {
            let index = rest.trailing_zeros() as usize % 64;
            rest &= rest - 1;
            let $block = &mut $blocks[index];
            let (left, top) =
                ($simd.add(left, $simd.splat(STARTS[index % 8])), $simd.add(top, $simd.splat(STARTS[index / 8])));
            for part in 0..PIXELS / $simd.count() {
                let $at = part * $simd.count();
                let y = $simd.add(top, $simd.load(&ROWS[$at..]));
                let x = $simd.mul_add(lean, y, $simd.add(left, $simd.load(&COLUMNS[$at..])));
                let fading = $simd.mul_add($simd.mul(across, x), x, $simd.mul_add($simd.mul(down, y), y, faintness));
                let power = $simd.sub($simd.splat(0.0), $simd.max(least_faintness, fading));
                let $alpha = $simd.zero_below(exp2($simd, power), $simd.splat(LEAST_ALPHA));
                $body;
            }
        }
    }};
}

/// Its planes are the transmittance, the colour and the depth.
pub struct Drawing;

impl Drawing {
    pub const START: [f32; 5] = [1.0, 0.0, 0.0, 0.0, 0.0];
}

/// A block stays open for its clearest pixel. The others must not fade into subnormal numbers, which are slow.
#[inline(always)]
fn dimmed<S: Simd>(simd: S, transmittance: S::Vector, share: S::Vector) -> S::Vector {
    simd.zero_below(simd.sub(transmittance, share), simd.splat(1e-9))
}

impl Blender<5> for Drawing {
    type Output = ();
    const TAKES_LEFT_OUT: bool = false;

    #[inline(always)]
    fn blend<S: Simd>(
        simd: S,
        own: &Footprint,
        corner: [f32; 2],
        blocks: &mut [Block<5>; 64],
        chosen: u64,
    ) -> Option<()> {
        let values = [own.colour[0], own.colour[1], own.colour[2], own.depth];
        for_each_alpha!(simd, own, corner, blocks, chosen, |block, at, alpha| {
            let transmittance = simd.load(&block[0][at..]);
            let share = simd.mul(alpha, transmittance);
            simd.store(&mut block[0][at..], dimmed(simd, transmittance, share));
            for k in 0..4 {
                let sum = simd.mul_add(share, simd.splat(values[k]), simd.load(&block[k + 1][at..]));
                simd.store(&mut block[k + 1][at..], sum);
            }
        });
        None
    }
}

/// Its planes are the transmittance, the colour that is still to come, the residual, the cue and the weight.
pub struct Tracing;

impl Tracing {
    pub fn start(Evidence { colour: [red, green, blue], residual: [x, y, z], cue, weight }: Evidence) -> [f32; 9] {
        [1.0, red, green, blue, x, y, z, cue, weight]
    }
}

impl Blender<9> for Tracing {
    type Output = Trace;
    const TAKES_LEFT_OUT: bool = true;

    #[inline(always)]
    fn blend<S: Simd>(
        simd: S,
        own: &Footprint,
        corner: [f32; 2],
        blocks: &mut [Block<9>; 64],
        chosen: u64,
    ) -> Option<Trace> {
        let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
        // A sum for each pixel of a block, so that the order of adding is the same at every width.
        let mut sums = [[zero; 4]; 4];
        for_each_alpha!(simd, own, corner, blocks, chosen, |block, at, alpha| {
            let (transmittance, weight) = (simd.load(&block[0][at..]), simd.load(&block[8][at..]));
            let (share, mut along, mut energy) = (simd.mul(alpha, transmittance), zero, zero);
            for k in 0..3 {
                let (added, rest) = (simd.mul(share, simd.splat(own.colour[k])), simd.load(&block[k + 1][at..]));
                let effect = simd.sub(added, simd.mul(alpha, rest));
                along = simd.mul_add(effect, simd.load(&block[k + 4][at..]), along);
                energy = simd.mul_add(effect, effect, energy);
                if !own.is_left_out {
                    simd.store(&mut block[k + 1][at..], simd.sub(rest, added));
                }
            }
            if !own.is_left_out {
                // What lies behind it was drawn dimmed by `1 - alpha`.
                let undimming = simd.div(one, simd.sub(one, alpha));
                (along, energy) = (simd.mul(along, undimming), simd.mul(energy, simd.mul(undimming, undimming)));
                simd.store(&mut block[0][at..], dimmed(simd, transmittance, share));
            }
            let terms = [share, simd.mul(share, simd.load(&block[7][at..])), along, energy];
            for k in 0..4 {
                sums[k][at / S::LANES] = simd.mul_add(terms[k], weight, sums[k][at / S::LANES]);
            }
        });
        let mut totals = [0.0; 4];
        for k in 0..4 {
            let [a, b, c, d] = simd.sums_modulo_4(sums[k]);
            totals[k] = (a + b) + (c + d);
        }
        let [share, cue, along, energy] = totals;
        (share > 0.0).then_some(Trace { share, cue, along, energy })
    }
}
