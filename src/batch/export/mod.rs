//! Writes a data set of the real views and each viewpoint's best candidate.

mod colmap;
mod points;
mod transforms;
mod views;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use self::points::Cloud;
use self::views::{ChosenView, Entry};
use super::events::{Event, Halt, Listener, Phase};
use super::finished::Finished;
use super::names::{Namer, flattened};
use super::pool;
use super::settings::MaskPreset;
use super::spelling::spelled;
use super::store::disk;
use super::summary::counted;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::io::{Cameras, Image, LossMask};
use crate::pixels::geometry::Camera;

const SUBFOLDERS: [&str; 3] = ["images", "masks", "sparse"];

/// Where the data set's images are.
#[derive(Clone, Copy, PartialEq)]
pub enum Images {
    /// Copied into a folder that stands alone.
    Copied,
    /// Left where they are, with only a `transforms.json` and white masks added to the output folder.
    InPlace,
}

/// Trainers look images up by base name, so all lie in one folder and no two share a stem.
fn name_copies<'a>(sources: Vec<ChosenView<'a>>, preset: MaskPreset) -> Vec<Entry<'a>> {
    let (mut images, mut masks) = (Namer::default(), Namer::default());
    let entry = |source: ChosenView<'a>| {
        let is_png = preset == MaskPreset::Alpha && source.mask.is_some();
        let extension = source.file.extension().filter(|_| !is_png).map_or("png".into(), spelled);
        let name = images.claim(&[&flattened(&source.name)], &["", "_mask"]).with_added_extension(extension);
        let mask = (preset != MaskPreset::Alpha).then(|| masks.mask(preset, &name));
        Entry { source, image: Path::new("images").join(name), mask }
    };
    sources.into_iter().map(entry).collect()
}

fn name_in_place<'a>(sources: Vec<ChosenView<'a>>, folder: &Path, run: &Finished) -> Result<Vec<Entry<'a>>> {
    let mut masks = Namer::default();
    for mask in run.rows.iter().filter_map(|row| Path::new(row.mask.as_ref()?).file_stem()) {
        masks.claim(&[Path::new(mask)], &[""]);
    }
    let absolute = |file: &Path| std::path::absolute(file).or_kind_at(ErrorKind::Input, file);
    let entry = |source: ChosenView<'a>| {
        let mask = match &source.mask {
            Some(mask) => mask.strip_prefix(folder).map(PathBuf::from).or_else(|_| absolute(mask))?,
            None => masks.mask(MaskPreset::Nerfstudio, &source.name.with_added_extension("png")),
        };
        Ok(Entry { image: absolute(&source.file)?, mask: Some(mask), source })
    };
    sources.into_iter().map(entry).collect()
}

/// The view's image and its camera, rescaled to it.
fn read(entry: &Entry) -> Result<(Image, Option<Camera>)> {
    let source = &entry.source;
    if let Some(path) = [&entry.image].into_iter().chain(&entry.mask).find(|path| path.to_str().is_none()) {
        let error = Error::at(ErrorKind::Input, path, "transforms.json cannot hold a path that is not UTF-8");
        return Err(error.advise("rename it, or use `export`"));
    }
    let image = Image::open(&source.file)?;
    let (width, height) = image.stored_size();
    let camera = source.view.map(|view| view.camera(width, height)).transpose();
    if let Some(mask) = &source.mask {
        mask.metadata().or_kind_at(ErrorKind::Input, mask)?;
    }
    Ok((image, camera.map_err(|error| error.within(&source.file))?))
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
        (None, Some(mask)) => LossMask::all(image).write(folder.join(mask)),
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

fn write_cameras(
    folder: &Path,
    views: &[(&Entry, Camera)],
    cameras: &Cameras,
    images: Images,
    listener: &mut Listener,
) -> Result<(), Halt> {
    let cloud = Cloud::beside(cameras)?;
    if cloud.is_empty() {
        let cause = "the cameras come without points, so the trainer must start from random ones";
        listener.warn(Error::new(ErrorKind::Input, cause))?;
    }
    if !views.iter().all(|(_, camera)| transforms::can_hold(camera)) {
        let warning = Error::new(ErrorKind::Input, "transforms.json cannot hold the cameras' k4, k5 and k6");
        listener.warn(warning.advise("train from the COLMAP model"))?;
    }
    transforms::write(folder, views, &cloud)?;
    if images == Images::Copied {
        colmap::write(&folder.join("sparse/0"), views, cloud.points())?;
    }
    Ok(())
}

/// A view that cannot be read, or has no camera, is reported and left out.
pub fn write(folder: &Path, run: &Finished, images: Images, listener: &mut Listener) -> Result<(), Halt> {
    let preset =
        run.record.settings.masks().ok_or_else(|| Error::new(ErrorKind::Input, "there are no masks to export"))?;
    let (sources, mut faults) = views::choose(run);
    let entries =
        if images == Images::Copied { name_copies(sources, preset) } else { name_in_place(sources, folder, run)? };
    // A failure to write ends the export; a failure to read costs only that view.
    let write_view = |_: &mut (), entry: &Entry| match read(entry) {
        Ok((image, camera)) => write_files(folder, entry, &image, images).map(|()| Ok(camera)),
        Err(fault) => Ok(Err(fault)),
    };
    let cameras = pool::map(&mut vec![(); run.threads], &entries, Phase::Export, listener, write_view)?;
    let mut written = vec![];
    for (entry, camera) in entries.iter().zip(cameras) {
        match camera {
            Ok(camera) => written.push((entry, camera)),
            Err(fault) => faults.push(fault),
        }
    }
    faults
        .into_iter()
        .try_for_each(|fault| listener.emit(Event::LeftOut(&fault.context("left out of the data set"))))?;
    if written.is_empty() {
        return Err(Error::at(ErrorKind::Input, folder, "there is no view to write").into());
    }

    if let Some(cameras) = run.cameras {
        let posed: Vec<_> = written.iter().filter_map(|&(entry, camera)| Some((entry, camera?))).collect();
        write_cameras(folder, &posed, cameras, images, listener)?;
    } else {
        let warning = Error::new(ErrorKind::Input, "the data set has no cameras, which a trainer needs");
        listener.warn(warning.advise("give them with `cameras`"))?;
    }
    if images == Images::Copied {
        remove_others(folder, &written);
        disk::sweep(folder, &SUBFOLDERS);
    }
    let real = written.iter().filter(|(entry, _)| entry.source.mask.is_none()).count();
    let (views, generated) = (counted(written.len(), "view", "views"), written.len() - real);
    listener
        .note(format_args!("the data set is in {}: {views}, {real} real and {generated} generated", folder.display()))
}
