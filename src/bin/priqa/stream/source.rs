//! The options that describe the frames, and opening their source.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use priqa::io::VideoReader;
use priqa::watch::stream::Video;
use priqa::{ColorMatrix, ColorRange, FrameLayout, PixelFormat};

const DEFAULT_RATE: f64 = 30.0;
/// A frame a day to a million a second: times and intervals then stay far inside a `Duration`.
const RATES: std::ops::RangeInclusive<f64> = 1e-5..=1e6;

#[derive(Clone, Copy, ValueEnum)]
enum RawFormat {
    #[value(alias = "yuv420p", alias = "yuv420")]
    I420,
    Nv12,
    #[value(alias = "yuyv422", alias = "yuy2")]
    Yuyv,
    #[value(alias = "rgb")]
    Rgb24,
    #[value(alias = "bgr")]
    Bgr24,
    #[value(alias = "bgr0", alias = "bgra")]
    Bgrx,
    #[value(alias = "gray8", alias = "grey")]
    Gray,
}

#[derive(Clone, Copy, ValueEnum)]
enum Range {
    Full,
    Limited,
}

#[derive(Clone, Copy, ValueEnum)]
enum MatrixName {
    Bt601,
    Bt709,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Frames")]
pub struct FrameOptions {
    /// A Y4M file, or one of raw frames, or a named pipe [default: stdin]
    #[arg(value_name = "FILE", help_heading = None::<&str>)]
    file: Option<PathBuf>,
    /// Read raw frames of this format instead of Y4M
    #[arg(long, value_name = "FORMAT", ignore_case = true, requires = "frame_size")]
    pixel_format: Option<RawFormat>,
    /// The size of raw frames, such as 1920x1080
    #[arg(long, value_name = "WxH", value_parser = size, requires = "pixel_format")]
    frame_size: Option<(u16, u16)>,
    /// The bytes from one row of a raw frame to the next, if rows are padded
    #[arg(long, value_name = "BYTES[,CHROMA_BYTES]", value_parser = strides, requires = "pixel_format")]
    stride: Option<(usize, Option<usize>)>,
    /// The rows of a raw frame as stored, padding included
    #[arg(long, value_name = "N", requires = "pixel_format")]
    rows: Option<usize>,
    /// The range of the samples [default: the Y4M header's, else limited; full for gray]
    #[arg(long, ignore_case = true)]
    range: Option<Range>,
    /// The matrix of YCbCr samples [default: bt709 for Y4M in HD, else bt601]
    #[arg(long, ignore_case = true)]
    matrix: Option<MatrixName>,
    /// Frames a second, such as 25 or 30000/1001 [default: the Y4M header's, else 30]
    #[arg(long, value_name = "N", value_parser = rate)]
    fps: Option<f64>,
}

fn size(text: &str) -> Result<(u16, u16), &'static str> {
    let side = |text: &str| text.trim().parse().ok().filter(|&side| side > 0);
    let sides = text.split_once(['x', 'X']).and_then(|(width, height)| side(width).zip(side(height)));
    sides.ok_or("expected a width and a height from 1 to 65535, such as 1920x1080")
}

fn strides(text: &str) -> Result<(usize, Option<usize>), std::num::ParseIntError> {
    let (luma, chroma) = text.split_once(',').map_or((text, None), |(luma, chroma)| (luma, Some(chroma)));
    Ok((luma.trim().parse()?, chroma.map(|chroma| chroma.trim().parse()).transpose()?))
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (over, under) = text.split_once('/').unwrap_or((text, "1"));
    let rate = over.parse::<f64>().ok().zip(under.parse::<f64>().ok()).map(|(over, under)| over / under);
    rate.filter(|rate| RATES.contains(rate)).ok_or("expected a rate from 0.00001 to 1000000, such as 25 or 30000/1001")
}

/// Linux's pipes hold 64 KiB, so the two ends take a hundred turns for a frame. Anyone may ask for
/// 1 MiB. Where that fails, as for a file, nothing is lost.
#[cfg(target_os = "linux")]
fn widened<T: std::os::fd::AsFd>(input: T) -> T {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};
    const WIDE: usize = 1 << 20;
    if fcntl_getpipe_size(&input).is_ok_and(|size| size < WIDE) {
        fcntl_setpipe_size(&input, WIDE).ok();
    }
    input
}

#[cfg(not(target_os = "linux"))]
fn widened<T>(input: T) -> T {
    input
}

impl FrameOptions {
    fn path(&self) -> Option<&Path> {
        self.file.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn name(&self) -> String {
        self.path().map_or("stdin".into(), |path| path.display().to_string())
    }

    pub fn is_terminal(&self) -> bool {
        self.path().is_none() && io::IsTerminal::is_terminal(&io::stdin())
    }

    /// Whether all the frames are there already, so that nothing but we can pace them.
    pub fn is_recording(&self) -> bool {
        self.path().unwrap_or(Path::new("/dev/stdin")).is_file()
    }

    /// The layout of raw frames, or `None` for Y4M.
    pub fn raw_layout(&self) -> Option<FrameLayout> {
        let format = match self.pixel_format? {
            RawFormat::I420 => PixelFormat::I420,
            RawFormat::Nv12 => PixelFormat::Nv12,
            RawFormat::Yuyv => PixelFormat::Yuyv,
            RawFormat::Rgb24 => PixelFormat::Rgb,
            RawFormat::Bgr24 => PixelFormat::Bgr,
            RawFormat::Bgrx => PixelFormat::Bgrx,
            RawFormat::Gray => PixelFormat::Gray,
        };
        let (width, height) = self.frame_size?;
        let mut layout = FrameLayout::new(width.into(), height.into(), format);
        if let Some(rows) = self.rows {
            layout = layout.rows(rows);
        }
        if let Some((luma, chroma)) = self.stride {
            layout = chroma.map_or(layout, |chroma| layout.chroma_stride(chroma)).stride(luma);
        }
        Some(layout)
    }

    /// This waits for a named pipe's writer, and for a Y4M header.
    pub fn open(&self) -> Result<Video> {
        let input: Box<dyn Read> = match self.path() {
            Some(path) => Box::new(widened(File::open(path)?)),
            None => Box::new(widened(io::stdin().lock())),
        };
        let reader = match self.raw_layout() {
            Some(layout) => VideoReader::raw(input, layout)?,
            None => VideoReader::y4m(input)?,
        };
        let layout = match self.range {
            Some(Range::Full) => reader.layout().range(ColorRange::Full),
            Some(Range::Limited) => reader.layout().range(ColorRange::Limited),
            None => reader.layout(),
        };
        let layout = match self.matrix {
            Some(MatrixName::Bt601) => layout.matrix(ColorMatrix::Bt601),
            Some(MatrixName::Bt709) => layout.matrix(ColorMatrix::Bt709),
            None => layout,
        };
        let rate = self.fps.or(reader.frame_rate().filter(|rate| RATES.contains(rate))).unwrap_or(DEFAULT_RATE);
        Ok(Video { reader, layout, rate })
    }
}
