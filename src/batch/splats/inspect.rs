//! Takes splats through an inspection, and writes what was found.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::folder::Folder;
use super::jobs::{Inspected, Inspection};
use super::plan_view;
use super::scene::Scene;
use super::views::{Studio, layers, view_name};
use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::export::transforms;
use crate::batch::input::files::InputFiles;
use crate::batch::names::{Namer, flattened};
use crate::batch::report::{self, Report};
use crate::batch::row::Row;
use crate::batch::run::prepare_references;
use crate::batch::scoring::worker::Worker;
use crate::batch::settings::{Background, Settings, require};
use crate::batch::spelling::{path_of, spelled};
use crate::batch::store::ledger::{Contents, Ledger};
use crate::batch::store::{disk, page, survey};
use crate::batch::summary::counted;
use crate::batch::{comparison, ranking};
use crate::engine::Engine;
use crate::error::Result;
use crate::files::temporary::Temporary;
use crate::files::{self, unwritable, write_whole};
use crate::pixels::geometry::Camera;
use crate::splat::audit::Audit;
use crate::splat::places::{self, Found};
use crate::splat::{Place, Splat, poses, writing};

const COLOURED: &str = "quality.ply";
const NEXT: &str = "next.json";
/// How many photos are proposed.
const MOST_NEXT: usize = 8;

/// What is known of one splat before they are compared.
struct Findings {
    rows: Vec<Row>,
    gaussians: usize,
    contradicted: usize,
    places: Vec<Place>,
    for_report: Value,
}

/// Each splat's stem, or with its folder's name where several share one, as 3DGS's `point_cloud.ply` do.
fn subfolders(splats: &[PathBuf]) -> Vec<PathBuf> {
    let (mut namer, stem) = (Namer::default(), |file: &Path| flattened(file.file_stem().unwrap_or_default().as_ref()));
    let name = |file: &PathBuf| match splats.iter().filter(|other| stem(other) == stem(file)).count() {
        1 => namer.claim(&[&stem(file)], &[""]),
        _ => namer.claim(
            &[&flattened(&Path::new(files::folder_of(file).file_name().unwrap_or_default()).join(stem(file)))],
            &[""],
        ),
    };
    splats.iter().map(name).collect()
}

/// The record of the cleaned splat's folder, and the file's path below that.
fn place_for_cleaned(file: &Path) -> Result<(Ledger, PathBuf)> {
    let ledger = Ledger::open(files::folder_of(file), Contents::Cleaned)?;
    let file = ledger.folder().join(file.file_name().unwrap_or_default());
    ledger.check(&file).map(|()| (ledger, file))
}

fn write_cameras(file: &Path, frames: impl Iterator<Item = (PathBuf, Camera)>) -> Result<()> {
    let frames = Vec::from_iter(frames.map(|(image, camera)| transforms::frame(&image, None, &camera)));
    write_whole(file, |out| writeln!(out, "{:#}", json!({ "camera_model": "OPENCV", "frames": frames })))
}

fn audit(scene: &Scene, splat: &Splat, index: usize, listener: &mut Listener) -> Result<Audit, Halt> {
    let (mut audit, style) = (Audit::new(splat), scene.style(index));
    loop {
        scene.painter.each(&scene.photos, Phase::Audit, listener, |photo| audit.weigh(splat, photo, style))?;
        if !audit.decide() {
            return Ok(audit);
        }
    }
}

fn inspect_one(
    job: &Inspection,
    (scene, splat, index): (&Scene, &Splat, usize),
    (studio, subfolder): (&mut Studio, &Path),
    listener: &mut Listener,
) -> Result<Findings, Halt> {
    let audit = audit(scene, splat, index, listener)?;
    let contradicted = audit.removed.iter().filter(|&&removed| removed).count();
    if let Some(file) = &job.clean {
        let (ledger, target) = place_for_cleaned(file)?;
        ledger.write(&target, |staged| {
            writing::write_without(staged, splat, &audit.removed).and_then(|()| scene.files[index].check())
        })?;
        ledger.compact()?;
        let removed = counted(contradicted, "Gaussian", "Gaussians");
        listener.note(format_args!(
            "{} lacks {removed} of {}, which the photos contradict",
            file.display(),
            splat.count()
        ))?;
    }
    let (rows, merits) = studio.judge((scene, splat, index), subfolder, listener)?;
    let (folder, cameras) = (studio.folder, Vec::from_iter(studio.poses.iter().map(|pose| pose.camera)));
    let views = Vec::from_iter(cameras.iter().zip(&rows).map(|(&camera, row)| (camera, row.merit().unwrap_or(0.0))));
    let next = poses::most_wanted(&views, &scene.cameras, scene.depth(), MOST_NEXT);
    if job.output_dir.is_some() {
        let frames = |numbers: Vec<usize>| numbers.into_iter().map(|number| (view_name(number), cameras[number]));
        folder
            .write(subfolder.join(COLOURED), |file| writing::write_coloured(file, splat, |at| merits.of(at, &audit)))?;
        folder.write(subfolder.join(transforms::FILE), |file| {
            write_cameras(file, frames((0..cameras.len()).collect()))
        })?;
        folder.write(subfolder.join(NEXT), |file| write_cameras(file, frames(next.clone())))?;
        // An earlier run may have drawn more.
        let is_stale = |file: &PathBuf| {
            file.starts_with(folder.path(subfolder).join("views"))
                && !rows.iter().any(|row| folder.path(path_of(&row.query)) == *file)
        };
        folder.ledger.install(&[], &Vec::from_iter(folder.ledger.files().into_iter().filter(is_stale)))?;
    }
    let mut found = places::places(splat, &merits, &audit, &scene.photos);
    for Found { place, view, photo } in &mut found {
        place.view = spelled(job.output_dir.clone().unwrap_or_default().join(path_of(&rows[*view].query)));
        place.photo = spelled(&scene.photos[*photo].file);
    }
    let shown = Vec::from_iter(found.iter().map(|own| (&own.place, &cameras[own.view], &*rows[own.view].query)));
    let for_report =
        plan_view::findings(splat, &scene.cameras, &Vec::from_iter(next.iter().map(|&at| cameras[at])), &shown);
    Ok(Findings {
        gaussians: splat.count(),
        contradicted,
        places: found.into_iter().map(|own| own.place).collect(),
        rows,
        for_report,
    })
}

