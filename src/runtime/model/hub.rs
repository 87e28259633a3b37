//! Where the Hugging Face cache keeps the backbone's weights.

use std::env;
use std::path::PathBuf;

use super::dinov2::{FILE, REPOSITORY, REVISION, SHA256};
use crate::error::{Error, ErrorKind, Result};

/// The path in a variable. A `~` is the home folder, also where no shell has seen it, as in a service's file.
pub fn variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    path.strip_prefix("~").ok().and_then(|below| Some(env::home_dir()?.join(below))).or(Some(path))
}

pub fn home() -> Option<PathBuf> {
    let caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

/// The backbone's part of the cache.
pub struct Cache {
    pub root: PathBuf,
    /// The name of its repository's folder.
    pub repository: String,
}

impl Cache {
    pub fn find() -> Result<Cache> {
        let named = variable("HF_HUB_CACHE").or_else(|| variable("HUGGINGFACE_HUB_CACHE"));
        let homeless =
            || Error::new(ErrorKind::ModelMissing, "there is no home folder for the model's cache; set HF_HOME");
        let root = named.or_else(|| Some(home()?.join("hub"))).ok_or_else(homeless)?;
        Ok(Cache { root, repository: format!("models--{}", REPOSITORY.replace('/', "--")) })
    }

    pub fn blob(&self) -> PathBuf {
        self.root.join(&self.repository).join("blobs").join(SHA256)
    }

    /// A link to the blob. Without symbolic links, as on Windows, it is the file itself.
    pub fn snapshot(&self) -> PathBuf {
        self.root.join(&self.repository).join("snapshots").join(REVISION).join(FILE)
    }

    /// The cached file, if there is one. Its content is not checked here.
    pub fn file(&self) -> Result<PathBuf> {
        let missing = || {
            let cause = format!("the weights of {REPOSITORY} are not in the cache");
            Error::at(ErrorKind::ModelMissing, &self.blob(), cause)
        };
        // Opening a file that cannot be reached tells why.
        [self.blob(), self.snapshot()].into_iter().find(|path| path.try_exists().unwrap_or(true)).ok_or_else(missing)
    }
}
