//! Downloads the backbone's weights into the Hugging Face cache, as the hub's own client does.
//!
//! The `hf-hub` crate's 1.0 does not resume, and its 0.5 cannot be given a timeout or a proxy.

mod proxy;
mod source;

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use sha2::{Digest, Sha256};

pub use self::source::is_offline;
use self::source::{Failure, Server};
use super::dinov2::{FILE_LEN, SHA256};
use super::hub::Cache;
use crate::error::{Error, Result};
use crate::files::{self, temporary, unwritable};

/// For requests in a row that bring nothing new.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new().with_max_delay(Duration::from_secs(8)).with_max_times(5);
const POLL: Duration = Duration::from_millis(200);

type OnProgress<'a> = &'a mut dyn FnMut(u64, u64);

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| unwritable(path, cause).advise("HF_HOME moves the cache")
}

fn open_to_write(path: &Path) -> Result<File> {
    let open = |()| File::options().write(true).create(true).truncate(false).open(path);
    fs::create_dir_all(files::folder_of(path)).and_then(open).map_err(cannot_write(path))
}

fn is_whole(path: &Path) -> bool {
    let mut digest = Sha256::new();
    let read = files::open(path).and_then(|(mut file, _)| io::copy(&mut file, &mut digest));
    read.is_ok() && format!("{:x}", digest.finalize()) == SHA256
}

/// Waits for another process's download for as long as that grows. The lock only saves work: two that download at
/// once write the same bytes to the same places.
fn wait_for_turn(cache: &Cache, patience: Duration, progress: OnProgress) -> Option<File> {
    let lock = open_to_write(&cache.root.join(".locks").join(&cache.repository).join(format!("{SHA256}.lock"))).ok()?;
    let (mut most, mut since) = (0, Instant::now());
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && since.elapsed() < patience {
        let blobs = files::entries(files::folder_of(&cache.blob()));
        let own = blobs.filter(|blob| blob.file_name().to_string_lossy().starts_with(&format!("{SHA256}.")));
        if let Some(len) = own.filter_map(|blob| Some(blob.metadata().ok()?.len())).max().filter(|&len| len > most) {
            (most, since) = (len, Instant::now());
        }
        progress(most.min(FILE_LEN), FILE_LEN);
        sleep(POLL);
    }
    Some(lock)
}

/// Fills the file at `path`, from where it ends.
fn complete(path: &Path, source: &mut Server, progress: OnProgress) -> Result<()> {
    let (mut file, mut failures, mut pauses) = (open_to_write(path)?, vec![], BACKOFF.build());
    let mut len = file.metadata().map_err(cannot_write(path))?.len();
    while len < FILE_LEN {
        progress(len, FILE_LEN);
        let mut ending = Failure::passing(format_args!("it ended before all {FILE_LEN} bytes had come"));
        for piece in source.pieces_from(len) {
            match piece {
                Ok((start, bytes)) => {
                    file.seek(SeekFrom::Start(start))
                        .and_then(|_| file.write_all(&bytes))
                        .map_err(cannot_write(path))?;
                    if start + bytes.len() as u64 > len {
                        (len, failures, pauses) = (start + bytes.len() as u64, vec![], BACKOFF.build());
                        progress(len.min(FILE_LEN), FILE_LEN);
                    }
                }
                Err(failure) => ending = failure,
            }
        }
        if source.drop_token_after(&ending) {
            continue;
        }
        let wait = pauses.next().and_then(|pause| ending.wait(pause));
        failures.push(ending.cause);
        match wait {
            _ if len >= FILE_LEN => {}
            Some(wait) => sleep(wait),
            None => {
                failures.dedup();
                return Err(source.failed(failures.join(", then ")));
            }
        }
    }
    Ok(())
}

/// The file appears in the cache only once its checksum matches. A download that was cut short goes on where it ended.
pub fn download(cache: &Cache, progress: OnProgress) -> Result<()> {
    let (mut source, blob, snapshot) = (Server::from_environment()?, cache.blob(), cache.snapshot());
    let partial = blob.with_extension("incomplete");
    fs::create_dir_all(files::folder_of(&snapshot)).map_err(cannot_write(&snapshot))?;
    let _lock = wait_for_turn(cache, source.patience, progress);
    temporary::sweep(files::folder_of(&blob), |_| true);
    while !is_whole(&blob) {
        let is_resumed = partial.metadata().is_ok_and(|file| file.len() > 0);
        let ending = complete(&partial, &mut source, progress);
        if ending.is_ok() && is_whole(&partial) {
            // Another process may have been quicker.
            fs::rename(&partial, &blob)
                .or_else(|cause| if blob.exists() { Ok(()) } else { Err(cannot_write(&blob)(cause)) })?;
            break;
        }
        if ending.is_ok() || partial.metadata().is_ok_and(|file| file.len() == 0) {
            fs::remove_file(&partial)
                .or_else(|cause| if partial.exists() { Err(cannot_write(&partial)(cause)) } else { Ok(()) })?;
        }
        ending?;
        if !is_resumed && !is_whole(&blob) {
            return Err(source.failed("what came does not have the published checksum"));
        }
    }
    fs::remove_file(&snapshot).ok();
    link_snapshot(cache).or_else(|_| fs::rename(&blob, &snapshot)).map_err(cannot_write(&snapshot))
}

/// Without its snapshot, other clients take a blob for a corrupt cache.
fn link_snapshot(cache: &Cache) -> io::Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;

    let snapshot = cache.snapshot();
    fs::create_dir_all(files::folder_of(&snapshot))?;
    let linked = symlink(Path::new("..").join("..").join("blobs").join(SHA256), &snapshot);
    if snapshot.exists() { Ok(()) } else { linked }
}
