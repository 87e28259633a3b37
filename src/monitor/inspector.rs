//! Follows one camera from frame to frame: what has lasted, and what may be learnt.

use std::sync::Arc;
use std::time::Duration;

use super::alarm::Alarm;
use super::diagnosis::{Examination, FINE_BLUR_FOCUS, Limits};
use super::freeze::Freeze;
use super::lazy::QuickVerdict;
use super::lighting;
use super::memory::{Memory, brightness_distance};
use super::timers::{CellTimers, Timer, Timers, has_lasted};

/// The shares of the scene that may lose their detail, and that may be hidden by something, for all of `alarm_after`.
const SOFTENED_FOR_LONG: f32 = 0.17;
const HIDDEN_FOR_LONG: f32 = 0.3;
/// Likewise, the shares that may show something else, of which the third has detail.
const REPLACED_FOR_LONG: f32 = 0.35;
const REPLACED_WHILE_LEARNING: f32 = 0.42;
const OBJECT_DETAIL: f32 = 0.5;
/// Hysteresis: while an alarm is raised, every limit is stricter by this factor.
const HYSTERESIS: f32 = 1.15;
/// A change is sudden if the scene was there this shortly before, with this share present.
const MOMENT: Duration = Duration::from_secs(10);
const PRESENT: f32 = 0.3;
/// With this share changed, a frame is worth scoring, and is not learnt from if that was sudden.
const UNLIKE: f32 = 0.5;
/// A sound frame becomes a recent look if none agrees this well with it. That is no sooner than this after the last,
/// which is also how long another light must last to become an anchor.
const FAMILIAR: f32 = 0.85;
const LEARNING_PAUSE: Duration = Duration::from_secs(10);
/// A change is adopted once it has lasted this long, if it leaves this share untouched and this share of it has detail.
/// What is on the lens is out of focus.
const ADOPTED_AFTER: Duration = Duration::from_secs(60);
const LEAST_UNTOUCHED: f32 = 0.48;
const ADOPTED_DETAIL: f32 = 0.65;
/// Within this [`brightness_distance`] of its anchor, a fault is not the light's doing.
const KNOWN_LIGHT: f32 = 0.25;

#[derive(Clone, Default)]
pub struct Inspector {
    pub limits: Limits,
    pub learns: bool,
    pub memory: Memory,
    /// Whether the camera's present fault is beyond doubt. Another light does not clear such a one.
    pub damaged: bool,
    /// Whether the last frame had no fault, not even one that has yet to last.
    pub calm: bool,
    timers: Timers,
    freeze: Freeze,
    changed: CellTimers,
    softened: CellTimers,
    /// When the scene was last present, or had only just gone.
    scene_seen: Option<Duration>,
    last_learnt: Option<Duration>,
    object: Timer,
    new_light: Timer,
}

/// Whether shares of the scene that are `softened` and `changed` spoil the picture.
fn is_spoilt(seen: &Examination, [softened, changed]: [f32; 2], learns: bool, margin: f32) -> bool {
    let near = seen.against_nearest();
    let most_changed = match (near.new_detail > OBJECT_DETAIL, learns) {
        (false, _) => HIDDEN_FOR_LONG,
        (true, false) => REPLACED_FOR_LONG,
        (true, true) => REPLACED_WHILE_LEARNING,
    };
    // Cars that leave one place turn up in another. A fault of the lens adds no detail anywhere.
    (softened - seen.against_anchor.sharpened) * margin > SOFTENED_FOR_LONG
        || (near.is_local() && changed * margin > most_changed)
}

impl Inspector {
    pub fn alarm(&self) -> Option<Alarm> {
        self.timers.alarm()
    }

    fn margin(&self) -> f32 {
        if self.alarm().is_some() { HYSTERESIS } else { 1.0 }
    }

    fn is_sudden(&self, time: Duration) -> bool {
        self.scene_seen.is_some_and(|seen| time.saturating_sub(seen) < MOMENT)
    }

