//! Draws footprints from front to back on black, a tile at a time, and differentiates the picture.

use std::array::from_fn;
use std::ops::Range;

use wide::{CmpGt, f32x8 as Lanes};

use crate::splat::{Footprint, Projection};

const TILE: usize = 8;
/// As in 3DGS, a fainter part of a splat is not drawn.
const FAINTEST: f32 = 1.0 / 255.0;
const DENSEST: f32 = 0.99;
/// A tile is finished once none of its pixels lets more light through.
const OPAQUE: f32 = 0.002;

/// Red, green and blue, each a row after another.
pub type Picture = [Vec<f32>; 3];

/// A splat that reaches a tile, and the tile's rows that it covers.
#[derive(Clone)]
struct Entry(u32, Range<u8>);

pub struct Raster {
    size: [usize; 2],
    footprints: Vec<Footprint>,
    /// Nearest first.
    tiles: Vec<Vec<Entry>>,
    pub picture: Picture,
}

/// `exp(-x)` to within 0.001, as the eighth power of a series. It is tiny from 10 on.
#[inline(always)]
fn decay(x: Lanes) -> Lanes {
    let x = x.fast_min(Lanes::splat(10.0)) * 0.125;
    let root = (x * x).mul_add(x.mul_add(Lanes::splat(-0.15), Lanes::splat(0.498)), 1.0 - x);
    let square = root * root;
    (square * square) * (square * square)
}

/// Calls `visit(row, dx, dy, alpha)` for the entry's rows of the tile at `corner`.
#[inline(always)]
fn cover(own: &Footprint, rows: &Range<u8>, corner: [usize; 2], mut visit: impl FnMut(usize, Lanes, f32, Lanes)) {
    let dx = Lanes::new(from_fn(|lane| lane as f32)) + (corner[0] as f32 + 0.5 - own.centre[0]);
    let (square, mixed) = (dx * dx * (0.5 * own.conic[0]), dx * own.conic[1]);
    for row in rows.clone().map(|row| usize::from(row) % TILE) {
        let dy = (corner[1] + row) as f32 + 0.5 - own.centre[1];
        let alpha = decay((mixed + 0.5 * own.conic[2] * dy).mul_add(dy.into(), square)) * own.opacity.min(DENSEST);
        visit(row, dx, dy, alpha & alpha.cmp_gt(Lanes::splat(FAINTEST)));
    }
}

/// Each tile's corner.
fn corners([width, height]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    (0..height).step_by(TILE).flat_map(move |y| (0..width).step_by(TILE).map(move |x| [x, y]))
}

/// Where each row of a tile lies in a plane.
fn spans([width, height]: [usize; 2], [x, y]: [usize; 2]) -> impl Iterator<Item = Range<usize>> {
    (y..height.min(y + TILE)).map(move |row| row * width + x..row * width + width.min(x + TILE))
}

/// A copy of a known length is much faster, and only tiles at the right edge are shorter.
#[inline(always)]
fn copy(to: &mut [f32], from: &[f32]) {
    match (to.first_chunk_mut::<TILE>(), from.first_chunk()) {
        (Some(to), Some(from)) => *to = *from,
        _ => to.iter_mut().zip(from).for_each(|(to, from)| *to = *from),
    }
}

fn bin(size: [usize; 2], seen: &[Projection]) -> Vec<Vec<Entry>> {
    let mut order = Vec::from_iter((0..).zip(seen).map(|(index, own): (u32, _)| (own.depth.to_bits(), index)));
    order.sort_unstable();
    let columns = size[0].div_ceil(TILE);
    let mut tiles = Vec::from_iter(corners(size).map(|_| Vec::with_capacity(64)));
    for (_, index) in order {
        let Projection { footprint, variance, .. } = &seen[index as usize];
        let reach = 2.0 * (footprint.opacity / FAINTEST).ln().max(0.0);
        let [across, down]: [Range<usize>; 2] = from_fn(|k| {
            let (middle, half) = (footprint.centre[k] + 0.5, (reach * variance[k]).sqrt());
            (middle - half) as usize..((middle + half) as usize).min(size[k])
        });
        if across.is_empty() || down.is_empty() {
            continue;
        }
        for row in down.start / TILE..down.end.div_ceil(TILE) {
            let rows = down.start.saturating_sub(row * TILE) as u8..(down.end - row * TILE).min(TILE) as u8;
            // A slanted ellipse misses most of its bounding box.
            let ([a, b, _], [x, y]) = (footprint.conic, footprint.centre);
            let [top, bottom] = [rows.start, rows.end - 1].map(|own| (row * TILE + usize::from(own)) as f32 + 0.5 - y);
            let half = ((reach - 0f32.max(top).min(bottom).powi(2) / variance[1]) / a).max(0.0).sqrt();
            let [first, last] = [top, bottom].map(|dy| x + 0.5 - b / a * dy);
            let start = across.start.max((first.min(last) - half) as usize);
            let end = across.end.min((first.max(last) + half) as usize);
            if start >= end {
                continue;
            }
            let reached = &mut tiles[row * columns..][start / TILE..end.div_ceil(TILE)];
            reached.iter_mut().for_each(|tile| tile.push(Entry(index, rows.clone())));
        }
    }
    tiles
}

