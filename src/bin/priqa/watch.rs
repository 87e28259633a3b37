//! `priqa watch`

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use clap::Args;
use priqa::watch::{Config, Event, Request, Watcher};

use super::options::EngineOptions;
use super::outcome::Outcome;
use super::{console, signals};

#[derive(Args)]
#[command(after_help = r#"A config file, with paths relative to it:
  state = "state"
  mqtt = "mqtt://127.0.0.1:1883"     # optional, as is metrics = "127.0.0.1:9185"

  [[camera]]
  name = "door"
  source = "rtsp://camera.example/live""#)]
pub struct Arguments {
    #[arg(value_name = "CONFIG.toml")]
    config: PathBuf,
    /// Check the file and those that it names, and exit
    #[arg(long, group = "errand")]
    check: bool,
    /// Have the watcher take what this camera shows now as its only reference, and exit
    #[arg(long, value_name = "CAMERA", group = "errand")]
    accept: Option<String>,
    /// Have it take that as one more reference, and exit
    #[arg(long, value_name = "CAMERA", group = "errand")]
    add: Option<String>,
    /// Have it take back this camera's last --add or --accept, and exit
    #[arg(long, value_name = "CAMERA", group = "errand")]
    undo: Option<String>,
    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let ask = |camera: &str, request, effect: &str| {
        Watcher::ask(&Config::open(&arguments.config)?, camera, request)
            .map(|()| console::note(format_args!("{camera}: {effect}")))
    };
    if arguments.check {
        let config = Config::open(&arguments.config)?;
        console::note(format_args!("the config is sound, with {:?}", config.cameras().collect::<Vec<_>>()));
    } else if let Some(camera) = &arguments.accept {
        ask(camera, Request::Accept, "its next frame becomes its reference")?;
    } else if let Some(camera) = &arguments.add {
        ask(camera, Request::Add, "its next frame becomes one more reference")?;
    } else if let Some(camera) = &arguments.undo {
        ask(camera, Request::Undo, "its last --add or --accept is taken back with the next frame")?;
    } else {
        watch(&arguments.config, &arguments.engine)?;
    }
    Ok(Outcome::Success)
}

fn watch(config: &Path, options: &EngineOptions) -> Result<()> {
    let running = Arc::new(Mutex::new(None));
    let stop = |running: &Mutex<Option<Watcher>>| running.lock().map(|mut watcher| *watcher = None).unwrap_or_default();
    let shared = running.clone();
    signals::on_termination(Some(0), move || stop(&shared));

    let config = Config::open(config)?;
    let engine = options.build(&options.builder().threads(1).fast(true))?;
    let events = {
        // A signal waits for the children to have started, so that it ends them.
        let mut running = running.lock().expect("nothing panics under it");
        let (watcher, events) = Watcher::start(&config, &engine, options.threads())?;
        *running = Some(watcher);
        events
    };
    let printed = events.iter().try_for_each(|event| match event {
        // Evidence, MQTT and the commands do not need a reader of stdout.
        Event::Line(line) => console::unless_closed(console::print_json(&line)),
        Event::Warning(message) => {
            console::warn(message);
            Ok(())
        }
    });
    stop(&running);
    printed
}
