//! Judges each frame by its witnesses, and again once the bad ones are out.

use super::frames::{Frames, cpu};
use super::witnesses;
use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::pool;
use crate::error::Result;
use crate::stages::capture::cues::{Cues, Light};
use crate::stages::capture::subject::{CELL_SIDE, Comparison, Subject};
use crate::stages::capture::verdict::{Judge, Verdict};

const ROUNDS: usize = 3;
/// Frames whose features are this near are tested for being copies, wherever they are in the capture.
const MAYBE_COPY: f32 = 0.03;
/// A frame that has moved less than this from the one before it is part of a video's run, and no stray copy.
const NEXT_DOOR: f32 = 0.004;

/// A set of a frame's cells.
pub type Cells = [u64; CELL_SIDE * CELL_SIDE / 64];

#[derive(Clone, Default)]
pub struct Judged {
    pub verdict: Verdict,
    pub light: Light,
    /// In its pixels.
    pub pose_error: Option<f32>,
    /// Its detail over that of the sharpest witness.
    pub sharpness: f32,
    /// The witness that matches most of it, and the one against which it is softest. `None` if it is isolated.
    pub exposers: Option<[usize; 2]>,
    /// The cells that each witness of any round shows.
    pub shown: Vec<(usize, Cells)>,
    /// How far it lies from the frame before it, as a share of its size, if they match.
    pub step: Option<f32>,
    /// The same for the likest earlier frame, with its position.
    pub twin: Option<(usize, f32)>,
    /// The frames that it was last compared with.
    pub asked: Vec<usize>,
}

/// What those of the `asked` frames say that turn out to be witnesses, and their positions.
fn compare(frames: &Frames, subject: &Subject, asked: &[usize]) -> Result<(Vec<Comparison>, Vec<usize>)> {
    let compare = |&other: &usize| {
        Ok(subject.compare(&frames.sample(other)?, frames.get(other).camera()).map(|own| (own, other)))
    };
    Ok(asked.iter().map(compare).collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip())
}

fn cues(frames: &Frames, index: usize, subject: &Subject, all: &[Comparison]) -> Option<(Cues, Light)> {
    let frame = frames.get(index);
    (!all.is_empty()).then(|| Cues::new(subject, all, frame.camera().as_ref(), frame.size[0].max(frame.size[1])))
}

/// The network's inputs in the first round. `None` for an isolated frame.
pub fn first_cues(frames: &Frames, index: usize) -> Result<Option<Cues>> {
    let (sample, asked) =
        (frames.sample(index)?, witnesses::choose(frames, &witnesses::shortlist(frames, index), |_| true));
    let subject = Subject::new(cpu(), &sample);
    Ok(cues(frames, index, &subject, &compare(frames, &subject, &asked)?.0).map(|(cues, _)| cues))
}

fn motion(frames: &Frames, index: usize, subject: &Subject) -> Result<Judged> {
    let earlier = frames.readable().take_while(|(other, _)| *other < index);
    let distances =
        earlier.clone().map(|(other, frame)| (other, frame.signature.distance_to(&frames.get(index).signature)));
    let likest = distances.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, distance)| *distance < MAYBE_COPY);
    let travel = |other: usize| -> Result<_> { Ok(subject.travel_to(&frames.sample(other)?)) };
    let previous = earlier.last().map(|(other, _)| other);
    let step = previous.map_or(Ok(None), travel)?;
    let twin = match likest {
        Some((other, _)) if Some(other) != previous && step.is_none_or(|step| step > NEXT_DOOR) => {
            travel(other)?.map(|travel| (other, travel))
        }
        _ => None,
    };
    Ok(Judged { step, twin, ..Judged::default() })
}

fn judge_one(
    frames: &Frames,
    judge: &Judge,
    index: usize,
    asked: &[usize],
    earlier: Option<&Judged>,
) -> Result<Judged> {
    let sample = frames.sample(index)?;
    let subject = Subject::new(cpu(), &sample);
    let mut judged = earlier.cloned().map_or_else(|| motion(frames, index, &subject), Ok)?;
    judged.asked = asked.into();
    let (all, positions) = compare(frames, &subject, asked)?;
    // If only doubtful frames show the same things, their verdict stands.
    let Some((cues, light)) = cues(frames, index, &subject, &all) else { return Ok(judged) };
    for (own, &other) in all.iter().zip(&positions) {
        let word = |cells: &[f32]| cells.iter().fold(0, |bits, &inside| bits << 1 | u64::from(inside > 0.5));
        judged.shown.push((other, std::array::from_fn(|at| word(&own.inside.values()[64 * at..][..64]))));
    }
    let least =
        |of: fn(&Comparison) -> f32| (0..all.len()).min_by(|&a, &b| of(&all[a]).total_cmp(&of(&all[b]))).unwrap_or(0);
    let [closest, sharpest] = [least(|own| -own.matched), least(Comparison::softness)];
    Ok(Judged {
        verdict: judge.judge(&cues)?,
        light,
        pose_error: cues.pose.map(|pose| pose.verdict.error),
        sharpness: (0.5 * all[sharpest].detail[0]).exp2(),
        exposers: Some([positions[closest], positions[sharpest]]),
        ..judged
    })
}

/// A result for each frame that could be read.
pub fn judge_all(frames: &Frames, threads: usize, listener: &mut Listener) -> Result<Vec<Option<Judged>>, Halt> {
    let (judge, indices) = (Judge::new()?, Vec::from_iter(frames.readable().map(|(index, _)| index)));
    let (mut judged, mut shortlists) = (vec![None::<Judged>; frames.each.len()], vec![vec![]; frames.each.len()]);
    let mut due = indices.clone();
    for _ in 0..ROUNDS {
        let is_trusted = |other: usize| judged[other].as_ref().is_none_or(|own| own.verdict.is_good_witness());
        let results = pool::map(&mut vec![(); threads], &due, Phase::Scoring, listener, |(), &index| {
            let shortlist =
                if judged[index].is_some() { shortlists[index].clone() } else { witnesses::shortlist(frames, index) };
            let asked = witnesses::choose(frames, &shortlist, is_trusted);
            Ok((judge_one(frames, &judge, index, &asked, judged[index].as_ref())?, shortlist))
        })?;
        for (&index, (result, shortlist)) in due.iter().zip(results) {
            (judged[index], shortlists[index]) = (Some(result), shortlist);
        }
        // One bad witness among several changes no verdict on a sound frame.
        let is_trusted = |other: usize| judged[other].as_ref().is_none_or(|own| own.verdict.is_good_witness());
        let is_due = |index: &usize| {
            let asked = judged[*index].as_ref().map_or(&[][..], |own| &own.asked);
            let doubtful = asked.iter().filter(|&&other| !is_trusted(other)).count();
            doubtful > usize::from(is_trusted(*index))
                && witnesses::choose(frames, &shortlists[*index], is_trusted) != asked
        };
        due = indices.iter().copied().filter(is_due).collect();
        if due.is_empty() {
            break;
        }
    }
    Ok(judged)
}
