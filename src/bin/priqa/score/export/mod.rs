//! `--export`: a data set of the real views and each viewpoint's best candidate.

mod colmap;
mod points;
mod transforms;
mod views;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use priqa::Camera;
use priqa::io::{Image, LossMask};
use walkdir::WalkDir;

use self::views::Source;
use super::finish::Finished;
use super::masks::Preset;
use super::names::{Namer, flattened};
use super::progress::Progress;
use super::spelling::spelled;
use super::summary::counted;
use super::{disk, pool};
use crate::{Outcome, console};

const SUBFOLDERS: [&str; 3] = ["images", "masks", "sparse"];

#[derive(Clone, Copy, PartialEq)]
pub enum Images {
    /// Into a folder that stands alone.
    Copied,
    /// Left where they are, with only a `transforms.json` and white masks added to the output folder.
    InPlace,
}

/// A view of the data set. Its paths are below the data set's folder, or absolute.
struct Entry<'a> {
    source: Source<'a>,
    image: PathBuf,
    mask: Option<PathBuf>,
}

/// Trainers look images up by base name, so all lie in one folder and no two share a stem.
fn name_copies<'a>(sources: Vec<Source<'a>>, preset: Preset) -> Vec<Entry<'a>> {
    let (mut images, mut masks) = (Namer::default(), Namer::default());
    let entry = |source: Source<'a>| {
        let is_png = preset == Preset::Alpha && source.mask.is_some();
        let extension = source.file.extension().filter(|_| !is_png).map_or("png".into(), spelled);
        let name = images.claim(&[&flattened(&source.name)], &["", "_mask"]).with_added_extension(extension);
        let mask = (preset != Preset::Alpha).then(|| preset.claim_mask(&mut masks, &name));
        Entry { source, image: Path::new("images").join(name), mask }
    };
    sources.into_iter().map(entry).collect()
}

fn name_in_place<'a>(sources: Vec<Source<'a>>, folder: &Path, run: &Finished) -> Result<Vec<Entry<'a>>> {
    let mut masks = Namer::default();
    for mask in run.rows.iter().filter_map(|row| Path::new(row.mask.as_ref()?).file_stem()) {
        masks.claim(&[Path::new(mask)], &[""]);
    }
    let entry = |source: Source<'a>| {
        let mask = match &source.mask {
            Some(mask) => mask.strip_prefix(folder).map(PathBuf::from).or_else(|_| std::path::absolute(mask))?,
            None => Preset::Nerfstudio.claim_mask(&mut masks, &source.name.with_added_extension("png")),
        };
        Ok(Entry { image: std::path::absolute(&source.file)?, mask: Some(mask), source })
    };
    sources.into_iter().map(entry).collect()
}

/// The view's image and its camera, rescaled to it.
fn read(entry: &Entry) -> Result<(Image, Option<Camera>)> {
    let source = &entry.source;
    if let Some(path) = [&entry.image].into_iter().chain(&entry.mask).find(|path| path.to_str().is_none()) {
        bail!("{}: transforms.json cannot hold a path that is not UTF-8; rename it, or use --export", path.display());
    }
    let image = Image::open(&source.file)?;
    let (width, height) = image.stored_size();
    let camera = source.view.map(|view| view.camera(width, height)).transpose();
    if let Some(mask) = &source.mask {
        mask.metadata().with_context(|| mask.display().to_string())?;
    }
    Ok((image, camera.with_context(|| source.file.display().to_string())?))
}

fn write_files(folder: &Path, entry: &Entry, image: &Image, images: Images) -> Result<()> {
    let (source, copies) = (&entry.source, images == Images::Copied);
    if copies {
        // Where the data set has no mask files, a candidate's mask is its image with alpha.
        let with_alpha = source.mask.as_deref().filter(|_| entry.mask.is_none());
        disk::copy(with_alpha.unwrap_or(&source.file), &folder.join(&entry.image))?;
    }
    match (&source.mask, &entry.mask) {
        (Some(own), Some(mask)) if copies => disk::copy(own, &folder.join(mask)),
        (None, Some(mask)) => Ok(LossMask::all(image).write(folder.join(mask))?),
        _ => Ok(()),
    }
}

/// Removes the images and masks of an earlier export that this one does not hold.
fn remove_others(folder: &Path, written: &[(&Entry, Option<Camera>)]) {
    let wanted = written.iter().flat_map(|(entry, _)| [&entry.image].into_iter().chain(&entry.mask));
    let wanted: HashSet<_> = wanted.map(|path| folder.join(path)).collect();
    let walks =
        SUBFOLDERS[..2].iter().map(|name| WalkDir::new(folder.join(name)).follow_root_links(false).min_depth(1));
    for file in walks.flatten().flatten().filter(|file| !wanted.contains(file.path())) {
        std::fs::remove_file(file.path()).ok();
    }
}

/// A view that cannot be read, or has no camera, is reported and left out.
pub fn write(folder: &Path, run: &Finished, images: Images) -> Result<Outcome> {
    let preset = run.preset().context("there are no masks to export")?;
    let (sources, mut faults) = views::choose(run);
    let entries =
        if images == Images::Copied { name_copies(sources, preset) } else { name_in_place(sources, folder, run)? };
    let progress = Progress::new("export", entries.len(), run.options.quiet);
    let cameras = pool::map(&mut vec![(); run.threads], &entries, |_, entry| {
        progress.advance();
        match read(entry) {
            Ok((image, camera)) => write_files(folder, entry, &image, images).map(|()| Ok(camera)),
            Err(fault) => Ok(Err(fault)),
        }
    })?;
    progress.clear();
    let written = entries.iter().zip(cameras).map(|(entry, camera)| Ok((entry, camera?)));
    let written: Vec<_> = written.filter_map(|view| view.map_err(|fault| faults.push(fault)).ok()).collect();
    faults.iter().for_each(|fault| console::note(format_args!("error: left out of the data set: {fault:#}")));
    ensure!(!written.is_empty(), "{}: there is no view to write", folder.display());

    let posed: Vec<_> = written.iter().filter_map(|&(entry, camera)| Some((entry, camera?))).collect();
    if let Some(cameras) = run.cameras {
        let cloud = points::Cloud::beside(cameras)?;
        transforms::write(folder, &posed, &cloud)?;
        if images == Images::Copied {
            colmap::write(&folder.join("sparse/0"), &posed, cloud.points())?;
        }
    } else {
        console::note("the data set has no cameras, which a trainer needs; give them with --cameras");
    }
    if images == Images::Copied {
        remove_others(folder, &written);
        disk::sweep(folder, &SUBFOLDERS);
    }
    let real = written.iter().filter(|(entry, _)| entry.source.mask.is_none()).count();
    let (views, generated) = (counted(written.len(), "view", "views"), written.len() - real);
    run.tell(format_args!("the data set is in {}: {views}, {real} real and {generated} generated", folder.display()));
    Ok(if faults.is_empty() { Outcome::Success } else { Outcome::BadInput })
}
