//! Holds the output folder for one run, and notes each row as soon as its files are written.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::disk::{self, Lock};
use super::jobs::Job;
use super::results::{self, Record, Rows};
use super::rows::{Row, Status};
use super::spelling::spelled;
use crate::console;

/// Where the rows of another job go when a new one takes over the folder.
const PREVIOUS: &str = "previous.jsonl";

pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
    /// Gone after a failed write, so that nothing follows a line that was cut short.
    file: Mutex<Option<File>>,
    /// The final rows, in order, ranked and each once, which replace the notes at the end.
    finals: (PathBuf, Mutex<BufWriter<File>>),
    /// The rows of the run that is resumed, by their output names.
    earlier: Mutex<HashMap<String, Row>>,
    folder_lock: Lock,
    _shard_lock: Option<Lock>,
}

fn cannot_write(path: &Path) -> String {
    format!("{}: cannot write; make room, and go on with --resume", path.display())
}

/// Fails if `folder` holds results that this run may neither join nor replace.
fn check_others(folder: &Path, record: &Record, resume: bool) -> Result<()> {
    let replaced = (!resume && record.shard.is_none()).then(|| results::record_file(folder, None));
    for file in Record::files(folder)?.into_iter().filter(|file| Some(file) != replaced.as_ref()) {
        if let Some(difference) = record.difference(&Record::read(&file)?) {
            bail!(
                "{}: its results were made with other options: {difference}; use the same, or another folder",
                folder.display()
            );
        }
    }
    Ok(())
}

/// Clears the way for a fresh run. Rows that it will not make again are kept aside.
fn start_afresh(folder: &Path, path: &Path, record: &Record) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    if Record::read(&results::record_file(folder, record.shard)).is_ok_and(|earlier| earlier == *record) {
        return fs::remove_file(path).with_context(|| cannot_write(path));
    }
    let aside = folder.join(PREVIOUS);
    console::note(format_args!("{} held the rows of another job; they are now in {}", path.display(), aside.display()));
    fs::rename(path, aside).with_context(|| cannot_write(path))
}

impl Journal {
    pub fn open(folder: &Path, record: &Record, resume: bool) -> Result<Journal> {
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
            start_afresh(folder, &path, record)?;
        }
        let (found, record_file) = (Rows::read(&path)?, results::record_file(folder, record.shard));
        ensure!(
            found.rows.is_empty() || record_file.exists(),
            "{}: it is missing, so nothing tells how the rows beside it were made; run without --resume",
            record_file.display()
        );
        if let Some(row) = found.rows.iter().find(|row| Some(&row.model) != record.settings.get("model")) {
            bail!("{}: it holds rows of another model, {}; run without --resume", path.display(), row.model);
        }
        if found.damaged > 0 {
            console::note(format_args!("{}: {} damaged lines are left out", path.display(), found.damaged));
        }
        record.write(folder)?;
        let file = File::options().append(true).create(true).open(&path);
        let file = file.and_then(|file| file.set_len(found.whole_bytes).map(|()| file));
        let finals_path = folder.join(format!(".priqa-results{}.partial", results::tag(record.shard)));
        let finals = BufWriter::new(File::create(&finals_path).with_context(|| cannot_write(&path))?);
        Ok(Journal {
            folder: folder.into(),
            finals: (finals_path, Mutex::new(finals)),
            file: Mutex::new(Some(file.with_context(|| cannot_write(&path))?)),
            earlier: Mutex::new(found.rows.into_iter().map(|row| (row.output.clone(), row)).collect()),
            path,
            folder_lock,
            _shard_lock: shard_lock,
        })
    }

    /// The job's row from the run that is resumed, if it succeeded on the same `inputs`.
    pub fn finished(&self, job: &Job, inputs: &str) -> Option<Row> {
        let row = self.earlier.lock().unwrap_or_else(PoisonError::into_inner).remove(&spelled(&job.output))?;
        let same_mask = row.mask == job.mask.as_ref().map(spelled);
        let holds = row.status != Status::Error && row.inputs == inputs && same_mask;
        holds.then(|| Row { query: spelled(&job.query), index: job.index, viewpoint: job.viewpoint.clone(), ..row })
    }

    pub fn append(&self, row: &Row) -> Result<()> {
        let mut slot = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut file = slot.take().with_context(|| cannot_write(&self.path))?;
        file.write_all(row.json_line().as_bytes()).with_context(|| cannot_write(&self.path))?;
        *slot = Some(file);
        Ok(())
    }

    pub fn append_final(&self, row: &Row) -> Result<()> {
        let mut finals = self.finals.1.lock().unwrap_or_else(PoisonError::into_inner);
        finals.write_all(row.json_line().as_bytes()).with_context(|| cannot_write(&self.path))
    }

    /// Replaces the notes with the final rows.
    pub fn complete(&self) -> Result<()> {
        let mut finals = self.finals.1.lock().unwrap_or_else(PoisonError::into_inner);
        finals.flush().and_then(|()| fs::rename(&self.finals.0, &self.path)).with_context(|| cannot_write(&self.path))
    }

    /// Lets go of the folder. The last run to do so clears up after any that were killed.
    pub fn close(self, subfolders: &[&str]) {
        if self.folder_lock.is_last() {
            disk::sweep(&self.folder, subfolders);
        }
    }
}
