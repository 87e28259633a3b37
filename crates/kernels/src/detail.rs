//! Sums over rows of pixels that measure colour and fine detail.

use crate::pixels::Pixel;
use crate::simd::{Level, dispatch};

/// The scale of [`add_luma`]: white adds 255 times this.
pub const LUMA_UNIT: usize = 4;

/// `sums[x] += red + 2 * green + blue` for each pixel `x` of `row`.
pub fn add_luma(level: Level, row: &[Pixel], sums: &mut [i32]) {
    dispatch!(level, || {
        for (sum, word) in sums.iter_mut().zip(row.iter().map(|&pixel| i32::from_le_bytes(pixel))) {
            *sum += (word & 255) + (word >> 7 & 510) + (word >> 16 & 255);
        }
    })
}

/// The sums of red, of green and of blue.
pub fn channel_sums(level: Level, row: &[Pixel]) -> [u32; 3] {
    dispatch!(level, || {
        let words = row.iter().map(|&pixel| u32::from_le_bytes(pixel));
        words.fold([0; 3], |[r, g, b], word| [r + (word & 255), g + (word >> 8 & 255), b + (word >> 16 & 255)])
    })
}

/// The sum of `|left + right - 2 * centre| + |above + below - 2 * centre|` over the middle row, without its ends.
pub fn curvature(level: Level, [above, middle, below]: [&[i32]; 3]) -> u64 {
    if middle.len() < 3 {
        return 0;
    }
    dispatch!(level, || {
        let across = middle.iter().zip(&middle[2..]).map(|(left, right)| left + right);
        let down = above[1..].iter().zip(&below[1..]).map(|(above, below)| above + below);
        let each = across.zip(down).zip(&middle[1..]);
        each.map(|((across, down), centre)| u64::from(across.abs_diff(2 * centre) + down.abs_diff(2 * centre))).sum()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cases;

    #[test]
    fn sums_agree_with_plain_ones() {
        cases(40, |rng, level| {
            let len = rng.usize(0..100);
            let rows: [Vec<Pixel>; 3] = [(); 3].map(|()| (0..len).map(|_| rng.u32(..).to_le_bytes()).collect());
            let [above, middle, below] = rows.each_ref().map(|row| {
                assert_eq!(
                    channel_sums(level, row),
                    [0, 1, 2].map(|c| row.iter().map(|pixel| pixel[c] as u32).sum::<u32>())
                );
                let mut luma = vec![5; len];
                add_luma(level, row, &mut luma);
                assert!(row.iter().zip(&luma).all(|(p, &sum)| sum == 5 + p[0] as i32 + 2 * p[1] as i32 + p[2] as i32));
                luma
            });
            let at = |x: usize| {
                (middle[x - 1] + middle[x + 1] - 2 * middle[x]).abs() + (above[x] + below[x] - 2 * middle[x]).abs()
            };
            let plain: i32 = (1..len.saturating_sub(1)).map(at).sum();
            assert_eq!(curvature(level, [&above, &middle, &below]), plain as u64);
        });
    }
}
