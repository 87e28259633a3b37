//! DINOv2-small: its published weights, the tensors that we keep of them, and its graph.

use std::io::{self, BufReader, Read};

use ndarray::{Array2, ArrayView2, ArrayView3, Axis};
use sha2::{Digest, Sha256};

use super::precision::Precision;
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::runtime::network::graph::{Attribute, GraphBuilder, Wire};
use crate::runtime::network::weights::{Inspect, Weights};

pub const REPOSITORY: &str = "facebook/dinov2-small";
pub const REVISION: &str = "ed25f3a31f01632728cabb09d1542f84ab7b0056";
pub const FILE: &str = "model.safetensors";
pub const FILE_LEN: u64 = 88_249_960;
pub const SHA256: &str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";

/// Pixels along a patch's side, and patches along the image's.
pub const PATCH: usize = 14;
pub const GRID: usize = 16;
/// Channels of a token.
pub const WIDTH: usize = 384;
/// The class token, then the patches.
pub const TOKENS: usize = 1 + GRID * GRID;
pub const PATCH_VALUES: usize = 3 * PATCH * PATCH;

pub(super) const BLOCKS: usize = 12;
const HEADS: usize = 6;
const EPSILON: f32 = 1e-6;
const TRAINED_GRID: usize = 37;
/// A block's linear layers: name, outputs and inputs.
pub(super) const LAYERS: [(&str, usize, usize); 4] =
    [("qkv", 3 * WIDTH, WIDTH), ("attended", WIDTH, WIDTH), ("fc1", 4 * WIDTH, WIDTH), ("fc2", WIDTH, 4 * WIDTH)];
/// The hidden units of the first block that an int8 backbone keeps in `f32`, and their layers. Version 1 has none.
pub(super) const EXACT_UNITS: usize = 64;
pub(super) const EXACT_LAYERS: [(&str, usize, usize); 2] =
    [("exact_fc1", EXACT_UNITS, WIDTH), ("exact_fc2", WIDTH, EXACT_UNITS)];

/// Has `read` go through the publisher's file, and refuses any other.
fn checked<T>(reader: impl Read, len: u64, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
    if len != FILE_LEN {
        fail!(Model, "it has {len} bytes, but {FILE} of {REPOSITORY} has {FILE_LEN}");
    }
    let mut digest = Sha256::new();
    let content = read(&mut Inspect(reader, |bytes: &[u8]| digest.update(bytes)))?;
    if format!("{:x}", digest.finalize()) != SHA256 {
        fail!(Model, "its SHA-256 is not that of {FILE} of {REPOSITORY}");
    }
    Ok(content)
}

pub fn check_published(reader: impl Read, len: u64) -> Result<()> {
    checked(BufReader::with_capacity(1 << 18, reader), len, |file| {
        io::copy(file, &mut io::sink()).map(drop).or_kind(ErrorKind::Model)
    })
}

/// Reads the publisher's file as our `f32` tensors.
pub fn read_published(reader: impl Read, len: u64) -> Result<Weights> {
    simplify(checked(reader, len, |mut file| Weights::read(&mut file, len))?)
}

/// Joins q, k and v, folds the layer scales in, and makes one table of everything that is added
/// to the patches' embeddings. The resulting names are part of the packed format.
fn simplify(mut weights: Weights) -> Result<Weights> {
    let mut take = |name: &str| {
        let values = weights.values::<f32>(name).map(<[f32]>::to_vec);
        weights.remove(name);
        values
    };
    let mut ours = Weights::default();
    let positions = take("embeddings.position_embeddings")?;
    let mut table = position_table(&positions)?;
    let [class, bias] = ["cls_token", "patch_embeddings.projection.bias"]
        .map(|name| take(&format!("embeddings.{name}")).map(ndarray::Array1::from));
    table.row_mut(0).scaled_add(1.0, &class?);
    table.slice_axis_mut(Axis(0), (1..).into()).scaled_add(1.0, &bias?);
    ours.insert("positions", &[TOKENS, WIDTH], &table.into_raw_vec_and_offset().0)?;
    ours.insert("patches.weight", &[WIDTH, PATCH_VALUES], &take("embeddings.patch_embeddings.projection.weight")?)?;

    for part in ["weight", "bias"] {
        ours.insert(&format!("norm.{part}"), &[WIDTH], &take(&format!("layernorm.{part}"))?)?;
    }
    let sources: [(&[&str], _); 4] = [
        (&["attention.attention.query", "attention.attention.key", "attention.attention.value"], None),
        (&["attention.output.dense"], Some("layer_scale1")),
        (&["mlp.fc1"], None),
        (&["mlp.fc2"], Some("layer_scale2")),
    ];
    for (block, part) in (0..BLOCKS).flat_map(|block| [(block, "weight"), (block, "bias")]) {
        let published = |layer: &&str| format!("encoder.layer.{block}.{layer}.{part}");
        for norm in ["norm1", "norm2"] {
            ours.insert_from(&format!("blocks.{block}.{norm}.{part}"), &mut weights, &[published(&norm)])?;
        }
        for ((layer, ..), (sources, scale)) in LAYERS.into_iter().zip(sources) {
            let name = format!("blocks.{block}.{layer}.{part}");
            ours.insert_from(&name, &mut weights, &sources.iter().map(published).collect::<Vec<_>>())?;
            if let Some(scale) = scale {
                ours.scale_rows(&name, weights.values(&format!("encoder.layer.{block}.{scale}.lambda1"))?)?;
            }
        }
    }
    Ok(ours)
}

