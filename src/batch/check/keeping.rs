//! Decides which frames to train on.

use super::judging::{Cells, Judged};
use crate::stages::capture::cues::Light;

/// Beyond this gain, tint or clipped share, a trainer paints the difference into the scene as haze.
const FAR_OFF: Light = Light { gain: 0.2, tint: 0.06, clipping: 0.1 };
/// A frame is the only one to show a part of the scene if no kept one shows this share of it.
const UNIQUE: f32 = 0.45;
/// A frame that has moved less than this share of its size adds nothing.
const STILL: f32 = 0.004;
/// What the step between two frames counts as if they do not match, and at most.
const CUT: f32 = 0.3;
/// Frames that are further apart than this hardly overlap.
const WIDEST_STEP: f32 = 0.6;
/// Between a frame at the very place that is wanted and one half a step away, this much crispness decides.
const CENTRING: f32 = 0.15;

/// Why a frame is kept or not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Kept,
    /// In spite of its faults, since no kept frame shows what it does.
    Needed,
    Rejected,
    /// Fewer frames were asked for.
    Spare,
}

#[derive(Clone, Copy)]
pub struct Decision {
    pub fate: Fate,
    /// The kept frame that it adds nothing to.
    pub original: Option<usize>,
}

impl Decision {
    pub fn is_kept(&self) -> bool {
        matches!(self.fate, Fate::Kept | Fate::Needed)
    }
}

fn is_harmful(Judged { verdict, light, .. }: &Judged, can_mask: bool) -> bool {
    let is_far_off = light.gain.abs() > FAR_OFF.gain || light.tint > FAR_OFF.tint || light.clipping > FAR_OFF.clipping;
    verdict.is_blurred || (verdict.is_misexposed && is_far_off) || (!can_mask && !verdict.intruders.is_empty())
}

/// How far the camera has come at each frame.
fn path(judged: &[Option<Judged>]) -> Vec<f32> {
    let steps = judged.iter().map(|own| own.as_ref().map_or(0.0, |own| own.step.unwrap_or(CUT).min(CUT)));
    Vec::from_iter(steps.scan(0.0, |sum, step| {
        *sum += step;
        Some(*sum)
    }))
}

/// Takes back harmful frames, the sharpest first, until they leave no hole.
fn fill_holes(judged: &[Option<Judged>], decisions: &mut [Decision]) {
    let rejected = judged.iter().enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?)));
    let mut rejected =
        Vec::from_iter(rejected.filter(|(index, own)| !decisions[*index].is_kept() && !own.verdict.is_pose_wrong));
    rejected.sort_by(|a, b| b.1.sharpness.total_cmp(&a.1.sharpness));
    for (index, own) in rejected {
        let kept = own.shown.iter().filter(|(other, _)| decisions[*other].is_kept());
        let shown = kept.fold(Cells::default(), |all, (_, cells)| std::array::from_fn(|at| all[at] | cells[at]));
        if shown.iter().map(|word| word.count_zeros()).sum::<u32>() as f32 > UNIQUE * (64 * shown.len()) as f32 {
            decisions[index].fate = Fate::Needed;
        }
    }
}

/// The kept frame, elsewhere in the capture, that shows the very same view.
fn kept_twin(own: &Judged, decisions: &[Decision]) -> Option<usize> {
    own.twin.filter(|&(other, travel)| travel < STILL && decisions[other].is_kept()).map(|(other, _)| other)
}

fn mark_duplicates(judged: &[Option<Judged>], path: &[f32], decisions: &mut [Decision]) {
    let mut last: Option<usize> = None;
    for (index, own) in judged.iter().enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?))) {
        if decisions[index].fate != Fate::Rejected {
            let original = last.filter(|&last| path[index] - path[last] < STILL).or(kept_twin(own, decisions));
            decisions[index].original = original.map(|other| decisions[other].original.unwrap_or(other));
            last = if original.is_none() && decisions[index].is_kept() { Some(index) } else { last };
        }
    }
}

