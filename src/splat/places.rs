//! Carries the merit of drawn views back to the Gaussians, and gathers the bad ones into places.

use priqa_kernels::splatting::Evidence;
use serde::Serialize;

use super::audit::Audit;
use super::cloud::Splat;
use super::drawing::Style;
use super::photo::{DepthSketch, PosedPhoto, TRACED_SIDE};
use crate::error::Result;
use crate::pixels::geometry::Camera;
use crate::pixels::geometry::pose::{Vector, distance, plus};
use crate::pixels::map::Map;
use crate::stages::merit::GOOD;

/// Of floaters, and of other places.
const MOST_PLACES: [usize; 2] = [100, 30];
/// A place gathers what lies within this share of its distance from the nearest camera.
const GATHERING: [f64; 2] = [0.08, 0.15];
/// Two balls touch within this many times the sum of their radii.
const TOUCHING: f64 = 1.3;
/// Over all views, a place must spoil this share of one: by its squared error if it is a floater, and else by
/// `GOOD - merit`.
const LEAST_DAMAGE: [f32; 2] = [1e-4, 1e-3];
/// Fewer photos than this do not pin a surface down.
const ENOUGH_PHOTOS: usize = 3;
/// What few photos show is a floater if it is nearer to one than this share of that photo's depth.
const FLOATING: f64 = 0.5;

/// What is wrong with a [`Place`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cause {
    /// Gaussians in what is empty space.
    Floater,
    /// Enough photos show it, but the splat lacks their detail.
    Blurred,
    /// Too few photos show it.
    Unseen,
}

impl Cause {
    /// `floater`, `blurred` or `unseen`.
    pub fn name(self) -> &'static str {
        match self {
            Cause::Floater => "floater",
            Cause::Blurred => "blurred",
            Cause::Unseen => "unseen",
        }
    }
}

/// A part of a splat that is wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// Its centre, in the cameras' coordinates.
    pub position: [f64; 3],
    /// In the cameras' unit.
    pub radius: f64,
    /// What is wrong.
    pub cause: Cause,
    /// The mean merit of its Gaussians. One that the photos contradict has 0.
    pub merit: f64,
    /// The number of those.
    pub gaussians: usize,
    /// The file of the drawn view that shows it best.
    pub view: String,
    /// The file of the nearest photo that shows it, or else of the nearest.
    pub photo: String,
}

/// A [`Place`] before its files have names.
pub struct Found {
    pub place: Place,
    /// Positions among the views and the photos.
    pub view: usize,
    pub photo: usize,
}

/// What the drawn views say of each Gaussian.
pub struct Merits {
    /// Its share of all views, and that times their merit.
    sums: Vec<[f32; 2]>,
    views: Vec<(Camera, DepthSketch)>,
}

impl Merits {
    pub fn new(splat: &Splat) -> Merits {
        Merits { sums: vec![[0.0; 2]; splat.count()], views: vec![] }
    }

    /// `photo` is the camera that the view's lens is taken from.
    pub fn add(&mut self, splat: &Splat, [view, photo]: [&Camera; 2], merit: &Map, style: Style) -> Result<()> {
        let camera = view.shrunk_to(TRACED_SIDE)?;
        let merit = merit.resized(camera.width(), camera.height());
        let weight = (merit.values().len() as f32).recip();
        splat.seen_by(&camera, style.shrunk(photo, &camera), |sorted| {
            let evidence =
                |at: usize| Evidence { cue: merit.values()[at].clamp(0.0, 1.0), weight, ..Evidence::default() };
            sorted.trace(&[], evidence, |index, trace| {
                self.sums[index] = [self.sums[index][0] + trace.share, self.sums[index][1] + trace.cue];
            });
            let drawn = sorted.draw(0..camera.height(), &[]);
            self.views.push((*view, DepthSketch::new(&camera, &drawn, |pixel| splat.depth_of(pixel))?));
            Ok(())
        })
    }

    /// It is 1 for a Gaussian that no view shows.
    pub fn of(&self, index: usize, audit: &Audit) -> f32 {
        match self.sums[index] {
            _ if audit.removed[index] => 0.0,
            [share, merit] if share > 0.0 => merit / share,
            _ => 1.0,
        }
    }
}

struct Member {
    index: usize,
    position: Vector,
    size: f64,
    damage: f32,
}

/// Members that lie together.
struct Cluster {
    centre: Vector,
    radius: f64,
    damage: f32,
    members: Vec<Member>,
}

fn centre_of<'a>(members: impl Iterator<Item = &'a Member>) -> Vector {
    let (sum, weight) = members.fold(([0.0; 3], 0.0), |(sum, weight), own| {
        (plus(sum, own.damage.into(), own.position), weight + f64::from(own.damage))
    });
    sum.map(|along| along / weight)
}

impl Cluster {
    fn new(members: Vec<Member>) -> Cluster {
        let (centre, damage) = (centre_of(members.iter()), members.iter().map(|own| own.damage).sum::<f32>());
        let spread = members
            .iter()
            .map(|own| f64::from(own.damage) * (distance(own.position, centre).powi(2) + own.size.powi(2)));
        Cluster { centre, radius: 1.5 * (spread.sum::<f64>() / f64::from(damage)).sqrt(), damage, members }
    }
}

