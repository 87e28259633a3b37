//! A real photo, as a splat is held against it.

use std::path::{Path, PathBuf};

use image::{GrayImage, ImageBuffer, Rgb, RgbImage, imageops};
use priqa_kernels::splatting::Drawn;

use super::drawing::Style;
use crate::error::Result;
use crate::io::{Image, View};
use crate::pixels::geometry::Camera;
use crate::pixels::geometry::pose::{Vector, dot, plus};

/// The longer side at which Gaussians are traced.
pub const TRACED_SIDE: usize = 512;
/// 3DGS and nerfstudio shrink larger photos to about this.
const TRAINED_SIDE: usize = 1600;
/// The longer side of a sketch of depth.
const SKETCH_SIDE: usize = 64;
/// What lies within this share of a surface's depth is part of it.
const THICKNESS: f64 = 0.1;

pub struct PosedPhoto {
    pub file: PathBuf,
    /// That of the whole photo.
    pub camera: Camera,
    /// Shrunk, and lying as the camera describes them.
    pub pixels: RgbImage,
    /// White where no mask or alpha hides it.
    pub kept: GrayImage,
}

impl Style {
    /// For drawing the view of `full` at the size of `shrunk`.
    pub fn shrunk(self, full: &Camera, shrunk: &Camera) -> Style {
        let side = |camera: &Camera| camera.width().max(camera.height());
        Style { shrinkage: (side(shrunk) as f32 / side(full).min(TRAINED_SIDE) as f32).min(1.0), ..self }
    }
}

impl PosedPhoto {
    /// `mask` lies as the upright image does, at any size.
    pub fn new(file: &Path, image: &Image, view: &View, mask: Option<GrayImage>) -> Result<PosedPhoto> {
        let camera = view.camera_of(image).map_err(|error| error.within(file))?;
        let small = camera.shrunk_to(TRACED_SIDE)?;
        let (is_turned, [mut width, mut height]) =
            (camera.is_turned(), [small.width(), small.height()].map(|side| side as u32));
        if is_turned && image.orientation() > 4 {
            (width, height) = (height, width);
        }
        let whole = ImageBuffer::<Rgb<u8>, _>::from_raw(image.width() as u32, image.height() as u32, image.pixels());
        let pixels = imageops::resize(&whole.expect("it is RGB"), width, height, imageops::Triangle);
        let mut kept = GrayImage::from_pixel(width, height, [255].into());
        for plane in mask.into_iter().chain(image.has_alpha().then(|| image.plane(|at| image.alpha(at)))) {
            let plane = imageops::resize(&plane, width, height, imageops::Triangle);
            kept.iter_mut().zip(plane.iter()).for_each(|(kept, &own)| *kept = if own < 250 { 0 } else { *kept });
        }
        let stored = |upright: image::DynamicImage| if is_turned { image.stored_like(upright) } else { upright };
        let (pixels, kept) = (stored(pixels.into()).into_rgb8(), stored(kept.into()).into_luma8());
        Ok(PosedPhoto { file: file.into(), camera, pixels, kept })
    }

    /// That of its pixels.
    pub fn small_camera(&self) -> Result<Camera> {
        self.camera.shrunk_to(TRACED_SIDE)
    }
}

/// How far one camera sees, roughly.
pub struct DepthSketch {
    camera: Camera,
    /// 0 where nothing was drawn.
    depths: Vec<f32>,
    /// 0 if nothing was.
    pub median: f64,
}

pub fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

impl DepthSketch {
    /// `pixels` are those of `camera`, and `depth_of` gives the depth of one.
    pub fn new(camera: &Camera, pixels: &[Drawn], depth_of: impl Fn(&Drawn) -> f32) -> Result<DepthSketch> {
        let small = camera.shrunk_to(SKETCH_SIDE)?;
        let nearest = |at: usize, from: usize, to: usize| (2 * at + 1) * to / (2 * from);
        let depths = Vec::from_iter((0..small.width() * small.height()).map(|at| {
            let x = nearest(at % small.width(), small.width(), camera.width());
            depth_of(&pixels[nearest(at / small.width(), small.height(), camera.height()) * camera.width() + x])
        }));
        let median = median(depths.iter().copied().filter(|&depth| depth > 0.0).collect()).unwrap_or(0.0).into();
        Ok(DepthSketch { camera: small, depths, median })
    }

    /// A point's pixel and depth. `None` outside the view.
    fn locate(&self, point: Vector) -> Option<([usize; 2], f64)> {
        let [x, y] = self.camera.project(point)?;
        let pixel = [(x as usize).min(self.camera.width() - 1), (y as usize).min(self.camera.height() - 1)];
        Some((pixel, dot(plus(point, -1.0, self.camera.centre()), self.camera.axes()[2])))
    }

    /// How far a ball lies from the middle of the view, up to 0.5 at its edge. `None` outside, or behind a surface.
    pub fn sees(&self, centre: Vector, radius: f64) -> Option<f64> {
        let ([x, y], depth) = self.locate(centre)?;
        let surface = f64::from(self.depths[y * self.camera.width() + x]);
        let offside = |at: usize, side: usize| ((at as f64 + 0.5) / side as f64 - 0.5).abs();
        let is_hidden = surface > 0.0 && depth - radius > (1.0 + THICKNESS) * surface;
        (!is_hidden).then(|| offside(x, self.camera.width()).max(offside(y, self.camera.height())))
    }

    /// Whether a point lies in front of the surfaces around it. `None` outside the view, or behind them.
    pub fn is_in_front(&self, point: Vector) -> Option<bool> {
        let (([x, y], depth), width) = (self.locate(point)?, self.camera.width());
        let around = |at: usize, side: usize| at.saturating_sub(2)..side.min(at + 3);
        let depths =
            around(y, self.camera.height()).flat_map(|y| around(x, width).map(move |x| self.depths[y * width + x]));
        let surface = median(depths.filter(|&depth| depth > 0.0).collect()).map_or(f64::INFINITY, f64::from);
        (depth < (1.0 + THICKNESS) * surface).then_some(depth < (1.0 - THICKNESS) * surface)
    }
}
