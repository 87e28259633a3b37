//! Keeps a data set from being poorer than the earlier one in its folder.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use image::buffer::ConvertBuffer;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageFormat};

use super::pictures::straight_rgba;
use super::views::ExportedView;
use crate::batch::names::flattened;
use crate::batch::store::downscaled;
use crate::batch::store::ledger::Ledger;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::write_whole;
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
/// `earlier` one's. `is_cached` tells the files below it that a trainer has made already.
pub fn write_downscaled(
    folder: &Path,
    earlier: &[(u32, PathBuf)],
    entry: &ExportedView,
    is_cached: impl Fn(&Path) -> bool,
) -> Result<()> {
    for (factor, images) in earlier {
        let (image, images) =
            (Image::open(folder.join(&entry.image))?, Path::new(images.file_name().unwrap_or_default()));
        image.check_room(20).map_err(|error| error.in_file(&entry.image))?;
        let [width, height] = [image.width(), image.height()].map(|side| (side as u32 / factor).max(1));
        let name = images.join(entry.image.file_name().unwrap_or_default());
        if !is_cached(&name) {
            let pixels = imageops::resize(&straight_rgba(&image), width, height, FilterType::Triangle);
            let pixels = if image.has_alpha() { pixels.into() } else { DynamicImage::ImageRgb8(pixels.convert()) };
            write_as_named(&folder.join(name), &pixels)?;
        }
        let Some(mask) = &entry.mask else { continue };
        let masks = if mask.starts_with("masks") { PathBuf::from(format!("masks_{factor}")) } else { images.into() };
        let name = masks.join(mask.file_name().unwrap_or_default());
        if !is_cached(&name) {
            let weights = Image::open_gray(folder.join(mask))?;
            let weights = downscaled::shrunk(&weights.plane(|at| weights.pixels()[at]), width, height);
            write_picture(&folder.join(name), &weights.into())?;
        }
    }
    Ok(())
}

/// Fails if the data set in `folder` has a view that `entries` lack, and that may be one of the `failed`. Each of those
/// is a file, and the name of its view.
pub fn protect(ledger: &Ledger, entries: &[ExportedView], failed: &[(PathBuf, PathBuf)]) -> Result<()> {
    let stem = |file: &Path| bare(file).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let wanted = entries.iter().flat_map(|entry| entry.mask.iter().chain([&entry.image]));
    let wanted: HashSet<_> = wanted.map(|file| stem(file)).collect();
    let (folder, images) = (ledger.folder(), ledger.folder().join("images"));
    let earlier = ledger.files().into_iter().filter(|file| file.starts_with(&images) && file.exists());
    let earlier = earlier.map(|file| stem(&file));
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
