//! Applies a function to each three-channel pixel of an array of any rank and layout.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::__m256i;
use std::cmp::Reverse;
use std::mem::MaybeUninit;

use bytemuck::Pod;
use ndarray::{Array, ArrayView, ArrayView2, ArrayViewD, ArrayViewMut2, ArrayViewMutD, Axis, Dimension, Ix2};

use crate::simd::{Level, dispatch};

/// Fewer values than this are not worth sharing between threads.
const VALUES_PER_TASK: usize = 1 << 18;
/// A result of this size would not stay in the cache beside its input.
const LARGE_BYTES: usize = if cfg!(test) { 512 } else { 4_000_000 };

/// Turns a pixel's three channels into `M`, which is 1 or 3. It must be inlined to be vectorised.
pub trait Conversion<T, const M: usize>: Copy + Sync {
    fn pixel(self, pixel: [T; 3]) -> [T; M];

    /// The same for a vector of each channel, where that is written by hand.
    ///
    /// # Safety
    /// The CPU has AVX2.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn vectors(self, _channels: [__m256i; 3]) -> Option<[__m256i; M]> {
        None
    }
}

impl<T, const M: usize, F: Fn([T; 3]) -> [T; M] + Copy + Sync> Conversion<T, M> for F {
    #[inline(always)]
    fn pixel(self, pixel: [T; 3]) -> [T; M] {
        self(pixel)
    }
}

#[derive(Clone, Copy)]
struct Path {
    level: Level,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    large: bool,
}

/// Maps the three channels along `axis` to `M`, on the current rayon pool. The result's axes lie
/// in memory in the same order as the input's.
pub fn convert_pixels<T: Pod + Send + Sync, D: Dimension, const M: usize>(
    level: Level,
    input: ArrayView<T, D>,
    axis: Axis,
    conversion: impl Conversion<T, M>,
) -> Array<T, D> {
    assert_eq!(input.len_of(axis), 3);
    let mut order = D::zeros(input.ndim());
    order.slice_mut().iter_mut().enumerate().for_each(|(position, index)| *index = position);
    order.slice_mut().sort_by_key(|&index| Reverse(input.strides()[index].unsigned_abs()));
    let (mut stored, mut back) = (order.clone(), order.clone());
    for (position, &index) in order.slice().iter().enumerate() {
        stored[position] = if index == axis.index() { M } else { input.shape()[index] };
        back[index] = position;
    }
    let mut output = Array::<T, D>::uninit(stored).permuted_axes(back);

    if !output.is_empty() {
        // Channels go last, and a leading axis of one makes room for a lone pixel.
        let others = order.slice().iter().copied().filter(|&index| index != axis.index());
        let walk: Vec<usize> = others.chain([axis.index()]).collect();
        let mut from = input.into_dyn().permuted_axes(&walk[..]).insert_axis(Axis(0));
        let mut to = output.view_mut().into_dyn().permuted_axes(&walk[..]).insert_axis(Axis(0));
        let row = Axis(from.ndim() - 2);
        for outer in (0..row.index()).rev().map(Axis) {
            if !(from.view().merge_axes(outer, row) && to.merge_axes(outer, row)) {
                break;
            }
            from.merge_axes(outer, row);
        }
        let large = to.len() * size_of::<T>() >= LARGE_BYTES;
        convert_rows(Path { level, large }, from, to, conversion);
    }
    // SAFETY: `convert_rows` visits every row, and `convert_row` writes every value of one.
    unsafe { output.assume_init() }
}

/// Both arrays are `[.., pixel, channel]`.
fn convert_rows<T: Pod + Send + Sync, const M: usize>(
    path: Path,
    input: ArrayViewD<T>,
    mut output: ArrayViewMutD<MaybeUninit<T>>,
    conversion: impl Conversion<T, M>,
) {
    if input.ndim() > 2 && input.len_of(Axis(0)) == 1 || input.ndim() > 2 && input.len() <= VALUES_PER_TASK {
        for (input, output) in input.outer_iter().zip(output.outer_iter_mut()) {
            convert_rows(path, input, output, conversion);
        }
    } else if input.len() > VALUES_PER_TASK {
        let half = input.len_of(Axis(0)) / 2;
        let (inputs, outputs) = (input.split_at(Axis(0), half), output.split_at(Axis(0), half));
        let halves = (
            || convert_rows(path, inputs.0, outputs.0, conversion),
            || convert_rows(path, inputs.1, outputs.1, conversion),
        );
        if rayon::current_num_threads() > 1 {
            rayon::join(halves.0, halves.1);
        } else {
            (halves.0)();
            (halves.1)();
        }
    } else {
        let (input, output) = (input.into_dimensionality::<Ix2>(), output.into_dimensionality::<Ix2>());
        convert_row(path, input.expect("two axes are left"), output.expect("two axes are left"), conversion);
    }
}

