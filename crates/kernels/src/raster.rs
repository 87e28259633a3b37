//! One channel of an image in `f32`, and the filters that pyramids and local statistics need.
//!
//! Nothing here fuses a multiplication with an addition or sums across lanes, so every level gives the same bits.

use super::parallel::for_each_chunk;
use super::simd::{Level, dispatch};
use super::spare_floats;

/// Values that one task computes. Smaller rasters stay on the caller's thread.
const TASK_VALUES: usize = 1 << 14;

/// The instruction set and the number of threads to compute with.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    /// The widest instructions to use.
    pub level: Level,
    /// At least 1.
    pub threads: usize,
}

/// Where a raster's samples lie. Positions run from 0 to 1 across the image, as `[x, y]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice {
    /// Samples across.
    pub width: usize,
    /// Samples down.
    pub height: usize,
    /// How many samples span the image. It is under the size when the last sample hangs over the edge.
    pub extent: [f32; 2],
}

impl Lattice {
    /// Both sides are at least 1.
    pub fn new(width: usize, height: usize) -> Lattice {
        Lattice { width, height, extent: [width as f32, height as f32] }
    }

    /// One sample for each block of `stride` by `stride`.
    pub fn divided(self, stride: usize) -> Lattice {
        let extent = self.extent.map(|extent| extent / stride as f32);
        Lattice { width: self.width.div_ceil(stride), height: self.height.div_ceil(stride), extent }
    }

    /// The number of samples.
    pub fn count(self) -> usize {
        self.width * self.height
    }

    /// The position of each sample, row by row.
    pub fn positions(self) -> impl Iterator<Item = [f32; 2]> {
        let [across, down] = self.extent.map(f32::recip);
        let rows = (0..self.height).map(move |y| (y as f32 + 0.5) * down);
        rows.flat_map(move |y| (0..self.width).map(move |x| [(x as f32 + 0.5) * across, y]))
    }
}

/// The two samples to interpolate between, and the second one's share, which leaves [0, 1] beyond the outer samples.
#[inline(always)]
pub(super) fn between(position: f32, extent: f32, len: usize) -> (usize, usize, f32) {
    let place = position * extent - 0.5;
    let first = (place as i32).min(len as i32 - 2).max(0);
    (first as usize, (first as usize + 1).min(len - 1), place - first as f32)
}

/// Samples of one quantity over an image, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Raster {
    lattice: Lattice,
    values: Vec<f32>,
}

impl Drop for Raster {
    fn drop(&mut self) {
        spare_floats::keep(std::mem::take(&mut self.values));
    }
}

impl Raster {
    /// `values` has one value for each sample.
    pub fn new(lattice: Lattice, values: impl IntoIterator<Item = f32>) -> Raster {
        let values = Vec::from_iter(values);
        assert_eq!(values.len(), lattice.count());
        Raster { lattice, values }
    }

    /// Calls `fill(y, row, scratch)` for each row, with `scratch` values of scratch. `row` holds arbitrary values.
    pub(super) fn from_rows(
        cpu: Cpu,
        lattice: Lattice,
        scratch: usize,
        fill: impl Fn(usize, &mut [f32], &mut [f32]) + Sync,
    ) -> Raster {
        let (mut values, rows) = (spare_floats::take(lattice.count()), TASK_VALUES.div_ceil(lattice.width));
        for_each_chunk(&mut values, rows * lattice.width, cpu.threads, |task, chunk| {
            let mut scratch = vec![0.0; scratch];
            dispatch!(cpu.level, || {
                for (y, row) in (task * rows..).zip(chunk.chunks_exact_mut(lattice.width)) {
                    fill(y, row, &mut scratch);
                }
            })
        });
        Raster { lattice, values }
    }

    /// `(byte - zero) / 255` for each byte.
    pub fn from_bytes(cpu: Cpu, lattice: Lattice, bytes: &[u8], zero: u8) -> Raster {
        Raster::from_rows(
            cpu,
            lattice,
            0,
            #[inline(always)]
            |y, row, _| {
                for (out, &byte) in row.iter_mut().zip(&bytes[y * lattice.width..]) {
                    *out = (f32::from(byte) - f32::from(zero)) * (1.0 / 255.0);
                }
            },
        )
    }

    /// `formula` of the samples of rasters that share a lattice.
    pub fn combine<const N: usize>(cpu: Cpu, inputs: [&Raster; N], formula: impl Fn([f32; N]) -> f32 + Sync) -> Raster {
        Raster::from_rows(
            cpu,
            inputs[0].lattice,
            0,
            #[inline(always)]
            |y, row, _| combine_rows(rows_at(inputs, y), row, &formula),
        )
    }

