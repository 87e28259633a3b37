//! Applies a function to each three-channel pixel of an array of any rank and layout.

use std::cmp::Reverse;
use std::mem::MaybeUninit;

use bytemuck::Pod;
use ndarray::{Array, ArrayView, ArrayView2, ArrayViewD, ArrayViewMut2, ArrayViewMutD, Axis, Dimension, Ix2};

use crate::pixel_function::PixelFunction;
use crate::simd::{Level, dispatch};

/// Fewer values than this are not worth sharing between threads.
const VALUES_PER_TASK: usize = 1 << 18;
/// A result of this size would not stay in the cache beside its input.
const LARGE_BYTES: usize = if cfg!(test) { 512 } else { 4_000_000 };

#[derive(Clone, Copy)]
struct Strategy {
    level: Level,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    bypass_cache: bool,
}

/// Maps the three channels along `axis` to `M`, on the current rayon pool. The result's axes lie
/// in memory in the same order as the input's.
pub fn convert_pixels<T: Pod + Send + Sync, D: Dimension, const M: usize>(
    level: Level,
    input: ArrayView<T, D>,
    axis: Axis,
    conversion: impl PixelFunction<T, M>,
) -> Array<T, D> {
    const { assert!(matches!(M, 1 | 3) && matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
    assert_eq!(input.len_of(axis), 3);
    let mut order = D::zeros(input.ndim());
    order.slice_mut().iter_mut().enumerate().for_each(|(position, index)| *index = position);
    order.slice_mut().sort_by_key(|&index| Reverse(input.strides()[index].unsigned_abs()));
    let (mut stored, mut inverse_order) = (order.clone(), order.clone());
    for (position, &index) in order.slice().iter().enumerate() {
        stored[position] = if index == axis.index() { M } else { input.shape()[index] };
        inverse_order[index] = position;
    }
    let mut output = Array::<T, D>::uninit(stored).permuted_axes(inverse_order);

    if !output.is_empty() {
        // Channels go last, and a leading axis of one gives even a single pixel a pixel axis.
        let others = order.slice().iter().copied().filter(|&index| index != axis.index());
        let channels_last: Vec<usize> = others.chain([axis.index()]).collect();
        let mut from = input.into_dyn().permuted_axes(&channels_last[..]).insert_axis(Axis(0));
        let mut to = output.view_mut().into_dyn().permuted_axes(&channels_last[..]).insert_axis(Axis(0));
        let row = Axis(from.ndim() - 2);
        for outer in (0..row.index()).rev().map(Axis) {
            if !(from.view().merge_axes(outer, row) && to.merge_axes(outer, row)) {
                break;
            }
            from.merge_axes(outer, row);
        }
        let bypass_cache = to.len() * size_of::<T>() >= LARGE_BYTES;
        convert_rows(Strategy { level, bypass_cache }, from, to, conversion);
    }
    // SAFETY: `convert_rows` visits every row, and `convert_row` writes every value of one.
    unsafe { output.assume_init() }
}

/// Both arrays are `[.., pixel, channel]`.
fn convert_rows<T: Pod + Send + Sync, const M: usize>(
    strategy: Strategy,
    input: ArrayViewD<T>,
    mut output: ArrayViewMutD<MaybeUninit<T>>,
    conversion: impl PixelFunction<T, M>,
) {
    if input.ndim() > 2 && (input.len_of(Axis(0)) == 1 || input.len() <= VALUES_PER_TASK) {
        for (input, output) in input.outer_iter().zip(output.outer_iter_mut()) {
            convert_rows(strategy, input, output, conversion);
        }
    } else if input.len() > VALUES_PER_TASK {
        let half = input.len_of(Axis(0)) / 2;
        let (inputs, outputs) = (input.split_at(Axis(0), half), output.split_at(Axis(0), half));
        let halves = (
            || convert_rows(strategy, inputs.0, outputs.0, conversion),
            || convert_rows(strategy, inputs.1, outputs.1, conversion),
        );
        if rayon::current_num_threads() > 1 {
            rayon::join(halves.0, halves.1);
        } else {
            (halves.0)();
            (halves.1)();
        }
    } else {
        let (input, output) = (input.into_dimensionality::<Ix2>(), output.into_dimensionality::<Ix2>());
        convert_row(strategy, input.expect("two axes are left"), output.expect("two axes are left"), conversion);
    }
}

fn convert_row<T: Pod, const M: usize>(
    strategy: Strategy,
    input: ArrayView2<T>,
    mut output: ArrayViewMut2<MaybeUninit<T>>,
    conversion: impl PixelFunction<T, M>,
) {
    if let (Some(input), Some(output)) = (input.as_slice(), output.as_slice_mut()) {
        return dispatch!(strategy.level, || {
            let (input, output) = (input.as_chunks::<3>().0, output.as_chunks_mut::<M>().0);
            #[cfg(target_arch = "x86_64")]
            if crate::triples::convert(strategy.level, input, output, strategy.bypass_cache, conversion) {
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
        return dispatch!(strategy.level, || {
            let (a, b, c, mut planes) = (&a[..len], &b[..len], &c[..len], planes.map(|plane| &mut plane[..len]));
            for i in 0..len {
                for (plane, value) in planes.iter_mut().zip(conversion.pixel([a[i], b[i], c[i]])) {
                    plane[i].write(value);
                }
            }
        });
    }
    dispatch!(strategy.level, || {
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
