//! The pose check. The scene is a poster, so a camera's step aside is a crop.

use image::RgbImage;
use image::imageops::{self, FilterType};
use priqa::Query;
use priqa::batch::{Event, Job, Plan, Runner};
use priqa::io::{Cameras, Image};
use serde_json::json;

use crate::support::*;

const SIZE: [u32; 2] = [480, 360];
/// Where each camera's view begins on the poster. The first three took the references.
const CORNERS: [[u32; 2]; 5] = [[20, 20], [220, 30], [120, 130], [120, 60], [24, 20]];

fn view([x, y]: [u32; 2]) -> RgbImage {
    let poster = image::open(CLEAN).unwrap().resize_exact(740, 500, FilterType::Lanczos3).into_rgb8();
    imageops::crop_imm(&poster, x, y, SIZE[0], SIZE[1]).to_image()
}

/// The references, and cameras whose files are off by `errors`, in pixels.
fn scene(errors: [[f64; 2]; 5]) -> Sandbox {
    let sandbox = Sandbox::new();
    let frame = |at: usize| {
        let [x, y] = [0, 1].map(|axis| (f64::from(CORNERS[at][axis]) + errors[at][axis]) / 100.0);
        json!({"file_path": format!("{at}.png"), "transform_matrix": [[1, 0, 0, x], [0, 1, 0, -y], [0, 0, 1, 0], [0, 0, 0, 1]]})
    };
    let cameras = json!({"w": SIZE[0], "h": SIZE[1], "fl_x": 500, "fl_y": 500, "frames": ([0, 1, 2, 3, 4].map(frame))});
    sandbox.write("transforms.json", cameras.to_string());
    (0..3).for_each(|at| sandbox.save(&format!("photos/{at}.png"), &view(CORNERS[at])));
    sandbox
}

fn score(sandbox: &Sandbox, options: &str) -> Run {
    let job = format!("score views -r photos --cameras transforms.json --format jsonl {options}");
    sandbox.run(&job.split_whitespace().collect::<Vec<_>>()).expect(0, &[])
}

#[test]
fn only_the_true_view_wins_and_is_exported() {
    let sandbox = scene([[0.0; 2]; 5]);
    sandbox.save("views/3/a_beside.png", &view([132, 60]));
    sandbox.save("views/3/b_mirror.png", &imageops::flip_horizontal(&view(CORNERS[3])));
    sandbox.save("views/3/c_true.png", &imageops::blur(&view(CORNERS[3]), 0.8));
    sandbox.save("views/4/d_below.png", &view([24, 40]));
    let run = score(&sandbox, "--export set").expect(0, &["a_beside.png: wrong pose", "3 with a wrong pose"]);
    let rows = run.rows();
    assert_eq!(column(&rows, "wrong_pose"), json!([true, true, false, true]));
    assert_eq!(column(&rows, "best"), json!([false, false, true, false]));
    let errors = [0, 2].map(|at| rows[at]["pose_error"].as_f64().unwrap());
    assert!((6.0..20.0).contains(&errors[0]) && errors[1] < 0.3, "{errors:?}");
    assert_eq!(std::fs::read_dir(sandbox.path("set/images")).unwrap().count(), 4);
    assert!(sandbox.path("set/images/3_c_true.png").is_file());

    let fast = score(&sandbox, "--fast").rows();
    assert_eq!(column(&fast, "score"), column(&rows, "score"));
    assert!(fast.iter().all(|row| row["pose_error"].is_null() && row["wrong_pose"].is_null()));
}

#[test]
fn inexact_cameras_and_one_wrong_reference_are_tolerated() {
    let inexact = [[3.0, -3.0], [-2.0, 3.0], [3.0, 2.0], [-3.0, -2.0], [0.0; 2]];
    for errors in [inexact, [[0.0; 2], [40.0, 25.0], [0.0; 2], [0.0; 2], [0.0; 2]]] {
        let sandbox = scene(errors);
        sandbox.save("views/3/true.png", &view(CORNERS[3]));
        sandbox.save("views/3/wrong.png", &view([170, 90]));
        assert_eq!(column(&score(&sandbox, "").rows(), "wrong_pose"), json!([false, true]), "{errors:?}");
    }
}

