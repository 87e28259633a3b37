//! Sharpness and colour against the reference: two faults that the features hardly see.

mod measures;

use self::measures::CellMeasures;
use crate::pixels::frame::Frame;
use crate::runtime::model::dinov2::GRID;

/// A size is `sqrt(width * height)`. Detail is measured at about 1080p at most:
/// finer than that, photos hold mostly noise.
const FINEST: f32 = 1700.0;
/// A reference is measured down to about this size.
const COARSEST: f32 = 24.0;
/// A query is shrunk only if it is larger than the reference by more than this share.
const SIZE_TOLERANCE: f32 = 0.15;
/// Grey levels added to detail and to contrast, so that flat images have a finite ratio.
const LEAST_DETAIL: f32 = 0.02;
const LEAST_CONTRAST: f32 = 1.0;
/// Colours are compared in blocks of this many cells a side, which forgives a rough alignment.
const BLOCK: usize = 4;

/// What a reference keeps, so that a query of any size can be compared with it.
pub struct Appearance {
    /// From the finest down: a size, and the cells at that size.
    levels: Vec<(f32, CellMeasures)>,
}

/// A cell of the query, the cell of the reference that shows the same, and the pair's weight.
#[derive(Clone, Copy)]
pub struct CellPair {
    pub query: usize,
    pub reference: usize,
    pub weight: f32,
}

fn size(frame: Frame) -> f32 {
    (frame.width() as f32 * frame.height() as f32).sqrt()
}

/// The least whole factor that shrinks `frame` to about `target`.
fn scale_to(frame: Frame, target: f32) -> usize {
    ((size(frame) / target - SIZE_TOLERANCE).ceil() as usize).clamp(1, frame.width().min(frame.height()))
}

impl Appearance {
    pub fn new(reference: Frame) -> Appearance {
        let first = scale_to(reference, FINEST);
        let scales = std::iter::successors(Some(first), |scale| Some(scale + (scale / 2).max(1)));
        let shortest = reference.width().min(reference.height());
        let scales = scales
            .take_while(|&scale| scale == first || scale <= shortest && size(reference) >= COARSEST * scale as f32);
        Appearance {
            levels: scales.map(|scale| (size(reference) / scale as f32, CellMeasures::new(reference, scale))).collect(),
        }
    }

    /// The sharpness and the colour shift of `query`, over `pairs` whose weights do not sum to zero.
    pub fn compare(&self, query: Frame, pairs: &[CellPair]) -> (f32, f32) {
        let (finest, reference) = &self.levels[0];
        let scale = scale_to(query, *finest);
        let measures = CellMeasures::new(query, scale);
        let own = crispness(&measures, pairs, |pair| pair.query);
        (own / self.crispness_at(size(query) / scale as f32, pairs), color_shift(&measures, reference, pairs))
    }

    /// Interpolates between the two nearest sizes, along a power law.
    fn crispness_at(&self, size: f32, pairs: &[CellPair]) -> f32 {
        let below = self.levels.iter().position(|(own, _)| *own <= size).unwrap_or(self.levels.len() - 1);
        let [(large, fine), (small, coarse)] = [below.saturating_sub(1), below]
            .map(|index| (self.levels[index].0, crispness(&self.levels[index].1, pairs, |pair| pair.reference)));
        let share = if large > small { ((large / size).ln() / (large / small).ln()).min(1.0) } else { 0.0 };
        fine * (coarse / fine).powf(share)
    }
}

fn weighted_mean<'a>(pairs: impl IntoIterator<Item = &'a CellPair>, value: impl Fn(&CellPair) -> f32) -> f32 {
    let add = |(sum, total), pair: &CellPair| (sum + pair.weight * value(pair), total + pair.weight);
    let (sum, total) = pairs.into_iter().fold((0.0, 0.0), add);
    sum / f32::max(total, f32::MIN_POSITIVE)
}

