//! Writes one view's image and mask, so that every loader sees the pixels that its camera describes.

use std::fs::File;
use std::path::{Path, PathBuf};

use image::{DynamicImage, GrayImage, RgbImage, RgbaImage, imageops};

use super::material::Material;
use super::undistort::{LensRule, Undistortion};
use super::views::{ChosenView, ExportedView};
use crate::batch::input::own_masks;
use crate::batch::names::Namer;
use crate::batch::preset::MaskPreset;
use crate::batch::spelling::spelled;
use crate::batch::store::{disk, downscaled};
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{self, write_whole};
use crate::io::Image;
use crate::io::image::jpeg;
use crate::io::loss_mask::{read_loss_mask, with_alpha};
use crate::io::png_file::write_picture;
use crate::pixels::geometry::Camera;

/// What lies around a cut-out object in the data set.
#[derive(Clone, Copy, PartialEq)]
pub enum Surround {
    Transparent,
    Black,
    White,
}

pub struct ViewImage<'a> {
    source: &'a ChosenView<'a>,
    image: Image,
    /// Upright, at the image's size. `None` keeps everything.
    weights: Option<GrayImage>,
    camera: Option<Camera>,
    /// The camera fits the image only once that is turned upright.
    describes_upright: bool,
}

/// The upright image, with colours that are not multiplied by their alpha.
pub fn straight_rgba(image: &Image) -> RgbaImage {
    RgbaImage::from_fn(image.width() as u32, image.height() as u32, |x, y| {
        let at = y as usize * image.width() + x as usize;
        let alpha = u32::from(image.alpha(at));
        let [r, g, b] = image.colour(at).map(|c| ((255 * u32::from(c) + alpha / 2) / alpha.max(1)).min(255) as u8);
        [r, g, b, alpha as u8].into()
    })
}

/// Decoders stop at the end of the image, so zeros after it change nothing.
fn pad(file: &Path, least_bytes: usize) -> Result<()> {
    let pad = || {
        let file = File::options().append(true).open(file)?;
        if file.metadata()?.len() < least_bytes as u64 { file.set_len(least_bytes as u64) } else { Ok(()) }
    };
    pad().map_err(|cause| files::unwritable(file, cause))
}

