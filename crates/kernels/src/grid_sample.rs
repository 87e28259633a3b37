//! GridSample: reads an image or a volume at the coordinates of a grid.
//!
//! Coordinates become offsets and weights a block at a time, in vectors; then pixels are fetched.

use crate::parallel::{for_each_chunk, rows_per_task};
use crate::planes::{Gather, PixelSource, Planes};
use crate::simd::{Level, dispatch};

/// The longest side. Up to here an `f32` holds every position and its reflections to half a pixel.
const MAX_SIDE: usize = 1 << 21;
/// The offset of a tap in the zero padding.
const OUTSIDE: u32 = u32::MAX;
/// Past this position, an `f32` no longer tells neighbouring pixels apart.
const FAR: f32 = (1 << 23) as f32;
const BLOCK: usize = 64;

/// How a point between pixels is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest pixel. A tie goes to the even index.
    Nearest,
    /// Bilinear.
    #[default]
    Linear,
    /// Bicubic, with a = -0.75. Each of the 16 taps is padded by itself.
    Cubic,
}

/// What lies outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// Zeros.
    #[default]
    Zeros,
    /// The nearest pixel of the border.
    Border,
    /// The image, mirrored about -1 and 1.
    Reflection,
}

/// GridSample's attributes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sampling {
    /// ONNX's `mode`.
    pub interpolation: Interpolation,
    /// ONNX's `padding_mode`.
    pub padding: Padding,
    /// -1 and 1 are the centres of the outer pixels, rather than their edges.
    pub align_corners: bool,
}

/// Why an image with these sides cannot be sampled, if it cannot.
pub fn size_fault(sides: &[usize]) -> Option<String> {
    let fits = sides.iter().all(|side| (1..=MAX_SIDE).contains(side))
        && sides.iter().map(|&side| side as u64).product::<u64>() < OUTSIDE.into();
    (!fits).then(|| format!("the image's sides {sides:?} are not from 1 to {MAX_SIDE}, with under 2^32 pixels"))
}

/// One tap of each point of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Tap {
    offset: [u32; BLOCK],
    weight: [f32; BLOCK],
}

impl Tap {
    /// Combines this with a tap of another axis: offsets add, and weights multiply.
    #[inline(always)]
    fn combine(&mut self, other: &Tap) {
        for i in 0..BLOCK {
            self.offset[i] = self.offset[i].saturating_add(other.offset[i]);
        }
        for i in 0..BLOCK {
            self.weight[i] *= other.weight[i];
        }
    }
}

const UNIT_TAP: Tap = Tap { offset: [0; BLOCK], weight: [1.0; BLOCK] };

/// Unlike `f32::clamp`, two instructions, and NaN gives `low`.
#[inline(always)]
fn clamp(value: f32, low: f32, high: f32) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// Applies `change` to a block, in a loop that is simple enough to be vectorised.
#[inline(always)]
fn update(values: &mut [f32; BLOCK], change: impl Fn(f32) -> f32) {
    for value in values {
        *value = change(*value);
    }
}

impl Sampling {
    fn taps_per_axis(&self) -> usize {
        match self.interpolation {
            Interpolation::Nearest => 1,
            Interpolation::Linear => 2,
            Interpolation::Cubic => 4,
        }
    }

