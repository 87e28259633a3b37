//! What a release promises: its stored files, its output fields and its flags. Add to these; never change them.
//! `tests/data/version1` holds files of the formats' first versions, and is never written again.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use safetensors::{Dtype, SafeTensors, View};
use serde_json::Value;

use crate::support::*;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version1");
const JOB: &str = "score views -r photo.png --model whole.priqa --masks plain --roi 2,2,20,10 --format jsonl";

struct Tensor(Dtype, Vec<usize>, Vec<u8>);

impl View for Tensor {
    fn dtype(&self) -> Dtype {
        self.0
    }
    fn shape(&self) -> &[usize] {
        &self.1
    }
    fn data(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(&self.2)
    }
    fn data_len(&self) -> usize {
        self.2.len()
    }
}

/// The tensors of a packed int8 backbone, with made-up values.
fn made_up_backbone() -> Vec<(String, Tensor)> {
    let (mut tensors, mut state) = (vec![], 1u64);
    let mut add = |name: String, shape: &[usize], centre_and_step: Option<(f32, f32)>| {
        let steps = (0..shape.iter().product()).map(|_: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 56) as i8 / 8
        });
        let (dtype, bytes) = match centre_and_step {
            Some((centre, step)) => {
                (Dtype::F32, steps.flat_map(|steps| (centre + step * f32::from(steps)).to_le_bytes()).collect())
            }
            None => (Dtype::I8, steps.map(i8::cast_unsigned).collect()),
        };
        tensors.push((name, Tensor(dtype, shape.into(), bytes)));
    };
    let (small, near_one) = (Some((0.0, 0.004)), Some((1.0, 0.01)));
    add("positions".into(), &[257, 384], small);
    add("patches.weight".into(), &[384, 588], small);
    let mut norms = vec!["norm".to_string()];
    for block in 0..12 {
        norms.extend([1, 2].map(|norm| format!("blocks.{block}.norm{norm}")));
        for (layer, shape) in
            [("qkv", [1152, 384]), ("attended", [384, 384]), ("fc1", [1536, 384]), ("fc2", [384, 1536])]
        {
            add(format!("blocks.{block}.{layer}.weight"), &shape, None);
            add(format!("blocks.{block}.{layer}.scale"), &shape[..1], Some((0.003, 0.0001)));
            add(format!("blocks.{block}.{layer}.bias"), &shape[..1], small);
        }
    }
    for norm in norms {
        add(format!("{norm}.weight"), &[384], near_one);
        add(format!("{norm}.bias"), &[384], small);
    }
    tensors
}

/// The stored files, and `whole.priqa`: the stored model, whose map is `best_match`, with a backbone added.
fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in walkdir::WalkDir::new(STORED).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        sandbox.copy(file.path(), file.path().strip_prefix(STORED).unwrap().to_str().unwrap());
    }
    let small = fs::read(sandbox.path("model.priqa")).unwrap();
    let graph = SafeTensors::deserialize(&small[12..small.len() - 4]).unwrap().tensor("completion.onnx").unwrap();
    let mut tensors = made_up_backbone();
    tensors.push(("completion.onnx".into(), Tensor(Dtype::U8, graph.shape().into(), graph.data().into())));
    let whole = [&small[..12], &safetensors::serialize(tensors, None).unwrap()].concat();
    sandbox.write("whole.priqa", [&whole[..], &crc32fast::hash(&whole).to_le_bytes()].concat());
    sandbox
}

fn run(sandbox: &Sandbox, command: &str) -> Run {
    sandbox.run(&command.split(' ').collect::<Vec<_>>())
}

