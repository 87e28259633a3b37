//! Tests the flow's matches against the cameras: whether a query shows what its own camera would have seen.
//!
//! Two references that both show a point fix it in space, whatever the query's camera says. How nearly their rays meet
//! tells how exact the cameras are, and the query's ray must come about as near. Errors are shares of the query's
//! longer side.

use priqa_kernels::raster::{Cpu, Lattice, Raster};

use crate::pixels::geometry::{Camera, Ray};
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::map::Map;
use crate::stages::correspondences::Correspondence;

/// A pair of references must share this share of the nodes, and one alone must match twice as many. Fewer may be chance.
const LEAST_SHARE: f32 = 0.005;
const LEAST_MATCHES: usize = 16;
/// Two references that miss each other by more than this have false matches, unless they share `AMPLE_SHARE`.
const CREDIBLE: f32 = 0.012;
const AMPLE_SHARE: f32 = 0.04;
/// A lone reference counts only with this share of the matches of the one that has most.
const RELATIVE_SHARE: f32 = 0.25;
/// With one reference, nothing tells how exact the cameras are, and this much is allowed.
const LONE_TOLERANCE: f32 = 0.012;
/// A pair is the one sound pair if every other misses by this many times as much, and by more than the least tolerance.
const OUTLYING: f32 = 8.0;
const LEAST_TOLERANCE: f32 = 0.0025;
/// The flow is no more exact than this many of the query's pixels.
const LEAST_PIXELS: f32 = 1.5;
/// A single match is misplaced at this many times the tolerance of the median.
const LOCAL_FACTOR: f32 = 1.5;
/// Misplaced matches are counted on a grid with this many cells a side.
const SIDE: usize = 32;
/// A cell is sound up to the first share of misplaced matches, and wholly misplaced from the second.
const MISPLACED: [f32; 2] = [0.3, 0.65];
/// This share of the nodes counts as sound beforehand, so that a few stray matches mark nothing.
const PRIOR: f32 = 0.03;
/// The share of its fidelity that a misplaced part loses.
const PENALTY: f32 = 0.6;

/// The error that the query may have where references have `theirs` among themselves. Theirs shows only across their
/// epipolar lines, so a small one may be luck and counts more.
fn tolerance(theirs: f32) -> f32 {
    (8.0 * theirs).min(0.01 + 3.0 * theirs).max(LEAST_TOLERANCE)
}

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
    pub verdict: PoseVerdict,
    /// From 0 to 1: how surely each part is not where the camera would see it.
    misplaced: Raster,
}

/// The ray of each node, in the query and in each reference where it is matched.
struct Rays {
    own: Vec<Option<Ray>>,
    theirs: Vec<Vec<Option<Ray>>>,
    /// Turns an angle into a share of the longer side.
    focal_length: f64,
}

/// What one reference, or a pair, says about the query's camera.
struct PoseEvidence {
    references: Vec<usize>,
    matches: usize,
    /// The medians of [`Rays::errors`].
    error: f32,
    theirs: f32,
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
        let counts = |node: usize| kept.as_ref().is_none_or(|kept| kept.values()[node] > 0.5);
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
        Rays { own: own.collect(), theirs, focal_length: camera.relative_focal_length() }
    }

    /// At a node that all of `references` match: the query's error, and theirs among themselves.
    fn errors(&self, node: usize, references: &[usize]) -> Option<[f32; 2]> {
        let rays = references.iter().map(|&reference| self.theirs[reference][node]).collect::<Option<Vec<_>>>()?;
        let angles = [self.own[node]?.miss(&rays), rays[0].miss(&rays[1..])];
        Some(angles.map(|angle| (angle * self.focal_length) as f32))
    }

    /// `None` unless `references` all match `least_share` of the nodes.
    fn evidence(&self, references: Vec<usize>, least_share: f32) -> Option<PoseEvidence> {
        let errors = (0..self.own.len()).filter_map(|node| self.errors(node, &references));
        let (own, theirs): (Vec<_>, Vec<_>) = errors.map(|[own, theirs]| (own, theirs)).unzip();
        let enough = own.len() >= LEAST_MATCHES.max((least_share * self.own.len() as f32) as usize);
        enough.then(|| PoseEvidence { references, matches: own.len(), error: median(own), theirs: median(theirs) })
    }

    fn credible_pairs(&self) -> Vec<PoseEvidence> {
        let pairs = (0..self.theirs.len()).flat_map(|second| (0..second).map(move |first| vec![first, second]));
        let usable = pairs.filter_map(|pair| self.evidence(pair, LEAST_SHARE));
        let (agreeing, mut others): (Vec<_>, Vec<_>) = usable.partition(|pair| pair.theirs <= CREDIBLE);
        others.retain(|pair| pair.matches as f32 >= AMPLE_SHARE * self.own.len() as f32);
        if agreeing.is_empty() { others } else { agreeing }
    }

    fn credible_singles(&self) -> Vec<PoseEvidence> {
        let mut usable =
            Vec::from_iter((0..self.theirs.len()).filter_map(|one| self.evidence(vec![one], 2.0 * LEAST_SHARE)));
        let most = usable.iter().map(|single| single.matches).max().unwrap_or(0);
        usable.retain(|single| single.matches as f32 >= RELATIVE_SHARE * most as f32);
        usable
    }
}