#[test]
fn a_misplaced_part_shows_in_the_fidelity_map_and_the_regions() {
    let (sandbox, mut query) = (scene([[0.0; 2]; 5]), view(CORNERS[3]));
    imageops::replace(&mut query, &*imageops::crop_imm(&view([128, 67]), 160, 120, 150, 130), 160, 120);
    sandbox.save("views/3/part.png", &query);
    let row = &score(&sandbox, "--roi 190,150,90,70 --roi 350,20,100,100").rows()[0];
    let [part, rest] = [0, 1].map(|at| row["rois"][at]["fidelity"].as_f64().unwrap());
    assert!(row["wrong_pose"] == false && part < 0.5 && rest > 0.9 && row["regions"] != json!([]), "{row}");
}

#[test]
fn with_cameras_a_ruined_render_scores_low_and_only_another_scene_is_rejected() {
    let sandbox = scene([[0.0; 2]; 5]);
    sandbox.save("views/3/a_ruined.png", &imageops::blur(&view(CORNERS[3]), 9.0));
    sandbox.save("views/3/b_elsewhere.png", &another_scene(SIZE[0], SIZE[1]));
    let rows = score(&sandbox, "").rows();
    assert_eq!(column(&rows, "status"), json!(["ok", "no_overlap"]));
    assert!(rows[0]["fidelity"].as_f64() < Some(0.6) && rows[0]["overlap"].as_f64() > Some(0.9), "{}", rows[0]);
}

#[test]
fn a_view_from_beside_a_reference_is_no_near_copy() {
    let sandbox = scene([[0.0; 2]; 5]);
    sandbox.save("views/3/copy.png", &view(CORNERS[0]));
    sandbox.save("views/4/true.png", &view(CORNERS[4]));
    for options in ["", "--fast"] {
        let rows = score(&sandbox, options).rows();
        assert_eq!([column(&rows, "near_copy"), column(&rows, "best")], [json!([true, false]), json!([false, true])]);
    }
    let without_cameras = sandbox.run(&["score", "views/4/true.png", "-r", "photos", "--format", "jsonl"]);
    assert_eq!(without_cameras.rows()[0]["near_copy"], true);
}

#[test]
fn a_query_without_a_camera_is_refused_and_a_photo_without_one_is_named() {
    let sandbox = scene([[0.0; 2]; 5]);
    let job = "score views -r photos --cameras transforms.json --format jsonl";
    sandbox.save("views/unknown.png", &view(CORNERS[3]));
    assert_eq!(sandbox.run_line(job).expect(3, &["unknown.png: it has no camera"]).stdout, "");
    sandbox.save("views/3.png", &view(CORNERS[3]));
    sandbox.save("photos/extra.png", &view([200, 100]));
    let rows =
        sandbox.run_line(job).expect(3, &["unknown.png: it has no camera", "extra.png: it has no camera"]).rows();
    assert_eq!([column(&rows, "status"), column(&rows, "wrong_pose")], [json!(["ok", "error"]), json!([false, null])]);
    sandbox
        .run_line("score views/3.png -r photos/extra.png --cameras transforms.json")
        .expect(3, &["no reference has one"]);
    sandbox
        .run_line("score views/3.png -r photos/0.png --cameras transforms.json --fast")
        .expect(0, &["no pose is checked"]);
}

#[test]
fn no_image_takes_the_camera_of_its_namesake() {
    let sandbox = scene([[0.0; 2]; 5]);
    let rename = |pairs: &[(&str, &str)]| {
        let text = std::fs::read_to_string(sandbox.path("transforms.json")).unwrap();
        pairs.iter().fold(text, |text, (from, to)| text.replace(&format!("\"{from}.png"), &format!("\"{to}.png")))
    };
    sandbox.write("train.json", rename(&[("0", "train/r_0")]));
    sandbox.write("both.json", rename(&[("0", "train/r_0"), ("3", "test/r_0")]));
    sandbox.save("train/r_0.png", &view(CORNERS[0]));
    for query in ["test/r_0.png", "out/test/ours_7000/renders/r_0.png", "test_renders/r_0.png"] {
        sandbox.save(query, &view(CORNERS[3]));
        let run = |cameras| sandbox.run_line(&format!("score {query} -r train --format jsonl --cameras {cameras}"));
        run("train.json").expect(3, &[query, "it is a test image"]);
        assert_eq!(run("both.json").expect(0, &[]).rows()[0]["wrong_pose"], false);
    }
    sandbox.save("renders/r_0.png", &view(CORNERS[3]));
    sandbox.run_line("score renders -r train --cameras both.json").expect(3, &["both", "could be its camera"]);

    sandbox.save("right/0.png", &view([200, 100]));
    sandbox.save("3.png", &view(CORNERS[3]));
    let run = sandbox.run_line("score 3.png -r photos -r right --cameras transforms.json --export set");
    run.expect(3, &["may be that of right/0.png", "2 real and 1 generated"]);
}

