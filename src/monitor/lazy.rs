//! Decides from the cheap measures which frames the network must see.

use std::time::Duration;

use super::diagnosis::{Examination, Scored};
use super::shift::Match;
use super::timers::has_lasted;

/// The longest time between two scored frames, and the shortest unless a fault may have ended.
const NOW_AND_THEN: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(900);
/// Measures that are this far from those of the last scored frame show another picture.
const ANOTHER_PICTURE: f32 = 0.15;

/// What the cheap measures make of a frame.
#[derive(Clone, Copy, PartialEq)]
pub enum QuickVerdict {
    Sound,
    /// The network might see a fault in it.
    Doubtful,
    Faulty,
}

/// The last frame that the network saw. Its findings stand for the frames after it.
#[derive(Clone)]
pub struct LastScored {
    time: Duration,
    score: f32,
    sharpness: f32,
    matches: Vec<Match>,
    measures: [f32; 5],
    quick_verdict: QuickVerdict,
    /// How far the score may fall before it is a fault. It falls more slowly than any of the measures moves.
    headroom: f32,
}

fn measures(seen: &Examination) -> [f32; 5] {
    let anchor = &seen.against_anchor;
    let [focus, light] = [anchor.focus, anchor.light].map(|ratio| 0.5 * ratio.max(0.01).ln());
    [anchor.changed_share(), anchor.agreement, focus, light, seen.frame.thumbnail.colour]
}

impl LastScored {
    pub fn new(
        time: Duration,
        seen: &Examination,
        scored: Scored,
        quick_verdict: QuickVerdict,
        min_score: f32,
    ) -> Self {
        let Scored { score, sharpness, matches } = scored;
        let headroom = seen.trusted().map_or(f32::INFINITY, |_| (score - min_score).abs());
        LastScored {
            time,
            score,
            sharpness,
            matches: matches.into(),
            measures: measures(seen),
            quick_verdict,
            headroom,
        }
    }

    pub fn scored(&self) -> Scored<'_> {
        Scored { score: self.score, sharpness: self.sharpness, matches: &self.matches }
    }

    /// Whether the frame of `time` needs scoring.
    pub fn is_outdated(&self, time: Duration, seen: &Examination, quick_verdict: QuickVerdict) -> bool {
        let distance =
            measures(seen).iter().zip(self.measures).map(|(now, then)| (now - then).abs()).fold(0.0, f32::max);
        let is_another = distance > ANOTHER_PICTURE;
        let is_news = quick_verdict != QuickVerdict::Sound && (is_another || quick_verdict != self.quick_verdict);
        time < self.time
            || has_lasted(self.time, time, NOW_AND_THEN)
            || (is_another && self.quick_verdict == QuickVerdict::Faulty)
            || (has_lasted(self.time, time, PAUSE) && (is_news || distance > self.headroom))
    }
}
