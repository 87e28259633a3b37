//! The limits and the error messages that all camera formats share.

use std::fmt::Display;

use crate::error::{Error, Result, fail};
use crate::pixels::geometry::{Camera, CameraModel};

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

/// COLMAP's smaller fisheye models: each one's focal lengths and distortion terms.
const FISHEYES: [(&str, usize, usize); 4] =
    [("SIMPLE_RADIAL_FISHEYE", 1, 1), ("RADIAL_FISHEYE", 1, 2), ("SIMPLE_FISHEYE", 1, 0), ("FISHEYE", 2, 0)];

/// A camera model of a file, which may have fewer parameters than the model that we hold it in.
#[derive(Clone, Copy)]
pub struct NamedModel {
    pub model: CameraModel,
    lacks_second_focal_length: bool,
    pub parameter_count: usize,
}

impl NamedModel {
    pub fn new(name: &str) -> Result<NamedModel> {
        if let Some(model) = CameraModel::ALL.into_iter().find(|model| model.name().eq_ignore_ascii_case(name)) {
            return Ok(NamedModel {
                model,
                lacks_second_focal_length: false,
                parameter_count: model.parameter_count(),
            });
        }
        match FISHEYES.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)) {
            Some((_, focal_lengths, terms)) => Ok(NamedModel {
                model: CameraModel::OpenCvFisheye,
                lacks_second_focal_length: focal_lengths == 1,
                parameter_count: focal_lengths + 2 + terms,
            }),
            None => fail!(
                Input,
                "the camera model \"{name:.40}\" is not supported; undistort the images, or use one of {}",
                CameraModel::ALL.map(CameraModel::name).join(", ")
            ),
        }
    }

    pub fn camera(self, width: usize, height: usize, mut parameters: Vec<f64>) -> Result<Camera> {
        if parameters.len() != self.parameter_count {
            fail!(Input, "its camera model takes {} parameters, not {}", self.parameter_count, parameters.len());
        }
        if self.lacks_second_focal_length {
            parameters.insert(0, parameters[0]);
        }
        parameters.resize(self.model.parameter_count(), 0.0);
        Camera::new(self.model, width, height, &parameters)
    }
}
