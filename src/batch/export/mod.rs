//! Writes a data set of the real views and each viewpoint's best candidate.

mod caches;
mod cloud;
mod colmap;
mod command;
pub mod destination;
mod earlier;
pub mod material;
mod pictures;
pub mod transforms;
mod triangulation;
mod undistort;
pub mod views;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use self::destination::Destination;
use self::material::Material;
use self::pictures::{Surround, ViewImage};
use self::undistort::LensRule;
use self::views::{Chosen, ChosenView, ExportedView};
use super::events::{Event, Halt, Listener, Phase};
use super::names::{Namer, flattened};
use super::pool;
use super::preset::{MaskPreset, Trainer};
use super::settings::Background;
use super::store::{disk, downscaled};
use super::summary::counted;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::temporary::Temporary;
use crate::files::unwritable;
use crate::io::paths::bare;
use crate::io::points::Point;
use crate::io::{Cameras, Image, View};

/// Where the data set's images are.
#[derive(Clone, Copy, PartialEq)]
pub enum Images {
    /// Copied into a folder that stands alone.
    Copied,
    /// Left where they are, with only a `transforms.json` and the real views' masks added to the output folder.
    InPlace,
    /// The same, where a copied data set is made too.
    BesideCopy,
}

/// A failure to write ends the export. The inner one is a failure to read, which costs only its view.
type ViewOutcome = Result<Result<ExportedView>>;

/// How many generated views tell the colour of the background.
const BACKGROUND_SAMPLES: usize = 5;

fn surround(sources: &[ChosenView], material: &Material, preset: MaskPreset) -> Surround {
    let is_on_white = |source: &ChosenView| Image::open(&source.file).is_ok_and(|image| image.is_on_white());
    match material.settings.background {
        Background::Auto if sources.iter().rev().take(BACKGROUND_SAMPLES).any(is_on_white) => Surround::White,
        Background::Auto if preset.trainer().reads_cut_outs => Surround::Transparent,
        Background::Auto | Background::Black => Surround::Black,
        Background::White => Surround::White,
    }
}

fn lens_rule(sources: &[ChosenView], preset: MaskPreset, undistorts_all: bool) -> LensRule {
    let is_fisheye = |source: &ChosenView| source.view.and_then(View::any_camera).is_some_and(|own| own.is_fisheye());
    LensRule { lenses: preset.trainer().lenses, undistorts_all, all_are_fisheyes: sources.iter().all(is_fisheye) }
}

/// Trainers look images up by base name, so all lie in one folder and no two share a stem.
fn copy_views(
    folder: &Path,
    sources: &[ChosenView],
    material: &Material,
    preset: MaskPreset,
    listener: &mut Listener,
) -> Result<Vec<Result<ExportedView>>, Halt> {
    let (mut namer, lenses) = (Namer::default(), lens_rule(sources, preset, material.undistorts));
    let surround = LazyLock::new(|| surround(sources, material, preset));
    let named =
        Vec::from_iter(sources.iter().map(|source| (source, namer.claim(&[&flattened(&source.name)], &["", "_mask"]))));
    pool::map(&mut vec![(); material.threads], &named, Phase::Export, listener, |_, (source, stem)| -> ViewOutcome {
        source.while_unchanged(|| {
            let picture = ViewImage::read(source, material, preset);
            match picture.and_then(|picture| Ok((picture.undistortion(lenses)?, picture))) {
                Ok((lens, picture)) => picture.write(folder, stem, preset, &|| *surround, lens.as_ref()).map(Ok),
                Err(fault) => Ok(Err(fault)),
            }
        })
    })
}

