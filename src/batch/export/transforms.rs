//! Writes the data set's cameras as nerfstudio's `transforms.json`.

use std::path::Path;

use serde_json::{Value, json};

use super::views::ExportedView;
use crate::error::Result;
use crate::files::write_whole;
use crate::io::points::{Point, write_ply};
use crate::pixels::geometry::Camera;

pub const FILE: &str = "transforms.json";
pub const CLOUD_FILE: &str = "priqa-points.ply";

fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn frame(image: &Path, mask: Option<&Path>, camera: &Camera) -> Value {
    let ([fl_x, fl_y, cx, cy], [k1, k2, p1, p2, k3, k4, ..]) = (camera.intrinsics(), camera.distortion());
    let mut frame = json!({
        "file_path": text(image), "transform_matrix": camera.transform_matrix(),
        "w": camera.width(), "h": camera.height(), "fl_x": fl_x, "fl_y": fl_y, "cx": cx, "cy": cy,
        "k1": k1, "k2": k2, "k3": k3, "p1": p1, "p2": p2,
    });
    if camera.is_fisheye() {
        frame["k4"] = k4.into();
    }
    if let Some(mask) = mask {
        frame["mask_path"] = text(mask).into();
    }
    frame
}

/// The file has one lens model for all frames, and no place for k4, k5 and k6 of OpenCV's.
pub fn holds(camera: &Camera, all_are_fisheyes: bool) -> bool {
    if camera.is_fisheye() { all_are_fisheyes } else { camera.distortion()[5..] == [0.0; 3] }
}

pub fn write(folder: &Path, views: &[(&ExportedView, Camera)], points: &[Point]) -> Result<()> {
    let frames: Vec<_> =
        views.iter().map(|(entry, camera)| frame(&entry.image, entry.mask.as_deref(), camera)).collect();
    let model = if views.iter().all(|(_, camera)| camera.is_fisheye()) { "OPENCV_FISHEYE" } else { "OPENCV" };
    write_ply(&folder.join(CLOUD_FILE), points)?;
    let scene = json!({ "camera_model": model, "frames": frames, "ply_file_path": CLOUD_FILE });
    write_whole(folder.join(FILE), |writer| writeln!(writer, "{scene:#}"))
}
