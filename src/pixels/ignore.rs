//! Pixels that are left out of the score.

use std::sync::Arc;

use priqa_kernels::simd::Level;

use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::map::Map;

/// The side at which a mask is kept. It is a multiple of the sides of the cell grids.
const SIDE: usize = 256;
/// A cell is wholly kept from this share on: 1, less the rounding error of summing it.
const WHOLE: f32 = 0.9999;

/// The parts of a query to leave out, such as a timestamp or the sky. Make it once, and give it
/// to any number of queries with [`Query::ignore`](crate::Query::ignore). Clones share their data.
#[derive(Clone)]
pub struct IgnoreMask {
    /// The share of each cell that counts.
    kept: Arc<[f32]>,
}

/// The source cells under cell `index` of `len`.
fn span(index: usize, len: usize, source: usize) -> std::ops::Range<usize> {
    let start = index * source / len;
    start..((index + 1) * source / len).max(start + 1)
}

impl IgnoreMask {
    /// From an image of any size, which is stretched over the query. A pixel is left out if it is
    /// more than half as bright as the brightest, so white on black works, and so does 1 on 0.
    /// A mask that leaves out everything is an error.
    pub fn new(mask: Frame) -> Result<IgnoreMask> {
        let (level, mut row) = (Level::chosen(), vec![[0; 4]; mask.width()]);
        let brightness = |&[r, g, b, _]: &[u8; 4]| r.max(g).max(b);
        let mut brightest = 0;
        for y in 0..mask.height() {
            mask.read_row(level, y, &mut row);
            brightest = row.iter().map(brightness).fold(brightest, u8::max);
        }
        let mut kept = vec![0.0; SIDE * SIDE];
        for (index, cells) in kept.chunks_mut(SIDE).enumerate() {
            let rows = span(index, SIDE, mask.height());
            for y in rows.clone() {
                mask.read_row(level, y, &mut row);
                for (index, cell) in cells.iter_mut().enumerate() {
                    let pixels = &row[span(index, SIDE, row.len())];
                    let count = pixels.iter().filter(|pixel| brightness(pixel) <= brightest / 2).count();
                    *cell += count as f32 / (pixels.len() * rows.len()) as f32;
                }
            }
        }
        IgnoreMask::unless_empty(kept)
    }

    fn unless_empty(kept: Vec<f32>) -> Result<IgnoreMask> {
        if kept.iter().all(|&share| share == 0.0) {
            fail!(Input, "the mask leaves out every pixel; paint what is to be ignored white, and the rest black");
        }
        Ok(IgnoreMask { kept: kept.into() })
    }

    /// Leaves out what either does.
    pub(crate) fn union(own: Option<IgnoreMask>, other: Option<&IgnoreMask>) -> Result<Option<IgnoreMask>> {
        let (Some(own), Some(other)) = (&own, other) else { return Ok(own.or(other.cloned())) };
        IgnoreMask::unless_empty(own.kept.iter().zip(other.shares()).map(|(own, other)| own.min(*other)).collect())
            .map(Some)
    }

    /// All that the mask holds.
    pub(crate) fn shares(&self) -> &[f32] {
        &self.kept
    }

    /// The inverse of [`Self::shares`].
    pub(crate) fn from_shares(shares: &[f32]) -> Option<IgnoreMask> {
        (shares.len() == SIDE * SIDE).then(|| IgnoreMask { kept: shares.into() })
    }

    /// The share that counts, of each cell of a grid. At least one is above zero.
    pub(crate) fn kept(&self, width: usize, height: usize) -> Map {
        let (mut cells, columns): (_, Vec<_>) = (vec![], (0..width).map(|x| span(x, width, SIDE)).collect());
        for rows in (0..height).map(|y| span(y, height, SIDE)) {
            let mut sums = [0.0; SIDE];
            for row in self.kept[rows.start * SIDE..rows.end * SIDE].chunks(SIDE) {
                sums.iter_mut().zip(row).for_each(|(sum, share)| *sum += share);
            }
            cells.extend(columns.iter().map(|x| sums[x.clone()].iter().sum::<f32>() / (x.len() * rows.len()) as f32));
        }
        Map::new(width, cells)
    }

    /// Sets to 0 each of an image's values whose cell has a part that is left out.
    pub(crate) fn clear<T: Default>(&self, values: &mut [T], width: usize) {
        // The inverse of `span`.
        let cell = |index: usize, len: usize| ((index + 1) * SIDE - 1) / len;
        let (columns, height): (Vec<_>, _) = ((0..width).map(|x| cell(x, width)).collect(), values.len() / width);
        for (y, row) in values.chunks_mut(width).enumerate() {
            let shares = &self.kept[cell(y, height) * SIDE..][..SIDE];
            row.iter_mut()
                .zip(&columns)
                .filter(|(_, x)| shares[**x] < WHOLE)
                .for_each(|(value, _)| *value = T::default());
        }
    }
}

impl std::fmt::Debug for IgnoreMask {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("IgnoreMask")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::frame::PixelFormat;

    #[test]
    fn bright_pixels_are_left_out_whatever_the_scale() {
        let mask = |pixels: [u8; 4]| IgnoreMask::new(Frame::new(&pixels, 4, 1, PixelFormat::Gray).unwrap());
        for pixels in [[255, 0, 0, 0], [1, 0, 0, 0], [250, 9, 0, 3]] {
            assert_eq!(mask(pixels).unwrap().kept(2, 1).values(), [0.5, 1.0]);
        }
        assert_eq!(mask([0; 4]).unwrap().kept(3, 300).mean(), 1.0);
        assert!(mask([255; 4]).is_err());
    }
}
