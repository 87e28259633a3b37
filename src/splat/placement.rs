//! How a splat's coordinates follow from its cameras'. Cameras are moved to the splat, so its harmonics need no turning.

use std::array::from_fn;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files;
use crate::io::Cameras;
use crate::pixels::geometry::pose::{Vector, cross, dot, plus};

pub const DATAPARSER_FILE: &str = "dataparser_transforms.json";
const MAX_JSON_BYTES: u64 = 256 << 20;

/// `in the splat = scale * (rotation * in the cameras + translation)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    rotation: [Vector; 3],
    translation: Vector,
    pub scale: f64,
}

/// nerfstudio's two files: `dataparser_transforms.json` has the first two keys, and `transforms.json` may have the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    transform: Vec<[f64; 4]>,
    scale: Option<f64>,
    applied_transform: Vec<[f64; 4]>,
    applied_scale: Option<f64>,
}

impl Keys {
    fn read(file: &Path) -> Result<Keys> {
        let bytes = files::read(file, MAX_JSON_BYTES).or_kind_at(ErrorKind::Input, file)?;
        json5::from_str(&crate::io::json_text(&bytes).map_err(|error| error.in_file(file))?)
            .or_kind_at(ErrorKind::Input, file)
    }
}

impl Placement {
    pub const SAME: Placement = Placement::turned([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    /// Niantic's tools write SPZ with y up and z back, and splat-transform with the axes of PLY. The file does not tell.
    const Y_UP: Placement = Placement::turned([[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0, 0.0, -1.0]]);

    const fn turned(rotation: [Vector; 3]) -> Placement {
        Placement { rotation, translation: [0.0; 3], scale: 1.0 }
    }

    /// `None` unless `rows` start with a rotation and a translation, and the scale is positive.
    fn new(rows: &[[f64; 4]], scale: f64) -> Option<Placement> {
        let rows: &[[f64; 4]; 3] = rows.first_chunk()?;
        let (rotation, translation) = (rows.map(|[x, y, z, _]| [x, y, z]), rows.map(|row| row[3]));
        let is_orthonormal =
            (0..9).all(|at| (dot(rotation[at / 3], rotation[at % 3]) - f64::from(at % 4 == 0)).abs() < 0.01);
        let is_rotation = is_orthonormal && dot(cross(rotation[0], rotation[1]), rotation[2]) > 0.0;
        let is_finite = scale.is_normal() && scale > 0.0 && translation.iter().all(|along| along.is_finite());
        (is_rotation && is_finite).then_some(Placement { rotation, translation, scale })
    }

    pub fn direction(&self, direction: Vector) -> Vector {
        self.rotation.map(|row| dot(row, direction))
    }

    pub fn to_splat(self, point: Vector) -> Vector {
        plus(self.direction(point), 1.0, self.translation).map(|along| along * self.scale)
    }

    pub fn to_cameras(self, point: [f32; 3]) -> Vector {
        let turned = plus(point.map(|along| f64::from(along) / self.scale), -1.0, self.translation);
        from_fn(|k| dot(self.rotation.map(|row| row[k]), turned))
    }

    /// This, for cameras that `applied` has moved already.
    fn without(self, applied: Placement) -> Placement {
        let (rotation, scale) = (self.rotation.map(|row| applied.direction(row)), self.scale / applied.scale);
        let origin = self.to_splat(applied.to_cameras([0.0; 3]));
        Placement { rotation, translation: origin.map(|along| along / scale), scale }
    }

    fn then(self, turn: Placement) -> Placement {
        let columns: [Vector; 3] = from_fn(|k| turn.direction(self.rotation.map(|row| row[k])));
        let rotation = from_fn(|k| columns.map(|column| column[k]));
        Placement { rotation, translation: turn.direction(self.translation), ..self }
    }

    /// The placements that a splat may have, the likeliest first. `given` is a file as nerfstudio writes one beside each
    /// run; by default, that beside the splat or in the folder above.
    pub fn candidates(splat: &Path, cameras: &Cameras, given: Option<&Path>) -> Result<Vec<Placement>> {
        let absolute = std::path::absolute(splat).unwrap_or(splat.into());
        let mut near = absolute.ancestors().skip(1).take(2).map(|folder| folder.join(DATAPARSER_FILE));
        let mut candidates = vec![];
        if let Some(file) = given.map(PathBuf::from).or_else(|| near.find(|file| file.is_file())) {
            let keys = Keys::read(&file)?;
            let whole = Placement::new(&keys.transform, keys.scale.unwrap_or(1.0)).ok_or_else(|| {
                Error::at(
                    ErrorKind::Input,
                    &file,
                    "it needs a \"transform\", which is a rotation and a translation as 3x4, and a positive \"scale\"",
                )
            })?;
            // It starts from COLMAP's coordinates, and `transforms.json` says how its own differ from those.
            let is_json = cameras.files()[0].extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json"));
            let keys = is_json.then(|| Keys::read(&cameras.files()[0]).ok()).flatten().unwrap_or_default();
            let applied = Placement::new(&keys.applied_transform, keys.applied_scale.unwrap_or(1.0));
            candidates.extend(applied.map(|applied| whole.without(applied)).into_iter().chain([whole]));
        }
        candidates.push(Placement::SAME);
        if splat.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("spz")) {
            candidates.extend(candidates.clone().into_iter().map(|own| own.then(Placement::Y_UP)));
        }
        Ok(candidates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::geometry::pose::distance;

    #[test]
    fn placements_compose_and_undo() {
        let whole =
            Placement::new(&[[0.0, -1.0, 0.0, 1.0], [0.6, 0.0, -0.8, 2.0], [0.8, 0.0, 0.6, 3.0]], 0.25).unwrap();
        let applied =
            Placement::new(&[[1.0, 0.0, 0.0, 5.0], [0.0, 0.0, 1.0, 0.0], [0.0, -1.0, 0.0, 1.0]], 3.0).unwrap();
        let (point, placed) = ([4.0, -5.0, 6.0], whole.to_splat([4.0, -5.0, 6.0]));
        assert!(distance(whole.to_cameras(placed.map(|along| along as f32)), point) < 1e-5);
        assert!(distance(whole.without(applied).to_splat(applied.to_splat(point)), placed) < 1e-9);
        assert!(distance(whole.then(Placement::Y_UP).to_splat(point), [placed[0], -placed[1], -placed[2]]) < 1e-9);
        assert_eq!(Placement::new(&[[-1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]], 1.0), None);
    }
}
