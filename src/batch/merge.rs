//! Joins the results of shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::events::{Event, Halt, Listener};
use super::export::destination::PossibleView;
use super::finish::{ExportPlan, ProductPlaces};
use super::finished::Finished;
use super::input::own_masks::OwnMasks;
use super::job::Merge;
use super::preset::MaskPreset;
use super::ranking::rank_with;
use super::row::Row;
use super::settings::{Settings, require};
use super::shard::Shard;
use super::spelling::path_of;
use super::staleness;
use super::store::disk::{self, Lock};
use super::store::inheritance;
use super::store::ledger::{Contents, Ledger, Owner};
use super::store::results::{self, Record, StoredRows};
use super::summary::counted;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::files::temporary;
use crate::io::Cameras;

/// A run without shards is the only shard of its job.
const WHOLE: Shard = Shard { index: 0, count: 1 };
/// How many unfinished shards a message names.
const NAMED_SHARDS: usize = 20;
const RESUME_FIRST: &str = "score again with `resume`, and then merge";

/// Fails unless `record` is of the same job as `first`.
fn check_same_job(first: &Record, record: &Record) -> Result<()> {
    if first.priqa != record.priqa {
        let cause = format!("this shard was scored by priqa {}, and the first by {}", record.priqa, first.priqa);
        return Err(Error::new(ErrorKind::Input, cause).advise("resume them all with one version"));
    }
    if let Some(difference) = first.difference(record) {
        let error = Error::new(ErrorKind::Input, "this shard was scored with other options than the first");
        return Err(error.advise(difference));
    }
    let job = |record: &Record| (record.names.clone(), record.queries, record.shard.map(|shard| shard.count));
    if job(first) != job(record) {
        fail!(Input, "this shard had other queries than the first; resume them all");
    }
    if first.viewpoints.as_ref().zip(record.viewpoints.as_ref()).is_some_and(|(first, own)| first != own) {
        let error = Error::new(ErrorKind::Input, "this shard had other viewpoints than the first");
        return Err(error.advise("resume them all with the same `viewpoints`"));
    }
    if first.references != record.references {
        let has = |record: &Record, file: &String| record.references.contains(file);
        let mut files = first.references.iter().chain(&record.references);
        let odd = files.find(|file| has(first, file) != has(record, file)).map_or("their order", String::as_str);
        fail!(Input, "this shard had other references than the first: {odd}; resume them all");
    }
    Ok(())
}

/// The folder and the record of each shard that has started, by its index. There is at least one.
type Shards<'a> = BTreeMap<usize, (&'a PathBuf, Record)>;

fn find_shards(folders: &[PathBuf]) -> Result<Shards<'_>> {
    let mut shards = Shards::new();
    for folder in folders {
        let files = Record::files(folder)?;
        if files.is_empty() {
            let error = Error::at(ErrorKind::Input, folder, "it holds no results");
            return Err(error.advise("name the folder that was given as `output_dir`"));
        }
        for file in files {
            let record = Record::read(&file)?;
            if let Some((_, first)) = shards.values().next() {
                check_same_job(first, &record).map_err(|error| error.in_file(&file))?;
            }
            let index = record.shard.unwrap_or(WHOLE).index;
            if shards.insert(index, (folder, record)).is_some() {
                return Err(Error::at(ErrorKind::Input, &file, format_args!("shard {index} is there twice")));
            }
        }
    }
    if shards.is_empty() {
        fail!(Usage, "a merge needs at least one folder");
    }
    Ok(shards)
}

/// The rows of one shard in order, if it has finished.
fn read_shard(folder: &Path, record: &Record) -> Result<Option<Vec<Row>>> {
    let (file, Shard { index, count }) = (results::rows_file(folder, record.shard), record.shard.unwrap_or(WHOLE));
    let StoredRows { mut rows, unended, first_fault, .. } = StoredRows::read(&file)?;
    rows.extend(unended);
    if let Some(model) = record.foreign_model(&rows) {
        return Err(Error::at(ErrorKind::Input, &file, format_args!("it holds rows of another model, {model}")));
    }
    // A shard that ran to its end holds each of its rows once, in order.
    if !rows.iter().map(|row| row.index).eq((index..record.queries).step_by(count)) {
        return match first_fault {
            Some(fault) => Err(Error::at(ErrorKind::Input, &file, fault).advise(RESUME_FIRST)),
            None => Ok(None),
        };
    }
    let shared = record.shared();
    let fits = |row: &Row| row.inputs == shared.inputs(&row.query, row.viewpoint.as_deref(), &row.files);
    if let Some(row) = rows.iter().find(|row| !row.files.is_empty() && !fits(row)) {
        let cause = format!(
            "the row of {} does not fit the run's record: a run with other references or cameras was cut short, or the \
             row was edited",
            row.query
        );
        return Err(Error::at(ErrorKind::Input, &file, cause).advise(RESUME_FIRST));
    }
    Ok(Some(rows))
}

fn read_all(record: &Record, shards: &Shards) -> Result<Vec<Row>> {
    let (count, mut rows, mut unfinished) = (record.shard.unwrap_or(WHOLE).count, vec![], vec![]);
    for index in 0..count {
        match shards.get(&index).map(|(folder, record)| read_shard(folder, record)).transpose()?.flatten() {
            Some(own) => rows.extend(own),
            None => unfinished.push(format!("{index}/{count}")),
        }
    }
    if !unfinished.is_empty() {
        let shards = counted(unfinished.len(), "shard is", "shards are");
        unfinished.truncate(NAMED_SHARDS);
        let cause = format!("{shards} missing or unfinished: {}", unfinished.join(", "));
        return Err(Error::new(ErrorKind::Input, cause).advise(RESUME_FIRST));
    }
    rows.sort_by_key(|row| row.index);
    if !record.lists(&rows) {
        return Err(Error::new(ErrorKind::Input, "the rows are of other queries or viewpoints than the last run had")
            .advise(RESUME_FIRST));
    }
    Ok(rows)
}

