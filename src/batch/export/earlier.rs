//! Replaces what an earlier export and its trainer left in a folder.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use image::buffer::ConvertBuffer;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageFormat};
use walkdir::WalkDir;

use super::pictures::straight_rgba;
use super::transforms;
use super::views::{ChosenView, Entry};
use crate::batch::input::own_masks::OwnMasks;
use crate::batch::names::flattened;
use crate::batch::store::downscaled;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{self, temporary, unwritable, write_whole};
use crate::io::Image;
use crate::io::ffmpeg::is_video;
use crate::io::paths::{bare, is_image_extension};
use crate::io::png_file::write_picture;

/// A JPEG where the name says so, and otherwise a PNG, which loaders know by its content.
fn write_as_named(file: &Path, pixels: &DynamicImage) -> Result<()> {
    if pixels.has_alpha() || ImageFormat::from_path(file).ok() != Some(ImageFormat::Jpeg) {
        return write_picture(file, pixels);
    }
    let mut bytes = vec![];
    pixels.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 95)).or_kind(ErrorKind::Output)?;
    write_whole(file, |out| out.write_all(&bytes))
}

/// Trainers prefer `images_2` and the like to `images`, so the data set at `folder` gets this view in each of the
/// `earlier` one's.
pub fn write_downscaled(folder: &Path, earlier: &[(u32, PathBuf)], entry: &Entry) -> Result<()> {
    for (factor, images) in earlier {
        let (image, images) =
            (Image::open(folder.join(&entry.image))?, folder.join(images.file_name().unwrap_or_default()));
        image.check_room(20).map_err(|error| error.in_file(&entry.image))?;
        let [width, height] = [image.width(), image.height()].map(|side| (side as u32 / factor).max(1));
        let pixels = imageops::resize(&straight_rgba(&image), width, height, FilterType::Triangle);
        let pixels = if image.has_alpha() { pixels.into() } else { DynamicImage::ImageRgb8(pixels.convert()) };
        write_as_named(&images.join(entry.image.file_name().unwrap_or_default()), &pixels)?;
        if let Some(mask) = &entry.mask {
            let weights = Image::open_gray(folder.join(mask))?;
            let masks = if mask.starts_with("masks") { folder.join(format!("masks_{factor}")) } else { images };
            let weights = downscaled::shrunk(&weights.plane(|at| weights.pixels()[at]), width, height);
            write_picture(&masks.join(mask.file_name().unwrap_or_default()), &weights.into())?;
        }
    }
    Ok(())
}

/// Fails if the data set in `folder` has a view that `entries` lack, and that may be one of the `failed`. Each of those
/// is a file, and the name of its view.
pub fn protect(folder: &Path, entries: &[Entry], failed: &[(PathBuf, PathBuf)]) -> Result<()> {
    let stem = |file: &Path| bare(file).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let wanted = entries.iter().flat_map(|entry| entry.mask.iter().chain([&entry.image]));
    let wanted: HashSet<_> = wanted.map(|file| stem(file)).collect();
    let earlier = fs::read_dir(folder.join("images")).into_iter().flatten().flatten().map(|entry| stem(&entry.path()));
    let lost: BTreeSet<_> = earlier.filter(|name| !wanted.contains(name) && !name.contains("-held-out")).collect();
    let may_be_lost = |(file, name): &&(PathBuf, PathBuf)| match stem(&flattened(name)) {
        name if file.extension().is_some_and(is_image_extension) => lost.contains(&name),
        name if is_video(file) => lost.iter().any(|lost| lost.starts_with(&name)),
        // A folder may have held any of them.
        _ => !lost.is_empty(),
    };
    let Some((file, _)) = failed.iter().find(may_be_lost) else { return Ok(()) };
    let cause = format!("without {} it would lose a view, so it is left as it was", file.display());
    Err(Error::at(ErrorKind::Input, folder, cause).advise("mend that input, or export to another folder"))
}

/// Fails if the `earlier` mask of a real photo leaves out pixels, and the photo has none now because its own is missing.
pub fn protect_mask(earlier: &Path, is_alpha: bool, source: &ChosenView, masks: &OwnMasks) -> Result<()> {
    if !source.is_real {
        return Ok(());
    }
    let Some(missing) = masks.only_missing(&source.file, source.view) else { return Ok(()) };
    let leaves_out = |mask: Image| if is_alpha { mask.has_alpha() } else { mask.pixels().iter().any(|&at| at < 255) };
    if Image::open(earlier).is_ok_and(leaves_out) {
        let cause = format!("without {} it would lose its mask, so it is left as it was", missing.display());
        return Err(Error::at(ErrorKind::Input, earlier, cause).advise("bring that back, or write to another folder"));
    }
    Ok(())
}

/// Moves the data set that was made `apart` into `folder`, and removes what is left of the earlier one.
pub fn replace(folder: &Path, apart: &Path) -> Result<()> {
    // The cameras come last, so that they name no image that is not there yet.
    let made =
        WalkDir::new(apart).into_iter().filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    let made = made.map(|entry| Ok(entry?.path().strip_prefix(apart).expect("it is below").into()));
    let mut made: Vec<PathBuf> = made.collect::<walkdir::Result<_>>().or_kind_at(ErrorKind::Output, apart)?;
    made.sort_by_key(|file| file.starts_with("sparse") || file.iter().count() == 1);
    temporary::undisturbed(|| {
        for (from, to) in made.iter().map(|file| (apart.join(file), folder.join(file))) {
            // A subfolder may be a link to another drive.
            let moved = || fs::rename(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop));
            fs::create_dir_all(files::folder_of(&to)).and_then(|()| moved()).map_err(|cause| unwritable(&to, cause))?;
        }
        remove_others(folder, &made.iter().map(|file| folder.join(file)).collect());
        Ok(())
    })
}

/// Removes the images, masks, cameras and points that are not `wanted`. 3DGS keeps a copy of the points, and prefers it.
fn remove_others(folder: &Path, wanted: &HashSet<PathBuf>) {
    let smaller = downscaled::folders(folder, "images").into_iter().map(|(_, images)| images);
    let places =
        ["images", "sparse/0", transforms::FILE, transforms::CLOUD_FILE, "points3d.ply"].map(|name| folder.join(name));
    for place in places.into_iter().chain(smaller).chain(downscaled::mask_folders(folder)) {
        for entry in WalkDir::new(place).follow_root_links(false).contents_first(true).into_iter().flatten() {
            if entry.file_type().is_dir() {
                fs::remove_dir(entry.path()).ok();
            } else if !wanted.contains(entry.path()) && (entry.depth() > 0 || entry.file_type().is_file()) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }
}
