//! The keys of a `transforms.json`, and the camera that they describe. instant-ngp's loader defines them, and nerfstudio
//! adds some. Those that are not here concern only a trainer's own settings.

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};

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

fn is_on(value: Option<f64>) -> bool {
    value.is_some_and(|value| value != 0.0)
}

/// A number, also if it is written as text or as a boolean.
fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number")]
    enum Written {
        Number(f64),
        Text(String),
        Truth(bool),
    }
    let value = |written| match written {
        Written::Number(number) => Ok(number),
        Written::Text(text) => text.trim().parse().map_err(|_| D::Error::custom(format!("{text:?} is not a number"))),
        Written::Truth(truth) => Ok(u8::from(truth).into()),
    };
    Option::deserialize(deserializer)?.map(value).transpose()
}

macro_rules! entry {
    ($($key:ident: $type:ty),*; $($number:ident),*; $($focal:ident),*) => {
        /// The top level or one frame. A frame inherits the keys that it lacks, and the focal lengths if it has none.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, expecting = "an object")]
        pub struct FrameKeys {
            pub frames: Vec<Option<FrameKeys>>,
            #[serde(deserialize_with = "number")]
            pub n_frames: Option<f64>,
            pub enable_depth_loading: Option<bool>,
            pub ply_file_path: Option<String>,
            pub file_path: Option<String>,
            pub depth_file_path: Option<String>,
            pub depth_path: Option<String>,
            pub mask_path: Option<String>,
            pub integer_depth_scale: Option<f32>,
            transform_matrix: Option<Matrix>,
            transform_matrix_start: Option<Matrix>,
            transform_matrix_end: Option<Matrix>,
            $($key: Option<$type>,)*
            $(#[serde(deserialize_with = "number")] $number: Option<f64>,)*
            $(#[serde(deserialize_with = "number")] $focal: Option<f64>),*
        }

        impl FrameKeys {
            pub fn inherit(&mut self, top: &FrameKeys) {
                $(self.$key = self.$key.take().or_else(|| top.$key.clone());)*
                $(self.$number = self.$number.or(top.$number);)*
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
    camera_model: String, distortion_params: [f64; 6], rolling_shutter: Vec<f64>,
    latlong: Flag, equirectangular: Flag, orthographic: Flag, ftheta_p0: Flag, normal_mts_args: Flag, from_mitsuba: Flag;
    w, h, cx, cy, k1, k2, k3, k4, p1, p2, is_fisheye, white_transparent, black_transparent, sharpness_discard_threshold;
    x_fov, y_fov, fl_x, fl_y, camera_angle_x, camera_angle_y
}

impl FrameKeys {
    /// The image's width and height, if the file gives them.
    pub fn size(&self) -> Option<[usize; 2]> {
        Some([self.w?, self.h?].map(|side| side.round() as usize))
    }

    /// A key that changes which pixels or frames instant-ngp trains on, and no camera.
    pub fn unmet_key(&self) -> Option<&'static str> {
        let keys = [
            ("white_transparent", self.white_transparent),
            ("black_transparent", self.black_transparent),
            ("sharpness_discard_threshold", self.sharpness_discard_threshold),
        ];
        keys.into_iter().find_map(|(key, value)| is_on(value).then_some(key))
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
        let is_fisheye = is_on(self.is_fisheye) || named.is_some_and(|named| named.model == CameraModel::OpenCvFisheye);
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
