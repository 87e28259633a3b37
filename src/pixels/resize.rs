//! Pillow's antialiased bilinear resize in 8 bits, exactly, from any size to a fixed one.
//!
//! Scratch is reserved for the largest frame at the start, and the system backs only the pages that
//! are touched. Source rows are converted as they are read, so there is no full-size copy.

use std::ops::Range;

use priqa_kernels::parallel::for_each_chunk;
use priqa_kernels::pixels::{BAND, PRECISION, Pixel, RowSum, resample};
use priqa_kernels::simd::Level;

use crate::pixels::frame::{Frame, MAX_SIDE};

/// The weights of one axis, kept until the source's length changes.
struct Taps {
    source: usize,
    /// For each output: its first source pixel, and where its weights are.
    spans: Vec<(usize, Range<usize>)>,
    weights: Vec<i32>,
}

impl Taps {
    fn new(len: usize) -> Taps {
        Taps { source: 0, spans: vec![(0, 0..0); len], weights: Vec::with_capacity(2 * MAX_SIDE + 4 * len) }
    }

    fn fit(&mut self, source: usize) {
        if std::mem::replace(&mut self.source, source) == source {
            return;
        }
        let scale = source as f64 / self.spans.len() as f64;
        let support = scale.max(1.0);
        self.weights.clear();
        for (index, span) in self.spans.iter_mut().enumerate() {
            let centre = (index as f64 + 0.5) * scale;
            let taps = (centre - support + 0.5) as usize..((centre + support + 0.5) as usize).min(source);
            let triangle = |tap: usize| (1.0 - ((tap as f64 - centre + 0.5) * support.recip()).abs()).max(0.0);
            let total: f64 = taps.clone().map(triangle).sum();
            *span = (taps.start, self.weights.len()..self.weights.len() + taps.len());
            self.weights.extend(taps.map(|tap| (0.5 + triangle(tap) / total * (1 << PRECISION) as f64) as i32));
        }
    }

    fn from(&self, output: usize) -> impl Iterator<Item = (usize, &[i32])> {
        self.spans[output..].iter().map(|(first, weights)| (*first, &self.weights[weights.clone()]))
    }
}

/// One thread's share of the output rows, and its scratch.
struct Stripe {
    rows: Range<usize>,
    output: Vec<Pixel>,
    band: Vec<Pixel>,
    columns: Vec<[Pixel; BAND]>,
    /// Source rows after the horizontal pass, as a ring; or one source row before the vertical.
    recent: Vec<Pixel>,
    sums: Vec<i32>,
}

pub(crate) struct Resizer {
    level: Level,
    across: Taps,
    down: Taps,
    stripes: Vec<Stripe>,
    output: Vec<Pixel>,
}

/// Rows of a ring that holds one output row's taps and a band read ahead.
fn ring_rows(source: usize, len: usize) -> usize {
    (2 * source.div_ceil(len) + 2 + BAND).next_multiple_of(BAND)
}

impl Resizer {
    /// With more than one thread, [`Self::resize`] uses the current rayon pool.
    pub fn new(level: Level, width: usize, height: usize, threads: usize) -> Resizer {
        Resizer::with_limit(level, [width, height], [MAX_SIDE; 2], threads)
    }

    /// For frames no wider and no higher than `limit`.
    pub fn with_limit(level: Level, [width, height]: [usize; 2], limit: [usize; 2], threads: usize) -> Resizer {
        let share = height.div_ceil(threads.min(8)).next_multiple_of(BAND);
        let stripes = (0..height).step_by(share).map(|first| Stripe {
            rows: first..height.min(first + share),
            output: vec![[0; 4]; share * width],
            band: vec![[0; 4]; BAND * limit[0]],
            columns: vec![[[0; 4]; BAND]; limit[0]],
            recent: vec![[0; 4]; limit[0].max(ring_rows(limit[1], height) * width)],
            sums: vec![0; 4 * limit[0].max(width)],
        });
        let (across, down) = (Taps::new(width), Taps::new(height));
        Resizer { level, across, down, stripes: stripes.collect(), output: vec![[0; 4]; width * height] }
    }

    pub fn resize(&mut self, frame: Frame) -> &[Pixel] {
        let Resizer { level, across, down, stripes, output } = self;
        across.fit(frame.width());
        down.fit(frame.height());
        let width = across.spans.len();
        let shrink = |taps: &Taps| taps.source as isize - taps.spans.len() as isize;
        // Each pass rounds, so their order shows. This is the rule of Pillow 13.
        let vertical_first = shrink(down) > 0 && shrink(down) > 2 * shrink(across);
        let threads = stripes.len();
        for_each_chunk(stripes, 1, threads, |_, stripe| match vertical_first {
            true => stripe[0].down_then_across(*level, frame, across, down),
            false => stripe[0].across_then_down(*level, frame, across, down),
        });
        for stripe in stripes {
            output[stripe.rows.start * width..stripe.rows.end * width]
                .copy_from_slice(&stripe.output[..stripe.rows.len() * width]);
        }
        output
    }
}

