//! The server that has the weights, and one request to it.

use std::fmt::Display;
use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, iter, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::{Agent, Body};

use super::proxy;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::files;
use crate::runtime::address::{Address, decoded};
use crate::runtime::model::dinov2::{FILE, FILE_LEN, REPOSITORY, REVISION};
use crate::runtime::model::hub;
use crate::runtime::tls;

const PIECE_BYTES: usize = 1 << 16;
const MAX_TOKEN_BYTES: u64 = 1 << 20;
/// A server that asks for a longer pause is not waited for. The hub counts requests in windows of five minutes.
const LONGEST_PAUSE: u64 = 360;

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_on(value: Option<String>) -> bool {
    value.is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

pub fn is_offline() -> bool {
    is_on(setting("HF_HUB_OFFLINE").or_else(|| setting("TRANSFORMERS_OFFLINE")))
}

fn token() -> Option<String> {
    let saved = || {
        let file = hub::variable("HF_TOKEN_PATH").or_else(|| Some(hub::home()?.join("token")))?;
        Some(String::from_utf8(files::read(&file, MAX_TOKEN_BYTES).ok()?).ok()?.trim().to_owned())
    };
    let token = setting("HF_TOKEN").or_else(|| setting("HUGGING_FACE_HUB_TOKEN")).or_else(saved);
    let fits_a_header = |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    token.filter(|token| fits_a_header(token) && !is_on(setting("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
}

/// Why a request did not bring the rest of the file.
pub struct Failure {
    pub cause: String,
    retry: Retry,
}

enum Retry {
    Never,
    /// The server refuses, and may be refusing only the token.
    WithoutToken,
    After(u64),
    /// The server is busy, and does not say for how long.
    BackOff,
}

impl Failure {
    pub fn passing(cause: impl Display) -> Failure {
        Failure { cause: cause.to_string(), retry: Retry::After(1) }
    }

    /// The pause before the next request. `backoff` is that for a server that names none.
    pub fn wait(&self, backoff: Duration) -> Option<Duration> {
        match self.retry {
            Retry::Never | Retry::WithoutToken => None,
            Retry::After(seconds) => Some(Duration::from_secs(seconds)),
            Retry::BackOff => Some(backoff),
        }
    }

    fn of_error(error: ureq::Error) -> Failure {
        match error {
            // A certificate that is refused comes as invalid data.
            ureq::Error::Io(cause) if cause.kind() != io::ErrorKind::InvalidData => Failure::passing(cause),
            ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed | ureq::Error::HostNotFound => {
                Failure::passing(error)
            }
            error => Failure { cause: error.to_string(), retry: Retry::Never },
        }
    }

    fn of_response(response: &Response<Body>) -> Failure {
        let retry_after = header(response, "retry-after").and_then(|seconds| seconds.trim().parse().ok());
        let quotas = response.headers().get_all("ratelimit").iter().filter_map(|value| value.to_str().ok());
        let pause = quotas.flat_map(|list| list.split(',')).filter_map(seconds_to_renewal).max().max(retry_after);
        let (advice, retry) = match (response.status().as_u16(), pause) {
            (401 | 403, _) => ("; check HF_TOKEN".into(), Retry::WithoutToken),
            (_, Some(seconds)) if seconds > LONGEST_PAUSE => {
                (format!(", and to try again in {seconds} s"), Retry::Never)
            }
            (408 | 429 | 500 | 502..=504, _) => (String::new(), pause.map_or(Retry::BackOff, Retry::After)),
            // The hub hides from a token what it may not see.
            (400 | 404, _) => (String::new(), Retry::WithoutToken),
            _ => (String::new(), Retry::Never),
        };
        Failure { cause: format!("the server says {}{advice}", response.status()), retry }
    }
}

/// The wait for a quota of a `RateLimit` header, if it is used up. `"resolvers";r=0;t=55` has no request remaining, and
/// is renewed in 55 seconds, rounded down.
fn seconds_to_renewal(quota: &str) -> Option<u64> {
    let parameter = |name: &str| {
        let (_, value) =
            quota.split(';').filter_map(|pair| pair.split_once('=')).find(|(key, _)| key.trim() == name)?;
        value.trim().parse::<u64>().ok()
    };
    (parameter("r")? == 0).then_some(parameter("t")?.saturating_add(1))
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Bytes of the file, and where in it they start.
type Piece = (u64, Vec<u8>);

#[derive(Clone)]
pub struct Server {
    /// It holds no password, so no message does.
    url: String,
    /// The `Authorization` header for the login in the endpoint's address, which wins, and for the hub's token.
    login: Option<String>,
    token: Option<String>,
    agent: Agent,
    /// The longest silence to put up with.
    pub patience: Duration,
}

impl Server {
    pub fn from_environment() -> Result<Server> {
        let endpoint = setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let Some(Address { scheme, login, host, rest }) = Address::parse(&endpoint) else {
            fail!(Download, "HF_ENDPOINT must start with https:// or http://")
        };
        let basic = |(user, password)| BASE64_STANDARD.encode(format!("{}:{}", decoded(user), decoded(password)));
        let config = Agent::config_builder()
            .tls_config(tls::by_the_systems_authorities())
            .proxy(proxy::from_environment(scheme, host)?);
        let config = config.http_status_as_error(false).redirect_auth_headers(RedirectAuthHeaders::SameHost);
        let seconds = setting("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Ok(Server {
            url: format!("{scheme}://{host}{}/{REPOSITORY}/resolve/{REVISION}/{FILE}", rest.trim_end_matches('/')),
            login: login.map(|login| format!("Basic {}", basic(login))),
            token: token().filter(|_| login.is_none()).map(|token| format!("Bearer {token}")),
            agent: config.user_agent(concat!("priqa/", env!("CARGO_PKG_VERSION"))).build().new_agent(),
            patience: Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(30).into()),
        })
    }

    /// Gives up the token if it may be the cause of `failure`, and tells whether it did. The file is public.
    pub fn drop_token_after(&mut self, failure: &Failure) -> bool {
        matches!(failure.retry, Retry::WithoutToken) && self.token.take().is_some()
    }

    pub fn failed(&self, cause: impl Display) -> Error {
        let error = Error::new(ErrorKind::Download, format_args!("cannot download {}: {cause}", self.url));
        error.advise("try again, or get that file another way and give its folder as `model`")
    }

    /// Asks for the file from `start` on. A server may send all of it instead. `deliver` tells whether to go on.
    fn request(&self, start: u64, deliver: impl Fn(Piece) -> bool) -> Result<(), Failure> {
        let range = (start > 0).then(|| ("range", format!("bytes={start}-")));
        let authorization = self.login.clone().or(self.token.clone());
        let headers = range.into_iter().chain(authorization.map(|value| ("authorization", value)));
        let request = headers.fold(self.agent.get(&self.url), |request, (name, value)| request.header(name, value));
        let response = request.call().map_err(Failure::of_error)?;
        let sent_from = || header(&response, "content-range")?.strip_prefix("bytes ")?.split('-').next()?.parse().ok();
        let mut at = match response.status().as_u16() {
            200 => 0,
            206 => sent_from().filter(|&at| at <= start).unwrap_or(start),
            _ => return Err(Failure::of_response(&response)),
        };
        // A page from a captive portal must not be taken for the start of the file.
        let offered = header(&response, "content-length").and_then(|len| len.parse::<u64>().ok());
        if let Some(len) = offered.filter(|&len| response.status() == 200 && len != FILE_LEN) {
            return Err(Failure {
                cause: format!("the server offers {len} bytes, not {FILE_LEN}"),
                retry: Retry::Never,
            });
        }
        let mut body = response.into_body().into_reader().take(FILE_LEN + 1 - at);
        loop {
            let mut bytes = vec![0; PIECE_BYTES];
            let len = body
                .read(&mut bytes)
                .map_err(|cause| Failure::passing(format_args!("the connection was cut: {cause}")))?;
            bytes.truncate(len);
            if len == 0 || !deliver((at, bytes)) {
                return Ok(());
            }
            at += len as u64;
        }
    }

    /// The pieces of one request, and then its failure if it has one. It runs on a thread of its own, because the
    /// client can limit a whole transfer's time but not a silence within it.
    pub fn pieces_from(&self, start: u64) -> impl Iterator<Item = Result<Piece, Failure>> {
        let ((sender, pieces), source) = (mpsc::sync_channel(16), self.clone());
        let started = thread::Builder::new().spawn(move || {
            let ending = source.request(start, |piece| sender.send(Ok(piece)).is_ok());
            // The receiver is gone only if it has given up.
            ending.map_err(|failure| sender.send(Err(failure))).ok();
        });
        let refused =
            started.err().map(|cause| Failure::passing(format_args!("the system refuses to start a thread: {cause}")));
        let mut pieces = Some(pieces);
        refused.map(Err).into_iter().chain(iter::from_fn(move || match pieces.as_ref()?.recv_timeout(self.patience) {
            Ok(piece) => Some(piece),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => {
                pieces = None;
                Some(Err(Failure::passing(format_args!("it stalled for {} s", self.patience.as_secs()))))
            }
        }))
    }
}