    pub fn quick_verdict(&self, time: Duration, seen: &Examination) -> QuickVerdict {
        let is_soft = seen.against_anchor.focus < FINE_BLUR_FOCUS * self.margin();
        match seen.fault(self.limits, self.margin(), self.is_sudden(time)) {
            Some(_) => QuickVerdict::Faulty,
            None if is_soft || seen.against_nearest().changed_share() > UNLIKE => QuickVerdict::Doubtful,
            None => QuickVerdict::Sound,
        }
    }

    /// Takes in the frame of `time`, and returns the alarm.
    pub fn take_in(&mut self, time: Duration, seen: &Examination) -> Option<Alarm> {
        let (anchor, near, margin) = (&seen.against_anchor, seen.against_nearest(), self.margin());
        let (sudden, has_moved) = (self.is_sudden(time), seen.has_moved(self.limits, margin));
        let fault = seen.fault(self.limits, margin, sudden);
        if near.present > PRESENT || (sudden && fault == Some(Alarm::Moved)) {
            self.scene_seen = Some(time);
        }
        let shares = [anchor.softened_share(), near.changed_share()];
        let is_suspect = fault.is_some() || is_spoilt(seen, shares, self.learns, HYSTERESIS);

        let is_obstructed = is_suspect && (near.is_local() || near.is_partly_blank());
        let is_new_light = !self.damaged && !has_moved && !is_obstructed && seen.is_in_new_light();
        let is_object = is_suspect
            && !has_moved
            && near.untouched > LEAST_UNTOUCHED
            && near.new_detail > ADOPTED_DETAIL
            && !seen.is_streaked();
        let light_has_lasted = self.new_light.update(time, is_new_light, LEARNING_PAUSE);
        let is_adopted = self.object.update(time, is_object && self.learns, ADOPTED_AFTER);
        if self.learns && (light_has_lasted || is_adopted) {
            self.memory.anchors.add(Arc::clone(&seen.frame));
        } else if self.learns && !is_suspect && !(sudden && near.changed_share() > UNLIKE) {
            self.follow(time, seen);
        }

        let (is_excused, after) = (is_new_light || is_adopted, self.limits.alarm_after);
        let fault = fault.filter(|_| !is_excused).map(|fault| self.cause_in_doubt(seen).unwrap_or(fault));
        // What walks by changes each place for a short while only.
        let lasting = [(&mut self.softened, &anchor.softened), (&mut self.changed, &near.changed)]
            .map(|(lasting, shares)| lasting.update(time, if is_excused { &[] } else { shares }, after));
        let degraded_for_long = is_spoilt(seen, lasting, self.learns, margin);
        let frozen = self.freeze.is_frozen(&seen.frame.thumbnail.luma, fault.is_none());
        let alarm = self.timers.update(time, fault.or(frozen.then_some(Alarm::Stalled)), degraded_for_long, after);

        let is_known_light = brightness_distance(&seen.frame, &seen.nearest.anchor) < KNOWN_LIGHT;
        let is_certain = alarm.is_some() && (has_moved || near.is_local() || (fault.is_some() && is_known_light));
        self.calm = is_excused || !is_suspect;
        self.damaged = !self.calm && (self.damaged || is_certain);
        alarm
    }

    /// The raised alarm of a damaged camera, if the light has since become one in which no cause can be told.
    fn cause_in_doubt(&self, seen: &Examination) -> Option<Alarm> {
        let is_in_doubt =
            self.damaged && lighting::differs(&seen.frame, &seen.nearest.anchor) && !seen.frame.is_blank();
        self.alarm().filter(|&alarm| is_in_doubt && alarm != Alarm::Stalled)
    }

    /// Keeps a sound frame as a recent look, if it is unlike the others.
    fn follow(&mut self, time: Duration, seen: &Examination) {
        self.memory.mark_used(&seen.nearest);
        let is_due = has_lasted(*self.last_learnt.get_or_insert(time), time, LEARNING_PAUSE);
        if is_due && seen.frame.agreement(&seen.nearest.look) < FAMILIAR {
            self.memory.recent.add(Arc::clone(&seen.frame));
            self.last_learnt = Some(time);
        }
    }
}
