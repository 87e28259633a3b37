//! Masks, ranks and the exported data set.

use image::{DynamicImage, GrayImage, ImageFormat, Rgba, RgbaImage, imageops};
use priqa::io::{Cameras, Image, LossMask};
use serde_json::{Value, json};

use crate::images::{encoded, turned_jpeg};
use crate::support::*;

fn kept_share(mask: &GrayImage) -> f64 {
    assert!(mask.iter().all(|value| matches!(value, 0 | 255)));
    mask.iter().filter(|&&value| value == 255).count() as f64 / mask.len() as f64
}

/// The example's assessment, whose fault is at (192, 148).
fn example() -> priqa::Assessment {
    let mut scorer = ENGINE.scorer();
    let references = scorer.prepare([Image::open(REFERENCE).unwrap().frame()]).unwrap();
    scorer.assess(Image::open(QUERY).unwrap().frame(), &references).unwrap()
}

fn mask_of(file: &[u8], write: impl Fn(&Image, &std::path::Path) -> priqa::Result<()>) -> DynamicImage {
    let sandbox = Sandbox::new();
    sandbox.write("image", file);
    write(&Image::open(sandbox.path("image")).unwrap(), &sandbox.path("mask.png")).unwrap();
    image::open(sandbox.path("mask.png")).unwrap()
}

#[test]
fn a_mask_keeps_its_share_of_the_foreground_in_stored_order() {
    let (found, query) = (example(), image::open(QUERY).unwrap());
    let best = |file: &[u8], share| mask_of(file, |image, to| LossMask::best_share(image, &found, share).write(to));
    let file = std::fs::read(QUERY).unwrap();
    for share in [0.0, 0.3, 1.0] {
        assert!((kept_share(best(&file, share).as_luma8().unwrap()) - share).abs() < 1e-4);
    }
    let upright = best(&file, 0.7);
    assert_eq!(upright.to_luma8()[(192, 148)][0], 0);
    for orientation in 1..=8 {
        let mut stored = best(&turned_jpeg(&query, orientation), 0.7);
        stored.apply_orientation(image::metadata::Orientation::from_exif(orientation).unwrap());
        assert!(stored == upright, "{orientation}");
    }

    // The object is the fault, so a share of the whole image would keep none of it.
    for background in [[0, 0, 0, 255], [255; 4], [90, 90, 90, 0]] {
        let mut object = RgbaImage::from_pixel(370, 250, Rgba(background));
        imageops::replace(&mut object, &RgbaImage::from_pixel(60, 50, Rgba([99, 99, 99, 255])), 160, 120);
        let file = encoded(&object.into(), ImageFormat::Png);
        assert_eq!(kept_share(&best(&file, 0.5).crop_imm(160, 120, 60, 50).into_luma8()), 0.5);
        let alpha =
            mask_of(&file, |image, to| LossMask::best_share(image, &found, 0.5).write_as_alpha(to)).into_rgba8();
        assert!(
            alpha
                .pixels()
                .all(|pixel| pixel.0 == [0; 4] || (pixel[3] == 255 && background[3] == 255) || pixel[0] == 99)
        );
        assert_eq!(alpha.pixels().filter(|pixel| pixel.0 == [99, 99, 99, 255]).count(), 1500);
    }

    // A weight of a half is a merit of 0.7.
    let good = mask_of(&file, |image, to| LossMask::above(image, &found, 0.7).write(to)).into_luma8();
    assert!(good.iter().zip(found.weights().values()).all(|(&kept, &weight)| (kept > 0) == (weight >= 0.5)));
}

#[test]
fn a_mask_drops_what_is_ignored_and_keeps_its_share_of_the_rest() {
    let sandbox = Sandbox::new();
    let banner = GrayImage::from_fn(370, 250, |x, y| [if x >= 100 && y < 61 { 255 } else { 0 }].into());
    banner.save(sandbox.path("banner.png")).unwrap();
    for (option, share) in [("--keep=40", 0.4), ("--keep-above=0", 1.0)] {
        let arguments = ["score", QUERY, "-r", REFERENCE, "-o", "out", "--ignore", "banner.png", option];
        Run::of(&mut sandbox.command(&arguments)).expect(0, &[]);
        let mask = image::open(sandbox.path("out/masks/query.png")).unwrap().into_luma8();
        assert!(mask.iter().zip(banner.iter()).all(|(kept, ignored)| kept & ignored == 0));
        assert!((kept_share(&mask) / (1.0 - kept_share(&banner)) - share).abs() < 0.002, "{option}");
    }
}

