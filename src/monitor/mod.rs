//! A fixed camera's alarms, from its frames over time.

pub mod alarm;
mod alarm_state;
mod classifier;
mod cues;
mod freeze;
mod inspector;
mod look;
mod memory;
mod shift;
mod streaks;
pub mod training;
#[cfg(feature = "watch")]
pub mod watch;

use std::time::Duration;

use self::alarm::{Alarm, Visibility};
use self::alarm_state::has_lasted;
use self::inspector::{Examination, Inspector};
use crate::engine::assessment::Assessment;
use crate::engine::query::Query;
use crate::engine::references::References;
use crate::engine::scorer::Scorer;
use crate::error::{Result, fail};

/// A lazy monitor scores a frame this often, and when the picture changes, but no more often than the second.
const NOW_AND_THEN: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(900);
/// With `min_score`, a change of this share of the scene is worth a score.
const ANOTHER_PICTURE: f32 = 0.02;

/// What a [`Monitor`] makes of one frame. Every number in it is finite.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// A fault that has lasted long enough.
    pub alarm: Option<Alarm>,
    /// Whether weather or darkness hides the scene. That raises no alarm.
    pub visibility: Visibility,
    /// How far the picture has moved from the reference, in the frame's pixels, if that can be told.
    pub shift: Option<f32>,
    /// The brightness, as a share of the reference's.
    pub light: f32,
    /// The detail at a scale that noise hardly reaches, as a share of the reference's.
    pub focus: f32,
    /// The share of the scene that no longer looks like the reference.
    pub changed: f32,
}

/// Watches one fixed camera, against pictures that the same camera took while all was well. A fault that is there from
/// the first frame is found too.
///
/// ```no_run
/// # use std::time::Instant;
/// # fn watch(scorer: &mut priqa::Scorer, references: &priqa::References, frames: &[priqa::Frame]) -> priqa::Result<()> {
/// let (mut monitor, start) = (priqa::Monitor::new().lazy(true).learn(true), Instant::now());
/// for &frame in frames {
///     let (reading, _) = monitor.examine(start.elapsed(), frame, scorer, references)?;
///     if let Some(alarm) = reading.alarm {
///         println!("the camera is {}", alarm.name());
///     }
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Monitor {
    inspector: Inspector,
    lazy: bool,
    last_scored: Option<LastScored>,
}

/// The last frame that the backbone saw. Its score stands for the frames after it.
#[derive(Clone, Copy)]
struct LastScored {
    time: Duration,
    score: f32,
    is_faulty: bool,
    changed: f32,
}

impl Monitor {
    /// A monitor with the default settings that has seen no frame.
    pub fn new() -> Self {
        Monitor::default()
    }

    /// How long a fault must last to raise an alarm; by default 3 seconds.
    pub fn alarm_after(mut self, alarm_after: Duration) -> Self {
        self.inspector.state.alarm_after = alarm_after;
        self
    }

    /// How long the frames must be sound to clear an alarm; by default, the first one does.
    pub fn clear_after(mut self, clear_after: Duration) -> Self {
        self.inspector.state.clear_after = clear_after;
        self
    }

    /// Makes this cause raise no alarm.
    pub fn mute(mut self, cause: Alarm) -> Self {
        self.inspector.state.muted.push(cause);
        self
    }

    /// The shift beyond which the camera has moved, as a share of the frame's longer side; by default 0.02.
    pub fn max_shift(mut self, max_shift: f32) -> Self {
        self.inspector.max_shift = max_shift;
        self
    }

    /// The score below which a picture is degraded, if its visibility is good. By default the score raises no alarm.
    pub fn min_score(mut self, min_score: f32) -> Self {
        self.inspector.min_score = min_score;
        self
    }

    /// Sets those of the limits above that are given.
    #[cfg(feature = "watch")]
    pub(crate) fn with_limits(
        mut self,
        [alarm_after, clear_after]: [Option<Duration>; 2],
        max_shift: Option<f32>,
        min_score: Option<f32>,
    ) -> Self {
        let Inspector { state, max_shift: own_shift, min_score: own_score, .. } = &mut self.inspector;
        (state.alarm_after, state.clear_after) =
            (alarm_after.unwrap_or(state.alarm_after), clear_after.unwrap_or(state.clear_after));
        (*own_shift, *own_score) = (max_shift.unwrap_or(*own_shift), min_score.unwrap_or(*own_score));
        self
    }

