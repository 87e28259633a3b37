//! From Gaussians in space to their footprints in a picture.

use std::array::from_fn;
use std::f32::consts::{LN_2, LOG2_E};

use super::harmonics;
use super::scene::{Cloud, Gaussian, LEAST_ALPHA, NEAR, Viewer};

/// Pixels along each side of a block.
pub const BLOCK: usize = 4;
/// Gaussians that are projected side by side, in loops that the compiler vectorises.
const BATCH: usize = 32;
/// Even an opaque Gaussian is too faint to draw beyond this many standard deviations.
const REACH: f32 = 3.5;

/// A Gaussian in a picture. At `[x, y]` from its centre,
/// `-log2(alpha) = faintness + across * (x + lean * y)^2 + down * y^2`, which stays exact for the thinnest needle.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub centre: [f32; 2],
    pub across: f32,
    pub lean: f32,
    pub down: f32,
    pub faintness: f32,
    pub colour: [f32; 3],
    pub depth: f32,
    /// Its first and last column of blocks, and its first and last row.
    pub blocks: [[u16; 2]; 2],
    pub index: u32,
    pub is_left_out: bool,
}

pub struct Projector<'a> {
    cloud: Cloud<'a>,
    pub viewer: &'a Viewer<'a>,
    /// How far a slope moves, at most, for each unit that a point at a depth of 1 does.
    stretch: f32,
}

type Lanes = [f32; BATCH];

