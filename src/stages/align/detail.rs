//! Compares the pixels of two aligned images. A new viewpoint and invented detail lower the features' cosine
//! about equally, but only under a new viewpoint do the aligned edges coincide.

use priqa_kernels::simd::widened;

use super::cells::{CELLS, Plane, SIDE};
use super::cues::interpolate;
use super::texture::IMAGE_SIDE;

/// Channels of the `detail_cues` input.
pub const DETAIL_CUES: usize = 2 * CUES_PER_SCALE + 2;
const CUES_PER_SCALE: usize = 5;
/// The sides of the two scales at which images are compared.
const COARSE: usize = 4 * SIDE;
const FINE: usize = 8 * SIDE;
/// Added to a cell's mean squared contrast, so that ratios stay stable in flat cells. Contrast is in (-1, 1).
const FLAT: f32 = 0.02;
/// Added before a colour's logarithm, so that noise in the dark does not count.
const DARK: f32 = 0.08;

/// An image's local contrast, `[y][x]`, at both scales, and the colours of its cells.
#[derive(Default, Clone)]
pub struct Detail {
    coarse: Vec<f32>,
    fine: Vec<f32>,
    /// Logarithms of red, green and blue.
    colours: Vec<Plane>,
}

impl Detail {
    /// A pixel's fourth byte is ignored.
    pub fn new(pixels: &[[u8; 4]]) -> Detail {
        let fine = shrunk_grey(pixels);
        let rows = fine.as_chunks::<FINE>().0.as_chunks::<2>().0;
        let mut coarse = Vec::with_capacity(COARSE * COARSE);
        for [upper, lower] in rows {
            coarse
                .extend((0..COARSE).map(|x| (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4.0));
        }
        Detail { coarse: contrast::<COARSE>(&coarse), fine: contrast::<FINE>(&fine), colours: colours(pixels) }
    }

    /// `[channel][cell]`: these five channels at 64x64 and again at 128x128, and then the cell's differences
    /// from the reference in log brightness and in hue, after the median difference of all cells is removed.
    ///
    /// 0. the correlation of the two contrasts, at the shift that best aligns the 3x3 cells around;
    /// 1. the same at the shift that best aligns the cell alone;
    /// 2. the logarithm of the cell's mean squared contrast;
    /// 3. the same for the reference;
    /// 4. how far the shift is from that of the cells around, in pixels of that scale.
    pub fn compare(&self, reference: &Detail, grid: &[[f32; 2]; CELLS]) -> [Plane; DETAIL_CUES] {
        let mut grid = *grid;
        let coarse = compare_at::<COARSE, 3>(&self.coarse, &reference.coarse, &mut grid);
        let fine = compare_at::<FINE, 2>(&self.fine, &reference.fine, &mut grid);
        let planes = [&coarse[..], &fine, &self.colour_differences(reference, &grid)].concat();
        std::array::from_fn(|channel| planes[channel])
    }

    fn colour_differences(&self, reference: &Detail, grid: &[[f32; 2]; CELLS]) -> [Plane; 2] {
        let places =
            grid.map(|place| place.map(|g| ((g + 1.0) * SIDE as f32 / 2.0 - 0.5).max(0.0).min(SIDE as f32 - 1.0)));
        let [red, green, blue] = [0, 1, 2].map(|channel| {
            let differences: Plane = std::array::from_fn(|cell| {
                self.colours[channel][cell] - interpolate(&reference.colours[channel], places[cell])
            });
            let median = *differences.clone().select_nth_unstable_by(CELLS / 2, f32::total_cmp).1;
            differences.map(|difference| difference - median)
        });
        [
            std::array::from_fn(|cell| (red[cell] + green[cell] + blue[cell]).abs() / 3.0),
            std::array::from_fn(|cell| (red[cell] - green[cell]).abs() + (blue[cell] - green[cell]).abs()),
        ]
    }
}

fn colours(pixels: &[[u8; 4]]) -> Vec<Plane> {
    const SIZE: usize = IMAGE_SIDE / SIDE;
    let mut colours = vec![[0.0; CELLS]; 3];
    for (y, band) in pixels.as_flattened().chunks_exact(4 * IMAGE_SIDE * SIZE).enumerate() {
        let mut columns = [0u16; 4 * IMAGE_SIDE];
        for row in band.chunks_exact(4 * IMAGE_SIDE) {
            columns.iter_mut().zip(row).for_each(|(sum, &value)| *sum += u16::from(value));
        }
        for (x, cell) in columns.chunks_exact(4 * SIZE).enumerate() {
            for (channel, plane) in colours.iter_mut().enumerate() {
                let sum: u16 = cell[channel..].iter().step_by(4).sum();
                plane[y * SIDE + x] = (f32::from(sum) / (255 * SIZE * SIZE) as f32 + DARK).ln();
            }
        }
    }
    colours
}

/// Grey in [0, 1], resized from 224 to 128 pixels by area: each run of seven pixels becomes four.
fn shrunk_grey(pixels: &[[u8; 4]]) -> Vec<f32> {
    widened(
        #[inline(always)]
        || {
            let shrink = |[a, b, c, d, e, f, g]: [f32; 7]| {
                [4.0 * a + 3.0 * b, b + 4.0 * c + 2.0 * d, 2.0 * d + 4.0 * e + f, 3.0 * f + 4.0 * g]
            };
            let grey = |pixel: [u8; 4]| {
                let word = i32::from_le_bytes(pixel);
                ((word & 255) + (word >> 8 & 255) + (word >> 16 & 255)) as f32 / (3 * 255 * 49) as f32
            };
            let mut shrunk = Vec::with_capacity(FINE * FINE);
            for band in pixels.as_chunks::<IMAGE_SIDE>().0.as_chunks::<7>().0 {
                let mut rows = [[0.0; IMAGE_SIDE]; 4];
                for x in 0..IMAGE_SIDE {
                    [rows[0][x], rows[1][x], rows[2][x], rows[3][x]] =
                        shrink(std::array::from_fn(|y| grey(band[y][x])));
                }
                for &run in rows.as_flattened().as_chunks::<7>().0 {
                    shrunk.extend(shrink(run));
                }
            }
            shrunk
        },
    )
}

/// `d / (|d| + 0.01 + 0.06 * mean)`, for each pixel's difference `d` from its 5x5 mean. It saturates, so that
/// texture counts beside strong edges.
fn contrast<const N: usize>(grey: &[f32]) -> Vec<f32> {
    widened(
        #[inline(always)]
        || {
            let rows = grey.as_chunks::<N>().0;
            let mut contrast = vec![0.0; N * N];
            let mut columns = [0.0; FINE + 4];
            for (y, output) in contrast.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                let near: [&[f32; N]; 5] = std::array::from_fn(|step| &rows[(y + step).clamp(2, N + 1) - 2]);
                for x in 0..N {
                    columns[x + 2] = near[0][x] + near[1][x] + near[2][x] + near[3][x] + near[4][x];
                }
                [columns[0], columns[1], columns[N + 2], columns[N + 3]] = [2, 2, N + 1, N + 1].map(|x| columns[x]);
                for x in 0..N {
                    let mean = (columns[x] + columns[x + 1] + columns[x + 2] + columns[x + 3] + columns[x + 4]) / 25.0;
                    let difference = rows[y][x] - mean;
                    output[x] = difference / (difference.abs() + 0.01 + 0.06 * mean);
                }
            }
            contrast
        },
    )
}

