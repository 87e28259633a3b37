//! The record of the files that priqa wrote to a folder, and their digests. It replaces and removes no others.
//!
//! An entry is appended before its file is moved into place, so a kill leaves no file without one. Each shard appends
//! to a ledger of its own and reads all, so none needs a lock.

mod digest;
mod entry;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, MutexGuard};

use self::digest::{EMPTY, digest_of_line, digests};
use self::entry::{HEADER, LedgerEntry, current, is_confined, read_entries};
use crate::batch::spelling::{path_of, spelled};
use crate::error::{Error, ErrorKind, Result};
use crate::files::temporary::{self, Temporary};
use crate::files::{self, replace, seen, unwritable, write_whole};

/// Where inherited files go, below the folder.
pub const ASIDE: &str = "set-aside";

/// What a folder is written for. The files of one are foreign to the others.
#[derive(Clone, Copy, Debug)]
pub enum Contents {
    /// Rows, maps and masks.
    Results,
    /// A data set.
    Export,
    /// A graph's outputs.
    Tensors,
    /// Views of a splat, and what was found in it.
    #[cfg(feature = "splat")]
    Splats,
    /// Cleaned splats, which lie among a user's files.
    #[cfg(feature = "splat")]
    Cleaned,
}

impl Contents {
    fn prefix(self) -> &'static str {
        match self {
            Contents::Results => ".priqa-files.",
            Contents::Export => ".priqa-export.",
            Contents::Tensors => ".priqa-tensors.",
            #[cfg(feature = "splat")]
            Contents::Splats => ".priqa-splats.",
            #[cfg(feature = "splat")]
            Contents::Cleaned => ".priqa-cleaned.",
        }
    }

    /// `tag` names a shard.
    pub fn ledger_file(self, folder: &Path, tag: &str) -> PathBuf {
        folder.join(format!("{}{tag}.jsonl", self.prefix().trim_end_matches('.')))
    }
}

/// Whose a file is.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Priqa,
    /// A release that kept no ledger may have written it, and a user may have edited it. It is moved aside, not replaced.
    Inherited,
    /// priqa wrote another file under its name.
    Edited,
    User,
}

#[derive(Default)]
struct Entries {
    own: BTreeSet<LedgerEntry>,
    /// Those of other shards.
    others: BTreeSet<LedgerEntry>,
    /// The inherited files that the ledger does not hold yet. A run that is refused writes nothing.
    unsaved: BTreeSet<LedgerEntry>,
    /// Whether this process has made the file that it appends to.
    is_writable: bool,
}

impl Entries {
    fn sets(&self) -> [&BTreeSet<LedgerEntry>; 3] {
        [&self.own, &self.others, &self.unsaved]
    }

    fn contains(&self, entry: &LedgerEntry) -> bool {
        self.sets().iter().any(|set| set.contains(entry))
    }

    /// Whether the first path from `start` on passes `test`.
    fn has_from(&self, start: &str, test: impl Fn(&str) -> bool) -> bool {
        let start = LedgerEntry::first_of(start);
        self.sets().iter().any(|set| set.range(&start..).next().is_some_and(|entry| test(&entry.path)))
    }
}

/// A folder in which only what priqa wrote is replaced.
pub struct Ledger {
    folder: PathBuf,
    contents: Contents,
    file: PathBuf,
    entries: Mutex<Entries>,
    moved_aside: AtomicUsize,
}

impl Ledger {
    /// Reads the folder's record, and writes nothing. The folder need not exist.
    pub fn open(folder: &Path, contents: Contents) -> Result<Ledger> {
        Ledger::of_shard(folder, contents, "")
    }

    pub fn of_shard(folder: &Path, contents: Contents, tag: &str) -> Result<Ledger> {
        let (file, entries) = (contents.ledger_file(folder, tag), Mutex::default());
        let ledger = Ledger { folder: folder.into(), contents, file, entries, moved_aside: 0.into() };
        replace::check_folder(folder)?;
        replace::is_taken(&ledger.file)?;
        ledger.reload().map(|()| ledger)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock()
    }

