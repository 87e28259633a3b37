//! The changes of an alarm whose commands have yet to start. A service keeps a file of each, so that a restart loses none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state::{read_json, save_json};
use crate::error::Result;
use crate::files::entries;

const EXTENSION: &str = "due";

#[derive(Deserialize, Serialize)]
pub struct Change {
    pub previous: Option<String>,
    /// The JSON line that announced it.
    pub line: String,
}

/// Its files are numbered, since a board's clock may start before the time at which it stopped.
pub struct Backlog {
    folder: PathBuf,
    next: u64,
}

impl Backlog {
    /// Also gives the changes that an earlier run left in `folder`, in order, each with its file.
    pub fn open(folder: &Path) -> (Backlog, Vec<(Result<Change>, PathBuf)>) {
        let numbered = |file: PathBuf| {
            let number = file.file_name()?.to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?;
            Some((number.parse::<u32>().ok()?, file))
        };
        let files = BTreeMap::from_iter(entries(folder).filter_map(|entry| numbered(entry.path())));
        let next = files.last_key_value().map_or(0, |(&last, _)| u64::from(last) + 1);
        let left = files.into_values().map(|file| (read_json(&file), file)).collect();
        (Backlog { folder: folder.into(), next }, left)
    }

    /// Returns the file, to be removed once the command has started.
    pub fn keep(&mut self, change: &Change) -> Result<PathBuf> {
        let file = self.folder.join(format!("{}.{EXTENSION}", self.next));
        self.next += 1;
        save_json(&file, change).map(|()| file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_keep_their_order_through_restarts() {
        let folder = tempfile::tempdir().unwrap();
        for lines in [0..11, 11..13] {
            let (mut backlog, _) = Backlog::open(folder.path());
            for line in lines {
                backlog.keep(&Change { previous: None, line: line.to_string() }).unwrap();
            }
        }
        let left = Backlog::open(folder.path()).1.into_iter().map(|(change, _)| change.unwrap().line);
        assert!(left.eq((0..13).map(|line| line.to_string())));
    }
}
