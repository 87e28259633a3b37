//! Drawing a view of a million Gaussians at 1,024 pixels, beside the plain twin and beside scoring that view.
//!
//! `cargo bench --bench splat` makes a room with things in it. `-- FILE` draws your own splat instead, from the first of
//! the cameras that follow it.

use std::f32::consts::TAU;
use std::time::Instant;

use half::f16;
use priqa::io::{Cameras, Image};
use priqa::splat::Splat;
use priqa::{Camera, CameraModel, Engine, Frame, Model, PixelFormat, Query};
use priqa_kernels::raster::Cpu;
use priqa_kernels::simd::Level;
use priqa_kernels::splatting::{Cloud, Drawn, Gaussian, Sorted, Viewer, plain};

const COUNT: usize = 1_000_000;
const ROUNDS: usize = 7;

/// Nearly all are in view: on a far wall, a floor, and balls that hide parts of both. Their sizes spread widely, and a
/// third are faint, as in a trained splat.
fn room() -> (Vec<Gaussian>, Vec<f16>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let gaussians = Vec::from_iter((0..COUNT).map(|index| {
        let [u, v] = [(); 2].map(|()| 2.0 * rng.f32() - 1.0);
        let (ball, ring) = ((index / 4 % 12) as f32, (1.0 - v * v).sqrt());
        let position = match index % 4 {
            0 => [3.6 * u, 2.7 * v, 6.0],
            1 => [(4.0 + 2.0 * v) * 0.6 * u, 1.0, 4.0 + 2.0 * v],
            _ => [
                0.3 * ball - 1.7 + 0.4 * ring * (TAU * u).cos(),
                0.7 * ball.sin() + 0.4 * v,
                3.5 + ball.cos() + 0.4 * ring * (TAU * u).sin(),
            ],
        };
        let size = position[2] * 0.0015 * (3.0 * (rng.f32() + rng.f32() - 1.0)).exp();
        let turn = [(); 4].map(|()| rng.f32() - 0.5);
        Gaussian {
            position: position.map(|along| along + size * (rng.f32() - 0.5)),
            opacity: rng.f32().powi(2).max(0.01),
            scale: [1.0, 0.2 + 0.6 * rng.f32(), 0.1].map(|share| share * size),
            rotation: turn.map(|term| term / turn.iter().map(|own| own * own).sum::<f32>().sqrt()),
            colour: position.map(|along| 0.4 + 0.3 * (9.0 * along).sin() + 0.2 * rng.f32()),
        }
    }));
    (gaussians, (0..45 * COUNT).map(|_| f16::from_f32(0.05 * (rng.f32() - 0.5))).collect())
}

fn viewer(camera: &Camera) -> Viewer<'static> {
    let ([fx, fy, cx, cy], matrix) = (camera.intrinsics().map(|own| own as f32), camera.transform_matrix());
    let column = |k: usize, sign: f32| [0, 1, 2].map(|row| sign * matrix[row][k] as f32);
    Viewer {
        size: [camera.width(), camera.height()],
        centre: column(3, 1.0),
        axes: [column(0, 1.0), column(1, -1.0), column(2, -1.0)],
        focal: [fx, fy],
        principal: [cx, cy],
        slopes: [cx / fx, cy / fy].map(|slope| [-1.3 * slope, 1.3 * slope]),
        bend: None,
        dilation: 0.3,
        antialiasing: 0.0,
    }
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    std::hint::black_box(work());
    start.elapsed().as_secs_f64()
}

fn main() -> priqa::Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with("--")));
    let (own, made) =
        (arguments.first().map(Splat::open).transpose()?, arguments.is_empty().then(room).unwrap_or_default());
    let cloud = own.as_ref().map_or(Cloud { gaussians: &made.0, harmonics: &made.1 }, Splat::cloud);
    let camera = match arguments.get(1).map(Cameras::open).transpose()? {
        Some(cameras) => {
            let (width, height) = cameras.views()[0].size().unwrap_or((1024, 768));
            cameras.views()[0].camera(1024 * width / width.max(height), 1024 * height / width.max(height))?
        }
        None => Camera::new(CameraModel::SimplePinhole, 1024, 768, &[850.0, 512.0, 384.0])?,
    };
    let draw = |camera: &Camera, threads| {
        Sorted::new(Cpu { level: Level::chosen(), threads }, cloud, &viewer(camera)).draw(0..camera.height(), &[])
    };
    let picture = |pixels: Vec<Drawn>| {
        let bytes = Vec::from_iter(pixels.iter().flat_map(|pixel| pixel.colour.map(|own| (255.0 * own) as u8)));
        Frame::new(&bytes, camera.width(), camera.height(), PixelFormat::Rgb).map(Image::from_frame)
    };
    let mut photos = vec![];
    for (axis, step) in [(0, 0.1), (0, -0.1), (1, 0.1), (1, -0.1)] {
        let mut matrix = camera.transform_matrix();
        matrix.iter_mut().for_each(|row| row[3] += step * row[axis]);
        let moved = camera.with_transform_matrix(matrix)?;
        photos.push((picture(draw(&moved, 1))?, moved));
    }
    let (view, twin) = (picture(draw(&camera, 1))?, seconds(|| plain::draw(cloud, &viewer(&camera), &[])));
    for threads in [1, 2] {
        let mut scorer = Engine::builder().threads(threads).build(&Model::fetch(|_, _| {})?)?.scorer();
        let references = scorer.prepare_with_cameras(photos.iter().map(|(photo, camera)| (photo.frame(), *camera)))?;
        let mut best = [f64::MAX; 2];
        for _ in 0..ROUNDS {
            best[0] = best[0].min(seconds(|| draw(&camera, threads)));
            best[1] =
                best[1].min(seconds(|| scorer.assess(Query::new(view.frame()).camera(camera), &references).unwrap()));
        }
        let [drawing, scoring] = best;
        println!(
            "{} Gaussians, {}, {threads} threads: drawing {:.0} ms, scoring {:.0} ms; {:.2} of scoring, {:.3} of the plain twin on one",
            cloud.gaussians.len(),
            Level::chosen().name(),
            1e3 * drawing,
            1e3 * scoring,
            drawing / scoring,
            drawing / twin
        );
    }
    Ok(())
}
