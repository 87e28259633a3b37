//! The three forms of a row or a method on stdout.

use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use priqa::batch::{Method, Row, ScoredBox, json_line};
use serde::Serialize;
use serde_json::Value;

use crate::bin::priqa::console::{note, printable};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Jsonl,
    Csv,
}

/// A column of text: its title, and its cell.
pub type CsvCell = (&'static str, String);

pub trait Printable: Serialize {
    /// The fields that a CSV file holds. A list is written as JSON text. A new column comes last.
    const CSV_COLUMNS: &str;

    fn cells(&self) -> Vec<CsvCell>;
}

pub fn decimals(value: Option<f64>, digits: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.digits$}"))
}

impl Printable for Row {
    const CSV_COLUMNS: &str = "query,reference,status,score,overlap,model,precision,error,sharpness,color_shift,regions,\
        rois,warning,near_copy,viewpoint,rank,best,output,mask,fidelity,uncertainty,tie,pose_error,wrong_pose,psnr,ssim,frame,\
        thumbnail,cropped,truth";

    fn cells(&self) -> Vec<CsvCell> {
        let marks = [
            (self.best, "best"),
            (self.tie, "tie"),
            (self.wrong_pose, "wrong pose"),
            (self.near_copy, "near copy"),
            (self.thumbnail, "thumbnail"),
        ];
        let marks = marks.iter().filter(|(holds, _)| *holds == Some(true)).map(|(_, mark)| format!("  ({mark})"));
        let truth = self.psnr.map(|psnr| format!("  [psnr {psnr:.2}, ssim {}]", decimals(self.ssim, 4)));
        // One line a query, so of the regions only the worst.
        let boxes =
            self.regions.iter().take(1).map(|worst| ("worst", worst)).chain(self.rois.iter().map(|roi| ("roi", roi)));
        let boxes = boxes.map(|(kind, region @ ScoredBox { x, y, width, height, .. })| {
            format!("  [{kind} {x},{y},{width},{height}: {:.3}]", region.merit())
        });
        vec![
            ("score", decimals(self.score, 3)),
            ("+/- ", decimals(self.uncertainty, 2)),
            ("fidelity", decimals(self.fidelity, 3)),
            ("overlap", decimals(self.overlap, 3)),
            ("sharpness", decimals(self.sharpness, 2)),
            ("color_shift", decimals(self.color_shift, 2)),
            ("status    ", self.status.name().into()),
            ("query", printable(&self.query) + &marks.chain(truth).chain(boxes).collect::<String>()),
        ]
    }
}

impl Printable for Method {
    const CSV_COLUMNS: &str =
        "method,views,score,fidelity,difference,interval,wins,psnr,ssim,merit,unjudged,rank,lead,lead_interval";

    fn cells(&self) -> Vec<CsvCell> {
        let truth = self.psnr.map(|psnr| [("psnr  ", decimals(Some(psnr), 2)), ("ssim  ", decimals(self.ssim, 4))]);
        let verdict = match self.interval {
            Some([low, _]) if low > 0.0 => "  (better)",
            Some([_, high]) if high < 0.0 => "  (worse)",
            Some(_) => "  (no clear difference)",
            None => "",
        };
        let unjudged = if self.unjudged > 0 { format!("  ({} cannot be judged)", self.unjudged) } else { "".into() };
        let measures = [
            ("rank", self.rank.to_string()),
            ("views", self.views.to_string()),
            ("merit", decimals(Some(self.merit), 3)),
            ("score", decimals(Some(self.score), 3)),
            ("fidelity", decimals(self.fidelity, 3)),
            ("difference", self.difference.map_or("-".into(), |difference| format!("{difference:+.3}"))),
            ("95% interval    ", self.interval.map_or("-".into(), |[low, high]| format!("{low:+.3} to {high:+.3}"))),
            ("wins", self.wins.map_or("-".into(), |wins| wins.to_string())),
        ];
        measures
            .into_iter()
            .chain(truth.into_iter().flatten())
            .chain([("method", printable(&self.method) + verdict + &unjudged)])
            .collect()
    }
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

fn csv_lines<T: Printable>(item: &T, with_header: bool) -> Result<String> {
    let mut writer = csv::Writer::from_writer(vec![]);
    if with_header {
        writer.write_record(T::CSV_COLUMNS.split(','))?;
    }
    let fields = serde_json::to_value(item)?;
    writer.write_record(T::CSV_COLUMNS.split(',').map(|name| match &fields[name] {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        other => other.to_string(),
    }))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Each column is as wide as its title.
fn text_lines(item: &impl Printable, with_header: bool) -> String {
    let padded = |(title, cell): CsvCell| (title, format!("{cell:0$}", title.len()));
    let (titles, cells): (Vec<_>, Vec<_>) = item.cells().into_iter().map(padded).unzip();
    let header = if with_header { titles.join("  ") + "\n" } else { String::new() };
    header + cells.join("  ").trim_end() + "\n"
}

impl Printer {
    pub fn new(format: Format) -> Printer {
        Printer { format, started: false }
    }

    pub fn print_paragraph(&mut self, lines: impl IntoIterator<Item = String>) -> Result<()> {
        Ok(writeln!(io::stdout(), "\n{}", Vec::from_iter(lines.into_iter().map(printable)).join("\n"))?)
    }

    /// A verdict ends a text, and goes to stderr beside the other forms.
    pub fn conclude(&mut self, verdict: Option<String>, quiet: bool) -> Result<()> {
        match (verdict, self.format) {
            (Some(verdict), Format::Text) => self.print_paragraph([verdict])?,
            (Some(verdict), _) if !quiet => note(verdict),
            _ => {}
        }
        Ok(())
    }

    /// Prints `item` at once, after the header if it is the first.
    pub fn print(&mut self, item: &impl Printable) -> Result<()> {
        let first = !std::mem::replace(&mut self.started, true);
        let text = match self.format {
            Format::Jsonl => json_line(item),
            Format::Csv => csv_lines(item, first)?,
            Format::Text => text_lines(item, first),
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
