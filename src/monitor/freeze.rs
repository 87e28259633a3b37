//! Tells a live picture that has frozen from a source that has no noise.

use std::sync::Arc;

use crate::stages::backbone::INPUT_SIDE;

/// A source counts as live after this many frames with sensor noise.
const PROOF: i32 = 3;
/// It takes this many if it has repeated a picture before, as a source without noise does.
const PROOF_AFTER_REPEATS: i32 = 100;
/// A clock takes up to this many of the thumbnail's rows, in its top or bottom quarter.
const CLOCK_ROWS: usize = INPUT_SIDE / 5;

#[derive(Clone, Default)]
pub struct Freeze {
    previous: Arc<[u8]>,
    was_healthy: bool,
    /// Counts up to [`PROOF`] with each noisy frame, from below zero after a repeat.
    noisy: i32,
}

/// Noise moves pixels both up and down all over the picture. Dusk moves them one way, and a
/// passer-by in one place.
fn differ_by_noise(before: &[u8], after: &[u8]) -> bool {
    let pieces = before.chunks(INPUT_SIDE / 4).zip(after.chunks(INPUT_SIDE / 4)).step_by(7);
    let both_ways = |(before, after): &(&[u8], &[u8])| {
        before.iter().zip(*after).any(|(a, b)| a < b) && before.iter().zip(*after).any(|(a, b)| a > b)
    };
    2 * pieces.clone().filter(both_ways).count() > pieces.len()
}

/// Whether nothing but a clock differs. A recorder goes on drawing one over a frozen picture.
fn repeats(before: &[u8], after: &[u8]) -> bool {
    let rows = before.chunks(INPUT_SIDE).zip(after.chunks(INPUT_SIDE)).enumerate();
    let changed: Vec<usize> = rows.filter(|(_, (before, after))| before != after).map(|(y, _)| y).collect();
    changed.len() <= CLOCK_ROWS && changed.iter().all(|&y| y.min(INPUT_SIDE - 1 - y) < INPUT_SIDE / 4)
}

impl Freeze {
    /// Whether `luma` repeats the previous frame of a live source. A faulty picture never counts:
    /// a covered lens may well give the same black again and again.
    pub fn is_frozen(&mut self, luma: &Arc<[u8]>, healthy: bool) -> bool {
        let previous = std::mem::replace(&mut self.previous, luma.clone());
        if !(std::mem::replace(&mut self.was_healthy, healthy) && healthy) {
            return false;
        }
        if !repeats(&previous, luma) {
            self.noisy = (self.noisy + i32::from(differ_by_noise(&previous, luma))).min(PROOF);
            return false;
        }
        if self.noisy < PROOF {
            self.noisy = PROOF - PROOF_AFTER_REPEATS;
        }
        self.noisy == PROOF
    }
}

impl std::fmt::Debug for Freeze {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Freeze({})", self.noisy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `n` is fresh noise, `d` is dimmer, and `=` repeats the frame.
    fn frozen(frames: &str) -> String {
        let (mut rng, mut freeze) = (fastrand::Rng::with_seed(0), Freeze::default());
        let mut luma: Arc<[u8]> = vec![100; INPUT_SIDE * INPUT_SIDE].into();
        let step = |letter| {
            luma = match letter {
                'n' => luma.iter().map(|_| rng.u8(99..=101)).collect(),
                'd' => luma.iter().map(|value| value - 1).collect(),
                _ => luma.clone(),
            };
            if freeze.is_frozen(&luma, true) { 'F' } else { '.' }
        };
        frames.chars().map(step).collect()
    }

    #[test]
    fn only_a_source_with_noise_can_freeze() {
        assert_eq!(frozen("nnnn==n="), "....FF.F");
        assert_eq!(frozen("ddddd==="), "........");
        assert_eq!(frozen("==nnnn=="), "........");
        assert!(frozen(&format!("=={}=", "n".repeat(100))).ends_with(".F"));
    }
}
