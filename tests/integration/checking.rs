//! `priqa check`, on the toy scene's photos.

use image::imageops;
use priqa::io::Cameras;
use serde_json::{Value, json};

use crate::support::{Sandbox, another_scene, column, rgb};
use crate::toy;

fn change(sandbox: &Sandbox, number: usize, how: impl FnOnce(image::RgbImage) -> image::RgbImage) {
    let name = format!("photos/{number:02}.png");
    sandbox.save(&name, &how(rgb(sandbox.path(&name))));
}

fn spoilt() -> Sandbox {
    let sandbox = toy::sandbox();
    (2..5).for_each(|number| change(&sandbox, number, |photo| imageops::blur(&photo, 2.0)));
    change(&sandbox, 6, |photo| {
        image::RgbImage::from_fn(480, 360, |x, y| photo[(x, y)].0.map(|level| level / 2).into())
    });
    change(&sandbox, 8, |mut photo| {
        imageops::replace(&mut photo, &imageops::blur(&another_scene(110, 170), 3.0), 280, 100);
        photo
    });
    // The camera of photo 10 is turned by two degrees about its y.
    let mut cameras: Value = serde_json::from_slice(&std::fs::read(sandbox.path("transforms.json")).unwrap()).unwrap();
    let matrix: [[f64; 4]; 4] = serde_json::from_value(cameras["frames"][10]["transform_matrix"].take()).unwrap();
    let (sine, cosine) = 2f64.to_radians().sin_cos();
    cameras["frames"][10]["transform_matrix"] =
        json!(matrix.map(|[x, y, z, w]| [cosine * x - sine * z, y, sine * x + cosine * z, w]));
    sandbox.write("transforms.json", cameras.to_string());
    sandbox
}

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    sandbox.contents(folder).into_keys().map(|name| name.to_str().unwrap().into()).collect()
}

#[test]
fn each_fault_gets_its_name_and_the_export_holds_the_rest() {
    let sandbox = spoilt();
    let before = sandbox.contents("photos");
    let job = "check photos --cameras transforms.json --format jsonl";
    let rows =
        sandbox.run_line(&format!("{job} --export set --masks nerfstudio")).expect(0, &["Keep 9 of 14 frames"]).rows();
    let blurred = ["blurred"];
    let faults =
        json!([[], [], blurred, blurred, blurred, [], ["exposure"], [], ["intruder"], [], ["wrong_pose"], [], [], []]);
    assert_eq!(column(&rows, "faults"), faults);
    let kept = [0, 1, 5, 7, 8, 9, 11, 12, 13].map(|number| format!("{number:02}.png"));
    assert_eq!(names(&sandbox, "set/images"), kept);
    assert_eq!(Cameras::open(sandbox.path("set/sparse/0")).unwrap().views().len(), kept.len());
    assert_eq!(sandbox.contents("photos"), before);

    let mask = image::open(sandbox.path("set/masks/08.png")).unwrap().into_luma8();
    let share_masked = |inside: bool| {
        let pixels =
            mask.enumerate_pixels().filter(|(x, y, _)| ((280..390).contains(x) && (100..270).contains(y)) == inside);
        pixels.clone().filter(|(.., level)| level[0] == 0).count() as f32 / pixels.count() as f32
    };
    assert!(share_masked(true) > 0.95 && share_masked(false) < 0.1, "{} {}", share_masked(true), share_masked(false));
    assert_eq!(sandbox.run_line(&format!("{job} --threads 1")).expect(0, &[]).rows(), rows);

    // A trainer that takes no masks cannot be given the intruder.
    sandbox.run_line("check photos --export other --masks gsplat").expect(0, &["no cameras"]);
    assert!(!sandbox.path("other/images/08.png").exists() && sandbox.path("other/images/10.png").exists());
}

#[test]
fn copies_strangers_and_broken_files_are_told_apart() {
    let sandbox = toy::sandbox();
    sandbox.copy(sandbox.path("photos/03.png"), "photos/copy.png");
    sandbox.write("photos/empty.png", []);
    sandbox.save("photos/stranger.png", &another_scene(480, 360));
    let rows = sandbox.run_line("check photos --format jsonl").expect(3, &["empty.png: it is empty"]).rows();
    assert_eq!(column(&rows[13..], "faults"), json!([[], ["duplicate"], [], ["isolated"]]));
    assert_eq!(column(&rows[13..], "keep"), json!([true, true, false, true]));
    assert!(rows[..14].iter().all(|row| row["faults"] == json!([])) && rows[14]["reference"] == "photos/03.png");

    let text = sandbox.run_line("check photos --frames 6 --export set").expect(3, &[]).stdout;
    assert!(text.contains("Keep 6 of 17 frames") && text.lines().count() < 7, "{text}");
    assert!(names(&sandbox, "set/images").len() == 6 && !sandbox.path("set/images/copy.png").exists());
}

#[test]
fn the_capture_is_never_written_to() {
    let sandbox = toy::sandbox();
    std::fs::rename(sandbox.path("photos"), sandbox.path("images")).unwrap();
    let before = sandbox.contents("");
    sandbox.run_line("check images --export .").expect(2, &["it is an input"]);
    sandbox.run_line("check images/00.png").expect(2, &["no video"]);
    sandbox.run_line("check images --frames 0").expect(2, &["--frames"]);
    assert_eq!(sandbox.contents(""), before);
}