    /// Turns coordinates along an axis of `len` pixels into the taps of that axis.
    #[inline(always)]
    fn axis(&self, mut positions: [f32; BLOCK], len: usize, stride: u32, taps: &mut [Tap]) {
        let (len, last) = (len as f32, (len - 1) as f32);
        let (low, extent) = if self.align_corners { (0.0, last) } else { (-0.5, len) };
        match self.align_corners {
            true => update(&mut positions, |at| (at + 1.0) / 2.0 * last),
            false => update(&mut positions, |at| ((at + 1.0) * len - 1.0) / 2.0),
        }
        match self.padding {
            Padding::Reflection => update(&mut positions, |at| if at.abs() < FAR { at } else { low }),
            _ => update(&mut positions, |at| if at.is_nan() { low } else { clamp(at, -4.0, len + 4.0) }),
        }
        let mut first = positions;
        match self.interpolation {
            Interpolation::Nearest => update(&mut first, f32::round_ties_even),
            _ => update(&mut first, f32::floor),
        }
        let before = (taps.len() as f32 / 2.0).ceil() - 1.0;
        for (number, tap) in taps.iter_mut().enumerate() {
            let mut index = first;
            update(&mut index, |first| first + (number as f32 - before));
            for i in 0..BLOCK {
                tap.weight[i] = (positions[i] - index[i]).abs();
            }
            match (self.interpolation, number) {
                (Interpolation::Nearest, _) => tap.weight.fill(1.0),
                (Interpolation::Linear, _) => update(&mut tap.weight, |distance| 1.0 - distance),
                (Interpolation::Cubic, 1 | 2) => update(&mut tap.weight, |d| (1.25 * d - 2.25) * d * d + 1.0),
                (Interpolation::Cubic, _) => update(&mut tap.weight, |d| ((3.75 - 0.75 * d) * d - 6.0) * d + 3.0),
            }
            if self.padding == Padding::Reflection {
                let period = (2.0 * extent).max(1.0);
                update(&mut index, |at| low + (at - low - ((at - low) / period).round_ties_even() * period).abs());
            }
            let padded = self.padding != Padding::Zeros;
            for (offset, index) in tap.offset.iter_mut().zip(index) {
                let nearest = clamp(index, 0.0, last);
                // Adding 2^23 leaves a whole number in the low bits; a cast would not be vectorised.
                let inside = ((nearest + FAR).to_bits() - FAR.to_bits()).wrapping_mul(stride);
                *offset = if padded | (nearest == index) { inside } else { OUTSIDE };
            }
        }
    }

    /// The taps of up to a block of `points`, each with a coordinate for each of `sides`, last side first.
    fn plan(&self, level: Level, sides: &[usize], points: &[f32], taps: &mut Vec<Tap>) {
        let count = self.taps_per_axis();
        // The last `count` hold the taps of one axis.
        let total = count.pow(sides.len() as u32);
        taps.resize(total + count, UNIT_TAP);
        let (all, axis_taps) = taps.split_at_mut(total);
        dispatch!(level, || {
            let (mut combined, mut stride) = (1, 1);
            for (axis, &len) in sides.iter().rev().enumerate() {
                let mut coordinates = [0.0; BLOCK];
                if let (2, Ok(pairs)) = (sides.len(), <&[f32; 2 * BLOCK]>::try_from(points)) {
                    for (coordinate, pair) in coordinates.iter_mut().zip(pairs.as_chunks::<2>().0) {
                        *coordinate = if axis == 0 { pair[0] } else { pair[1] };
                    }
                } else {
                    coordinates.iter_mut().zip(points.chunks(sides.len())).for_each(|(to, point)| *to = point[axis]);
                }
                self.axis(coordinates, len, stride, if axis == 0 { &mut all[..count] } else { axis_taps });
                if axis > 0 {
                    let (earlier, later) = all[..combined * count].split_at_mut(combined);
                    for (index, tap) in later.iter_mut().enumerate() {
                        *tap = earlier[index % combined];
                        tap.combine(&axis_taps[1 + index / combined]);
                    }
                    for tap in earlier {
                        tap.combine(&axis_taps[0]);
                    }
                }
                (combined, stride) = (combined * count, stride * len as u32);
            }
        });
    }

    /// Samples `images`, each of `sides` (`[height, width]` or `[depth, height, width]`), into
    /// `output`, which is `[image][channel][point]`. `grid` is `[image][point][x, y]`, or `[x, y, z]`.
    pub fn channels_first(
        &self,
        level: Level,
        images: Planes,
        sides: &[usize],
        grid: &[f32],
        output: &mut [f32],
        threads: usize,
    ) {
        if !output.is_empty() {
            let batch = images.values.len() / (images.channels * images.len);
            images.read(level, &GridGather { sampling: *self, level, sides, grid, batch }, output, threads);
        }
    }

    /// Samples one `[height][width][channel]` image at each `[x, y]` into `[point][channel]`.
    pub fn channels_last(
        &self,
        level: Level,
        image: &[f32],
        [height, width, channels]: [usize; 3],
        grid: &[[f32; 2]],
        output: &mut [f32],
        threads: usize,
    ) {
        let (points, count) = (rows_per_task(grid.len(), BLOCK, 1 << 14, threads), self.taps_per_axis().pow(2));
        for_each_chunk(output, points * channels, threads, |task, output| {
            let mut taps = vec![];
            for (block, out) in grid[task * points..].chunks(BLOCK).zip(output.chunks_mut(BLOCK * channels)) {
                self.plan(level, &[height, width], block.as_flattened(), &mut taps);
                dispatch!(level, || {
                    let taps = &taps[..count];
                    let done = sum_channels::<32>(taps, image, channels, 0, out);
                    let done = sum_channels::<8>(taps, image, channels, done, out);
                    let done = sum_channels::<3>(taps, image, channels, done, out);
                    sum_channels::<1>(taps, image, channels, done, out);
                })
            }
        });
    }
}

