//! Scores one task: reads its files, assesses it, writes its maps.

use std::path::Path;
use std::sync::Arc;

use super::near_copy::{Edges, are_neighbours};
use super::references::{Checksum, Photo, ReferenceCache};
use super::sources::Sources;
use crate::batch::identity;
use crate::batch::input::depth::camera_of;
use crate::batch::input::files::InputFiles;
use crate::batch::row::{Row, RowStatus, ScoredBox, rounded};
use crate::batch::settings::{Background, Settings};
use crate::batch::spelling::spelled;
use crate::batch::store::journal::Journal;
use crate::batch::store::outputs::Outputs;
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::engine::assessment::{Assessment, Status};
use crate::engine::embedding::Thumbnail;
use crate::engine::query::Query;
use crate::engine::scorer::Scorer;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::Image;
use crate::memory;
use crate::pixels::geometry::Camera;
use crate::stages::truth::{Agreement, agreement};

/// How often a task starts again because one of its files has changed meanwhile.
const RETRIES: usize = 2;

/// What all workers of a run share.
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub inputs: &'a InputFiles,
    pub references: &'a ReferenceCache,
    pub shared: &'a identity::Shared,
    pub outputs: Option<&'a Outputs>,
    pub journal: Option<&'a Journal>,
}

/// What one thread needs to score.
pub struct Worker {
    engine: Engine,
    pub scorer: Scorer,
}

impl Worker {
    pub fn new(engine: &Engine) -> Worker {
        Worker { engine: engine.clone(), scorer: engine.scorer() }
    }

    /// `thumbnail` is the one that the engine has made of `image`, if it has a backbone.
    fn edges(&mut self, image: &Image, thumbnail: Option<&Thumbnail>) -> Edges {
        thumbnail.map_or_else(|| Edges::new(&self.scorer.thumbnail(image.frame())), Edges::new)
    }

    /// Alpha is laid over black unless `background` is white.
    pub fn prepare(&mut self, file: Arc<Seen>, inputs: &InputFiles, background: Background) -> Result<Photo> {
        let image = Image::open(&file.path)?;
        file.check()?;
        let (checksum, has_alpha, is_on_white) = (Checksum::of(&image), image.has_alpha(), image.is_on_white());
        let image = if background == Background::White { image.over_white() } else { image };
        let camera = camera_if_any(inputs, &file.path, None, &image)?;
        let prepared = match camera {
            Some(camera) => self.scorer.prepare_with_cameras([(image.frame(), camera)])?,
            None => self.scorer.prepare([image.frame()])?,
        };
        let edges = self.edges(&image, prepared.thumbnails().first().copied());
        Ok(Photo { prepared, file, checksum, edges, camera, has_alpha, is_on_white })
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
        let (&Context { settings, inputs, references, outputs, journal, .. }, files) = (context, &sources.files);
        if let Some(fault) = &task.fault {
            return Err(Error::clone(fault));
        }
        let mut photos =
            references.of(task, sources.reference(), |file| self.prepare(file, inputs, settings.background))?;
        let image = frame.unwrap_or_else(|| Image::open(&task.query)).map_err(|error| error.in_file(&task.query))?;
        let checksum = settings.leave_one_out.then(|| Checksum::of(&image));
        let is_on_white = match settings.background {
            Background::Auto if image.has_alpha() => photos.are_on_white(),
            Background::Auto => image.is_on_white(),
            background => background == Background::White,
        };
        if is_on_white && settings.background == Background::Auto {
            photos = photos.over_white(|file| self.prepare(file, inputs, Background::White))?;
        }
        let laid = |image: Image| if is_on_white { image.over_white() } else { image };
        let (image, view) = (laid(image), inputs.view_of(task));
        let (own, others): (Vec<_>, Vec<_>) =
            (0..photos.each.len()).partition(|&at| checksum.as_ref() == Some(&photos.each[at].checksum));
        if others.is_empty() {
            return Err(Error::at(ErrorKind::Input, &task.query, "it is its own only reference, and is left out"));
        }
        let partial = found(&files.partials)?.iter().map(Image::open_gray).collect::<Result<Vec<_>>>()?;
        let ignored = inputs.own_masks.ignored(found(&files.masks)?, &image)?;
        let camera = camera_if_any(inputs, &task.query, task.viewpoint.as_deref(), &image)?;
        let depth = inputs.depths.as_ref().zip(files.depth.as_ref()).zip(camera);
        let depth = depth.map(|((depths, file), camera)| depths.read(found(file)?, view, &camera)).transpose()?;
        let truth = files.truth.as_ref().map(|file| against_truth(&image, found(file)?, laid)).transpose()?;
        sources.check()?;

        let mut query = Query::new(image.frame()).leave_out(&own);
        query = ignored.iter().fold(camera.into_iter().fold(query, Query::camera), Query::ignore);
        query = depth.iter().map(|read| &read.depth).fold(query, Query::depth);
        if let [map, mask] = &partial[..] {
            query = query.partial(map.frame(), mask.frame());
        }
        let in_query = |error: Error| error.within(&task.query);
        let assessment = self.scorer.assess(query, &photos.references).map_err(in_query)?;
        let rois = settings.rois.iter().map(|&[x, y, width, height]| assessment.roi(x, y, width, height));
        let rois = rois.collect::<Result<Vec<_>>>().map_err(in_query)?;
        if let Some(outputs) = outputs {
            journal.iter().try_for_each(|journal| journal.withdraw(task))?;
            outputs.write(task, &image, &assessment)?;
            // Masks read the query's file and its downscaled copies again.
            task.mask.iter().try_for_each(|_| sources.check())?;
        }

        // The pose check tells best whether a view is rightly like a reference, and else the cameras alone do.
        let is_rightly_alike = |at: usize| match assessment.pose {
            Some(pose) if pose.wrong || pose.triangulated => !pose.wrong,
            _ => camera.zip(photos.each[at].camera).is_some_and(|(a, b)| are_neighbours(&a, &b, inputs.camera_spread)),
        };
        let edges = self.edges(&image, assessment.findings.thumbnails.as_ref().map(|pair| &pair.query));
        let is_copied = |&at: &usize| edges.is_near_copy_of(&photos.each[at].edges) && !is_rightly_alike(at);
        let reference = &photos.each[assessment.reference()];
        let distances = [inputs.camera_spread, camera.zip(reference.camera).map_or(0.0, |(a, b)| a.distance_to(&b))];
        Ok(Row {
            reference: Some(spelled(&reference.file.path)),
            rois: rois.iter().map(ScoredBox::from).collect(),
            warning: depth
                .and_then(|depth| depth.warning(task, &assessment, distances))
                .or(pose_warning(task, &assessment)),
            psnr: truth.as_ref().map(|truth| rounded(truth.psnr, 6)),
            ssim: truth.and_then(|truth| truth.ssim).map(|ssim| rounded(ssim, 6)),
            near_copy: Some(others.iter().any(is_copied)),
            mask: task.mask.as_ref().map(spelled),
            ..measures(&assessment)
        })
    }
}

