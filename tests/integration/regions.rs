//! Regions, `--roi`, `--ignore`, sharpness and colour shift.

use image::imageops::{self, FilterType};
use image::{GrayImage, RgbImage};
use serde_json::Value;

use crate::support::*;

fn number(value: &Value, name: &str) -> f64 {
    value[name].as_f64().unwrap_or_else(|| panic!("no {name} in {value}"))
}

fn clean() -> RgbImage {
    image::open(CLEAN).unwrap().into_rgb8()
}

/// A sandbox with the clean view, ruined from 220,60 to 320,160, and a mask around that.
fn with_fault() -> Sandbox {
    let (sandbox, mut image) = (Sandbox::new(), clean());
    imageops::replace(&mut image, &imageops::resize(&noise(8, 8), 100, 100, FilterType::Triangle), 220, 60);
    image.save(sandbox.path("fault.png")).unwrap();
    let mask =
        GrayImage::from_fn(74, 50, |x, y| [u8::from((40..68).contains(&x) && (8..36).contains(&y)) * 255].into());
    mask.save(sandbox.path("mask.png")).unwrap();
    sandbox
}

#[test]
fn a_fault_is_boxed_outlined_and_can_be_ignored() {
    let sandbox = with_fault();
    let score = |extra: &[&str]| Run::of(sandbox.command(&["score", "fault.png", CLEAN, "-r", CLEAN]).args(extra));
    let rows = score(&["--format", "jsonl", "-o", "out"]).expect(0, &[]).rows();
    let [x, y, width, height] = ["x", "y", "width", "height"].map(|name| number(&rows[0]["regions"][0], name));
    assert!((x + width / 2.0 - 270.0).abs() < 25.0 && (y + height / 2.0 - 110.0).abs() < 25.0, "{}", rows[0]);
    assert_eq!(rows[1]["regions"], Value::Array(vec![]));
    let heatmap = image::open(sandbox.path("out/heatmap/fault.png")).unwrap().into_rgb8();
    let is_white = |x: f64| heatmap[(x as u32, (y + height / 2.0) as u32)].0 == [255; 3];
    assert_eq!([x - 1.0, x, x + 1.0, x + width - 1.0].map(is_white), [false, true, false, true]);

    let ignoring = score(&["--format", "jsonl", "--ignore", "mask.png"]).expect(0, &[]).rows();
    assert!(number(&ignoring[0], "score") > number(&rows[0], "score") + 0.02, "{}", ignoring[0]);
    let mut left = ignoring[0]["regions"].as_array().unwrap().iter();
    assert!(left.all(|region| number(region, "score") > number(&rows[0]["regions"][0], "score")), "{}", ignoring[0]);
    assert!(score(&[]).stdout.contains(&format!("[worst {x},{y},{width},{height}: 0.")));
    let table = score(&["--format", "csv"]).stdout;
    let first: std::collections::HashMap<String, String> =
        csv::Reader::from_reader(table.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&first["regions"]).unwrap(), rows[0]["regions"]);

    GrayImage::from_pixel(4, 4, [255].into()).save(sandbox.path("white.png")).unwrap();
    score(&["--ignore", "white.png"]).expect(3, &["white.png", "every pixel"]);
}

#[test]
fn the_users_boxes_are_scored_in_their_order() {
    let sandbox = with_fault();
    let score = |boxes: &[&str]| {
        let mut command = sandbox.command(&["score", "fault.png", "-r", REFERENCE, "--format", "jsonl"]);
        Run::of(command.args(boxes.iter().flat_map(|roi| ["--roi", roi])))
    };
    let row = &score(&["20,60,100,100", "220,60,100,100", "0,0,9999,9999"]).expect(0, &[]).rows()[0];
    let [sound, faulty, whole] = [0, 1, 2].map(|index| number(&row["rois"][index], "score"));
    assert!(faulty < sound - 0.1 && (whole - number(row, "score")).abs() < 1e-3, "{row}");
    assert_eq!([&row["rois"][2]["width"], &row["rois"][2]["height"]], [370, 250]);
    score(&["370,0,5,5"]).expect(3, &["fault.png", "370x250"]);
    for wrong in ["1,2,3", "0,0,0,5", "a,b,c,d"] {
        score(&[wrong]).expect(2, &["four whole numbers"]);
    }
}

#[test]
fn blur_and_tints_show_in_their_own_fields() {
    let (sandbox, clean) = (Sandbox::new(), clean());
    let scaled = |gains: [f32; 3]| {
        RgbImage::from_fn(370, 250, |x, y| [0, 1, 2].map(|c| (clean[(x, y)][c] as f32 * gains[c]) as u8).into())
    };
    let images = [
        imageops::resize(&clean, 925, 625, FilterType::Lanczos3),
        imageops::blur(&clean, 1.0),
        scaled([1.0, 0.9, 0.75]),
        scaled([0.6; 3]),
    ];
    for (index, image) in images.iter().enumerate() {
        std::fs::create_dir_all(sandbox.path("in")).unwrap();
        image.save(sandbox.path(&format!("in/{index}.bmp"))).unwrap();
    }
    let rows =
        sandbox.run(&["score", "in", CLEAN, REFERENCE, "-r", REFERENCE, "--format", "jsonl"]).expect(0, &[]).rows();
    let fields: Vec<_> = rows.iter().map(|row| (number(row, "sharpness"), number(row, "color_shift"))).collect();
    for (index, &(sharpness, shift)) in fields.iter().enumerate() {
        assert!(if index == 1 { sharpness < 0.5 } else { (0.75..1.25).contains(&sharpness) }, "{fields:?}");
        assert!(if matches!(index, 2 | 3) { shift > 6.0 } else { shift < 3.0 }, "{fields:?}");
    }
    assert_eq!(fields[5], (1.0, 0.0));
}

#[test]
fn a_folder_of_masks_may_lack_the_folders_that_all_pairs_share() {
    let sandbox = Sandbox::new();
    ["in/left/a.png", "in/right/a.png"].iter().for_each(|name| sandbox.copy(QUERY, name));
    ["masks/left/a.png", "masks/a.png", "photo.png"].iter().for_each(|name| sandbox.copy(REFERENCE, name));
    sandbox.write("pairs.csv", "query,reference\nin/left/a.png,photo.png\nin/right/a.png,photo.png");
    let run = sandbox.run(&["score", "--pairs", "pairs.csv", "--ignore", "masks"]);
    run.expect(3, &["1 ok, 1 failed", "there is no masks/in/right/a.png"]);
}
