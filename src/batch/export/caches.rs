//! The files that a trainer or a user derives from a data set, and that a trainer then prefers to it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::destination::{Changes, Destination, MODEL_FILES};
use super::transforms;
use crate::batch::store::ledger::Ledger;
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::files::seen::content_digest;
use crate::io::paths::bare;

/// Each file, and the one that it is made from.
const CONVERSIONS: [(&str, &str); 6] = [
    ("sparse/0/points3D.ply", "sparse/0/points3D.bin"),
    ("sparse/0/points3D.txt", "sparse/0/points3D.bin"),
    ("sparse/0/cameras.txt", "sparse/0/cameras.bin"),
    ("sparse/0/rigs.bin", "sparse/0/cameras.bin"),
    ("sparse/0/images.txt", "sparse/0/images.bin"),
    ("sparse/0/frames.bin", "sparse/0/images.bin"),
];

/// A file that is not priqa's.
struct DerivedFile {
    file: PathBuf,
    /// What it is made from, without an image's extension. A folder stands for all of its files.
    sources: Vec<PathBuf>,
}

/// The files in `images_2`, `images_2_png`, `masks_2` and the like.
fn downscaled(folder: &Path) -> Vec<DerivedFile> {
    let mut caches = vec![];
    for smaller in files::entries(folder) {
        let name = smaller.file_name().to_string_lossy().into_owned();
        let Some((kind @ ("images" | "masks"), factor)) = name.split_once('_') else { continue };
        if factor.trim_end_matches("_png").parse::<u32>().is_ok() {
            caches.extend(files::entries(&smaller.path()).map(|entry| DerivedFile {
                file: entry.path(),
                sources: vec![bare(&folder.join(kind).join(entry.file_name()))],
            }));
        }
    }
    caches
}

fn find(ledger: &Ledger, changes: &Changes) -> Vec<DerivedFile> {
    let folder = ledger.folder();
    let mut caches = downscaled(folder);
    caches.extend(
        CONVERSIONS.map(|(file, source)| DerivedFile { file: folder.join(file), sources: vec![folder.join(source)] }),
    );
    // Cameras in a form that this data set does not have.
    for file in MODEL_FILES.iter().chain([&transforms::FILE]).map(|name| folder.join(name)) {
        if changes.moves.iter().all(|(_, target)| *target != file) {
            caches.push(DerivedFile { file, sources: vec![folder.join("images"), folder.join("sparse/0")] });
        }
    }
    caches.retain(|cache| ledger.is_users(&cache.file));
    caches.sort_by(|a, b| a.file.cmp(&b.file));
    caches
}

/// Fails if `changes` would leave a cache out of date. Returns the caches that stay, without an image's extension.
pub fn check(destination: &Destination, changes: &Changes) -> Result<HashSet<PathBuf>> {
    let mut caches = find(destination.ledger, changes);
    if caches.is_empty() {
        return Ok(HashSet::new());
    }
    let digest = |file: &Path| content_digest(file, u64::MAX).ok();
    let replaced = changes.moves.iter().filter(|(staged, target)| digest(staged) != digest(target));
    let changed = replaced.map(|(_, target)| target).chain(&changes.obsolete);
    let changed = HashSet::<PathBuf>::from_iter(changed.flat_map(|file| [bare(file), file.with_file_name("")]));
    let is_stale = |cache: &&DerivedFile| cache.sources.iter().any(|source| changed.contains(source));

    destination.inherit(caches.iter().filter(is_stale).map(|cache| cache.file.clone()));
    caches.retain(|cache| destination.ledger.is_users(&cache.file));
    let mut stale = caches.iter().filter(is_stale);
    let Some(first) = stale.next() else { return Ok(caches.iter().map(|cache| bare(&cache.file)).collect()) };
    let others = match Vec::from_iter(stale.map(|cache| &cache.file))[..] {
        [] => String::new(),
        [only] => format!(", as would {}", only.display()),
        ref all @ [.., last] => format!(", as would {} more, up to {}", all.len(), last.display()),
    };
    let cause = format!("priqa did not write it, and it would be out of date for the new data set{others}");
    Err(Error::at(ErrorKind::Usage, &first.file, cause).advise("remove what is named, or export to another folder"))
}
