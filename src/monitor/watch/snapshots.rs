//! Asks an HTTP address for a picture, with basic or digest authentication. ffmpeg would need a process for each.

use std::io::Cursor;
use std::time::Duration;

use http_auth::{PasswordClient, PasswordParams};
use image::{ImageReader, RgbImage};
use ureq::http::{Response, StatusCode, Uri};
use ureq::{Agent, Body};

use super::ffmpeg::{MAX_WIDTH, Timing};
use crate::error::{ErrorKind, OrKind, Result, catch_panic, fail};
use crate::runtime::address::{Address, decoded};

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_BYTES: u64 = 64 << 20;
/// What servers call a file of which they know nothing.
const UNKNOWN_TYPES: [&str; 3] = ["", "application/octet-stream", "binary/octet-stream"];

pub enum Answer {
    Picture(RgbImage),
    /// Something for ffmpeg.
    Stream(Timing),
}

pub struct Snapshots {
    agent: Agent,
    address: Uri,
    login: Option<[String; 2]>,
    /// It answers the server's last challenge.
    client: Option<PasswordClient>,
}

fn decode(bytes: &[u8]) -> Result<RgbImage> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().or_kind(ErrorKind::Input)?;
    let picture = catch_panic(|| reader.decode()).or_kind(ErrorKind::Input)?.or_kind(ErrorKind::Input)?;
    Ok(if picture.width() > MAX_WIDTH { picture.thumbnail(MAX_WIDTH, u32::MAX) } else { picture }.into_rgb8())
}

impl Snapshots {
    /// There are none unless `source` is an address that this build can ask.
    pub fn at(source: &str) -> Option<Snapshots> {
        let Address { scheme, login, host, rest } = Address::parse(source)?;
        let scheme =
            Some(scheme.to_lowercase()).filter(|own| own == "http" || (own == "https" && cfg!(feature = "tls")))?;
        // A proxy would see the password, and seldom reaches a camera.
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
        #[cfg(feature = "tls")]
        let config = config.tls_config(crate::runtime::tls::by_the_systems_authorities());
        let address = format!("{scheme}://{host}{}", rest.replace(' ', "%20")).parse().ok()?;
        let login = login.map(|(user, password)| [user, password].map(decoded));
        Some(Snapshots { agent: config.build().new_agent(), address, login, client: None })
    }

    fn request(&mut self) -> Result<Response<Body>> {
        let mut request = self.agent.get(&self.address).header("Cache-Control", "no-cache");
        if let (Some([username, password]), Some(client)) = (&self.login, &mut self.client) {
            let uri = self.address.path_and_query().map_or("/", |own| own.as_str());
            let proof = client.respond(&PasswordParams { username, password, uri, method: "GET", body: Some(&[]) });
            request = request.header("Authorization", proof.or_kind(ErrorKind::Input)?);
        }
        request.call().or_kind(ErrorKind::Download)
    }

    /// The error is of the kind `Download` if no server answered.
    pub fn ask(&mut self) -> Result<Answer> {
        let mut response = self.request()?;
        if response.status() == StatusCode::UNAUTHORIZED && self.login.is_some() {
            let challenges = response.headers().get_all("WWW-Authenticate").iter().filter_map(|own| own.to_str().ok());
            let client = challenges.fold(PasswordClient::builder(), |builder, own| builder.challenges(own)).build();
            self.client = Some(client.or_kind(ErrorKind::Input)?);
            response = self.request()?;
        }
        if !response.status().is_success() {
            fail!(Input, "the server answers {}", response.status());
        }
        let kind = response.body().mime_type().unwrap_or_default().to_lowercase();
        if kind.starts_with("multipart/") || (kind.starts_with("video/") && kind.contains("jp")) {
            return Ok(Answer::Stream(Timing::Untimed));
        }
        let is_short = response.body().content_length().is_some_and(|length| length <= MAX_BYTES);
        let is_picture = kind.starts_with("image/");
        if is_picture || (is_short && UNKNOWN_TYPES.contains(&kind.as_str())) {
            let bytes =
                response.body_mut().with_config().limit(MAX_BYTES).read_to_vec().or_kind(ErrorKind::Download)?;
            if is_picture || image::guess_format(&bytes).is_ok() {
                return decode(&bytes).map(Answer::Picture);
            }
        }
        Ok(Answer::Stream(Timing::Recorded))
    }
}
