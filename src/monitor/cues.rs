//! A frame against a look, cell by cell, as the classifier sees them. Fog and dusk dim a cell's detail, and a fault of the
//! lens takes it away, the finest first. So detail is measured at three scales, beside how well it correlates.

use priqa_kernels::moments::rough_log2;
use priqa_kernels::simd::{Level, widened};

use super::look::{BLACK, CELL, CELLS, Look, quantile};
use super::shift::{Motion, TILES};
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::resize::Resizer;
use crate::stages::backbone::INPUT_SIDE;

/// [`Comparison::cues`] lists them.
pub const CUES: usize = 21;
/// A cell has changed if its middle detail correlates less than this.
const ALIKE: f32 = 0.5;
/// It weighs fully in that from this energy on, in squared grey levels.
const CRISP: f32 = 20.0;

pub struct Comparison {
    /// `[cue][cell]`. The brightness of the frame and of the look, and the gain less the usual one; for each scale, the
    /// detail of both and their correlation; how well their edges' directions agree; the strongest edge of both, and
    /// their quietest quarter; whether the cell was found in its place, or elsewhere; its row; and 1. All are 0 where
    /// it is ignored.
    pub cues: Vec<f32>,
    pub shift: Option<f32>,
    pub light: f32,
    pub focus: f32,
    pub changed: f32,
}

/// One cell of one picture.
struct Cell {
    mean: f32,
    /// Steps between pixels, between means of 2x2, and between means of 4x4: across, and then down.
    fine: [[f32; 256]; 2],
    middle: [[f32; 64]; 2],
    coarse: [[f32; 16]; 2],
}

#[inline(always)]
fn mean_product<const N: usize>(a: &[f32; N], b: &[f32; N]) -> f32 {
    let mut lanes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    lanes.iter().sum::<f32>() / N as f32
}

#[inline(always)]
fn halved<const N: usize>(square: &[f32]) -> [f32; N] {
    let side = N.isqrt();
    std::array::from_fn(|index| {
        let corner = index / side * 4 * side + index % side * 2;
        (square[corner] + square[corner + 1] + square[corner + 2 * side] + square[corner + 2 * side + 1]) / 4.0
    })
}

/// Less those of a ramp, which is shading. The last column or row has none.
#[inline(always)]
fn steps<const N: usize>(square: &[f32; N]) -> [[f32; N]; 2] {
    let (side, mut steps) = (N.isqrt(), [[0.0; N]; 2]);
    for (axis, stride) in [1, side].into_iter().enumerate() {
        let has_next: [f32; N] = std::array::from_fn(|at| f32::from(at / stride % side + 1 < side));
        for at in 0..N - stride {
            steps[axis][at] = has_next[at] * (square[at + stride] - square[at]);
        }
        let ramp = mean_product(&steps[axis], &has_next) * side as f32 / (side - 1) as f32;
        steps[axis].iter_mut().zip(has_next).for_each(|(step, has_next)| *step -= ramp * has_next);
    }
    steps
}

#[inline(always)]
fn shared<const N: usize>(a: &[[f32; N]; 2], b: &[[f32; N]; 2]) -> f32 {
    mean_product(&a[0], &b[0]) + mean_product(&a[1], &b[1])
}

/// The energy of each, and their correlation.
#[inline(always)]
fn agreement<const N: usize>(a: &[[f32; N]; 2], b: &[[f32; N]; 2]) -> [f32; 3] {
    let (own, theirs) = (shared(a, a), shared(b, b));
    [own, theirs, shared(a, b) / ((own + 0.05) * (theirs + 0.05)).sqrt()]
}

impl Cell {
    #[inline(always)]
    fn at(luma: &[u8], corner: [f32; 2]) -> Cell {
        let ([x, y], mut pixels) =
            (corner.map(|along| (along.round() as usize).min(INPUT_SIDE - CELL)), [0.0; CELL * CELL]);
        for (row, pixels) in pixels.chunks_exact_mut(CELL).enumerate() {
            pixels
                .iter_mut()
                .zip(&luma[(y + row) * INPUT_SIDE + x..][..CELL])
                .for_each(|(to, &from)| *to = from.into());
        }
        let half: [f32; 64] = halved(&pixels);
        let quarter: [f32; 16] = halved(&half);
        Cell {
            mean: mean_product(&quarter, &[1.0; 16]),
            fine: steps(&pixels),
            middle: steps(&half),
            coarse: steps(&quarter),
        }
    }

