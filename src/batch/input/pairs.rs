//! Reads a pairs file as people and spreadsheets save it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files;

const MAX_BYTES: u64 = 128 << 20;
/// Rows of titles that may stand above the header.
const MAX_TITLE_ROWS: usize = 100;

pub struct Pair {
    pub line: u64,
    pub query: PathBuf,
    pub reference: PathBuf,
    pub viewpoint: Option<String>,
}

pub fn read(file: &Path) -> Result<Vec<Pair>> {
    let read = || {
        let mut bytes = vec![];
        // Not `files::read`: a pairs file may be a pipe, as from a shell's process substitution.
        File::open(file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).or_kind(ErrorKind::Input)?;
        files::check_len(bytes.len() as u64, MAX_BYTES).or_kind(ErrorKind::Input)?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            fail!(Input, "it is not UTF-8 text; save it as \"CSV UTF-8\"");
        }
        parse(&text)
    };
    read().map_err(|error| error.in_file(file))
}

fn column(header: &StringRecord, name: &str) -> Result<Option<usize>> {
    let mut found =
        header.iter().enumerate().filter(|(_, cell)| cell.eq_ignore_ascii_case(name)).map(|(index, _)| index);
    let first = found.next();
    if found.next().is_some() {
        fail!(Input, "two columns are called {name}");
    }
    Ok(first)
}

fn parse(text: &str) -> Result<Vec<Pair>> {
    for delimiter in *b",;\t|" {
        let mut reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text.as_bytes());
        let mut rows = reader.records().filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)));
        for _ in 0..=MAX_TITLE_ROWS {
            let Some(header) = rows.next().transpose().or_kind(ErrorKind::Input)? else { break };
            let (Some(query), Some(reference)) = (column(&header, "query")?, column(&header, "reference")?) else {
                continue;
            };
            let (viewpoint, mut pairs) = (column(&header, "viewpoint")?, vec![]);
            for row in rows {
                let row = row.or_kind(ErrorKind::Input)?;
                // Files from Windows separate folders with backslashes.
                let path = |column| PathBuf::from(row.get(column).unwrap_or_default().replace('\\', "/"));
                pairs.push(Pair {
                    line: row.position().map_or(0, csv::Position::line),
                    query: path(query),
                    reference: path(reference),
                    viewpoint: viewpoint
                        .and_then(|column| row.get(column))
                        .filter(|name| !name.is_empty())
                        .map(Into::into),
                });
            }
            if pairs.is_empty() {
                fail!(Input, "there are no rows below its header");
            }
            return Ok(pairs);
        }
    }
    fail!(Input, "no header row names the columns query and reference")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreadsheet_forms_read_like_the_clean_one() {
        for text in [
            "query,reference\na/b.png,c.png\n",
            "My renders;;\r\n;;\r\nNote; Reference ;QUERY\r\nx,y;c.png;a\\b.png\r\n;;\r\n",
            "\"query\"\t\"reference\"\n\n\"a/b.png\"\tc.png",
        ] {
            let pairs: Vec<_> = parse(text).unwrap().into_iter().map(|pair| (pair.query, pair.reference)).collect();
            assert_eq!(pairs, [("a/b.png".into(), "c.png".into())], "{text:?}");
        }
    }

    #[test]
    fn unusable_files_name_the_cause() {
        for (text, cause) in [
            ("a,b\n1,2", "no header"),
            ("query,reference\n", "no rows"),
            ("query,Query,reference\n1,2,3", "two columns"),
        ] {
            assert!(parse(text).err().unwrap().to_string().contains(cause), "{text:?}");
        }
    }
}
