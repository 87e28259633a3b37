//! A ledger's file: a header, and then a line of JSON for each entry.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::digest::{EMPTY, digests, for_each_line};
use crate::batch::spelling::path_of;
use crate::error::{ErrorKind, OrKind, Result};

pub const HEADER: &str = r#"{"priqa-files":1}"#;

/// One content that priqa has given a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LedgerEntry {
    /// Below the folder, with forward slashes.
    pub path: Box<str>,
    pub is_inherited: bool,
    pub digest: u128,
}

#[derive(Serialize, Deserialize)]
struct StoredEntry {
    path: Box<str>,
    digest: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    inherited: bool,
}

pub fn is_confined(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

impl LedgerEntry {
    pub fn parse(line: &[u8]) -> Option<LedgerEntry> {
        let StoredEntry { path, digest, inherited } = serde_json::from_slice(line).ok()?;
        let digest = u128::from_str_radix(&digest, 16).ok()?;
        is_confined(&path_of(&path)).then_some(LedgerEntry { path, is_inherited: inherited, digest })
    }

    pub fn line(&self) -> String {
        let digest = format!("{:032x}", self.digest);
        let stored = StoredEntry { path: self.path.clone(), digest, inherited: self.is_inherited };
        serde_json::to_string(&stored).expect("it is plain data") + "\n"
    }

    /// The least entry that `path` can have.
    pub fn first_of(path: &str) -> LedgerEntry {
        LedgerEntry { path: path.into(), is_inherited: false, digest: 0 }
    }
}

/// Adds the entries of the ledger `file`. A line that a full disk cut short is skipped.
pub fn read_entries(file: &Path, entries: &mut BTreeSet<LedgerEntry>) -> Result<()> {
    let mut is_first = true;
    let read = for_each_line(file, |line| {
        if std::mem::take(&mut is_first) && line.trim_ascii() != HEADER.as_bytes() {
            return Err(io::Error::other("it is no record of files that this priqa reads; a newer priqa may"));
        }
        entries.extend(LedgerEntry::parse(line));
        Ok(())
    });
    match read {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        read => read.or_kind_at(ErrorKind::Input, file),
    }
}

/// Those of the `entries` of `file` that are worth keeping.
pub fn current(file: &Path, entries: &[LedgerEntry]) -> Vec<LedgerEntry> {
    if file.symlink_metadata().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
        return vec![];
    }
    if entries.len() == 1 {
        return entries.into();
    }
    let mut found = BTreeSet::from_iter(digests(file, file).unwrap_or_default());
    if found.is_empty() {
        found.insert(EMPTY);
    }
    let matching = entries.iter().filter(|entry| !entry.is_inherited && found.contains(&entry.digest));
    let matching = Vec::from_iter(matching.cloned());
    // An edited file keeps its entries: they tell it from one that priqa never wrote.
    if matching.len() == found.len() { matching } else { entries.into() }
}
