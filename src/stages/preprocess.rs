//! PR-IQA's preprocessing, at a fixed size and without allocating.
//!
//! ```
//! use priqa::preprocess::{Layout, Preprocessor};
//! use priqa::{Frame, PixelFormat};
//!
//! let white = vec![255; 640 * 480 * 3];
//! let mut preprocessor = Preprocessor::new(256, Layout::ChannelsFirst)?;
//! let mut tensor = vec![0.0f32; 3 * 256 * 256];
//! preprocessor.image(Frame::new(&white, 640, 480, PixelFormat::Rgb)?, &mut tensor)?;
//! assert_eq!(tensor[0], (1.0 - 0.485) / 0.229);
//! # Ok::<(), priqa::Error>(())
//! ```

use half::{bf16, f16};
use priqa_kernels::pixels::Pixel;
use priqa_kernels::simd::Level;

use crate::error::{Result, fail};
use crate::pixels::frame::Frame;
use crate::pixels::resize::Resizer;

const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const MAX_SIZE: usize = 4096;

/// The names of the published network's inputs, in its order.
pub(crate) const INPUT_NAMES: [&str; 15] = [
    "tgt_img",
    "dif_img",
    "ref_img",
    "tgt_mask_whole",
    "tgt_mask_half",
    "tgt_mask_quarter",
    "tgt_mask_tiny",
    "dif_mask_whole",
    "dif_mask_half",
    "dif_mask_quarter",
    "dif_mask_tiny",
    "ref_mask_whole",
    "ref_mask_half",
    "ref_mask_quarter",
    "ref_mask_tiny",
];
const PARTIAL_MAP: usize = 0;
pub(crate) const QUERY: usize = 1;
pub(crate) const REFERENCE: usize = 2;
const FIRST_MASK: usize = 3;

/// The order of a tensor's axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Batch, channel, height, width.
    ChannelsFirst,
    /// Batch, height, width, channel.
    ChannelsLast,
}

mod sealed {
    pub trait Sealed {
        fn from_f32(value: f32) -> Self;
    }
}

/// A type that tensors are written in: `f32`, [`struct@f16`] or [`bf16`].
pub trait Element: sealed::Sealed + Copy {}

macro_rules! element {
    ($($type:ty: $convert:expr),*) => {$(
        impl Element for $type {}
        impl sealed::Sealed for $type {
            fn from_f32(value: f32) -> Self {
                $convert(value)
            }
        }
    )*};
}
element!(f32: f32::from, f16: f16::from_f32, bf16: bf16::from_f32);

/// Each channel's normalised value for each byte.
pub(crate) fn normalised_bytes<T: Element>() -> [[T; 256]; 3] {
    [0, 1, 2].map(|c| std::array::from_fn(|byte| T::from_f32((byte as f32 / 255.0 - MEAN[c]) / DEVIATION[c])))
}

/// Writes one image of three channels.
fn write_channels<T: Copy>(layout: Layout, pixels: impl Iterator<Item = [T; 3]>, out: &mut [T]) {
    match layout {
        Layout::ChannelsLast => out.as_chunks_mut().0.iter_mut().zip(pixels).for_each(|(out, pixel)| *out = pixel),
        Layout::ChannelsFirst => {
            let (red, rest) = out.split_at_mut(out.len() / 3);
            let (green, blue) = rest.split_at_mut(red.len());
            for (((red, green), blue), pixel) in red.iter_mut().zip(green).zip(blue).zip(pixels) {
                [*red, *green, *blue] = pixel;
            }
        }
    }
}

pub(crate) fn normalise<T: Element>(layout: Layout, pixels: &[Pixel], out: &mut [T]) {
    let table = normalised_bytes::<T>();
    write_channels(layout, pixels.iter().map(|pixel| [0, 1, 2].map(|c| table[c][pixel[c] as usize])), out);
}

/// The values of a resized grey frame, from 0 to 1.
pub(crate) fn grey_values(pixels: &[Pixel]) -> impl Iterator<Item = f32> {
    pixels.iter().map(|pixel| pixel[0] as f32 / 255.0)
}

/// Resizes frames of any size to one square size as Pillow does, and normalises them.
/// Once built, it never allocates.
pub struct Preprocessor {
    size: usize,
    layout: Layout,
    resizer: Resizer,
}

impl Preprocessor {
    /// For tensors of `size` by `size` pixels, up to 4,096.
    pub fn new(size: usize, layout: Layout) -> Result<Self> {
        if !(1..=MAX_SIZE).contains(&size) {
            fail!(Usage, "the size is {size}; it must be 1 to {MAX_SIZE}");
        }
        Ok(Preprocessor { size, layout, resizer: Resizer::new(Level::chosen(), size, size, 1) })
    }

    /// Writes one image's `3 * size * size` values: bytes over 255, less ImageNet's mean, over its
    /// standard deviation. It is an error if `out` has another length.
    pub fn image<T: Element>(&mut self, frame: Frame, out: &mut [T]) -> Result<()> {
        self.batch(&[frame], out)
    }

    /// Writes one image after another, as [`Self::image`] does.
    pub fn batch<T: Element>(&mut self, frames: &[Frame], out: &mut [T]) -> Result<()> {
        let len = 3 * self.size * self.size;
        if out.len() != frames.len() * len {
            fail!(Usage, "the output holds {} values, not {}", out.len(), frames.len() * len);
        }
        for (&frame, out) in frames.iter().zip(out.chunks_mut(len)) {
            normalise(self.layout, self.resizer.resize(frame), out);
        }
        Ok(())
    }