fn convert_row<T: Pod, const M: usize>(
    path: Path,
    input: ArrayView2<T>,
    mut output: ArrayViewMut2<MaybeUninit<T>>,
    conversion: impl Conversion<T, M>,
) {
    if let (Some(input), Some(output)) = (input.as_slice(), output.as_slice_mut()) {
        return dispatch!(path.level, || {
            let (input, output) = (input.as_chunks::<3>().0, output.as_chunks_mut::<M>().0);
            #[cfg(target_arch = "x86_64")]
            if super::triples::convert(path.level, input, output, path.large, conversion) {
                return;
            }
            for (&pixel, out) in input.iter().zip(output) {
                for (out, value) in out.iter_mut().zip(conversion.pixel(pixel)) {
                    out.write(value);
                }
            }
        });
    }
    let (len, channels) = (input.nrows(), [0, 1, 2].map(|channel| input.column(channel)));
    let mut columns = output.columns_mut().into_iter();
    let mut columns: [_; M] = std::array::from_fn(|_| columns.next().expect("the output has M channels"));
    if let [Some(a), Some(b), Some(c)] = channels.map(|channel| channel.to_slice())
        && columns[0].is_standard_layout()
    {
        let planes = columns.map(|column| column.into_slice().expect("all columns have one stride"));
        return dispatch!(path.level, || {
            let (a, b, c, mut planes) = (&a[..len], &b[..len], &c[..len], planes.map(|plane| &mut plane[..len]));
            for i in 0..len {
                for (plane, value) in planes.iter_mut().zip(conversion.pixel([a[i], b[i], c[i]])) {
                    plane[i].write(value);
                }
            }
        });
    }
    dispatch!(path.level, || {
        for i in 0..len {
            for (column, value) in
                columns.iter_mut().zip(conversion.pixel([channels[0][i], channels[1][i], channels[2][i]]))
            {
                column[i].write(value);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use ndarray::{ArrayD, Slice};

    use super::*;
    use crate::testing::cases;

    fn check_interleaved<T: Pod + Send + Sync + PartialEq + std::fmt::Debug>(
        level: Level,
        len: usize,
        value: fn(u64) -> T,
    ) {
        let mut rng = fastrand::Rng::with_seed(len as u64);
        let pixels = Array::from_shape_simple_fn((len, 3), || value(rng.u64(..)));
        assert_eq!(
            convert_pixels(level, pixels.view(), Axis(1), |[a, b, c]: [T; 3]| [c, a, b]),
            pixels.select(Axis(1), &[2, 0, 1])
        );
        assert_eq!(
            convert_pixels(level, pixels.view(), Axis(1), |[_, b, _]: [T; 3]| [b]),
            pixels.select(Axis(1), &[1])
        );
    }

    #[test]
    fn interleaved_values_of_every_size_keep_their_pixels() {
        cases(10, |rng, level| {
            check_interleaved(level, rng.usize(1..150), |bits| bits as u8);
            check_interleaved(level, rng.usize(1..150), |bits| bits as u16);
            check_interleaved(level, rng.usize(1..150), |bits| bits as u32);
            check_interleaved(level, rng.usize(1..150), |bits| bits);
        });
    }

    #[test]
    fn every_layout_gives_the_same_pixels() {
        cases(60, |rng, level| {
            let mut shape: Vec<usize> =
                (0..rng.usize(1..5)).map(|_| rng.choice([0, 1, 1, 2, 3, 4, 7, 21]).unwrap()).collect();
            if rng.u8(..30) == 0 {
                shape = vec![310; 3];
            }
            let (channels, mut order) = (rng.usize(..shape.len()), (0..shape.len()).collect::<Vec<_>>());
            shape[channels] = 3;
            let steps: Vec<isize> = shape.iter().map(|_| rng.choice([1, 1, 1, 1, -1, 2]).unwrap()).collect();
            let stored: Vec<usize> = shape.iter().zip(&steps).map(|(len, step)| len * step.unsigned_abs()).collect();
            let array = ArrayD::from_shape_simple_fn(stored, || rng.i32(..) / 8);
            rng.shuffle(&mut order);
            let axis = Axis(order.iter().position(|&index| index == channels).unwrap());
            let view =
                array.slice_each_axis(|along| Slice::new(0, None, steps[along.axis.index()])).permuted_axes(order);

            let rotated = convert_pixels(level, view.view(), axis, |[a, b, c]: [i32; 3]| [b, c, a]);
            assert_eq!(rotated, view.select(axis, &[1, 2, 0]));
            let summed = convert_pixels(level, view.view(), axis, |[a, b, c]: [i32; 3]| [a + b + c]);
            assert_eq!(summed, view.sum_axis(axis).insert_axis(axis));
        });
    }
}
