//! What an assessment says beside its maps: regions, sharpness and colour.

use priqa_kernels::pixels::Pixel;

use super::Assessment;
use super::references::Prepared;
use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::stages::align::{Alignment, CELLS, SIDE};
use crate::stages::appearance::{Appearance, Pair};
use crate::stages::regions::{Region, Surface};

/// With fewer overlapping cells than this, the images are compared place by place instead.
const LEAST_OVERLAP: f32 = 16.0;

/// An image's luma at the backbone's size, which is empty without a backbone, and its own size.
#[derive(Clone, Default)]
pub(crate) struct Thumbnail {
    pub luma: std::sync::Arc<[u8]>,
    pub size: [usize; 2],
}

/// What a reference keeps for the findings.
#[derive(Default)]
pub(super) struct Likeness {
    appearance: Appearance,
    thumbnail: Thumbnail,
}

#[derive(Clone)]
pub(crate) struct Findings {
    pub query: Thumbnail,
    pub reference: Thumbnail,
    /// For each cell that overlaps: its centre in the query and in the reference, from 0 to 1.
    pub matches: Vec<[[f32; 2]; 2]>,
    pub ignore: Option<IgnoreMask>,
    /// The share that counts of each of the map's cells, unless all do.
    kept: Option<Map>,
    regions: Vec<Region>,
    sharpness: f32,
    color_shift: f32,
}

impl Thumbnail {
    fn new(frame: Frame, pixels: &[Pixel]) -> Thumbnail {
        let luma =
            |word: u32| ((77 * (word & 255) + 150 * (word >> 8 & 255) + 29 * (word >> 16 & 255) + 128) >> 8) as u8;
        let luma = pixels.iter().map(|&pixel| luma(u32::from_le_bytes(pixel))).collect();
        Thumbnail { luma, size: [frame.width(), frame.height()] }
    }
}

impl Likeness {
    pub fn new(frame: Frame, pixels: &[Pixel]) -> Likeness {
        Likeness { appearance: Appearance::new(frame), thumbnail: Thumbnail::new(frame, pixels) }
    }
}

impl Findings {
    /// `alignment` is absent where the two images do not overlap.
    pub(super) fn new(
        frame: Frame,
        ignore: Option<&IgnoreMask>,
        [query, reference]: [&Prepared; 2],
        alignment: Option<&Alignment>,
        map: &Map,
    ) -> Findings {
        let counted = ignore.map(|mask| mask.kept(SIDE, SIDE));
        let counts = |cell: usize| counted.as_ref().map_or(1.0, |kept| kept.values()[cell]);
        let (mut pairs, mut matches) = (vec![], vec![]);
        for (cell, (place, &overlap)) in
            alignment.iter().flat_map(|found| found.grid.iter().zip(&found.mask)).enumerate()
        {
            if overlap * counts(cell) > 0.0 {
                let there = place.map(|along| (along + 1.0) / 2.0);
                let [x, y] = there.map(|along| ((along * SIDE as f32) as usize).min(SIDE - 1));
                pairs.push(Pair { query: cell, reference: y * SIDE + x, weight: overlap * counts(cell) });
                matches.push([[cell % SIDE, cell / SIDE].map(|index| (index as f32 + 0.5) / SIDE as f32), there]);
            }
        }
        if pairs.iter().map(|pair| pair.weight).sum::<f32>() < LEAST_OVERLAP {
            pairs = (0..CELLS).map(|cell| Pair { query: cell, reference: cell, weight: counts(cell) }).collect();
        }
        let (sharpness, color_shift) = reference.likeness.appearance.compare(frame, &pairs);
        let (query, kept) =
            (Thumbnail::new(frame, &query.pixels), ignore.map(|mask| mask.kept(map.width(), map.height())));
        let regions = Surface { map, kept: kept.as_ref(), size: query.size }.regions();
        let reference = reference.likeness.thumbnail.clone();
        Findings { query, reference, matches, ignore: ignore.cloned(), kept, regions, sharpness, color_shift }
    }

    /// The mean of what counts of `map`.
    pub(super) fn mean(&self, map: &Map) -> f32 {
        let Some(kept) = &self.kept else { return map.mean() };
        let cells = map.values().iter().zip(kept.values()).map(|(&value, &share)| (value as f64, share as f64));
        let (sum, total) = cells.fold((0.0, 0.0), |(sum, total), (value, share)| (sum + value * share, total + share));
        (sum / total) as f32
    }
}

impl std::fmt::Debug for Findings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Findings({:?}, sharpness {}, color_shift {})", self.regions, self.sharpness, self.color_shift)
    }
}

impl Assessment {
    /// Up to eight boxes around what is wrong, worst first. A clean image has none.
    pub fn regions(&self) -> &[Region] {
        &self.findings.regions
    }

    /// Scores a box of the caller's, cut to the query. It is an error if nothing of it is left.
    pub fn roi(&self, x: usize, y: usize, width: usize, height: usize) -> Result<Region> {
        let size @ [columns, rows] = self.findings.query.size;
        let (right, bottom) = (x.saturating_add(width).min(columns), y.saturating_add(height).min(rows));
        if x >= right || y >= bottom {
            fail!(Input, "the box {x},{y},{width},{height} covers none of the image, which is {columns}x{rows}");
        }
        Ok(Surface { map: &self.map, kept: self.findings.kept.as_ref(), size }.pool(&[[x, y, right, bottom]])[0])
    }

    /// The query's fine detail over the reference's, at the resolution of the smaller: 1 if they
    /// are equally sharp, towards 0 with blur, and above 1 with noise or sharpening.
    pub fn sharpness(&self) -> f32 {
        self.findings.sharpness
    }

    /// How far the query's colours are from the reference's: a distance in CIELAB, in which
    /// lightness counts half. It is 0 for a copy, and a plain tint gives 5 or more.
    pub fn color_shift(&self) -> f32 {
        self.findings.color_shift
    }
}