fn stored_rows() -> Vec<Value> {
    let text = fs::read_to_string(Path::new(STORED).join("out/results.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_has_fields(object: &Value, names: &str) {
    names.split_whitespace().for_each(|name| assert!(object.get(name).is_some(), "no {name} in {object}"));
}

#[test]
fn a_version_1_model_scores_as_it_did() {
    let sandbox = stored();
    assert!(run(&sandbox, "model info model.priqa").expect(0, &[]).stdout.contains("packed, version 1"));
    let (rows, expected) = (run(&sandbox, &format!("{JOB} -o new")).expect(0, &[]).rows(), stored_rows());
    assert_eq!(rows.len(), expected.len());
    for (row, expected) in rows.iter().zip(expected) {
        assert_eq!([&row["model"], &row["precision"]], [&expected["model"], &expected["precision"]]);
        for score in ["/score", "/rois/0/score"] {
            let [now, then] = [row, &expected].map(|row| row.pointer(score).unwrap().as_f64().unwrap());
            assert!((now - then).abs() < 1e-3, "{now} against {then}");
        }
    }
}

#[test]
fn version_1_results_are_resumed_and_merged() {
    let sandbox = stored();
    let merged = run(&sandbox, "merge out --format jsonl --report report.html --export set").expect(0, &[]);
    assert!(!merged.stderr.contains("lacks") && sandbox.path("set/masks/a_1.png").is_file(), "{merged:?}");
    let sandbox = stored();
    let resumed = run(&sandbox, &format!("{JOB} -o out --resume")).expect(0, &["2 of them finished earlier"]);
    for rows in [merged.rows(), resumed.rows()] {
        assert_eq!(rows.len(), 2);
        for (row, expected) in rows.iter().zip(stored_rows()) {
            expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(row.get(name), Some(value)));
        }
    }

    let record = fs::read_to_string(sandbox.path("out/priqa-run.json")).unwrap();
    sandbox.write("out/priqa-run.json", record.replace("\"version\": 1", "\"version\": 1000"));
    for command in ["merge out", &format!("{JOB} -o out --resume")] {
        run(&sandbox, command).expect(3, &["priqa-run.json", "version 1000", "a newer priqa"]);
    }
}

#[test]
fn output_fields_keep_their_names() {
    let sandbox = Sandbox::new();
    let score = |format| sandbox.run(&["score", QUERY, "-r", REFERENCE, "--roi", "0,0,9,9", "--format", format]);
    let columns = "query reference status score overlap model precision error sharpness color_shift regions rois \
                   warning near_copy viewpoint rank best output mask";
    assert!(score("csv").stdout.starts_with(&columns.replace(' ', ",")));
    let row = &score("jsonl").rows()[0];
    assert_has_fields(row, &format!("{columns} index inputs"));
    assert_has_fields(&row["rois"][0], "x y width height score");

    sandbox.write("frame.y4m", b"YUV4MPEG2 W2 H2 Cmono\nFRAME\nabcd");
    assert_has_fields(
        &sandbox.run(&["stream", "frame.y4m", "-r", REFERENCE, "--name", "door"]).rows()[0],
        "camera frame time alarm status score overlap shift sharpness color_shift light focus changed regions rois",
    );

    let lines = run(&sandbox, "profile --format jsonl --runs 1 --nodes").rows();
    for (kind, fields) in [
        ("stage", "stage ms"),
        ("operator", "stage operator kernel node nodes ms"),
        ("total", "model precision threads runs backbone_ms query_ms"),
    ] {
        assert_has_fields(lines.iter().find(|line| line["kind"] == kind).unwrap(), fields);
    }
}

#[test]
fn flags_and_their_values_keep_their_names() {
    let sandbox = Sandbox::new();
    let engine = "--model --offline --precision f32 int8 --threads --checkpoint --size";
    let delivery = "--format text jsonl csv --fail-below --report --export -q --quiet --cameras";
    let score = "-r --reference --pairs -o --output-dir --npy --viewpoints auto folders none --resume --shard --depth \
                 --depth-scale --partial-map --partial-mask --minmax --roi --ignore --keep --keep-above \
                 --masks nerfstudio colmap 3dgrut alpha plain";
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
        let help = run(&sandbox, &format!("{command} --help")).expect(0, &[]).stdout;
        let options = help.split("Example").next().unwrap();
        let shown: Vec<_> = options.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        for word in words.iter().flat_map(|words| words.split_whitespace()) {
            assert!(shown.contains(&word), "{command} has lost {word}");
        }
    }
}
