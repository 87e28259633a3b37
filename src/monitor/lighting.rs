//! Tells night, day and infrared from faults, where no look shows the scene in that light.

use super::cell::{Cell, noise_of};
use super::comparison::{Comparison, SAME_VIEW};
use super::look::{BLACK, CELL, CELLS, Look, quantile};

/// The light is another if this share of the cells is darker, or brighter, by this logarithmic gain.
const NEARLY_ALL: f32 = 0.8;
const OTHER_GAIN: f32 = 0.5;
/// Below this [`Thumbnail::colour`](crate::engine::embedding::Thumbnail) a picture is monochrome.
const MONOCHROME: f32 = 0.065;
/// A picture is of the night if the median cell is darker than this, in grey levels.
const NIGHT: f32 = 50.0;
/// The rows of cells in which cameras draw no clock and no caption. A covered lens leaves those sharp.
const MIDDLE: std::ops::Range<usize> = 2..CELLS - 3;
/// A scene is in view if this share of those cells has this much [`Cell::fine`] above the noise.
const LEAST_DETAILED: f32 = 0.12;
const DETAILED: f32 = 40.0;
/// It is in focus if it has this share of the reference's sharpness.
const IN_FOCUS: f32 = 0.6;

pub fn differs(frame: &Look, look: &Look) -> bool {
    let [low, high] = [1.0 - NEARLY_ALL, NEARLY_ALL].map(|share| quantile(frame.gains(look), share).unwrap_or(0.0));
    let colours = [frame, look].map(|look| look.thumbnail.colour);
    let [paler, richer] = [colours[0].min(colours[1]), colours[0].max(colours[1])];
    high < -OTHER_GAIN || low > OTHER_GAIN || (paler < MONOCHROME && richer > 2.0 * paler.max(MONOCHROME / 2.0))
}

fn is_night(look: &Look) -> bool {
    quantile(look.shades.iter().copied(), 0.5).is_some_and(|shade| shade.exp() - BLACK < NIGHT)
}

/// Fine detail over coarser detail, in the cells that have any. There is none if too few do.
fn sharpness(look: &Look) -> Option<f32> {
    let corners = MIDDLE.flat_map(|y| (0..CELLS).map(move |x| [x, y].map(|along| (along * CELL) as f32)));
    let cells: Vec<Cell> = corners.map(|corner| Cell::at(&look.thumbnail.luma, corner, 0)).collect();
    let noise = noise_of(cells.iter());
    let detailed = cells.iter().filter(|cell| cell.fine > DETAILED + 2.5 * noise);
    let enough = detailed.clone().count() as f32 >= LEAST_DETAILED * cells.len() as f32;
    quantile(detailed.map(|cell| ((cell.fine - noise) / (cell.energy + 0.1)).sqrt()), 0.5).filter(|_| enough)
}

/// Whether `frame` may be the scene of `look` in another light: it is in view, and as sharp as `reference`.
pub fn explains(frame: &Look, look: &Look, comparison: &Comparison, reference: &Look) -> bool {
    // By night lamps take the place of edges, so the two need have nothing in common.
    let is_same_view =
        || comparison.shift.is_some() || comparison.agreement > SAME_VIEW || is_night(frame) != is_night(look);
    (comparison.is_relit() || (differs(frame, look) && is_same_view()))
        && sharpness(frame).is_some_and(|own| sharpness(reference).is_none_or(|wanted| own > IN_FOCUS * wanted))
}
