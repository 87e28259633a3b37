//! A completion network that the user brings: the published one's weights, or an ONNX export.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::published;
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::runtime::network::Parsed;
use crate::runtime::network::threads::join;
use crate::runtime::network::weights::{Inspect, Weights, check_len};

const DEFAULT_SIZE: usize = 256;
/// Time grows with the fourth power of the size.
const MAX_SIZE: usize = 1024;

/// A network to complete the map with, in place of the model's own.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub(crate) path: PathBuf,
    pub(crate) size: usize,
}

pub(crate) struct Loaded {
    pub graph: Parsed,
    /// The reference's encoder, and the shapes of its outputs.
    pub encoder: Option<(Parsed, Vec<Vec<usize>>)>,
    /// Changes whenever the file, its external tensors or the size does.
    pub name: String,
}

impl Checkpoint {
    /// The published network's weights as safetensors, in `f32`, `f16` or `bf16`; or a `.onnx`
    /// file that takes the published inputs. It is read when the engine is built.
    pub fn new(path: impl AsRef<Path>) -> Checkpoint {
        Checkpoint { path: path.as_ref().into(), size: DEFAULT_SIZE }
    }

    /// The side at which the network runs: a multiple of 8, up to 1,024. The default is 256.
    pub fn size(self, size: usize) -> Checkpoint {
        Checkpoint { size, ..self }
    }

    /// Checks what can be checked without reading the file.
    pub(crate) fn check(&self) -> Result<()> {
        if !self.size.is_multiple_of(8) || !(8..=MAX_SIZE).contains(&self.size) {
            fail!(Usage, "the size is {}; it must be a multiple of 8, from 8 to {MAX_SIZE}", self.size);
        }
        Ok(())
    }

    fn has_extension(&self, extensions: &[&str]) -> bool {
        self.path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
    }

    /// `encoding_name` names the inputs through which the graph takes the encoder's outputs.
    pub(crate) fn load(&self, encoding_name: impl Fn(usize) -> String) -> Result<Loaded> {
        let (mut file, len) = files::open(&self.path).or_kind(ErrorKind::Model)?;
        let mut start = vec![];
        file.by_ref().take(4).read_to_end(&mut start).or_kind(ErrorKind::Model)?;
        if self.has_extension(&["pt", "pth", "ckpt"]) || start == b"PK\x03\x04" {
            let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
            let (from, to) = (quoted(&self.path), quoted(&self.path.with_extension("safetensors")));
            fail!(
                Model,
                "it is a PyTorch checkpoint; convert it with: python models/convert_checkpoint.py {from} {to}"
            );
        }
        check_len(len)?;
        let mut checksum = crc32fast::Hasher::new();
        let mut reader = Inspect(start.chain(file), |bytes: &[u8]| checksum.update(bytes));
        let (graph, encoder) = if self.has_extension(&["onnx"]) {
            let mut bytes = Vec::with_capacity(len as usize);
            reader.read_to_end(&mut bytes).or_kind(ErrorKind::Model)?;
            let (graph, external) = Parsed::from_onnx(bytes, Some(files::folder_of(&self.path)))?;
            checksum.combine(&external);
            graph.check_weights()?;
            (graph, None)
        } else {
            let weights = Weights::read(&mut reader, len)?;
            let graphs = (published::reference_encoder(self.size), published::completion(self.size, encoding_name));
            let (encoder, graph) =
                join(|| Parsed::from_graph(graphs.0, &weights), || Parsed::from_graph(graphs.1, &weights));
            let encoder = (encoder?, published::encoding_shapes(self.size));
            (graph?, Some(encoder))
        };
        Ok(Loaded { graph, encoder, name: format!("checkpoint-{:08x}-{}", checksum.finalize(), self.size) })
    }
}
