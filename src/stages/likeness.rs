//! Whether two images show one view, from their pixels alone. Shifts are shares of the image's side.

use priqa_kernels::simd::Level;

use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::pixels::resize::Resizer;

/// Edges are compared at this side, which is coarse enough to forgive blur, noise and compression.
const EDGE_SIDE: usize = 32;
/// Shifts are measured at this side, in blocks of the second.
const SIDE: usize = 64;
const BLOCK: usize = 16;
/// The contrast from black to white, against which gradients are compressed.
const WHITE: f32 = 13.3;
/// A block with a smaller standard deviation shows no shift.
const FLAT: f32 = 2.0 / 255.0;

/// Images whose edges correlate less than this are never one view.
const ALIKE: f32 = 0.7;
/// One view needs `shift <= STILL + DAMAGE * (1 - correlation)`, since damage passes for a little motion.
/// Hand-held photos whose edges correlate at 0.9 are 0.008 or more apart.
const STILL: f32 = 0.003;
const DAMAGE: f32 = 0.02;
/// A shifted or zoomed copy has this correlation, and leaves less than this parallax. Those photos leave 0.006 or more.
const COPY: f32 = 0.85;
const PARALLAX: f32 = 0.0035;
/// Rounds of Gauss-Newton that fit the shift and the zoom.
const ROUNDS: usize = 3;

/// An image's luma and edges, at a small size.
pub struct Sketch {
    luma: Vec<f32>,
    /// Across and down.
    gradients: [Vec<f32>; 2],
    /// The share that no mask hides of each cell of the gradients.
    visible: Option<Map>,
}

/// A block's centre and its shift, in pixels.
type BlockShift = [[f32; 2]; 2];

