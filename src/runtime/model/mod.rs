//! The backbone's weights, and where they come from.

pub(crate) mod checkpoint;
pub(crate) mod dinov2;
#[cfg(feature = "fetch")]
mod download;
mod hub;
mod int8;
mod packed;
mod precision;
mod published;
mod quantised_copy;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use self::precision::Precision;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::runtime::network::weights::Weights;

pub(crate) const COMPLETION_GRAPH: &[u8] = include_bytes!("../../../models/completion.onnx");
pub(crate) const CAMERA_GRAPH: &[u8] = include_bytes!("../../../models/camera.onnx");
pub(crate) const CAPTURE_GRAPH: &[u8] = include_bytes!("../../../models/capture.onnx");
pub(crate) const REFINEMENT_GRAPH: &[u8] = include_bytes!("../../../models/refinement.onnx");
/// It changes whenever one of our networks does.
pub(crate) static NAME: LazyLock<String> = LazyLock::new(|| {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(COMPLETION_GRAPH);
    checksum.update(REFINEMENT_GRAPH);
    format!("priqa-{:08x}", checksum.finalize())
});

/// The backbone that an [`Engine`](crate::Engine) is built on; priqa's own networks are compiled in. Drop it afterwards:
/// the engine keeps what it needs.
#[derive(Clone)]
pub struct Model {
    /// Absent for the publisher's file, which has been checked, and is read only if an engine needs it.
    weights: Option<Weights>,
    /// A packed model's.
    format_version: Option<u32>,
    path: Option<PathBuf>,
}

impl Model {
    /// Opens a packed model, or `model.safetensors` of `facebook/dinov2-small`, or its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Model> {
        let path = path.as_ref();
        let path = if path.is_dir() { path.join(dinov2::FILE) } else { path.into() };
        let model = files::open(&path).or_kind(ErrorKind::Model).and_then(|(file, len)| Model::read(file, len, false));
        let model = model.map_err(|error| error.in_file(&path))?;
        Ok(Model { path: Some(path), ..model })
    }

    /// Reads a model from the bytes of a file that [`Model::open`] takes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Model> {
        Model::read(bytes, bytes.len() as u64, true)
    }

    /// Opens the weights in the Hugging Face cache, and never uses the network. If they are not there,
    /// the error is [`ErrorKind::ModelMissing`].
    pub fn cached() -> Result<Model> {
        Model::open(hub::Cache::find()?.file()?)
    }

    /// Opens the weights in the Hugging Face cache, after downloading them if they are missing or
    /// damaged. `progress` gets the bytes done and the total, during a download only.
    ///
    /// It follows the variables of Hugging Face's own client, such as `HF_HOME`, `HF_ENDPOINT`, `HF_TOKEN` and
    /// `HF_HUB_OFFLINE`, and those for proxies. Without the feature `fetch`, this is [`Model::cached`].
    pub fn fetch(progress: impl FnMut(u64, u64)) -> Result<Model> {
        let cached = Model::cached();
        #[cfg(feature = "fetch")]
        if cached.is_err() && !download::is_offline() {
            download::download(&hub::Cache::find()?, &mut { progress })?;
            return Model::cached();
        }
        drop(progress);
        cached
    }

    fn read(mut reader: impl Read, len: u64, is_only_chance: bool) -> Result<Model> {
        let mut start = vec![];
        reader.by_ref().take(9).read_to_end(&mut start).or_kind(ErrorKind::Model)?;
        let reader = start.chain(reader);
        let (weights, format_version) = if start.starts_with(&packed::MAGIC) {
            packed::read(reader, len).map(|(weights, version)| (Some(weights), Some(version)))?
        } else if start.get(8) == Some(&b'{') {
            match is_only_chance {
                true => (Some(dinov2::read_published(reader, len)?), None),
                false => dinov2::check_published(reader, len).map(|()| (None, None))?,
            }
        } else {
            fail!(Model, "it is neither a packed priqa model nor the weights of {}", dinov2::REPOSITORY);
        };
        Ok(Model { weights, format_version, path: None })
    }

    /// Writes the backbone into one versioned, checksummed file. A model that is
    /// packed already cannot change its precision. It replaces no file but a packed model.
    pub fn pack(&self, path: impl AsRef<Path>, precision: Precision) -> Result<()> {
        let path = path.as_ref();
        packed::check_replaceable(path)?;
        let weights = self.backbone_weights(precision)?;
        let write = |staged: &Path| files::write_whole(staged, |writer| packed::write(&weights, writer));
        files::replace::write_checked(path, || packed::check_replaceable(path), write)
    }

    /// The name of this priqa's own networks. Scores compare only under one name.
    pub fn name(&self) -> &str {
        &NAME
    }

    /// A packed model's one precision. The publisher's weights serve any, and give `None`.
    pub fn precision(&self) -> Option<Precision> {
        let precision =
            if self.weights.as_ref()?.has::<i8>("blocks.0.qkv.weight") { Precision::Int8 } else { Precision::F32 };
        self.format_version.map(|_| precision)
    }

    /// The version of a packed model's format.
    pub(crate) fn format_version(&self) -> Option<u32> {
        self.format_version
    }

    /// The file that was read, if any.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Names this model's file in `error`.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.in_file(path),
            None => error,
        }
    }

    pub(crate) fn backbone_weights(&self, precision: Precision) -> Result<Weights> {
        match self.precision() {
            None if precision == Precision::Int8 => {
                quantised_copy::get_or_make(|| int8::quantised(self.stored_weights()?))
            }
            Some(packed) if packed != precision => {
                let (packed, precision) = (packed.name(), precision.name());
                let error = Error::new(ErrorKind::Model, format_args!("it is packed as {packed}, not {precision}"));
                Err(self.blame(error))
            }
            _ => self.stored_weights(),
        }
    }

    fn stored_weights(&self) -> Result<Weights> {
        let read = || {
            let (file, len) =
                files::open(self.path.as_ref().expect("it came from a file")).or_kind(ErrorKind::Model)?;
            dinov2::read_published(file, len)
        };
        self.weights.clone().map_or_else(read, Ok).map_err(|error| self.blame(error))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Model({})", self.name())
    }
}
