//! What a scorer finds.

use std::borrow::Cow;

use super::findings::Findings;
use super::search::Overlap;
use crate::error::{Result, fail};
use crate::pixels::map::Map;
use crate::stages::merit::{loss_weight, merit};
use crate::stages::partial::Partial;
use crate::stages::pose::PoseVerdict;
use crate::stages::regions::{Maps, QueryMap, QueryMaps, Region};

/// Whether a query could be judged against its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The two images show the same scene.
    Ok,
    /// They do not, or too little of it. There are still maps and a score, but do not trust them.
    NoOverlap,
}

impl Status {
    /// `ok` or `no_overlap`.
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::NoOverlap => "no_overlap",
        }
    }
}

/// The result for one query. Every number in it is finite.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub(crate) overlap: Overlap,
    pub(crate) map: Map,
    pub(crate) fidelity_map: Option<Map>,
    pub(crate) pose: Option<PoseVerdict>,
    pub(crate) uncertainty: Option<f32>,
    pub(crate) partial: Partial,
    pub(crate) findings: Findings,
}

impl Assessment {
    pub(crate) fn new(overlap: Overlap, map: Map, partial: Partial, findings: Findings) -> Assessment {
        Assessment { overlap, map, fidelity_map: None, pose: None, uncertainty: None, partial, findings }
    }

    fn over_query<'a>(&self, map: &'a Map) -> QueryMap<'a> {
        QueryMap::new(map, self.findings.ignore.as_ref(), self.findings.size)
    }

    /// The mean of the map, clamped to [0, 1]: how close the query's content is to the photo that
    /// would have been taken from its pose. Ignored pixels are left out.
    pub fn score(&self) -> f32 {
        self.over_query(&self.map).mean().clamp(0.0, 1.0)
    }

    /// How far the [score](Self::score) and the [fidelity](Self::fidelity) may be from the true ones: each lies within
    /// this distance about four times in five.
    /// It is known for priqa's own networks only, so not for a checkpoint or a query that brings its own partial map.
    pub fn uncertainty(&self) -> Option<f32> {
        self.uncertainty
    }

    /// How far the query's content lies from where its [camera](crate::Query::camera) allows: the median, in its pixels.
    /// It needs the pixel stage, references with cameras, and enough matches with them.
    pub fn pose_error(&self) -> Option<f32> {
        self.pose.map(|pose| pose.error)
    }

    /// Whether the [pose error](Self::pose_error) is more than the cameras' own inexactness explains.
    pub fn wrong_pose(&self) -> Option<bool> {
        self.pose.map(|pose| pose.wrong)
    }

    /// The mean of the [fidelity map](Self::fidelity_map): an estimate of the query's SSIM against the photo that would
    /// have been taken from its pose. Ignored pixels are left out.
    pub fn fidelity(&self) -> Option<f32> {
        self.fidelity_map.as_ref().map(|map| self.over_query(map).mean().clamp(0.0, 1.0))
    }

    /// An estimate of SSIM against that photo for each part of the query, from 0 to 1. It shows blur, floaters and haze,
    /// and with cameras, parts that are in the wrong place.
    /// There is none from a [fast](crate::EngineBuilder::fast) engine or a checkpoint,
    /// nor for a query that brings its own partial map.
    pub fn fidelity_map(&self) -> Option<&Map> {
        self.fidelity_map.as_ref()
    }

    /// The lower of the [score](Self::score) and the [fidelity](Self::fidelity). Gates, ranks and exports go by it.
    pub fn merit(&self) -> f32 {
        merit(self.score(), self.fidelity())
    }

    /// The lower of the two maps in each cell.
    pub(crate) fn merit_map(&self) -> Cow<'_, Map> {
        Maps { quality: &self.map, fidelity: self.fidelity_map() }.merit()
    }

    /// What masks and weights are cut from: the merit map, or zeros where the query as a whole cannot be judged.
    pub(crate) fn trust_map(&self) -> Cow<'_, Map> {
        if self.status() == Status::NoOverlap || self.wrong_pose() == Some(true) {
            return Cow::Owned(Map::new(1, vec![0.0]));
        }
        self.merit_map()
    }

    /// Whether the query and the reference show the same scene.
    pub fn status(&self) -> Status {
        if self.overlap.share.is_some() { Status::Ok } else { Status::NoOverlap }
    }

    /// The share of the query that was clearly found in any reference, or that cameras put in its view; 0 under [`Status::NoOverlap`]. With depth or a
    /// checkpoint, it is the mean of the [mask](Self::mask).
    pub fn overlap(&self) -> f32 {
        self.overlap.share.unwrap_or(0.0)
    }

    /// The position, among the prepared references, of the one that overlaps most.
    pub fn reference(&self) -> usize {
        self.overlap.reference
    }

    /// Whether the query's cameras and depth put most of it elsewhere in that reference than the features
    /// do. The unit or the axes are then likely wrong, or the query does not show its camera's view.
    pub fn geometry_disagrees(&self) -> bool {
        self.overlap.geometry_disagrees
    }

    /// The quality of each part of the query, at the network's own size and not clamped:
    /// near 1 where it is right, and lower where it is wrong.
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// The quality where it was measured against the reference directly, and 0 elsewhere.
    pub fn partial(&self) -> &Map {
        &self.partial.map
    }

    /// 1 where [`Self::partial`] holds a measurement, and 0 where it does not.
    pub fn mask(&self) -> &Map {
        &self.partial.mask
    }

    /// The query's width and height.
    pub fn size(&self) -> (usize, usize) {
        self.findings.size.into()
    }

    /// A weight for each pixel of the query in a training loss: `clamp((merit - 0.6) / 0.2, 0, 1)`, where the merit is
    /// the lower of the two maps. It is 0 where ignored, and everywhere without overlap or with a wrong pose.
    pub fn weights(&self) -> Map {
        let [width, height] = self.findings.size;
        let mut weights = Vec::with_capacity(width * height);
        self.trust_map()
            .for_each_resized_row(width, height, |_, row| weights.extend(row.iter().copied().map(loss_weight)));
        if let Some(ignore) = &self.findings.ignore {
            ignore.clear(&mut weights, width);
        }
        Map::new(width, weights)
    }

    /// Up to eight boxes around what is wrong, from the lowest merit up. A clean image has none.
    pub fn regions(&self) -> &[Region] {
        &self.findings.regions
    }

    /// Scores a box of the caller's, cut to the query. It is an error if nothing of it is left.
    pub fn roi(&self, x: usize, y: usize, width: usize, height: usize) -> Result<Region> {
        let [columns, rows] = self.findings.size;
        let (right, bottom) = (x.saturating_add(width).min(columns), y.saturating_add(height).min(rows));
        if x >= right || y >= bottom {
            fail!(Input, "the box {x},{y},{width},{height} covers none of the image, which is {columns}x{rows}");
        }
        let maps = Maps { quality: &self.map, fidelity: self.fidelity_map() };
        Ok(QueryMaps::new(maps, self.findings.ignore.as_ref(), self.findings.size).scored(&[[x, y, right, bottom]])[0])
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