    /// Where the samples lie.
    pub fn lattice(&self) -> Lattice {
        self.lattice
    }

    /// The samples, row by row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Row `y`, or the last if there is none.
    #[inline(always)]
    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y.min(self.lattice.height - 1) * self.lattice.width..][..self.lattice.width]
    }

    /// Rows `y - 1`, `y` and `y + 1`, the outer rows repeating.
    #[inline(always)]
    pub(super) fn rows_around(&self, y: usize) -> [&[f32]; 3] {
        [self.row(y.saturating_sub(1)), self.row(y), self.row(y + 1)]
    }

    /// At half the size, after the binomial filter `[1 3 3 1] / 8`.
    pub fn halved(&self, cpu: Cpu) -> Raster {
        let filter = |[a, b, c, d]: [f32; 4]| ((a + d) + 3.0 * (b + c)) * 0.125;
        let width = self.lattice.width;
        Raster::from_rows(
            cpu,
            self.lattice.divided(2),
            width + 3,
            #[inline(always)]
            |y, row, line| {
                let [a, b, c] = self.rows_around(2 * y);
                combine_rows([a, b, c, self.row(2 * y + 2)], &mut line[1..=width], filter);
                repeat_ends(line, width);
                let pairs = line.as_chunks::<2>().0;
                for ((out, &[a, b]), &[c, d]) in row.iter_mut().zip(pairs).zip(&pairs[1..]) {
                    *out = filter([a, b, c, d]);
                }
            },
        )
    }

    /// After the binomial filter `[1 2 1] / 4`.
    pub fn smoothed(&self, cpu: Cpu) -> Raster {
        self.separable(cpu, |[a, b, c]| ((a + c) + 2.0 * b) * 0.25)
    }

    /// The median of three, down and then across.
    pub fn median(&self, cpu: Cpu) -> Raster {
        self.separable(cpu, |[a, b, c]| a.min(b).max(a.max(b).min(c)))
    }

    fn separable(&self, cpu: Cpu, filter: impl Fn([f32; 3]) -> f32 + Sync) -> Raster {
        let width = self.lattice.width;
        Raster::from_rows(
            cpu,
            self.lattice,
            width + 2,
            #[inline(always)]
            |y, row, line| {
                combine_rows(self.rows_around(y), &mut line[1..=width], &filter);
                repeat_ends(line, width);
                combine_rows([&line[..], &line[1..], &line[2..]], row, &filter);
            },
        )
    }

    /// On another lattice: the mean over each new sample's area, or over one old sample's if that is larger,
    /// which is linear interpolation.
    pub fn resampled(&self, cpu: Cpu, lattice: Lattice) -> Raster {
        let across = BoxTaps::new(self.lattice.width, self.lattice.extent[0] / lattice.extent[0], lattice.width);
        let down = BoxTaps::new(self.lattice.height, self.lattice.extent[1] / lattice.extent[1], lattice.height);
        // The commonest case needs no gathering.
        let by_fours = across.weights.len() == 4 && across.firsts.iter().copied().eq((0..lattice.width).map(|x| 4 * x));
        Raster::from_rows(
            cpu,
            lattice,
            self.lattice.width + across.weights.len(),
            #[inline(always)]
            |y, row, line| {
                line.fill(0.0);
                for (source, weights) in (down.firsts[y]..).zip(&down.weights).filter(|(_, weights)| weights[y] > 0.0) {
                    let weight = weights[y];
                    line.iter_mut().zip(self.row(source)).for_each(|(sum, value)| *sum += weight * value);
                }
                if let (true, [a, b, c, d]) = (by_fours, &across.weights[..]) {
                    let weights = a.iter().zip(b).zip(c).zip(d);
                    for ((out, four), (((a, b), c), d)) in row.iter_mut().zip(line.as_chunks::<4>().0).zip(weights) {
                        *out = a * four[0] + b * four[1] + c * four[2] + d * four[3];
                    }
                    return;
                }
                row.fill(0.0);
                for (tap, weights) in across.weights.iter().enumerate() {
                    let line = &line[tap..];
                    for ((sum, &first), weight) in row.iter_mut().zip(&across.firsts).zip(weights) {
                        *sum += weight * line[first];
                    }
                }
            },
        )
    }
}

/// The weights of a box filter along one axis.
struct BoxTaps {
    /// Each output's first input.
    firsts: Vec<usize>,
    /// `[tap][output]`
    weights: Vec<Vec<f32>>,
}

