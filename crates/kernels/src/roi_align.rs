//! RoiAlign: cuts each box into bins, and pools bilinear samples in each bin.

use std::ops::Range;

use crate::planes::{Gather, PixelSource, Planes};
use crate::simd::Level;

/// A box in one image of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Roi {
    /// The index in the batch.
    pub image: usize,
    /// `[x1, y1, x2, y2]`
    pub corners: [f32; 4],
}

/// RoiAlign's attributes.
#[derive(Clone, Copy, Debug)]
pub struct RoiAlign {
    /// Rows and columns of bins.
    pub bins: [usize; 2],
    /// Turns the boxes' coordinates into pixels.
    pub scale: f32,
    /// Samples along each side of a bin. With 0, it is `ceil(the bin's side in pixels)`.
    pub samples: usize,
    /// Pixel `i` spans `i..i + 1`. Otherwise its centre is `i`, and a box is at least a pixel wide.
    pub half_pixel: bool,
    /// ONNX's mode `max`, the largest weighted neighbour of any sample, instead of the mean.
    pub maximum: bool,
}

/// One row or column of a box's bins.
struct BinTaps {
    taps: Range<usize>,
    /// No sample lies outside the image, where it counts as zero.
    all_inside: bool,
}

/// A bin's weights are a product of one factor for each axis, so rows and columns are planned separately.
struct AlignPlan<'a> {
    settings: RoiAlign,
    rois: &'a [Roi],
    /// For each box, its rows and then its columns.
    spans: Vec<BinTaps>,
    /// Offsets and weights.
    taps: Vec<(usize, f32)>,
}

impl RoiAlign {
    /// Pools images of `[height, width]` into `output`, which is `[box][channel][row][column]`.
    /// A box that is not finite gives zeros.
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
        let mut plan = AlignPlan { settings: *self, rois, spans: vec![], taps: vec![] };
        for &Roi { corners: [x1, y1, x2, y2], .. } in rois {
            plan.add_axis([y1, y2], self.bins[0], size[0], size[1]);
            plan.add_axis([x1, x2], self.bins[1], size[1], 1);
        }
        images.read(level, &plan, output, threads);
    }
}

impl AlignPlan<'_> {
    fn add_axis(&mut self, ends: [f32; 2], bins: usize, len: usize, stride: usize) {
        let RoiAlign { scale, samples, half_pixel, maximum, .. } = self.settings;
        let [start, end] = ends.map(|end| end * scale - if half_pixel { 0.5 } else { 0.0 });
        let usable = (end - start).is_finite();
        let bin_len = if half_pixel { end - start } else { (end - start).max(1.0) } / bins as f32;
        let count = if samples > 0 { samples as f32 } else { bin_len.ceil() };
        for bin in 0..bins {
            let (origin, first_tap) = (start + bin as f32 * bin_len, self.taps.len());
            // A huge box has too many samples to visit. They are over half a pixel apart, so at most
            // `2 * len + 8` of them lie in or near the image.
            let (skipped, visited) = match samples {
                _ if !usable => (0.0, 0),
                0 => (((-2.0 - origin) * (count / bin_len)).floor().max(0.0), 2 * len + 8),
                _ => (0.0, samples),
            };
            let mut inside = 0;
            for sample in (0..visited).map(|sample| skipped + sample as f32).take_while(|&sample| sample < count) {
                let position = origin + (sample + 0.5) * bin_len / count;
                if !(-1.0..=len as f32).contains(&position) {
                    continue;
                }
                inside += 1;
                let position = position.clamp(0.0, (len - 1) as f32);
                let low = (position as usize).min(len - 1);
                let fraction = position - low as f32;
                for (index, weight) in [(low, 1.0 - fraction), ((low + 1).min(len - 1), fraction)] {
                    let mut recent = self.taps[first_tap..].iter_mut().rev().take(2);
                    match recent.find(|(offset, _)| !maximum && *offset == index * stride) {
                        Some((_, sum)) => *sum += weight / count,
                        None => self.taps.push((index * stride, if maximum { weight } else { weight / count })),
                    }
                }
            }
            self.spans
                .push(BinTaps { taps: first_tap..self.taps.len(), all_inside: inside > 0 && inside as f32 == count });
        }
    }

    #[inline(always)]
    fn rows_and_columns(&self, item: usize) -> (&[BinTaps], &[BinTaps]) {
        let [rows, columns] = self.settings.bins;
        self.spans[item * (rows + columns)..][..rows + columns].split_at(rows)
    }

    /// Folds the weighted pixels of one bin.
    #[inline(always)]
    fn pool<const N: usize>(
        &self,
        [row, column]: [&BinTaps; 2],
        pixels: impl PixelSource<N>,
        start: f32,
        fold: impl Fn(f32, f32) -> f32,
    ) -> [f32; N] {
        let (mut result, across) = ([start; N], &self.taps[column.taps.clone()]);
        for &(y, y_weight) in &self.taps[row.taps.clone()] {
            let mut line = [start; N];
            for &(x, x_weight) in across {
                let pixel = pixels.at(y + x).expect("taps lie in the image");
                for lane in 0..N {
                    line[lane] = fold(line[lane], y_weight * x_weight * pixel[lane]);
                }
            }
            for lane in 0..N {
                result[lane] = fold(result[lane], line[lane]);
            }
        }
        result
    }
}

