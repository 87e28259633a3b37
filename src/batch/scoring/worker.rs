//! Scores one task: reads its files, assesses it, writes its maps.

use std::sync::Arc;

use super::context::Context;
use super::defects::{self, Suspect};
use super::photo::{Backdrop, Photo};
use super::reading::QueryInput;
use super::sources::Sources;
use crate::batch::input::files::InputFiles;
use crate::batch::row::{Row, RowStatus, ScoredBox, rounded};
use crate::batch::settings::Background;
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::engine::assessment::{Assessment, Status};
use crate::engine::scorer::Scorer;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::Image;
use crate::memory;
use crate::pixels::geometry::Camera;
use crate::stages::likeness::Sketch;

/// How often a task starts again because one of its files has changed meanwhile.
const RETRIES: usize = 2;

/// What one thread needs to score.
pub struct Worker {
    engine: Engine,
    pub scorer: Scorer,
}

/// A query's assessment, and the camera that it was made with.
struct Assessed {
    assessment: Assessment,
    camera: Option<Camera>,
    is_cropped: bool,
}

impl Worker {
    pub fn new(engine: &Engine) -> Worker {
        Worker { engine: engine.clone(), scorer: engine.scorer() }
    }

    pub fn prepare(&mut self, file: Arc<Seen>, inputs: &InputFiles, background: Background) -> Result<Photo> {
        Photo::prepare(&mut self.scorer, file, inputs, Backdrop::usual(background))
    }

    /// The task's row, which is an error row if anything fails. `frame` is its image if that comes from a video.
    pub fn score(&mut self, task: &Task, frame: Option<Result<Image>>, mut sources: Sources, context: &Context) -> Row {
        let mut measure = |sources: &Sources| memory::task(|| self.measure(task, frame.clone(), sources, context));
        let mut measured = measure(&sources);
        for _ in 0..RETRIES {
            if measured.is_err() && sources.has_changed() {
                sources = Sources::of(task, context.inputs);
                measured = measure(&sources);
            }
        }
        let (inputs, files) = sources.identity(task, context.shared);
        let row = measured.unwrap_or_else(|error| failure(task, &error, context));
        Row {
            query: spelled(&task.query),
            frame: task.frame.as_ref().map(|frame| frame.number),
            model: self.engine.model_name().into(),
            precision: self.engine.precision().map(|precision| precision.name().into()),
            viewpoint: task.viewpoint.clone(),
            rival_sides: task.rival_sides,
            output: spelled(&task.output),
            index: task.index,
            inputs,
            files,
            ..row
        }
    }

    /// The fields of the task's row that come from its pixels.
    fn measure(
        &mut self,
        task: &Task,
        frame: Option<Result<Image>>,
        sources: &Sources,
        context: &Context,
    ) -> Result<Row> {
        let input = QueryInput::read(task, frame, sources, context, &mut self.scorer)?;
        let in_query = |error: Error| error.within(&task.query);
        let assessed = self.assess(&input).map_err(in_query)?;
        let row = self.describe(task, &input, &assessed, context).map_err(in_query)?;
        if let Some(outputs) = context.outputs {
            context.journal.iter().try_for_each(|journal| journal.withdraw(task))?;
            outputs.write(task, &input.image, &assessed.assessment)?;
            // Masks read the query's file and its downscaled copies again.
            task.mask.iter().try_for_each(|_| sources.check())?;
        }
        Ok(row)
    }

