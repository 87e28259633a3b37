//! The two files that a run leaves in its output folder: its rows, and a record of how they were made.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ledger::Ledger;
use super::migration;
use crate::batch::identity;
use crate::batch::row::{InputFile, Row, RowStatus};
use crate::batch::settings::Settings;
use crate::batch::shard::Shard;
use crate::engine::EngineSettings;
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files::{self, write_whole};

pub const VERSION: u32 = 2;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_RECORD_BYTES: u64 = 64 << 20;

/// The content of `priqa-run.json`.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The version of the format, which decides who can read it.
    pub version: u32,
    /// The version of the priqa that wrote it.
    pub priqa: String,
    pub settings: Settings,
    pub engine: EngineSettings,
    pub shard: Option<Shard>,
    /// The number of queries in the whole job, and a digest of their names.
    pub queries: usize,
    pub names: String,
    /// The references that all queries share.
    pub references: Vec<String>,
    // The first release did not write the rest.
    /// Those references and the cameras, as they were read.
    pub files: Option<Vec<InputFile>>,
    /// A digest of the queries' viewpoints.
    pub viewpoints: Option<String>,
    /// A checksum of the backbone's weights.
    pub backbone: Option<String>,
    /// Where more images may turn up. Release 0.1 did not write it.
    #[serde(default)]
    pub listed: Listed,
}

/// The folders that a job searched, and the pairs file that it read.
#[derive(Default, Serialize, Deserialize)]
pub struct Listed {
    pub queries: Vec<String>,
    pub references: Vec<String>,
    pub pairs: Option<String>,
}

/// The part of a file's name that identifies its shard.
pub fn tag(shard: Option<Shard>) -> String {
    shard.map_or(String::new(), |shard| format!(".{}-of-{}", shard.index, shard.count))
}

pub fn rows_file(folder: &Path, shard: Option<Shard>) -> PathBuf {
    folder.join(format!("results{}.jsonl", tag(shard)))
}

/// Where finished rows go that the job no longer has.
pub fn previous_file(folder: &Path, shard: Option<Shard>) -> PathBuf {
    folder.join(format!("previous{}.jsonl", tag(shard)))
}

pub fn record_file(folder: &Path, shard: Option<Shard>) -> PathBuf {
    folder.join(format!("priqa-run{}.json", tag(shard)))
}

/// The record, the rows, and the rows that were set aside.
pub fn own_files(folder: &Path, shard: Option<Shard>) -> [PathBuf; 3] {
    [record_file, rows_file, previous_file].map(|file| file(folder, shard))
}

