//! One thread's way into an engine.

use std::sync::Arc;

use super::assessment::Assessment;
use super::embedding::Thumbnail;
use super::pipeline::Pipeline;
use super::query::Query;
use super::references::{Candidate, References, unique_id};
use super::workspace::Workspace;
use crate::error::{Result, fail};
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::Camera;
use crate::pixels::ignore::IgnoreMask;
use crate::runtime::network::observer::Profile;
use crate::runtime::network::threads::Threads;
use crate::stages::likeness::Sketch;

/// What an engine and all its scorers share.
pub(super) struct Shared {
    id: u64,
    pub threads: Threads,
    pub pipeline: Pipeline,
}

impl Shared {
    pub fn new(threads: Threads, pipeline: Pipeline) -> Shared {
        Shared { id: unique_id(), threads, pipeline }
    }
}

/// Scores queries, one at a time. Make one for each thread with [`Engine::scorer`](crate::Engine::scorer).
pub struct Scorer {
    pub(super) engine: Arc<Shared>,
    workspace: Workspace,
}

impl Scorer {
    pub(super) fn new(engine: Arc<Shared>) -> Scorer {
        Scorer { workspace: engine.pipeline.workspace(engine.threads.count()), engine }
    }

    /// Prepares one or more real photos as references. None at all is an error.
    pub fn prepare<'a>(&mut self, photos: impl IntoIterator<Item = Frame<'a>>) -> Result<References> {
        self.prepare_all(photos.into_iter().map(|photo| (photo, None)))
    }

    /// Prepares references for queries with a [camera](Query::camera). It is an error if a photo is not of its
    /// camera's shape.
    pub fn prepare_with_cameras<'a>(
        &mut self,
        photos: impl IntoIterator<Item = (Frame<'a>, Camera)>,
    ) -> Result<References> {
        self.prepare_all(photos.into_iter().map(|(photo, camera)| (photo, Some(camera))))
    }

    /// Prepares a photo of which a part is `hidden`, such as a passer-by. That part is unknown: it neither confirms nor
    /// contradicts a query.
    pub fn prepare_masked(
        &mut self,
        photo: Frame,
        camera: Option<Camera>,
        hidden: Option<&IgnoreMask>,
    ) -> Result<References> {
        Ok(References { engine: self.engine.id, photos: vec![self.prepare_one(photo, camera, hidden)?] })
    }

    /// As [`Self::prepare_masked`], but the work waits until a query's camera chooses the photo. `read` then gives its RGB again.
    pub(crate) fn prepare_later(
        &mut self,
        photo: Frame,
        camera: Camera,
        hidden: Option<IgnoreMask>,
        read: impl Fn() -> Result<Vec<u8>> + Send + Sync + 'static,
    ) -> References {
        let (sketch, engine) = (Sketch::new(self.thumbnail(photo).frame(), hidden.as_ref()), self.engine.clone());
        let [width, height] = [photo.width(), photo.height()];
        let prepare = move || {
            let (pixels, mut workspace) = (read()?, engine.pipeline.workspace(engine.threads.count()));
            engine.pipeline.prepare(
                Frame::new(&pixels, width, height, PixelFormat::Rgb)?,
                Some(camera),
                hidden.as_ref(),
                &mut workspace,
            )
        };
        References { engine: self.engine.id, photos: vec![Candidate::deferred(camera, sketch, Box::new(prepare))] }
    }

    fn prepare_all<'a>(&mut self, photos: impl Iterator<Item = (Frame<'a>, Option<Camera>)>) -> Result<References> {
        let photos = photos.map(|(photo, camera)| self.prepare_one(photo, camera, None));
        let photos = photos.collect::<Result<Vec<_>>>()?;
        if photos.is_empty() {
            fail!(Usage, "there must be at least one reference");
        }
        Ok(References { engine: self.engine.id, photos })
    }

    pub(super) fn prepare_one(
        &mut self,
        photo: Frame,
        camera: Option<Camera>,
        hidden: Option<&IgnoreMask>,
    ) -> Result<Arc<Candidate>> {
        let Scorer { engine, workspace } = self;
        if let Some(camera) = camera {
            camera.check_fits(photo.width(), photo.height())?;
        }
        engine.threads.run(|| {
            let reference = engine.pipeline.prepare(photo, camera, hidden, workspace)?;
            let thumbnail =
                reference.embedding.as_ref().map_or_else(|| workspace.thumbnail(photo), |own| own.thumbnail.clone());
            Ok(Candidate::ready(reference, Sketch::new(thumbnail.frame(), hidden)))
        })
    }

    /// Assesses a query. Low overlap is a [`Status`](crate::Status), not an error. It is an error if the references
    /// are another engine's, if the query's camera or depth is not of the image's shape, or if depth lacks cameras.
    pub fn assess<'a>(&mut self, query: impl Into<Query<'a>>, references: &References) -> Result<Assessment> {
        let (Scorer { engine, workspace }, query) = (self, query.into());
        if references.engine != engine.id {
            fail!(Usage, "the references were prepared by another engine");
        }
        engine.threads.run(|| engine.pipeline.assess(&query, &references.photos, workspace))
    }

    /// The backbone's features of a frame.
    pub(crate) fn features(&mut self, frame: Frame) -> Result<Vec<f32>> {
        let Scorer { engine, workspace } = self;
        let Some(embedder) = engine.pipeline.embedder() else { fail!(Usage, "the engine has no backbone") };
        engine.threads.run(|| Ok(workspace.embed(embedder, frame)?.features))
    }

    /// The thumbnail that an assessment of `frame` would hold, without running a network.
    pub(crate) fn thumbnail(&mut self, frame: Frame) -> Thumbnail {
        let Scorer { engine, workspace } = self;
        engine.threads.run(|| workspace.thumbnail(frame))
    }

    /// Assesses a query, and tells where the time went.
    #[doc(hidden)]
    pub fn profile<'a>(&mut self, query: impl Into<Query<'a>>, references: &References) -> Result<Profile> {
        self.workspace.observer.profile = Some(Profile::default());
        let result = self.assess(query, references);
        let profile = self.workspace.observer.profile.take().unwrap_or_default();
        result.map(|_| profile)
    }

    /// Has `report` called with the share done, from 0 to 1, while the map is completed. With a
    /// [`Checkpoint`](crate::Checkpoint) that takes minutes. `report` must not use the engine.
    pub(crate) fn on_progress(&mut self, report: impl FnMut(f32) + Send + 'static) {
        self.workspace.observer.progress = Some(Box::new(report));
    }
}

impl std::fmt::Debug for Scorer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Scorer({})", self.engine.pipeline.name())
    }
}
