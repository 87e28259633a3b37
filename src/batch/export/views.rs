//! Chooses the views of a data set, and finds their cameras.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::batch::finished::Finished;
use crate::batch::input::viewpoints::view_of;
use crate::batch::row::Row;
use crate::batch::spelling::path_of;
use crate::error::Error;
use crate::io::View;
use crate::pixels::geometry::Camera;

/// An image that goes into the data set.
pub struct ChosenView<'a> {
    pub file: PathBuf,
    /// What to call it, without an extension. It is UTF-8, as `transforms.json` needs.
    pub name: PathBuf,
    pub is_real: bool,
    /// A candidate's loss mask, if its preset has any.
    pub mask: Option<PathBuf>,
    pub view: Option<&'a View>,
}

/// A view that is in the data set. Its paths are below the data set's folder, or absolute.
#[derive(Clone)]
pub struct Entry {
    pub is_real: bool,
    /// It fits the pixels as `image` stores them.
    pub camera: Option<Camera>,
    pub has_alpha: bool,
    pub is_on_white: bool,
    pub image: PathBuf,
    pub mask: Option<PathBuf>,
}

/// The real views and then the winning candidates, and why any were left out.
pub fn choose<'a>(run: &Finished<'a>) -> (Vec<ChosenView<'a>>, Vec<Error>) {
    let mut faults = vec![];
    let mut source = |file: PathBuf, name: PathBuf, row: Option<&Row>| {
        let mask = row.and_then(|row| Some(run.folder_of(row).join(path_of(row.mask.as_ref()?))));
        let viewpoint = row.and_then(|row| row.viewpoint.as_deref());
        let view = run.cameras.map(|cameras| view_of(cameras, &file, viewpoint)).transpose();
        view.map(|view| ChosenView { file, name, is_real: row.is_none(), mask, view })
            .map_err(|fault| faults.push(fault))
            .ok()
    };
    let mut seen = HashSet::new();
    let mut is_new = |file: &str| path_of(file).canonicalize().map_or(true, |file| seen.insert(file));

    let paired = run.rows.iter().filter_map(|row| row.reference.as_ref().filter(|file| path_of(file).is_file()));
    let photos = run.record.references.iter().chain(paired).filter(|file| is_new(file));
    let stem = |file: &str| Path::new(file).file_stem().unwrap_or_default().into();
    let mut sources: Vec<_> = photos.filter_map(|file| source(path_of(file), stem(file), None)).collect();

    // A query that a pairs file scores against several references goes in once, with its best mask.
    let is_good_enough = |row: &Row| run.products.export_above.is_none_or(|least| row.score >= Some(least));
    let wins = |row: &&Row| row.is_usable(run.products.allow_copies) && row.best != Some(false) && is_good_enough(row);
    let mut best = HashMap::<&str, &Row>::new();
    for row in run.rows.iter().filter(wins) {
        let known = best.entry(&row.query).or_insert(row);
        *known = if row.merit() > known.merit() { row } else { known };
    }
    let winners = run.rows.iter().filter(|row| best.get(&*row.query).is_some_and(|best| best.index == row.index));
    let winners = winners.filter(|row| is_new(&row.query));
    sources.extend(winners.filter_map(|row| source(run.image_of(row), row.output.clone().into(), Some(row))));
    (sources, faults)
}
