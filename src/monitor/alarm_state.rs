//! Turns the findings of single frames into alarms, by how sure they are and how long they last.

use std::time::Duration;

use super::alarm::Alarm;
use super::classifier::Finding;

/// A run of faulty frames raises an alarm only once their log odds sum to this. Where frames are minutes apart, a doubtful
/// fault must thus outlast the weather that might explain it.
const PROOF: f32 = 5.0;
/// Hysteresis: an alarm, or a run that may become one, stands until a frame's log odds fall below this.
const CLEARED: f32 = -2.0;
/// Another cause takes an alarm's place only after this many frames, beside `alarm_after`.
const RENAMING_FRAMES: u32 = 3;

#[derive(Clone, Debug)]
pub struct AlarmState {
    pub alarm_after: Duration,
    pub clear_after: Duration,
    pub muted: Vec<Alarm>,
    pub alarm: Option<Alarm>,
    /// Since when the frames have been faulty, and the sum of their log odds.
    faulty: Option<(Duration, f32)>,
    /// The last frame's cause, since when the frames have had it, and how many.
    cause: Option<(Alarm, Duration, u32)>,
    sound_since: Option<Duration>,
}

impl Default for AlarmState {
    fn default() -> Self {
        let (alarm_after, clear_after) = (Duration::from_secs(3), Duration::ZERO);
        AlarmState {
            alarm_after,
            clear_after,
            muted: vec![],
            alarm: None,
            faulty: None,
            cause: None,
            sound_since: None,
        }
    }
}

/// Frame times are rounded, so a span of exactly `wanted` may come out a little short.
pub fn has_lasted(since: Duration, now: Duration, wanted: Duration) -> bool {
    now.saturating_sub(since) >= wanted.saturating_sub(Duration::from_micros(1))
}

impl AlarmState {
    /// Whether the last frame had no fault, not even one that has yet to last.
    #[cfg(feature = "watch")]
    pub fn is_calm(&self) -> bool {
        self.faulty.is_none()
    }

    /// Goes on from an earlier run's alarm. A stall is over as soon as there is a frame.
    #[cfg(feature = "watch")]
    pub fn resume(&mut self, alarm: Option<Alarm>) {
        self.alarm = alarm.filter(|cause| *cause != Alarm::Stalled && !self.muted.contains(cause));
    }

    /// No frames have come for a while. That time counts neither towards raising an alarm nor towards clearing one.
    #[cfg(any(test, feature = "watch"))]
    pub fn interrupt(&mut self) {
        (self.faulty, self.cause, self.sound_since) = (None, None, None);
    }

    pub fn update(&mut self, now: Duration, Finding { odds, cause, .. }: Finding) -> Option<Alarm> {
        if self.muted.contains(&cause)
            || odds <= if self.alarm.is_some() || self.faulty.is_some() { CLEARED } else { 0.0 }
        {
            (self.faulty, self.cause) = (None, None);
            self.alarm.take_if(|_| has_lasted(*self.sound_since.get_or_insert(now), now, self.clear_after));
            return self.alarm;
        }
        let (since, sum) = self.faulty.map_or((now, odds), |(since, sum)| (since, sum + odds));
        let run = self.cause.filter(|(known, ..)| *known == cause && odds > 0.0);
        let (cause_since, frames) = run.map_or((now, 1), |(_, since, frames)| (since, frames + 1));
        (self.faulty, self.cause, self.sound_since) = (Some((since, sum)), Some((cause, cause_since, frames)), None);
        let is_raised = self.alarm.is_none() && odds > 0.0 && sum >= PROOF && has_lasted(since, now, self.alarm_after);
        let is_renamed =
            self.alarm.is_some() && frames >= RENAMING_FRAMES && has_lasted(cause_since, now, self.alarm_after);
        if is_raised || is_renamed {
            self.alarm = Some(cause);
        }
        self.alarm
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter a frame, at three frames a second, with alarms after one second. `c` and `b` are sure faults, `w` a weak
    /// one, `?` is nearly sound, and `|` an outage.
    fn alarms(mut state: AlarmState, frames: &str) -> String {
        state.alarm_after = Duration::from_secs(1);
        let step = |(frame, letter): (usize, char)| {
            if letter == '|' {
                state.interrupt();
                return "|";
            }
            let odds = [('.', -8.0), ('?', -1.0), ('w', 0.8)]
                .into_iter()
                .find(|(own, _)| *own == letter)
                .map_or(8.0, |own| own.1);
            let finding = Finding {
                odds,
                cause: if letter == 'b' { Alarm::Blurred } else { Alarm::Covered },
                is_visibility_low: false,
            };
            state.update(Duration::from_secs_f64(frame as f64 / 3.0), finding).map_or(".", |alarm| &alarm.name()[..1])
        };
        frames.chars().enumerate().map(step).collect()
    }

    #[test]
    fn alarms_wait_keep_their_name_and_clear() {
        let alarms = |frames| alarms(AlarmState::default(), frames);
        assert_eq!(alarms("ccccc..cccc."), "...cc.....c.");
        assert_eq!(alarms(".ccc.ccc.bb."), "............");
        assert_eq!(alarms("cbcbcbccccc."), "...bbbbbbcc.");
        assert_eq!(alarms("wwwwwww?w?w."), "......ccccc.");
        assert_eq!(alarms("cc??c.c???."), "....c......");
        assert_eq!(alarms("cc|||ccccc|c"), "..|||...cc|c");
    }

    #[test]
    fn clearing_can_wait_and_a_cause_can_be_muted() {
        let patient = AlarmState { clear_after: Duration::from_secs(1), ..AlarmState::default() };
        assert_eq!(alarms(patient, "cccc..c....."), "...ccccccc..");
        assert_eq!(alarms(AlarmState { muted: vec![Alarm::Covered], ..AlarmState::default() }, "ccccbbbb"), ".......b");
    }
}
