//! The keys of a `transforms.json`, and the camera that they describe.

use serde::Deserialize;

use super::parsing::model_named;
use crate::error::{Result, fail};
use crate::pixels::geometry::{Camera, CameraModel};

macro_rules! entry {
    ($($key:ident: $type:ty),*) => {
        /// The top level or one frame. A frame inherits the keys that it lacks.
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[serde(expecting = "an object")]
        pub struct Entry {
            #[serde(default)]
            pub frames: Vec<Entry>,
            pub file_path: Option<String>,
            transform_matrix: Option<Vec<[f64; 4]>>,
            $($key: Option<$type>),*
        }

        impl Entry {
            pub fn inherit(&mut self, top: &Entry) {
                $(self.$key = self.$key.take().or_else(|| top.$key.clone());)*
            }
        }
    };
}
entry! {
    camera_model: String, is_fisheye: bool, w: f64, h: f64,
    fl_x: f64, fl_y: f64, camera_angle_x: f64, camera_angle_y: f64, cx: f64, cy: f64,
    k1: f64, k2: f64, k3: f64, k4: f64, p1: f64, p2: f64, distortion_params: [f64; 6]
}

impl Entry {
    /// The image's width and height, if the file gives them.
    pub fn size(&self) -> Option<[usize; 2]> {
        Some([self.w?, self.h?].map(|side| side.round() as usize))
    }

    pub fn camera(&self, size: [usize; 2]) -> Result<Camera> {
        let fisheye = self.is_fisheye.is_some_and(|flag| flag).then_some("OPENCV_FISHEYE");
        fisheye.or(self.camera_model.as_deref()).map(model_named).transpose()?;
        let [width, height] = size.map(|side| side as f64);
        let from_angle = |angle: Option<f64>, side: f64| angle.map(|angle| 0.5 * side / (0.5 * angle).tan());
        let fx = self.fl_x.or(from_angle(self.camera_angle_x, width));
        let fy = self.fl_y.or(from_angle(self.camera_angle_y, height));
        let (Some(fx), Some(fy)) = (fx.or(fy), fy.or(fx)) else { fail!(Input, "there is no fl_x or camera_angle_x") };

        let keys = [self.k1, self.k2, self.k3, self.k4, self.p1, self.p2].map(Option::unwrap_or_default);
        let [k1, k2, k3, k4, p1, p2] = self.distortion_params.unwrap_or(keys);
        if k4 != 0.0 {
            fail!(Input, "k4 is {k4}, which marks the camera model OPENCV_FISHEYE; undistort the images");
        }
        let model = match [k1, k2, p1, p2, k3] {
            [0.0, 0.0, 0.0, 0.0, 0.0] => CameraModel::Pinhole,
            [.., 0.0] => CameraModel::OpenCv,
            _ => CameraModel::FullOpenCv,
        };
        let (cx, cy) = (self.cx.unwrap_or(0.5 * width), self.cy.unwrap_or(0.5 * height));
        let parameters = [fx, fy, cx, cy, k1, k2, p1, p2, k3, 0.0, 0.0, 0.0];
        let camera = Camera::new(model, size[0], size[1], &parameters[..model.parameter_count()])?;

        match self.transform_matrix.as_deref() {
            Some(&[_, _, _, last]) if last[..3].iter().any(|value| value.abs() > 1e-4) => {
                fail!(Input, "the last row of transform_matrix is {last:?}, not 0, 0, 0, 1; is it transposed?")
            }
            Some(&[x, y, z] | &[x, y, z, _]) => camera.with_transform_matrix([x, y, z, [0.0, 0.0, 0.0, 1.0]]),
            _ => fail!(Input, "there is no transform_matrix of 3 or 4 rows"),
        }
    }
}
