//! One result a query. The field names are a stable interface, and stored rows must stay readable:
//! a new field is an `Option`, and a new CSV column comes last.

use serde::{Deserialize, Serialize};

use crate::boxes::Scored;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    NoOverlap,
    #[default]
    Error,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::NoOverlap => "no_overlap",
            Status::Error => "error",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub query: String,
    pub reference: Option<String>,
    pub status: Status,
    pub score: Option<f64>,
    pub overlap: Option<f64>,
    pub model: String,
    pub precision: Option<String>,
    pub error: Option<String>,
    pub sharpness: Option<f64>,
    pub color_shift: Option<f64>,
    pub regions: Vec<Scored>,
    pub rois: Vec<Scored>,
    /// Why the score may be wrong.
    pub warning: Option<String>,
    pub near_copy: Option<bool>,
    pub viewpoint: Option<String>,
    pub rank: Option<usize>,
    pub best: Option<bool>,
    /// What its maps are called, without an extension.
    pub output: String,
    /// Its loss mask, below the output folder.
    pub mask: Option<String>,
    /// Its position in the whole job, from 0.
    pub index: usize,
    /// Changes whenever one of its input files does.
    pub inputs: String,
}

/// The fields that a CSV file holds. A list is written as JSON text.
pub const CSV_COLUMNS: &[&str] = &[
    "query",
    "reference",
    "status",
    "score",
    "overlap",
    "model",
    "precision",
    "error",
    "sharpness",
    "color_shift",
    "regions",
    "rois",
    "warning",
    "near_copy",
    "viewpoint",
    "rank",
    "best",
    "output",
    "mask",
];

impl Row {
    /// Whether it may stand for its viewpoint.
    pub fn is_usable(&self) -> bool {
        self.status == Status::Ok && self.near_copy != Some(true)
    }

    /// A line of JSON. The control characters that JSON leaves bare are escaped too, for terminals.
    pub fn json_line(&self) -> String {
        let mut line = String::new();
        for character in serde_json::to_string(self).expect("a row is plain data").chars() {
            if character.is_control() {
                line += &format!("\\u{:04x}", character as u32);
            } else {
                line.push(character);
            }
        }
        line + "\n"
    }
}
