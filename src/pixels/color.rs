//! Colour conversions of [`ndarray`] arrays of any rank, with the three channels on any axis.
//!
//! An array may be strided, permuted or reversed. A large one is shared between the threads of
//! the current rayon pool. Results are not clamped. Each function fails if `axis` is missing or
//! its length is not 3.
//!
//! ```
//! use priqa::ndarray::{Axis, array};
//!
//! let pixels = array![[0.0f32, 0.5, 0.5], [1.0, 1.0, 1.0]];
//! let hsv = priqa::color::rgb_to_hsv(&pixels, Axis(1))?;
//! assert_eq!(hsv, array![[0.5, 1.0, 0.5], [0.0, 0.0, 1.0]]);
//! # Ok::<(), priqa::Error>(())
//! ```

use ndarray::{Array, ArrayRef, Axis, Dimension};
use priqa_kernels::color::convert_pixels;
use priqa_kernels::pixel_function::PixelFunction;
use priqa_kernels::simd::Level;
use priqa_kernels::weighted_sum::WeightedSum;

use crate::error::{Result, fail};

type Matrix = [[f64; 3]; 3];

const GRAY: [f64; 3] = [0.2989, 0.5870, 0.1140];
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];
const RGB_TO_YUV: Matrix = [LUMA, [-0.14714119, -0.2888691, 0.43601035], [0.61497538, -0.51496512, -0.10001026]];
const YUV_TO_RGB: Matrix = [[1.0, 0.0, 1.13988303], [1.0, -0.394642334, -0.58062185], [1.0, 2.03206185, 0.0]];
const RGB_TO_YIQ: Matrix = [LUMA, [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]];
const YIQ_TO_RGB: Matrix =
    [[1.0, 0.95598634, 0.6208248], [1.0, -0.27201283, -0.64720424], [1.0, -1.10674021, 1.70423049]];

mod sealed {
    use super::{Array, ArrayRef, Axis, Dimension, Result};

    pub trait Channel: bytemuck::Pod + Send + Sync {
        fn gray<D: Dimension>(image: &ArrayRef<Self, D>, axis: Axis) -> Result<Array<Self, D>>;
    }

    pub trait Float: ndarray::NdFloat {
        fn of(value: f64) -> Self;
    }
}

/// What [`rgb_to_gray`] takes: `f32`, `f64`, and integers of 8 to 64 bits.
pub trait Channel: sealed::Channel {}
/// `f32` and `f64`.
pub trait Float: Channel + sealed::Float {}

macro_rules! channels {
    ($($type:ty),* => $gray:expr) => {$(
        impl Channel for $type {}
        impl sealed::Channel for $type {
            fn gray<D: Dimension>(image: &ArrayRef<Self, D>, axis: Axis) -> Result<Array<Self, D>> {
                convert(image, axis, $gray)
            }
        }
    )*};
}
channels!(f32, f64 => |rgb: [Self; 3]| [dot(GRAY, rgb)]);
channels!(u8, u16 => WeightedSum::new(GRAY));
channels!(i8, i16, i32, i64, u32, u64 => |rgb: [Self; 3]| [dot(GRAY, rgb.map(|value| value as f64)).round() as Self]);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Float for $type {}
        impl sealed::Float for $type {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
floats!(f32, f64);

#[inline(always)]
fn dot<T: Float>(weights: [f64; 3], [a, b, c]: [T; 3]) -> T {
    T::of(weights[0]) * a + T::of(weights[1]) * b + T::of(weights[2]) * c
}

#[inline(always)]
fn product<T: Float>(matrix: Matrix, pixel: [T; 3]) -> [T; 3] {
    [dot(matrix[0], pixel), dot(matrix[1], pixel), dot(matrix[2], pixel)]
}

/// One instruction each, unlike `min` and `max`, which look for NaN.
#[inline(always)]
fn least_and_most<T: Float>(a: T, b: T) -> (T, T) {
    (if a < b { a } else { b }, if a > b { a } else { b })
}

#[inline(always)]
fn to_hsv<T: Float>([r, g, b]: [T; 3]) -> [T; 3] {
    let (zero, one, (low, high)) = (T::of(0.0), T::of(1.0), least_and_most(r, g));
    let value = least_and_most(high, b).1;
    let range = value - least_and_most(low, b).0;
    // Little is left to do after the division, whose latency sets the pace.
    let (centre, rise) = if r == value {
        (if g < b { one } else { zero }, g - b)
    } else if g == value {
        (T::of(1.0 / 3.0), b - r)
    } else {
        (T::of(2.0 / 3.0), r - g)
    };
    let hue = centre + rise / (T::of(6.0) * range);
    // A grey's hue is NaN here, and one just below 1 has been rounded to it.
    [if hue < one { hue } else { zero }, if value == zero { zero } else { range / value }, value]
}

#[inline(always)]
fn from_hsv<T: Float>([hue, saturation, value]: [T; 3]) -> [T; 3] {
    let sixths = (hue - hue.floor()) * T::of(6.0);
    let channel = |fading: T| {
        let fading = least_and_most(least_and_most(fading, T::of(0.0)).1, T::of(1.0)).0;
        value - value * saturation * fading
    };
    let distance = |centre: f64| (sixths - T::of(centre)).abs();
    [channel(T::of(2.0) - distance(3.0)), channel(distance(2.0) - T::of(1.0)), channel(distance(4.0) - T::of(1.0))]
}

fn convert<T: Channel, D: Dimension, const M: usize>(
    image: &ArrayRef<T, D>,
    axis: Axis,
    conversion: impl PixelFunction<T, M>,
) -> Result<Array<T, D>> {
    if image.shape().get(axis.index()) != Some(&3) {
        fail!(Usage, "an array of shape {:?} does not have 3 channels on axis {}", image.shape(), axis.index());
    }
    Ok(convert_pixels(Level::chosen(), image.view(), axis, conversion))
}

/// 0.2989 R + 0.5870 G + 0.1140 B, rounded for integers: to within 0.52. `axis` stays, with length 1.
pub fn rgb_to_gray<T: Channel, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    T::gray(image, axis)
}

/// Analogue YUV: for RGB in [0, 1], Y is in [0, 1], U within ±0.436 and V within ±0.615.
pub fn rgb_to_yuv<T: Float, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    convert(image, axis, |rgb| product(RGB_TO_YUV, rgb))
}

/// The inverse of [`rgb_to_yuv`].
pub fn yuv_to_rgb<T: Float, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    convert(image, axis, |yuv| product(YUV_TO_RGB, yuv))
}

/// NTSC's YIQ: for RGB in [0, 1], Y is in [0, 1], I within ±0.596 and Q within ±0.523.
pub fn rgb_to_yiq<T: Float, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    convert(image, axis, |rgb| product(RGB_TO_YIQ, rgb))
}

/// The inverse of [`rgb_to_yiq`].
pub fn yiq_to_rgb<T: Float, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    convert(image, axis, |yiq| product(YIQ_TO_RGB, yiq))
}

/// As Python's `colorsys.rgb_to_hsv`: the hue is in [0, 1), and 0 for a grey.
pub fn rgb_to_hsv<T: Float, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    convert(image, axis, to_hsv)
}

/// As Python's `colorsys.hsv_to_rgb`. A hue outside [0, 1) goes round the circle.
pub fn hsv_to_rgb<T: Float, D: Dimension>(image: &ArrayRef<T, D>, axis: Axis) -> Result<Array<T, D>> {
    convert(image, axis, from_hsv)
}
