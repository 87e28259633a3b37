//! The keys of a `transforms.json`, and the camera that they describe. instant-ngp's loader defines them, and nerfstudio
//! adds some. Those that are not here change neither a camera nor which pixels count.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::parsing::NamedModel;
use crate::error::{Result, fail};
use crate::pixels::geometry::{Camera, CameraModel};

/// Beside a perspective lens, `k4` is a term in r^8, which COLMAP's models lack. It is dropped if no pixel moves further.
const NEGLIGIBLE_PIXELS: f64 = 0.5;

/// A key's value, or whatever else stands in its place.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum Lenient<T> {
    Value(T),
    Other(IgnoredAny),
}

impl<T: PartialEq> PartialEq for Lenient<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl<T> Lenient<T> {
    fn value(&self) -> Option<&T> {
        if let Lenient::Value(value) = self { Some(value) } else { None }
    }
}

type Matrix = Lenient<Vec<[f64; 4]>>;
/// instant-ngp goes by such a key's presence, so anything but `false` sets it.
type Flag = Lenient<bool>;

fn is_set(flag: &Option<Flag>) -> bool {
    flag.as_ref().is_some_and(|flag| flag.value() != Some(&false))
}

macro_rules! entry {
    ($($key:ident: $type:ty),*; $($focal:ident),*) => {
        /// The top level or one frame. A frame inherits the keys that it lacks, and the focal lengths if it has none.
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[serde(expecting = "an object")]
        pub struct Entry {
            #[serde(default)]
            pub frames: Vec<Entry>,
            pub n_frames: Option<usize>,
            pub ply_file_path: Option<String>,
            pub file_path: Option<String>,
            #[serde(alias = "depth_file_path")]
            pub depth_path: Option<String>,
            pub mask_path: Option<String>,
            pub integer_depth_scale: Option<f32>,
            transform_matrix: Option<Matrix>,
            transform_matrix_start: Option<Matrix>,
            transform_matrix_end: Option<Matrix>,
            $($key: Option<$type>,)*
            $($focal: Option<f64>),*
        }

        impl Entry {
            pub fn inherit(&mut self, top: &Entry) {
                $(self.$key = self.$key.take().or_else(|| top.$key.clone());)*
                self.mask_path = self.mask_path.take().or_else(|| top.mask_path.clone());
                self.integer_depth_scale = self.integer_depth_scale.or(top.integer_depth_scale);
                if [$(self.$focal),*].iter().all(Option::is_none) {
                    $(self.$focal = top.$focal;)*
                }
            }
        }
    };
}
entry! {
    camera_model: String, is_fisheye: Flag, w: f64, h: f64, cx: f64, cy: f64,
    k1: f64, k2: f64, k3: f64, k4: f64, p1: f64, p2: f64, distortion_params: [f64; 6], rolling_shutter: Vec<f64>,
    latlong: Flag, equirectangular: Flag, orthographic: Flag, ftheta_p0: Flag, normal_mts_args: Flag, from_mitsuba: Flag;
    x_fov, y_fov, fl_x, fl_y, camera_angle_x, camera_angle_y
}

impl Entry {
    /// The image's width and height, if the file gives them.
    pub fn size(&self) -> Option<[usize; 2]> {
        Some([self.w?, self.h?].map(|side| side.round() as usize))
    }

    pub fn camera(&self, size: [usize; 2]) -> Result<Camera> {
        self.check_keys()?;
        let Some(matrix) = self.transform_matrix_start.as_ref().or(self.transform_matrix.as_ref()) else {
            fail!(Input, "there is no transform_matrix")
        };
        match matrix.value().map(Vec::as_slice) {
            Some(&[_, _, _, last]) if last[..3].iter().any(|value| value.abs() > 1e-4 && value.is_finite()) => {
                fail!(Input, "the last row of transform_matrix is {last:?}, not 0, 0, 0, 1; is it transposed?")
            }
            Some(&[x, y, z] | &[x, y, z, _]) => self.lens(size)?.with_transform_matrix([x, y, z, [0.0, 0.0, 0.0, 1.0]]),
            _ => fail!(Input, "transform_matrix is not 3 or 4 rows of 4 numbers"),
        }
    }

