//! A picture as tiles of 8x8 blocks of 4x4 pixels. A block is a whole number of vectors at every width, and a set of a
//! tile's blocks is one word.

use std::ops::Range;

use super::blending::{Blender, Block, PIXELS};
use super::projection::{BLOCK, Footprint};
use super::scene::LEAST_ALPHA;
use crate::simd::Simd;

/// Blocks along each side of a tile.
pub const SIDE: usize = 8;
/// A block is finished once no pixel lets more light through than this, as in 3DGS.
const OPAQUE: f32 = 1e-4;
/// That is looked at after this many footprints.
const LOOK_PERIOD: usize = 16;
const EVERY_ROW: u64 = 0x0101_0101_0101_0101;

#[repr(align(64))]
pub struct Tile<const PLANES: usize> {
    /// The first plane is the transmittance.
    blocks: [Block<PLANES>; SIDE * SIDE],
    /// The blocks that are not finished.
    open: u64,
}

pub struct Tiles<const PLANES: usize> {
    pub tiles: Vec<Tile<PLANES>>,
    pub columns: usize,
    /// The first row of pixels.
    pub top: usize,
    size: [usize; 2],
}

/// Of the eight blocks from `start` on, those from `first` to `last`.
#[inline(always)]
fn span([first, last]: [usize; 2], start: usize) -> u64 {
    let before = |end: usize| (1u64 << end.saturating_sub(start).min(SIDE)) - 1;
    before(last + 1) & !before(first)
}

/// The blocks of the tile at `[column, row]` that lie within these columns and rows of blocks.
#[inline(always)]
fn blocks_within([columns, rows]: [[u16; 2]; 2], [column, row]: [usize; 2]) -> u64 {
    let before = |end: usize| u64::MAX.unbounded_shr((SIDE * (SIDE - end.saturating_sub(row * SIDE).min(SIDE))) as u32);
    (span(columns.map(usize::from), column * SIDE) * EVERY_ROW)
        & before(usize::from(rows[1]) + 1)
        & !before(rows[0].into())
}

/// The tile, the block and the place in that of a pixel.
fn place(columns: usize, x: usize, y: usize) -> [usize; 3] {
    let [column, row] = [x / BLOCK, y / BLOCK];
    [row / SIDE * columns + column / SIDE, row % SIDE * SIDE + column % SIDE, y % BLOCK * BLOCK + x % BLOCK]
}

impl<const PLANES: usize> Tiles<PLANES> {
    /// `start` gives the planes of a pixel, by its place in the rows. The padding is opaque.
    pub fn new(width: usize, rows: Range<usize>, start: impl Fn(usize) -> [f32; PLANES]) -> Self {
        let size = [width, rows.len()];
        let [columns, bands] = size.map(|side| side.div_ceil(SIDE * BLOCK));
        let empty = |_| Tile { blocks: [[[0.0; PIXELS]; PLANES]; SIDE * SIDE], open: 0 };
        let mut tiles = Vec::from_iter((0..columns * bands).map(empty));
        for y in 0..size[1] {
            for x in 0..width {
                let [tile, block, at] = place(columns, x, y);
                tiles[tile].open |= 1 << block;
                tiles[tile].blocks[block].iter_mut().zip(start(y * width + x)).for_each(|(plane, own)| plane[at] = own);
            }
        }
        Tiles { tiles, columns, top: rows.start, size }
    }

    pub fn pixels<T>(&self, convert: impl Fn([f32; PLANES]) -> T) -> Vec<T> {
        let mut pixels = Vec::with_capacity(self.size[0] * self.size[1]);
        for y in 0..self.size[1] {
            pixels.extend((0..self.size[0]).map(|x| {
                let [tile, block, at] = place(self.columns, x, y);
                convert(self.tiles[tile].blocks[block].each_ref().map(|plane| plane[at]))
            }));
        }
        pixels
    }

    /// Whether any of these columns and rows of blocks is not finished.
    #[inline(always)]
    pub fn show_any(&self, blocks: [[u16; 2]; 2]) -> bool {
        let [[left, right], [top, bottom]] = blocks.map(|ends| ends.map(|end| usize::from(end) / SIDE));
        for row in top..(bottom + 1).min(self.size[1].div_ceil(SIDE * BLOCK)) {
            for column in left..(right + 1).min(self.columns) {
                if self.tiles[row * self.columns + column].open & blocks_within(blocks, [column, row]) != 0 {
                    return true;
                }
            }
        }
        false
    }
}

/// For each row of blocks in a band, the columns of blocks that the footprint's ellipse may touch.
#[inline(always)]
fn ellipse_spans(footprint: &Footprint, band: usize) -> [[usize; 2]; SIDE] {
    let &Footprint { centre: [x, y], across, lean, down, faintness, .. } = footprint;
    let (room, mut spans) = (-LEAST_ALPHA.log2() - faintness, [[0; 2]; SIDE]);
    for (row, span) in spans.iter_mut().enumerate() {
        let above = ((band * SIDE + row) * BLOCK) as f32 + 0.5 - y;
        let below = above + (BLOCK - 1) as f32;
        let nearest = above.max(below.min(0.0));
        let half = ((room - down * nearest * nearest).max(0.0) / across).sqrt();
        let (first, second) = (x - lean * above, x - lean * below);
        let ends = [first.min(second) - half + 0.5, first.max(second) + half - 0.5];
        *span = ends.map(|end| usize::from((end / BLOCK as f32) as u16));
    }
    spans
}

/// Blends `footprints`, in order, into the row of tiles at `row`.
#[inline(always)]
pub fn blend_band<S: Simd, B: Blender<PLANES>, const PLANES: usize>(
    simd: S,
    band: &mut [Tile<PLANES>],
    row: usize,
    footprints: &[&Footprint],
    outputs: &mut Vec<(u32, B::Output)>,
) {
    let mut lists = vec![Vec::with_capacity(2 * footprints.len() / band.len()); band.len()];
    for &footprint in footprints {
        let [left, right] = footprint.blocks[0].map(usize::from);
        // A narrow one fills most of its box.
        let spans = (right > left + 2).then(|| ellipse_spans(footprint, row));
        for column in left / SIDE..(right / SIDE + 1).min(band.len()) {
            let mut blocks = band[column].open & blocks_within(footprint.blocks, [column, row]);
            if let Some(spans) = spans.as_ref().filter(|_| blocks != 0) {
                blocks &= spans.iter().rev().fold(0, |rows, &ends| rows << SIDE | span(ends, column * SIDE));
            }
            if blocks != 0 {
                lists[column].push((footprint, blocks));
            }
        }
    }
    for (column, (tile, list)) in band.iter_mut().zip(lists).enumerate() {
        let corner = [column, row].map(|tiles| (tiles * SIDE * BLOCK) as f32);
        for footprints in list.chunks(LOOK_PERIOD) {
            let mut touched = 0;
            for &(footprint, blocks) in footprints {
                let blocks = blocks & tile.open;
                if blocks != 0 {
                    touched |= blocks;
                    let output = B::blend(simd, footprint, corner, &mut tile.blocks, blocks);
                    outputs.extend(output.map(|output| (footprint.index, output)));
                }
            }
            while touched != 0 {
                let block = touched.trailing_zeros() as usize;
                touched &= touched - 1;
                let mut most = simd.splat(0.0);
                for lanes in tile.blocks[block][0].chunks_exact(S::LANES) {
                    most = simd.max(most, simd.load(lanes));
                }
                tile.open ^= u64::from(simd.reduce_max(most) < OPAQUE) << block;
            }
        }
    }
}
