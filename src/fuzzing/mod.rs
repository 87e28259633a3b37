//! What a fuzzer runs: each of our parsers on arbitrary bytes, and what must hold for whatever it accepts.
//! The inputs to start from, and those that once showed a fault, are in `tests/data/fuzz`.

#[cfg(test)]
mod tests;

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use crate::batch::{Event, Job, Merge, Plan, Runner};
use crate::io::points::{Point, read_points};
use crate::io::{Cameras, Image, VideoReader, read_depth, read_tensor};
use crate::monitor::watch::{self, Config};
use crate::pixels::frame::Frame;
use crate::pixels::geometry::{Camera, CameraModel};
use crate::runtime::model::Model;
use crate::splat::drawing::Style;
use crate::splat::{Splat, writing};
use crate::stages::backbone::INPUT_SIDE;

/// Parts the files of one input.
const NEXT_FILE: &[u8] = b"\n--next--\n";

/// A parser, and the files that it reads.
#[derive(Debug)]
pub struct Target {
    name: &'static str,
    files: &'static [&'static str],
    /// Gets the files' folder. `None` if the input was refused.
    read: fn(&Path) -> Option<()>,
}

const COLMAP: [&str; 6] = ["cameras.txt", "images.txt", "points3D.txt", "cameras.bin", "images.bin", "points3D.bin"];
const RESULTS: [&str; 6] = [
    "priqa-run.json",
    "results.jsonl",
    "priqa-run.0-of-2.json",
    "results.0-of-2.jsonl",
    "priqa-run.1-of-2.json",
    "results.1-of-2.jsonl",
];

const SOG: [&str; 8] = [
    "meta.json",
    "means_l.webp",
    "means_u.webp",
    "quats.webp",
    "scales.webp",
    "sh0.webp",
    "shN_centroids.webp",
    "shN_labels.webp",
];

static TARGETS: [Target; 16] = [
    Target { name: "colmap", files: &COLMAP, read: cameras },
    Target { name: "transforms", files: &["transforms.json"], read: cameras },
    Target { name: "gaussian-splatting", files: &["cameras.json"], read: cameras },
    Target { name: "ply", files: &["a.ply"], read: |folder| points(&folder.join("a.ply")) },
    Target {
        name: "npy",
        files: &["a"],
        read: |folder| depth(folder).or(read_tensor(folder.join("a")).ok().map(drop)),
    },
    Target { name: "splat", files: &["a.ply"], read: |folder| splat(&folder.join("a.ply")) },
    Target { name: "splat-records", files: &["a.splat"], read: |folder| splat(&folder.join("a.splat")) },
    Target { name: "sog", files: &SOG, read: |folder| splat(&folder.join("meta.json")) },
    Target { name: "depth", files: &["a"], read: depth },
    Target { name: "image", files: &["a"], read: |folder| Image::open(folder.join("a")).ok().map(|a| _ = a.frame()) },
    Target { name: "y4m", files: &["a"], read: video },
    Target { name: "model", files: &["a"], read: model },
    Target { name: "pairs", files: &["a.csv"], read: pairs },
    Target { name: "results", files: &RESULTS, read: results },
    Target { name: "state", files: &["priqa-watch.json", "learnt.bin"], read: state },
    Target { name: "config", files: &["a.toml"], read: |folder| Config::open(folder.join("a.toml")).ok().map(drop) },
];

impl Target {
    /// The target whose inputs are in the folder `name`.
    pub fn named(name: &str) -> Option<&'static Target> {
        TARGETS.iter().find(|target| target.name == name)
    }

    /// Writes the files of `input` to `folder`, and tells whether the parser accepts them. A fault is a panic.
    pub fn accepts(&self, mut input: &[u8], folder: &Path) -> bool {
        crate::error::silence_caught_panics();
        for file in self.files.iter().map(|name| folder.join(name)) {
            let end = input.windows(NEXT_FILE.len()).position(|bytes| bytes == NEXT_FILE);
            let own = &input[..end.unwrap_or(input.len())];
            input = end.map_or(&[], |end| &input[end + NEXT_FILE.len()..]);
            fs::remove_file(&file).ok();
            if !own.is_empty() {
                fs::write(file, own).expect("the folder takes files");
            }
        }
        (self.read)(folder).is_some()
    }
}

