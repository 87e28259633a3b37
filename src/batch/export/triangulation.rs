//! Makes sparse points for cameras that come without any.
//!
//! Each textured spot of a view is sought along its ray in the two nearest views, by normalised correlation. Where the
//! images give too few points, more are scattered in front of the cameras, since no loader starts from none.

use image::imageops::{interpolate_bilinear, thumbnail};
use image::{ImageBuffer, Luma, Pixel, RgbImage};

use crate::io::Image;
use crate::io::points::Point;
use crate::pixels::geometry::Camera;

/// Views are shrunk to this longer side, and give a spot in each cell of this side.
const SIDE: usize = 480;
const CELL: u32 = 12;
const RADIUS: i32 = 3;
const PATCH: usize = (2 * RADIUS as usize + 1).pow(2);
/// The least standard deviation of a spot, in grey levels.
const LEAST_CONTRAST: f32 = 4.0;
/// A ray is searched at this many even steps of inverse depth, from infinity to one baseline.
const STEPS: usize = 400;
/// A match has this correlation, and no other peak along the ray comes within the margin.
const LEAST_CORRELATION: f32 = 0.85;
const MARGIN: f32 = 0.08;
/// Closer than this many steps to infinity, the depth is unknown.
const LEAST_STEPS: usize = 3;
pub const LEAST_POINTS: usize = 1000;

type Patch = [f32; PATCH];

pub struct SmallView {
    colours: RgbImage,
    grey: ImageBuffer<Luma<f32>, Vec<f32>>,
    camera: Camera,
}

impl SmallView {
    /// `camera` fits `image` as it is stored.
    pub fn new(image: &Image, camera: &Camera) -> Option<SmallView> {
        let upright = RgbImage::from_raw(image.width() as u32, image.height() as u32, image.pixels().into())?;
        let (stored, longest) = (image.stored_like(upright.into()).into_rgb8(), image.width().max(image.height()));
        let [width, height] =
            [camera.width(), camera.height()].map(|side| (side * SIDE.min(longest)).div_ceil(longest));
        let colours = thumbnail(&stored, width as u32, height as u32);
        let grey =
            ImageBuffer::from_fn(width as u32, height as u32, |x, y| [colours[(x, y)].to_luma()[0].into()].into());
        Some(SmallView { colours, grey, camera: camera.resized(width, height).ok()? })
    }

    /// The patch at `centre` whose axes are `across` and `down`, at zero mean and unit length; and its contrast.
    fn patch(&self, [centre, across, down]: [[f64; 2]; 3]) -> Option<(Patch, f32)> {
        let (mut patch, offsets) = ([0.0; PATCH], (-RADIUS..=RADIUS).map(f64::from));
        for (value, (u, v)) in patch.iter_mut().zip(offsets.clone().flat_map(|v| offsets.clone().map(move |u| (u, v))))
        {
            let [x, y] = [0, 1].map(|axis| (centre[axis] + u * across[axis] + v * down[axis] - 0.5) as f32);
            *value = interpolate_bilinear(&self.grey, x, y)?[0];
        }
        let mean = patch.iter().sum::<f32>() / PATCH as f32;
        let length = patch.iter().map(|value| (value - mean).powi(2)).sum::<f32>().sqrt();
        Some((patch.map(|value| (value - mean) / length.max(1e-3)), length / (PATCH as f32).sqrt()))
    }

    /// How well `other` shows `own`, the patch at `pixel`, on a plane that faces this camera at `depth`.
    fn correlation(&self, own: &Patch, pixel: [f64; 2], depth: f64, other: &SmallView) -> Option<f32> {
        let place =
            |dx: f64, dy: f64| other.camera.project(self.camera.unproject([pixel[0] + dx, pixel[1] + dy], depth)?);
        let centre = place(0.0, 0.0)?;
        let [across, down] = [place(1.0, 0.0)?, place(0.0, 1.0)?].map(|to| [to[0] - centre[0], to[1] - centre[1]]);
        Some(other.patch([centre, across, down])?.0.iter().zip(own).map(|(a, b)| a * b).sum())
    }

    fn point(&self, pixel: [f64; 2], depth: f64) -> Option<Point> {
        let colour = self.colours.get_pixel_checked(pixel[0] as u32, pixel[1] as u32)?.0;
        Some(Point { position: self.camera.unproject(pixel, depth)?, colour, error: 0.0 }).filter(Point::is_finite)
    }

