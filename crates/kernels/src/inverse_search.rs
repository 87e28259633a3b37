//! Finds patches of one image in another that is roughly aligned with it, as dense inverse search does
//! (Kroeger et al., 2016): each patch tries its neighbours' offsets, then takes Gauss-Newton steps that need only
//! its own gradients. The cost is normalised correlation, so gain and bias do not matter.
//!
//! A row of a patch is one vector or two, and its lanes are summed in one order, so every level gives the same bits.

use super::parallel::for_each_chunk;
use super::raster::{Cpu, Lattice, Raster};
use super::simd::{Simd, dispatch};

/// The side of a patch.
const SIDE: usize = 8;
/// The samples that the searched image has beyond each side of the other.
pub const MARGIN: usize = 8;
/// Rows of patches within which offsets spread in one sweep. It is fixed, so threads do not change the result.
const BAND: usize = 12;
/// A patch's energy if it holds only noise of 1.2 grey levels. Fainter patches correlate with nothing.
const NOISE_ENERGY: f32 = (SIDE * SIDE) as f32 * 2.2e-5;
/// The cost of each pixel between an offset and the expected one, and the distance beyond which it stays the same.
const COST_PER_PIXEL: f32 = 0.012;
const FURTHEST_PENALISED: f32 = 6.0;
/// An offset this close to the best, in pixels, is not worth trying.
const SAME_OFFSET: f32 = 0.4;
const STEPS: usize = 3;
/// A step this short, in pixels, is the last.
const CONVERGED: f32 = 0.08;

type Lanes = [f32; SIDE];
type Square = [Lanes; SIDE];

/// What is known about one patch. Offsets are in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Patch {
    /// Whether to look for it at all.
    pub sought: bool,
    /// The offset that wins where the images do not tell.
    pub expected: [f32; 2],
    /// Another offset worth trying.
    pub hint: Option<[f32; 2]>,
    /// The best offset so far.
    pub offset: [f32; 2],
    /// The correlation at that offset, drawn towards 0 for faint patches.
    pub correlation: f32,
    /// From 0 for an edge or a flat patch, whose offset is fixed along one direction at most, to 1 for a corner.
    pub isotropy: f32,
}

/// One search, for patches centred on the samples of `image.lattice().divided(stride)`.
pub struct InverseSearch<'a> {
    /// The image that the patches are cut from.
    pub image: &'a Raster,
    /// The image to search, with [`MARGIN`].
    pub other: &'a Raster,
    /// An even number.
    pub stride: usize,
    /// Every whole offset this near the expected one is tried first.
    pub radius: i32,
}

impl InverseSearch<'_> {
    /// Improves `patches` in one sweep from the top left and one back. An image too small for a patch changes none.
    pub fn run(&self, cpu: Cpu, patches: &mut [Patch]) {
        let Lattice { width, height, .. } = self.image.lattice();
        if width.min(height) < SIDE + 2 {
            return;
        }
        let columns = width.div_ceil(self.stride);
        for backwards in [false, true] {
            let before = Vec::from_iter(patches.iter().map(|patch| patch.sought.then_some(patch.offset)));
            for_each_chunk(patches, BAND * columns, cpu.threads, |band, patches| {
                dispatch!(cpu.level.at_most_eight_lanes(), |simd| self.sweep(
                    simd,
                    backwards,
                    [band * BAND * columns, columns],
                    patches,
                    &before
                ))
            });
        }
    }

    /// `band` starts at the patch numbered `first`. Those of other bands offer their offsets from `before`.
    #[inline(always)]
    fn sweep<S: Simd>(
        &self,
        simd: S,
        backwards: bool,
        [first, columns]: [usize; 2],
        band: &mut [Patch],
        before: &[Option<[f32; 2]>],
    ) {
        for step in 0..band.len() {
            let at = if backwards { band.len() - 1 - step } else { step };
            let (patch, index) = (band[at], first + at);
            if !patch.sought {
                continue;
            }
            let (column, row) = (index % columns, index / columns);
            let offset_of = |index: usize| match band.get(index.wrapping_sub(first)) {
                Some(patch) => patch.sought.then_some(patch.offset),
                None => before.get(index).copied().flatten(),
            };
            let (beside, beyond) = match backwards {
                false => ((column > 0).then(|| index - 1), index.wrapping_sub(columns)),
                true => ((column + 1 < columns).then(|| index + 1), index + columns),
            };
            let offers = [beside.and_then(offset_of), offset_of(beyond), patch.hint.filter(|_| !backwards)];
            let far = |offer: &[f32; 2]| distance(*offer, patch.offset) > SAME_OFFSET;
            if backwards && !offers.iter().flatten().any(far) {
                continue;
            }

            let template = Template::new(simd, self, [column, row], patch.expected);
            let mut best = Fit::untried(patch.offset);
            template.improve(&mut best, patch.offset);
            if !backwards && self.radius > 0 {
                for dy in -self.radius..=self.radius {
                    for dx in -self.radius..=self.radius {
                        template.improve(&mut best, [patch.expected[0] + dx as f32, patch.expected[1] + dy as f32]);
                    }
                }
            }
            for offer in offers.into_iter().flatten() {
                if distance(offer, best.offset) > SAME_OFFSET {
                    template.improve(&mut best, offer);
                }
            }
            for _ in 0..STEPS {
                let next = [best.offset[0] + best.step[0], best.offset[1] + best.step[1]];
                if distance(next, best.offset) < CONVERGED {
                    best.offset = next;
                    break;
                }
                if !template.improve(&mut best, next) {
                    break;
                }
            }
            band[at] =
                Patch { offset: best.offset, correlation: best.correlation, isotropy: template.isotropy, ..patch };
        }
    }
}

