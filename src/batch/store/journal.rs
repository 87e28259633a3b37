//! Holds the output folder for one run, and appends each row as soon as its files are written. Of several rows with one
//! output name, the last counts.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::disk::Lock;
use super::earlier::{self, Earlier};
use super::results::{self, Record};
use crate::batch::events::{Halt, Listener};
use crate::batch::identity;
use crate::batch::row::{InputFile, Row, RowStatus};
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
    shared: identity::Shared,
    /// The rows in the order in which they finish. After a failed write it holds the error, so that nothing follows
    /// a line that was cut short.
    log: Mutex<Result<File>>,
    /// The final rows, in order, ranked and each once, which replace the log at the end.
    finals: (Temporary, Mutex<BufWriter<File>>),
    /// The finished rows of earlier runs that this one has neither reused nor replaced.
    earlier: Mutex<Earlier>,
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
        let earlier = Earlier::read(folder, record, resumes, unopened, listener)?;
        record.write(folder)?;

        let path = results::rows_file(folder, record.shard);
        let open = || {
            // Windows does not shorten a file that is open for appending.
            File::options().write(true).create(true).truncate(false).open(&path)?.set_len(earlier.whole_bytes)?;
            Ok((File::options().append(true).open(&path)?, Temporary::file_for(&path)?))
        };
        let (log, (temporary, finals)) = open().map_err(|cause| cannot_write(&path, cause))?;
        let journal = Journal {
            previous: results::previous_file(folder, record.shard),
            resumes,
            shared: record.shared(),
            log: Mutex::new(Ok(log)),
            finals: (temporary, Mutex::new(BufWriter::new(finals))),
            earlier: Mutex::new(earlier),
            path,
        };
        Ok((journal, locks))
    }

    /// The finished row that the files called `output` belong to.
    fn standing(&self, output: &str) -> Option<Row> {
        let earlier = locked(&self.earlier);
        earlier.rows.get(output).filter(|_| !earlier.withdrawn.contains(output)).cloned()
    }

    /// The task's row from the run that is resumed, if `is_current` takes it.
    pub fn reuse(&self, task: &Task, is_current: impl FnOnce(&Row) -> bool) -> Option<Row> {
        let row = self.standing(&spelled(&task.output)).filter(|_| self.resumes)?;
        let fits = row.mask == task.mask.as_ref().map(spelled) && row.viewpoint == task.viewpoint && is_current(&row);
        fits.then(|| {
            locked(&self.earlier).rows.remove(&row.output);
            Row { query: spelled(&task.query), index: task.index, ..row }
        })
    }

    /// Call it before the task's files are written. After a kill, an earlier row would otherwise pass for theirs.
    pub fn withdraw(&self, task: &Task) -> Result<()> {
        let Some(Row { query, output, index, model, .. }) = self.standing(&spelled(&task.output)) else {
            return Ok(());
        };
        locked(&self.earlier).withdrawn.insert(output.clone());
        let error = Some("the run ended while it wrote this image's files".into());
        self.write(&Row { query, output, index, model, error, ..Row::default() })
    }

    /// Whether `before` would be current if the files that the `failed` row lacks were there.
    fn may_be_current(&self, before: &Row, failed: &Row) -> bool {
        // The first release's rows do not tell what each file held.
        if before.files.is_empty() {
            return failed.files.iter().any(|file| file.digest.is_none());
        }
        let has_changed = |now: &InputFile| {
            now.digest.is_some() && before.files.iter().any(|then| then.path == now.path && then.digest != now.digest)
        };
        before.inputs == self.shared.inputs(&failed.query, failed.viewpoint.as_deref(), &before.files)
            && !failed.files.iter().any(has_changed)
    }

    /// An error does not replace a finished row whose inputs have not changed. That row is then returned, to stand in
    /// for it among the final ones.
    pub fn append(&self, row: &Row) -> Result<Option<Row>> {
        let stands_in = |before: &Row| {
            row.status == RowStatus::Error && before.query == row.query && self.may_be_current(before, row)
        };
        if let Some(before) = self.standing(&row.output).filter(stands_in) {
            locked(&self.earlier).rows.remove(&row.output);
            return Ok(Some(Row { index: row.index, viewpoint: row.viewpoint.clone(), ..before }));
        }
        self.write(row)?;
        let rows = &mut locked(&self.earlier).rows;
        if row.status != RowStatus::Error && rows.get(&row.output).is_some_and(|before| before.query == row.query) {
            rows.remove(&row.output);
        }
        Ok(None)
    }

    fn write(&self, row: &Row) -> Result<()> {
        let mut log = locked(&self.log);
        let written = log.as_mut().map_err(|error| error.clone())?.write_all(row.json_line().as_bytes());
        written.map_err(|cause| cannot_write(&self.path, cause)).inspect_err(|error| *log = Err(error.clone()))
    }

    pub fn append_final(&self, row: &Row) -> Result<()> {
        locked(&self.finals.1).write_all(row.json_line().as_bytes()).map_err(|cause| cannot_write(&self.path, cause))
    }

    /// Replaces the log with the final rows, and sets aside the finished ones that are not among them.
    pub fn complete(self) -> Result<()> {
        let (temporary, finals) = self.finals;
        let mut dropped = Vec::from_iter(locked(&self.earlier).rows.drain().map(|(_, row)| row));
        dropped.sort_by_key(|row| row.index);
        if !dropped.is_empty() {
            let lines =
                |out: &mut dyn Write| dropped.iter().try_for_each(|row| out.write_all(row.json_line().as_bytes()));
            earlier::set_aside(&self.previous, lines)?;
        }
        drop(self.log);
        let replace = || locked(&finals).flush().and_then(|()| temporary.move_to(&self.path));
        replace().map_err(|cause| cannot_write(&self.path, cause))
    }
}