impl Gather for AlignPlan<'_> {
    type Scratch = ();

    fn items(&self) -> usize {
        self.rois.len()
    }

    fn image_of(&self, item: usize) -> usize {
        self.rois[item].image
    }

    fn reads(&self, item: usize) -> usize {
        let taps = |spans: &[BinTaps]| spans.iter().map(|span| span.taps.len()).sum::<usize>();
        let (rows, columns) = self.rows_and_columns(item);
        taps(rows) * taps(columns)
    }

    fn run_len(&self) -> usize {
        self.settings.bins.iter().product()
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
        let (rows, columns) = self.rows_and_columns(item);
        for (row, out) in rows.iter().zip(out.chunks_mut(columns.len())) {
            for (column, out) in columns.iter().zip(out) {
                *out = if self.settings.maximum {
                    let least = if row.all_inside && column.all_inside { f32::NEG_INFINITY } else { 0.0 };
                    self.pool([row, column], pixels, least, |a, b| if a > b { a } else { b })
                } else {
                    self.pool([row, column], pixels, 0.0, |a, b| a + b)
                };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, cases, random_values};

    /// One bin, sample by sample.
    fn plain(align: &RoiAlign, plane: &[f32], size: [usize; 2], [x1, y1, x2, y2]: [f32; 4], bin: [usize; 2]) -> f32 {
        let positions = |axis: usize, start: f32, end: f32| {
            let (shift, least) = if align.half_pixel { (0.5, f32::MIN) } else { (0.0, 1.0) };
            let (start, end) = (start * align.scale - shift, end * align.scale - shift);
            let len = (end - start).max(least) / align.bins[axis] as f32;
            let count = if align.samples > 0 { align.samples } else { len.ceil() as usize };
            (0..count).map(move |i| start + bin[axis] as f32 * len + (i as f32 + 0.5) * len / count as f32)
        };
        let neighbours = |position: f32, len: usize| {
            let inside = f32::from(position >= -1.0 && position <= len as f32);
            let position = position.clamp(0.0, len as f32 - 1.0);
            let next = (position as usize + 1).min(len - 1);
            [(position as usize, inside * (1.0 - position.fract())), (next, inside * position.fract())]
        };
        let mut terms = vec![];
        for (y, x) in positions(0, y1, y2).flat_map(|y| positions(1, x1, x2).map(move |x| (y, x))) {
            for (row, down) in neighbours(y, size[0]) {
                terms.extend(
                    neighbours(x, size[1]).map(|(column, across)| down * across * plane[row * size[1] + column]),
                );
            }
        }
        match align.maximum {
            true => terms.into_iter().reduce(f32::max).unwrap_or(0.0),
            false => terms.iter().sum::<f32>() / (terms.len() / 4).max(1) as f32,
        }
    }

    #[test]
    fn agrees_with_pooling_each_sample() {
        cases(80, |rng, level| {
            let (channels, size) = (rng.choice([1, 2, 3, 5, 19]).unwrap(), [rng.usize(1..20), rng.usize(1..20)]);
            let len = size[0] * size[1];
            let values = random_values(rng, 2 * channels * len, 1.0);
            let align = RoiAlign {
                bins: [rng.usize(1..5), rng.usize(1..5)],
                scale: rng.choice([1.0, 0.3]).unwrap(),
                samples: rng.choice([0, 0, 1, 3]).unwrap(),
                half_pixel: rng.bool(),
                maximum: rng.bool(),
            };
            let rois: Vec<Roi> = (0..rng.usize(0..30))
                .map(|_| Roi { image: rng.usize(..2), corners: [-12.0, -12.0, 0.0, 0.0].map(|c| c + 30.0 * rng.f32()) })
                .collect();
            let mut expected = vec![];
            for (roi, channel) in rois.iter().flat_map(|roi| (0..channels).map(move |channel| (roi, channel))) {
                let plane = &values[(roi.image * channels + channel) * len..];
                let bins = (0..align.bins[0] * align.bins[1]).map(|i| [i / align.bins[1], i % align.bins[1]]);
                expected.extend(bins.map(|bin| plain(&align, plane, size, roi.corners, bin)));
            }
            let mut output = vec![f32::NAN; expected.len()];
            align.run(level, Planes { values: &values, channels, len }, size, &rois, &mut output, rng.usize(1..4));
            assert_close(&output, &expected, 1e-5, level.name());
        });
    }

    #[test]
    fn huge_and_non_finite_boxes_end_with_zeros() {
        let rois = [1e9, 3e38, f32::INFINITY, f32::NAN].map(|far| Roi { image: 0, corners: [-far, -far, far, far] });
        let align = RoiAlign { bins: [1, 1], scale: 1.0, samples: 0, half_pixel: false, maximum: false };
        let mut output = [1.0; 4];
        align.run(Level::chosen(), Planes { values: &[1.0; 4], channels: 1, len: 4 }, [2, 2], &rois, &mut output, 1);
        assert_close(&output, &[0.0; 4], 1e-9, "far boxes");
    }
}
