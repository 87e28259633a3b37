//! The MQTT topics, and the messages by which Home Assistant discovers them.

use serde_json::{Value, json};

use super::names;
use super::request::Request;
use crate::monitor::alarm::Alarm;

pub const NO_ALARM: &str = "none";

/// `online`, or `offline`.
pub fn availability(prefix: &str) -> String {
    format!("{prefix}/status")
}

pub struct Topics {
    pub alarm: String,
    pub evidence: String,
    /// In the order of [`Request::ALL`].
    pub buttons: [String; 4],
}

impl Topics {
    pub fn new(prefix: &str, camera: &str) -> Topics {
        let topic = |leaf: &str| format!("{prefix}/{}/{leaf}", names::in_topic(camera));
        Topics {
            alarm: topic("alarm"),
            evidence: topic("evidence"),
            buttons: Request::ALL.map(|request| topic(request.name())),
        }
    }
}

/// The topic and the payload of each entity of a camera.
pub fn discovery(prefix: &str, camera: &str) -> [(String, String); 7] {
    let Topics { alarm, evidence, buttons: [accept, add, undo, snooze] } = Topics::new(prefix, camera);
    let device = [prefix, camera].map(names::in_identifier).join("-");
    let causes: Vec<_> = [NO_ALARM].into_iter().chain(Alarm::ALL.map(Alarm::name)).collect();
    let is_raised = format!("{{{{ 'OFF' if value == '{NO_ALARM}' else 'ON' }}}}");
    // A component's further entities are written `component/key`.
    let entity = |entity: &str, name: &str, mut keys: Value| {
        let (component, key) = entity.split_at(entity.find('/').unwrap_or(entity.len()));
        keys["name"] = name.into();
        keys["unique_id"] = format!("{device}-{entity}").into();
        keys["availability_topic"] = availability(prefix).into();
        keys["device"] = json!({"identifiers": [device], "name": camera, "model": "priqa watch"});
        keys["origin"] = json!({"name": "priqa", "sw_version": env!("CARGO_PKG_VERSION")});
        (format!("homeassistant/{component}/{device}{key}/config"), keys.to_string())
    };
    [
        entity(
            "binary_sensor",
            "Problem",
            json!({"state_topic": alarm, "device_class": "problem", "value_template": is_raised}),
        ),
        entity("sensor", "Alarm", json!({"state_topic": alarm, "device_class": "enum", "options": causes})),
        entity("image", "Evidence", json!({"image_topic": evidence, "content_type": "image/jpeg"})),
        entity("button", "Accept the present scene", json!({"command_topic": accept, "entity_category": "config"})),
        entity("button/add", "This view is fine too", json!({"command_topic": add, "entity_category": "config"})),
        entity("button/undo", "Undo the last view", json!({"command_topic": undo, "entity_category": "config"})),
        entity("button/snooze", "Snooze for an hour", json!({"command_topic": snooze})),
    ]
}
