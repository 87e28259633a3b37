//! How nearly the rays of several cameras meet in one point.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_2;

use super::pose::{Vector, cross, dot};

/// A half-line from a camera's centre. Its direction has unit length.
#[derive(Clone, Copy, Debug)]
pub struct Ray {
    pub origin: Vector,
    pub direction: Vector,
}

impl Ray {
    /// The point at an inverse depth, as a direction from `eye`. That holds for a point at infinity too.
    pub(super) fn seen_from(&self, eye: Vector, inverse_depth: f64) -> Vector {
        from_fn(|axis| self.direction[axis] + inverse_depth * (self.origin[axis] - eye[axis]))
    }

    /// The inverse depth at which `other` passes nearest, times its weight in a least-squares fit, and that weight.
    ///
    /// `other` misses the point by `|other direction x seen_from(other origin, w)|`, which is linear in `w`.
    pub fn parallax(&self, other: &Ray) -> [f64; 2] {
        let baseline = from_fn(|axis| self.origin[axis] - other.origin[axis]);
        let (at_infinity, slope) = (cross(other.direction, self.direction), cross(other.direction, baseline));
        [-dot(at_infinity, slope), dot(slope, slope)]
    }

    /// The angle, as seen from this ray's origin, by which `others` pass the point on it that fits them best.
    /// With one other ray, that is the distance from the epipolar line; with more, they must also agree on one depth.
    pub fn miss(&self, others: &[Ray]) -> f64 {
        let terms = others.iter().map(|other| self.parallax(other));
        let [sum, weight] = terms.fold([0.0; 2], |[sum, total], [own, weight]| [sum + own, total + weight]);
        // A negative depth lies behind the camera.
        let inverse_depth = if weight.is_normal() { (sum / weight).max(0.0) } else { 0.0 };
        let squared_miss = |other: &Ray| {
            let seen = self.seen_from(other.origin, inverse_depth);
            let miss = cross(other.direction, seen);
            if dot(other.direction, seen) > 0.0 { dot(miss, miss) } else { f64::INFINITY }
        };
        others.iter().map(squared_miss).sum::<f64>().sqrt().min(FRAC_PI_2)
    }
}

#[cfg(test)]
mod tests {
    use super::super::pose::unit;
    use super::*;

    fn towards(point: Vector, x: f64) -> Ray {
        Ray { origin: [x, 0.0, 0.0], direction: unit([point[0] - x, point[1], point[2]]) }
    }

    #[test]
    fn rays_to_one_point_meet_and_one_beside_the_epipolar_plane_misses_by_its_angle() {
        let own = towards([0.0, 0.0, 10.0], 0.0);
        assert!(own.miss(&[1.0, -2.0, 0.0].map(|x| towards([0.0, 0.0, 10.0], x))) < 1e-12);
        assert!((own.miss(&[towards([0.0, 0.1, 10.0], 1.0)]) - 0.01).abs() < 1e-4);
    }

    #[test]
    fn a_drift_along_the_epipolar_line_shows_only_with_two_references() {
        let (drifted, others) = (towards([0.2, 0.0, 10.0], 0.0), [1.0, -1.0].map(|x| towards([0.0, 0.0, 10.0], x)));
        assert!(drifted.miss(&others[..1]) < 1e-12 && drifted.miss(&others) > 0.02);
    }

    #[test]
    fn without_a_baseline_or_behind_the_camera_the_whole_angle_counts() {
        let own = towards([0.0, 0.0, 10.0], 0.0);
        assert!((own.miss(&[towards([0.1, 0.0, 10.0], 0.0)]) - 0.01).abs() < 1e-4);
        assert!((own.miss(&[towards([1.1, 0.0, 10.0], 1.0)]) - 0.01).abs() < 1e-4);
    }
}
