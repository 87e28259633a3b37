//! Resamples an image to a pinhole camera that looks through its centre.

use image::imageops::interpolate_bilinear;
use image::{ImageBuffer, Pixel};

use super::transforms;
use crate::batch::preset::Lenses;
use crate::pixels::geometry::Camera;

/// Places along each side at which the new image must lie within the old.
const PROBES: usize = 32;

/// Whether the principal point is within a pixel of the image's centre.
fn is_centred(camera: &Camera) -> bool {
    let [.., cx, cy] = camera.intrinsics();
    (cx - camera.width() as f64 / 2.0).hypot(cy - camera.height() as f64 / 2.0) <= 1.0
}

/// Which images of a data set are resampled.
#[derive(Clone, Copy)]
pub struct LensRule {
    pub lenses: Lenses,
    pub undistorts_all: bool,
    pub all_are_fisheyes: bool,
}

impl LensRule {
    pub fn keeps(self, camera: &Camera) -> bool {
        match self.lenses {
            Lenses::Distorted if !self.undistorts_all => transforms::holds(camera, self.all_are_fisheyes),
            Lenses::CentredOrFisheye if !self.undistorts_all && camera.is_fisheye() => true,
            Lenses::Distorted | Lenses::Pinhole => camera.is_pinhole(),
            Lenses::Centred | Lenses::CentredOrFisheye => camera.is_pinhole() && is_centred(camera),
        }
    }
}

pub struct Undistortion {
    source: Camera,
    pub pinhole: Camera,
}

impl Undistortion {
    /// The size stays, and the focal length grows until every pixel has a source, so that no border needs a mask.
    /// `None` if none does, as for a principal point outside the image.
    pub fn new(source: Camera) -> Option<Undistortion> {
        let ([fx, fy, ..], size) = (source.intrinsics(), [source.width() as f64, source.height() as f64]);
        let zoomed = |zoom: f64| Undistortion {
            source,
            pinhole: source.as_pinhole([fx * zoom, fy * zoom], size.map(|side| side / 2.0)),
        };
        let shares = (0..=PROBES).map(|step| step as f64 / PROBES as f64);
        let border = shares.flat_map(|share| [[share, 0.0], [share, 1.0], [0.0, share], [1.0, share]]);
        let is_inside = |[x, y]: [f64; 2]| (-0.5..=size[0] + 0.5).contains(&x) && (-0.5..=size[1] + 0.5).contains(&y);
        (0..1000).map(|step| zoomed(1.002f64.powi(step))).find(|trial| {
            border.clone().all(|[x, y]| trial.source_of([x * size[0], y * size[1]]).is_some_and(is_inside))
        })
    }

    fn source_of(&self, [x, y]: [f64; 2]) -> Option<[f64; 2]> {
        let [fx, fy, cx, cy] = self.pinhole.intrinsics();
        self.source.pixel_along([(x - cx) / fx, (y - cy) / fy])
    }

    /// `image` has the cameras' size.
    pub fn apply<P: Pixel<Subpixel = u8>>(&self, image: &ImageBuffer<P, Vec<u8>>) -> ImageBuffer<P, Vec<u8>> {
        let (width, height) = image.dimensions();
        ImageBuffer::from_fn(width, height, |x, y| {
            let place = self.source_of([x, y].map(|along| f64::from(along) + 0.5)).unwrap_or_default();
            let index = |along: f64, len: u32| (along as f32 - 0.5).clamp(0.0, (len - 1) as f32);
            interpolate_bilinear(image, index(place[0], width), index(place[1], height)).unwrap_or(image[(0, 0)])
        })
    }
}

#[cfg(test)]
mod tests {
    use image::GrayImage;

    use super::*;
    use crate::pixels::geometry::CameraModel::{OpenCv, OpenCvFisheye};

    #[test]
    fn a_point_lands_where_the_pinhole_camera_puts_it() {
        for (model, k1) in [(OpenCv, -0.2), (OpenCv, 0.2), (OpenCvFisheye, 0.05)] {
            let source = Camera::new(model, 200, 100, &[150.0, 150.0, 104.0, 47.0, k1, 0.0, 0.0, 0.0]).unwrap();
            let (undistortion, point) = (Undistortion::new(source).unwrap(), [0.45, -0.2, 1.0]);
            let [from, to] = [source, undistortion.pinhole].map(|camera| camera.project(point).unwrap());
            let spot = |x: u32, y: u32| (f64::from(x) + 0.5 - from[0]).hypot(f64::from(y) + 0.5 - from[1]);
            let image = GrayImage::from_fn(200, 100, |x, y| [(255.0 - 40.0 * spot(x, y)).max(1.0) as u8].into());
            let image = undistortion.apply(&image);
            let (x, y, _) = image.enumerate_pixels().max_by_key(|(.., value)| value[0]).unwrap();
            assert!((f64::from(x) + 0.5 - to[0]).hypot(f64::from(y) + 0.5 - to[1]) < 1.0, "{model:?}");
            assert!(undistortion.pinhole.intrinsics()[2..] == [100.0, 50.0] && !image.contains(&0));
        }
    }
}
