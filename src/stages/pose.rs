//! Tests the flow's matches against the cameras: whether a query shows what its own camera would have seen.
//!
//! Two references that both show a point fix it in space, whatever the query's camera says. How nearly their rays meet
//! tells how exact the cameras are. The refinement network has learnt how near the query's ray must then come. Errors
//! are shares of the query's longer side.

use priqa_kernels::moments::rough_log2;
use priqa_kernels::raster::{Cpu, Lattice, Raster};

use crate::pixels::geometry::{Camera, Ray};
use crate::pixels::ignore::IgnoreMask;
use crate::stages::correspondences::Correspondence;
use crate::stages::cues::pooled_cells;

/// [`PoseCheck::cues`] and [`PoseCheck::misplacement`] list them.
pub const POSE_CUES: usize = 9;
pub const MISPLACEMENT_CUES: usize = 5;

/// More of the flow's nodes add only time.
const MOST_NODES: usize = 6000;
/// A pair of references must share this share of the nodes, and one alone must match twice as many. Fewer may be chance.
const LEAST_SHARE: f32 = 0.005;
const LEAST_MATCHES: usize = 16;
/// Two references that miss each other by more than this have false matches, unless they share `AMPLE_SHARE`.
const CREDIBLE: f32 = 0.012;
const AMPLE_SHARE: f32 = 0.04;
/// A lone reference counts only with this share of the matches of the one that has most.
const RELATIVE_SHARE: f32 = 0.25;
/// This share of a cell's nodes counts as exact beforehand, so that a few stray matches mark nothing.
const PRIOR: f32 = 0.02;

#[derive(Clone, Copy, Debug)]
pub struct PoseVerdict {
    /// The median, in the query's pixels.
    pub error: f32,
    pub wrong: bool,
    /// Whether two references fixed the depth, so that no direction of drift stays hidden.
    pub triangulated: bool,
    /// The least error against one reference alone, which no other's bad pose can raise.
    pub lone_error: Option<f32>,
}

pub struct PoseCheck {
    /// It is `wrong` here only for a mirror image.
    pub verdict: PoseVerdict,
    /// The number of pairs of references; the query's least error against one, and its mean; the pairs' own least and mean;
    /// its least and greatest against a single reference; the share of it that is matched; and the size of its pixels.
    pub cues: [f32; POSE_CUES],
    /// In pooled cells: the query's least error against a pair, that pair's own, and the share of nodes that have them;
    /// then its least against a single reference, and that share. The flow follows a misplaced part, so only these show it.
    pub misplacement: [Raster; MISPLACEMENT_CUES],
}

/// The ray of each node, in the query and in each reference where it is matched.
struct Rays {
    own: Vec<Option<Ray>>,
    theirs: Vec<Vec<Option<Ray>>>,
    /// For each reference, whether its matches follow a mirror image.
    mirrored: Vec<bool>,
    /// Only every so many nodes have rays.
    step: usize,
    /// Turns an angle into a share of the longer side.
    focal_length: f64,
}

/// What one reference, or a pair, says about the query's camera.
struct PoseEvidence {
    /// Each node that they match, with the query's error there, and theirs among themselves.
    nodes: Vec<(usize, [f32; 2])>,
    /// The medians of those.
    error: f32,
    theirs: f32,
    is_mirrored: bool,
}

fn median(mut values: Vec<f32>) -> f32 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}

impl Rays {
    fn new(
        cpu: Cpu,
        camera: &Camera,
        posed: &[(Camera, &Correspondence)],
        nodes: Lattice,
        ignore: Option<&IgnoreMask>,
    ) -> Rays {
        let kept = ignore.map(|mask| mask.kept(nodes.width, nodes.height));
        let step = nodes.count().div_ceil(MOST_NODES);
        let counts =
            |node: usize| node.is_multiple_of(step) && kept.as_ref().is_none_or(|kept| kept.values()[node] > 0.5);
        let matched = |(camera, Correspondence { flow, .. }): &(Camera, &Correspondence)| -> Vec<_> {
            let ray = |(node, (place, is_match)): (usize, ([f32; 2], bool))| {
                (is_match && counts(node)).then(|| camera.ray(place.map(f64::from)))?
            };
            flow.field.places().zip(flow.matches(cpu)).enumerate().map(ray).collect()
        };
        let theirs: Vec<_> = posed.iter().map(matched).collect();
        let own = nodes.positions().enumerate().map(|(node, position)| {
            theirs.iter().any(|rays| rays[node].is_some()).then(|| camera.ray(position.map(f64::from)))?
        });
        let mirrored = posed.iter().map(|(_, own)| own.is_mirrored).collect();
        Rays { own: own.collect(), theirs, mirrored, step, focal_length: camera.relative_focal_length() }
    }

    /// The share of the nodes with rays that `evidence` matches.
    fn share(&self, evidence: &PoseEvidence) -> f32 {
        (evidence.nodes.len() * self.step) as f32 / self.own.len() as f32
    }

