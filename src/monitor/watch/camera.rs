//! What is done with each frame and each stall of one camera, for `priqa stream` and `priqa watch` alike.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::board::Board;
use super::evidence::{AlarmPictures, Archive};
use super::feed::{Arrival, Feed, Latest};
use super::hooks::{Hooks, Warn};
use super::line::Line;
use super::request::Request;
use super::scene::Scene;
use super::state::{CameraState, Standing};
use super::views::Views;
use crate::batch::row::ScoredBox;
use crate::engine::assessment::Assessment;
use crate::engine::query::Query;
use crate::engine::scorer::Scorer;
use crate::error::{Error, ErrorKind, OrKind, Result, catch_panic};
use crate::monitor::Monitor;
use crate::monitor::alarm::{Alarm, Visibility};
use crate::monitor::look::Look;
use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;

/// The time that the exposure gets to settle before a camera takes its own reference.
const SETTLING: Duration = Duration::from_secs(2);
const SNOOZE: Duration = Duration::from_secs(3600);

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
        self.monitor.inspector.state.alarm_after
    }

    fn mutes(&self, cause: Alarm) -> bool {
        self.monitor.inspector.state.muted.contains(&cause)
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
    pub views: Views,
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
    /// Those that wait for the next frame.
    requests: Vec<Request>,
    first_frame: Option<Duration>,
    undecided_since: Option<Duration>,
    /// Absent until there is a reference.
    scene: Option<Scene>,
    last_assessment: Option<Assessment>,
    standing: Standing,
    /// What the state folder has of that.
    saved: Standing,
    has_failed_to_save: bool,
    has_reported: bool,
}

impl WatchedCamera {
    pub fn open(
        settings: CameraSettings,
        service: Option<Service>,
        is_live: bool,
        warn: Warn,
        scorer: &mut Scorer,
    ) -> Result<WatchedCamera> {
        let standing = service.as_ref().map_or(Ok(Standing::default()), |service| service.state.standing());
        let standing = standing.inspect_err(|error| warn(error.to_string())).unwrap_or_default();
        let folder = service.as_ref().map(|service| service.state.folder());
        let hooks = Hooks::new(settings.on_alarm.clone(), settings.on_clear.clone(), folder, warn.clone());
        let mut camera = WatchedCamera {
            scene: None,
            hooks: hooks.or_kind(ErrorKind::Output)?,
            settings,
            service,
            warn,
            is_live,
            requests: vec![],
            first_frame: None,
            undecided_since: None,
            last_assessment: None,
            standing,
            saved: standing,
            has_failed_to_save: false,
            has_reported: false,
        };
        camera.open_scene(scorer)?;
        if let Some(scene) = &mut camera.scene {
            scene.monitor.inspector.state.resume(standing.alarm);
        }
        Ok(camera)
    }

    /// Returns the scene that it replaces.
    fn open_scene(&mut self, scorer: &mut Scorer) -> Result<Option<Scene>> {
        let views = self.service.as_ref().map(|service| &service.views);
        let files = views.map_or(self.settings.references.clone(), Views::references);
        let scene = Scene::open(files, &self.settings.monitor, views.map(Views::learnt), scorer, &self.warn)?;
        Ok(std::mem::replace(&mut self.scene, scene))
    }

    /// Deals with what `feed` has brought since the last call. A panic costs only that frame.
    pub fn work(&mut self, feed: &Feed, scorer: &mut Scorer, print: &mut dyn FnMut(Line)) -> Result<()> {
        let outcome = feed.take(|latest| catch_panic(|| self.deal_with(latest, scorer, print)));
        self.save(false);
        outcome.unwrap_or_else(|panic| {
            Err(Error::new(ErrorKind::Input, format_args!("a frame met a bug in priqa: {panic}")))
        })
    }

    /// A frame that fails does not hide a stall after it.
    fn deal_with(&mut self, latest: &Latest, scorer: &mut Scorer, print: &mut dyn FnMut(Line)) -> Result<()> {
        let frame = latest.arrival.map(|arrival| Frame::with_layout(&latest.bytes, arrival.layout)).transpose()?;
        let looked = match frame.zip(latest.arrival) {
            Some((frame, arrival)) if latest.is_fresh => self.look_at(frame, latest.count - 1, arrival, scorer),
            _ => Ok(None),
        };
        if let Ok(Some(line)) = &looked {
            self.report(line.clone(), frame, scorer, print);
        }
        if latest.is_stalled {
            if let (true, Some(scene)) = (self.is_live, &mut self.scene) {
                scene.monitor.inspector.state.interrupt();
            }
            let silence = if self.is_live { latest.since.elapsed() } else { Duration::ZERO };
            let time = latest.arrival.map_or(Duration::ZERO, |last| last.time) + silence;
            if !self.settings.mutes(Alarm::Stalled) {
                self.report(Line::without_frame(time, Some(Alarm::Stalled)), frame, scorer, print);
            }
        }
        looked.map(drop)
    }

    /// What fails to be saved is tried again with the next frame.
    pub fn save(&mut self, now: bool) {
        if let Some(service) = self.service.as_ref().filter(|_| self.saved != self.standing) {
            let outcome = service.state.save_standing(self.standing);
            match (&outcome, std::mem::replace(&mut self.has_failed_to_save, outcome.is_err())) {
                (Ok(()), _) => self.saved = self.standing,
                (Err(error), false) => (self.warn)(error.to_string()),
                (Err(_), true) => {}
            }
        }
        if let Some(Err(error)) = self.scene.as_mut().map(|scene| scene.save(now)) {
            (self.warn)(error.to_string());
        }
    }

