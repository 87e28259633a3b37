//! The board in Prometheus's text format, at `/metrics`.

use prometheus::core::Collector;
use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, TextEncoder};
use tiny_http::{Header, Response, Server};

use super::board::{Board, CameraStatus};
use crate::monitor::alarm::Alarm;

const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

fn page(cameras: &[CameraStatus]) -> prometheus::Result<String> {
    let counter = |name, help| IntCounterVec::new(Opts::new(name, help), &["camera"]);
    let alarms = GaugeVec::new(Opts::new("priqa_alarm", "1 while the alarm is raised"), &["camera", "cause"])?;
    let scores = GaugeVec::new(Opts::new("priqa_score", "The last scored frame's score"), &["camera"])?;
    let hidden = GaugeVec::new(Opts::new("priqa_visibility_low", "1 in fog, glare or darkness"), &["camera"])?;
    let frames = counter("priqa_frames_total", "Frames looked at")?;
    let scored_frames = counter("priqa_scored_frames_total", "Frames that the network saw")?;
    let restarts = counter("priqa_source_restarts_total", "Times that the source ended")?;
    for camera in cameras {
        let name = camera.name.as_str();
        for cause in Alarm::ALL.map(Alarm::name) {
            alarms.with_label_values(&[name, cause]).set((camera.alarm.flatten() == Some(cause)).into());
        }
        if let Some(score) = camera.score {
            scores.with_label_values(&[name]).set(score);
            hidden.with_label_values(&[name]).set(camera.is_visibility_low.into());
        }
        frames.with_label_values(&[name]).inc_by(camera.frames);
        scored_frames.with_label_values(&[name]).inc_by(camera.scored_frames);
        restarts.with_label_values(&[name]).inc_by(camera.restarts);
    }
    let registry = Registry::new();
    let all: [Box<dyn Collector>; 6] = [
        Box::new(alarms),
        Box::new(scores),
        Box::new(hidden),
        Box::new(frames),
        Box::new(scored_frames),
        Box::new(restarts),
    ];
    all.into_iter().try_for_each(|metric| registry.register(metric))?;
    TextEncoder::new().encode_to_string(&registry.gather())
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
