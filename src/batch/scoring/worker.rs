//! Scores one task: reads its files, assesses it, writes its maps.

use std::path::Path;

use super::near_copy::EdgeFinder;
use super::references::{Photos, ReferenceCache};
use crate::batch::input::depth::camera_of;
use crate::batch::input::files::InputFiles;
use crate::batch::row::{Row, RowStatus, ScoredBox, rounded};
use crate::batch::settings::Settings;
use crate::batch::spelling::spelled;
use crate::batch::store::outputs::Outputs;
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::engine::assessment::Status;
use crate::engine::query::Query;
use crate::engine::scorer::Scorer;
use crate::error::{Error, Result};
use crate::io::Image;

/// What all workers of a run share.
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub inputs: &'a InputFiles,
    pub references: &'a ReferenceCache,
    pub outputs: Option<&'a Outputs>,
}

/// What one thread needs to score.
pub struct Worker {
    engine: Engine,
    pub scorer: Scorer,
    edge_finder: EdgeFinder,
}

impl Worker {
    pub fn new(engine: &Engine) -> Result<Worker> {
        Ok(Worker { engine: engine.clone(), scorer: engine.scorer(), edge_finder: EdgeFinder::new()? })
    }

    pub fn prepare(&mut self, file: &Path, inputs: &InputFiles) -> Result<Photos> {
        let image = Image::open(file)?;
        let references = match inputs.cameras.as_ref().filter(|_| inputs.depths.is_some()) {
            Some(cameras) => {
                self.scorer.prepare_with_cameras([(image.frame(), camera_of(cameras, file, None, &image)?)])?
            }
            None => self.scorer.prepare([image.frame()])?,
        };
        Ok(Photos { references, files: vec![file.into()], edges: vec![self.edge_finder.edges(image.frame())?] })
    }

    /// The task's row, which is an error row if anything fails. `digest` is that of its input files.
    pub fn score(&mut self, task: &Task, digest: String, context: &Context) -> Row {
        let row = self.measure(task, context).unwrap_or_else(|error| failure(task, &error, context));
        Row {
            query: spelled(&task.query),
            model: self.engine.model_name().into(),
            precision: self.engine.precision().map(|precision| precision.name().into()),
            viewpoint: task.viewpoint.clone(),
            output: spelled(&task.output),
            index: task.index,
            inputs: digest,
            ..row
        }
    }

    /// The fields of the task's row that come from its pixels.
    fn measure(&mut self, task: &Task, &Context { settings, inputs, references, outputs }: &Context) -> Result<Row> {
        if let Some(fault) = &task.fault {
            return Err(Error::clone(fault));
        }
        let photos = references.of(task, |file| self.prepare(file, inputs))?;
        let image = Image::open(&task.query)?;
        let partial = inputs.partials.iter().flatten().map(|files| Image::open_gray(files.of(task)?));
        let partial = partial.collect::<Result<Vec<_>>>()?;
        let ignored = inputs.ignore.as_ref().map(|masks| masks.read(task)).transpose()?;
        let geometry = inputs.depths.as_ref().zip(inputs.cameras.as_ref());
        let posed = geometry.map(|(depths, cameras)| depths.read(cameras, task, &image)).transpose()?;

        let mut query = ignored.iter().fold(Query::new(image.frame()), Query::ignore);
        if let [map, mask] = &partial[..] {
            query = query.partial(map.frame(), mask.frame());
        }
        if let Some(posed) = &posed {
            query = query.camera(posed.camera).depth(&posed.depth);
        }
        let in_query = |error: Error| error.within(&task.query);
        let assessment = self.scorer.assess(query, &photos.references).map_err(in_query)?;
        let rois = settings.rois.iter().map(|&[x, y, width, height]| assessment.roi(x, y, width, height));
        let rois = rois.collect::<Result<Vec<_>>>().map_err(in_query)?;
        let edges = self.edge_finder.edges(image.frame())?;
        if let Some(outputs) = outputs {
            outputs.write(task, &image, &assessment)?;
        }
        Ok(Row {
            reference: Some(spelled(&photos.files[assessment.reference()])),
            status: if assessment.status() == Status::Ok { RowStatus::Ok } else { RowStatus::NoOverlap },
            score: Some(rounded(assessment.score(), 6)),
            fidelity: assessment.fidelity().map(|fidelity| rounded(fidelity, 6)),
            overlap: Some(rounded(assessment.overlap(), 6)),
            sharpness: Some(rounded(assessment.sharpness(), 3)),
            color_shift: Some(rounded(assessment.color_shift(), 2)),
            regions: assessment.regions().iter().map(ScoredBox::from).collect(),
            rois: rois.iter().map(ScoredBox::from).collect(),
            warning: posed.and_then(|posed| posed.warning(task, &assessment)),
            near_copy: Some(photos.edges.iter().any(|reference| edges.is_near_copy_of(reference))),
            mask: task.mask.as_ref().map(spelled),
            ..Row::default()
        })
    }
}

fn failure(task: &Task, error: &Error, context: &Context) -> Row {
    // Files of an earlier run must not pass for this row's.
    context.outputs.inspect(|outputs| outputs.remove(task));
    let only_shared = if let [only] = context.references.shared_files() { Some(only) } else { None };
    let reference = task.reference.as_ref().or(only_shared).map(spelled);
    Row { reference, status: RowStatus::Error, error: Some(error.to_string()), ..Row::default() }
}
