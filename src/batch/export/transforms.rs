//! Writes the data set's cameras as nerfstudio's `transforms.json`.

use std::path::Path;

use serde_json::{Value, json};

use super::points::Cloud;
use super::views::Entry;
use crate::error::Result;
use crate::files::write_whole;
use crate::pixels::geometry::Camera;

const CLOUD_FILE: &str = "priqa-points.ply";

fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn frame(entry: &Entry, camera: &Camera) -> Value {
    let ([fl_x, fl_y, cx, cy], [k1, k2, p1, p2, k3, ..]) = (camera.intrinsics(), camera.distortion());
    let mut frame = json!({
        "file_path": text(&entry.image), "transform_matrix": camera.transform_matrix(),
        "w": camera.width(), "h": camera.height(), "fl_x": fl_x, "fl_y": fl_y, "cx": cx, "cy": cy,
        "k1": k1, "k2": k2, "k3": k3, "p1": p1, "p2": p2,
    });
    if let Some(mask) = &entry.mask {
        frame["mask_path"] = text(mask).into();
    }
    frame
}

/// Whether the file can hold this camera's lens, which it cannot with k4, k5 or k6.
pub fn can_hold(camera: &Camera) -> bool {
    camera.distortion()[5..] == [0.0; 3]
}

pub fn write(folder: &Path, views: &[(&Entry, Camera)], cloud: &Cloud) -> Result<()> {
    let frames: Vec<_> = views.iter().map(|(entry, camera)| frame(entry, camera)).collect();
    let mut scene = json!({ "camera_model": "OPENCV", "frames": frames });
    if cloud.write_ply(&folder.join(CLOUD_FILE))? {
        scene["ply_file_path"] = CLOUD_FILE.into();
    }
    write_whole(folder.join("transforms.json"), |writer| writeln!(writer, "{scene:#}"))
}