/// Fails if something is in the way of any file, and writes none.
fn check_places(job: &Inspection, inputs: &InputFiles, names: &[PathBuf]) -> Result<()> {
    let stored = job.output_dir.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    let written = Vec::from_iter(stored.chain(job.clean.clone()).chain(job.report.clone()));
    disk::protect(inputs.shared().chain(&job.splats).cloned(), &written)?;
    job.clean.as_deref().map(place_for_cleaned).transpose()?;
    job.report.as_deref().map(page::check).transpose().map(drop)
}

pub fn run(job: &Inspection, engine: &Engine, threads: usize, listener: &mut Listener) -> Result<Vec<Inspected>, Halt> {
    job.check()?;
    require(engine.has_pixel_stage(), "an inspection needs fidelity, so leave out `fast` and `checkpoint`")?;
    let settings =
        Settings { references: job.references.clone(), cameras: Some(job.cameras.clone()), ..Settings::default() };
    let subfolders = subfolders(&job.splats);
    let own = Vec::from_iter(job.output_dir.iter().flat_map(|folder| subfolders.iter().map(|name| folder.join(name))));
    let mut inputs = InputFiles::new(&settings, &survey::own_folders(&own, None), &[])?;
    inputs.warnings.iter().cloned().try_for_each(|warning| listener.warn(warning))?;
    let each = (0..job.view_count()).map(view_name).chain([COLOURED, NEXT, transforms::FILE].map(PathBuf::from));
    let names = Vec::from_iter(subfolders.iter().flat_map(|subfolder| each.clone().map(|name| subfolder.join(name))));
    check_places(job, &inputs, &names)?;

    let mut scene = Scene::open(job, &mut inputs, threads, listener)?;
    let parent = std::env::temp_dir();
    let scratch = Temporary::folder_in(&parent).map_err(|cause| unwritable(&parent, cause).advise("set TMPDIR"))?;
    let folder = Folder::claim(job.output_dir.as_deref().unwrap_or(scratch.path()), &names)?;
    job.clean.iter().chain(&job.report).try_for_each(|file| disk::create_folder(files::folder_of(file)))?;
    let (poses, mut workers) = (scene.poses(listener)?, Worker::team(engine, threads));
    let background = if scene.registrations[0].background[0] > 0.0 { Background::White } else { Background::Black };
    let references = prepare_references(&inputs, background, &mut workers, listener)?;
    let references = references.shared().expect("there are references");
    let maps = job.report.as_ref().map(|_| scratch.path());
    let (mut studio, mut all) = (Studio { poses: &poses, references, workers, folder: &folder, scratch: maps }, vec![]);
    for (index, subfolder) in subfolders.iter().enumerate() {
        all.push(scene.with_splat(index, |scene, splat| {
            inspect_one(job, (scene, splat, index), (&mut studio, subfolder), listener)
        })?);
    }
    folder.ledger.compact()?;

    let views = Vec::from_iter((0..poses.len()).map(|number| Vec::from_iter(all.iter().map(|own| &own.rows[number]))));
    let methods = comparison::methods(&job.splats, &views, true);
    let is_below = |least: f64| methods.iter().filter(|own| own.score.min(own.fidelity.unwrap_or(1.0)) < least).count();
    listener.summary.below_gate = job.fail_below.map_or(0, is_below);
    listener.summary.methods = if methods.len() > 1 { methods.clone() } else { vec![] };
    if let Some(file) = &job.report {
        let mut rows = Vec::from_iter(all.iter().flat_map(|own| own.rows.iter().cloned()));
        if all.len() > 1 {
            rows.iter_mut().for_each(|row| row.viewpoint = Some(format!("{:04}", row.index % poses.len())));
            ranking::rank(&mut rows);
        }
        let report = Report {
            rows: &rows,
            settings: &settings,
            version: env!("CARGO_PKG_VERSION"),
            allow_copies: true,
            pictures: &|row| (folder.path(path_of(&row.query)), Some(layers(scratch.path(), row.index))),
            photo: &|name| path_of(name),
            findings: json!({ "splats": Vec::from_iter(all.iter().map(|own| &own.for_report)) }),
            threads,
        };
        report::write(file, &report, listener)?;
    }
    let result = |(Findings { gaussians, contradicted, places, .. }, figures): (_, comparison::Method)| Inspected {
        splat: figures.method.clone(),
        gaussians,
        contradicted,
        figures,
        places,
    };
    Ok(all.into_iter().zip(methods).map(result).collect())
}
