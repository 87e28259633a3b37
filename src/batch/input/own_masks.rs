//! The user's own masks: those of `ignore` and `valid`, and those that come with the cameras.

use std::path::{Path, PathBuf};

use image::GrayImage;
use image::imageops::{self, FilterType};

use super::companions::Companions;
use crate::batch::store::results::Record;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::io::paths::bare;
use crate::io::{Cameras, Image, View};
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::same_shape;
use crate::pixels::ignore::IgnoreMask;

pub struct OwnMasks {
    ignore: Option<Companions>,
    valid: Option<Companions>,
    /// The folder `masks` of a COLMAP scene, which need not have one for each image.
    of_scene: Option<Companions>,
    /// The folder of the cameras' file.
    folder: PathBuf,
    /// The mask of `ignore` if it is one file, read once.
    shared: Option<IgnoreMask>,
    pub warnings: Vec<Error>,
}

/// How a file says what to leave out.
#[derive(Clone, Copy, PartialEq)]
enum Convention {
    /// White is left out, and the mask is upright.
    Ignore,
    /// White is left out, and the mask is stored as its image is. instant-ngp's are so.
    Dynamic,
    /// Black is left out, and the mask is stored as its image is.
    Valid,
}

pub struct MaskFile {
    pub path: PathBuf,
    convention: Convention,
}

/// The folder of masks beside a COLMAP model, unless a run has written its own there.
fn scene_masks(cameras: &Cameras) -> Option<Companions> {
    let is_sparse = |folder: &&Path| folder.file_name().is_some_and(|name| name == "sparse");
    let scene = cameras.files()[0].ancestors().take(3).find(is_sparse)?.parent()?;
    let folder = scene.join("masks");
    (folder.is_dir() && !Record::has_written_masks(scene)).then(|| Companions::new(&folder).ok()).flatten()
}

impl OwnMasks {
    pub fn new(ignore: Option<&Path>, valid: Option<&Path>, cameras: Option<&Cameras>) -> Result<OwnMasks> {
        let mut masks = OwnMasks {
            ignore: ignore.map(Companions::new).transpose()?,
            valid: valid.map(Companions::new).transpose()?,
            of_scene: cameras.filter(|_| valid.or(ignore).is_none()).and_then(scene_masks),
            folder: cameras.map(|cameras| cameras.files()[0].with_file_name("")).unwrap_or_default(),
            shared: None,
            warnings: vec![],
        };
        if let Some(file) = ignore.filter(|path| !path.is_dir()) {
            let image = Image::open(file)?;
            if image.pixels().iter().all(|&value| value == 0) {
                let error =
                    Error::new(ErrorKind::Input, format!("{} is black, so nothing is left out", file.display()));
                masks.warnings.push(error.advise("paint what is to be ignored white"));
            }
            masks.shared = Some(IgnoreMask::new(image.frame()).map_err(|error| error.in_file(file))?);
        }
        let named = cameras.iter().flat_map(|cameras| cameras.views()).filter_map(|view| view.mask.as_deref());
        if let [first, others @ ..] = &Vec::from_iter(named.filter(|file| !file.exists()))[..] {
            let cause = format!("the cameras name this mask, but it is missing, as are {} more", others.len());
            masks.warnings.push(Error::at(ErrorKind::Input, first, cause).advise("their images go without one"));
        }
        Ok(masks)
    }

    /// The masks of a query, which must have one from each setting. `view` is its camera's.
    pub fn of_query(&self, task: &Task, view: Option<&View>) -> Result<Vec<MaskFile>> {
        let mut files = self.of_view(view);
        for (companions, convention) in [(&self.ignore, Convention::Ignore), (&self.valid, Convention::Valid)] {
            let file = companions.as_ref().map(|companions| companions.of_view(task)).transpose()?;
            files.extend(file.map(|file| MaskFile { path: file.into(), convention }));
        }
        Ok(files)
    }

