//! What survives a restart. Each file is replaced whole, and none depends on another being written with it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::Message;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::names;
use crate::engine::snapshot::StoredThumbnail;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{self, unwritable, write_whole};
use crate::io::write_frame_png;
use crate::monitor::Monitor;
use crate::monitor::look::Look;
use crate::monitor::memory::{Learnt, MOST_LEARNT};
use crate::pixels::frame::Frame;

/// Of the folder and all that is in it.
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize, Serialize)]
struct FolderVersion {
    version: u32,
}

/// The content of `learnt.bin`, before its CRC-32.
#[derive(Message)]
struct StoredMemory {
    /// A digest of the references' files. What was learnt beside others is not used.
    #[prost(string, tag = "1")]
    references: String,
    #[prost(message, repeated, tag = "2")]
    anchors: Vec<StoredThumbnail>,
    #[prost(message, repeated, tag = "3")]
    recent: Vec<StoredThumbnail>,
    #[prost(bool, tag = "4")]
    damaged: bool,
}

/// Makes the folder, or checks its version. No other watcher can use it while the returned file is open.
pub fn claim(folder: &Path) -> Result<File> {
    let (lock, format) = (folder.join("lock"), folder.join("priqa-watch.json"));
    let file =
        fs::create_dir_all(folder).and_then(|()| File::create(&lock)).map_err(|cause| unwritable(&lock, cause))?;
    if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        return Err(Error::at(ErrorKind::Output, folder, "another priqa watch is using it"));
    }
    if !format.exists() {
        write_whole(&format, |out| Ok(serde_json::to_writer(out, &FolderVersion { version: VERSION })?))?;
        flush(&format);
    }
    let bytes = files::read(&format, MAX_BYTES).or_kind_at(ErrorKind::Input, &format)?;
    let FolderVersion { version } = serde_json::from_slice(&bytes).or_kind_at(ErrorKind::Input, &format)?;
    if version != VERSION {
        return Err(Error::at(
            ErrorKind::Input,
            &format,
            format_args!("its version is {version}, and this priqa reads {VERSION}"),
        ));
    }
    Ok(file)
}

/// Against a loss of power. Some file systems cannot.
fn flush(file: &Path) {
    File::open(file).and_then(|file| file.sync_all()).ok();
}

fn digest(files: &[PathBuf]) -> Result<String> {
    let mut hasher = Sha256::new();
    for path in files {
        let copied = files::open(path).and_then(|(mut file, _)| io::copy(&mut file, &mut hasher));
        copied.or_kind_at(ErrorKind::Input, path)?;
    }
    Ok(format!("{:x}", hasher.finalize())[..16].into())
}

/// One camera's folder.
#[derive(Clone)]
pub struct CameraState(PathBuf);

impl CameraState {
    pub fn new(state: &Path, camera: &str) -> CameraState {
        CameraState(state.join("cameras").join(names::in_path(camera)))
    }

    pub fn evidence(&self) -> PathBuf {
        self.0.join("evidence")
    }

    /// Removes what a killed watcher was writing.
    pub fn tidy(&self) {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "partial")) {
            fs::remove_file(file).ok();
        }
    }

    pub fn ask_to_accept(&self) -> Result<()> {
        write_whole(self.0.join("accept"), |_| Ok(()))
    }

    /// Whether that was asked for since the last call.
    pub fn take_request(&self) -> bool {
        fs::remove_file(self.0.join("accept")).is_ok()
    }

    /// Where an accepted frame is kept. It stands in for the `configured` references until they change.
    pub fn own_reference(&self, configured: &[PathBuf]) -> Result<PathBuf> {
        let name = if configured.is_empty() {
            "reference.png".into()
        } else {
            format!("reference-{}.png", digest(configured)?)
        };
        Ok(self.0.join(name))
    }

    pub fn save_reference(&self, path: &Path, frame: Frame) -> Result<()> {
        write_frame_png(path, frame).map(|()| flush(path))
    }

    /// What was learnt beside these references.
    pub fn memory(&self, references: &[PathBuf]) -> Result<MemoryFile> {
        Ok(MemoryFile { path: self.0.join("learnt.bin"), references: digest(references)? })
    }
}

/// What a `learnt.bin` holds.
pub struct SavedMemory {
    references: String,
    pub anchors: Learnt,
    pub recent: Learnt,
    damaged: bool,
}

impl SavedMemory {
    pub fn parse(bytes: &[u8]) -> Option<SavedMemory> {
        let (content, _) =
            bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum)?;
        let StoredMemory { references, anchors, recent, damaged } = StoredMemory::decode(content).ok()?;
        let looks = |stored: Vec<StoredThumbnail>| {
            let looks = stored.into_iter().take(MOST_LEARNT).map(|look| Some(Arc::new(Look::new(look.restore()?))));
            looks.collect::<Option<_>>().map(|looks| Learnt { looks, added: 0 })
        };
        Some(SavedMemory { references, anchors: looks(anchors)?, recent: looks(recent)?, damaged })
    }
}

pub struct MemoryFile {
    path: PathBuf,
    references: String,
}

impl MemoryFile {
    pub fn save(&self, Monitor { inspector, .. }: &Monitor) -> Result<()> {
        let [anchors, recent] = [&inspector.memory.anchors, &inspector.memory.recent]
            .map(|learnt| learnt.looks.iter().map(|look| StoredThumbnail::new(&look.thumbnail)).collect());
        let stored = StoredMemory { references: self.references.clone(), anchors, recent, damaged: inspector.damaged };
        let bytes = stored.encode_to_vec();
        let write = |out: &mut dyn Write| {
            out.write_all(&bytes).and_then(|()| out.write_all(&crc32fast::hash(&bytes).to_le_bytes()))
        };
        write_whole(&self.path, write).map(|()| flush(&self.path))
    }

    pub fn restore(&self, Monitor { inspector, .. }: &mut Monitor) -> Result<()> {
        if !inspector.learns || !self.path.exists() {
            return Ok(());
        }
        let bytes = files::read(&self.path, MAX_BYTES).or_kind_at(ErrorKind::Input, &self.path)?;
        let SavedMemory { references, anchors, recent, damaged } =
            SavedMemory::parse(&bytes).ok_or_else(|| Error::at(ErrorKind::Input, &self.path, "it is damaged"))?;
        if references == self.references {
            (inspector.memory.anchors, inspector.memory.recent, inspector.damaged) = (anchors, recent, damaged);
        }
        Ok(())
    }
}
