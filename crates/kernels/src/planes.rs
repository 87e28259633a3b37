//! Reads channels-first images several channels at a time, for GridSample and the box operators.
//!
//! They read every channel at the same positions. Where they read much of an image, eight channels
//! are first interleaved, so that one vector load fetches a pixel of all eight.

use ndarray::{ArrayViewMut3, Axis, s};

use crate::interleave::{GROUP, interleave, separate};
use crate::parallel::for_each_chunk;
use crate::simd::{Level, dispatch};

/// Fewer reads than this are not worth waking another thread for.
const READS_PER_THREAD: usize = 1 << 15;

/// A batch of images as `[image][channel][pixel]`.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    /// All the images' values.
    pub values: &'a [f32],
    /// Channels of an image.
    pub channels: usize,
    /// Pixels in one channel.
    pub len: usize,
}

/// One pixel of `N` channels by its index, or `None` past the image's end.
pub(crate) trait PixelSource<const N: usize>: Copy {
    fn at(self, index: usize) -> Option<[f32; N]>;
}

impl<const N: usize> PixelSource<N> for &[[f32; N]] {
    #[inline(always)]
    fn at(self, index: usize) -> Option<[f32; N]> {
        self.get(index).copied()
    }
}

/// `N` separate channels of one length.
#[derive(Clone, Copy)]
struct SeparateChannels<'a, const N: usize>([&'a [f32]; N]);

impl<const N: usize> PixelSource<N> for SeparateChannels<'_, N> {
    #[inline(always)]
    fn at(self, index: usize) -> Option<[f32; N]> {
        let mut pixel = [0.0; N];
        if index >= self.0[0].len() {
            return None;
        }
        for (value, plane) in pixel.iter_mut().zip(self.0) {
            // SAFETY: `Planes::channels_from` cuts all channels to one length, and `index` is below it.
            *value = unsafe { *plane.get_unchecked(index) };
        }
        Some(pixel)
    }
}

/// An operator whose output is `[item][channel][position]`, each item read from one image.
pub(crate) trait Gather: Sync {
    type Scratch: Default;

    fn items(&self) -> usize;

    fn image_of(&self, item: usize) -> usize;

    /// About how many pixels an item reads of each channel.
    fn reads(&self, item: usize) -> usize;

    /// How many positions one call of [`Self::fill`] takes, unless the item ends sooner.
    fn run_len(&self) -> usize;

    /// Computes the positions from `first` on. Implementations must be `#[inline(always)]`.
    fn fill<const N: usize>(
        &self,
        item: usize,
        first: usize,
        pixels: impl PixelSource<N>,
        scratch: &mut Self::Scratch,
        out: &mut [[f32; N]],
    );
}

/// A part of the output, and its first item, channel and position.
struct OutputPart<'a> {
    origin: [usize; 3],
    output: ArrayViewMut3<'a, f32>,
}

impl<'a> Planes<'a> {
    /// The channels from `first` on. Past the last one, it is repeated.
    fn channels_from<const N: usize>(self, image: usize, first: usize) -> SeparateChannels<'a, N> {
        let start = |lane: usize| (image * self.channels + (first + lane).min(self.channels - 1)) * self.len;
        SeparateChannels(std::array::from_fn(|lane| &self.values[start(lane)..][..self.len]))
    }

    /// Fills `output`, which is `[item][channel][position]`.
    pub(crate) fn read(self, level: Level, gather: &impl Gather, output: &mut [f32], threads: usize) {
        if output.is_empty() {
            return;
        }
        let shape = [gather.items(), self.channels, output.len() / (gather.items() * self.channels)];
        let mut output = ArrayViewMut3::from_shape(shape, output).expect("the output has a row per item and channel");
        let reads = (0..gather.items()).fold(0usize, |sum, item| sum.saturating_add(gather.reads(item)));
        let threads = threads.min(reads.saturating_mul(self.channels) / READS_PER_THREAD).max(1);

        // Each task interleaves its own channels, so splitting by channel repeats no work.
        let (axis, unit) = match shape {
            [_, channels, _] if channels >= GROUP * threads => (1, GROUP),
            [items, ..] if items >= threads => (0, 1),
            _ => (2, gather.run_len()),
        };
        let part_len = shape[axis].div_ceil(threads).next_multiple_of(unit);
        let parts = output.axis_chunks_iter_mut(Axis(axis), part_len).enumerate();
        let origin = |index: usize| std::array::from_fn(|along| if along == axis { index * part_len } else { 0 });
        let mut tasks: Vec<OutputPart> =
            parts.map(|(index, output)| OutputPart { origin: origin(index), output }).collect();
        for_each_chunk(&mut tasks, 1, threads, |_, task| match self.channels {
            1 => self.read_groups::<1>(level, gather, &mut task[0]),
            2 | 3 => self.read_groups::<3>(level, gather, &mut task[0]),
            _ => self.read_groups::<GROUP>(level, gather, &mut task[0]),
        });
    }

    fn read_groups<const N: usize>(self, level: Level, gather: &impl Gather, task: &mut OutputPart) {
        let ([first_item, first_channel, first_position], (items, channels, positions)) =
            (task.origin, task.output.dim());
        let mut order: Vec<usize> = (first_item..first_item + items).collect();
        order.sort_by_key(|&item| gather.image_of(item));
        let (mut interleaved, mut scratch) = (Vec::<[f32; N]>::new(), Default::default());
        let mut run = vec![[0.0; N]; gather.run_len().min(positions)];

        for items in order.chunk_by(|&a, &b| gather.image_of(a) == gather.image_of(b)) {
            let reads = items.iter().fold(0usize, |sum, &item| sum.saturating_add(gather.reads(item)));
            let worth_interleaving = N == GROUP && reads >= self.len;
            for channel in (0..channels).step_by(N) {
                let planes = self.channels_from::<N>(gather.image_of(items[0]), first_channel + channel);
                if worth_interleaving {
                    interleaved.resize(self.len, [0.0; N]);
                    interleave(level, planes.0, &mut interleaved);
                }
                for (&item, position) in items
                    .iter()
                    .flat_map(|item| (0..positions).step_by(gather.run_len()).map(move |position| (item, position)))
                {
                    let run = &mut run[..gather.run_len().min(positions - position)];
                    if N == GROUP && worth_interleaving {
                        dispatch!(level, || gather.fill(
                            item,
                            first_position + position,
                            &interleaved[..],
                            &mut scratch,
                            run
                        ));
                    } else {
                        dispatch!(level, || gather.fill(item, first_position + position, planes, &mut scratch, run));
                    }
                    let lanes = channel..channels.min(channel + N);
                    let mut rows = task.output.slice_mut(s![item - first_item, lanes, position..position + run.len()]);
                    let mut rows = rows.outer_iter_mut().map(|row| row.into_slice().expect("positions are contiguous"));
                    separate(level, run, std::array::from_fn(|_| rows.next().unwrap_or_default()));
                }
            }
        }
    }
}
