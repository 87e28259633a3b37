//! One image's intrinsics and pose.

use std::array::from_fn;

use super::lens::{CameraModel, Distortion};
use super::pose::{Pose, cross, distance, dot, unit};
use super::rays::Ray;
use super::shape::same_shape;
use crate::error::{Result, fail};
use crate::pixels::frame::MAX_SIDE;

/// Where an image was taken, and through what lens.
///
/// Pixel coordinates are COLMAP's: the image's top left corner is (0, 0), so the centre of its first
/// pixel is (0.5, 0.5). The image that goes with a camera may be a resized copy of the one it describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    model: CameraModel,
    size: [usize; 2],
    focal: [f64; 2],
    principal: [f64; 2],
    distortion: Distortion,
    pose: Pose,
    orientation: u8,
}

impl Camera {
    /// A camera at the origin that looks along z, with x right and y down. `parameters` are in the model's order.
    /// It is an error if they are too few, too many or not finite, or a focal length is not positive.
    pub fn new(model: CameraModel, width: usize, height: usize, parameters: &[f64]) -> Result<Camera> {
        if !(1..=MAX_SIDE).contains(&width) || !(1..=MAX_SIDE).contains(&height) {
            fail!(Input, "the camera is {width}x{height}; each side must be 1 to {MAX_SIDE} pixels");
        }
        if parameters.len() != model.parameter_count() {
            fail!(Input, "{} takes {} parameters, not {}", model.name(), model.parameter_count(), parameters.len());
        }
        let (focal, rest) = parameters.split_at(if model.has_one_focal_length() { 1 } else { 2 });
        if !parameters.iter().all(|value| value.is_finite()) || focal.iter().any(|&length| length <= 0.0) {
            fail!(Input, "the camera's parameters must be finite and its focal length positive, not {parameters:?}");
        }
        let is_fisheye = model == CameraModel::OpenCvFisheye;
        let terms = match rest[2..] {
            [k1, k2, k3, k4] if is_fisheye => [k1, k2, 0.0, 0.0, k3, k4, 0.0, 0.0],
            _ => from_fn(|index| rest.get(2 + index).copied().unwrap_or(0.0)),
        };
        Ok(Camera {
            model,
            size: [width, height],
            focal: [focal[0], focal[focal.len() - 1]],
            principal: [rest[0], rest[1]],
            distortion: Distortion { terms, is_fisheye },
            pose: Pose::IDENTITY,
            orientation: 1,
        })
    }

    /// Places it as COLMAP does: world to camera, with y down and z forward. The quaternion is `[w, x, y, z]`.
    /// One that is zero, or a value that is not finite, is an error.
    pub fn with_pose(self, quaternion: [f64; 4], translation: [f64; 3]) -> Result<Camera> {
        Ok(Camera { pose: Pose::from_quaternion(quaternion, translation)?, ..self })
    }

    /// Places it as `transforms.json` does: camera to world, with y up and z back. The last row is not read.
    /// A matrix that mirrors or is not finite is an error.
    pub fn with_transform_matrix(self, [x, y, z, _]: [[f64; 4]; 4]) -> Result<Camera> {
        Ok(Camera { pose: Pose::from_opengl([x, y, z])?, ..self })
    }

    /// Says that its image is scored after being turned upright by this EXIF orientation, from 1 to 8.
    /// The camera and any depth map still describe the stored pixels, as COLMAP's cameras do. Other values count as 1.
    pub fn with_exif_orientation(self, orientation: u8) -> Camera {
        Camera { orientation, ..self }
    }

    /// The camera of a resized copy of its image. A copy of another shape is an error: it may have been cropped.
    pub fn resized(&self, width: usize, height: usize) -> Result<Camera> {
        if width == 0 || height == 0 || !same_shape(self.size, [width, height]) {
            let [own_width, own_height] = self.size;
            fail!(Input, "the image is {width}x{height}, which is not its camera's {own_width}x{own_height} resized");
        }
        let scale = [width as f64 / self.size[0] as f64, height as f64 / self.size[1] as f64];
        let [focal, principal] = [self.focal, self.principal].map(|pair| from_fn(|axis| pair[axis] * scale[axis]));
        if !focal.iter().all(|length: &f64| length.is_normal()) || !principal.iter().all(|at| at.is_finite()) {
            fail!(Input, "the camera's parameters are too large or too small to resize: {:?}", self.intrinsics());
        }
        let model = if focal[0] == focal[1] { self.model } else { self.model.with_two_focal_lengths() };
        Ok(Camera { model, size: [width, height], focal, principal, ..*self })
    }

