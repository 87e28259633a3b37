//! Photos and masks for a caller that reads the images itself. This is for the bindings, and no part of the stable API.

use std::path::{Path, PathBuf};

use super::folders;
use super::own_masks::{self, OwnMasks, drop_masks};
use crate::error::Result;
use crate::io::{Cameras, Image};
use crate::pixels::ignore::IgnoreMask;

/// The photos below a folder, as a job finds its references.
pub fn photos_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folders::some_images(folder, &[])?.files;
    drop_masks(&mut files);
    Ok(files)
}

/// A scene's cameras, and the masks that come with them.
pub struct MaskedCameras {
    /// As their file gives them.
    pub cameras: Cameras,
    masks: OwnMasks,
}

impl MaskedCameras {
    /// Takes what [`Cameras::open`] does.
    pub fn open(path: &Path) -> Result<MaskedCameras> {
        let cameras = Cameras::open(path)?;
        Ok(MaskedCameras { masks: OwnMasks::new(None, None, Some(&cameras))?, cameras })
    }

    /// What `given` and the masks of its camera leave out of the `query` that was read from `file`.
    pub fn ignored_in(&self, query: &Image, file: &Path, given: Option<&IgnoreMask>) -> Result<Option<IgnoreMask>> {
        let own = self.masks.ignored(&self.masks.of_view(Some(self.cameras.find(file)?)), query)?;
        IgnoreMask::union(own, given).map_err(|error| error.in_file(file))
    }
}

impl std::fmt::Debug for MaskedCameras {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.cameras.fmt(f)
    }
}

/// What the alpha of `photo`, the masks beside its `file` and those of its `scene` hide.
pub fn hidden_in(photo: &Image, file: &Path, scene: Option<&MaskedCameras>) -> Result<Option<IgnoreMask>> {
    let files = match scene {
        Some(MaskedCameras { cameras, masks }) => masks.of_photo(file, Some(cameras.find(file)?)),
        None => OwnMasks::new(None, None, None)?.of_photo(file, None),
    };
    let kept = own_masks::kept(&files, photo)?;
    let kept = kept.map(|kept| own_masks::resized(kept, (photo.width() as u32, photo.height() as u32)));
    Ok(photo.hidden_with(kept.as_ref(), true))
}
