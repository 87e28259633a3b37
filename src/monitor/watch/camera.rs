//! What is done with each frame and each stall of one camera, for `priqa stream` and `priqa watch` alike.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::board::Board;
use super::evidence::{AlarmPictures, Archive};
use super::feed::{Arrival, Feed};
use super::hooks::{Hooks, Warn};
use super::line::Line;
use super::scene::Scene;
use super::state::CameraState;
use crate::batch::row::ScoredBox;
use crate::engine::assessment::Assessment;
use crate::engine::query::Query;
use crate::engine::scorer::Scorer;
use crate::error::{ErrorKind, OrKind, Result};
use crate::monitor::Monitor;
use crate::monitor::alarm::Alarm;
use crate::monitor::look::Look;
use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;

/// The time that the exposure gets to settle before a camera takes its own reference.
const SETTLING: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct CameraSettings {
    pub name: Option<String>,
    pub references: Vec<PathBuf>,
    pub ignore: Option<IgnoreMask>,
    pub rois: Vec<[usize; 4]>,
    /// With the camera's settings, and before any frame.
    pub monitor: Monitor,
    pub on_alarm: Option<String>,
    pub on_clear: Option<String>,
    /// Whether each frame gives a line, and not only a change of the alarm.
    pub reports_every_frame: bool,
}

impl CameraSettings {
    pub fn alarm_after(&self) -> Duration {
        self.monitor.inspector.limits.alarm_after
    }

    fn query<'a>(&'a self, frame: Frame<'a>) -> Query<'a> {
        match &self.ignore {
            Some(mask) => Query::new(frame).ignore(mask),
            None => Query::new(frame),
        }
    }
}

/// What a camera has as part of a service: a folder, and a place on the board.
pub struct Service {
    pub state: CameraState,
    pub board: Board,
    pub index: usize,
    pub archive: Arc<Mutex<Archive>>,
}

pub struct WatchedCamera {
    settings: CameraSettings,
    service: Option<Service>,
    pub hooks: Hooks,
    warn: Warn,
    /// Whether times are the clock's. By the frame rate, time stands still while no frame comes.
    is_live: bool,
    /// Whether the next frame is to become the reference.
    pub accepts: bool,
    first_frame: Option<Duration>,
    undecided_since: Option<Duration>,
    /// Absent until there is a reference.
    scene: Option<Scene>,
    last_assessment: Option<Assessment>,
    /// Absent until the first report.
    reported: Option<Option<&'static str>>,
}

impl WatchedCamera {
    pub fn open(
        settings: CameraSettings,
        service: Option<Service>,
        is_live: bool,
        warn: Warn,
        scorer: &mut Scorer,
    ) -> Result<WatchedCamera> {
        let state = service.as_ref().map(|service| &service.state);
        let accepted = state.map(|state| state.own_reference(&settings.references)).transpose()?;
        let files = accepted.filter(|file| file.exists()).map_or(settings.references.clone(), |file| vec![file]);
        let hooks = Hooks::new(settings.on_alarm.clone(), settings.on_clear.clone(), warn.clone());
        Ok(WatchedCamera {
            scene: Scene::open(files, &settings.monitor, state, scorer, &warn)?,
            hooks: hooks.or_kind(ErrorKind::Output)?,
            settings,
            service,
            warn,
            is_live,
            accepts: false,
            first_frame: None,
            undecided_since: None,
            last_assessment: None,
            reported: None,
        })
    }

    /// Deals with what `feed` has brought since the last call. A frame that fails does not hide a stall after it.
    pub fn work(&mut self, feed: &Feed, scorer: &mut Scorer, print: &mut dyn FnMut(Line)) -> Result<()> {
        let outcome = feed.take(|latest| {
            let frame = latest.arrival.map(|arrival| Frame::with_layout(&latest.bytes, arrival.layout)).transpose()?;
            let looked = match frame.zip(latest.arrival) {
                Some((frame, arrival)) if latest.is_fresh => self.look_at(frame, latest.count - 1, arrival, scorer),
                _ => Ok(None),
            };
            if let Ok(Some(line)) = &looked {
                self.report(line.clone(), frame, scorer, print);
            }
            if latest.is_stalled {
                let silence = if self.is_live { latest.since.elapsed() } else { Duration::ZERO };
                let time = latest.arrival.map_or(Duration::ZERO, |last| last.time) + silence;
                self.report(Line::without_frame(time, Some(Alarm::Stalled)), frame, scorer, print);
            }
            looked.map(drop)
        });
        self.save(false);
        outcome
    }