/// The real views' masks are written below `staged`, for `folder`.
fn name_views_in_place(
    folder: &Path,
    staged: &Path,
    (sources, taken): (&[ChosenView], &[PathBuf]),
    material: &Material,
    listener: &mut Listener,
) -> Result<Vec<Result<ExportedView>>, Halt> {
    let (mut masks, preset) = (Namer::default(), MaskPreset::Nerfstudio);
    for mask in taken {
        masks.claim(&[mask], &[""]);
    }
    let lenses = lens_rule(sources, preset, false);
    let absolute = |file: &Path| std::path::absolute(file).or_kind_at(ErrorKind::Input, file);
    let mut paths = |source: &ChosenView| -> Result<[PathBuf; 2]> {
        let mask = match &source.mask {
            Some(mask) => mask.strip_prefix(folder).map(PathBuf::from).or_else(|_| absolute(mask))?,
            None => masks.mask(preset, &source.name.with_added_extension("png")).expect("nerfstudio has masks"),
        };
        let paths = [absolute(&source.file)?, mask];
        if let Some(path) = paths.iter().find(|path| path.to_str().is_none()) {
            let error = Error::at(ErrorKind::Input, path, "transforms.json cannot hold a path that is not UTF-8");
            return Err(error.advise("rename it, or use `export`"));
        }
        Ok(paths)
    };
    let named = Vec::from_iter(sources.iter().map(|source| (source, paths(source))));
    pool::map(&mut vec![(); material.threads], &named, Phase::Export, listener, |_, (source, paths)| -> ViewOutcome {
        source.while_unchanged(|| {
            let picture = ViewImage::read(source, material, preset)
                .and_then(|picture| picture.check_in_place(lenses).map(|()| picture));
            match paths.clone().and_then(|paths| Ok((paths, picture?))) {
                Ok(([image, mask], picture)) => picture.write_in_place(staged, image, mask).map(Ok),
                Err(fault) => Ok(Err(fault)),
            }
        })
    })
}

/// A second copy of a real view, whose name comes first, for a trainer that holds that one out.
fn copy_to_hold_out(folder: &Path, entries: &[ExportedView], preset: MaskPreset) -> Result<ExportedView> {
    let first = entries.iter().filter_map(|entry| entry.image.file_name()?.to_str()).min().unwrap_or_default();
    let stem: String =
        if first > "0-held-out~" { "0-held-out".into() } else { format!(" {}-held-out", first.replace('.', "_")) };
    let view = &entries[0];
    let image = view.image.with_file_name(stem).with_added_extension(view.image.extension().unwrap_or_default());
    let mask = view.mask.as_ref().and_then(|_| Namer::default().mask(preset, image.file_name()?.as_ref()));
    for (from, to) in [(&view.image, &image)].into_iter().chain(view.mask.iter().zip(&mask)) {
        disk::copy(&folder.join(from), &folder.join(to))?;
    }
    Ok(ExportedView { image, mask, ..view.clone() })
}

fn write_cameras(
    folder: &Path,
    entries: &[ExportedView],
    (material, cameras): (&Material, &Cameras),
    (preset, images): (MaskPreset, Images),
    points: &mut Option<Vec<Point>>,
    listener: &mut Listener,
) -> Result<(), Halt> {
    let views = Vec::from_iter(entries.iter().filter_map(|entry| Some((entry, entry.camera?))));
    let points = match points {
        Some(points) => points,
        None => points.insert(cloud::points(folder, cameras, &views, material.threads, listener)?),
    };
    if preset.trainer().reads_transforms {
        transforms::write(folder, &views, points)?;
    }
    if images == Images::Copied {
        colmap::write(&folder.join("sparse/0"), &views, points)?;
    }
    Ok(())
}

/// Adds the downscaled copies that the earlier data set had, and that no trainer has made.
fn add_downscaled(
    destination: &Destination,
    staged: &Path,
    entries: &[ExportedView],
    threads: usize,
    listener: &mut Listener,
) -> Result<(), Halt> {
    let folder = destination.ledger.folder();
    let cached = caches::check(destination, &destination.changes(staged, true)?)?;
    let (factors, is_cached) =
        (downscaled::folders(folder, "images"), |name: &Path| cached.contains(&bare(&folder.join(name))));
    let shrink = |_: &mut (), entry: &ExportedView| earlier::write_downscaled(staged, &factors, entry, is_cached);
    pool::map(&mut vec![(); threads], entries, Phase::Export, listener, shrink).map(drop)
}

