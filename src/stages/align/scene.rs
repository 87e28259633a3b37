//! Whether two images show one scene. Damage lowers the cosines of a render's features, but leaves its colours; and
//! plain backgrounds match between any scenes, so cells count by their contrast.

use priqa_kernels::pixels::Pixel;

use super::cells::{CELLS, Plane, SIDE};

pub const SCENE_CUES: usize = 4;
/// A logistic regression on [`scene_cues`], from `python -m overlap`.
const WEIGHTS: [f32; SCENE_CUES] = [18.9, 0.38, 9.0, -3.4];
const BIAS: f32 = -13.4;
/// Hardly any render, however ruined, has a lower logit against all of its references. `python -m fidelity` prints the shares.
pub const PLAINLY_ANOTHER: f32 = -2.0;

/// Bins along each of red, green and blue.
const BINS: usize = 16;
/// A pixel this dark is likely a background or a hole, and hardly counts as a colour.
const BLACK: u8 = 16;
/// The standard deviation, in grey levels, at which a cell counts half.
const HALF_CONTRAST: f32 = 3.0;
const FAINT_WEIGHT: f32 = 1e-3;
const STRONGEST: usize = 16;

#[derive(Clone)]
pub struct Looks {
    /// For each cell, from near 0 where it is flat towards 1.
    contrast: Plane,
    /// The root of each bin's share of the pixels.
    colours: Vec<f32>,
}

impl Looks {
    /// `pixels` are a square whose side is a multiple of `2 * SIDE`. Every other row and column is read.
    pub fn new(pixels: &[Pixel]) -> Looks {
        let side = pixels.len().isqrt();
        let (cell_side, mut colours, mut moments) = (side / SIDE, vec![0.0; BINS.pow(3)], [[0.0f32; 2]; CELLS]);
        for (y, row) in pixels.chunks_exact(side).enumerate().step_by(2) {
            for (part, [sum, squares]) in row.chunks_exact(cell_side).zip(&mut moments[y / cell_side * SIDE..]) {
                for &[r, g, b, _] in part.iter().step_by(2) {
                    let bin = [r, g, b].iter().fold(0, |bin, &channel| bin * BINS + channel as usize * BINS / 256);
                    colours[bin] += if r.max(g).max(b) > BLACK { 1.0 } else { FAINT_WEIGHT };
                    let grey = (r as f32 + g as f32 + b as f32) / 3.0;
                    (*sum, *squares) = (*sum + grey, *squares + grey * grey);
                }
            }
        }
        let (total, samples) = (colours.iter().sum::<f32>(), (cell_side / 2).pow(2) as f32);
        colours.iter_mut().for_each(|count| *count = (*count / total).sqrt());
        let contrast = moments.map(|[sum, squares]| {
            let deviation = (squares / samples - (sum / samples).powi(2)).max(0.0).sqrt();
            deviation / (deviation + HALF_CONTRAST) + FAINT_WEIGHT
        });
        Looks { contrast, colours }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// From each query cell's `best` cosine: their mean by contrast; the mean of the strongest of cells that are not flat;
/// the Bhattacharyya coefficient of the colours; and the reference's mean contrast.
pub fn scene_cues(best: &Plane, query: &Looks, reference: &Looks) -> [f32; SCENE_CUES] {
    let mut textured: Plane = std::array::from_fn(|cell| if query.contrast[cell] > 0.4 { best[cell] } else { 0.0 });
    textured.select_nth_unstable_by(STRONGEST, |a, b| b.total_cmp(a));
    let mean = dot(best, &query.contrast) / query.contrast.iter().sum::<f32>();
    [
        mean,
        // An image with hardly any texture has no strongest cells.
        mean.max(textured[..STRONGEST].iter().sum::<f32>() / STRONGEST as f32),
        dot(&query.colours, &reference.colours),
        reference.contrast.iter().sum::<f32>() / CELLS as f32,
    ]
}

/// Above 0 for one scene.
pub fn scene_logit(cues: [f32; SCENE_CUES]) -> f32 {
    dot(&cues, &WEIGHTS) + BIAS
}
