//! Exports for each trainer, with the masks, points and lenses that users bring.

use std::fs;

use image::{DynamicImage, GrayImage, Luma, Rgba, RgbaImage};
use priqa::io::{Cameras, Image};
use serde_json::{Value, json};

use crate::images::turned_jpeg;
use crate::support::*;

const JOB: &str = "score views -r photos --fast --cameras transforms.json --export set --format jsonl";
const PLY: &str = "ply\nformat ascii 1.0\nelement vertex 5\nproperty float x\nproperty float y\nproperty float z\n\
                   end_header\n0 0 -2\n1 0 -2\n0 1 -2\n1 1 -3\n2 1 -3\n";

/// The real view `photo` and one render `left`, whose cameras have `keys` too.
fn scene(keys: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(REFERENCE, "photos/photo.png");
    sandbox.copy(QUERY, "views/left.png");
    write_cameras(&sandbox, keys, json!({}));
    sandbox
}

fn write_cameras(sandbox: &Sandbox, keys: Value, keys_of_frames: Value) {
    let with = |mut object: Value, more: &Value| {
        object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        object
    };
    let frames = [("photo", 0.2), ("left", -0.1)].map(|(name, x)| {
        let pose = json!([[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]);
        with(json!({ "file_path": name, "transform_matrix": pose }), &keys_of_frames)
    });
    let cameras = json!({ "w": 370, "h": 250, "fl_x": 450, "fl_y": 450, "cx": 185, "cy": 125, "frames": frames });
    sandbox.write("transforms.json", with(cameras, &keys).to_string());
}

fn run(sandbox: &Sandbox, command: &str) -> Run {
    sandbox.run(&Vec::from_iter(command.split_whitespace()))
}

fn export(sandbox: &Sandbox, options: &str) -> Run {
    run(sandbox, &format!("{JOB} {options}"))
}

fn files_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).into_iter().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn gray(sandbox: &Sandbox, file: &str) -> GrayImage {
    image::open(sandbox.path(file)).unwrap().into_luma8()
}

fn point_count(sandbox: &Sandbox) -> u64 {
    u64::from_le_bytes(*fs::read(sandbox.path("set/sparse/0/points3D.bin")).unwrap().first_chunk().unwrap())
}

/// Black left of `x` = 120.
fn right_part() -> GrayImage {
    GrayImage::from_fn(370, 250, |x, _| Luma([if x < 120 { 0 } else { 255 }]))
}

fn save_mask(sandbox: &Sandbox, name: &str, mask: &GrayImage) {
    sandbox.save(name, &DynamicImage::from(mask.clone()).into_rgb8());
}