/// The reference in the query's frame, with a margin of `REACH` pixels on every side.
fn warp<const N: usize, const REACH: usize>(reference: &[f32], grid: &[[f32; 2]; CELLS]) -> Vec<f32> {
    let side = N + 2 * REACH;
    // The grid is extrapolated linearly beyond the outermost cell centres.
    let steps: Vec<(usize, f32)> = (0..side)
        .map(|pixel| {
            let along = (pixel as f32 - REACH as f32 + 0.5) * SIDE as f32 / N as f32 - 0.5;
            let first = (along as usize).min(SIDE - 2);
            (first, along - first as f32)
        })
        .collect();
    let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
    let upsampled = |axis: usize| -> Vec<f32> {
        let place = |cell: usize| (grid[cell][axis] + 1.0) * N as f32 / 2.0 - 0.5;
        let line = |y| steps.iter().map(move |&(x, share)| mix(place(y * SIDE + x), place(y * SIDE + x + 1), share));
        (0..SIDE).flat_map(line).collect()
    };
    let (across, down) = (upsampled(0), upsampled(1));
    let mut warped = Vec::with_capacity(side * side);
    for &(row, share) in &steps {
        let places = |upsampled: &'_ [f32]| -> [f32; FINE + 8] {
            let mut places = [0.0; FINE + 8];
            let pairs = upsampled[row * side..].iter().zip(&upsampled[(row + 1) * side..][..side]);
            places
                .iter_mut()
                .zip(pairs)
                .for_each(|(place, (&a, &b))| *place = mix(a, b, share).max(0.0).min(N as f32 - 1.001));
            places
        };
        let (xs, ys) = (places(&across), places(&down));
        warped.extend(xs[..side].iter().zip(&ys).map(|(&x, &y)| {
            let (left, top) = (x as i32, y as i32);
            let square = &reference[top as usize * N + left as usize..][..N + 2];
            let line = |start: usize| mix(square[start], square[start + 1], x - left as f32);
            mix(line(0), line(N), y - top as f32)
        }));
    }
    warped
}

