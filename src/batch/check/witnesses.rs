//! Chooses the frames that one is judged by.

use super::frames::Frames;

const WITNESSES: usize = 6;
/// They are chosen among this many of the likest frames, of which no two are nearly the same.
const SHORTLIST: usize = 16;
const LIKEST: usize = 256;
/// Frames nearer than this share their faults, as those of a video do for a moment.
const NEARLY_SAME: f32 = 0.012;
/// A spoilt frame looks most like others that are spoilt alike. So its distance from this many frames on each side in
/// the capture counts by a factor, and as many places go to the sharpest of the shortlist.
const ADJACENT: (usize, f32) = (2, 0.6);
const SHARPEST: usize = 1;

/// Positions among the frames, the likest first.
pub fn shortlist(frames: &Frames, index: usize) -> Vec<usize> {
    let signature = |at: usize| &frames.get(at).signature;
    let others = frames.readable().filter(|(other, _)| *other != index);
    let mut likest =
        Vec::from_iter(others.map(|(other, frame)| (signature(index).distance_to(&frame.signature), other)));
    let cost = |&(distance, other): &(f32, usize)| {
        distance * if other.abs_diff(index) <= ADJACENT.0 { ADJACENT.1 } else { 1.0 }
    };
    if likest.len() > LIKEST {
        likest.select_nth_unstable_by(LIKEST, |a, b| cost(a).total_cmp(&cost(b)));
        likest.truncate(LIKEST);
    }
    likest.sort_by(|a, b| cost(a).total_cmp(&cost(b)).then(a.1.cmp(&b.1)));
    let (mut distinct, mut repeats) = (vec![], vec![]);
    for (_, other) in likest {
        let is_new =
            distinct.iter().chain([&index]).all(|&known| signature(known).distance_to(signature(other)) >= NEARLY_SAME);
        if is_new { &mut distinct } else { &mut repeats }.push(other);
        if distinct.len() == SHORTLIST {
            break;
        }
    }
    // Where the camera hardly moves, repeats must do. They are taken from far apart.
    let wanted = WITNESSES.saturating_sub(distinct.len());
    let spread = repeats.iter().copied().step_by((repeats.len() / wanted.max(1)).max(1)).take(wanted);
    if distinct.len() < WITNESSES { spread.chain(distinct).collect() } else { distinct }
}

/// The witnesses among a shortlist. Those that are not `trusted` serve only where too few others do.
pub fn choose(frames: &Frames, shortlist: &[usize], is_trusted: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut chosen, doubtful): (Vec<_>, Vec<_>) = shortlist.iter().partition(|&&other| is_trusted(other));
    let mut rest = chosen.split_off(chosen.len().min(WITNESSES - SHARPEST));
    rest.truncate(WITNESSES);
    rest.sort_by(|&a, &b| frames.get(b).signature.crispness.total_cmp(&frames.get(a).signature.crispness));
    chosen.extend(rest.into_iter().take(SHARPEST));
    chosen.extend(doubtful.into_iter().take((WITNESSES / 2).saturating_sub(chosen.len())));
    chosen
}
