//! Watches one camera whose frames the caller brings: `priqa stream`.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use super::camera::CameraSettings;
use super::camera::WatchedCamera;
use super::feed::{Arrival, Feed};
use super::hooks::Warn;
use super::line::Line;
use crate::engine::Engine;
use crate::engine::scorer::Scorer;
use crate::error::{Error, Result, fail};
use crate::io::VideoReader;
use crate::pixels::frame::FrameLayout;
use crate::runtime::network::threads;

/// An open source of frames.
pub struct Video {
    pub reader: VideoReader<Box<dyn Read>>,
    pub layout: FrameLayout,
    pub rate: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pacing {
    /// No frame is skipped, and times go by the frame rate.
    EveryFrame,
    /// A new frame replaces one that still waits, and times are the clock's.
    Live,
    /// The same for frames that are all there already, and so are given out at the frame rate.
    Replay,
}

pub struct Stream {
    camera: WatchedCamera,
    scorer: Scorer,
    feed: Arc<Feed>,
    pacing: Pacing,
}

fn read_all(Video { mut reader, layout, rate }: Video, pacing: Pacing, feed: &Feed) -> Result<()> {
    let (mut bytes, mut index, mut start) = (vec![], 0u64, None);
    while reader.read(&mut bytes)? {
        let start = *start.get_or_insert_with(Instant::now);
        let mut time = Duration::from_secs_f64(index as f64 / rate);
        match pacing {
            Pacing::EveryFrame => feed.wait_for_room(),
            Pacing::Replay => std::thread::sleep(time.saturating_sub(start.elapsed())),
            Pacing::Live if index > 0 => time = start.elapsed(),
            Pacing::Live => {}
        }
        feed.put(&mut bytes, Arrival { time, interval: Duration::from_secs_f64(1.0 / rate), layout });
        index += 1;
    }
    if index == 0 {
        fail!(Input, "there is no frame in it");
    }
    Ok(())
}

impl Stream {
    pub fn new(settings: CameraSettings, pacing: Pacing, engine: &Engine, warn: Warn) -> Result<Stream> {
        let (mut scorer, alarm_after) = (engine.scorer(), settings.alarm_after());
        let camera = WatchedCamera::open(settings, None, pacing != Pacing::EveryFrame, warn, &mut scorer)?;
        Ok(Stream { camera, scorer, feed: Feed::new(alarm_after).into(), pacing })
    }

    /// A function that kills the alarm's command if one is running, and lets no other start.
    pub fn stopper(&self) -> impl FnOnce() + Send + use<> {
        let slot = self.camera.hooks.slot();
        move || slot.close()
    }

    /// Ends with the frames. `open` runs on a thread of its own, since a source that never opens is a stall. The inner
    /// error is the source's or a frame's, and the outer one that of `print`.
    pub fn run<E: From<Error> + Send + 'static>(
        mut self,
        open: impl FnOnce() -> Result<Video, E> + Send + 'static,
        mut print: impl FnMut(&Line) -> Result<(), E>,
    ) -> Result<Result<(), E>, E> {
        let (feed, pacing) = (self.feed.clone(), self.pacing);
        let reader = std::thread::Builder::new().name("frames".into()).spawn(move || {
            let ending = open().and_then(|video| Ok(read_all(video, pacing, &feed)?));
            feed.end();
            ending
        });
        let (reader, mut lines) = (reader.map_err(threads::refused)?, vec![]);
        while self.feed.wait_for_news() {
            if let Err(error) = self.camera.work(&self.feed, &mut self.scorer, &mut |line| lines.push(line)) {
                return Ok(Err(error.into()));
            }
            lines.drain(..).try_for_each(|line| print(&line))?;
        }
        Ok(reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}
