//! The files that go with the queries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::companions::Companions;
use super::depth::Depths;
use super::folders;
use super::own_masks::{MaskFile, OwnMasks, drop_masks};
use super::viewpoints::view_of;
use crate::batch::settings::Settings;
use crate::batch::store::downscaled;
use crate::batch::task::Task;
use crate::error::{Error, Result};
use crate::files::seen::Seen;
use crate::io::{Cameras, View};

/// Of up to this many references, a job will use most.
const ALL_IN_USE: usize = 8;

/// The files that only one task depends on, or why one was not found. Scoring has no other way to find a file, and a
/// row's identity covers them all.
pub struct TaskFiles {
    query: PathBuf,
    pub reference: Option<PathBuf>,
    /// The caller's partial map and its mask, or nothing.
    pub partials: Result<Vec<PathBuf>>,
    pub masks: Result<Vec<MaskFile>>,
    pub depth: Option<Result<PathBuf>>,
    pub truth: Option<Result<PathBuf>>,
    /// The downscaled copies, whose sizes its smaller masks take.
    copies: Vec<PathBuf>,
    /// Those of its own reference.
    pub reference_masks: Vec<MaskFile>,
}

impl TaskFiles {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        // Every field is named, so that a new one cannot be forgotten. The first release's digest needs this order.
        let TaskFiles { query, reference, partials, masks, depth, truth, copies, reference_masks } = self;
        let masks = masks.iter().flatten().map(|mask| &mask.path);
        let first = [query].into_iter().chain(reference).chain(partials.iter().flatten()).chain(masks);
        first
            .chain(depth.iter().chain(truth).flatten())
            .chain(copies)
            .chain(reference_masks.iter().map(|mask| &mask.path))
    }

    /// What each holds now. `task` is the one that they were found for.
    pub fn look(&self, task: &Task) -> Vec<Arc<Seen>> {
        let video = task.frame.as_ref().map(|frame| frame.video.clone());
        let others = self.paths().skip(video.iter().len()).map(|path| Arc::new(Seen::image(path)));
        video.into_iter().chain(others).collect()
    }
}

pub struct InputFiles {
    /// The references that all queries share.
    pub references: Vec<PathBuf>,
    /// Whether those with cameras are prepared only once a query chooses them, at the price of decoding those twice.
    pub defers_references: bool,
    /// The caller's partial maps, and their masks.
    partials: Option<[Companions; 2]>,
    pub cameras: Option<Cameras>,
    pub own_masks: OwnMasks,
    pub depths: Option<Depths>,
    truths: Option<Companions>,
    /// The size of the scene, as far as the cameras tell.
    pub camera_spread: f64,
    /// What is amiss with these files, though a run can go on.
    pub warnings: Vec<Error>,
}

impl InputFiles {
    /// `own` are the folders that this run writes to, and `tasks` tell which of a scene's models is meant.
    pub fn new(settings: &Settings, own: &[PathBuf], tasks: &[Task]) -> Result<InputFiles> {
        let (mut references, mut warnings) = (vec![], vec![]);
        for path in &settings.references {
            if path.is_dir() {
                let mut found = folders::some_images(path, own)?;
                drop_masks(&mut found.files);
                references.extend(found.files);
                warnings.extend(folders::warnings(&found.skipped));
            } else {
                references.push(path.clone());
            }
        }
        let partials = match (&settings.partial_map, &settings.partial_mask) {
            (Some(map), Some(mask)) => Some([Companions::new(map)?, Companions::new(mask)?]),
            _ => None,
        };
        let cameras = settings.cameras.as_ref().map(Cameras::open).transpose()?;
        let images = references.iter().chain(tasks.iter().flat_map(|task| task.reference.iter().chain([&task.query])));
        let photos =
            BTreeSet::from_iter(references.iter().chain(tasks.iter().filter_map(|task| task.reference.as_ref())));
        let cameras = cameras.map(|cameras| cameras.with_model_of(images).with_photos(photos.iter()));
        if let Some(cameras) = &cameras {
            warnings.extend(check_photos(cameras, &photos)?);
        }
        warnings.extend(cameras.as_ref().and_then(spoilt_views));
        warnings.extend(cameras.as_ref().and_then(Cameras::unmet_key));
        let mut own_masks = OwnMasks::new(settings.ignore.as_deref(), settings.valid.as_deref(), cameras.as_ref())?;
        warnings.append(&mut own_masks.warnings);
        let depths = Depths::new(settings)?;
        let truths = settings.truth.as_deref().map(Companions::new).transpose()?;
        let camera_spread = cameras.as_ref().map_or(0.0, Cameras::spread);
        let defers_references = references.len() > ALL_IN_USE && !settings.leave_one_out;
        Ok(InputFiles {
            references,
            defers_references,
            partials,
            cameras,
            own_masks,
            warnings,
            depths,
            truths,
            camera_spread,
        })
    }

