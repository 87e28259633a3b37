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
    /// The angle, as seen from this ray's origin, by which `others` pass the point on it that fits them best.
    ///
    /// With one other ray, that is the distance from the epipolar line; with more, they must also agree on one depth.
    /// The point at inverse depth `w` is seen from another origin along `v = direction + w * (origin - other origin)`,
    /// and the other ray misses it by `|other direction x v|`. That is linear in `w`, and holds without a baseline too.
    pub fn miss(&self, others: &[Ray]) -> f64 {
        let baseline = |other: &Ray| -> Vector { from_fn(|axis| self.origin[axis] - other.origin[axis]) };
        let (mut product, mut square) = (0.0, 0.0);
        for other in others {
            let (at_infinity, slope) =
                (cross(other.direction, self.direction), cross(other.direction, baseline(other)));
            (product, square) = (product + dot(at_infinity, slope), square + dot(slope, slope));
        }
        // A negative depth lies behind the camera.
        let inverse_depth = if square.is_normal() { (-product / square).max(0.0) } else { 0.0 };
        let squared_miss = |other: &Ray| {
            let seen: Vector = from_fn(|axis| self.direction[axis] + inverse_depth * baseline(other)[axis]);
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
