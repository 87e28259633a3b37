//! The pixel stage, on the example scene.

use image::{RgbImage, imageops};
use priqa::io::{Image, LossMask, heatmap};
use priqa::{Assessment, Engine, Frame, PixelFormat, Region};

use crate::support::*;

/// The centres of small floaters, and their radius.
const FLOATERS: [[u32; 2]; 3] = [[70, 50], [200, 200], [315, 175]];
const RADIUS: u32 = 11;

fn frame(image: &RgbImage) -> Frame<'_> {
    Frame::new(image, image.width() as usize, image.height() as usize, PixelFormat::Rgb).unwrap()
}

fn open(path: &str) -> RgbImage {
    image::open(path).unwrap().into_rgb8()
}

fn assess_against(query: &RgbImage, references: &[&RgbImage]) -> Assessment {
    let mut scorer = ENGINE.scorer();
    let references = scorer.prepare(references.iter().map(|photo| frame(photo))).unwrap();
    scorer.assess(frame(query), &references).unwrap()
}

fn assess(query: &RgbImage) -> Assessment {
    assess_against(query, &[&open(REFERENCE)])
}

fn mapped(image: &RgbImage, change: impl Fn(f32) -> f32) -> RgbImage {
    RgbImage::from_raw(image.width(), image.height(), image.iter().map(|&value| change(value.into()) as u8).collect())
        .unwrap()
}

fn with_floaters() -> RgbImage {
    let mut query = open(CLEAN);
    for (x, y, pixel) in query.enumerate_pixels_mut() {
        if FLOATERS.iter().any(|&[across, down]| x.abs_diff(across).pow(2) + y.abs_diff(down).pow(2) <= RADIUS.pow(2)) {
            *pixel = [170, 200, 180].into();
        }
    }
    query
}

#[test]
fn blur_haze_and_a_mirror_lower_the_fidelity() {
    let photo = open(CLEAN);
    let sound = assess(&photo).fidelity().unwrap();
    assert!(sound > 0.9 && assess(&open(REFERENCE)).fidelity() > Some(0.97), "{sound}");
    for (name, query) in [
        ("blurred", imageops::blur(&photo, 1.2)),
        ("hazy", mapped(&photo, |value| 0.6 * value + 90.0)),
        ("mirrored", imageops::flip_horizontal(&photo)),
    ] {
        let fidelity = assess(&query).fidelity().unwrap();
        assert!(fidelity < sound - 0.08, "{name}: {fidelity} against {sound}");
    }
}

#[test]
fn exposure_is_forgiven_as_far_as_the_references_differ() {
    let (query, photo) = (open(QUERY), open(REFERENCE));
    let darkened = |image, gain: f32| mapped(image, |value| gain * value + 0.5);
    let loss = |references: &[&RgbImage]| {
        let [own, darker] =
            [1.0, 0.75].map(|gain| assess_against(&darkened(&query, gain), references).fidelity().unwrap());
        own - darker
    };
    let [alike, unlike] = [loss(&[&photo, &photo]), loss(&[&photo, &darkened(&photo, 0.6)])];
    assert!(alike > 0.02 && unlike.abs() < alike / 3.0, "{alike} and {unlike}");
}

#[test]
fn a_mirror_image_scores_lower_than_its_photo() {
    let [photo, mirrored] = [open(CLEAN), imageops::flip_horizontal(&open(CLEAN))].map(|query| assess(&query).score());
    assert!(mirrored < photo - 0.1, "{mirrored} against {photo}");
}

#[test]
fn small_floaters_show_in_the_regions_the_heat_map_and_the_mask() {
    let query = with_floaters();
    let (assessment, image) = (assess(&query), Image::from_frame(frame(&query)));
    let (heat, mask) =
        (heatmap(&assessment, image.frame()), LossMask::best_share(&image, &assessment, 0.9).into_values());
    let is_grey = |pixel: &[u8; 3]| pixel[0] == pixel[1] && pixel[1] == pixel[2];
    for [x, y] in FLOATERS.map(|centre| centre.map(|along| along as usize)) {
        let holds =
            |region: &&Region| x.wrapping_sub(region.x) < region.width && y.wrapping_sub(region.y) < region.height;
        let smallest = assessment.regions().iter().filter(holds).map(|region| region.width * region.height).min();
        assert!(smallest.is_some_and(|area| area < 3000), "{x},{y}: {:?}", assessment.regions());
        let at = y * image.width() + x;
        assert!(!is_grey(&heat.as_chunks().0[at]) && mask[at] == 0, "{x},{y}");
    }
    let grey = heat.as_chunks().0.iter().filter(|pixel| is_grey(pixel)).count();
    assert!(grey > mask.len() * 3 / 4, "{grey} of {} pixels are uncoloured", mask.len());
}

#[test]
fn a_second_reference_speaks_where_the_first_shows_nothing() {
    let (query, photo) = (with_floaters(), open(REFERENCE));
    let [left, right] = [0, 130].map(|x| imageops::crop_imm(&photo, x, 0, 240, photo.height()).to_image());
    let assessment = assess_against(&query, &[&left, &right]);
    for [x, y] in FLOATERS.map(|centre| centre.map(|along| along as usize)) {
        assert!(assessment.roi(x - 3, y - 3, 6, 6).unwrap().fidelity < Some(0.7), "{x},{y}");
    }
    assert!(assessment.fidelity() > Some(0.85), "{:?}", assessment.fidelity());
}

#[test]
fn any_shape_gives_a_finite_map_whatever_the_threads() {
    let threaded = Engine::builder().threads(3).build(&MODEL).unwrap();
    for (query, reference) in
        [([1, 1], [40, 30]), ([3000, 2], [1, 1]), ([9, 1500], [1300, 900]), ([1100, 700], [11, 11])]
    {
        let [query, reference] = [query, reference].map(|[width, height]| noise(width, height));
        let mut scorer = threaded.scorer();
        let references = scorer.prepare([frame(&reference)]).unwrap();
        let assessment = scorer.assess(frame(&query), &references).unwrap();
        assert!(assessment.fidelity_map().unwrap().values().iter().all(|value| (0.0..=1.0).contains(value)));
        assert!(assessment.fidelity_map() == assess_against(&query, &[&reference]).fidelity_map());
    }
}

#[test]
fn fast_keeps_the_score_and_leaves_out_the_rest() {
    let sandbox = Sandbox::new();
    let job = ["score", QUERY, "-r", REFERENCE, "--format", "jsonl", "--npy", "-o", "out"];
    let whole = sandbox.run(&job).expect(0, &[]).rows().remove(0);
    let (shape, values) = read_npy(sandbox.path("out/fidelity_map/query.npy"));
    let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
    assert!(shape == "128, 128" && (mean - whole["fidelity"].as_f64().unwrap()).abs() < 1e-5, "{shape}");
    assert_eq!(image::image_dimensions(sandbox.path("out/fidelity_map/query.png")).unwrap(), open(QUERY).dimensions());

    sandbox.run(&[&job[..], &["--fast", "--resume"]].concat()).expect(3, &["--fast"]);
    let fast = sandbox.run(&[&job[..], &["--fast"]].concat()).expect(0, &[]).rows().remove(0);
    assert_eq!([&fast["score"], &fast["model"]], [&whole["score"], &whole["model"]]);
    assert!(fast.get("fidelity").unwrap().is_null() && !sandbox.path("out/fidelity_map/query.png").exists());
}
