//! Brings what an earlier export and its trainer left in a folder into line with this export.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use image::buffer::ConvertBuffer;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageFormat};
use walkdir::WalkDir;

use super::pictures::straight_rgba;
use super::transforms;
use super::views::Entry;
use crate::batch::store::{disk, downscaled};
use crate::error::{ErrorKind, OrKind, Result};
use crate::files::write_whole;
use crate::io::Image;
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

/// Trainers prefer `images_2` and the like to `images`, so each that is there gets this view. Returns the files written.
pub fn refresh_downscaled(folder: &Path, entry: &Entry) -> Result<Vec<PathBuf>> {
    let (mut written, file) = (vec![], folder.join(&entry.image));
    for (factor, images) in downscaled::folders(folder, "images") {
        let image = Image::open(&file)?;
        let [width, height] = [image.width(), image.height()].map(|side| (side as u32 / factor).max(1));
        let pixels = imageops::resize(&straight_rgba(&image), width, height, FilterType::Triangle);
        let pixels = if image.has_alpha() { pixels.into() } else { DynamicImage::ImageRgb8(pixels.convert()) };
        written.push(images.join(entry.image.file_name().unwrap_or_default()));
        write_as_named(&written[written.len() - 1], &pixels)?;
        if let Some(mask) = &entry.mask {
            let weights = Image::open_gray(folder.join(mask))?;
            let masks = if mask.starts_with("masks") { folder.join(format!("masks_{factor}")) } else { images };
            written.push(masks.join(mask.file_name().unwrap_or_default()));
            let weights = downscaled::shrunk(&weights.plane(|at| weights.pixels()[at]), width, height);
            write_picture(&written[written.len() - 1], &weights.into())?;
        }
    }
    Ok(written)
}

/// Removes the images, masks, cameras and points that are not `wanted`. 3DGS keeps a copy of the points, and prefers it.
pub fn remove_others(folder: &Path, wanted: &HashSet<PathBuf>) {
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
    disk::sweep(folder, &[]);
}