    /// The middle steps at twice their angle, so that an edge stays the same when snow or night turns its contrast round.
    #[inline(always)]
    fn directions(&self) -> [[f32; 64]; 2] {
        let ([x, y], mut doubled) = (&self.middle, [[0.0; 64]; 2]);
        for at in 0..64 {
            let length = (x[at] * x[at] + y[at] * y[at] + 0.5).sqrt();
            (doubled[0][at], doubled[1][at]) = ((x[at] * x[at] - y[at] * y[at]) / length, 2.0 * x[at] * y[at] / length);
        }
        doubled
    }

    /// The energy of its strongest fine step, and the mean one in its quietest quarter, which is mostly noise.
    #[inline(always)]
    fn extremes(&self) -> [f32; 2] {
        let (mut strongest, mut columns) = ([0.0f32; CELL], [[0.0; CELL]; 2]);
        for (row, (across, down)) in self.fine[0].chunks_exact(CELL).zip(self.fine[1].chunks_exact(CELL)).enumerate() {
            for x in 0..CELL {
                let energy = across[x] * across[x] + down[x] * down[x];
                strongest[x] = if energy > strongest[x] { energy } else { strongest[x] };
                columns[2 * row / CELL][x] += energy;
            }
        }
        let quarters = columns.as_flattened().chunks_exact(CELL / 2).map(|own| own.iter().sum::<f32>() / 64.0);
        [strongest.into_iter().fold(0.0, f32::max), quarters.fold(f32::MAX, f32::min)]
    }
}

/// What two cells show, before any logarithm.
struct Pair {
    means: [f32; 2],
    scales: [[f32; 3]; 3],
    directions: f32,
    extremes: [[f32; 2]; 2],
}

impl Pair {
    #[inline(always)]
    fn new(a: &Cell, b: &Cell) -> Pair {
        Pair {
            means: [a.mean, b.mean],
            scales: [agreement(&a.fine, &b.fine), agreement(&a.middle, &b.middle), agreement(&a.coarse, &b.coarse)],
            directions: agreement(&a.directions(), &b.directions())[2],
            extremes: [a.extremes(), b.extremes()],
        }
    }
}

/// A frame that is smaller than the look, and not well above the thumbnail's size, makes a softer thumbnail. That is no
/// blur, so the look goes through the same size.
fn softened_like(frame: &Look, look: &Look) -> Option<Vec<u8>> {
    let [own, theirs] = [frame, look].map(|look| look.thumbnail.size.map(|side| side.min(4 * INPUT_SIDE / 3)));
    let ([width, height], level) = ((own[0] < theirs[0] || own[1] < theirs[1]).then_some(own)?, Level::chosen());
    let mut shrinker = Resizer::with_limit(level, [width, height], [INPUT_SIDE; 2], 1);
    let small =
        Frame::new(shrinker.resize(look.thumbnail.frame()).as_flattened(), width, height, PixelFormat::Rgbx).ok()?;
    Some(
        Resizer::with_limit(level, [INPUT_SIDE; 2], [width, height], 1)
            .resize(small)
            .iter()
            .map(|pixel| pixel[0])
            .collect(),
    )
}

/// The frame's brightness over the look's, where the look is not dark.
fn light(pairs: &[&Pair]) -> f32 {
    let lit = quantile(pairs.iter().map(|pair| pair.means[1]), 0.3).unwrap_or(0.0);
    let means = pairs.iter().map(|pair| pair.means).filter(|[_, look]| *look >= lit);
    quantile(means.map(|[frame, look]| (frame + 0.5) / (look + 0.5)), 0.6).unwrap_or(1.0)
}