#[test]
fn a_centre_crop_gets_a_cropped_camera() {
    let sandbox = scene([[0.0; 2]; 5]);
    sandbox.save("views/3.png", &imageops::crop_imm(&view(CORNERS[3]), 60, 0, 360, 360).to_image());
    sandbox.save("views/4.png", &imageops::crop_imm(&view([100, 90]), 8, 0, 464, 360).to_image());
    let rows = score(&sandbox, "--export set").rows();
    assert_eq!([column(&rows, "cropped")[0].clone(), column(&rows, "wrong_pose")], [json!(true), json!([false, true])]);
    let cameras = priqa::io::Cameras::open(sandbox.path("set/sparse/0")).unwrap();
    assert_eq!(cameras.find("3.png").unwrap().camera(360, 360).unwrap().intrinsics(), [500.0, 500.0, 180.0, 180.0]);

    sandbox.save("views/3.png", &imageops::crop_imm(&view(CORNERS[3]), 0, 0, 360, 360).to_image());
    sandbox.run_line("score views/3.png -r photos --cameras transforms.json").expect(3, &["centre crop", "cx 180.00"]);
}

#[test]
fn a_badly_posed_reference_lets_no_copy_win() {
    // The query's camera stands 6 pixels from the first photo's, and the second photo's is 9 pixels off.
    let sandbox = scene([[0.0; 2], [0.0, 9.0], [0.0; 2], [0.0; 2], [2.0, 0.0]]);
    std::fs::remove_file(sandbox.path("photos/2.png")).unwrap();
    sandbox.save("views/4/copy.png", &view(CORNERS[0]));
    sandbox.save("views/4/true.png", &imageops::blur(&view([26, 20]), 0.6));
    let rows = score(&sandbox, "--export set").rows();
    assert_eq!([column(&rows, "near_copy"), column(&rows, "best")], [json!([true, false]), json!([false, true])]);
    assert_eq!(rows[0]["wrong_pose"], false, "the pose check alone must not catch it");
    sandbox.run_line("score views -r photos --cameras transforms.json --fail-below 0.5").expect(1, &["1 did not pass"]);
}

#[test]
fn a_wrong_pose_fails_the_gate_and_a_capture_exports_without_it() {
    let sandbox = scene([[0.0; 2], [0.0; 2], [0.0; 2], [25.0, 30.0], [0.0; 2]]);
    (3..5).for_each(|at| sandbox.save(&format!("photos/{at}.png"), &view(CORNERS[at])));
    let job =
        "score photos -r photos --leave-one-out --cameras transforms.json --export set --fail-below 0.1 --format jsonl";
    let rows = sandbox.run_line(job).expect(1, &["1 did not pass", "4 real and 0 generated"]).rows();
    assert_eq!(column(&rows, "wrong_pose"), json!([false, false, false, true, false]));
    assert!(!sandbox.path("set/images/3.png").exists());
}

#[test]
fn a_method_that_ignores_its_cameras_loses() {
    let sandbox = scene([[0.0; 2]; 5]);
    for at in [3, 4] {
        sandbox.save(&format!("honest/{at}.png"), &imageops::blur(&view(CORNERS[at]), 1.0));
        sandbox.save(&format!("beside/{at}.png"), &view(CORNERS[at].map(|along| along + 30)));
    }
    let run =
        sandbox.run_line("compare honest beside -r photos --cameras transforms.json --fail-if-worse --format jsonl");
    let lines = run.expect(1, &["honest is best"]).rows();
    assert_eq!([column(&lines, "rank"), column(&lines, "unjudged")], [json!([1, 2]), json!([0, 2])]);
}

