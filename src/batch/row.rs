//! The result of one query. Stored rows must stay readable, so a new field is an `Option`.

use serde::{Deserialize, Serialize};

use super::spelling::spelled;
use crate::files::seen::Seen;
use crate::stages::merit::merit;
use crate::stages::regions::Region;

/// Whether a row's score can be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowStatus {
    /// The query was scored.
    Ok,
    /// The query and its references show different things; do not trust the score or the maps.
    NoOverlap,
    /// The query could not be scored; [`Row::error`] says why.
    #[default]
    Error,
}

impl RowStatus {
    /// `ok`, `no_overlap` or `error`.
    pub fn name(self) -> &'static str {
        match self {
            RowStatus::Ok => "ok",
            RowStatus::NoOverlap => "no_overlap",
            RowStatus::Error => "error",
        }
    }
}

/// Why a row cannot be judged. Such a row never wins, passes a gate or is exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    Error,
    NoOverlap,
    WrongPose,
    NearCopy,
    Thumbnail,
}

/// What a [`Check`](super::Check) finds wrong with a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// It is softer than the other photos of the same things.
    Blurred,
    /// It is lighter, darker or of another colour than they are.
    Exposure,
    /// It shows something that they do not, such as a passer-by.
    Intruder,
    /// It does not fit its camera.
    WrongPose,
    /// It adds nothing to a kept photo.
    Duplicate,
    /// It shares too little with any other to be judged.
    Isolated,
}

impl Fault {
    pub(super) const ALL: [Fault; 6] =
        [Fault::Blurred, Fault::Exposure, Fault::Intruder, Fault::WrongPose, Fault::Duplicate, Fault::Isolated];

    /// As JSON has it, such as `wrong_pose`.
    pub fn name(self) -> &'static str {
        ["blurred", "exposure", "intruder", "wrong_pose", "duplicate", "isolated"][self as usize]
    }
}

/// The result of one query, as `results.jsonl` holds it. The measures are `None` in an error row.
///
/// Paths are text. A byte that is not UTF-8 is written as U+FFFD and its two hexadecimal digits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The query's file. For a frame of a video, the frame's number follows as if it were a file in a folder.
    pub query: String,
    /// The frame's number in its video, from 0.
    pub frame: Option<usize>,
    /// The reference's file; of several, the one that overlaps most.
    pub reference: Option<String>,
    /// Whether the score can be used.
    pub status: RowStatus,
    /// The upright query's width and height.
    pub size: Option<[usize; 2]>,
    /// The longer side at which its pixels were judged. Rivals of different sizes are brought to one.
    pub judged_side: Option<usize>,
    /// The mean of the quality map, from 0 to 1.
    pub score: Option<f64>,
    /// See [`Assessment::uncertainty`](crate::Assessment::uncertainty).
    pub uncertainty: Option<f64>,
    /// The mean of the fidelity map, from 0 to 1: see [`Assessment::fidelity`](crate::Assessment::fidelity).
    pub fidelity: Option<f64>,
    /// The share of the query that was found in the reference.
    pub overlap: Option<f64>,
    /// The [model's name](crate::Engine::model_name). Scores compare only under one name.
    pub model: String,
    /// The backbone's precision, if there is a backbone.
    pub precision: Option<String>,
    /// The file and the cause of a failure.
    pub error: Option<String>,
    /// See [`Assessment::sharpness`](crate::Assessment::sharpness).
    pub sharpness: Option<f64>,
    /// See [`Assessment::color_shift`](crate::Assessment::color_shift).
    pub color_shift: Option<f64>,
    /// The regions that are wrong, from the lowest merit up.
    pub regions: Vec<ScoredBox>,
    /// The boxes of [`Settings::rois`](super::Settings::rois).
    pub rois: Vec<ScoredBox>,
    /// Why the score may be wrong, or the query cannot be judged.
    pub warning: Option<String>,
    /// The file of its [true photo](super::Settings::truth).
    pub truth: Option<String>,
    /// The PSNR against that photo, in decibels, up to 100.
    pub psnr: Option<f64>,
    /// The SSIM against that photo.
    pub ssim: Option<f64>,
    /// See [`Assessment::pose_error`](crate::Assessment::pose_error).
    pub pose_error: Option<f64>,
    /// The least such error against one reference alone, which no other's bad pose can raise. Rivals are compared by it.
    pub epipolar_error: Option<f64>,
    /// Whether the query is not the view of its camera. Such a candidate never wins.
    pub wrong_pose: Option<bool>,
    /// Whether the query is nearly a copy of a reference, without a camera that explains it. Such a candidate wins only
    /// with [`Products::allow_copies`](super::Products::allow_copies).
    pub near_copy: Option<bool>,
    /// Whether the query is too small to judge against its references. Such a candidate never wins.
    pub thumbnail: Option<bool>,
    /// With cameras, whether the query was taken for the middle of its camera's view, and not for all of it.
    pub cropped: Option<bool>,
    /// In a [`Check`](super::Check), its faults. Its `reference` is then the photo that exposes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<Vec<Fault>>,
    /// In a check, whether to train on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<bool>,
    /// In a check, its faults and its fate in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The viewpoint that it is a candidate for.
    pub viewpoint: Option<String>,
    /// Its place among that viewpoint's candidates, from 1.
    pub rank: Option<usize>,
    /// Whether it is that viewpoint's winner.
    pub best: Option<bool>,
    /// Whether it cannot be told from the winner, or is the winner of such a tie.
    pub tie: Option<bool>,
    /// What its maps are called, without an extension.
    pub output: String,
    /// Its loss mask, below the output folder.
    pub mask: Option<String>,
    /// Its position in the whole job, from 0.
    pub index: usize,
    /// A digest that changes whenever one of its input files does.
    pub inputs: String,
    /// The files that only this row was made from, the query's first. A row of the first release has none.
    #[serde(default)]
    pub(crate) files: Vec<InputFile>,
    /// The shortest and the longest of its rivals' longer sides, if they differ. Its scores depend on them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rival_sides: Option<[usize; 2]>,
    /// In a shard's stored row, a digest of its maps. After the queries have changed, another shard may write over them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) maps: Option<String>,
}

