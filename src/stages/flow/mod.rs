//! Dense flow: where each pixel of the query lies in a reference.
//!
//! It starts from the alignment of the cells, and runs inverse search from coarse to fine. At each level the reference
//! is first warped by a smooth version of the flow so far, so patches need only translate, whatever the rotation and
//! zoom between the views. Positions and places run from 0 to 1 across their image.

mod occlusion;
#[cfg(test)]
mod tests;
pub mod working_image;

use priqa_kernels::field::Field;
use priqa_kernels::inverse_search::{InverseSearch, MARGIN, Patch};
use priqa_kernels::parallel::join;
use priqa_kernels::raster::{Cpu, Lattice, Raster};

use self::working_image::Pyramid;
use crate::stages::align::{CELLS, SIDE};

/// Patches are 4 pixels apart, or 8 where that would make more than this many.
const MOST_PATCHES: usize = 14_000;
/// How far each level searches exhaustively, in its pixels, from the coarsest on.
const RADII: [i32; 2] = [4, 2];
/// A patch is trusted not at all at the first correlation, and fully at the second.
const TRUSTED: [f32; 2] = [0.45, 0.85];
/// Patches are sought up to this far outside the reference, since their expected place may be wrong.
const SOUGHT_OUTSIDE: f32 = 0.03;
/// A match has this confidence, and the nodes around it stray less than `SMOOTH` from their neighbours' mean, in steps
/// of the lattice. None counts for more than `ROUGHEST`.
const CONFIDENT: f32 = 0.35;
const SMOOTH: f32 = 0.06;
const ROUGHEST: f32 = 0.4;

/// The grid of an [`Alignment`](crate::stages::align::Alignment), from -1 to 1.
pub type Grid = [[f32; 2]; CELLS];

pub fn field_of(grid: &Grid) -> Field {
    Field::new(Lattice::new(SIDE, SIDE), grid.map(|place| place.map(|along| 0.5 * (along + 1.0))))
}

/// What is known at each node of one lattice over the query.
pub struct Flow {
    /// The place in the reference. Where nothing matched, it follows the surroundings.
    pub field: Field,
    /// The smooth part of `field`, on the cells of the alignment. The rest is parallax, or error.
    pub smooth: Field,
    /// From 0 to 1: how well the two images agree around the node. It is 0 where they are flat.
    pub trust: Raster,
    /// From 0 to 1: how surely the place is right in both directions. It is 0 along edges, outside the reference
    /// and where occluded.
    pub confidence: Raster,
    /// 1 where the place is within the reference, and 0 beyond its edges or where a mask hides it.
    pub inside: Raster,
    /// From 0 to 1: how much better a distant node fits the same place, which then shows that node instead.
    pub occlusion: Raster,
}

impl Flow {
    /// `guess` is a finer field from elsewhere, such as the query's depth. Every patch tries it at every level.
    pub fn new(cpu: Cpu, query: &Pyramid, reference: &Pyramid, grid: &Grid, guess: Option<&Field>) -> Flow {
        let start = field_of(grid);
        let (mut field, mut smooth) = (guess.unwrap_or(&start).clone(), start.clone());
        let (mut patches, mut trust) = (vec![], start.x.clone());
        for (round, (level, image)) in query.levels.iter().enumerate().rev().enumerate() {
            let source = &reference.levels[level.min(reference.levels.len() - 1)];
            let stride = if image.lattice().divided(4).count() > MOST_PATCHES { 8 } else { 4 };
            let expected = field.on(cpu, image.lattice().divided(stride));
            let offsets = Offsets { smooth: &smooth, extent: image.lattice().extent };
            let other;
            (patches, other) = join(
                cpu.threads,
                || offsets.patches(&expected, guess),
                || smooth.warp(cpu, source, image.lattice(), MARGIN),
            );
            let radius = RADII.get(round).copied().unwrap_or(0);
            InverseSearch { image, other: &other, stride, radius }.run(cpu, &mut patches);

            trust = Raster::new(expected.lattice(), patches.iter().map(|patch| trust_in(patch.correlation)));
            field = regularised(cpu, &offsets.field(&expected, &patches), &expected, &smooth, &trust);
            smooth = smooth_part(cpu, &field, &start, &trust);
        }

        let [width, height] = reference.lattice().extent;
        let mut inside = Raster::combine(cpu, [&field.x, &field.y], |[x, y]| {
            (0.5 + 0.125 * (x.min(1.0 - x) * width).min(y.min(1.0 - y) * height)).clamp(0.0, 1.0)
        });
        if let Some(visible) = &reference.visible {
            let visible = field.warp(cpu, visible, field.lattice(), 0);
            inside = Raster::combine(cpu, [&inside, &visible], |[inside, visible]| inside * visible);
        }
        let trust = Raster::combine(cpu, [&trust, &inside], |[trust, inside]| trust * inside);
        let occlusion = occlusion::occlusion(&field, &trust.smoothed(cpu));
        let isotropy = Raster::new(field.lattice(), patches.iter().map(|patch| patch.isotropy));
        let confidence = Raster::combine(cpu, [&trust, &isotropy, &occlusion], |[trust, isotropy, occlusion]| {
            trust * isotropy * (1.0 - occlusion)
        });
        Flow { field, smooth, trust, confidence, inside, occlusion }
    }