    pub fn ask(&mut self, request: Request) {
        match request {
            Request::Snooze => self.standing.snoozed_until = Some(SystemTime::now() + SNOOZE),
            _ => self.requests.push(request),
        }
    }

    fn change_views(&mut self, request: Request, frame: Frame, scorer: &mut Scorer) -> Result<()> {
        self.save(true);
        let Some(Service { views, .. }) = &self.service else { return Ok(()) };
        if request == Request::Undo {
            views.undo()?
        } else {
            views.push(request, frame)?
        }
        match (self.open_scene(scorer)?, &mut self.scene, request) {
            (Some(earlier), Some(scene), Request::Add) => scene.inherit(earlier),
            (_, Some(scene), Request::Undo) => scene.monitor.inspector.state.resume(self.standing.alarm),
            _ => {}
        }
        Ok(())
    }

    /// The frame's line, unless the camera of a service is neither sound nor under an alarm yet.
    fn look_at(&mut self, frame: Frame, index: u64, arrival: Arrival, scorer: &mut Scorer) -> Result<Option<Line>> {
        let time = arrival.time;
        if let (None, Some(scene)) = (self.first_frame, &self.scene) {
            scene.warn_of_other_shapes(frame, &self.warn);
        }
        let has_settled = time.saturating_sub(*self.first_frame.get_or_insert(time)) >= SETTLING;
        self.requests.extend(self.service.iter().flat_map(|service| service.state.take_requests()));
        for request in std::mem::take(&mut self.requests) {
            if let Err(error) = self.change_views(request, frame, scorer) {
                (self.warn)(format!("cannot {}: {error}", request.name()));
            }
        }
        if let (None, true, Some(service)) = (&self.scene, has_settled, &self.service) {
            if Look::new(scorer.thumbnail(frame)).is_blank() {
                let alarm = Some(Alarm::Covered).filter(|&cause| !self.settings.mutes(cause));
                return Ok(Some(Line::without_frame(time, alarm)));
            }
            service.views.take_first(frame)?;
            self.open_scene(scorer)?;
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
            status.is_visibility_low = reading.visibility == Visibility::Low;
            status.scored_frames += u64::from(scored);
        });
        // After a start or a stall, a fault that has yet to last must not be announced as sound.
        let is_undecided = reading.alarm.is_none() && !monitor.inspector.state.is_calm();
        let waits = is_undecided && (!self.has_reported || self.standing.alarm == Some(Alarm::Stalled));
        let patience = self.settings.alarm_after() + 2 * arrival.interval;
        self.undecided_since = waits.then(|| self.undecided_since.unwrap_or(time));
        Ok(self.undecided_since.is_none_or(|since| time - since > patience).then_some(line))
    }

    /// Tells everyone, if the alarm of `line` is news. `frame` is the last that came.
    fn report(&mut self, mut line: Line, frame: Option<Frame>, scorer: &mut Scorer, print: &mut dyn FnMut(Line)) {
        line.camera = self.settings.name.clone();
        // A clock that was set back must not stretch a snooze.
        let left = |until: &SystemTime| until.duration_since(SystemTime::now());
        self.standing.snoozed_until.take_if(|until| !left(until).is_ok_and(|left| left <= SNOOZE));
        if self.standing.snoozed_until.is_some() {
            line.alarm = None;
        }
        let previous = std::mem::replace(&mut self.standing.alarm, line.alarm.and_then(Alarm::named)).map(Alarm::name);
        if previous != line.alarm {
            if let Some(Err(error)) = self.service.as_ref().map(|own| self.keep_evidence(own, &mut line, frame, scorer))
            {
                (self.warn)(format!("no evidence was saved: {error}"));
            }
            self.hooks.changed(previous, &line);
        }
        let is_news = !std::mem::replace(&mut self.has_reported, true) || previous != line.alarm;
        if let (true, Some(service)) = (is_news, &self.service) {
            service.board.update(service.index, |status| status.alarm = Some(line.alarm));
            self.save(false);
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
        service.board.update(service.index, |status| status.picture = Some(pictures.message.clone()));
        line.evidence = service.archive.lock().save(&service.state.evidence(), cause, &pictures)?;
        Ok(())
    }
}

#[cfg(all(test, feature = "fetch"))]
mod tests {
    use super::*;
    use crate::{Engine, FrameLayout, Model, PixelFormat};

    #[test]
    fn a_panic_costs_one_frame() {
        let mut scorer =
            Engine::builder().threads(1).fast(true).build(&Model::fetch(|_, _| {}).unwrap()).unwrap().scorer();
        let references = vec![concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/clean.png").into()];
        let settings = CameraSettings { references, reports_every_frame: true, ..CameraSettings::default() };
        let (mut camera, feed) =
            (WatchedCamera::open(settings, None, false, Arc::new(drop), &mut scorer).unwrap(), Feed::new(SNOOZE));
        let mut work = |print: &mut dyn FnMut(Line)| {
            let layout = FrameLayout::new(370, 250, PixelFormat::Gray);
            feed.put(&mut vec![90; 370 * 250], Arrival { time: Duration::ZERO, interval: SETTLING, layout });
            camera.work(&feed, &mut scorer, print)
        };
        assert!(work(&mut |_| panic!("a slip")).unwrap_err().to_string().contains("a slip"));
        let mut lines = 0;
        work(&mut |_| lines += 1).unwrap();
        assert_eq!(lines, 1);
    }
}