/// The one pair that is left if a badly posed reference spoils all the others.
fn only_sound_pair(pairs: &[PoseEvidence]) -> Option<usize> {
    let best = (0..pairs.len()).min_by(|&a, &b| pairs[a].theirs.total_cmp(&pairs[b].theirs))?;
    let bound = (OUTLYING * pairs[best].theirs).max(LEAST_TOLERANCE);
    let most_matches = pairs.iter().map(|pair| pair.matches).max()?;
    let is_ample = pairs[best].matches as f32 >= RELATIVE_SHARE * most_matches as f32;
    (is_ample && pairs.len() > 2 && pairs.iter().filter(|pair| pair.theirs <= bound).count() == 1).then_some(best)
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
        let nodes = posed.first()?.1.flow.field.lattice();
        let rays = Rays::new(cpu, camera, &posed, nodes, ignore);
        let (mut pairs, singles) = (rays.credible_pairs(), rays.credible_singles());
        let sound_pair = only_sound_pair(&pairs);
        if let Some(sound) = sound_pair {
            pairs = vec![pairs.swap_remove(sound)];
        }
        let matches: usize = pairs.iter().map(|pair| pair.matches).sum();
        let theirs: f32 = pairs.iter().map(|pair| pair.theirs * pair.matches as f32 / matches as f32).sum();
        let usable = if pairs.is_empty() { &singles } else { &pairs };
        // One pair may agree by luck, and then says no more of the cameras' exactness than one reference does.
        let allowed = if pairs.is_empty() || sound_pair.is_some() { LONE_TOLERANCE } else { tolerance(theirs) };
        let allowed = allowed.max(LEAST_PIXELS / longer_side as f32);

        // A wrong pose of the query disagrees with every reference, and a wrong pose of a reference only with some.
        let is_mirrored = |evidence: &PoseEvidence| evidence.references.iter().all(|&at| posed[at].1.is_mirrored);
        let agrees = |evidence: &PoseEvidence| evidence.error <= allowed && !is_mirrored(evidence);
        let least_error = |usable: &[PoseEvidence]| usable.iter().map(|evidence| evidence.error).reduce(f32::min);
        let (error, lone_error) = (least_error(usable)?, least_error(&singles));
        // A badly posed reference widens the tolerance, but a right view still fits the other.
        let lone_tolerance = LONE_TOLERANCE.max(1.5 * theirs).max(LEAST_PIXELS / longer_side as f32);
        let wrong = !usable.iter().any(agrees) || lone_error.is_some_and(|lone| lone > lone_tolerance);

        let is_misplaced = |node: usize| {
            let verdict = |all: &[PoseEvidence]| {
                let reliable = all.iter().filter(|evidence| agrees(evidence));
                let errors = reliable.filter_map(|evidence| rays.errors(node, &evidence.references));
                // Where two references contradict each other, one of the matches is false.
                errors.filter(|[_, theirs]| *theirs <= allowed).map(|[own, _]| own > LOCAL_FACTOR * allowed).min()
            };
            verdict(&pairs).or_else(|| verdict(&singles))
        };
        let known = Vec::from_iter((0..nodes.count()).map(|node| if wrong { Some(true) } else { is_misplaced(node) }));
        let lone_error = lone_error.map(|error| error * longer_side as f32);
        let verdict =
            PoseVerdict { error: error * longer_side as f32, wrong, triangulated: !pairs.is_empty(), lone_error };
        Some(PoseCheck { verdict, misplaced: spread(cpu, nodes, &known) })
    }

    /// The fidelity map, lowered where the query is misplaced. The flow follows such a part, and so finds it sound.
    pub fn mark(&self, fidelity: &Map) -> Map {
        let misplaced = Map::new(SIDE, self.misplaced.values().into()).resized(fidelity.width(), fidelity.height());
        let cells = fidelity.values().iter().zip(misplaced.values());
        Map::new(fidelity.width(), cells.map(|(fidelity, misplaced)| fidelity * (1.0 - PENALTY * misplaced)).collect())
    }
}

/// From the nodes that are known to be misplaced or not, how surely each cell is.
fn spread(cpu: Cpu, nodes: Lattice, misplaced: &[Option<bool>]) -> Raster {
    let density = |counts: fn(&Option<bool>) -> bool| {
        let counted = Raster::new(nodes, misplaced.iter().map(|node| f32::from(counts(node))));
        counted.resampled(cpu, Lattice::new(SIDE, SIDE)).smoothed(cpu)
    };
    Raster::combine(cpu, [&density(|node| *node == Some(true)), &density(Option::is_some)], |[misplaced, known]| {
        let share = misplaced / (known + PRIOR);
        ((share - MISPLACED[0]) / (MISPLACED[1] - MISPLACED[0])).clamp(0.0, 1.0)
    })
}