    /// A query of another shape than its camera's is taken for a centre crop, if the pose check bears that out.
    fn assess(&mut self, input: &QueryInput) -> Result<Assessed> {
        let (image, scorer) = (&input.image, &mut self.scorer);
        if let Some([columns, rows]) = defects::panels(input, || scorer.thumbnail(image.frame())) {
            let cause =
                format!("it holds {} pictures side by side, as a trainer's validation images do", columns * rows);
            let (width, height) = (image.width() / columns, image.height() / rows);
            let [x, y] = if columns > 1 { [width, 0] } else { [0, height] };
            let advice =
                format!("cut out the render; if it is the second, with `magick IN -crop {width}x{height}+{x}+{y} OUT`");
            return Err(Error::new(ErrorKind::Input, cause).advise(advice));
        }
        let mut assess = |camera: Option<Camera>, is_cropped: bool| -> Result<Assessed> {
            Ok(Assessed {
                assessment: scorer.assess(input.query(camera), &input.photos.references)?,
                camera,
                is_cropped,
            })
        };
        let Some(view) = input.view else { return assess(None, false) };
        let whole = view.camera_of(image);
        let Some(crop) = view.cropped_camera(image.width(), image.height()).filter(|_| image.orientation() == 1) else {
            return assess(Some(whole?), false);
        };
        let cropped = assess(Some(crop), true)?;
        let error = |assessed: &Assessed| assessed.assessment.pose_error().unwrap_or(f32::INFINITY);
        match whole {
            Ok(camera) => {
                let stretched = assess(Some(camera), false)?;
                Ok(if error(&cropped) < error(&stretched) { cropped } else { stretched })
            }
            Err(_) if cropped.assessment.wrong_pose() == Some(false) => Ok(cropped),
            Err(misfit) => {
                let [fx, fy, cx, cy] = crop.intrinsics();
                Err(misfit.advise(format_args!(
                    "no pose check confirms it as a centre crop; if it is one, give it a camera of its own with w {}, h {}, \
                     fl_x {fx:.2}, fl_y {fy:.2}, cx {cx:.2} and cy {cy:.2}; for another crop, take its offset off cx and cy",
                    image.width(),
                    image.height()
                )))
            }
        }
    }

    fn describe(&mut self, task: &Task, input: &QueryInput, assessed: &Assessed, context: &Context) -> Result<Row> {
        let &Assessed { ref assessment, camera, is_cropped } = assessed;
        let (photos, spread) = (&input.photos.each, context.inputs.camera_spread);
        let rois = context.settings.rois.iter().map(|&[x, y, width, height]| assessment.roi(x, y, width, height));
        let rois = rois.collect::<Result<Vec<_>>>()?;

        let thumbnail = assessment.findings.thumbnails.as_ref().map(|pair| pair.query.clone());
        let thumbnail = thumbnail.unwrap_or_else(|| self.scorer.thumbnail(input.image.frame()));
        let suspect = Suspect { sketch: Sketch::new(thumbnail.frame(), None), camera, assessment, spread };
        // A photo that is judged against the rest of its capture copies nothing, however near the next one is.
        let is_copy = input.own_places.is_empty() && photos.iter().any(|photo| suspect.is_copy_of(photo));

        let reference = &photos[assessment.reference()];
        let is_thumbnail = defects::is_thumbnail(input, reference);
        let distances = [spread, camera.zip(reference.camera()).map_or(0.0, |(a, b)| a.distance_to(&b))];
        let of_depth = input.depth.as_ref().and_then(|depth| depth.warning(task, assessment, distances));
        let warning =
            warning(assessed, reference, is_thumbnail).map(|cause| format!("{}: {cause}", task.query.display()));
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
            "no overlap: it is ruined, or no photo shows what its camera does, {barred}; if it looks right, add a nearer photo"
        ),
        (Some(Err(misfit)), _) => format!("its pose was not checked: {misfit}"),
        (None, _) => format!("its pose was not checked: {photo} has no camera"),
        (Some(Ok(_)), _) => format!("its pose was not checked: too little of it matches {photo} closely"),
    })
}

fn measures(assessment: &Assessment) -> Row {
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

fn failure(task: &Task, error: &Error, context: &Context) -> Row {
    let only_shared = if let [only] = context.references.shared_files()[..] { Some(&only.path) } else { None };
    let reference = task.reference.as_ref().or(only_shared).map(spelled);
    Row { reference, status: RowStatus::Error, error: Some(error.to_string()), ..Row::default() }
}