fn luma(frame: Frame, side: usize) -> Vec<f32> {
    let mut resizer = Resizer::with_limit(Level::chosen(), [side; 2], [frame.width(), frame.height()], 1);
    let luma = |&[r, g, b, _]: &[u8; 4]| (0.299 * f32::from(r) + 0.587 * f32::from(g) + 0.114 * f32::from(b)) / 255.0;
    resizer.resize(frame).iter().map(luma).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn median_length(shifts: &[BlockShift]) -> f32 {
    let mut lengths = Vec::from_iter(shifts.iter().map(|[_, [x, y]]| x.hypot(*y) / SIDE as f32));
    lengths.sort_by(f32::total_cmp);
    lengths.get(lengths.len() / 2).copied().unwrap_or(0.0)
}

/// Lucas-Kanade on two blocks, after each is brought to zero mean and unit variance. `None` if either is flat.
fn block_shift(blocks: [Vec<f32>; 2]) -> Option<[f32; 2]> {
    let [a, b] = blocks.map(|block| {
        let mean = block.iter().sum::<f32>() / block.len() as f32;
        let deviation = (block.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / block.len() as f32).sqrt();
        (deviation >= FLAT).then(|| Vec::from_iter(block.iter().map(|value| (value - mean) / deviation)))
    });
    let (a, b) = a.zip(b)?;
    let inner = (1..BLOCK - 1).flat_map(|y| (1..BLOCK - 1).map(move |x| y * BLOCK + x));
    let slope = |step: usize| {
        Vec::from_iter(inner.clone().map(|at| (a[at + step] + b[at + step] - a[at - step] - b[at - step]) / 4.0))
    };
    let (x, y, change) = (slope(1), slope(BLOCK), Vec::from_iter(inner.clone().map(|at| a[at] - b[at])));
    // The ridge keeps a block with one straight edge from sliding along it.
    let ridge = 0.005 * (dot(&x, &x) + dot(&y, &y)) + f32::EPSILON;
    let (xx, xy, yy) = (dot(&x, &x) + ridge, dot(&x, &y), dot(&y, &y) + ridge);
    let (across, down, determinant) = (dot(&x, &change), dot(&y, &change), xx * yy - xy * xy);
    Some([(yy * across - xy * down) / determinant, (xx * down - xy * across) / determinant])
}

/// The offset and the slope of the least-squares line through the shifts along one axis.
fn fitted_line(shifts: &[BlockShift], axis: usize) -> [f32; 2] {
    let [centres, along] = [0, 1].map(|part| Vec::from_iter(shifts.iter().map(|shift| shift[part][axis])));
    let count = shifts.len().max(1) as f32;
    let [centre, shift] = [&centres, &along].map(|values| values.iter().sum::<f32>() / count);
    let slope =
        (dot(&centres, &along) - count * centre * shift) / (dot(&centres, &centres) - count * centre * centre + 1.0);
    [shift - slope * centre, slope]
}

impl Sketch {
    /// What is `hidden` plays no part in any comparison with it.
    pub fn new(frame: Frame, hidden: Option<&IgnoreMask>) -> Sketch {
        let coarse = luma(frame, EDGE_SIDE);
        // g / sqrt(|g| + 0.25) compresses large gradients, so that an object's outline on black does not dominate.
        let compressed = |g: f32| g / (g.abs() + 0.25).sqrt();
        let gradients = [1, EDGE_SIDE].map(|step| {
            let has_next = |at: usize| at / step % EDGE_SIDE < EDGE_SIDE - 1;
            let gradient = |at| if has_next(at) { compressed(WHITE * (coarse[at + step] - coarse[at])) } else { 0.0 };
            (0..coarse.len()).map(gradient).collect()
        });
        Sketch { luma: luma(frame, SIDE), gradients, visible: hidden.map(|mask| mask.kept(EDGE_SIDE, EDGE_SIDE)) }
    }

    fn is_visible(&self, cell: usize) -> bool {
        self.visible.as_ref().is_none_or(|visible| visible.values()[cell] > 0.99)
    }

    /// The correlation of the gradients along `axes`. It is 0 for a flat image.
    fn correlation(&self, other: &Sketch, axes: &[usize]) -> f32 {
        let (mut product, mut own_square, mut other_square) = (0.0, 0.0, 0.0);
        for &axis in axes {
            for (cell, (a, b)) in self.gradients[axis].iter().zip(&other.gradients[axis]).enumerate() {
                if self.is_visible(cell) && other.is_visible(cell) {
                    (product, own_square, other_square) = (product + a * b, own_square + a * a, other_square + b * b);
                }
            }
        }
        product / f32::sqrt(own_square * other_square).max(f32::EPSILON)
    }

    /// The lower of the correlations across and down. A shared horizon raises only one of them.
    pub fn resemblance(&self, other: &Sketch) -> f32 {
        self.correlation(other, &[0]).min(self.correlation(other, &[1]))
    }

    /// Bilinear, between the centres of the pixels.
    fn luma_at(&self, place: [f32; 2]) -> f32 {
        let [x, y] = place.map(|along| along.clamp(0.0, SIDE as f32 - 1.001));
        let line = |y: usize| {
            let at = y * SIDE + x as usize;
            self.luma[at] + x.fract() * (self.luma[at + 1] - self.luma[at])
        };
        line(y as usize) + y.fract() * (line(y as usize + 1) - line(y as usize))
    }

    /// The shifts that remain once `other` is moved along each axis by one of `lines`.
    fn block_shifts(&self, other: &Sketch, lines: [[f32; 2]; 2]) -> Vec<BlockShift> {
        let moved = |place: [usize; 2]| [0, 1].map(|axis| lines[axis][0] + (1.0 + lines[axis][1]) * place[axis] as f32);
        let corners = (0..SIDE).step_by(BLOCK).flat_map(|top| (0..SIDE).step_by(BLOCK).map(move |left| [left, top]));
        let shift = |corner @ [left, top]: [usize; 2]| {
            let places = (top..top + BLOCK).flat_map(|y| (left..left + BLOCK).map(move |x| [x, y]));
            let mut cells = places.clone().map(|[x, y]| y * EDGE_SIDE / SIDE * EDGE_SIDE + x * EDGE_SIDE / SIDE);
            if !cells.all(|cell| self.is_visible(cell) && other.is_visible(cell)) {
                return None;
            }
            let own = places.clone().map(|[x, y]| self.luma[y * SIDE + x]).collect();
            let shift = block_shift([own, places.map(|place| other.luma_at(moved(place))).collect()])?;
            Some([corner.map(|edge| (edge + BLOCK / 2) as f32), shift])
        };
        corners.filter_map(shift).collect()
    }

    /// How far the content has moved between two images that are much alike.
    pub fn shift_to(&self, other: &Sketch) -> f32 {
        median_length(&self.block_shifts(other, [[0.0; 2]; 2]))
    }

    /// What is left of that once a shift and a zoom of the whole image are taken out.
    fn parallax_to(&self, other: &Sketch) -> f32 {
        let mut lines = [[0.0; 2]; 2];
        for _ in 0..ROUNDS {
            let shifts = self.block_shifts(other, lines);
            for (axis, [offset, slope]) in lines.iter_mut().enumerate() {
                let step = fitted_line(&shifts, axis);
                (*offset, *slope) = (*offset + step[0], *slope + step[1]);
            }
        }
        median_length(&self.block_shifts(other, lines))
    }

    /// Whether both are seen from one viewpoint, however spoilt either is.
    pub fn is_same_view(&self, other: &Sketch) -> bool {
        self.is_same_view_at(other, self.correlation(other, &[0, 1]))
    }

    fn is_same_view_at(&self, other: &Sketch, correlation: f32) -> bool {
        correlation >= ALIKE && self.shift_to(other) <= STILL + DAMAGE * (1.0 - correlation)
    }

    /// Whether it is the same view, or that view slightly shifted or zoomed. A camera that moves adds parallax.
    pub fn is_near_copy_of(&self, other: &Sketch) -> bool {
        let correlation = self.correlation(other, &[0, 1]);
        self.is_same_view_at(other, correlation) || (correlation >= COPY && self.parallax_to(other) <= PARALLAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::frame::PixelFormat;

    /// Waves, each pixel of which is taken from where `place` says.
    fn sketch(place: impl Fn(f32, f32) -> [f32; 2]) -> Sketch {
        let pixels = Vec::from_iter((0..256 * 256).map(|at| {
            let [x, y] = place((at % 256) as f32, (at / 256) as f32);
            (128.0 + 50.0 * (x / 9.0 + (y / 31.0).sin()).sin() + 50.0 * (y / 8.0 + (x / 23.0).cos()).sin()) as u8
        }));
        Sketch::new(Frame::new(&pixels, 256, 256, PixelFormat::Gray).unwrap(), None)
    }

    #[test]
    fn a_shift_is_a_copy_and_parallax_is_not() {
        let photo = sketch(|x, y| [x, y]);
        let verdicts = |other: Sketch| [other.is_same_view(&photo), other.is_near_copy_of(&photo)];
        assert_eq!(verdicts(sketch(|x, y| [x + 0.3, y])), [true, true]);
        assert_eq!(verdicts(sketch(|x, y| [x + 2.5, 1.01 * y])), [false, true]);
        assert_eq!(verdicts(sketch(|x, y| [x + if y < 128.0 { 2.5 } else { -2.5 }, y])), [false, false]);
        assert!((sketch(|x, y| [x + 2.56, y]).shift_to(&photo) - 0.01).abs() < 0.002);
    }
}
