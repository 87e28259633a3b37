//! Seeded sequences of runs, kills, changes, shards and merges. Whatever ends with success must equal a fresh run,
//! and no file of the user's may ever be lost or changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::graphs::{Builder, FLOAT, ints};
use crate::support::*;

const SEQUENCES: u64 = 12;
const STEPS: usize = 75;
const QUERIES: [&str; 5] = ["a/0.png", "a/1.png", "b/0.png", "b/1.png", "c.png"];
const OPTIONS: [&str; 4] = ["--keep 50", "--keep 30", "--keep 50 --viewpoints none", "--keep 50 --minmax"];

/// Where a user puts files: beside priqa's, in their way, or over them.
const USERS_FILES: &str = "out/notes.txt out/masks/mine.png out/masks/a_0.png out/masks/c.png out/heatmap/b/1.png \
    out/quality_map/a/1.png out/fidelity_map/c.png out/results.jsonl out/previous.jsonl out/priqa-run.json \
    set/notes.txt set/images/mine.png set/images/r.png set/images/a_0.png set/images/c.png set/masks/b_1.png \
    parts/masks/b_0.png parts/heatmap/c.png parts/results.jsonl parts/results.1-of-2.jsonl parts/previous.0-of-2.jsonl";

struct UsersFile {
    bytes: Vec<u8>,
    /// What priqa had written there.
    original: Option<Vec<u8>>,
}

/// A network that takes no time, and whose map depends on the query, the reference and the partial map.
fn network() -> Vec<u8> {
    let inputs = ["tgt_img", "ref_img", "dif_img"];
    let graph = inputs.iter().fold(Builder::default(), |graph, name| graph.input(name, FLOAT, ".."));
    let graph = graph.inner_node("Sum", &inputs, "sum", &[]).inner_node("Sigmoid", &["sum"], "bounded", &[]);
    graph.node("ReduceMean", &["bounded"], "map", &[ints("axes", &[1])]).bytes(17)
}

struct World {
    sandbox: Sandbox,
    rng: fastrand::Rng,
    uses_pairs: bool,
    options: &'static str,
    /// Those that the shards' folder is bound to.
    shard_options: Option<&'static str>,
    /// How long the last whole run took.
    pace: Duration,
    history: Vec<String>,
    users_files: BTreeMap<&'static str, UsersFile>,
    /// How often each kind of ending came up.
    endings: BTreeMap<String, usize>,
}

impl World {
    fn new(seed: u64) -> World {
        let (sandbox, rng, history) = (Sandbox::new(), fastrand::Rng::with_seed(seed), vec![format!("seed {seed}")]);
        let (uses_pairs, options, endings) = (seed % 2 == 1, OPTIONS[0], BTreeMap::new());
        let (pace, users_files) = (Duration::ZERO, BTreeMap::new());
        let mut world =
            World { sandbox, rng, uses_pairs, options, shard_options: None, pace, history, users_files, endings };
        world.sandbox.write("net.onnx", network());
        let each = QUERIES.iter().flat_map(|name| [format!("in/{name}"), format!("maps/{name}")]);
        each.chain(["r.png".into(), "mask.png".into()]).for_each(|name| world.paint(&name));
        world
    }

    /// There are few pictures, so that a file often returns to one that it held.
    fn paint(&mut self, name: &str) {
        let seed = u64::from(crc32fast::hash(name.as_bytes())) + self.rng.u64(..2);
        let mut rng = fastrand::Rng::with_seed(seed);
        self.sandbox.save(name, &image::RgbImage::from_fn(48, 32, |_, _| [rng.u8(..); 3].into()));
        self.history.push(format!("paint {name} {seed}"));
    }

    fn queries(&self) -> Vec<String> {
        QUERIES.iter().map(|name| format!("in/{name}")).filter(|name| self.sandbox.path(name).exists()).collect()
    }

    fn score(&self, options: &str, rest: &str) -> String {
        let rows = self.queries().into_iter().map(|query| format!("{query},r.png,{}\n", &query[3..4]));
        self.sandbox.write("pairs.csv", format!("query,reference,viewpoint\n{}", String::from_iter(rows)));
        let source = if self.uses_pairs { "--pairs pairs.csv" } else { "in -r r.png" };
        let engine = "--checkpoint net.onnx --size 16 --partial-map maps --partial-mask mask.png";
        format!("score {source} {engine} --masks nerfstudio --format jsonl {options} {rest}")
    }

    fn run(&mut self, command: &str) -> Run {
        let run = self.sandbox.run_line(command);
        self.history.push(format!("{command} -> {:?} {}", run.code, run.stderr));
        self.check_users_files();
        let named = self.users_files.keys().copied().find(|name| run.stderr.contains(name));
        match (run.code, named) {
            (Some(0 | 3), _) => {}
            (Some(2), Some(name)) => {
                self.count("refused".into());
                if self.rng.bool() {
                    self.take_back(name);
                }
            }
            _ => panic!("{}", self.history.join("\n")),
        }
        run
    }

