//! Moves a data set into its folder, where it replaces and removes only what priqa wrote.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::transforms;
use crate::batch::names::{BESIDE_SUFFIX, Namer, flattened};
use crate::batch::preset::MaskPreset;
use crate::batch::spelling::spelled;
use crate::batch::store::ledger::{Ledger, Owner};
use crate::batch::store::{disk, inheritance};
use crate::error::{ErrorKind, OrKind, Result};

pub const MODEL_FILES: [&str; 3] = ["sparse/0/cameras.bin", "sparse/0/images.bin", "sparse/0/points3D.bin"];

/// An image that may go into a data set.
pub struct PossibleView {
    pub file: PathBuf,
    /// Without an extension.
    pub name: PathBuf,
}

impl PossibleView {
    pub fn of_photo(file: &Path) -> PossibleView {
        PossibleView { file: file.into(), name: Path::new(&spelled(file)).file_stem().unwrap_or_default().into() }
    }

    /// Its image, copied or converted, and its mask.
    fn files(&self, preset: MaskPreset) -> impl Iterator<Item = PathBuf> + use<> {
        let extensions = [self.file.extension().map_or("png".into(), spelled), "png".into()];
        let names = extensions.map(|extension| flattened(&self.name).with_added_extension(extension));
        let masks = names.each_ref().map(|name| Namer::default().mask(preset, name));
        names.map(|name| Path::new("images").join(name)).into_iter().chain(masks.into_iter().flatten())
    }
}

/// What a data set changes in its folder.
pub struct Changes {
    /// Each staged file, and where it goes.
    pub moves: Vec<(PathBuf, PathBuf)>,
    /// priqa's own files that it no longer has.
    pub obsolete: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub ledger: &'a Ledger,
    pub preset: MaskPreset,
    /// Whether a mask that has been touched up stays, if priqa's would be what it was.
    pub keeps_edited_masks: bool,
}

impl Destination<'_> {
    fn may_keep(&self, file: &Path) -> bool {
        let below = spelled(file.strip_prefix(self.ledger.folder()).unwrap_or(file));
        let is_mask = below.starts_with("masks")
            || below.ends_with(BESIDE_SUFFIX)
            || (self.preset.is_alpha() && below.starts_with("images"));
        self.keeps_edited_masks && is_mask && self.ledger.owner(file) == Some(Owner::Edited)
    }

    fn check(&self, files: &[PathBuf]) -> Result<()> {
        files.iter().filter(|file| !self.may_keep(file)).try_for_each(|file| self.ledger.check(file))
    }

    /// In an export of release 0.1, any of these may be priqa's.
    pub fn inherit(&self, files: impl Iterator<Item = PathBuf>) {
        if inheritance::is_marked(self.ledger.folder()) {
            self.ledger.inherit(files);
        }
    }

    /// Fails if something is in the way of a copied data set. Its winners are not known yet, so all `views` count.
    pub fn check_copied(&self, views: impl Iterator<Item = PossibleView>, has_cameras: bool) -> Result<()> {
        let folder = self.ledger.folder();
        let mut names = Vec::from_iter(views.flat_map(|view| view.files(self.preset)));
        if has_cameras {
            names.extend(MODEL_FILES.map(PathBuf::from));
            if self.preset.trainer().reads_transforms {
                names.extend([transforms::FILE, transforms::CLOUD_FILE].map(PathBuf::from));
            }
        }
        let files = Vec::from_iter(names.iter().map(|name| folder.join(name)));
        if inheritance::is_marked(folder) {
            self.ledger.inherit(inheritance::files_of_export(folder).into_iter().chain(files.iter().cloned()));
            return self.check(&files);
        }
        self.check(&files).and_then(|()| disk::check_images_folder(self.ledger))
    }

    /// The same for the files that name the images where they lie, and for the masks of the real `photos`.
    pub fn check_in_place(&self, photos: impl Iterator<Item = PossibleView>) -> Result<()> {
        let masks =
            photos.filter_map(|photo| Namer::default().mask(self.preset, &photo.name.with_added_extension("png")));
        let names = [transforms::FILE, transforms::CLOUD_FILE].map(PathBuf::from).into_iter().chain(masks);
        self.check(&Vec::from_iter(names.map(|name| self.ledger.folder().join(name))))
    }

    /// What the data set that was made in `staged` would change. Unless it `stands_alone`, it shares the folder with other
    /// files of priqa's.
    pub fn changes(&self, staged: &Path, stands_alone: bool) -> Result<Changes> {
        let mut names = Vec::<PathBuf>::new();
        for entry in WalkDir::new(staged).sort_by_file_name() {
            let entry = entry.or_kind_at(ErrorKind::Output, staged)?;
            if !entry.file_type().is_dir() {
                names.push(entry.path().strip_prefix(staged).expect("it is below").into());
            }
        }
        // The cameras come last, so that they name no image that is not there yet.
        names.sort_by_key(|name| name.starts_with("sparse") || name.iter().count() == 1);
        let mut moves = Vec::from_iter(names.iter().map(|name| (staged.join(name), self.ledger.folder().join(name))));
        let mut obsolete = vec![];
        if stands_alone {
            self.inherit(moves.iter().map(|(_, target)| target.clone()));
            let wanted = HashSet::<&PathBuf>::from_iter(moves.iter().map(|(_, target)| target));
            obsolete.extend(self.ledger.files().into_iter().filter(|file| !wanted.contains(file)));
            obsolete.retain(|file| !self.ledger.is_users(file));
        }
        moves.retain(|(from, to)| !(self.may_keep(to) && self.ledger.has_written(from, to)));
        Ok(Changes { moves, obsolete })
    }

    /// Changes nothing if anything is in the way.
    pub fn apply(&self, Changes { moves, obsolete }: &Changes) -> Result<()> {
        moves.iter().try_for_each(|(_, target)| self.ledger.check(target))?;
        self.ledger.install(moves, obsolete)?;
        // A trainer takes an empty `masks` or `sparse` for a broken one.
        for file in obsolete {
            let mut folders = file.ancestors().skip(1).take_while(|&folder| folder != self.ledger.folder());
            folders.try_for_each(fs::remove_dir).ok();
        }
        Ok(())
    }
}
