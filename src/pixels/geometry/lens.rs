//! The camera models, and the distortion that they share.

/// Newton's method converges in a few steps wherever the distortion can be undone.
const MAX_STEPS: usize = 20;
/// In units of the focal length.
const TOLERANCE: f64 = 1e-8;
/// A ray is `[x / z, y / z]`, which has no bound at a right angle.
const WIDEST_ANGLE: f64 = 89f64.to_radians();

/// How a camera's parameters are laid out. The names and orders are COLMAP's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CameraModel {
    /// `f, cx, cy`
    SimplePinhole,
    /// `fx, fy, cx, cy`
    Pinhole,
    /// `f, cx, cy, k`
    SimpleRadial,
    /// `f, cx, cy, k1, k2`
    Radial,
    /// `fx, fy, cx, cy, k1, k2, p1, p2`
    OpenCv,
    /// `fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6`
    FullOpenCv,
    /// `fx, fy, cx, cy, k1, k2, k3, k4`: a fisheye. Only rays within 89 degrees of its axis are used.
    OpenCvFisheye,
}

impl CameraModel {
    pub(crate) const ALL: [CameraModel; 7] = [
        Self::SimplePinhole,
        Self::Pinhole,
        Self::SimpleRadial,
        Self::Radial,
        Self::OpenCv,
        Self::FullOpenCv,
        Self::OpenCvFisheye,
    ];

    /// COLMAP's name for it, such as `SIMPLE_RADIAL`.
    pub fn name(self) -> &'static str {
        match self {
            Self::SimplePinhole => "SIMPLE_PINHOLE",
            Self::Pinhole => "PINHOLE",
            Self::SimpleRadial => "SIMPLE_RADIAL",
            Self::Radial => "RADIAL",
            Self::OpenCv => "OPENCV",
            Self::FullOpenCv => "FULL_OPENCV",
            Self::OpenCvFisheye => "OPENCV_FISHEYE",
        }
    }

    pub(crate) fn parameter_count(self) -> usize {
        match self {
            Self::SimplePinhole => 3,
            Self::Pinhole | Self::SimpleRadial => 4,
            Self::Radial => 5,
            Self::OpenCv | Self::OpenCvFisheye => 8,
            Self::FullOpenCv => 12,
        }
    }

    pub(super) fn has_one_focal_length(self) -> bool {
        matches!(self, Self::SimplePinhole | Self::SimpleRadial | Self::Radial)
    }

    /// The smallest model that holds this one and has two focal lengths.
    pub(super) fn with_two_focal_lengths(self) -> CameraModel {
        match self {
            Self::SimplePinhole => Self::Pinhole,
            Self::SimpleRadial | Self::Radial => Self::OpenCv,
            other => other,
        }
    }
}

/// OpenCV's distortion. It acts on `[x / z, y / z]`, and a fisheye's on a vector of that direction whose length is the angle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distortion {
    /// `k1, k2, p1, p2, k3, k4, k5, k6`
    pub terms: [f64; 8],
    pub is_fisheye: bool,
}

fn with_length([x, y]: [f64; 2], length: fn(f64) -> f64) -> [f64; 2] {
    let own = x.hypot(y);
    if own > 0.0 { [x, y].map(|along| along * length(own) / own) } else { [x, y] }
}

impl Distortion {
    pub fn is_none(&self) -> bool {
        self.terms == [0.0; 8] && !self.is_fisheye
    }

    fn distorted(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [k1, k2, p1, p2, k3, k4, k5, k6] = self.terms;
        let r2 = x * x + y * y;
        let radial = match self.is_fisheye {
            true => 1.0 + r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * k4))),
            false => (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6))),
        };
        [
            x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
            y * radial + 2.0 * p2 * x * y + p1 * (r2 + 2.0 * y * y),
        ]
    }

    /// As [`Self::apply`], for a ray that is known not to fold back.
    pub fn bend(&self, ray: [f64; 2]) -> [f64; 2] {
        self.distorted(if self.is_fisheye { with_length(ray, f64::atan) } else { ray })
    }

    /// `None` for a ray so far off the axis that the polynomial folds it back towards the centre.
    pub fn apply(&self, ray: [f64; 2]) -> Option<[f64; 2]> {
        if self.is_none() {
            return Some(ray);
        }
        let ray = if self.is_fisheye { with_length(ray, f64::atan) } else { ray };
        let outward = |share: f64| {
            let [x, y] = self.distorted(ray.map(|value| share * value));
            x * ray[0] + y * ray[1]
        };
        [0.0, 0.4, 0.6, 0.8, 0.99, 1.0].map(outward).is_sorted().then(|| self.distorted(ray))
    }

    pub fn undo(&self, target: [f64; 2]) -> Option<[f64; 2]> {
        const STEP: f64 = 1e-6;
        if self.is_none() {
            return Some(target);
        }
        let [mut x, mut y] = target;
        for _ in 0..MAX_STEPS {
            let here = self.distorted([x, y]);
            let miss = [target[0] - here[0], target[1] - here[1]];
            if miss[0].abs() + miss[1].abs() < TOLERANCE {
                let ray = if self.is_fisheye { with_length([x, y], f64::tan) } else { [x, y] };
                return self.apply(ray).filter(|_| !self.is_fisheye || x.hypot(y) < WIDEST_ANGLE).map(|_| ray);
            }
            let slope = |moved| [0, 1].map(|axis| (self.distorted(moved)[axis] - here[axis]) / STEP);
            let ([a, c], [b, d]) = (slope([x + STEP, y]), slope([x, y + STEP]));
            x += (d * miss[0] - b * miss[1]) / (a * d - b * c);
            y += (a * miss[1] - c * miss[0]) / (a * d - b * c);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undoing_finds_the_ray_again() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut within = |limit: f64| limit * (2.0 * rng.f64() - 1.0);
            let terms = [0.2, 0.05, 0.01, 0.01, 0.01, 0.05, 0.01, 0.01].map(&mut within);
            let lens = Distortion { terms, is_fisheye: within(1.0) > 0.0 };
            let ray = [0.6, 0.4].map(within);
            let [x, y] = lens.undo(lens.apply(ray).unwrap()).unwrap();
            assert!((x - ray[0]).hypot(y - ray[1]) < 1e-7);
        }
    }

    #[test]
    fn a_fisheye_draws_a_ray_at_its_angle() {
        let lens = Distortion { terms: [0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0], is_fisheye: true };
        assert!((lens.apply([0.0, 1f64.tan()]).unwrap()[1] - 1.5).abs() < 1e-12);
        assert_eq!(Distortion { terms: [0.0; 8], ..lens }.undo([1.6, 0.0]), None);
    }

    #[test]
    fn a_ray_far_outside_does_not_fold_back_into_the_image() {
        let barrel = Distortion { terms: [-0.25, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], is_fisheye: false };
        assert_eq!(barrel.distorted([2.0, 0.0]), [0.0, 0.0]);
        assert_eq!(barrel.apply([2.0, 0.0]), None);
        assert_eq!(barrel.apply([1.0, 0.0]), Some([0.75, 0.0]));
    }
}
