//! Tells whether a stored row is what its files would give now. Its settings are in the run's record.

pub mod version1;

use std::path::Path;

use sha2::{Digest, Sha256};

use super::row::InputFile;
use super::spelling::spelled;
use super::task::Task;
use crate::error::{Error, ErrorKind};

fn short(digest: Sha256) -> String {
    format!("{:.16x}", digest.finalize())
}

fn with_texts(digest: Sha256, texts: impl Iterator<Item = impl AsRef<str>>) -> Sha256 {
    texts.fold(digest, |digest, text| digest.chain_update(text.as_ref()).chain_update("\0"))
}

pub fn of_texts(texts: impl Iterator<Item = impl AsRef<str>>) -> String {
    short(with_texts(Sha256::new(), texts))
}

fn with_files(digest: Sha256, files: &[InputFile]) -> Sha256 {
    with_texts(digest, files.iter().flat_map(|file| [&file.path, file.digest.as_deref().unwrap_or_default()]))
}

/// The files that all rows of a run depend on: the shared references, and the cameras.
pub struct SharedInputs(Sha256);

impl SharedInputs {
    pub fn new(files: &[InputFile]) -> SharedInputs {
        SharedInputs(with_files(Sha256::new(), files))
    }

    /// A row's `inputs`. The viewpoint counts, since it chooses the camera.
    pub fn inputs(&self, query: &str, viewpoint: Option<&str>, files: &[InputFile]) -> String {
        short(with_files(with_texts(self.0.clone(), [query, viewpoint.unwrap_or_default()].iter()), files))
    }
}

/// A digest of the paths of all queries, each with its own reference or an empty text.
pub fn names(pairs: impl Iterator<Item = [impl AsRef<str>; 2]>) -> String {
    of_texts(pairs.flatten())
}

pub fn names_of(tasks: &[Task]) -> String {
    names(tasks.iter().map(|task| [spelled(&task.query), task.reference.as_ref().map(spelled).unwrap_or_default()]))
}

/// A digest of how the queries are grouped.
pub fn viewpoints<'a>(each: impl Iterator<Item = &'a Option<String>>) -> String {
    of_texts(each.map(|viewpoint| viewpoint.as_deref().unwrap_or_default()))
}

pub fn changed(file: &Path) -> Error {
    Error::at(ErrorKind::Input, file, "it has changed since it was scored").advise("score again with `resume`")
}
