//! Puts what was found about a frame into its row.

use super::frames::CaptureFrame;
use super::judging::Judged;
use super::keeping::{Decision, Fate};
use crate::batch::row::{Fault, Row, RowStatus, ScoredBox, rounded};
use crate::batch::spelling::spelled;
use crate::batch::task::Task;
use crate::error::Error;
use crate::stages::capture::subject::CELL_SIDE;
use crate::stages::regions::fill::bounds;

/// A gain of 2 in light is one of about `2^(1 / 2.2)` in the stored values.
const STOPS_PER_LOG_GAIN: f32 = 2.2 / std::f32::consts::LN_2;

fn named(task: &Task) -> Row {
    Row {
        query: spelled(&task.query),
        frame: task.frame.as_ref().map(|frame| frame.number),
        index: task.index,
        ..Row::default()
    }
}

pub fn failure(task: &Task, error: &Error) -> Row {
    Row { error: Some(error.to_string()), faults: Some(vec![]), keep: Some(false), ..named(task) }
}

fn in_words(fault: Fault, judged: &Judged) -> String {
    let stops = STOPS_PER_LOG_GAIN * judged.light.gain;
    match fault {
        Fault::Blurred => format!("it has {:.0}% of the detail of a like photo", 100.0 * judged.sharpness),
        Fault::Exposure if judged.light.gain.abs() < 2.0 * judged.light.tint => "it is of another colour".into(),
        Fault::Exposure => format!("it is {:.1} stops {}", stops.abs(), if stops > 0.0 { "lighter" } else { "darker" }),
        Fault::Intruder => {
            let cells: usize = judged.verdict.intruders.iter().map(Vec::len).sum();
            format!("{:.0}% of it is in no other photo", 100.0 * cells as f32 / CELL_SIDE.pow(2) as f32)
        }
        Fault::WrongPose => format!("it lies {:.1} pixels from its camera's view", judged.pose_error.unwrap_or(0.0)),
        Fault::Duplicate => "it adds nothing to a kept photo".into(),
        Fault::Isolated => "it shares too little with any other photo to be judged".into(),
    }
}

pub fn row(tasks: &[Task], index: usize, frame: &CaptureFrame, judged: &Judged, decision: Decision) -> Row {
    let verdict = &judged.verdict;
    let holds = [
        verdict.is_blurred,
        verdict.is_misexposed,
        !verdict.intruders.is_empty(),
        verdict.is_pose_wrong,
        decision.original.is_some(),
        judged.exposers.is_none(),
    ];
    let faults = Vec::from_iter(Fault::ALL.into_iter().zip(holds).filter(|(_, holds)| *holds).map(|(fault, _)| fault));
    let fate = match decision.fate {
        Fate::Needed => Some("but no other kept photo shows this part of the scene, so shoot it again".into()),
        Fate::Spare if faults.is_empty() => Some("fewer frames were asked for".into()),
        _ => None,
    };
    let reason = Vec::from_iter(faults.iter().map(|&fault| in_words(fault, judged)).chain(fate)).join("; ");
    let exposer = judged.exposers.map(|[closest, sharpest]| if verdict.is_blurred { sharpest } else { closest });
    let region = |cells: &Vec<usize>| {
        let edges = bounds(cells, CELL_SIDE);
        let [x, y, right, bottom] = [0, 1, 2, 3].map(|at| edges[at] * frame.size[at % 2] / CELL_SIDE);
        ScoredBox { x, y, width: right - x, height: bottom - y, score: 0.0, fidelity: None }
    };
    Row {
        status: RowStatus::Ok,
        reference: decision
            .original
            .filter(|_| verdict.is_sound())
            .or(exposer)
            .map(|other| spelled(&tasks[other].query)),
        size: Some(frame.size),
        sharpness: judged.exposers.map(|_| rounded(judged.sharpness, 3)),
        regions: verdict.intruders.iter().map(region).collect(),
        pose_error: judged.pose_error.map(|error| rounded(error, 2)),
        wrong_pose: judged.pose_error.map(|_| verdict.is_pose_wrong),
        faults: Some(faults),
        keep: Some(decision.is_kept()),
        reason: Some(reason).filter(|reason| !reason.is_empty()),
        ..named(&tasks[index])
    }
}