/// Gathers `count` balls around the worst members in turn, and sorts them from the worst. Each member has a positive
/// damage. `reach` is a ball's radius at a point.
fn clusters(mut members: Vec<Member>, count: usize, reach: impl Fn(Vector) -> f64) -> Vec<Cluster> {
    members.sort_by(|a, b| b.damage.total_cmp(&a.damage));
    let mut clusters = vec![];
    while let Some(seed) = members.first().filter(|_| clusters.len() < count) {
        let (reach, first) = (reach(seed.position).max(2.0 * seed.size), seed.index);
        let centre = centre_of(members.iter().filter(|own| distance(own.position, seed.position) <= reach));
        let is_inside = |own: &mut Member| own.index == first || distance(own.position, centre) <= reach;
        clusters.push(Cluster::new(members.extract_if(.., is_inside).collect()));
    }
    clusters.sort_by(|a, b| b.damage.total_cmp(&a.damage));
    clusters
}

/// A cloud of floaters is one place, however many balls it fills.
fn joined(clusters: Vec<Cluster>) -> Vec<Cluster> {
    let mut joined = Vec::<Cluster>::new();
    for cluster in clusters {
        match joined
            .iter_mut()
            .find(|own| distance(own.centre, cluster.centre) < TOUCHING * (own.radius + cluster.radius))
        {
            Some(own) => *own = Cluster::new(own.members.drain(..).chain(cluster.members).collect()),
            None => joined.push(cluster),
        }
    }
    joined.sort_by(|a, b| b.damage.total_cmp(&a.damage));
    joined
}

/// Of the cameras, the nearest that sees the ball, or else the nearest; and how many see it.
fn nearest<'a>(cluster: &Cluster, cameras: impl Iterator<Item = (&'a Camera, &'a DepthSketch)>) -> (usize, usize) {
    let costs = Vec::from_iter(cameras.map(|(camera, sketch)| {
        let seen = sketch.sees(cluster.centre, cluster.radius);
        // At the edge of a view, half of it is cut off.
        let offside = seen.unwrap_or(0.0);
        (seen.is_none(), distance(camera.centre(), cluster.centre) * (1.0 + 8.0 * offside.powi(3)))
    }));
    let best = (0..costs.len()).min_by(|&a, &b| costs[a].0.cmp(&costs[b].0).then(costs[a].1.total_cmp(&costs[b].1)));
    (best.unwrap_or(0), costs.iter().filter(|(is_unseen, _)| !is_unseen).count())
}

/// Whether the photos contradict a Gaussian, and a third of those that show it see a surface well behind it.
fn is_floater(splat: &Splat, audit: &Audit, index: usize) -> bool {
    audit.removed[index] && {
        let position = splat.placement.to_cameras(splat.gaussians[index].position);
        let votes = audit.sketches.iter().filter_map(|sketch| sketch.is_in_front(position));
        votes.map(|is_in_front| if is_in_front { 2 } else { -1 }).sum::<i32>() >= 0
    }
}

/// The floaters that the photos contradict come first, and each kind by the damage that it does.
pub fn places(splat: &Splat, merits: &Merits, audit: &Audit, photos: &[PosedPhoto]) -> Vec<Found> {
    let (mut found, floaters) =
        (vec![], Vec::from_iter((0..splat.count()).map(|index| is_floater(splat, audit, index))));
    for (kind, are_contradicted) in [true, false].into_iter().enumerate() {
        let members = (0..splat.count()).filter(|&index| floaters[index] == are_contradicted).filter_map(|index| {
            let (gaussian, share) = (&splat.gaussians[index], merits.sums[index][0]);
            let damage = if are_contradicted {
                audit.harm(index) / audit.pixels
            } else {
                share * (GOOD - merits.of(index, audit))
            };
            let size = f64::from(gaussian.scale.iter().sum::<f32>()) / 3.0 / splat.placement.scale;
            (damage > 0.0).then(|| Member {
                index,
                position: splat.placement.to_cameras(gaussian.position),
                size,
                damage,
            })
        });
        let range = |point| photos.iter().map(|photo| distance(photo.camera.centre(), point)).fold(f64::MAX, f64::min);
        // The worst member need not lie in the worst ball, so more are gathered than kept.
        let balls = clusters(members.collect(), 3 * MOST_PLACES[kind], |point| GATHERING[kind] * range(point));
        let clusters = if are_contradicted { joined(balls) } else { balls }.into_iter().take(MOST_PLACES[kind]);
        for cluster in clusters.filter(|cluster| cluster.damage >= LEAST_DAMAGE[kind]) {
            let (photo, witnesses) = nearest(&cluster, photos.iter().map(|photo| &photo.camera).zip(&audit.sketches));
            let is_near =
                distance(photos[photo].camera.centre(), cluster.centre) < FLOATING * audit.sketches[photo].median;
            let cause = match (are_contradicted, witnesses < ENOUGH_PHOTOS) {
                (true, _) => Cause::Floater,
                (false, true) if is_near => Cause::Floater,
                (false, true) => Cause::Unseen,
                (false, false) => Cause::Blurred,
            };
            let share: f32 = cluster.members.iter().map(|own| merits.sums[own.index][0]).sum();
            let place = Place {
                position: cluster.centre,
                radius: cluster.radius,
                cause,
                merit: if are_contradicted {
                    0.0
                } else {
                    (1e3 * f64::from((GOOD - cluster.damage / share).max(0.0))).round() / 1e3
                },
                gaussians: cluster.members.len(),
                view: String::new(),
                photo: String::new(),
            };
            found.push(Found {
                place,
                view: nearest(&cluster, merits.views.iter().map(|(camera, sketch)| (camera, sketch))).0,
                photo,
            });
        }
    }
    found
}
