//! `priqa score` of 48 renders against 89 posed photos, from start to exit. It leaves the scene for `benches/peers.py`.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use image::{RgbImage, imageops};
use priqa::io::Cameras;
use priqa::splat::Splat;
use priqa::{Model, Precision};
use serde_json::json;

mod scene {
    include!("../examples/toy_scene/scene.rs");
}

const SIZE: [usize; 2] = [700, 466];
/// Every twelfth of these is held out, which leaves 89 photos.
const POSES: usize = 97;
const FITS: usize = 6;
const ROUNDS: usize = 3;

fn is_held_out(number: usize) -> bool {
    number % 12 == 6
}

/// The toy scene from a spiral of poses. Its faulty splat, blurred more and more, stands for the fits.
fn write_scene(folder: &Path) -> Result<(), Box<dyn Error>> {
    let frames = (0..POSES).map(|number| {
        let along = number as f64 / POSES as f64;
        let pose = scene::pose(0.5 * (15.0 * along).sin(), 0.1 + 0.5 * along);
        json!({ "file_path": format!("photos/{number:02}.jpg"), "transform_matrix": pose })
    });
    let [w, h] = SIZE;
    let cameras =
        json!({ "w": w, "h": h, "fl_x": 900, "fl_y": 900, "cx": w / 2, "cy": h / 2, "frames": Vec::from_iter(frames) });
    let toy = tempfile::tempdir()?;
    scene::write(toy.path())?;
    std::fs::create_dir_all(folder.join("photos"))?;
    std::fs::write(folder.join("transforms.json"), cameras.to_string())?;
    let (sound, faulty) = (Splat::open(toy.path().join("sound.ply"))?, Splat::open(toy.path().join("scene.ply"))?);
    for (number, view) in Cameras::open(folder)?.views().iter().enumerate() {
        let drawn = if is_held_out(number) { &faulty } else { &sound }.render(&view.camera(w, h)?, [0; 3])?.image;
        let drawn = RgbImage::from_raw(w as u32, h as u32, drawn.pixels().into()).expect("it has that size");
        if !is_held_out(number) {
            drawn.save(folder.join(view.name()))?;
            continue;
        }
        for fit in 0..FITS {
            let renders = folder.join(format!("renders/fit{fit}"));
            std::fs::create_dir_all(&renders)?;
            imageops::blur(&drawn, 0.3 + 0.6 * fit as f32).save(renders.join(format!("{number:02}.png")))?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("job");
    write_scene(&folder)?;
    Model::fetch(|_, _| {})?.pack(folder.join("int8.priqa"), Precision::Int8)?;
    let renders = (FITS * (0..POSES).filter(|&number| is_held_out(number)).count()) as u32;
    for (threads, more) in ["1", "2"]
        .into_iter()
        .flat_map(|threads| [(threads, ""), (threads, "-o out --masks plain --report report.html")])
    {
        let mut command = Command::new(env!("CARGO_BIN_EXE_priqa"));
        command
            .args("score renders -r photos --cameras transforms.json --model int8.priqa --quiet --threads".split(' '));
        command.arg(threads).args(more.split_whitespace()).current_dir(&folder).stdout(Stdio::null());
        let mut times = [(); ROUNDS].map(|()| {
            let start = Instant::now();
            assert!(command.status().is_ok_and(|status| status.success()));
            start.elapsed() / renders
        });
        times.sort();
        println!("threads {threads}: {:6.1?} a render {more}", times[ROUNDS / 2]);
    }
    Ok(())
}
