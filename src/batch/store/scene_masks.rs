//! Tells a user's masks in a scene from the loss masks that priqa wrote among them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::inheritance;
use super::ledger::{Contents, Ledger, Owner};
use crate::error::Result;

/// The files below a scene's `masks` that are the user's.
pub struct UsersMasks {
    scene: PathBuf,
    added: HashSet<PathBuf>,
    /// Those that began as priqa's.
    edited: HashSet<PathBuf>,
}

impl UsersMasks {
    /// `None` if there are none.
    pub fn find(scene: &Path) -> Result<Option<UsersMasks>> {
        // The files are listed first, since a running shard records each before it writes it.
        let found = WalkDir::new(scene.join("masks")).follow_links(true).into_iter();
        let found = found.filter_map(|entry| {
            entry.map_or_else(|error| error.path().map(Into::into), |entry| Some(entry.into_path()))
        });
        let files = Vec::from_iter(found.filter(|file: &PathBuf| !file.is_dir()));
        let mut unrecorded = HashSet::new();
        for run in inheritance::runs(scene) {
            unrecorded.extend(inheritance::files_of_run(scene, &run));
        }
        if inheritance::is_marked(scene) {
            unrecorded.extend(inheritance::files_of_export(scene));
        }
        let ledgers = [Ledger::open(scene, Contents::Results)?, Ledger::open(scene, Contents::Export)?];
        let mut masks = UsersMasks { scene: scene.into(), added: HashSet::new(), edited: HashSet::new() };
        for file in files.into_iter().filter(|file| !unrecorded.contains(file)) {
            let owners = ledgers.each_ref().map(|ledger| ledger.owner(&file));
            if owners.iter().any(|owner| matches!(owner, Some(Owner::Priqa | Owner::Inherited))) {
                continue;
            }
            if owners.contains(&Some(Owner::Edited)) {
                masks.edited.insert(file)
            } else {
                masks.added.insert(file)
            };
        }
        Ok((!masks.added.is_empty() || !masks.edited.is_empty()).then_some(masks))
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.added.contains(file) || self.edited.contains(file)
    }

    /// The one with this path below `masks`.
    pub fn named(&self, name: &Path) -> Option<&Path> {
        let file = self.scene.join("masks").join(name);
        self.added.get(&file).or(self.edited.get(&file)).map(PathBuf::as_path)
    }

    /// For a job that writes to the scene, its own loss masks are no inputs, even once they are touched up. `masks` are
    /// those of its queries, below `output`.
    pub fn leave_out_those_of<'a>(&mut self, output: &Path, masks: impl Iterator<Item = &'a PathBuf>) {
        if output.canonicalize().is_ok_and(|output| self.scene.canonicalize().is_ok_and(|scene| scene == output)) {
            self.edited.clear();
            masks.for_each(|mask| _ = self.added.remove(&self.scene.join(mask)));
        }
    }
}
