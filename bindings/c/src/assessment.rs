//! The numbers, maps and regions of an assessment.

use std::mem::MaybeUninit;

use priqa::{Assessment, Map, Region, Status};

use crate::error::{Failure, PriqaCode, Result, free, guard};
use crate::pointers::{Extensible, check_array, grid_len, required, store, store_fields};

/// The result for one query. Every number in it is finite.
pub struct PriqaAssessment(pub(crate) Assessment);

/// Whether a query could be judged against its references. Later versions may add values.
pub type PriqaStatus = u32;
/// The images show the same scene.
pub const PRIQA_STATUS_OK: PriqaStatus = 0;
/// They do not, or too little of it. There are still maps and a score, but do not trust them.
pub const PRIQA_STATUS_NO_OVERLAP: PriqaStatus = 1;

/// One of an assessment's maps.
pub type PriqaMapKind = u32;
/// Near 1 where the query is right, and lower where it is wrong. It is not clamped.
pub const PRIQA_MAP_QUALITY: PriqaMapKind = 1;
/// The quality where it was measured against a reference directly, and 0 elsewhere.
pub const PRIQA_MAP_PARTIAL: PriqaMapKind = 2;
/// 1 where the partial map holds a measurement, and 0 elsewhere.
pub const PRIQA_MAP_PARTIAL_MASK: PriqaMapKind = 3;
/// An estimate of SSIM against the true photo, from 0 to 1. It is an error unless the summary says `has_fidelity`.
pub const PRIQA_MAP_FIDELITY: PriqaMapKind = 4;

/// The numbers of an assessment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PriqaSummary {
    /// Set it to `sizeof(PriqaSummary)` before the call.
    pub size: usize,
    /// Whether the query could be judged.
    pub status: PriqaStatus,
    /// The mean of the quality map, from 0 to 1, without ignored pixels.
    pub score: f32,
    /// 1, or 0 for a fast engine.
    pub has_fidelity: u32,
    /// The mean of the fidelity map, without ignored pixels; 0 if there is none.
    pub fidelity: f32,
    /// The share of the query that was found in any reference.
    pub overlap: f32,
    /// The query's fine detail over the reference's: 1 if they are equally sharp, and towards 0 with blur.
    pub sharpness: f32,
    /// The distance of the query's colours from the reference's, in CIELAB: 0 for a copy, 5 or more for a plain tint.
    pub color_shift: f32,
    /// The index of the reference that overlaps most.
    pub reference: u32,
    /// 1 if the cameras and depth put most of the query elsewhere in that reference than the features do, or else 0.
    pub geometry_disagrees: u32,
    /// The number of boxes around what is wrong. A clean image has none.
    pub region_count: u32,
    /// The lower of the score and the fidelity, by which views are ranked and gated.
    pub merit: f32,
    /// Both lie within this distance of their true values about four times in five; 0 if it is not known.
    pub uncertainty: f32,
    /// 1 if the query's pose was checked against the references' cameras, or else 0.
    pub has_pose: u32,
    /// How far the query's content lies from where its camera allows, in its pixels; 0 without `has_pose`.
    pub pose_error: f32,
    /// 1 if that is more than the cameras' own inexactness explains, or else 0.
    pub wrong_pose: u32,
    /// Always 0.
    pub reserved: u32,
}

// SAFETY: a `usize` and sixteen numbers of four bytes.
unsafe impl Extensible for PriqaSummary {
    const FIRST_SIZE: usize = size_of::<usize>() + 10 * size_of::<u32>();
}

/// A grid that covers the whole query, whatever the query's shape.
#[repr(C)]
pub struct PriqaMap {
    /// `width * height` values in row-major order, top row first.
    pub values: *const f32,
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
}

/// A box in the query's pixels, and its score.
#[repr(C)]
pub struct PriqaRegion {
    /// The leftmost column.
    pub x: usize,
    /// The top row.
    pub y: usize,
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The mean of the quality map over the box, from 0 to 1.
    pub score: f32,
    /// The mean of the fidelity map over the box; 0 if there is none.
    pub fidelity: f32,
}

impl From<&Region> for PriqaRegion {
    fn from(&Region { x, y, width, height, score, fidelity, .. }: &Region) -> PriqaRegion {
        PriqaRegion { x, y, width, height, score, fidelity: fidelity.unwrap_or(0.0) }
    }
}

