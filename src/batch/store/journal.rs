//! Holds the output folder for one run, and appends each row as soon as its files are written. Of several rows with one
//! output name, the last counts.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::Lock;
use super::earlier::{self, Earlier};
use super::ledger::Ledger;
use super::results::{self, Record};
use crate::batch::events::{Halt, Listener};
use crate::batch::identity;
use crate::batch::row::{InputFile, Row, RowStatus};
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::files::temporary::Temporary;
use crate::files::{self, replace, unwritable, write_whole};

const THEN_RESUME: &str = "then go on with `resume`";

/// The locks that a run has on its folder.
pub struct Locks {
    _folder: Lock,
    _shard: Option<Lock>,
}

impl Locks {
    /// Fails if the folder is in use, or holds results that the run of `record` may neither join nor replace.
    pub fn take(folder: &Path, record: &Record, resumes: bool) -> Result<Locks> {
        // Checked before the locks too, so that a refused shard leaves no file.
        earlier::check_others(folder, record, resumes)?;
        let locks = match record.shard {
            Some(_) => Locks {
                _folder: Lock::shared(folder)?,
                _shard: Some(Lock::exclusive(folder, &results::tag(record.shard))?),
            },
            None => Locks { _folder: Lock::exclusive(folder, "")?, _shard: None },
        };
        earlier::check_others(folder, record, resumes).map(|()| locks)
    }
}

/// The file that rows are appended to.
struct Log {
    file: File,
    len: u64,
}

pub struct Journal {
    ledger: Arc<Ledger>,
    path: PathBuf,
    previous: PathBuf,
    resumes: bool,
    shared: identity::SharedInputs,
    /// The rows in the order in which they finish. After a failed write it holds the error, so that nothing follows
    /// a line that was cut short.
    log: Mutex<Result<Log>>,
    /// The final rows, in order, ranked and each once, which replace the log at the end.
    finals: (Temporary, Mutex<BufWriter<File>>),
    /// The finished rows of earlier runs that this one has neither reused nor replaced.
    earlier: Mutex<Earlier>,
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    unwritable(path, cause).advise(THEN_RESUME)
}

impl Journal {
    /// The caller holds the folder's [`Locks`].
    pub fn open(
        ledger: Arc<Ledger>,
        record: &Record,
        resumes: bool,
        earlier: Earlier,
        listener: &mut Listener,
    ) -> Result<Journal, Halt> {
        let [_, path, previous] = results::own_files(ledger.folder(), record.shard);
        if let Some(rows) = &earlier.unrelated {
            earlier::set_aside(&ledger, &previous, |out| io::copy(&mut files::open(&path)?.0, out).map(drop))?;
            let cause = format!("it held {rows}; they are now in {}", previous.display());
            listener.warn(Error::at(ErrorKind::Output, &path, cause))?;
        }
        // A copy is appended to, since the file may be a hard link into a backup. It comes before the record, which
        // must never stand beside unrelated rows.
        ledger.write(&path, |staged| {
            write_whole(staged, |out| match earlier.whole_bytes {
                0 => Ok(()),
                len => io::copy(&mut files::open(&path)?.0.take(len), out).map(drop),
            })
        })?;
        record.write(&ledger)?;

        let open = || Ok((File::options().append(true).open(&path)?, Temporary::file_for(&path)?));
        let (file, (temporary, finals)) = open().map_err(|cause| cannot_write(&path, cause))?;
        Ok(Journal {
            ledger,
            previous,
            resumes,
            shared: record.shared(),
            log: Mutex::new(Ok(Log { file, len: earlier.whole_bytes })),
            finals: (temporary, Mutex::new(BufWriter::new(finals))),
            earlier: Mutex::new(earlier),
            path,
        })
    }

    fn standing(&self, output: &str) -> Option<Row> {
        self.earlier.lock().standing(output).cloned()
    }

    /// The task's row from the run that is resumed, if `is_current` takes it.
    pub fn reuse(&self, task: &Task, is_current: impl FnOnce(&Row) -> bool) -> Option<Row> {
        let row = self.earlier.lock().row_of(task).filter(|_| self.resumes)?.clone();
        is_current(&row).then(|| {
            self.earlier.lock().rows.remove(&row.output);
            Row { query: spelled(&task.query), index: task.index, ..row }
        })
    }

    /// Call it before the task's files are written. After a kill, an earlier row would otherwise pass for theirs.
    pub fn withdraw(&self, task: &Task) -> Result<()> {
        let Some(Row { query, output, index, model, .. }) = self.standing(&spelled(&task.output)) else {
            return Ok(());
        };
        self.earlier.lock().withdrawn.insert(output.clone());
        let error = Some("the run ended while it wrote this image's files".into());
        self.write(&Row { query, output, index, model, error, ..Row::default() })
    }

    /// Whether `before` would be current if the files that the `failed` row lacks were there.
    fn may_be_current(&self, before: &Row, failed: &Row) -> bool {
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
            self.earlier.lock().rows.remove(&row.output);
            return Ok(Some(Row { index: row.index, viewpoint: row.viewpoint.clone(), ..before }));
        }
        self.write(row)?;
        let rows = &mut self.earlier.lock().rows;
        if row.status != RowStatus::Error && rows.get(&row.output).is_some_and(|before| before.query == row.query) {
            rows.remove(&row.output);
        }
        Ok(None)
    }

    fn write(&self, row: &Row) -> Result<()> {
        let (mut state, line) = (self.log.lock(), row.json_line());
        let log = state.as_mut().map_err(|error| error.clone())?;
        if log.file.metadata().is_ok_and(|now| now.len() != log.len) {
            return Err(replace::edited(&self.path));
        }
        self.ledger.record_row(&self.path, &line).map_err(|error| error.advise(THEN_RESUME))?;
        log.len += line.len() as u64;
        let written = log.file.write_all(line.as_bytes());
        written.map_err(|cause| cannot_write(&self.path, cause)).inspect_err(|error| *state = Err(error.clone()))
    }

    pub fn append_final(&self, row: &Row) -> Result<()> {
        self.finals.1.lock().write_all(row.json_line().as_bytes()).map_err(|cause| cannot_write(&self.path, cause))
    }

    /// Replaces the log with the final rows, and sets aside the finished ones that are not among them.
    pub fn complete(self) -> Result<()> {
        let (temporary, finals) = self.finals;
        let mut dropped = Vec::from_iter(self.earlier.lock().rows.drain().map(|(_, row)| row));
        dropped.sort_by_key(|row| row.index);
        if !dropped.is_empty() {
            let lines =
                |out: &mut dyn Write| dropped.iter().try_for_each(|row| out.write_all(row.json_line().as_bytes()));
            earlier::set_aside(&self.ledger, &self.previous, lines)?;
        }
        drop(self.log);
        finals.lock().flush().map_err(|cause| cannot_write(&self.path, cause))?;
        self.ledger.install(&[(temporary.path().into(), self.path)], &[])
    }
}
