//! The sparse points that a trainer starts from.

use std::path::Path;

use super::triangulation::{LEAST_POINTS, SmallView, scattered};
use super::views::ExportedView;
use crate::batch::events::{Event, Halt, Listener, Phase};
use crate::batch::pool;
use crate::error::{Error, ErrorKind};
use crate::io::points::{Point, read_points};
use crate::io::{Cameras, Image};
use crate::pixels::geometry::Camera;

/// Trainers size each splat by its three nearest neighbours.
const FEWEST_USABLE: usize = 4;
/// The most views that points are made from.
const MOST_VIEWS: usize = 24;
/// Without any match, the scene is taken to lie this many times the cameras' spread away.
const DEPTH_OVER_SPREAD: f64 = 3.0;

/// The cameras' own points, or else some that are made from the `views` below `folder`.
pub fn points(
    folder: &Path,
    cameras: &Cameras,
    views: &[(&ExportedView, Camera)],
    threads: usize,
    listener: &mut Listener,
) -> Result<Vec<Point>, Halt> {
    let mut points = vec![];
    match cameras.points_file().map(|file| (file, read_points(file))) {
        Some((_, Ok(read))) => points = read,
        Some((file, Err(fault))) if file.exists() => {
            listener.emit(Event::LeftOut(&fault.context("its points are left out")))?
        }
        Some((file, Err(_))) => {
            listener.warn(Error::at(ErrorKind::Input, file, "the cameras name these points, which are missing"))?
        }
        None => {}
    }
    if points.len() >= FEWEST_USABLE {
        return Ok(points);
    }

    let has_real_pair = views.iter().filter(|(entry, _)| entry.is_real).count() > 1;
    let trusted = Vec::from_iter(views.iter().filter(|(entry, _)| entry.is_real || !has_real_pair));
    let trusted = Vec::from_iter(trusted.iter().step_by(trusted.len().div_ceil(MOST_VIEWS).max(1)));
    let workers = &mut vec![(); threads];
    let small = pool::map(workers, &trusted, Phase::Export, listener, |_, (entry, camera)| {
        Ok(SmallView::new(&Image::open(folder.join(&entry.image))?, camera))
    })?;
    let small = Vec::from_iter(small.into_iter().flatten());
    let found = pool::map(workers, &small, Phase::Export, listener, |_, view| Ok(view.triangulate(&small)))?;
    let (matched, mut depths): (Vec<_>, Vec<_>) = found.into_iter().flatten().unzip();
    depths.sort_by(f64::total_cmp);
    let guess = Some(DEPTH_OVER_SPREAD * cameras.spread()).filter(|depth| depth.is_normal()).unwrap_or(1.0);
    let seeds = scattered(
        &small,
        depths.get(depths.len() / 2).copied().unwrap_or(guess),
        LEAST_POINTS.saturating_sub(matched.len()),
    );
    listener.note(format_args!(
        "the cameras come without points, so {} were triangulated from the images, and {} scattered in front of them",
        matched.len(),
        seeds.len()
    ))?;
    points.extend(matched.into_iter().chain(seeds));
    Ok(points)
}
