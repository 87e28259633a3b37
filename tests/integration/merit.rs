//! One merit decides masks, gates, exports and boxes, and what cannot be judged passes none of them.

use image::RgbImage;
use image::imageops::{self, FilterType};
use priqa::io::Image;

use crate::support::*;

/// Uniform noise with a standard deviation of 20 grey levels.
fn noisy(mut image: RgbImage) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(1);
    image.iter_mut().for_each(|value| *value = value.saturating_add_signed(rng.i8(-35..=35)));
    image
}

fn scene() -> Sandbox {
    let (sandbox, clean) = (Sandbox::new(), rgb(CLEAN));
    sandbox.copy(REFERENCE, "photo.png");
    sandbox.copy(REFERENCE, "views/copy.png");
    sandbox.save("views/true.png", &clean);
    sandbox.save("views/blurred.png", &imageops::blur(&clean, 3.0));
    sandbox.save("views/noisy.png", &noisy(clean.clone()));
    sandbox.save("views/elsewhere.png", &another_scene(370, 250));
    sandbox.save("views/thumbnail.png", &imageops::resize(&clean, 111, 75, FilterType::Lanczos3));
    sandbox
}

fn kept(sandbox: &Sandbox, file: &str) -> f64 {
    let mask = image::open(sandbox.path(file)).unwrap().into_luma8();
    mask.iter().map(|&value| f64::from(value) / 255.0).sum::<f64>() / mask.len() as f64
}

#[test]
fn a_mask_keeps_what_is_good_however_much_that_is() {
    let sandbox = scene();
    for (folder, options) in [("default", "--masks"), ("level", "--keep-above 0.8"), ("soft", "--soft")] {
        sandbox.run_line(&format!("score views -r photo.png -o {folder} {options}")).expect(0, &[]);
        let shares =
            ["true", "blurred", "noisy", "elsewhere"].map(|name| kept(&sandbox, &format!("{folder}/masks/{name}.png")));
        // A third of the blurred view, its plain parts, truly has a good SSIM.
        assert!(shares[0] > 0.9 && shares[1] < 0.32 && shares[2] < 0.35 && shares[3] == 0.0, "{options}: {shares:?}");
    }
}

#[test]
fn a_soft_mask_holds_the_weights_of_the_manual() {
    let (sandbox, mut scorer) = (Sandbox::new(), ENGINE.scorer());
    sandbox.run(&["score", QUERY, "-r", REFERENCE, "-o", "out", "--soft"]).expect(0, &[]);
    let references = scorer.prepare([Image::open(REFERENCE).unwrap().frame()]).unwrap();
    let found = scorer.assess(Image::open(QUERY).unwrap().frame(), &references).unwrap();
    let (file, weights) = (image::open(sandbox.path("out/masks/query.png")).unwrap().into_luma8(), found.weights());
    assert!(file.iter().zip(weights.values()).all(|(&byte, weight)| (f32::from(byte) - 255.0 * weight).abs() < 0.51));

    let [quality, fidelity] = [found.map(), found.fidelity_map().unwrap()].map(|map| map.resized(370, 250));
    let merits = quality.values().iter().zip(fidelity.values()).map(|(quality, fidelity)| quality.min(*fidelity));
    let error =
        merits.zip(weights.values()).map(|(merit, weight)| (((merit - 0.6) / 0.2).clamp(0.0, 1.0) - weight).abs());
    assert!(error.sum::<f32>() < 0.002 * 370.0 * 250.0 && (0.5..0.98).contains(&weights.mean()));
}

#[test]
fn only_a_good_view_that_can_be_judged_passes_a_gate_or_is_exported() {
    let sandbox = scene();
    for name in ["true", "blurred", "noisy", "copy", "thumbnail", "elsewhere"] {
        let run = sandbox.run_line(&format!("score views/{name}.png -r photo.png --fail-below 0.85"));
        run.expect(i32::from(name != "true"), &[]);
    }
    sandbox.run_line("score views/copy.png -r photo.png --fail-below 0.85 --allow-copies").expect(0, &[]);
    sandbox
        .run_line("score views -r photo.png --export set --export-above 0.85")
        .expect(0, &["1 real and 1 generated"]);
    assert!(sandbox.path("set/images/true.png").is_file());
    sandbox.run_line("score views -r photo.png --export all").expect(0, &["1 real and 3 generated"]);
}

#[test]
fn boxes_are_ordered_and_printed_by_their_merit() {
    let (sandbox, mut image) = (Sandbox::new(), rgb(QUERY));
    imageops::replace(&mut image, &*imageops::crop_imm(&noisy(noisy(rgb(CLEAN))), 270, 10, 80, 60), 270, 10);
    sandbox.save("query.png", &image);
    let row = &sandbox.run(&["score", "query.png", "-r", REFERENCE, "--format", "jsonl"]).rows()[0];
    let regions = row["regions"].as_array().unwrap();
    let measures = |region: &serde_json::Value| ["score", "fidelity"].map(|name| region[name].as_f64().unwrap());
    let merits = Vec::from_iter(regions.iter().map(measures).map(|[score, fidelity]| score.min(fidelity)));
    assert!(merits.len() > 1 && merits.is_sorted() && merits[0] < measures(&regions[0])[0], "{row}");
    assert!(sandbox.run(&["score", "query.png", "-r", REFERENCE]).stdout.contains(&format!(": {:.3}]", merits[0])));
}