    /// The camera of the largest part in the middle of its image that has this shape, resized to this size.
    pub(crate) fn centre_cropped(&self, width: usize, height: usize) -> Result<Camera> {
        let (own, new) = (self.size.map(|side| side as f64), [width as f64, height as f64]);
        let scale = f64::max(new[0] / own[0], new[1] / own[1]);
        let principal = from_fn(|axis| (self.principal[axis] - own[axis] / 2.0) * scale + new[axis] / 2.0);
        let cropped =
            Camera { size: [width, height], focal: self.focal.map(|length| length * scale), principal, ..*self };
        // That checks the new parameters.
        cropped.resized(width, height)
    }

    /// The layout of [`Self::parameters`].
    pub fn model(&self) -> CameraModel {
        self.model
    }

    /// The width, in pixels, of the image that it describes.
    pub fn width(&self) -> usize {
        self.size[0]
    }

    /// The height, in pixels, of the image that it describes.
    pub fn height(&self) -> usize {
        self.size[1]
    }

    /// The parameters, in the model's order.
    pub fn parameters(&self) -> Vec<f64> {
        let mut terms = self.distortion().to_vec();
        if self.distortion.is_fisheye {
            terms.drain(2..4);
        }
        let all = self.intrinsics().into_iter().chain(terms);
        all.skip(self.model.has_one_focal_length().into()).take(self.model.parameter_count()).collect()
    }

    /// `fx, fy, cx, cy`, whatever the model.
    pub fn intrinsics(&self) -> [f64; 4] {
        [self.focal[0], self.focal[1], self.principal[0], self.principal[1]]
    }

    /// OpenCV's `k1, k2, p1, p2, k3, k4, k5, k6`, with 0 for those that the model lacks. A fisheye's four act on the angle.
    pub(crate) fn distortion(&self) -> [f64; 8] {
        self.distortion.terms
    }

    /// Where the lens bends the ray `[x / z, y / z]` to. It must be a ray that the image shows.
    pub(crate) fn bend(&self, ray: [f64; 2]) -> [f64; 2] {
        self.distortion.bend(ray)
    }

    /// The ray `[x / z, y / z]` of a pixel. `None` if the distortion cannot be undone there.
    pub(crate) fn slopes_at(&self, pixel: [f64; 2]) -> Option<[f64; 2]> {
        self.distortion.undo(from_fn(|axis| (pixel[axis] - self.principal[axis]) / self.focal[axis]))
    }

    /// Its x, y and z in the world.
    pub(crate) fn axes(&self) -> [[f64; 3]; 3] {
        from_fn(|axis| self.pose.direction(from_fn(|along| f64::from(along == axis))))
    }

    /// The same lens at `centre`. It looks along `forward`, and its y is as near to `down` as that allows.
    pub(crate) fn aimed(self, centre: [f64; 3], forward: [f64; 3], down: [f64; 3]) -> Result<Camera> {
        let (forward, right) = (unit(forward), unit(cross(down, forward)));
        let down = cross(forward, right);
        Ok(Camera { pose: Pose::from_opengl(from_fn(|k| [right[k], -down[k], -forward[k], centre[k]]))?, ..self })
    }

    /// A centred pinhole camera that shows about what the upright image does, and needs no turning.
    pub(crate) fn upright_pinhole(&self) -> Result<Camera> {
        let [right, down, forward] = self.axes();
        let is_turned = (5..=8).contains(&self.orientation);
        let sign = if matches!(self.orientation, 3 | 4 | 7 | 8) { -1.0 } else { 1.0 };
        let (down, [across, along]) = if is_turned { (right, [1, 0]) } else { (down, [0, 1]) };
        let (width, height) = (self.size[across], self.size[along]);
        let parameters = [self.focal[across], self.focal[along], width as f64 / 2.0, height as f64 / 2.0];
        Camera::new(CameraModel::Pinhole, width, height, &parameters)?.aimed(
            self.centre(),
            forward,
            down.map(|k| sign * k),
        )
    }

    /// The camera of a copy of its image whose longer side is at most `side`.
    pub(crate) fn shrunk_to(&self, side: usize) -> Result<Camera> {
        let longer = self.size[0].max(self.size[1]);
        let [width, height] = self.size.map(|own| ((own * side.min(longer) + longer / 2) / longer).max(1));
        self.resized(width, height)
    }

    /// Whether it describes pixels that are stored otherwise than upright.
    pub(crate) fn is_turned(&self) -> bool {
        (2..=8).contains(&self.orientation)
    }