    /// The point at `pixel` and its depth, if one depth alone fits `others`.
    fn search(&self, pixel: [f64; 2], others: &[&SmallView]) -> Option<(Point, f64)> {
        let (own, _) =
            self.patch([pixel, [1.0, 0.0], [0.0, 1.0]]).filter(|(_, contrast)| *contrast >= LEAST_CONTRAST)?;
        let baseline = self.camera.distance_to(&others.first()?.camera);
        let depth = |step: usize| baseline * STEPS as f64 / (step as f64 + 0.5);
        let fits = Vec::from_iter((0..STEPS).map(|step| {
            let each = others.iter().filter_map(|other| self.correlation(&own, pixel, depth(step), other));
            let (sum, count) = each.fold((0.0, 0.0), |(sum, count), fit| (sum + fit, count + 1.0));
            sum / f32::max(count, 1.0)
        }));
        let is_peak = |&step: &usize| fits[step] >= fits[step.saturating_sub(1)] && fits[step] > fits[step + 1];
        let mut peaks = Vec::from_iter((0..STEPS - 1).filter(is_peak));
        peaks.sort_by(|&a, &b| fits[b].total_cmp(&fits[a]));
        let best = *peaks.first().filter(|&&best| best >= LEAST_STEPS && fits[best] >= LEAST_CORRELATION)?;
        let is_unique = peaks.get(1).is_none_or(|&second| fits[second] < fits[best] - MARGIN);
        Some((self.point(pixel, depth(best)).filter(|_| is_unique)?, depth(best)))
    }

    /// The points that this one of `views` shows, with their depths.
    pub fn triangulate(&self, views: &[SmallView]) -> Vec<(Point, f64)> {
        let distance = |view: &&SmallView| self.camera.distance_to(&view.camera);
        let faces_alike = |view: &&SmallView| self.camera.turn_to(&view.camera).to_degrees() < 60.0;
        let mut others = Vec::from_iter(views.iter().filter(|view| distance(view) > 0.0).filter(faces_alike));
        others.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        others.truncate(2);
        let centres = |len: u32| (0..len / CELL).map(|cell| f64::from(cell * CELL + CELL / 2) + 0.5);
        let pixels = centres(self.grey.height()).flat_map(|y| centres(self.grey.width()).map(move |x| [x, y]));
        pixels.filter_map(|pixel| self.search(pixel, &others)).collect()
    }
}

/// `count` points in view of the cameras, from half to twice `depth` away, in the colours of their pixels.
pub fn scattered(views: &[SmallView], depth: f64, count: usize) -> Vec<Point> {
    let mut rng = fastrand::Rng::with_seed(0);
    let point = |view: &SmallView| {
        let pixel = [view.camera.width(), view.camera.height()].map(|side| rng.f64() * side as f64);
        view.point(pixel, depth * (2.0 * rng.f64() - 1.0).exp2())
    };
    views.iter().cycle().take(count).filter_map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::frame::{Frame, PixelFormat};
    use crate::pixels::geometry::CameraModel;

    #[test]
    fn the_points_of_a_wall_lie_on_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let blotches = Vec::from_iter((0..60 * 40).map(|_| rng.u8(..)));
        // At a depth of 5, a step of 0.5 moves the wall by 10 pixels.
        let views = [0, 1].map(|step: usize| {
            let pixels =
                Vec::from_iter((0..120 * 90).map(|at| blotches[at / 120 / 3 * 60 + (at % 120 + 10 * step) / 3]));
            let camera = Camera::new(CameraModel::SimplePinhole, 120, 90, &[100.0, 60.0, 45.0]).unwrap();
            let camera = camera.with_pose([1.0, 0.0, 0.0, 0.0], [-0.5 * step as f64, 0.0, 0.0]).unwrap();
            SmallView::new(&Image::from_frame(Frame::new(&pixels, 120, 90, PixelFormat::Gray).unwrap()), &camera)
                .unwrap()
        });
        let points = views[0].triangulate(&views);
        let on_the_wall = points.iter().filter(|(point, _)| (point.position[2] - 5.0).abs() < 0.1).count();
        assert!(on_the_wall > 45 && on_the_wall + 2 >= points.len(), "{on_the_wall} of {}", points.len());
    }
}
