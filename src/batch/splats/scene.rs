//! The photos and the splats of an inspection, and the poses that they share.

use std::path::Path;

use super::jobs::Inspection;
use crate::batch::events::{Event, Halt, Listener, Phase};
use crate::batch::input::files::InputFiles;
use crate::batch::input::own_masks;
use crate::batch::pool;
use crate::error::{Error, ErrorKind, Result};
use crate::files::seen::Seen;
use crate::io::{Cameras, Image, View};
use crate::pixels::geometry::Camera;
use crate::runtime::network::threads::Threads;
use crate::splat::Splat;
use crate::splat::drawing::Style;
use crate::splat::photo::{PosedPhoto, median};
use crate::splat::placement::Placement;
use crate::splat::poses::{self, Candidate};
use crate::splat::registration::{self, Registration};
use crate::stages::flow::working_image::WORKING_SIDE;

/// Of more photos, this many are held against a splat: those that differ most.
const MOST_AUDITED: usize = 128;
/// Poses that are tried for each view.
const TRIES: usize = 3;

/// The threads that draw. They share one picture at a time, so that memory does not grow with them.
pub struct Painter(Threads);

impl Painter {
    pub fn new(threads: usize) -> Result<Painter> {
        Threads::new(threads).map(Painter)
    }

    pub fn threads(&self) -> usize {
        self.0.count()
    }

    pub fn run<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.0.run(work)
    }

    /// The results of `work` on each task in turn, with progress.
    pub fn each<I: Sync, T: Send>(
        &self,
        tasks: &[I],
        phase: Phase,
        listener: &mut Listener,
        work: impl FnMut(&I) -> Result<T> + Send,
    ) -> Result<Vec<T>, Halt> {
        pool::map(&mut [work], tasks, phase, listener, |work, task| self.run(|| work(task)))
    }
}

pub struct Scene<'a> {
    job: &'a Inspection,
    pub painter: Painter,
    /// Those that splats are held against, the most different first.
    pub photos: Vec<PosedPhoto>,
    /// Upright pinholes that stand for all photos.
    pub cameras: Vec<Camera>,
    pub registrations: Vec<Registration>,
    /// What each splat's file held.
    pub files: Vec<Seen>,
    /// One splat at a time is in memory.
    loaded: Option<(usize, Splat)>,
}

fn read_photo(file: &Path, view: &View, inputs: &InputFiles) -> Result<PosedPhoto> {
    let image = Image::open(file)?;
    let mask = own_masks::kept(&inputs.masks_of(file), &image).map_err(|error| error.within(file))?;
    PosedPhoto::new(file, &image, view, mask)
}

impl<'a> Scene<'a> {
    /// Fails unless each splat fits the photos. Those that have no camera, or cannot be read, are taken out of `inputs`.
    pub fn open(
        job: &'a Inspection,
        inputs: &mut InputFiles,
        threads: usize,
        listener: &mut Listener,
    ) -> Result<Scene<'a>, Halt> {
        let cameras: Cameras = inputs.cameras.clone().expect("an inspection has cameras");
        let posed = inputs.references.iter().filter_map(|file| {
            let view = cameras.find(file).ok()?;
            Some(((file.clone(), view), view.any_camera()?))
        });
        let (posed, rough): (Vec<_>, Vec<_>) = posed.unzip();
        let order = poses::spread_out(&rough, cameras.spread().max(f64::MIN_POSITIVE), MOST_AUDITED);
        let read = |_: &mut (), &at: &usize| Ok(read_photo(&posed[at].0, posed[at].1, inputs));
        let mut photos = vec![];
        for photo in pool::map(&mut vec![(); threads], &order, Phase::References, listener, read)? {
            match photo {
                Ok(photo) => photos.push(photo),
                Err(error) => listener.emit(Event::LeftOut(&error))?,
            }
        }
        let Some(first) = photos.first() else {
            return Err(Error::new(ErrorKind::Input, "no reference could be read").into());
        };
        let mut pinholes = photos.iter().map(|photo| photo.camera.upright_pinhole()).collect::<Result<Vec<_>>>()?;
        for at in (0..posed.len()).filter(|at| !order.contains(at)) {
            let camera = posed[at].1.camera(first.camera.width(), first.camera.height());
            pinholes.extend(camera.and_then(|camera| camera.oriented_as(&first.camera).upright_pinhole()));
        }
        inputs.references =
            posed.into_iter().map(|(file, _)| file).filter(|file| !listener.left_out.contains(file)).collect();

