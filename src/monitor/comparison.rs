//! A frame against a look, cell by cell. Light and weather replace a cell's detail, but a fault of the lens removes it,
//! so the two are counted apart. No measure depends on how the network is calibrated.

use super::cell::{Cell, NOISE_ENERGY, noise_of};
use super::look::{BLACK, CELL, CELLS, Look, quantile};
use super::shift::{Match, Motion, TILES};
use crate::stages::backbone::INPUT_SIDE;

/// A cell weighs by its detail, and fully from the look's [`CRISP_QUANTILE`] on, kept within [`CRISP`]. Clouds and
/// shading weigh little.
const CRISP: [f32; 2] = [6.0, 60.0];
const CRISP_QUANTILE: f32 = 0.7;
/// Shares are of all cells' weight, but of no less than this for each cell. Before a plain wall, one person would
/// otherwise change everything.
const LEAST_WEIGHT: f32 = 0.3;
/// A cell has changed if SSIM's structure term, `2 cov(a, b) / (var(a) + var(b))`, is below this.
const ALIKE: f32 = 0.5;
/// It is untouched if that term is above this, and its logarithmic gain is within [`EVEN_LIGHT`] of the others'.
const SAME: f32 = 0.85;
const EVEN_LIGHT: f32 = 0.05;
/// It is softened if it keeps less than this share of its detail.
const SOFTENED: f32 = 0.45;
/// Below this correlation nothing of it is left, and above the second it is there, however faint.
const UNRELATED: f32 = 0.3;
const RELATED: f32 = 0.75;
/// Fog leaves a cell this share of its contrast at least, and its detail this share of that.
const THICKEST_FOG: f32 = 0.2;
const SHARP_IN_FOG: f32 = 0.85;
/// A shadow leaves less than this share of the light.
const SHADOW: f32 = 0.7;
/// The most detail that noise gives a cell, over the picture's estimate of it.
const NOISE_SPREAD: f32 = 2.0;
/// A plain cell is hidden if its logarithmic gain is this far from that of the untouched ones.
const HIDDEN_GAIN: f32 = 0.35;
/// A change is local if this share of the rest is untouched, and more of the scene than a caption takes.
const UNTOUCHED_OF_REST: f32 = 0.33;
const LEAST_UNTOUCHED: f32 = 0.13;
const GOOD_PART: f32 = 0.25;
const HARDLY_ANY: f32 = 0.06;
/// Two pictures show the same view if their outlines agree this well.
pub const SAME_VIEW: f32 = 0.13;

/// Shares are weighted by the look's detail.
#[derive(Debug)]
pub struct Comparison {
    pub shift: Option<f32>,
    pub light: f32,
    pub focus: f32,
    /// The correlation of the cells' brightness with the look's.
    pub layout: f32,
    /// Each cell's share of the scene if it has changed, and otherwise 0.
    pub changed: Vec<f32>,
    /// Likewise, if it has lost its detail.
    pub softened: Vec<f32>,
    /// The share of the scene that has gained detail instead.
    pub sharpened: f32,
    /// The correlation of the outlines, with no move allowed for.
    pub agreement: f32,
    /// The share of the scene of which nothing is left, that which is still there, and that which is exactly as it was.
    pub gone: f32,
    pub present: f32,
    pub untouched: f32,
    /// The share of the picture's area that is plain, and has changed or has another brightness than it should.
    pub hidden: f32,
    /// The share of what has changed that shows detail of its own.
    pub new_detail: f32,
}

/// Frames that are smaller than the reference, and not well above the thumbnail's size, make softer
/// thumbnails than it does. That is no blur, so their detail is measured at a coarser scale.
fn halvings(looks: [&Look; 2]) -> usize {
    let [frame, reference] = looks.map(|look| look.thumbnail.size[0].min(look.thumbnail.size[1]));
    (0..2).find(|halvings| frame >= reference || 3 * frame >= 4 * (INPUT_SIDE >> halvings)).unwrap_or(2)
}

fn correlation(pairs: impl Iterator<Item = [f32; 2]> + Clone) -> f32 {
    let count = pairs.clone().count() as f32;
    let [mean_a, mean_b] = [0, 1].map(|i| pairs.clone().map(|pair| pair[i]).sum::<f32>() / count);
    let centred = pairs.map(|[a, b]| [a - mean_a, b - mean_b]);
    let [aa, ab, bb] =
        [(0, 0), (0, 1), (1, 1)].map(|(i, j)| centred.clone().map(|pair| pair[i] * pair[j]).sum::<f32>());
    if aa * bb > 0.0 { ab / (aa * bb).sqrt() } else { 0.0 }
}