    /// Reads what other processes have recorded. Call it once the folder's lock is held.
    pub fn reload(&self) -> Result<()> {
        let mut entries = self.entries();
        let Entries { own, others, .. } = &mut *entries;
        own.clear();
        for found in files::entries(&self.folder.join(".")) {
            let name = found.file_name();
            if name.to_str().is_some_and(|name| name.starts_with(self.contents.prefix()) && name.ends_with(".jsonl")) {
                let is_own = self.file.file_name() == Some(&name);
                read_entries(&self.folder.join(name), if is_own { own } else { others })?;
            }
        }
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `None` for a file that is not below the folder.
    fn key(&self, file: &Path) -> Option<Box<str>> {
        let below = file.strip_prefix(&self.folder).ok().filter(|below| is_confined(below))?;
        Some(Vec::from_iter(below.iter().map(spelled)).join("/").into())
    }

    /// Whether it has an entry for the name of `file`, whatever that holds now.
    pub fn lists(&self, file: &Path) -> bool {
        self.key(file).is_some_and(|key| self.entries().has_from(&key, |path| *path == *key))
    }

    pub fn lists_any_in(&self, subfolder: &str) -> bool {
        let start = format!("{subfolder}/");
        self.entries().has_from(&start, |path| path.starts_with(&start))
    }

    /// The files that it has entries for, apart from those of other shards.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let entries = self.entries();
        entries.own.iter().chain(&entries.unsaved).map(|entry| self.folder.join(path_of(&entry.path))).collect()
    }

    /// `None` if nothing is there.
    pub fn owner(&self, file: &Path) -> Option<Owner> {
        let is_regular = file.symlink_metadata().ok()?.is_file();
        let Some(path) = self.key(file).filter(|_| self.lists(file)) else { return Some(Owner::User) };
        if !is_regular {
            return Some(Owner::Edited);
        }
        let has =
            |is_inherited, digest| self.entries().contains(&LedgerEntry { path: path.clone(), is_inherited, digest });
        // A power cut can leave a file empty, and such a file holds nothing to lose.
        Some(if digests(file, file).is_ok_and(|found| found.into_iter().all(|digest| has(false, digest))) {
            Owner::Priqa
        } else if seen::content_digest(file, u64::MAX).is_ok_and(|digest| has(true, digest)) {
            Owner::Inherited
        } else {
            Owner::Edited
        })
    }

    /// Whether there is something at `file` that may be neither replaced nor removed.
    pub fn is_users(&self, file: &Path) -> bool {
        matches!(self.owner(file), Some(Owner::Edited | Owner::User))
    }

    fn replaceable_owner(&self, file: &Path) -> Result<Option<Owner>> {
        if !replace::is_taken(file)? {
            return Ok(None);
        }
        let mut owner = self.owner(file);
        if matches!(owner, Some(Owner::Edited | Owner::User)) {
            // Another shard may have written it meanwhile.
            self.reload()?;
            owner = self.owner(file);
        }
        match owner {
            Some(Owner::Edited) => Err(replace::edited(file)),
            Some(Owner::User) => Err(replace::foreign(file)),
            owner => Ok(owner),
        }
    }

    /// Fails if something is in the way of `file`.
    pub fn check(&self, file: &Path) -> Result<()> {
        self.replaceable_owner(file).map(drop)
    }

    /// Marks those of `files` as [inherited](Owner::Inherited) that are there, and that it does not know.
    pub fn inherit(&self, files: impl IntoIterator<Item = PathBuf>) {
        for file in files {
            if file.symlink_metadata().is_ok_and(|found| found.is_file())
                && self.is_users(&file)
                && let (Some(path), Ok(digest)) = (self.key(&file), seen::content_digest(&file, u64::MAX))
            {
                self.entries().unsaved.insert(LedgerEntry { path, is_inherited: true, digest });
            }
        }
    }

    /// The entries that make the content of `staged` priqa's own at `target`.
    fn entries_for(&self, staged: &Path, target: &Path) -> Result<Vec<LedgerEntry>> {
        let path = self.key(target).ok_or_else(|| Error::at(ErrorKind::Output, target, "it is outside its folder"))?;
        let mut digests = digests(staged, target).map_err(|cause| unwritable(target, cause))?;
        if digests.is_empty() {
            digests.push(EMPTY);
        }
        Ok(digests.into_iter().map(|digest| LedgerEntry { path: path.clone(), is_inherited: false, digest }).collect())
    }

    /// Whether priqa has written the content of `staged` to `target` before.
    pub fn has_written(&self, staged: &Path, target: &Path) -> bool {
        self.entries_for(staged, target).is_ok_and(|own| own.iter().all(|entry| self.entries().contains(entry)))
    }

