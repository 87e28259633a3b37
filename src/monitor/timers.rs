//! Turns the faults of single frames into alarms, by how long they last.

use std::time::Duration;

use super::alarm::Alarm;

#[derive(Clone, Debug, Default)]
pub struct Timers {
    /// When the last unbroken run of faulty frames began.
    faulty_since: Option<Duration>,
    /// The last frame's fault, and since when the frames have had that one.
    cause: Option<(Alarm, Duration)>,
    alarm: Option<Alarm>,
    changed_since: Vec<Option<Duration>>,
}

/// Frame times are rounded, so a span of exactly `wanted` may come out a little short.
fn has_lasted(since: Duration, now: Duration, wanted: Duration) -> bool {
    now.saturating_sub(since) >= wanted.saturating_sub(Duration::from_micros(1))
}

impl Timers {
    pub fn alarm(&self) -> Option<Alarm> {
        self.alarm
    }

    /// The number of cells that have been changed in every frame of the last `wanted`.
    pub fn lasting(&mut self, now: Duration, changed: &[bool], wanted: Duration) -> usize {
        self.changed_since.resize(changed.len(), None);
        for (since, &changed) in self.changed_since.iter_mut().zip(changed) {
            *since = changed.then(|| since.unwrap_or(now));
        }
        self.changed_since.iter().flatten().filter(|&&since| has_lasted(since, now, wanted)).count()
    }

    /// `degraded_for_long` is a degradation that has lasted `wanted` already, and so raises the alarm at once.
    pub fn update(
        &mut self,
        now: Duration,
        fault: Option<Alarm>,
        degraded_for_long: bool,
        wanted: Duration,
    ) -> Option<Alarm> {
        let Some(fault) = fault.or(degraded_for_long.then_some(Alarm::Degraded)) else {
            (self.faulty_since, self.cause, self.alarm) = (None, None, None);
            return None;
        };
        let faulty_since = *self.faulty_since.get_or_insert(now);
        let since = self.cause.filter(|(cause, _)| *cause == fault).map_or(now, |(_, since)| since);
        self.cause = Some((fault, since));
        // A fault whose cause keeps changing still raises an alarm, which then keeps its name
        // until another cause has lasted.
        let first = self.alarm.is_none() && (degraded_for_long || has_lasted(faulty_since, now, wanted));
        if first || has_lasted(since, now, wanted) {
            self.alarm = Some(fault);
        }
        self.alarm
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter a frame, at three frames a second, with alarms after one second.
    fn alarms(faults: &str) -> String {
        let mut timers = Timers::default();
        let step = |(frame, letter): (usize, char)| {
            let fault = [Alarm::Covered, Alarm::Blurred].into_iter().find(|alarm| alarm.name().starts_with(letter));
            let (now, wanted) = (Duration::from_secs_f64(frame as f64 / 3.0), Duration::from_secs(1));
            let degraded_for_long = timers.lasting(now, &[letter == 'l', letter == 'r'], wanted) > 0;
            timers.update(now, fault, degraded_for_long, wanted).map_or(".", |alarm| &alarm.name()[..1])
        };
        faults.chars().enumerate().map(step).collect()
    }

    #[test]
    fn alarms_wait_keep_their_name_and_clear() {
        assert_eq!(alarms("ccccc..cccc."), "...cc.....c.");
        assert_eq!(alarms(".ccc.ccc.bb."), "............");
        assert_eq!(alarms("cbcbcbccccc."), "...bbbbbbcc.");
        assert_eq!(alarms("lllrrrlllll."), ".........dd.");
    }
}
