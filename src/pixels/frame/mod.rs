//! Borrowed pixels, checked once.

mod layout;

use priqa_kernels::pixels::{Pixel, unpack};
use priqa_kernels::simd::Level;
use priqa_kernels::ycbcr::Conversion;

pub(crate) use self::layout::MAX_SIDE;
use self::layout::PlaneLayout;
pub use self::layout::{ColorMatrix, ColorRange, FrameLayout, PixelFormat};
use crate::error::{Result, fail};

/// An image in the caller's memory, top row first. Sides run from 1 to 65,535 pixels.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// The bytes from the start of each plane on.
    data: [&'a [u8]; 3],
    width: usize,
    format: PixelFormat,
    range: ColorRange,
    conversion: Conversion,
    planes: [PlaneLayout; 3],
}

impl<'a> Frame<'a> {
    /// Borrows rows that follow each other with no padding. It is an error if `data` is too short.
    pub fn new(data: &'a [u8], width: usize, height: usize, format: PixelFormat) -> Result<Self> {
        Frame::with_layout(data, FrameLayout::new(width, height, format))
    }

    /// Borrows padded rows, or a camera's buffer. The padding after its last sample may be missing.
    pub fn with_layout(data: &'a [u8], layout: FrameLayout) -> Result<Self> {
        let (planes, FrameLayout { width, height, .. }) = (layout.planes()?, layout);
        let needed = planes.iter().map(|plane| plane.start + plane.least_len()).fold(0, usize::max);
        if data.len() < needed {
            fail!(Input, "{width}x{height} pixels take {needed} bytes, but there are {}", data.len());
        }
        Ok(Frame::of_checked(planes.map(|plane| &data[plane.start..]), planes, layout))
    }

    /// Borrows planes that lie apart, as decoders and phones deliver them: Y, Cb and Cr; Y and CbCr for NV12; or
    /// the one plane of any other format. `layout` gives their strides. It is an error if one is missing or too short.
    pub fn from_planes(data: &[&'a [u8]], layout: FrameLayout) -> Result<Self> {
        let planes = layout.planes()?;
        let count = planes.iter().filter(|plane| plane.height > 0).count();
        if data.len() != count {
            fail!(Input, "the number of planes is {}, but {:?} has {count}", data.len(), layout.format);
        }
        for (index, (bytes, plane)) in data.iter().zip(planes).enumerate() {
            if bytes.len() < plane.least_len() {
                fail!(Input, "plane {index} takes {} bytes, but there are {}", plane.least_len(), bytes.len());
            }
        }
        Ok(Frame::of_checked(std::array::from_fn(|index| data.get(index).copied().unwrap_or(&[])), planes, layout))
    }

    fn of_checked(data: [&'a [u8]; 3], planes: [PlaneLayout; 3], layout: FrameLayout) -> Self {
        let FrameLayout { width, format, range, .. } = layout;
        Frame { data, width, format, range, conversion: layout.conversion(), planes }
    }

    /// The width in pixels.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The height in pixels.
    pub fn height(&self) -> usize {
        self.planes[0].height
    }

    /// The pixels as rows of red, green and blue, without padding.
    pub(crate) fn to_rgb(self) -> Vec<u8> {
        let (mut row, mut pixels) = (vec![[0; 4]; self.width], Vec::with_capacity(self.width * self.height()));
        for y in 0..self.height() {
            self.read_row(Level::chosen(), y, &mut row);
            pixels.extend(row.iter().map(|&[r, g, b, _]| [r, g, b]));
        }
        pixels.into_flattened()
    }

    /// Converts row `y` to RGB. `out` holds at least a row.
    pub(crate) fn read_row(&self, level: Level, y: usize, out: &mut [Pixel]) {
        let row_of = |plane: usize, y: usize| {
            let PlaneLayout { stride, row_len, .. } = self.planes[plane];
            &self.data[plane][y * stride..][..row_len]
        };
        let (row, out, conversion) = (row_of(0, y), &mut out[..self.width], self.conversion);
        match self.format {
            PixelFormat::Rgb => unpack::<3, 0, 1, 2>(level, row, out),
            PixelFormat::Bgr => unpack::<3, 2, 1, 0>(level, row, out),
            PixelFormat::Rgbx => unpack::<4, 0, 1, 2>(level, row, out),
            PixelFormat::Bgrx => unpack::<4, 2, 1, 0>(level, row, out),
            PixelFormat::Gray if self.range == ColorRange::Full => unpack::<1, 0, 0, 0>(level, row, out),
            PixelFormat::Gray => conversion.grey(level, row, out),
            PixelFormat::I420 => conversion.planar_halved(level, [row, row_of(1, y / 2), row_of(2, y / 2)], out),
            PixelFormat::I422 => conversion.planar_halved(level, [row, row_of(1, y), row_of(2, y)], out),
            PixelFormat::I444 => conversion.planar(level, [row, row_of(1, y), row_of(2, y)], out),
            PixelFormat::Nv12 => conversion.semi_planar(level, row, row_of(1, y / 2), out),
            PixelFormat::Yuyv => conversion.packed(level, row, out),
        }
    }
}

impl std::fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Frame({}x{} {:?})", self.width, self.height(), self.format)
    }
}

