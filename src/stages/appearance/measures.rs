//! The colour and the fine detail of each cell, from a few rows of the frame itself. The
//! backbone's input is too small to show fine blur, and reading every row would take too long.

use priqa_kernels::detail::{LUMA_UNIT, add_luma, channel_sums, curvature};
use priqa_kernels::simd::Level;

use crate::pixels::frame::Frame;
use crate::runtime::model::dinov2::GRID;

/// Grid in a cell's height at which detail is measured, each from three rows.
const BANDS: usize = 3;
/// The most rows of the frame that are averaged into one of a shrunk copy.
const MOST_ROWS: usize = 3;

/// The measures of every cell, a row of cells after another.
pub struct CellMeasures {
    /// Mean red, green and blue, from 0 to 255.
    pub colours: Vec<[f32; 3]>,
    /// The mean size of luma's second differences, in grey levels.
    pub detail: Vec<f32>,
}

/// The pixels of column `cell`, of which there is always at least one.
fn span(cell: usize, len: usize) -> std::ops::Range<usize> {
    let start = cell * len / GRID;
    start..((cell + 1) * len / GRID).max(start + 1)
}

impl CellMeasures {
    /// Measures `frame` as if it were shrunk `scale` times, which must leave it a pixel each way.
    pub fn new(frame: Frame, scale: usize) -> CellMeasures {
        let (level, width, height) = (Level::chosen(), frame.width() / scale, frame.height() / scale);
        let averaged = scale.min(MOST_ROWS);
        let mut measures = CellMeasures { colours: vec![[0.0; 3]; GRID * GRID], detail: vec![0.0; GRID * GRID] };
        let (mut pixels, mut rows) = (vec![[0; 4]; frame.width()], [(); 3].map(|()| vec![0; frame.width()]));
        for band in 0..GRID * BANDS {
            let (first_cell, middle) = (band / BANDS * GRID, (2 * band + 1) * height / (2 * GRID * BANDS));
            for (index, row) in rows.iter_mut().enumerate() {
                let y = (middle + index).saturating_sub(1).min(height - 1);
                row.fill(0);
                for part in 0..averaged {
                    frame.read_row(level, y * scale + (2 * part + 1) * scale / (2 * averaged), &mut pixels);
                    add_luma(level, &pixels, row);
                }
                if scale > 1 {
                    (0..width).for_each(|x| row[x] = row[x * scale..][..scale].iter().sum());
                }
                // Colour is read from the middle row alone.
                if index != 1 {
                    continue;
                }
                for (cell, colour) in measures.colours[first_cell..][..GRID].iter_mut().enumerate() {
                    let part = &pixels[span(cell, frame.width())];
                    for (mean, sum) in colour.iter_mut().zip(channel_sums(level, part)) {
                        *mean += sum as f32 / (BANDS * part.len()) as f32;
                    }
                }
            }
            for (cell, detail) in measures.detail[first_cell..][..GRID].iter_mut().enumerate() {
                let span = span(cell, width);
                let wider = span.start.saturating_sub(1)..(span.end + 1).min(width);
                let sum = curvature(level, rows.each_ref().map(|row| &row[wider.clone()]));
                *detail += sum as f32 / (BANDS * span.len() * LUMA_UNIT * averaged * scale) as f32;
            }
        }
        measures
    }
}
