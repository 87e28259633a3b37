//! The finished rows that a run finds in its output folder.

use std::collections::{HashMap, HashSet};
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

/// Fails if rows came from a folder or a video that is among the `unopened`, as when its drive is away. A resumed run
/// also fails for a mask that they had, since it would go on without it.
fn check_sources(rows: &[Row], unopened: &HashMap<PathBuf, Error>, resume: bool) -> Result<()> {
    let fault = |row: &Row| {
        let mut others = row.files.iter().skip(1).filter(|file| resume && Some(&file.path) != row.reference.as_ref());
        let source = path_of(&row.query).ancestors().skip(1).find_map(|source| unopened.get(source));
        source.or_else(|| others.find_map(|file| unopened.get(&path_of(&file.path))))
    };
    match rows.iter().filter(|row| row.status != RowStatus::Error).find_map(fault) {
        Some(fault) => Err(fault.clone().advise("finished rows come from it, so nothing was changed")),
        None => Ok(()),
    }
}

/// What a run starts from.
#[derive(Default)]
pub struct Earlier {
    /// The last finished row of each output name.
    pub rows: HashMap<String, Row>,
    /// The names whose finished row an error follows. Their files may be another's.
    pub withdrawn: HashSet<String>,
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
        found.iter().try_for_each(|found| check_sources(&found.rows, unopened, resume))?;
        let references = before.iter().flat_map(|before| &before.references).map(|file| path_of(file));
        let is_left_out = |file: &PathBuf| listener.left_out.iter().any(|out| file.starts_with(out));
        if let Some(file) = references.filter(|_| resume).find(is_left_out) {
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
        let mut earlier = Earlier { whole_bytes, ..Earlier::default() };
        for row in rows {
            if row.status == RowStatus::Error {
                earlier.withdrawn.insert(row.output);
            } else {
                earlier.withdrawn.remove(&row.output);
                earlier.rows.insert(row.output.clone(), row);
            }
        }
        Ok(earlier)
    }
}
