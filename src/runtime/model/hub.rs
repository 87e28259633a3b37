//! Where the Hugging Face cache keeps the backbone's weights.

use std::env;
use std::path::PathBuf;

use super::dinov2::{FILE, REPOSITORY, REVISION, SHA256};
use crate::error::{Result, fail};

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn repository() -> Result<PathBuf> {
    let home = || {
        variable("XDG_CACHE_HOME")
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .map(|cache| cache.join("huggingface"))
    };
    let named = variable("HF_HUB_CACHE").or_else(|| variable("HUGGINGFACE_HUB_CACHE"));
    match named.or_else(|| Some(variable("HF_HOME").or_else(home)?.join("hub"))) {
        Some(cache) => Ok(cache.join(format!("models--{}", REPOSITORY.replace('/', "--")))),
        None => fail!(ModelMissing, "there is no home folder for the model's cache; set HF_HOME"),
    }
}

/// Where a download goes: the place at which Hugging Face's own clients look for these bytes.
pub fn blob() -> Result<PathBuf> {
    Ok(repository()?.join("blobs").join(SHA256))
}

/// The cached file, if there is one. Its content is not checked here.
pub fn cached() -> Result<Option<PathBuf>> {
    // Without symbolic links, as on Windows, the clients keep the file in the snapshot alone.
    let snapshot = repository()?.join("snapshots").join(REVISION).join(FILE);
    Ok([blob()?, snapshot].into_iter().find(|path| path.is_file()))
}
