//! Reads a pairs file as people and spreadsheets save it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::io::ffmpeg::is_video;
use crate::io::paths::is_image_extension;

const MAX_BYTES: u64 = 128 << 20;
/// Rows of titles that may stand above the header.
const MAX_TITLE_ROWS: usize = 100;

pub struct PairRow {
    pub line: u64,
    pub query: PathBuf,
    pub reference: PathBuf,
    pub viewpoint: Option<String>,
}

pub fn read(file: &Path) -> Result<Vec<PairRow>> {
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

/// A quote that is not closed takes the following rows into its cell, where a note of several lines may rightly stand.
/// `row` comes from the bytes `span` of `text`.
fn check_quotes(text: &str, span: Range<usize>, row: &StringRecord, delimiter: u8, query_column: usize) -> Result<()> {
    let is_row = |line: &str| {
        let mut cells = line.split(char::from(delimiter)).map(|cell| Path::new(cell.trim_matches([' ', '"'])));
        let is_image = |cell: &Path| cell.extension().is_some_and(is_image_extension) || is_video(cell);
        cells.clone().count() > 1 && cells.nth(query_column).is_some_and(is_image)
    };
    let (raw, mut taken_in) = (&text[span.clone()], row.iter().flat_map(|cell| cell.split(['\n', '\r']).skip(1)));
    let is_open = raw.matches('"').count() % 2 == 1;
    if taken_in.any(|line| is_open || is_row(line)) {
        let before = &text[..span.end - raw.trim_start().len()];
        let line = 1 + before.matches('\n').count().max(before.matches('\r').count());
        fail!(Input, "line {line} opens a quote and does not close it, which hides the rows below");
    }
    Ok(())
}

fn parse(text: &str) -> Result<Vec<PairRow>> {
    for delimiter in *b",;\t|" {
        let mut reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text.as_bytes());
        let (mut records, mut end) = (reader.records(), 0);
        let rows = std::iter::from_fn(|| {
            let (row, start) = (records.next()?, end);
            end = records.reader().position().byte() as usize;
            Some(row.map(|row| (start..end, row)))
        });
        let mut rows = rows.filter(|row| !row.as_ref().is_ok_and(|(_, row)| row.iter().all(str::is_empty)));
        for _ in 0..=MAX_TITLE_ROWS {
            let Some((span, header)) = rows.next().transpose().or_kind(ErrorKind::Input)? else { break };
            let (Some(query), Some(reference)) = (column(&header, "query")?, column(&header, "reference")?) else {
                continue;
            };
            check_quotes(text, span, &header, delimiter, query)?;
            let (viewpoint, mut pairs) = (column(&header, "viewpoint")?, vec![]);
            for row in rows {
                let (span, row) = row.or_kind(ErrorKind::Input)?;
                check_quotes(text, span, &row, delimiter, query)?;
                // Files from Windows separate folders with backslashes.
                let path = |column| PathBuf::from(row.get(column).unwrap_or_default().replace('\\', "/"));
                pairs.push(PairRow {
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
            "query,reference,note\na/b.png,c.png,\"two lines,\nand \"\"quotes\"\"\"\n",
            "query,reference,note\na/b.png,c.png,5\" wide\n",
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
            ("query,reference\r\n\r\na,r,\"best so far\r\nb,r\r\n", "line 3 opens a quote"),
            ("query,reference\na.png,r,\"best\nb.png,r\nc.png,r,\"worst\nd.png,r", "line 2 opens a quote"),
            ("query,reference,\"note\na,r", "line 1 opens a quote"),
        ] {
            assert!(parse(text).err().unwrap().to_string().contains(cause), "{text:?}");
        }
    }
}
