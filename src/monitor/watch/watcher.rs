//! The threads of the service. Each source's thread fills its camera's inbox and queues the camera, and workers take
//! cameras from that one queue. A clock queues those that have gone silent.

use std::fs::File;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::board::Board;
use super::camera::{Camera, Outlets};
use super::children::{ChildSlot, locked};
use super::config::Config;
use super::evidence::Archive;
use super::hooks::{Hooks, Warn};
use super::line::Line;
use super::metrics;
use super::mqtt::Mqtt;
use super::pace::Stop;
use super::source::Source;
use super::state::{self, CameraState};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::runtime::network::threads;

const TICK: Duration = Duration::from_millis(100);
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
    stop_hooks: Vec<Box<dyn Fn() + Send + Sync>>,
    server: Option<Arc<tiny_http::Server>>,
    _claim: File,
}

/// What the threads share.
struct Site {
    cameras: Vec<(Mutex<Camera>, ChildSlot)>,
    ready: Sender<usize>,
    queue: Mutex<Receiver<usize>>,
    outlets: Outlets,
    stop: Stop,
}

impl Site {
    /// Changes a camera, and has a worker come to it.
    fn wake(&self, index: usize, change: impl FnOnce(&mut Camera)) {
        let mut camera = locked(&self.cameras[index].0);
        change(&mut camera);
        if !std::mem::replace(&mut camera.inbox.is_queued, true) {
            self.ready.send(index).ok();
        }
    }

    fn read(&self, index: usize, source: &Source, warn: &Warn) {
        let attempt = || {
            locked(&self.cameras[index].0).started = Instant::now();
            let cause = source.run(&mut |bytes, arrival| self.wake(index, |camera| camera.inbox.put(bytes, arrival)));
            self.wake(index, |camera| camera.inbox.is_stalled = true);
            self.outlets.board.update(index, |entry| entry.restarts += 1);
            cause
        };
        self.stop.keep_trying(attempt, |cause| warn(format!("{cause}; trying again")));
    }

    fn work(&self, engine: &Engine) {
        let mut scorer = engine.scorer();
        loop {
            let next = locked(&self.queue).recv_timeout(10 * TICK);
            let camera = next.ok().map(|index| locked(&self.cameras[index].0));
            if !self.stop.sleep(Duration::ZERO) {
                return;
            }
            if let Some(mut camera) = camera {
                camera.inbox.is_queued = false;
                camera.work(&mut scorer, &self.outlets);
            }
        }
    }

    fn keep_time(&self) {
        while self.stop.sleep(TICK) {
            for (index, (camera, source)) in self.cameras.iter().enumerate() {
                // A camera that a worker holds has just had a frame.
                let Ok(camera) = camera.try_lock() else { continue };
                let ([is_silent, hangs], is_known) = (camera.silence(), camera.inbox.is_stalled);
                if hangs {
                    source.kill();
                }
                drop(camera);
                if is_silent && !is_known {
                    self.wake(index, |camera| camera.inbox.is_stalled = camera.silence()[0]);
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
        let warners: Vec<Warn> = config.cameras().map(|name| warner(format!("{name}: "))).collect();
        let states: Vec<_> = config.cameras().map(|name| CameraState::new(&config.state, name)).collect();

        let (mut scorer, mut cameras, mut stop_hooks) = (engine.scorer(), vec![], vec![]);
        for (index, (camera, warn)) in config.cameras.iter().zip(&warners).enumerate() {
            let hooks = Hooks::new(camera.on_alarm.clone(), camera.on_clear.clone(), warn.clone())
                .or_kind(ErrorKind::Output)?;
            stop_hooks.push(Box::new(hooks.stopper()) as Box<_>);
            let camera = Camera::open(index, camera.clone(), states[index].clone(), hooks, warn.clone(), &mut scorer)?;
            cameras.push((Mutex::new(camera), ChildSlot::default()));
        }
        let (warn, (ready, queue)) = (warner(String::new()), channel());
        let outlets = Outlets {
            board,
            archive: Arc::new(Mutex::new(Archive::new(
                config.evidence_bytes,
                states.iter().map(CameraState::evidence),
            ))),
            print: Arc::new(move |line| drop(tell.try_send(Event::Line(line.into())))),
            start: Instant::now(),
        };
        let site = Arc::new(Site { cameras, ready, queue: Mutex::new(queue), outlets, stop: Stop::default() });

        let watcher = Watcher { site, stop_hooks, server: server.clone(), _claim: claim };
        for (index, (camera, warn)) in config.cameras.iter().zip(warners).enumerate() {
            let child = watcher.site.cameras[index].1.clone();
            let source = Source { camera: camera.clone(), folder: config.folder.clone(), child };
            watcher.spawn("source", move |site| site.read(index, &source, &warn))?;
        }
        for engine in vec![engine.clone(); workers.clamp(1, config.cameras.len())] {
            watcher.spawn("worker", move |site| site.work(&engine))?;
        }
        watcher.spawn("clock", Site::keep_time)?;
        if let Some(server) = server {
            watcher.spawn("metrics", move |site| metrics::serve(&server, &site.outlets.board))?;
        }
        if let Some(mqtt) = mqtt {
            watcher.spawn("mqtt", move |site| {
                mqtt.run(&site.stop, |index| site.wake(index, |camera| camera.inbox.accepts = true), &*warn);
            })?;
        }
        Ok((watcher, events))
    }

    fn spawn(&self, name: &str, work: impl FnOnce(&Site) + Send + 'static) -> Result<()> {
        let site = self.site.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || work(&site)).map(drop).map_err(threads::refused)
    }

    /// Has the watcher of `config` take the next frame of `camera` as its only reference, and forget what it learnt.
    /// That watcher may be another process, or start later.
    pub fn accept(config: &Config, camera: &str) -> Result<()> {
        let Some(name) = config.cameras().find(|name| name.to_lowercase() == camera.to_lowercase()) else {
            fail!(Usage, "there is no camera {camera:?}; there are {:?}", config.cameras().collect::<Vec<_>>())
        };
        CameraState::new(&config.state, name).ask_to_accept()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.site.stop.set();
        self.stop_hooks.iter().for_each(|stop| stop());
        self.site.cameras.iter().for_each(|(_, source)| source.close());
        self.server.iter().for_each(|server| server.unblock());
        self.site.cameras.iter().for_each(|(camera, _)| locked(camera).save(true));
    }
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Watcher({} cameras)", self.site.cameras.len())
    }
}
