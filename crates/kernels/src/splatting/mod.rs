//! Draws 3D Gaussians as 3DGS and gsplat do, and traces a picture's pixels back to the Gaussians that drew them.
//!
//! The Gaussians are sorted once, and then taken in slabs from the nearest on. So a view needs eight bytes a Gaussian
//! beside its pixels, and those behind what is already opaque are dropped before their colour is worked out.

mod blending;
mod harmonics;
pub mod plain;
mod projection;
mod scene;
#[cfg(test)]
mod tests;
mod tiles;

use self::blending::{Blender, Drawing, Tracing};
use self::projection::{Footprint, Projector};
pub use self::scene::{Bend, Cloud, Drawn, Evidence, Gaussian, Trace, Viewer};
use self::tiles::{SIDE, Tiles};
use crate::parallel;
use crate::raster::Cpu;
use crate::simd::dispatch;

/// Gaussians in a slab, and in one thread's share of its projection.
const SLAB: usize = 1 << 14;
const SHARE: usize = 1 << 10;

/// The Gaussians that a viewer may see, from the nearest.
pub struct Sorted<'a> {
    cpu: Cpu,
    projector: Projector<'a>,
    /// The bits of a depth, and below them an index.
    order: Vec<u64>,
}

fn sort(keys: &mut [u64], threads: usize) {
    if threads == 1 || keys.len() < SLAB {
        return keys.sort_unstable();
    }
    let (near, _, far) = keys.select_nth_unstable(keys.len() / 2);
    parallel::join(threads, || sort(near, threads / 2), || sort(far, threads - threads / 2));
}

impl<'a> Sorted<'a> {
    /// `cloud` has fewer than 2^32 Gaussians.
    pub fn new(cpu: Cpu, cloud: Cloud<'a>, viewer: &'a Viewer<'a>) -> Sorted<'a> {
        let projector = Projector::new(cloud, viewer);
        let mut order = Vec::with_capacity(cloud.gaussians.len());
        for (gaussian, index) in cloud.gaussians.iter().zip(0..) {
            order.extend(projector.depth_if_in_view(gaussian).map(|depth| u64::from(depth.to_bits()) << 32 | index));
        }
        sort(&mut order, cpu.threads);
        Sorted { cpu, projector, order }
    }

    /// Some `rows` of the picture. The Gaussians that `left_out` marks are not drawn; it may be empty.
    pub fn draw(&self, rows: std::ops::Range<usize>, left_out: &[bool]) -> Vec<Drawn> {
        let mut tiles = Tiles::new(self.projector.viewer.size[0], rows, |_| Drawing::START);
        self.blend::<Drawing, 5>(&mut tiles, left_out, |_, ()| {});
        tiles.pixels(|[transmittance, red, green, blue, depth]| {
            let coverage = 1.0 - transmittance;
            Drawn { colour: [red, green, blue], coverage, depth: if coverage > 0.0 { depth / coverage } else { 0.0 } }
        })
    }

    /// Calls `visit` with each Gaussian's index and its trace in a part of the picture, in an order that no number of
    /// threads changes. `evidence` is that of a pixel, by its place in what [`Self::draw`] gave with the same `left_out`.
    pub fn trace(&self, left_out: &[bool], evidence: impl Fn(usize) -> Evidence, visit: impl FnMut(usize, Trace)) {
        let [width, height] = self.projector.viewer.size;
        let mut tiles = Tiles::new(width, 0..height, |pixel| Tracing::start(evidence(pixel)));
        self.blend::<Tracing, 9>(&mut tiles, left_out, visit);
    }

    fn blend<B: Blender<PLANES>, const PLANES: usize>(
        &self,
        tiles: &mut Tiles<PLANES>,
        left_out: &[bool],
        mut visit: impl FnMut(usize, B::Output),
    ) {
        let Cpu { level, threads } = self.cpu;
        let mut shares = vec![Vec::<Footprint>::new(); SLAB / SHARE];
        let (top, columns) = (tiles.top, tiles.columns);
        for slab in self.order.chunks(SLAB) {
            let open = &*tiles;
            parallel::for_each_chunk(&mut shares, 1, threads, |share, footprints| {
                footprints[0].clear();
                let keys = slab.chunks(SHARE).nth(share).unwrap_or_default();
                let is_wanted = |own: &Footprint| (B::TAKES_LEFT_OUT || !own.is_left_out) && open.show_any(own.blocks);
                dispatch!(level, || self.projector.project(keys, top, left_out, is_wanted, &mut footprints[0]));
            });
            let mut bands = Vec::from_iter(tiles.tiles.chunks_mut(columns).map(|band| (band, vec![], vec![])));
            for footprint in shares.iter().flatten() {
                let [first, last] = footprint.blocks[1].map(|row| usize::from(row) / SIDE);
                bands.iter_mut().take(last + 1).skip(first).for_each(|(_, inside, _)| inside.push(footprint));
            }
            parallel::for_each_chunk(&mut bands, 1, threads, |row, band| {
                let (band, inside, outputs) = &mut band[0];
                dispatch!(level, |simd| tiles::blend_band::<_, B, PLANES>(simd, band, row, inside, outputs));
            });
            bands
                .into_iter()
                .flat_map(|(.., outputs)| outputs)
                .for_each(|(index, output)| visit(index as usize, output));
        }
    }
}
