//! Reads frames on a thread of their own, so that the scorer can notice a stall and skip ahead.
//! Three buffers go round: one being read, one waiting and one being scored.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use priqa::FrameLayout;

use super::source::{Source, Video};

/// What goes with a frame's bytes.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub index: u64,
    pub time: Duration,
    /// The time from one frame to the next, by the frame rate.
    pub interval: Duration,
    pub layout: FrameLayout,
}

pub enum Event {
    Frame(Arrival),
    Silence,
    End,
}

#[derive(Default)]
struct Slot {
    bytes: Vec<u8>,
    waiting: Option<Arrival>,
    ending: Option<Result<()>>,
}

#[derive(Default)]
pub struct Feed {
    slot: Mutex<Slot>,
    changed: Condvar,
}

impl Feed {
    /// With `latest`, a new frame replaces one that still waits, and times are the clock's.
    pub fn start(source: Source, latest: bool) -> Result<Arc<Feed>> {
        let feed = Arc::new(Feed::default());
        let shared = feed.clone();
        std::thread::Builder::new()
            .name("frames".into())
            .spawn(move || {
                let ending = shared.read_all(&source, latest).with_context(|| source.name());
                shared.lock().ending = Some(ending);
                shared.changed.notify_all();
            })
            .context("the system refuses to start a thread")?;
        Ok(feed)
    }

    fn lock(&self) -> MutexGuard<'_, Slot> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_all(&self, source: &Source, latest: bool) -> Result<()> {
        let Video { mut reader, layout, rate } = source.open()?;
        let (mut bytes, mut index, mut start) = (vec![], 0, None);
        let (interval, paced) = (Duration::from_secs_f64(1.0 / rate), latest && source.is_recording());
        while reader.read(&mut bytes)? {
            let start = *start.get_or_insert_with(Instant::now);
            let mut time = Duration::from_secs_f64(index as f64 / rate);
            if paced {
                std::thread::sleep(time.saturating_sub(start.elapsed()));
            } else if latest && index > 0 {
                time = start.elapsed();
            }
            let is_full = |slot: &mut Slot| !latest && slot.waiting.is_some();
            let mut slot = self.changed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
            std::mem::swap(&mut slot.bytes, &mut bytes);
            slot.waiting = Some(Arrival { index, time, interval, layout });
            self.changed.notify_all();
            index += 1;
        }
        ensure!(index > 0, "there is no frame in it");
        Ok(())
    }

    /// Waits up to `patience` for a frame, and swaps it into `bytes`. An error comes after the frames before it.
    pub fn next(&self, bytes: &mut Vec<u8>, patience: Duration) -> Result<Event> {
        let is_empty = |slot: &mut Slot| slot.waiting.is_none() && slot.ending.is_none();
        let (mut slot, _) =
            self.changed.wait_timeout_while(self.lock(), patience, is_empty).unwrap_or_else(PoisonError::into_inner);
        if let Some(arrival) = slot.waiting.take() {
            std::mem::swap(&mut slot.bytes, bytes);
            self.changed.notify_all();
            return Ok(Event::Frame(arrival));
        }
        slot.ending.take().map_or(Ok(Event::Silence), |ending| ending.map(|()| Event::End))
    }
}
