//! The two ways from a query to its assessment, and what they share.

use std::sync::Arc;

use priqa_kernels::simd::Level;

use super::assessment::Assessment;
use super::embedding::Embedder;
use super::native::NativePipeline;
use super::pixel_stage::cpu;
use super::published::PublishedPipeline;
use super::query::Query;
use super::references::{Candidate, Reference, unique_id};
use super::workspace::Workspace;
use crate::error::Result;
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::Camera;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::inpaint::inpainted;
use crate::pixels::resize::Resizer;
use crate::runtime::model::NAME;
use crate::stages::align::SIDE;
use crate::stages::appearance::Appearance;
use crate::stages::flow::working_image::WorkingImage;

/// The networks of an engine, chosen when it is built.
pub enum Pipeline {
    Native(NativePipeline),
    Published(PublishedPipeline),
}

impl Pipeline {
    pub fn name(&self) -> &str {
        match self {
            Pipeline::Native(_) => &NAME,
            Pipeline::Published(published) => &published.name,
        }
    }

    pub fn embedder(&self) -> Option<&Embedder> {
        match self {
            Pipeline::Native(native) => Some(&native.embedder),
            Pipeline::Published(published) => published.embedder.as_ref(),
        }
    }

    pub fn has_pixel_stage(&self) -> bool {
        matches!(self, Pipeline::Native(NativePipeline { refinement: Some(_), .. }))
    }

    pub fn workspace(&self, threads: usize) -> Workspace {
        let published = match self {
            Pipeline::Native(_) => None,
            Pipeline::Published(published) => {
                Some(Resizer::new(Level::chosen(), published.size, published.size, threads))
            }
        };
        Workspace::new(published, threads)
    }

    pub fn prepare(
        &self,
        photo: Frame,
        camera: Option<Camera>,
        hidden: Option<&IgnoreMask>,
        workspace: &mut Workspace,
    ) -> Result<Reference> {
        let painted = hidden.map(|mask| inpainted(photo, mask));
        let photo = match &painted {
            Some(pixels) => Frame::new(pixels, photo.width(), photo.height(), PixelFormat::Rgb)?,
            None => photo,
        };
        Ok(Reference {
            id: unique_id(),
            embedding: self.embedder().map(|embedder| workspace.embed(embedder, photo)).transpose()?,
            published_pixels: workspace.published_pixels(photo),
            image: self.has_pixel_stage().then(|| WorkingImage::new(cpu(), photo).hiding(cpu(), hidden)),
            camera,
            visible: hidden.and_then(|mask| mask.kept(SIDE, SIDE).values().try_into().ok()),
            appearance: Appearance::new(photo),
        })
    }

    pub fn assess(
        &self,
        query: &Query,
        references: &[Arc<Candidate>],
        workspace: &mut Workspace,
    ) -> Result<Assessment> {
        if let Some(camera) = query.camera {
            camera.check_fits(query.frame.width(), query.frame.height())?;
        }
        match self {
            Pipeline::Native(native) => native.assess(query, references, workspace),
            Pipeline::Published(published) => published.assess(query, references, workspace),
        }
    }
}
