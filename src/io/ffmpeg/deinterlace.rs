//! Takes the combs out of an interlaced frame. ffmpeg's deinterlacers hold a frame back, and lose it when the size changes.

/// Every other row of a frame, taken at one time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Top,
    Bottom,
}

/// How far a sample may move, as a multiple of the height of its comb.
const REACH: i16 = 4;

/// Keeps one field. A sample of the other moves towards the mean of its neighbours above and below, if it and the next
/// of its own field both stand out to one side. That is so where something moved, and seldom in still detail.
pub fn deinterlace(pixels: &mut [u8], row_len: usize, kept: Field) {
    let (woven, height) = (pixels.to_vec(), pixels.len() / row_len);
    if height < 4 {
        return;
    }
    for y in (usize::from(kept == Field::Top)..height).step_by(2) {
        let row = |y: usize| &woven[y * row_len..][..row_len];
        let up = |by: usize| row(if by <= y { y - by } else { y + by });
        let down = |by: usize| row(if y + by < height { y + by } else { y - by });
        let rows = [up(2), up(1), down(1), down(2)];
        for (x, sample) in pixels[y * row_len..][..row_len].iter_mut().enumerate() {
            let ([far_above, above, below, far_below], own) = (rows.map(|row| i16::from(row[x])), i16::from(*sample));
            let (upper, lower) = (far_above - above, far_below - below);
            let excess = (own - above.max(below)).min(upper.max(lower));
            let deficit = (above.min(below) - own).min(-upper.min(lower));
            let reach = REACH * excess.max(deficit).max(0);
            *sample = ((above + below + 1) / 2).clamp(own - reach, own + reach) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column<const N: usize>(mut samples: [u8; N], kept: Field) -> [u8; N] {
        deinterlace(&mut samples, 1, kept);
        samples
    }

    #[test]
    fn combs_go_and_still_detail_stays() {
        assert_eq!(column([10, 200, 10, 200, 10], Field::Top), [10; 5]);
        assert_eq!(column([10, 200, 10, 200, 10], Field::Bottom), [200; 5]);
        for still in [[10, 10, 10, 200, 10, 10, 10], [10, 10, 10, 90, 200, 200, 200]] {
            assert_eq!(column(still, Field::Top), still);
        }
        assert_eq!(column([10, 200, 10], Field::Top), [10, 200, 10]);
    }
}
