//! An assessment, and the arrays that are made from it.

use std::borrow::Cow;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayMethods};
use priqa::io::{Image, LossMask, heatmap};
use priqa::{Frame, Map, PixelFormat, Region, snapshot};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::calls::detached;
use crate::picture::Picture;

/// `x, y, width, height, score, fidelity`
type RegionFields = (usize, usize, usize, usize, f32, Option<f32>);

fn fields(region: &Region) -> RegionFields {
    (region.x, region.y, region.width, region.height, region.score, region.fidelity)
}

fn array_of<'py>(py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyArray2<f32>>> {
    PyArray1::from_slice(py, map.values()).reshape([map.height(), map.width()])
}

/// The result for one query.
#[pyclass(frozen, module = "priqa._native")]
pub struct Assessment(pub priqa::Assessment);

impl Assessment {
    /// Runs `work` on the query's pixels, or else on the assessment's grey thumbnail of them.
    fn over<T: Send>(&self, py: Python, query: Option<&Picture>, work: impl FnOnce(&Image) -> T + Send) -> PyResult<T> {
        let pixels = query.map(|query| query.borrow(py)).transpose()?;
        let frame = pixels.as_ref().map(|pixels| pixels.frame()).transpose()?;
        let decoded = query.and_then(Picture::decoded);
        detached(py, || {
            let image = match (decoded, frame) {
                (Some(image), _) => Cow::Borrowed(image),
                (None, Some(frame)) => Cow::Owned(Image::from_frame(frame)),
                (None, None) => {
                    let (grey, (width, height)) = (snapshot::enlarged_thumbnail(&self.0), self.0.size());
                    Cow::Owned(Image::from_frame(Frame::new(&grey, width, height, PixelFormat::Gray)?))
                }
            };
            Ok(work(&image))
        })
    }

    fn loss_mask<'py>(
        &self,
        py: Python<'py>,
        query: Option<&Picture>,
        cut: impl FnOnce(&Image) -> LossMask + Send,
    ) -> PyResult<Bound<'py, PyArray2<bool>>> {
        let (kept, shape) = self.over(py, query, |image| {
            let kept: Vec<bool> = cut(image).into_values().into_iter().map(|value| value != 0).collect();
            (kept, [image.height(), image.width()])
        })?;
        kept.into_pyarray(py).reshape(shape)
    }
}

#[pymethods]
impl Assessment {
    /// Restores what [`Self::snapshot`] gave.
    #[new]
    fn new(py: Python, snapshot: &[u8]) -> PyResult<Assessment> {
        detached(py, || Ok(Assessment(snapshot::decode(snapshot)?)))
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &snapshot::encode(&self.0))
    }

    #[getter]
    fn score(&self) -> f32 {
        self.0.score()
    }

    #[getter]
    fn fidelity(&self) -> Option<f32> {
        self.0.fidelity()
    }

    #[getter]
    fn merit(&self) -> f32 {
        self.0.merit()
    }

    #[getter]
    fn uncertainty(&self) -> Option<f32> {
        self.0.uncertainty()
    }

    #[getter]
    fn pose_error(&self) -> Option<f32> {
        self.0.pose_error()
    }

    #[getter]
    fn wrong_pose(&self) -> Option<bool> {
        self.0.wrong_pose()
    }

    #[getter]
    fn status(&self) -> &'static str {
        self.0.status().name()
    }

    #[getter]
    fn overlap(&self) -> f32 {
        self.0.overlap()
    }

    #[getter]
    fn reference(&self) -> usize {
        self.0.reference()
    }

    #[getter]
    fn geometry_disagrees(&self) -> bool {
        self.0.geometry_disagrees()
    }

    #[getter]
    fn sharpness(&self) -> f32 {
        self.0.sharpness()
    }

    #[getter]
    fn color_shift(&self) -> f32 {
        self.0.color_shift()
    }

    #[getter]
    fn size(&self) -> (usize, usize) {
        self.0.size()
    }

    #[getter]
    fn regions(&self) -> Vec<RegionFields> {
        self.0.regions().iter().map(fields).collect()
    }

    #[getter]
    fn map<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        array_of(py, self.0.map())
    }

    #[getter]
    fn fidelity_map<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<f32>>>> {
        self.0.fidelity_map().map(|map| array_of(py, map)).transpose()
    }

    #[getter]
    fn partial_map<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        array_of(py, self.0.partial())
    }

    #[getter]
    fn partial_mask<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        array_of(py, self.0.mask())
    }

    fn roi(&self, py: Python, x: usize, y: usize, width: usize, height: usize) -> PyResult<RegionFields> {
        detached(py, || Ok(fields(&self.0.roi(x, y, width, height)?)))
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        array_of(py, &detached(py, || Ok(self.0.weights()))?)
    }

    fn best_share<'py>(
        &self,
        py: Python<'py>,
        query: Option<&Picture>,
        share: f64,
    ) -> PyResult<Bound<'py, PyArray2<bool>>> {
        self.loss_mask(py, query, |image| LossMask::best_share(image, &self.0, share))
    }

    fn above<'py>(
        &self,
        py: Python<'py>,
        query: Option<&Picture>,
        merit: Option<f32>,
    ) -> PyResult<Bound<'py, PyArray2<bool>>> {
        self.loss_mask(py, query, |image| match merit {
            Some(merit) => LossMask::above(image, &self.0, merit),
            None => LossMask::good(image, &self.0),
        })
    }

    fn heatmap<'py>(&self, py: Python<'py>, query: Option<&Picture>) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let (pixels, shape) =
            self.over(py, query, |image| (heatmap(&self.0, image.frame()), [image.height(), image.width(), 3]))?;
        pixels.into_pyarray(py).reshape(shape)
    }
}
