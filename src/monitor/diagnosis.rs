//! What one frame shows, taken alone.

use std::sync::Arc;
use std::time::Duration;

use super::alarm::Alarm;
use super::comparison::{Comparison, SAME_VIEW};
use super::lighting;
use super::look::Look;
use super::memory::Nearest;
use super::shift::Match;
use super::streaks::is_streaked;

/// Below this share of the anchor's light the picture is dark.
const DARK: f32 = 0.12;
/// Below this share of its detail the picture is blurred.
const OUT_OF_FOCUS: f32 = 0.5;
/// Blur too fine for the thumbnail needs `sharpness < FINE_BLUR_SHARPNESS` and `focus < FINE_BLUR_FOCUS`.
const FINE_BLUR_SHARPNESS: f32 = 0.4;
pub const FINE_BLUR_FOCUS: f32 = 0.75;
/// Above this correlation of the cells' brightness the scene is still there: blur and seasons keep it.
const SAME_LAYOUT: f32 = 0.85;
/// The lens is covered or blurred if more than this share of the scene has lost its detail.
const COVERED: f32 = 0.42;
/// A cover leaves nothing of this share of the scene, where blur leaves a trace.
const GONE_UNDER_COVER: f32 = 0.38;
/// The camera shows something else if this share is gone, less than the second is present, and the third of the new has
/// detail.
const GONE: f32 = 0.6;
const STILL_PRESENT: f32 = 0.15;
const DETAIL_ELSEWHERE: f32 = 0.3;
/// The score is trusted within this factor of the reference's light. The features mistake dusk for damage.
const WELL_LIT: f32 = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub alarm_after: Duration,
    /// A share of the frame's longer side.
    pub max_shift: f32,
    pub min_score: f32,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { alarm_after: Duration::from_secs(3), max_shift: 0.02, min_score: 0.6 }
    }
}

/// What only the network can tell of a frame.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub score: f32,
    pub sharpness: f32,
    pub matches: &'a [Match],
}

/// A frame beside the looks that are nearest to it.
pub struct Examination<'a> {
    pub frame: Arc<Look>,
    pub nearest: Nearest,
    scored: Scored<'a>,
    pub against_anchor: Comparison,
    /// Absent if no look is nearer than the anchor.
    against_recent: Option<Comparison>,
}

impl<'a> Examination<'a> {
    pub fn new(frame: Arc<Look>, nearest: Nearest, scored: Scored<'a>, kept: &[bool]) -> Self {
        let compare = |look: &Look| Comparison::new(&frame, look, scored.matches, kept);
        let against_anchor = compare(&nearest.anchor);
        let against_recent = (!Arc::ptr_eq(&nearest.look, &nearest.anchor)).then(|| compare(&nearest.look));
        Examination { frame, nearest, scored, against_anchor, against_recent }
    }

    pub fn against_nearest(&self) -> &Comparison {
        self.against_recent.as_ref().unwrap_or(&self.against_anchor)
    }

    pub fn shift(&self) -> Option<f32> {
        self.against_anchor.shift.or(self.against_nearest().shift)
    }

    pub fn has_moved(&self, limits: Limits, margin: f32) -> bool {
        let [width, height] = self.frame.thumbnail.size;
        self.shift().is_some_and(|shift| shift * margin > limits.max_shift * width.max(height) as f32)
    }

    pub fn is_streaked(&self) -> bool {
        is_streaked(&self.frame, &self.nearest.look)
    }

    /// Whether the frame is lit as no anchor is, and otherwise looks sound.
    pub fn is_in_new_light(&self) -> bool {
        let Nearest { reference, anchor, .. } = &self.nearest;
        lighting::explains(&self.frame, anchor, &self.against_anchor, reference) && !self.is_streaked()
    }

    /// The network's findings, if they are against a reference in the frame's own light and season.
    pub fn trusted(&self) -> Option<Scored<'a>> {
        let (Nearest { reference, anchor, .. }, seen) = (&self.nearest, &self.against_anchor);
        let is_lit_alike = (1.0 / WELL_LIT..WELL_LIT).contains(&seen.light) && !lighting::differs(&self.frame, anchor);
        (Arc::ptr_eq(anchor, reference) && is_lit_alike && !seen.is_another_season()).then_some(self.scored)
    }

    /// Every limit is stricter by the factor `margin`. `sudden` says that the scene was there a moment ago, so that no
    /// season can have changed it.
    pub fn fault(&self, limits: Limits, margin: f32, sudden: bool) -> Option<Alarm> {
        let (anchor, near, trusted) = (&self.against_anchor, self.against_nearest(), self.trusted());
        let softened = anchor.softened_share() * margin > COVERED;
        let unsharp = trusted.is_some_and(|scored| scored.sharpness < FINE_BLUR_SHARPNESS * margin);
        let blurred = anchor.focus < margin * if unsharp { FINE_BLUR_FOCUS } else { OUT_OF_FOCUS };
        let leaves_a_trace = near.gone < GONE_UNDER_COVER || near.layout > SAME_LAYOUT;
        let is_gone =
            near.gone * margin > GONE && (near.present < STILL_PRESENT * margin || near.agreement < SAME_VIEW);
        let shows_another_scene =
            is_gone && near.new_detail > DETAIL_ELSEWHERE && (sudden || near.layout < SAME_LAYOUT);
        if anchor.light < DARK * margin {
            Some(Alarm::Covered)
        } else if self.is_streaked() {
            Some(Alarm::Degraded)
        } else if (blurred || (softened && !near.is_local())) && leaves_a_trace && !is_gone {
            Some(Alarm::Blurred)
        } else if self.has_moved(limits, margin) || shows_another_scene {
            Some(Alarm::Moved)
        } else if softened || (is_gone && near.hidden > GONE) || (near.is_local() && near.hidden * margin > COVERED) {
            Some(Alarm::Covered)
        } else if blurred {
            Some(Alarm::Blurred)
        } else {
            let poor = trusted.is_some_and(|scored| (1.0 - scored.score) * margin > 1.0 - limits.min_score);
            poor.then_some(Alarm::Degraded)
        }
    }
}