/// Whether [`record_file`] gives such a name. A user's `priqa-run.backup.json` is none.
fn is_record_name(name: &str) -> bool {
    let Some(tag) = name.strip_prefix("priqa-run").and_then(|rest| rest.strip_suffix(".json")) else { return false };
    let numbers = tag.strip_prefix('.').and_then(|tag| tag.split_once("-of-"));
    tag.is_empty()
        || numbers.is_some_and(|(index, count)| [index, count].iter().all(|text| text.parse::<usize>().is_ok()))
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

impl Record {
    fn parse(reader: impl Read) -> Result<Record> {
        let mut bytes = vec![];
        reader.take(MAX_RECORD_BYTES).read_to_end(&mut bytes).or_kind(ErrorKind::Input)?;
        let mut value: Value = serde_json::from_slice(without_bom(&bytes)).or_kind(ErrorKind::Input)?;
        let Some(version) = value["version"].as_u64() else { fail!(Input, "it has no whole number as its version") };
        match version {
            1 => migration::from_version_1(&mut value),
            2 => {}
            _ => fail!(
                Input,
                "its format is version {version}, and this priqa reads versions 1 to {VERSION}; a newer priqa may read it"
            ),
        }
        let record: Record = serde_json::from_value(value).or_kind(ErrorKind::Input)?;
        if record.shard.is_some_and(|shard| shard.checked().is_err()) {
            fail!(Input, "its shard is out of range");
        }
        Ok(record)
    }

    /// The files that hold the records of all runs in `folder`.
    pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(folder).or_kind_at(ErrorKind::Input, folder)?.flatten();
        let records = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_record_name));
        let mut files = Vec::from_iter(records.map(|entry| entry.path()));
        files.sort();
        Ok(files)
    }

    pub fn is_of_this_release(&self) -> bool {
        self.priqa == env!("CARGO_PKG_VERSION")
    }

    /// Fails if `file` is a record in a format that only a later release reads.
    pub fn refuse_newer(file: &Path) -> Result<()> {
        let bytes = files::read(file, MAX_RECORD_BYTES).unwrap_or_default();
        let value: Value = serde_json::from_slice(without_bom(&bytes)).unwrap_or_default();
        if value["priqa"].is_string() && value["version"].as_u64() > Some(VERSION.into()) {
            Record::read(file)?;
        }
        Ok(())
    }

    /// Each setting that rows depend on, and its value as a message gives it.
    fn described_settings(&self) -> Vec<(String, String)> {
        let shard = json!({ "shard": self.shard.map(|shard| format!("I/{}", shard.count)) });
        let text = |value: &Value| match value {
            Value::Null | Value::Bool(false) => "not set".into(),
            Value::Bool(true) => "on".into(),
            Value::String(text) => text.clone(),
            // The last digits of a double need not survive its text.
            Value::Number(number) => (number.as_f64().unwrap_or_default() as f32).to_string(),
            list => list.to_string(),
        };
        let objects = [json!(self.engine), json!(self.settings), shard];
        objects.iter().filter_map(Value::as_object).flatten().map(|(name, value)| (name.clone(), text(value))).collect()
    }

    /// The first setting in which the results `there` differ from these, as advice for an error.
    pub fn difference(&self, there: &Record) -> Option<String> {
        let mut settings = self.described_settings().into_iter().zip(there.described_settings());
        if let Some(((name, here), (_, there))) = settings.find(|(here, there)| here != there) {
            return Some(format!("`{name}` was {there} there, and is {here} here"));
        }
        let backbones = self.backbone.as_ref().zip(there.backbone.as_ref());
        backbones.is_some_and(|(here, there)| here != there).then(|| "the `model` there had another backbone".into())
    }

    pub fn read(file: &Path) -> Result<Record> {
        let record = files::open(file).or_kind(ErrorKind::Input).and_then(|(file, _)| Record::parse(file));
        record.map_err(|error| error.context("cannot read this record of a run").in_file(file))
    }

    pub fn write(&self, ledger: &Ledger) -> Result<()> {
        ledger.write(&record_file(ledger.folder(), self.shard), |staged| {
            write_whole(staged, |writer| {
                serde_json::to_writer_pretty(&mut *writer, self)?;
                writeln!(writer)
            })
        })
    }

    pub fn shared(&self) -> identity::SharedInputs {
        identity::SharedInputs::new(self.files.as_deref().unwrap_or_default())
    }

    /// Whether `rows` are of the whole job's queries and viewpoints. The first release's records cannot tell.
    pub fn lists(&self, rows: &[Row]) -> bool {
        let own_reference =
            |row: &Row| row.reference.clone().filter(|_| self.references.is_empty()).unwrap_or_default();
        self.viewpoints.as_ref().is_none_or(|viewpoints| {
            self.names == identity::names(rows.iter().map(|row| [row.query.clone(), own_reference(row)]))
                && *viewpoints == identity::viewpoints(rows.iter().map(|row| &row.viewpoint))
        })
    }

    /// The model of the first of `rows` that another model than this run's made.
    pub fn foreign_model<'a>(&self, rows: &'a [Row]) -> Option<&'a str> {
        rows.iter().map(|row| row.model.as_str()).find(|&model| model != self.engine.model)
    }
}

/// The rows of a results file, in the order in which they were written.
#[derive(Default)]
pub struct StoredRows {
    pub rows: Vec<Row>,
    /// Whole lines that are not rows.
    pub damaged: usize,
    /// The first of them, and what is wrong with it.
    pub first_fault: Option<String>,
    /// A last row without a line end, as editors leave it. A merge takes it; a resumed run scores it again.
    pub unended: Option<Row>,
    /// The bytes before a last line that was cut short.
    pub whole_bytes: u64,
}

fn parse_row(line: &[u8]) -> Result<Row> {
    let row: Row = serde_json::from_slice(without_bom(line)).or_kind(ErrorKind::Input)?;
    let in_range = |value: Option<f64>| value.is_some_and(|value| (0.0..=1.0).contains(&value));
    let sound =
        if row.status == RowStatus::Error { row.score.is_none() } else { in_range(row.score) && in_range(row.overlap) };
    if !sound {
        fail!(Input, "its score or overlap does not fit its status");
    }
    Ok(row)
}

