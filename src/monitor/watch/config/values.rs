//! The values of a config file that are checked as they are read, so that an error has its line.

use std::net::{SocketAddr, ToSocketAddrs};

use serde::Deserialize;

use crate::monitor::alarm::Alarm;
use crate::monitor::watch::names;
use crate::pixels::frame::{ColorRange, PixelFormat};
use crate::runtime::address::{Address, decoded};

/// Escaped, it still fits a file system's 255 bytes.
const MAX_NAME_BYTES: usize = 80;

macro_rules! checked {
    ($(#[$doc:meta])* $name:ident($inner:ty) from $written:ty, $expected:literal, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Deserialize)]
        #[serde(try_from = "Written<Self>")]
        pub struct $name(pub $inner);

        impl Checked for $name {
            type Written = $written;
        }

        impl TryFrom<Written<Self>> for $name {
            type Error = String;

            fn try_from(Written(written): Written<Self>) -> Result<Self, String> {
                let check: fn($written) -> Option<$inner> = $check;
                check(written).map($name).ok_or(format!(concat!("expected ", $expected)))
            }
        }
    };
}

pub trait Checked {
    type Written: serde::de::DeserializeOwned;
}

/// A value as the file has it.
#[derive(Deserialize)]
#[serde(transparent, bound = "")]
pub struct Written<T: Checked>(T::Written);

checked!(Name(String) from String, "a name of 1 to 80 bytes, without control characters", |name| {
    let is_text = !name.trim().is_empty() && !name.contains(char::is_control);
    Some(name).filter(|name| is_text && name.len() <= MAX_NAME_BYTES)
});
checked!(Share(f32) from f32, "a number from 0 to 1", |share| Some(share).filter(|share| (0.0..=1.0).contains(share)));
checked!(Seconds(std::time::Duration) from f64, "seconds, such as 3 or 0.5", |seconds| {
    (0.0..=1e9).contains(&seconds).then(|| std::time::Duration::from_secs_f64(seconds.abs()))
});
checked!(Rate(f64) from f64, "frames a second, from 0.001 to 1000", |rate| {
    Some(rate).filter(|rate| (0.001..=1000.0).contains(rate))
});
checked!(Megabytes(u64) from f64, "megabytes, from 0 to a billion", |size| {
    (0.0..=1e9).contains(&size).then_some((size * 1e6) as u64)
});
checked!(Size([u16; 2]) from String, "a width and a height, such as \"1280x720\"", |text| {
    let (width, height) = text.split_once(['x', 'X'])?;
    Some([width.trim().parse().ok()?, height.trim().parse().ok()?])
});
checked!(Format(PixelFormat) from String, "i420, nv12, yuyv, rgb24, bgr24, bgrx or gray", |name| {
    Some(match name.to_lowercase().as_str() {
        "i420" | "yuv420p" | "yuv420" => PixelFormat::I420,
        "nv12" => PixelFormat::Nv12,
        "yuyv" | "yuyv422" | "yuy2" => PixelFormat::Yuyv,
        "rgb24" | "rgb" => PixelFormat::Rgb,
        "bgr24" | "bgr" => PixelFormat::Bgr,
        "bgrx" | "bgr0" | "bgra" => PixelFormat::Bgrx,
        "gray" | "gray8" | "grey" => PixelFormat::Gray,
        _ => return None,
    })
});
checked!(Range(ColorRange) from String, "full or limited", |name| match name.to_lowercase().as_str() {
    "full" => Some(ColorRange::Full),
    "limited" => Some(ColorRange::Limited),
    _ => None,
});
checked!(Cause(Alarm) from String, "covered, blurred, moved, degraded or stalled", |name| Alarm::named(&name));
checked!(Listen(SocketAddr) from String, "an address and a port, such as \"127.0.0.1:9185\"", |text| {
    text.to_socket_addrs().ok()?.next()
});
checked!(BrokerAddress(Broker) from String, "mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX], or mqtts:// for TLS", |text| {
    Broker::parse(&text)
});

#[derive(Clone)]
pub struct Broker {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    pub login: Option<[String; 2]>,
    /// What every topic starts with.
    pub prefix: String,
}

impl Broker {
    fn parse(text: &str) -> Option<Broker> {
        let Address { scheme, login, host, rest } = Address::parse(text.trim())?;
        let (tls, usual_port) = match scheme.to_lowercase().as_str() {
            "mqtt" => (false, 1883),
            "mqtts" => (true, 8883),
            _ => return None,
        };
        let (host, port) = match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|&port| port > 0)?),
            None => (host, usual_port),
        };
        let prefix = Some(rest.trim_matches('/')).filter(|prefix| !prefix.is_empty()).unwrap_or("priqa");
        let is_plain = prefix.split('/').all(|level| names::in_topic(level) == level && !level.contains(['?', '$']));
        let login = login.map(|(user, password)| [user, password].map(decoded));
        (is_plain && !host.is_empty()).then(|| Broker { host: host.into(), port, tls, login, prefix: prefix.into() })
    }
}
