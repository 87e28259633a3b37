//! What a query shows, as points in the world, and where another camera sees them.

use super::camera::Camera;
use super::depth::Depth;
use super::shape::same_shape;
use crate::error::{Result, fail};

/// Points taken along each side of a cell.
const SAMPLES: usize = 4;

/// Points in the world.
struct SurfaceCell {
    /// At the median depth: where a cell spans a step, it follows the larger part.
    centre: [f64; 3],
    samples: Vec<[f64; 3]>,
}

/// A grid over the upright query.
pub(crate) struct Surface {
    /// `None` where the depth is unknown.
    cells: Vec<Option<SurfaceCell>>,
    /// The query's camera.
    eye: [f64; 3],
}

/// The middle pixel of a block if its depth is known, and otherwise the first that is, so that sparse depth counts too.
fn known_pixel(depth: &Depth, block: [usize; 2], blocks: usize) -> Option<([usize; 2], f32)> {
    let span = |index: usize, len: usize| index * len / blocks..((index + 1) * len).div_ceil(blocks);
    let (columns, rows) = (span(block[0], depth.width()), span(block[1], depth.height()));
    let middle = [(columns.start + columns.end) / 2, (rows.start + rows.end) / 2];
    let pixels = std::iter::once(middle).chain(rows.flat_map(|y| columns.clone().map(move |x| [x, y])));
    pixels.map(|[x, y]| ([x, y], depth.values()[y * depth.width() + x])).find(|(_, z)| z.is_finite() && *z > 0.0)
}

impl Surface {
    pub fn new(camera: &Camera, depth: &Depth, side: usize) -> Result<Surface> {
        let (size, own) = ([camera.width(), camera.height()], [depth.width(), depth.height()]);
        if !same_shape(size, own) {
            let ([width, height], [own_width, own_height]) = (size, own);
            fail!(
                Input,
                "the depth map is {own_width}x{own_height}, which is not the image's {width}x{height} resized"
            );
        }
        let unproject = |place: [f64; 2], distance: f32| {
            camera.unproject([0, 1].map(|axis| place[axis] * size[axis] as f64), distance.into())
        };
        let mut cells: Vec<_> = (0..side * side).map(|_| None).collect();
        for [x, y] in (0..side * side).map(|index| [index % side, index / side]) {
            let blocks = (0..SAMPLES * SAMPLES).map(|at| [SAMPLES * x + at % SAMPLES, SAMPLES * y + at / SAMPLES]);
            let mut known: Vec<_> = blocks.filter_map(|block| known_pixel(depth, block, side * SAMPLES)).collect();
            known.sort_by(|(_, a), (_, b)| a.total_cmp(b));
            let middle = [x, y].map(|index| (index as f64 + 0.5) / side as f64);
            let centre = known.get(known.len() / 2).and_then(|&(_, distance)| unproject(middle, distance));
            let samples = known.iter().filter_map(|&(pixel, distance)| {
                unproject([0, 1].map(|axis| (pixel[axis] as f64 + 0.5) / own[axis] as f64), distance)
            });
            let [column, row] = camera.upright(middle).map(|place| (place * side as f64) as usize);
            cells[row * side + column] = centre.map(|centre| SurfaceCell { centre, samples: samples.collect() });
        }
        Ok(Surface { cells, eye: camera.centre() })
    }

    pub fn is_known(&self, cell: usize) -> bool {
        self.cells[cell].is_some()
    }

    /// Where a cell's centre lies in `camera`'s upright image, whose edges are 0 and 1, with the depth
    /// multiplied by `factor`. `None` if it is unknown or behind the camera.
    pub fn place(&self, cell: usize, factor: f64, camera: &Camera) -> Option<[f64; 2]> {
        let centre = self.cells[cell].as_ref()?.centre;
        let point = [0, 1, 2].map(|axis| self.eye[axis] + factor * (centre[axis] - self.eye[axis]));
        camera.place_of(point).filter(|place| place.iter().all(|value| value.is_finite()))
    }

    /// The share of a cell's known points that are in `camera`'s image; 0 for a cell with no place.
    pub fn share_inside(&self, cell: usize, camera: &Camera) -> f32 {
        let (Some(SurfaceCell { samples, .. }), Some(_)) = (&self.cells[cell], self.place(cell, 1.0, camera)) else {
            return 0.0;
        };
        samples.iter().filter(|&&point| camera.project(point).is_some()).count() as f32 / samples.len().max(1) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::geometry::CameraModel;

    const SIDE: usize = 4;

    fn camera(translation: [f64; 3]) -> Camera {
        let camera = Camera::new(CameraModel::SimplePinhole, 320, 160, &[160.0, 160.0, 80.0]).unwrap();
        camera.with_pose([1.0, 0.0, 0.0, 0.0], translation).unwrap()
    }

    fn depth(width: usize, value: impl Fn(usize, usize) -> f32) -> Depth {
        Depth::new((0..width * width / 2).map(|at| value(at % width, at / width)).collect(), width, width / 2).unwrap()
    }

    #[track_caller]
    fn assert_lands(surface: &Surface, cell: usize, camera: &Camera, [x, y]: [f64; 2], inside: f32) {
        let place = surface.place(cell, 1.0, camera).unwrap();
        assert!((place[0] - x).hypot(place[1] - y) < 1e-9, "{place:?}");
        assert_eq!(surface.share_inside(cell, camera), inside);
    }

    #[test]
    fn a_step_aside_shifts_near_cells_more_at_any_resolution_and_density() {
        let steps = |width: usize| move |_, y| if y < width / 4 { 4.0 } else { 2.0 };
        let sparse = depth(320, |x, y| if x % 20 == 7 && y % 20 == 3 { steps(320)(x, y) } else { 0.0 });
        for depth in [depth(320, steps(320)), depth(16, steps(16)), sparse] {
            let surface = Surface::new(&camera([0.0; 3]), &depth, SIDE).unwrap();
            let aside = camera([-1.0, 0.0, 0.0]);
            assert_lands(&surface, 0, &aside, [0.0, 0.125], 0.5);
            assert_lands(&surface, 3, &aside, [0.75, 0.125], 1.0);
            assert_lands(&surface, 12, &aside, [-0.125, 0.875], 0.0);
            assert_eq!(surface.place(12, 2.0, &aside), Some([0.0, 0.875]));
        }
    }

    #[test]
    fn what_is_unknown_or_behind_has_no_place() {
        let values = depth(64, |x, _| [0.0, f32::NAN, f32::INFINITY, 2.0][x / 16]);
        let surface = Surface::new(&camera([0.0; 3]), &values, SIDE).unwrap();
        let ahead = camera([0.0, 0.0, -4.0]);
        assert_eq!([0, 1, 2, 3].map(|cell| surface.is_known(cell)), [false, false, false, true]);
        assert!(
            (0..4).all(|cell| surface.place(cell, 1.0, &ahead).is_none() && surface.share_inside(cell, &ahead) == 0.0)
        );
    }

    #[test]
    fn places_are_in_the_upright_images() {
        let (plain, flat) = (camera([0.0; 3]), depth(64, |_, _| 2.0));
        let turned = plain.with_exif_orientation(6);
        // Turned clockwise, the stored top right corner shows at the bottom right.
        assert_lands(&Surface::new(&plain, &flat, SIDE).unwrap(), 3, &turned, [0.875, 0.875], 1.0);
        assert_lands(&Surface::new(&turned, &flat, SIDE).unwrap(), 15, &plain, [0.875, 0.125], 1.0);
    }
}