/// The frame's brightness over the look's, where the look is not dark.
fn light(pairs: &[[Cell; 2]]) -> f32 {
    let lit = quantile(pairs.iter().map(|[_, look]| look.mean), 0.3).unwrap_or(0.0);
    let pairs = pairs.iter().filter(|[_, look]| look.mean >= lit);
    quantile(pairs.map(|[frame, look]| (frame.mean + 0.5) / (look.mean + 0.5)), 0.6).unwrap_or(1.0)
}

/// The frame's detail over the look's, each relative to its own contrast, in the look's most detailed cells.
/// An upper quantile: blur lowers the detail of every cell, a passer-by of only a few.
fn focus(pairs: &[[Cell; 2]], noise: [f32; 2]) -> f32 {
    let rich = quantile(pairs.iter().map(|[_, look]| look.fine), 0.65).unwrap_or(0.0);
    let ratios = pairs.iter().filter(|[_, look]| look.fine >= rich).map(|pair| {
        let [frame, look] = [0, 1].map(|i| ((pair[i].fine - noise[i]).max(0.0) + 0.01) / (pair[i].coarse + 0.1));
        (frame / look).sqrt()
    });
    quantile(ratios, 0.6).unwrap_or(1.0)
}

/// What has become of one cell.
struct CellChange {
    weight: f32,
    /// The logarithm of the frame's brightness over the look's.
    gain: f32,
    structure: f32,
    correlation: f32,
    softened: bool,
    sharpened: bool,
    /// The weight that the frame's own detail would give it.
    own_weight: f32,
}

impl CellChange {
    fn new([frame, look]: &[Cell; 2], light: f32, noise: [f32; 2], crisp: f32) -> CellChange {
        // A shadow lowers a cell's contrast as much as its brightness. Fog and glare brighten it without raising any.
        let gain = (frame.mean + BLACK) / (look.mean + BLACK);
        let expected = gain.min(light.max(1.0));
        let added_noise = (noise[0] - light * light * noise[1]).max(0.0);
        let (shared, allowance) = (frame.shared_energy(look), 0.5 + NOISE_ENERGY * added_noise);
        let correlation = shared / (frame.energy * look.energy + 0.1).sqrt();
        let detail = ((frame.fine - added_noise).max(0.0) / (look.fine + 0.1)).sqrt() / expected;
        let contrast = (frame.energy / (look.energy + 0.1)).sqrt() / expected;
        let in_fog = correlation > RELATED && contrast > THICKEST_FOG && detail > SHARP_IN_FOG * contrast;
        let in_shadow = gain < SHADOW * light && correlation > ALIKE && contrast > THICKEST_FOG;
        // Under a dark cover, the noise alone can be as much as the light lets one expect.
        let is_only_noise = correlation < UNRELATED && frame.fine < NOISE_SPREAD * noise[0] && look.fine > frame.fine;
        let above_noise = |fine: f32, noise: f32| (fine - 1.25 * noise.min(CRISP[1])) / crisp;
        CellChange {
            weight: above_noise(look.fine, noise[1]).clamp(0.0, 1.0),
            gain: gain.ln(),
            structure: (2.0 * expected * shared + allowance)
                / (frame.energy + expected.powi(2) * look.energy + allowance),
            correlation,
            softened: (detail < SOFTENED && !in_fog && !in_shadow) || is_only_noise,
            sharpened: detail > 1.0 / SOFTENED && correlation < ALIKE,
            own_weight: above_noise(frame.fine, noise[0]).clamp(0.0, 1.0),
        }
    }

    fn is_crisp(&self) -> bool {
        self.own_weight > 0.5
    }
}

