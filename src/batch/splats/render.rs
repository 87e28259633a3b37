//! Draws a splat from each camera of a file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::folder::Folder;
use super::jobs::Rendering;
use super::scene::Painter;
use crate::batch::events::{Event, Halt, Listener, Phase};
use crate::batch::input::folders::EXTENSIONS;
use crate::batch::names::{Namer, confined, suffixed};
use crate::batch::settings::Background;
use crate::batch::summary::counted;
use crate::error::{Error, ErrorKind, Result};
use crate::io::paths::is_image_extension;
use crate::io::{Cameras, Image, View, write_frame_png, write_tensor};
use crate::pixels::geometry::Camera;
use crate::runtime::onnx::Tensor;
use crate::splat::drawing::Style;
use crate::splat::photo::PosedPhoto;
use crate::splat::placement::Placement;
use crate::splat::{Splat, registration};

/// The view's image, where trainers look for it: beside the cameras, or in a scene's `images`.
fn photo_of(cameras: &Cameras, view: &View) -> Option<PathBuf> {
    let folders = cameras.files()[0].ancestors().skip(1).take(3);
    let places = [cameras.files()[0].with_file_name("")].into_iter().chain(folders.map(|folder| folder.join("images")));
    let named = places.map(|folder| folder.join(view.name()));
    let spellings = |file: PathBuf| EXTENSIONS.map(|kind| file.with_added_extension(kind)).into_iter().chain([file]);
    named.flat_map(spellings).find(|file| file.is_file())
}

fn camera_of(cameras: &Cameras, view: &View) -> Result<Camera> {
    if let Some(fault) = view.fault() {
        return Err(fault);
    }
    let (width, height) = match (view.size(), || photo_of(cameras, view)) {
        (Some(size), _) => size,
        (None, find) => {
            let lacks = || {
                Error::new(
                    ErrorKind::Input,
                    format!("it gives no size for {:.200}, and that image is not there", view.name()),
                )
            };
            Image::open(find().ok_or_else(|| lacks().advise("add \"w\" and \"h\""))?)?.stored_size()
        }
    };
    view.camera(width, height)
}

/// Each image's own name without its extension, and with its folders if two would otherwise share one.
fn names(views: &[View]) -> Vec<PathBuf> {
    let stems = Vec::from_iter(
        views
            .iter()
            .map(|view| confined(Path::new(view.name())))
            .map(|name| if name.extension().is_some_and(is_image_extension) { name.with_extension("") } else { name }),
    );
    let are_distinct = HashSet::<_>::from_iter(stems.iter().map(|stem| stem.file_name())).len() == stems.len();
    let mut namer = Namer::default();
    let short = |stem: &PathBuf| confined(stem.file_name().filter(|_| are_distinct).map_or(stem.as_path(), Path::new));
    stems.iter().map(|stem| namer.claim(&[&short(stem)], &[""])).collect()
}

/// Where the photos are at hand, they tell which of the splat's possible placements is right.
fn place(splat: &mut Splat, job: &Rendering, cameras: &Cameras, painter: &Painter) -> Result<Option<Error>> {
    let candidates = Placement::candidates(&job.splat, cameras, job.transform.as_deref())?;
    splat.placement = candidates[0];
    let views = cameras.views().iter().step_by(cameras.views().len().div_ceil(registration::PHOTOS));
    let read = |view: &View| {
        let file = photo_of(cameras, view)?;
        PosedPhoto::new(&file, &Image::open(&file).ok()?, view, None).ok()
    };
    let photos = Vec::from_iter(views.filter_map(read));
    if photos.is_empty() {
        return Ok(None);
    }
    let registration =
        painter.run(|| registration::register(splat, &candidates, &Vec::from_iter(&photos), painter.threads()))?;
    Ok(registration.fault(&job.splat))
}

pub fn run(job: &Rendering, threads: usize, listener: &mut Listener) -> Result<(), Halt> {
    let cameras = Cameras::open(&job.cameras)?;
    let files_of = |name: &Path| [suffixed(name, ".png"), suffixed(&Path::new("depth").join(name), ".npy")];
    let mut views = vec![];
    for (view, name) in cameras.views().iter().zip(names(cameras.views())) {
        match camera_of(&cameras, view) {
            Ok(camera) => views.push((camera, files_of(&name))),
            Err(error) => listener.emit(Event::LeftOut(&error.in_file(&job.cameras)))?,
        }
    }
    let (mut splat, painter) = (Splat::open(&job.splat)?, Painter::new(threads)?);
    let misplaced = place(&mut splat, job, &cameras, &painter)?;
    splat.warning().into_iter().chain(misplaced.clone()).try_for_each(|warning| listener.warn(warning))?;
    let written = views.iter().flat_map(|(_, files)| &files[..1 + usize::from(job.save_depth)]);
    let folder = Folder::claim(&job.output_dir, &Vec::from_iter(written.cloned()))?;

    let style = Style { background: [f32::from(job.background == Background::White); 3], shrinkage: 1.0, threads };
    let are_empty = painter.each(&views, Phase::Drawing, listener, |(camera, [picture, depths])| {
        let render = splat.draw(camera, style).map_err(|error| error.in_file(&job.cameras))?;
        folder.write(picture, |file| write_frame_png(file, render.image.frame()))?;
        if job.save_depth {
            let depth = Tensor::new(&[camera.height(), camera.width()], render.depth.values())?;
            folder.write(depths, |file| write_tensor(file, &depth))?;
        }
        Ok(render.image.pixels().iter().all(|&level| level == render.image.pixels()[0]))
    })?;
    folder.ledger.compact()?;
    if misplaced.is_none() && !views.is_empty() && are_empty.iter().all(|&is_empty| is_empty) {
        listener.warn(Error::at(
            ErrorKind::Input,
            &job.splat,
            "no camera sees any of it; its coordinates may not be theirs",
        ))?;
    }
    (listener.summary.rows, listener.summary.ok) = (views.len(), views.len());
    listener.note(format_args!("{} in {}", counted(views.len(), "view is", "views are"), job.output_dir.display()))
}
