//! Reading and drawing splats. The inputs to the fuzzer are one splat, as splat-transform writes it in each format.

use priqa::io::{Cameras, read_depth};
use priqa::splat::Splat;
use priqa::{Camera, CameraModel, ErrorKind};
use serde_json::json;

use crate::support::{Sandbox, rgb};
use crate::toy::{self, psnr};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/fuzz");
const NAMES: &str = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3";

fn pinhole() -> Camera {
    Camera::new(CameraModel::SimplePinhole, 96, 96, &[80.0, 48.0, 48.0]).unwrap()
}

fn text_ply(comment: &str, names: &str, rows: &[String]) -> String {
    let properties = String::from_iter(names.split(' ').map(|name| format!("property float {name}\n")));
    format!(
        "ply\nformat ascii 1.0\ncomment {comment}\nelement vertex {}\n{properties}end_header\n{}\n",
        rows.len(),
        rows.join("\n")
    )
}

/// A white ball.
fn ball([x, y, z]: [f64; 3], radius: f64) -> String {
    format!("{x} {y} {z} 1.7725 1.7725 1.7725 2 {0} {0} {0} 1 0 0 0", radius.ln())
}

fn opened(name: &str, bytes: impl AsRef<[u8]>) -> priqa::Result<Splat> {
    let sandbox = Sandbox::new();
    sandbox.write(name, bytes);
    Splat::open(sandbox.path(name))
}

fn pixels(splat: &Splat, camera: &Camera) -> Vec<u8> {
    splat.render(camera, [0; 3]).unwrap().image.pixels().into()
}

#[test]
fn every_format_draws_as_the_ply_does() {
    let drawn = |name: &str| pixels(&Splat::open(format!("{FILES}/{name}")).unwrap(), &pinhole());
    let expected = drawn("splat/plain.ply");
    assert!(psnr(&expected, &vec![0; expected.len()]) < 15.0);
    for name in ["compressed.ply", "version-3.spz", "version-4.spz", "version-2.sog", "version-3.sog"] {
        let agreement = psnr(&drawn(&format!("splat/{name}")), &expected);
        assert!(agreement > 34.0, "{name}: {agreement}");
    }
    assert!(psnr(&drawn("splat-records/matte.splat"), &drawn("splat/matte.ply")) > 40.0);
    assert!(psnr(&drawn("splat/matte.ply"), &expected) < 30.0, "the harmonics count");
}

#[test]
fn properties_come_in_any_order_and_text_in_any_spelling() {
    let row = "0.1 -0.2 2 1 0.5 -1 0.7 -2 -1.5 -3 0.8 0.1 0.5 -0.3";
    let reversed = |words: &str| Vec::from_iter(words.split(' ').rev()).join(" ");
    let plain = text_ply("", NAMES, &[row.into()]);
    let expected = pixels(&opened("a.ply", &plain).unwrap(), &pinhole());
    let shuffled = text_ply("", &reversed(&format!("{NAMES} label")), &[reversed(&format!("{row} 7"))]);
    for text in [shuffled, format!("\u{feff}{}", plain.to_uppercase().replace('\n', "\r\n\r\n"))] {
        assert!(pixels(&opened("A.PLY", text).unwrap(), &pinhole()) == expected);
    }
}

#[test]
fn a_trainers_antialiasing_keeps_a_small_gaussians_mass() {
    // Its deviation is 0.4 pixels, and its opacity 0.88.
    let mass = |comment| {
        let splat = opened("a.ply", text_ply(comment, NAMES, &[ball([0.0, 0.0, 2.0], 0.01)])).unwrap();
        pixels(&splat, &pinhole()).iter().map(|&level| f64::from(level) / 765.0).sum::<f64>()
            / (0.881 * std::f64::consts::TAU)
    };
    for (comment, variance) in
        [("SplatRenderMode: mip", 0.16), ("postshot.anti_aliasing=1", 0.16), ("postshot.anti_aliasing=0", 0.46)]
    {
        assert!((mass(comment) / variance - 1.0).abs() < 0.05, "{comment}: {}", mass(comment));
    }
}