#[inline(always)]
fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The binary logarithm of a positive number, within 2e-6. Unlike the system's, it is the same everywhere.
#[inline(always)]
fn log2(value: f32) -> f32 {
    let exponent = (value.to_bits() as i32 - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((value.to_bits() as i32 - (exponent << 23)) as u32);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    exponent as f32 + 2.0 * LOG2_E * ratio * (1.0 + ratio * ratio * (1.0 / 3.0 + 0.2 * ratio * ratio))
}

impl<'a> Projector<'a> {
    pub fn new(cloud: Cloud<'a>, viewer: &'a Viewer<'a>) -> Projector<'a> {
        let steepest = viewer.slopes.as_flattened().iter().fold(0.0, |most: f32, slope| most.max(slope.abs()));
        Projector { cloud, viewer, stretch: (1.0 + steepest * steepest).sqrt() }
    }

    #[inline(always)]
    fn offset(&self, position: [f32; 3]) -> [f32; 3] {
        from_fn(|k| position[k] - self.viewer.centre[k])
    }

    /// `None` only if it is surely not seen.
    #[inline(always)]
    pub fn depth_if_in_view(&self, gaussian: &Gaussian) -> Option<f32> {
        let offset = self.offset(gaussian.position);
        let [x, y, depth] = self.viewer.axes.map(|axis| dot(axis, offset));
        let reach = REACH * self.stretch * gaussian.scale[0].max(gaussian.scale[1]).max(gaussian.scale[2]);
        let within =
            |along: f32, [least, most]: [f32; 2]| (along + reach >= least * depth) & (along - reach <= most * depth);
        let is_seen = within(x, self.viewer.slopes[0]) & within(y, self.viewer.slopes[1]);
        (is_seen & (depth >= NEAR) & (gaussian.opacity >= LEAST_ALPHA)).then_some(depth)
    }

    /// Adds the footprints of the Gaussians whose indices are the low halves of `keys`, in a picture that starts at
    /// the row `top`. Only those that are wanted get a colour, and are added.
    #[inline(always)]
    pub fn project(
        &self,
        keys: &[u64],
        top: usize,
        left_out: &[bool],
        is_wanted: impl Fn(&Footprint) -> bool,
        footprints: &mut Vec<Footprint>,
    ) {
        // Touching them all first lets the cache misses overlap.
        let ends = keys
            .iter()
            .map(|&key| &self.cloud.gaussians[key as u32 as usize])
            .map(|own| [own.position[0], own.colour[2]]);
        std::hint::black_box(ends.fold(0, |bits, [first, last]| bits ^ first.to_bits() ^ last.to_bits()));
        for keys in keys.chunks(BATCH) {
            let mut numbers = [[1.0; BATCH]; 11];
            for (lane, &key) in keys.iter().enumerate() {
                let Gaussian { position: [x, y, z], opacity, scale: [a, b, c], rotation: [w, i, j, k], .. } =
                    self.cloud.gaussians[key as u32 as usize];
                numbers.iter_mut().zip([x, y, z, opacity, a, b, c, w, i, j, k]).for_each(|(row, own)| row[lane] = own);
            }
            let [x, y, across, lean, down, faintness, depth, half_width, half_height] = self.shapes(&numbers);
            for (lane, &key) in keys.iter().enumerate() {
                let (centre, reach) = ([x[lane], y[lane] - top as f32], [half_width[lane], half_height[lane]]);
                // A number that is not finite fails here too.
                if !(0..2).all(|k| reach[k] < f32::INFINITY && centre[k] + reach[k] >= 0.5) {
                    continue;
                }
                let blocks =
                    from_fn(|k| [0.5 - reach[k], reach[k] - 0.5].map(|to| ((centre[k] + to) / BLOCK as f32) as u16));
                let footprint = Footprint {
                    centre,
                    across: across[lane],
                    lean: lean[lane],
                    down: down[lane],
                    faintness: faintness[lane],
                    colour: [0.0; 3],
                    depth: depth[lane],
                    blocks,
                    index: key as u32,
                    is_left_out: left_out.get(key as u32 as usize) == Some(&true),
                };
                if is_wanted(&footprint) {
                    footprints.push(footprint);
                }
            }
        }
        let count = self.cloud.harmonics.len() / self.cloud.gaussians.len().max(1);
        let of = |footprint: &Footprint| &self.cloud.harmonics[footprint.index as usize * count..][..count];
        for footprints in footprints.chunks_mut(BATCH) {
            let ends = footprints.iter().flat_map(|own| of(own).first().zip(of(own).last()));
            std::hint::black_box(ends.fold(0, |bits, (first, last)| bits ^ first.to_bits() ^ last.to_bits()));
            for footprint in footprints {
                let gaussian = &self.cloud.gaussians[footprint.index as usize];
                footprint.colour = harmonics::colour(gaussian.colour, of(footprint), self.offset(gaussian.position));
            }
        }
    }

    /// Each lane's depth, its slopes within their bounds, its place after the lens, and the lens's Jacobian.
    #[inline(always)]
    fn rays(&self, numbers: &[Lanes; 11]) -> (Lanes, [Lanes; 2], [Lanes; 2], [[Lanes; 2]; 2]) {
        let (mut depth, mut held, mut bent) = ([0.0; BATCH], [[0.0; BATCH]; 2], [[0.0; BATCH]; 2]);
        let mut jacobian = [[[1.0; BATCH], [0.0; BATCH]], [[0.0; BATCH], [1.0; BATCH]]];
        let Viewer { axes, slopes, .. } = *self.viewer;
        for lane in 0..BATCH {
            let offset = self.offset([numbers[0][lane], numbers[1][lane], numbers[2][lane]]);
            depth[lane] = dot(axes[2], offset);
            for k in 0..2 {
                bent[k][lane] = dot(axes[k], offset) / depth[lane];
                held[k][lane] = bent[k][lane].max(slopes[k][0]).min(slopes[k][1]);
            }
        }
        if let Some(bend) = self.viewer.bend {
            for lane in 0..BATCH {
                let (place, rows) = bend([held[0][lane], held[1][lane]]);
                let beyond = [0, 1].map(|k| bent[k][lane] - held[k][lane]);
                for k in 0..2 {
                    bent[k][lane] = place[k] + rows[k][0] * beyond[0] + rows[k][1] * beyond[1];
                    [jacobian[k][0][lane], jacobian[k][1][lane]] = rows[k];
                }
            }
        }
        (depth, held, bent, jacobian)
    }

    /// Each lane's centre, its four terms, its depth, and how far it reaches across and down.
    #[inline(always)]
    fn shapes(&self, numbers: &[Lanes; 11]) -> [Lanes; 9] {
        let Viewer { axes, focal, principal, dilation, antialiasing, .. } = *self.viewer;
        let ((depth, held, bent, jacobian), mut shapes) = (self.rays(numbers), [[0.0; BATCH]; 9]);
        let [.., opacity, first, second, third, w, x, y, z] = numbers;
        for lane in 0..BATCH {
            let (scale, w, x, y, z) = ([first[lane], second[lane], third[lane]], w[lane], x[lane], y[lane], z[lane]);
            let own_axes = [
                [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)],
                [2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)],
                [2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)],
            ];
            // Its three axes in the picture: across, and down.
            let (mut u, mut v, inverse) = ([0.0; 3], [0.0; 3], depth[lane].recip());
            for k in 0..3 {
                let (forward, size) = (dot(axes[2], own_axes[k]), scale[k] * inverse);
                let right = (dot(axes[0], own_axes[k]) - held[0][lane] * forward) * size;
                let below = (dot(axes[1], own_axes[k]) - held[1][lane] * forward) * size;
                u[k] = focal[0] * (jacobian[0][0][lane] * right + jacobian[0][1][lane] * below);
                v[k] = focal[1] * (jacobian[1][0][lane] * right + jacobian[1][1][lane] * below);
            }
            // Lagrange's identity gives the determinant without cancellation.
            let normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
            let (bare, trace, blur) = (dot(normal, normal), dot(u, u) + dot(v, v), dilation + antialiasing);
            let (dilated, determinant) = (bare + dilation * (trace + dilation), bare + blur * (trace + blur));
            let (xx, yy) = (dot(u, u) + blur, dot(v, v) + blur);
            let faintness = -log2((opacity[lane] * (dilated / determinant).sqrt()).max(1e-9));
            let reach = 2.0 * LN_2 * (-log2(LEAST_ALPHA) - faintness);
            shapes[0][lane] = focal[0] * bent[0][lane] + principal[0];
            shapes[1][lane] = focal[1] * bent[1][lane] + principal[1];
            shapes[2][lane] = 0.5 * LOG2_E * yy / determinant;
            shapes[3][lane] = -dot(u, v) / yy;
            shapes[4][lane] = 0.5 * LOG2_E / yy;
            shapes[5][lane] = faintness;
            shapes[6][lane] = depth[lane];
            shapes[7][lane] = (reach * xx).sqrt();
            shapes[8][lane] = (reach * yy).sqrt();
        }
        shapes
    }
}
