//! The digest of the first release's rows, which list no files.

use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::files;
use crate::runtime::network::weights::Inspect;

/// A larger file went by its length and its time.
const MAX_HASHED_BYTES: u64 = 512 << 20;

fn description(file: &Path) -> io::Result<String> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_HASHED_BYTES {
        return Ok(format!("{} {:?}", metadata.len(), metadata.modified()?));
    }
    let mut checksum = crc32fast::Hasher::new();
    io::copy(Inspect(files::open(file)?.0, |bytes: &[u8]| checksum.update(bytes)).by_ref(), &mut io::sink())?;
    Ok(format!("{} {}", metadata.len(), checksum.finalize()))
}

fn with_file(digest: Sha256, file: impl AsRef<Path>) -> Sha256 {
    let (file, description) = (file.as_ref(), description(file.as_ref()).unwrap_or_default());
    digest.chain_update(file.as_os_str().as_encoded_bytes()).chain_update(format!("\0{description}\0"))
}

pub struct SharedDigest(Sha256);

impl SharedDigest {
    pub fn new(files: impl Iterator<Item = impl AsRef<Path>>) -> SharedDigest {
        SharedDigest(files.fold(Sha256::new(), with_file))
    }

    pub fn inputs(&self, files: impl Iterator<Item = impl AsRef<Path>>) -> String {
        format!("{:.16x}", files.fold(self.0.clone(), with_file).finalize())
    }
}
