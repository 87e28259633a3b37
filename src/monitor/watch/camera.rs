//! One watched camera: its latest frame, its alarm, and whom that is told to.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::board::Board;
use super::children::locked;
use super::config::CameraConfig;
use super::evidence::{Archive, Pictures};
use super::hooks::{Hooks, Warn};
use super::line::Line;
use super::scene::Scene;
use super::source::Arrival;
use super::state::CameraState;
use crate::engine::assessment::Assessment;
use crate::engine::query::Query;
use crate::engine::scorer::Scorer;
use crate::error::Result;
use crate::monitor::alarm::Alarm;
use crate::monitor::look::Look;
use crate::pixels::frame::Frame;

/// However short `alarm_after` is, a source may hiccup for this long.
pub const LEAST_STALL: Duration = Duration::from_secs(1);
/// It may take this long to connect and to wait for its first key frame.
pub const LEAST_START: Duration = Duration::from_secs(15);
/// A source is started anew when it has been silent this much longer than it may.
const HUNG: Duration = Duration::from_secs(10);
/// The time that the exposure gets to settle before a camera takes its own reference.
const SETTLING: Duration = Duration::from_secs(2);

/// Where the changes of all cameras go.
#[derive(Clone)]
pub struct Outlets {
    pub board: Board,
    pub archive: Arc<Mutex<Archive>>,
    pub print: Arc<dyn Fn(Line) + Send + Sync>,
    pub start: Instant,
}

/// What a camera's source has brought since a worker last came.
#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    arrival: Option<Arrival>,
    frames: u64,
    is_fresh: bool,
    pub is_stalled: bool,
    /// Whether the camera is in the workers' queue.
    pub is_queued: bool,
    pub accepts: bool,
}

impl Inbox {
    /// A frame that no worker has seen yet is dropped.
    pub fn put(&mut self, bytes: &mut Vec<u8>, arrival: Arrival) {
        std::mem::swap(&mut self.bytes, bytes);
        (self.arrival, self.frames, self.is_fresh, self.is_stalled) = (Some(arrival), self.frames + 1, true, false);
    }
}

pub struct Camera {
    index: usize,
    config: CameraConfig,
    state: CameraState,
    own_reference: PathBuf,
    hooks: Hooks,
    warn: Warn,
    pub inbox: Inbox,
    /// When its source was last started.
    pub started: Instant,
    first_frame: Option<Instant>,
    undecided_since: Option<Instant>,
    /// Absent until there is a reference.
    scene: Option<Scene>,
    last_assessment: Option<Assessment>,
    /// Absent until the first report.
    reported: Option<Option<&'static str>>,
}

impl Camera {
    pub fn open(
        index: usize,
        config: CameraConfig,
        state: CameraState,
        hooks: Hooks,
        warn: Warn,
        scorer: &mut Scorer,
    ) -> Result<Camera> {
        state.tidy();
        let own_reference = state.own_reference(&config.references)?;
        let files = if own_reference.exists() { vec![own_reference.clone()] } else { config.references.clone() };
        let scene = Scene::open(files, &config, &state, scorer, &warn)?;
        let ((inbox, first_frame, undecided_since, last_assessment, reported), started) =
            (Default::default(), Instant::now());
        Ok(Camera {
            index,
            config,
            state,
            own_reference,
            hooks,
            warn,
            inbox,
            started,
            first_frame,
            undecided_since,
            scene,
            last_assessment,
            reported,
        })
    }

    /// Whether the source has been silent for too long, and whether for so long that it hangs.
    pub fn silence(&self) -> [bool; 2] {
        let alarm_after = self.config.monitor.inspector.limits.alarm_after;
        let (since, patience) = match self.inbox.arrival.filter(|arrival| arrival.at >= self.started) {
            Some(arrival) => (arrival.at, alarm_after.max(LEAST_STALL) + arrival.interval),
            None => (self.started, alarm_after.max(LEAST_START) + self.config.interval),
        };
        [patience, patience + HUNG].map(|limit| since.elapsed() > limit)
    }

    /// Deals with all that is in the inbox.
    pub fn work(&mut self, scorer: &mut Scorer, outlets: &Outlets) {
        let bytes = std::mem::take(&mut self.inbox.bytes);
        let frame =
            self.inbox.arrival.and_then(|arrival| Some((Frame::with_layout(&bytes, arrival.layout).ok()?, arrival.at)));
        if let Some((frame, at)) = frame.filter(|_| std::mem::take(&mut self.inbox.is_fresh)) {
            match self.look_at(frame, at, scorer, outlets) {
                Ok(line) => line.into_iter().for_each(|line| self.report(line, Some(frame), scorer, outlets)),
                Err(error) => (self.warn)(error.to_string()),
            }
        }
        if self.inbox.is_stalled {
            let line = Line::without_frame(outlets.start.elapsed(), Some(Alarm::Stalled));
            self.report(line, frame.map(|(frame, _)| frame), scorer, outlets);
        }
        self.inbox.bytes = bytes;
        self.save(false);
    }