    pub(crate) fn oriented_as(self, other: &Camera) -> Camera {
        self.with_exif_orientation(other.orientation)
    }

    pub(crate) fn is_fisheye(&self) -> bool {
        self.model() == CameraModel::OpenCvFisheye
    }

    pub(crate) fn is_pinhole(&self) -> bool {
        self.distortion.is_none()
    }

    /// A pinhole camera of the same size and pose.
    pub(crate) fn as_pinhole(&self, focal: [f64; 2], principal: [f64; 2]) -> Camera {
        let distortion = Distortion { terms: [0.0; 8], is_fisheye: false };
        Camera { model: CameraModel::Pinhole, focal, principal, distortion, ..*self }
    }

    /// The distance between the two cameras.
    pub(crate) fn distance_to(&self, other: &Camera) -> f64 {
        distance(self.centre(), other.centre())
    }

    /// The rotation, as [`Self::with_pose`] takes it.
    pub(crate) fn quaternion(&self) -> [f64; 4] {
        self.pose.quaternion()
    }

    /// The translation, as [`Self::with_pose`] takes it.
    pub(crate) fn translation(&self) -> [f64; 3] {
        self.pose.translation
    }

    /// The pose, as [`Self::with_transform_matrix`] takes it.
    pub fn transform_matrix(&self) -> [[f64; 4]; 4] {
        self.pose.to_opengl()
    }

    /// The world point that `pixel` shows, at `depth` along the optical axis. `None` if the depth is
    /// not positive and finite, or the distortion cannot be undone there.
    pub fn unproject(&self, pixel: [f64; 2], depth: f64) -> Option<[f64; 3]> {
        if !(depth > 0.0 && depth.is_finite()) {
            return None;
        }
        let [x, y] = self.slopes_at(pixel)?;
        Some(self.pose.to_world([x * depth, y * depth, depth]))
    }

    /// The pixel that shows a world point. `None` if the point is behind the camera or outside its image.
    pub fn project(&self, point: [f64; 3]) -> Option<[f64; 2]> {
        self.pixel_of(point).filter(|pixel| (0..2).all(|axis| (0.0..=self.size[axis] as f64).contains(&pixel[axis])))
    }

    pub(crate) fn centre(&self) -> [f64; 3] {
        self.pose.centre()
    }

    /// The angle of the rotation from this camera to `other`, in radians.
    pub(crate) fn turn_to(&self, other: &Camera) -> f64 {
        let cosine: f64 = self.quaternion().iter().zip(other.quaternion()).map(|(a, b)| a * b).sum();
        2.0 * cosine.abs().min(1.0).acos()
    }

    /// The focal length, over the longer side of the image.
    pub(crate) fn relative_focal_length(&self) -> f64 {
        (self.focal[0] * self.focal[1]).sqrt() / self.size[0].max(self.size[1]) as f64
    }

    /// The ray through a place of the upright image. `None` if the distortion cannot be undone there.
    pub(crate) fn ray(&self, place: [f64; 2]) -> Option<Ray> {
        // The two quarter turns undo each other, and every other orientation undoes itself.
        let orientation = if matches!(self.orientation, 6 | 8) { 14 - self.orientation } else { self.orientation };
        let stored = Camera { orientation, ..*self }.upright(place);
        let distorted =
            from_fn(|axis| (stored[axis] * self.size[axis] as f64 - self.principal[axis]) / self.focal[axis]);
        let [x, y] = self.distortion.undo(distorted)?;
        Some(Ray { origin: self.centre(), direction: unit(self.pose.direction([x, y, 1.0])) })
    }

    /// Where the point at an inverse depth on a ray lies, with 0 and 1 as the upright image's edges.
    pub(crate) fn place_on(&self, ray: &Ray, inverse_depth: f64) -> Option<[f64; 2]> {
        let eye = self.centre();
        let direction = ray.seen_from(eye, inverse_depth);
        self.place_of(from_fn(|axis| eye[axis] + direction[axis])).filter(|place| place.iter().all(|at| at.is_finite()))
    }

    /// The angle between the two optical axes, in radians.
    pub(crate) fn swing_to(&self, other: &Camera) -> f64 {
        let [own, theirs] = [self, other].map(|camera| camera.pose.direction([0.0, 0.0, 1.0]));
        dot(own, theirs).clamp(-1.0, 1.0).acos()
    }

