//! Images from files and from the caller's memory, and ignore masks made of them.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use priqa::io::Image;
use priqa::{ColorMatrix, ColorRange, Frame, FrameLayout, IgnoreMask, PixelFormat};

use crate::error::{Failure, PriqaCode, Result, free, guard};
use crate::pointers::{self, array, create, required};

/// A decoded file, or a view of the caller's pixels.
pub struct PriqaImage(Pixels);

enum Pixels {
    Decoded(Image),
    Borrowed { planes: Vec<PriqaPlane>, layout: FrameLayout },
}

/// The parts of a query to leave out, such as a timestamp or the sky.
pub struct PriqaIgnoreMask(pub(crate) IgnoreMask);

/// How bytes make pixels. Every sample has 8 bits.
pub type PriqaPixelFormat = u32;
/// Red, green, blue.
pub const PRIQA_FORMAT_RGB: PriqaPixelFormat = 1;
/// Blue, green, red.
pub const PRIQA_FORMAT_BGR: PriqaPixelFormat = 2;
/// Red, green, blue and a byte that is ignored.
pub const PRIQA_FORMAT_RGBX: PriqaPixelFormat = 3;
/// Blue, green, red and a byte that is ignored.
pub const PRIQA_FORMAT_BGRX: PriqaPixelFormat = 4;
/// One grey value.
pub const PRIQA_FORMAT_GRAY: PriqaPixelFormat = 5;
/// Planes of Y, Cb and Cr, with chroma at half the width and half the height.
pub const PRIQA_FORMAT_I420: PriqaPixelFormat = 6;
/// Planes of Y, Cb and Cr, with chroma at half the width.
pub const PRIQA_FORMAT_I422: PriqaPixelFormat = 7;
/// Planes of Y, Cb and Cr, all of one size.
pub const PRIQA_FORMAT_I444: PriqaPixelFormat = 8;
/// A plane of Y, and one of interleaved Cb and Cr at half the width and half the height.
pub const PRIQA_FORMAT_NV12: PriqaPixelFormat = 9;
/// Y, Cb, Y, Cr for each two pixels.
pub const PRIQA_FORMAT_YUYV: PriqaPixelFormat = 10;

/// The values that YCbCr and grey samples take.
pub type PriqaColorRange = u32;
/// Luma from 16 to 235, and chroma from 16 to 240.
pub const PRIQA_RANGE_LIMITED: PriqaColorRange = 1;
/// 0 to 255.
pub const PRIQA_RANGE_FULL: PriqaColorRange = 2;

/// The standard by which YCbCr was made from RGB.
pub type PriqaColorMatrix = u32;
/// ITU-R BT.601, which JPEG uses too.
pub const PRIQA_MATRIX_BT601: PriqaColorMatrix = 1;
/// ITU-R BT.709.
pub const PRIQA_MATRIX_BT709: PriqaColorMatrix = 2;

/// One plane of pixels in the caller's memory, top row first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PriqaPlane {
    /// The first sample.
    pub data: *const c_void,
    /// The bytes that may be read from `data` on. The padding after the last row may be missing.
    pub size: usize,
    /// The bytes from one row to the next. 0 means no padding in the first plane, and in the others, padding in
    /// proportion to the first's.
    pub stride: usize,
}

impl PriqaImage {
    pub(crate) fn frame(&self) -> Result<Frame<'_>> {
        let (planes, layout) = match &self.0 {
            Pixels::Decoded(image) => return Ok(image.frame()),
            Pixels::Borrowed { planes, layout } => (planes, *layout),
        };
        // SAFETY: the caller of `priqa_image_wrap` keeps the planes valid and unchanged during each call that reads them.
        let bytes = |plane: &PriqaPlane| unsafe { array(plane.data.cast::<u8>(), plane.size, "data") };
        Ok(match planes.iter().map(bytes).collect::<Result<Vec<_>>>()?[..] {
            [buffer] => Frame::with_layout(buffer, layout)?,
            ref planes => Frame::from_planes(planes, layout)?,
        })
    }

    /// What a file's alpha hides.
    pub(crate) fn hidden(&self) -> Option<IgnoreMask> {
        if let Pixels::Decoded(image) = &self.0 { image.hidden() } else { None }
    }

    /// The EXIF orientation by which the pixels were turned.
    pub(crate) fn orientation(&self) -> u8 {
        match &self.0 {
            Pixels::Decoded(image) => image.orientation(),
            Pixels::Borrowed { .. } => 1,
        }
    }
}

fn pixel_format(format: PriqaPixelFormat) -> Result<PixelFormat> {
    Ok(match format {
        PRIQA_FORMAT_RGB => PixelFormat::Rgb,
        PRIQA_FORMAT_BGR => PixelFormat::Bgr,
        PRIQA_FORMAT_RGBX => PixelFormat::Rgbx,
        PRIQA_FORMAT_BGRX => PixelFormat::Bgrx,
        PRIQA_FORMAT_GRAY => PixelFormat::Gray,
        PRIQA_FORMAT_I420 => PixelFormat::I420,
        PRIQA_FORMAT_I422 => PixelFormat::I422,
        PRIQA_FORMAT_I444 => PixelFormat::I444,
        PRIQA_FORMAT_NV12 => PixelFormat::Nv12,
        PRIQA_FORMAT_YUYV => PixelFormat::Yuyv,
        other => return Err(Failure::unknown("pixel format", other)),
    })
}