/// How a patch matches at one offset.
#[derive(Clone, Copy)]
struct Fit {
    offset: [f32; 2],
    cost: f32,
    correlation: f32,
    /// The Gauss-Newton step from here.
    step: [f32; 2],
}

impl Fit {
    #[inline(always)]
    fn untried(offset: [f32; 2]) -> Fit {
        Fit { offset, cost: f32::INFINITY, correlation: 0.0, step: [0.0; 2] }
    }
}

/// A patch and its gradients, each less its mean.
struct Template<'a, S> {
    simd: S,
    other: &'a Raster,
    /// The top left corner in `other`, at no offset.
    corner: [f32; 2],
    expected: [f32; 2],
    values: Square,
    gradients: [Square; 2],
    mean: f32,
    energy: f32,
    /// The product of `values` with each gradient.
    own_moments: [f32; 2],
    /// xx, xy and yy of the inverse of the damped structure tensor.
    inverse: [f32; 3],
    isotropy: f32,
}

impl<'a, S: Simd> Template<'a, S> {
    /// A patch at the border moves inwards.
    #[inline(always)]
    fn new(simd: S, search: &InverseSearch<'a>, [column, row]: [usize; 2], expected: [f32; 2]) -> Self {
        let (Lattice { width, height, .. }, image) = (search.image.lattice(), search.image.values());
        let start = |node: usize, len: usize| {
            (node * search.stride + search.stride / 2).saturating_sub(SIDE / 2).clamp(1, len - SIDE - 1)
        };
        let (left, top) = (start(column, width), start(row, height));
        let around = Window::<{ SIDE + 2 }>::new(image, width, [left - 1, top - 1]);
        let ([mut values, mut across, mut down], half) = ([[[0.0; SIDE]; SIDE]; 3], simd.splat(0.5));
        for x in (0..SIDE).step_by(S::LANES) {
            for y in 0..SIDE {
                simd.store(&mut values[y][x..], around.load(simd, x + 1, y + 1));
                let (left, right) = (around.load(simd, x, y + 1), around.load(simd, x + 2, y + 1));
                simd.store(&mut across[y][x..], simd.mul(half, simd.sub(right, left)));
                let (above, below) = (around.load(simd, x + 1, y), around.load(simd, x + 1, y + 2));
                simd.store(&mut down[y][x..], simd.mul(half, simd.sub(below, above)));
            }
        }
        let [mean, _, _] = [centre(simd, &mut values), centre(simd, &mut across), centre(simd, &mut down)];
        let (xx, xy, yy) = (dot(simd, &across, &across), dot(simd, &across, &down), dot(simd, &down, &down));
        let isotropy = 2.0 * (xx * yy - xy * xy).max(0.0).sqrt() / (xx + yy + NOISE_ENERGY);
        // Damping keeps a patch from sliding along an edge.
        let damping = 0.05 * (xx + yy) + 0.25 * NOISE_ENERGY;
        let (xx, yy) = (xx + damping, yy + damping);
        let scale = 1.0 / (xx * yy - xy * xy);
        Template {
            simd,
            other: search.other,
            corner: [(left + MARGIN) as f32, (top + MARGIN) as f32],
            expected,
            mean,
            energy: dot(simd, &values, &values),
            own_moments: [dot(simd, &values, &across), dot(simd, &values, &down)],
            values,
            gradients: [across, down],
            inverse: [yy * scale, -xy * scale, xx * scale],
            isotropy,
        }
    }

