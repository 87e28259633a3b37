//! Mirrors the board to an MQTT broker. Each connection starts from the whole board, so nothing queues while the broker
//! is away.

use std::sync::Arc;
use std::time::Duration;

use rumqttc::{Client, ClientError, Event, LastWill, MqttOptions, Packet, QoS};

use super::board::{Board, CameraStatus};
use super::config::Config;
use super::config::values::Broker;
use super::pace::Stop;
use super::request::Request;
use super::topics::{self, NO_ALARM, Topics};
use crate::error::Result;

const KEEP_ALIVE: Duration = Duration::from_secs(15);
const MAX_PACKET_BYTES: usize = 32 << 20;
/// How often the board is read.
const POLL: Duration = Duration::from_millis(100);

pub struct Mqtt {
    options: MqttOptions,
    prefix: String,
    board: Board,
}

#[cfg(feature = "tls")]
fn tls(authorities: Option<&std::path::Path>) -> Result<rumqttc::Transport> {
    use crate::error::{Error, ErrorKind, OrKind};

    let found = match authorities {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let mut roots = rustls::RootCertStore::empty();
    if roots.add_parsable_certificates(found.certs).0 == 0 {
        let error = Error::new(ErrorKind::Input, "there is no certificate to trust the broker by");
        let error = if let Some(file) = authorities { error.in_file(file) } else { error };
        return Err(error.advise("name a PEM file as mqtt_ca"));
    }
    // ring lacks the post-quantum key exchange, and builds in seconds.
    #[allow(deprecated)]
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().or_kind(ErrorKind::Usage)?;
    Ok(rumqttc::Transport::tls_with_config(builder.with_root_certificates(roots).with_no_client_auth().into()))
}

impl Mqtt {
    pub fn new(config: &Config, broker: &Broker, board: Board) -> Result<Mqtt> {
        // A watcher that restarts takes over its own connection, so the old one's will cannot come late.
        let identity = format!("{}{:?}{:?}", broker.prefix, config.state, config);
        let id = format!("priqa-{:08x}", crc32fast::hash(identity.as_bytes()));
        let mut options = MqttOptions::new(id, &broker.host, broker.port);
        options.set_keep_alive(KEEP_ALIVE).set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
        options.set_last_will(LastWill::new(topics::availability(&broker.prefix), "offline", QoS::AtLeastOnce, true));
        if let Some([user, password]) = &broker.login {
            options.set_credentials(user, password);
        }
        #[cfg(feature = "tls")]
        if broker.tls {
            options.set_transport(tls(config.authorities.as_deref())?);
        }
        Ok(Mqtt { options, prefix: broker.prefix.clone(), board })
    }

    /// Stays connected until `stop`. `ask` gets the position of a camera, and which of its buttons was pressed.
    pub fn run(&self, stop: &Stop, ask: impl Fn(usize, Request), warn: impl Fn(String)) {
        let (host, port) = self.options.broker_address();
        let report = |cause: &str| warn(format!("the broker at {host}:{port}: {cause}; trying again"));
        stop.keep_trying(|| self.connect(stop, &ask), report);
    }

    /// Lasts as long as one connection, and returns why it ended.
    fn connect(&self, stop: &Stop, ask: &impl Fn(usize, Request)) -> String {
        let (client, mut connection) = Client::new(self.options.clone(), 16);
        let buttons: Vec<_> =
            self.board.entries().iter().flat_map(|camera| Topics::new(&self.prefix, &camera.name).buttons).collect();
        let ended = Stop::default();
        std::thread::scope(|scope| {
            scope.spawn(|| self.publish(&client, &buttons, stop, &ended));
            let cause = connection.iter().find_map(|event| match event {
                // A retained press would accept whatever the camera shows at each start.
                Ok(Event::Incoming(Packet::Publish(press))) if !press.retain && !press.payload.is_empty() => {
                    if let Some(button) = buttons.iter().position(|topic| *topic == press.topic) {
                        ask(button / Request::ALL.len(), Request::ALL[button % Request::ALL.len()]);
                    }
                    None
                }
                Ok(_) => None,
                Err(error) => Some(error.to_string()),
            });
            drop(connection);
            ended.set();
            cause.unwrap_or_default()
        })
    }

    fn publish(&self, client: &Client, buttons: &[String], stop: &Stop, ended: &Stop) -> Result<(), Box<ClientError>> {
        let retain =
            |topic: String, payload: &[u8]| client.publish(topic, QoS::AtLeastOnce, true, payload).map_err(Box::new);
        let mut sent = vec![CameraStatus::default(); self.board.entries().len()];
        for button in buttons {
            client.subscribe(button, QoS::AtMostOnce)?;
        }
        for camera in self.board.entries() {
            for (topic, payload) in topics::discovery(&self.prefix, &camera.name) {
                retain(topic, payload.as_bytes())?;
            }
        }
        retain(topics::availability(&self.prefix), b"online")?;
        while !stop.is_set() {
            for (camera, sent) in self.board.entries().into_iter().zip(&mut sent) {
                let topics = || Topics::new(&self.prefix, &camera.name);
                let is_new =
                    |picture: &&Arc<[u8]>| sent.picture.as_ref().is_none_or(|sent| !Arc::ptr_eq(sent, picture));
                if let Some(alarm) = camera.alarm.filter(|_| camera.alarm != sent.alarm) {
                    retain(topics().alarm, alarm.unwrap_or(NO_ALARM).as_bytes())?;
                }
                if let Some(picture) = camera.picture.as_ref().filter(is_new) {
                    retain(topics().evidence, picture)?;
                }
                *sent = camera;
            }
            if !ended.sleep(POLL) {
                return Ok(());
            }
        }
        retain(topics::availability(&self.prefix), b"offline")?;
        Ok(client.disconnect()?)
    }
}
