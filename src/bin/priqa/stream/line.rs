//! The JSON line of a frame or of a stall. The field names are a stable interface.

use std::time::Duration;

use priqa::batch::ScoredBox;
use priqa::{Alarm, Assessment, Reading};
use serde::Serialize;

fn rounded(value: f32, decimals: i32) -> f64 {
    (value as f64 * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

/// A stall has no frame, and so only a time and an alarm.
#[derive(Default, Serialize)]
pub struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub camera: Option<&'a str>,
    frame: Option<u64>,
    time: f64,
    pub alarm: Option<&'static str>,
    status: Option<&'static str>,
    score: Option<f64>,
    overlap: Option<f64>,
    shift: Option<f64>,
    sharpness: Option<f64>,
    color_shift: Option<f64>,
    light: Option<f64>,
    focus: Option<f64>,
    changed: Option<f64>,
    regions: Vec<ScoredBox>,
    rois: Vec<ScoredBox>,
}

impl Line<'_> {
    pub fn without_frame(time: Duration, alarm: Option<Alarm>) -> Self {
        Line { time: (time.as_secs_f64() * 1e6).round() / 1e6, alarm: alarm.map(Alarm::name), ..Line::default() }
    }

    pub fn of_frame(
        index: u64,
        time: Duration,
        assessment: &Assessment,
        reading: &Reading,
        rois: Vec<ScoredBox>,
    ) -> Self {
        Line {
            frame: Some(index),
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
            ..Line::without_frame(time, reading.alarm)
        }
    }
}
