//! The output fields and the flags that users' programs rely on.

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn assert_has_fields(object: &Value, names: &str) {
    names.split_whitespace().for_each(|name| assert!(object.get(name).is_some(), "no {name} in {object}"));
}

#[test]
fn output_fields_keep_their_names() {
    let sandbox = Sandbox::new();
    let score = |format| sandbox.run(&["score", QUERY, "-r", REFERENCE, "--roi", "0,0,9,9", "--format", format]);
    let columns = "query reference status score overlap model precision error sharpness color_shift regions rois \
                   warning near_copy viewpoint rank best output mask fidelity uncertainty tie pose_error \
                   wrong_pose psnr ssim frame";
    assert!(score("csv").stdout.starts_with(&columns.replace(' ', ",")));
    let row = &score("jsonl").rows()[0];
    assert_has_fields(row, &format!("{columns} index inputs files"));
    assert_has_fields(&row["rois"][0], "x y width height score");

    sandbox.write("frame.y4m", b"YUV4MPEG2 W2 H2 Cmono\nFRAME\nabcd");
    assert_has_fields(
        &sandbox.run(&["stream", "frame.y4m", "-r", REFERENCE, "--name", "door"]).rows()[0],
        "camera frame time alarm status score overlap shift sharpness color_shift light focus changed regions rois scored",
    );

    let lines = sandbox.run_line("profile --format jsonl --runs 1 --nodes").rows();
    for (kind, fields) in [
        ("stage", "stage ms"),
        ("operator", "stage operator kernel node nodes ms"),
        ("total", "model precision threads runs backbone_ms query_ms detail_ms"),
    ] {
        assert_has_fields(lines.iter().find(|line| line["kind"] == kind).unwrap(), fields);
    }
}

#[test]
fn flags_and_their_values_keep_their_names() {
    let sandbox = Sandbox::new();
    let engine = "--model --offline --precision f32 int8 --threads --checkpoint --size";
    let delivery = "--format text jsonl csv --fail-below --report --export -q --quiet --cameras --export-above \
                    --undistort --allow-copies";
    let score = "-r --reference --pairs -o --output-dir --npy --viewpoints auto folders none --resume --shard --depth \
                 --depth-scale --partial-map --partial-mask --minmax --fast --roi --ignore --keep --keep-above \
                 --masks nerfstudio colmap 3dgrut alpha plain gsplat 3dgs brush lichtfeld opensplat --soft --valid \
                 --background black white";
    let stream = "-r --reference --save-reference --save-after --latest --changes-only --name --ignore --roi \
                  --alarm-after --max-shift --min-score --on-alarm --on-clear --frame-size --stride --rows --fps \
                  --pixel-format i420 nv12 yuyv rgb24 bgr24 bgrx gray --range full limited --matrix bt601 bt709";
    for (command, words) in [
        ("score", &[score, delivery, engine][..]),
        ("merge", &[delivery, "--threads"]),
        ("stream", &[stream, engine]),
        ("profile", &["--format text jsonl --runs --nodes", engine]),
        ("run", &["-i --input -o --output-dir --profile --runs --threads"]),
        ("model fetch", &["--offline"]),
        ("model pack", &["-o --output --precision --model --offline"]),
        ("model info", &["--model --offline"]),
        ("completions", &["bash elvish fish powershell zsh"]),
    ] {
        let help = sandbox.run_line(&format!("{command} --help")).expect(0, &[]).stdout;
        let options = help.split("Example").next().unwrap();
        let shown: Vec<_> = options.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        for word in words.iter().flat_map(|words| words.split_whitespace()) {
            assert!(shown.contains(&word), "{command} has lost {word}");
        }
    }
}
