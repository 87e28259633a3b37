//! The limits and the error messages that all camera formats share.

use std::fmt::Display;

use crate::error::{Error, Result, fail};
use crate::pixels::geometry::CameraModel;

pub const MAX_VIEWS: usize = 1_000_000;
pub const MAX_NAME_BYTES: usize = 4096;

pub fn check_count(count: u64) -> Result<()> {
    if count > MAX_VIEWS as u64 {
        fail!(Input, "it is damaged, or lists more than the limit of {MAX_VIEWS} cameras or images");
    }
    Ok(())
}

/// Says where in its file an error lies.
pub fn at(place: impl Display) -> impl FnOnce(Error) -> Error {
    move |error| Error::new(error.kind(), format_args!("{place}: {error}"))
}

pub fn model_named(name: &str) -> Result<CameraModel> {
    match CameraModel::ALL.into_iter().find(|model| model.name().eq_ignore_ascii_case(name)) {
        Some(model) => Ok(model),
        None => fail!(
            Input,
            "the camera model \"{name:.40}\" is not supported; undistort the images, or use one of {}",
            CameraModel::ALL.map(CameraModel::name).join(", ")
        ),
    }
}