    fn count(&mut self, ending: String) {
        *self.endings.entry(ending).or_default() += 1;
    }

    fn check_users_files(&self) {
        for (name, file) in &self.users_files {
            let is_intact = fs::read(self.sandbox.path(name)).is_ok_and(|now| now == file.bytes);
            assert!(is_intact, "{name} is lost or changed after\n{}", self.history.join("\n"));
        }
    }

    fn unused_name(&mut self) -> Option<&'static str> {
        self.rng
            .choice(Vec::from_iter(USERS_FILES.split_whitespace().filter(|name| !self.users_files.contains_key(name))))
    }

    /// Adds a file, or edits priqa's so that it can still be read.
    fn put_users_file(&mut self) {
        let Some(name) = self.unused_name() else { return };
        let original = fs::read(self.sandbox.path(name)).ok();
        let note = if name.ends_with(".json") { " " } else { "\nmine\n" };
        let bytes = [original.as_deref().unwrap_or_default(), note.as_bytes()].concat();
        self.sandbox.write(name, &bytes);
        self.history.push(format!("put {name}"));
        self.users_files.insert(name, UsersFile { bytes, original });
    }

    /// Adds a file at a random moment of `command`, if its name is free then.
    fn put_users_file_during(&mut self, command: &str) {
        let Some(name) = self.unused_name() else { return };
        let (prepared, file) = (self.sandbox.path("prepared"), self.sandbox.path(name));
        // Removing one of priqa's files makes room for it, if this run would write that again.
        if name.ends_with(".png") && !name.starts_with("parts") {
            fs::remove_file(&file).ok();
        }
        self.sandbox.write("prepared", "mine");
        let mut child = self.spawn(command);
        if fs::hard_link(&prepared, file).is_ok() {
            self.users_files.insert(name, UsersFile { bytes: "mine".into(), original: None });
        }
        fs::remove_file(prepared).unwrap();
        self.history.push(format!("put {name} during {command} -> {}", child.wait().unwrap()));
    }

    fn take_back(&mut self, name: &str) {
        match self.users_files.remove(name).unwrap().original {
            Some(original) => self.sandbox.write(name, original),
            None => fs::remove_file(self.sandbox.path(name)).unwrap(),
        }
        self.history.push(format!("take back {name}"));
    }

    fn take_all_back(&mut self) {
        while let Some(&name) = self.users_files.keys().next() {
            self.take_back(name);
        }
    }

    /// The files below `folder` that a user's files in `like` leave as they would be.
    fn own_contents(&self, folder: &str, like: &str) -> BTreeMap<PathBuf, u32> {
        let mut files = self.sandbox.contents(folder);
        for name in self.users_files.keys().filter_map(|name| name.strip_prefix(like)?.strip_prefix('/')) {
            files.remove(&PathBuf::from(name));
            files.remove(&PathBuf::from(".priqa-export.jsonl"));
        }
        files
    }

    /// Starts `command`, and returns at a random moment of its run.
    fn spawn(&mut self, command: &str) -> Child {
        let mut command = self.sandbox.command(&Vec::from_iter(command.split_whitespace()));
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(self.pace.mul_f32(self.rng.f32()));
        child
    }

    fn kill(&mut self, command: &str) {
        let mut child = self.spawn(command);
        child.kill().unwrap();
        self.history.push(format!("{command} -> {}", child.wait().unwrap()));
    }

    /// Runs `command`, which writes to `folder` and exports to `set`, and tells whether it succeeded.
    fn expect_as_fresh(&mut self, command: &str, options: &str, folder: &str) -> bool {
        let run = self.run(command);
        let has_reused = if run.stderr.contains("finished earlier") { " reusing" } else { "" };
        self.count(format!("{folder} {}{has_reused}", run.code.unwrap()));
        let listed = Vec::from_iter(run.rows().iter().map(|row| row["query"].as_str().unwrap().to_owned()));
        if run.code != Some(0) {
            return false;
        }
        assert!(self.queries().iter().all(|query| listed.contains(query)), "{}", self.history.join("\n"));
        // A merge keeps the rows of queries that have gone.
        if folder == "parts" && listed != self.queries() {
            return false;
        }
        fs::remove_dir_all(self.sandbox.path("fresh")).ok();
        let started = Instant::now();
        let fresh = self.sandbox.run_line(&self.score(options, "-o fresh/out --export fresh/set")).expect(0, &[]);
        self.pace = started.elapsed();
        let (files, history) = (self.sandbox.contents(folder), self.history.join("\n"));
        assert_eq!(run.stdout, fresh.stdout, "{history}");
        assert_eq!(self.own_contents("set", "set"), self.own_contents("fresh/set", "set"), "{history}");
        for (file, checksum) in self.own_contents("fresh/out", folder) {
            // The ledger also lists the maps of queries that have gone.
            let is_record =
                file.ends_with(".priqa-files.jsonl") || (folder == "parts" && file.ends_with("priqa-run.json"));
            assert!(is_record || files.get(&file) == Some(&checksum), "{file:?} differs after\n{history}");
        }
        true
    }

    /// With the queries away, a resumed run fails and changes no finished file.
    fn resume_without_queries(&mut self) {
        self.take_all_back();
        let (command, [here, away]) = (
            self.score(self.options, "-o out --export set --resume"),
            ["in", "away"].map(|name| self.sandbox.path(name)),
        );
        if self.run(&command).code == Some(0) {
            let before = [self.sandbox.contents("out"), self.sandbox.contents("set")];
            fs::rename(&here, &away).unwrap();
            self.run(&command).expect(3, &[]);
            fs::rename(&away, &here).unwrap();
            assert_eq!(
                [self.sandbox.contents("out"), self.sandbox.contents("set")],
                before,
                "{}",
                self.history.join("\n")
            );
        }
    }

    fn shard(&mut self, index: usize, flag: &str) -> String {
        // The first shard ever is not killed, so that the folder is bound to its options.
        let command = self.score(self.options, &format!("-o parts --shard {index}/2 {flag}"));
        if self.shard_options.is_none() {
            self.take_all_back();
            self.run(&command).expect(0, &[]);
            self.shard_options = Some(self.options);
        }
        command
    }

    fn merge(&mut self) -> bool {
        let Some(options) = self.shard_options else { return false };
        // Shards may change their viewpoints, which the record of the first tells by no name.
        let is_ungrouped =
            self.sandbox.run_line("merge parts --format jsonl").rows().iter().all(|row| row["viewpoint"].is_null());
        let options = options.replace(" --viewpoints none", "") + if is_ungrouped { " --viewpoints none" } else { "" };
        self.expect_as_fresh("merge parts --format jsonl --export set", &options, "parts")
    }

    fn step(&mut self) {
        let (query, index) = (self.rng.choice(QUERIES).unwrap(), self.rng.usize(..2));
        let flag = if self.rng.u8(..4) == 0 { "" } else { "--resume" };
        let whole = self.score(self.options, &format!("-o out --export set {flag}"));
        match self.rng.u8(..25) {
            0..=2 => _ = self.expect_as_fresh(&whole, self.options, "out"),
            3..=5 => self.kill(&whole),
            6..=8 => {
                let command = self.shard(index, flag);
                self.run(&command);
            }
            9 => {
                let command = self.shard(index, flag);
                self.kill(&command);
            }
            10..=12 => _ = self.merge(),
            13 | 14 => self.paint(&format!("in/{query}")),
            15 => self.paint(&format!("maps/{query}")),
            16 => self.paint(["r.png", "mask.png"][index]),
            17 if self.queries().len() > 3 => {
                fs::remove_file(self.sandbox.path(&format!("in/{query}"))).ok();
                self.history.push(format!("remove {query}"));
            }
            18 => self.options = self.rng.choice(OPTIONS).unwrap(),
            19..=21 => self.put_users_file(),
            22 | 23 => self.put_users_file_during(&whole),
            _ => self.resume_without_queries(),
        }
        self.check_users_files();
    }

    /// No sequence leaves a folder that cannot be finished.
    fn finish(&mut self) {
        self.take_all_back();
        let command = self.score(self.options, "-o out --export set");
        assert!(self.expect_as_fresh(&command, self.options, "out"), "{}", self.history.join("\n"));
        self.options = self.shard_options.unwrap_or(self.options);
        for index in 0..2 {
            let command = self.shard(index, "--resume");
            self.run(&command).expect(0, &[]);
        }
        assert!(self.merge(), "{}", self.history.join("\n"));
    }
}

#[test]
fn every_sequence_ends_as_a_fresh_run_does_or_with_a_refusal() {
    let mut endings = BTreeMap::<_, usize>::new();
    for seed in 0..std::env::var("PRIQA_SEQUENCES").map_or(SEQUENCES, |count| count.parse().unwrap()) {
        let mut world = World::new(seed);
        world.expect_as_fresh(&world.score(OPTIONS[0], "-o out --export set"), OPTIONS[0], "out");
        (0..STEPS).for_each(|_| world.step());
        world.finish();
        world.endings.into_iter().for_each(|(kind, count)| *endings.entry(kind).or_default() += count);
    }
    for kind in ["out 0", "out 0 reusing", "out 3", "parts 0", "parts 3", "refused"] {
        assert!(endings.get(kind) > Some(&2), "{kind} hardly came up: {endings:?}");
    }
}
