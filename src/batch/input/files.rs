//! The files that go with the queries, and a digest that changes when a row's inputs do.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

use super::companions::Companions;
use super::depth::Depths;
use super::folders;
use super::own_masks::{OwnMasks, drop_masks};
use super::viewpoints::view_of;
use crate::batch::settings::Settings;
use crate::batch::spelling::spelled;
use crate::batch::task::{Task, VideoFrame};
use crate::error::{Error, Result};
use crate::io::{Cameras, View};

/// A larger file is identified by its length and modification time, so that it is refused without being read.
const MAX_HASHED_BYTES: u64 = 512 << 20;

pub struct InputFiles {
    /// The references that all queries share.
    pub references: Vec<PathBuf>,
    /// The caller's partial maps, and their masks.
    pub partials: Option<[Companions; 2]>,
    pub cameras: Option<Cameras>,
    pub own_masks: OwnMasks,
    pub depths: Option<Depths>,
    pub truths: Option<Companions>,
    /// The size of the scene, as far as the cameras tell.
    pub camera_spread: f64,
    /// What is amiss with these files, though a run can go on.
    pub warnings: Vec<Error>,
    /// Each video is read once for all its frames.
    videos: Mutex<HashMap<Arc<Path>, String>>,
    /// The files that every row depends on, and their digest.
    shared: Vec<PathBuf>,
    shared_digest: Sha256,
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
        let cameras = cameras.map(|cameras| cameras.with_model_of(images));
        warnings.extend(cameras.as_ref().and_then(spoilt_views));
        warnings.extend(cameras.as_ref().and_then(Cameras::unmet_key));
        let mut shared = references.clone();
        shared.extend(cameras.iter().flat_map(Cameras::files).cloned());
        let mut shared_digest = Sha256::new();
        shared.iter().for_each(|file| add_file(&mut shared_digest, file));
        let mut own_masks = OwnMasks::new(settings.ignore.as_deref(), settings.valid.as_deref(), cameras.as_ref())?;
        warnings.append(&mut own_masks.warnings);
        let depths = Depths::new(settings)?;
        let truths = settings.truth.as_deref().map(Companions::new).transpose()?;
        let (camera_spread, videos) = (cameras.as_ref().map_or(0.0, Cameras::spread), Mutex::default());
        Ok(InputFiles {
            references,
            partials,
            cameras,
            own_masks,
            warnings,
            depths,
            truths,
            camera_spread,
            videos,
            shared,
            shared_digest,
        })
    }

    /// The view of a task's camera, if it has one.
    pub fn view_of(&self, task: &Task) -> Option<&View> {
        view_of(self.cameras.as_ref()?, &task.query, task.viewpoint.as_deref()).ok()
    }

    /// The files that only this task depends on.
    fn files_of(&self, task: &Task) -> Vec<PathBuf> {
        let (mut files, view) = (vec![task.query.as_path()], self.view_of(task));
        let masks = self.own_masks.of_query(task, view).unwrap_or_default();
        files.extend(task.reference.as_deref());
        files.extend(self.partials.iter().flatten().filter_map(|companions| companions.of(task).ok()));
        files.extend(masks.iter().map(|mask| mask.path.as_path()));
        files.extend(self.depths.as_ref().and_then(|depths| depths.file_of(task, view).ok()));
        files.extend(self.truths.as_ref().and_then(|truths| truths.of_view(task).ok()));
        files.into_iter().map(PathBuf::from).collect()
    }

    pub fn all_files(&self, tasks: &[Task]) -> impl Iterator<Item = PathBuf> {
        let videos = tasks.iter().filter_map(|task| Some(task.frame.as_ref()?.video.to_path_buf()));
        let view = |photo: &Path| self.cameras.as_ref()?.find(photo).ok();
        let masks = self.references.iter().flat_map(move |photo| self.own_masks.of_photo(photo, view(photo)));
        let own = tasks.iter().flat_map(|task| self.files_of(task));
        self.shared.iter().cloned().chain(own).chain(videos).chain(masks.map(|mask| mask.path))
    }

    pub fn digest(&self, task: &Task) -> String {
        let mut digest = self.shared_digest.clone();
        self.files_of(task).into_iter().for_each(|file| add_file(&mut digest, &file));
        if let Some(VideoFrame { video, .. }) = &task.frame {
            let mut videos = self.videos.lock().unwrap_or_else(PoisonError::into_inner);
            digest.update(videos.entry(video.clone()).or_insert_with(|| description(video).unwrap_or_default()));
        }
        short(digest)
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

/// A digest of the paths of all queries and of their own references.
pub fn names_digest(tasks: &[Task]) -> String {
    let names = tasks.iter().flat_map(|task| [Some(&task.query), task.reference.as_ref()]);
    let names = names.map(|path| path.map(spelled).unwrap_or_default() + "\0");
    short(names.fold(Sha256::new(), Sha256::chain_update))
}

fn short(digest: Sha256) -> String {
    format!("{:.16x}", digest.finalize())
}

/// Contents count and times do not, so a copied or touched file is not scored again.
fn description(file: &Path) -> io::Result<String> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_HASHED_BYTES {
        return Ok(format!("{} {:?}", metadata.len(), metadata.modified()?));
    }
    let (mut reader, mut checksum) = (BufReader::with_capacity(1 << 16, File::open(file)?), crc32fast::Hasher::new());
    while !reader.fill_buf()?.is_empty() {
        checksum.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(format!("{} {}", metadata.len(), checksum.finalize()))
}

fn add_file(digest: &mut Sha256, file: &Path) {
    digest.update(file.as_os_str().as_encoded_bytes());
    digest.update(format!("\0{}\0", description(file).unwrap_or_default()));
}
