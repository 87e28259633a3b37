//! The sparse points that a trainer starts from, as COLMAP and PLY files hold them.

mod colmap;
pub mod ply;
mod point;

use std::io::BufReader;
use std::path::Path;

pub use self::ply::write_ply;
pub use self::point::Point;
use crate::error::{ErrorKind, OrKind, Result};
use crate::files;

/// The finite points of a `points3D.bin`, a `points3D.txt`, or else a PLY file.
pub fn read_points(file: &Path) -> Result<Vec<Point>> {
    let reader = BufReader::new(files::open(file).or_kind_at(ErrorKind::Input, file)?.0);
    let points = match file.extension().and_then(|kind| kind.to_str()) {
        Some("bin") => colmap::from_binary(reader),
        Some("txt") => colmap::from_text(reader),
        _ => ply::read(reader),
    };
    points.map_err(|error| error.in_file(file))
}