impl Comparison {
    /// `kept` tells which cells are not ignored. Only those are in [`Self::changed`] and [`Self::softened`].
    pub fn new(frame: &Look, look: &Look, matches: &[Match], kept: &[bool]) -> Comparison {
        let tile_counts = |tile: usize| {
            let corner = tile / TILES * 2 * CELLS + tile % TILES * 2;
            [0, 1, CELLS, CELLS + 1].iter().filter(|&step| kept[corner + step]).count() > 2
        };
        let (motion, halvings) = (Motion::new(frame, look, matches, tile_counts), halvings([frame, look]));
        let pair = |index: usize| {
            let (x, y) = (index % CELLS, index / CELLS);
            let (corner, [dx, dy]) = ([x, y].map(|along| (along * CELL) as f32), motion.tiles[y / 2 * TILES + x / 2]);
            let there = Cell::at(&look.thumbnail.luma, [corner[0] + dx, corner[1] + dy], halvings);
            [Cell::at(&frame.thumbnail.luma, corner, halvings), there]
        };
        let pairs: Vec<[Cell; 2]> = (0..CELLS * CELLS).filter(|&index| kept[index]).map(pair).collect();
        let (light, noise) = (light(&pairs), [0, 1].map(|i| noise_of(pairs.iter().map(|pair| &pair[i]))));
        let crisp = quantile(pairs.iter().map(|[_, look]| look.fine - noise[1]), CRISP_QUANTILE).unwrap_or(0.0);
        let fates: Vec<CellChange> =
            pairs.iter().map(|pair| CellChange::new(pair, light, noise, crisp.clamp(CRISP[0], CRISP[1]))).collect();

        let count = fates.len().max(1) as f32;
        let total = fates.iter().map(|fate| fate.weight).sum::<f32>().max(LEAST_WEIGHT * count);
        let shares = |is_so: &dyn Fn(&CellChange) -> bool| -> Vec<f32> {
            fates.iter().map(|fate| if is_so(fate) { fate.weight / total } else { 0.0 }).collect()
        };
        let share = |is_so: &dyn Fn(&CellChange) -> bool| shares(is_so).iter().sum::<f32>();
        let has_changed = |fate: &CellChange| fate.structure < ALIKE;
        let same = fates.iter().filter(|fate| fate.structure > SAME && fate.weight > 0.5);
        let usual_gain = quantile(same.map(|fate| fate.gain), 0.5).unwrap_or(0.0);
        let is_hidden = |fate: &&CellChange| {
            !fate.is_crisp() && (has_changed(fate) || (fate.gain - usual_gain).abs() > HIDDEN_GAIN)
        };
        Comparison {
            shift: motion.shift,
            light,
            focus: focus(&pairs, noise),
            layout: correlation(pairs.iter().map(|[frame, look]| [frame.mean, look.mean])),
            changed: shares(&has_changed),
            softened: shares(&|fate| fate.softened),
            sharpened: fates.iter().filter(|fate| fate.sharpened).map(|fate| fate.own_weight).sum::<f32>() / total,
            agreement: frame.agreement(look),
            gone: share(&|fate| fate.correlation < UNRELATED),
            present: share(&|fate| fate.correlation > RELATED),
            untouched: share(&|fate| fate.structure > SAME && (fate.gain - usual_gain).abs() < EVEN_LIGHT),
            hidden: fates.iter().filter(is_hidden).count() as f32 / count,
            new_detail: share(&|fate| has_changed(fate) && fate.is_crisp()) / share(&has_changed).max(0.01),
        }
    }

    pub fn changed_share(&self) -> f32 {
        self.changed.iter().sum::<f32>().min(1.0)
    }

    pub fn softened_share(&self) -> f32 {
        self.softened.iter().sum()
    }

    /// Whether the outlines are in place and there is detail everywhere, but light and dark lie quite differently, as
    /// under floodlights.
    pub fn is_relit(&self) -> bool {
        self.agreement > SAME_VIEW && self.layout < ALIKE && self.untouched < HARDLY_ANY && self.new_detail > ALIKE
    }

    /// Whether the view is in place, and most of it has other detail than it had, but no less.
    pub fn is_another_season(&self) -> bool {
        self.shift.is_some() && self.changed_share() > ALIKE && self.new_detail > ALIKE && !self.is_local()
    }

    /// Whether a good part of the scene is there, and what has changed shows nothing. Night brings lamps instead.
    pub fn is_partly_blank(&self) -> bool {
        self.present > GOOD_PART && self.new_detail < GOOD_PART
    }

    /// Whether what has not changed is exactly as it was. Something in the way leaves the rest alone, and weather
    /// does not.
    pub fn is_local(&self) -> bool {
        self.untouched > LEAST_UNTOUCHED.max(UNTOUCHED_OF_REST * (1.0 - self.changed_share()))
    }
}
