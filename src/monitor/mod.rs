//! A fixed camera's alarms, from its assessments over time.

pub mod alarm;
mod comparison;
mod freeze;
mod shift;
mod timers;

use std::time::Duration;

use self::alarm::Alarm;
use self::comparison::Comparison;
use self::freeze::Freeze;
use self::timers::Timers;
use crate::engine::assessment::Assessment;
use crate::error::{Result, fail};

/// Below this share of the reference's light the picture is dark.
const DARK: f32 = 0.12;
/// Below this share of the reference's detail it is blurred.
const OUT_OF_FOCUS: f32 = 0.5;
/// Blur too fine for the thumbnail needs `sharpness < FINE_BLUR_SHARPNESS` and `focus < FINE_BLUR_FOCUS`.
const FINE_BLUR_SHARPNESS: f32 = 0.4;
const FINE_BLUR_FOCUS: f32 = 0.75;
/// Above this correlation of the cells' brightness, the scene is still there: blur keeps it, and a cover does not.
const SAME_LAYOUT: f32 = 0.7;
/// The lens is covered if more than this share of the textured cells has turned flat.
const COVERED: f32 = 0.42;
/// The share of the scene that may differ in one frame, and the share that may differ for all of `alarm_after`.
const CHANGED: f32 = 0.6;
const CHANGED_FOR_LONG: f32 = 0.25;
/// In less light than this the score says little: the features mistake dusk for damage.
const WELL_LIT: f32 = 0.5;
/// Hysteresis: while an alarm is raised, every limit is stricter by this factor.
const HYSTERESIS: f32 = 1.15;

/// What a [`Monitor`] makes of one frame. Every number in it is finite.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// A fault that has lasted long enough.
    pub alarm: Option<Alarm>,
    /// How far the picture has moved from the reference, in the frame's pixels, if that can be told.
    pub shift: Option<f32>,
    /// The brightness, as a share of the reference's.
    pub light: f32,
    /// The detail at a scale that noise hardly reaches, as a share of the reference's.
    pub focus: f32,
    /// The share of the scene that no longer looks like the reference.
    pub changed: f32,
}

/// Watches one fixed camera. Give it the assessment of each frame against a picture that the same
/// camera took while all was well. It learns nothing from the frames, so a fault that is there
/// from the first is found too.
///
/// ```no_run
/// # use std::time::Instant;
/// # fn watch(scorer: &mut priqa::Scorer, references: &priqa::References, frames: &[priqa::Frame]) -> priqa::Result<()> {
/// let (mut monitor, start) = (priqa::Monitor::new(), Instant::now());
/// for &frame in frames {
///     if let Some(alarm) = monitor.observe(start.elapsed(), &scorer.assess(frame, references)?)?.alarm {
///         println!("the camera is {}", alarm.name());
///     }
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Monitor {
    alarm_after: Duration,
    max_shift: f32,
    min_score: f32,
    timers: Timers,
    freeze: Freeze,
}

impl Default for Monitor {
    fn default() -> Self {
        let (timers, freeze) = Default::default();
        Monitor { alarm_after: Duration::from_secs(3), max_shift: 0.02, min_score: 0.6, timers, freeze }
    }
}

impl Monitor {
    /// A monitor with the default settings that has seen no frame.
    pub fn new() -> Self {
        Monitor::default()
    }

    /// How long a fault must last to raise an alarm; by default 3 seconds.
    pub fn alarm_after(self, alarm_after: Duration) -> Self {
        Monitor { alarm_after, ..self }
    }

    /// The shift beyond which the camera has moved, as a share of the frame's longer side; by default 0.02.
    pub fn max_shift(self, max_shift: f32) -> Self {
        Monitor { max_shift, ..self }
    }

    /// The score below which a well-lit picture is degraded; by default 0.6.
    pub fn min_score(self, min_score: f32) -> Self {
        Monitor { min_score, ..self }
    }

    /// Takes in the frame of `time`, which is counted from any fixed moment. It is an error if
    /// the assessment comes from an engine without a backbone.
    pub fn observe(&mut self, time: Duration, assessment: &Assessment) -> Result<Reading> {
        let Some(thumbnails) = &assessment.findings.thumbnails else {
            fail!(Usage, "a monitor needs an engine with a backbone")
        };
        let comparison = Comparison::new(thumbnails, assessment.findings.ignore.as_ref());
        let margin = if self.timers.alarm().is_some() { HYSTERESIS } else { 1.0 };
        let fault = self.diagnose(assessment, &comparison, margin);
        let frozen = self.freeze.is_frozen(&thumbnails.query.luma, fault.is_none());
        let fault = if frozen { Some(Alarm::Stalled) } else { fault };
        // What walks by changes each place for a short while only.
        let lasting = self.timers.lasting(time, &comparison.changed_cells, self.alarm_after);
        let degraded_for_long = lasting as f32 / comparison.judged * margin > CHANGED_FOR_LONG;
        let alarm = self.timers.update(time, fault, degraded_for_long, self.alarm_after);
        let Comparison { shift, light, focus, changed, .. } = comparison;
        Ok(Reading { alarm, shift, light, focus, changed })
    }

    /// The alarm while the next frame is `overdue`, by the caller's clock.
    pub fn waiting(&self, overdue: Duration) -> Option<Alarm> {
        if overdue >= self.alarm_after { Some(Alarm::Stalled) } else { self.timers.alarm() }
    }

    /// What one frame shows, taken alone.
    fn diagnose(&self, assessment: &Assessment, seen: &Comparison, margin: f32) -> Option<Alarm> {
        let [width, height] = assessment.findings.size;
        let moved = seen.shift.is_some_and(|shift| shift * margin > self.max_shift * width.max(height) as f32);
        let unsharp = assessment.sharpness() < FINE_BLUR_SHARPNESS * margin && seen.focus < FINE_BLUR_FOCUS * margin;
        let blurred = seen.focus < OUT_OF_FOCUS * margin || unsharp;
        if seen.light < DARK * margin {
            Some(Alarm::Covered)
        } else if blurred && seen.layout > SAME_LAYOUT {
            Some(Alarm::Blurred)
        } else if moved {
            Some(Alarm::Moved)
        } else if seen.flattened * margin > COVERED {
            Some(Alarm::Covered)
        } else if seen.shift.is_none() && seen.changed > CHANGED && seen.layout < SAME_LAYOUT {
            // It shows something else.
            Some(Alarm::Moved)
        } else if blurred {
            Some(Alarm::Blurred)
        } else {
            // Dim light alone can cost the features their matches.
            let unmatched = assessment.findings.thumbnails.iter().all(|pair| pair.matches.is_empty());
            let lost = unmatched && seen.changed > CHANGED_FOR_LONG;
            let poor = seen.light > WELL_LIT && (1.0 - assessment.score()) * margin > 1.0 - self.min_score;
            (lost || poor || seen.changed * margin > CHANGED).then_some(Alarm::Degraded)
        }
    }
}
