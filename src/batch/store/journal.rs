//! Holds the output folder for one run, and appends each row as soon as its files are written.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::disk::{self, Lock};
use super::results::{self, PREVIOUS, Record, StoredRows};
use crate::batch::events::{Halt, Listener};
use crate::batch::row::{Row, RowStatus};
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, Result};

pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
    /// The rows in the order in which they finish. After a failed write it holds the error, so that nothing follows
    /// a line that was cut short.
    log: Mutex<Result<File>>,
    /// The final rows, in order, ranked and each once, which replace the log at the end.
    finals: (PathBuf, Mutex<BufWriter<File>>),
    /// The rows of the run that is resumed, by their output names.
    earlier: Mutex<HashMap<String, Row>>,
    folder_lock: Lock,
    _shard_lock: Option<Lock>,
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    let error = Error::at(ErrorKind::Output, path, format_args!("cannot write: {cause}")).with_source(cause);
    error.advise("make room, and go on with `resume`")
}

/// Fails if `folder` holds results that this run may neither join nor replace.
fn check_others(folder: &Path, record: &Record, resume: bool) -> Result<()> {
    let replaced = (!resume && record.shard.is_none()).then(|| results::record_file(folder, None));
    for file in Record::files(folder)?.into_iter().filter(|file| Some(file) != replaced.as_ref()) {
        if let Some(difference) = record.settings.difference(&Record::read(&file)?.settings) {
            let error = Error::at(ErrorKind::Input, folder, "its results were made with other options");
            return Err(error.advise(difference).advise("use the same, or another folder"));
        }
    }
    Ok(())
}

/// Removes the earlier rows at `path`. Those of another job are moved aside instead, with a warning.
fn start_afresh(folder: &Path, path: &Path, record: &Record, listener: &mut Listener) -> Result<(), Halt> {
    if !path.exists() {
        return Ok(());
    }
    if Record::read(&results::record_file(folder, record.shard)).is_ok_and(|earlier| earlier == *record) {
        return Ok(fs::remove_file(path).map_err(|cause| cannot_write(path, cause))?);
    }
    let aside = folder.join(PREVIOUS);
    fs::rename(path, &aside).map_err(|cause| cannot_write(path, cause))?;
    let cause = format!("it held the rows of another job; they are now in {}", aside.display());
    listener.warn(Error::at(ErrorKind::Output, path, cause))
}

/// The rows at `path`, if this run may go on from them.
fn read_earlier(folder: &Path, path: &Path, record: &Record) -> Result<StoredRows> {
    let (found, record_file) = (StoredRows::read(path)?, results::record_file(folder, record.shard));
    let refuse = |file, cause: &str| Err(Error::at(ErrorKind::Input, file, cause).advise("run without `resume`"));
    if !found.rows.is_empty() && !record_file.exists() {
        return refuse(&record_file, "it is missing, so nothing tells how the rows beside it were made");
    }
    if let Some(model) = record.foreign_model(&found.rows) {
        return refuse(path, &format!("it holds rows of another model, {model}"));
    }
    Ok(found)
}

impl Journal {
    pub fn open(folder: &Path, record: &Record, resume: bool, listener: &mut Listener) -> Result<Journal, Halt> {
        let (shard_lock, folder_lock) = if record.shard.is_some() {
            // Checked before the lock too, so as not to wait for a run that holds the folder alone.
            check_others(folder, record, resume)?;
            (Some(Lock::exclusive(folder, &results::tag(record.shard))?), Lock::shared(folder)?)
        } else {
            (None, Lock::exclusive(folder, "")?)
        };
        check_others(folder, record, resume)?;

        let path = results::rows_file(folder, record.shard);
        if !resume {
            start_afresh(folder, &path, record, listener)?;
        }
        let found = read_earlier(folder, &path, record)?;
        if found.damaged > 0 {
            let cause = format!("{} damaged lines are left out", found.damaged);
            listener.warn(Error::at(ErrorKind::Input, &path, cause))?;
        }
        record.write(folder)?;
        let file = File::options().append(true).create(true).open(&path);
        let file = file.and_then(|file| file.set_len(found.whole_bytes).map(|()| file));
        let finals_path = folder.join(format!(".priqa-results{}.partial", results::tag(record.shard)));
        let finals = BufWriter::new(File::create(&finals_path).map_err(|cause| cannot_write(&path, cause))?);
        Ok(Journal {
            folder: folder.into(),
            finals: (finals_path, Mutex::new(finals)),
            log: Mutex::new(Ok(file.map_err(|cause| cannot_write(&path, cause))?)),
            earlier: Mutex::new(found.rows.into_iter().map(|row| (row.output.clone(), row)).collect()),
            path,
            folder_lock,
            _shard_lock: shard_lock,
        })
    }

    /// The task's row from the run that is resumed, if it succeeded on the same `inputs`.
    pub fn finished(&self, task: &Task, inputs: &str) -> Option<Row> {
        let row = self.earlier.lock().unwrap_or_else(PoisonError::into_inner).remove(&spelled(&task.output))?;
        let same_mask = row.mask == task.mask.as_ref().map(spelled);
        let is_current = row.status != RowStatus::Error && row.inputs == inputs && same_mask;
        is_current.then(|| Row {
            query: spelled(&task.query),
            index: task.index,
            viewpoint: task.viewpoint.clone(),
            ..row
        })
    }

    pub fn append(&self, row: &Row) -> Result<()> {
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let written = log.as_mut().map_err(|error| error.clone())?.write_all(row.json_line().as_bytes());
        written.map_err(|cause| cannot_write(&self.path, cause)).inspect_err(|error| *log = Err(error.clone()))
    }

    pub fn append_final(&self, row: &Row) -> Result<()> {
        let mut finals = self.finals.1.lock().unwrap_or_else(PoisonError::into_inner);
        finals.write_all(row.json_line().as_bytes()).map_err(|cause| cannot_write(&self.path, cause))
    }

    /// Replaces the log with the final rows.
    pub fn complete(&self) -> Result<()> {
        let mut finals = self.finals.1.lock().unwrap_or_else(PoisonError::into_inner);
        finals
            .flush()
            .and_then(|()| fs::rename(&self.finals.0, &self.path))
            .map_err(|cause| cannot_write(&self.path, cause))
    }

    /// Unlocks the folder. The last run to do so removes the temporary files of any that were killed.
    pub fn close(self, subfolders: &[&str]) {
        if self.folder_lock.is_last() {
            disk::sweep(&self.folder, subfolders);
        }
    }
}
