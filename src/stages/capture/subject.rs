//! Compares the frame that is judged with one other.

use std::array::from_fn;

use priqa_kernels::moments::{local_mean_of_derivatives, rough_log2};
use priqa_kernels::raster::{Cpu, Lattice, Raster};

use super::sample::Sample;
use crate::pixels::geometry::Camera;
use crate::stages::align::{Alignment, Matches, SIDE};
use crate::stages::correspondences::{Correspondence, Guess};
use crate::stages::cues::exposure::{Exposure, Measured, weighted_median};
use crate::stages::flow::working_image::Pyramid;

/// Cells along each side of the frame.
pub const CELL_SIDE: usize = 32;
/// [`Comparison::detail`] lists them.
pub const DETAIL_CUES: usize = 10;
/// Another frame is a witness if this share of the frame matches it closely.
const LEAST_MATCHED: f32 = 0.04;
/// The energy of a camera's noise, below which detail says nothing.
const NOISE: f32 = 1e-5;
/// Luma beyond these is clipped.
const UNCLIPPED: [f32; 2] = [0.02, 0.97];

pub fn cells() -> Lattice {
    Lattice::new(CELL_SIDE, CELL_SIDE)
}

pub fn mean(raster: &Raster) -> f32 {
    raster.values().iter().sum::<f32>() / raster.values().len() as f32
}

/// In cells, the energy of the gradient along four directions, and of the Laplacian.
fn energies(cpu: Cpu, image: &Raster) -> [Raster; 5] {
    let pooled = |raster: Raster| raster.resampled(cpu, cells());
    let across = pooled(local_mean_of_derivatives(cpu, image, |[x, _, _]| x * x));
    let down = pooled(local_mean_of_derivatives(cpu, image, |[_, y, _]| y * y));
    let mixed = pooled(local_mean_of_derivatives(cpu, image, |[x, y, _]| x * y));
    let diagonal = |sign: f32| {
        Raster::combine(cpu, [&across, &down, &mixed], |[xx, yy, xy]| (0.5 * (xx + yy) + sign * xy).max(0.0))
    };
    let grain = pooled(local_mean_of_derivatives(cpu, image, |[_, _, laplacian]| 0.25 * laplacian * laplacian));
    [diagonal(1.0), diagonal(-1.0), across, down, grain]
}

/// The frame that is judged.
pub struct Subject<'a> {
    pub cpu: Cpu,
    sample: &'a Sample,
    pub pixels: Pyramid,
    /// At each of the first three levels.
    energies: [[Raster; 5]; 3],
    /// Luma and chroma, at twice the cells' resolution.
    pub colours: [Raster; 3],
}

/// What one witness says.
pub struct Comparison {
    pub correspondence: Correspondence,
    /// The share of the frame that matches it closely.
    pub matched: f32,
    /// From it to the frame.
    pub exposure: Exposure,
    /// How much more of what both show is clipped in the frame.
    pub clipping: f32,
    /// As binary logarithms: the frame's energy over the witness's in its weakest direction and in its strongest, at each
    /// of three levels, and that of the Laplacian; the zoom; and the witness's own detail. Then the share that is matched.
    pub detail: [f32; DETAIL_CUES],
    /// As the frame's, and at its exposure.
    pub colours: [Raster; 3],
    /// In cells: whether it has them in view, how well the flow matches, their features' highest cosine with any of its
    /// own, and the frame's detail over its own.
    pub inside: Raster,
    pub trust: Raster,
    pub best_match: Raster,
    pub texture: Raster,
}

impl Comparison {
    /// The frame's detail over the witness's, where it is least.
    pub fn softness(&self) -> f32 {
        self.detail[0] + self.detail[2]
    }
}

fn colours(cpu: Cpu, luma: &Raster, [cb, cr]: &[Raster; 2]) -> [Raster; 3] {
    [luma, cb, cr].map(|plane| plane.resampled(cpu, Lattice::new(2 * CELL_SIDE, 2 * CELL_SIDE)))
}

