//! What the tests share: the example images, a packed model, and a way to run the binary.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use priqa::{Engine, Model, Precision};
use serde_json::Value;

/// The example's left view with its engine smeared, the same view undamaged, and the right view.
pub const QUERY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/query.png");
pub const CLEAN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/clean.png");
pub const REFERENCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/reference.png");

/// The publisher's weights.
pub static MODEL: LazyLock<Model> = LazyLock::new(|| Model::fetch(|_, _| {}).unwrap());

/// Those weights packed as int8, which the binary loads quickly.
pub static PACKED: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("int8.priqa");
    MODEL.pack(&path, Precision::Int8).unwrap();
    path
});

/// The default engine, on its caller's thread.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::builder().threads(1).build(&MODEL).unwrap());

/// An empty folder to run the binary in, removed when dropped.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn copy(&self, from: impl AsRef<Path>, name: &str) {
        self.write(name, std::fs::read(from).unwrap());
    }

    pub fn save(&self, name: &str, image: &image::RgbImage) {
        self.write(name, []);
        image.save(self.path(name)).unwrap();
    }

    /// The binary with the packed model, an empty cache and no network.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_priqa"));
        command.args(arguments).current_dir(self.0.path());
        command.env("PRIQA_MODEL", &*PACKED).env("HF_HUB_CACHE", self.path("cache")).env("HF_HUB_OFFLINE", "1");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// For arguments without spaces.
    pub fn run_line(&self, line: &str) -> Run {
        self.run(&Vec::from_iter(line.split_whitespace()))
    }

    /// A checksum of each file below `folder`.
    pub fn contents(&self, folder: &str) -> BTreeMap<PathBuf, u32> {
        let files =
            walkdir::WalkDir::new(self.path(folder)).into_iter().flatten().filter(|entry| entry.path().is_file());
        let below = |file: &Path| file.strip_prefix(self.path(folder)).unwrap().into();
        files.map(|file| (below(file.path()), crc32fast::hash(&std::fs::read(file.path()).unwrap()))).collect()
    }
}

/// How a run of the binary ended.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Run {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    /// Checks the exit code, and that stderr says each of `phrases`.
    #[track_caller]
    pub fn expect(self, code: i32, phrases: &[&str]) -> Run {
        assert_eq!(self.code, Some(code), "{self:?}");
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no {phrase:?} in {self:?}");
        }
        self
    }

    /// The JSON lines of stdout.
    pub fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The shape, as its header spells it, and the values of a float32 `.npy` file.
pub fn read_npy(path: impl AsRef<Path>) -> (String, Vec<f32>) {
    let bytes = std::fs::read(path).unwrap();
    let (header, values) = bytes[10..].split_at(u16::from_le_bytes([bytes[8], bytes[9]]).into());
    let shape = str::from_utf8(header).unwrap().split(['(', ')']).nth(1).unwrap();
    (shape.into(), values.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

/// One field of each row.
pub fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row[field].clone()).collect()
}

pub fn rgb(file: impl AsRef<Path>) -> image::RgbImage {
    image::open(file).unwrap().into_rgb8()
}

/// Seeded blotches, which share nothing with the examples.
pub fn another_scene(width: u32, height: u32) -> image::RgbImage {
    image::imageops::resize(&noise(24, 16), width, height, image::imageops::FilterType::Nearest)
}

/// Seeded random pixels.
pub fn noise(width: u32, height: u32) -> image::RgbImage {
    let mut rng = fastrand::Rng::with_seed(7);
    image::RgbImage::from_fn(width, height, |_, _| [rng.u8(..), rng.u8(..), rng.u8(..)].into())
}
