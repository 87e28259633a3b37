//! `--resume`, `--shard` and `priqa merge`

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::SystemTime;

use crate::support::*;

const JOB: [&str; 8] = ["score", "in", "-r", REFERENCE, "--masks", "colmap", "--format", "jsonl"];

fn job<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [&JOB, options].concat()
}

fn candidates() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, source) in [("1/a", QUERY), ("2/a", QUERY), ("2/b", CLEAN), ("2/c", REFERENCE)] {
        sandbox.copy(source, &format!("in/{name}.png"));
    }
    sandbox
}

fn written_at(sandbox: &Sandbox, name: &str) -> SystemTime {
    sandbox.path(&format!("out/heatmap/{name}.png")).metadata().unwrap().modified().unwrap()
}

#[test]
fn a_killed_run_resumes_to_the_same_rows_and_files() {
    let sandbox = candidates();
    let unbroken = sandbox.run(&job(&["-o", "whole"])).expect(0, &["4 images"]).stdout;
    assert_eq!(fs::read_to_string(sandbox.path("whole/results.jsonl")).unwrap(), unbroken);

    let mut child = sandbox.command(&job(&["-o", "out", "--threads", "1"])).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let noted = fs::read_to_string(sandbox.path("out/results.jsonl")).unwrap();
    sandbox.write("out/results.jsonl", noted + "{\"query\":\"in/2");
    sandbox.write("out/heatmap/2/.priqa-abc.partial", "half a file");
    let first = written_at(&sandbox, "1/a");

    assert_eq!(sandbox.run(&job(&["-o", "out", "--resume"])).expect(0, &["finished earlier"]).stdout, unbroken);
    assert_eq!(sandbox.contents("out"), sandbox.contents("whole"));
    assert_eq!(written_at(&sandbox, "1/a"), first);
}

#[test]
fn only_what_changed_is_scored_again() {
    let sandbox = candidates();
    let resume = || sandbox.run(&job(&["-o", "out", "--resume"]));
    resume().expect(0, &[]);
    sandbox.copy(QUERY, "in/1/a.png");
    sandbox.copy(QUERY, "in/2/b.png");
    fs::remove_file(sandbox.path("out/masks/2/c.png.png")).unwrap();
    let rows = resume().expect(0, &["2 of them finished earlier"]).rows();
    assert!(rows[1]["best"] == true && rows[1]["score"] == rows[2]["score"], "{rows:?}");
    assert!(sandbox.path("out/masks/2/c.png.png").exists());

    sandbox.write("in/2/b.png", "no image");
    resume().expect(3, &["3 of them finished earlier"]);
    let previous = fs::read_to_string(sandbox.path("out/previous.jsonl")).unwrap();
    assert!(previous.lines().count() == 1 && previous.contains("in/2/b.png"), "{previous}");
    sandbox.run(&["merge", "out"]).expect(3, &["3 ok, 1 failed"]);
}

#[test]
fn other_options_and_other_runs_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "in/a.png");
    sandbox.run(&job(&["-o", "out"])).expect(0, &[]);
    let before = sandbox.contents("out");
    sandbox
        .run(&job(&["-o", "out", "--resume", "--keep", "30"]))
        .expect(3, &["--keep was not set there, and is 30 here"]);
    sandbox.run(&job(&["-o", "out", "--shard", "0/2"])).expect(3, &["--shard was not set"]);
    let spelled_otherwise = REFERENCE.replace("/examples/", "/./examples//");
    let same =
        job(&["-o", "out", "--resume"]).into_iter().map(|own| if own == REFERENCE { &spelled_otherwise } else { own });
    sandbox.run(&same.collect::<Vec<_>>()).expect(0, &[]);
    sandbox.run(&job(&["-o", "out", "--resume"])).expect(0, &[]);
    sandbox.run(&job(&["-o", "out", "--shard", "2/2"])).expect(2, &["0 to N - 1"]);
    let lock = File::open(sandbox.path("out/.priqa.lock")).unwrap();
    lock.lock().unwrap();
    sandbox.run(&job(&["-o", "out"])).expect(3, &["another run"]);
    lock.unlock().unwrap();
    assert_eq!(sandbox.contents("out"), before);

    sandbox.run(&job(&["-o", "out", "--minmax"])).expect(0, &["previous.jsonl"]);
    assert_eq!(sandbox.contents("out")[Path::new("previous.jsonl")], before[Path::new("results.jsonl")]);
}

