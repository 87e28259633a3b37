//! A fixed camera's alarms, from its frames over time.

pub mod alarm;
mod cell;
mod comparison;
mod diagnosis;
mod freeze;
mod inspector;
mod lazy;
mod lighting;
mod look;
mod memory;
mod shift;
mod streaks;
mod timers;
#[cfg(feature = "watch")]
pub mod watch;

use std::sync::Arc;
use std::time::Duration;

use self::alarm::Alarm;
use self::diagnosis::{Examination, Scored};
use self::inspector::Inspector;
use self::lazy::LastScored;
use self::look::{CELLS, Look};
use crate::engine::assessment::Assessment;
use crate::engine::embedding::Thumbnail;
use crate::engine::query::Query;
use crate::engine::references::References;
use crate::engine::scorer::Scorer;
use crate::error::{Result, fail};
use crate::pixels::ignore::IgnoreMask;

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

impl Monitor {
    /// A monitor with the default settings that has seen no frame.
    pub fn new() -> Self {
        Monitor::default()
    }

    /// How long a fault must last to raise an alarm; by default 3 seconds.
    pub fn alarm_after(mut self, alarm_after: Duration) -> Self {
        self.inspector.limits.alarm_after = alarm_after;
        self
    }

    /// The shift beyond which the camera has moved, as a share of the frame's longer side; by default 0.02.
    pub fn max_shift(mut self, max_shift: f32) -> Self {
        self.inspector.limits.max_shift = max_shift;
        self
    }

    /// The score below which a picture that is lit as its reference is degraded; by default 0.6.
    pub fn min_score(mut self, min_score: f32) -> Self {
        self.inspector.limits.min_score = min_score;
        self
    }

    /// Sets those of the three limits above that are given.
    #[cfg(feature = "watch")]
    pub(crate) fn with_limits(
        mut self,
        alarm_after: Option<Duration>,
        max_shift: Option<f32>,
        min_score: Option<f32>,
    ) -> Self {
        let limits = &mut self.inspector.limits;
        limits.alarm_after = alarm_after.unwrap_or(limits.alarm_after);
        limits.max_shift = max_shift.unwrap_or(limits.max_shift);
        limits.min_score = min_score.unwrap_or(limits.min_score);
        self
    }

    /// Keeps up to 16 looks of the scene, to follow light, weather and lasting changes, but never a fault.
    /// By default nothing is learnt.
    pub fn learn(mut self, learn: bool) -> Self {
        self.inspector.learns = learn;
        self
    }

    /// Lets [`Self::examine`] score a frame only when cheap measures call for it, and once a minute.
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
        if let Some(last) = self.last_scored.as_ref().filter(|_| self.lazy) {
            let seen = examination(&self.inspector, scorer.thumbnail(query.frame), last.scored(), query.ignore)?;
            if !last.is_outdated(time, &seen, self.inspector.quick_verdict(time, &seen)) {
                return Ok((reading(self.inspector.take_in(time, &seen), &seen), None));
            }
        }
        let assessment = scorer.assess(query, references)?;
        Ok((self.observe(time, &assessment)?, Some(assessment)))
    }

    /// As [`Self::examine`], for a frame that has been assessed already. Of several references, it knows only the one
    /// that the frame overlaps most.
    pub fn observe(&mut self, time: Duration, assessment: &Assessment) -> Result<Reading> {
        let (inspector, findings) = (&mut self.inspector, &assessment.findings);
        let Some(thumbnails) = &findings.thumbnails else { fail!(Usage, "a monitor needs an engine with a backbone") };
        if !inspector.memory.knows(&thumbnails.reference) {
            inspector.memory.set_references(&[&thumbnails.reference]);
        }
        let scored = Scored { score: assessment.score(), sharpness: findings.sharpness, matches: &thumbnails.matches };
        let seen = examination(inspector, thumbnails.query.clone(), scored, findings.ignore.as_ref())?;
        let quick_verdict = inspector.quick_verdict(time, &seen);
        self.last_scored = Some(LastScored::new(time, &seen, scored, quick_verdict, inspector.limits.min_score));
        Ok(reading(inspector.take_in(time, &seen), &seen))
    }

    /// The alarm while the next frame is `overdue`, by the caller's clock.
    pub fn waiting(&self, overdue: Duration) -> Option<Alarm> {
        if overdue >= self.inspector.limits.alarm_after { Some(Alarm::Stalled) } else { self.inspector.alarm() }
    }
}

fn examination<'a>(
    inspector: &Inspector,
    frame: Thumbnail,
    scored: Scored<'a>,
    ignore: Option<&IgnoreMask>,
) -> Result<Examination<'a>> {
    let frame = Arc::new(Look::new(frame));
    let Some(nearest) = inspector.memory.nearest(&frame) else { fail!(Usage, "a monitor needs a reference") };
    let kept = match ignore {
        Some(mask) => mask.kept(CELLS, CELLS).values().iter().map(|&share| share > 0.75).collect(),
        None => vec![true; CELLS * CELLS],
    };
    Ok(Examination::new(frame, nearest, scored, &kept))
}

fn reading(alarm: Option<Alarm>, seen: &Examination) -> Reading {
    let (anchor, changed) = (&seen.against_anchor, seen.against_nearest().changed_share());
    Reading { alarm, shift: seen.shift(), light: anchor.light, focus: anchor.focus, changed }
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Monitor({:?}, {:?})", self.inspector.limits, self.inspector.alarm())
    }
}