pub fn run(merge: &Merge, threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let Merge { folders, products, .. } = merge;
    products.check()?;
    // The first look keeps a lock's file out of a folder without results.
    find_shards(folders)?;
    let _locks = folders.iter().map(|folder| Lock::exclusive(folder, "")).collect::<Result<Vec<_>>>()?;
    let (output, shards) = (&folders[0], find_shards(folders)?);
    let records = Vec::from_iter(shards.values().map(|(_, record)| record));
    let (record, mut rows) = (records[0], read_all(records[0], &shards)?);
    staleness::check(&records, &rows, threads, listener)?;
    staleness::check_added(record, &rows, merge)?;
    let of_shards = Vec::from_iter(shards.values().map(|&(folder, _)| folder.clone()));
    staleness::check_maps(&rows, &of_shards, threads, listener)?;
    rows.iter_mut().for_each(|row| row.maps = None);
    let preset = record.settings.masks;
    if preset.is_none() && products.export.is_some() {
        let error = Error::at(ErrorKind::Input, output, "there are no masks to export");
        return Err(error.advise("score the images again with `masks`").into());
    }
    let transforms = (preset == Some(MaskPreset::Nerfstudio)).then(|| output.join("transforms.json"));
    // Ranking needs none of the files that the shards were given.
    let recorded =
        if products.export.is_some() || transforms.is_some() { &record.settings } else { &Settings::default() };
    let images = rows.iter().flat_map(|row| [Some(&row.query), row.reference.as_ref()]).flatten();
    let mut inputs = Vec::from_iter(images.chain(&record.references).map(|file| path_of(file)));
    let photos = photos_of(record, &rows);
    let cameras = merge.cameras.as_ref().or(recorded.cameras.as_ref()).map(Cameras::open).transpose()?;
    let cameras = cameras.map(|cameras| cameras.with_model_of(inputs.iter()).with_photos(photos.iter()));
    require(
        merge.cameras.is_none() || products.export.is_some() || transforms.is_some(),
        "a merge checks no poses, so `cameras` needs `export`; give them to the shards instead",
    )?;
    require(cameras.is_some() || !products.undistort, "`undistort` needs `cameras`")?;
    let mut own_masks = OwnMasks::new(recorded.ignore.as_deref(), recorded.valid.as_deref(), cameras.as_ref())?;
    own_masks.warnings.iter().cloned().try_for_each(|warning| listener.warn(warning))?;

    if let Some(masks) = &mut own_masks.of_scene {
        masks.users.leave_out_those_of(output, [].into_iter());
    }

    inputs.extend(cameras.iter().flat_map(Cameras::files).cloned());
    let written: Vec<_> = products.paths().chain(&transforms).cloned().collect();
    disk::protect(inputs.into_iter(), &written)?;
    rank_with(&mut rows, products.allow_copies);

    let (ledger, results_file) = (Ledger::open(output, Contents::Results)?, results::rows_file(output, None));
    // The rows of a run without shards are the merge's input, and stay if they are not known to be priqa's.
    let writes_rows = record.shard.is_some() || ledger.owner(&results_file) == Some(Owner::Priqa);
    if writes_rows || transforms.is_some() {
        inheritance::runs(output).iter().for_each(|run| ledger.inherit(inheritance::files_of_run(output, run)));
    }
    if writes_rows {
        ledger.check(&results_file)?;
    }
    let export_plan = ExportPlan { preset, has_cameras: cameras.is_some(), output: Some(&ledger), resumes: false };
    let mut places = ProductPlaces::open(products, export_plan)?;
    check_places(&places, &photos, &rows)?;
    places.reserve(folders)?;
    sweep(output);

    listener.summary.shards = shards.len();
    let (cameras, own_masks) = (cameras.as_ref(), &own_masks);
    let finished = Finished { rows: &rows, record, folders: &of_shards, cameras, own_masks, products, threads };
    let mut deliver = || {
        rows.iter().try_for_each(|row| listener.emit(Event::Row(row)))?;
        if writes_rows {
            ledger.write(&results_file, |staged| results::write_rows(staged, &rows))?;
        }
        listener.scored()?;
        places.write(&finished, listener)
    };
    let ending = deliver();
    inheritance::close(&ledger, ending, listener)
}

fn photos_of(record: &Record, rows: &[Row]) -> Vec<PathBuf> {
    let photos = BTreeSet::from_iter(record.references.iter().chain(rows.iter().flat_map(|row| &row.reference)));
    photos.into_iter().map(|file| path_of(file)).collect()
}

fn check_places(places: &ProductPlaces, photos: &[PathBuf], rows: &[Row]) -> Result<()> {
    let winners = rows.iter().filter(|row| row.best != Some(false));
    let winners = winners.map(|row| PossibleView { file: path_of(&row.query), name: row.output.clone().into() });
    places.check(photos, winners)
}

/// Removes what a killed merge left, and nothing of a shard's.
fn sweep(output: &Path) {
    disk::sweep_own([results::rows_file(output, None), Contents::Results.ledger_file(output, "")].into_iter());
    temporary::sweep(output, temporary::is_of_folder);
}