#[test]
fn overlap_is_the_share_that_was_found_and_uncertainty_grows_as_it_falls() {
    let sandbox = Sandbox::new();
    [20, 140, 260].into_iter().for_each(|x| sandbox.save(&format!("views/{x}.png"), &view([x, 20])));
    let rows = sandbox.run(&["score", "views", "-r", "views/20.png", "--fast", "--format", "jsonl"]).rows();
    let values = |field| Vec::from_iter(rows.iter().map(|row| row[field].as_f64().unwrap()));
    let (overlaps, uncertainties) = (values("overlap"), values("uncertainty"));
    assert!(overlaps.iter().zip([1.0, 0.75, 0.5]).all(|(own, truth)| (own - truth).abs() < 0.08), "{overlaps:?}");
    assert!(uncertainties[0] < 0.02 && uncertainties.is_sorted() && uncertainties[2] > 0.1, "{uncertainties:?}");
}

/// Thirty photos in rows of six, and the cameras `near` and `far` between them.
fn many_photos() -> Sandbox {
    let (sandbox, corner) = (Sandbox::new(), |at: u32| [at % 6 * 50, at / 6 * 32]);
    let corners = (0..30)
        .map(|at| (format!("{at:02}"), corner(at)))
        .chain([("near".into(), [20, 14]), ("far".into(), [230, 114])]);
    let frames = corners.map(|(name, corner)| {
        let [x, y] = corner.map(|along| f64::from(along) / 100.0);
        json!({"file_path": format!("{name}.bmp"), "transform_matrix": [[1, 0, 0, x], [0, 1, 0, -y], [0, 0, 1, 0], [0, 0, 0, 1]]})
    });
    let cameras = json!({"w": SIZE[0], "h": SIZE[1], "fl_x": 500, "fl_y": 500, "frames": Vec::from_iter(frames)});
    sandbox.write("transforms.json", cameras.to_string());
    (0..30).for_each(|at| sandbox.save(&format!("photos/{at:02}.bmp"), &view(corner(at))));
    sandbox.save("views/near.bmp", &imageops::blur(&view([20, 14]), 1.0));
    sandbox
}

#[test]
fn photos_that_are_prepared_late_give_what_the_library_gives() {
    let sandbox = many_photos();
    sandbox.save("views/far.bmp", &view([20, 14]));
    let rows = score(&sandbox, "").rows();
    assert_eq!(column(&rows, "wrong_pose"), json!([true, false]));

    let cameras = Cameras::open(sandbox.path("transforms.json")).unwrap();
    let posed =
        |name: &str| (Image::open(sandbox.path(name)).unwrap(), cameras.find(name).unwrap().camera(480, 360).unwrap());
    let (photos, mut scorer) =
        (Vec::from_iter((0..30).map(|at| posed(&format!("photos/{at:02}.bmp")))), ENGINE.scorer());
    let references =
        scorer.prepare_with_cameras(photos.iter().map(|(photo, camera)| (photo.frame(), *camera))).unwrap();
    let (query, camera) = posed("views/near.bmp");
    let fidelity = scorer.assess(Query::new(query.frame()).camera(camera), &references).unwrap().fidelity().unwrap();
    assert!((rows[1]["fidelity"].as_f64().unwrap() - f64::from(fidelity)).abs() < 1e-6, "{fidelity} {}", rows[1]);
}

#[test]
fn a_photo_that_changes_before_it_is_used_is_an_error_only_for_the_views_that_need_it() {
    let sandbox = many_photos();
    sandbox.save("views/far.bmp", &view([230, 114]));
    let mut job = Job::default();
    (job.queries, job.settings.references) = (vec![sandbox.path("views")], vec![sandbox.path("photos")]);
    job.settings.cameras = Some(sandbox.path("transforms.json"));
    let (mut errors, mut change) = (vec![], Some(|| sandbox.save("photos/00.bmp", &view([3, 3]))));
    let on_event = |event: Event| {
        match event {
            Event::Progress(progress) if progress.done == 30 => change.take().into_iter().for_each(|change| change()),
            Event::Row(row) => errors.push(row.error.clone()),
            _ => {}
        }
        std::ops::ControlFlow::Continue(())
    };
    Runner::new().run(&Plan::new(job).unwrap(), &ENGINE, on_event).unwrap();
    assert!(matches!(&errors[..], [None, Some(error)] if error.contains("00.bmp: it changed")), "{errors:?}");
}