    fn check_keys(&self) -> Result<()> {
        let start = self.transform_matrix_start.as_ref().or(self.transform_matrix.as_ref());
        let moves = self.transform_matrix_end.as_ref().is_some_and(|end| Some(end) != start);
        let rolls = moves && self.rolling_shutter.iter().flatten().any(|&term| term != 0.0);
        let undistort = "such a lens is not supported; resample the images to a pinhole camera";
        let mitsuba = "Mitsuba's axes are not supported; write the poses with y up and z back";
        for (is_there, key, cause) in [
            (is_set(&self.latlong), "latlong", undistort),
            (is_set(&self.equirectangular), "equirectangular", undistort),
            (is_set(&self.orthographic), "orthographic", undistort),
            (is_set(&self.ftheta_p0), "ftheta_p0", undistort),
            (is_set(&self.normal_mts_args), "normal_mts_args", mitsuba),
            (is_set(&self.from_mitsuba), "from_mitsuba", mitsuba),
            (rolls, "rolling_shutter", "a pose that changes across the image is not supported; give each frame one"),
        ] {
            if is_there {
                fail!(Input, "it has the key {key}, and {cause}");
            }
        }
        Ok(())
    }

    fn lens(&self, size: [usize; 2]) -> Result<Camera> {
        let named = self.camera_model.as_deref().map(NamedModel::new).transpose()?;
        let is_fisheye =
            is_set(&self.is_fisheye) || named.is_some_and(|named| named.model == CameraModel::OpenCvFisheye);
        let [width, height] = size.map(|side| side as f64);
        let focal_length = |degrees: Option<f64>, length: Option<f64>, radians: Option<f64>, side: f64| {
            let from_angle = |angle: f64| 0.5 * side / (0.5 * angle).tan();
            degrees.map(f64::to_radians).map(from_angle).or(length).or(radians.map(from_angle))
        };
        let fx = focal_length(self.x_fov, self.fl_x, self.camera_angle_x, width);
        let fy = focal_length(self.y_fov, self.fl_y, self.camera_angle_y, height);
        let (Some(fx), Some(fy)) = (fx.or(fy), fy.or(fx)) else {
            fail!(Input, "there is no fl_x, camera_angle_x or x_fov")
        };
        let (cx, cy) = (self.cx.unwrap_or(0.5 * width), self.cy.unwrap_or(0.5 * height));

        let keys = [self.k1, self.k2, self.k3, self.k4, self.p1, self.p2].map(Option::unwrap_or_default);
        let [k1, k2, k3, k4, p1, p2] = self.distortion_params.unwrap_or(keys);
        if is_fisheye {
            return Camera::new(CameraModel::OpenCvFisheye, size[0], size[1], &[fx, fy, cx, cy, k1, k2, k3, k4]);
        }
        let corner = (0.5 * width / fx).hypot(0.5 * height / fy);
        if (k4 * fx * corner.powi(9)).abs() > NEGLIGIBLE_PIXELS {
            fail!(
                Input,
                "k4 is {k4}, which only a fisheye may have; set camera_model to OPENCV_FISHEYE if it is one, or undistort the images"
            );
        }
        let model = match [k1, k2, p1, p2, k3] {
            [0.0, 0.0, 0.0, 0.0, 0.0] => CameraModel::Pinhole,
            [.., 0.0] => CameraModel::OpenCv,
            _ => CameraModel::FullOpenCv,
        };
        let parameters = [fx, fy, cx, cy, k1, k2, p1, p2, k3, 0.0, 0.0, 0.0];
        Camera::new(model, size[0], size[1], &parameters[..model.parameter_count()])
    }
}
