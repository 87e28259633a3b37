//! A splat from above, and its places in their views, as the report's `places.js` draws them.

use serde_json::{Value, json};

use crate::batch::row::rounded;
use crate::pixels::geometry::Camera;
use crate::pixels::geometry::pose::{Vector, cross, distance, dot, plus, unit};
use crate::splat::{Place, Splat};

const POINTS: usize = 3000;
/// The map leaves out this share of the Gaussians on each side, which are mostly sky.
const OUTLYING: f64 = 0.05;

/// Takes points to a square from 0 to 100.
struct Plan {
    axes: [Vector; 2],
    middle: [f64; 2],
    scale: f64,
}

/// Right and towards the viewer, on the ground. Cameras are held level, so their mean y is down, unless they turn
/// about their line of sight, as a drone's do.
fn ground(cameras: &[Camera]) -> [Vector; 2] {
    let sum = |axis: usize| cameras.iter().fold([0.0; 3], |sum, camera| plus(sum, 1.0, camera.axes()[axis]));
    let is_level = dot(sum(1), sum(1)).sqrt() > 0.5 * cameras.len() as f64;
    let (down, [right, _, forward]) = (unit(if is_level { sum(1) } else { sum(2) }), cameras[0].axes());
    let nearer = Some(unit(cross(down, right))).filter(|axis| axis[0].is_finite()).unwrap_or(forward);
    [cross(nearer, down), nearer].map(|axis| axis.map(|along| if along.is_finite() { along } else { 0.0 }))
}

impl Plan {
    fn new(cameras: &[Camera], points: &[Vector]) -> Plan {
        let axes = ground(cameras);
        let spans = axes.map(|axis| {
            let mut along = Vec::from_iter(points.iter().map(|&point| dot(point, axis)));
            along.sort_by(f64::total_cmp);
            let cut = (OUTLYING * along.len() as f64) as usize;
            let all =
                along[cut..along.len() - cut].iter().copied().chain(cameras.iter().map(|own| dot(own.centre(), axis)));
            all.fold([f64::MAX, f64::MIN], |[least, most], own| [least.min(own), most.max(own)])
        });
        let side = spans.iter().map(|[least, most]| most - least).fold(1e-9, f64::max);
        Plan { axes, middle: spans.map(|[least, most]| (least + most) / 2.0), scale: 100.0 / side }
    }

    fn of(&self, point: Vector) -> [f64; 2] {
        [0, 1].map(|k| rounded(50.0 + self.scale * (dot(point, self.axes[k]) - self.middle[k]), 1))
    }

    fn of_camera(&self, camera: &Camera) -> [f64; 3] {
        let ([x, y], [across, down]) = (self.of(camera.centre()), self.axes.map(|axis| dot(camera.axes()[2], axis)));
        [x, y, down.atan2(across).to_degrees().round()]
    }
}

/// The place's box in a view, as `[x, y, width, height]`.
fn box_in(view: &Camera, place: &Place) -> Option<[f64; 4]> {
    let [x, y] = view.project(place.position)?;
    let reach = (view.intrinsics()[0] * place.radius / distance(view.centre(), place.position)).max(6.0);
    let (left, top) = ((x - reach).max(0.0), (y - reach).max(0.0));
    let (right, bottom) = ((x + reach).min(view.width() as f64), (y + reach).min(view.height() as f64));
    Some([left, top, right - left, bottom - top].map(f64::round))
}

/// Each place comes with the camera of its view, and the name of that view's row.
pub fn findings(splat: &Splat, photos: &[Camera], next: &[Camera], places: &[(&Place, &Camera, &str)]) -> Value {
    let solid = splat.gaussians.iter().step_by(splat.count().div_ceil(POINTS)).filter(|own| own.opacity > 0.1);
    let points = Vec::from_iter(solid.map(|gaussian| splat.placement.to_cameras(gaussian.position)));
    let plan = Plan::new(photos, &points);
    let places = places.iter().map(|&(place, view, row)| {
        let (mut entry, [x, y]) = (json!(place), plan.of(place.position).map(|along| along.clamp(0.0, 100.0)));
        entry["plan"] = json!([x, y, rounded((plan.scale * place.radius).min(8.0), 1)]);
        (entry["box"], entry["view"]) = (json!(box_in(view, place)), row.into());
        entry
    });
    json!({
        "splat": splat.file.to_string_lossy(),
        "points": Vec::from_iter(points.iter().map(|&point| plan.of(point))),
        "photos": Vec::from_iter(photos.iter().map(|camera| plan.of_camera(camera))),
        "next": Vec::from_iter(next.iter().map(|camera| plan.of_camera(camera))),
        "places": Vec::from_iter(places),
    })
}