/// A view that cannot be read, or has no camera, is reported and left out. The data set is made apart, and replaces an
/// earlier one only once it is whole. `points` are made if there are none yet, and serve the run's next data set.
pub fn write<'a>(
    destination: Destination,
    material: &Material,
    choose: impl FnOnce(&Trainer) -> Chosen<'a>,
    images: Images,
    points: &mut Option<Vec<Point>>,
    listener: &mut Listener,
) -> Result<(), Halt> {
    let Destination { ledger, preset, .. } = destination;
    let preset = if material.settings.soft { preset.for_weights() } else { preset };
    let (folder, trainer) = (ledger.folder(), preset.trainer());
    let (Chosen { views: sources, mut faults, mut failed, mask_stems }, mut entries) = (choose(&trainer), vec![]);
    let apart = Temporary::folder_in(folder).map_err(|cause| unwritable(folder, cause))?;
    let place = apart.path();
    let results = match images {
        Images::Copied => copy_views(place, &sources, material, preset, listener)?,
        Images::InPlace | Images::BesideCopy => {
            name_views_in_place(folder, place, (&sources, &mask_stems), material, listener)?
        }
    };
    let unread = sources.iter().zip(&results).filter(|(_, result)| result.is_err());
    failed.extend(unread.map(|(source, _)| (source.file.clone(), source.name.clone())));
    failed.extend(listener.left_out.iter().map(|file| (file.clone(), file.file_name().unwrap_or_default().into())));
    for result in results {
        match result {
            Ok(entry) => entries.push(entry),
            Err(fault) => faults.push(fault),
        }
    }
    faults
        .into_iter()
        .try_for_each(|fault| listener.emit(Event::LeftOut(&fault.context("left out of the data set"))))?;
    if images == Images::Copied {
        earlier::protect(ledger, &entries, &failed)?;
    }
    if entries.is_empty() {
        return Err(Error::at(ErrorKind::Input, folder, "there is no view to write").into());
    }
    if let Some(source) = sources.iter().find(|source| source.is_real && material.own_masks.lacks_valid(&source.file)) {
        let cause = "this photo has no mask in `valid`, so it is exported without one, as are any like it";
        listener.warn(Error::at(ErrorKind::Input, &source.file, cause))?;
    }
    let real = entries.iter().filter(|entry| entry.is_real).count();
    let (views, generated) = (counted(entries.len(), "view", "views"), entries.len() - real);
    if trainer.holds_out_first && !material.is_exact && material.cameras.is_some() {
        entries.push(copy_to_hold_out(place, &entries, preset)?);
    }

    if let Some(cameras) = material.cameras {
        write_cameras(place, &entries, (material, cameras), (preset, images), points, listener)?;
    } else {
        let warning = Error::new(ErrorKind::Input, "the data set has no cameras, which a trainer needs");
        listener.warn(warning.advise("give them with `cameras`"))?;
    }
    if images == Images::Copied {
        add_downscaled(&destination, place, &entries, material.threads, listener)?;
    }
    destination.apply(&destination.changes(place, images == Images::Copied)?)?;
    // The copied data set is the one to train on.
    if images == Images::BesideCopy {
        return Ok(());
    }
    listener.note(format_args!(
        "the data set is in {}: {views}, {real} real and {generated} generated",
        folder.display()
    ))?;
    let sides = entries.iter().filter_map(|entry| entry.camera).map(|camera| camera.width().max(camera.height()));
    let Some(side) = sides.max() else { return Ok(()) };
    listener.note(format_args!("train on it with: {}", command::command(&trainer, folder, side)))
}
