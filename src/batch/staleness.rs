//! Makes sure, before a merge, that the rows are of the files as they are now. A file that is not there passes, since
//! ranking needs none.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::events::{Halt, Listener, Phase};
use super::identity::{self, version1};
use super::input::own_masks::drop_masks;
use super::input::{folders, listing};
use super::job::{Job, Merge};
use super::pool;
use super::row::{InputFile, Row, RowStatus};
use super::settings::Settings;
use super::spelling::{normalised, path_of};
use super::store::outputs::maps_digest;
use super::store::results::Record;
use super::store::{inheritance, survey};
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::{Cameras, Image};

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

/// The most added images that a message names.
const NAMED: usize = 10;

/// The queries that the job would list now, and that have no row.
fn added_queries(record: &Record, rows: &[Row], own: &[PathBuf]) -> Vec<PathBuf> {
    let (listed, text) = (&record.listed, |file: &str| normalised(&path_of(file)));
    let queries = listed.queries.iter().map(|folder| path_of(folder)).filter(|folder| folder.is_dir()).collect();
    let pairs = listed.pairs.as_deref().map(path_of).filter(|file| file.is_file());
    let settings = Settings { leave_one_out: record.settings.leave_one_out, ..Settings::default() };
    let job = Job { queries, pairs, settings, ..Job::default() };
    let mut scored = HashSet::new();
    for row in rows {
        let reference = row.reference.as_deref().filter(|_| listed.pairs.is_some()).map(text);
        // A video that cannot be read now is listed under its own name.
        let video = row.frame.and_then(|_| path_of(&row.query).parent().map(normalised));
        scored.extend(video.into_iter().chain([text(&row.query)]).map(|query| (query, reference.clone())));
    }
    let tasks = listing::list(&job, own).map(|(tasks, _)| tasks).unwrap_or_default().into_iter();
    let added = tasks.filter(|task| {
        let key = (normalised(&task.query), task.reference.as_deref().map(normalised));
        let source = job.queries.get(task.source);
        task.fault.is_none() && !scored.contains(&key) && !source.is_some_and(|source| is_exported(&task.query, source))
    });
    added.map(|task| task.query).collect()
}

/// The same for the photos in the folders of references. One that cannot be read would be left out again.
fn added_references(record: &Record, own: &[PathBuf]) -> Vec<PathBuf> {
    let known = HashSet::<String>::from_iter(record.references.iter().map(|file| normalised(&path_of(file))));
    let mut added = vec![];
    for folder in record.listed.references.iter().map(|folder| path_of(folder)) {
        let mut files = folders::some_images(&folder, own).unwrap_or_default().files;
        drop_masks(&mut files);
        files.retain(|file| !known.contains(&normalised(file)) && !is_exported(file, &folder));
        added.extend(files.into_iter().filter(|file| Image::open(file).is_ok()));
    }
    added
}

/// Whether `file` is in an export below the `searched` folder.
fn is_exported(file: &Path, searched: &Path) -> bool {
    file.ancestors().skip(1).take_while(|&folder| folder != searched).any(inheritance::is_export)
}

/// Fails if the job's folders or its pairs file have images now that the shards did not see.
pub fn check_added(record: &Record, rows: &[Row], merge: &Merge) -> Result<()> {
    let own = survey::own_folders(&merge.folders, merge.products.export.as_deref());
    let added = [added_queries(record, rows, &own), added_references(record, &own)].concat();
    let [first, others @ ..] = &added[..] else { return Ok(()) };
    let mut cause = String::from("it was added after the shards had run");
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().take(NAMED).map(|file| file.display().to_string()));
        cause += &format!(", as were {}", names.join(", "));
    }
    if others.len() > NAMED {
        cause += &format!(" and {} more", others.len() - NAMED);
    }
    Err(Error::at(ErrorKind::Input, first, cause).advise("score again with `resume`, and then merge"))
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
    let is_listed = |given: &PathBuf| {
        *given == path_of(&named) || folders::some_images(given, &[]).is_ok_and(|found| found.files == references)
    };
    let Settings { cameras, depth, ignore, partial_map, references: given, .. } = &record.settings;
    [cameras, depth, ignore, partial_map].iter().all(|setting| setting.is_none()) && given.iter().all(is_listed)
}

/// These rows have one digest of files that they do not name. Where no row's can be made again, nothing is known.
fn check_version1(record: &Record, rows: &[&Row], threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    if rows.is_empty() {
        return Ok(());
    }
    let cameras = record.settings.cameras.as_ref().and_then(|path| Cameras::open(path).ok());
    let references = record.references.iter().map(|file| path_of(file));
    let shared = Vec::from_iter(references.chain(cameras.iter().flat_map(Cameras::files).cloned()));
    if !shared.iter().all(|file| file.is_file()) {
        return Ok(());
    }
    let digest = version1::SharedDigest::new(shared.iter());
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