/// Keeps the crispest frame in each of `count` equal stretches of the path, or more if they would not overlap.
fn thin(judged: &[Option<Judged>], crispness: &[f32], path: &[f32], count: usize, decisions: &mut [Decision]) {
    let kept = Vec::from_iter((0..judged.len()).filter(|&index| decisions[index].is_kept()));
    if kept.len() <= count {
        return;
    }
    let twins = Vec::from_iter(judged.iter().map(|own| own.as_ref().and_then(|own| kept_twin(own, decisions))));
    let (kept, copies): (Vec<_>, Vec<_>) = kept.into_iter().partition(|&index| twins[index].is_none());
    copies.into_iter().for_each(|index| decisions[index].fate = Fate::Spare);
    let (Some(&first), Some(&last)) = (kept.first(), kept.last()) else { return };
    let length = (path[last] - path[first]).max(1e-6);
    let count = count.max((length / WIDEST_STEP).ceil() as usize);
    if kept.len() <= count {
        return;
    }
    let place = |index: usize| (count as f32 * (path[index] - path[first]) / length).min(count as f32 - 1e-3);
    let is_sound = |index: usize| judged[index].as_ref().is_some_and(|own| own.verdict.is_sound());
    let worth = |index: usize| {
        crispness[index] - CENTRING * (2.0 * place(index).fract() - 1.0).powi(2) + f32::from(is_sound(index))
    };
    let stretches = kept.chunk_by(|&a, &b| place(a).floor() == place(b).floor());
    let mut chosen =
        Vec::from_iter(stretches.filter_map(|own| own.iter().copied().max_by(|&a, &b| worth(a).total_cmp(&worth(b)))));
    // A jump leaves stretches empty, and their places go to the widest gaps.
    let gap_to = |index: usize, other: usize| (path[index] - path[other]).abs() + 1e-6 * index.abs_diff(other) as f32;
    let mut gaps = Vec::from_iter(kept.iter().map(|&index| {
        let next = chosen.partition_point(|&other| other < index);
        chosen[next.saturating_sub(1)..chosen.len().min(next + 1)]
            .iter()
            .map(|&other| gap_to(index, other))
            .fold(f32::MAX, f32::min)
    }));
    while chosen.len() < count {
        let widest = kept[(0..kept.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap_or(0)];
        gaps.iter_mut().zip(&kept).for_each(|(gap, &index)| *gap = gap.min(gap_to(index, widest)));
        chosen.push(widest);
    }
    let fates = Vec::from_iter(chosen.iter().map(|&index| (index, decisions[index].fate)));
    kept.iter().for_each(|&index| decisions[index].fate = Fate::Spare);
    fates.into_iter().for_each(|(index, fate)| decisions[index].fate = fate);
}

/// `can_mask` says whether the trainer takes masks, and `count` how many frames are wanted.
pub fn decide(judged: &[Option<Judged>], crispness: &[f32], can_mask: bool, count: Option<usize>) -> Vec<Decision> {
    let mut decisions = Vec::from_iter(judged.iter().map(|own| {
        let is_kept = own.as_ref().is_some_and(|own| !own.verdict.is_pose_wrong && !is_harmful(own, can_mask));
        Decision { fate: if is_kept { Fate::Kept } else { Fate::Rejected }, original: None }
    }));
    let path = path(judged);
    fill_holes(judged, &mut decisions);
    if let Some(count) = count {
        thin(judged, crispness, &path, count, &mut decisions);
    }
    mark_duplicates(judged, &path, &mut decisions);
    decisions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(steps: &[f32]) -> Vec<Option<Judged>> {
        steps.iter().map(|&step| Some(Judged { step: Some(step), ..Judged::default() })).collect()
    }

    fn kept(decisions: &[Decision]) -> Vec<usize> {
        (0..decisions.len()).filter(|&index| decisions[index].is_kept()).collect()
    }

    #[test]
    fn frames_are_spread_by_motion_and_the_crisp_ones_win() {
        // The camera rests for 60 frames, and then moves for 40.
        let judged = frames(&[[0.0; 60].as_slice(), &[0.02; 40]].concat());
        let crispness = Vec::from_iter((0..100).map(|index| f32::from(index % 5 == 2) * 0.3));
        let chosen = kept(&decide(&judged, &crispness, true, Some(4)));
        assert!(chosen.len() == 4 && chosen[0] > 59 && chosen.iter().all(|index| index % 5 == 2), "{chosen:?}");
        assert_eq!(kept(&decide(&frames(&[0.2; 32]), &[0.0; 32], true, Some(2))).len(), 11, "they must overlap");
    }

    #[test]
    fn of_two_blurred_frames_that_alone_show_a_part_the_sharper_stays() {
        let mut judged = frames(&[0.1; 3]);
        for (index, other, sharpness) in [(1, 2, 0.3), (2, 1, 0.5)] {
            let own = judged[index].as_mut().unwrap();
            (own.verdict.is_blurred, own.sharpness, own.shown) =
                (true, sharpness, vec![(0, [0xff; 16]), (other, [u64::MAX; 16])]);
        }
        let fates = decide(&judged, &[0.0; 3], true, None).into_iter().map(|own| own.fate);
        assert!(fates.eq([Fate::Kept, Fate::Rejected, Fate::Needed]));
    }
}
