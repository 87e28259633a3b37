//! The engine's own inputs, for training its networks.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray2};
use priqa::onnx::Tensor;
use priqa::training;
use pyo3::prelude::*;

use crate::calls::detached;
use crate::engine::Engine;
use crate::picture::Picture;

type Array<'py> = Bound<'py, PyArrayDyn<f32>>;

fn array_of<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Array<'py>> {
    PyArray1::from_slice(py, tensor.values().unwrap_or_default()).reshape(tensor.shape())
}

/// The refinement network's cues, and the flow behind them.
#[pyfunction]
pub fn pixel_inputs<'py>(
    py: Python<'py>,
    query: &Picture,
    reference: &Picture,
    alignment_grid: Vec<f32>,
) -> PyResult<Vec<(&'static str, Array<'py>)>> {
    let (query, reference) = (query.borrow(py)?, reference.borrow(py)?);
    let (query, reference) = (query.frame()?, reference.frame()?);
    let inputs = detached(py, || Ok(training::pixel_inputs(query, reference, &alignment_grid)?))?;
    inputs.iter().map(|(name, tensor)| Ok((*name, array_of(py, tensor)?))).collect()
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
    fn from_features(py: Python, image: &Picture, features: PyReadonlyArray2<f32>) -> PyResult<Embedded> {
        let pixels = image.borrow(py)?;
        let (frame, features) = (pixels.frame()?, features.as_array());
        detached(py, || Ok(Embedded(training::Embedded::from_features(frame, features.iter().copied().collect())?)))
    }

    fn features<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array_of(py, &detached(py, || Ok(self.0.features()?))?)
    }

    fn inputs<'py>(&self, py: Python<'py>, reference: &Embedded, names: Vec<String>) -> PyResult<Vec<Array<'py>>> {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        detached(py, || Ok(self.0.inputs(&reference.0, &names)?))?.iter().map(|tensor| array_of(py, tensor)).collect()
    }
}
