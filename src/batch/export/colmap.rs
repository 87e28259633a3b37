//! Writes the data set's cameras and points as a binary COLMAP model, the form that all trainers read.

use std::collections::HashMap;
use std::path::Path;

use super::views::ExportedView;
use crate::error::Result;
use crate::files::write_whole;
use crate::io::points::Point;
use crate::pixels::geometry::Camera;

const PINHOLE: u32 = 1;
const OPENCV: u32 = 4;
const OPENCV_FISHEYE: u32 = 5;
const FULL_OPENCV: u32 = 6;

fn floats(values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    values.into_iter().flat_map(f64::to_le_bytes).collect()
}

/// A record of `cameras.bin` without its id, in the simplest model that holds the lens.
fn lens(camera: &Camera) -> Vec<u8> {
    let distortion = camera.distortion();
    let with_terms = |count: usize| [&camera.intrinsics(), &distortion[..count]].concat();
    let (model, parameters) = match distortion.iter().rposition(|&term| term != 0.0) {
        _ if camera.is_fisheye() => (OPENCV_FISHEYE, camera.parameters()),
        None => (PINHOLE, with_terms(0)),
        Some(..4) => (OPENCV, with_terms(4)),
        Some(_) => (FULL_OPENCV, with_terms(8)),
    };
    let size = [camera.width(), camera.height()].map(|side| (side as u64).to_le_bytes());
    [&model.to_le_bytes(), size.as_flattened(), &floats(parameters)].concat()
}

fn write_records(file: &Path, mut records: impl ExactSizeIterator<Item = Vec<u8>>) -> Result<()> {
    write_whole(file, |writer| {
        writer.write_all(&(records.len() as u64).to_le_bytes())?;
        records.try_for_each(|record| writer.write_all(&record))
    })
}

/// Key points and tracks belong to the original images, so the lists of both are empty.
pub fn write(folder: &Path, views: &[(&ExportedView, Camera)], points: &[Point]) -> Result<()> {
    let (mut lenses, mut ids, empty_list) = (vec![], HashMap::new(), 0u64.to_le_bytes());
    let images = views.iter().enumerate().map(|(index, (entry, camera))| {
        let lens_id = *ids.entry(lens(camera)).or_insert_with_key(|lens| {
            let id = (lenses.len() as u32 + 1).to_le_bytes();
            lenses.push([&id, &lens[..]].concat());
            id
        });
        let pose = floats(camera.quaternion().into_iter().chain(camera.translation()));
        let name = entry.image.file_name().unwrap_or_default().as_encoded_bytes();
        [&(index as u32 + 1).to_le_bytes(), &pose[..], &lens_id, name, &[0], &empty_list].concat()
    });
    write_records(&folder.join("images.bin"), images)?;
    write_records(&folder.join("cameras.bin"), lenses.into_iter())?;
    let points = points.iter().enumerate().map(|(index, point)| {
        let id = (index as u64 + 1).to_le_bytes();
        [&id, &floats(point.position)[..], &point.colour, &point.error.to_le_bytes(), &empty_list].concat()
    });
    write_records(&folder.join("points3D.bin"), points)
}
