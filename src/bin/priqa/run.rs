//! `priqa run`

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use priqa::Profile;
use priqa::batch::TensorFolder;
use priqa::io::read_tensor;
use priqa::onnx::Graph;

use super::console;
use super::options::ThreadOptions;
use super::outcome::Outcome;
use super::profile::{median_ms, stage_ms};

#[derive(Args)]
#[command(after_help = "\
Examples:
  priqa run warp.onnx --input image=image.npy --input grid=grid.npy -o out
  priqa run warp.onnx --input image=image.npy --input grid=grid.npy --profile")]
pub struct Arguments {
    /// An ONNX file
    #[arg(value_name = "GRAPH.onnx")]
    graph: PathBuf,
    /// One of the graph's inputs, of the type and shape that the graph declares
    #[arg(short, long, value_name = "NAME=FILE.npy", num_args = 1, value_parser = named_file)]
    input: Vec<(String, PathBuf)>,
    /// Write each output as DIR/<output name>.npy
    #[arg(short, long, value_name = "DIR", required_unless_present = "profile")]
    output_dir: Option<PathBuf>,
    /// Also print the time and the kernel of each node
    #[arg(long)]
    profile: bool,
    /// Warm runs that --profile takes medians of
    #[arg(long, value_name = "N", default_value = "11", requires = "profile", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    runs: u32,
    #[command(flatten)]
    threads: ThreadOptions,
}

fn named_file(argument: &str) -> Result<(String, PathBuf), &'static str> {
    match argument.split_once('=') {
        Some((name, file)) if !name.is_empty() && !file.is_empty() => Ok((name.into(), file.into())),
        _ => Err("write it as NAME=FILE.npy"),
    }
}

/// The file of each output. Exporters use names such as `/head/Conv_output_0`, which must not
/// lead out of the folder.
fn file_names(outputs: &[String]) -> Result<Vec<String>> {
    let forbidden = |c: char| c == '/' || c == '\\' || c.is_control() || cfg!(windows) && ":*?\"<>|".contains(c);
    let files: Vec<String> = outputs.iter().map(|name| name.replace(forbidden, "_") + ".npy").collect();
    let mut owners = HashMap::new();
    for (name, file) in outputs.iter().zip(&files) {
        if let Some(other) = owners.insert(file, name).filter(|&other| other != name) {
            bail!("the outputs {other:?} and {name:?} would both be written to {file}; rename one");
        }
    }
    Ok(files)
}

fn print_profile(profiles: &[Profile]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for (index, node) in profiles[0].operators.iter().enumerate() {
        let ms = median_ms(profiles.iter().map(|profile| profile.operators[index].time));
        let line = format!("{:20} {:36} {}", node.operator, node.kernel.as_deref().unwrap_or("tract"), node.node);
        writeln!(out, "{ms:10.3} ms  {}", console::printable(line))?;
    }
    writeln!(out, "{:10.3} ms  whole graph (medians of {} runs)", stage_ms(profiles, "graph"), profiles.len())
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let mut graph = Graph::open(&arguments.graph)?.threads(arguments.threads.count())?;
    let files = file_names(&graph.output_names())?;
    let tensors = arguments.input.iter().map(|(_, file)| read_tensor(file)).collect::<priqa::Result<Vec<_>>>()?;
    let inputs: Vec<_> = arguments.input.iter().map(|(name, _)| name.as_str()).zip(&tensors).collect();

    let open = |path| TensorFolder::open(path, &files).map(|folder| (path, folder));
    let destination = arguments.output_dir.as_deref().map(open).transpose()?;

    let outputs = graph.run(&inputs)?;
    if let Some((path, folder)) = destination {
        folder.write(files.iter().zip(outputs.iter().map(|(_, tensor)| tensor)))?;
        // Only now, so that a closed pipe costs no output its file.
        for ((name, tensor), file) in outputs.iter().zip(&files) {
            let line = format!("{name}: {tensor} in {}", path.join(file).display());
            writeln!(io::stdout(), "{}", console::printable(line))?;
        }
    }
    if arguments.profile {
        print_profile(&(0..arguments.runs).map(|_| graph.profile(&inputs)).collect::<priqa::Result<Vec<_>>>()?)?;
    }
    Ok(Outcome::Success)
}
