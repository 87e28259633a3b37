//! Cameras and depth.

use std::ffi::OsString;
use std::path::PathBuf;

use numpy::PyReadonlyArray2;
use priqa::CameraModel::{self, FullOpenCv, OpenCv, OpenCvFisheye, Pinhole, Radial, SimplePinhole, SimpleRadial};
use priqa::batch::MaskedCameras;
use pyo3::prelude::*;

use crate::calls::{Failure, detached};
use crate::picture::{IgnoreMask, Picture};

const MODELS: [CameraModel; 7] = [SimplePinhole, Pinhole, SimpleRadial, Radial, OpenCv, FullOpenCv, OpenCvFisheye];

/// One image's intrinsics and pose.
#[pyclass(frozen, module = "priqa._native")]
pub struct Camera(pub priqa::Camera);

#[pymethods]
impl Camera {
    #[new]
    fn new(model: &str, width: usize, height: usize, parameters: Vec<f64>) -> Result<Camera, Failure> {
        let Some(model) = MODELS.into_iter().find(|known| known.name().eq_ignore_ascii_case(model)) else {
            let names = MODELS.map(CameraModel::name).join(", ");
            return Err(Failure::input(format!("the camera model {model:?} is not supported; use one of {names}")));
        };
        Ok(Camera(priqa::Camera::new(model, width, height, &parameters)?))
    }

    fn with_pose(&self, quaternion: [f64; 4], translation: [f64; 3]) -> Result<Camera, Failure> {
        Ok(Camera(self.0.with_pose(quaternion, translation)?))
    }

    fn with_transform_matrix(&self, matrix: [[f64; 4]; 4]) -> Result<Camera, Failure> {
        Ok(Camera(self.0.with_transform_matrix(matrix)?))
    }

    #[getter]
    fn model(&self) -> &'static str {
        self.0.model().name()
    }

    #[getter]
    fn size(&self) -> (usize, usize) {
        (self.0.width(), self.0.height())
    }

    #[getter]
    fn parameters(&self) -> Vec<f64> {
        self.0.parameters()
    }

    #[getter]
    fn transform_matrix(&self) -> [[f64; 4]; 4] {
        self.0.transform_matrix()
    }
}

/// The cameras of a scene.
#[pyclass(frozen, module = "priqa._native")]
pub struct Cameras(pub MaskedCameras);

#[pymethods]
impl Cameras {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Cameras> {
        detached(py, || Ok(Cameras(MaskedCameras::open(&path)?)))
    }

    #[getter]
    fn names(&self) -> Vec<OsString> {
        self.0.cameras.views().iter().map(|view| view.name().into()).collect()
    }

    /// The camera of an image's name, at `size` or else at the file's own.
    fn find(&self, name: PathBuf, size: Option<(usize, usize)>) -> Result<Camera, Failure> {
        let view = self.0.cameras.find(name)?;
        let Some((width, height)) = size.or(view.size()) else {
            return Err(Failure::usage(format!("the cameras give no size for {}; pass the image's", view.name())));
        };
        Ok(Camera(view.camera(width, height)?))
    }

    /// The camera of the picture that was read from `path`.
    fn of_picture(&self, path: PathBuf, picture: &Picture) -> Result<Camera, Failure> {
        self.find(path.clone(), Some(picture.stored_size())).or_else(|_| self.find(path, Some(picture.size)))
    }

    /// What `given` and the scene's masks leave out of the picture that was read from `path`.
    fn ignored_in(
        &self,
        py: Python,
        path: PathBuf,
        picture: &Picture,
        given: Option<&IgnoreMask>,
    ) -> PyResult<Option<IgnoreMask>> {
        let image = picture.decoded().ok_or_else(|| Failure::usage("the picture was read from no file".into()))?;
        detached(py, || Ok(self.0.ignored_in(image, &path, given.map(|mask| &mask.0))?.map(IgnoreMask)))
    }
}

/// A depth map.
#[pyclass(frozen, module = "priqa._native")]
pub struct Depth(pub priqa::Depth);

#[pymethods]
impl Depth {
    #[new]
    fn new(values: PyReadonlyArray2<f32>) -> PyResult<Depth> {
        let (py, values) = (values.py(), values.as_array());
        let (height, width) = values.dim();
        detached(py, || Ok(Depth(priqa::Depth::new(values.iter().copied().collect(), width, height)?)))
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf, scale: Option<f32>) -> PyResult<Depth> {
        detached(py, || Ok(Depth(priqa::io::read_depth(path, scale)?)))
    }
}