/// The weighted sum of one point's taps. Those in the zero padding are skipped, so that an
/// infinite pixel at the border stays inside the image.
#[inline(always)]
fn sum_taps<const N: usize>(taps: &[Tap], point: usize, pixels: impl PixelSource<N>) -> [f32; N] {
    let mut sum = [0.0; N];
    for tap in taps {
        if let Some(pixel) = pixels.at(tap.offset[point] as usize) {
            for lane in 0..N {
                sum[lane] += tap.weight[point] * pixel[lane];
            }
        }
    }
    sum
}

/// A channels-last image's values, starting at some channel, and the stride from one pixel to the next.
#[derive(Clone, Copy)]
struct ChannelsLast<'a>(&'a [f32], usize);

impl<const N: usize> PixelSource<N> for ChannelsLast<'_> {
    #[inline(always)]
    fn at(self, index: usize) -> Option<[f32; N]> {
        self.0.get(index.checked_mul(self.1)?..)?.first_chunk().copied()
    }
}

/// Samples the channels from `first` on, `N` at a time, and returns the first one that is left.
#[inline(always)]
fn sum_channels<const N: usize>(taps: &[Tap], image: &[f32], channels: usize, first: usize, out: &mut [f32]) -> usize {
    if channels - first >= N {
        for (point, out) in (0..BLOCK).zip(out.chunks_mut(channels)) {
            for (group, out) in out[first..].as_chunks_mut::<N>().0.iter_mut().enumerate() {
                *out = sum_taps(taps, point, ChannelsLast(&image[first + group * N..], channels));
            }
        }
    }
    channels - (channels - first) % N
}

struct GridGather<'a> {
    sampling: Sampling,
    level: Level,
    sides: &'a [usize],
    grid: &'a [f32],
    batch: usize,
}

impl GridGather<'_> {
    fn taps(&self) -> usize {
        self.sampling.taps_per_axis().pow(self.sides.len() as u32)
    }
}

impl Gather for GridGather<'_> {
    type Scratch = Vec<Tap>;

    fn items(&self) -> usize {
        self.batch
    }

    fn image_of(&self, item: usize) -> usize {
        item
    }

    fn reads(&self, _: usize) -> usize {
        self.grid.len() / (self.batch * self.sides.len()) * self.taps()
    }

    fn run_len(&self) -> usize {
        8 * BLOCK
    }

    #[inline(always)]
    fn fill<const N: usize>(
        &self,
        item: usize,
        first: usize,
        pixels: impl PixelSource<N>,
        taps: &mut Vec<Tap>,
        out: &mut [[f32; N]],
    ) {
        let (rank, count) = (self.sides.len(), self.taps());
        let points = &self.grid[self.grid.len() / self.batch * item + first * rank..][..out.len() * rank];
        for (points, out) in points.chunks(BLOCK * rank).zip(out.chunks_mut(BLOCK)) {
            self.sampling.plan(self.level, self.sides, points, taps);
            for (point, out) in (0..BLOCK).zip(out) {
                // Constant counts are unrolled.
                *out = match count {
                    1 => sum_taps(&taps[..1], point, pixels),
                    4 => sum_taps(&taps[..4], point, pixels),
                    _ => sum_taps(&taps[..count], point, pixels),
                };
            }
        }
    }
}

