//! One image of a camera file.

use super::entry::Entry;
use super::parsing::MAX_NAME_BYTES;
use crate::error::{Result, fail};
use crate::pixels::geometry::Camera;

/// One image of a [`Cameras`](crate::io::Cameras) file.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    name: String,
    pub(super) lens: Lens,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lens {
    Sized(Box<Camera>),
    /// The file gives no size, so the camera follows from the image's.
    Unsized(Box<Entry>),
}

impl View {
    pub(super) fn new(name: &str, lens: Lens) -> Result<View> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            fail!(Input, "an image's name has {} bytes; it must have 1 to {MAX_NAME_BYTES}", name.len());
        }
        Ok(View { name: name.replace('\\', "/"), lens })
    }

    /// The image's path as the file gives it, with forward slashes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The image's width and height, if the file gives them.
    pub fn size(&self) -> Option<(usize, usize)> {
        match &self.lens {
            Lens::Sized(camera) => Some((camera.width(), camera.height())),
            Lens::Unsized(_) => None,
        }
    }

    /// The camera, for a copy of the image that has this size. Another shape is an error, as in [`Camera::resized`].
    pub fn camera(&self, width: usize, height: usize) -> Result<Camera> {
        match &self.lens {
            Lens::Sized(camera) => camera.resized(width, height),
            Lens::Unsized(entry) => entry.camera([width, height]),
        }
    }
}
