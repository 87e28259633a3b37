//! Jobs over files. Rows cross as the JSON that `results.jsonl` holds.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use priqa::batch::{
    self, Check, Event, Job, MaskPreset, Merge, Plan, Products, Row, Runner, Settings, Summary, json_line,
};
use pyo3::prelude::*;

use crate::calls::{Failure, detached, with_callbacks};
use crate::engine::Engine;

#[derive(FromPyObject)]
pub struct SettingsFields {
    references: Vec<PathBuf>,
    cameras: Option<PathBuf>,
    depth: Option<PathBuf>,
    depth_scale: Option<f32>,
    partial_map: Option<PathBuf>,
    partial_mask: Option<PathBuf>,
    ignore: Option<PathBuf>,
    truth: Option<PathBuf>,
    leave_one_out: bool,
    rois: Vec<[usize; 4]>,
    npy: bool,
    masks: Option<String>,
    keep: Option<f64>,
    keep_above: Option<f64>,
    valid: Option<PathBuf>,
    background: String,
    soft: bool,
}

#[derive(FromPyObject)]
pub struct JobFields {
    queries: Vec<PathBuf>,
    pairs: Option<PathBuf>,
    settings: SettingsFields,
    viewpoints: String,
    output_dir: Option<PathBuf>,
    resume: bool,
    shard: Option<String>,
    protected: Vec<PathBuf>,
}

/// `report`, `export`, `export_above`, `undistort` and `allow_copies`.
type ProductFields = (Option<PathBuf>, Option<PathBuf>, Option<f64>, bool, bool);
/// A row's `rank`, `best` and `tie`.
type Standing = (Option<usize>, Option<bool>, Option<bool>);

fn bad(name: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("{name}: {cause}"))
}

fn preset(name: Option<String>) -> Result<Option<MaskPreset>, Failure> {
    name.map(|name| serde_json::from_value(name.to_lowercase().into())).transpose().map_err(|cause| bad("masks", cause))
}

fn settings(fields: SettingsFields) -> Result<Settings, Failure> {
    let mut settings = Settings::default();
    (settings.references, settings.cameras, settings.ignore) = (fields.references, fields.cameras, fields.ignore);
    (settings.depth, settings.depth_scale) = (fields.depth, fields.depth_scale);
    (settings.partial_map, settings.partial_mask) = (fields.partial_map, fields.partial_mask);
    (settings.truth, settings.leave_one_out) = (fields.truth, fields.leave_one_out);
    (settings.rois, settings.npy) = (fields.rois, fields.npy);
    (settings.keep, settings.keep_above) = (fields.keep, fields.keep_above);
    (settings.valid, settings.soft) = (fields.valid, fields.soft);
    let background = serde_json::from_value(fields.background.to_lowercase().into());
    settings.background = background.map_err(|cause| bad("background", cause))?;
    settings.masks = preset(fields.masks)?;
    Ok(settings)
}

fn products(fields: ProductFields) -> Products {
    let mut products = Products::default();
    (products.report, products.export, products.export_above, products.undistort, products.allow_copies) = fields;
    products
}

fn job(fields: JobFields, products: Products) -> Result<Job, Failure> {
    let viewpoints = serde_json::from_value(fields.viewpoints.to_lowercase().into());
    let mut job = Job::default();
    (job.queries, job.pairs, job.settings) = (fields.queries, fields.pairs, settings(fields.settings)?);
    (job.output_dir, job.resume) = (fields.output_dir, fields.resume);
    (job.products, job.protected) = (products, fields.protected);
    job.viewpoints = viewpoints.map_err(|cause| bad("viewpoints", cause))?;
    job.shard = fields.shard.map(|text| text.parse()).transpose().map_err(|cause| bad("shard", cause))?;
    Ok(job)
}