/// Fine detail over the contrast between cells, which a change of exposure leaves as it is.
fn crispness(measures: &CellMeasures, pairs: &[CellPair], cell: impl Fn(&CellPair) -> usize) -> f32 {
    let luma = |pair: &CellPair| {
        let [r, g, b] = measures.colours[cell(pair)];
        (r + 2.0 * g + b) / 4.0
    };
    let mean = weighted_mean(pairs, luma);
    // In evenly lit texture the cells hardly differ, so a share of the mean keeps the divisor from vanishing.
    let contrast = weighted_mean(pairs, |pair| (luma(pair) - mean).powi(2)).sqrt() + 0.2 * mean;
    (weighted_mean(pairs, |pair| measures.detail[cell(pair)]) + LEAST_DETAIL) / (contrast + LEAST_CONTRAST)
}

/// CIELAB under D65, from sRGB.
fn lab(rgb: [f32; 3]) -> [f32; 3] {
    let linear = |value: f32| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
    let [r, g, b] = rgb.map(|value| linear(value / 255.0));
    let over_white = [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]];
    let [x, y, z] = over_white.map(|row| row[0] * r + row[1] * g + row[2] * b).map(|value| match value > 0.008_856 {
        true => value.cbrt(),
        false => 7.787 * value + 16.0 / 116.0,
    });
    [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
}

/// The mean distance in hue and chroma between blocks, joined with half the overall difference in
/// lightness. Lightness is not taken by blocks, because parallax alone moves it there.
fn color_shift(query: &CellMeasures, reference: &CellMeasures, pairs: &[CellPair]) -> f32 {
    let block_of = |pair: &CellPair| pair.query / GRID / BLOCK * (GRID / BLOCK) + pair.query % GRID / BLOCK;
    let mut sums = [([[0.0; 3]; 2], 0.0); (GRID / BLOCK).pow(2)];
    for pair in pairs {
        let (sums, total) = &mut sums[block_of(pair)];
        let colours = [query.colours[pair.query], reference.colours[pair.reference]];
        sums.as_flattened_mut().iter_mut().zip(colours.as_flattened()).for_each(|(sum, c)| *sum += pair.weight * c);
        *total += pair.weight;
    }
    let differences = sums.map(|(sums, total)| {
        let [query, reference] = sums.map(|sum| lab(sum.map(|sum| sum / f32::max(total, f32::MIN_POSITIVE))));
        [query[0] - reference[0], (query[1] - reference[1]).hypot(query[2] - reference[2])]
    });
    let [lightness, chroma] = [0, 1].map(|part| weighted_mean(pairs, |pair| differences[block_of(pair)][part]));
    chroma.hypot(lightness / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::frame::PixelFormat;

    fn compare(query: Frame, reference: Frame) -> (f32, f32) {
        let pairs: Vec<_> =
            (0..GRID * GRID).map(|cell| CellPair { query: cell, reference: cell, weight: 1.0 }).collect();
        Appearance::new(reference).compare(query, &pairs)
    }

    #[test]
    fn lab_gives_the_known_values() {
        for (rgb, expected) in
            [([255.0; 3], [100.0, 0.0, 0.0]), ([255.0, 0.0, 0.0], [53.24, 80.09, 67.2]), ([0.0; 3], [0.0; 3])]
        {
            priqa_kernels::testing::assert_close(&lab(rgb), &expected, 0.1, "lab");
        }
    }

    #[test]
    fn any_two_sizes_compare_and_a_copy_is_exact() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (noise, black): (Vec<u8>, _) = ((0..4_000_000).map(|_| rng.u8(..)).collect(), vec![0; 4_000_000]);
        let sizes = [(1, 1), (1, 500), (65_535, 2), (15, 15), (333, 211), (2400, 1600)];
        let frames =
            [&noise, &black].map(|data| sizes.map(|(w, h)| Frame::new(data, w, h, PixelFormat::Gray).unwrap()));
        for (index, &reference) in frames.as_flattened().iter().enumerate() {
            assert_eq!(compare(reference, reference), (1.0, 0.0), "{reference:?}");
            for &query in frames.as_flattened().iter().skip(index % 3).step_by(3) {
                let (sharpness, shift) = compare(query, reference);
                assert!(sharpness.is_finite() && shift.is_finite(), "{query:?} against {reference:?}");
            }
        }
    }
}