fn found<T>(files: &Result<T>) -> Result<&T> {
    files.as_ref().map_err(Error::clone)
}

/// Only depth needs every image to have a camera. Without one, an image just has no pose check.
fn camera_if_any(inputs: &InputFiles, file: &Path, viewpoint: Option<&str>, image: &Image) -> Result<Option<Camera>> {
    let camera = inputs.cameras.as_ref().map(|cameras| camera_of(cameras, file, viewpoint, image));
    camera.filter(|camera| camera.is_ok() || inputs.depths.is_some()).transpose()
}

fn against_truth(image: &Image, file: &Path, laid: impl Fn(Image) -> Image) -> Result<Agreement> {
    agreement(image.frame(), laid(Image::open(file)?).frame()).map_err(|error| error.in_file(file))
}

fn pose_warning(task: &Task, assessment: &Assessment) -> Option<String> {
    let (query, error) = (task.query.display(), assessment.pose.filter(|pose| pose.wrong)?.error);
    Some(format!(
        "{query}: wrong pose: it lies {error:.1} pixels from its camera's view, so it cannot win or be exported"
    ))
}

fn measures(assessment: &Assessment) -> Row {
    Row {
        status: if assessment.status() == Status::Ok { RowStatus::Ok } else { RowStatus::NoOverlap },
        score: Some(rounded(assessment.score(), 6)),
        uncertainty: assessment.uncertainty().map(|uncertainty| rounded(uncertainty, 3)),
        fidelity: assessment.fidelity().map(|fidelity| rounded(fidelity, 6)),
        overlap: Some(rounded(assessment.overlap(), 6)),
        sharpness: Some(rounded(assessment.sharpness(), 3)),
        color_shift: Some(rounded(assessment.color_shift(), 2)),
        regions: assessment.regions().iter().map(ScoredBox::from).collect(),
        pose_error: assessment.pose_error().map(|error| rounded(error, 2)),
        wrong_pose: assessment.wrong_pose(),
        ..Row::default()
    }
}

fn failure(task: &Task, error: &Error, context: &Context) -> Row {
    let only_shared = if let [only] = context.references.shared_files()[..] { Some(&only.path) } else { None };
    let reference = task.reference.as_ref().or(only_shared).map(spelled);
    Row { reference, status: RowStatus::Error, error: Some(error.to_string()), ..Row::default() }
}