impl PriqaAssessment {
    fn map(&self, kind: PriqaMapKind) -> Result<&Map> {
        match kind {
            PRIQA_MAP_QUALITY => Ok(self.0.map()),
            PRIQA_MAP_PARTIAL => Ok(self.0.partial()),
            PRIQA_MAP_PARTIAL_MASK => Ok(self.0.mask()),
            PRIQA_MAP_FIDELITY => self
                .0
                .fidelity_map()
                .ok_or_else(|| Failure::usage("there is no fidelity map: the engine is fast".to_string())),
            other => Err(Failure::unknown("map", other)),
        }
    }
}

/// Fills the caller's summary, whose `size` is set. Threads may share `assessment`.
#[no_mangle]
pub unsafe extern "C" fn priqa_assessment_summary(
    assessment: Option<&PriqaAssessment>,
    out: *mut PriqaSummary,
) -> PriqaCode {
    let summarise = || {
        let assessment = &required(assessment, "assessment")?.0;
        Ok(PriqaSummary {
            size: size_of::<PriqaSummary>(),
            status: match assessment.status() {
                Status::Ok => PRIQA_STATUS_OK,
                Status::NoOverlap => PRIQA_STATUS_NO_OVERLAP,
                other => return Err(Failure::untranslated(other.name())),
            },
            score: assessment.score(),
            has_fidelity: assessment.fidelity().is_some().into(),
            fidelity: assessment.fidelity().unwrap_or(0.0),
            overlap: assessment.overlap(),
            sharpness: assessment.sharpness(),
            color_shift: assessment.color_shift(),
            reference: assessment.reference() as u32,
            geometry_disagrees: assessment.geometry_disagrees().into(),
            region_count: assessment.regions().len() as u32,
            merit: assessment.merit(),
            uncertainty: assessment.uncertainty().unwrap_or(0.0),
            has_pose: assessment.pose_error().is_some().into(),
            pose_error: assessment.pose_error().unwrap_or(0.0),
            wrong_pose: assessment.wrong_pose().unwrap_or(false).into(),
            reserved: 0,
        })
    };
    // SAFETY: the caller passes null or a struct with its size.
    unsafe { store_fields(out, summarise) }
}

/// A map at its own size. The assessment owns the values, which are valid until it is freed.
/// Threads may share `assessment`.
#[no_mangle]
pub extern "C" fn priqa_assessment_map(
    assessment: Option<&PriqaAssessment>,
    kind: PriqaMapKind,
    out: Option<&mut MaybeUninit<PriqaMap>>,
) -> PriqaCode {
    store(out, || {
        let map = required(assessment, "assessment")?.map(kind)?;
        Ok(PriqaMap { values: map.values().as_ptr(), width: map.width(), height: map.height() })
    })
}

/// Resizes a map bilinearly into the caller's `width * height` values, of which there may be 150 million.
/// Threads may share `assessment`.
#[no_mangle]
pub unsafe extern "C" fn priqa_assessment_resized_map(
    assessment: Option<&PriqaAssessment>,
    kind: PriqaMapKind,
    width: usize,
    height: usize,
    out: *mut f32,
) -> PriqaCode {
    guard(|| {
        check_array(out, grid_len(width, height)?, "out")?;
        let resized = required(assessment, "assessment")?.map(kind)?.resized(width, height);
        // SAFETY: `out` is aligned and not null, and the caller has room for `width * height` values, as the map has.
        unsafe { out.copy_from(resized.values().as_ptr(), resized.values().len()) };
        Ok(())
    })
}

/// Copies a box around something wrong. `index` is below the summary's `region_count`, and the lowest score comes first.
/// Threads may share `assessment`.
#[no_mangle]
pub extern "C" fn priqa_assessment_region(
    assessment: Option<&PriqaAssessment>,
    index: usize,
    out: Option<&mut MaybeUninit<PriqaRegion>>,
) -> PriqaCode {
    store(out, || {
        let regions = required(assessment, "assessment")?.0.regions();
        let missing = || Failure::usage(format!("there is no region {index}; the count is {}", regions.len()));
        regions.get(index).map(PriqaRegion::from).ok_or_else(missing)
    })
}

/// Scores a box of the caller's, cut to the query. It is an error if nothing of it is left.
/// Threads may share `assessment`.
#[no_mangle]
pub extern "C" fn priqa_assessment_roi(
    assessment: Option<&PriqaAssessment>,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    out: Option<&mut MaybeUninit<PriqaRegion>>,
) -> PriqaCode {
    store(out, || Ok(PriqaRegion::from(&required(assessment, "assessment")?.0.roi(x, y, width, height)?)))
}

/// Frees an assessment that no thread is using, and its maps. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_assessment_free(assessment: Option<Box<PriqaAssessment>>) {
    free(assessment)
}
