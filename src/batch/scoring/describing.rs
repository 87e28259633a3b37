//! Turns an assessment into the fields of a row.

use super::assessing::Assessed;
use super::context::Context;
use super::defects::{self, CopyCheck};
use super::photo::Photo;
use super::reading::QueryInput;
use crate::batch::row::{Row, RowStatus, ScoredBox, rounded};
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::engine::assessment::{Assessment, Status};
use crate::engine::scorer::Scorer;
use crate::error::Result;
use crate::stages::likeness::Sketch;

pub fn describe(
    scorer: &mut Scorer,
    task: &Task,
    input: &QueryInput,
    assessed: &Assessed,
    context: &Context,
) -> Result<Row> {
    let &Assessed { ref assessment, camera, is_cropped } = assessed;
    let (photos, spread) = (&input.photos.each, context.inputs.camera_spread);
    let rois = context.settings.rois.iter().map(|&[x, y, width, height]| assessment.roi(x, y, width, height));
    let rois = rois.collect::<Result<Vec<_>>>()?;

    let thumbnail = assessment.findings.thumbnails.as_ref().map(|pair| pair.query.clone());
    let thumbnail = thumbnail.unwrap_or_else(|| scorer.thumbnail(input.image.frame()));
    let copy_check = CopyCheck { sketch: Sketch::new(thumbnail.frame(), None), camera, assessment, spread };
    // A photo that is judged against the rest of its capture copies nothing, however near the next one is.
    let is_copy = input.own_places.is_empty() && photos.iter().any(|photo| copy_check.is_copy_of(photo));

    let reference = &photos[assessment.reference()];
    let is_thumbnail = defects::is_thumbnail(input, reference);
    let distances = [spread, camera.zip(reference.camera()).map_or(0.0, |(a, b)| a.distance_to(&b))];
    let of_depth = input.depth.as_ref().and_then(|depth| depth.warning(task, assessment, distances));
    let warning = warning(assessed, reference, is_thumbnail).map(|cause| format!("{}: {cause}", task.query.display()));
    Ok(Row {
        reference: Some(spelled(&reference.file.path)),
        judged_side: assessment.fidelity().map(|_| input.judged_side),
        rois: rois.iter().map(ScoredBox::from).collect(),
        warning: of_depth.or(warning),
        truth: input.truth.as_ref().map(|(file, _)| spelled(file)),
        psnr: input.truth.as_ref().map(|(_, agreement)| rounded(agreement.psnr, 6)),
        ssim: input.truth.as_ref().and_then(|(_, agreement)| agreement.ssim).map(|ssim| rounded(ssim, 6)),
        near_copy: Some(is_copy),
        thumbnail: Some(is_thumbnail),
        cropped: camera.map(|_| is_cropped),
        mask: task.mask.as_ref().map(spelled),
        ..measures(assessment)
    })
}

fn warning(Assessed { assessment, camera, .. }: &Assessed, reference: &Photo, is_thumbnail: bool) -> Option<String> {
    let (photo, barred) = (reference.file.path.display(), "so it cannot win, pass a gate or be exported");
    if let Some(pose) = assessment.pose.filter(|pose| pose.wrong) {
        return Some(format!("wrong pose: it lies {:.1} pixels from its camera's view, {barred}", pose.error));
    }
    if is_thumbnail {
        return Some(format!(
            "it is too small to judge against {photo}, {barred}; make it larger, or the photos smaller"
        ));
    }
    if camera.is_none() || assessment.pose.is_some() || assessment.fidelity().is_none() {
        return None;
    }
    Some(match (&reference.camera, assessment.status()) {
        (_, Status::NoOverlap) => format!(
            "no overlap: it is of another scene, or no photo shows what its camera does, {barred}; if it looks right, add a nearer photo"
        ),
        (Some(Err(misfit)), _) => format!("its pose was not checked: {misfit}"),
        (None, _) => format!("its pose was not checked: {photo} has no camera"),
        (Some(Ok(_)), _) => format!("its pose was not checked: too little of it matches {photo} closely"),
    })
}

pub fn measures(assessment: &Assessment) -> Row {
    Row {
        status: if assessment.status() == Status::Ok { RowStatus::Ok } else { RowStatus::NoOverlap },
        size: Some(assessment.size().into()),
        score: Some(rounded(assessment.score(), 6)),
        uncertainty: assessment.uncertainty().map(|uncertainty| rounded(uncertainty, 3)),
        fidelity: assessment.fidelity().map(|fidelity| rounded(fidelity, 6)),
        overlap: Some(rounded(assessment.overlap(), 6)),
        sharpness: Some(rounded(assessment.sharpness(), 3)),
        color_shift: Some(rounded(assessment.color_shift(), 2)),
        regions: assessment.regions().iter().map(ScoredBox::from).collect(),
        pose_error: assessment.pose_error().map(|error| rounded(error, 2)),
        epipolar_error: assessment.pose.and_then(|pose| pose.lone_error).map(|error| rounded(error, 2)),
        wrong_pose: assessment.wrong_pose(),
        ..Row::default()
    }
}
