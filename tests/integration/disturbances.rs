//! The world changes around a run: drives go away, files are replaced, pipes close, memory runs out and signals come.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::process::{Command, Stdio};

use priqa::batch::{Event, Job, Plan, Runner};

use crate::support::*;

/// `q/0.png` to `q/2.png`, `r.png`, and `p.csv`, which pairs them.
fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    (0..3).for_each(|number| sandbox.copy(CLEAN, &format!("q/{number}.png")));
    sandbox.copy(REFERENCE, "r.png");
    sandbox.write("p.csv", "query,reference\nq/0.png,r.png\nq/1.png,r.png\nq/2.png,r.png\n");
    sandbox
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

fn within_memory(sandbox: &Sandbox, mebibytes: u32, arguments: &str) -> Run {
    let (mut shell, line) = (Command::new("sh"), format!("ulimit -d {} && exec \"$0\" {arguments}", mebibytes << 10));
    Run::of(
        shell
            .args(["-c", &line, env!("CARGO_BIN_EXE_priqa")])
            .current_dir(sandbox.path(""))
            .env("PRIQA_MODEL", &*PACKED),
    )
}

#[test]
fn a_closed_pipe_changes_neither_the_files_nor_the_exit_code() {
    let (sandbox, (reader, writer)) = (scene(), std::io::pipe().unwrap());
    drop(reader);
    sandbox.save("q/3.png", &noise(64, 64));
    let closed =
        |line: &str| Run::of(sandbox.command(&Vec::from_iter(line.split(' '))).stdout(writer.try_clone().unwrap()));
    closed("score q -r r.png --fast --fail-below 0.8 -o out --masks plain").expect(1, &[]);
    assert_eq!(sandbox.contents("out/masks").len(), 4);
    sandbox.write("other/0.png", "no image");
    sandbox.copy(QUERY, "other/1.png");
    closed("compare q other -r r.png").expect(3, &["other/0.png"]);
}

#[test]
fn nothing_finished_is_lost_while_its_input_is_away() {
    for source in ["--pairs p.csv", "q -r r.png"] {
        let (sandbox, job) = (scene(), format!("score {source} --fast -o out --export set --report out/a.html"));
        sandbox.run_line(&job).expect(0, &[]);
        let before = [sandbox.contents("out"), sandbox.contents("set")];
        for away in ["q", "r.png"] {
            rename(&sandbox, away, "away");
            for flag in ["--resume", ""] {
                sandbox.run_line(&format!("{job} {flag}")).expect(3, &["No such file"]);
            }
            sandbox.run_line("merge out --export set").expect(3, &["left as it was"]);
            assert_eq!([sandbox.contents("out"), sandbox.contents("set")], before, "{source} without {away}");
            rename(&sandbox, "away", away);
        }
        sandbox.run_line(&format!("{job} --resume")).expect(0, &["3 of them finished earlier"]);
    }
}

