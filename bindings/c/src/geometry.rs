//! Cameras and depth maps.

use std::mem::MaybeUninit;

use priqa::{Camera, CameraModel, Depth};

use crate::error::{Failure, PriqaCode, free, guard};
use crate::image::PriqaImage;
use crate::pointers::{array, create, grid_len, required};

/// Where an image was taken, and through what lens. As in COLMAP, the centre of the first pixel is (0.5, 0.5), and the
/// camera describes a file's stored pixels, before any EXIF turn. Its image may be a resized copy.
pub struct PriqaCamera(Camera);

/// For each pixel, the distance along the optical axis in the cameras' unit.
pub struct PriqaDepth(pub(crate) Depth);

/// The order of a camera's parameters, as in COLMAP.
pub type PriqaCameraModel = u32;
/// f, cx, cy
pub const PRIQA_CAMERA_SIMPLE_PINHOLE: PriqaCameraModel = 1;
/// fx, fy, cx, cy
pub const PRIQA_CAMERA_PINHOLE: PriqaCameraModel = 2;
/// f, cx, cy, k
pub const PRIQA_CAMERA_SIMPLE_RADIAL: PriqaCameraModel = 3;
/// f, cx, cy, k1, k2
pub const PRIQA_CAMERA_RADIAL: PriqaCameraModel = 4;
/// fx, fy, cx, cy, k1, k2, p1, p2
pub const PRIQA_CAMERA_OPENCV: PriqaCameraModel = 5;
/// fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6
pub const PRIQA_CAMERA_FULL_OPENCV: PriqaCameraModel = 6;
/// fx, fy, cx, cy, k1, k2, k3, k4
pub const PRIQA_CAMERA_OPENCV_FISHEYE: PriqaCameraModel = 7;

impl PriqaCamera {
    pub(crate) fn of_image(&self, image: &PriqaImage) -> Camera {
        self.0.with_exif_orientation(image.orientation())
    }
}

/// Makes a camera at the origin that looks along z, with x right and y down. The parameters are copied.
/// Free the result with `priqa_camera_free`. Any thread may call it.
#[no_mangle]
pub unsafe extern "C" fn priqa_camera_new(
    model: PriqaCameraModel,
    width: usize,
    height: usize,
    parameters: *const f64,
    parameter_count: usize,
    out: Option<&mut MaybeUninit<*mut PriqaCamera>>,
) -> PriqaCode {
    create(out, || {
        let model = match model {
            PRIQA_CAMERA_SIMPLE_PINHOLE => CameraModel::SimplePinhole,
            PRIQA_CAMERA_PINHOLE => CameraModel::Pinhole,
            PRIQA_CAMERA_SIMPLE_RADIAL => CameraModel::SimpleRadial,
            PRIQA_CAMERA_RADIAL => CameraModel::Radial,
            PRIQA_CAMERA_OPENCV => CameraModel::OpenCv,
            PRIQA_CAMERA_FULL_OPENCV => CameraModel::FullOpenCv,
            PRIQA_CAMERA_OPENCV_FISHEYE => CameraModel::OpenCvFisheye,
            other => return Err(Failure::unknown("camera model", other)),
        };
        // SAFETY: the caller passes null or `parameter_count` values.
        let parameters = unsafe { array(parameters, parameter_count, "parameters") }?;
        Ok(PriqaCamera(Camera::new(model, width, height, parameters)?))
    })
}

/// Places a camera as COLMAP does: world to camera, with y down and z forward. It copies the four values w, x, y, z of
/// `quaternion` and the three of `translation`. No other thread may be using `camera`.
#[no_mangle]
pub unsafe extern "C" fn priqa_camera_set_pose(
    camera: Option<&mut PriqaCamera>,
    quaternion: *const f64,
    translation: *const f64,
) -> PriqaCode {
    guard(|| {
        let camera = &mut required(camera, "camera")?.0;
        // SAFETY: the caller passes null or that many values.
        let (q, t) = unsafe { (array(quaternion, 4, "quaternion")?, array(translation, 3, "translation")?) };
        *camera = camera.with_pose([q[0], q[1], q[2], q[3]], [t[0], t[1], t[2]])?;
        Ok(())
    })
}

/// Places a camera as transforms.json does: camera to world, with y up and z back. It copies the 16 values of `matrix`,
/// which are in row-major order. No other thread may be using `camera`.
#[no_mangle]
pub unsafe extern "C" fn priqa_camera_set_transform_matrix(
    camera: Option<&mut PriqaCamera>,
    matrix: *const f64,
) -> PriqaCode {
    guard(|| {
        let camera = &mut required(camera, "camera")?.0;
        // SAFETY: the caller passes null or 16 values.
        let matrix = unsafe { array(matrix.cast::<[[f64; 4]; 4]>(), 1, "matrix") }?[0];
        *camera = camera.with_transform_matrix(matrix)?;
        Ok(())
    })
}

/// Frees a camera that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_camera_free(camera: Option<Box<PriqaCamera>>) {
    free(camera)
}

/// Copies `width * height` depths in row-major order. They cover the whole image, at any resolution. Values that are
/// zero, negative or not finite mean unknown. Free the result with `priqa_depth_free`. Any thread may call it.
#[no_mangle]
pub unsafe extern "C" fn priqa_depth_new(
    values: *const f32,
    width: usize,
    height: usize,
    out: Option<&mut MaybeUninit<*mut PriqaDepth>>,
) -> PriqaCode {
    create(out, || {
        // SAFETY: the caller passes null or `width * height` values.
        let values = unsafe { array(values, grid_len(width, height)?, "values") }?;
        Ok(PriqaDepth(Depth::new(values.into(), width, height)?))
    })
}

/// Frees a depth map that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_depth_free(depth: Option<Box<PriqaDepth>>) {
    free(depth)
}
