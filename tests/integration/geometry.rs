//! Cameras, depth and several references. The scene is a poster, so a step aside is a crop.

use image::imageops::crop_imm;
use image::{ImageBuffer, Luma, RgbImage};
use priqa::{Camera, CameraModel, Depth, ErrorKind, Frame, PixelFormat, Query, Status};
use serde_json::json;

use crate::support::{CLEAN, ENGINE, QUERY, Sandbox, noise};

const SIDE: u32 = 224;
const DISTANCE: f64 = 2.0;

/// The view from `step` quarters of an image to the right.
fn view(step: u32) -> RgbImage {
    let poster = image::open(CLEAN).unwrap().resize_exact(2 * SIDE, SIDE, image::imageops::FilterType::Triangle);
    crop_imm(&poster.into_rgb8(), step * SIDE / 4, 0, SIDE, SIDE).to_image()
}

fn position(step: u32) -> f64 {
    DISTANCE * f64::from(step) / 4.0
}

/// It describes images four times as large.
fn camera(step: u32) -> Camera {
    let camera = Camera::new(CameraModel::SimplePinhole, 896, 896, &[896.0, 448.0, 448.0]).unwrap();
    camera.with_pose([1.0, 0.0, 0.0, 0.0], [-position(step), 0.0, 0.0]).unwrap()
}

fn frame(image: &RgbImage) -> Frame<'_> {
    Frame::new(image, image.width() as usize, image.height() as usize, PixelFormat::Rgb).unwrap()
}

fn depth(value: impl Fn(usize) -> f64) -> Depth {
    Depth::new((0..64 * 64).map(|at| value(at / 64) as f32).collect(), 64, 64).unwrap()
}

#[test]
fn depth_masks_exactly_what_is_known_and_in_view() {
    let (mut scorer, query) = (ENGINE.scorer(), view(1));
    let references = scorer.prepare_with_cameras([(frame(&view(2)), camera(2))]).unwrap();
    let plain = scorer.assess(frame(&query), &references).unwrap();
    let mut assess =
        |depth, camera| scorer.assess(Query::new(frame(&query)).camera(camera).depth(&depth), &references).unwrap();

    let whole = assess(depth(|_| DISTANCE), camera(1));
    assert_eq!((whole.status(), whole.overlap(), whole.geometry_disagrees()), (Status::Ok, 0.75, false));
    assert!(whole.partial().mean() / whole.overlap() > 0.8, "{}", whole.partial().mean());
    assert!(whole.score() > plain.score() - 0.01, "{} {}", whole.score(), plain.score());

    let holed =
        assess(depth(|row| [0.0, f64::NAN, f64::INFINITY].get(row / 4).copied().unwrap_or(DISTANCE)), camera(1));
    let expected: Vec<_> = (0..256).map(|cell| f32::from(cell / 16 >= 3 && cell % 16 >= 4)).collect();
    assert_eq!(holed.mask().values(), expected);

    let too_far = assess(depth(|_| 1000.0 * DISTANCE), camera(1));
    assert!(too_far.geometry_disagrees() && too_far.score() < whole.score());

    let facing_away = assess(depth(|_| DISTANCE), camera(1).with_pose([0.0, 0.0, 1.0, 0.0], [0.0; 3]).unwrap());
    assert_eq!((facing_away.status(), facing_away.mask().mean()), (Status::NoOverlap, 0.0));
    assert!(facing_away.geometry_disagrees());
}

