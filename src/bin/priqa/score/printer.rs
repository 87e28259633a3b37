//! The three forms of a row on stdout.

use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use priqa::batch::{Row, ScoredBox};
use serde_json::Value;

use crate::bin::priqa::console::printable;

/// The fields of a row that a CSV file holds. A list is written as JSON text. A new column comes last.
const CSV_COLUMNS: &str = "query,reference,status,score,overlap,model,precision,error,sharpness,color_shift,regions,\
                           rois,warning,near_copy,viewpoint,rank,best,output,mask,fidelity";

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Jsonl,
    Csv,
}

pub struct Printer {
    format: Format,
    started: bool,
}

/// Keeps a spreadsheet from reading `text` as a formula, even one that splits cells at semicolons.
fn inert(text: &str) -> String {
    let quoted = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        if is_formula { format!("'{part}") } else { part.into() }
    };
    printable(text).split(';').map(quoted).collect::<Vec<_>>().join(";")
}

fn csv_lines(row: &Row, with_header: bool) -> Result<String> {
    let mut writer = csv::Writer::from_writer(vec![]);
    if with_header {
        writer.write_record(CSV_COLUMNS.split(','))?;
    }
    let fields = serde_json::to_value(row)?;
    writer.write_record(CSV_COLUMNS.split(',').map(|name| match &fields[name] {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        other => other.to_string(),
    }))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn text_lines(row: &Row, with_header: bool) -> String {
    let [score, fidelity, overlap] =
        [row.score, row.fidelity, row.overlap].map(|value| value.map_or("-".into(), |value| format!("{value:.3}")));
    let [sharpness, color_shift] =
        [row.sharpness, row.color_shift].map(|value| value.map_or("-".into(), |value| format!("{value:.2}")));
    let header = if with_header { "score  fidelity  overlap  sharpness  color_shift  status      query\n" } else { "" };
    let remark = match (row.best, row.near_copy) {
        (Some(true), _) => "  (best)",
        (_, Some(true)) => "  (near copy)",
        _ => "",
    };
    let (status, query) = (row.status.name(), printable(&row.query));
    // One line a query, so of the regions only the worst.
    let boxes = row.regions.iter().take(1).map(|worst| ("worst", worst)).chain(row.rois.iter().map(|roi| ("roi", roi)));
    let boxes: String = boxes
        .map(|(kind, ScoredBox { x, y, width, height, score, .. })| {
            format!("  [{kind} {x},{y},{width},{height}: {score:.3}]")
        })
        .collect();
    format!(
        "{header}{score:5}  {fidelity:8}  {overlap:7}  {sharpness:9}  {color_shift:11}  {status:10}  {query}{remark}{boxes}\n"
    )
}

impl Printer {
    pub fn new(format: Format) -> Printer {
        Printer { format, started: false }
    }

    /// Prints `row` at once, after the header if it is the first.
    pub fn print(&mut self, row: &Row) -> Result<()> {
        let first = !std::mem::replace(&mut self.started, true);
        let text = match self.format {
            Format::Jsonl => row.json_line(),
            Format::Csv => csv_lines(row, first)?,
            Format::Text => text_lines(row, first),
        };
        let mut out = io::stdout().lock();
        out.write_all(text.as_bytes())?;
        Ok(out.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_every_form() {
        let row = Row { query: "=1+1;@x\x1b[2J\u{9b}.png".into(), ..Row::default() };
        assert!(csv_lines(&row, false).unwrap().starts_with("'=1+1;'@x"));
        for text in [csv_lines(&row, false).unwrap(), text_lines(&row, false), row.json_line()] {
            assert!(!text.trim_end_matches('\n').contains(char::is_control), "{text:?}");
        }
        assert_eq!(serde_json::from_str::<Row>(&row.json_line()).unwrap(), row);
    }
}