#[test]
fn what_a_run_could_do_without_is_missed_once_rows_depend_on_it() {
    let sandbox = scene();
    sandbox.copy(REFERENCE, "photos/r.png");
    sandbox.copy(QUERY, "drive/s.png");
    std::os::unix::fs::symlink("../drive", sandbox.path("photos/more")).unwrap();
    sandbox.copy(CLEAN, "masks/0.png");
    let frame = r#"{"file_path": "q/0.png", "mask_path": "masks/0.png", "transform_matrix": [[1,0,0,0], [0,1,0,0], [0,0,1,0]]}"#;
    sandbox.copy(CLEAN, "own/r.png");
    let of_photo = frame.replace("q/0.png", "photos/r.png").replace("masks/0.png", "own/r.png");
    sandbox.write("t.json", format!(r#"{{"fl_x": 300, "frames": [{frame}, {of_photo}]}}"#));
    let resume = || sandbox.run_line("score q/0.png -r photos --cameras t.json --fast -o out --resume");
    resume().expect(0, &[]);
    let before = sandbox.contents("out");
    for (away, file) in [("drive", "photos/more/s.png"), ("masks", "masks/0.png"), ("own", "own/r.png")] {
        rename(&sandbox, away, "away");
        resume().expect(3, &[file, "finished row"]);
        assert_eq!(sandbox.contents("out"), before);
        rename(&sandbox, "away", away);
    }
}

#[test]
fn a_photo_keeps_its_exported_mask_while_its_own_is_away() {
    for products in ["--export set", "--export set --masks 3dgs", "-o set --masks nerfstudio"] {
        let sandbox = scene();
        let frame = |name, mask| {
            let pose = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]];
            serde_json::json!({"file_path": name, "mask_path": mask, "transform_matrix": pose})
        };
        let frames = [frame("r.png", Some("own.png")), frame("q/0.png", None)];
        sandbox.write("t.json", serde_json::json!({"fl_x": 300, "frames": frames}).to_string());
        let run = || sandbox.run_line(&format!("score q/0.png -r r.png --cameras t.json --fast {products}"));
        run().expect(3, &["own.png", "No such file"]);
        sandbox.copy(CLEAN, "own.png");
        run().expect(0, &[]);
        let before = sandbox.contents("set");
        rename(&sandbox, "own.png", "away");
        run().expect(3, &["own.png", "No such file"]);
        assert_eq!(sandbox.contents("set"), before, "{products}");
    }
}

#[test]
fn inputs_that_always_fail_block_nothing() {
    let sandbox = scene();
    sandbox.copy(QUERY, "x/0.png");
    sandbox.write("y/0.png", "no image");
    sandbox.copy(QUERY, "x/1.png");
    sandbox.write("p.csv", "query,reference,viewpoint\nx/0.png,r.png,x\nx/1.png,r.png,x\ny/0.png,r.png,y\n,r.png,\n");
    let resume = || sandbox.run_line("score --pairs p.csv --fast -o out --resume --export set");
    resume().expect(3, &["the data set is in"]);
    sandbox.copy(CLEAN, "x/1.png");
    resume().expect(3, &["the data set is in"]);
    assert_eq!(["x_0", "x_1"].map(|name| sandbox.path(&format!("set/images/{name}.png")).exists()), [false, true]);
}

#[test]
fn large_images_take_turns() {
    let sandbox = scene();
    sandbox.save("large.png", &image::RgbImage::from_pixel(6000, 5000, [90; 3].into()));
    sandbox.write("p.csv", format!("query,reference\n{}", "large.png,r.png\nq/0.png,r.png\n".repeat(3)));
    within_memory(&sandbox, 500, "score --pairs p.csv --fast --threads 3").expect(0, &[]);
}

#[test]
fn a_reference_that_is_replaced_during_a_run_is_read_again() {
    let sandbox = scene();
    sandbox.write("p.csv", format!("query,reference\n{}", "q/0.png,r.png\n".repeat(6)));
    let mut job = Job::default();
    (job.pairs, job.output_dir, job.resume) = (Some(sandbox.path("p.csv")), Some(sandbox.path("out")), true);
    let run = |job: &Job, at_first_row: &dyn Fn()| {
        let mut rows = vec![];
        let listen = |event: Event| {
            if let Event::Row(row) = event {
                (row.index == 0).then(at_first_row);
                rows.push(row.clone());
            }
            ControlFlow::Continue(())
        };
        let summary = Runner::new().threads(1).run(&Plan::new(job.clone()).unwrap(), &ENGINE, listen).unwrap();
        (rows, summary.reused)
    };
    let (disturbed, _) = run(&job, &|| sandbox.copy(QUERY, "r.png"));
    let (resumed, reused) = run(&job, &|| {});
    assert!(reused > 0 && disturbed[0].score != resumed[0].score);
    assert!(resumed.iter().all(|row| row.score == resumed[0].score), "{resumed:?}");
}