#[test]
fn depth_needs_cameras_that_fit() {
    let (mut scorer, image, flat) = (ENGINE.scorer(), view(0), depth(|_| DISTANCE));
    let placed = scorer.prepare_with_cameras([(frame(&image), camera(0))]).unwrap();
    let unplaced = scorer.prepare([frame(&image)]).unwrap();
    let query = Query::new(frame(&image)).depth(&flat);
    assert_eq!(scorer.assess(query.clone(), &placed).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(scorer.assess(query.camera(camera(0)), &unplaced).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(scorer.prepare_with_cameras([(frame(&noise(64, 32)), camera(0))]).unwrap_err().kind(), ErrorKind::Input);
}

#[test]
fn several_references_cover_more_and_strangers_change_nothing() {
    let (mut scorer, query) = (ENGINE.scorer(), view(2));
    let [stranger, left, right] =
        [noise(SIDE, SIDE), view(0), view(3)].map(|image| scorer.prepare([frame(&image)]).unwrap());
    let mut assess = |all: &[&priqa::References]| {
        let mut references = all[0].clone();
        all[1..].iter().for_each(|more| references.append(more).unwrap());
        scorer.assess(frame(&query), &references).unwrap()
    };
    let alone = assess(&[&right]);
    assert_eq!(assess(&[&stranger, &right]).map(), alone.map());

    let merged = assess(&[&stranger, &stranger, &stranger, &left, &stranger, &right, &stranger]);
    assert_eq!(merged.reference(), 5);
    assert!(alone.overlap() < 0.85 && merged.overlap() > 0.95, "{} {}", alone.overlap(), merged.overlap());
    assert!(merged.mask().values().iter().zip(alone.mask().values()).all(|(merged, alone)| merged >= alone));
    assert!(merged.score() > alone.score() - 0.01, "{} {}", merged.score(), alone.score());
    assert_eq!(merged.map(), assess(&[&right, &left]).map());
}

/// Views 1 and 2 in `renders/`, with depth, and view 3 in `photos/`.
fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut frames = vec![];
    for (step, name) in [(1, "renders/sub/1.png"), (2, "renders/2.png"), (3, "photos/3.png")] {
        sandbox.write(name, []);
        view(step).save(sandbox.path(name)).unwrap();
        frames
            .push(json!({"file_path": format!("images\\{step}"), "transform_matrix": camera(step).transform_matrix()}));
    }
    sandbox.write("transforms.json", json!({"w": 896, "h": 896, "fl_x": 896, "frames": frames}).to_string());
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (8, 8), }");
    sandbox.write(
        "depth/sub/1.npy",
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &DISTANCE.to_le_bytes().repeat(64)].concat(),
    );
    ImageBuffer::from_pixel(SIDE, SIDE, Luma([2000u16])).save(sandbox.path("depth/2.png")).unwrap();
    sandbox
}

const SCORE: [&str; 10] =
    ["score", "renders", "-r", "photos", "--cameras", "transforms.json", "--depth", "depth", "--format", "jsonl"];

#[test]
fn the_command_reprojects_and_warns_of_a_wrong_unit() {
    let sandbox = scene();
    let run = sandbox.run(&SCORE).expect(0, &[]);
    assert_eq!(run.rows().iter().map(|row| row["overlap"].as_f64().unwrap()).collect::<Vec<_>>(), [0.75, 0.5]);
    assert!(!run.stderr.contains("warning"), "{run:?}");

    // That is the default for one of the two files.
    let run =
        sandbox.run(&[&SCORE[..], &["--depth-scale", "1"]].concat()).expect(0, &["warning", "2.png", "--depth-scale"]);
    assert_eq!(run.rows().iter().map(|row| row["warning"].is_string()).collect::<Vec<_>>(), [true, false]);

    sandbox.run(&[&SCORE[..], &["--depth-scale", "0"]].concat()).expect(2, &["positive"]);
    sandbox.run(&["score", "renders", "-r", "photos", "--depth", "depth"]).expect(2, &["--cameras"]);
}

#[test]
fn a_wrong_unit_is_told_although_the_cameras_are_close() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "renders/a.png");
    sandbox.copy(CLEAN, "photos/b.png");
    sandbox.write("depth/a.png", []);
    image::ImageBuffer::from_pixel(37, 25, image::Luma([2000u16])).save(sandbox.path("depth/a.png")).unwrap();
    let frames = [("a", 0.0), ("b", 0.005)].map(|(name, x)| {
        serde_json::json!({ "file_path": name, "transform_matrix": [[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0]] })
    });
    sandbox.write("transforms.json", serde_json::json!({ "fl_x": 400, "frames": frames }).to_string());
    assert!(sandbox.run(&SCORE).expect(0, &[]).rows()[0]["warning"].is_null());
    sandbox.run(&[&SCORE[..], &["--depth-scale", "1"]].concat()).expect(0, &["millimetres", "--depth-scale"]);
}

#[test]
fn missing_and_unreadable_geometry_names_the_file_and_the_batch_goes_on() {
    let sandbox = scene();
    sandbox.copy(sandbox.path("renders/2.png"), "renders/stray.png");
    sandbox.copy(sandbox.path("renders/2.png"), "renders/3.png");
    sandbox.write("depth/sub/1.npy", "text");
    let run = sandbox.run(&SCORE).expect(3, &["stray.png: it has no camera", "1.npy: it is not a depth map", "3.npy"]);
    let statuses: Vec<_> = run.rows().iter().map(|row| row["status"].clone()).collect();
    assert_eq!(statuses, ["ok", "error", "error", "error"]);

    let cameras = std::fs::read_to_string(sandbox.path("transforms.json")).unwrap();
    sandbox.write("transforms.json", cameras.replacen('{', r#"{"camera_model": "FOV","#, 1));
    sandbox.run(&SCORE).expect(3, &["transforms.json", "\"FOV\" is not supported"]);
}
