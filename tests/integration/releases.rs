//! What earlier releases stored. `tests/data/version1` is never written again.

use std::fs;
use std::path::Path;

use safetensors::SafeTensors;
use serde_json::Value;

use crate::support::*;

pub const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version1");
const JOB: &str = "score views -r photo.png --masks plain --roi 2,2,20,10 --format jsonl";
const HEADER_BYTES: usize = 12;

/// A copy of the stored files.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in walkdir::WalkDir::new(STORED).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        sandbox.copy(file.path(), file.path().strip_prefix(STORED).unwrap().to_str().unwrap());
    }
    sandbox
}

fn json_lines(file: impl AsRef<Path>) -> Vec<Value> {
    fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A `stored` model with today's backbone in place of any that it has, since no backbone may be committed.
/// `.ci/slow/releases.sh` has the releases themselves write whole files.
fn with_backbone(stored: &[u8]) -> Vec<u8> {
    let today = fs::read(&*PACKED).unwrap();
    let [graphs, backbone] =
        [stored, &today].map(|file| SafeTensors::deserialize(&file[HEADER_BYTES..file.len() - 4]).unwrap().tensors());
    let graphs = graphs.into_iter().filter(|(name, _)| name.ends_with(".onnx"));
    let body = [&stored[..HEADER_BYTES], &safetensors::serialize(graphs.chain(backbone), None).unwrap()].concat();
    [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
}

#[test]
fn a_packed_model_of_any_version_gives_todays_scores() {
    let sandbox = sandbox();
    let expected = sandbox.run(&["score", QUERY, "-r", REFERENCE, "--format", "jsonl"]).expect(0, &[]).rows();
    assert!(expected[0]["fidelity"].is_number());
    let read = |file: &str| fs::read(Path::new(STORED).join(file)).unwrap();
    // The fuzzer's input lacks the checksum.
    for (version, stored) in [(1, read("model.priqa")), (2, [read("../fuzz/model/version-2"), vec![0; 4]].concat())] {
        sandbox.write("old.priqa", with_backbone(&stored));
        assert!(sandbox.run_line("model info old.priqa").stdout.contains(&format!("packed, version {version}")));
        let run = sandbox.run(&["score", QUERY, "-r", REFERENCE, "--format", "jsonl", "--model", "old.priqa"]);
        assert_eq!(run.expect(0, &[]).rows(), expected);
    }
}

#[test]
fn results_of_version_1_are_merged_or_set_aside_and_scored_again() {
    let (merging, resuming) = (sandbox(), sandbox());
    let merged = merging.run_line("merge out --format jsonl --report report.html --export set").expect(0, &[]);
    assert!(!merged.stderr.contains("lacks") && merging.path("set/masks/a_1.png").is_file(), "{merged:?}");
    let resumed = resuming.run_line(&format!("{JOB} -o out --resume")).expect(0, &["previous.jsonl"]).rows();
    assert!(resumed.len() == 2 && resumed.iter().all(|row| row["fidelity"].is_number()));
    for rows in [merged.rows(), json_lines(resuming.path("out/previous.jsonl"))] {
        assert_eq!(rows.len(), 2);
        for (row, expected) in rows.iter().zip(json_lines(Path::new(STORED).join("out/results.jsonl"))) {
            expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(row.get(name), Some(value)));
        }
    }
}

#[test]
fn results_of_a_later_format_are_refused() {
    let sandbox = sandbox();
    let record = fs::read_to_string(sandbox.path("out/priqa-run.json")).unwrap();
    sandbox.write("out/priqa-run.json", record.replace("\"version\": 1", "\"version\": 1000"));
    for command in ["merge out", &format!("{JOB} -o out --resume")] {
        sandbox.run_line(command).expect(3, &["priqa-run.json", "version 1000", "a newer priqa"]);
    }
}
