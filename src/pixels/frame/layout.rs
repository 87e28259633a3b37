//! Where a frame's samples lie in its bytes, and what they mean.

use priqa_kernels::ycbcr::Conversion;

use crate::error::{Result, fail};

/// The longest side of a frame, in pixels.
pub(crate) const MAX_SIDE: usize = 65_535;

/// How the bytes of a row make pixels. Every sample has 8 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red.
    Bgr,
    /// Red, green, blue and a byte that is ignored.
    Rgbx,
    /// Blue, green, red and a byte that is ignored.
    Bgrx,
    /// One grey value.
    Gray,
    /// Planes of Y, Cb and Cr, with chroma at half the width and half the height.
    I420,
    /// Planes of Y, Cb and Cr, with chroma at half the width.
    I422,
    /// Planes of Y, Cb and Cr, all of one size.
    I444,
    /// A plane of Y, and one of Cb and Cr in turn at half the width and half the height.
    Nv12,
    /// Y, Cb, Y, Cr for each two pixels.
    Yuyv,
}

/// The values that YCbCr and grey samples take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorRange {
    /// 0 to 255.
    Full,
    /// Luma from 16 to 235, and chroma from 16 to 240.
    Limited,
}

/// The standard by which YCbCr was made from RGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorMatrix {
    /// ITU-R BT.601, which JPEG uses too.
    Bt601,
    /// ITU-R BT.709.
    Bt709,
}

/// The size, format and padding of frames. [`Frame::with_layout`](super::Frame::with_layout) checks it.
///
/// ```
/// use priqa::{ColorRange, Frame, FrameLayout, PixelFormat};
///
/// let layout = FrameLayout::new(780, 360, PixelFormat::I420).stride(832).range(ColorRange::Full);
/// let bytes = vec![128; layout.frame_len()?];
/// assert_eq!(Frame::with_layout(&bytes, layout)?.width(), 780);
/// # Ok::<(), priqa::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameLayout {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) format: PixelFormat,
    pub(crate) stride: Option<usize>,
    chroma_stride: Option<usize>,
    rows: Option<usize>,
    pub(super) range: ColorRange,
    matrix: ColorMatrix,
}

/// One plane of a checked layout. One that the format lacks is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct PlaneLayout {
    pub start: usize,
    pub stride: usize,
    /// The bytes of a row that hold samples.
    pub row_len: usize,
    pub height: usize,
    /// Where the plane ends, its padding included.
    pub end: usize,
}

impl PlaneLayout {
    /// The bytes up to its last sample.
    pub fn least_len(&self) -> usize {
        self.stride * self.height.saturating_sub(1) + self.row_len
    }
}

impl FrameLayout {
    /// Without padding. YCbCr is taken as BT.601 at limited range, and grey as full range.
    pub fn new(width: usize, height: usize, format: PixelFormat) -> Self {
        let range = if format == PixelFormat::Gray { ColorRange::Full } else { ColorRange::Limited };
        let matrix = ColorMatrix::Bt601;
        FrameLayout { width, height, format, stride: None, chroma_stride: None, rows: None, range, matrix }
    }

    /// The bytes from one row of the first plane to the next.
    pub fn stride(self, bytes: usize) -> Self {
        FrameLayout { stride: Some(bytes), ..self }
    }

    /// The bytes from one row of chroma to the next; by default, in proportion to the stride.
    pub fn chroma_stride(self, bytes: usize) -> Self {
        FrameLayout { chroma_stride: Some(bytes), ..self }
    }

    /// The rows of the first plane as stored, padding included. Chroma planes have their share of them.
    pub fn rows(self, rows: usize) -> Self {
        FrameLayout { rows: Some(rows), ..self }
    }

    /// The range of YCbCr and grey samples. It means nothing for RGB.
    pub fn range(self, range: ColorRange) -> Self {
        FrameLayout { range, ..self }
    }

    /// The matrix of YCbCr samples.
    pub fn matrix(self, matrix: ColorMatrix) -> Self {
        FrameLayout { matrix, ..self }
    }

    /// The width in pixels.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The height in pixels, without padding.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The bytes of one frame, with all its padding. It is an error if the strides or rows cannot hold the image.
    pub fn frame_len(&self) -> Result<usize> {
        Ok(self.planes()?.iter().fold(0, |end, plane| end.max(plane.end)))
    }

    pub(crate) fn planes(&self) -> Result<[PlaneLayout; 3]> {
        use PixelFormat::*;
        let FrameLayout { width, height, format, .. } = *self;
        if !(1..=MAX_SIDE).contains(&width) || !(1..=MAX_SIDE).contains(&height) {
            fail!(Input, "the image is {width}x{height}; each side must be 1 to {MAX_SIDE} pixels");
        }
        let rows = self.rows.unwrap_or(height);
        if rows < height {
            fail!(Input, "{rows} stored rows cannot hold an image {height} pixels high");
        }
        let plane = |name: &str, start: usize, stride: usize, row_len: usize, down: usize| {
            if stride < row_len {
                fail!(Input, "the {name} is {stride} bytes, but a row of {width} pixels takes {row_len}");
            }
            let Some(end) = stride.checked_mul(rows.div_ceil(down)).and_then(|len| len.checked_add(start)) else {
                fail!(Input, "{rows} rows of {stride} bytes do not fit in memory");
            };
            Ok(PlaneLayout { start, stride, row_len, height: height.div_ceil(down), end })
        };
        let row_len = match format {
            Rgb | Bgr => 3 * width,
            Rgbx | Bgrx => 4 * width,
            Yuyv => 4 * width.div_ceil(2),
            Gray | I420 | I422 | I444 | Nv12 => width,
        };
        let mut planes = [PlaneLayout::default(); 3];
        planes[0] = plane("stride", 0, self.stride.unwrap_or(row_len), row_len, 1)?;
        let (count, samples, across, down) = match format {
            I420 => (2, 1, 2, 2),
            I422 => (2, 1, 2, 1),
            I444 => (2, 1, 1, 1),
            Nv12 => (1, 2, 2, 2),
            _ if self.chroma_stride.is_some() => fail!(Input, "{format:?} has one plane, and so no chroma stride"),
            _ => return Ok(planes),
        };
        let stride = self.chroma_stride.unwrap_or(planes[0].stride.div_ceil(across).saturating_mul(samples));
        for index in 1..=count {
            planes[index] =
                plane("chroma stride", planes[index - 1].end, stride, width.div_ceil(across) * samples, down)?;
        }
        Ok(planes)
    }

    pub(super) fn conversion(&self) -> Conversion {
        let (red, blue) = match self.matrix {
            ColorMatrix::Bt601 => (0.299, 0.114),
            ColorMatrix::Bt709 => (0.2126, 0.0722),
        };
        Conversion::new(red, blue, self.range == ColorRange::Limited)
    }
}
