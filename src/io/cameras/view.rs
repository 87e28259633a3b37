//! One image of a camera file.

use std::path::PathBuf;

use super::entry::FrameKeys;
use super::parsing::MAX_NAME_BYTES;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::io::image::Image;
use crate::pixels::geometry::Camera;

/// One image of a [`Cameras`](crate::io::Cameras) file.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    name: String,
    pub(super) lens: Lens,
    /// The files that a frame names: its mask, which is white where a pixel counts, and its depth.
    pub(crate) mask: Option<PathBuf>,
    pub(crate) depth: Option<PathBuf>,
    /// What depth in integers is multiplied by.
    pub(crate) integer_depth_scale: Option<f32>,
    pub(super) unmet_key: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lens {
    Sized(Box<Camera>),
    /// The file gives no size, so the camera follows from the image's.
    Unsized(Box<FrameKeys>),
    /// Why this one image has no camera, as when its pose was lost.
    Spoilt(String),
}

impl View {
    pub(super) fn new(name: &str, lens: Result<Lens>) -> Result<View> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            fail!(Input, "an image's name has {} bytes; it must have 1 to {MAX_NAME_BYTES}", name.len());
        }
        let lens = lens.unwrap_or_else(|fault| Lens::Spoilt(fault.to_string()));
        Ok(View {
            name: name.replace('\\', "/"),
            lens,
            mask: None,
            depth: None,
            integer_depth_scale: None,
            unmet_key: None,
        })
    }

    /// Why it has no camera, if it has none.
    pub(crate) fn fault(&self) -> Option<Error> {
        let Lens::Spoilt(cause) = &self.lens else { return None };
        Some(Error::new(ErrorKind::Input, format_args!("the camera of {:.200} cannot be used: {cause}", self.name)))
    }

    /// The image's path as the file gives it, with forward slashes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The image's width and height, if the file gives them.
    pub fn size(&self) -> Option<(usize, usize)> {
        match &self.lens {
            Lens::Sized(camera) => Some((camera.width(), camera.height())),
            Lens::Unsized(_) | Lens::Spoilt(_) => None,
        }
    }

    /// The camera, for a copy of the image that has this size. Another shape is an error, as in [`Camera::resized`].
    /// So is a view whose pose was lost.
    pub fn camera(&self, width: usize, height: usize) -> Result<Camera> {
        match &self.lens {
            Lens::Sized(camera) => camera.resized(width, height),
            Lens::Unsized(entry) => entry.camera([width, height]),
            Lens::Spoilt(_) => Err(self.fault().expect("it is spoilt")),
        }
    }

    /// The camera at the file's own size, or else at any.
    pub(crate) fn any_camera(&self) -> Option<Camera> {
        let (width, height) = self.size().unwrap_or((1, 1));
        self.camera(width, height).ok()
    }

    /// The camera of a decoded image. It describes the stored pixels, unless only the upright image has its shape.
    pub(crate) fn camera_of(&self, image: &Image) -> Result<Camera> {
        let (width, height) = image.stored_size();
        let stored = self.camera(width, height).map(|camera| camera.with_exif_orientation(image.orientation()));
        stored.or_else(|_| self.camera(image.width(), image.height()))
    }

    /// The camera of a centre crop that has this size. `None` if the image has the whole view's shape, to a pixel.
    pub(crate) fn cropped_camera(&self, width: usize, height: usize) -> Option<Camera> {
        let Lens::Sized(camera) = &self.lens else { return None };
        let stretch = (width * camera.height()) as f64 / (height * camera.width()) as f64;
        let rounding = 1.5 / width.min(height).min(camera.width()).min(camera.height()) as f64;
        (stretch.ln().abs() > rounding).then(|| camera.centre_cropped(width, height).ok())?
    }
}
