//! Scores one job: reads its files, assesses it, writes its maps.

use std::path::Path;

use anyhow::{Context, Result, bail};
use priqa::io::Image;
use priqa::{Engine, Query, Scorer};

use super::geometry::camera_of;
use super::inputs::Inputs;
use super::jobs::Job;
use super::likeness::EdgeFinder;
use super::outputs::Outputs;
use super::references::{Library, Photos};
use super::rows::{Row, Status};
use super::spelling::spelled;
use crate::boxes::{Scored, rounded};

/// What one thread needs to score.
pub struct Worker<'a> {
    engine: &'a Engine,
    pub scorer: Scorer,
    edge_finder: EdgeFinder,
    inputs: &'a Inputs,
    outputs: Option<&'a Outputs>,
}

impl<'a> Worker<'a> {
    pub fn new(engine: &'a Engine, inputs: &'a Inputs, outputs: Option<&'a Outputs>) -> Result<Self> {
        Ok(Worker { engine, scorer: engine.scorer(), edge_finder: EdgeFinder::new()?, inputs, outputs })
    }

    pub fn prepare(&mut self, file: &Path) -> Result<Photos> {
        let image = Image::open(file)?;
        let references = match self.inputs.cameras.as_ref().filter(|_| self.inputs.depths.is_some()) {
            Some(cameras) => {
                self.scorer.prepare_with_cameras([(image.frame(), camera_of(cameras, file, None, &image)?)])?
            }
            None => self.scorer.prepare([image.frame()])?,
        };
        Ok(Photos { references, files: vec![file.into()], edges: vec![self.edge_finder.edges(image.frame())?] })
    }

    /// The fields of the job's row that come from its pixels.
    fn measure(&mut self, job: &Job, library: &Library) -> Result<Row> {
        if let Some(fault) = &job.fault {
            bail!("{fault}");
        }
        let photos = library.of(job, |file| self.prepare(file))?;
        let image = Image::open(&job.query)?;
        let partial = self.inputs.partials.iter().flatten().map(|files| Ok(Image::open_gray(files.of(job)?)?));
        let partial = partial.collect::<Result<Vec<_>>>()?;
        let ignored = self.inputs.areas.mask(job)?;
        let mut query = ignored.iter().fold(Query::new(image.frame()), Query::ignore);
        if let [map, mask] = &partial[..] {
            query = query.partial(map.frame(), mask.frame());
        }
        let geometry = self.inputs.depths.as_ref().zip(self.inputs.cameras.as_ref());
        let placement = geometry.map(|(depths, cameras)| depths.place(cameras, job, &image)).transpose()?;
        if let Some(placement) = &placement {
            query = query.camera(placement.camera).depth(&placement.depth);
        }
        let assessment =
            self.scorer.assess(query, &photos.references).with_context(|| job.query.display().to_string())?;
        let rois = self.inputs.areas.rois.score(&assessment).with_context(|| job.query.display().to_string())?;
        let edges = self.edge_finder.edges(image.frame())?;
        if let Some(outputs) = self.outputs {
            outputs.write(job, &image, &assessment)?;
        }
        Ok(Row {
            reference: Some(spelled(&photos.files[assessment.reference()])),
            status: if assessment.status() == priqa::Status::Ok { Status::Ok } else { Status::NoOverlap },
            score: Some(rounded(assessment.score(), 6)),
            overlap: Some(rounded(assessment.overlap(), 6)),
            sharpness: Some(rounded(assessment.sharpness(), 3)),
            color_shift: Some(rounded(assessment.color_shift(), 2)),
            regions: assessment.regions().iter().map(Scored::from).collect(),
            rois,
            warning: placement.and_then(|placement| placement.warning(job, &assessment)),
            near_copy: Some(photos.edges.iter().any(|reference| edges.is_near_copy_of(reference))),
            mask: job.mask.as_ref().map(spelled),
            ..Row::default()
        })
    }

    fn failure(&self, job: &Job, library: &Library, error: anyhow::Error) -> Row {
        // Files of an earlier run must not pass for this row's.
        self.outputs.inspect(|outputs| outputs.remove(job));
        let only = library.shared_files().first().filter(|_| library.shared_files().len() == 1);
        let reference = job.reference.as_ref().or(only).map(spelled);
        Row { reference, status: Status::Error, error: Some(format!("{error:#}")), ..Row::default() }
    }

    /// `inputs` is the digest of the job's files.
    pub fn score(&mut self, job: &Job, library: &Library, inputs: String) -> Row {
        let row = self.measure(job, library).unwrap_or_else(|error| self.failure(job, library, error));
        Row {
            query: spelled(&job.query),
            model: self.engine.model_name().into(),
            precision: self.engine.precision().map(|precision| precision.name().into()),
            viewpoint: job.viewpoint.clone(),
            output: spelled(&job.output),
            index: job.index,
            inputs,
            ..row
        }
    }
}
