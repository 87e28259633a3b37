//! Jobs on splats. Results cross as the JSON that the command prints.

use std::path::PathBuf;

use priqa::batch::{Background, Inspection, Rendering, json_line};
use pyo3::prelude::*;

use crate::batch::listen;
use crate::engine::Engine;

#[derive(FromPyObject)]
pub struct RenderingFields {
    splat: PathBuf,
    cameras: PathBuf,
    transform: Option<PathBuf>,
    output_dir: PathBuf,
    save_depth: bool,
    is_on_white: bool,
}

#[derive(FromPyObject)]
pub struct InspectionFields {
    splats: Vec<PathBuf>,
    references: Vec<PathBuf>,
    cameras: PathBuf,
    transform: Option<PathBuf>,
    views: Option<usize>,
    output_dir: Option<PathBuf>,
    clean: Option<PathBuf>,
    report: Option<PathBuf>,
}

#[pyfunction]
pub fn render(fields: RenderingFields, threads: Option<usize>, listener: Bound<PyAny>) -> PyResult<()> {
    let mut job = Rendering::default();
    (job.splat, job.cameras, job.transform) = (fields.splat, fields.cameras, fields.transform);
    (job.output_dir, job.save_depth) = (fields.output_dir, fields.save_depth);
    job.background = if fields.is_on_white { Background::White } else { Background::Black };
    listen(listener, threads, |runner, on_event| Ok(runner.render(&job, on_event)?))
}

#[pyfunction]
pub fn inspect(
    engine: &Engine,
    fields: InspectionFields,
    threads: Option<usize>,
    listener: Bound<PyAny>,
) -> PyResult<Vec<String>> {
    let (mut job, mut lines) = (Inspection::default(), vec![]);
    (job.splats, job.references, job.cameras) = (fields.splats, fields.references, fields.cameras);
    (job.transform, job.views, job.output_dir) = (fields.transform, fields.views, fields.output_dir);
    (job.clean, job.report) = (fields.clean, fields.report);
    listen(listener, threads, |runner, on_event| {
        let (results, summary) = runner.inspect(&job, &engine.engine, on_event)?;
        lines.extend(results.iter().map(json_line));
        Ok(summary)
    })?;
    Ok(lines)
}
