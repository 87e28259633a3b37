//! The file that says which cameras to watch, and whom to tell.

pub(super) mod values;

use std::collections::HashSet;
use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use toml::Spanned;

use self::values::{Broker, BrokerAddress, Cause, Format, Listen, Megabytes, Name, Rate, Seconds, Share, Size};
use super::camera::CameraSettings;
use super::secrets::Secrets;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files;
use crate::io::Image;
use crate::monitor::Monitor;
use crate::pixels::frame::{ColorRange, FrameLayout};
use crate::pixels::ignore::IgnoreMask;
use crate::runtime::address::Address;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;
const DEFAULT_RATE: f64 = 2.0;
const DEFAULT_EVIDENCE_BYTES: u64 = 200_000_000;

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileKeys {
    #[serde(rename = "version")]
    _version: Option<u32>,
    state: Option<PathBuf>,
    metrics: Option<Listen>,
    mqtt: Option<Spanned<BrokerAddress>>,
    mqtt_ca: Option<Spanned<PathBuf>>,
    /// The broker's.
    password_file: Option<Spanned<PathBuf>>,
    evidence_mb: Option<Megabytes>,
    on_alarm: Option<String>,
    on_clear: Option<String>,
    #[serde(default)]
    camera: Vec<CameraKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CameraKeys {
    name: Spanned<Name>,
    source: Option<String>,
    password_file: Option<Spanned<PathBuf>>,
    command: Option<Vec<String>>,
    #[serde(default)]
    references: Vec<Spanned<PathBuf>>,
    ignore: Option<Spanned<PathBuf>>,
    fps: Option<Rate>,
    lazy: Option<bool>,
    learn: Option<bool>,
    alarm_after: Option<Seconds>,
    clear_after: Option<Seconds>,
    #[serde(default)]
    mute: Vec<Cause>,
    max_shift: Option<Share>,
    min_score: Option<Share>,
    on_alarm: Option<String>,
    on_clear: Option<String>,
    pixel_format: Option<Spanned<Format>>,
    frame_size: Option<Size>,
    stride: Option<usize>,
    range: Option<values::Range>,
}

/// Where a camera's frames come from.
#[derive(Clone)]
pub(super) enum CameraInput {
    /// Whatever ffmpeg opens.
    Source(String),
    /// A program that writes Y4M, or raw frames of this layout.
    Command(Vec<String>, Option<FrameLayout>),
}

#[derive(Clone)]
pub(super) struct CameraConfig {
    pub name: String,
    pub input: CameraInput,
    pub range: Option<ColorRange>,
    /// The time from one frame that is looked at to the next.
    pub interval: Duration,
    pub settings: CameraSettings,
}

/// A config file of `priqa watch`, which the manual describes.
#[derive(Clone)]
pub struct Config {
    /// What relative paths start from.
    pub(super) folder: PathBuf,
    pub(super) state: PathBuf,
    pub(super) metrics: Option<SocketAddr>,
    pub(super) broker: Option<Broker>,
    #[cfg_attr(not(feature = "tls"), expect(dead_code))]
    pub(super) authorities: Option<PathBuf>,
    pub(super) evidence_bytes: u64,
    pub(super) cameras: Vec<CameraConfig>,
}

/// The file that is being read.
struct Text<'a> {
    path: &'a Path,
    folder: PathBuf,
    text: &'a str,
}

