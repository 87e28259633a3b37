//! The masks of what to leave out of each query.

use std::path::Path;

use super::companions::Companions;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::io::Image;
use crate::pixels::ignore::IgnoreMask;

pub struct IgnoreMasks {
    files: Companions,
    /// The mask of all queries, read once.
    shared: Option<IgnoreMask>,
    /// Set if that mask leaves nothing out, which is likely a mistake.
    pub warning: Option<Error>,
}

fn mask_of(image: &Image, file: &Path) -> Result<IgnoreMask> {
    IgnoreMask::new(image.frame()).map_err(|error| error.in_file(file))
}

impl IgnoreMasks {
    pub fn new(path: &Path) -> Result<IgnoreMasks> {
        let files = Companions::new(path)?;
        if path.is_dir() {
            return Ok(IgnoreMasks { files, shared: None, warning: None });
        }
        let image = Image::open(path)?;
        let warning = image.pixels().iter().all(|&value| value == 0).then(|| {
            let error = Error::new(ErrorKind::Input, format!("{} is black, so nothing is left out", path.display()));
            error.advise("paint what is to be ignored white")
        });
        Ok(IgnoreMasks { files, shared: Some(mask_of(&image, path)?), warning })
    }

    pub fn file_of(&self, task: &Task) -> Result<&Path> {
        self.files.of(task)
    }

    pub fn read(&self, task: &Task) -> Result<IgnoreMask> {
        if let Some(mask) = &self.shared {
            return Ok(mask.clone());
        }
        let file = self.file_of(task)?;
        mask_of(&Image::open(file)?, file)
    }
}
