//! Writes the data set's cameras as nerfstudio's `transforms.json`.

use std::path::Path;

use serde_json::{Value, json};

use super::views::Entry;
use crate::error::Result;
use crate::files::write_whole;
use crate::io::points::{Point, write_ply};
use crate::pixels::geometry::{Camera, CameraModel};

pub const FILE: &str = "transforms.json";
pub const CLOUD_FILE: &str = "priqa-points.ply";

fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn frame(entry: &Entry, camera: &Camera) -> Value {
    let ([fl_x, fl_y, cx, cy], [k1, k2, p1, p2, k3, k4, ..]) = (camera.intrinsics(), camera.distortion());
    let mut frame = json!({
        "file_path": text(&entry.image), "transform_matrix": camera.transform_matrix(),
        "w": camera.width(), "h": camera.height(), "fl_x": fl_x, "fl_y": fl_y, "cx": cx, "cy": cy,
        "k1": k1, "k2": k2, "k3": k3, "p1": p1, "p2": p2,
    });
    if is_fisheye(camera) {
        frame["k4"] = k4.into();
    }
    if let Some(mask) = &entry.mask {
        frame["mask_path"] = text(mask).into();
    }
    frame
}

fn is_fisheye(camera: &Camera) -> bool {
    camera.model() == CameraModel::OpenCvFisheye
}

/// Why the file cannot hold these cameras' lenses, if it cannot.
pub fn shortfall(views: &[(&Entry, Camera)]) -> Option<&'static str> {
    match views.iter().filter(|(_, camera)| is_fisheye(camera)).count() {
        0 => {
            views.iter().any(|(_, camera)| camera.distortion()[5..] != [0.0; 3]).then_some("the cameras' k4, k5 and k6")
        }
        fisheyes => (fisheyes < views.len()).then_some("fisheyes beside other lenses"),
    }
}

pub fn write(folder: &Path, views: &[(&Entry, Camera)], points: &[Point]) -> Result<()> {
    let frames: Vec<_> = views.iter().map(|(entry, camera)| frame(entry, camera)).collect();
    let model = if views.iter().all(|(_, camera)| is_fisheye(camera)) { "OPENCV_FISHEYE" } else { "OPENCV" };
    write_ply(&folder.join(CLOUD_FILE), points)?;
    let scene = json!({ "camera_model": model, "frames": frames, "ply_file_path": CLOUD_FILE });
    write_whole(folder.join(FILE), |writer| writeln!(writer, "{scene:#}"))
}
