//! Reads a query, and the files that go with it.

use std::path::PathBuf;
use std::sync::Arc;

use super::context::Context;
use super::photo::{Backdrop, Checksum, Photo};
use super::references::Photos;
use super::sources::Sources;
use crate::batch::input::depth::QueryDepth;
use crate::batch::input::viewpoints::view_of;
use crate::batch::settings::Background;
use crate::batch::task::Task;
use crate::engine::query::Query;
use crate::engine::scorer::Scorer;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Image, View};
use crate::pixels::geometry::Camera;
use crate::pixels::ignore::IgnoreMask;
use crate::stages::flow::working_image::WORKING_SIDE;
use crate::stages::truth::{Agreement, agreement};

/// Everything that a query is judged by.
pub struct QueryInput<'a> {
    pub image: Image,
    pub photos: Arc<Photos>,
    /// The positions of the references that are the query itself, and are left out.
    pub own_places: Vec<usize>,
    pub view: Option<&'a View>,
    pub depth: Option<QueryDepth<'a>>,
    pub truth: Option<(&'a PathBuf, Agreement)>,
    /// The longer side at which its pixels are judged.
    pub judged_side: usize,
    ignored: Option<IgnoreMask>,
    /// The caller's partial map and its mask, or nothing.
    partial: Vec<Image>,
}

fn found<T>(files: &Result<T>) -> Result<&T> {
    files.as_ref().map_err(Error::clone)
}

/// What the query shows around a cut-out object.
fn backdrop_of(image: &Image, photos: &Photos) -> Backdrop {
    if image.has_alpha() {
        if photos.are_on_white() { Backdrop::White } else { Backdrop::Black }
    } else if image.is_on_white() {
        Backdrop::White
    } else if image.is_on_black() {
        Backdrop::Black
    } else {
        Backdrop::Unknown
    }
}

/// Rivals of different sizes meet at the references' size, or as near to it as one of them is.
fn judged_side(task: &Task, image: &Image, photos: &Photos) -> usize {
    let references = photos.each.iter().map(|photo| photo.longer_side()).max().unwrap_or(0);
    task.rival_sides.map_or(image.longer_side(), |[least, most]| references.clamp(least, most)).min(WORKING_SIDE)
}

impl<'a> QueryInput<'a> {
    /// `frame` is its image if that comes from a video. `scorer` prepares any reference that is not ready.
    pub fn read(
        task: &Task,
        frame: Option<Result<Image>>,
        sources: &'a Sources,
        context: &Context<'a>,
        scorer: &mut Scorer,
    ) -> Result<QueryInput<'a>> {
        let (&Context { settings, inputs, references, .. }, files) = (context, &sources.files);
        if let Some(fault) = &task.fault {
            return Err(Error::clone(fault));
        }
        let mut backdrop = Backdrop::usual(settings.background);
        let mut photos =
            references.of(task, &sources.reference(), |file| Photo::prepare(scorer, file, inputs, backdrop))?;
        let image = frame.unwrap_or_else(|| Image::open(&task.query)).map_err(|error| error.in_file(&task.query))?;
        let view = inputs.cameras.as_ref().map(|cameras| view_of(cameras, &task.query, task.viewpoint.as_deref()));
        let view = view.transpose()?;
        if settings.background == Background::Auto {
            backdrop = backdrop_of(&image, &photos);
            photos = photos.over(backdrop, |file| Photo::prepare(scorer, file, inputs, backdrop))?;
        }

        let checksum = settings.leave_one_out.then(|| Checksum::of(&image));
        let own_places = (0..photos.each.len()).filter(|&at| checksum.as_ref() == Some(&photos.each[at].checksum));
        let own_places = Vec::from_iter(own_places);
        if own_places.len() == photos.each.len() {
            return Err(Error::at(ErrorKind::Input, &task.query, "it is its own only reference, and is left out"));
        }
        let image = backdrop.lay(image);
        let hidden_in_photo = own_places.first().and_then(|&at| photos.each[at].hidden.as_ref());
        let ignored = inputs.own_masks.ignored(found(&files.masks)?, &image)?;
        let ignored = IgnoreMask::union(ignored, hidden_in_photo).map_err(|error| error.in_file(&task.query))?;
        let partial = found(&files.partials)?.iter().map(Image::open_gray).collect::<Result<_>>()?;
        let depth = inputs.depths.as_ref().zip(files.depth.as_ref());
        let depth = depth.map(|(depths, file)| depths.read(found(file)?, view, &image)).transpose()?;
        let against = |file: &'a PathBuf| {
            let truth = backdrop.lay(Image::open(file)?);
            Ok((file, agreement(image.frame(), truth.frame()).map_err(|error| error.in_file(file))?))
        };
        let truth = files.truth.as_ref().map(|file| found(file).and_then(against)).transpose()?;
        sources.check()?;
        let judged_side = judged_side(task, &image, &photos);
        Ok(QueryInput { image, photos, own_places, view, depth, truth, judged_side, ignored, partial })
    }

    pub fn query(&self, camera: Option<Camera>) -> Query<'_> {
        let mut query = Query::new(self.image.frame()).leave_out(&self.own_places).judged_at(self.judged_side);
        if let Some(camera) = camera {
            query = query.camera(camera);
        }
        if let Some(mask) = &self.ignored {
            query = query.ignore(mask);
        }
        if let Some(read) = &self.depth {
            query = query.depth(&read.depth);
        }
        if let [map, mask] = &self.partial[..] {
            query = query.partial(map.frame(), mask.frame());
        }
        query
    }
}