        let (painter, files) =
            (Painter::new(threads)?, job.splats.iter().map(|file| Seen::up_to(file, u64::MAX)).collect());
        let mut scene = Scene { job, painter, photos, cameras: pinholes, registrations: vec![], files, loaded: None };
        for (index, file) in job.splats.iter().enumerate() {
            scene.loaded = None;
            let (mut splat, candidates) =
                (Splat::open(file)?, Placement::candidates(file, &cameras, job.transform.as_deref())?);
            splat.warning().map(|warning| listener.warn(warning)).transpose()?;
            let samples = Vec::from_iter(scene.photos.iter().take(registration::PHOTOS));
            let registration =
                scene.painter.run(|| registration::register(&mut splat, &candidates, &samples, threads))?;
            if let Some(fault) = registration.fault(file) {
                return Err(fault.into());
            }
            scene.registrations.push(registration);
            scene.loaded = Some((index, splat));
        }
        Ok(scene)
    }

    /// In the cameras' unit.
    pub fn depth(&self) -> f64 {
        median(self.registrations.iter().map(|own| own.depth as f32).collect()).unwrap_or(1.0).into()
    }

    pub fn style(&self, index: usize) -> Style {
        Style { background: self.registrations[index].background, shrinkage: 1.0, threads: self.painter.threads() }
    }

    /// Calls `work` with the splat at `index`.
    pub fn with_splat<R>(
        &mut self,
        index: usize,
        work: impl FnOnce(&Scene, &Splat) -> Result<R, Halt>,
    ) -> Result<R, Halt> {
        if self.loaded.as_ref().is_none_or(|(loaded, _)| *loaded != index) {
            self.loaded = None;
            let mut splat = Splat::open(&self.job.splats[index])?;
            splat.placement = self.registrations[index].placement;
            self.loaded = Some((index, splat));
        }
        self.files[index].check()?;
        work(self, &self.loaded.as_ref().expect("it was loaded").1)
    }

    /// A pose counts if it is free in any splat, so that one's floaters cannot keep the viewer away from them.
    pub fn poses(&mut self, listener: &mut Listener) -> Result<Vec<Candidate>, Halt> {
        let wanted = self.job.view_count();
        let candidates = poses::candidates(&self.cameras, self.depth(), TRIES * wanted)?;
        let (mut are_free, places) = (vec![false; candidates.len()], Vec::from_iter(0..candidates.len()));
        for index in (0..self.job.splats.len()).rev() {
            if are_free[..wanted].contains(&false) {
                self.with_splat(index, |scene, splat| {
                    let (mut found, style) = (0, scene.style(index));
                    scene.painter.each(&places, Phase::Drawing, listener, |&at| {
                        are_free[at] = are_free[at] || (found < wanted && candidates[at].is_free(splat, style)?);
                        found += usize::from(are_free[at]);
                        Ok(())
                    })
                })?;
            }
        }
        let free = candidates.into_iter().zip(are_free).filter(|(_, is_free)| *is_free).take(wanted);
        let shrunk = |(own, _): (Candidate, _)| Ok(Candidate { camera: own.camera.shrunk_to(WORKING_SIDE)?, ..own });
        let poses = free.map(shrunk).collect::<Result<Vec<_>>>()?;
        if poses.len() < wanted {
            let cause = format!("only {} of {wanted} poses between the photos lie clear of its surfaces", poses.len());
            let error = Error::at(ErrorKind::Input, &self.job.splats[0], cause);
            if poses.is_empty() { Err(error)? } else { listener.warn(error)? }
        }
        Ok(poses)
    }
}
