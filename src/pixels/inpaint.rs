//! Paints over what a mask hides, so that no later stage can see it.

use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;

/// Cells along each side of the finest grid that the paint is mixed on. It is a power of two.
const SIDE: usize = 64;

/// Push-pull interpolation. Each cell holds the sum and the number of its known values; one without any takes the
/// value of the next coarser grid.
fn push_pull(side: usize, cells: &[[f32; 2]]) -> Map {
    let coarser = if side == 1 {
        Map::new(1, vec![0.0])
    } else {
        let mut merged = vec![[0.0; 2]; cells.len() / 4];
        for (at, [sum, count]) in cells.iter().enumerate() {
            let parent = &mut merged[at / side / 2 * (side / 2) + at % side / 2];
            *parent = [parent[0] + sum, parent[1] + count];
        }
        push_pull(side / 2, &merged).resized(side, side)
    };
    let value = |(&[sum, count], &around): (&[f32; 2], &f32)| if count > 0.0 { sum / count } else { around };
    Map::new(side, cells.iter().zip(coarser.values()).map(value).collect())
}

/// The frame as RGB, with the colours around each hidden part spread smoothly over it.
pub fn inpainted(frame: Frame, hidden: &IgnoreMask) -> Vec<u8> {
    let (width, height, mut rgb) = (frame.width(), frame.height(), frame.to_rgb());
    let mut is_known = vec![true; width * height];
    hidden.clear(&mut is_known, width);
    let columns = Vec::from_iter((0..width).map(|x| x * SIDE / width));
    for channel in 0..3 {
        let mut cells = vec![[0.0; 2]; SIDE * SIDE];
        for y in 0..height {
            for x in (0..width).filter(|x| is_known[y * width + x]) {
                let [sum, count] = &mut cells[y * SIDE / height * SIDE + columns[x]];
                (*sum, *count) = (*sum + f32::from(rgb[3 * (y * width + x) + channel]), *count + 1.0);
            }
        }
        push_pull(SIDE, &cells).for_each_resized_row(width, height, |y, paint| {
            for x in (0..width).filter(|x| !is_known[y * width + x]) {
                rgb[3 * (y * width + x) + channel] = (paint[x] + 0.5) as u8;
            }
        });
    }
    rgb
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::frame::PixelFormat;

    #[test]
    fn what_is_hidden_takes_the_colour_around_it() {
        let square = |inside: u8, outside: u8| {
            let is_inside = |at: usize| (20..50).contains(&(at % 90)) && (10..40).contains(&(at / 90));
            Vec::from_iter((0..90 * 70).map(|at| if is_inside(at) { inside } else { outside }))
        };
        let (mask, photo) = (square(255, 0), square(3, 120));
        let hidden = IgnoreMask::new(Frame::new(&mask, 90, 70, PixelFormat::Gray).unwrap()).unwrap();
        assert_eq!(inpainted(Frame::new(&photo, 90, 70, PixelFormat::Gray).unwrap(), &hidden), [120; 3 * 90 * 70]);
    }
}