/// A fuzzer cannot guess a checksum.
fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn cameras(folder: &Path) -> Option<()> {
    let cameras = Cameras::open(folder).ok()?;
    for view in cameras.views() {
        cameras.find(view.name()).ok();
        let (width, height) = view.size().unwrap_or((2000, 1000));
        let Ok(camera) = view.camera(width, height) else { continue };
        let pixel = camera.unproject([10.0, 10.0], 1.0).and_then(|point| camera.project(point));
        let numbers = camera.parameters().into_iter().chain(camera.quaternion()).chain(camera.translation());
        assert!(numbers.chain(pixel.into_iter().flatten()).all(f64::is_finite), "{camera:?}");
    }
    cameras.points_file().filter(|file| file.starts_with(folder)).map(points);
    Some(())
}

fn points(file: &Path) -> Option<()> {
    let points = read_points(file).ok()?;
    assert!(points.iter().all(Point::is_finite) && points.len() as u64 <= file.metadata().ok()?.len());
    Some(())
}

fn splat(file: &Path) -> Option<()> {
    let (splat, again) = (Splat::open(file).ok()?, file.with_file_name("again.ply"));
    let camera = Camera::new(CameraModel::SimplePinhole, 40, 20, &[20.0, 20.0, 10.0]).expect("it is sound");
    let render = splat.draw(&camera, Style { background: [0.0; 3], shrinkage: 1.0, threads: 1 }).expect("it is small");
    assert!(render.depth.values().iter().all(|depth| *depth >= 0.0));
    writing::write_without(&again, &splat, &vec![false; splat.count()]).expect("what was read is written");
    Some(())
}

fn depth(folder: &Path) -> Option<()> {
    let depth = read_depth(folder.join("a"), None).ok()?;
    assert_eq!(depth.width() * depth.height(), depth.values().len());
    Some(())
}

fn video(folder: &Path) -> Option<()> {
    let (mut video, mut bytes) = (VideoReader::y4m(fs::File::open(folder.join("a")).ok()?).ok()?, vec![]);
    assert!(video.frame_rate().is_none_or(|rate| rate.is_finite() && rate > 0.0));
    while video.read(&mut bytes).ok()? {
        let frame = Frame::with_layout(&bytes, video.layout()).expect("a frame fits its layout");
        assert_eq!(frame.to_rgb().len(), 3 * frame.width() * frame.height());
    }
    Some(())
}

fn model(folder: &Path) -> Option<()> {
    let model = Model::from_bytes(&with_checksum(fs::read(folder.join("a")).ok()?)).ok()?;
    model.pack(folder.join("again"), model.precision()?).ok()?;
    assert_eq!(Model::open(folder.join("again")).expect("what was packed opens").precision(), model.precision());
    Some(())
}

fn pairs(folder: &Path) -> Option<()> {
    assert!(Plan::new(Job { pairs: Some(folder.join("a.csv")), ..Job::default() }).ok()?.row_count() > 0);
    Some(())
}

fn results(folder: &Path) -> Option<()> {
    let merged = Runner::new().threads(1).merge(&Merge { folders: vec![folder.into()], ..Merge::default() }, |event| {
        if let Event::Row(row) = event {
            assert!(row.score.is_none_or(|score| (0.0..=1.0).contains(&score)), "{row:?}");
        }
        ControlFlow::Continue(())
    });
    merged.ok().map(|summary| _ = summary.to_string())
}

fn state(folder: &Path) -> Option<()> {
    watch::state::claim(folder).ok()?;
    // A tilde stands for a thumbnail's pixels, which would otherwise draw nearly all mutations.
    let (short, pixels) = (fs::read(folder.join("learnt.bin")).ok()?, [b'a'; INPUT_SIDE * INPUT_SIDE]);
    let bytes = Vec::from_iter(short.splitn(4, |&byte| byte == b'~')).join(&pixels[..]);
    let memory = watch::state::SavedMemory::parse(&with_checksum(bytes))?;
    for look in &memory.looks {
        let thumbnail = &look.thumbnail;
        assert!(look.agreement(look).is_finite() && thumbnail.colour.is_finite() && !thumbnail.size.contains(&0));
    }
    Some(())
}
