//! The finished rows that a run finds in its output folder.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use super::results::{self, Record, StoredRows};
use crate::batch::events::{Halt, Listener};
use crate::batch::row::{Row, RowStatus};
use crate::batch::spelling::{path_of, spelled};
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::files::{self, write_whole};

/// Adds to the rows that are set aside at `previous`.
pub fn set_aside(ledger: &Ledger, previous: &Path, more: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    ledger.write(previous, |staged| {
        write_whole(staged, |out| {
            let mut known = if previous.exists() { files::read(previous, u64::MAX)? } else { vec![] };
            known.extend(known.last().filter(|&&end| end != b'\n').map(|_| b'\n'));
            out.write_all(&known).and_then(|()| more(out))
        })
    })
}

/// Fails if `folder` holds results that this run may neither join nor replace.
pub fn check_others(folder: &Path, record: &Record, resume: bool) -> Result<()> {
    let replaced = (!resume && record.shard.is_none()).then(|| results::record_file(folder, None));
    let count = |record: &Record| record.shard.map(|shard| shard.count);
    for file in Record::files(folder)?.into_iter().filter(|file| Some(file) != replaced.as_ref()) {
        let there = Record::read(&file)?;
        // Another release's rows are scored again, by this run or by its fellow shards.
        if !there.is_of_this_release() && count(&there) == count(record) {
            continue;
        }
        if let Some(difference) = record.difference(&there) {
            let error = Error::at(ErrorKind::Input, folder, "its results were made with other options");
            return Err(error.advise(difference).advise("use the same, or another folder"));
        }
    }
    Ok(())
}

/// Fails if rows came from a folder or a video that is among the `unopened`, as when its drive is away.
fn check_sources(rows: &[Row], unopened: &HashMap<PathBuf, Error>) -> Result<()> {
    let fault = |row: &Row| path_of(&row.query).ancestors().skip(1).find_map(|source| unopened.get(source));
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
    /// What the file holds, if all of that is to be set aside.
    pub unrelated: Option<String>,
}

impl Earlier {
    /// Writes nothing. The rows of another release are [unrelated](Self::unrelated), and without `resume` those of
    /// another job. Those of the same job stay until they are replaced.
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
        if let Ok(found) = &found {
            check_sources(&found.rows, unopened)?;
        }
        let mut references = before.iter().flat_map(|before| &before.references).map(|file| path_of(file));
        let is_left_out = |file: &PathBuf| listener.left_out.iter().any(|out| file.starts_with(out));
        if resume && let Some(file) = references.find(is_left_out) {
            let error = Error::at(ErrorKind::Input, &file, "the finished rows were scored against it");
            return Err(error.advise("bring it back, or run without `resume`").into());
        }
        let is_same = |before: &Record| {
            record.difference(before).is_none()
                && before.names == record.names
                && before.references == record.references
        };
        let unrelated = |rows: String| Ok(Earlier { unrelated: Some(rows), ..Earlier::default() });
        if let Some(before) = before.as_ref().ok().filter(|before| !before.is_of_this_release()) {
            return unrelated(format!("the rows of priqa {}, which scores differently", before.priqa));
        }
        if !resume && (found.is_err() || !before.as_ref().is_ok_and(is_same)) {
            return unrelated("the rows of another job".into());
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

    /// The finished row that the files called `output` belong to.
    pub fn standing(&self, output: &str) -> Option<&Row> {
        self.rows.get(output).filter(|_| !self.withdrawn.contains(output))
    }

    /// The task's finished row, if it has the task's mask and viewpoint.
    pub fn row_of(&self, task: &Task) -> Option<&Row> {
        let fits = |row: &&Row| row.mask == task.mask.as_ref().map(spelled) && row.viewpoint == task.viewpoint;
        self.standing(&spelled(&task.output)).filter(fits)
    }

    /// Whether a run of `tasks` is sure to set rows aside.
    pub fn loses_rows_to(&self, tasks: &[Task]) -> bool {
        let outputs = HashSet::<String>::from_iter(tasks.iter().map(|task| spelled(&task.output)));
        self.unrelated.is_some() || self.rows.keys().any(|output| !outputs.contains(output))
    }
}
