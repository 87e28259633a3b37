//! `priqa::batch`, as a program that embeds it sees it.

use std::ops::ControlFlow;

use priqa::ErrorKind;
use priqa::batch::{self, Event, Job, MaskPreset, Merge, Plan, Row, RowScorer, RowStatus, Runner, Summary};

use crate::support::*;

/// Two viewpoints with two candidates each, one of which is no image.
fn scene() -> (Sandbox, Job) {
    let (sandbox, mut job) = (Sandbox::new(), Job::default());
    for (image, name) in [(CLEAN, "a/clean.png"), (QUERY, "a/smeared.png"), (QUERY, "b/smeared.png")] {
        sandbox.copy(image, &format!("views/{name}"));
    }
    sandbox.write("views/b/text.png", "text");
    job.queries = vec![sandbox.path("views")];
    job.settings.references = vec![REFERENCE.into()];
    (sandbox, job)
}

fn collecting(rows: &mut Vec<Row>) -> impl FnMut(Event) -> ControlFlow<()> {
    |event| {
        if let Event::Row(row) = event {
            rows.push(row.clone());
        }
        ControlFlow::Continue(())
    }
}

fn run(job: &Job) -> (Vec<Row>, Summary) {
    let mut rows = vec![];
    let summary = Runner::new().run(&Plan::new(job.clone()).unwrap(), &ENGINE, collecting(&mut rows)).unwrap();
    (rows, summary)
}

#[test]
fn a_job_gives_the_rows_of_the_command_and_makes_its_products() {
    let (sandbox, mut job) = scene();
    job.settings.masks = Some(MaskPreset::Plain);
    job.output_dir = Some(sandbox.path("out"));
    (job.products.report, job.products.export) = (Some(sandbox.path("report.html")), Some(sandbox.path("set")));
    let (rows, summary) = run(&job);
    assert_eq!((summary.rows, summary.ok, summary.errors, summary.stopped), (4, 3, 1, false));
    assert_eq!(rows.iter().map(|row| row.best).collect::<Vec<_>>(), [true, false, true, false].map(Some));
    for file in ["out/masks/a/clean.png", "out/fidelity_map/a/clean.png", "report.html", "set/masks/a_clean.png"] {
        assert!(sandbox.path(file).is_file(), "{file}");
    }
    let views = sandbox.path("views");
    let command =
        ["score", views.to_str().unwrap(), "-r", REFERENCE, "--masks", "plain", "-o", "own", "--format", "jsonl"];
    assert_eq!(
        sandbox.run(&command).expect(3, &["text.png"]).stdout,
        rows.iter().map(Row::json_line).collect::<String>()
    );
}

#[test]
fn a_stopped_run_resumes() {
    let (sandbox, mut job) = scene();
    let whole = run(&job).0;
    (job.output_dir, job.resume) = (Some(sandbox.path("out")), true);
    let stop =
        |event: Event| if matches!(event, Event::Row(_)) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(Runner::new().threads(1).run(&Plan::new(job.clone()).unwrap(), &ENGINE, stop).unwrap().stopped);
    let (rows, summary) = run(&job);
    assert!(summary.reused >= 2, "{summary:?}");
    assert_eq!(rows, whole);
}

#[test]
fn merged_shards_equal_one_run() {
    let (sandbox, mut job) = scene();
    let whole = run(&job).0;
    job.output_dir = Some(sandbox.path("out"));
    for shard in ["0/2", "1/2"] {
        job.shard = Some(shard.parse().unwrap());
        assert!(run(&job).0.iter().all(|row| row.rank.is_none()));
    }
    let (mut merge, mut rows) = (Merge::default(), vec![]);
    merge.folders = vec![sandbox.path("out")];
    assert_eq!(Runner::new().merge(&merge, collecting(&mut rows)).unwrap().shards, 2);
    assert_eq!(rows, whole);
}

#[test]
fn single_rows_rank_as_a_run_does() {
    let (_sandbox, job) = scene();
    let (whole, mut scorer) = (run(&job).0, RowScorer::new(&ENGINE, job.settings.clone()).unwrap());
    let alone = |row: &Row| {
        let mut own = scorer.score(row.query.as_ref(), None);
        own.viewpoint = row.viewpoint.clone();
        own
    };
    let mut rows: Vec<_> = whole.iter().map(alone).collect();
    batch::rank(&mut rows);
    let essence = |row: &Row| (row.status, row.score, row.fidelity, row.rank, row.best, row.error.clone());
    assert!(rows.iter().map(essence).eq(whole.iter().map(essence)));
    assert_eq!(rows[3].status, RowStatus::Error);
}

#[test]
fn a_job_that_cannot_be_done_is_refused_before_any_work() {
    type Change = fn(&mut Job);
    let changes: [(Change, &str); 4] = [
        (|job| job.settings.references.clear(), "`references`"),
        (|job| job.resume = true, "`output_dir`"),
        (|job| job.settings.keep = Some(f64::NAN), "masks need a folder"),
        (|job| job.products.fail_below = Some(2.0), "`fail_below`"),
    ];
    for (change, phrase) in changes {
        let (_sandbox, mut job) = scene();
        change(&mut job);
        let error = Plan::new(job).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(phrase), "{error}");
    }
}
