//! The default model: the backbone's weights and our two graphs, and where they come from.

pub(crate) mod checkpoint;
pub(crate) mod dinov2;
#[cfg(feature = "fetch")]
mod download;
mod hub;
mod int8;
mod packed;
mod precision;
mod published;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::precision::Precision;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::runtime::network::weights::Weights;

const COMPLETION_GRAPH: &[u8] = include_bytes!("../../../models/completion.onnx");
/// The tensor that holds the completion graph's bytes.
const COMPLETION: &str = "completion.onnx";
const REFINEMENT_GRAPH: &[u8] = include_bytes!("../../../models/refinement.onnx");
/// The same for the refinement graph, which a packed model of version 1 lacks.
const REFINEMENT: &str = "refinement.onnx";

/// The weights that an [`Engine`](crate::Engine) is built from. Drop it afterwards:
/// the engine keeps what it needs. Only a packed int8 backbone is shared and not copied.
#[derive(Clone)]
pub struct Model {
    weights: Weights,
    name: String,
    packed_as: Option<Precision>,
    path: Option<PathBuf>,
}

impl Model {
    /// Opens a packed model, or `model.safetensors` of `facebook/dinov2-small`, or its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Model> {
        let path = path.as_ref();
        let path = if path.is_dir() { path.join(dinov2::FILE) } else { path.into() };
        let model = files::open(&path).or_kind(ErrorKind::Model).and_then(|(file, len)| Model::read(file, len));
        let model = model.map_err(|error| error.in_file(&path))?;
        Ok(Model { path: Some(path), ..model })
    }

    /// Reads a model from the bytes of a file that [`Model::open`] takes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Model> {
        Model::read(bytes, bytes.len() as u64)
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
        if !download::is_offline() {
            let cache = hub::Cache::find()?;
            if cached.is_err() {
                download::download(&cache, &mut { progress })?;
                return Model::cached();
            }
            // The first release left only the blob. The cache may be read-only.
            download::link_snapshot(&cache).ok();
        }
        drop(progress);
        cached
    }

    fn read(mut reader: impl Read, len: u64) -> Result<Model> {
        let mut start = vec![];
        reader.by_ref().take(9).read_to_end(&mut start).or_kind(ErrorKind::Model)?;
        let reader = start.chain(reader);
        let (weights, packed_as) = if start.starts_with(&packed::MAGIC) {
            let weights = packed::read(reader, len)?;
            let precision = if weights.has::<i8>("blocks.0.qkv.weight") { Precision::Int8 } else { Precision::F32 };
            (weights, Some(precision))
        } else if start.get(8) == Some(&b'{') {
            let mut weights = dinov2::read_published(reader, len)?;
            weights.insert(COMPLETION, &[COMPLETION_GRAPH.len()], COMPLETION_GRAPH)?;
            weights.insert(REFINEMENT, &[REFINEMENT_GRAPH.len()], REFINEMENT_GRAPH)?;
            (weights, None)
        } else {
            fail!(Model, "it is neither a packed priqa model nor the weights of {}", dinov2::REPOSITORY);
        };
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(weights.values(COMPLETION)?);
        hasher.update(weights.values(REFINEMENT).unwrap_or_default());
        let name = format!("priqa-{:08x}", hasher.finalize());
        Ok(Model { weights, name, packed_as, path: None })
    }

    /// Writes everything that an engine needs into one versioned, checksummed file. A model that is
    /// packed already cannot change its precision. It replaces no file but a packed model.
    pub fn pack(&self, path: impl AsRef<Path>, precision: Precision) -> Result<()> {
        let path = path.as_ref();
        packed::check_replaceable(path)?;
        let weights = self.backbone_weights(precision)?;
        let write =
            |staged: &Path| files::write_whole(staged, |writer| packed::write(&weights, self.version(), writer));
        files::replace::write_checked(path, || packed::check_replaceable(path), write)
    }

    /// A name that changes whenever the completion network or the refinement network does.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A packed model's one precision. The publisher's weights serve any, and give `None`.
    pub fn precision(&self) -> Option<Precision> {
        self.packed_as
    }

    /// The version of a packed model's format.
    pub fn format_version(&self) -> Option<u32> {
        self.packed_as.map(|_| self.version())
    }

    /// The oldest version of the format that holds this model.
    fn version(&self) -> u32 {
        if self.refinement_graph().is_some() { 2 } else { 1 }
    }

    /// The file that was read, if any.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Names this model's file in `error`.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.path.iter().fold(error, |error, path| error.in_file(path))
    }

    pub(crate) fn backbone_weights(&self, precision: Precision) -> Result<Weights> {
        match self.packed_as {
            None if precision == Precision::Int8 => int8::quantised(self.weights.clone()),
            Some(packed) if packed != precision => {
                let (packed, precision) = (packed.name(), precision.name());
                let error = Error::new(ErrorKind::Model, format_args!("it is packed as {packed}, not {precision}"));
                Err(self.blame(error))
            }
            _ => Ok(self.weights.clone()),
        }
    }

    pub(crate) fn completion_graph(&self) -> Result<&[u8]> {
        self.weights.values(COMPLETION)
    }

    pub(crate) fn refinement_graph(&self) -> Option<&[u8]> {
        self.weights.values(REFINEMENT).ok()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Model({})", self.name)
    }
}
