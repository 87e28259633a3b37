//! A camera's references on disk. Each view that is accepted or added is a numbered file, so that it can be taken back.

use std::fs;
use std::path::{Path, PathBuf};

use super::request::Request;
use super::state::{digest, make_private, secure};
use crate::error::{Result, fail};
use crate::files::{entries, unwritable};
use crate::io::write_frame_png;
use crate::pixels::frame::Frame;

const MOST_REFERENCES: usize = 32;
/// This many views from before the last accept are kept, to go back to.
const MOST_REPLACED: usize = 32;

/// All of it holds only until the configured references change.
pub struct Views {
    folder: PathBuf,
    configured: Vec<PathBuf>,
    /// The one that a camera takes itself. Release 0.1 also kept an accepted view there.
    own: PathBuf,
    changes: PathBuf,
}

struct Change {
    number: u64,
    is_accept: bool,
    file: PathBuf,
}

fn save(file: &Path, frame: Frame) -> Result<()> {
    write_frame_png(file, frame).map(|()| secure(file))
}

fn learnt_with(view: &Path) -> PathBuf {
    view.with_extension("bin")
}

impl Views {
    pub fn new(folder: &Path, configured: &[PathBuf]) -> Result<Views> {
        let suffix = if configured.is_empty() { String::new() } else { format!("-{}", digest(configured)?) };
        let (own, changes) = (folder.join(format!("reference{suffix}.png")), folder.join(format!("views{suffix}")));
        Ok(Views { folder: folder.into(), configured: configured.into(), own, changes })
    }

    /// From the oldest on.
    fn changes(&self) -> Vec<Change> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (number, kind) = name.to_str()?.strip_suffix(".png")?.split_once('-')?;
            let kind = [Request::Accept, Request::Add].into_iter().find(|own| own.name() == kind)?;
            Some(Change {
                number: number.parse::<u32>().ok()?.into(),
                is_accept: kind == Request::Accept,
                file: entry.path(),
            })
        };
        let mut changes = Vec::from_iter(entries(&self.changes).filter_map(parse));
        changes.sort_by_key(|change| change.number);
        changes
    }

    pub fn references(&self) -> Vec<PathBuf> {
        let mut files = if self.own.exists() { vec![self.own.clone()] } else { self.configured.clone() };
        for Change { is_accept, file, .. } in self.changes() {
            if is_accept {
                files.clear();
            }
            files.push(file);
        }
        files
    }

    /// Where to keep what is learnt beside the present references.
    pub fn learnt(&self) -> PathBuf {
        self.changes().last().map_or(self.folder.join("learnt.bin"), |last| learnt_with(&last.file))
    }

    pub fn take_first(&self, frame: Frame) -> Result<()> {
        save(&self.own, frame)
    }

    /// Carries out an accept or an add.
    pub fn push(&self, request: Request, frame: Frame) -> Result<()> {
        if request == Request::Add && self.references().len() >= MOST_REFERENCES {
            fail!(Usage, "it has {MOST_REFERENCES} references already; undo some, or accept the scene");
        }
        let changes = self.changes();
        let number = changes.last().map_or(1, |last| last.number + 1);
        save(&self.changes.join(format!("{number}-{}.png", request.name())), frame)?;
        make_private(&self.changes);
        if request == Request::Accept {
            for Change { file, .. } in changes.iter().rev().skip(MOST_REPLACED) {
                fs::remove_file(file).and_then(|()| fs::remove_file(learnt_with(file))).ok();
            }
        }
        Ok(())
    }

    pub fn undo(&self) -> Result<()> {
        let replaces_configured = !self.configured.is_empty() && self.own.exists();
        let last = self.changes().pop().map(|last| last.file).or(replaces_configured.then(|| self.own.clone()));
        let Some(last) = last else { fail!(Usage, "there is nothing to undo") };
        fs::rename(&last, self.folder.join("undone.png")).map_err(|cause| unwritable(&last, cause))?;
        fs::remove_file(learnt_with(&last)).ok();
        Ok(())
    }
}