/// Reads a PNG, JPEG, WebP, TIFF, BMP or EXR file, and turns it upright by its EXIF orientation.
/// Free the result with `priqa_image_free`. Any thread may call it.
#[no_mangle]
pub unsafe extern "C" fn priqa_image_open(
    path: *const c_char,
    out: Option<&mut MaybeUninit<*mut PriqaImage>>,
) -> PriqaCode {
    // SAFETY: the caller passes null or a C string.
    create(out, || Ok(PriqaImage(Pixels::Decoded(Image::open(unsafe { pointers::path(path) }?)?))))
}

/// Makes a view of the caller's pixels, without a copy. Each side has 1 to 65,535 pixels.
///
/// `planes` has an entry for each plane of the format, or a single one for a buffer in which they follow each other.
/// Cb and Cr have one stride. YCbCr is taken as BT.601 at limited range, and grey as full range.
///
/// The image keeps each plane's `data`, but not `planes`. The pixels must be valid and unchanged during each call that
/// takes the image; between calls, the next frame may be written there.
/// Free the result with `priqa_image_free`, which leaves the pixels alone. Any thread may call it.
#[no_mangle]
pub unsafe extern "C" fn priqa_image_wrap(
    width: usize,
    height: usize,
    format: PriqaPixelFormat,
    planes: *const PriqaPlane,
    plane_count: usize,
    out: Option<&mut MaybeUninit<*mut PriqaImage>>,
) -> PriqaCode {
    create(out, || {
        if !(1..=3).contains(&plane_count) {
            return Err(Failure::usage(format!("an image has 1 to 3 planes, not {plane_count}")));
        }
        // SAFETY: the caller passes null or `plane_count` planes.
        let planes = unsafe { array(planes, plane_count, "planes") }?;
        let mut layout = FrameLayout::new(width, height, pixel_format(format)?);
        if planes[0].stride > 0 {
            layout = layout.stride(planes[0].stride);
        }
        if let Some(chroma) = planes.get(1).filter(|chroma| chroma.stride > 0) {
            layout = layout.chroma_stride(chroma.stride);
        }
        if matches!(planes, [_, cb, cr] if cb.stride != cr.stride) {
            return Err(Failure::usage("the Cb and Cr planes must have one stride".into()));
        }
        let image = PriqaImage(Pixels::Borrowed { planes: planes.into(), layout });
        image.frame()?;
        Ok(image)
    })
}

/// Says how to read the YCbCr or grey samples of an image from `priqa_image_wrap`. No other thread may be using `image`.
#[no_mangle]
pub extern "C" fn priqa_image_set_color(
    image: Option<&mut PriqaImage>,
    range: PriqaColorRange,
    matrix: PriqaColorMatrix,
) -> PriqaCode {
    guard(|| {
        let Pixels::Borrowed { layout, .. } = &mut required(image, "image")?.0 else {
            return Err(Failure::usage("an image from a file has been converted to RGB already".into()));
        };
        let range = match range {
            PRIQA_RANGE_LIMITED => ColorRange::Limited,
            PRIQA_RANGE_FULL => ColorRange::Full,
            other => return Err(Failure::unknown("colour range", other)),
        };
        let matrix = match matrix {
            PRIQA_MATRIX_BT601 => ColorMatrix::Bt601,
            PRIQA_MATRIX_BT709 => ColorMatrix::Bt709,
            other => return Err(Failure::unknown("colour matrix", other)),
        };
        *layout = layout.range(range).matrix(matrix);
        Ok(())
    })
}

/// The upright size in pixels. Threads may share `image`.
#[no_mangle]
pub extern "C" fn priqa_image_size(
    image: Option<&PriqaImage>,
    width: Option<&mut MaybeUninit<usize>>,
    height: Option<&mut MaybeUninit<usize>>,
) -> PriqaCode {
    guard(|| {
        let (width, height) = (required(width, "width")?, required(height, "height")?);
        let frame = required(image, "image")?.frame()?;
        width.write(frame.width());
        height.write(frame.height());
        Ok(())
    })
}

/// Frees an image that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_image_free(image: Option<Box<PriqaImage>>) {
    free(image)
}

/// Makes a mask from an image of any size, which is stretched over the query. A pixel is left out if it is more than
/// half as bright as the brightest. A mask that leaves out everything is an error.
/// Free the result with `priqa_ignore_mask_free`. Threads may share `image`.
#[no_mangle]
pub extern "C" fn priqa_ignore_mask_new(
    image: Option<&PriqaImage>,
    out: Option<&mut MaybeUninit<*mut PriqaIgnoreMask>>,
) -> PriqaCode {
    create(out, || Ok(PriqaIgnoreMask(IgnoreMask::new(required(image, "image")?.frame()?)?)))
}

/// Frees a mask that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_ignore_mask_free(mask: Option<Box<PriqaIgnoreMask>>) {
    free(mask)
}