impl BoxTaps {
    fn new(inputs: usize, scale: f32, outputs: usize) -> BoxTaps {
        let (end, reach) = (inputs as f32, 0.5 * scale.max(1.0));
        let spans = Vec::from_iter((0..outputs).map(|output| {
            let centre = ((output as f32 + 0.5) * scale).min(end);
            ((centre - reach).max(0.0), (centre + reach).min(end))
        }));
        let firsts = Vec::from_iter(spans.iter().map(|&(start, _)| start as usize));
        let taps = spans.iter().zip(&firsts).map(|(span, first)| span.1.ceil() as usize - first).max().unwrap_or(0);
        let weights = (0..taps).map(|tap| {
            let overlap = |(&(start, end), first): (&(f32, f32), &usize)| {
                let input = (first + tap) as f32;
                (end.min(input + 1.0) - start.max(input)).max(0.0) / (end - start)
            };
            spans.iter().zip(&firsts).map(overlap).collect()
        });
        BoxTaps { weights: weights.collect(), firsts }
    }
}

/// `array::map` would not be inlined.
#[inline(always)]
pub(super) fn rows_at<const N: usize>(rasters: [&Raster; N], y: usize) -> [&[f32]; N] {
    let mut rows = [&[][..]; N];
    for (row, raster) in rows.iter_mut().zip(rasters) {
        *row = raster.row(y);
    }
    rows
}

/// Each of `rows` is at least as long as `out`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "one range over slices of one length is what vectorises")]
pub(super) fn combine_rows<const N: usize>(mut rows: [&[f32]; N], out: &mut [f32], formula: impl Fn([f32; N]) -> f32) {
    for row in &mut rows {
        *row = &row[..out.len()];
    }
    for x in 0..out.len() {
        let mut values = [0.0; N];
        for input in 0..N {
            values[input] = rows[input][x];
        }
        out[x] = formula(values);
    }
}

/// Fills the margins around `line[1..=len]` with its outer values.
#[inline(always)]
pub(super) fn repeat_ends(line: &mut [f32], len: usize) {
    let last = line[len];
    line[0] = line[1];
    line[len..].fill(last);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, plain_filter, plain_raster, raster_cases, sample};

    #[test]
    fn filters_match_plain_ones() {
        raster_cases(24, |_, cpu, raster| {
            let halved = plain_filter(&raster, &[0.125, 0.375, 0.375, 0.125], 2);
            assert_close(raster.halved(cpu).values(), halved.values(), 1e-6, "halved");
            let smoothed = plain_filter(&raster, &[0.25, 0.5, 0.25], 1);
            assert_close(raster.smoothed(cpu).values(), smoothed.values(), 1e-6, "smoothed");
            let middle = |mut three: [f32; 3]| *three.select_nth_unstable_by(1, f32::total_cmp).1;
            let column = |x, y| middle([y - 1, y, y + 1].map(|y| sample(&raster, x, y)));
            let median = plain_raster(raster.lattice(), |x, y| middle([x - 1, x, x + 1].map(|x| column(x, y))));
            assert_eq!(raster.median(cpu), median);
        });
    }

    #[test]
    fn pointwise_formulas_match_plain_ones() {
        raster_cases(12, |rng, cpu, raster| {
            let bytes: Vec<u8> = raster.values().iter().map(|_| rng.u8(..)).collect();
            let other = Raster::from_bytes(cpu, raster.lattice(), &bytes, 128);
            let expected = raster.values().iter().zip(&bytes).map(|(a, &byte)| a - 2.0 * (byte as f32 - 128.0) / 255.0);
            let combined = Raster::combine(cpu, [&raster, &other], |[a, b]| a - 2.0 * b);
            assert_close(combined.values(), &expected.collect::<Vec<_>>(), 1e-6, "combined");
        });
    }

    #[test]
    fn resampling_takes_the_mean_over_each_new_sample() {
        raster_cases(24, |rng, cpu, raster| {
            let (from, to) = (raster.lattice(), Lattice::new(rng.usize(1..40), rng.usize(1..40)));
            let shares = |index: isize, from: usize, to: usize| {
                let scale = from as f32 / to as f32;
                let (centre, reach) = ((index as f32 + 0.5) * scale, 0.5 * scale.max(1.0));
                let (start, end) = ((centre - reach).max(0.0), (centre + reach).min(from as f32));
                let share = move |at: isize| (end.min(at as f32 + 1.0) - start.max(at as f32)) / (end - start);
                (start as isize..end.ceil() as isize).map(move |at| (at, share(at)))
            };
            let expected = plain_raster(to, |x, y| {
                let row =
                    |y| shares(x, from.width, to.width).map(|(x, share)| share * sample(&raster, x, y)).sum::<f32>();
                shares(y, from.height, to.height).map(|(y, share)| share * row(y)).sum()
            });
            assert_close(raster.resampled(cpu, to).values(), expected.values(), 1e-4, "resampled");
        });
    }
}
