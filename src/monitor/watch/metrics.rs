//! The board in Prometheus's text format, at `/metrics`.

use std::fmt::Write;

use tiny_http::{Header, Response, Server};

use super::board::{Board, Entry};
use super::names;
use crate::monitor::alarm::Alarm;

type Measure = fn(&Entry) -> Option<f64>;

/// The name, the type, the help and the value.
const MEASURES: [(&str, &str, &str, Measure); 4] = [
    ("priqa_score", "gauge", "The last scored frame's score.", |camera| camera.score),
    ("priqa_frames_total", "counter", "Frames looked at.", |camera| Some(camera.frames as f64)),
    ("priqa_scored_frames_total", "counter", "Frames that the network saw.", |camera| {
        Some(camera.scored_frames as f64)
    }),
    ("priqa_source_restarts_total", "counter", "Times that the source ended.", |camera| Some(camera.restarts as f64)),
];

fn page(cameras: &[Entry]) -> Result<String, std::fmt::Error> {
    let mut page = String::from("# HELP priqa_alarm 1 while the alarm is raised.\n# TYPE priqa_alarm gauge\n");
    for camera in cameras {
        for cause in Alarm::ALL.map(Alarm::name) {
            let (label, raised) = (names::in_label(&camera.name), u8::from(camera.alarm.flatten() == Some(cause)));
            writeln!(page, "priqa_alarm{{camera=\"{label}\",cause=\"{cause}\"}} {raised}")?;
        }
    }
    for (name, kind, help, measure) in MEASURES {
        writeln!(page, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        for (camera, value) in cameras.iter().filter_map(|camera| Some((camera, measure(camera)?))) {
            writeln!(page, "{name}{{camera=\"{}\"}} {value}", names::in_label(&camera.name))?;
        }
    }
    Ok(page)
}

/// Answers until the server is unblocked.
pub fn serve(server: &Server, board: &Board) {
    let format = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8").expect("it is ASCII");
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