    pub fn save(&mut self, now: bool) {
        if let Some(Err(error)) = self.scene.as_mut().map(|scene| scene.save(now)) {
            (self.warn)(error.to_string());
        }
    }

    /// Makes `frame` the only reference, and forgets what was learnt.
    fn accept(&mut self, frame: Frame, scorer: &mut Scorer) -> Result<()> {
        self.state.save_reference(&self.own_reference, frame)?;
        self.scene = Scene::open(vec![self.own_reference.clone()], &self.config, &self.state, scorer, &self.warn)?;
        Ok(())
    }

    /// The frame's line, unless the camera is neither sound nor under an alarm yet.
    fn look_at(&mut self, frame: Frame, at: Instant, scorer: &mut Scorer, outlets: &Outlets) -> Result<Option<Line>> {
        let time = at.saturating_duration_since(outlets.start);
        let has_settled = at.saturating_duration_since(*self.first_frame.get_or_insert(at)) >= SETTLING;
        if std::mem::take(&mut self.inbox.accepts) | self.state.take_request() {
            self.accept(frame, scorer)?;
        } else if self.scene.is_none() && has_settled {
            if Look::new(scorer.thumbnail(frame)).is_blank() {
                return Ok(Some(Line::without_frame(time, Some(Alarm::Covered))));
            }
            self.accept(frame, scorer)?;
        }
        let Some(Scene { monitor, references, .. }) = &mut self.scene else { return Ok(None) };
        let query = self.config.ignore.iter().fold(Query::new(frame), Query::ignore);
        let (reading, assessment) = monitor.examine(time, query, scorer, references)?;
        let scored = assessment.is_some();
        self.last_assessment = assessment.or(self.last_assessment.take());
        let Some(assessment) = &self.last_assessment else { return Ok(None) };
        let line = Line::of_frame(self.inbox.frames - 1, time, assessment, scored, &reading, vec![]);
        outlets.board.update(self.index, |entry| {
            (entry.score, entry.frames) = (line.score, entry.frames + 1);
            entry.scored_frames += u64::from(scored);
        });
        // After a start or a stall, a fault that has yet to last must not be announced as sound.
        let is_undecided = reading.alarm.is_none() && !monitor.inspector.calm;
        let waits = is_undecided && self.reported.is_none_or(|alarm| alarm == Some(Alarm::Stalled.name()));
        let patience = monitor.inspector.limits.alarm_after + 2 * self.config.interval;
        self.undecided_since = waits.then(|| self.undecided_since.unwrap_or(at));
        Ok(self.undecided_since.is_none_or(|since| at - since > patience).then_some(line))
    }

    fn pictures(&self, frame: Option<Frame>, scorer: &mut Scorer) -> Result<Option<Pictures>> {
        let Some((frame, scene)) = frame.zip(self.scene.as_ref()) else { return Ok(None) };
        let assessment =
            scorer.assess(self.config.ignore.iter().fold(Query::new(frame), Query::ignore), &scene.references)?;
        Pictures::new(frame, &assessment, &scene.files[assessment.reference()]).map(Some)
    }

    /// Tells everyone, if the alarm of `line` is news. `frame` is the last that came.
    fn report(&mut self, mut line: Line, frame: Option<Frame>, scorer: &mut Scorer, outlets: &Outlets) {
        let previous = self.reported.replace(line.alarm);
        if previous == Some(line.alarm) {
            return;
        }
        line.camera = Some(self.config.name.clone());
        let mut picture = None;
        if let Some(cause) = line.alarm {
            let saved = self.pictures(frame, scorer).and_then(|pictures| {
                let Some(pictures) = pictures else { return Ok(None) };
                picture = Some(pictures.frame.clone());
                locked(&outlets.archive).save(&self.state.evidence(), cause, &pictures)
            });
            line.evidence =
                saved.inspect_err(|error| (self.warn)(format!("no evidence was saved: {error}"))).ok().flatten();
        }
        outlets.board.update(self.index, |entry| {
            (entry.alarm, entry.picture) = (Some(line.alarm), picture.or(entry.picture.take()));
        });
        if previous.flatten() != line.alarm {
            self.hooks.changed(previous.flatten(), &line);
        }
        (outlets.print)(line);
    }
}
