//! The digests by which a ledger knows a file.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use twox_hash::XxHash3_128;

use crate::files::{self, seen};

const MAX_LINE_BYTES: u64 = 16 << 20;
/// Stands for the digests of a file that holds nothing.
pub const EMPTY: u128 = 0;

/// Hands each line of `file` to `take`, with its line end if it has one.
pub fn for_each_line(file: &Path, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let (mut reader, mut line) = (BufReader::new(files::open(file)?.0), vec![]);
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        take(&line)?;
        line.clear();
    }
    Ok(())
}

fn holds_rows(name: &Path) -> bool {
    name.extension().is_some_and(|extension| extension == "jsonl")
}

/// Whether `line` is the start of a row, as a kill, a full disk or a power cut leaves it.
fn is_torn_row(line: &[u8]) -> bool {
    let written = line.split(|&byte| byte == 0).next().unwrap_or_default();
    let starts_as_a_row = written.iter().zip(br#"{"query":"#).all(|(own, expected)| own == expected);
    let is_unfinished = || serde_json::from_slice::<serde_json::Value>(written).is_err_and(|fault| fault.is_eof());
    !line.ends_with(b"\n") && starts_as_a_row && is_unfinished()
}

pub fn digest_of_line(line: &[u8]) -> u128 {
    XxHash3_128::oneshot(line.trim_ascii())
}

/// The digests of `file`, which is or will be called `name`. Rows are appended one by one, so each has its own. An empty
/// file has none.
pub fn digests(file: &Path, name: &Path) -> io::Result<Vec<u128>> {
    let mut digests = vec![];
    if holds_rows(name) {
        for_each_line(file, |line| {
            if !line.trim_ascii().is_empty() && !is_torn_row(line) {
                digests.push(digest_of_line(line));
            }
            Ok(())
        })?;
    } else if file.metadata()?.len() > 0 {
        digests.push(seen::content_digest(file, u64::MAX)?);
    }
    Ok(digests)
}