#[cfg(test)]
mod tests {
    use priqa_kernels::testing::cases;

    use super::PixelFormat::*;
    use super::*;

    /// The standards' own equations.
    fn plain_rgb([y, cb, cr]: [u8; 3], range: ColorRange, matrix: ColorMatrix) -> [f64; 3] {
        let (black, luma, chroma) = if range == ColorRange::Full { (0.0, 255.0, 255.0) } else { (16.0, 219.0, 224.0) };
        let (y, cb, cr) = ((y as f64 - black) / luma, (cb as f64 - 128.0) / chroma, (cr as f64 - 128.0) / chroma);
        let rgb = match matrix {
            ColorMatrix::Bt601 => [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb],
            ColorMatrix::Bt709 => [y + 1.5748 * cr, y - 0.187_324 * cb - 0.468_124 * cr, y + 1.8556 * cb],
        };
        rgb.map(|value| 255.0 * value.clamp(0.0, 1.0))
    }

    #[test]
    fn camera_formats_follow_the_standards() {
        cases(300, |rng, level| {
            let format = rng.choice([I420, I422, I444, Nv12, Yuyv, Gray]).unwrap();
            let range = rng.choice([ColorRange::Full, ColorRange::Limited]).unwrap();
            let matrix = rng.choice([ColorMatrix::Bt601, ColorMatrix::Bt709]).unwrap();
            let (width, height) = (rng.usize(1..150), rng.usize(1..6));
            let (stride, chroma, rows) =
                (2 * width + rng.usize(2..9), width + rng.usize(1..9), height + rng.usize(0..3));
            let mut layout =
                FrameLayout::new(width, height, format).stride(stride).rows(rows).range(range).matrix(matrix);
            if !matches!(format, Yuyv | Gray) {
                layout = layout.chroma_stride(chroma);
            }
            let data: Vec<u8> = (0..layout.frame_len().unwrap()).map(|_| rng.u8(..)).collect();
            let (frame, mut row) = (Frame::with_layout(&data, layout).unwrap(), vec![[0; 4]; width + 3]);
            for y in 0..height {
                frame.read_row(level, y, &mut row);
                for (x, pixel) in row[..width].iter().enumerate() {
                    let (luma, at) = (data[y * stride + x], |x: usize, y: usize| data[rows * stride + y * chroma + x]);
                    let samples = match format {
                        I420 => [luma, at(x / 2, y / 2), at(x / 2, rows.div_ceil(2) + y / 2)],
                        I422 => [luma, at(x / 2, y), at(x / 2, rows + y)],
                        I444 => [luma, at(x, y), at(x, rows + y)],
                        Nv12 => [luma, at(x & !1, y / 2), at(x | 1, y / 2)],
                        Yuyv => [2 * x, x / 2 * 4 + 1, x / 2 * 4 + 3].map(|byte| data[y * stride + byte]),
                        _ => [luma, 128, 128],
                    };
                    for (&actual, expected) in pixel.iter().zip(plain_rgb(samples, range, matrix)) {
                        assert!((actual as f64 - expected).abs() < 0.55, "{layout:?} at {x}, {y}: {pixel:?}");
                    }
                }
            }
        });
    }

    #[test]
    fn separate_planes_read_as_joined_ones() {
        cases(100, |rng, _| {
            let format = rng.choice([Rgb, Gray, I420, I422, I444, Nv12, Yuyv]).unwrap();
            let layout = FrameLayout::new(rng.usize(1..40), rng.usize(1..9), format).stride(rng.usize(120..130));
            let data: Vec<u8> = (0..layout.frame_len().unwrap()).map(|_| rng.u8(..)).collect();
            let planes = layout.planes().unwrap().into_iter().filter(|plane| plane.height > 0);
            let mut planes: Vec<_> = planes.map(|plane| &data[plane.start..][..plane.least_len()]).collect();
            let joined = Frame::with_layout(&data, layout).unwrap();
            assert_eq!(Frame::from_planes(&planes, layout).unwrap().to_rgb(), joined.to_rgb());
            assert!(Frame::from_planes(&planes[1..], layout).is_err());
            let cut = rng.usize(..planes.len());
            planes[cut] = &planes[cut][1..];
            assert!(Frame::from_planes(&planes, layout).is_err());
        });
    }

    #[test]
    fn any_layout_is_refused_or_can_be_read() {
        let (data, mut read) = ([0; 600], 0);
        cases(3000, |rng, level| {
            let format = rng.choice([Rgb, Bgrx, Gray, I420, I422, I444, Nv12, Yuyv]).unwrap();
            let mut number = |most| if rng.u8(..) < 20 { usize::MAX >> rng.u32(0..64) } else { rng.usize(0..most) };
            let plain = FrameLayout::new(number(12), number(12), format);
            let padded = plain.stride(number(50));
            for layout in [plain, padded, padded.chroma_stride(number(20)), padded.rows(number(16))] {
                if let Ok(frame) = Frame::with_layout(&data[..number(600).min(600)], layout) {
                    (0..frame.height()).for_each(|y| frame.read_row(level, y, &mut [[0; 4]; 600]));
                    read += 1;
                }
            }
        });
        assert!(read > 1000, "{read}");
    }
}