fn band_rows(band: &[Pixel], width: usize) -> [&[Pixel]; BAND] {
    std::array::from_fn(|row| &band[row * width..][..width])
}

impl Stripe {
    fn across_then_down(&mut self, level: Level, frame: Frame, across: &Taps, down: &Taps) {
        let width = across.spans.len();
        let ring = ring_rows(frame.height(), down.spans.len());
        let mut next_row = down.spans[self.rows.start].0 / BAND * BAND;
        for ((first, weights), out) in
            down.from(self.rows.start).zip(self.output.chunks_mut(width)).take(self.rows.len())
        {
            while next_row < first + weights.len() {
                for (y, row) in (next_row..frame.height()).zip(self.band.chunks_mut(frame.width()).take(BAND)) {
                    frame.read_row(level, y, row);
                }
                let resampled = &mut self.recent[next_row % ring * width..][..BAND * width];
                resample(level, band_rows(&self.band, frame.width()), &mut self.columns, across.from(0), resampled);
                next_row += BAND;
            }
            let mut sum = RowSum::new(level, &mut self.sums[..4 * width]);
            for (y, &weight) in (first..).zip(weights) {
                sum.add(&self.recent[y % ring * width..][..width], weight);
            }
            sum.finish(out);
        }
    }

    fn down_then_across(&mut self, level: Level, frame: Frame, across: &Taps, down: &Taps) {
        let source_row = &mut self.recent[..frame.width()];
        for (y, out) in self.rows.clone().step_by(BAND).zip(self.output.chunks_mut(BAND * across.spans.len())) {
            for ((first, weights), row) in down.from(y).zip(self.band.chunks_mut(frame.width()).take(BAND)) {
                let mut sum = RowSum::new(level, &mut self.sums[..4 * frame.width()]);
                for (y, &weight) in (first..).zip(weights) {
                    frame.read_row(level, y, source_row);
                    sum.add(source_row, weight);
                }
                sum.finish(row);
            }
            resample(level, band_rows(&self.band, frame.width()), &mut self.columns, across.from(0), out);
        }
    }
}

#[cfg(test)]
mod tests {
    use priqa_kernels::testing::cases;

    use super::*;
    use crate::pixels::frame::PixelFormat;

    type Rows = Vec<Vec<[u8; 3]>>;

    fn plain_across(rows: &Rows, len: usize) -> Rows {
        let mut taps = Taps::new(len);
        taps.fit(rows[0].len());
        let channel = |row: &[[u8; 3]], weights: &[i32], c: usize| {
            (row.iter().zip(weights).fold(1 << 21, |sum, (pixel, w)| sum + pixel[c] as i32 * w) >> 22).min(255) as u8
        };
        rows.iter()
            .map(|row| taps.from(0).map(|(first, w)| [0, 1, 2].map(|c| channel(&row[first..], w, c))).collect())
            .collect()
    }

    fn plain_down(rows: &Rows, len: usize) -> Rows {
        let turn = |rows: &Rows| (0..rows[0].len()).map(|x| rows.iter().map(|row| row[x]).collect()).collect();
        turn(&plain_across(&turn(rows), len))
    }

    #[test]
    fn agrees_with_two_plain_passes() {
        cases(30, |rng, level| {
            let (width, height) = (rng.usize(1..40), rng.usize(1..40));
            let mut resizer = Resizer::new(level, width, height, rng.usize(1..4));
            for _ in 0..3 {
                let (w, h) = (rng.usize(1..90), rng.usize(1..150));
                let rows: Rows = (0..h).map(|_| (0..w).map(|_| [rng.u8(..), 255, rng.u8(..)]).collect()).collect();
                let expected = match h > height && (h - height) as isize > 2 * (w as isize - width as isize) {
                    true => plain_across(&plain_down(&rows, height), width),
                    false => plain_down(&plain_across(&rows, width), height),
                };
                let data = rows.concat();
                let frame = Frame::new(data.as_flattened(), w, h, PixelFormat::Rgb).unwrap();
                let actual: Vec<_> = resizer.resize(frame).iter().map(|&[r, g, b, _]| [r, g, b]).collect();
                assert_eq!(actual, expected.concat(), "{w}x{h} to {width}x{height}, {}", level.name());
            }
        });
    }
}