    pub fn save(&mut self, now: bool) {
        if let Some(Err(error)) = self.scene.as_mut().map(|scene| scene.save(now)) {
            (self.warn)(error.to_string());
        }
    }

    /// Makes `frame` the only reference, and forgets what was learnt.
    fn accept(&mut self, frame: Frame, scorer: &mut Scorer) -> Result<()> {
        let Some(Service { state, .. }) = &self.service else { return Ok(()) };
        let file = state.own_reference(&self.settings.references)?;
        state.save_reference(&file, frame)?;
        self.scene = Scene::open(vec![file], &self.settings.monitor, Some(state), scorer, &self.warn)?;
        Ok(())
    }

    /// The frame's line, unless the camera of a service is neither sound nor under an alarm yet.
    fn look_at(&mut self, frame: Frame, index: u64, arrival: Arrival, scorer: &mut Scorer) -> Result<Option<Line>> {
        let time = arrival.time;
        if let (None, Some(scene)) = (self.first_frame, &self.scene) {
            scene.warn_of_other_shapes(frame, &self.warn);
        }
        let has_settled = time.saturating_sub(*self.first_frame.get_or_insert(time)) >= SETTLING;
        if std::mem::take(&mut self.accepts) | self.service.as_ref().is_some_and(|own| own.state.take_request()) {
            self.accept(frame, scorer)?;
        } else if self.scene.is_none() && has_settled {
            if Look::new(scorer.thumbnail(frame)).is_blank() {
                return Ok(Some(Line::without_frame(time, Some(Alarm::Covered))));
            }
            self.accept(frame, scorer)?;
        }
        let Some(Scene { monitor, references, .. }) = &mut self.scene else { return Ok(None) };
        let (reading, assessment) = monitor.examine(time, self.settings.query(frame), scorer, references)?;
        let scored = assessment.is_some();
        self.last_assessment = assessment.or(self.last_assessment.take());
        let Some(assessment) = &self.last_assessment else { return Ok(None) };
        let rois = self.settings.rois.iter().map(|&[x, y, width, height]| assessment.roi(x, y, width, height));
        let rois = rois.map(|region| Ok(ScoredBox::from(&region?))).collect::<Result<_>>()?;
        let line = Line::of_frame(index, time, assessment, scored, &reading, rois);

        let Some(service) = &self.service else { return Ok(Some(line)) };
        service.board.update(service.index, |status| {
            (status.score, status.frames) = (line.score, status.frames + 1);
            status.scored_frames += u64::from(scored);
        });
        // After a start or a stall, a fault that has yet to last must not be announced as sound.
        let is_undecided = reading.alarm.is_none() && !monitor.inspector.calm;
        let waits = is_undecided && self.reported.is_none_or(|alarm| alarm == Some(Alarm::Stalled.name()));
        let patience = self.settings.alarm_after() + 2 * arrival.interval;
        self.undecided_since = waits.then(|| self.undecided_since.unwrap_or(time));
        Ok(self.undecided_since.is_none_or(|since| time - since > patience).then_some(line))
    }

    /// Tells everyone, if the alarm of `line` is news. `frame` is the last that came.
    fn report(&mut self, mut line: Line, frame: Option<Frame>, scorer: &mut Scorer, print: &mut dyn FnMut(Line)) {
        line.camera = self.settings.name.clone();
        let previous = self.reported.replace(line.alarm);
        let is_news = previous != Some(line.alarm);
        if let (true, Some(service)) = (is_news, &self.service) {
            if let Err(error) = self.keep_evidence(service, &mut line, frame, scorer) {
                (self.warn)(format!("no evidence was saved: {error}"));
            }
            service.board.update(service.index, |status| status.alarm = Some(line.alarm));
        }
        if previous.flatten() != line.alarm {
            self.hooks.changed(previous.flatten(), &line);
        }
        if is_news || self.settings.reports_every_frame {
            print(line);
        }
    }

    fn keep_evidence(
        &self,
        service: &Service,
        line: &mut Line,
        frame: Option<Frame>,
        scorer: &mut Scorer,
    ) -> Result<()> {
        let (Some(cause), Some(frame), Some(scene)) = (line.alarm, frame, &self.scene) else { return Ok(()) };
        let assessment = scorer.assess(self.settings.query(frame), &scene.references)?;
        let pictures = AlarmPictures::new(frame, &assessment, &scene.files[assessment.reference()])?;
        service.board.update(service.index, |status| status.picture = Some(pictures.frame.clone()));
        line.evidence = service.archive.lock().save(&service.state.evidence(), cause, &pictures)?;
        Ok(())
    }
}
