//! `priqa profile`

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueEnum};
use priqa::{Frame, PixelFormat, Profile};
use serde::Serialize;

use super::console;
use super::options::EngineOptions;
use super::outcome::Outcome;

const WIDTH: usize = 1920;
const HEIGHT: usize = 1080;
/// Without `--runs`, timing stops at this many runs or after this long, whichever is first.
const DEFAULT_RUNS: u32 = 21;
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Arguments {
    /// A table, or JSON lines that end with the totals
    #[arg(long, default_value = "text", ignore_case = true)]
    format: TimingFormat,
    /// Warm runs to take medians of [default: 21, or as many as start within 20 s]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    runs: Option<u32>,
    /// List every node by name, instead of summing those with one operator and kernel
    #[arg(long)]
    nodes: bool,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum TimingFormat {
    Text,
    Jsonl,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum TimingLine<'a> {
    Stage {
        stage: &'a str,
        ms: f64,
    },
    /// All of a stage's nodes that have one operator and one kernel.
    Operator {
        stage: &'a str,
        operator: &'a str,
        kernel: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        node: Option<&'a str>,
        nodes: usize,
        ms: f64,
    },
    Total {
        model: &'a str,
        precision: &'a str,
        threads: usize,
        runs: usize,
        backbone_ms: f64,
        /// Without the pixel stage.
        query_ms: f64,
        /// The pixel stage, or 0 if there is none.
        detail_ms: f64,
    },
}

/// A textured 1080p image, moved sideways by `shift` pixels.
fn scene(shift: usize) -> Vec<u8> {
    let pixel = |index: usize| {
        let (x, y) = (index % WIDTH + shift, index / WIDTH);
        let mut tile = fastrand::Rng::with_seed((x / 97 * 64 + y / 61) as u64);
        [x, y, x + y].map(|ramp| tile.u8(..192) + (ramp % 64) as u8)
    };
    (0..WIDTH * HEIGHT).flat_map(pixel).collect()
}

pub fn median_ms(times: impl Iterator<Item = Duration>) -> f64 {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    times[times.len() / 2].as_micros() as f64 / 1000.0
}

pub fn stage_ms(profiles: &[Profile], stage: &str) -> f64 {
    median_ms(
        profiles
            .iter()
            .map(|profile| profile.stages.iter().filter(|time| time.stage == stage).map(|time| time.time).sum()),
    )
}

/// Each stage, followed by its operators, slowest first.
fn breakdown(profiles: &[Profile], each_node: bool) -> Vec<TimingLine<'_>> {
    let mut lines = vec![];
    for stage in profiles[0].stages.iter().map(|time| time.stage) {
        lines.push(TimingLine::Stage { stage, ms: stage_ms(profiles, stage) });
        let mut groups = std::collections::BTreeMap::<_, Vec<usize>>::new();
        for (index, node) in profiles[0].operators.iter().enumerate().filter(|(_, node)| node.stage == stage) {
            let name = each_node.then_some(node.node.as_str());
            groups.entry((node.operator.as_str(), node.kernel.as_deref(), name)).or_default().push(index);
        }
        let total = |nodes: &[usize]| {
            median_ms(profiles.iter().map(|profile| nodes.iter().map(|&node| profile.operators[node].time).sum()))
        };
        let mut groups: Vec<_> = groups.into_iter().map(|(key, nodes)| (total(&nodes), key, nodes.len())).collect();
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        lines.extend(groups.into_iter().map(|(ms, (operator, kernel, node), nodes)| TimingLine::Operator {
            stage,
            operator,
            kernel,
            node,
            nodes,
            ms,
        }));
    }
    lines
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let engine = arguments.engine.build(&arguments.engine.builder())?;
    let mut scorer = engine.scorer();
    let references = scorer.prepare([Frame::new(&scene(0), WIDTH, HEIGHT, PixelFormat::Rgb)?])?;
    let pixels = scene(50);
    let query = Frame::new(&pixels, WIDTH, HEIGHT, PixelFormat::Rgb)?;
    scorer.assess(query, &references)?;

    let (mut profiles, mut totals, begun) = (vec![], vec![], Instant::now());
    for _ in 0..arguments.runs.unwrap_or(DEFAULT_RUNS) {
        let start = Instant::now();
        let profile = scorer.profile(query, &references)?;
        let detail = profile.stages.iter().filter(|time| time.stage == "detail").map(|time| time.time).sum();
        totals.push(start.elapsed().saturating_sub(detail));
        profiles.push(profile);
        if arguments.runs.is_none() && begun.elapsed() > PATIENCE {
            break;
        }
    }

    let mut lines = breakdown(&profiles, arguments.nodes);
    lines.push(TimingLine::Total {
        model: engine.model_name(),
        precision: engine.precision().unwrap_or_default().name(),
        threads: arguments.engine.threads(),
        runs: profiles.len(),
        backbone_ms: stage_ms(&profiles, "backbone"),
        query_ms: median_ms(totals.into_iter()),
        detail_ms: stage_ms(&profiles, "detail"),
    });
    let mut out = io::stdout().lock();
    for line in lines {
        match (arguments.format, line) {
            (TimingFormat::Jsonl, line) => writeln!(out, "{}", serde_json::to_string(&line)?),
            (_, TimingLine::Stage { stage, ms }) => writeln!(out, "{ms:10.2} ms  {stage}"),
            (_, TimingLine::Operator { operator, kernel, node, nodes, ms, .. }) => {
                let node = node.map_or(String::new(), |node| format!("  {}", console::printable(node)));
                writeln!(
                    out,
                    "{ms:10.2} ms    {nodes:3} x {:24} {}{node}",
                    console::printable(operator),
                    kernel.unwrap_or("tract")
                )
            }
            (_, TimingLine::Total { model, precision, threads, runs, query_ms, detail_ms, .. }) => {
                let whole_ms = query_ms + detail_ms;
                writeln!(
                    out,
                    "{whole_ms:10.2} ms  whole query at 1080p ({model}, {precision}, threads: {threads}, medians of {runs} runs)"
                )
            }
        }?;
    }
    Ok(Outcome::Success)
}