#[test]
fn a_merge_names_the_file_that_has_changed() {
    for source in ["--pairs p.csv", "q -r r.png"] {
        let sandbox = scene();
        let shard =
            |index| sandbox.run_line(&format!("score {source} --fast -o out --masks plain --resume --shard {index}/2"));
        shard(0).expect(0, &[]);
        sandbox.copy(QUERY, "r.png");
        shard(1).expect(0, &[]);
        sandbox.run_line("merge out").expect(3, &["r.png: it has changed"]);
        shard(0).expect(0, &[]);
        sandbox.copy(QUERY, "q/1.png");
        sandbox.run_line("merge out --export set").expect(3, &["q/1.png: it has changed"]);
        assert!(!sandbox.path("set/images").exists() && !sandbox.path("out/results.jsonl").exists());
        rename(&sandbox, "q", "away");
        sandbox.run_line("merge out").expect(0, &["3 images"]);
        let rows = fs::read_to_string(sandbox.path("out/results.1-of-2.jsonl")).unwrap();
        sandbox.write("out/results.1-of-2.jsonl", rows.replace("q/1.png", "away/1.png"));
        sandbox.run_line("merge out").expect(3, &["away/1.png", "edited"]);
    }
}

#[test]
fn rows_of_the_first_release_are_checked_by_their_own_digest() {
    let sandbox = crate::releases::sandbox();
    sandbox.copy(QUERY, "views/a/2.png");
    sandbox.run_line("merge out --export set").expect(3, &["views/a/2.png", "changed"]);
    let job = "score views -r photo.png --masks nerfstudio --roi 2,2,20,10 -o out --resume";
    sandbox.run_line(job).expect(0, &["previous.jsonl"]);
    sandbox.run_line("merge out --export set").expect(0, &[]);
}

#[test]
fn other_viewpoints_and_other_weights_make_other_rows() {
    let sandbox = crate::releases::sandbox();
    let resume = |options| sandbox.run_line(&format!("score views -r photo.png -o new --resume {options}"));
    resume("").expect(0, &[]);
    assert!(!resume("--viewpoints none").expect(0, &[]).stderr.contains("earlier"));

    let mut model = fs::read(&*PACKED).unwrap();
    let (middle, end) = (model.len() / 2, model.len() - 4);
    model[middle] ^= 1;
    let checksum = crc32fast::hash(&model[..end]);
    model[end..].copy_from_slice(&checksum.to_le_bytes());
    sandbox.write("other.priqa", model);
    resume("--model other.priqa --viewpoints none").expect(3, &["another backbone"]);
}

#[test]
fn a_packed_model_resumes_what_the_publishers_weights_began() {
    let sandbox = scene();
    let mut begun = sandbox.command(&["score", "q", "-r", "r.png", "--fast", "-o", "out"]);
    Run::of(begun.env("PRIQA_MODEL", MODEL.path().unwrap()).env("PRIQA_SIMD", "plain")).expect(0, &[]);
    sandbox.run_line("score q -r r.png --fast -o out --resume").expect(0, &["3 of them finished earlier"]);
}

#[test]
fn shards_touch_only_their_own_files() {
    let sandbox = scene();
    let shard = |source, index| sandbox.run_line(&format!("score {source} -r r.png --fast -o out --shard {index}/2"));
    let old = [0, 1].map(|index| {
        shard("q", index).expect(0, &[]);
        fs::read(sandbox.path(&format!("out/results.{index}-of-2.jsonl"))).unwrap()
    });
    rename(&sandbox, "q", "new");
    let partial = |name: &str| format!("out/heatmap/.priqa-{:08x}-abcdef.partial", crc32fast::hash(name.as_bytes()));
    ["0.png", "1.png"].into_iter().for_each(|name| sandbox.write(&partial(name), "being written"));
    shard("new", 0).expect(0, &["previous.0-of-2.jsonl"]);
    assert_eq!(["0.png", "1.png"].map(|name| sandbox.path(&partial(name)).exists()), [false, true]);
    shard("new", 1).expect(0, &[]);
    assert_eq!([0, 1].map(|index| fs::read(sandbox.path(&format!("out/previous.{index}-of-2.jsonl"))).unwrap()), old);

    let as_a_merge = File::open(sandbox.path("out/.priqa.lock")).unwrap();
    as_a_merge.lock().unwrap();
    shard("new", 0).expect(3, &["a merge is writing"]);
}

