//! The threads of the service. Each source's thread fills its camera's feed and queues the camera, and workers take
//! cameras from that one queue. A clock queues those that have gone silent.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::board::Board;
use super::camera::{Service, WatchedCamera};
use super::children::ChildSlot;
use super::config::Config;
use super::evidence::Archive;
use super::feed::Feed;
use super::hooks::Warn;
use super::line::Line;
use super::metrics;
use super::mqtt::Mqtt;
use super::pace::Stop;
use super::request::Request;
use super::source::{CameraSource, Ending};
use super::state::{self, CameraState};
use super::views::Views;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::network::threads;

const TICK: Duration = Duration::from_millis(100);
/// A source is started anew when it has been silent this much longer than it may.
const HUNG: Duration = Duration::from_secs(10);
/// Events that nobody takes are dropped past this number, and delay no camera.
const MOST_EVENTS: usize = 4096;

/// What a [`Watcher`] has to tell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A camera's first state, or a change of its alarm.
    Line(Box<Line>),
    /// Something failed, and the watcher goes on. It holds no password.
    Warning(String),
}

/// The running service. Dropping it kills its child processes, saves what was learnt, and ends its threads.
pub struct Watcher {
    site: Arc<Site>,
    server: Option<Arc<tiny_http::Server>>,
    _claim: File,
}

/// One camera, and the parts of it that other threads reach while a worker holds it.
struct Station {
    camera: Mutex<WatchedCamera>,
    feed: Feed,
    source: CameraSource,
    hooks: ChildSlot,
    warn: Warn,
    is_queued: AtomicBool,
}

/// What the threads share.
struct Site {
    stations: Vec<Station>,
    ready: Sender<usize>,
    queue: Mutex<Receiver<usize>>,
    board: Board,
    tell: SyncSender<Event>,
    stop: Stop,
}

impl Site {
    /// Has a worker come to a camera.
    fn wake(&self, index: usize) {
        if !self.stations[index].is_queued.swap(true, Ordering::SeqCst) {
            self.ready.send(index).ok();
        }
    }

    fn ask(&self, index: usize, request: Request) {
        self.stations[index].camera.lock().ask(request);
        self.wake(index);
    }

    fn read(&self, index: usize) {
        let Station { feed, source, warn, .. } = &self.stations[index];
        let attempt = || loop {
            feed.expect_start(source.camera.interval);
            let ending = source.run(&self.stop, &mut |bytes, arrival| {
                feed.put(bytes, arrival);
                self.wake(index);
            });
            match ending {
                Ending::Played(file) => {
                    while file.is_unchanged() && !self.stop.is_set() {
                        feed.excuse(source.camera.interval);
                        self.stop.sleep(TICK);
                    }
                }
                Ending::Failed(cause) => {
                    feed.note_failure();
                    // A snooze may have run out.
                    self.wake(index);
                    self.board.update(index, |status| status.restarts += 1);
                    return cause;
                }
            }
        };
        feed.excuse(source.camera.interval);
        self.stop.keep_trying(attempt, |cause| warn(format!("{cause}; trying again")));
    }

    fn work(&self, engine: &Engine) {
        let (mut scorer, mut print) =
            (engine.scorer(), |line: Line| drop(self.tell.try_send(Event::Line(line.into()))));
        while !self.stop.is_set() {
            let next = self.queue.lock().recv_timeout(10 * TICK);
            let Ok(station) = next.map(|index| &self.stations[index]) else { continue };
            let mut camera = station.camera.lock();
            station.is_queued.store(false, Ordering::SeqCst);
            if !self.stop.is_set()
                && let Err(error) = camera.work(&station.feed, &mut scorer, &mut print)
            {
                (station.warn)(error.to_string());
                // A panic may have left it half way.
                scorer = engine.scorer();
            }
        }
    }

    fn keep_time(&self) {
        while self.stop.sleep(TICK) {
            for (index, Station { feed, source, .. }) in self.stations.iter().enumerate() {
                if feed.overdue() > HUNG {
                    source.child.kill();
                }
                if feed.check_stall() {
                    self.wake(index);
                }
            }
        }
    }
}

