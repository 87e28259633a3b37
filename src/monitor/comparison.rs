//! A frame's thumbnail against the reference's, cell by cell. The measures allow for the light
//! and for the sensor's noise, and none depends on how the network is calibrated.

use super::shift::{Motion, TILES, quantile};
use crate::engine::findings::Thumbnails;
use crate::pixels::ignore::IgnoreMask;
use crate::stages::backbone::INPUT_SIDE;

const CELL: usize = 16;
const CELLS: usize = INPUT_SIDE / CELL;
/// The variance, in grey levels squared, from which a cell has texture.
const TEXTURED: f32 = 3.0;
/// A cell has changed if SSIM's structure term, `2 cov(a, b) / (var(a) + var(b))`, is below this.
const ALIKE: f32 = 0.5;
/// A cell has been flattened if it keeps less than this share of its variance.
const FLAT: f32 = 0.08;
/// With this share changed, nothing of the scene is left.
const LOST: f32 = 0.85;
/// `changed = changed cells / max(textured cells, LEAST_JUDGED * all cells)`. Before a plain wall, one person
/// would otherwise change everything.
const LEAST_JUDGED: f32 = 0.6;
/// The variance that noise leaves in means of 2x2 and of 4x4 pixels, for each unit of [`Cell::fine`].
const NOISE_IN_HALF: f32 = 1.0 / 20.0;
const NOISE_IN_QUARTER: f32 = 1.0 / 60.0;

pub struct Comparison {
    pub shift: Option<f32>,
    pub light: f32,
    pub focus: f32,
    /// The correlation of the cells' brightness with the reference's.
    pub layout: f32,
    /// The share of the reference's texture that is gone.
    pub flattened: f32,
    pub changed: f32,
    pub changed_cells: Vec<bool>,
    /// The number of cells that `changed` is a share of.
    pub judged: f32,
}

struct Cell {
    mean: f32,
    /// Means of 2x2 pixels.
    half: [f32; 64],
    /// The variance of means of 4x4 pixels.
    coarse: f32,
    /// The mean square of the second differences.
    fine: f32,
}

fn covariance(a: &[f32], b: &[f32]) -> f32 {
    let [mean_a, mean_b] = [a, b].map(|values| values.iter().sum::<f32>() / values.len() as f32);
    a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f32>() / a.len() as f32
}

fn halved<const N: usize>(square: &[f32]) -> [f32; N] {
    let side = N.isqrt();
    std::array::from_fn(|index| {
        let corner = index / side * 4 * side + index % side * 2;
        (square[corner] + square[corner + 1] + square[corner + 2 * side] + square[corner + 2 * side + 1]) / 4.0
    })
}

fn curvature(square: &[f32]) -> f32 {
    let side = square.len().isqrt();
    let mut columns = [0.0; CELL];
    for rows in square.windows(3 * side).step_by(side) {
        for (x, sum) in (side + 1..2 * side - 1).zip(&mut columns) {
            *sum += (rows[x - 1] + rows[x + 1] - 2.0 * rows[x]).powi(2)
                + (rows[x - side] + rows[x + side] - 2.0 * rows[x]).powi(2);
        }
    }
    columns.iter().sum::<f32>() / (side - 2).pow(2) as f32
}

impl Cell {
    /// Detail is measured after `halvings` halvings of the thumbnail.
    fn at(luma: &[u8], corner: [f32; 2], halvings: usize) -> Cell {
        let [x, y] = corner.map(|along| (along.round() as usize).min(INPUT_SIDE - CELL));
        let rows: [[f32; CELL]; CELL] = std::array::from_fn(|row| {
            let row = &luma[(y + row) * INPUT_SIDE + x..][..CELL];
            std::array::from_fn(|x| row[x].into())
        });
        let half: [f32; 64] = halved(rows.as_flattened());
        let quarter: [f32; 16] = halved(&half);
        let fine = curvature([rows.as_flattened(), &half, &quarter][halvings]);
        Cell { mean: quarter.iter().sum::<f32>() / 16.0, half, coarse: covariance(&quarter, &quarter), fine }
    }
}

/// Frames that are smaller than the reference, and not well above the thumbnail's size, make softer
/// thumbnails than it does. That is no blur, so their detail is measured at a coarser scale.
fn halvings(thumbnails: &Thumbnails) -> usize {
    let [frame, reference] = [&thumbnails.query, &thumbnails.reference].map(|image| image.size[0].min(image.size[1]));
    (0..2).find(|halvings| frame >= reference || 3 * frame >= 4 * (INPUT_SIDE >> halvings)).unwrap_or(2)
}