/// Each cell's mean of a function of a query pixel and the pixel of `warped` at the same place.
fn cell_means<const N: usize>(query: &[f32], warped: &[f32], stride: usize, of: impl Fn(f32, f32) -> f32) -> Plane {
    widened(
        #[inline(always)]
        || {
            let size = N / SIDE;
            let mut means = [0.0; CELLS];
            for (band, means) in means.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
                let mut columns = [0.0; N];
                for y in band * size..(band + 1) * size {
                    let (query_row, warped_row) = (&query[y * N..][..N], &warped[y * stride..][..N]);
                    (0..N).for_each(|x| columns[x] += of(query_row[x], warped_row[x]));
                }
                for (mean, cell) in means.iter_mut().zip(columns.chunks_exact(size)) {
                    *mean = cell.iter().sum::<f32>() / (size * size) as f32;
                }
            }
            means
        },
    )
}

/// A binomial blur over 3x3 cells.
fn blurred(plane: &Plane) -> Plane {
    let rows = plane.as_chunks::<SIDE>().0;
    let mut result = [0.0; CELLS];
    for (y, output) in result.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
        let (above, below) = (&rows[y.saturating_sub(1)], &rows[(y + 1).min(SIDE - 1)]);
        let line: [f32; SIDE] = std::array::from_fn(|x| above[x] + 2.0 * rows[y][x] + below[x]);
        *output =
            std::array::from_fn(|x| (line[x.saturating_sub(1)] + 2.0 * line[x] + line[(x + 1).min(SIDE - 1)]) / 16.0);
    }
    result
}

/// Tries every shift of up to `REACH` pixels, and moves `grid` by the shifts found.
fn compare_at<const N: usize, const REACH: usize>(
    query: &[f32],
    reference: &[f32],
    grid: &mut [[f32; 2]; CELLS],
) -> [Plane; CUES_PER_SCALE] {
    let (warped, stride) = (warp::<N, REACH>(reference, grid), N + 2 * REACH);
    let query_energy = cell_means::<N>(query, query, N, |value, _| value * value);
    let reference_energy = cell_means::<N>(query, &warped[REACH * (stride + 1)..], stride, |_, value| value * value);

    // A soft argmin over the shifts, so that rounding noise in the grid changes little.
    let (mut total, mut weighted_error, mut least_error) = ([1e-30; CELLS], [0.0; CELLS], [f32::MAX; CELLS]);
    let mut shifts = [[0.0; CELLS]; 2];
    for (y, x) in (0..=2 * REACH).flat_map(|y| (0..=2 * REACH).map(move |x| (y, x))) {
        let errors = cell_means::<N>(query, &warped[y * stride + x..], stride, |a, b| (a - b) * (a - b));
        let (around, shift) = (blurred(&errors), [x, y].map(|step| step as f32 - REACH as f32));
        for cell in 0..CELLS {
            let weight = (FLAT / (around[cell] + FLAT)).powi(12);
            total[cell] += weight;
            weighted_error[cell] += weight * errors[cell];
            shifts[0][cell] += weight * shift[0];
            shifts[1][cell] += weight * shift[1];
            least_error[cell] = if errors[cell] < least_error[cell] { errors[cell] } else { least_error[cell] };
        }
    }
    let shifts = shifts.map(|sums| -> Plane { std::array::from_fn(|cell| sums[cell] / total[cell]) });
    let smooth = shifts.each_ref().map(blurred);
    let before = *grid;
    for (cell, place) in grid.iter_mut().enumerate() {
        let corner = (cell / SIDE).min(SIDE - 2) * SIDE + (cell % SIDE).min(SIDE - 2);
        let [x, y] = [0, 1].map(|axis| shifts[axis][cell] * SIDE as f32 / N as f32);
        let slope = |step: usize, axis: usize| before[corner + step][axis] - before[corner][axis];
        *place = [0, 1].map(|axis| place[axis] + x * slope(1, axis) + y * slope(SIDE, axis));
    }

    let correlation = |cell: usize, error: f32| {
        let energy = query_energy[cell] + reference_energy[cell];
        ((energy - error) / (energy + FLAT)).max(-1.0)
    };
    let roughness = |cell: usize| (0..2).map(|axis| (shifts[axis][cell] - smooth[axis][cell]).abs()).sum();
    [
        std::array::from_fn(|cell| correlation(cell, weighted_error[cell] / total[cell])),
        std::array::from_fn(|cell| correlation(cell, least_error[cell])),
        query_energy.map(|energy| (energy + FLAT).ln()),
        reference_energy.map(|energy| (energy + FLAT).ln()),
        std::array::from_fn(roughness),
    ]
}
