//! The pictures of each alarm, within a budget that all cameras share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use image::codecs::jpeg::JpegEncoder;
use image::{ExtendedColorType, RgbImage, imageops};

use super::line::Evidence;
use super::state::make_private;
use crate::engine::assessment::Assessment;
use crate::error::{ErrorKind, OrKind, Result};
use crate::files::{entries, write_whole};
use crate::io::{Image, heatmap};
use crate::monitor::alarm::Alarm;
use crate::pixels::frame::Frame;

const QUALITY: u8 = 85;
/// Some brokers close the connection on a message of 1 MB.
const MAX_MESSAGE_BYTES: usize = 500_000;
const FILES: [&str; 3] = ["frame.jpg", "reference.jpg", "heatmap.jpg"];

/// JPEG files.
pub struct AlarmPictures {
    frame: Vec<u8>,
    /// The frame, small enough for any broker.
    pub message: Arc<[u8]>,
    reference: Vec<u8>,
    heatmap: Vec<u8>,
}

fn jpeg(rgb: &[u8], width: u32) -> Result<Vec<u8>> {
    let (mut bytes, height) = (vec![], (rgb.len() / 3) as u32 / width);
    let encoded =
        JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode(rgb, width, height, ExtendedColorType::Rgb8);
    encoded.or_kind(ErrorKind::Output).map(|()| bytes)
}

/// The frame as it is, and halved until it fits a message.
fn whole_and_small(frame: Frame) -> Result<[Vec<u8>; 2]> {
    let mut picture =
        RgbImage::from_raw(frame.width() as u32, frame.height() as u32, frame.to_rgb()).expect("it has that size");
    let whole = jpeg(&picture, picture.width())?;
    let mut small = whole.clone();
    while small.len() > MAX_MESSAGE_BYTES {
        picture = imageops::thumbnail(&picture, picture.width().div_ceil(2), picture.height().div_ceil(2));
        small = jpeg(&picture, picture.width())?;
    }
    Ok([whole, small])
}

impl AlarmPictures {
    pub fn new(frame: Frame, assessment: &Assessment, reference: &Path) -> Result<AlarmPictures> {
        let reference = Image::open(reference).and_then(|image| jpeg(image.pixels(), image.width() as u32))?;
        let (heatmap, [frame, small]) =
            (jpeg(&heatmap(assessment, frame), frame.width() as u32)?, whole_and_small(frame)?);
        Ok(AlarmPictures { frame, message: small.into(), reference, heatmap })
    }
}

/// A folder for each alarm, named by its time and cause.
pub struct Archive {
    budget: u64,
    /// The bytes of each folder, from the oldest on.
    folders: BTreeMap<(OsString, PathBuf), u64>,
}

/// Whether it is a folder with a name that [`Archive::save`] gives. A user's copy of one has another.
fn is_of_an_alarm(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let Some((time, cause)) = name.to_str().and_then(|name| name.split_once("Z-")) else { return false };
    let is_time = time.chars().all(|character| character.is_ascii_digit() || "-T.".contains(character));
    is_time && Alarm::ALL.map(Alarm::name).contains(&cause) && entry.file_type().is_ok_and(|kind| kind.is_dir())
}

impl Archive {
    /// Takes stock of the cameras' folders of evidence.
    pub fn new(budget: u64, folders: impl Iterator<Item = PathBuf>) -> Archive {
        let bytes =
            |folder: &Path| FILES.iter().filter_map(|name| Some(folder.join(name).metadata().ok()?.len())).sum();
        let alarms = folders.flat_map(|folder| entries(&folder)).filter(is_of_an_alarm);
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
            // What a user has added stays, and so does its folder.
            FILES.iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
            fs::remove_dir(folder).ok();
            total -= freed;
        }
    }

    /// Saves the pictures in a new folder within `parent`, unless they alone pass the budget.
    pub fn save(&mut self, parent: &Path, cause: &str, pictures: &AlarmPictures) -> Result<Option<Evidence>> {
        let contents = [&pictures.frame, &pictures.reference, &pictures.heatmap];
        let bytes = contents.iter().map(|content| content.len() as u64).sum();
        if bytes > self.budget {
            return Ok(None);
        }
        self.make_room(bytes);
        let name = format!("{}-{cause}", humantime::format_rfc3339_millis(SystemTime::now())).replace(':', "");
        let folder = parent.join(&name);
        let paths = FILES.map(|name| folder.join(name));
        self.folders.insert((name.into(), folder.clone()), bytes);
        paths.iter().zip(contents).try_for_each(|(path, content)| write_whole(path, |out| out.write_all(content)))?;
        make_private(&folder);
        let [frame, reference, heatmap] = paths;
        Ok(Some(Evidence { frame, reference, heatmap }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_noisy_frame_still_fits_a_message() {
        let mut pixels = vec![0; 1920 * 1080];
        fastrand::Rng::with_seed(0).fill(&mut pixels);
        let [whole, small] =
            whole_and_small(Frame::new(&pixels, 1920, 1080, crate::PixelFormat::Gray).unwrap()).unwrap();
        assert!(whole.len() > 1_000_000 && small.len() < 1_000_000);
        assert_eq!([whole, small].map(|bytes| image::load_from_memory(&bytes).unwrap().width()), [1920, 960]);
    }

    #[test]
    fn room_is_made_of_priqas_own_pictures_alone() {
        let folder = tempfile::tempdir().unwrap();
        let own = ["2026-01-01T101010.000Z-covered/frame.jpg", "2026-01-02T101010.000Z-moved/heatmap.jpg"];
        let users = ["2026-01-01T101010.000Z-covered/note.txt", "2026-01-01T101010.000Z-covered copy/frame.jpg"];
        for file in own.iter().chain(&users) {
            write_whole(folder.path().join(file), |out| out.write_all(b"1")).unwrap();
        }
        Archive::new(0, [folder.path().into()].into_iter());
        let exist = |files: [&str; 2]| files.map(|file| folder.path().join(file).exists());
        assert_eq!([exist(own), exist(users)], [[false; 2], [true; 2]]);
    }
}