impl Text<'_> {
    /// The line itself is not shown, since it may hold a password.
    fn fault(&self, span: Range<usize>, cause: impl Display) -> Error {
        let before = self.text.get(..span.start).unwrap_or_default();
        let number = before.matches('\n').count() + 1;
        let key = self.text.lines().nth(number - 1).and_then(|line| line.split_once('=')).map(|(key, _)| key.trim());
        let key =
            key.filter(|key| key.chars().all(|character| character.is_alphanumeric() || "_-".contains(character)));
        let place = key.map_or(String::new(), |key| format!(", {key}"));
        Error::at(ErrorKind::Usage, self.path, format_args!("line {number}{place}: {cause}"))
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            // serde quotes a string that it did not expect.
            let message = error.message();
            let quoted = message.split_once("string \"").zip(message.rsplit_once("\", expected"));
            let message = quoted.map_or(message.into(), |((start, _), (_, end))| format!("{start}text, expected{end}"));
            self.fault(error.span().unwrap_or_default(), Secrets::default().hidden_in(&message))
        })
    }

    /// Reads a file that a key names.
    fn read<T>(&self, file: &Spanned<PathBuf>, read: impl FnOnce(PathBuf) -> Result<T>) -> Result<T> {
        read(self.folder.join(file.get_ref())).map_err(|error| self.fault(file.span(), error))
    }

    /// The user of an address, with the password in `file`.
    fn login(&self, user: Option<&str>, file: &Spanned<PathBuf>) -> Result<[String; 2]> {
        let Some(user) = user else {
            return Err(self.fault(file.span(), "it needs an address with a user, as in ://USER@HOST"));
        };
        let bytes = self.read(file, |path| files::read(&path, MAX_BYTES).or_kind_at(ErrorKind::Input, &path))?;
        match encoding_rs::UTF_8.decode(&bytes).0.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>()[..] {
            [password] => Ok([user.into(), password.into()]),
            _ => Err(self.fault(file.span(), "the file must hold one line, the password")),
        }
    }

    fn source(&self, source: &str, password_file: Option<&Spanned<PathBuf>>) -> Result<String> {
        let address = Address::parse(source);
        let user = address.as_ref().and_then(|address| Some(address.login?.0));
        match (password_file.map(|file| self.login(user, file)).transpose()?, address) {
            (Some([user, password]), Some(Address { scheme, host, rest, .. })) => {
                Ok(format!("{scheme}://{user}:{}@{host}{rest}", utf8_percent_encode(&password, NON_ALPHANUMERIC)))
            }
            _ => Ok(source.into()),
        }
    }

    fn broker(&self, keys: &FileKeys) -> Result<Option<Broker>> {
        let mut broker = keys.mqtt.as_ref().map(|address| address.get_ref().0.clone());
        let user = broker.as_ref().and_then(|broker| Some(broker.login.as_ref()?[0].as_str()));
        let login = keys.password_file.as_ref().map(|file| self.login(user, file)).transpose()?;
        if let (Some(broker), Some(_)) = (&mut broker, &login) {
            broker.login = login;
        }
        Ok(broker)
    }

    fn input(&self, keys: &CameraKeys) -> Result<CameraInput> {
        let raw = match (&keys.pixel_format, &keys.frame_size) {
            (None, None) if keys.stride.is_none() => None,
            (Some(format), Some(Size([width, height]))) if keys.command.is_some() => {
                let layout = FrameLayout::new((*width).into(), (*height).into(), format.get_ref().0);
                let layout = keys.stride.map_or(layout, |stride| layout.stride(stride));
                Some(layout.frame_len().map(|_| layout).map_err(|error| self.fault(format.span(), error))?)
            }
            _ => return Err(self.fault(keys.name.span(), "raw frames need a command, a pixel_format and a frame_size")),
        };
        match (&keys.source, &keys.command) {
            (Some(source), None) if source.trim().contains(char::is_control) => {
                Err(self.fault(keys.name.span(), "this camera's source holds a control character"))
            }
            (Some(source), None) if !source.trim().is_empty() => {
                self.source(source.trim(), keys.password_file.as_ref()).map(CameraInput::Source)
            }
            (None, Some(_)) if keys.password_file.is_some() => {
                Err(self.fault(keys.name.span(), "a password_file needs a source"))
            }
            (None, Some(command)) if !command.is_empty() => Ok(CameraInput::Command(command.clone(), raw)),
            _ => Err(self.fault(keys.name.span(), "this camera needs either a source or a command")),
        }
    }

    fn camera(&self, keys: &CameraKeys, file: &FileKeys) -> Result<CameraConfig> {
        let monitor = Monitor::new().lazy(keys.lazy.unwrap_or(true)).learn(keys.learn.unwrap_or(true)).with_limits(
            [&keys.alarm_after, &keys.clear_after].map(|span| span.as_ref().map(|own| own.0)),
            keys.max_shift.as_ref().map(|share| share.0),
            keys.min_score.as_ref().map(|score| score.0),
        );
        let monitor = keys.mute.iter().map(|cause| cause.0).fold(monitor, Monitor::mute);
        let references = keys.references.iter().map(|file| self.read(file, |path| Image::open(&path).map(|_| path)));
        let ignore =
            keys.ignore.as_ref().map(|file| self.read(file, |path| IgnoreMask::new(Image::open(path)?.frame())));
        Ok(CameraConfig {
            name: keys.name.get_ref().0.clone(),
            input: self.input(keys)?,
            range: keys.range.as_ref().map(|range| range.0),
            interval: Duration::from_secs_f64(1.0 / keys.fps.as_ref().map_or(DEFAULT_RATE, |rate| rate.0)),
            settings: CameraSettings {
                name: Some(keys.name.get_ref().0.clone()),
                references: references.collect::<Result<_>>()?,
                ignore: ignore.transpose()?,
                monitor,
                on_alarm: keys.on_alarm.clone().or(file.on_alarm.clone()),
                on_clear: keys.on_clear.clone().or(file.on_clear.clone()),
                ..CameraSettings::default()
            },
        })
    }

    fn config(self) -> Result<Config> {
        if let Some(version) = self.parse::<Versioned>()?.version.filter(|version| *version.get_ref() != VERSION) {
            return Err(
                self.fault(version.span(), format_args!("it is {}, and this priqa reads {VERSION}", version.get_ref()))
            );
        }
        let (keys, mut names) = (self.parse::<FileKeys>()?, HashSet::new());
        // Some file systems ignore case.
        if let Some(camera) = keys.camera.iter().find(|camera| !names.insert(camera.name.get_ref().0.to_lowercase())) {
            return Err(self.fault(camera.name.span(), "another camera has this name"));
        }
        if keys.camera.is_empty() {
            return Err(Error::at(ErrorKind::Usage, self.path, "it has no [[camera]]"));
        }
        let tls = keys.mqtt.as_ref().filter(|address| address.get_ref().0.tls);
        match (tls, &keys.mqtt_ca) {
            (Some(address), _) if cfg!(not(feature = "tls")) => {
                return Err(self.fault(address.span(), "this priqa was built without the feature tls"));
            }
            (None, Some(file)) => return Err(self.fault(file.span(), "it needs an mqtt address with mqtts://")),
            _ => {}
        }
        let readable = |path: PathBuf| files::open(&path).or_kind_at(ErrorKind::Input, &path).map(|_| path);
        Ok(Config {
            cameras: keys.camera.iter().map(|camera| self.camera(camera, &keys)).collect::<Result<_>>()?,
            authorities: keys.mqtt_ca.as_ref().map(|file| self.read(file, readable)).transpose()?,
            broker: self.broker(&keys)?,
            state: self.folder.join(keys.state.unwrap_or("state".into())),
            metrics: keys.metrics.map(|address| address.0),
            evidence_bytes: keys.evidence_mb.map_or(DEFAULT_EVIDENCE_BYTES, |size| size.0),
            folder: self.folder,
        })
    }
}

impl Config {
    /// Reads the file, and checks it and the images that it names. A bad key or value is an error of the kind
    /// [`Usage`](ErrorKind::Usage), with its line.
    pub fn open(path: impl AsRef<Path>) -> Result<Config> {
        let path = path.as_ref();
        let bytes = files::read(path, MAX_BYTES).or_kind_at(ErrorKind::Input, path)?;
        let folder = std::path::absolute(files::folder_of(path)).or_kind_at(ErrorKind::Input, path)?;
        Text { path, folder, text: &encoding_rs::UTF_8.decode(&bytes).0 }.config()
    }

    /// The names of the cameras.
    pub fn cameras(&self) -> impl Iterator<Item = &str> {
        self.cameras.iter().map(|camera| camera.name.as_str())
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Config({:?})", self.cameras().collect::<Vec<_>>())
    }
}
