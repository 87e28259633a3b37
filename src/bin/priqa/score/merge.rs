//! `priqa merge`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use priqa::io::Cameras;

use super::arguments::DeliveryOptions;
use super::delivery::Delivery;
use super::disk::{self, Lock};
use super::finish::{self, Finished};
use super::progress::Progress;
use super::results::{self, Record, Rows};
use super::rows::Row;
use super::shard::Shard;
use super::spelling::path_of;
use super::summary::counted;
use super::viewpoints::Ranker;
use crate::options::ThreadOptions;
use crate::{Outcome, console};

const WHOLE: Shard = Shard { index: 0, count: 1 };
/// How many unfinished shards a message names.
const NAMED_SHARDS: usize = 20;

#[derive(Args)]
#[command(after_help = "\
Run it in the folder where the shards ran: rows name their images as the shards were given them.

Examples:
  parallel priqa score renders/ -r photos/ -o out --masks colmap --shard {}/4 ::: 0 1 2 3
  priqa merge out --report report.html --cameras sparse/0 --export dataset")]
pub struct Arguments {
    /// The output folder of the shards, or one for each. The merged results.jsonl goes to the first
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    delivery: DeliveryOptions,
    /// A transforms.json or a COLMAP model, for --export [default: that of the shards]
    #[arg(long, value_name = "PATH")]
    cameras: Option<PathBuf>,
    #[command(flatten)]
    threads: ThreadOptions,
}

/// The record of the job, and the folder of each shard that has started.
fn find_shards(folders: &[PathBuf]) -> Result<(Record, BTreeMap<usize, &PathBuf>)> {
    let (mut first, mut shards) = (None::<Record>, BTreeMap::new());
    for folder in folders {
        let files = Record::files(folder)?;
        ensure!(!files.is_empty(), "{}: it holds no results; name the folder that -o did", folder.display());
        for file in files {
            let (record, file) = (Record::read(&file)?, file.display());
            if let Some(first) = &first {
                if let Some(difference) = first.difference(&record) {
                    bail!("{file}: this shard was scored with other options than the first: {difference}");
                }
                let job =
                    |record: &Record| (record.names.clone(), record.queries, record.shard.map(|shard| shard.count));
                ensure!(
                    job(first) == job(&record),
                    "{file}: this shard had other queries than the first; resume them all"
                );
            }
            let index = record.shard.unwrap_or(WHOLE).index;
            ensure!(shards.insert(index, folder).is_none(), "{file}: shard {index} is there twice");
            first.get_or_insert(record);
        }
    }
    Ok((first.context("there are no results")?, shards))
}

/// The rows of one shard in order, if it has finished.
fn read_shard(folder: &Path, record: &Record, index: usize) -> Result<Option<Vec<Row>>> {
    let shard = record.shard.map(|shard| Shard { index, ..shard });
    let (file, count) = (results::rows_file(folder, shard), shard.unwrap_or(WHOLE).count);
    let Rows { mut rows, unended, first_fault, .. } = Rows::read(&file)?;
    rows.extend(unended);
    if let Some(row) = rows.iter().find(|row| Some(&row.model) != record.settings.get("model")) {
        bail!("{}: it holds rows of another model, {}", file.display(), row.model);
    }
    // A shard that ran to its end holds each of its rows once, in order.
    let complete = rows.iter().map(|row| row.index).eq((index..record.queries).step_by(count));
    if let Some(fault) = first_fault.filter(|_| !complete) {
        bail!("{}: {fault}; score again with --resume, and then merge", file.display());
    }
    Ok(complete.then_some(rows))
}

fn read_all(record: &Record, shards: &BTreeMap<usize, &PathBuf>) -> Result<Vec<Row>> {
    let (count, mut rows, mut unfinished) = (record.shard.unwrap_or(WHOLE).count, vec![], vec![]);
    for index in 0..count {
        match shards.get(&index).map(|folder| read_shard(folder, record, index)).transpose()?.flatten() {
            Some(own) => rows.extend(own),
            None => unfinished.push(format!("{index}/{count}")),
        }
    }
    ensure!(
        unfinished.is_empty(),
        "{} missing or unfinished: {}; score again with --resume, and then merge",
        counted(unfinished.len(), "shard is", "shards are"),
        unfinished[..unfinished.len().min(NAMED_SHARDS)].join(", ")
    );
    rows.sort_by_key(|row| row.index);
    Ok(rows)
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let (options, output) = (&arguments.delivery, &arguments.folders[0]);
    let (record, shards) = find_shards(&arguments.folders)?;
    let _locks = arguments.folders.iter().map(|folder| Lock::exclusive(folder, "")).collect::<Result<Vec<_>>>()?;
    let rows = read_all(&record, &shards)?;
    let preset = record.settings.get("--masks");
    ensure!(
        preset.is_some() || options.export.is_none(),
        "{}: there are no masks to export; score the images again with --masks",
        output.display()
    );
    let transforms = preset.filter(|preset| *preset == "nerfstudio").map(|_| output.join("transforms.json"));
    let recorded = record.settings.get("--cameras").filter(|_| options.export.is_some() || transforms.is_some());
    let cameras = arguments.cameras.clone().or(recorded.map(|path| path_of(path))).map(Cameras::open).transpose()?;

    let images = rows.iter().flat_map(|row| [Some(&row.query), row.reference.as_ref()]).flatten();
    let images = images.chain(&record.references).map(|file| path_of(file));
    let inputs: Vec<_> = images.chain(cameras.iter().flat_map(Cameras::files).cloned()).collect();
    let written: Vec<_> = options.report.iter().chain(&options.export).chain(&transforms).cloned().collect();
    disk::protect(inputs.iter().map(PathBuf::as_path), &written)?;
    let _export_lock = finish::reserve(options, &arguments.folders)?;

    let ranker = Ranker::new(rows.iter().filter_map(|row| row.viewpoint.as_ref()));
    let mut delivery = Delivery::new(options, ranker, Progress::new("", 0, true), true);
    rows.into_iter().try_for_each(|row| delivery.push(row, |_| Ok(())))?;
    let rows = delivery.kept.unwrap_or_default();
    results::write_rows(&results::rows_file(output, None), &rows)?;
    if !options.quiet {
        let (images, shards) = (counted(rows.len(), "image", "images"), counted(shards.len(), "shard", "shards"));
        console::note(format_args!("{images} from {shards}: {}", delivery.summary));
    }
    let folders: Vec<_> = shards.into_values().cloned().collect();
    let threads = arguments.threads.count();
    let finished =
        Finished { rows: &rows, record: &record, folders: &folders, cameras: cameras.as_ref(), options, threads };
    Ok(finished.write(Some(output))?.max(delivery.summary.outcome()))
}