    /// Makes the ledger's file, or replaces it with a copy, since it may be a hard link into a backup.
    fn begin(&self) -> Result<()> {
        write_whole(&self.file, |out| match files::open(&self.file) {
            Ok((mut known, 1..)) => io::copy(&mut known, out).map(drop),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => writeln!(out, "{HEADER}"),
        })
    }

    fn append(&self, mut new: Vec<LedgerEntry>) -> Result<()> {
        let mut entries = self.entries();
        if !entries.is_writable {
            self.begin()?;
            entries.is_writable = true;
        }
        new.extend(entries.unsaved.iter().cloned());
        new.retain(|entry| !entries.own.contains(entry));
        if !new.is_empty() {
            // The first line end closes a line that a full disk cut short.
            let lines = String::from_iter(["\n".into()].into_iter().chain(new.iter().map(LedgerEntry::line)));
            // Closing the file is what flushes it on a network drive.
            let appended =
                File::options().append(true).open(&self.file).and_then(|mut file| file.write_all(lines.as_bytes()));
            appended.map_err(|cause| unwritable(&self.file, cause))?;
        }
        entries.unsaved.clear();
        entries.own.extend(new);
        Ok(())
    }

    /// Call it before `row` is appended to `file`.
    pub fn record_row(&self, file: &Path, row: &str) -> Result<()> {
        let digest = digest_of_line(row.as_bytes());
        self.append(Vec::from_iter(self.key(file).map(|path| LedgerEntry { path, is_inherited: false, digest })))
    }

    fn move_aside(&self, file: &Path) -> Result<()> {
        replace::move_aside(file, &self.folder.join(ASIDE).join(file.strip_prefix(&self.folder).unwrap_or(file)))?;
        self.moved_aside.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Moves an inherited file away. Returns whether one of priqa's own is still there.
    fn clear(&self, file: &Path) -> Result<bool> {
        match self.replaceable_owner(file)? {
            Some(Owner::Inherited) => self.move_aside(file).map(|()| false),
            owner => Ok(owner.is_some()),
        }
    }

    /// Moves each staged file to its target, in order, and then removes the `obsolete` files. No signal comes between them.
    pub fn install(&self, moves: &[(PathBuf, PathBuf)], obsolete: &[PathBuf]) -> Result<()> {
        let entries = moves.iter().map(|(staged, target)| self.entries_for(staged, target));
        self.append(entries.collect::<Result<Vec<_>>>()?.concat())?;
        temporary::undisturbed(|| {
            moves.iter().try_for_each(|(staged, target)| replace::install(staged, target, || self.clear(target)))?;
            obsolete.iter().try_for_each(|file| match self.owner(file) {
                Some(Owner::Priqa) => fs::remove_file(file).map_err(|cause| unwritable(file, cause)),
                Some(Owner::Inherited) => self.move_aside(file),
                _ => Ok(()),
            })
        })
    }

    /// Has `write` write the file at the path that it is given, and then moves that to `target`.
    pub fn write(&self, target: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let (staged, _) = Temporary::file_for(target).map_err(|cause| unwritable(target, cause))?;
        write(staged.path())?;
        self.install(&[(staged.path().into(), target.into())], &[])
    }

    /// How many inherited files it has moved to [`ASIDE`].
    pub fn moved_aside(&self) -> usize {
        self.moved_aside.load(Ordering::Relaxed)
    }

    /// Sorts the ledger, and drops the entries of files that have been replaced or removed. It then depends only on the
    /// folder's files, and not on the runs that led to them.
    pub fn compact(&self) -> Result<()> {
        if !self.file.exists() {
            return Ok(());
        }
        let mut stored = BTreeSet::new();
        self.entries().own.clear();
        read_entries(&self.file, &mut stored)?;
        let mut kept = vec![];
        for entries in Vec::from_iter(stored).chunk_by(|a, b| a.path == b.path) {
            kept.extend(current(&self.folder.join(path_of(&entries[0].path)), entries));
        }
        let written = write_whole(&self.file, |out| {
            writeln!(out, "{HEADER}")?;
            kept.iter().try_for_each(|entry| out.write_all(entry.line().as_bytes()))
        });
        self.entries().own = kept.into_iter().collect();
        written
    }
}

#[cfg(test)]
mod tests;
