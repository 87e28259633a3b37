//! Vector `exp2` and GELU. The polynomials are minimax fits.

use crate::simd::Arithmetic;
use crate::unrolled::cover;

#[inline(always)]
fn polynomial<S: Arithmetic, const N: usize>(simd: S, x: S::Vector, highest_first: [f32; N]) -> S::Vector {
    let mut sum = simd.splat(highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = simd.mul_add(sum, x, simd.splat(coefficient));
    }
    sum
}

/// `2^x` for `x <= 0`, with a relative error of 3e-6. It is clamped at `2^-80`, far enough from the
/// subnormal range that products with it stay at full speed.
#[inline(always)]
pub fn exp2<S: Arithmetic>(simd: S, x: S::Vector) -> S::Vector {
    // Adding 1.5 * 2^23 leaves the rounded integer in the low bits; 127 is the exponent's bias.
    let rounder = simd.splat(12_582_912.0 + 127.0);
    let x = simd.max(simd.splat(-80.0), x);
    let shifted = simd.add(x, rounder);
    let fraction = simd.sub(x, simd.sub(shifted, rounder));
    let power = polynomial(simd, fraction, [0.009_582_873, 0.055_906_482, 0.240_240_99, 0.693_124_2, 1.0]);
    simd.mul(power, simd.low_bits_to_exponent(shifted))
}

/// The erf form of GELU within 2e-6, as `max(x, 0) - |x| * tail(|x|)`. The logarithm of the
/// normal distribution's tail is nearly a parabola, so a short polynomial fits it.
#[inline(always)]
pub fn gelu<S: Arithmetic>(simd: S, x: S::Vector) -> S::Vector {
    let magnitude = simd.abs(x);
    let log_tail = polynomial(
        simd,
        magnitude,
        [-0.000_491_607_24, 0.007_223_861_3, -0.052_209_42, -0.459_531_8, -1.151_022_8, -1.0],
    );
    simd.sub(simd.max(simd.splat(0.0), x), simd.mul(magnitude, exp2(simd, log_tail)))
}

/// Applies GELU to every value.
#[inline(always)]
pub fn gelu_in_place<S: Arithmetic>(simd: S, values: &mut [f32]) {
    cover!(simd, values.len(), |lanes, at| {
        let activated = gelu(lanes, lanes.load(&values[at..]));
        lanes.store(&mut values[at..], activated);
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::plain_gelu;
    use crate::simd::{Level, dispatch};
    use crate::testing::assert_close;

    #[test]
    fn gelu_follows_the_erf_form() {
        let mut inputs: Vec<f32> = (-1500..=1500).map(|i| i as f32 / 100.0).collect();
        inputs.extend([-1e9, -300.0, 300.0, 1e9]);
        let expected: Vec<f32> = inputs.iter().map(|&x| plain_gelu(x)).collect();
        for level in Level::available() {
            let mut values = inputs.clone();
            dispatch!(level, |simd| gelu_in_place(simd, &mut values));
            assert_close(&values, &expected, 2e-6, level.name());
        }
    }

    #[test]
    fn exp2_is_accurate_and_never_subnormal() {
        for level in Level::available() {
            for x in (0..8000).map(|i| i as f32 / -100.0).chain([-500.0, f32::NEG_INFINITY]) {
                let mut out = [0.0; 16];
                dispatch!(level, |simd| simd.store(&mut out, exp2(simd, simd.splat(x))));
                let ratio = out[0] / x.max(-80.0).exp2();
                assert!((ratio - 1.0).abs() < 3.5e-6, "{}: 2^{x} is {}", level.name(), out[0]);
            }
        }
    }
}
