//! What a reference's mask or alpha hides is unknown.

use image::{DynamicImage, RgbImage, RgbaImage, imageops};
use serde_json::Value;

use crate::support::*;

fn is_hidden(x: u32, y: u32) -> bool {
    (56..154).contains(&x) && (46..194).contains(&y)
}

fn with_passer_by(file: &str, x: i64) -> RgbImage {
    let mut image = rgb(file);
    imageops::replace(&mut image, &another_scene(90, 140), x, 50);
    image
}

fn merits(rows: &[Value]) -> Vec<f64> {
    rows.iter().map(|row| row["score"].as_f64().unwrap().min(row["fidelity"].as_f64().unwrap())).collect()
}

#[test]
fn a_masked_passer_by_neither_confirms_a_render_nor_condemns_the_truth() {
    let (sandbox, photo) = (Sandbox::new(), with_passer_by(REFERENCE, 60));
    sandbox.save("views/a_passer_by.png", &with_passer_by(CLEAN, 75));
    sandbox.copy(CLEAN, "views/b_true.png");
    sandbox.save("photos/p.png", &photo);
    let job = "score views -r photos -o out --resume --format jsonl";
    let unmasked = merits(&sandbox.run_line(job).expect(0, &[]).rows());
    assert!(unmasked[0] > unmasked[1], "{unmasked:?}");

    sandbox
        .save("photos/p_mask.png", &RgbImage::from_fn(370, 250, |x, y| [255 * u8::from(!is_hidden(x, y)); 3].into()));
    let masked = merits(&sandbox.run_line(job).expect(0, &[]).rows());
    assert!(masked[1] > 0.9 && masked[1] > masked[0] + 0.03, "{masked:?}");

    let mut with_alpha: RgbaImage = DynamicImage::from(photo).into_rgba8();
    with_alpha.enumerate_pixels_mut().for_each(|(x, y, pixel)| pixel[3] = 255 * u8::from(!is_hidden(x, y)));
    with_alpha.save(sandbox.path("alpha.png")).unwrap();
    sandbox.write("pairs.csv", "query,reference\nviews/a_passer_by.png,photos/p.png\nviews/b_true.png,photos/p.png");
    for job in ["score views -r alpha.png", "score --pairs pairs.csv"] {
        assert_eq!(merits(&sandbox.run_line(&format!("{job} --format jsonl")).expect(0, &[]).rows()), masked, "{job}");
    }

    // In a capture that is judged against itself, the mask is no frame, and hides the passer-by from its own photo's score.
    sandbox.copy(CLEAN, "photos/q.png");
    let capture =
        merits(&sandbox.run_line("score photos -r photos --leave-one-out --format jsonl").expect(0, &[]).rows());
    assert!(capture.len() == 2 && capture.iter().all(|&merit| merit > 0.85), "{capture:?}");
}
