//! The pixels of a video's frames.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::colours::{Colours, Light, NitsHistogram, Primaries, ToneMapping};
use super::deinterlace::deinterlace;
use super::frame_log::FrameFormat;
use super::process::{Process, SQUARE_PIXELS};
use super::survey::Survey;
use crate::error::{ErrorKind, OrKind, Result};
use crate::io::image::{Image, check_size};
use crate::io::video::untagged_matrix;
use crate::pixels::frame::{ColorMatrix, Frame, PixelFormat};

/// The side of the grid of pixels by which a frame's brightness is measured.
const SAMPLES: usize = 96;

/// What ffmpeg does to a frame. It does the same to all, so a video has a process for each conversion that it needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Conversion {
    /// As the `scale` filter names it.
    matrix: &'static str,
    /// Planes of green, blue and red in 16 bits, and not 8-bit RGB.
    is_deep: bool,
}

impl Conversion {
    fn of(frame: &FrameFormat) -> Conversion {
        let matrix = match untagged_matrix(frame.size[0], frame.size[1]) {
            _ if frame.names_its_matrix => "auto",
            _ if frame.colours.primaries() == Primaries::Bt2020 => "bt2020",
            ColorMatrix::Bt709 => "bt709",
            ColorMatrix::Bt601 => "bt601",
        };
        Conversion { matrix, is_deep: !frame.colours.is_srgb() }
    }

    fn pixel_format(self) -> &'static str {
        if self.is_deep { "gbrp16le" } else { "rgb24" }
    }

    /// The planes of a frame, and the bytes of a pixel in each.
    fn planes_and_bytes(self) -> [usize; 2] {
        if self.is_deep { [3, 2] } else { [1, 3] }
    }
}

/// The frames of one conversion, as they come from ffmpeg.
struct Pipe {
    process: Process,
    conversion: Conversion,
    /// Frames are padded to this size, which holds any of them, since ffmpeg would stretch them to that of the first.
    canvas: [usize; 2],
    /// That of the frame that comes next.
    position: usize,
}

impl Pipe {
    fn start(video: &Path, survey: &Survey, conversion: Conversion) -> Result<Pipe> {
        let canvas = [0, 1].map(|axis| survey.sizes().map(|size| size[axis]).max().unwrap_or(0));
        let ([width, height], format) = (canvas, conversion.pixel_format());
        // With -1, each field of an interlaced frame keeps its own chroma.
        let by_fields = if survey.frames.iter().any(|frame| frame.first_field.is_some()) { -1 } else { 0 };
        let scale = format!("{SQUARE_PIXELS}:interl={by_fields}:in_color_matrix={}", conversion.matrix);
        let filters = format!("{scale},format={format},pad={width}:{height}");
        let process = Process::start(video, survey.order, &filters, format, None)?;
        Ok(Pipe { process, conversion, canvas, position: 0 })
    }

    /// The samples of a frame that has not come yet, without the padding.
    fn read(&mut self, frame: &FrameFormat) -> Result<Vec<u8>> {
        let ([planes, bytes], [width, height]) = (self.conversion.planes_and_bytes(), frame.size);
        let mut row = vec![0; bytes * self.canvas[0]];
        let earlier = (frame.position - self.position) as u64 * (planes * self.canvas[1]) as u64 * row.len() as u64;
        self.position = frame.position + 1;
        io::copy(&mut (&mut self.process.output).take(earlier), &mut io::sink()).or_kind(ErrorKind::Input)?;
        let mut samples = Vec::with_capacity(planes * height * bytes * width);
        for y in (0..planes).flat_map(|_| 0..self.canvas[1]) {
            self.process.read(&mut row)?;
            if y < height {
                samples.extend_from_slice(&row[..bytes * width]);
            }
        }
        Ok(samples)
    }
}

/// The frames of one video in sRGB: upright, with square pixels, and each at its own size.
pub struct Decoder {
    video: PathBuf,
    survey: Arc<Survey>,
    pipes: HashMap<Conversion, Pipe>,
    /// A frame that came before its turn, and its position.
    early: Option<(usize, Vec<u8>)>,
    /// One for the whole video, so that a surface is as bright in one frame as in the next.
    exposure: Option<ToneMapping>,
    lights: HashMap<Colours, Light>,
}

impl Decoder {
    pub fn new(video: &Path, survey: Arc<Survey>) -> Decoder {
        Decoder {
            video: video.into(),
            survey,
            pipes: HashMap::new(),
            early: None,
            exposure: None,
            lights: HashMap::new(),
        }
    }

    /// The video is decoded once as long as the numbers rise.
    pub fn read(&mut self, number: usize) -> Result<Image> {
        let frame = self.survey.frames[number];
        let ([width, height], conversion) = (frame.size, Conversion::of(&frame));
        // The frame, its copy, and what scoring adds.
        check_size(width as u64, height as u64, if conversion.is_deep { 16 } else { 10 })?;
        let exposure = match self.exposure {
            _ if !frame.colours.is_hdr() => ToneMapping::SDR,
            Some(exposure) => exposure,
            None => self.measure(conversion).map(|exposure| *self.exposure.insert(exposure))?,
        };
        let mut pixels = self.samples(number, conversion)?;
        if conversion.is_deep {
            pixels = self.light(frame.colours).to_srgb(&pixels, exposure);
        }
        if let Some(field) = frame.first_field {
            deinterlace(&mut pixels, 3 * width, field);
        }
        Ok(Image::from_frame(Frame::new(&pixels, width, height, PixelFormat::Rgb)?))
    }

    fn light(&mut self, colours: Colours) -> &Light {
        self.lights.entry(colours).or_insert_with(|| Light::new(colours))
    }

    /// Goes through the whole video, for the brightness of its HDR frames.
    fn measure(&mut self, conversion: Conversion) -> Result<ToneMapping> {
        let first_hdr = self.survey.frames.iter().find(|frame| frame.colours.is_hdr());
        let matrix = first_hdr.map_or(conversion, Conversion::of).matrix;
        let filters = format!("scale={SAMPLES}:{SAMPLES}:flags=neighbor:in_color_matrix={matrix}");
        let mut process = Process::start(&self.video, self.survey.order, &filters, conversion.pixel_format(), None)?;
        let (mut histogram, mut planes) = (NitsHistogram::new(), vec![0; 6 * SAMPLES * SAMPLES]);
        for frame in &self.survey.clone().frames {
            process.read(&mut planes)?;
            if frame.colours.is_hdr() {
                histogram.add(self.light(frame.colours).nits(&planes));
            }
        }
        Ok(histogram.exposure())
    }

    fn samples(&mut self, number: usize, conversion: Conversion) -> Result<Vec<u8>> {
        let frames = &self.survey.frames[number..];
        if let Some((_, samples)) = self.early.take_if(|(position, _)| *position == frames[0].position) {
            return Ok(samples);
        }
        let open = self.pipes.remove(&conversion).filter(|pipe| pipe.position <= frames[0].position);
        let pipe = open.map_or_else(|| Pipe::start(&self.video, &self.survey, conversion), Ok)?;
        let pipe = self.pipes.entry(conversion).or_insert(pipe);
        if let Some(later) = frames.iter().find(|frame| !frame.is_b_frame)
            && (pipe.position..frames[0].position).contains(&later.position)
            && Conversion::of(later) == conversion
        {
            self.early = Some((later.position, pipe.read(later)?));
        }
        pipe.read(&frames[0])
    }
}
