//! The finished rows that a run finds in its output folder.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::results::{self, Record, StoredRows};
use crate::batch::events::{Halt, Listener};
use crate::batch::row::{Row, RowStatus};
use crate::batch::spelling::path_of;
use crate::error::{Error, ErrorKind, Result};
use crate::files::{self, unwritable, write_whole};

/// Adds to the rows that are set aside at `previous`.
pub fn set_aside(previous: &Path, more: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_whole(previous, |out| {
        let mut known = if previous.exists() { files::read(previous, u64::MAX)? } else { vec![] };
        known.extend(known.last().filter(|&&end| end != b'\n').map(|_| b'\n'));
        out.write_all(&known).and_then(|()| more(out))
    })
}

/// Fails if `folder` holds results that this run may neither join nor replace.
pub fn check_others(folder: &Path, record: &Record, resume: bool) -> Result<()> {
    let replaced = (!resume && record.shard.is_none()).then(|| results::record_file(folder, None));
    for file in Record::files(folder)?.into_iter().filter(|file| Some(file) != replaced.as_ref()) {
        if let Some(difference) = record.difference(&Record::read(&file)?) {
            let error = Error::at(ErrorKind::Input, folder, "its results were made with other options");
            return Err(error.advise(difference).advise("use the same, or another folder"));
        }
    }
    Ok(())
}

/// The last row of each output name, unless that is an error.
fn finished(rows: Vec<Row>) -> HashMap<String, Row> {
    let mut last = HashMap::from_iter(rows.into_iter().map(|row| (row.output.clone(), row)));
    last.retain(|_, row: &mut Row| row.status != RowStatus::Error);
    last
}

/// Fails if rows came from a folder or a video that is among the `unopened`, as when its drive is away.
fn check_sources<'a>(rows: impl Iterator<Item = &'a Row>, unopened: &HashMap<PathBuf, Error>) -> Result<()> {
    let fault = |row: &Row| path_of(&row.query).ancestors().skip(1).find_map(|source| unopened.get(source));
    match rows.filter_map(fault).min_by_key(|fault| fault.file()) {
        Some(fault) => Err(fault.clone().advise("finished rows come from it, so nothing was changed")),
        None => Ok(()),
    }
}

/// What a run starts from.
#[derive(Default)]
pub struct Earlier {
    /// By their output names.
    pub rows: HashMap<String, Row>,
    /// The length of the file's whole lines.
    pub whole_bytes: u64,
}

impl Earlier {
    /// Without `resume`, the rows of another job are set aside. Those of the same job stay until they are replaced.
    pub fn read(
        folder: &Path,
        record: &Record,
        resume: bool,
        unopened: &HashMap<PathBuf, Error>,
        listener: &mut Listener,
    ) -> Result<Earlier, Halt> {
        let (path, record_file) =
            (results::rows_file(folder, record.shard), results::record_file(folder, record.shard));
        if !path.exists() {
            return Ok(Earlier::default());
        }
        let (found, before) = (StoredRows::read(&path), Record::read(&record_file));
        check_sources(found.iter().flat_map(|found| &found.rows), unopened)?;
        let references = before.iter().flat_map(|before| &before.references).map(|file| path_of(file));
        if let Some(file) = references.into_iter().find(|file| resume && listener.left_out.contains(file)) {
            let error = Error::at(ErrorKind::Input, &file, "the finished rows were scored against it");
            return Err(error.advise("bring it back, or run without `resume`").into());
        }
        let is_same = |before: &Record| {
            record.difference(before).is_none()
                && before.names == record.names
                && before.references == record.references
        };
        if !resume && (found.is_err() || !before.as_ref().is_ok_and(is_same)) {
            let aside = results::previous_file(folder, record.shard);
            set_aside(&aside, |out| io::copy(&mut files::open(&path)?.0, out).map(drop))?;
            fs::remove_file(&path).map_err(|cause| unwritable(&path, cause))?;
            let cause = format!("it held the rows of another job; they are now in {}", aside.display());
            listener.warn(Error::at(ErrorKind::Output, &path, cause))?;
            return Ok(Earlier::default());
        }

        let StoredRows { rows, damaged, whole_bytes, .. } = found?;
        let refuse =
            |file, cause: &str| Err(Error::at(ErrorKind::Input, file, cause).advise("run without `resume`").into());
        if !rows.is_empty() && before.is_err() {
            return refuse(&record_file, "it is missing, so nothing tells how the rows beside it were made");
        }
        if let Some(model) = record.foreign_model(&rows).filter(|_| resume) {
            return refuse(&path, &format!("it holds rows of another model, {model}"));
        }
        if damaged > 0 && resume {
            listener.warn(Error::at(ErrorKind::Input, &path, format_args!("{damaged} damaged lines are left out")))?;
        }
        Ok(Earlier { rows: finished(rows), whole_bytes })
    }
}
