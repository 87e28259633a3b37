//! An assessment as bytes, so that Python can pickle it. This is no part of the stable API.
//!
//! The bytes are a protocol buffer and its CRC-32. A field keeps its tag for ever and a new one is optional, so that
//! earlier snapshots keep opening. Tag 14 is retired.

use prost::Message;

use crate::engine::assessment::Assessment;
use crate::engine::embedding::Thumbnail;
use crate::engine::findings::{Findings, Thumbnails};
use crate::engine::search::Overlap;
use crate::error::{Result, fail};
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::stages::backbone::INPUT_SIDE;
use crate::stages::partial::Partial;
use crate::stages::pose::PoseVerdict;
use crate::stages::regions::Region;

#[derive(Message)]
struct StoredAssessment {
    #[prost(uint32, repeated, tag = "1")]
    size: Vec<u32>,
    #[prost(uint64, tag = "2")]
    reference: u64,
    #[prost(float, optional, tag = "3")]
    overlap: Option<f32>,
    #[prost(bool, tag = "4")]
    geometry_disagrees: bool,
    #[prost(message, optional, tag = "5")]
    map: Option<StoredMap>,
    #[prost(message, optional, tag = "6")]
    partial_map: Option<StoredMap>,
    #[prost(message, optional, tag = "7")]
    partial_mask: Option<StoredMap>,
    #[prost(float, repeated, tag = "8")]
    kept_by_ignore_mask: Vec<f32>,
    #[prost(message, repeated, tag = "9")]
    regions: Vec<StoredRegion>,
    #[prost(float, tag = "10")]
    sharpness: f32,
    #[prost(float, tag = "11")]
    color_shift: f32,
    #[prost(message, optional, tag = "12")]
    query: Option<StoredThumbnail>,
    #[prost(message, optional, tag = "13")]
    reference_thumbnail: Option<StoredThumbnail>,
    #[prost(message, optional, tag = "15")]
    fidelity_map: Option<StoredMap>,
    #[prost(float, optional, tag = "16")]
    uncertainty: Option<f32>,
    #[prost(float, optional, tag = "17")]
    pose_error: Option<f32>,
    #[prost(bool, tag = "18")]
    wrong_pose: bool,
    #[prost(bool, tag = "19")]
    triangulated: bool,
}

#[derive(Message)]
struct StoredMap {
    #[prost(uint32, tag = "1")]
    width: u32,
    #[prost(float, repeated, tag = "2")]
    values: Vec<f32>,
}

#[derive(Message)]
struct StoredRegion {
    /// `x, y, width, height`
    #[prost(uint32, repeated, tag = "1")]
    bounds: Vec<u32>,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(float, optional, tag = "3")]
    fidelity: Option<f32>,
}

#[derive(Message)]
pub(crate) struct StoredThumbnail {
    #[prost(uint32, repeated, tag = "1")]
    size: Vec<u32>,
    #[prost(bytes = "vec", tag = "2")]
    luma: Vec<u8>,
    #[prost(float, tag = "3")]
    colour: f32,
}

fn narrowed(lengths: &[usize]) -> Vec<u32> {
    lengths.iter().map(|&length| length as u32).collect()
}

fn widened<const N: usize>(lengths: &[u32]) -> Option<[usize; N]> {
    Some(<[u32; N]>::try_from(lengths).ok()?.map(|length| length as usize))
}

impl StoredMap {
    fn new(map: &Map) -> StoredMap {
        StoredMap { width: map.width() as u32, values: map.values().into() }
    }

    fn restore(self) -> Option<Map> {
        let width = self.width as usize;
        (!self.values.is_empty() && self.values.len().is_multiple_of(width)).then(|| Map::new(width, self.values))
    }
}

impl StoredRegion {
    fn new(&Region { x, y, width, height, score, fidelity }: &Region) -> StoredRegion {
        StoredRegion { bounds: narrowed(&[x, y, width, height]), score, fidelity }
    }

    fn restore(self) -> Option<Region> {
        let [x, y, width, height] = widened(&self.bounds)?;
        Some(Region { x, y, width, height, score: self.score, fidelity: self.fidelity })
    }
}

impl StoredThumbnail {
    pub fn new(Thumbnail { luma, size, colour }: &Thumbnail) -> StoredThumbnail {
        StoredThumbnail { size: narrowed(size), luma: luma.to_vec(), colour: *colour }
    }

