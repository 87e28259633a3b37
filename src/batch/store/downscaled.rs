//! Masks for a scene's downscaled images: beside `images_2`, nerfstudio wants `masks_2`.

use std::fs;
use std::path::{Path, PathBuf};

use image::GrayImage;
use image::imageops::{self, FilterType};

use crate::error::Result;
use crate::files;
use crate::io::Image;
use crate::io::png_file::write_picture;

/// The folders `NAME_2`, `NAME_4` and so on in `scene`, each with its factor.
pub fn folders(scene: &Path, name: &str) -> Vec<(u32, PathBuf)> {
    let entries = files::entries(&scene.join("."));
    let factor = |entry: &fs::DirEntry| entry.file_name().to_str()?.strip_prefix(name)?.strip_prefix('_')?.parse().ok();
    let found = entries.filter_map(|entry| Some((factor(&entry)?, entry.path())));
    let mut found = Vec::from_iter(found.filter(|(factor, folder)| *factor > 0 && folder.is_dir()));
    found.sort();
    found
}

/// `masks`, and those for downscaled images.
pub fn mask_folders(output: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folders(output, "masks").into_iter().map(|(_, folder)| folder).chain([output.join("masks")])
}

/// For an image below a folder `images`: each downscaled copy, and where its mask goes. `mask` is that of the image
/// itself, below `output`.
pub fn copies(image: &Path, output: &Path, mask: &Path) -> Vec<(PathBuf, PathBuf)> {
    let images = image.ancestors().skip(1).find(|folder| folder.ends_with("images"));
    let (Some(images), Ok(mask)) = (images, mask.strip_prefix("masks")) else { return vec![] };
    let below = image.strip_prefix(images).unwrap_or(image);
    let copy = |(factor, folder): (u32, PathBuf)| {
        let names = [below.into(), below.with_extension("png"), below.with_extension("jpg")];
        let copy = names.into_iter().map(|name: PathBuf| folder.join(name)).find(|copy| copy.is_file())?;
        Some((copy, output.join(format!("masks_{factor}")).join(mask)))
    };
    folders(&images.with_file_name(""), "images").into_iter().filter_map(copy).collect()
}

/// A mask of only 0 and 255 stays so.
pub fn shrunk(mask: &GrayImage, width: u32, height: u32) -> GrayImage {
    let is_binary = mask.iter().all(|value| matches!(value, 0 | 255));
    imageops::resize(mask, width, height, if is_binary { FilterType::Nearest } else { FilterType::Triangle })
}

/// Writes to `file` the mask of a downscaled `copy`, given the `upright` one of its original.
pub fn write_mask(file: &Path, copy: &Path, upright: &GrayImage) -> Result<()> {
    let copy = Image::open(copy)?;
    write_picture(file, &copy.stored_like(shrunk(upright, copy.width() as u32, copy.height() as u32).into()))
}

/// [`write_mask`] for each of `copies`.
pub fn write_masks(copies: &[(PathBuf, PathBuf)], upright: &GrayImage) -> Result<()> {
    copies.iter().try_for_each(|(copy, file)| write_mask(file, copy, upright))
}