/// A file as it was when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputFile {
    pub path: String,
    /// `None` if it could not be read.
    pub digest: Option<String>,
}

impl From<&Seen> for InputFile {
    fn from(seen: &Seen) -> InputFile {
        InputFile { path: spelled(&seen.path), digest: seen.digest().map(Into::into) }
    }
}

impl Row {
    pub(super) fn defect(&self, allow_copies: bool) -> Option<Defect> {
        let defects = [
            (Defect::Error, self.status == RowStatus::Error),
            (Defect::NoOverlap, self.status == RowStatus::NoOverlap),
            (Defect::WrongPose, self.wrong_pose == Some(true)),
            (Defect::NearCopy, self.near_copy == Some(true) && !allow_copies),
            (Defect::Thumbnail, self.thumbnail == Some(true)),
        ];
        defects.into_iter().find(|(_, applies)| *applies).map(|(defect, _)| defect)
    }

    /// Whether it can be judged, and has a merit of at least `least`.
    pub(super) fn reaches(&self, least: f64, allow_copies: bool) -> bool {
        self.defect(allow_copies).is_none() && self.merit().is_some_and(|merit| merit >= least)
    }

    /// The lower of its score and its fidelity. Gates, ranks and exports go by it.
    pub fn merit(&self) -> Option<f64> {
        // A caller's own rows may hold NaN, which has no order.
        self.score.map(|score| merit(score, self.fidelity)).filter(|merit| !merit.is_nan())
    }

    /// The row as a line of `results.jsonl`, with its line end. All control characters are escaped, for terminals.
    pub fn json_line(&self) -> String {
        json_line(self)
    }
}

/// Plain data as a line of JSON, with all control characters escaped.
#[doc(hidden)]
pub fn json_line(item: &impl Serialize) -> String {
    let mut line = String::new();
    for character in serde_json::to_string(item).expect("it is plain data").chars() {
        if character.is_control() {
            line += &format!("\\u{:04x}", character as u32);
        } else {
            line.push(character);
        }
    }
    line + "\n"
}

/// A [`Region`] as rows hold it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct ScoredBox {
    /// The leftmost column.
    pub x: usize,
    /// The top row.
    pub y: usize,
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The region's score, to six decimals.
    pub score: f64,
    /// The region's fidelity, if the row has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fidelity: Option<f64>,
}

impl ScoredBox {
    /// The lower of its score and its fidelity.
    pub fn merit(&self) -> f64 {
        merit(self.score, self.fidelity)
    }
}

impl From<&Region> for ScoredBox {
    fn from(&Region { x, y, width, height, score, fidelity }: &Region) -> Self {
        ScoredBox { x, y, width, height, score: rounded(score, 6), fidelity: fidelity.map(|value| rounded(value, 6)) }
    }
}

pub fn rounded(value: impl Into<f64>, decimals: i32) -> f64 {
    (value.into() * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}
