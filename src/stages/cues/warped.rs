//! A reference as the query's camera would have seen it, and what its flow says.

use priqa_kernels::field::Field;
use priqa_kernels::moments::{local_mean_of_derivatives, rough_log2};
use priqa_kernels::parallel::join;
use priqa_kernels::raster::{Cpu, Raster};

use super::cells::{cells, log_energy, pooled_cells};
use super::exposure::Measured;
use crate::stages::correspondences::Correspondence;
use crate::stages::flow::Flow;
use crate::stages::flow::working_image::Pyramid;

/// The levels of the pyramid that are compared.
pub const SCALES: usize = 3;

pub struct Warped {
    pub luma: [Raster; SCALES],
    pub chroma: [Raster; 2],
    pub exposure: Measured,
    /// In cells: its [`sharpness`], measured on its own pixels, since interpolation blurs.
    pub sharpness: [Raster; 2],
    /// In cells: 1 where it has the query in view.
    pub inside: Raster,
    /// On the flow's nodes: how much it should count, above 0. That goes by the surroundings, so that a damaged cell
    /// does not simply go to whichever reference happens to resemble it.
    pub weight: Raster,
    /// On the flow's nodes: its trust, confidence and occlusion; how far it strays from its neighbours; and the parallax.
    pub flow: [Raster; 5],
    /// In pooled cells: the logarithm of its pixels for each of the query's, and how far the view moved.
    pub motion: [Raster; 2],
}

/// The [`log_energy`] of the gradient and of the Laplacian, at a quarter of the size.
pub fn sharpness(cpu: Cpu, image: &Raster, gain: f32) -> [Raster; 2] {
    let slope = local_mean_of_derivatives(cpu, image, |[x, y, _]| x * x + y * y);
    let grain = local_mean_of_derivatives(cpu, image, |[_, _, laplacian]| 0.25 * laplacian * laplacian);
    [slope, grain]
        .map(|energy| Raster::combine(cpu, [&energy], |[energy]| log_energy(gain * gain * energy)).halved(cpu))
}

impl Warped {
    pub fn new(cpu: Cpu, query: &Pyramid, Correspondence { pixels, flow, .. }: &Correspondence) -> Warped {
        let warp = |source: &Raster, level: usize| flow.field.warp(cpu, source, query.levels[level].lattice(), 0);
        let luma = || {
            let fine = warp(&pixels.levels[0], 0);
            let middle = fine.halved(cpu);
            let coarse = middle.halved(cpu);
            [fine, middle, coarse]
        };
        let others = || {
            let sharpness = sharpness(cpu, &pixels.levels[0], 1.0).map(|plane| warp(&plane, 2).resampled(cpu, cells()));
            (
                pixels.chroma.each_ref().map(|plane| warp(plane, 1)),
                sharpness,
                straying(cpu, flow, query.lattice().extent),
            )
        };
        let (luma, (chroma, sharpness, [roughness, parallax])) = join(cpu.threads, luma, others);
        let around = flow.trust.resampled(cpu, pooled_cells()).smoothed(cpu).resampled(cpu, flow.inside.lattice());
        Warped {
            exposure: Measured::new(cpu, query, &luma[SCALES - 1], &chroma, flow),
            luma,
            chroma,
            sharpness,
            inside: flow.inside.resampled(cpu, cells()),
            weight: Raster::combine(cpu, [&around, &flow.inside], |[around, inside]| {
                let match_quality = (around + 0.2) * (around + 0.2);
                1e-9 + inside * match_quality * match_quality
            }),
            flow: [flow.trust.clone(), flow.confidence.clone(), flow.occlusion.smoothed(cpu), roughness, parallax],
            motion: motion(cpu, &flow.smooth, pixels.lattice().count() as f32 / query.lattice().count() as f32),
        }
    }
}

/// How far each node lies from its neighbours, and from the smooth part of the flow.
fn straying(cpu: Cpu, Flow { field, smooth, .. }: &Flow, [width, height]: [f32; 2]) -> [Raster; 2] {
    let log_pixels = |x: f32, y: f32| 0.25 * rough_log2(1.0 + 16.0 * (x * x * width * width + y * y * height * height));
    let under = smooth.on(cpu, field.lattice());
    let [x, y] =
        [(&field.x, &under.x), (&field.y, &under.y)].map(|(a, b)| Raster::combine(cpu, [a, b], |[a, b]| a - b));
    [
        Raster::combine(cpu, [&x, &y, &x.smoothed(cpu), &y.smoothed(cpu)], |[x, y, u, v]| log_pixels(x - u, y - v)),
        Raster::combine(cpu, [&x, &y], |[x, y]| log_pixels(x, y)),
    ]
}

fn motion(cpu: Cpu, smooth: &Field, zoom: f32) -> [Raster; 2] {
    let scale = smooth.lattice().positions().map(|position| {
        let [[_, xx, xy], [_, yx, yy]] = smooth.at_with_slopes(position);
        0.5 * rough_log2((zoom * (xx * yy - xy * yx).abs()).clamp(1.0 / 64.0, 64.0))
    });
    let travel = (smooth.lattice().positions().zip(smooth.places()))
        .map(|([x, y], [u, v])| 0.25 * rough_log2(1.0 + 4e4 * ((u - x) * (u - x) + (v - y) * (v - y))));
    [Raster::new(smooth.lattice(), scale), Raster::new(smooth.lattice(), travel)]
        .map(|plane| plane.resampled(cpu, pooled_cells()))
}