/// The engine's warp: bilinear, with border padding and unaligned corners, of `[height][width][channels]`.
pub fn bilinear(level: Level, image: &[f32], shape: [usize; 3], grid: &[[f32; 2]], output: &mut [f32]) {
    Sampling { padding: Padding::Border, ..Sampling::default() }.channels_last(level, image, shape, grid, output, 1);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, cases, random_values};

    const MODES: [Interpolation; 3] = [Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic];
    const PADDINGS: [Padding; 3] = [Padding::Zeros, Padding::Border, Padding::Reflection];

    /// The weight of each pixel of an axis, from the filter's formula over the endless padded axis.
    fn weights(sampling: Sampling, coordinate: f32, len: usize) -> Vec<f32> {
        let (last, edge) = (len as i32 - 1, i32::from(!sampling.align_corners));
        let position = (coordinate + 1.0) / 2.0 * (last + edge) as f32 - edge as f32 / 2.0;
        let mut weights = vec![0.0; len];
        for tap in -40..50 {
            let d = (position - tap as f32).abs();
            let weight = match sampling.interpolation {
                Interpolation::Nearest => f32::from(d < 0.5 || d == 0.5 && tap % 2 == 0),
                Interpolation::Linear => (1.0 - d).max(0.0),
                Interpolation::Cubic if d < 1.0 => 1.25 * d.powi(3) - 2.25 * d * d + 1.0,
                Interpolation::Cubic => f32::from(d < 2.0) * -0.75 * (d - 1.0) * (d - 2.0).powi(2),
            };
            let mut index = tap;
            while sampling.padding != Padding::Zeros && !(0..=last).contains(&index) {
                index = match index {
                    _ if sampling.padding == Padding::Border || last == 0 => index.clamp(0, last),
                    ..0 => -index - edge,
                    _ => 2 * last + edge - index,
                };
            }
            weights.get_mut(index as usize).into_iter().for_each(|sum| *sum += weight);
        }
        weights
    }

    #[test]
    fn both_layouts_agree_with_the_filters_formulas() {
        cases(120, |rng, level| {
            let (interpolation, padding) = (rng.choice(MODES).unwrap(), rng.choice(PADDINGS).unwrap());
            let sampling = Sampling { interpolation, padding, align_corners: rng.bool() };
            let sides: Vec<usize> = (0..rng.choice([2, 2, 3]).unwrap()).map(|_| rng.usize(1..7)).collect();
            let (len, channels) = (sides.iter().product::<usize>(), rng.choice([1, 2, 3, 9, 44]).unwrap());
            let (points, threads) = (rng.choice([1, 5, 70, 600]).unwrap(), rng.usize(1..4));
            let values = random_values(rng, 2 * channels * len, 1.0);
            // Sixteenths are exact, and fall on ties and edges.
            let grid: Vec<f32> = (0..2 * points * sides.len()).map(|_| rng.i32(-70..70) as f32 / 16.0).collect();

            let mut expected = vec![0.0; 2 * channels * points];
            for (index, point) in grid.chunks(sides.len()).enumerate() {
                let axes = sides.iter().zip(point.iter().rev()).map(|(&len, &at)| weights(sampling, at, len));
                let all = axes.reduce(|a, b| a.iter().flat_map(|a| b.iter().map(move |b| a * b)).collect()).unwrap();
                for plane in (0..channels).map(|channel| index / points * channels + channel) {
                    expected[plane * points + index % points] =
                        all.iter().zip(&values[plane * len..]).map(|(weight, value)| weight * value).sum();
                }
            }
            let (mut output, what) = (vec![f32::NAN; expected.len()], format!("{sampling:?} {}", level.name()));
            let images = Planes { values: &values, channels, len };
            sampling.channels_first(level, images, &sides, &grid, &mut output, threads);
            assert_close(&output, &expected, 2e-5, &what);

            if let [height, width] = sides[..] {
                let last = |planes: &[f32], len: usize| -> Vec<f32> {
                    (0..len * channels).map(|i| planes[i % channels * len + i / channels]).collect()
                };
                let (grid, output) = (&grid.as_chunks().0[..points], &mut output[..points * channels]);
                sampling.channels_last(level, &last(&values, len), [height, width, channels], grid, output, threads);
                assert_close(output, &last(&expected, points), 2e-5, &what);
            }
        });
    }

    #[test]
    fn far_and_non_finite_coordinates_have_stated_values() {
        let grid = [f32::NAN, f32::INFINITY, 1e20, -1e20, f32::NEG_INFINITY].map(|x| [x, 0.0]);
        let expected = [[1.0, 0.0, 0.0, 0.0, 0.0], [1.0, 3.0, 3.0, 1.0, 1.0], [1.0; 5]];
        cases(1, |_, level| {
            for (interpolation, (padding, expected)) in
                MODES.into_iter().flat_map(|mode| PADDINGS.into_iter().zip(expected).map(move |rest| (mode, rest)))
            {
                let (sampling, mut output) = (Sampling { interpolation, padding, align_corners: true }, [9.0; 5]);
                sampling.channels_last(level, &[1.0, 2.0, 3.0], [1, 3, 1], &grid, &mut output, 1);
                assert_close(&output, &expected, 1e-6, &format!("{sampling:?}"));
            }
        });
    }
}