/// The frame's fine detail over the look's, each relative to its own contrast, in the look's most detailed cells.
/// An upper quantile: blur lowers the detail of every cell, a passer-by of only a few.
fn focus(pairs: &[&Pair]) -> f32 {
    let rich = quantile(pairs.iter().map(|pair| pair.scales[0][1]), 0.65).unwrap_or(0.0);
    let noise = [0, 1].map(|at| 0.8 * quantile(pairs.iter().map(|pair| pair.scales[0][at]), 0.1).unwrap_or(0.0));
    let ratios =
        pairs.iter().filter(|pair| pair.scales[0][1] >= rich).map(|Pair { scales: [fine, _, coarse], .. }| {
            let [frame, look] = [0, 1].map(|at| ((fine[at] - noise[at]).max(0.0) + 0.01) / (coarse[at] + 0.1));
            (frame / look).sqrt()
        });
    quantile(ratios, 0.6).unwrap_or(1.0)
}

fn changed(pairs: &[&Pair]) -> f32 {
    let weight = |pair: &&Pair| (pair.scales[1][1] / CRISP).min(1.0);
    let changed = pairs.iter().filter(|pair| pair.scales[1][2] < ALIKE).map(weight).fold(0.0, |sum, own| sum + own);
    changed / pairs.iter().map(weight).sum::<f32>().max(1.0)
}

impl Comparison {
    /// `kept` tells which cells are not ignored. A shift up to `max_shift`, as a share of the longer side, is taken out.
    pub fn new(frame: &Look, look: &Look, kept: &[bool], max_shift: f32) -> Comparison {
        let tile_counts = |tile: usize| {
            let corner = tile / TILES * 2 * CELLS + tile % TILES * 2;
            [0, 1, CELLS, CELLS + 1].iter().filter(|&step| kept[corner + step]).count() > 2
        };
        let (motion, softened) = (Motion::new(frame, look, tile_counts), softened_like(frame, look));
        let is_allowed = !frame.is_beyond(motion.shift, max_shift);
        let (usual, reach) = (if is_allowed { motion.usual } else { [0.0; 2] }, 0.02 * INPUT_SIDE as f32);
        let tile_of = |index: usize| motion.tiles[index / CELLS / 2 * TILES + index % CELLS / 2];
        let is_in_place = |[x, y]: &[f32; 2]| (x - usual[0]).hypot(y - usual[1]) < reach;
        let mut pairs = Vec::with_capacity(CELLS * CELLS);
        widened(
            #[inline(always)]
            || {
                for index in 0..CELLS * CELLS {
                    let ([x, y], [dx, dy]) = (
                        [index % CELLS, index / CELLS].map(|along| (along * CELL) as f32),
                        tile_of(index).filter(is_in_place).unwrap_or(usual),
                    );
                    let there = Cell::at(softened.as_deref().unwrap_or(&look.thumbnail.luma), [x + dx, y + dy]);
                    pairs.push(Pair::new(&Cell::at(&frame.thumbnail.luma, [x, y]), &there));
                }
            },
        );

        let counted = Vec::from_iter(pairs.iter().zip(kept).filter(|(_, kept)| **kept).map(|(pair, _)| pair));
        let (shade, detail) =
            (|mean: f32| rough_log2(mean + BLACK) - 6.5, |energy: f32| 0.25 * rough_log2(energy + 0.1) - 0.6);
        let gain = |pair: &Pair| shade(pair.means[0]) - shade(pair.means[1]);
        let (usual_gain, mut cues) =
            (quantile(counted.iter().map(|pair| gain(pair)), 0.5).unwrap_or(0.0), vec![0.0; CUES * CELLS * CELLS]);
        for (index, pair) in pairs.iter().enumerate().filter(|(index, _)| kept[*index]) {
            let scales = pair
                .scales
                .into_iter()
                .flat_map(|[own, theirs, correlation]| [detail(own), detail(theirs), correlation]);
            let found = [true, false]
                .map(|in_place| f32::from(tile_of(index).is_some_and(|own| is_in_place(&own) == in_place)));
            let all = pair
                .means
                .map(shade)
                .into_iter()
                .chain([gain(pair) - usual_gain])
                .chain(scales)
                .chain([pair.directions]);
            let all = all.chain(pair.extremes.into_iter().flatten().map(detail)).chain(found);
            let all = all.chain([(index / CELLS) as f32 / 6.5 - 1.0, 1.0]);
            cues[index..].iter_mut().step_by(CELLS * CELLS).zip(all).for_each(|(cue, own)| *cue = own);
        }
        Comparison {
            cues,
            shift: motion.shift,
            light: light(&counted),
            focus: focus(&counted),
            changed: changed(&counted),
        }
    }
}
