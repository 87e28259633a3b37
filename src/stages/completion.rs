//! Completes the map with a checkpoint, and keeps what it has made of each reference.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::error::{Result, fail};
use crate::pixels::map::Map;
use crate::runtime::network::named::{NamedNetwork, map_of, map_width};
use crate::runtime::network::observer::Observer;
use crate::runtime::network::threads::join;
use crate::runtime::network::{Parsed, Value};

/// The most that the encodings of references may take, in bytes. The newest is always kept.
const CACHE_BYTES: usize = 96 << 20;

/// The name under which a graph takes the output at `index` of its reference encoder.
pub fn encoding_name(index: usize) -> String {
    format!("ref_encoding_{index}")
}

pub struct Completion {
    graph: NamedNetwork,
    /// The part of the network that sees only the reference.
    encoder: Option<NamedNetwork>,
    /// The encoder's outputs by reference, the most recently used last.
    encodings: Mutex<VecDeque<(u64, Vec<Value>)>>,
}

impl Completion {
    /// `offered` gives the name and shape of each input that the graphs may declare.
    /// `encoder` comes with the shapes of its outputs.
    pub fn new(
        graph: Parsed,
        encoder: Option<(Parsed, Vec<Vec<usize>>)>,
        mut offered: Vec<(String, Vec<usize>)>,
    ) -> Result<Completion> {
        let (encoder, encodings) = encoder.unzip();
        offered.extend(encodings.into_iter().flatten().enumerate().map(|(index, shape)| (encoding_name(index), shape)));
        let (graph, encoder) =
            join(|| NamedNetwork::new(graph, &offered), || encoder.map(|encoder| NamedNetwork::new(encoder, &offered)));
        let (graph, encoder) = (graph?, encoder.transpose()?);
        match graph.network.output_shapes().first() {
            Some(Some(shape)) => drop(map_width(shape)?),
            Some(None) => {}
            None => fail!(Graph, "it has no output"),
        }
        Ok(Completion { graph, encoder, encodings: Mutex::default() })
    }

    /// `inputs` holds a value for each declared input but the encodings. `reference` is the key of those in the cache.
    pub fn run(&self, reference: u64, mut inputs: Vec<(String, Value)>, observer: &mut Observer) -> Result<Map> {
        // Held while encoding, so that two threads do not encode one reference twice.
        let mut cache = self.encodings.lock();
        let cached = cache.iter().position(|(id, _)| *id == reference).and_then(|index| cache.remove(index));
        let encoder = self.encoder.as_ref().filter(|_| cached.is_none());
        let work = encoder.into_iter().chain([&self.graph]).map(|named| named.network.multiplications()).sum();
        let outputs = observer.with_progress(work, |observer| {
            let encoding = match encoder {
                Some(encoder) => encoder.run(&inputs, observer)?,
                None => cached.map(|(_, encoding)| encoding).unwrap_or_default(),
            };
            let bytes: usize = encoding.iter().map(|value| 4 * value.shape().iter().product::<usize>()).sum();
            if let Some(capacity) = CACHE_BYTES.checked_div(bytes) {
                let surplus = (cache.len() + 1).saturating_sub(capacity.max(1));
                cache.drain(..surplus);
                cache.push_back((reference, encoding.clone()));
            }
            drop(cache);
            inputs.extend(encoding.into_iter().enumerate().map(|(index, value)| (encoding_name(index), value)));
            self.graph.run(&inputs, observer)
        })?;
        map_of(&outputs[0])
    }
}
