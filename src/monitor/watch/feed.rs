//! Hands a camera's frames from the thread that reads them to the one that looks at them, and notices a silence.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::pixels::frame::FrameLayout;

/// However short `alarm_after` is, a source may hiccup for this long.
const LEAST_STALL: Duration = Duration::from_secs(1);
/// It may take this long to connect and to wait for its first key frame.
const LEAST_START: Duration = Duration::from_secs(15);

/// What goes with a frame's bytes.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub time: Duration,
    /// The time until the next is due.
    pub interval: Duration,
    pub layout: FrameLayout,
}

/// The last frame, and what has happened since it was last taken.
pub struct Latest {
    pub bytes: Vec<u8>,
    pub arrival: Option<Arrival>,
    /// When it came, or before the first, when the feed began.
    pub since: Instant,
    /// How many frames have come.
    pub count: u64,
    pub is_fresh: bool,
    pub is_stalled: bool,
}

struct Slot {
    latest: Latest,
    /// A buffer that came back after a newer frame, so that a stream allocates none.
    spare: Vec<u8>,
    /// When the source will have been silent for too long.
    deadline: Instant,
    /// Until when a source that has just started may take for its first frame.
    grace: Instant,
    has_ended: bool,
}

pub struct Feed {
    slot: Mutex<Slot>,
    changed: Condvar,
    alarm_after: Duration,
}

impl Feed {
    pub fn new(alarm_after: Duration) -> Feed {
        let since = Instant::now();
        let latest = Latest { bytes: vec![], arrival: None, since, count: 0, is_fresh: false, is_stalled: false };
        let deadline = since + alarm_after.max(LEAST_START);
        let slot = Slot { latest, spare: vec![], deadline, grace: deadline, has_ended: false };
        Feed { slot: slot.into(), changed: Condvar::new(), alarm_after }
    }

    /// Allows for a source that starts now, and gives a frame every `interval`.
    pub fn expect_start(&self, interval: Duration) {
        self.slot.lock().grace = Instant::now() + self.alarm_after.max(LEAST_START) + interval;
    }

    /// The same, and its silence so far is no stall.
    pub fn excuse(&self, interval: Duration) {
        self.expect_start(interval);
        let slot = &mut *self.slot.lock();
        slot.deadline = slot.grace;
    }

    /// The source has failed, so it has no start to wait for.
    pub fn note_failure(&self) {
        let slot = &mut *self.slot.lock();
        let interval = slot.latest.arrival.map_or(Duration::ZERO, |last| last.interval);
        slot.deadline = slot.deadline.min(slot.latest.since + self.alarm_after.max(LEAST_STALL) + interval);
    }

    /// Swaps `bytes` for another buffer. A frame that has not been taken yet is dropped.
    pub fn put(&self, bytes: &mut Vec<u8>, arrival: Arrival) {
        let Slot { latest, spare, .. } = &mut *self.slot.lock();
        let free = if latest.bytes.is_empty() { std::mem::take(spare) } else { std::mem::take(&mut latest.bytes) };
        let (bytes, count) = (std::mem::replace(bytes, free), latest.count + 1);
        *latest =
            Latest { bytes, arrival: Some(arrival), since: Instant::now(), count, is_fresh: true, is_stalled: false };
        self.changed.notify_all();
    }

    /// Lends the last frame to `look`, while the source goes on reading.
    pub fn take<T>(&self, look: impl FnOnce(&Latest) -> T) -> T {
        let mut slot = self.slot.lock();
        let latest = Latest { bytes: std::mem::take(&mut slot.latest.bytes), ..slot.latest };
        if let (true, Some(arrival)) = (latest.is_fresh, latest.arrival) {
            slot.latest.is_fresh = false;
            slot.deadline = Instant::now() + self.alarm_after.max(LEAST_STALL) + arrival.interval;
        }
        drop(slot);
        self.changed.notify_all();
        let outcome = look(&latest);
        let slot = &mut *self.slot.lock();
        *(if slot.latest.is_fresh { &mut slot.spare } else { &mut slot.latest.bytes }) = latest.bytes;
        outcome
    }

    /// For how long the next frame has been overdue.
    pub fn overdue(&self) -> Duration {
        let slot = self.slot.lock();
        if slot.latest.is_fresh { Duration::ZERO } else { slot.deadline.max(slot.grace).elapsed() }
    }

    /// Notes whether the source is overdue, and tells whether that is news.
    pub fn check_stall(&self) -> bool {
        let Slot { latest, deadline, .. } = &mut *self.slot.lock();
        !latest.is_fresh && Instant::now() >= *deadline && !std::mem::replace(&mut latest.is_stalled, true)
    }

    /// Waits until the last frame has been taken.
    pub fn wait_for_room(&self) {
        self.changed.wait_while(&mut self.slot.lock(), |slot| slot.latest.is_fresh);
    }

    /// Says that no frame will come any more.
    pub fn end(&self) {
        self.slot.lock().has_ended = true;
        self.changed.notify_all();
    }

    /// Waits for a frame or a new stall. `false` once the last frame has been taken.
    pub fn wait_for_news(&self) -> bool {
        let (mut slot, is_silent) = (self.slot.lock(), |slot: &mut Slot| !slot.latest.is_fresh && !slot.has_ended);
        if slot.latest.is_stalled {
            self.changed.wait_while(&mut slot, is_silent);
        } else {
            let deadline = slot.deadline;
            self.changed.wait_while_until(&mut slot, is_silent, deadline);
            slot.latest.is_stalled = is_silent(&mut slot);
        }
        slot.latest.is_fresh || !slot.has_ended
    }
}
