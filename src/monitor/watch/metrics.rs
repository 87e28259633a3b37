//! The board in the OpenMetrics text format, at `/metrics`.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tiny_http::{Header, Response, Server};

use super::board::{Board, CameraStatus};
use crate::monitor::alarm::Alarm;

const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

fn page(cameras: &[CameraStatus]) -> Result<String, std::fmt::Error> {
    let (alarms, scores) = (Labelled::<Gauge>::default(), Labelled::<Gauge<f64, AtomicU64>>::default());
    let [frames, scored_frames, restarts] = std::array::from_fn(|_| Labelled::<Counter>::default());
    for camera in cameras {
        let labels = vec![("camera", camera.name.clone())];
        for cause in Alarm::ALL.map(Alarm::name) {
            let labels = [&labels[..], &[("cause", cause.into())]].concat();
            alarms.get_or_create(&labels).set((camera.alarm.flatten() == Some(cause)).into());
        }
        if let Some(score) = camera.score {
            scores.get_or_create(&labels).set(score);
        }
        frames.get_or_create(&labels).inc_by(camera.frames);
        scored_frames.get_or_create(&labels).inc_by(camera.scored_frames);
        restarts.get_or_create(&labels).inc_by(camera.restarts);
    }
    let (mut registry, mut page) = (Registry::with_prefix("priqa"), String::new());
    registry.register("alarm", "1 while the alarm is raised", alarms);
    registry.register("score", "The last scored frame's score", scores);
    registry.register("frames", "Frames looked at", frames);
    registry.register("scored_frames", "Frames that the network saw", scored_frames);
    registry.register("source_restarts", "Times that the source ended", restarts);
    encode(&mut page, &registry).map(|()| page)
}

/// Answers until the server is unblocked.
pub fn serve(server: &Server, board: &Board) {
    let format = Header::from_bytes("Content-Type", FORMAT).expect("it is ASCII");
    for request in server.incoming_requests() {
        let response = match request.url().split('?').next() {
            Some("/metrics") => {
                Response::from_data(page(&board.entries()).unwrap_or_default()).with_header(format.clone())
            }
            _ => Response::from_string("the metrics are at /metrics\n").with_status_code(404),
        };
        request.respond(response).ok();
    }
}