    /// The view of a task's camera, if it has one.
    pub fn view_of(&self, task: &Task) -> Option<&View> {
        view_of(self.cameras.as_ref()?, &task.query, task.viewpoint.as_deref()).ok()
    }

    /// The masks of a real photo.
    pub fn masks_of(&self, photo: &Path) -> Vec<MaskFile> {
        self.own_masks.of_photo(photo, self.cameras.as_ref().and_then(|cameras| cameras.find(photo).ok()))
    }

    pub fn of(&self, task: &Task) -> TaskFiles {
        let view = self.view_of(task);
        let copies = task.mask.iter().flat_map(|mask| downscaled::copies(&task.query, Path::new(""), mask));
        TaskFiles {
            query: task.query.clone(),
            reference: task.reference.clone(),
            partials: self.partials.iter().flatten().map(|files| files.of(task).map(Into::into)).collect(),
            masks: self.own_masks.of_query(task, view),
            depth: self.depths.as_ref().map(|depths| depths.file_of(task, view).map(Into::into)),
            truth: self.truths.as_ref().map(|truths| truths.of_view(task).map(Into::into)),
            copies: copies.map(|(copy, _)| copy).collect(),
            reference_masks: task.reference.iter().flat_map(|photo| self.masks_of(photo)).collect(),
        }
    }

    /// The files that every row depends on.
    pub fn shared(&self) -> impl Iterator<Item = &PathBuf> {
        self.references.iter().chain(self.cameras.iter().flat_map(Cameras::files))
    }

    pub fn all_files(&self, tasks: &[Task]) -> impl Iterator<Item = PathBuf> {
        let videos = tasks.iter().filter_map(|task| Some(task.frame.as_ref()?.video.path.clone()));
        let masks = self.references.iter().flat_map(|photo| self.masks_of(photo));
        let own = tasks.iter().flat_map(|task| Vec::from_iter(self.of(task).paths().cloned()));
        self.shared().cloned().chain(own).chain(videos).chain(masks.map(|mask| mask.path))
    }
}

/// Fails if none of `photos` has a camera, since no pose could be checked. Where only some lack one, it gives a warning.
fn check_photos(cameras: &Cameras, photos: &BTreeSet<&PathBuf>) -> Result<Option<Error>> {
    let mut faults = photos.iter().filter_map(|photo| cameras.find(photo).err());
    let Some(first) = faults.next() else { return Ok(None) };
    match 1 + faults.count() {
        count if count == photos.len() => Err(first.advise("no reference has one, so no pose could be checked")),
        1 => Ok(Some(first.advise("no pose is checked against it"))),
        count => Ok(Some(first.advise(format_args!("no pose is checked against it, nor against {} more", count - 1)))),
    }
}

fn spoilt_views(cameras: &Cameras) -> Option<Error> {
    let mut faults = cameras.views().iter().filter_map(View::fault);
    let first = faults.next()?.in_file(&cameras.files()[cameras.files().len() - 1]);
    Some(match faults.count() {
        0 => first,
        others => first.advise(format_args!("nor can those of {others} more images")),
    })
}
