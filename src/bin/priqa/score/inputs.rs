//! The files that go with the queries, and a digest that changes when a row's inputs do.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;
use priqa::io::Cameras;
use sha2::{Digest, Sha256};

use super::areas::Areas;
use super::arguments::Arguments;
use super::companions::Companions;
use super::folders;
use super::geometry::Depths;
use super::jobs::Job;

/// A larger file is known by its length and time, so that refusing it takes no time.
const MAX_HASHED_BYTES: u64 = 512 << 20;

pub struct Inputs {
    /// The files behind `-r`.
    pub references: Vec<PathBuf>,
    pub partials: Option<[Companions; 2]>,
    pub cameras: Option<Cameras>,
    pub areas: Areas,
    pub depths: Option<Depths>,
    /// The files that every row depends on, and their digest.
    shared: Vec<PathBuf>,
    shared_digest: Sha256,
}

impl Inputs {
    /// `skipped` are the folders that this run writes to.
    pub fn new(arguments: &Arguments, skipped: &[PathBuf]) -> Result<Inputs> {
        let expand =
            |path: &PathBuf| if path.is_dir() { folders::some_images(path, skipped) } else { Ok(vec![path.clone()]) };
        let references = arguments.reference.iter().map(expand).collect::<Result<Vec<_>>>()?.concat();
        let partials = match (&arguments.partial_map, &arguments.partial_mask) {
            (Some(map), Some(mask)) => Some([Companions::new(map)?, Companions::new(mask)?]),
            _ => None,
        };
        let cameras = arguments.cameras.as_ref().map(Cameras::open).transpose()?;
        let mut shared = references.clone();
        shared.extend(cameras.iter().flat_map(Cameras::files).cloned());
        let mut shared_digest = Sha256::new();
        shared.iter().for_each(|file| add_file(&mut shared_digest, file));
        let (areas, depths) = (Areas::new(&arguments.areas)?, Depths::new(&arguments.depth)?);
        Ok(Inputs { references, partials, cameras, areas, depths, shared, shared_digest })
    }

    /// The files that only this job depends on.
    fn files_of<'a>(&'a self, job: &'a Job) -> Vec<&'a Path> {
        let mut files = vec![job.query.as_path()];
        files.extend(job.reference.as_deref());
        files.extend(self.partials.iter().flatten().filter_map(|companions| companions.of(job).ok()));
        files.extend(self.areas.mask_file(job));
        files.extend(self.depths.as_ref().and_then(|depths| depths.file_of(job).ok()));
        files
    }

    pub fn all_files<'a>(&'a self, jobs: &'a [Job]) -> impl Iterator<Item = &'a Path> {
        self.shared.iter().map(PathBuf::as_path).chain(jobs.iter().flat_map(|job| self.files_of(job)))
    }

    pub fn digest(&self, job: &Job) -> String {
        let mut digest = self.shared_digest.clone();
        self.files_of(job).into_iter().for_each(|file| add_file(&mut digest, file));
        short(digest)
    }
}

pub fn short(digest: Sha256) -> String {
    format!("{:.16x}", digest.finalize())
}

/// Contents count and times do not, so a copied or touched file is not scored again.
fn add_file(digest: &mut Sha256, file: &Path) {
    let describe = || -> io::Result<String> {
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() > MAX_HASHED_BYTES {
            return Ok(format!("{} {:?}", metadata.len(), metadata.modified()?));
        }
        let (mut reader, mut checksum) =
            (BufReader::with_capacity(1 << 16, File::open(file)?), crc32fast::Hasher::new());
        while !reader.fill_buf()?.is_empty() {
            checksum.update(reader.buffer());
            reader.consume(reader.buffer().len());
        }
        Ok(format!("{} {}", metadata.len(), checksum.finalize()))
    };
    digest.update(file.as_os_str().as_encoded_bytes());
    digest.update(format!("\0{}\0", describe().unwrap_or_default()));
}