#[test]
fn each_preset_puts_masks_where_its_trainer_looks() {
    let sandbox = Sandbox::new();
    ["in/s/a.jpg", "in/s/a.png"].iter().for_each(|name| sandbox.copy(QUERY, name));
    for (preset, files) in [
        ("plain", &["masks/s/a.png", "masks/s/a.png.png"][..]),
        ("colmap", &["masks/s/a.jpg.png", "masks/s/a.png.png"]),
        ("nerfstudio", &["masks/s_a.png", "masks/s_a.png.png"]),
        ("3dgrut", &["images/s/a_mask.png", "images/s/a.png_mask.png", "images/s/a.jpg", "images/s/a.png.png"]),
        ("alpha", &["images/s/a.png", "images/s/a.png.png"]),
    ] {
        let options = ["-o", preset, "--masks", preset, "--keep", "25", "--format", "jsonl"];
        let rows = sandbox.run(&[&["score", "in", "-r", REFERENCE], &options[..]].concat()).expect(0, &[]).rows();
        assert_eq!(json!([rows[0]["mask"], rows[1]["mask"]]), json!(files[..2]));
        assert!(files.iter().all(|file| sandbox.path(preset).join(file).is_file()), "{preset}");
        let mask = image::open(sandbox.path(preset).join(files[0])).unwrap();
        let channels = mask.color().channel_count() as usize;
        assert_eq!(channels, if preset == "alpha" { 4 } else { 1 });
        let kept = mask.as_bytes().chunks(channels).filter(|pixel| pixel[channels - 1] == 255).count();
        assert_eq!(kept, 370 * 250 / 4);
    }
}

/// A real view `photo`, and candidates for the viewpoints `left` and `lost`.
fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photos/photo.png");
    sandbox.copy(QUERY, "views/left/a.png");
    sandbox.copy(CLEAN, "views/left/b.png");
    let copy = image::open(REFERENCE).unwrap().crop_imm(1, 0, 369, 250).thumbnail_exact(296, 200).brighten(8);
    sandbox.write("views/left/copy.jpg", encoded(&copy, ImageFormat::Jpeg));
    sandbox.write("views/lost/a.png", encoded(&noise(74, 50).into(), ImageFormat::Png));
    let frame = |name: &str, x: f64| json!({ "file_path": name, "transform_matrix": [[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]] });
    let frames = [frame("images/photo", 0.2), frame("images/left", -0.1), frame("images/lost", 5.0)];
    let cameras = json!({ "w": 740, "h": 500, "fl_x": 900, "fl_y": 900, "cx": 370, "cy": 250, "frames": frames });
    sandbox.write("transforms.json", cameras.to_string());
    sandbox
}

