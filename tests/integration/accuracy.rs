//! What the default model must get right, on the example scene.

use image::{RgbImage, imageops};
use priqa::{Assessment, Engine, Frame, PixelFormat, Precision};

use crate::support::{CLEAN, ENGINE, MODEL, QUERY, REFERENCE, noise};

/// The most by which the score of any pair may differ between int8 and f32.
const MAX_INT8_DIFFERENCE: f32 = 0.015;

fn open(path: &str) -> RgbImage {
    image::open(path).unwrap().into_rgb8()
}

fn frame(image: &RgbImage) -> Frame<'_> {
    Frame::new(image, image.width() as usize, image.height() as usize, PixelFormat::Rgb).unwrap()
}

/// Assesses queries against the example's reference.
fn assessor() -> impl FnMut(&RgbImage) -> Assessment {
    assessor_on(&ENGINE)
}

fn assessor_on(engine: &Engine) -> impl FnMut(&RgbImage) -> Assessment {
    let mut scorer = engine.scorer();
    let references = scorer.prepare([frame(&open(REFERENCE))]).unwrap();
    move |query| scorer.assess(frame(query), &references).unwrap()
}

/// The chance that a value of `low` is under one of `high`.
fn auroc(low: &[f32], high: &mut [f32]) -> f64 {
    high.sort_by(f32::total_cmp);
    let above: usize = low.iter().map(|&value| high.len() - high.partition_point(|&other| other <= value)).sum();
    above as f64 / (low.len() * high.len()) as f64
}

#[test]
fn a_query_equal_to_its_reference_is_perfect() {
    let assessment = assessor()(&open(REFERENCE));
    assert!(assessment.score() >= 0.99, "{}", assessment.score());
    assert!(assessment.partial().mean() >= 0.99 && assessment.overlap() >= 0.99);
}

#[test]
fn another_pose_is_not_damage() {
    let mut assess = assessor();
    let [clean, damaged] = [CLEAN, QUERY].map(|path| assess(&open(path)).score());
    assert!(clean >= 0.92 && damaged < clean, "{clean} and {damaged}");
}

#[test]
fn black_white_and_noise_score_low() {
    let mut assess = assessor();
    let flat = |value| RgbImage::from_pixel(370, 250, [value; 3].into());
    let scores = [flat(0), flat(255), noise(370, 250)].map(|query| assess(&query).score());
    assert!(scores.iter().all(|&score| score < 0.5), "{scores:?}");
}

#[test]
fn a_negative_scores_lower_than_its_photo() {
    let (mut assess, mut photo) = (assessor(), open(CLEAN));
    let positive = assess(&photo).score();
    imageops::invert(&mut photo);
    let negative = assess(&photo).score();
    assert!(negative < positive - 0.05, "{negative} and {positive}");
}

#[test]
fn parts_that_change_places_are_found() {
    let (mut assess, photo) = (assessor(), open(CLEAN));
    let (width, height) = photo.dimensions();
    for (corners, [across, down]) in
        [([[20, 20], [250, 150]], [90, 70]), ([[200, 10], [60, 130]], [120, 100]), ([[30, 110], [240, 100]], [70, 60])]
    {
        let mut query = photo.clone();
        for [[x, y], [to_x, to_y]] in [corners, [corners[1], corners[0]]] {
            imageops::replace(&mut query, &*imageops::crop_imm(&photo, x, y, across, down), to_x.into(), to_y.into());
        }
        let map = assess(&query).map().resized(width as usize, height as usize);
        let (mut moved, mut still) = (vec![], vec![]);
        for ((x, y, _), &value) in query.enumerate_pixels().zip(map.values()) {
            let within = |&[left, top]: &[u32; 2]| (left..left + across).contains(&x) && (top..top + down).contains(&y);
            if corners.iter().any(within) { moved.push(value) } else { still.push(value) }
        }
        let found = auroc(&moved, &mut still);
        assert!(found >= 0.93, "AUROC {found} for {corners:?}");
    }
}

#[test]
fn int8_scores_as_f32_does_on_a_range_of_damage() {
    let photo = open(CLEAN);
    let exposed = |gain: f32| {
        let values = photo.iter().map(|&value| (f32::from(value) * gain) as u8).collect();
        RgbImage::from_raw(photo.width(), photo.height(), values).unwrap()
    };
    let patched = |patch: RgbImage| {
        let mut query = photo.clone();
        imageops::replace(&mut query, &patch, 120, 70);
        query
    };
    let queries = [
        ("clean", photo.clone()),
        ("smeared", open(QUERY)),
        ("wide crop", imageops::crop_imm(&photo, 40, 20, 300, 210).to_image()),
        ("tight crop", imageops::crop_imm(&photo, 180, 90, 150, 120).to_image()),
        ("mirrored", imageops::flip_horizontal(&photo)),
        ("soft", imageops::fast_blur(&photo, 1.5)),
        ("blurred", imageops::fast_blur(&photo, 5.0)),
        ("noise patch", patched(noise(110, 90))),
        ("flat patch", patched(RgbImage::from_pixel(160, 120, [128; 3].into()))),
        ("dark", exposed(0.3)),
        ("bright", exposed(2.5)),
    ];
    let exact = Engine::builder().threads(1).precision(Precision::F32).build(&MODEL).unwrap();
    let (mut with_f32, mut with_int8) = (assessor_on(&exact), assessor());
    let differences = queries.map(|(name, query)| (name, (with_int8(&query).score() - with_f32(&query).score()).abs()));
    println!("{differences:.4?}");
    assert!(differences.iter().all(|&(_, difference)| difference <= MAX_INT8_DIFFERENCE));
    assert!(differences.iter().any(|&(_, difference)| difference > 0.0), "both engines have one precision");
}
