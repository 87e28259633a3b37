//! What all witnesses together say, as the network's inputs. Each is a rank among them, so that one bad witness neither
//! accuses nor excuses.

use priqa_kernels::raster::Raster;

use super::subject::{CELL_SIDE, Comparison, DETAIL_CUES, Subject, cells, mean};
use crate::pixels::geometry::Camera;
use crate::stages::pose::{POSE_CUES, PoseCheck};

pub const CELL_CUES: usize = 17;
pub const BLUR_CUES: usize = 3 * DETAIL_CUES + 1;
pub const EXPOSURE_CUES: usize = 13;

pub struct Cues {
    /// `[cue][cell]`
    pub cells: Vec<f32>,
    /// The detail against the sharpest witness, the next, and the middle one; and one over their number.
    pub blur: Vec<f32>,
    pub exposure: [f32; EXPOSURE_CUES],
    pub pose: Option<PoseCheck>,
}

/// The logarithm of a frame's gain over its witnesses', and its tint over its brightness: medians.
#[derive(Clone, Copy, Default)]
pub struct Light {
    pub gain: f32,
    pub tint: f32,
    pub clipping: f32,
}

fn sorted(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f32::total_cmp);
    values
}

/// The least, the next and the median, or zeros.
fn ranks(sorted: &[f32]) -> [f32; 3] {
    let Some(last) = sorted.len().checked_sub(1) else { return [0.0; 3] };
    [sorted[0], sorted[last.min(1)], 0.5 * (sorted[last / 2] + sorted[last.div_ceil(2)])]
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    ranks(&sorted(values))[2]
}

/// For the gain and then the tint: along the median's direction, the least deviation, the next, the median, the greatest,
/// and the nearest witness's. Then the clipping, the brightness, and one over the number of witnesses.
fn exposure_cues(subject: &Subject, all: &[Comparison]) -> ([f32; EXPOSURE_CUES], Light) {
    let brightness = mean(&subject.colours[0]) + 0.05;
    let along_median = |of: &dyn Fn(&Comparison) -> [f32; 2]| {
        let middle = [0, 1].map(|k| median(all.iter().map(|own| of(own)[k])));
        let length = middle[0].hypot(middle[1]).max(1e-6);
        let along = |own: &Comparison| (of(own)[0] * middle[0] + of(own)[1] * middle[1]) / length;
        let values = sorted(all.iter().map(along));
        let [least, next, median] = ranks(&values);
        [least, next, median, values[values.len() - 1], along(&all[0])]
    };
    let gains = along_median(&|own| [own.exposure.gain.ln(), 0.0]);
    let tints = along_median(&|own| own.exposure.tint.map(|shift| shift / brightness));
    let clipping = median(all.iter().map(|own| own.clipping));
    let rest = [5.0 * clipping, brightness, (all.len() as f32).recip()];
    let cues = [&gains.map(|own| 5.0 * own)[..], &tints.map(|own| 20.0 * own), &rest].concat();
    let light = Light { gain: median(all.iter().map(|own| own.exposure.gain.ln())), tint: tints[2], clipping };
    (cues.try_into().expect("they are that many"), light)
}

/// In cells, how much two pictures' colours differ.
fn difference(subject: &Subject, [a, b, c]: &[Raster; 3], [x, y, z]: &[Raster; 3]) -> Raster {
    let fine = Raster::combine(subject.cpu, [a, b, c, x, y, z], |[a, b, c, x, y, z]| {
        (8.0 * ((a - x).abs() + (b - y).abs() + (c - z).abs()) / (0.3 + 0.5 * (a + x))).sqrt()
    });
    fine.resampled(subject.cpu, cells())
}

fn cell_cues(subject: &Subject, all: &[Comparison]) -> Vec<f32> {
    let own = Vec::from_iter(all.iter().map(|witness| difference(subject, &subject.colours, &witness.colours)));
    let pairs = (0..all.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let pairs = Vec::from_iter(pairs.map(|(a, b)| (a, b, difference(subject, &all[a].colours, &all[b].colours))));
    let texture = subject.texture();
    let rows = Vec::from_iter((0..CELL_SIDE * CELL_SIDE).map(|cell| {
        let shows = |at: &usize| all[*at].inside.values()[cell] > 0.5;
        let (showing, value) = ((0..all.len()).filter(shows), |raster: &Raster| raster.values()[cell]);
        let [least, next, middle] = ranks(&sorted(showing.clone().map(|at| value(&own[at]))));
        let among = pairs.iter().filter(|(a, b, _)| shows(a) && shows(b)).map(|(.., difference)| value(difference));
        let [least_among, _, middle_among] = ranks(&sorted(among));
        let [trust, _, middle_trust] = ranks(&sorted(showing.clone().map(|at| -value(&all[at].trust))));
        let [best, next_best, middle_best] = ranks(&sorted(all.iter().map(|own| 3.0 * (1.0 - value(&own.best_match)))));
        let (count, detail) = (showing.clone().count(), median(showing.map(|at| value(&all[at].texture))));
        let counts = [f32::from(count > 0), 0.5 * count.min(2) as f32, 0.2 * count as f32];
        let rest = [0.3 * detail, 0.15 * value(&texture)];
        [
            &[middle, next_best, least, next, least_among, middle_among, trust, middle_trust, best, middle_best][..],
            &counts,
            &rest,
        ]
        .concat()
    }));
    // What is usual in this frame.
    let usual = [0, 1].map(|cue| median(rows.iter().map(|row| row[cue]).filter(|&value| value > 0.0)));
    let planes = (0..CELL_CUES - 2).flat_map(|cue| rows.iter().map(move |row| row[cue]));
    planes.chain(usual.into_iter().flat_map(|own| [own; CELL_SIDE * CELL_SIDE])).collect()
}

impl Cues {
    /// There is a witness, and the nearest is the first. `side` is the frame's own longer one.
    pub fn new(subject: &Subject, all: &[Comparison], camera: Option<&Camera>, side: usize) -> (Cues, Light) {
        let mut by_softness = Vec::from_iter(all);
        by_softness.sort_by(|a, b| a.softness().total_cmp(&b.softness()));
        let ranked = [0, 1, all.len() / 2].map(|rank| by_softness[rank.min(all.len() - 1)].detail);
        let blur = ranked.into_iter().flatten().chain([(all.len() as f32).recip()]).collect();
        let correspondences = Vec::from_iter(all.iter().map(|own| &own.correspondence));
        let pose = camera.and_then(|camera| PoseCheck::new(subject.cpu, camera, &correspondences, side, None));
        let (exposure, light) = exposure_cues(subject, all);
        (Cues { cells: cell_cues(subject, all), blur, exposure, pose }, light)
    }

    /// In the order of the network's inputs. Without a pose check, its cues are 0.
    pub fn inputs(&self) -> [&[f32]; 4] {
        [&self.cells, &self.blur, &self.exposure, self.pose.as_ref().map_or(&[0.0; POSE_CUES], |pose| &pose.cues)]
    }
}