impl StoredRows {
    fn parse(mut reader: impl BufRead) -> Result<StoredRows> {
        let (mut found, mut line) = (StoredRows::default(), vec![]);
        for number in 1u64.. {
            line.clear();
            let len =
                reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).or_kind(ErrorKind::Input)? as u64;
            if len >= MAX_LINE_BYTES {
                fail!(Input, "a line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
            }
            if !line.ends_with(b"\n") {
                found.unended = parse_row(&line).ok();
                break;
            }
            found.whole_bytes += len;
            match parse_row(line.trim_ascii_end()) {
                Ok(row) => found.rows.push(row),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(fault) => {
                    found.damaged += 1;
                    let fault = fault.to_string().replace(" at line 1 column", " at column");
                    found.first_fault.get_or_insert(format!("line {number} is not a row: {fault}"));
                }
            }
        }
        Ok(found)
    }

    /// A file that is not there holds no rows.
    pub fn read(file: &Path) -> Result<StoredRows> {
        let rows = match files::open(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(StoredRows::default()),
            opened => opened.or_kind(ErrorKind::Input).and_then(|(file, _)| StoredRows::parse(BufReader::new(file))),
        };
        rows.map_err(|error| error.in_file(file))
    }
}

pub fn write_rows(file: &Path, rows: &[Row]) -> Result<()> {
    write_whole(file, |writer| rows.iter().try_for_each(|row| writer.write_all(row.json_line().as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Vec<Row>, Vec<u8>) {
        let row = |index| Row {
            query: format!("é\n{index}.png"),
            status: RowStatus::Ok,
            score: Some(0.123_456),
            overlap: Some(1.0),
            index,
            ..Row::default()
        };
        let rows: Vec<_> = (0..3).map(row).collect();
        let text: String = rows.iter().map(Row::json_line).collect();
        (rows, text.into_bytes())
    }

    fn mutated(bytes: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
        let pieces: [&[u8]; 10] = [b"", b"\0", b"\xff", b"\n", b"1e999", b"-1", b"0", b"null", b"\"", &[b'['; 200]];
        let mut bytes = bytes.to_vec();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=bytes.len());
            let end = (start + rng.usize(..6)).min(bytes.len());
            bytes.splice(start..end, rng.choice(pieces).unwrap().iter().copied());
        }
        bytes
    }

    #[test]
    fn a_file_cut_anywhere_gives_its_whole_rows() {
        let (rows, bytes) = sample();
        for len in 0..=bytes.len() {
            let found = StoredRows::parse(&bytes[..len]).unwrap();
            let lines = bytes[..len].iter().filter(|&&byte| byte == b'\n').count();
            assert_eq!((&found.rows[..], found.damaged), (&rows[..lines], 0));
            assert_eq!(found.whole_bytes as usize, lines * bytes.len() / rows.len());
        }
    }

    #[test]
    fn damage_costs_only_the_lines_it_touches() {
        let ((rows, bytes), mut rng) = (sample(), fastrand::Rng::with_seed(1));
        for _ in 0..20_000 {
            let found = StoredRows::parse(&[&mutated(&bytes, &mut rng)[..], b"\n", &bytes].concat()[..]).unwrap();
            assert!(found.rows.ends_with(&rows));
            assert!(found.rows.iter().filter_map(|row| row.score).all(|score| (0.0..=1.0).contains(&score)));
        }
    }

    #[test]
    fn a_damaged_record_is_refused_or_sound() {
        let text =
            br#"{"version":1,"priqa":"","settings":{},"shard":{"index":1,"count":2},"queries":3,"names":"","references":[]}"#;
        assert_eq!(Record::parse(&text[..]).unwrap().queries, 3);
        let mut rng = fastrand::Rng::with_seed(2);
        for record in (0..20_000).filter_map(|_| Record::parse(&mutated(text, &mut rng)[..]).ok()) {
            assert!(record.version <= VERSION && record.shard.is_none_or(|shard| shard.holds(shard.index)));
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        assert!(StoredRows::parse(BufReader::new(io::repeat(b'x'))).err().unwrap().to_string().contains("limit"));
    }
}