impl Raster {
    pub fn draw(size: [usize; 2], seen: &[Projection]) -> Raster {
        let (mut tiles, footprints) = (bin(size, seen), Vec::from_iter(seen.iter().map(|own| own.footprint)));
        let mut picture: Picture = from_fn(|_| vec![0.0; size[0] * size[1]]);
        for (entries, corner) in tiles.iter_mut().zip(corners(size)) {
            let (mut light, mut colour, mut drawn) = ([Lanes::splat(1.0); TILE], [[Lanes::splat(0.0); 3]; TILE], 0);
            for batch in entries.chunks(8) {
                for Entry(index, rows) in batch {
                    let own = &footprints[*index as usize];
                    cover(own, rows, corner, |row, _, _, alpha| {
                        let share = light[row] * alpha;
                        colour[row] = from_fn(|k| share.mul_add(own.colour[k].into(), colour[row][k]));
                        light[row] -= share;
                    });
                }
                drawn += batch.len();
                if light.into_iter().fold(Lanes::ZERO, Lanes::fast_max).cmp_gt(Lanes::splat(OPAQUE)).none() {
                    break;
                }
            }
            entries.truncate(drawn);
            for (span, row) in spans(size, corner).zip(colour) {
                (0..3).for_each(|k| copy(&mut picture[k][span.clone()], row[k].as_array_ref()));
            }
        }
        Raster { size, footprints, tiles, picture }
    }

    /// The gradient of each footprint, given that of the picture.
    pub fn gradients(&self, by_pixel: &Picture) -> Vec<Footprint> {
        let (mut gradients, zero) = (vec![Footprint::default(); self.footprints.len()], Lanes::splat(0.0));
        for (entries, corner) in self.tiles.iter().zip(corners(self.size)) {
            // `behind` is the slope times the colour that is still to come.
            let (mut light, mut slope, mut behind) = ([Lanes::splat(1.0); TILE], [[zero; 3]; TILE], [zero; TILE]);
            for (row, span) in spans(self.size, corner).enumerate() {
                for (k, mut drawn) in [zero; 3].into_iter().enumerate() {
                    copy(slope[row][k].as_array_mut(), &by_pixel[k][span.clone()]);
                    copy(drawn.as_array_mut(), &self.picture[k][span.clone()]);
                    behind[row] += slope[row][k] * drawn;
                }
            }
            for Entry(index, rows) in entries {
                let own = &self.footprints[*index as usize];
                // The sums of the gradient by the exponent, times 1, dy and dy squared; and those by the colour.
                let (mut moments, mut colour, mut across) = ([zero; 3], [zero; 3], zero);
                cover(own, rows, corner, |row, dx, dy, alpha| {
                    let ([red, green, blue], share) = (slope[row], light[row] * alpha);
                    let own_slope = red * own.colour[0] + green * own.colour[1] + blue * own.colour[2];
                    behind[row] -= share * own_slope;
                    let term = share * own_slope - behind[row] * alpha / (Lanes::splat(1.0) - alpha);
                    light[row] -= share;
                    moments = [moments[0] + term, moments[1] + term * dy, moments[2] + term * (dy * dy)];
                    (colour, across) = (from_fn(|k| slope[row][k].mul_add(share, colour[k])), dx);
                });
                let (sum, [xx, xy, yy]) = (&mut gradients[*index as usize], own.conic);
                let (x, y) = ((moments[0] * across).reduce_add(), moments[1].reduce_add());
                sum.centre = [sum.centre[0] + xx * x + xy * y, sum.centre[1] + xy * x + yy * y];
                let conic = [moments[0] * across * across * 0.5, moments[1] * across, moments[2] * 0.5];
                sum.conic = from_fn(|k| sum.conic[k] - conic[k].reduce_add());
                sum.opacity += moments[0].reduce_add() / own.opacity;
                sum.colour = from_fn(|k| sum.colour[k] + colour[k].reduce_add());
            }
        }
        gradients
    }
}
