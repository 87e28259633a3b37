//! priqa replaces and removes only the files that it wrote.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;

use priqa::ErrorKind;
use priqa::batch::{Event, Job, MaskPreset, Plan, Runner};
use serde_json::json;

use crate::support::*;

const JOB: &str = "score views -r photos --fast --cameras cameras.json --masks nerfstudio --format jsonl";
/// What release 0.1.0 wrote for `OLD_JOB`, from the images of `tests/data/version1`.
const OLD_RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/release-0.1");
const OLD_JOB: &str = "score views -r photo.png --cameras cameras.json --masks nerfstudio --viewpoints none --fast";

/// The real view `photo`, and the renders `a` and `b`.
fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    for (source, name) in [(REFERENCE, "photos/photo.png"), (QUERY, "views/a.png"), (CLEAN, "views/b.png")] {
        sandbox.copy(source, name);
    }
    let frames = [("photo", 0.2), ("a", -0.1), ("b", -0.1)].map(|(name, x)| {
        json!({ "file_path": name, "transform_matrix": [[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]] })
    });
    sandbox.write("cameras.json", json!({ "w": 370, "h": 250, "fl_x": 450, "frames": frames }).to_string());
    sandbox
}

fn score(sandbox: &Sandbox, options: &str) -> Run {
    sandbox.run_line(&format!("{JOB} {options}"))
}

fn read(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    fs::read(sandbox.path(name)).unwrap()
}

/// Appends to a file, and returns what it held. An image still decodes.
fn edit(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    let before = read(sandbox, name);
    sandbox.write(name, [&before[..], b"\nedited"].concat());
    before
}

/// `command` must name `file`, print no row, and leave every file as it is.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, command: &str, file: &str) {
    let before = sandbox.contents("");
    assert_eq!(sandbox.run_line(command).expect(2, &[file, "in the way"]).stdout, "");
    assert_eq!(sandbox.contents(""), before, "{file}");
}

#[test]
fn a_file_in_the_way_is_refused_before_any_work() {
    let (sandbox, command) = (scene(), format!("{JOB} --npy -o out --export set --report page.html"));
    let in_output = "quality_map/b.png quality_map/b.npy fidelity_map/b.png heatmap/b.png masks/b.png masks/photo.png \
                     results.jsonl priqa-run.json transforms.json priqa-points.ply";
    let in_export = "images/b.png images/photo.png masks/b.png transforms.json priqa-points.ply sparse/0/images.bin";
    let files = [("out/", in_output), ("set/", in_export), ("", "page.html")]
        .map(|(folder, names)| Vec::from_iter(names.split_whitespace().map(|name| format!("{folder}{name}"))))
        .concat();
    for file in files.iter().map(String::as_str).chain(["out/partial_map", "set/sparse"]) {
        for folder in ["out", "set"] {
            fs::remove_dir_all(sandbox.path(folder)).ok();
        }
        sandbox.write(file, "mine");
        assert_refused(&sandbox, &command, file);
        assert_refused(&sandbox, &format!("{command} --resume"), file);
        fs::remove_file(sandbox.path(file)).unwrap();
    }

    sandbox.run_line(&command).expect(0, &[]);
    let written = sandbox.contents("");
    let is_rewritten = |file: &&String| !["out/fidelity_map/b.png", "out/masks/photo.png"].contains(&file.as_str());
    for file in files.iter().filter(is_rewritten) {
        let before = edit(&sandbox, file);
        assert_refused(&sandbox, &command, file);
        sandbox.write(file, before);
    }
    sandbox.run_line(&command).expect(0, &[]);
    assert_eq!(sandbox.contents(""), written);
}