    /// The masks of a real photo. One file for `ignore` belongs to the queries alone.
    pub fn of_photo(&self, photo: &Path, view: Option<&View>) -> Vec<MaskFile> {
        let ignore = self.ignore.as_ref().filter(|_| self.shared.is_none());
        let given =
            [(ignore, Convention::Ignore), (self.valid.as_ref(), Convention::Valid)].map(|(files, convention)| {
                Some(MaskFile { path: files?.of(&Task::of_file(photo)).ok()?.into(), convention })
            });
        self.of_view(view).into_iter().chain(given.into_iter().flatten()).collect()
    }

    fn of_view(&self, view: Option<&View>) -> Vec<MaskFile> {
        let Some(view) = view else { return vec![] };
        let name = Path::new(view.name());
        let of_scene = self.of_scene.as_ref().and_then(|masks| masks.of(&Task::of_file(name)).ok());
        let stem = bare(name).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let dynamic = self.folder.join(name).with_file_name(format!("dynamic_mask_{stem}.png"));
        let files = [(view.mask.as_deref().or(of_scene), Convention::Valid), (Some(&*dynamic), Convention::Dynamic)];
        let existing = |(path, convention): (Option<&Path>, _)| {
            Some(MaskFile { path: path.filter(|path| path.exists())?.into(), convention })
        };
        files.into_iter().filter_map(existing).collect()
    }

    /// What `files` leave out of `query`.
    pub fn ignored(&self, files: &[MaskFile], query: &Image) -> Result<Option<IgnoreMask>> {
        if let (Some(shared), [_]) = (&self.shared, files) {
            return Ok(Some(shared.clone()));
        }
        let Some(mut mask) = kept(files, query)? else { return Ok(None) };
        if mask.iter().all(|&kept| kept == 0) {
            let error = Error::at(ErrorKind::Input, &files[0].path, "the mask leaves out every pixel");
            return Err(error.advise("`ignore` leaves out what is white, and `valid` what is black"));
        }
        imageops::invert(&mut mask);
        IgnoreMask::new(Frame::new(&mask, mask.width() as usize, mask.height() as usize, PixelFormat::Gray)?).map(Some)
    }
}

impl MaskFile {
    /// Upright as `image` is: 255 where a pixel counts. White is more than half as bright as the brightest.
    fn read(&self, image: &Image) -> Result<GrayImage> {
        let mask = Image::open(&self.path)?;
        let brightness = |at: usize| mask.colour(at).into_iter().fold(0, u8::max);
        let middle = mask.pixels().iter().fold(0, |brightest, &value| value.max(brightest)) / 2;
        let kept =
            mask.plane(|at| if (brightness(at) > middle) == (self.convention == Convention::Valid) { 255 } else { 0 });
        let (width, height) = image.stored_size();
        let is_stored = mask.orientation() == 1 && same_shape([mask.width(), mask.height()], [width, height]);
        Ok(if is_stored && self.convention != Convention::Ignore { image.upright_like(kept) } else { kept })
    }
}

pub fn resized(mask: GrayImage, (width, height): (u32, u32)) -> GrayImage {
    if mask.dimensions() == (width, height) {
        mask
    } else {
        imageops::resize(&mask, width, height, FilterType::Nearest)
    }
}

/// 255 for each pixel of the upright `image` that all of `files` keep, at the size of the largest.
pub fn kept(files: &[MaskFile], image: &Image) -> Result<Option<GrayImage>> {
    let mut masks = files.iter().map(|file| file.read(image)).collect::<Result<Vec<_>>>()?;
    masks.sort_by_key(|mask| std::cmp::Reverse(mask.len()));
    Ok(masks.into_iter().reduce(|mut all, mask| {
        let mask = resized(mask, all.dimensions());
        all.iter_mut().zip(mask.iter()).for_each(|(all, kept)| *all &= kept);
        all
    }))
}