#[test]
fn a_gaussian_lands_where_each_lens_puts_it() {
    let lenses: [(_, &[f64]); 4] = [
        (CameraModel::Pinhole, &[150.0, 170.0, 90.0, 110.0]),
        (CameraModel::SimpleRadial, &[150.0, 100.0, 100.0, -0.2]),
        (CameraModel::FullOpenCv, &[150.0, 150.0, 100.0, 100.0, 0.2, 0.1, 0.01, -0.02, 0.01, 0.05, 0.0, 0.0]),
        (CameraModel::OpenCvFisheye, &[62.0, 62.0, 100.0, 100.0, 0.05, 0.0, 0.0, 0.0]),
    ];
    for (model, parameters) in lenses {
        let camera = Camera::new(model, 200, 200, parameters)
            .unwrap()
            .with_pose([0.9, 0.1, -0.3, 0.2], [1.0, 2.0, 3.0])
            .unwrap();
        let point = camera.unproject([165.0, 50.0], 2.0).unwrap();
        let render =
            opened("a.ply", text_ply("", NAMES, &[ball(point, 0.04)])).unwrap().render(&camera, [0; 3]).unwrap();
        let levels = || render.image.pixels().iter().step_by(3).map(|&level| f64::from(level)).zip(0..);
        let mean = |place: fn(u32) -> u32| {
            levels().map(|(level, at)| level * f64::from(place(at))).sum::<f64>()
                / levels().map(|own| own.0).sum::<f64>()
        };
        assert!((mean(|at| at % 200) - 164.5).hypot(mean(|at| at / 200) - 49.5) < 0.1, "{model:?}");
        assert!((render.depth.values()[50 * 200 + 165] - 2.0).abs() < 1e-3, "{model:?}");
    }
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let (whole, sound) = (std::fs::read(format!("{FILES}/splat/plain.ply")).unwrap(), [ball([0.0, 0.0, 2.0], 0.1)]);
    let spz = [&b"NGSP\x04\0\0\0"[..], &60_000_000u32.to_le_bytes(), &[0; 20]].concat();
    let cases: [(&str, Vec<u8>, &str); 8] = [
        ("a.ply", text_ply("", "x y z red", &["0 0 0 9".into()]).into(), "plain point cloud"),
        ("a.ply", whole[..whole.len() - 9].into(), "cut short"),
        (
            "a.ply",
            text_ply("", NAMES, &sound).replace("vertex 1", "vertex 4000000000").into(),
            "cannot hold 4000000000",
        ),
        ("a.ply", text_ply("", NAMES, &[sound[0].replacen('0', "nan", 1)]).into(), "NaN"),
        ("a.ply", text_ply("", &NAMES.replace("rot_3", "other"), &sound).into(), "lacks the property rot_3"),
        ("a.spz", spz, "50 million"),
        ("a.splat", vec![1; 33], "cut short"),
        ("a.sog", vec![], "empty"),
    ];
    for (name, bytes, cause) in cases {
        let error = opened(name, bytes).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input
                && error.file().unwrap().ends_with(name)
                && error.to_string().contains(cause),
            "{error}"
        );
    }
    for name in ["compressed.ply", "version-3.spz", "version-4.spz", "version-3.sog"] {
        let bytes = std::fs::read(format!("{FILES}/splat/{name}")).unwrap();
        assert!((0..bytes.len() - 1).step_by(37).all(|len| opened(name, &bytes[..len]).is_err()), "{name}");
    }
}

#[test]
fn render_writes_each_cameras_view_and_spares_a_users_files() {
    let sandbox = toy::sandbox();
    let job = "render sound.ply --cameras transforms.json --save-depth -o";
    sandbox.run_line(&format!("{job} out")).expect(0, &["14 views"]);
    assert!(rgb(sandbox.path("out/03.png")) == rgb(sandbox.path("photos/03.png")));
    // The middle of the view shows the floor or the box, about as far away as the arc's centre.
    let depth = read_depth(sandbox.path("out/depth/03.npy"), None).unwrap();
    assert!((2.5..4.5).contains(&depth.values()[180 * 480 + 240]));
    let first = sandbox.contents("out");
    sandbox.run_line(&format!("{job} out --threads 1")).expect(0, &[]);
    assert_eq!(sandbox.contents("out"), first);
    let photos = sandbox.contents("photos");
    sandbox.run_line(&format!("{job} photos")).expect(2, &["00.png"]);
    assert_eq!(sandbox.contents("photos"), photos);

    sandbox.write("nan.ply", text_ply("", NAMES, &[ball([0.0; 3], 0.1), ball([f64::NAN; 3], 0.1)]));
    sandbox
        .run_line("render nan.ply --cameras transforms.json -o white --background white")
        .expect(0, &["1 of its 2", "does not match"]);
    assert_eq!(rgb(sandbox.path("white/00.png"))[(0, 0)].0, [255; 3]);
    sandbox.run_line("score sound.ply").expect(2, &["priqa inspect"]);
}

#[test]
fn images_of_one_name_keep_their_folders() {
    let sandbox = toy::sandbox();
    let matrix =
        Cameras::open(sandbox.path("transforms.json")).unwrap().views()[0].camera(480, 360).unwrap().transform_matrix();
    let frames =
        ["./train/r_0", "../test/r_0.png"].map(|name| json!({ "file_path": name, "transform_matrix": matrix }));
    sandbox.write("both.json", json!({ "w": 40, "h": 30, "fl_x": 40, "frames": frames }).to_string());
    sandbox.run_line("render sound.ply --cameras both.json -o out").expect(0, &[]);
    assert!(sandbox.path("out/train/r_0.png").is_file() && sandbox.path("out/test/r_0.png").is_file());
}