    /// Whether each node is a match that is fit for geometry. Patches also correlate by chance, but then their
    /// neighbours go elsewhere, so the field around a true match is smooth.
    pub fn matches(&self, cpu: Cpu) -> Vec<bool> {
        let (Field { x, y }, [across, down]) = (&self.field, self.field.lattice().extent);
        let roughness = Raster::combine(cpu, [x, y, &x.smoothed(cpu), &y.smoothed(cpu)], |[x, y, u, v]| {
            (((x - u) * across).powi(2) + ((y - v) * down).powi(2)).sqrt().min(ROUGHEST)
        });
        let around = (0..3).fold(roughness, |raster, _| raster.smoothed(cpu));
        let nodes = around.values().iter().zip(self.confidence.values());
        nodes.map(|(&roughness, &confidence)| roughness < SMOOTH && confidence > CONFIDENT).collect()
    }
}

fn trust_in(correlation: f32) -> f32 {
    ((correlation - TRUSTED[0]) / (TRUSTED[1] - TRUSTED[0])).clamp(0.0, 1.0)
}

/// Converts between places in the reference, and offsets in the reference as warped by `smooth`.
struct Offsets<'a> {
    smooth: &'a Field,
    /// The pixels across and down the query at this level.
    extent: [f32; 2],
}

impl Offsets<'_> {
    fn patches(&self, expected: &Field, guess: Option<&Field>) -> Vec<Patch> {
        let patch = |(position, place): ([f32; 2], [f32; 2])| {
            let near = place.iter().all(|p| (-SOUGHT_OUTSIDE..=1.0 + SOUGHT_OUTSIDE).contains(p));
            let Some(offset) = near.then(|| self.offset(position, place)).flatten() else { return Patch::default() };
            let hint = guess.and_then(|guess| self.offset(position, guess.at(position)));
            Patch { sought: true, expected: offset, offset, hint, ..Patch::default() }
        };
        expected.lattice().positions().zip(expected.places()).map(patch).collect()
    }

    /// Solves `smooth(position + offset) = place` by Newton's method. There is no answer where `smooth` collapses.
    fn offset(&self, position: [f32; 2], place: [f32; 2]) -> Option<[f32; 2]> {
        let mut at = position;
        for _ in 0..3 {
            let [[x, xx, xy], [y, yx, yy]] = self.smooth.at_with_slopes(at);
            let (determinant, miss) = (xx * yy - xy * yx, [place[0] - x, place[1] - y]);
            if determinant.abs() < 1e-3 {
                return None;
            }
            let step = [(yy * miss[0] - xy * miss[1]) / determinant, (xx * miss[1] - yx * miss[0]) / determinant];
            at = [at[0] + step[0], at[1] + step[1]];
            if step[0].abs() * self.extent[0] + step[1].abs() * self.extent[1] < 4.0 {
                break;
            }
        }
        let within = at.iter().all(|p| (-1.0..=2.0).contains(p));
        within.then(|| [0, 1].map(|axis| (at[axis] - position[axis]) * self.extent[axis]))
    }

    fn field(&self, expected: &Field, patches: &[Patch]) -> Field {
        let pixel = self.extent.map(f32::recip);
        let nodes = expected.lattice().positions().zip(expected.places()).zip(patches);
        let places = nodes.map(|(([x, y], place), &Patch { sought, offset, .. })| match sought {
            true => self.smooth.at([x + offset[0] * pixel[0], y + offset[1] * pixel[1]]),
            false => place,
        });
        Field::new(expected.lattice(), places)
    }
}

/// Untrusted nodes move from `expected` as their trusted neighbours did, and a median then drops lone outliers.
fn regularised(cpu: Cpu, found: &Field, expected: &Field, smooth: &Field, trust: &Raster) -> Field {
    let spread = |raster: &Raster| raster.smoothed(cpu).smoothed(cpu);
    let (support, smooth) = (spread(trust), smooth.on(cpu, found.lattice()));
    let axis = |found: &Raster, expected: &Raster, smooth: &Raster| {
        let own = Raster::combine(cpu, [found, expected, trust], |[found, expected, trust]| trust * (found - expected));
        let inputs = [expected, smooth, &own, &spread(&own), trust, &support];
        let parallax = Raster::combine(cpu, inputs, |[expected, smooth, own, around, trust, support]| {
            (expected - smooth) + own + (1.0 - trust) * around / (support + 0.02)
        });
        Raster::combine(cpu, [smooth, &parallax.median(cpu)], |[smooth, parallax]| smooth + parallax)
    };
    let (x, y) =
        join(cpu.threads, || axis(&found.x, &expected.x, &smooth.x), || axis(&found.y, &expected.y, &smooth.y));
    Field { x, y }
}

/// `start`, moved as the trusted nodes around each of its cells were.
fn smooth_part(cpu: Cpu, field: &Field, start: &Field, trust: &Raster) -> Field {
    let spread = |raster: &Raster| (0..4).fold(raster.resampled(cpu, start.lattice()), |cells, _| cells.smoothed(cpu));
    let (support, unmoved) = (spread(trust), start.on(cpu, field.lattice()));
    let axis = |field: &Raster, unmoved: &Raster, start: &Raster| {
        let moves = Raster::combine(cpu, [field, unmoved, trust], |[field, unmoved, trust]| trust * (field - unmoved));
        Raster::combine(cpu, [start, &spread(&moves), &support], |[start, moves, support]| {
            start + moves / (support + 0.003)
        })
    };
    Field { x: axis(&field.x, &unmoved.x, &start.x), y: axis(&field.y, &unmoved.y, &start.y) }
}
