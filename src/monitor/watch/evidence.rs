//! The pictures of each alarm, within a budget that all cameras share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;

use super::line::Evidence;
use crate::engine::assessment::Assessment;
use crate::error::{ErrorKind, OrKind, Result};
use crate::files::write_whole;
use crate::io::{Image, heatmap};
use crate::pixels::frame::Frame;

const QUALITY: u8 = 85;

/// JPEG files.
pub struct Pictures {
    pub frame: Arc<[u8]>,
    reference: Vec<u8>,
    heatmap: Vec<u8>,
}

fn jpeg(rgb: &[u8], like: Frame) -> Result<Vec<u8>> {
    let (mut bytes, [width, height]) = (vec![], [like.width(), like.height()].map(|side| side as u32));
    let encoded =
        JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode(rgb, width, height, ExtendedColorType::Rgb8);
    encoded.or_kind(ErrorKind::Output).map(|()| bytes)
}

impl Pictures {
    pub fn new(frame: Frame, assessment: &Assessment, reference: &Path) -> Result<Pictures> {
        let reference = Image::open(reference).and_then(|image| jpeg(image.pixels(), image.frame()))?;
        let heatmap = jpeg(&heatmap(assessment, frame), frame)?;
        Ok(Pictures { frame: jpeg(&frame.to_rgb(), frame)?.into(), reference, heatmap })
    }
}

/// A folder for each alarm, named by its time and cause.
pub struct Archive {
    budget: u64,
    /// The bytes of each folder, from the oldest on.
    folders: BTreeMap<(OsString, PathBuf), u64>,
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

impl Archive {
    /// Takes stock of the cameras' folders of evidence.
    pub fn new(budget: u64, folders: impl Iterator<Item = PathBuf>) -> Archive {
        let bytes = |folder: &Path| entries(folder).filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let alarms = folders.flat_map(|folder| entries(&folder)).filter(|entry| entry.path().is_dir());
        let folders = alarms.map(|alarm| ((alarm.file_name(), alarm.path()), bytes(&alarm.path()))).collect();
        let mut archive = Archive { budget, folders };
        archive.make_room(0);
        archive
    }

    fn make_room(&mut self, bytes: u64) {
        let mut total = bytes + self.folders.values().sum::<u64>();
        while total > self.budget
            && let Some(((_, folder), freed)) = self.folders.pop_first()
        {
            fs::remove_dir_all(folder).ok();
            total -= freed;
        }
    }

    /// Saves the pictures in a new folder within `parent`, unless they alone pass the budget.
    pub fn save(&mut self, parent: &Path, cause: &str, pictures: &Pictures) -> Result<Option<Evidence>> {
        let contents = [&*pictures.frame, &pictures.reference, &pictures.heatmap];
        let bytes = contents.iter().map(|content| content.len() as u64).sum();
        if bytes > self.budget {
            return Ok(None);
        }
        self.make_room(bytes);
        let name = format!("{}-{cause}", humantime::format_rfc3339_millis(SystemTime::now())).replace(':', "");
        let folder = parent.join(&name);
        let paths = ["frame.jpg", "reference.jpg", "heatmap.jpg"].map(|name| folder.join(name));
        self.folders.insert((name.into(), folder), bytes);
        paths.iter().zip(contents).try_for_each(|(path, content)| write_whole(path, |out| out.write_all(content)))?;
        let [frame, reference, heatmap] = paths;
        Ok(Some(Evidence { frame, reference, heatmap }))
    }
}
