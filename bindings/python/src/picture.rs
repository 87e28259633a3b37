//! Images from files and from arrays.

use std::path::PathBuf;

use numpy::ndarray::{ArrayView3, Axis};
use numpy::{Element, PyArray3, PyArrayMethods, PyReadonlyArray3, PyUntypedArrayMethods};
use priqa::io::Image;
use priqa::{Frame, PixelFormat};
use pyo3::prelude::*;

use crate::calls::{Failure, detached};
use crate::samples::{Sample, interleaved};

/// An upright image.
#[pyclass(frozen, module = "priqa._native")]
pub struct Picture {
    pixels: Pixels,
    /// The EXIF orientation that has been applied.
    orientation: u8,
    /// The width and the height.
    #[pyo3(get)]
    pub size: (usize, usize),
}

enum Pixels {
    /// The caller's own array, which [`packed`] accepts.
    Shared(Py<PyArray3<u8>>),
    Converted(Vec<u8>, PixelFormat),
    Decoded(Image),
}

/// The bytes of an array, if they are grey, RGB or BGR pixels with nothing between them.
fn packed(mut image: ArrayView3<'_, u8>) -> Option<(&[u8], PixelFormat)> {
    match (image.dim().2, image.to_slice()) {
        (1, bytes) => bytes.map(|bytes| (bytes, PixelFormat::Gray)),
        (3, Some(bytes)) => Some((bytes, PixelFormat::Rgb)),
        (3, None) => {
            image.invert_axis(Axis(2));
            image.to_slice().map(|bytes| (bytes, PixelFormat::Bgr))
        }
        _ => None,
    }
}

fn converted<T: Sample + Element + Sync>(array: &Bound<PyArray3<T>>) -> PyResult<Pixels> {
    let values = array.try_readonly()?;
    let image = values.as_array();
    detached(array.py(), || {
        let ((height, width, channels), bytes) = (image.dim(), interleaved(image)?);
        Ok(match channels {
            4 => Pixels::Decoded(Image::from_rgba(bytes, width, height)?),
            3 => Pixels::Converted(bytes, PixelFormat::Rgb),
            _ => Pixels::Converted(bytes, PixelFormat::Gray),
        })
    })
}

#[derive(FromPyObject)]
enum Array<'py> {
    U8(Bound<'py, PyArray3<u8>>),
    F32(Bound<'py, PyArray3<f32>>),
    F64(Bound<'py, PyArray3<f64>>),
    U16(Bound<'py, PyArray3<u16>>),
}

#[pymethods]
impl Picture {
    /// Reads a file; with `gray`, as a map.
    #[staticmethod]
    fn open(py: Python, path: PathBuf, gray: bool) -> PyResult<Picture> {
        let image = detached(py, || Ok(if gray { Image::open_gray(path)? } else { Image::open(path)? }))?;
        let (orientation, size) = (image.orientation(), (image.width(), image.height()));
        Ok(Picture { pixels: Pixels::Decoded(image), orientation, size })
    }

    /// Takes an aligned `[y][x][channel]` array that is not empty, with 1, 3 or 4 channels.
    #[staticmethod]
    fn from_array(array: Array, orientation: u8) -> PyResult<Picture> {
        let (pixels, shape) = match &array {
            Array::U8(array) if packed(array.try_readonly()?.as_array()).is_some() => {
                (Pixels::Shared(array.clone().unbind()), array.shape())
            }
            Array::U8(array) => (converted(array)?, array.shape()),
            Array::F32(array) => (converted(array)?, array.shape()),
            Array::F64(array) => (converted(array)?, array.shape()),
            Array::U16(array) => (converted(array)?, array.shape()),
        };
        Ok(Picture { pixels, orientation, size: (shape[1], shape[0]) })
    }

    /// The width and the height before the EXIF orientation was applied.
    #[getter]
    pub fn stored_size(&self) -> (usize, usize) {
        if self.orientation > 4 { (self.size.1, self.size.0) } else { self.size }
    }
}

impl Picture {
    pub fn borrow<'a, 'py>(&'a self, py: Python<'py>) -> PyResult<Borrowed<'a, 'py>> {
        let array = if let Pixels::Shared(array) = &self.pixels { Some(array.bind(py).try_readonly()?) } else { None };
        Ok(Borrowed { picture: self, array })
    }

    /// A camera describes the stored pixels, unless only the upright image has its shape.
    pub fn orient(&self, camera: priqa::Camera) -> priqa::Camera {
        let (width, height) = self.stored_size();
        camera.resized(width, height).map_or(camera, |_| camera.with_exif_orientation(self.orientation))
    }

    /// The library's image, if this is one. Only that knows which pixels were transparent.
    pub fn decoded(&self) -> Option<&Image> {
        if let Pixels::Decoded(image) = &self.pixels { Some(image) } else { None }
    }
}

/// A picture whose pixels can be read without the GIL.
pub struct Borrowed<'a, 'py> {
    picture: &'a Picture,
    array: Option<PyReadonlyArray3<'py, u8>>,
}

impl Borrowed<'_, '_> {
    pub fn frame(&self) -> Result<Frame<'_>, Failure> {
        let (bytes, format) = match &self.picture.pixels {
            Pixels::Decoded(image) => return Ok(image.frame()),
            Pixels::Converted(bytes, format) => (&bytes[..], *format),
            Pixels::Shared(_) => (self.array.as_ref().and_then(|array| packed(array.as_array())))
                .ok_or_else(|| Failure::input("the array changed its shape while it was in use".into()))?,
        };
        let (width, height) = self.picture.size;
        Ok(Frame::new(bytes, width, height, format)?)
    }
}

/// The parts of a query to leave out.
#[pyclass(frozen, module = "priqa._native")]
pub struct IgnoreMask(pub priqa::IgnoreMask);

#[pymethods]
impl IgnoreMask {
    #[new]
    fn new(py: Python, mask: &Picture) -> PyResult<IgnoreMask> {
        let mask = mask.borrow(py)?;
        let frame = mask.frame()?;
        detached(py, || Ok(IgnoreMask(priqa::IgnoreMask::new(frame)?)))
    }
}
