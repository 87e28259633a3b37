//! Prepares references and assesses queries.

use std::mem::MaybeUninit;

use priqa::{Query, References, Scorer};

use crate::assessment::PriqaAssessment;
use crate::engine::PriqaEngine;
use crate::error::{PriqaCode, free, guard};
use crate::geometry::{PriqaCamera, PriqaDepth};
use crate::image::{PriqaIgnoreMask, PriqaImage};
use crate::pointers::{Extensible, create, read_options, required};

/// Scores one query at a time. Make one for each thread.
pub struct PriqaScorer(Scorer);

/// Real photos of a scene, prepared once for any number of queries, by any scorer of the same engine.
pub struct PriqaReferences(References);

/// What is known about a query beside its pixels. Any pointer may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PriqaQueryOptions {
    /// `sizeof(PriqaQueryOptions)`
    pub size: usize,
    /// The query's camera.
    pub camera: *const PriqaCamera,
    /// Aligns by reprojecting this depth, instead of by the features. The query and the references need cameras.
    pub depth: *const PriqaDepth,
    /// Pixels to leave out of the score, the regions, the sharpness and the colour shift.
    pub ignore: *const PriqaIgnoreMask,
}

// SAFETY: a `usize` and three raw pointers.
unsafe impl Extensible for PriqaQueryOptions {
    const FIRST_SIZE: usize = 4 * size_of::<usize>();
}

/// Makes a scorer, which shares the engine's networks. Free it with `priqa_scorer_free`. Threads may share `engine`.
#[no_mangle]
pub extern "C" fn priqa_scorer_new(
    engine: Option<&PriqaEngine>,
    out: Option<&mut MaybeUninit<*mut PriqaScorer>>,
) -> PriqaCode {
    create(out, || Ok(PriqaScorer(required(engine, "engine")?.engine.scorer())))
}

/// Frees a scorer that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_scorer_free(scorer: Option<Box<PriqaScorer>>) {
    free(scorer)
}

/// Prepares one photo as a reference. `camera` may be NULL. The result keeps neither; free it with
/// `priqa_references_free`. No other thread may be using `scorer`; threads may share the other arguments.
#[no_mangle]
pub extern "C" fn priqa_prepare(
    scorer: Option<&mut PriqaScorer>,
    photo: Option<&PriqaImage>,
    camera: Option<&PriqaCamera>,
    out: Option<&mut MaybeUninit<*mut PriqaReferences>>,
) -> PriqaCode {
    create(out, || {
        let (scorer, photo) = (&mut required(scorer, "scorer")?.0, required(photo, "photo")?);
        let camera = camera.map(|camera| camera.of_image(photo));
        Ok(PriqaReferences(scorer.prepare_masked(photo.frame()?, camera, photo.hidden().as_ref())?))
    })
}

/// Adds the photos of `others`, which are the same engine's, after those of `references`. `others` is still the
/// caller's to free. No other thread may be using `references`; threads may share `others`.
#[no_mangle]
pub unsafe extern "C" fn priqa_references_append(
    references: *mut PriqaReferences,
    others: *const PriqaReferences,
) -> PriqaCode {
    guard(|| {
        // SAFETY: the caller passes null or a live handle. The borrow ends here, so both may be one handle.
        let others = required(unsafe { others.as_ref() }, "others")?.0.clone();
        // SAFETY: the caller passes null or a live handle that no other thread is using.
        Ok(required(unsafe { references.as_mut() }, "references")?.0.append(&others)?)
    })
}

/// Frees references that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_references_free(references: Option<Box<PriqaReferences>>) {
    free(references)
}

/// Assesses a query. `options` may be NULL. Low overlap is a status, not an error. The result keeps no argument; free it
/// with `priqa_assessment_free`. No other thread may be using `scorer`; threads may share the other arguments.
#[no_mangle]
pub unsafe extern "C" fn priqa_assess(
    scorer: Option<&mut PriqaScorer>,
    query: Option<&PriqaImage>,
    references: Option<&PriqaReferences>,
    options: *const PriqaQueryOptions,
    out: Option<&mut MaybeUninit<*mut PriqaAssessment>>,
) -> PriqaCode {
    create(out, || {
        // SAFETY: the caller passes null or a struct with its size, whose pointers are null or live handles.
        let (camera, depth, ignore) = unsafe {
            let options = read_options(options)?;
            (options.camera.as_ref(), options.depth.as_ref(), options.ignore.as_ref())
        };
        let image = required(query, "query")?;
        let mut query = Query::new(image.frame()?);
        if let Some(camera) = camera {
            query = query.camera(camera.of_image(image));
        }
        if let Some(depth) = depth {
            query = query.depth(&depth.0);
        }
        if let Some(mask) = ignore {
            query = query.ignore(&mask.0);
        }
        Ok(PriqaAssessment(required(scorer, "scorer")?.0.assess(query, &required(references, "references")?.0)?))
    })
}
