//! What a caller asks a scorer about.

use crate::pixels::frame::Frame;
use crate::pixels::geometry::{Camera, Depth};
use crate::pixels::ignore::IgnoreMask;

/// An image to assess, with what else is known about it. A [`Frame`] converts into one.
#[derive(Clone, Debug)]
pub struct Query<'a> {
    pub(crate) frame: Frame<'a>,
    pub(super) partial: Option<[Frame<'a>; 2]>,
    pub(super) camera: Option<Camera>,
    pub(super) depth: Option<&'a Depth>,
    pub(crate) ignore: Option<&'a IgnoreMask>,
    pub(super) own_places: &'a [usize],
    /// The longer side at which the pixel stage sees it.
    pub(super) judged_side: usize,
}

impl<'a> Query<'a> {
    /// A query of which only the pixels are known.
    pub fn new(frame: Frame<'a>) -> Self {
        let judged_side = frame.width().max(frame.height());
        Query { frame, partial: None, camera: None, depth: None, ignore: None, own_places: &[], judged_side }
    }

    /// Leaves the pixels of `mask` out of the score, the regions, the sharpness and the colour shift.
    pub fn ignore(self, mask: &'a IgnoreMask) -> Self {
        Query { ignore: Some(mask), ..self }
    }

    /// Says that the references at these positions are the query itself, and are to be left out. Another must remain.
    pub(crate) fn leave_out(self, own_places: &'a [usize]) -> Self {
        Query { own_places, ..self }
    }

    /// Judges the pixels at this longer side, so that the fidelity compares with those of images of that size.
    pub(crate) fn judged_at(self, judged_side: usize) -> Self {
        Query { judged_side, ..self }
    }

    /// The query's camera. With references that have cameras too, its [pose is checked](crate::Assessment::wrong_pose).
    pub fn camera(self, camera: Camera) -> Self {
        Query { camera: Some(camera), ..self }
    }

    /// Aligns by reprojecting this depth, instead of by the features. The query needs a [camera](Self::camera),
    /// and the references must come from [`Scorer::prepare_with_cameras`](crate::Scorer::prepare_with_cameras).
    pub fn depth(self, depth: &'a Depth) -> Self {
        Query { depth: Some(depth), ..self }
    }

    /// Brings the first stage from elsewhere: a grey partial map and its mask, each of any size.
    pub fn partial(self, map: Frame<'a>, mask: Frame<'a>) -> Self {
        Query { partial: Some([map, mask]), ..self }
    }
}

impl<'a> From<Frame<'a>> for Query<'a> {
    fn from(frame: Frame<'a>) -> Self {
        Query::new(frame)
    }
}
