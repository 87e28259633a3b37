//! Tells a report that priqa wrote from any other file, by a digest at its end.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use twox_hash::XxHash3_128;

use super::disk;
use crate::batch::events::{Halt, Listener};
use crate::error::{Error, ErrorKind, Result};
use crate::files::{self, replace, seen, unwritable};

const SEAL_START: &str = "<!-- written by priqa, XXH128 ";
const MAX_PAGE_BYTES: u64 = 1 << 30;
/// Every page of release 0.1, which has no seal, holds both.
const UNSEALED_MARKS: [&str; 2] = ["<title>priqa report</title>", r#""version":"0.1."#];

#[derive(PartialEq)]
enum Existing {
    Nothing,
    Sealed,
    /// A report of release 0.1, which may have been edited.
    Unsealed,
}

fn seal(digest: u128) -> String {
    format!("{SEAL_START}{digest:032x} -->\n")
}

/// Fails if `file` is anything else.
fn existing(file: &Path) -> Result<Existing> {
    if !replace::is_taken(file)? {
        return Ok(Existing::Nothing);
    }
    let page = files::read(file, MAX_PAGE_BYTES).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let page = page.unwrap_or_default();
    match page.rfind(SEAL_START).map(|start| page.split_at(start)) {
        Some((body, end)) if end == seal(XxHash3_128::oneshot(body.as_bytes())) => Ok(Existing::Sealed),
        Some(_) => Err(replace::edited(file)),
        None if UNSEALED_MARKS.iter().all(|mark| page.contains(mark)) => Ok(Existing::Unsealed),
        None => Err(replace::foreign(file)),
    }
}

/// Fails if something is in the way of a report at `file`.
pub fn check(file: &Path) -> Result<()> {
    if file.is_dir() {
        return Err(Error::at(ErrorKind::Usage, file, "it is a folder").advise("`report` takes a file"));
    }
    replace::check_folder(files::folder_of(file))?;
    existing(file).map(drop)
}

/// Has `write` write a page at the path that it is given, seals it, and moves it to `file`.
pub fn write(
    file: &Path,
    listener: &mut Listener,
    write: impl FnOnce(&Path, &mut Listener) -> Result<(), Halt>,
) -> Result<(), Halt> {
    disk::sweep_own([file.into()].into_iter());
    let aside = Cell::new(None);
    let clear = || match existing(file)? {
        Existing::Unsealed => replace::move_aside(file, file).map(|place| aside.set(Some(place))).map(|()| false),
        found => Ok(found == Existing::Sealed),
    };
    replace::write_checked(file, clear, |staged| -> Result<(), Halt> {
        write(staged, listener)?;
        let append = |digest| File::options().append(true).open(staged)?.write_all(seal(digest).as_bytes());
        Ok(seen::content_digest(staged, u64::MAX).and_then(append).map_err(|cause| unwritable(file, cause))?)
    })?;
    let Some(place) = aside.take() else { return Ok(()) };
    let cause = format!("it was the report of an earlier priqa, which is now {}", place.display());
    listener.warn(Error::at(ErrorKind::Output, file, cause))
}