impl<'a> ViewImage<'a> {
    pub fn read(source: &'a ChosenView, material: &Material, preset: MaskPreset) -> Result<ViewImage<'a>> {
        let image = Image::open(&source.file)?;
        // Resizing a mask goes through four floats a pixel.
        image.check_room(20).map_err(|error| error.in_file(&source.file))?;
        let (width, height) = image.stored_size();
        let stored = source.view.map(|view| {
            view.cropped_camera(width, height)
                .filter(|_| source.is_cropped)
                .map_or_else(|| view.camera(width, height), Ok)
        });
        let stored = stored.transpose();
        let describes_upright = stored.is_err();
        let upright = |_| source.view.map(|view| view.camera(image.width(), image.height())).transpose();
        let camera = stored.or_else(upright).map_err(|error| error.within(&source.file))?;
        let weights = match &source.mask {
            Some(mask) => Some(read_loss_mask(mask, preset.is_alpha(), &image)?),
            None if source.is_real => own_masks::kept(&material.own_masks.of_photo(&source.file, source.view), &image)?,
            None => None,
        };
        let mut weights =
            weights.map(|weights| own_masks::resized(weights, (image.width() as u32, image.height() as u32)));
        if let Some(cells) = &source.intruders {
            let kept = imageops::resize(cells, image.width() as u32, image.height() as u32, imageops::Triangle);
            let own = |at: usize| weights.as_ref().map_or(255, |weights| weights.as_raw()[at]);
            weights = Some(image.plane(|at| if kept.as_raw()[at] >= 128 { own(at) } else { 0 }));
        }
        if image.has_alpha() && !image.is_cut_out() {
            let kept = |at: usize| weights.as_ref().map_or(255, |weights| weights.as_raw()[at]);
            weights = Some(image.plane(|at| if image.is_opaque(at) { kept(at) } else { 0 }));
        }
        Ok(ViewImage { source, image, weights, camera, describes_upright })
    }

    fn upright_weights(&self) -> GrayImage {
        self.weights.clone().unwrap_or_else(|| self.image.plane(|_| 255))
    }

    /// Turns upright pixels as the camera describes them.
    fn as_described(&self, upright: impl Into<DynamicImage>) -> DynamicImage {
        if self.describes_upright { upright.into() } else { self.image.stored_like(upright.into()) }
    }

    fn entry(&self, image: PathBuf, mask: Option<PathBuf>) -> ExportedView {
        ExportedView { is_real: self.source.is_real, camera: self.camera, image, mask }
    }

    /// Why a loader would misread the image where it lies, if it would.
    pub fn check_in_place(&self, lenses: LensRule) -> Result<()> {
        let cause = if self.describes_upright {
            "it fits its camera only once it is turned upright"
        } else if self.camera.is_some_and(|camera| !lenses.keeps(&camera)) {
            "transforms.json cannot hold its lens"
        } else {
            return Ok(());
        };
        Err(Error::at(ErrorKind::Input, &self.source.file, cause).advise("use `export`"))
    }

    /// Leaves the image where it is. A real view gets its `mask` below `folder`.
    pub fn write_in_place(&self, folder: &Path, image: PathBuf, mask: PathBuf) -> Result<ExportedView> {
        if self.source.is_real {
            write_picture(&folder.join(&mask), &self.as_described(self.upright_weights()))?;
            downscaled::write_masks(&downscaled::copies(&self.source.file, folder, &mask), &self.upright_weights())?;
        }
        Ok(self.entry(image, Some(mask)))
    }

    /// How the image is resampled, if it is.
    pub fn undistortion(&self, lenses: LensRule) -> Result<Option<Undistortion>> {
        let Some(camera) = self.camera.filter(|camera| !lenses.keeps(camera)) else { return Ok(None) };
        let error =
            || Error::at(ErrorKind::Input, &self.source.file, "no pinhole view fits within it; check its camera");
        Undistortion::new(camera).map(Some).ok_or_else(error)
    }

    /// The upright image without alpha. Only a cut-out object shows the background.
    fn opaque(&self, is_on_white: impl Fn() -> bool) -> DynamicImage {
        let image = &self.image;
        if !image.is_cut_out() {
            return DynamicImage::from(straight_rgba(image)).into_rgb8().into();
        }
        let laid = if is_on_white() { image.clone().over_white() } else { image.clone() };
        RgbImage::from_raw(image.width() as u32, image.height() as u32, laid.pixels().into()).expect("it is RGB").into()
    }

    /// Copies the file if every loader reads it as we do, or will once it claims no orientation.
    fn try_copy(&self, to: &Path) -> Result<bool> {
        let file = &self.source.file;
        if !self.image.is_plain() || self.describes_upright {
            return Ok(false);
        }
        if self.image.orientation() == 1 {
            return disk::copy(file, to).map(|()| true);
        }
        let mut bytes = files::read(file, u64::MAX).or_kind_at(ErrorKind::Input, file)?;
        if jpeg::clear_orientation(&mut bytes) {
            write_whole(to, |out| out.write_all(&bytes)).map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// Writes it into the data set at `folder`. `stem` is its name in `images`, without an extension.
    pub fn write(
        &self,
        folder: &Path,
        stem: &Path,
        preset: MaskPreset,
        surround: &(dyn Fn() -> Surround + Sync),
        undistortion: Option<&Undistortion>,
    ) -> Result<ExportedView> {
        let resampled = |upright: DynamicImage| match (self.as_described(upright), undistortion) {
            (DynamicImage::ImageLuma8(mask), Some(lens)) => lens.apply(&mask).into(),
            (DynamicImage::ImageRgb8(image), Some(lens)) => lens.apply(&image).into(),
            (image, Some(lens)) => lens.apply(&image.into_rgba8()).into(),
            (image, None) => image,
        };
        let alpha = self.weights.as_ref().filter(|_| preset.is_alpha());
        let is_laid = self.image.has_alpha() && !(self.image.is_cut_out() && surround() == Surround::Transparent);
        let mut name = stem.with_added_extension(self.source.file.extension().map_or("png".into(), spelled));
        let is_changed = alpha.is_some() || is_laid || undistortion.is_some();
        if is_changed || !self.try_copy(&folder.join("images").join(&name))? {
            name = stem.with_added_extension("png");
            let pixels = match alpha {
                Some(weights) => with_alpha(&self.image, weights).into(),
                None if self.image.has_alpha() && !is_laid => straight_rgba(&self.image).into(),
                None => self.opaque(|| surround() == Surround::White),
            };
            write_picture(&folder.join("images").join(&name), &resampled(pixels))?;
        }
        pad(&folder.join("images").join(&name), preset.trainer().least_image_bytes)?;

        let mask = Namer::default().mask(preset, &name).filter(|_| !preset.is_alpha());
        if let Some(mask) = &mask {
            let weights = self.upright_weights();
            let is_binary = weights.iter().all(|weight| matches!(weight, 0 | 255));
            let mut weights = resampled(weights.into()).into_luma8();
            // A pixel that is mixed from a dropped one is dropped.
            if is_binary {
                weights.iter_mut().for_each(|weight| *weight = if *weight < 254 { 0 } else { 255 });
            }
            write_picture(&folder.join(mask), &weights.into())?;
        }
        let camera = undistortion.map(|lens| lens.pinhole).or(self.camera);
        Ok(ExportedView { camera, ..self.entry(Path::new("images").join(name), mask) })
    }
}
