//! Holds the output folder for one run, and appends each row as soon as its files are written. Of several rows with one
//! output name, the last counts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::disk::Lock;
use super::earlier::{self, Earlier};
use super::results::{self, Record};
use crate::batch::events::{Halt, Listener};
use crate::batch::row::{Row, RowStatus};
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::error::{Error, Result};
use crate::files::temporary::Temporary;
use crate::files::unwritable;

/// The locks that a run has on its folder.
pub struct Locks {
    _folder: Lock,
    _shard: Option<Lock>,
}

pub struct Journal {
    path: PathBuf,
    previous: PathBuf,
    resumes: bool,
    /// The rows in the order in which they finish. After a failed write it holds the error, so that nothing follows
    /// a line that was cut short.
    log: Mutex<Result<File>>,
    /// The final rows, in order, ranked and each once, which replace the log at the end.
    finals: (Temporary, Mutex<BufWriter<File>>),
    /// The finished rows of earlier runs that this one has neither reused nor replaced, by their output names.
    earlier: Mutex<HashMap<String, Row>>,
    /// Those of them whose files are being replaced.
    withdrawn: Mutex<HashSet<String>>,
    /// How many of them stand in for a query that has failed.
    kept: Mutex<usize>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    unwritable(path, cause).advise("then go on with `resume`")
}

impl Journal {
    /// `unopened` are the sources of queries that cannot be read.
    pub fn open(
        folder: &Path,
        record: &Record,
        resumes: bool,
        unopened: &HashMap<PathBuf, Error>,
        listener: &mut Listener,
    ) -> Result<(Journal, Locks), Halt> {
        // Checked before the locks too, so that a refused shard leaves no file.
        earlier::check_others(folder, record, resumes)?;
        let locks = match record.shard {
            Some(_) => Locks {
                _folder: Lock::shared(folder)?,
                _shard: Some(Lock::exclusive(folder, &results::tag(record.shard))?),
            },
            None => Locks { _folder: Lock::exclusive(folder, "")?, _shard: None },
        };
        earlier::check_others(folder, record, resumes)?;
        let Earlier { rows, whole_bytes } = Earlier::read(folder, record, resumes, unopened, listener)?;
        record.write(folder)?;

        let path = results::rows_file(folder, record.shard);
        let open = || {
            // Windows does not shorten a file that is open for appending.
            File::options().write(true).create(true).truncate(false).open(&path)?.set_len(whole_bytes)?;
            Ok((File::options().append(true).open(&path)?, Temporary::file_for(&path)?))
        };
        let (log, (temporary, finals)) = open().map_err(|cause| cannot_write(&path, cause))?;
        let journal = Journal {
            previous: results::previous_file(folder, record.shard),
            resumes,
            log: Mutex::new(Ok(log)),
            finals: (temporary, Mutex::new(BufWriter::new(finals))),
            earlier: Mutex::new(rows),
            withdrawn: Mutex::default(),
            kept: Mutex::default(),
            path,
        };
        Ok((journal, locks))
    }

    /// The task's row from the run that is resumed, if `is_current` takes it.
    pub fn reuse(&self, task: &Task, is_current: impl FnOnce(&Row) -> bool) -> Option<Row> {
        let row = locked(&self.earlier).get(&spelled(&task.output)).filter(|_| self.resumes)?.clone();
        let fits = row.mask == task.mask.as_ref().map(spelled) && row.viewpoint == task.viewpoint && is_current(&row);
        fits.then(|| {
            locked(&self.earlier).remove(&row.output);
            Row { query: spelled(&task.query), index: task.index, ..row }
        })
    }

    /// Call it before the task's files are written. After a kill, an earlier row would otherwise pass for theirs.
    pub fn withdraw(&self, task: &Task) -> Result<()> {
        let Some(row) = locked(&self.earlier).get(&spelled(&task.output)).cloned() else { return Ok(()) };
        let Row { query, output, index, model, .. } = row.clone();
        let error = Some("the run ended while it wrote this image's files".into());
        self.write(&Row { query, output, index, model, error, ..Row::default() })?;
        locked(&self.withdrawn).insert(row.output);
        Ok(())
    }

    /// An error does not replace a finished row, unless the query has become another.
    pub fn append(&self, row: &Row) -> Result<()> {
        let digest = |row: &Row| row.files.first()?.digest.clone();
        let mut earlier = locked(&self.earlier);
        let stands = !locked(&self.withdrawn).remove(&row.output);
        match earlier.get(&row.output).filter(|before| before.query == row.query) {
            Some(_) if row.status != RowStatus::Error => drop(earlier.remove(&row.output)),
            Some(before) if stands && (digest(row).is_none() || digest(row) == digest(before)) => {
                *locked(&self.kept) += 1;
                return Ok(());
            }
            _ => {}
        }
        drop(earlier);
        self.write(row)
    }

    fn write(&self, row: &Row) -> Result<()> {
        let mut log = locked(&self.log);
        let written = log.as_mut().map_err(|error| error.clone())?.write_all(row.json_line().as_bytes());
        written.map_err(|cause| cannot_write(&self.path, cause)).inspect_err(|error| *log = Err(error.clone()))
    }

    pub fn append_final(&self, row: &Row) -> Result<()> {
        locked(&self.finals.1).write_all(row.json_line().as_bytes()).map_err(|cause| cannot_write(&self.path, cause))
    }

    /// Replaces the log with the final rows, and sets aside the finished ones that are not among them. If failed queries
    /// have finished rows, the log stays instead, as after a kill, and their number is returned.
    pub fn complete(self) -> Result<usize> {
        let (kept, (temporary, finals)) = (*locked(&self.kept), self.finals);
        if kept > 0 {
            return Ok(kept);
        }
        let mut dropped = Vec::from_iter(locked(&self.earlier).drain().map(|(_, row)| row));
        dropped.sort_by_key(|row| row.index);
        if !dropped.is_empty() {
            let lines =
                |out: &mut dyn Write| dropped.iter().try_for_each(|row| out.write_all(row.json_line().as_bytes()));
            earlier::set_aside(&self.previous, lines)?;
        }
        drop(self.log);
        let replace = || locked(&finals).flush().and_then(|()| temporary.move_to(&self.path));
        replace().map(|()| 0).map_err(|cause| cannot_write(&self.path, cause))
    }
}