impl<'a> Subject<'a> {
    pub fn new(cpu: Cpu, sample: &'a Sample) -> Subject<'a> {
        let pixels = sample.image.pyramid(cpu);
        let (energies, colours) =
            (from_fn(|level| energies(cpu, &pixels.levels[level])), colours(cpu, &pixels.levels[2], &pixels.chroma));
        Subject { cpu, sample, pixels, energies, colours }
    }

    /// In cells, the logarithm of its detail.
    pub fn texture(&self) -> Raster {
        Raster::combine(self.cpu, [&self.energies[1][2], &self.energies[1][3]], |[xx, yy]| {
            rough_log2(1.0 + (xx + yy) / NOISE)
        })
    }

    /// `None` if too little matches. The cameras play no part, so that a wrong one cannot hide.
    fn find_in(&self, other: &Sample, camera: Option<Camera>) -> Option<(Correspondence, Matches, f32)> {
        let matches = Matches::new(&self.sample.features, &other.features, 1);
        let alignment = matches.align();
        let grid = if alignment.is_mirrored() { Alignment::unmoved_grid() } else { alignment.grid };
        let found = Correspondence::new(self.cpu, &self.pixels, &Guess { camera, ..Guess::new(&other.image, grid) });
        let close = found.flow.matches(self.cpu);
        let matched = close.iter().filter(|&&is_match| is_match).count() as f32 / close.len() as f32;
        // A frame that is badly blurred matches no pixels, but still looks like its neighbours.
        let is_alike =
            matches.are_convincing() && alignment.confidence.iter().sum::<f32>() > 0.2 * alignment.mask.len() as f32;
        (matched >= LEAST_MATCHED || is_alike).then_some((found, matches, matched))
    }

    /// How far the content has moved in `other`, as a share of the frame. `None` if too little matches.
    pub fn travel_to(&self, other: &Sample) -> Option<f32> {
        let flow = self.find_in(other, None)?.0.flow;
        let moves =
            flow.field.lattice().positions().zip(flow.field.places()).map(|([x, y], [u, v])| (u - x).hypot(v - y));
        let weights = Raster::combine(self.cpu, [&flow.confidence], |[confidence]| confidence + 1e-3);
        Some(weighted_median(&Raster::new(flow.field.lattice(), moves), &weights))
    }

    /// `None` if `other` is no witness.
    pub fn compare(&self, other: &Sample, camera: Option<Camera>) -> Option<Comparison> {
        let (cpu, (correspondence, matches, matched)) = (self.cpu, self.find_in(other, camera)?);
        let Correspondence { pixels, flow, .. } = &correspondence;
        let warp = |source: &Raster, level: usize| flow.field.warp(cpu, source, self.pixels.levels[level].lattice(), 0);
        let (fine, chroma) = (warp(&pixels.levels[0], 0), pixels.chroma.each_ref().map(|plane| warp(plane, 1)));
        let middle = fine.halved(cpu);
        let coarse = middle.halved(cpu);
        let exposure @ Exposure { gain, tint } = Measured::new(cpu, &self.pixels, &coarse, &chroma, flow).0;
        let [mut inside, trust] = [&flow.inside, &flow.trust].map(|plane| plane.resampled(cpu, cells()));
        if let Some(visible) = &self.pixels.visible {
            inside =
                Raster::combine(cpu, [&inside, &visible.resampled(cpu, cells())], |[inside, visible]| inside * visible);
        }

        // Where the witness has no detail, none can be lost.
        let theirs = [&fine, &middle, &coarse].map(|image| energies(cpu, image));
        let their_texture = Raster::combine(cpu, [&theirs[1][2], &theirs[1][3]], |[xx, yy]| {
            rough_log2(1.0 + gain * gain * (xx + yy) / NOISE)
        });
        let weights = Raster::combine(cpu, [&inside, &trust, &their_texture], |[inside, trust, texture]| {
            1e-9 + inside * inside * (0.1 + trust) * texture * texture
        });
        let ratio = |level: usize, kind: usize| {
            let planes = [&self.energies[level][kind], &theirs[level][kind]];
            weighted_median(
                &Raster::combine(cpu, planes, |[own, theirs]| {
                    rough_log2((own + NOISE) / (gain * gain * theirs + NOISE))
                }),
                &weights,
            )
        };
        let [[a, b], [c, d], [e, f]] = from_fn(|level| {
            (0..4)
                .map(|kind| ratio(level, kind))
                .fold([f32::MAX, f32::MIN], |[least, most], own| [least.min(own), most.max(own)])
        });
        let [[_, xx, xy], [_, yx, yy]] = flow.smooth.at_with_slopes([0.5; 2]);
        let zoom = (pixels.lattice().count() as f32 / self.pixels.lattice().count() as f32 * (xx * yy - xy * yx).abs())
            .clamp(0.1, 10.0);
        let detail = [
            a,
            b,
            c,
            d,
            e,
            f,
            ratio(0, 4),
            zoom.log2(),
            0.2 * weighted_median(&their_texture, &weights),
            matched.sqrt(),
        ];

        let is_clipped = |luma: f32| f32::from(!(UNCLIPPED[0]..UNCLIPPED[1]).contains(&luma));
        let clipped = Raster::combine(cpu, [&self.pixels.levels[2], &coarse], |[own, theirs]| {
            is_clipped(own) - is_clipped(theirs)
        });
        let clipped =
            Raster::combine(cpu, [&clipped.resampled(cpu, cells()), &inside], |[clipped, inside]| clipped * inside);
        let [luma, cb, cr] = colours(cpu, &coarse, &chroma);
        let exposed = |plane: &Raster, shift: f32| Raster::combine(cpu, [plane], |[own]| (gain * own + shift).min(1.0));
        Some(Comparison {
            matched,
            exposure,
            clipping: mean(&clipped) / mean(&inside).max(0.05),
            detail,
            colours: [exposed(&luma, 0.0), exposed(&cb, tint[0]), exposed(&cr, tint[1])],
            best_match: Raster::new(Lattice::new(SIDE, SIDE), matches.best()).resampled(cpu, cells()),
            texture: Raster::combine(cpu, [&self.texture(), &their_texture], |[own, theirs]| own - theirs),
            inside,
            trust,
            correspondence,
        })
    }
}
