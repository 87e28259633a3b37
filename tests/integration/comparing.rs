//! Comparing methods, true photos, a capture against itself, and videos.

use image::RgbImage;
use image::imageops::{self, FilterType};
use serde_json::json;

use crate::support::*;

fn view(step: u32) -> RgbImage {
    imageops::crop_imm(&image::open(CLEAN).unwrap().into_rgb8(), 15 * step, 4 * step, 280, 220).to_image()
}

fn run(sandbox: &Sandbox, command: &str) -> Run {
    sandbox.run(&command.split_whitespace().collect::<Vec<_>>())
}

#[test]
fn a_blurred_method_is_worse_and_another_encoding_is_not() {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photo.png");
    for step in 0..7 {
        sandbox.save(&format!("sharp/{step}.png"), &view(step));
        sandbox.save(&format!("blurred/{step}.png"), &imageops::blur(&view(step), 0.8));
        let mut jpeg = vec![];
        image::codecs::jpeg::JpegEncoder::new_with_quality(&mut jpeg, 95).encode_image(&view(step)).unwrap();
        sandbox.write(&format!("encoded/{step}.JPG"), jpeg);
    }
    sandbox.save("blurred/extra.png", &view(0));
    let command = "compare sharp blurred encoded -r photo.png --format jsonl --report report.html";
    let lines = run(&sandbox, command).expect(0, &["1 of 8 views are left out", "extra"]).rows();
    let [first, blurred, encoded] = &lines[..] else { panic!("{lines:?}") };
    assert!(first["method"] == "sharp" && first["views"] == 7 && first["interval"].is_null(), "{first}");
    let ends = |line: &serde_json::Value| [0, 1].map(|end| line["interval"][end].as_f64().unwrap());
    assert!(ends(blurred)[1] < 0.0 && blurred["wins"] == 0, "{blurred}");
    assert!(ends(encoded)[0] < 0.0 && ends(encoded)[1] > 0.0, "{encoded}");
    assert!(std::fs::read_to_string(sandbox.path("report.html")).unwrap().contains(r#""method":"blurred""#));
}

#[test]
fn the_best_method_is_named_and_what_cannot_be_judged_loses() {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photo.png");
    for step in 0..5 {
        let save = |method: &str, image: RgbImage| sandbox.save(&format!("{method}/{step}.png"), &image);
        save("elsewhere", another_scene(280, 220));
        save("copy", rgb(REFERENCE));
        save("half", imageops::resize(&imageops::blur(&view(step), 1.0), 140, 110, FilterType::Lanczos3));
        save("soft", imageops::blur(&view(step), 0.7));
    }
    let lines = run(&sandbox, "compare elsewhere copy half soft -r photo.png --format jsonl").expect(0, &[]).rows();
    assert_eq!([column(&lines, "rank"), column(&lines, "unjudged")], [json!([3, 4, 2, 1]), json!([5, 5, 0, 0])]);
    assert!(lines[1]["lead"].is_null() && lines[1]["lead_interval"].is_null());
    let [merit, next, lead] =
        [&lines[3]["merit"], &lines[2]["merit"], &lines[3]["lead"]].map(|value| value.as_f64().unwrap());
    assert!((merit - next - lead).abs() < 1e-5 && lines[3]["lead_interval"][0].as_f64() > Some(0.0), "{lines:?}");

    let text = run(&sandbox, "compare half soft -r photo.png --fail-if-worse").expect(0, &[]).stdout;
    assert!(text.contains("soft is best, and its lead over half is real"), "{text}");
    run(&sandbox, "compare soft half -r photo.png --fail-if-worse").expect(1, &["half is clearly worse than soft"]);
    assert!(
        run(&sandbox, "compare soft soft -r photo.png --fail-if-worse").expect(0, &[]).stdout.contains("not clear")
    );
    assert!(run(&sandbox, "compare elsewhere copy -r photo.png").stdout.contains("No method is best"));
}

#[test]
fn renders_of_a_photos_own_view_are_compared_as_any_others() {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photo.png");
    sandbox.save("soft/0.png", &imageops::blur(&rgb(REFERENCE), 0.7));
    sandbox.save("blurred/0.png", &imageops::blur(&rgb(REFERENCE), 5.0));
    let lines = run(&sandbox, "compare blurred soft -r photo.png --format jsonl").expect(0, &[]).rows();
    assert_eq!([column(&lines, "rank"), column(&lines, "unjudged")], [json!([2, 1]), json!([0, 0])]);
}

#[test]
fn methods_need_views_in_common_and_each_view_once() {
    let sandbox = Sandbox::new();
    ["a/1.png", "b/2.png", "c/1.png", "c/1.jpg"].into_iter().for_each(|name| sandbox.copy(CLEAN, name));
    run(&sandbox, "compare a b -r a").expect(3, &["no view in common"]);
    run(&sandbox, "compare a c -r a").expect(3, &["1.jpg", "1.png", "the same view"]);
    run(&sandbox, "compare a -r a").expect(2, &[]);
    let same = run(&sandbox, "compare a a -r b --truth a --format csv").expect(0, &[]).stdout;
    assert!(same.lines().nth(2).unwrap().contains(r#",0.0,"[-1.0,1.0]",0,100.0,1.0,"#), "{same}");
}

#[test]
fn psnr_and_ssim_are_those_of_scikit_image() {
    let sandbox = Sandbox::new();
    for (image, name) in [(QUERY, "views/a/smeared.png"), (REFERENCE, "views/a/moved.png"), (CLEAN, "truth/a.png")] {
        sandbox.copy(image, name);
    }
    sandbox.save(
        "views/a/small.png",
        &imageops::resize(&image::open(CLEAN).unwrap().into_rgb8(), 185, 125, FilterType::Triangle),
    );
    sandbox.save("views/a/square.png", &noise(50, 50));
    sandbox.save("views/b/lost.png", &noise(50, 50));
    let command = "score views -r truth --truth truth --viewpoints folders --fast --format jsonl";
    let rows = run(&sandbox, command).expect(3, &["a.png: it is 370x250", "lost.png: there is no"]).rows();
    let measures = |at: usize| ["psnr", "ssim"].map(|field| rows[at][field].as_f64().unwrap());
    // From scikit-image 0.26.
    for (at, expected) in [(0, [12.978_806, 0.244_001]), (2, [28.726_391, 0.955_953])] {
        assert!(measures(at).iter().zip(expected).all(|(own, theirs)| (own - theirs).abs() < 5e-6), "{}", rows[at]);
    }
    assert!(measures(1)[0] > 45.0, "{}", rows[1]);
}

#[test]
fn the_blurred_frame_of_a_capture_comes_last() {
    let sandbox = Sandbox::new();
    for step in 0..5 {
        let frame = if step == 2 { imageops::blur(&view(step), 1.5) } else { view(step) };
        sandbox.save(&format!("capture/{step}.png"), &frame);
    }
    let rows = run(&sandbox, "score capture -r ./capture --leave-one-out --format jsonl")
        .expect(0, &["(capture/2.png)"])
        .rows();
    let fidelities: Vec<_> = rows.iter().map(|row| row["fidelity"].as_f64().unwrap()).collect();
    assert!([0, 1, 3, 4].iter().all(|&at| fidelities[at] > fidelities[2] + 0.1), "{fidelities:?}");

    let others =
        "score capture/1.png -r capture/0.png -r capture/2.png -r capture/3.png -r capture/4.png --format jsonl";
    let alone = &run(&sandbox, others).rows()[0];
    assert_eq!([&alone["score"], &alone["fidelity"]], [&rows[1]["score"], &rows[1]["fidelity"]]);
    run(&sandbox, "score capture/1.png -r capture/1.png --leave-one-out").expect(3, &["its own only reference"]);
}

#[test]
fn a_video_without_ffmpeg_is_an_error_row() {
    let sandbox = Sandbox::new();
    sandbox.write("clip.MP4", "video");
    let mut command = sandbox.command(&["score", "clip.MP4", QUERY, "-r", REFERENCE, "--format", "jsonl"]);
    let rows = Run::of(command.env("PATH", sandbox.path("nothing"))).expect(3, &["clip.MP4", "install ffmpeg"]).rows();
    assert_eq!(json!([rows[0]["status"], rows[1]["status"]]), json!(["error", "ok"]));
}
