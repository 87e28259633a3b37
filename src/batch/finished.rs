//! The results of a whole job, which the report and the data set are made from.

use std::path::{Path, PathBuf};

use super::input::own_masks::OwnMasks;
use super::job::Products;
use super::row::Row;
use super::spelling::path_of;
use super::store::outputs::{FRAME, map_file};
use super::store::results::Record;
use crate::io::Cameras;

pub struct Finished<'a> {
    pub rows: &'a [Row],
    pub record: &'a Record,
    /// The output folder of each shard, or one for all.
    pub folders: &'a [PathBuf],
    pub cameras: Option<&'a Cameras>,
    pub own_masks: &'a OwnMasks,
    pub products: &'a Products,
    pub threads: usize,
}

impl Finished<'_> {
    /// The folder that holds the files of `row`.
    pub fn folder_of(&self, row: &Row) -> &Path {
        &self.folders[row.index % self.folders.len()]
    }

    /// One of the row's pictures in that folder.
    pub fn picture_of(&self, row: &Row, kind: &str) -> PathBuf {
        map_file(self.folder_of(row), kind, &path_of(&row.output), ".png")
    }

    /// The file that holds the row's query.
    pub fn image_of(&self, row: &Row) -> PathBuf {
        if row.frame.is_some() { self.picture_of(row, FRAME) } else { path_of(&row.query) }
    }
}
