//! Turns arrays of any strides into interleaved 8-bit samples.

use std::ops::RangeInclusive;

use numpy::ndarray::ArrayView3;

use crate::calls::Failure;

/// Renderers overshoot [0, 1], so floats are clipped. They are taken to be on another scale, and refused,
/// if more than `MAX_STRAY_SHARE` of them lie outside `PLAUSIBLE`, or any has a magnitude above `MAX_MAGNITUDE`.
const PLAUSIBLE: RangeInclusive<f32> = -0.25..=1.5;
const MAX_STRAY_SHARE: f64 = 0.05;
const MAX_MAGNITUDE: f32 = 16.0;
/// Adding 2^23 leaves the nearest whole number in a float's low bits. Unlike a cast, that vectorises.
const ROUNDING: f32 = (1 << 23) as f32;

/// Counts of values that an image should not have.
#[derive(Default)]
pub struct Outliers {
    stray: usize,
    extreme: usize,
}

pub trait Sample: Copy + Into<f64> {
    fn to_bytes(values: &[Self], bytes: &mut [u8], outliers: &mut Outliers);
}

impl Sample for u8 {
    fn to_bytes(values: &[u8], bytes: &mut [u8], _: &mut Outliers) {
        bytes.copy_from_slice(values);
    }
}

impl Sample for u16 {
    fn to_bytes(values: &[u16], bytes: &mut [u8], _: &mut Outliers) {
        bytes.iter_mut().zip(values).for_each(|(byte, &value)| *byte = ((u32::from(value) + 128) / 257) as u8);
    }
}

impl Sample for f32 {
    fn to_bytes(values: &[f32], bytes: &mut [u8], outliers: &mut Outliers) {
        quantise(values.iter().copied(), bytes, outliers);
    }
}

impl Sample for f64 {
    fn to_bytes(values: &[f64], bytes: &mut [u8], outliers: &mut Outliers) {
        quantise(values.iter().map(|&value| value as f32), bytes, outliers);
    }
}

fn quantise(values: impl ExactSizeIterator<Item = f32>, bytes: &mut [u8], outliers: &mut Outliers) {
    let (count, mut stray, mut bounded) = (values.len(), 0u32, 0u32);
    for (byte, value) in bytes.iter_mut().zip(values) {
        stray += u32::from(!PLAUSIBLE.contains(&value));
        bounded += u32::from(value.abs() <= MAX_MAGNITUDE);
        *byte = (value.clamp(0.0, 1.0) * 255.0 + ROUNDING).to_bits() as u8;
    }
    outliers.stray += stray as usize;
    outliers.extreme += count - bounded as usize;
}

/// The samples of `[y][x][channel]`, in that order.
pub fn interleaved<T: Sample>(image: ArrayView3<T>) -> Result<Vec<u8>, Failure> {
    let (_, width, channels) = image.dim();
    let (mut bytes, mut outliers) = (vec![0; image.len()], Outliers::default());
    let (mut planes, mut gathered) = (vec![0; channels * width], vec![]);
    for (row, out) in image.outer_iter().zip(bytes.chunks_mut(channels * width)) {
        if let Some(values) = row.as_slice() {
            T::to_bytes(values, out, &mut outliers);
            continue;
        }
        for (channel, plane) in row.columns().into_iter().zip(planes.chunks_mut(width)) {
            let values = channel.as_slice().unwrap_or_else(|| {
                gathered.clear();
                channel.iter().for_each(|&value| gathered.push(value));
                &gathered
            });
            T::to_bytes(values, plane, &mut outliers);
        }
        match channels {
            3 => interleave::<3>(&planes, out),
            4 => interleave::<4>(&planes, out),
            _ => out.copy_from_slice(&planes),
        }
    }
    if outliers.extreme > 0 || outliers.stray as f64 > MAX_STRAY_SHARE * image.len() as f64 {
        return Err(Failure::input(complaint(image)));
    }
    Ok(bytes)
}

fn interleave<const N: usize>(planes: &[u8], out: &mut [u8]) {
    let pixels = out.as_chunks_mut::<N>().0;
    let planes: [&[u8]; N] = std::array::from_fn(|channel| &planes[channel * pixels.len()..][..pixels.len()]);
    for (x, pixel) in pixels.iter_mut().enumerate() {
        *pixel = planes.map(|plane| plane[x]);
    }
}

fn complaint<T: Sample>(image: ArrayView3<T>) -> String {
    let values = || image.iter().map(|&value| value.into());
    match values().filter(|value: &f64| !value.is_finite()).count() {
        0 => {
            let (low, high) =
                values().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
            format!(
                "the image's values run from {:?} to {:?}, far outside the range [0, 1] that floats must have; \
                 divide by 255, undo any normalisation, or clamp them",
                low as f32, high as f32
            )
        }
        count => format!("the image is not finite: {count} of its {} values are NaN or infinite", image.len()),
    }
}