    pub fn restore(self) -> Option<Thumbnail> {
        let size = widened(&self.size)?;
        let is_sound = self.luma.len() == INPUT_SIDE * INPUT_SIDE && !size.contains(&0) && self.colour.is_finite();
        is_sound.then(|| Thumbnail { size, luma: self.luma.into(), colour: self.colour })
    }
}

impl StoredAssessment {
    /// It names every field, so that a new one cannot be forgotten.
    fn new(assessment: &Assessment) -> StoredAssessment {
        let Assessment { overlap, map, fidelity_map, pose, uncertainty, partial, findings } = assessment;
        let &Overlap { reference, share, geometry_disagrees } = overlap;
        let Findings { size, ignore, regions, sharpness, color_shift, thumbnails } = findings;
        let thumbnails = thumbnails.as_ref();
        StoredAssessment {
            size: narrowed(size),
            reference: reference as u64,
            overlap: share,
            geometry_disagrees,
            map: Some(StoredMap::new(map)),
            fidelity_map: fidelity_map.as_ref().map(StoredMap::new),
            uncertainty: *uncertainty,
            pose_error: pose.map(|pose| pose.error),
            wrong_pose: pose.is_some_and(|pose| pose.wrong),
            triangulated: pose.is_some_and(|pose| pose.triangulated),
            partial_map: Some(StoredMap::new(&partial.map)),
            partial_mask: Some(StoredMap::new(&partial.mask)),
            kept_by_ignore_mask: ignore.as_ref().map_or(vec![], |mask| mask.shares().into()),
            regions: regions.iter().map(StoredRegion::new).collect(),
            sharpness: *sharpness,
            color_shift: *color_shift,
            query: thumbnails.map(|pair| StoredThumbnail::new(&pair.query)),
            reference_thumbnail: thumbnails.map(|pair| StoredThumbnail::new(&pair.reference)),
        }
    }

    fn restore(self) -> Option<Assessment> {
        let thumbnails = match self.query.zip(self.reference_thumbnail) {
            Some((query, other)) => Some(Thumbnails { query: query.restore()?, reference: other.restore()? }),
            None => None,
        };
        let ignore = match &self.kept_by_ignore_mask[..] {
            [] => None,
            shares => Some(IgnoreMask::from_shares(shares)?),
        };
        let (reference, geometry_disagrees) = (self.reference as usize, self.geometry_disagrees);
        Some(Assessment {
            overlap: Overlap { reference, share: self.overlap, geometry_disagrees },
            map: self.map?.restore()?,
            fidelity_map: self.fidelity_map.map_or(Some(None), |map| map.restore().map(Some))?,
            pose: self.pose_error.map(|error| PoseVerdict {
                error,
                wrong: self.wrong_pose,
                triangulated: self.triangulated,
                lone_error: None,
            }),
            uncertainty: self.uncertainty,
            partial: Partial { map: self.partial_map?.restore()?, mask: self.partial_mask?.restore()? },
            findings: Findings {
                size: widened(&self.size)?,
                ignore,
                regions: self.regions.into_iter().map(StoredRegion::restore).collect::<Option<_>>()?,
                sharpness: self.sharpness,
                color_shift: self.color_shift,
                thumbnails,
            },
        })
    }
}

/// Everything that the assessment holds.
pub fn encode(assessment: &Assessment) -> Vec<u8> {
    let mut bytes = StoredAssessment::new(assessment).encode_to_vec();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The inverse of [`encode`].
pub fn decode(bytes: &[u8]) -> Result<Assessment> {
    let checked = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
    match checked.and_then(|(body, _)| StoredAssessment::decode(body).ok()?.restore()) {
        Some(assessment) => Ok(assessment),
        None => fail!(Input, "the stored result is damaged"),
    }
}

/// Grey pixels at the query's size, from the thumbnail that the assessment keeps. They are black without a backbone.
pub fn enlarged_thumbnail(assessment: &Assessment) -> Vec<u8> {
    let [width, height] = assessment.findings.size;
    let mut pixels = vec![0; width * height];
    if let Some(thumbnails) = &assessment.findings.thumbnails {
        let luma = Map::new(INPUT_SIDE, thumbnails.query.luma.iter().map(|&value| value.into()).collect());
        luma.for_each_resized_row(width, height, |y, row| {
            pixels[y * width..].iter_mut().zip(row).for_each(|(pixel, value)| *pixel = (value + 0.5) as u8);
        });
    }
    pixels
}