    /// Moves `best` to `offset`, if the patch fits better there.
    #[inline(always)]
    fn improve(&self, best: &mut Fit, offset: [f32; 2]) -> bool {
        let (simd, Lattice { width, height, .. }) = (self.simd, self.other.lattice());
        let (x, y) = (self.corner[0] + offset[0], self.corner[1] + offset[1]);
        if !(x >= 0.0 && y >= 0.0 && x < (width - SIDE) as f32 && y < (height - SIDE) as f32) {
            return false;
        }
        let (left, top) = (x as i32, y as i32);
        let [across, down, mean] = [simd.splat(x - left as f32), simd.splat(y - top as f32), simd.splat(self.mean)];
        let there = Window::<{ SIDE + 1 }>::new(self.other.values(), width, [left as usize, top as usize]);
        let mut found = [[0.0; SIDE]; SIDE];
        for x in (0..SIDE).step_by(S::LANES) {
            let mut upper = there.shifted(simd, x, 0, across);
            for (y, found) in (1..).zip(&mut found) {
                let lower = there.shifted(simd, x, y, across);
                // Taking the template's mean off keeps the energy from cancelling.
                simd.store(&mut found[x..], simd.add(simd.sub(upper, mean), simd.mul(down, simd.sub(lower, upper))));
                upper = lower;
            }
        }
        let sum = total(simd, &found);
        let energy = (dot(simd, &found, &found) - sum * sum / (SIDE * SIDE) as f32).max(0.0);
        let (own, theirs) = (self.energy + NOISE_ENERGY, energy + NOISE_ENERGY);
        let normaliser = 1.0 / (own * theirs).sqrt();
        let correlation = dot(simd, &found, &self.values) * normaliser;
        let cost = COST_PER_PIXEL * distance(offset, self.expected).min(FURTHEST_PENALISED) - correlation;
        let is_better = cost < best.cost;
        if is_better {
            let gain = own * normaliser;
            let error_x = self.own_moments[0] - gain * dot(simd, &found, &self.gradients[0]);
            let error_y = self.own_moments[1] - gain * dot(simd, &found, &self.gradients[1]);
            let [xx, xy, yy] = self.inverse;
            *best = Fit { offset, cost, correlation, step: [xx * error_x + xy * error_y, xy * error_x + yy * error_y] };
        }
        is_better
    }
}

/// `N` by `N` samples of an image, whose bounds are checked once.
struct Window<'a, const N: usize> {
    values: &'a [f32],
    stride: usize,
}

impl<'a, const N: usize> Window<'a, N> {
    #[inline(always)]
    fn new(image: &'a [f32], stride: usize, [left, top]: [usize; 2]) -> Self {
        Window { values: &image[top * stride + left..][..(N - 1) * stride + N], stride }
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, x: usize, y: usize) -> S::Vector {
        assert!(x + S::LANES <= N && y < N);
        // SAFETY: `values` reaches to the end of the last row, and the vector lies within a row.
        unsafe { simd.read(self.values.as_ptr().add(y * self.stride + x)) }
    }

    /// Interpolated at a `share` of a sample further right.
    #[inline(always)]
    fn shifted<S: Simd>(&self, simd: S, x: usize, y: usize, share: S::Vector) -> S::Vector {
        let (a, b) = (self.load(simd, x, y), self.load(simd, x + 1, y));
        simd.add(a, simd.mul(share, simd.sub(b, a)))
    }
}

#[inline(always)]
fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).abs() + (a[1] - b[1]).abs()
}

#[inline(always)]
fn sum_of_lanes(x: Lanes) -> f32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::*;
        let [low, high] = bytemuck::cast::<Lanes, [__m128; 2]>(x);
        let mut four = _mm_add_ps(low, high);
        // Without a barrier the compiler pairs lanes of different sums, and shuffles more than it adds.
        std::arch::asm!("/* {} */", inout(xmm_reg) four, options(pure, nomem, nostack, preserves_flags));
        let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_add_ss(two, _mm_shuffle_ps::<1>(two, two)))
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every 64-bit ARM has NEON, and each load reads half of `x`.
    unsafe {
        use std::arch::aarch64::*;
        let four = vaddq_f32(vld1q_f32(x.as_ptr()), vld1q_f32(x[4..].as_ptr()));
        vpadds_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four)))
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
    }
}

