//! The engine's own inputs, for training its networks.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray2};
use priqa::onnx::Tensor;
use priqa::training;
use pyo3::prelude::*;

use crate::calls::detached;
use crate::camera::Camera;
use crate::engine::Engine;
use crate::picture::Picture;

type Array<'py> = Bound<'py, PyArrayDyn<f32>>;

fn array_of<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Array<'py>> {
    PyArray1::from_slice(py, tensor.values().unwrap_or_default()).reshape(tensor.shape())
}

/// An image with its features.
#[pyclass(frozen, module = "priqa._native")]
pub struct Embedded(training::Embedded);

#[pymethods]
impl Embedded {
    #[new]
    fn new(py: Python, engine: &Engine, image: &Picture) -> PyResult<Embedded> {
        let pixels = image.borrow(py)?;
        let frame = pixels.frame()?;
        engine.with_scorer(py, |scorer| training::Embedded::new(scorer, frame)).map(Embedded)
    }

    #[staticmethod]
    fn from_features(
        py: Python,
        image: &Picture,
        features: PyReadonlyArray2<f32>,
        camera: Option<&Camera>,
    ) -> PyResult<Embedded> {
        let pixels = image.borrow(py)?;
        let (frame, features) = (pixels.frame()?, features.as_array());
        detached(py, || {
            Ok(Embedded(training::Embedded::from_features(
                frame,
                features.iter().copied().collect(),
                camera.map(|camera| camera.0),
            )?))
        })
    }

    fn features<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array_of(py, &detached(py, || Ok(self.0.features()?))?)
    }

    fn inputs<'py>(&self, py: Python<'py>, reference: &Embedded, names: Vec<String>) -> PyResult<Vec<Array<'py>>> {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        detached(py, || Ok(self.0.inputs(&reference.0, &names)?))?.iter().map(|tensor| array_of(py, tensor)).collect()
    }

    fn refinement_inputs<'py>(
        &self,
        py: Python<'py>,
        engine: &Engine,
        image: &Picture,
        references: Vec<Py<Embedded>>,
    ) -> PyResult<Vec<(String, Array<'py>)>> {
        let (pixels, references) = (image.borrow(py)?, Vec::from_iter(references.iter().map(|own| &own.get().0)));
        let frame = pixels.frame()?;
        let inputs = engine.with_scorer(py, |scorer| self.0.refinement_inputs(scorer, frame, &references))?;
        inputs.into_iter().map(|(name, tensor)| Ok((name, array_of(py, &tensor)?))).collect()
    }
}
