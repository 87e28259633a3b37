// A wall, a floor and a box, papered with the example's photos. x is right, y down and z away from the cameras.

use std::error::Error;
use std::path::Path;

use priqa::io::{Cameras, Image};
use priqa::splat::Splat;
use serde_json::json;

type Vector = [f32; 3];
/// A position, a colour from 0 to 1, an opacity and a radius.
type Ball = (Vector, Vector, f32, f32);

pub const FLOATERS: [Vector; 3] = [[-0.55, -0.55, -1.6], [0.7, -0.3, -1.3], [0.05, -0.1, -1.5]];
/// The middle of a patch of the wall that has lost its detail.
pub const BLURRED: Vector = [1.1, -0.75, 1.0];
const PHOTOS: usize = 14;
const SPACING: f32 = 0.018;

/// A rectangle from its corner and its two sides, which shows the `part` of a photo: left, top, right and bottom.
fn papered([corner, across, down]: [Vector; 3], photo: &Image, part: [f32; 4], spacing: f32) -> Vec<Ball> {
    let [columns, rows] =
        [across, down].map(|side| (side.iter().map(|own| own * own).sum::<f32>().sqrt() / spacing) as usize);
    let ball = |at: usize| {
        let (u, v) = (((at % columns) as f32 + 0.5) / columns as f32, ((at / columns) as f32 + 0.5) / rows as f32);
        let x = ((part[0] + u * (part[2] - part[0])) * photo.width() as f32) as usize;
        let y = ((part[1] + v * (part[3] - part[1])) * photo.height() as f32) as usize;
        let colour = [0, 1, 2].map(|k| f32::from(photo.pixels()[3 * (y * photo.width() + x) + k]) / 255.0);
        ([0, 1, 2].map(|k| corner[k] + u * across[k] + v * down[k]), colour, 0.95, 0.55 * spacing)
    };
    (0..columns * rows).map(ball).collect()
}

fn room(photo: &Image, spacing: f32) -> Vec<Ball> {
    let faces = [
        ([[-3.0, -2.2, 1.0], [6.0, 0.0, 0.0], [0.0, 3.0, 0.0]], [0.0, 0.0, 1.0, 0.8]),
        ([[-3.0, 0.8, 1.0], [6.0, 0.0, 0.0], [0.0, 0.0, -2.6]], [1.0 - 1e-3, 0.3, 0.0, 1.0]),
        ([[-0.6, 0.1, -0.5], [0.8, 0.0, 0.0], [0.0, 0.7, 0.0]], [0.35, 0.3, 0.65, 0.75]),
        ([[-0.6, 0.1, 0.2], [0.8, 0.0, 0.0], [0.0, 0.0, -0.7]], [0.7, 0.0, 1.0, 0.4]),
        ([[-0.6, 0.1, 0.2], [0.0, 0.0, -0.7], [0.0, 0.7, 0.0]], [0.1, 0.4, 0.35, 0.8]),
        ([[0.2, 0.1, -0.5], [0.0, 0.0, 0.7], [0.0, 0.7, 0.0]], [0.65, 0.5, 0.9, 0.9]),
    ];
    faces.into_iter().flat_map(|(face, part)| papered(face, photo, part, spacing)).collect()
}

fn spoilt(photo: &Image) -> Vec<Ball> {
    let is_in_patch = |ball: &Ball| (0..3).map(|k| (ball.0[k] - BLURRED[k]).powi(2)).sum::<f32>() < 0.3;
    let (fine, coarse) = (room(photo, SPACING).into_iter(), room(photo, 7.0 * SPACING).into_iter());
    let mut rng = fastrand::Rng::with_seed(1);
    let floaters = FLOATERS
        .into_iter()
        .zip([[0.9, 0.9, 0.85], [0.15, 0.1, 0.1], [0.5, 0.6, 0.8]])
        .flat_map(|floater| [floater; 12]);
    let floaters =
        floaters.map(|(centre, colour)| (centre.map(|along| along + 0.1 * (rng.f32() - 0.5)), colour, 0.5, 0.025));
    fine.filter(|ball| !is_in_patch(ball)).chain(coarse.filter(is_in_patch)).chain(floaters).collect()
}

fn ply(balls: &[Ball]) -> Vec<u8> {
    let names = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3".split(' ');
    let properties = String::from_iter(names.map(|name| format!("property float {name}\n")));
    let header =
        format!("ply\nformat binary_little_endian 1.0\nelement vertex {}\n{properties}end_header\n", balls.len());
    let numbers = balls.iter().flat_map(|&(position, colour, opacity, radius)| {
        let colour = colour.map(|own| (own - 0.5) / 0.282_094_8);
        [&position[..], &colour, &[(opacity / (1.0 - opacity)).ln()], &[radius.ln(); 3], &[1.0, 0.0, 0.0, 0.0]].concat()
    });
    header.bytes().chain(numbers.flat_map(f32::to_le_bytes)).collect()
}

/// The `transform_matrix` of a camera that looks down at the box. Angles are in radians.
pub fn pose(turn: f64, tilt: f64) -> serde_json::Value {
    let ((s, c), (up, level)) = (turn.sin_cos(), tilt.sin_cos());
    let (right, above, back) = ([c, 0.0, s], [-s * up, -level, c * up], [s * level, -up, -c * level]);
    let row = |k: usize| [right[k], above[k], back[k], 3.0 * back[k]];
    json!([row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]])
}

/// On an arc, at two heights.
fn cameras() -> serde_json::Value {
    let frames = (0..PHOTOS).map(|number| {
        let pose = pose(0.9 * number as f64 / (PHOTOS - 1) as f64 - 0.45, 0.2 + 0.1 * (number % 2) as f64);
        json!({ "file_path": format!("photos/{number:02}.png"), "transform_matrix": pose })
    });
    json!({ "w": 480, "h": 360, "fl_x": 520, "fl_y": 520, "cx": 240, "cy": 180, "frames": Vec::from_iter(frames) })
}

/// Writes `scene.ply` with its faults, `sound.ply` without them, `photos/` of that, and `transforms.json`.
pub fn write(folder: &Path) -> Result<(), Box<dyn Error>> {
    let photo = Image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/reference.png"))?;
    std::fs::write(folder.join("sound.ply"), ply(&room(&photo, SPACING)))?;
    std::fs::write(folder.join("scene.ply"), ply(&spoilt(&photo)))?;
    std::fs::write(folder.join("transforms.json"), cameras().to_string())?;
    std::fs::create_dir(folder.join("photos"))?;
    let splat = Splat::open(folder.join("sound.ply"))?;
    for view in Cameras::open(folder)?.views() {
        let image = splat.render(&view.camera(480, 360)?, [0; 3])?.image;
        image::save_buffer(folder.join(view.name()), image.pixels(), 480, 360, image::ColorType::Rgb8)?;
    }
    Ok(())
}