#[test]
fn a_mask_in_a_folder_that_priqa_has_used_is_not_replaced() {
    for (preset, file) in [("colmap", "masks/b.png.png"), ("3dgrut", "images/b.png"), ("3dgs", "images/b.png")] {
        let (sandbox, options) = (scene(), format!("-r photos --fast --masks {preset} -o out"));
        sandbox.run_line(&format!("score views/a.png {options}")).expect(0, &[]);
        sandbox.copy(CLEAN, &format!("out/{file}"));
        for flag in ["", "--resume"] {
            assert_refused(&sandbox, &format!("score views {options} {flag}"), file);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_never_priqas_but_a_linked_folder_takes_its_files() {
    let sandbox = scene();
    fs::create_dir_all(sandbox.path("drive")).unwrap();
    fs::create_dir_all(sandbox.path("out")).unwrap();
    std::os::unix::fs::symlink("../drive", sandbox.path("out/masks")).unwrap();
    score(&sandbox, "-o out").expect(0, &[]);
    fs::rename(sandbox.path("drive/a.png"), sandbox.path("a.png")).unwrap();
    for target in ["../a.png", "nowhere"] {
        std::os::unix::fs::symlink(target, sandbox.path("drive/a.png")).unwrap();
        assert_refused(&sandbox, &format!("{JOB} -o out"), "out/masks/a.png");
        fs::remove_file(sandbox.path("drive/a.png")).unwrap();
    }
}

#[test]
fn a_file_that_comes_during_a_run_ends_it_and_stays() {
    for file in ["out/heatmap/b.png", "out/masks/photo.png", "out/results.jsonl", "set/images/b.png", "page.html"] {
        let (sandbox, mut job) = (scene(), Job::default());
        (job.queries, job.settings.references) = (vec![sandbox.path("views")], vec![sandbox.path("photos")]);
        (job.settings.cameras, job.settings.masks) = (Some(sandbox.path("cameras.json")), Some(MaskPreset::Nerfstudio));
        job.output_dir = Some(sandbox.path("out"));
        (job.products.export, job.products.report) = (Some(sandbox.path("set")), Some(sandbox.path("page.html")));
        let mut is_written = false;
        let ending = Runner::new().threads(1).run(&Plan::new(job).unwrap(), &ENGINE, |event| {
            // The rows' file is there once scoring has begun, and the others must come before it does.
            let is_due = matches!(event, Event::Row(_)) || !file.ends_with("jsonl");
            if is_due && !std::mem::replace(&mut is_written, true) {
                sandbox.write(file, "mine");
            }
            ControlFlow::Continue(())
        });
        let error = ending.unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::Usage, Some(&*sandbox.path(file))));
        assert_eq!(read(&sandbox, file), b"mine");
    }
}

#[test]
fn a_touched_up_mask_stays_until_its_row_must_be_scored_again() {
    let (sandbox, options) = (scene(), "-o out --export set --resume");
    score(&sandbox, options).expect(0, &[]);
    for mask in ["out/masks/a.png", "out/masks/photo.png", "set/masks/b.png"] {
        edit(&sandbox, mask);
    }
    let before = sandbox.contents("");
    score(&sandbox, options).expect(0, &["2 of them finished earlier"]);
    assert_eq!(sandbox.contents(""), before);
    sandbox.copy(CLEAN, "views/a.png");
    assert_refused(&sandbox, &format!("{JOB} {options}"), "out/masks/a.png");
}

#[test]
fn only_priqas_own_fidelity_map_is_removed_and_only_its_own_rows_are_added_to() {
    let sandbox = scene();
    sandbox.run_line("score views -r photos -o out --npy").expect(0, &[]);
    edit(&sandbox, "out/fidelity_map/a.npy");
    sandbox.write("out/previous.jsonl", "mine\n");
    sandbox.write("out/priqa-run.backup.json", "mine");
    assert_refused(&sandbox, "score views -r photos -o out --fast", "out/previous.jsonl");
    fs::remove_file(sandbox.path("out/previous.jsonl")).unwrap();
    sandbox.run_line("score views -r photos -o out --fast").expect(0, &[]);
    assert_eq!(Vec::from_iter(sandbox.contents("out/fidelity_map").into_keys()), [PathBuf::from("a.npy")]);
}

#[test]
fn a_folder_is_still_priqas_once_it_is_moved_or_copied() {
    let sandbox = scene();
    score(&sandbox, "-o first/out --export first/set --report first/page.html").expect(0, &[]);
    let before = sandbox.contents("first");
    for file in before.keys() {
        let copy = sandbox.path("second").join(file);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::hard_link(sandbox.path("first").join(file), copy).unwrap();
    }
    sandbox.copy(CLEAN, "views/a.png");
    score(&sandbox, "-o second/out --export second/set --report second/page.html --resume").expect(0, &["1 of them"]);
    assert_eq!(sandbox.contents("first"), before);
}

#[test]
fn what_is_added_to_an_export_stays_and_what_priqa_no_longer_has_goes() {
    let sandbox = scene();
    score(&sandbox, "--export set").expect(0, &[]);
    let added = ["images/extra.png", "masks/extra.png", "notes.txt", "sparse/0/notes.txt", "output/splat.ply"];
    added.iter().for_each(|name| sandbox.write(&format!("set/{name}"), name));
    edit(&sandbox, "set/masks/a.png");
    fs::remove_file(sandbox.path("views/a.png")).unwrap();
    score(&sandbox, "--export set").expect(0, &[]);
    added.iter().for_each(|name| assert_eq!(read(&sandbox, &format!("set/{name}")), name.as_bytes()));
    assert!(read(&sandbox, "set/masks/a.png").ends_with(b"edited") && !sandbox.path("set/images/a.png").exists());
}

#[test]
fn a_trainers_cache_is_refused_only_when_it_would_be_stale() {
    let sandbox = scene();
    score(&sandbox, "--export set").expect(0, &[]);
    let caches = ["set/images_2/a.jpg", "set/images_2/b.png", "set/images_4_png/b.png", "set/sparse/0/points3D.ply"];
    caches.iter().for_each(|name| sandbox.write(name, name));
    score(&sandbox, "--export set").expect(0, &[]);
    assert_eq!(sandbox.contents("set/images_2").len(), 3);
    let before = sandbox.contents("set");

    sandbox.copy(CLEAN, "views/a.png");
    assert!(!score(&sandbox, "--export set").expect(2, &[caches[0], "out of date"]).stderr.contains("b.png"));
    assert_eq!(sandbox.contents("set"), before);
    for cache in [caches[0], caches[3]] {
        fs::remove_file(sandbox.path(cache)).unwrap();
    }
    score(&sandbox, "--export set").expect(0, &[]);
    caches[1..3].iter().for_each(|name| assert_eq!(read(&sandbox, name), name.as_bytes()));
    assert_eq!(image::image_dimensions(sandbox.path("set/images_2/a.png")).unwrap(), (185, 125));
}

#[test]
fn a_scenes_own_masks_are_told_from_priqas_among_them() {
    let sandbox = scene();
    score(&sandbox, "--export set").expect(0, &[]);
    fs::create_dir(sandbox.path("scene")).unwrap();
    fs::rename(sandbox.path("set/sparse"), sandbox.path("scene/sparse")).unwrap();
    let masks_read = |options: &str| {
        let command = format!("score views -r photos --fast --cameras scene/sparse/0 --format jsonl {options}");
        let rows = sandbox.run_line(&command).expect(0, &[]).rows();
        Vec::from_iter(rows.iter().map(|row| row["files"].as_array().unwrap().len() - 1))
    };
    let in_scene = "-o scene --masks plain --resume";
    assert_eq!([masks_read(in_scene), masks_read(in_scene), masks_read("")], [[0, 0]; 3]);
    let own = image::RgbImage::from_fn(370, 250, |x, _| [255 * u8::from(x > 100); 3].into());
    sandbox.save("scene/masks/b.png.png", &own);
    assert_eq!([masks_read(""), masks_read(in_scene)], [[0, 1]; 2]);
    sandbox.save("scene/masks/a.png", &own);
    assert_eq!([masks_read(""), masks_read(in_scene)], [[1, 1], [0, 1]]);
}

#[test]
fn two_data_sets_share_their_points_and_one_command() {
    let sandbox = scene();
    let stderr = score(&sandbox, "-o out --export set").expect(0, &["--data set"]).stderr;
    assert_eq!(["triangulated", "train on it"].map(|phrase| stderr.matches(phrase).count()), [1, 1], "{stderr}");
    assert_eq!(read(&sandbox, "out/priqa-points.ply"), read(&sandbox, "set/priqa-points.ply"));
}

fn old_release() -> Sandbox {
    let sandbox = crate::releases::sandbox();
    fs::remove_dir_all(sandbox.path("out")).unwrap();
    for file in walkdir::WalkDir::new(OLD_RELEASE).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        sandbox.copy(file.path(), file.path().strip_prefix(OLD_RELEASE).unwrap().to_str().unwrap());
    }
    sandbox
}

