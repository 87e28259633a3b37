//! What survives a restart. Each file is replaced whole, and none depends on another being written with it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::names;
use super::request::Request;
use crate::engine::snapshot::StoredThumbnail;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::files::{self, unwritable, write_whole};
use crate::monitor::Monitor;
use crate::monitor::alarm::Alarm;
use crate::monitor::look::Look;
use crate::monitor::memory::MOST_LEARNT;

/// Of the folder and all that is in it.
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize, Serialize)]
struct FolderVersion {
    version: u32,
}

/// What has been announced of a camera: the content of `alarm.json`.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
pub struct Standing {
    pub alarm: Option<Alarm>,
    pub snoozed_until: Option<SystemTime>,
}

/// The content of `learnt.bin`, before its CRC-32.
#[derive(Message)]
struct StoredMemory {
    /// A digest of the references' files. What was learnt beside others is not used.
    #[prost(string, tag = "1")]
    references: String,
    #[prost(message, repeated, tag = "2")]
    looks: Vec<StoredThumbnail>,
    /// Only release 0.1 wrote these.
    #[prost(message, repeated, tag = "3")]
    more_looks: Vec<StoredThumbnail>,
}

/// Makes the folder, or checks its version. No other watcher can use it while the returned file is open.
pub fn claim(folder: &Path) -> Result<File> {
    let (lock, format, cameras) = (folder.join("lock"), folder.join("priqa-watch.json"), folder.join("cameras"));
    let file =
        fs::create_dir_all(&cameras).and_then(|()| File::create(&lock)).map_err(|cause| unwritable(&lock, cause))?;
    if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        return Err(Error::at(ErrorKind::Output, folder, "another priqa watch is using it"));
    }
    if !format.exists() {
        save_json(&format, &FolderVersion { version: VERSION })?;
    }
    let FolderVersion { version } = read_json(&format)?;
    if version != VERSION {
        return Err(Error::at(
            ErrorKind::Input,
            &format,
            format_args!("its version is {version}, and this priqa reads {VERSION}"),
        ));
    }
    let own = [lock, format, cameras];
    // A folder that also holds a user's files stays as open as it is.
    let is_own = files::entries(folder).all(|entry| own.contains(&entry.path()));
    if is_own {
        make_private(folder)
    } else {
        own.iter().for_each(|path| make_private(path))
    }
    Ok(file)
}

/// Leaves `path` and all below it to their owner alone. Some file systems have no owners.
pub fn make_private(path: &Path) {
    #[cfg(unix)]
    for entry in walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| !entry.file_type().is_symlink()) {
        let mode = if entry.path().is_dir() { 0o700 } else { 0o600 };
        fs::set_permissions(entry.path(), std::os::unix::fs::PermissionsExt::from_mode(mode)).ok();
    }
    #[cfg(not(unix))]
    let _ = path;
}

/// Guards a new file against other users, and against a loss of power where the file system can.
pub fn secure(file: &Path) {
    make_private(file);
    File::open(file).and_then(|file| file.sync_all()).ok();
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let bytes = files::read(file, MAX_BYTES).or_kind_at(ErrorKind::Input, file)?;
    serde_json::from_slice(&bytes).or_kind_at(ErrorKind::Input, file)
}

pub fn save_json(file: &Path, content: &impl Serialize) -> Result<()> {
    write_whole(file, |out| Ok(serde_json::to_writer(out, content)?)).map(|()| secure(file))
}

pub fn digest(files: &[PathBuf]) -> Result<String> {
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

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn evidence(&self) -> PathBuf {
        self.0.join("evidence")
    }

    /// Makes the folder, and removes what a killed watcher was writing.
    pub fn prepare(&self) {
        fs::create_dir_all(self.evidence()).ok();
        make_private(&self.0);
        let files = walkdir::WalkDir::new(&self.0).max_depth(2).into_iter().flatten().map(|entry| entry.into_path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "partial")) {
            fs::remove_file(file).ok();
        }
    }

    /// Leaves a file for the watcher, named by the time so that requests keep their order.
    #[cfg(feature = "cli")]
    pub fn ask(&self, request: Request) -> Result<()> {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
        write_whole(self.0.join(format!("{now:024}.{}", request.name())), |_| Ok(()))
    }

    /// What was asked for since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let verb = name.to_str()?.trim_start_matches(|own: char| own.is_ascii_digit() || own == '.');
            Some((entry.path(), Request::ALL.into_iter().find(|request| request.name() == verb)?))
        };
        let files = BTreeMap::from_iter(files::entries(&self.0).filter_map(parse));
        files.into_iter().filter(|(file, _)| fs::remove_file(file).is_ok()).map(|(_, request)| request).collect()
    }

    pub fn standing(&self) -> Result<Standing> {
        let file = self.0.join("alarm.json");
        if file.exists() { read_json(&file) } else { Ok(Standing::default()) }
    }

    pub fn save_standing(&self, standing: Standing) -> Result<()> {
        save_json(&self.0.join("alarm.json"), &standing)
    }
}

/// What a `learnt.bin` holds.
pub struct SavedMemory {
    references: String,
    pub looks: Vec<Arc<Look>>,
}

impl SavedMemory {
    pub fn parse(bytes: &[u8]) -> Option<SavedMemory> {
        let (content, _) =
            bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum)?;
        let StoredMemory { references, looks, more_looks } = StoredMemory::decode(content).ok()?;
        let looks = looks
            .into_iter()
            .chain(more_looks)
            .take(MOST_LEARNT)
            .map(|look| Some(Arc::new(Look::new(look.restore()?))));
        Some(SavedMemory { references, looks: looks.collect::<Option<_>>()? })
    }
}

pub struct MemoryFile {
    path: PathBuf,
    references: String,
}

impl MemoryFile {
    /// For what is learnt beside these references.
    pub fn new(path: PathBuf, references: &[PathBuf]) -> Result<MemoryFile> {
        Ok(MemoryFile { path, references: digest(references)? })
    }

    pub fn save(&self, Monitor { inspector, .. }: &Monitor) -> Result<()> {
        let looks = inspector.memory.learnt.iter().map(|look| StoredThumbnail::new(&look.thumbnail)).collect();
        let stored = StoredMemory { references: self.references.clone(), looks, more_looks: vec![] };
        let bytes = stored.encode_to_vec();
        let write = |out: &mut dyn Write| {
            out.write_all(&bytes).and_then(|()| out.write_all(&crc32fast::hash(&bytes).to_le_bytes()))
        };
        write_whole(&self.path, write).map(|()| secure(&self.path))
    }

    pub fn restore(&self, Monitor { inspector, .. }: &mut Monitor) -> Result<()> {
        if !inspector.learns || !self.path.exists() {
            return Ok(());
        }
        let bytes = files::read(&self.path, MAX_BYTES).or_kind_at(ErrorKind::Input, &self.path)?;
        let SavedMemory { references, looks } =
            SavedMemory::parse(&bytes).ok_or_else(|| Error::at(ErrorKind::Input, &self.path, "it is damaged"))?;
        if references == self.references {
            inspector.memory.learnt = looks;
        }
        Ok(())
    }
}
