//! The user's own masks: those of `ignore` and `valid`, and those that come with the cameras.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use image::GrayImage;
use image::imageops::{self, FilterType};

use super::companions::Companions;
use crate::batch::names::{BESIDE_SUFFIX, suffixed};
use crate::batch::store::scene_masks::UsersMasks;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::paths::bare;
use crate::io::{Cameras, Image, View, read_ignore_mask};
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::geometry::same_shape;
use crate::pixels::ignore::IgnoreMask;

pub struct OwnMasks {
    ignore: Option<Companions>,
    valid: Option<Companions>,
    /// The folder `masks` of a COLMAP scene, which need not have one for each image.
    pub of_scene: Option<SceneMasks>,
    /// The folder of the cameras' file.
    folder: PathBuf,
    /// The mask of `ignore` if it is one file, read once.
    shared: Option<(Seen, IgnoreMask)>,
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

/// The user's masks in the folder `masks` of a COLMAP scene.
pub struct SceneMasks {
    all: Companions,
    pub users: UsersMasks,
}

impl SceneMasks {
    fn of_image(&self, name: &Path) -> Option<&Path> {
        // One of priqa's may have the name that is looked for first.
        let others = || [suffixed(name, ".png"), name.with_extension("png"), suffixed(&bare(name), BESIDE_SUFFIX)];
        let first = self.all.of_image(name).filter(|file| self.users.contains(file));
        first.or_else(|| others().iter().find_map(|name| self.users.named(name)))
    }
}

fn scene_masks(cameras: &Cameras) -> Result<Option<SceneMasks>> {
    let is_sparse = |folder: &&Path| folder.file_name().is_some_and(|name| name == "sparse");
    let file = std::path::absolute(&cameras.files()[0]).unwrap_or_default();
    let Some(beside) = file.ancestors().take(3).find(is_sparse).and_then(Path::parent) else { return Ok(None) };
    // nerfstudio keeps the model in `colmap`.
    for scene in beside.ancestors().take(if beside.ends_with("colmap") { 2 } else { 1 }) {
        if let Ok(all) = Companions::new(&scene.join("masks"))
            && let Some(users) = UsersMasks::find(scene)?
        {
            return Ok(Some(SceneMasks { all, users }));
        }
    }
    Ok(None)
}

/// The masks that instant-ngp and 3DGRUT would find beside `image`.
fn masks_beside(image: &Path) -> [MaskFile; 2] {
    let stem = bare(image).file_name().unwrap_or_default().to_string_lossy().into_owned();
    [(format!("dynamic_mask_{stem}.png"), Convention::Dynamic), (format!("{stem}_mask.png"), Convention::Valid)]
        .map(|(name, convention)| MaskFile { path: image.with_file_name(name), convention })
}

/// Removes the `images` that are masks of others.
pub fn drop_masks(images: &mut Vec<PathBuf>) {
    let masks: HashSet<_> = images.iter().flat_map(|image| masks_beside(image).map(|mask| mask.path)).collect();
    images.retain(|image| !masks.contains(image));
}

impl OwnMasks {
    pub fn new(ignore: Option<&Path>, valid: Option<&Path>, cameras: Option<&Cameras>) -> Result<OwnMasks> {
        let mut masks = OwnMasks {
            ignore: ignore.map(Companions::new).transpose()?,
            valid: valid.map(Companions::new).transpose()?,
            of_scene: cameras
                .filter(|_| valid.is_none() && !ignore.is_some_and(Path::is_dir))
                .map_or(Ok(None), scene_masks)?,
            folder: cameras.map(|cameras| cameras.files()[0].with_file_name("")).unwrap_or_default(),
            shared: None,
            warnings: vec![],
        };
        if let Some(file) = ignore.filter(|path| !path.is_dir()) {
            masks.shared = Some((Seen::image(file), read_ignore_mask(file, |warning| masks.warnings.push(warning))?));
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
        let (ignore, absolute) = (self.ignore.as_ref().filter(|_| self.shared.is_none()), std::path::absolute(photo));
        let given =
            [(ignore, Convention::Ignore), (self.valid.as_ref(), Convention::Valid)].map(|(files, convention)| {
                Some(MaskFile { path: files?.of_image(absolute.as_ref().ok()?)?.into(), convention })
            });
        let beside = masks_beside(photo).into_iter().filter(MaskFile::is_listed);
        self.of_view(view).into_iter().chain(given.into_iter().flatten()).chain(beside).collect()
    }

    /// Whether `valid` is a folder that has no mask for a real `photo`.
    pub fn lacks_valid(&self, photo: &Path) -> bool {
        let photo = std::path::absolute(photo).unwrap_or_default();
        self.valid.as_ref().is_some_and(|masks| masks.of_image(&photo).is_none())
    }

    /// The masks that come with a camera.
    pub fn of_view(&self, view: Option<&View>) -> Vec<MaskFile> {
        let Some(view) = view else { return vec![] };
        let name = Path::new(view.name());
        let named = view.mask.as_deref().or_else(|| self.of_scene.as_ref()?.of_image(name));
        let named = named.map(|path| MaskFile { path: path.into(), convention: Convention::Valid });
        let [dynamic, _] = masks_beside(&self.folder.join(name));
        named.into_iter().chain(Some(dynamic).filter(MaskFile::is_listed)).collect()
    }

    /// What `files` leave out of `query`.
    pub fn ignored(&self, files: &[MaskFile], query: &Image) -> Result<Option<IgnoreMask>> {
        if let (Some((seen, shared)), [_]) = (&self.shared, files) {
            return if seen.has_changed() { read_ignore_mask(&seen.path, drop) } else { Ok(shared.clone()) }.map(Some);
        }
        let Some(mut mask) = kept(files, query)? else { return Ok(None) };
        imageops::invert(&mut mask);
        IgnoreMask::new(Frame::new(&mask, mask.width() as usize, mask.height() as usize, PixelFormat::Gray)?).map(Some)
    }
}

impl MaskFile {
    /// Also if it is a link that leads nowhere.
    fn is_listed(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    /// Upright as `image` is: 255 where a pixel counts. White is more than half as bright as the brightest.
    fn read(&self, image: &Image) -> Result<GrayImage> {
        let mask = Image::open(&self.path)?;
        // Resizing it goes through four floats a pixel.
        mask.check_room(18).map_err(|error| error.in_file(&self.path))?;
        let brightest = mask.pixels().iter().fold(0, |brightest, &value| value.max(brightest));
        // A black picture with alpha says it all in its alpha.
        let is_alpha = brightest == 0 && mask.has_alpha();
        let brightness = |at| if is_alpha { mask.alpha(at) } else { mask.colour(at).into_iter().fold(0, u8::max) };
        let middle = if is_alpha { 127 } else { brightest / 2 };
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
    let all = masks.into_iter().reduce(|mut all, mask| {
        let mask = resized(mask, all.dimensions());
        all.iter_mut().zip(mask.iter()).for_each(|(all, kept)| *all &= kept);
        all
    });
    if all.as_ref().is_some_and(|all| !all.contains(&255)) {
        let error = Error::at(ErrorKind::Input, &files[0].path, "the mask leaves out every pixel");
        return Err(error.advise("`ignore` leaves out what is white, and `valid` what is black"));
    }
    Ok(all)
}
