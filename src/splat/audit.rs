//! Finds the Gaussians that the photos contradict.
//!
//! Each round draws every photo's view, and traces the residual to the Gaussians. One that hides behind its likes, as in
//! a cloud of floaters, changes nothing when it alone is taken out. So all that draw wrong pixels are taken out together,
//! on trial, and the next round puts back each that the photos would rather have.

use std::array::from_fn;

use priqa_kernels::splatting::{Evidence, Trace};

use super::cloud::Splat;
use super::drawing::Style;
use super::photo::{DepthSketch, PosedPhoto, median};
use crate::error::Result;

/// What the end of a round does.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Takes out all that draw wrong pixels.
    Accuse,
    /// Puts back those that help, and takes out what has come to light behind the others.
    Uncover,
    /// Puts back all that are not contradicted.
    Acquit,
}

/// The last round judges each without the holes that a trial leaves.
const STEPS: [Step; 7] =
    [Step::Accuse, Step::Uncover, Step::Acquit, Step::Accuse, Step::Uncover, Step::Acquit, Step::Acquit];
/// A Gaussian goes on trial if its pixels' squared error is `SUSPECT` times the usual one, unless it takes the share
/// `LEAST_HELP` off that.
const SUSPECT: f32 = 4.0;
const LEAST_HELP: f32 = 0.1;
/// It is contradicted if `harm > MARGIN * energy`, and both are `LEAST_GAIN` times the usual squared error of a pixel.
/// Their ratio is 1 for what the photos lack, and -1 for what they show.
const MARGIN: f32 = 0.5;
const LEAST_GAIN: f32 = 20.0;
/// No photo is more exact than this squared error.
const NOISE: f32 = 3e-4;
/// A second trial needs a first that lowered the squared error by this share.
const WORTHWHILE: f32 = 0.03;

pub struct Audit {
    /// The Gaussians that are left out.
    pub removed: Vec<bool>,
    /// Over all photos of this round.
    pub traces: Vec<Trace>,
    /// What each photo sees of the splat without them.
    pub sketches: Vec<DepthSketch>,
    /// The pixels of a photo.
    pub pixels: f32,
    /// Whether a photo showed it when the trial began.
    was_seen: Vec<bool>,
    first_error: f32,
    /// The upper quartile of the squared errors in each photo of this round, and the sum of all.
    errors: (Vec<f32>, f32),
    round: usize,
}

impl Audit {
    pub fn new(splat: &Splat) -> Audit {
        let count = splat.count();
        let (removed, traces) = (vec![false; count], vec![Trace::default(); count]);
        Audit {
            removed,
            traces,
            sketches: vec![],
            pixels: 1.0,
            was_seen: vec![],
            first_error: 0.0,
            errors: (vec![], 0.0),
            round: 0,
        }
    }

    pub fn weigh(&mut self, splat: &Splat, photo: &PosedPhoto, style: Style) -> Result<()> {
        let camera = photo.small_camera()?;
        let (real, kept) = (photo.pixels.as_chunks::<3>().0, photo.kept.as_raw());
        splat.seen_by(&camera, style.shrunk(&photo.camera, &camera), |sorted| {
            let drawn = sorted.draw(0..camera.height(), &self.removed);
            let samples = (0..real.len()).step_by(17).filter(|&at| kept[at] > 0);
            // A photo's own exposure is no fault of any Gaussian.
            let ratio = |k: usize, at: usize| {
                (style.over_background(&drawn[at])[k] + 0.05) / (f32::from(real[at][k]) / 255.0 + 0.05)
            };
            let gains: [f32; 3] =
                from_fn(|k| median(samples.clone().map(|at| ratio(k, at)).collect()).unwrap_or(1.0).clamp(0.5, 2.0));
            let evidence = Vec::from_iter((0..real.len()).map(|at| {
                let colour = style.over_background(&drawn[at]);
                let residual: [f32; 3] =
                    from_fn(|k| colour[k].min(1.0) - (gains[k] * f32::from(real[at][k]) / 255.0).min(1.0));
                Evidence {
                    colour,
                    residual,
                    cue: residual.iter().map(|own| own * own).sum(),
                    weight: f32::from(kept[at] > 0),
                }
            }));
            sorted.trace(&self.removed, |at| evidence[at], |index, trace| self.traces[index] += trace);

            let mut errors = Vec::from_iter(samples.map(|at| evidence[at].cue));
            errors.sort_by(f32::total_cmp);
            self.errors.0.extend(errors.get(errors.len() * 3 / 4));
            self.errors.1 += evidence.iter().map(|own| own.cue * own.weight).sum::<f32>();
            self.pixels = real.len() as f32;
            self.sketches.push(DepthSketch::new(&camera, &drawn, |pixel| splat.depth_of(pixel))?);
            Ok(())
        })
    }

    /// How much a Gaussian adds to the photos' squared error, or would if it were put back.
    pub fn harm(&self, index: usize) -> f32 {
        let Trace { along, energy, .. } = self.traces[index];
        2.0 * along + if self.removed[index] { energy } else { -energy }
    }

    /// Ends a round, and tells whether another is needed.
    pub fn decide(&mut self) -> bool {
        let (errors, total) = std::mem::take(&mut self.errors);
        if self.round == 0 {
            self.first_error = total;
        } else if STEPS[self.round] == Step::Accuse && total > (1.0 - WORTHWHILE) * self.first_error {
            self.round = STEPS.len() - 1;
        }
        let (step, usual) = (STEPS[self.round], median(errors).unwrap_or(0.0).max(NOISE));
        let is_out = |index: usize| {
            let (Trace { share, cue, energy, .. }, harm, removed) =
                (self.traces[index], self.harm(index), self.removed[index]);
            let is_contradicted = harm > MARGIN * energy && harm.min(energy) > LEAST_GAIN * usual;
            let is_suspect = cue > SUSPECT * usual * share && harm > -LEAST_HELP * cue;
            match step {
                Step::Accuse => is_contradicted || is_suspect,
                Step::Uncover if removed => harm >= 0.0 || is_suspect,
                Step::Uncover => is_suspect && !self.was_seen[index],
                Step::Acquit => removed && is_contradicted,
            }
        };
        let next = Vec::from_iter((0..self.removed.len()).map(is_out));
        if step == Step::Accuse {
            self.was_seen = self.traces.iter().map(|trace| trace.share > 0.0).collect();
        }
        (self.removed, self.round) = (next, self.round + 1);
        let goes_on = self.round < STEPS.len() && self.removed.contains(&true);
        if goes_on {
            self.traces.fill(Trace::default());
            self.sketches.clear();
        }
        goes_on
    }
}
