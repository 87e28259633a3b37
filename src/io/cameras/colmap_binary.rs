//! COLMAP's `cameras.bin` and `images.bin`, which are little-endian.

use std::io::{self, BufRead, Read};

use super::colmap::ById;
use super::parsing::{MAX_NAME_BYTES, NamedModel, at, check_count};
use super::view::View;
use crate::error::{ErrorKind, OrKind, Result, fail};

/// In the order of their ids.
const MODELS: [&str; 18] = [
    "SIMPLE_PINHOLE",
    "PINHOLE",
    "SIMPLE_RADIAL",
    "RADIAL",
    "OPENCV",
    "OPENCV_FISHEYE",
    "FULL_OPENCV",
    "FOV",
    "SIMPLE_RADIAL_FISHEYE",
    "RADIAL_FISHEYE",
    "THIN_PRISM_FISHEYE",
    "RAD_TAN_THIN_PRISM_FISHEYE",
    "SIMPLE_DIVISION",
    "DIVISION",
    "SIMPLE_FISHEYE",
    "FISHEYE",
    "EUCM",
    "EQUIRECTANGULAR",
];
/// Two coordinates and the id of a 3D point.
const KEY_POINT_BYTES: u64 = 24;

fn bytes<const N: usize>(reader: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    match reader.read_exact(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => fail!(Input, "the file is cut short"),
        read => read.map(|()| bytes).or_kind(ErrorKind::Input),
    }
}

/// Reads a count, and then that many records.
fn for_each_record<R: Read>(mut reader: R, mut read: impl FnMut(&mut R) -> Result<()>) -> Result<()> {
    let count = u64::from_le_bytes(bytes(&mut reader)?);
    check_count(count)?;
    (1..=count).try_for_each(|number| read(&mut reader).map_err(at(format_args!("record {number} of {count}"))))
}

pub fn cameras(reader: impl Read) -> Result<ById> {
    let mut cameras = ById::default();
    for_each_record(reader, |reader| {
        let (id, model) = (u32::from_le_bytes(bytes(reader)?), u32::from_le_bytes(bytes(reader)?));
        let model = NamedModel::new(MODELS.get(model as usize).unwrap_or(&model.to_string().as_str()))?;
        let [width, height] = [bytes(reader)?, bytes(reader)?]
            .map(|side| usize::try_from(u64::from_le_bytes(side)).unwrap_or(usize::MAX));
        let parameters = (0..model.parameter_count).map(|_| bytes(reader).map(f64::from_le_bytes));
        cameras.insert(id, model.camera(width, height, parameters.collect::<Result<_>>()?)?)
    })?;
    cameras.unless_empty()
}

pub fn views(reader: impl BufRead, cameras: &ById) -> Result<Vec<View>> {
    let mut views = vec![];
    for_each_record(reader, |reader| {
        let _image_id: [u8; 4] = bytes(reader)?;
        let mut pose = [0.0; 7];
        for value in &mut pose {
            *value = f64::from_le_bytes(bytes(reader)?);
        }
        let camera = u32::from_le_bytes(bytes(reader)?);
        let mut name = vec![];
        reader.take(MAX_NAME_BYTES as u64 + 1).read_until(0, &mut name).or_kind(ErrorKind::Input)?;
        name.pop_if(|end| *end == 0);
        let key_points = u64::from_le_bytes(bytes(reader)?).saturating_mul(KEY_POINT_BYTES);
        views.push(cameras.view(&String::from_utf8_lossy(&name), camera, pose)?);
        if io::copy(&mut reader.take(key_points), &mut io::sink()).or_kind(ErrorKind::Input)? < key_points {
            fail!(Input, "the file is cut short");
        }
        Ok(())
    })?;
    Ok(views)
}
