//! Chooses the views of a data set, and finds their cameras.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use image::GrayImage;

use crate::batch::finished::Finished;
use crate::batch::identity;
use crate::batch::input::viewpoints::view_of;
use crate::batch::preset::{MaskUse, Trainer};
use crate::batch::row::{Row, RowStatus};
use crate::batch::spelling::{path_of, spelled};
use crate::error::{Error, Result};
use crate::files::seen::Seen;
use crate::io::View;
use crate::pixels::geometry::Camera;
use crate::stages::merit::GOOD;

/// An image that goes into the data set.
pub struct ChosenView<'a> {
    pub file: PathBuf,
    /// What to call it, without an extension. It is UTF-8, as `transforms.json` needs.
    pub name: PathBuf,
    pub is_real: bool,
    /// A candidate's loss mask, if its preset has any.
    pub mask: Option<PathBuf>,
    /// At any size: black where a real view shows what the others do not.
    pub intruders: Option<GrayImage>,
    pub view: Option<&'a View>,
    /// Whether it is the middle of that view.
    pub is_cropped: bool,
    /// What `file` held when it was scored, where that is known.
    pub digest: Option<&'a str>,
}

impl ChosenView<'_> {
    /// Runs `read`. It is an error if the file is not, or does not stay, the one that was scored.
    pub fn while_unchanged<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let seen = Seen::image(&self.file);
        if seen.digest().zip(self.digest).is_some_and(|(now, then)| now != then) {
            return Err(identity::changed(&self.file));
        }
        read().and_then(|read| if seen.has_changed() { Err(seen.changed()) } else { Ok(read) })
    }
}

/// A view that is in the data set. Its paths are below the data set's folder, or absolute.
#[derive(Clone)]
pub struct ExportedView {
    pub is_real: bool,
    /// It fits the pixels as `image` stores them.
    pub camera: Option<Camera>,
    pub image: PathBuf,
    pub mask: Option<PathBuf>,
}

/// The views of a data set.
#[derive(Default)]
pub struct Chosen<'a> {
    pub views: Vec<ChosenView<'a>>,
    /// Why others were left out.
    pub faults: Vec<Error>,
    /// The file and the name of each that could not be judged.
    pub failed: Vec<(PathBuf, PathBuf)>,
    /// Those of the rows' masks in the output folder.
    pub mask_stems: Vec<PathBuf>,
}

fn failed_views(run: &Finished) -> Vec<(PathBuf, PathBuf)> {
    // An empty cell of a pairs file leaves only that file's folder as the query.
    let is_empty_cell = |row: &Row| {
        row.query.is_empty() || (run.record.references.is_empty() && row.query.ends_with(std::path::is_separator))
    };
    let rows = run.rows.iter().filter(|row| row.status == RowStatus::Error && !is_empty_cell(row));
    rows.map(|row| (path_of(&row.query), row.output.clone().into())).collect()
}

/// The real views, and then the winning candidates.
pub fn choose<'a>(run: &Finished<'a>, trainer: &Trainer) -> Chosen<'a> {
    let mut faults = vec![];
    let (mut digests, own) = (HashMap::new(), run.rows.iter().flat_map(|row| &row.files));
    for file in run.record.files.iter().flatten().chain(own) {
        // A file that changed during the run was scored in two states, and no content is both.
        let Some(digest) = file.digest.as_deref() else { continue };
        digests
            .entry(&file.path)
            .and_modify(|known| *known = if *known == digest { digest } else { "" })
            .or_insert(digest);
    }
    let mut source = |file: PathBuf, name: PathBuf, row: Option<&Row>| {
        let mask = row.and_then(|row| Some(run.folder_of(row).join(path_of(row.mask.as_ref()?))));
        let viewpoint = row.and_then(|row| row.viewpoint.as_deref());
        let view = run.cameras.map(|cameras| view_of(cameras, &file, viewpoint)).transpose();
        let is_cropped = row.is_some_and(|row| row.cropped == Some(true));
        let digest = digests.get(&spelled(&file)).copied();
        view.map(|view| ChosenView {
            file,
            name,
            is_real: row.is_none(),
            mask,
            intruders: None,
            view,
            is_cropped,
            digest,
        })
        .map_err(|fault| faults.push(fault))
        .ok()
    };
    let mut seen = HashSet::new();
    let mut is_new = |file: &str| seen.insert(path_of(file).canonicalize().unwrap_or(path_of(file)));

    // Where no mask can take the faults out of a view, it must be good as a whole.
    let least = if trainer.mask_use == MaskUse::Ignored { GOOD.into() } else { 0.0 };
    let is_fit = |row: &Row| row.reaches(run.products.export_above.unwrap_or(least), run.products.allow_copies);
    // In a capture that is judged against itself, each photo's own row decides.
    let judged = if run.record.settings.leave_one_out { run.rows } else { &[] };
    let judged: HashMap<_, _> =
        judged.iter().filter_map(|row| Some((row.files.first()?.digest.as_deref()?, row))).collect();
    let own_row = |file: &String| judged.get(digests.get(file)?).copied();

    // An error row has said already that its reference is missing.
    let is_wanted =
        |row: &&Row| row.status != RowStatus::Error || row.reference.iter().any(|file| path_of(file).is_file());
    let paired = run.rows.iter().filter(is_wanted).filter_map(|row| row.reference.as_ref());
    let photos = Vec::from_iter(run.record.references.iter().chain(paired).filter(|file| is_new(file)));
    let rows_of_photos: HashSet<_> = photos.iter().filter_map(|file| Some(own_row(file)?.index)).collect();
    let photos = photos.into_iter().filter(|file| own_row(file).is_none_or(is_fit));
    let stem = |file: &str| Path::new(file).file_stem().unwrap_or_default().into();
    let mut sources: Vec<_> = photos.filter_map(|file| source(path_of(file), stem(file), None)).collect();

    // A query that a pairs file scores against several references goes in once, with its best mask.
    let wins = |row: &&Row| is_fit(row) && row.best != Some(false) && !rows_of_photos.contains(&row.index);
    let mut best = HashMap::<&str, &Row>::new();
    for row in run.rows.iter().filter(wins) {
        let known = best.entry(&row.query).or_insert(row);
        *known = if row.merit() > known.merit() { row } else { known };
    }
    let winners = run.rows.iter().filter(|row| best.get(&*row.query).is_some_and(|best| best.index == row.index));
    let winners = winners.filter(|row| is_new(&row.query));
    sources.extend(winners.filter_map(|row| source(run.image_of(row), row.output.clone().into(), Some(row))));
    let mask_stems =
        run.rows.iter().filter_map(|row| Some(Path::new(row.mask.as_ref()?).file_stem()?.into())).collect();
    Chosen { views: sources, faults, failed: failed_views(run), mask_stems }
}
