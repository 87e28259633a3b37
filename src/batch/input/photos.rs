//! Real photos for a caller that prepares them itself. This is for the bindings, and no part of the stable API.

use std::path::{Path, PathBuf};

use super::folders;
use super::own_masks::{self, OwnMasks, drop_masks};
use crate::error::Result;
use crate::io::Image;
use crate::pixels::ignore::IgnoreMask;

/// The photos below a folder, as a job finds its references.
pub fn photos_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folders::some_images(folder, &[])?.files;
    drop_masks(&mut files);
    Ok(files)
}

/// What the alpha of `photo` and the masks beside its `file` hide.
pub fn hidden_in(photo: &Image, file: &Path) -> Result<Option<IgnoreMask>> {
    let kept = own_masks::kept(&OwnMasks::new(None, None, None)?.of_photo(file, None), photo)?;
    let kept = kept.map(|kept| own_masks::resized(kept, (photo.width() as u32, photo.height() as u32)));
    Ok(photo.hidden_with(kept.as_ref(), true))
}