/// The frame's detail over the reference's, each relative to its own contrast, in the reference's most detailed cells.
/// An upper quantile: blur lowers the detail of every cell, a passer-by of only a few.
fn focus(cells: &[&[Cell; 2]], noise: [f32; 2]) -> f32 {
    let rich = quantile(cells.iter().map(|[_, reference]| reference.fine), 0.65).unwrap_or(0.0);
    let ratios = cells.iter().filter(|[_, reference]| reference.fine >= rich).map(|pair| {
        let [frame, reference] = [0, 1].map(|i| ((pair[i].fine - noise[i]).max(0.0) + 0.01) / (pair[i].coarse + 0.1));
        (frame / reference).sqrt()
    });
    quantile(ratios, 0.6).unwrap_or(1.0)
}

impl Comparison {
    pub fn new(thumbnails: &Thumbnails, ignore: Option<&IgnoreMask>) -> Comparison {
        let (motion, halvings) = (Motion::new(thumbnails, ignore), halvings(thumbnails));
        let kept = ignore.map(|mask| mask.kept(CELLS, CELLS));
        let pair = |index: usize| {
            let (x, y) = (index % CELLS, index / CELLS);
            let (corner, [dx, dy]) = ([x, y].map(|along| (along * CELL) as f32), motion.tiles[y / 2 * TILES + x / 2]);
            let reference = Cell::at(&thumbnails.reference.luma, [corner[0] + dx, corner[1] + dy], halvings);
            [Cell::at(&thumbnails.query.luma, corner, halvings), reference]
        };
        let counts = |index: usize| kept.as_ref().is_none_or(|kept| kept.values()[index] > 0.75);
        let all: Vec<Option<[Cell; 2]>> = (0..CELLS * CELLS).map(|index| counts(index).then(|| pair(index))).collect();
        let cells: Vec<&[Cell; 2]> = all.iter().flatten().collect();

        let lit = quantile(cells.iter().map(|[_, reference]| reference.mean), 0.3).unwrap_or(0.0);
        let lights = cells.iter().filter(|[_, reference]| reference.mean >= lit);
        let light =
            quantile(lights.map(|[frame, reference]| (frame.mean + 0.5) / (reference.mean + 0.5)), 0.6).unwrap_or(1.0);
        // The smoothest cells hold little but noise.
        let noise = [0, 1].map(|i| 0.8 * quantile(cells.iter().map(|pair| pair[i].fine), 0.1).unwrap_or(0.0));
        let added_noise = (noise[0] - light * light * noise[1]).max(0.0);

        let (mut judged, mut textured, mut flattened) = (0, 0, 0);
        let has_changed = |pair: &Option<[Cell; 2]>| {
            let Some([frame, reference]) = pair else { return false };
            let expected = light * light * reference.coarse;
            if reference.coarse > TEXTURED {
                textured += 1;
                flattened += usize::from(frame.coarse - NOISE_IN_QUARTER * added_noise < FLAT * expected);
            }
            let energy =
                covariance(&frame.half, &frame.half) + light * light * covariance(&reference.half, &reference.half);
            let allowance = TEXTURED + 2.0 * NOISE_IN_HALF * added_noise;
            judged += usize::from(energy > allowance);
            2.0 * light * covariance(&frame.half, &reference.half) + allowance < ALIKE * (energy + allowance)
        };
        let changed_cells: Vec<bool> = all.iter().map(has_changed).collect();
        let at_least = |count: usize, share: f32| (count as f32).max(share * cells.len() as f32).max(1.0);
        let judged = at_least(judged, LEAST_JUDGED);

        let [frame, reference] = [0, 1].map(|i| cells.iter().map(|pair| pair[i].mean).collect::<Vec<_>>());
        let spreads = (covariance(&frame, &frame) * covariance(&reference, &reference)).sqrt();
        let changed = (changed_cells.iter().filter(|&&changed| changed).count() as f32 / judged).min(1.0);
        Comparison {
            // Smooth shading correlates at any offset, so a shift also needs feature matches or some unchanged cells.
            shift: motion.shift.filter(|_| !thumbnails.matches.is_empty() || changed < LOST),
            light,
            focus: focus(&cells, noise),
            layout: if spreads > 0.0 { covariance(&frame, &reference) / spreads } else { 0.0 },
            flattened: flattened as f32 / at_least(textured, LEAST_JUDGED / 2.0),
            changed,
            changed_cells,
            judged,
        }
    }
}
