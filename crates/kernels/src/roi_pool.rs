//! MaxRoiPool: rounds each box to whole pixels, cuts it into bins, and takes each bin's maximum.

use std::ops::Range;

use crate::planes::{Gather, PixelSource, Planes};
use crate::roi_align::Roi;
use crate::simd::Level;

/// MaxRoiPool's attributes.
#[derive(Clone, Copy, Debug)]
pub struct RoiPool {
    /// Rows and columns of bins.
    pub bins: [usize; 2],
    /// Turns the boxes' coordinates into pixels.
    pub scale: f32,
}

struct PoolPlan<'a> {
    rois: &'a [Roi],
    bins: [usize; 2],
    width: usize,
    /// For each box, the pixels of its rows of bins and those of its columns.
    spans: Vec<[Vec<Range<usize>>; 2]>,
}

impl RoiPool {
    /// Pools images of `[height, width]` into `output`, which is `[box][channel][row][column]`.
    /// Both corners belong to a box. An empty bin, or a box that is not finite, gives zero.
    pub fn run(
        &self,
        level: Level,
        images: Planes,
        size: [usize; 2],
        rois: &[Roi],
        output: &mut [f32],
        threads: usize,
    ) {
        if images.values.is_empty() {
            return output.fill(0.0);
        }
        let spans = rois.iter().map(|&Roi { corners: [x1, y1, x2, y2], .. }| {
            [self.spans([y1, y2], self.bins[0], size[0]), self.spans([x1, x2], self.bins[1], size[1])]
        });
        images.read(
            level,
            &PoolPlan { rois, bins: self.bins, width: size[1], spans: spans.collect() },
            output,
            threads,
        );
    }

    fn spans(&self, ends: [f32; 2], bins: usize, len: usize) -> Vec<Range<usize>> {
        let [start, end] = ends.map(|end| (end * self.scale).round());
        let len = if (end - start).is_finite() { len } else { 0 };
        let bin_len = (end - start + 1.0).max(1.0) / bins as f32;
        let pixel = |offset: f32| ((start + offset) as usize).min(len);
        (0..bins).map(|bin| pixel((bin as f32 * bin_len).floor())..pixel(((bin + 1) as f32 * bin_len).ceil())).collect()
    }
}

impl Gather for PoolPlan<'_> {
    type Scratch = ();

    fn items(&self) -> usize {
        self.rois.len()
    }

    fn image_of(&self, item: usize) -> usize {
        self.rois[item].image
    }

    fn reads(&self, item: usize) -> usize {
        self.spans[item].iter().map(|spans| spans.iter().map(Range::len).sum::<usize>()).product()
    }

    fn run_len(&self) -> usize {
        self.bins.iter().product()
    }

    #[inline(always)]
    fn fill<const N: usize>(
        &self,
        item: usize,
        _: usize,
        pixels: impl PixelSource<N>,
        _: &mut (),
        out: &mut [[f32; N]],
    ) {
        let [rows, columns] = &self.spans[item];
        for (row, out) in rows.iter().zip(out.chunks_mut(columns.len())) {
            for (column, out) in columns.iter().zip(out) {
                let mut max = [if row.is_empty() || column.is_empty() { 0.0 } else { f32::MIN }; N];
                for y in row.clone() {
                    for x in column.clone() {
                        let pixel = pixels.at(y * self.width + x).expect("bins lie in the image");
                        for lane in 0..N {
                            max[lane] = if pixel[lane] > max[lane] { pixel[lane] } else { max[lane] };
                        }
                    }
                }
                *out = max;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, random_values};

    #[test]
    fn agrees_with_asking_each_pixel() {
        cases(60, |rng, level| {
            let (channels, size) = (rng.choice([1, 3, 5, 19]).unwrap(), [rng.usize(1..20), rng.usize(1..20)]);
            let len = size[0] * size[1];
            let values = random_values(rng, 2 * channels * len, 1.0);
            // Powers of two divide exactly, so the expected bins can be computed in integers.
            let pool = RoiPool { bins: [1 << rng.u8(..3), 1 << rng.u8(..3)], scale: 0.5 };
            let rois: Vec<Roi> = (0..rng.usize(0..30))
                .map(|_| Roi { image: rng.usize(..2), corners: [-9, -9, 0, 0].map(|c| (c + rng.i32(0..40)) as f32) })
                .collect();
            let holds = |start: f32, end: f32, bins: usize, bin: usize, pixel: usize| {
                let [start, end] = [start, end].map(|end| (end / 2.0).round() as i64);
                let (len, at, bins, bin) = ((end - start + 1).max(1), pixel as i64 - start, bins as i64, bin as i64);
                (at + 1) * bins > bin * len && at * bins < (bin + 1) * len
            };
            let mut expected = vec![];
            for (roi, channel) in rois.iter().flat_map(|roi| (0..channels).map(move |channel| (roi, channel))) {
                let ([x1, y1, x2, y2], [rows, columns]) = (roi.corners, pool.bins);
                expected.extend((0..rows * columns).map(|bin| {
                    let inside = (0..len).filter(|i| {
                        holds(y1, y2, rows, bin / columns, i / size[1])
                            && holds(x1, x2, columns, bin % columns, i % size[1])
                    });
                    inside.map(|i| values[(roi.image * channels + channel) * len + i]).reduce(f32::max).unwrap_or(0.0)
                }));
            }
            let mut output = vec![f32::NAN; expected.len()];
            pool.run(level, Planes { values: &values, channels, len }, size, &rois, &mut output, rng.usize(1..4));
            assert_eq!(output, expected, "{}", level.name());
        });
    }
}
