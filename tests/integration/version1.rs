//! Files in the formats' first versions. `tests/data/version1` is never written again.

use std::borrow::Cow;
use std::fs;

use safetensors::{Dtype, SafeTensors, View};

use crate::support::Sandbox;

pub const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version1");
const HEADER: &[u8] = b"PRIQAMDL\x01\0\0\0";

struct Tensor(Dtype, Vec<usize>, Vec<u8>);

impl View for Tensor {
    fn dtype(&self) -> Dtype {
        self.0
    }
    fn shape(&self) -> &[usize] {
        &self.1
    }
    fn data(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(&self.2)
    }
    fn data_len(&self) -> usize {
        self.2.len()
    }
}

/// The tensors of a packed int8 backbone, with made-up values.
fn made_up_backbone() -> Vec<(String, Tensor)> {
    let (mut tensors, mut state) = (vec![], 1u64);
    let mut add = |name: String, shape: &[usize], centre_and_step: Option<(f32, f32)>| {
        let steps = (0..shape.iter().product()).map(|_: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 56) as i8 / 8
        });
        let (dtype, bytes) = match centre_and_step {
            Some((centre, step)) => {
                (Dtype::F32, steps.flat_map(|steps| (centre + step * f32::from(steps)).to_le_bytes()).collect())
            }
            None => (Dtype::I8, steps.map(i8::cast_unsigned).collect()),
        };
        tensors.push((name, Tensor(dtype, shape.into(), bytes)));
    };
    let (small, near_one) = (Some((0.0, 0.004)), Some((1.0, 0.01)));
    add("positions".into(), &[257, 384], small);
    add("patches.weight".into(), &[384, 588], small);
    let mut norms = vec!["norm".to_string()];
    for block in 0..12 {
        norms.extend([1, 2].map(|norm| format!("blocks.{block}.norm{norm}")));
        for (layer, shape) in
            [("qkv", [1152, 384]), ("attended", [384, 384]), ("fc1", [1536, 384]), ("fc2", [384, 1536])]
        {
            add(format!("blocks.{block}.{layer}.weight"), &shape, None);
            add(format!("blocks.{block}.{layer}.scale"), &shape[..1], Some((0.003, 0.0001)));
            add(format!("blocks.{block}.{layer}.bias"), &shape[..1], small);
        }
    }
    for norm in norms {
        add(format!("{norm}.weight"), &[384], near_one);
        add(format!("{norm}.bias"), &[384], small);
    }
    tensors
}

/// A packed model with that backbone and the completion network `graph`.
pub fn packed_model(graph: &[u8]) -> Vec<u8> {
    packed(HEADER, made_up_backbone(), &[("completion.onnx", graph)])
}

/// The same in version 2, which adds a refinement network, and hidden units in `f32` to the backbone.
pub fn packed_model_2(completion: &[u8], refinement: &[u8]) -> Vec<u8> {
    let mut tensors = made_up_backbone();
    for (name, shape) in [("1.weight", &[64, 384][..]), ("1.bias", &[64]), ("2.weight", &[384, 64]), ("2.bias", &[384])]
    {
        let values =
            (0..shape.iter().product()).flat_map(|at: usize| (0.01 * (at * at % 23) as f32 - 0.08).to_le_bytes());
        tensors.push((format!("blocks.0.exact_fc{name}"), Tensor(Dtype::F32, shape.into(), values.collect())));
    }
    packed(b"PRIQAMDL\x02\0\0\0", tensors, &[("completion.onnx", completion), ("refinement.onnx", refinement)])
}

fn packed(header: &[u8], mut tensors: Vec<(String, Tensor)>, graphs: &[(&str, &[u8])]) -> Vec<u8> {
    tensors
        .extend(graphs.iter().map(|&(name, graph)| (name.into(), Tensor(Dtype::U8, vec![graph.len()], graph.into()))));
    let body = [header, &safetensors::serialize(tensors, None).unwrap()].concat();
    [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
}

/// The stored files, and `whole.priqa`: the stored model, whose map is `best_match`, with a backbone added.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in walkdir::WalkDir::new(STORED).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        sandbox.copy(file.path(), file.path().strip_prefix(STORED).unwrap().to_str().unwrap());
    }
    let small = fs::read(sandbox.path("model.priqa")).unwrap();
    let tensors = SafeTensors::deserialize(&small[HEADER.len()..small.len() - 4]).unwrap();
    sandbox.write("whole.priqa", packed_model(tensors.tensor("completion.onnx").unwrap().data()));
    sandbox
}