#[track_caller]
fn assert_nothing_lost(sandbox: &Sandbox, before: &BTreeMap<PathBuf, u32>) {
    let now = sandbox.contents("");
    for (file, checksum) in before {
        assert!(now.values().any(|own| own == checksum), "{file:?} is lost");
    }
}

#[test]
fn what_the_last_release_wrote_is_scored_again_and_loses_nothing() {
    let sandbox = old_release();
    for file in ["out/masks/a_1.png", "set/masks/a_2.png", "page.html"] {
        edit(&sandbox, file);
    }
    sandbox.copy(CLEAN, "set/images/extra.png");
    fs::remove_file(sandbox.path("views/a/2.png")).unwrap();
    let (before, rows) = (sandbox.contents(""), read(&sandbox, "out/results.jsonl"));
    let command = format!("{OLD_JOB} -o out --export set --report page.html --resume");
    let phrases = ["priqa 0.1.0", "out/previous.jsonl", "out/set-aside", "set/set-aside", "page.1.html"];
    sandbox.run_line(&command).expect(0, &phrases);
    assert_nothing_lost(&sandbox, &before);
    assert_eq!(read(&sandbox, "out/previous.jsonl"), rows);
    assert!(read(&sandbox, "out/set-aside/masks/a_1.1.png").ends_with(b"edited"));
    assert!(sandbox.path("set/images/extra.png").exists() && !sandbox.path("set/images/a_2.png").exists());

    let migrated = sandbox.contents("");
    assert!(!sandbox.run_line(&command).expect(0, &[]).stderr.contains("earlier priqa"));
    assert_eq!(sandbox.contents(""), migrated);
    // The files of a query that was away are still known to be the old release's.
    sandbox.copy(format!("{}/views/a/2.png", crate::releases::STORED), "views/a/2.png");
    sandbox.run_line(&command).expect(0, &["out/set-aside"]);
    assert!(sandbox.path("out/set-aside/masks/a_2.1.png").exists());
    edit(&sandbox, "set/images/photo.png");
    assert_refused(&sandbox, &command, "set/images/photo.png");
}

#[test]
fn the_last_releases_shards_are_merged_but_never_with_new_ones() {
    let sandbox = old_release();
    let before = sandbox.contents("");
    sandbox.run_line("merge out").expect(0, &["2 images"]);
    sandbox.run_line("merge parts --export set --report page.html").expect(0, &["2 images from 2 shards"]);
    let shard = |index| sandbox.run_line(&format!("{OLD_JOB} -o parts --resume --shard {index}/2"));
    shard(1).expect(0, &["previous.1-of-2.jsonl"]);
    sandbox.run_line("merge parts").expect(3, &["0.1.0", "one version"]);
    shard(0).expect(0, &["previous.0-of-2.jsonl"]);
    sandbox.run_line("merge parts --export set --report page.html").expect(0, &[]);
    assert_nothing_lost(&sandbox, &before);
}

#[test]
fn an_old_folder_gives_no_right_to_files_that_its_run_cannot_have_written() {
    let sandbox = old_release();
    sandbox.write("out/transforms.json", "mine");
    assert_refused(&sandbox, &format!("{OLD_JOB} -o out --resume"), "out/transforms.json");
}