fn frames(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    serde_json::from_slice::<Value>(&std::fs::read(sandbox.path(file)).unwrap()).unwrap()["frames"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn the_best_honest_candidate_is_exported_with_its_mask_and_camera() {
    let sandbox = scene();
    let command =
        ["score", "views", "-r", "photos", "--cameras", "transforms.json", "--export", "set", "--format", "jsonl"];
    let rows = sandbox.run(&command).expect(0, &["1 near copy", "1 of 2 viewpoints"]).rows();
    let marks: Vec<_> = rows.iter().map(|row| json!([row["rank"], row["best"], row["near_copy"]])).collect();
    assert_eq!(json!(marks), json!([[2, false, false], [1, true, false], [3, false, true], [1, false, false]]));

    let listed = frames(&sandbox, "set/transforms.json");
    assert_eq!(listed.len(), 2);
    let model = Cameras::open(sandbox.path("set/sparse/0")).unwrap();
    for (frame, (source, share, x)) in listed.iter().zip([(REFERENCE, 1.0, 0.2), (CLEAN, 0.9, -0.1)]) {
        let [image, mask] =
            ["file_path", "mask_path"].map(|key| sandbox.path("set").join(frame[key].as_str().unwrap()));
        assert!(std::fs::read(&image).unwrap() == std::fs::read(source).unwrap());
        assert!(kept_share(image::open(mask).unwrap().as_luma8().unwrap()) >= share);
        assert_eq!(json!([frame["w"], frame["fl_x"], frame["transform_matrix"][0][3]]), json!([370, 450.0, x]));
        let camera = model.find(image).unwrap().camera(370, 250).unwrap();
        assert!(
            camera.intrinsics() == [450.0, 450.0, 185.0, 125.0] && (camera.transform_matrix()[0][3] - x).abs() < 1e-9
        );
    }

    std::fs::remove_file(sandbox.path("views/left/b.png")).unwrap();
    sandbox.run(&[&command[..], &["-o", "out", "--masks", "nerfstudio"]].concat()).expect(0, &[]);
    assert!(sandbox.path("set/images/left_a.png").exists() && !sandbox.path("set/images/left_b.png").exists());
    for frame in frames(&sandbox, "out/transforms.json") {
        assert!(
            ["file_path", "mask_path"]
                .iter()
                .all(|key| sandbox.path("out").join(frame[key].as_str().unwrap()).is_file())
        );
    }
}

#[test]
fn a_pairs_file_groups_candidates_by_its_viewpoint_column() {
    let sandbox = scene();
    let rows = ["left/a.png;photos/photo.png;v", "left/b.png;photos/photo.png;", "left/b.png;photos/photo.png;v"];
    sandbox.write("pairs.csv", format!("query;reference;Viewpoint\nviews/{}", rows.join("\nviews/")));
    let rows = sandbox.run(&["score", "--pairs", "pairs.csv", "--format", "jsonl"]).expect(0, &[]).rows();
    assert_eq!(json!(rows.iter().map(|row| &row["best"]).collect::<Vec<_>>()), json!([false, null, true]));
}

#[test]
fn inputs_and_other_peoples_files_are_never_written_over() {
    let sandbox = scene();
    sandbox.copy(QUERY, "scene/images/a.png");
    sandbox.copy(QUERY, "scene/masks/a.png");
    for (options, phrase) in [
        (&["views", "--export", "views"][..], "is an input"),
        (&["views", "--export", "scene"], "did not write"),
        (&["views", "--export", "new", "-o", "new"], "is the output folder"),
        (&["views", "--report", "photos/photo.png"], "must end in .html"),
        (&["views", "-o", "out", "--report", "out/results.jsonl"], "must end in .html"),
        (&["views", "-o", "scene", "--masks", "alpha"], "did not write"),
        (&["views", "-o", ".", "--masks", "nerfstudio", "--cameras", "transforms.json"], "is an input"),
        (&["scene/masks", "-o", "scene", "--masks", "plain"], "is an input"),
        (&["views", "--masks", "plain"], "add -o"),
    ] {
        sandbox.run(&[&["score", "-r", "photos"], options].concat()).expect(2, &[phrase]);
    }
}

#[test]
fn an_output_folder_among_the_queries_is_not_scored() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "in/a.png");
    let command = ["score", "in", "-r", REFERENCE, "-o", "in/out", "--masks", "3dgrut", "--export", "in/set"];
    assert_eq!(sandbox.run(&command).expect(0, &[]).stdout, sandbox.run(&command).expect(0, &[]).stdout);
}

#[test]
fn a_name_cannot_become_markup_in_the_report() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "in/</script><b>.png");
    sandbox.run(&["score", "in", "-r", REFERENCE, "--report", "report.html"]).expect(0, &[]);
    let page = std::fs::read_to_string(sandbox.path("report.html")).unwrap();
    assert!(page.contains("script>\\u003cb>.png") && !page.contains("<b>"));
}

#[cfg(unix)]
#[test]
fn names_that_are_not_utf8_are_resumed_reported_and_exported() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::new();
    let path = |name: &[u8]| sandbox.path("").join(std::ffi::OsStr::from_bytes(name));
    for (source, name) in
        [(REFERENCE, &b"photos/\xe0.png"[..]), (QUERY, b"in/\xe8/\xe8.png"), (CLEAN, b"in/\xe9/\xe8.png")]
    {
        std::fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        std::fs::copy(source, path(name)).unwrap();
    }
    let score = ["score", "in", "-r", "photos", "-o", "out", "--masks", "3dgrut", "--resume", "--format", "jsonl"];
    let rows = sandbox.run(&score).expect(0, &["2 of 2 viewpoints"]).rows();
    assert_eq!(rows[1]["query"], "in/\u{fffd}E9/\u{fffd}E8.png");
    assert!(path(b"out/images/\xe9/\xe8.png").exists() && path(b"out/images/\xe9/\xe8_mask.png").exists());
    assert_eq!(sandbox.run(&score).expect(0, &["2 of them finished earlier"]).rows(), rows);
    let merged = sandbox.run(&["merge", "out", "--report", "r.html", "--export", "set"]);
    assert!(!merged.expect(0, &["1 real and 2 generated"]).stderr.contains("lacks"));
}

#[test]
fn an_empty_mask_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("mask.png", encoded(&DynamicImage::new_rgba8(4, 4), ImageFormat::Png));
    let command = ["score", QUERY, "-r", REFERENCE, "-o", "out", "--ignore", "mask.png"];
    sandbox.run(&command).expect(0, &["mask.png is black"]);
}

#[test]
fn completions_name_the_options() {
    assert!(Sandbox::new().run(&["completions", "bash"]).expect(0, &[]).stdout.contains("--keep-above"));
}