#[inline(always)]
fn total<S: Simd>(simd: S, patch: &Square) -> f32 {
    let mut sums = [0.0; SIDE];
    for x in (0..SIDE).step_by(S::LANES) {
        let mut sum = simd.load(&patch[0][x..]);
        for row in &patch[1..] {
            sum = simd.add(sum, simd.load(&row[x..]));
        }
        simd.store(&mut sums[x..], sum);
    }
    sum_of_lanes(sums)
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &Square, b: &Square) -> f32 {
    let mut products = [[0.0; SIDE]; SIDE];
    for x in (0..SIDE).step_by(S::LANES) {
        for y in 0..SIDE {
            simd.store(&mut products[y][x..], simd.mul(simd.load(&a[y][x..]), simd.load(&b[y][x..])));
        }
    }
    total(simd, &products)
}

/// Takes the mean off, and returns it.
#[inline(always)]
fn centre<S: Simd>(simd: S, patch: &mut Square) -> f32 {
    let mean = total(simd, patch) / (SIDE * SIDE) as f32;
    for values in patch.as_flattened_mut().chunks_exact_mut(S::LANES) {
        simd.store(values, simd.sub(simd.load(values), simd.splat(mean)));
    }
    mean
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Level;
    use crate::testing::{assert_close, cases, plain_raster, random_values, sample};

    /// The correlation of a patch with the other image at a whole offset.
    fn plain_correlation(image: &Raster, other: &Raster, [left, top]: [isize; 2], [dx, dy]: [isize; 2]) -> f32 {
        let centred = |raster: &Raster, left: isize, top: isize| {
            let values = plain_raster(Lattice::new(SIDE, SIDE), |x, y| sample(raster, left + x, top + y));
            let mean = values.values().iter().sum::<f32>() / (SIDE * SIDE) as f32;
            values.values().iter().map(|value| value - mean).collect::<Vec<_>>()
        };
        let (a, b) =
            (centred(image, left, top), centred(other, left + dx + MARGIN as isize, top + dy + MARGIN as isize));
        let product = crate::testing::plain_dot;
        product(&a, &b) / ((product(&a, &a) + NOISE_ENERGY) * (product(&b, &b) + NOISE_ENERGY)).sqrt()
    }

    #[test]
    fn a_shift_is_found_despite_gain_and_bias_and_alike_at_every_level() {
        cases(10, |rng, level| {
            let lattice = Lattice::new(rng.usize(10..90), rng.usize(10..90));
            let padded = Lattice::new(lattice.width + 2 * MARGIN, lattice.height + 2 * MARGIN);
            let plain = Cpu { level: Level::available().next().unwrap(), threads: 1 };
            let other = Raster::new(padded, random_values(rng, padded.count(), 1.0)).smoothed(plain);
            let (shift, margin) = ([rng.isize(-3..=3), rng.isize(-3..=3)], MARGIN as isize);
            let image =
                plain_raster(lattice, |x, y| 0.2 + 0.7 * sample(&other, x + margin + shift[0], y + margin + shift[1]));
            let search = InverseSearch { image: &image, other: &other, stride: 4, radius: 3 };
            let [patches, plain_patches] = [Cpu { level, threads: 3 }, plain].map(|cpu| {
                let mut patches = vec![Patch { sought: true, ..Patch::default() }; lattice.divided(4).count()];
                search.run(cpu, &mut patches);
                patches
            });
            assert_eq!(patches, plain_patches);
            patches.iter().for_each(|patch| assert_close(&patch.offset, &shift.map(|by| by as f32), 0.1, "offset"));

            let wrong = [rng.isize(-5..=5), rng.isize(-5..=5)];
            let mut fit = Fit::untried([0.0; 2]);
            Template::new(crate::simd::Plain::<4>, &search, [0, 0], [0.0; 2])
                .improve(&mut fit, wrong.map(|by| by as f32));
            assert_close(&[fit.correlation], &[plain_correlation(&image, &other, [1, 1], wrong)], 1e-4, "correlation");
        });
    }
}
