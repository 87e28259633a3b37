//! Makes sure, before a merge, that the rows are of the files as they are now. A file that is not there passes, since
//! ranking needs none.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::events::{Halt, Listener, Phase};
use super::identity::{self, version1};
use super::input::folders;
use super::pool;
use super::row::{InputFile, Row, RowStatus};
use super::settings::normalised;
use super::spelling::path_of;
use super::store::outputs::maps_digest;
use super::store::results::Record;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::Cameras;

/// `records` has each shard's, in order, and `rows` all of their rows.
pub fn check(records: &[&Record], rows: &[Row], threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let shared = records.iter().flat_map(|record| record.files.iter().flatten());
    let files = shared.chain(rows.iter().flat_map(|row| &row.files));
    let digests = Vec::from_iter(BTreeSet::from_iter(files.map(|InputFile { path, digest }| (path, digest))));
    if let Some(pair) = digests.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1.is_some()) {
        return Err(identity::changed(&path_of(pair[0].0)).into());
    }
    let check = |_: &mut (), &(path, digest): &(&String, &Option<String>)| {
        // A file that could not be read may be past every limit.
        let seen =
            digest.as_ref().map_or_else(|| Seen::image(&path_of(path)), |_| Seen::up_to(&path_of(path), u64::MAX));
        let has_changed = seen.digest().is_some_and(|now| Some(now) != digest.as_deref());
        if has_changed { Err(identity::changed(&seen.path)) } else { Ok(()) }
    };
    pool::map(&mut vec![(); threads], &digests, Phase::Check, listener, check)?;

    let unlisted = Vec::from_iter(rows.iter().filter(|row| row.files.is_empty() && row.status != RowStatus::Error));
    check_version1(records[0], &unlisted, threads, listener)
}

/// Fails if a row's maps are not those that it was written with. `folders` has each shard's.
pub fn check_maps(rows: &[Row], folders: &[PathBuf], threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let check = |_: &mut (), row: &Row| {
        let now = row.maps.as_ref().and_then(|_| maps_digest(&folders[row.index % folders.len()], row));
        if now.is_some() && now != row.maps {
            let error = Error::at(
                ErrorKind::Input,
                &path_of(&row.query),
                "its maps have been written over since it was scored",
            );
            return Err(error.advise("score again with `resume`"));
        }
        Ok(())
    };
    pool::map(&mut vec![(); threads], rows, Phase::Check, listener, check).map(drop)
}

/// Whether the references were all the files that the rows shared, and no row had a file beside its images.
fn had_only_images(record: &Record) -> bool {
    let references = Vec::from_iter(record.references.iter().map(|file| path_of(file)));
    let named = Vec::from_iter(references.iter().map(|file| normalised(file))).join(" ");
    let is_listed = |given: &str| {
        given == named || folders::some_images(&path_of(given), &[]).is_ok_and(|found| found.files == references)
    };
    ["cameras", "depth", "ignore", "partial_map"].iter().all(|setting| record.settings.get(setting).is_none())
        && record.settings.get("reference").is_none_or(is_listed)
}

/// These rows have one digest of files that they do not name. Where no row's can be made again, nothing is known.
fn check_version1(record: &Record, rows: &[&Row], threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    if rows.is_empty() {
        return Ok(());
    }
    let cameras = record.settings.path("cameras").and_then(|path| Cameras::open(path).ok());
    let references = record.references.iter().map(|file| path_of(file));
    let shared = Vec::from_iter(references.chain(cameras.iter().flat_map(Cameras::files).cloned()));
    if !shared.iter().all(|file| file.is_file()) {
        return Ok(());
    }
    let digest = version1::Shared::new(shared.iter());
    let is_current = |_: &mut (), row: &&Row| -> Result<_> {
        let own_reference = row.reference.as_ref().filter(|_| record.references.is_empty());
        let files = Vec::<PathBuf>::from_iter([&row.query].into_iter().chain(own_reference).map(|file| path_of(file)));
        Ok(files.iter().all(|file| file.is_file()).then(|| digest.inputs(files.iter()) == row.inputs))
    };
    let verdicts = pool::map(&mut vec![(); threads], rows, Phase::Check, listener, is_current)?;
    let Some(stale) = verdicts.iter().position(|verdict| *verdict == Some(false)).map(|at| rows[at]) else {
        return Ok(());
    };
    if verdicts.contains(&Some(true)) || had_only_images(record) {
        let cause = format!(
            "it or its reference, {}, has changed since it was scored",
            stale.reference.as_deref().unwrap_or("?")
        );
        return Err(Error::at(ErrorKind::Input, &path_of(&stale.query), cause).advise("score again").into());
    }
    let cause = "the rows are of an earlier priqa, and do not tell whether their files have changed";
    listener.warn(Error::new(ErrorKind::Input, cause))
}
