//! Draws a splat through a camera.

use std::array::from_fn;

use priqa_kernels::raster::Cpu;
use priqa_kernels::simd::Level;
use priqa_kernels::splatting::{Bend, Drawn, Sorted, Viewer};

use super::cloud::{BLUR, Splat};
use crate::error::Result;
use crate::io::Image;
use crate::io::image::check_size;
use crate::pixels::geometry::{Camera, Depth};

/// As in 3DGS, the projection is exact up to this share of the view's size beyond each edge.
const MARGIN: f64 = 0.15;
/// Pixels along each edge from which a lens's reach is found.
const PROBES: usize = 32;
/// A larger picture is drawn in strips, which bounds the memory.
const STRIP_PIXELS: usize = 1 << 21;
/// Where less of a pixel is covered, its depth is unknown.
const LEAST_COVERAGE: f32 = 0.5;

/// A splat as one camera sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Render {
    /// At the camera's size.
    pub image: Image,
    /// The mean depth of each pixel's Gaussians, by their shares of it. It is 0 where they cover less than half.
    pub depth: Depth,
}

/// How a splat is drawn.
#[derive(Clone, Copy)]
pub struct Style {
    /// With 1 as white.
    pub background: [f32; 3],
    /// The picture's size over the one that the splat was trained at, up to 1. 3DGS's dilation is in pixels of that
    /// size, and would thicken every edge of a smaller picture.
    pub shrinkage: f32,
    pub threads: usize,
}

impl Style {
    pub fn over_background(&self, pixel: &Drawn) -> [f32; 3] {
        from_fn(|k| pixel.colour[k] + (1.0 - pixel.coverage) * self.background[k])
    }
}

/// The bounds of the slopes that a camera sees, with a margin, and the steepest that its lens can bend.
fn reach(camera: &Camera) -> ([[f32; 2]; 2], f64) {
    let ([.., cx, cy], size) = (camera.intrinsics(), [camera.width() as f64, camera.height() as f64]);
    let shares = (0..=PROBES).map(|step| (1.0 + 2.0 * MARGIN) * step as f64 / PROBES as f64 - MARGIN);
    let border =
        shares.flat_map(|share| [[share, -MARGIN], [share, 1.0 + MARGIN], [-MARGIN, share], [1.0 + MARGIN, share]]);
    let (mut bounds, mut steepest) = ([[f32::MAX, f32::MIN]; 2], 0.0f64);
    for [x, y] in border {
        // A lens may fold back before the border, or a fisheye's circle end there.
        let towards = |share: f64| camera.slopes_at([cx + share * (x * size[0] - cx), cy + share * (y * size[1] - cy)]);
        let slopes = (0..200).find_map(|step| towards(1.0 - f64::from(step) / 200.0)).unwrap_or_default();
        bounds = from_fn(|k| [bounds[k][0].min(slopes[k] as f32), bounds[k][1].max(slopes[k] as f32)]);
        steepest = steepest.max(slopes[0].hypot(slopes[1]));
    }
    (bounds, steepest)
}

/// Beyond the `steepest` ray, the lens goes on as it is there.
fn bend(camera: &Camera, steepest: f64, ray: [f32; 2]) -> ([f32; 2], [[f32; 2]; 2]) {
    let ray = ray.map(f64::from);
    let length = (ray[0] * ray[0] + ray[1] * ray[1]).sqrt();
    let (held, step) =
        (if length > steepest { ray.map(|own| own * steepest / length) } else { ray }, 1e-6 * (1.0 + length));
    let [here, across, down] = [held, [held[0] + step, held[1]], [held[0], held[1] + step]].map(|ray| camera.bend(ray));
    let rows: [[f64; 2]; 2] = from_fn(|k| [across[k], down[k]].map(|moved| (moved - here[k]) / step));
    let place = from_fn(|k| (here[k] + rows[k][0] * (ray[0] - held[0]) + rows[k][1] * (ray[1] - held[1])) as f32);
    (place, rows.map(|row| row.map(|term| term as f32)))
}

impl Splat {
    /// Draws it as 3DGS and gsplat do, over a `background` colour, on the threads of the current rayon pool.
    pub fn render(&self, camera: &Camera, background: [u8; 3]) -> Result<Render> {
        let background = background.map(|level| f32::from(level) / 255.0);
        self.draw(camera, Style { background, shrinkage: 1.0, threads: rayon::current_num_threads() })
    }

    /// Calls `work` with the Gaussians in the camera's view. Their depths are in the splat's unit.
    pub(crate) fn seen_by<R>(&self, camera: &Camera, style: Style, work: impl FnOnce(&Sorted) -> R) -> R {
        let ((slopes, steepest), [fx, fy, cx, cy]) = (reach(camera), camera.intrinsics().map(|own| own as f32));
        let (lens, single) = (|ray| bend(camera, steepest, ray), |vector: [f64; 3]| vector.map(|along| along as f32));
        let dilation = if self.antialiasing.is_some() { 0.0 } else { BLUR * style.shrinkage.powi(2) };
        let viewer = Viewer {
            size: [camera.width(), camera.height()],
            centre: single(self.placement.to_splat(camera.centre())),
            axes: camera.axes().map(|axis| single(self.placement.direction(axis))),
            focal: [fx, fy],
            principal: [cx, cy],
            slopes,
            bend: (!camera.is_pinhole()).then_some(&lens as Bend),
            dilation,
            antialiasing: self.antialiasing.unwrap_or(BLUR - dilation),
        };
        work(&Sorted::new(Cpu { level: Level::chosen(), threads: style.threads }, self.cloud(), &viewer))
    }

    /// In the cameras' unit, and 0 if it is unknown.
    pub(crate) fn depth_of(&self, pixel: &Drawn) -> f32 {
        if pixel.coverage >= LEAST_COVERAGE { pixel.depth / self.placement.scale as f32 } else { 0.0 }
    }

    pub(crate) fn draw(&self, camera: &Camera, style: Style) -> Result<Render> {
        let (width, height) = (camera.width(), camera.height());
        check_size(width as u64, height as u64, 7)?;
        let (mut colours, mut depths) = (Vec::with_capacity(width * height), Vec::with_capacity(width * height));
        self.seen_by(camera, style, |sorted| {
            let rows = STRIP_PIXELS / width;
            for top in (0..height).step_by(rows) {
                let pixels = sorted.draw(top..height.min(top + rows), &[]);
                colours.extend(
                    pixels.iter().map(|pixel| style.over_background(pixel).map(|own| (255.0 * own + 0.5) as u8)),
                );
                depths.extend(pixels.iter().map(|pixel| self.depth_of(pixel)));
            }
        });
        let image = Image::from_rgb(colours.into_flattened(), width, height);
        Ok(Render { image, depth: Depth::new(depths, width, height)? })
    }
}
