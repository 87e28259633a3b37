//! Writes maps as arrays, grey images and heat maps.

use std::path::Path;

use png::ColorType;
use priqa_kernels::shading::{Tint, blend, to_bytes};
use priqa_kernels::simd::Level;

use super::png_file::write_rows;
use super::tensors::write_tensor;
use crate::engine::assessment::Assessment;
use crate::error::{Result, fail};
use crate::pixels::frame::{Frame, MAX_SIDE};
use crate::pixels::map::Map;
use crate::runtime::onnx::Tensor;
use crate::stages::regions::Region;

/// The heat map's scale runs from this merit, and all below it, to 1.
const HOTTEST: f32 = 0.4;
/// Its colour starts to show at the first of these, and has its full opacity from the second down.
const FADING: [f32; 2] = [0.88, 0.72];
const FULL_OPACITY: f32 = 0.6;

/// Writes the map's own values as a two-dimensional float32 `.npy` file.
pub fn write_map_npy(path: impl AsRef<Path>, map: &Map) -> Result<()> {
    write_tensor(path, &Tensor::new(&[map.height(), map.width()], map.values())?)
}

/// Writes the map at the given size as a grey PNG, with 0 and less as black and 1 and more as white.
/// Each side must be 1 to 65,535 pixels.
pub fn write_map_png(path: impl AsRef<Path>, map: &Map, width: usize, height: usize) -> Result<()> {
    if !(1..=MAX_SIDE).contains(&width) || !(1..=MAX_SIDE).contains(&height) {
        fail!(Usage, "the size is {width}x{height}; each side must be 1 to {MAX_SIDE} pixels");
    }
    let mut bytes = vec![0; width];
    write_rows(path.as_ref(), [width, height], ColorType::Grayscale, |write| {
        map.for_each_resized_row(width, height, |_, row| {
            to_bytes(Level::chosen(), row, &mut bytes);
            write(&bytes);
        });
    })
}

/// The heat map's fixed scale: blue at a merit of 1, through green and yellow, to red at 0.4 and below.
pub fn heat_color(merit: f32) -> [u8; 3] {
    let heat = ((1.0 - merit) / (1.0 - HOTTEST)).clamp(0.0, 1.0);
    // Turbo's two ends are too dark to see through.
    colorous::TURBO.eval_continuous(0.1 + 0.8 * heat as f64).as_array()
}

/// How much of [`heat_color`] covers the picture, from 0 where it is sound up to 255.
pub(crate) fn heat_opacity(merit: f32) -> u8 {
    (255.0 * FULL_OPACITY * ((FADING[0] - merit) / (FADING[0] - FADING[1])).clamp(0.0, 1.0)).round() as u8
}

/// Writes a grey copy of the query, in colour where either map shows a fault, with the regions outlined
/// in white. The colour is that of the merit, which is the lower of the two maps.
pub fn write_heatmap(path: impl AsRef<Path>, assessment: &Assessment, query: Frame) -> Result<()> {
    let size = [query.width(), query.height()];
    write_rows(path.as_ref(), size, ColorType::Rgb, |write| heatmap_rows(assessment, query, write))
}

/// The picture that [`write_heatmap`] writes, as rows of red, green and blue at the size of `query`.
pub fn heatmap(assessment: &Assessment, query: Frame) -> Vec<u8> {
    let mut pixels = Vec::with_capacity(3 * query.width() * query.height());
    heatmap_rows(assessment, query, &mut |row| pixels.extend_from_slice(row));
    pixels
}

fn heatmap_rows(assessment: &Assessment, query: Frame, write: &mut dyn FnMut(&[u8])) {
    let merits: [f32; 256] = std::array::from_fn(|byte| byte as f32 / 255.0);
    let tints = merits.map(|merit| Tint::new(heat_color(merit), heat_opacity(merit)));
    let (width, height) = (query.width(), query.height());
    // The line stays visible when a large image is shown small.
    let line = (width.min(height) / 250).max(1);
    let regions = assessment.regions().iter().filter(|region| region.x + region.width <= width);
    let (mut source, mut shades, mut pixels) = (vec![[0; 4]; width], vec![0; width], vec![[0; 3]; width]);
    assessment.merit_map().for_each_resized_row(width, height, |y, row| {
        query.read_row(Level::chosen(), y, &mut source);
        to_bytes(Level::chosen(), row, &mut shades);
        blend(Level::chosen(), &mut source, &shades, &tints, &mut pixels);
        regions.clone().for_each(|region| outline(&mut pixels, y, region, line));
        write(pixels.as_flattened());
    });
}

/// Draws row `y` of a line just inside the box.
fn outline(row: &mut [[u8; 3]], y: usize, region: &Region, line: usize) {
    let Some(y) = y.checked_sub(region.y).filter(|&y| y < region.height) else { return };
    let inside = &mut row[region.x..][..region.width];
    let side = if y.min(region.height - 1 - y) < line { region.width } else { line.min(region.width) };
    inside[..side].fill([255; 3]);
    inside[region.width - side..].fill([255; 3]);
}
