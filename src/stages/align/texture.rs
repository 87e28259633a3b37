//! Brightness and sharpness of small squares of an image, which patch features largely ignore.

use priqa_kernels::simd::widened;

use super::cells::{CELLS, SIDE};
use super::cues::Blend;

/// Squares along each side of an image: two for each cell.
pub const TEXTURE_SIDE: usize = 2 * SIDE;
pub const TEXTURE_CHANNELS: usize = 4;
/// Pixels along each side of a square, and of the image.
const SQUARE: usize = 7;
pub const IMAGE_SIDE: usize = SQUARE * TEXTURE_SIDE;
/// Added before each channel's logarithm, so that noise in flat squares does not count.
const FLOORS: [f32; TEXTURE_CHANNELS] = [0.05, 0.004, 0.004, 0.004];

/// `[channel][y][x]`: logarithms of the mean grey in [0, 1], and of the mean absolute values of its
/// horizontal difference, vertical difference and Laplacian. A pixel's fourth byte is ignored.
pub fn measure(pixels: &[[u8; 4]]) -> Vec<f32> {
    widened(
        #[inline(always)]
        || {
            let grey: Vec<i16> =
                pixels.iter().map(|pixel| pixel[..3].iter().map(|&value| i16::from(value)).sum()).collect();
            let rows = grey.as_chunks::<IMAGE_SIDE>().0;
            let mut texture = vec![0.0; TEXTURE_CHANNELS * TEXTURE_SIDE * TEXTURE_SIDE];
            for band in 0..TEXTURE_SIDE {
                let mut columns = [[0i16; IMAGE_SIDE]; TEXTURE_CHANNELS];
                for y in band * SQUARE..(band + 1) * SQUARE {
                    let (above, row, below) =
                        (&rows[y.saturating_sub(1)], &rows[y], &rows[(y + 1).min(IMAGE_SIDE - 1)]);
                    let (mut left, mut right) = (*row, *row);
                    left.copy_within(..IMAGE_SIDE - 1, 1);
                    right.copy_within(1.., 0);
                    for x in 0..IMAGE_SIDE {
                        columns[0][x] += row[x];
                        columns[1][x] += (right[x] - left[x]).abs();
                        columns[2][x] += (below[x] - above[x]).abs();
                        columns[3][x] += (left[x] + right[x] + above[x] + below[x] - 4 * row[x]).abs();
                    }
                }
                for (channel, columns) in columns.iter().enumerate() {
                    let line = &mut texture[(channel * TEXTURE_SIDE + band) * TEXTURE_SIDE..];
                    for (value, square) in line.iter_mut().zip(columns.chunks_exact(SQUARE)) {
                        let sum: f32 = square.iter().copied().map(f32::from).sum();
                        *value = (sum / (3 * 255 * SQUARE * SQUARE) as f32 + FLOORS[channel]).ln();
                    }
                }
            }
            texture
        },
    )
}

/// `[channel][query cell]`: the reference's texture, averaged over the patches that a cell matches.
pub fn matched(texture: &[f32], blends: &[Blend; CELLS]) -> Vec<f32> {
    let planes = texture.chunks_exact(TEXTURE_SIDE * TEXTURE_SIDE);
    let cell_mean = |plane: &[f32], patch: usize| {
        let corner = 2 * (patch / SIDE * TEXTURE_SIDE + patch % SIDE);
        [0, 1, TEXTURE_SIDE, TEXTURE_SIDE + 1].iter().map(|step| plane[corner + step]).sum::<f32>() / 4.0
    };
    planes.flat_map(|plane| blends.iter().map(move |blend| blend.of(|patch| cell_mean(plane, patch)))).collect()
}
