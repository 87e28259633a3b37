//! Which queries compete, and at what size.

use image::RgbImage;
use image::imageops::{self, FilterType};
use serde_json::json;

use crate::support::*;

fn view(step: u32) -> RgbImage {
    imageops::crop_imm(&rgb(CLEAN), 15 * step, 4 * step, 320, 220).to_image()
}

#[test]
fn without_cameras_only_images_of_one_view_compete() {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photo.png");
    (0..3).for_each(|step| sandbox.save(&format!("renders/test/{step}.png"), &view(step)));
    sandbox.save("renders/seeds/a.png", &imageops::blur(&view(3), 2.0));
    sandbox.save("renders/seeds/b.png", &view(3));
    let run = sandbox.run_line("score renders -r photo.png --export set --format jsonl");
    let rows = run.expect(0, &["1 real and 4 generated"]).rows();
    assert_eq!(column(&rows, "viewpoint"), json!(["seeds", "seeds", null, null, null]));
    assert_eq!(column(&rows, "best"), json!([false, true, null, null, null]));
}

#[test]
fn a_smaller_rival_is_judged_at_the_size_of_the_others() {
    let sandbox = Sandbox::new();
    let (soft, half) =
        (imageops::blur(&rgb(CLEAN), 0.5), imageops::resize(&rgb(CLEAN), 185, 125, FilterType::Lanczos3));
    sandbox.copy(REFERENCE, "photo.png");
    sandbox.save("views/v/half.png", &half);
    let job = "score views -r photo.png -o out --resume --format jsonl";
    let alone = sandbox.run_line(job).expect(0, &[]).rows();
    sandbox.save("views/v/soft.png", &soft);
    let rows = sandbox.run_line(job).expect(0, &[]).rows();
    assert_eq!([column(&rows, "best"), column(&rows, "judged_side")], [json!([false, true]), json!([370, 370])]);
    assert!(alone[0]["fidelity"].as_f64() > rows[1]["fidelity"].as_f64(), "{alone:?} {rows:?}");
}

#[test]
fn an_accent_is_one_viewpoint_however_it_is_spelt() {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photo.png");
    sandbox.copy(QUERY, "a/caf\u{e9}.png");
    sandbox.copy(CLEAN, "b/cafe\u{301}.png");
    let pairs =
        "query,reference,viewpoint\na/caf\u{e9}.png,photo.png,caf\u{e9}\nb/cafe\u{301}.png,photo.png,cafe\u{301}";
    sandbox.write("pairs.csv", pairs);
    assert_eq!(column(&sandbox.run_line("score --pairs pairs.csv --format jsonl").rows(), "rank"), json!([2, 1]));
    assert_eq!(column(&sandbox.run_line("compare a b -r photo.png --format jsonl").rows(), "rank"), json!([2, 1]));
}

#[test]
fn a_truth_and_its_render_in_one_picture_are_refused() {
    let sandbox = Sandbox::new();
    let panels = [rgb(CLEAN), imageops::blur(&rgb(QUERY), 3.0), another_scene(370, 250)];
    for (name, columns, rows) in [("across", 2, 1), ("three", 3, 1), ("down", 1, 2)] {
        let mut picture = RgbImage::new(370 * columns, 250 * rows);
        for (at, panel) in (0..columns * rows).zip(&panels) {
            imageops::replace(&mut picture, panel, (370 * (at % columns)).into(), (250 * (at / columns)).into());
        }
        sandbox.save(&format!("{name}.png"), &picture);
        sandbox.run(&["score", &format!("{name}.png"), "-r", REFERENCE]).expect(3, &[name, "side by side", "370x250+"]);
    }
    sandbox.save("wide.png", &imageops::crop_imm(&rgb(CLEAN), 0, 60, 370, 125).to_image());
    sandbox.run(&["score", "wide.png", "-r", REFERENCE]).expect(0, &[]);
}
