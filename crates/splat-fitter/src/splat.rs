//! A Gaussian in space, its footprint in a camera, and the gradient from the one back to the other.

use std::array::from_fn;

type Vector = [f32; 3];

/// Distances are in units of the scene's median depth.
const NEAREST: f32 = 0.03;
/// Added to each footprint's variance, in square pixels.
const DILATION: f32 = 0.3;

/// Where each group lies among a splat's parameters. Scales are logarithms and the opacity is a logit. The colour is
/// its mean, and then what each axis of the view's direction adds: harmonics of the first order.
pub const CENTRE: usize = 0;
pub const SCALES: usize = 3;
pub const ROTATION: usize = 6;
pub const OPACITY: usize = 10;
pub const COLOUR: usize = 11;
pub const HARMONICS: usize = 14;
pub type Splat = [f32; 24];

#[derive(Clone)]
pub struct Camera {
    pub size: [usize; 2],
    pub focal: [f32; 2],
    pub principal: [f32; 2],
    /// World to camera, by rows.
    pub rotation: [Vector; 3],
    pub translation: Vector,
}

/// A splat on the screen. Its gradient has the same form.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub centre: [f32; 2],
    /// The inverse covariance's `xx`, `xy` and `yy`.
    pub conic: Vector,
    pub opacity: f32,
    pub colour: Vector,
}

pub fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn three(splat: &Splat, start: usize) -> Vector {
    from_fn(|k| splat[start + k])
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The splat's three axes in the world, each as long as its standard deviation.
pub fn axes(splat: &Splat) -> [Vector; 3] {
    let [w, x, y, z] = from_fn(|k| splat[ROTATION + k]);
    let s = 2.0 / (w * w + x * x + y * y + z * z);
    let columns = [
        [1.0 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)],
        [s * (x * y - w * z), 1.0 - s * (x * x + z * z), s * (y * z + w * x)],
        [s * (x * z + w * y), s * (y * z - w * x), 1.0 - s * (x * x + y * y)],
    ];
    from_fn(|k| {
        let scale = splat[SCALES + k].exp();
        columns[k].map(|along| along * scale)
    })
}

/// One splat as one camera sees it.
pub struct Projection {
    pub footprint: Footprint,
    pub depth: f32,
    /// The footprint's variance across and down.
    pub variance: [f32; 2],
    slope: [f32; 2],
    direction: Vector,
    /// The splat's axes in the camera's coordinates, and across and down the screen.
    axes: [Vector; 3],
    flat: [Vector; 2],
}

impl Camera {
    pub fn halved(&self) -> Camera {
        let half = |pair: [f32; 2]| pair.map(|value| value / 2.0);
        let size = self.size.map(|side| side / 2);
        Camera { size, focal: half(self.focal), principal: half(self.principal), ..*self }
    }

    fn to_world(&self, vector: Vector) -> Vector {
        from_fn(|k| dot(self.rotation.map(|row| row[k]), vector))
    }

    /// `None` behind the camera, or far outside its view.
    pub fn project(&self, splat: &Splat) -> Option<Projection> {
        let point: Vector = from_fn(|k| dot(self.rotation[k], three(splat, CENTRE)) + self.translation[k]);
        let (depth, slope) = (point[2], [point[0] / point[2], point[1] / point[2]]);
        let centre: [f32; 2] = from_fn(|k| self.focal[k] * slope[k] + self.principal[k]);
        if depth < NEAREST || (0..2).any(|k| (centre[k] / self.size[k] as f32 - 0.5).abs() > 0.8) {
            return None;
        }
        let axes = axes(splat).map(|axis| self.rotation.map(|row| dot(row, axis)));
        let flat: [Vector; 2] = from_fn(|k| axes.map(|axis| self.focal[k] / depth * (axis[k] - slope[k] * axis[2])));
        let [xx, xy, yy] = [dot(flat[0], flat[0]) + DILATION, dot(flat[0], flat[1]), dot(flat[1], flat[1]) + DILATION];
        let determinant = (xx * yy - xy * xy).max(DILATION * DILATION);
        let direction = self.to_world(point.map(|along| along / dot(point, point).sqrt()));
        let footprint = Footprint {
            centre,
            conic: [yy, -xy, xx].map(|term| term / determinant),
            opacity: sigmoid(splat[OPACITY]),
            colour: from_fn(|k| (splat[COLOUR + k] + dot(three(splat, HARMONICS + 3 * k), direction)).max(0.0)),
        };
        Some(Projection { footprint, depth, variance: [xx, yy], slope, direction, axes, flat })
    }

    /// The gradient of a splat's parameters, given that of its footprint. The colour's direction counts as fixed.
    pub fn gradient(&self, splat: &Splat, seen: &Projection, by: &Footprint) -> Splat {
        let (&Projection { footprint, depth, slope, direction, axes, flat, .. }, mut gradient) = (seen, [0.0; 24]);
        let ([a, b, c], [da, db, dc]) = (footprint.conic, by.conic);
        // The covariance's gradient is `-conic * by * conic`.
        let xy = -(a * b * da + 0.5 * (a * c + b * b) * db + b * c * dc);
        let by_covariance =
            [[-(a * a * da + a * b * db + b * b * dc), xy], [xy, -(b * b * da + b * c * db + c * c * dc)]];
        let by_flat = by_covariance.map(|row| from_fn(|axis| 2.0 * (row[0] * flat[0][axis] + row[1] * flat[1][axis])));
        let zoom = self.focal.map(|focal| focal / depth);

        let by_slope: [f32; 2] =
            from_fn(|k| self.focal[k] * by.centre[k] - zoom[k] * dot(by_flat[k], axes.map(|axis| axis[2])));
        let by_depth =
            -(dot(by_flat[0], flat[0]) + dot(by_flat[1], flat[1]) + by_slope[0] * slope[0] + by_slope[1] * slope[1]);
        gradient[CENTRE..][..3]
            .copy_from_slice(&self.to_world([by_slope[0], by_slope[1], by_depth].map(|term| term / depth)));

        let mut torque = [0.0; 3];
        for (index, axis) in axes.into_iter().enumerate() {
            let [across, down] = from_fn(|k| zoom[k] * by_flat[k][index]);
            let pull = [across, down, -across * slope[0] - down * slope[1]];
            gradient[SCALES + index] = dot(pull, axis);
            torque =
                from_fn(|k| torque[k] + axis[(k + 1) % 3] * pull[(k + 2) % 3] - axis[(k + 2) % 3] * pull[(k + 1) % 3]);
        }
        // A quaternion's gradient is `2 * torque * quaternion / its squared length`.
        let ([i, j, k], [w, x, y, z]) = (self.to_world(torque), from_fn(|k| splat[ROTATION + k]));
        let turned = [-i * x - j * y - k * z, i * w + j * z - k * y, j * w + k * x - i * z, k * w + i * y - j * x];
        gradient[ROTATION..][..4].copy_from_slice(&turned.map(|term| 2.0 * term / (w * w + x * x + y * y + z * z)));

        gradient[OPACITY] = by.opacity * footprint.opacity * (1.0 - footprint.opacity);
        for channel in (0..3).filter(|&channel| footprint.colour[channel] > 0.0) {
            gradient[COLOUR + channel] = by.colour[channel];
            gradient[HARMONICS + 3 * channel..][..3]
                .copy_from_slice(&direction.map(|along| along * by.colour[channel]));
        }
        gradient
    }
}
