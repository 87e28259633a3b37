//! Tells the queries that a high score would flatter: copies of a reference, thumbnails, and several pictures in one.

use image::imageops::crop_imm;
use image::{GrayImage, SubImage};

use super::photo::Photo;
use super::reading::QueryInput;
use crate::engine::assessment::Assessment;
use crate::engine::embedding::Thumbnail;
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::{Camera, same_shape};
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::likeness::Sketch;

/// A thumbnail has at most this longer side, and its reference has at least this many times as much.
const THUMBNAIL_SIDE: usize = 256;
const THUMBNAIL_FACTOR: usize = 3;

/// Cameras have one pose, or are neighbours, up to these angles in degrees and these shares of the spread of all cameras.
const ONE_POSE: [f64; 2] = [0.2, 0.005];
const NEIGHBOURS: [f64; 2] = [3.0, 0.1];
/// Content that has moved by less than this share of the side has not moved.
const STILL: f32 = 0.002;

/// Panels show one view from this resemblance on if they have a reference's shape, and otherwise from the second.
const PANELS_ALIKE: [f32; 2] = [0.3, 0.75];
/// The columns and rows of panels that trainers write. A third panel is often depth.
const LAYOUTS: [[usize; 2]; 4] = [[2, 1], [3, 1], [4, 1], [1, 2]];

pub fn is_thumbnail(input: &QueryInput, reference: &Photo) -> bool {
    let side = input.image.longer_side();
    side <= THUMBNAIL_SIDE && THUMBNAIL_FACTOR * side <= reference.longer_side()
}

/// A query, as far as it tells a copy from a view that is rightly like a photo.
pub struct CopyCheck<'a> {
    pub sketch: Sketch,
    pub camera: Option<Camera>,
    pub assessment: &'a Assessment,
    /// Of all cameras.
    pub spread: f64,
}

impl CopyCheck<'_> {
    pub fn is_copy_of(&self, photo: &Photo) -> bool {
        self.sketch.is_near_copy_of(&photo.sketch) && !self.is_explained_by_cameras(photo)
    }

    /// Passing the pose check is not enough, since a badly posed reference widens its tolerance. The cameras must
    /// account for most of the way that the content has moved, or for its standing still.
    fn is_explained_by_cameras(&self, photo: &Photo) -> bool {
        let Some((own, theirs)) = self.camera.zip(photo.camera()) else { return false };
        let are_within = |[degrees, share]: [f64; 2]| {
            own.turn_to(&theirs).to_degrees() <= degrees && own.distance_to(&theirs) <= share * self.spread
        };
        if are_within(ONE_POSE) {
            return true;
        }
        let shift = self.sketch.shift_to(&photo.sketch);
        let has_moved_plausibly = shift > STILL && are_within(NEIGHBOURS);
        let Some(pose) = self.assessment.pose else { return has_moved_plausibly };
        let (width, height) = self.assessment.size();
        let is_small = |pixels: f32| pixels <= 0.5 * shift.max(STILL) * width.max(height) as f32;
        !pose.wrong
            && ((pose.triangulated && is_small(pose.error))
                || (has_moved_plausibly && pose.lone_error.is_none_or(is_small)))
    }
}

/// The columns and rows of the query's panels, if it is a true photo and its render in one picture. `thumbnail` is called
/// only for a query that has the shape of no reference.
pub fn panels(input: &QueryInput, thumbnail: impl FnOnce() -> Thumbnail) -> Option<[usize; 2]> {
    let size = [input.image.width(), input.image.height()];
    let fits_a_reference = |size| input.photos.each.iter().any(|photo| same_shape(size, photo.size));
    if fits_a_reference(size) {
        return None;
    }
    let side = INPUT_SIDE as u32;
    let whole = GrayImage::from_raw(side, side, thumbnail().luma.to_vec())?;
    let sketch = |panel: SubImage<&GrayImage>| {
        let panel = panel.to_image();
        let frame = Frame::new(&panel, panel.width() as usize, panel.height() as usize, PixelFormat::Gray);
        Sketch::new(frame.expect("it has that size"), None)
    };
    LAYOUTS.into_iter().find(|&[columns, rows]| {
        let [width, height] = [columns, rows].map(|count| side / count as u32);
        let second = if columns > 1 { [width, 0] } else { [0, height] };
        let [first, second] = [[0, 0], second].map(|[x, y]| sketch(crop_imm(&whole, x, y, width, height)));
        let is_expected = fits_a_reference([(size[0] / columns).max(1), (size[1] / rows).max(1)]);
        first.resemblance(&second) >= if is_expected { PANELS_ALIKE[0] } else { PANELS_ALIKE[1] }
    })
}