/// Passes the events of `run` to the methods of `listener`. An exception in one, such as Ctrl-C, stops the run.
pub fn listen(
    listener: Bound<PyAny>,
    threads: Option<usize>,
    run: impl FnOnce(Runner, &mut dyn FnMut(Event) -> ControlFlow<()>) -> Result<Summary, Failure> + Send,
) -> PyResult<()> {
    let (py, listener, mut raised) = (listener.py(), listener.unbind(), Ok(()));
    let tell = |py: Python, event: Event| match event {
        Event::Row(row) => listener.call_method1(py, "row", (row.json_line(),)).map(drop),
        Event::Progress(at) => listener.call_method1(py, "progress", (at.phase.name(), at.done, at.total)).map(drop),
        Event::Warning(error) | Event::LeftOut(error) => {
            listener.call_method1(py, "warn", (error.to_string(),)).map(drop)
        }
        Event::Scored(summary) => summary
            .methods
            .iter()
            .try_for_each(|method| listener.call_method1(py, "method", (json_line(method),)).map(drop)),
        _ => Ok(()),
    };
    let outcome = with_callbacks(py, || {
        run(threads.map_or(Runner::new(), |threads| Runner::new().threads(threads)), &mut |event| {
            raised = Python::attach(|py| tell(py, event));
            if raised.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    });
    raised.and(outcome.map(drop))
}

#[pyfunction]
pub fn run_job(
    engine: &Engine,
    fields: JobFields,
    to_make: ProductFields,
    threads: Option<usize>,
    listener: Bound<PyAny>,
) -> PyResult<()> {
    let job = job(fields, products(to_make))?;
    listen(listener, threads, |runner, on_event| Ok(runner.run(&Plan::new(job)?, &engine.engine, on_event)?))
}

#[pyfunction]
pub fn merge(
    folders: Vec<PathBuf>,
    cameras: Option<PathBuf>,
    to_make: ProductFields,
    listener: Bound<PyAny>,
) -> PyResult<()> {
    let mut merge = Merge::default();
    (merge.folders, merge.cameras, merge.products) = (folders, cameras, products(to_make));
    listen(listener, None, |runner, on_event| Ok(runner.merge(&merge, on_event)?))
}

#[derive(FromPyObject)]
pub struct CheckFields {
    capture: PathBuf,
    cameras: Option<PathBuf>,
    frames: Option<usize>,
    export: Option<PathBuf>,
    masks: Option<String>,
    report: Option<PathBuf>,
}

#[pyfunction]
pub fn check(engine: &Engine, fields: CheckFields, threads: Option<usize>, listener: Bound<PyAny>) -> PyResult<()> {
    let mut job = Check::default();
    (job.capture, job.cameras, job.frames) = (fields.capture, fields.cameras, fields.frames);
    (job.export, job.masks, job.report) = (fields.export, preset(fields.masks)?, fields.report);
    listen(listener, threads, |runner, on_event| Ok(runner.check(&job, &engine.engine, on_event)?))
}

#[pyfunction]
pub fn photos_in(py: Python, folder: PathBuf) -> PyResult<Vec<std::ffi::OsString>> {
    detached(py, || Ok(batch::photos_in(&folder)?.into_iter().map(Into::into).collect()))
}

/// Ranks rows. Fields that a row lacks count as unset.
#[pyfunction]
pub fn rank(rows: Vec<String>) -> Result<Vec<Standing>, Failure> {
    let parse = |text: &String| -> serde_json::Result<Row> {
        let mut row: serde_json::Map<_, _> = serde_json::from_str(&Row::default().json_line())?;
        row.append(&mut serde_json::from_str(text)?);
        serde_json::from_value(row.into())
    };
    let mut rows = rows.iter().map(parse).collect::<Result<Vec<_>, _>>().map_err(|cause| bad("rows", cause))?;
    batch::rank(&mut rows);
    Ok(rows.iter().map(|row| (row.rank, row.best, row.tie)).collect())
}

/// Makes the rows of single queries.
#[pyclass(frozen, module = "priqa._native")]
pub struct RowScorer(Mutex<batch::RowScorer>);

#[pymethods]
impl RowScorer {
    #[new]
    fn new(py: Python, engine: &Engine, fields: SettingsFields) -> PyResult<RowScorer> {
        detached(py, || Ok(RowScorer(batch::RowScorer::new(&engine.engine, settings(fields)?)?.into())))
    }

    fn score(&self, py: Python, query: PathBuf, reference: Option<PathBuf>) -> PyResult<String> {
        let scorer = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        detached(py, || Ok(scorer().score(&query, reference.as_deref()).json_line()))
    }
}