    /// `None` unless `references` all match `least_share` of the nodes.
    fn evidence<const N: usize>(&self, references: [usize; N], least_share: f32) -> Option<PoseEvidence> {
        let errors = |node: usize| {
            let own = self.own[node]?;
            let mut rays = [own; N];
            for (ray, reference) in rays.iter_mut().zip(references) {
                *ray = self.theirs[reference][node]?;
            }
            Some((node, [own.miss(&rays), rays[0].miss(&rays[1..])].map(|angle| (angle * self.focal_length) as f32)))
        };
        let nodes = Vec::from_iter((0..self.own.len()).filter_map(errors));
        if nodes.len() < LEAST_MATCHES {
            return None;
        }
        let [error, theirs] = [0, 1].map(|at| median(nodes.iter().map(|(_, errors)| errors[at]).collect()));
        let is_mirrored = references.iter().any(|&reference| self.mirrored[reference]);
        Some(PoseEvidence { nodes, error, theirs, is_mirrored }).filter(|own| self.share(own) >= least_share)
    }

    fn credible_pairs(&self) -> Vec<PoseEvidence> {
        let pairs = (0..self.theirs.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
        let usable = pairs.filter_map(|pair| self.evidence(pair, LEAST_SHARE));
        let (agreeing, mut others): (Vec<_>, Vec<_>) = usable.partition(|pair| pair.theirs <= CREDIBLE);
        others.retain(|pair| self.share(pair) >= AMPLE_SHARE);
        if agreeing.is_empty() { others } else { agreeing }
    }

    fn credible_singles(&self) -> Vec<PoseEvidence> {
        let mut usable =
            Vec::from_iter((0..self.theirs.len()).filter_map(|one| self.evidence([one], 2.0 * LEAST_SHARE)));
        let most = usable.iter().map(|single| self.share(single)).fold(0.0, f32::max);
        usable.retain(|single| self.share(single) >= RELATIVE_SHARE * most);
        usable
    }
}

/// An error on a logarithmic scale, from 0 for none.
fn log_error(pixels: f32) -> f32 {
    0.25 * rough_log2(1.0 + 64.0 * pixels * pixels)
}

impl PoseCheck {
    /// `None` where too little of the query is matched to tell. `longer_side` is the query's, in pixels.
    pub fn new(
        cpu: Cpu,
        camera: &Camera,
        correspondences: &[&Correspondence],
        longer_side: usize,
        ignore: Option<&IgnoreMask>,
    ) -> Option<PoseCheck> {
        let posed = Vec::from_iter(correspondences.iter().filter_map(|&own| Some((own.camera?, own))));
        let Correspondence { flow, pixels, .. } = posed.first()?.1;
        let (nodes, working_side) = (flow.field.lattice(), pixels.lattice().width.max(pixels.lattice().height) as f32);
        let rays = Rays::new(cpu, camera, &posed, nodes, ignore);
        let (mut pairs, mut singles) = (rays.credible_pairs(), rays.credible_singles());
        let is_mirrored = pairs.iter().chain(&singles).all(|evidence| evidence.is_mirrored);
        [&mut pairs, &mut singles].into_iter().for_each(|all| all.retain(|own| own.is_mirrored == is_mirrored));
        let [usable, lone] =
            [[&pairs, &singles], [&singles, &pairs]].map(|[own, other]| if own.is_empty() { other } else { own });

        // A wrong pose of the query disagrees with every reference, and a wrong pose of a reference only with some.
        let least = |all: &[PoseEvidence], of: fn(&PoseEvidence) -> f32| all.iter().map(of).reduce(f32::min);
        let error = least(usable, |own| own.error)?;
        let verdict = PoseVerdict {
            error: error * longer_side as f32,
            wrong: is_mirrored,
            triangulated: !pairs.is_empty(),
            lone_error: least(&singles, |own| own.error).map(|error| error * longer_side as f32),
        };
        let (logged, total) =
            (|share: f32| log_error(share * 1000.0), usable.iter().map(|own| rays.share(own)).sum::<f32>());
        let mean =
            |of: fn(&PoseEvidence) -> f32| usable.iter().map(|own| logged(of(own)) * rays.share(own) / total).sum();
        let cues = [
            (pairs.len() as f32).sqrt(),
            logged(error),
            mean(|own| own.error),
            logged(least(usable, |own| own.theirs)?),
            mean(|own| own.theirs),
            logged(least(lone, |own| own.error)?),
            logged(least(lone, |own| -own.error)?),
            (total / usable.len() as f32).ln(),
            (1000.0 / working_side).ln(),
        ];
        let [[error, theirs, paired], [lone_error, _, matched]] =
            [pairs, singles].map(|all| spread(cpu, &rays, nodes, &all, working_side));
        Some(PoseCheck { verdict, cues, misplacement: [error, theirs, paired, lone_error, matched] })
    }
}

/// In pooled cells: the mean of each node's least error, that of its references, and the share of nodes that have one.
fn spread(cpu: Cpu, rays: &Rays, nodes: Lattice, all: &[PoseEvidence], side: f32) -> [Raster; 3] {
    let mut least: Vec<Option<[f32; 2]>> = vec![None; nodes.count()];
    for &(node, errors) in all.iter().flat_map(|evidence| &evidence.nodes) {
        if least[node].is_none_or(|known| errors[0] < known[0]) {
            least[node] = Some(errors);
        }
    }
    let density = |of: &dyn Fn([f32; 2]) -> f32| {
        let values = least.iter().map(|errors| errors.map_or(0.0, of) * rays.step as f32);
        Raster::new(nodes, values).resampled(cpu, pooled_cells()).smoothed(cpu)
    };
    let known = density(&|_| 1.0);
    let [own, theirs] = [0, 1].map(|at| {
        Raster::combine(cpu, [&density(&|errors| log_error(errors[at] * side)), &known], |[sum, known]| {
            sum / (known + PRIOR)
        })
    });
    [own, theirs, known]
}