#[test]
fn each_trainer_gets_its_files_and_its_command_without_a_warning() {
    let (sandbox, both, held_out) = (scene(json!({})), "left.png photo.png", "0-held-out.png left.png photo.png");
    let beside = "0-held-out.png 0-held-out_mask.png left.png left_mask.png photo.png photo_mask.png";
    for (preset, images, masks, has_transforms, phrases) in [
        ("nerfstudio", both, both, true, &["ns-train splatfacto --data set", "--eval-mode all"][..]),
        ("gsplat", held_out, held_out, true, &["--disable_video", "--save_ply"]),
        ("3dgs", both, "", false, &["train.py -s set -r 1"]),
        ("alpha", both, "", false, &["train.py -s set -r 1"]),
        ("3dgrut", beside, "", true, &[r#"'path="set"'"#]),
        ("brush", both, both, true, &["brush_app set --max-resolution 370\n"]),
        ("lichtfeld", both, both, false, &["--headless --train --mask-mode ignore"]),
        ("opensplat", both, "", true, &["opensplat set\n"]),
        ("plain", both, both, true, &["ns-train"]),
        ("plain --soft", both, both, true, &["brush_app"]),
    ] {
        let run = run(&sandbox, &format!("{} --masks {preset}", JOB.replace("--fast", ""))).expect(0, phrases);
        assert!(!run.stderr.contains("warning"), "{run:?}");
        assert_eq!(["set/images", "set/masks"].map(|folder| files_in(&sandbox, folder).join(" ")), [images, masks]);
        assert_eq!(sandbox.path("set/transforms.json").exists(), has_transforms, "{preset}");
        let has_alpha = image::open(sandbox.path("set/images/left.png")).unwrap().has_alpha();
        assert_eq!(has_alpha, matches!(preset, "3dgs" | "alpha"), "{preset}");
    }
}

#[test]
fn brush_gets_no_file_that_it_cannot_read() {
    let sandbox = scene(json!({}));
    fs::remove_file(sandbox.path("photos/photo.png")).unwrap();
    sandbox.save("photos/photo.bmp", &rgb(REFERENCE));
    let small = image::imageops::thumbnail(&rgb(QUERY), 148, 100);
    fs::remove_file(sandbox.path("views/left.png")).unwrap();
    sandbox.save("views/left.jpg", &small);
    export(&sandbox, "--masks brush").expect(0, &[]);
    assert_eq!(files_in(&sandbox, "set/images"), ["left.jpg", "photo.png"]);
    let [original, padded] = ["views/left.jpg", "set/images/left.jpg"].map(|file| sandbox.path(file));
    assert!(original.metadata().unwrap().len() < 16_387 && padded.metadata().unwrap().len() == 16_387);
    assert!(rgb(original) == rgb(padded));
}

#[test]
fn a_photos_alpha_becomes_its_mask_and_a_cut_out_gets_a_background() {
    let sandbox = scene(json!({}));
    let save = |is_clear: &dyn Fn(u32, u32) -> bool| {
        let mut photo = image::open(REFERENCE).unwrap().into_rgba8();
        photo.enumerate_pixels_mut().filter(|(x, y, _)| is_clear(*x, *y)).for_each(|(.., pixel)| pixel[3] = 0);
        photo.save(sandbox.path("photos/photo.png")).unwrap();
    };
    let exported = |preset: &str| {
        export(&sandbox, &format!("--masks {preset}")).expect(0, &[]);
        image::open(sandbox.path("set/images/photo.png")).unwrap()
    };
    save(&|x, y| (50..90).contains(&x) && (50..150).contains(&y));
    for (preset, mask) in [("nerfstudio", "set/masks/photo.png"), ("3dgrut", "set/images/photo_mask.png")] {
        assert!(!exported(preset).has_alpha(), "{preset}");
        assert_eq!(gray(&sandbox, mask).iter().filter(|&&kept| kept == 0).count(), 4000);
    }
    assert_eq!(exported("3dgs").into_rgba8()[(70, 100)].0, [0; 4]);

    save(&|x, y| !(20..350).contains(&x) || !(20..230).contains(&y));
    assert_eq!(exported("nerfstudio").as_rgba8().unwrap()[(5, 5)][3], 0);
    assert_eq!(exported("3dgs").as_rgb8().unwrap()[(5, 5)].0, [0; 3]);
    assert_eq!(exported("plain --background white").as_rgb8().unwrap()[(5, 5)].0, [255; 3]);
    assert!(!gray(&sandbox, "set/masks/photo.png").contains(&0));
}

#[test]
fn own_masks_are_kept_and_count_in_the_score() {
    let sandbox = scene(json!({}));
    let score = |run: Run| run.expect(0, &[]).rows()[0]["score"].as_f64().unwrap();
    let unmasked = score(export(&sandbox, ""));
    let mut inverse = right_part();
    image::imageops::invert(&mut inverse);
    save_mask(&sandbox, "inverse.png", &inverse);
    let ignored = score(export(&sandbox, "--ignore inverse.png"));
    assert!((ignored - unmasked).abs() > 1e-3);

    ["valid/left.png.png", "valid/photo.png", "own.png"]
        .iter()
        .for_each(|name| save_mask(&sandbox, name, &right_part()));
    let mut both = None;
    for (keys, options) in [(json!({}), "--valid valid"), (json!({ "mask_path": "own.png" }), "")] {
        write_cameras(&sandbox, json!({}), keys);
        // These mask the photo too, so the score is not quite that of `--ignore`.
        let masked = score(export(&sandbox, options));
        assert!((masked - unmasked).abs() > 1e-3 && *both.get_or_insert(masked) == masked);
        assert_eq!(gray(&sandbox, "set/masks/photo.png"), right_part());
        let mask = gray(&sandbox, "set/masks/left.png");
        assert!(mask.iter().zip(right_part().iter()).all(|(kept, own)| kept <= own) && mask.contains(&255));
    }
    export(&sandbox, "--ignore own.png").expect(3, &["leaves out every pixel"]);
}

#[test]
fn a_photos_mask_is_found_where_other_tools_keep_it() {
    let sandbox = scene(json!({ "white_transparent": true }));
    export(&sandbox, "").expect(0, &["white_transparent"]);
    fs::create_dir(sandbox.path("colmap")).unwrap();
    fs::rename(sandbox.path("set/sparse"), sandbox.path("colmap/sparse")).unwrap();
    save_mask(&sandbox, "logo.png", &GrayImage::from_fn(9, 9, |x, y| Luma([255 * u8::from(x + y == 0)])));
    for file in ["photos/photo_mask.png", "masks/photo.png.png"] {
        save_mask(&sandbox, file, &right_part());
        run(&sandbox, &format!("{} --ignore logo.png", JOB.replace("transforms.json", "colmap")))
            .expect(0, &["1 real"]);
        assert_eq!(gray(&sandbox, "set/masks/photo.png"), right_part());
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    save_mask(&sandbox, "masks/left.png", &right_part());
    export(&sandbox, "--valid masks").expect(0, &["photo.png: this photo has no mask"]);
    save_mask(&sandbox, "masks/photo.png", &GrayImage::new(370, 250));
    export(&sandbox, "--valid masks").expect(3, &["photo.png", "leaves out every pixel"]);
}

#[test]
fn points_are_carried_or_made_and_none_stay_from_before() {
    let sandbox = scene(json!({ "ply_file_path": "cloud.ply" }));
    sandbox.write("cloud.ply", PLY);
    export(&sandbox, "").expect(0, &[]);
    assert_eq!(point_count(&sandbox), 5);

    fs::rename(sandbox.path("set/sparse"), sandbox.path("sparse")).unwrap();
    run(&sandbox, &JOB.replace("transforms.json", "sparse")).expect(0, &[]);
    let cloud = fs::read(sandbox.path("set/priqa-points.ply")).unwrap();
    assert!(String::from_utf8_lossy(&cloud).contains("element vertex 5\n"));

    sandbox.write("set/sparse/0/points3D.ply", PLY);
    write_cameras(&sandbox, json!({}), json!({}));
    export(&sandbox, "").expect(2, &["set/sparse/0/points3D.ply", "out of date"]);
    assert_eq!(point_count(&sandbox), 5);
    fs::remove_file(sandbox.path("set/sparse/0/points3D.ply")).unwrap();
    export(&sandbox, "").expect(0, &["were triangulated"]);
    assert!(point_count(&sandbox) >= 1000);
    assert_eq!(files_in(&sandbox, "set/sparse/0"), ["cameras.bin", "images.bin", "points3D.bin"]);
}

#[test]
fn a_lens_is_kept_or_undone() {
    for (keys, is_fisheye) in
        [(json!({ "k1": 0.2 }), false), (json!({ "camera_model": "OPENCV_FISHEYE", "k1": 0.05 }), true)]
    {
        let sandbox = scene(keys);
        for (options, is_pinhole) in [
            ("", true),
            ("--masks nerfstudio", false),
            ("--masks nerfstudio --undistort", true),
            ("--masks alpha", true),
            ("--masks 3dgrut", !is_fisheye),
        ] {
            export(&sandbox, options).expect(0, &[]);
            let file = sandbox.path("set/images/photo.png");
            let (width, height) = image::image_dimensions(&file).unwrap();
            let cameras = Cameras::open(sandbox.path("set/sparse/0")).unwrap();
            let camera = cameras.find(&file).unwrap().camera(width as usize, height as usize).unwrap();
            let [near, far] =
                [0.1, 0.3].map(|x| camera.project([0.2 + x, 0.0, -1.0]).unwrap()[0] - camera.intrinsics()[2]);
            assert_eq!((far - 3.0 * near).abs() < 1e-6, is_pinhole, "{options}");
            assert_eq!(fs::read(file).unwrap() == fs::read(REFERENCE).unwrap(), !is_pinhole);
        }
    }
}

#[test]
fn every_loader_sees_the_pixels_that_the_camera_describes() {
    let photo = image::open(REFERENCE).unwrap();
    for (keys, expected) in [(json!({}), photo.clone()), (json!({ "w": 250, "h": 370 }), photo.rotate270())] {
        let sandbox = scene(json!({}));
        fs::remove_file(sandbox.path("photos/photo.png")).unwrap();
        sandbox.write("photos/photo.jpg", turned_jpeg(&photo, 6));
        let mut cameras: Value = serde_json::from_slice(&fs::read(sandbox.path("transforms.json")).unwrap()).unwrap();
        cameras["frames"][0].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        sandbox.write("transforms.json", cameras.to_string());
        export(&sandbox, "").expect(0, &["1 real"]);

        let file = sandbox.path("set/images").join(&files_in(&sandbox, "set/images")[1]);
        let (stored, turned) = (image::open(&file).unwrap().into_rgb8(), Image::open(&file).unwrap());
        assert_eq!(stored.dimensions(), gray(&sandbox, "set/masks/photo.png").dimensions());
        for pixels in [stored.as_raw(), turned.pixels()] {
            let difference: u64 = pixels.iter().zip(expected.as_bytes()).map(|(a, b)| u64::from(a.abs_diff(*b))).sum();
            assert!(difference < 3 * pixels.len() as u64);
        }
    }

    let sandbox = scene(json!({}));
    sandbox.copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/palette.png"), "photos/photo.png");
    export(&sandbox, "").expect(0, &[]);
    let colour_type = fs::read(sandbox.path("set/images/photo.png")).unwrap()[25];
    assert_eq!(colour_type, 2);
}

#[test]
fn soft_masks_are_weights_and_poor_views_can_be_left_out() {
    let sandbox = scene(json!({}));
    let score = export(&sandbox, "--soft --masks brush").expect(0, &[]).rows()[0]["score"].as_f64().unwrap();
    let mask = gray(&sandbox, "set/masks/left.png");
    assert!(mask.contains(&255) && mask.iter().filter(|weight| (1..255).contains(*weight)).count() > 1000);
    export(&sandbox, "--soft --masks nerfstudio").expect(2, &["takes no weights", "brush"]);
    export(&sandbox, &format!("--export-above {}", score - 0.01)).expect(0, &["1 generated"]);
    export(&sandbox, &format!("--export-above {}", score + 0.01)).expect(0, &["0 generated"]);

    sandbox.copy(REFERENCE, "views/left.png");
    export(&sandbox, "").expect(0, &["0 generated"]);
    export(&sandbox, "--allow-copies").expect(0, &["1 generated"]);
}

#[test]
fn downscaled_folders_get_their_masks() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "scene/images/a.png");
    sandbox.save("scene/images_4/a.png", &noise(93, 62));
    sandbox.run(&["score", "scene/images", "-r", REFERENCE, "-o", "scene", "--masks", "nerfstudio"]).expect(0, &[]);
    let mask = gray(&sandbox, "scene/masks_4/a.png");
    assert!(mask.dimensions() == (93, 62) && mask.iter().all(|kept| matches!(kept, 0 | 255)) && mask.contains(&0));

    let sandbox = scene(json!({}));
    export(&sandbox, "").expect(0, &[]);
    fs::create_dir(sandbox.path("set/images_2")).unwrap();
    export(&sandbox, "").expect(0, &[]);
    for folder in ["set/images_2", "set/masks_2"] {
        assert_eq!(files_in(&sandbox, folder), ["left.png", "photo.png"]);
        assert_eq!(gray(&sandbox, &format!("{folder}/left.png")).dimensions(), (185, 125));
    }
}

#[test]
fn a_transparent_photo_takes_the_background_of_its_render() {
    let sandbox = Sandbox::new();
    let object = |file: &str, outside: [u8; 4]| {
        let image = image::open(file).unwrap().into_rgba8();
        let is_inside = |x: u32, y: u32| (f64::from(x) - 185.0).hypot(f64::from(y) - 125.0) < 105.0;
        RgbaImage::from_fn(370, 250, |x, y| if is_inside(x, y) { image[(x, y)] } else { Rgba(outside) })
    };
    object(REFERENCE, [0; 4]).save(sandbox.path("photo.png")).unwrap();
    object(CLEAN, [0, 0, 0, 255]).save(sandbox.path("black.png")).unwrap();
    object(CLEAN, [255; 4]).save(sandbox.path("white.png")).unwrap();
    let scores = |background: &str| {
        let rows =
            run(&sandbox, &format!("score black.png white.png -r photo.png --format jsonl --background {background}"));
        Vec::from_iter(rows.expect(0, &[]).rows().iter().map(|row| row["score"].as_f64().unwrap()))
    };
    let [auto, black, white] = ["auto", "black", "white"].map(scores);
    assert!(auto == [black[0], white[1]] && (auto[0] - auto[1]).abs() < 0.05 && black[1] < auto[1], "{auto:?}");

    run(&sandbox, "score black.png white.png -r photo.png -o out --keep 30").expect(0, &[]);
    for mask in ["out/masks/black.png", "out/masks/white.png"].map(|file| gray(&sandbox, file)) {
        assert!(mask.enumerate_pixels().all(|(x, _, kept)| (60..310).contains(&x) || kept[0] == 255));
    }
}

#[test]
fn a_skipped_photo_is_named_with_its_remedy() {
    let sandbox = scene(json!({}));
    sandbox.write("photos/IMG_1.HEIC", b"\0\0\0\x18ftypheic");
    assert!(["IMG_1.HEIC", "heif-convert"].iter().all(|phrase| export(&sandbox, "").stderr.contains(phrase)));
}
