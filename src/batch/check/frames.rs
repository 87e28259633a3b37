//! Reads each frame once, and keeps what judging needs in a temporary file, so that memory does not grow with them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use image::codecs::jpeg::JpegEncoder;
use image::{RgbImage, imageops};
use parking_lot::Mutex;
use priqa_kernels::raster::Cpu;
use priqa_kernels::simd::Level;

use super::job::Check;
use crate::batch::events::{Event, Halt, Listener, Phase, Progress};
use crate::batch::input::files::InputFiles;
use crate::batch::input::frames::{FrameReader, expanded};
use crate::batch::input::own_masks::{self, drop_masks};
use crate::batch::input::{folders, viewpoints};
use crate::batch::job::Grouping;
use crate::batch::pool::{self, Update};
use crate::batch::scoring::worker::Worker;
use crate::batch::task::Task;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::seen::Seen;
use crate::files::temporary::Temporary;
use crate::files::unwritable;
use crate::io::{Image, ffmpeg, memory};
use crate::pixels::geometry::Camera;
use crate::stages::capture::sample::{Sample, Signature};

/// Each takes about half a megabyte of the temporary folder.
const MAX_FRAMES: usize = 20_000;
/// The longer side at which a video's frames are kept for the report.
const PREVIEW_SIDE: usize = 720;

/// Frames are worked on side by side, so each gets one thread.
pub fn cpu() -> Cpu {
    Cpu { level: Level::chosen(), threads: 1 }
}

pub struct CaptureFrame {
    pub signature: Signature,
    pub size: [usize; 2],
    /// With cameras: its own, or why it has none.
    pub camera: Option<Result<Camera>>,
    /// What its file held.
    pub seen: Option<Seen>,
    /// Where its sample starts in the file, and its length.
    stored: (u64, usize),
}

impl CaptureFrame {
    pub fn camera(&self) -> Option<Camera> {
        self.camera.as_ref()?.as_ref().ok().copied()
    }
}

pub struct Frames {
    pub each: Vec<Result<CaptureFrame>>,
    pub scratch: Temporary,
    samples: Mutex<File>,
}

/// A task for each frame, and warnings of skipped files. `own` are the folders that this run writes to.
pub fn list(job: &Check, own: &[PathBuf]) -> Result<(Vec<Task>, Vec<Error>)> {
    let (mut tasks, mut warnings) = (vec![], vec![]);
    if job.capture.is_dir() {
        let mut found = folders::some_images(&job.capture, own)?;
        drop_masks(&mut found.files);
        warnings = folders::warnings(&found.skipped);
        tasks.extend(found.files.iter().map(|file| Task::of_file(file)));
    } else {
        crate::files::open(&job.capture).or_kind_at(ErrorKind::Input, &job.capture)?;
        if !ffmpeg::is_video(&job.capture) {
            return Err(Error::at(ErrorKind::Usage, &job.capture, "it is no video")
                .advise("give a folder of photos, or a video"));
        }
        tasks = expanded(Task::of_file(&job.capture), Grouping::Methods);
    }
    if tasks.len() > MAX_FRAMES {
        let error = Error::at(
            ErrorKind::Input,
            &job.capture,
            format!("it has {} frames; the limit is {MAX_FRAMES}", tasks.len()),
        );
        return Err(error.advise("check it in parts"));
    }
    tasks.iter_mut().enumerate().for_each(|(index, task)| task.index = index);
    Ok((tasks, warnings))
}

/// Where a video's frame is kept for the report.
pub fn preview_file(scratch: &Path, index: usize) -> PathBuf {
    scratch.join(format!("{index}.jpg"))
}

fn write_preview(file: &Path, image: &Image) -> Result<()> {
    let whole =
        RgbImage::from_raw(image.width() as u32, image.height() as u32, image.pixels().into()).expect("it is RGB");
    let [width, height] =
        [image.width(), image.height()].map(|side| (side * PREVIEW_SIDE / image.longer_side()).clamp(1, side) as u32);
    // `save` would link the encoders of all formats.
    let mut bytes = vec![];
    let preview = imageops::thumbnail(&whole, width, height);
    preview.write_with_encoder(JpegEncoder::new(&mut bytes)).or_kind(ErrorKind::Output)?;
    std::fs::write(file, bytes).or_kind_at(ErrorKind::Output, file)
}

