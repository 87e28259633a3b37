//! Follows one camera from frame to frame: what each shows, and what may be learnt from it.

use std::sync::Arc;
use std::time::Duration;

use super::alarm::Alarm;
use super::alarm_state::{AlarmState, has_lasted};
use super::classifier::{Finding, classify};
use super::cues::Comparison;
use super::freeze::Freeze;
use super::look::{CELLS, Look};
use super::memory::{Memory, nearness};
use super::streaks::is_streaked;
use crate::engine::embedding::Thumbnail;
use crate::error::{Result, fail};
use crate::pixels::ignore::IgnoreMask;

/// The shift that the classifier has learnt to call a move, as a share of the longer side.
pub const USUAL_MAX_SHIFT: f32 = 0.02;
/// The log odds of a fault that is measured, and not classified.
const CERTAIN: f32 = 10.0;
/// A frame is learnt if its log odds are below the first, and no look is as near as the second. That is no sooner than
/// the third after the last, or after a faulty frame.
const SURELY_SOUND: f32 = -2.0;
const FAMILIAR: f32 = 0.8;
const LEARNING_PAUSE: Duration = Duration::from_secs(10);
/// Dusk has begun below this share of the look's light, and fog has closed in above this share changed.
const DUSK: f32 = 0.4;
const CLOSED_IN: f32 = 0.6;

#[derive(Clone)]
pub struct Inspector {
    pub max_shift: f32,
    pub min_score: f32,
    pub learns: bool,
    pub memory: Memory,
    pub state: AlarmState,
    freeze: Freeze,
    last_learnt: Option<Duration>,
    /// Whether dusk or fog had taken most of the last frame.
    has_faded: bool,
}

impl Default for Inspector {
    fn default() -> Self {
        Inspector {
            max_shift: USUAL_MAX_SHIFT,
            min_score: 0.0,
            learns: false,
            memory: Memory::default(),
            state: AlarmState::default(),
            freeze: Freeze::default(),
            last_learnt: None,
            has_faded: false,
        }
    }
}

/// A frame beside the looks that are nearest to it.
pub struct Examination {
    frame: Arc<Look>,
    look: Arc<Look>,
    pub against_reference: Comparison,
    /// Absent if no look is nearer than the reference.
    against_learnt: Option<Comparison>,
    /// The log odds of a fault, by the reference alone.
    reference_odds: f32,
    pub finding: Finding,
}

impl Examination {
    pub fn against_nearest(&self) -> &Comparison {
        self.against_learnt.as_ref().unwrap_or(&self.against_reference)
    }

    pub fn shift(&self) -> Option<f32> {
        self.against_reference.shift.or(self.against_nearest().shift)
    }
}

impl Inspector {
    pub fn examine(&self, frame: Thumbnail, ignore: Option<&IgnoreMask>) -> Result<Examination> {
        let frame = Arc::new(Look::new(frame));
        let Some([reference, look]) = self.memory.nearest(&frame) else { fail!(Usage, "a monitor needs a reference") };
        let kept = match ignore {
            Some(mask) => mask.kept(CELLS, CELLS).values().iter().map(|&share| share > 0.75).collect(),
            None => vec![true; CELLS * CELLS],
        };
        let compare = |look: &Look| Comparison::new(&frame, look, &kept, self.max_shift);
        let (against_reference, against_learnt) =
            (compare(&reference), (!Arc::ptr_eq(&look, &reference)).then(|| compare(&look)));
        let mut finding = classify(&against_reference)?;
        let reference_odds = finding.odds;
        // A learnt look may have drifted along with the camera, so it cannot excuse a measured shift.
        let has_moved = frame.is_beyond(against_reference.shift, self.max_shift);
        if let Some(nearer) = against_learnt.as_ref().filter(|_| !has_moved).map(classify).transpose()? {
            // A look may be the nearest without being near, so a reference that finds no fault still has a say.
            let odds = nearer.odds + 0.5 * reference_odds.min(0.0);
            finding = Finding { odds, cause: nearer.cause, ..finding };
        }
        if is_streaked(&frame, &look) {
            finding = Finding { odds: CERTAIN, cause: Alarm::Degraded, ..finding };
        } else if has_moved && !frame.is_beyond(against_reference.shift, 1.5 * USUAL_MAX_SHIFT) {
            finding = Finding { odds: CERTAIN, cause: Alarm::Moved, ..finding };
        } else if self.has_faded && self.state.alarm.is_none() && finding.cause == Alarm::Covered && frame.is_blank() {
            // Night or fog that leaves nothing looks as a cover does. Only how it came tells them apart.
            finding = Finding { odds: finding.odds.min(0.0), is_visibility_low: true, ..finding };
        }
        let shift = against_reference.shift.or(against_learnt.as_ref().and_then(|own| own.shift));
        if finding.cause == Alarm::Degraded && frame.is_beyond(shift, self.max_shift) {
            finding.cause = Alarm::Moved;
        }
        Ok(Examination { frame, look, against_reference, against_learnt, reference_odds, finding })
    }

    /// Takes in the frame of `time`, and returns the alarm. `score` is that of the last frame that was scored.
    pub fn take_in(&mut self, time: Duration, seen: &Examination, score: f32) -> Option<Alarm> {
        let (mut finding, near) = (seen.finding, seen.against_nearest());
        let is_sound = finding.odds <= 0.0;
        let is_frozen = self.freeze.is_frozen(&seen.frame.thumbnail.luma, is_sound);
        if is_frozen || (is_sound && !finding.is_visibility_low && score < self.min_score) {
            finding =
                Finding { odds: CERTAIN, cause: if is_frozen { Alarm::Stalled } else { Alarm::Degraded }, ..finding };
        }
        if self.state.alarm == Some(Alarm::Moved) && is_sound && finding.is_visibility_low && seen.shift().is_none() {
            // Nothing shows that the camera is back in its place.
            finding = Finding { odds: 0.0, cause: Alarm::Moved, ..finding };
        }
        if !is_sound {
            self.last_learnt = Some(time);
        }
        self.has_faded = is_sound && finding.is_visibility_low && (near.light < DUSK || near.changed > CLOSED_IN);
        let alarm = self.state.update(time, finding);
        // A night is never surely sound by a day's reference, and until it is learnt, no fault in it can be told well.
        let bar = if finding.is_visibility_low && seen.against_reference.light < DUSK { 0.0 } else { SURELY_SOUND };
        // The references must vouch for it too, or a film that creeps in would be learnt step by step.
        if self.learns && alarm.is_none() && finding.odds < bar && seen.reference_odds < 0.0 {
            self.learn_from(time, seen);
        }
        alarm
    }

    fn learn_from(&mut self, time: Duration, seen: &Examination) {
        self.memory.mark_used(&seen.look);
        let is_due = has_lasted(*self.last_learnt.get_or_insert(time), time, LEARNING_PAUSE);
        // Beside a look of fog, a film would pass.
        let is_foggy = seen.finding.is_visibility_low && seen.against_reference.light > 1.0 - DUSK;
        if is_due && !is_foggy && nearness(&seen.frame, &seen.look) < FAMILIAR {
            self.memory.learn(Arc::clone(&seen.frame));
            self.last_learnt = Some(time);
        }
    }
}
