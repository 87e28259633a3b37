//! Rigid motions.

use std::array::from_fn;

use crate::error::{Result, fail};

pub type Vector = [f64; 3];

/// How far from a right angle, as a cosine, the axes of a matrix written with few digits may be.
const MAX_SKEW: f64 = 0.02;

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// `a + factor * b`.
pub fn plus(a: Vector, factor: f64, b: Vector) -> Vector {
    from_fn(|axis| a[axis] + factor * b[axis])
}

pub fn distance(a: Vector, b: Vector) -> f64 {
    let offset = plus(a, -1.0, b);
    dot(offset, offset).sqrt()
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn unit<const N: usize>(vector: [f64; N]) -> [f64; N] {
    let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    vector.map(|value| if length.is_normal() { value / length } else { f64::NAN })
}

/// Takes world points into a camera's frame: x right, y down, z forward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// Its rows are the camera's axes in the world.
    rotation: [Vector; 3],
    pub translation: Vector,
}

impl Pose {
    pub const IDENTITY: Pose =
        Pose { rotation: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], translation: [0.0; 3] };

    fn checked(self) -> Result<Pose> {
        if !self.rotation.as_flattened().iter().chain(&self.translation).all(|value| value.is_finite()) {
            fail!(Input, "the pose has a number that is not finite, or a rotation of length 0");
        }
        Ok(self)
    }

    pub fn from_quaternion(quaternion: [f64; 4], translation: Vector) -> Result<Pose> {
        let [w, x, y, z] = unit(quaternion);
        let rotation = [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
            [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
            [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
        ];
        Pose { rotation, translation }.checked()
    }

    /// From a camera-to-world matrix with y up and z back. Blender leaves an object's scale in it.
    pub fn from_opengl(matrix: [[f64; 4]; 3]) -> Result<Pose> {
        let rotation: [Vector; 3] = from_fn(|axis| unit(matrix.map(|row| row[axis] * [1.0, -1.0, -1.0][axis])));
        let centre = matrix.map(|row| row[3]);
        let pose = Pose { rotation, translation: rotation.map(|axis| -dot(axis, centre)) }.checked()?;
        let [x, y, z] = rotation;
        if [dot(x, y), dot(y, z), dot(z, x)].iter().any(|cosine| cosine.abs() > MAX_SKEW) {
            fail!(Input, "the pose is not a rotation: its axes are not at right angles");
        }
        if dot(cross(x, y), z) < 0.0 {
            fail!(Input, "the pose is a mirror image; the axes must be x right, y up and z back");
        }
        Ok(pose)
    }

    pub fn to_opengl(self) -> [[f64; 4]; 4] {
        let ([x, y, z], centre) = (self.rotation, self.centre());
        from_fn(|row| if row < 3 { [x[row], -y[row], -z[row], centre[row]] } else { [0.0, 0.0, 0.0, 1.0] })
    }

    pub fn quaternion(&self) -> [f64; 4] {
        let [[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]] = self.rotation;
        // Each row is a multiple of the quaternion; the one with the largest diagonal is the best conditioned.
        let rows = [
            [1.0 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1.0 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1.0 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1.0 - xx - yy + zz],
        ];
        let best = rows[(0..4).max_by(|&a, &b| rows[a][a].total_cmp(&rows[b][b])).unwrap_or(0)];
        unit(best).map(|value| if best[0] < 0.0 { -value } else { value })
    }

    pub fn to_camera(self, world: Vector) -> Vector {
        from_fn(|axis| dot(self.rotation[axis], world) + self.translation[axis])
    }

    pub fn to_world(self, local: Vector) -> Vector {
        self.direction(from_fn(|axis| local[axis] - self.translation[axis]))
    }

    /// A direction of the camera's frame, in the world.
    pub fn direction(&self, local: Vector) -> Vector {
        from_fn(|axis| dot(self.rotation.map(|row| row[axis]), local))
    }

    pub fn centre(&self) -> Vector {
        self.to_world([0.0; 3])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_conventions_describe_the_same_pose() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut random = |_| 2.0 * rng.f64() - 1.0;
            let (mut quaternion, translation) = (unit::<4>(from_fn(&mut random)), from_fn(&mut random));
            quaternion[0] = quaternion[0].abs();
            let [x, y, z, _] = Pose::from_quaternion(quaternion, translation).unwrap().to_opengl();
            let back = Pose::from_opengl([x, y, z]).unwrap();
            let pairs = quaternion.iter().zip(back.quaternion()).chain(translation.iter().zip(back.translation));
            assert!(pairs.into_iter().all(|(a, b)| (a - b).abs() < 1e-12));
        }
    }

    #[test]
    fn an_opengl_camera_looks_down_minus_z_with_y_up() {
        let pose = Pose::from_opengl([[2.0, 0.0, 0.0, 1.0], [0.0, 2.0, 0.0, 0.0], [0.0, 0.0, 2.0, 0.0]]).unwrap();
        assert_eq!(pose.to_camera([3.0, 1.0, -5.0]), [2.0, -1.0, 5.0]);
    }
}
