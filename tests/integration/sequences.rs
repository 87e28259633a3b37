//! Seeded sequences of runs, kills, changes, shards and merges. Whatever ends with success must equal a fresh run.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::graphs::{Builder, FLOAT, ints};
use crate::support::*;

const SEQUENCES: u64 = 12;
const STEPS: usize = 60;
const QUERIES: [&str; 5] = ["a/0.png", "a/1.png", "b/0.png", "b/1.png", "c.png"];
const OPTIONS: [&str; 4] = ["--keep 50", "--keep 30", "--keep 50 --viewpoints none", "--keep 50 --minmax"];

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
    /// How often each kind of ending came up.
    endings: BTreeMap<String, usize>,
}

impl World {
    fn new(seed: u64) -> World {
        let (sandbox, rng, history) = (Sandbox::new(), fastrand::Rng::with_seed(seed), vec![format!("seed {seed}")]);
        let (uses_pairs, options, endings) = (seed % 2 == 1, OPTIONS[0], BTreeMap::new());
        let mut world =
            World { sandbox, rng, uses_pairs, options, shard_options: None, pace: Duration::ZERO, history, endings };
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
        format!("score {source} {engine} --format jsonl {options} {rest}")
    }

    fn run(&mut self, command: &str) -> Run {
        let run = self.sandbox.run_line(command);
        self.history.push(format!("{command} -> {:?} {}", run.code, run.stderr));
        assert!(matches!(run.code, Some(0 | 3)), "{}", self.history.join("\n"));
        run
    }

    fn kill(&mut self, command: &str) {
        let mut child = self.sandbox.command(&Vec::from_iter(command.split_whitespace()));
        let mut child = child.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(self.pace.mul_f32(self.rng.f32()));
        child.kill().unwrap();
        self.history.push(format!("{command} -> {}", child.wait().unwrap()));
    }

    /// Runs `command`, which writes to `folder` and exports to `set`, and tells whether it succeeded.
    fn expect_as_fresh(&mut self, command: &str, options: &str, folder: &str) -> bool {
        let run = self.run(command);
        let has_reused = if run.stderr.contains("finished earlier") { " reusing" } else { "" };
        *self.endings.entry(format!("{folder} {}{has_reused}", run.code.unwrap())).or_default() += 1;
        // A merge has no list of queries to compare with the folder's.
        let listed = Vec::from_iter(run.rows().iter().map(|row| row["query"].as_str().unwrap().to_owned()));
        if run.code != Some(0) || (folder == "parts" && listed != self.queries()) {
            return false;
        }
        fs::remove_dir_all(self.sandbox.path("fresh")).ok();
        let started = Instant::now();
        let fresh = self.sandbox.run_line(&self.score(options, "-o fresh/out --export fresh/set")).expect(0, &[]);
        self.pace = started.elapsed();
        let (files, history) = (self.sandbox.contents(folder), self.history.join("\n"));
        assert_eq!(run.stdout, fresh.stdout, "{history}");
        assert_eq!(self.sandbox.contents("set"), self.sandbox.contents("fresh/set"), "{history}");
        for (file, checksum) in self.sandbox.contents("fresh/out") {
            let is_record = folder == "parts" && file.ends_with("priqa-run.json");
            assert!(is_record || files.get(&file) == Some(&checksum), "{file:?} differs after\n{history}");
        }
        true
    }

    /// With the queries away, a resumed run fails and changes no finished file.
    fn resume_without_queries(&mut self) {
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
        match self.rng.u8(..20) {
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
            _ => self.resume_without_queries(),
        }
    }

    /// No sequence leaves a folder that cannot be finished.
    fn finish(&mut self) {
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
    for kind in ["out 0", "out 0 reusing", "out 3", "parts 0", "parts 3"] {
        assert!(endings.get(kind) > Some(&2), "{kind} hardly came up: {endings:?}");
    }
}