    /// Room for the published network's 15 inputs, for `batch` samples. The size must be a
    /// multiple of 8. This call allocates; filling the result does not.
    pub fn inputs<T: Element>(&self, batch: usize) -> Result<Inputs<T>> {
        if !self.size.is_multiple_of(8) {
            fail!(Usage, "the size is {}; the mask pyramid needs a multiple of 8", self.size);
        }
        if !(1..=(1 << 28) / (self.size * self.size)).contains(&batch) {
            fail!(Usage, "a batch of {batch} is empty or has more than 2^28 pixels");
        }
        Ok(Inputs::new(batch, self.size, self.layout))
    }

    /// Fills all 15 inputs from one sample for each place in their batch. Any other number of samples is an error.
    pub fn fill<T: Element>(&mut self, samples: &[Sample], inputs: &mut Inputs<T>) -> Result<()> {
        if (inputs.batch, inputs.size, inputs.layout) != (samples.len(), self.size, self.layout) {
            fail!(Usage, "the inputs were made for another batch size or another preprocessor");
        }
        for (place, sample) in samples.iter().enumerate() {
            inputs.set_image(QUERY, place, self.resizer.resize(sample.query));
            inputs.set_image(REFERENCE, place, self.resizer.resize(sample.reference));
            inputs.set_partial_map(place, grey_values(self.resizer.resize(sample.partial_map)));
            inputs.set_partial_mask(place, grey_values(self.resizer.resize(sample.partial_mask)));
        }
        Ok(())
    }
}

/// The four images behind one set of inputs, each of any size.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    query: Frame<'a>,
    reference: Frame<'a>,
    partial_map: Frame<'a>,
    partial_mask: Frame<'a>,
}

impl<'a> Sample<'a> {
    /// The map and the mask are grey; of a colour frame, red is read.
    pub fn new(query: Frame<'a>, reference: Frame<'a>, partial_map: Frame<'a>, partial_mask: Frame<'a>) -> Self {
        Sample { query, reference, partial_map, partial_mask }
    }
}

/// The published network's 15 inputs: `tgt_img` (the partial map), `dif_img` (the query), `ref_img`,
/// then `tgt_mask_`, `dif_mask_` and `ref_mask_`, each as `whole`, `half`, `quarter` and `tiny`.
pub struct Inputs<T> {
    batch: usize,
    size: usize,
    layout: Layout,
    tensors: [Vec<T>; 15],
}

/// One of the [`Inputs`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Input<'a, T> {
    /// The name that the published network gives it.
    pub name: &'static str,
    /// The lengths of its axes, in the order of the [`Layout`].
    pub shape: [usize; 4],
    /// Its values, the last axis running fastest.
    pub values: &'a [T],
}

/// The channels and the side of the input at `index`.
pub(crate) fn input_extent(index: usize, size: usize) -> (usize, usize) {
    index.checked_sub(FIRST_MASK).map_or((3, size), |mask| (1, size >> (mask % 4)))
}

impl<T: Element> Inputs<T> {
    pub(crate) fn new(batch: usize, size: usize, layout: Layout) -> Self {
        // The query's and the reference's masks are ones, and are never written again.
        let tensors = std::array::from_fn(|index| {
            let (channels, side) = input_extent(index, size);
            vec![T::from_f32(1.0); batch * channels * side * side]
        });
        Inputs { batch, size, layout, tensors }
    }

    /// All 15, in the published order.
    pub fn iter(&self) -> impl Iterator<Item = Input<'_, T>> {
        INPUT_NAMES.into_iter().zip(&self.tensors).enumerate().map(|(index, (name, values))| {
            let (channels, side) = input_extent(index, self.size);
            let shape = match self.layout {
                Layout::ChannelsFirst => [self.batch, channels, side, side],
                Layout::ChannelsLast => [self.batch, side, side, channels],
            };
            Input { name, shape, values }
        })
    }

    /// The input called `name`.
    pub fn get(&self, name: &str) -> Option<Input<'_, T>> {
        self.iter().find(|input| input.name == name)
    }

    fn place(tensor: &mut [T], batch: usize, place: usize) -> &mut [T] {
        let len = tensor.len() / batch;
        &mut tensor[place * len..][..len]
    }

    pub(crate) fn set_image(&mut self, index: usize, place: usize, pixels: &[Pixel]) {
        normalise(self.layout, pixels, Self::place(&mut self.tensors[index], self.batch, place));
    }

    pub(crate) fn set_partial_map(&mut self, place: usize, values: impl Iterator<Item = f32>) {
        let out = Self::place(&mut self.tensors[PARTIAL_MAP], self.batch, place);
        write_channels(self.layout, values.map(|value| [T::from_f32(value); 3]), out);
    }

    /// Sets the whole mask, and each smaller one as PyTorch's `nearest` takes it from the whole.
    pub(crate) fn set_partial_mask(&mut self, place: usize, values: impl Iterator<Item = f32>) {
        let (whole, smaller) = self.tensors[FIRST_MASK..][..4].split_at_mut(1);
        let whole = Self::place(&mut whole[0], self.batch, place);
        whole.iter_mut().zip(values).for_each(|(out, value)| *out = T::from_f32(value));
        for (tensor, step) in smaller.iter_mut().zip([2, 4, 8]) {
            let picked = whole.chunks(self.size).step_by(step).flat_map(|row| row.iter().step_by(step));
            Self::place(tensor, self.batch, place).iter_mut().zip(picked).for_each(|(out, &value)| *out = value);
        }
    }
}

impl std::fmt::Debug for Preprocessor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Preprocessor({}, {:?})", self.size, self.layout)
    }
}

impl<T> std::fmt::Debug for Inputs<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Inputs({} of {}, {:?})", self.batch, self.size, self.layout)
    }
}