#[test]
fn merged_shards_equal_one_run() {
    let sandbox = candidates();
    let whole = sandbox.run(&job(&["-o", "whole", "--export", "set"])).expect(0, &[]).stdout;
    let shard = |folder, shard| sandbox.run(&job(&["-o", folder, "--shard", shard])).expect(0, &[]).rows();
    assert!(shard("out", "0/3").iter().all(|row| row["best"].is_null()));
    shard("out", "1/3");
    sandbox.run(&["merge", "out"]).expect(3, &["1 shard is missing or unfinished: 2/3"]);
    shard("elsewhere", "2/3");
    let merge = ["merge", "out", "elsewhere", "--format", "jsonl", "--export", "merged", "--report", "report.html"];
    let merged = sandbox.run(&merge).expect(0, &["4 images from 3 shards"]);
    assert!(merged.stdout == whole && !merged.stderr.contains("lacks"), "{merged:?}");
    assert_eq!(fs::read_to_string(sandbox.path("out/results.jsonl")).unwrap(), whole);
    assert_eq!(sandbox.contents("merged"), sandbox.contents("set"));

    sandbox.copy(QUERY, "in/3/a.png");
    shard("third", "2/3");
    sandbox.run(&["merge", "out", "third"]).expect(3, &["other queries"]);
}

#[test]
fn a_merge_takes_edited_results_or_names_the_line() {
    let sandbox = Sandbox::new();
    sandbox.copy(QUERY, "in/a.png");
    let rows = sandbox.run(&["score", "in", "-r", REFERENCE, "-o", "out", "--format", "jsonl"]).expect(0, &[]).stdout;
    let record = fs::read_to_string(sandbox.path("out/priqa-run.json")).unwrap();
    sandbox.write("out/priqa-run.json", format!("\u{feff}{record}"));
    sandbox.write("out/results.jsonl", rows.trim_end());
    assert_eq!(sandbox.run(&["merge", "out", "--format", "jsonl"]).expect(0, &[]).stdout, rows);
    sandbox.run(&["merge", "out", "--export", "set"]).expect(3, &["no masks"]);
    assert!(!sandbox.path("set").exists());
    sandbox.write("out/results.jsonl", format!("\n{}", rows.replace("\"ok\"", "\"OK\"")));
    sandbox.run(&["merge", "out"]).expect(3, &["results.jsonl: line 2", "`OK`"]);
}

#[test]
fn a_merge_names_what_was_added_after_the_shards_ran() {
    for (source, added) in
        [("in -r photos", "in/new/b.png"), ("in -r photos", "photos/s.png"), ("--pairs p.csv", "b.png")]
    {
        let (sandbox, pairs) = (Sandbox::new(), "query,reference\nin/a.png,photos/r.png\n");
        sandbox.copy(QUERY, "in/a.png");
        sandbox.copy(REFERENCE, "photos/r.png");
        sandbox.write("p.csv", pairs);
        let command = |index| format!("score {source} --fast -o in/out --resume --shard {index}/2");
        let shards = || (0..2).for_each(|index| _ = sandbox.run_line(&command(index)).expect(0, &[]));
        shards();
        sandbox.run_line("merge in/out").expect(0, &[]);
        sandbox.copy(CLEAN, added);
        sandbox.write("p.csv", format!("{pairs}{added},photos/r.png\n"));
        assert_eq!(sandbox.run_line("merge in/out").expect(3, &[added, "was added"]).stdout, "");
        shards();
        sandbox.run_line("merge in/out").expect(0, &[]);
    }
}

#[test]
fn the_rows_of_another_version_are_set_aside_whatever_their_settings() {
    let sandbox = candidates();
    let rows = sandbox.run(&job(&["-o", "out", "--fast", "--keep", "30"])).expect(0, &[]).stdout;
    let record = fs::read_to_string(sandbox.path("out/priqa-run.json")).unwrap();
    sandbox.write("out/priqa-run.json", record.replace(env!("CARGO_PKG_VERSION"), "9.0.0"));
    let resumed = sandbox.run(&job(&["-o", "out", "--fast", "--resume"])).expect(0, &["priqa 9.0.0", "previous.jsonl"]);
    assert!(!resumed.stderr.contains("finished earlier"), "{resumed:?}");
    assert_eq!(fs::read_to_string(sandbox.path("out/previous.jsonl")).unwrap(), rows);
}