    /// Keeps up to 16 looks of the scene, to follow light, weather and lasting changes, but never a fault.
    /// By default nothing is learnt.
    pub fn learn(mut self, learn: bool) -> Self {
        self.inspector.learns = learn;
        self
    }

    /// Lets [`Self::examine`] score a frame only when a fault comes or goes, and once a minute. The alarms are the same.
    pub fn lazy(self, lazy: bool) -> Self {
        Monitor { lazy, ..self }
    }

    /// Takes in the frame of `time`, which is counted from any fixed moment, and scores it unless the monitor is
    /// [lazy](Self::lazy). The first frame is always scored. It is an error if the engine has no backbone.
    pub fn examine<'a>(
        &mut self,
        time: Duration,
        query: impl Into<Query<'a>>,
        scorer: &mut Scorer,
        references: &References,
    ) -> Result<(Reading, Option<Assessment>)> {
        let query = query.into();
        if self.inspector.memory.set_references(&references.thumbnails()) {
            self.last_scored = None;
        }
        let seen = self.inspector.examine(scorer.thumbnail(query.frame), query.ignore)?;
        if let Some(last) = self.last_scored.filter(|last| self.lazy && !self.is_outdated(last, time, &seen)) {
            return Ok((self.take_in(time, &seen, last.score), None));
        }
        let assessment = scorer.assess(query, references)?;
        Ok((self.take_in_scored(time, &seen, &assessment), Some(assessment)))
    }

    fn is_outdated(&self, last: &LastScored, time: Duration, seen: &Examination) -> bool {
        let is_another =
            self.inspector.min_score > 0.0 && (seen.against_nearest().changed - last.changed).abs() > ANOTHER_PICTURE;
        let is_news = is_another || last.is_faulty != (seen.finding.odds > 0.0);
        time < last.time || has_lasted(last.time, time, if is_news { PAUSE } else { NOW_AND_THEN })
    }

    fn take_in_scored(&mut self, time: Duration, seen: &Examination, assessment: &Assessment) -> Reading {
        let (score, changed) = (assessment.score(), seen.against_nearest().changed);
        self.last_scored = Some(LastScored { time, score, is_faulty: seen.finding.odds > 0.0, changed });
        self.take_in(time, seen, score)
    }

    fn take_in(&mut self, time: Duration, seen: &Examination, score: f32) -> Reading {
        let (alarm, near) = (self.inspector.take_in(time, seen, score), seen.against_nearest());
        let visibility = if seen.finding.is_visibility_low { Visibility::Low } else { Visibility::Good };
        let (light, focus) = (seen.against_reference.light, seen.against_reference.focus);
        Reading { alarm, visibility, shift: seen.shift(), light, focus, changed: near.changed }
    }

    /// As [`Self::examine`], for a frame that has been assessed already. Of several references, it knows only the one
    /// that the frame overlaps most.
    pub fn observe(&mut self, time: Duration, assessment: &Assessment) -> Result<Reading> {
        let (inspector, findings) = (&mut self.inspector, &assessment.findings);
        let Some(thumbnails) = &findings.thumbnails else { fail!(Usage, "a monitor needs an engine with a backbone") };
        if !inspector.memory.knows(&thumbnails.reference) {
            inspector.memory.set_references(&[&thumbnails.reference]);
        }
        let seen = inspector.examine(thumbnails.query.clone(), findings.ignore.as_ref())?;
        Ok(self.take_in_scored(time, &seen, assessment))
    }

    /// The alarm while the next frame is `overdue`, by the caller's clock.
    pub fn waiting(&self, overdue: Duration) -> Option<Alarm> {
        let state = &self.inspector.state;
        if overdue >= state.alarm_after && !state.muted.contains(&Alarm::Stalled) {
            Some(Alarm::Stalled)
        } else {
            state.alarm
        }
    }
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Monitor({:?})", self.inspector.state)
    }
}
