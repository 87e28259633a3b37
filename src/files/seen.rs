//! What a file held when it was about to be read, and whether it still does.

use std::fs::Metadata;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use twox_hash::XxHash3_128;

use super::read::{check_len, open};
use crate::error::{Error, ErrorKind, OrKind, Result};

/// No larger image or depth map is read, so none is hashed.
pub const MAX_IMAGE_BYTES: u64 = 4 << 30;
/// The coarsest step of a file system's clock. A file that is younger can change without its times doing so.
const CLOCK_STEP: Duration = Duration::from_secs(2);
/// Writing a larger file takes long enough to move its times.
const MAX_REHASHED_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// Unlike the time of modification, this cannot be set back.
    #[cfg(unix)]
    changed: [i64; 2],
}

impl Stamp {
    fn of(path: &Path) -> Option<Stamp> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        path.metadata().ok().filter(Metadata::is_file).map(|file| Stamp {
            len: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            changed: [file.ctime(), file.ctime_nsec()],
        })
    }

    fn can_miss_a_change(&self) -> bool {
        let is_old = self.modified.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > CLOCK_STEP);
        !is_old && self.len <= MAX_REHASHED_BYTES
    }
}

/// Take it before reading a file, and [check](Self::check) it afterwards. Its digest is then that of what was read.
#[derive(Clone, Debug)]
pub struct Seen {
    pub path: PathBuf,
    digest: Result<String>,
    stamp: Option<Stamp>,
    needs_rehashing: bool,
}

/// The XXH128 of a file.
pub fn content_digest(path: &Path, max_bytes: u64) -> io::Result<u128> {
    let ((file, len), mut hasher) = (open(path)?, XxHash3_128::new());
    check_len(len, max_bytes)?;
    let mut reader = BufReader::with_capacity(1 << 16, file);
    while !reader.fill_buf()?.is_empty() {
        hasher.write(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hasher.finish_128())
}

fn digest(path: &Path, max_bytes: u64) -> io::Result<String> {
    content_digest(path, max_bytes).map(|digest| format!("{digest:032x}"))
}

impl Seen {
    pub fn image(path: &Path) -> Seen {
        Seen::up_to(path, MAX_IMAGE_BYTES)
    }

    pub fn up_to(path: &Path, max_bytes: u64) -> Seen {
        let stamp = Stamp::of(path);
        let needs_rehashing = stamp.as_ref().is_some_and(Stamp::can_miss_a_change);
        Seen {
            path: path.into(),
            digest: digest(path, max_bytes).or_kind_at(ErrorKind::Input, path),
            stamp,
            needs_rehashing,
        }
    }

    /// Its XXH128, if it could be read. A copied or touched file keeps it.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref().ok()
    }

    pub fn has_changed(&self) -> bool {
        let differs = || digest(&self.path, MAX_REHASHED_BYTES).ok().as_deref() != self.digest();
        Stamp::of(&self.path) != self.stamp || (self.needs_rehashing && differs())
    }

    pub fn check(&self) -> Result<()> {
        self.digest.as_ref().map_err(Error::clone)?;
        if self.has_changed() { Err(self.changed()) } else { Ok(()) }
    }

    pub fn changed(&self) -> Error {
        Error::at(ErrorKind::Input, &self.path, "it changed while it was in use")
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn content_decides_the_digest_and_any_rewrite_shows() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(Seen::image(file.path()).digest(), Some("99aa06d3014798d86001c324468d497f"));
        fs::write(&file, "one").unwrap();
        let (seen, time) = (Seen::image(file.path()), file.path().metadata().unwrap().modified().unwrap());
        assert!(seen.check().is_ok());
        fs::write(&file, "two").unwrap();
        File::options().write(true).open(&file).unwrap().set_modified(time).unwrap();
        assert!(seen.check().unwrap_err().to_string().contains("changed"));
        fs::write(&file, "one").unwrap();
        assert_eq!(Seen::image(file.path()).digest(), seen.digest());
        assert!(Seen::up_to(file.path(), 2).check().unwrap_err().to_string().contains("limit"));
    }
}
