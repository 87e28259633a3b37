//! `priqa model`, and where the other commands find their model.

use crate::support::*;

const BLOB: &str =
    "cache/models--facebook--dinov2-small/blobs/ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";

fn score(sandbox: &Sandbox, options: &[&str]) -> Run {
    Run::of(
        sandbox
            .command(&["score", QUERY, "-r", REFERENCE, "--format", "jsonl"])
            .args(options)
            .env_remove("PRIQA_MODEL"),
    )
}

#[test]
fn a_folder_a_cache_and_a_packed_file_give_the_same_row() {
    let sandbox = Sandbox::new();
    let snapshot = "cache/models--facebook--dinov2-small/snapshots/ed25f3a31f01632728cabb09d1542f84ab7b0056";
    sandbox.copy(MODEL.path().unwrap(), &format!("{snapshot}/model.safetensors"));
    sandbox.run(&["model", "pack", "--model", snapshot, "--precision", "f32", "-o", "f32.priqa"]).expect(0, &[]);
    let info = sandbox.run(&["model", "info", "f32.priqa"]).expect(0, &[]).stdout;
    assert!(info.contains("packed, version 3") && info.contains("precision  f32"), "{info}");

    let packed = score(&sandbox, &["--model", "f32.priqa"]).expect(0, &[]).rows();
    assert_eq!(packed[0]["precision"], "f32");
    assert_eq!(score(&sandbox, &["--offline", "--precision", "f32"]).rows(), packed);
    assert_eq!(
        score(&sandbox, &["--model", snapshot]).rows(),
        score(&sandbox, &["--model", PACKED.to_str().unwrap()]).rows()
    );
    score(&sandbox, &["--model", "f32.priqa", "--precision", "int8"])
        .expect(3, &["f32.priqa", "pack --precision int8"]);
}

#[test]
fn unusable_models_say_what_to_do() {
    let sandbox = Sandbox::new();
    let packed = std::fs::read(&*PACKED).unwrap();
    let changed = |at: usize| [&packed[..at], &[!packed[at]], &packed[at + 1..]].concat();
    for (bytes, cause) in [
        (changed(packed.len() / 2), "checksum"),
        (changed(8), "version 252"),
        (packed[..packed.len() / 2].to_vec(), "cut short"),
        (std::fs::read(QUERY).unwrap(), "neither"),
        (b"\x02\0\0\0\0\0\0\0{}".to_vec(), "facebook/dinov2-small"),
        (vec![], "neither"),
    ] {
        sandbox.write("bad.priqa", bytes);
        score(&sandbox, &["--model", "bad.priqa"]).expect(3, &["bad.priqa", cause, "priqa model pack"]);
    }
    score(&sandbox, &["--offline"]).expect(3, &["priqa model fetch"]);
    score(&sandbox, &[]).expect(3, &["priqa model fetch"]);
    Run::of(sandbox.command(&["model", "info"]).env("PRIQA_MODEL", "")).expect(3, &["not in the cache"]);

    let mut weights = std::fs::read(MODEL.path().unwrap()).unwrap();
    weights[50_000_000] ^= 1;
    sandbox.write(BLOB, weights);
    score(&sandbox, &["--offline"]).expect(3, &["SHA-256", "priqa model fetch"]);
}

#[test]
fn packing_replaces_only_a_packed_model() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "photo.png");
    sandbox.run_line("model pack -o photo.png").expect(2, &["photo.png", "not a packed model"]);
    assert!(std::fs::read(sandbox.path("photo.png")).unwrap() == std::fs::read(QUERY).unwrap());
    sandbox.copy(format!("{}/model.priqa", crate::releases::STORED), "old.priqa");
    assert!(sandbox.run_line("model pack -o old.priqa").expect(0, &[]).stdout.contains("packed, version 3"));
}

#[test]
fn the_publishers_weights_are_quantised_once_and_again_if_that_copy_is_damaged() {
    let (sandbox, copy) = (Sandbox::new(), "assets/priqa/dinov2-small-int8-1.priqa");
    let rows = || {
        let mut command = sandbox.command(&["score", QUERY, "-r", REFERENCE, "--fast", "--format", "jsonl"]);
        command.env("PRIQA_MODEL", MODEL.path().unwrap()).env("HF_ASSETS_CACHE", sandbox.path("assets"));
        (Run::of(&mut command).expect(0, &[]).rows(), sandbox.path(copy).metadata().unwrap().modified().unwrap())
    };
    let (first, made) = rows();
    assert_eq!(rows(), (first.clone(), made));
    // The packed file comes from the usual cache, so this fails if the rounding has changed and the copy's name has not.
    assert!(std::fs::read(sandbox.path(copy)).unwrap() == std::fs::read(&*PACKED).unwrap());
    sandbox.write(copy, "PRIQAMDL cut short");
    assert!(rows().0 == first && sandbox.path(copy).metadata().unwrap().len() > 1 << 20);
}