impl Watcher {
    /// Starts the cameras' sources, and `workers` threads that look at their frames. `engine` should be
    /// [fast](crate::EngineBuilder::fast) and have one thread. A source or a broker that fails is no error, but a warning.
    pub fn start(config: &Config, engine: &Engine, workers: usize) -> Result<(Watcher, Receiver<Event>)> {
        let (claim, board) = (state::claim(&config.state)?, Board::new(config.cameras()));
        let mqtt = config.broker.as_ref().map(|broker| Mqtt::new(config, broker, board.clone())).transpose()?;
        let server = config.metrics.map(|address| {
            let refused =
                |cause| Error::new(ErrorKind::Output, format_args!("cannot serve the metrics at {address}: {cause}"));
            tiny_http::Server::http(address).map(Arc::new).map_err(refused)
        });
        let (server, (tell, events)) = (server.transpose()?, sync_channel(MOST_EVENTS));
        let warner = |subject: String| -> Warn {
            let tell = tell.clone();
            Arc::new(move |message| drop(tell.try_send(Event::Warning(format!("{subject}{message}")))))
        };
        let states: Vec<_> = config.cameras().map(|name| CameraState::new(&config.state, name)).collect();
        let archive =
            Arc::new(Mutex::new(Archive::new(config.evidence_bytes, states.iter().map(CameraState::evidence))));

        let (mut scorer, mut stations, start) = (engine.scorer(), vec![], Instant::now());
        for (index, (own, state)) in config.cameras.iter().zip(states).enumerate() {
            state.prepare();
            let service = Service {
                views: Views::new(state.folder(), &own.settings.references)?,
                state,
                board: board.clone(),
                index,
                archive: archive.clone(),
            };
            let warn = warner(format!("{}: ", own.name));
            let camera = WatchedCamera::open(own.settings.clone(), Some(service), true, warn.clone(), &mut scorer)?;
            stations.push(Station {
                feed: Feed::new(own.settings.alarm_after()),
                source: CameraSource {
                    camera: own.clone(),
                    folder: config.folder.clone(),
                    child: ChildSlot::default(),
                    start,
                },
                hooks: camera.hooks.slot(),
                camera: camera.into(),
                warn,
                is_queued: false.into(),
            });
        }
        let (warn, (ready, queue)) = (warner(String::new()), channel());
        let site = Arc::new(Site { stations, ready, queue: queue.into(), board, tell, stop: Stop::default() });

        let watcher = Watcher { site, server: server.clone(), _claim: claim };
        for index in 0..config.cameras.len() {
            watcher.spawn("source", move |site| site.read(index))?;
        }
        for engine in vec![engine.clone(); workers.clamp(1, config.cameras.len())] {
            watcher.spawn("worker", move |site| site.work(&engine))?;
        }
        watcher.spawn("clock", Site::keep_time)?;
        if let Some(server) = server {
            watcher.spawn("metrics", move |site| metrics::serve(&server, &site.board))?;
        }
        if let Some(mqtt) = mqtt {
            watcher.spawn("mqtt", move |site| {
                mqtt.run(&site.stop, |index, request| site.ask(index, request), &*warn);
            })?;
        }
        Ok((watcher, events))
    }

    fn spawn(&self, name: &str, work: impl FnOnce(&Site) + Send + 'static) -> Result<()> {
        let site = self.site.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || work(&site)).map(drop).map_err(threads::refused)
    }

    /// Leaves a request for the watcher of `config`, which may be another process, or start later.
    #[cfg(feature = "cli")]
    pub(crate) fn ask(config: &Config, camera: &str, request: Request) -> Result<()> {
        let Some(name) = config.cameras().find(|name| name.to_lowercase() == camera.to_lowercase()) else {
            crate::error::fail!(
                Usage,
                "there is no camera {camera:?}; there are {:?}",
                config.cameras().collect::<Vec<_>>()
            )
        };
        CameraState::new(&config.state, name).ask(request)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.site.stop.set();
        for station in &self.site.stations {
            station.hooks.close();
            station.source.child.close();
        }
        if let Some(server) = &self.server {
            server.unblock();
        }
        self.site.stations.iter().for_each(|station| station.camera.lock().save(true));
    }
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Watcher({} cameras)", self.site.stations.len())
    }
}