/// The inner error costs only this frame.
fn read(
    worker: &mut Worker,
    task: &Task,
    frame: Option<Result<Image>>,
    inputs: &InputFiles,
    previews: Option<&Path>,
) -> Result<Result<(CaptureFrame, Vec<u8>)>> {
    let seen = task.frame.is_none().then(|| Seen::image(&task.query));
    let opened = task
        .fault
        .clone()
        .map_or(Ok(()), |fault| Err(*fault))
        .and_then(|()| frame.unwrap_or_else(|| Image::open(&task.query)));
    let image = match opened {
        Ok(image) => image,
        Err(error) => return Ok(Err(error.in_file(&task.query))),
    };
    if let Some(scratch) = previews.filter(|_| task.frame.is_some()) {
        write_preview(&preview_file(scratch, task.index), &image)?;
    }
    let features = worker.scorer.features(image.frame())?;
    let kept = own_masks::kept(&inputs.masks_of(&task.query), &image).map_err(|error| error.within(&task.query));
    Ok(kept.map(|kept| {
        let kept = kept.map(|kept| own_masks::resized(kept, (image.width() as u32, image.height() as u32)));
        let sample = Sample::new(cpu(), image.frame(), image.hidden_with(kept.as_ref(), true).as_ref(), features);
        let camera = inputs.cameras.as_ref().map(|cameras| {
            viewpoints::view_of(cameras, &task.query, None)?
                .camera_of(&image)
                .map_err(|error| error.within(&task.query))
        });
        let frame = CaptureFrame {
            signature: sample.signature(cpu()),
            size: [image.width(), image.height()],
            camera,
            seen,
            stored: (0, 0),
        };
        (frame, sample.to_bytes())
    }))
}

impl Frames {
    pub fn read(
        job: &Check,
        tasks: &[Task],
        inputs: &InputFiles,
        (engine, threads): (&Engine, usize),
        listener: &mut Listener,
    ) -> Result<Frames, Halt> {
        let parent = std::env::temp_dir();
        let full = |cause| unwritable(&parent, cause).advise("set TMPDIR");
        let scratch = Temporary::folder_in(&parent).map_err(full)?;
        let (mut file, previews) =
            (tempfile::tempfile_in(scratch.path()).map_err(full)?, job.report.as_ref().map(|_| scratch.path()));
        let (mut each, mut video, mut end) = (vec![], FrameReader::default(), 0);
        pool::in_order(
            &mut Worker::team(engine, threads),
            tasks.iter().map(|task| (task, video.read(task))),
            |worker, (task, frame)| memory::task(|| read(worker, task, frame.clone(), inputs, previews)),
            |update| match update {
                Update::Done(done) => {
                    listener.emit(Event::Progress(Progress::new(Phase::References, done, tasks.len())))
                }
                Update::Next(Err(error)) => {
                    each.push(Err(error));
                    Ok(())
                }
                Update::Next(Ok((frame, bytes))) => {
                    each.push(Ok(CaptureFrame { stored: (end, bytes.len()), ..frame }));
                    end += bytes.len() as u64;
                    Ok(file.write_all(&bytes).map_err(full)?)
                }
            },
        )?;
        Ok(Frames { each, scratch, samples: file.into() })
    }

    /// Those that could be read, with their positions.
    pub fn readable(&self) -> impl Iterator<Item = (usize, &CaptureFrame)> + Clone {
        self.each.iter().enumerate().filter_map(|(index, frame)| Some((index, frame.as_ref().ok()?)))
    }

    /// One that could be read.
    pub fn get(&self, index: usize) -> &CaptureFrame {
        self.each[index].as_ref().expect("it was read")
    }

    pub fn sample(&self, index: usize) -> Result<Sample> {
        let (start, len) = self.get(index).stored;
        let (mut bytes, mut file) = (vec![0; len], self.samples.lock());
        let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes));
        drop(file);
        read.or_kind_at(ErrorKind::Input, self.scratch.path())?;
        Ok(Sample::from_bytes(cpu(), &bytes))
    }
}