/// The class token's position, then the patches' resized as PyTorch's `bicubic` does.
fn position_table(trained: &[f32]) -> Result<Array2<f32>> {
    let cubic = |distance: f32| match distance.abs() {
        d if d <= 1.0 => (1.25 * d - 2.25) * d * d + 1.0,
        d => -0.75 * (((d - 5.0) * d + 8.0) * d - 4.0),
    };
    let taps = |index: usize| {
        let centre = (index as f32 + 0.5) * TRAINED_GRID as f32 / GRID as f32 - 0.5;
        [-1.0, 0.0, 1.0, 2.0]
            .map(|offset| centre.floor() + offset)
            .map(|tap| ((tap as usize).min(TRAINED_GRID - 1), cubic(tap - centre)))
    };
    let (class, patches) = trained.split_at(WIDTH);
    let patches = ArrayView3::from_shape((TRAINED_GRID, TRAINED_GRID, WIDTH), patches).or_kind(ErrorKind::Model)?;
    let mut table = Array2::zeros((TOKENS, WIDTH));
    table
        .slice_axis_mut(Axis(0), (..1).into())
        .assign(&ArrayView2::from_shape((1, WIDTH), class).or_kind(ErrorKind::Model)?);
    for (patch, mut row) in table.axis_iter_mut(Axis(0)).skip(1).enumerate() {
        for (y, down) in taps(patch / GRID) {
            for (x, across) in taps(patch % GRID) {
                row.scaled_add(down * across, &patches.index_axis(Axis(0), y).row(x));
            }
        }
    }
    Ok(table)
}

/// From `patches`, one row of normalised pixels for each token (zeros for the class token), to
/// `[1, TOKENS, WIDTH]` after the final layer norm.
pub fn graph(weights: &Weights, precision: Precision) -> GraphBuilder {
    let norm = |graph: &mut GraphBuilder, name: &str| {
        vec![
            ("norm_weight", graph.weight(&format!("{name}.weight"), &[WIDTH])),
            ("norm_bias", graph.weight(&format!("{name}.bias"), &[WIDTH])),
        ]
    };
    let layer = |graph: &mut GraphBuilder, block: usize, (name, outputs, inputs): (&str, usize, usize), precision| {
        let mut part =
            |role: &'static str, shape: &[usize]| (role, graph.weight(&format!("blocks.{block}.{name}.{role}"), shape));
        let mut parts = vec![part("weight", &[outputs, inputs]), part("bias", &[outputs])];
        parts.extend((precision == Precision::Int8).then(|| part("scale", &[outputs])));
        parts
    };
    let residual = |tokens: &Wire| vec![("residual", tokens.clone())];

    let mut graph = GraphBuilder::default();
    let g = &mut graph;
    let patches = g.input("patches");
    let (positions, first_axis) = (g.weight("positions", &[TOKENS, WIDTH]), g.ints(&[0]));
    let positions = g.node("Unsqueeze", &[&positions, &first_axis], &[]);
    let embedding = [("weight", g.weight("patches.weight", &[WIDTH, PATCH_VALUES])), ("residual", positions)];
    let mut tokens = g.dense(&patches, &embedding, EPSILON);
    for block in 0..BLOCKS {
        let [qkv, attended, fc1, fc2] = LAYERS.map(|shape| layer(g, block, shape, precision));
        let [norm1, norm2] = ["norm1", "norm2"].map(|name| norm(g, &format!("blocks.{block}.{name}")));
        let qkv = g.dense(&tokens, &[norm1, qkv].concat(), EPSILON);
        let scale = Attribute::Float(((WIDTH / HEADS) as f32).sqrt().recip());
        let quantised = ("quantised", Attribute::Int((precision == Precision::Int8).into()));
        let mixed =
            g.node("PriqaAttention", &[&qkv], &[("heads", Attribute::Int(HEADS as i64)), ("scale", scale), quantised]);
        tokens = g.dense(&mixed, &[attended, residual(&tokens)].concat(), EPSILON);
        let mut sum = tokens.clone();
        if weights.has::<f32>(&format!("blocks.{block}.{}.bias", EXACT_LAYERS[0].0)) {
            let [fc1, fc2] = EXACT_LAYERS.map(|shape| layer(g, block, shape, Precision::F32));
            sum = g.dense(&tokens, &[norm2.clone(), fc1, fc2, residual(&sum)].concat(), EPSILON);
        }
        tokens = g.dense(&tokens, &[norm2, fc1, fc2, residual(&sum)].concat(), EPSILON);
    }
    let norm = norm(g, "norm");
    let features =
        g.node("PriqaLayerNorm", &[&tokens, &norm[0].1, &norm[1].1], &[("epsilon", Attribute::Float(EPSILON))]);
    g.output(&features);
    graph
}