#[test]
fn maps_that_another_shard_wrote_over_are_not_taken_for_a_rows_own() {
    let sandbox = scene();
    let shard =
        |index| sandbox.run_line(&format!("score q -r r.png --fast -o out --resume --shard {index}/2")).expect(0, &[]);
    let (_, _, before) = (shard(0), shard(1), sandbox.contents("out/heatmap"));
    rename(&sandbox, "q/0.png", "0.png");
    sandbox.copy(QUERY, "q/2.png");
    shard(1);
    rename(&sandbox, "0.png", "q/0.png");
    sandbox.copy(CLEAN, "q/2.png");
    shard(1);
    sandbox.run_line("merge out").expect(3, &["q/2.png", "written over"]);
    assert!(shard(0).stderr.contains("1 of them finished earlier") && sandbox.contents("out/heatmap") == before);
    let printed = |line: &str| sandbox.run_line(&format!("{line} --format jsonl")).expect(0, &[]).rows().remove(0);
    let whole = printed("score q -r r.png --fast");
    assert_eq!(printed("score q -r r.png --fast -o out --resume --shard 0/2"), whole);
    assert_eq!(printed("merge out"), whole);
}

#[test]
fn what_cannot_be_reached_or_named_says_why() {
    let sandbox = scene();
    std::os::unix::fs::symlink("unplugged", sandbox.path("q/more")).unwrap();
    sandbox.copy(CLEAN, &format!("q/{}.png", "n".repeat(250)));
    let run = sandbox.run_line("score q -r r.png --fast -o out --masks colmap");
    let run = run.expect(3, &["q/more: No such file", "too long", "shorten the name"]);
    assert!(!run.stderr.contains("room"), "{run:?}");
}

/// A PNG file whose `chunks` follow its header.
fn png(width: u32, bits: png::BitDepth, chunks: &[(&[u8; 4], &[u8])], pixels: Option<&[u8]>) -> Vec<u8> {
    let mut bytes = vec![];
    let mut encoder = png::Encoder::new(&mut bytes, width, width);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_depth(bits);
    let mut writer = encoder.write_header().unwrap();
    chunks.iter().for_each(|(kind, data)| writer.write_chunk(png::chunk::ChunkType(**kind), data).unwrap());
    pixels.iter().for_each(|pixels| writer.write_image_data(pixels).unwrap());
    drop(writer);
    bytes
}

#[test]
fn no_header_can_abort_a_batch() {
    let sandbox = scene();
    for (name, width) in [("huge", 12_000), ("large", 7000), ("large too", 7000)] {
        sandbox.write(&format!("q/{name}.png"), png(width, png::BitDepth::Sixteen, &[(b"IDAT", &[0x78, 0x9c])], None));
    }
    let mut profile = flate2::write::ZlibEncoder::new(b"a\0\0".to_vec(), flate2::Compression::fast());
    (0..700).for_each(|_| profile.write_all(&[0; 1 << 20]).unwrap());
    sandbox.write(
        "q/profile.png",
        png(8, png::BitDepth::Eight, &[(b"iCCP", &profile.finish().unwrap())], Some(&[200; 256])),
    );

    let run = within_memory(&sandbox, 1024, "score q -r r.png --fast --threads 3 --format jsonl");
    let rows = run.expect(3, &["huge.png: it is 12000x12000, and the"]).rows();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row["score"].is_number())),
        [true, true, true, false, false, false, true]
    );
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    for signal in ["TERM", "HUP"] {
        let sandbox = scene();
        (3..40).for_each(|number| sandbox.copy(CLEAN, &format!("q/{number}.png")));
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut command = sandbox.command(&["score", "q", "-r", "r.png", "--threads", "1", "--export", "set"]);
        let mut child = command.env("TMPDIR", sandbox.path("tmp")).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        assert!(!sandbox.contents("tmp").is_empty());
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        // Under `nohup`, the run goes on to its end.
        let status = child.wait().unwrap();
        assert!(status.code().is_none() || signal == "HUP");
        assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
    }
}
