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
}

/// Since when something has been so without a break.
#[derive(Clone, Debug, Default)]
pub struct Timer(Option<Duration>);

/// Since when each cell has been faulty.
#[derive(Clone, Debug, Default)]
pub struct CellTimers(Vec<Timer>);

/// Frame times are rounded, so a span of exactly `wanted` may come out a little short.
pub fn has_lasted(since: Duration, now: Duration, wanted: Duration) -> bool {
    now.saturating_sub(since) >= wanted.saturating_sub(Duration::from_micros(1))
}

impl Timer {
    /// Whether it has been so in every frame of the last `wanted`.
    pub fn update(&mut self, now: Duration, is_so: bool, wanted: Duration) -> bool {
        self.0 = is_so.then(|| self.0.unwrap_or(now));
        self.0.is_some_and(|since| has_lasted(since, now, wanted))
    }
}

impl CellTimers {
    /// The sum of `shares` over the cells whose share has been above 0 in every frame of the last `wanted`.
    pub fn update(&mut self, now: Duration, shares: &[f32], wanted: Duration) -> f32 {
        self.0.resize(shares.len(), Timer::default());
        let cells = self.0.iter_mut().zip(shares);
        cells.filter_map(|(spell, &share)| spell.update(now, share > 0.0, wanted).then_some(share)).sum()
    }
}

impl Timers {
    pub fn alarm(&self) -> Option<Alarm> {
        self.alarm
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
        let (mut timers, mut lasting) = (Timers::default(), CellTimers::default());
        let step = |(frame, letter): (usize, char)| {
            let fault = [Alarm::Covered, Alarm::Blurred].into_iter().find(|alarm| alarm.name().starts_with(letter));
            let (now, wanted) = (Duration::from_secs_f64(frame as f64 / 3.0), Duration::from_secs(1));
            let degraded_for_long = lasting.update(now, &['l', 'r'].map(|side| (letter == side).into()), wanted) > 0.0;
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