    fn pixel_of(&self, point: [f64; 3]) -> Option<[f64; 2]> {
        let [x, y, z] = Some(self.pose.to_camera(point)).filter(|local| local[2] > 0.0)?;
        self.pixel_along([x / z, y / z])
    }

    /// The pixel, perhaps outside the image, of the ray `[x / z, y / z]`.
    pub(crate) fn pixel_along(&self, ray: [f64; 2]) -> Option<[f64; 2]> {
        let ray = self.distortion.apply(ray)?;
        Some(from_fn(|axis| ray[axis] * self.focal[axis] + self.principal[axis]))
    }

    /// Where a point in front of the camera lies, with 0 and 1 as the upright image's edges.
    pub(super) fn place_of(&self, point: [f64; 3]) -> Option<[f64; 2]> {
        self.pixel_of(point).map(|pixel| self.upright(from_fn(|axis| pixel[axis] / self.size[axis] as f64)))
    }

    /// Takes a place from the stored image to the upright one.
    pub(super) fn upright(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        match self.orientation {
            2 => [1.0 - x, y],
            3 => [1.0 - x, 1.0 - y],
            4 => [x, 1.0 - y],
            5 => [y, x],
            6 => [1.0 - y, x],
            7 => [1.0 - y, 1.0 - x],
            8 => [y, 1.0 - x],
            _ => [x, y],
        }
    }

    /// Checks that an upright image of this size can be the camera's.
    pub(crate) fn check_fits(&self, width: usize, height: usize) -> Result<()> {
        let [width, height] = if (5..=8).contains(&self.orientation) { [height, width] } else { [width, height] };
        self.resized(width, height).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_behind_or_outside_have_no_pixel() {
        let camera = Camera::new(CameraModel::SimplePinhole, 200, 100, &[100.0, 100.0, 50.0]).unwrap();
        assert_eq!(camera.project([1.0, 0.5, 2.0]), Some([150.0, 75.0]));
        for point in [[1.0, 0.5, -2.0], [0.0; 3], [2.1, 0.0, 2.0], [0.0, -1.1, 2.0], [f64::NAN, 0.0, 1.0]] {
            assert_eq!(camera.project(point), None, "{point:?}");
        }
        for depth in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(camera.unproject([1.0, 1.0], depth), None);
        }
    }

    #[test]
    fn a_resize_keeps_the_parameters_finite() {
        for parameters in [[f64::MAX, 1.0, 1.0], [1.0, 1.0, f64::MAX]] {
            assert!(Camera::new(CameraModel::SimplePinhole, 2, 2, &parameters).unwrap().resized(4, 4).is_err());
        }
    }

    #[test]
    fn orientations_turn_places_as_they_turn_pixels() {
        for orientation in 1..=8 {
            let camera = Camera::new(CameraModel::SimplePinhole, 8, 4, &[1.0; 3]).unwrap();
            let stored = image::GrayImage::from_fn(8, 4, |x, y| [u8::from((x, y) == (1, 3))].into());
            let mut image = image::DynamicImage::from(stored);
            image.apply_orientation(image::metadata::Orientation::from_exif(orientation).unwrap());
            let [x, y] = camera.with_exif_orientation(orientation).upright([1.5 / 8.0, 3.5 / 4.0]);
            let (x, y) = (x * f64::from(image.width()), y * f64::from(image.height()));
            assert_eq!(image.into_luma8()[(x as u32, y as u32)][0], 1, "{orientation}");
        }
    }

    #[test]
    fn every_model_keeps_its_parameters_and_follows_a_resize() {
        for model in CameraModel::ALL {
            let all = [500.0, 510.0, 320.0, 240.0, -0.1, 0.02, 0.001, -0.002, 0.003, 0.01, 0.002, 0.001];
            let parameters = &all[model.has_one_focal_length().into()..][..model.parameter_count()];
            let camera = Camera::new(model, 640, 480, parameters).unwrap();
            let camera = camera.with_pose([0.9, 0.1, -0.3, 0.2], [1.0, 2.0, 3.0]).unwrap();
            assert_eq!(camera.parameters(), parameters);

            let small = camera.resized(160, 121).unwrap();
            let small = Camera::new(small.model(), 160, 121, &small.parameters()).unwrap();
            let small = small.with_transform_matrix(camera.transform_matrix()).unwrap();
            let [x, y] = small.project(camera.unproject([40.0, 360.0], 2.5).unwrap()).unwrap();
            assert!((x - 10.0).hypot(y - 90.75) < 1e-5, "{model:?}: {x} {y}");
            assert!(camera.resized(480, 640).is_err());
        }
    }
}
