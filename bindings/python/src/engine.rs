//! Models, engines and prepared references.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use priqa::io::Image;
use priqa::{Checkpoint, Precision, Query, Scorer};
use pyo3::prelude::*;

use crate::calls::{Failure, detached, interruptible};
use crate::camera::{Camera, Cameras, Depth};
use crate::picture::{IgnoreMask, Picture};
use crate::result::Assessment;

/// The weights that an engine is built from.
#[pyclass(frozen, module = "priqa._native")]
pub struct Model(priqa::Model);

#[pymethods]
impl Model {
    /// The model at `path`, or else the one in the cache, which is downloaded unless `offline`.
    #[new]
    fn new(py: Python, path: Option<PathBuf>, offline: bool) -> PyResult<Model> {
        interruptible(py, move || {
            let model = match path {
                Some(path) => priqa::Model::open(path),
                None if offline => priqa::Model::cached(),
                None => priqa::Model::fetch(|_, _| {}),
            };
            Ok(Model(model?))
        })
    }
}

/// Prepared photos.
#[pyclass(frozen, module = "priqa._native")]
pub struct References(pub priqa::References);

#[pymethods]
impl References {
    /// These, followed by `others`.
    fn joined(&self, others: Vec<Py<References>>) -> Result<References, Failure> {
        let mut all = self.0.clone();
        others.iter().try_for_each(|other| all.append(&other.get().0))?;
        Ok(References(all))
    }
}

/// An engine that any number of Python threads may call.
#[pyclass(frozen, module = "priqa._native")]
pub struct Engine {
    pub engine: priqa::Engine,
    /// Scorers that no thread is using, each with the process that made it.
    idle: Mutex<Vec<(u32, Scorer)>>,
}

impl Engine {
    /// Lends `work` a scorer, without the GIL.
    pub fn with_scorer<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Scorer) -> priqa::Result<T> + Send,
    ) -> PyResult<T> {
        let (idle, process) = (|| self.idle.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        detached(py, || {
            // A scorer from before a fork counts on threads that the child lacks.
            let kept = idle().pop().filter(|(maker, _)| *maker == process);
            let mut scorer = kept.map_or_else(|| self.engine.scorer(), |(_, scorer)| scorer);
            let result = work(&mut scorer);
            idle().push((process, scorer));
            Ok(result?)
        })
    }
}

fn precision_named(name: &str) -> Result<Precision, Failure> {
    let found = [Precision::F32, Precision::Int8].into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
    found.ok_or_else(|| Failure::usage(format!("the precision is {name:?}; it must be \"f32\" or \"int8\"")))
}

#[pymethods]
impl Engine {
    #[new]
    fn new(
        model: Bound<Model>,
        threads: Option<usize>,
        precision: Option<&str>,
        checkpoint: Option<PathBuf>,
        size: Option<usize>,
        minmax: bool,
        fast: bool,
    ) -> PyResult<Engine> {
        let mut builder = priqa::Engine::builder().minmax(minmax).fast(fast);
        if let Some(threads) = threads {
            builder = builder.threads(threads);
        }
        if let Some(name) = precision {
            builder = builder.precision(precision_named(name)?);
        }
        if let Some(path) = checkpoint {
            let checkpoint = Checkpoint::new(path);
            builder = builder.checkpoint(if let Some(size) = size { checkpoint.size(size) } else { checkpoint });
        }
        let weights = &model.get().0;
        detached(model.py(), || Ok(Engine { engine: builder.build(weights)?, idle: Mutex::default() }))
    }

    #[getter]
    fn model_name(&self) -> &str {
        self.engine.model_name()
    }

    #[getter]
    fn precision(&self) -> Option<&'static str> {
        self.engine.precision().map(Precision::name)
    }

    /// `file` is the photo's, beside which its masks may lie. `scene` may name more.
    fn prepare(
        &self,
        py: Python,
        photo: &Picture,
        camera: Option<&Camera>,
        file: Option<PathBuf>,
        scene: Option<&Cameras>,
    ) -> PyResult<References> {
        let (camera, pixels) = (camera.map(|camera| photo.orient(camera.0)), photo.borrow(py)?);
        let (frame, decoded) = (pixels.frame()?, photo.decoded());
        let prepared = self.with_scorer(py, |scorer| {
            let hidden = match (decoded, file) {
                (Some(image), Some(file)) => priqa::batch::hidden_in(image, &file, scene.map(|scene| &scene.0))?,
                (image, _) => image.and_then(Image::hidden),
            };
            scorer.prepare_masked(frame, camera, hidden.as_ref())
        });
        prepared.map(References)
    }

    fn assess(
        &self,
        picture: Bound<Picture>,
        references: &References,
        camera: Option<&Camera>,
        depth: Option<&Depth>,
        ignore: Option<&IgnoreMask>,
        partial: Option<[Py<Picture>; 2]>,
    ) -> PyResult<Assessment> {
        let (py, picture) = (picture.py(), picture.get());
        let pixels = picture.borrow(py)?;
        let partial = partial.iter().flatten().map(|map| map.get().borrow(py)).collect::<PyResult<Vec<_>>>()?;
        let mut query = Query::new(pixels.frame()?);
        if let Some(camera) = camera {
            query = query.camera(picture.orient(camera.0));
        }
        if let Some(depth) = depth {
            query = query.depth(&depth.0);
        }
        if let Some(mask) = ignore {
            query = query.ignore(&mask.0);
        }
        if let [map, mask] = &partial[..] {
            query = query.partial(map.frame()?, mask.frame()?);
        }
        self.with_scorer(py, |scorer| scorer.assess(query, &references.0)).map(Assessment)
    }
}
