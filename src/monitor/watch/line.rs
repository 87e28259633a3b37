//! The JSON line of a frame or of a stall. The field names are a stable interface.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::batch::row::{ScoredBox, rounded};
use crate::engine::assessment::Assessment;
use crate::monitor::Reading;
use crate::monitor::alarm::Alarm;

/// The pictures that were saved of an alarm.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub frame: PathBuf,
    pub reference: PathBuf,
    pub heatmap: PathBuf,
}

/// A camera's state, which serialises as `priqa stream` prints it. A stall has only a time and an alarm.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// The camera's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub camera: Option<String>,
    frame: Option<u64>,
    time: f64,
    /// The [name](Alarm::name) of the alarm.
    pub alarm: Option<&'static str>,
    visibility: Option<&'static str>,
    status: Option<&'static str>,
    pub(super) score: Option<f64>,
    overlap: Option<f64>,
    shift: Option<f64>,
    sharpness: Option<f64>,
    color_shift: Option<f64>,
    light: Option<f64>,
    focus: Option<f64>,
    changed: Option<f64>,
    regions: Vec<ScoredBox>,
    rois: Vec<ScoredBox>,
    scored: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) evidence: Option<Evidence>,
}

impl Line {
    pub(super) fn without_frame(time: Duration, alarm: Option<Alarm>) -> Self {
        Line { time: rounded(time.as_secs_f64(), 6), alarm: alarm.map(Alarm::name), ..Line::default() }
    }

    /// Unless the frame was `scored`, the assessment is an earlier one's.
    pub(super) fn of_frame(
        index: u64,
        time: Duration,
        assessment: &Assessment,
        scored: bool,
        reading: &Reading,
        rois: Vec<ScoredBox>,
    ) -> Self {
        Line {
            frame: Some(index),
            visibility: Some(reading.visibility.name()),
            status: Some(assessment.status().name()),
            score: Some(rounded(assessment.score(), 6)),
            overlap: Some(rounded(assessment.overlap(), 6)),
            shift: reading.shift.map(|shift| rounded(shift, 1)),
            sharpness: Some(rounded(assessment.sharpness(), 3)),
            color_shift: Some(rounded(assessment.color_shift(), 2)),
            light: Some(rounded(reading.light, 3)),
            focus: Some(rounded(reading.focus, 3)),
            changed: Some(rounded(reading.changed, 3)),
            regions: assessment.regions().iter().map(ScoredBox::from).collect(),
            rois,
            scored,
            ..Line::without_frame(time, reading.alarm)
        }
    }
}
