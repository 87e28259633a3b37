//! Gives a query to the engine, with the camera that fits it.

use super::defects;
use super::reading::QueryInput;
use crate::engine::assessment::Assessment;
use crate::engine::scorer::Scorer;
use crate::error::{Error, ErrorKind, Result};
use crate::pixels::geometry::Camera;

/// A query's assessment, and the camera that it was made with.
pub struct Assessed {
    pub assessment: Assessment,
    pub camera: Option<Camera>,
    pub is_cropped: bool,
}

/// A query of another shape than its camera's is taken for a centre crop, if the pose check bears that out.
pub fn assess(scorer: &mut Scorer, input: &QueryInput) -> Result<Assessed> {
    let image = &input.image;
    if let Some([columns, rows]) = defects::panels(input, || scorer.thumbnail(image.frame())) {
        let cause = format!("it holds {} pictures side by side, as a trainer's validation images do", columns * rows);
        let (width, height) = (image.width() / columns, image.height() / rows);
        let [x, y] = if columns > 1 { [width, 0] } else { [0, height] };
        let advice =
            format!("cut out the render; if it is the second, with `magick IN -crop {width}x{height}+{x}+{y} OUT`");
        return Err(Error::new(ErrorKind::Input, cause).advise(advice));
    }
    let mut assess = |camera: Option<Camera>, is_cropped: bool| -> Result<Assessed> {
        Ok(Assessed { assessment: scorer.assess(input.query(camera), &input.photos.references)?, camera, is_cropped })
    };
    let Some(view) = input.view else { return assess(None, false) };
    let whole = view.camera_of(image);
    let Some(crop) = view.cropped_camera(image.width(), image.height()).filter(|_| image.orientation() == 1) else {
        return assess(Some(whole?), false);
    };
    let cropped = assess(Some(crop), true)?;
    let error = |assessed: &Assessed| assessed.assessment.pose_error().unwrap_or(f32::INFINITY);
    match whole {
        Ok(camera) => {
            let stretched = assess(Some(camera), false)?;
            Ok(if error(&cropped) < error(&stretched) { cropped } else { stretched })
        }
        Err(_) if cropped.assessment.wrong_pose() == Some(false) => Ok(cropped),
        Err(misfit) => {
            let [fx, fy, cx, cy] = crop.intrinsics();
            Err(misfit.advise(format_args!(
                    "no pose check confirms it as a centre crop; if it is one, give it a camera of its own with w {}, h {}, \
                     fl_x {fx:.2}, fl_y {fy:.2}, cx {cx:.2} and cy {cy:.2}; for another crop, take its offset off cx and cy",
                    image.width(),
                    image.height()
                )))
        }
    }
}
