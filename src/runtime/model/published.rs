//! The published PR-IQA network, as two graphs over a checkpoint's tensors: the reference's
//! encoder, and the rest. Activations are channels-last, so a 1x1 convolution is a linear layer.

use crate::runtime::network::graph::Attribute::{Float, Int, Ints, Text};
use crate::runtime::network::graph::{GraphBuilder, Wire};

const EPSILON: f32 = 1e-5;
const WIDTHS: [usize; 4] = [48, 96, 192, 384];
const BLOCKS: [usize; 4] = [2, 3, 3, 4];
const STACKS: [&str; 4] = ["encoder_level1", "encoder_level2", "encoder_level3", "latent"];

/// A `[1, side, side, width]` activation.
#[derive(Clone)]
struct FeatureMap {
    wire: Wire,
    side: usize,
    width: usize,
}

impl FeatureMap {
    fn with(&self, wire: Wire) -> FeatureMap {
        FeatureMap { wire, ..*self }
    }
}

struct Builder {
    graph: GraphBuilder,
    size: usize,
}

/// From `ref_img` and `ref_mask_whole` to the reference's activations at each of the four levels.
pub fn reference_encoder(size: usize) -> GraphBuilder {
    let mut b = Builder { graph: GraphBuilder::default(), size };
    let mut reference = b.embedding("ref");
    for (level, stack) in STACKS.iter().enumerate() {
        reference = b.enter_level(&reference, level);
        reference = b.stack(&format!("img_{stack}"), level, reference, None);
        b.graph.output(&reference.wire);
    }
    b.graph
}

/// The shapes of [`reference_encoder`]'s outputs.
pub fn encoding_shapes(size: usize) -> Vec<Vec<usize>> {
    WIDTHS.iter().enumerate().map(|(level, &width)| vec![1, size >> level, size >> level, width]).collect()
}

/// From the query, the partial map, their masks and the reference's levels, to `[1, 1, size, size]`.
pub fn completion(size: usize, level_name: impl Fn(usize) -> String) -> GraphBuilder {
    let mut b = Builder { graph: GraphBuilder::default(), size };
    let (mut query, mut map) = (b.embedding("dif"), b.embedding("tgt"));
    let mut skips = vec![];
    for (level, stack) in STACKS.iter().enumerate() {
        (query, map) = (b.enter_level(&query, level), b.enter_level(&map, level));
        let reference = query.with(b.graph.input(&level_name(level)));
        map = b.stack(&format!("map_{stack}"), level, map, Some(&reference));
        query = b.stack(&format!("img_{stack}"), level, query, Some(&reference));
        let both = b.concat(&query, &map);
        query = b.linear(&format!("qfuse_l{}", level + 1), &both, query.width, vec![]);
        skips.push(query.clone());
    }
    for level in (0..3).rev() {
        let number = level + 1;
        let doubled = b.conv(&format!("up{}_{number}.body.0", number + 1), &query, 2 * query.width, 1, false);
        let shuffled = b.channels_first(&doubled, |g, x| {
            g.node("DepthToSpace", &[x], &[("blocksize", Int(2)), ("mode", Text("CRD"))])
        });
        query = b.concat(&skips[level].with(shuffled), &skips[level]);
        if level > 0 {
            query = b.linear(&format!("reduce_chan_level{number}"), &query, WIDTHS[level], vec![]);
        }
        query = b.position(&format!("pos_d{number}"), &query);
        query = b.stack(&format!("decoder_level{number}"), level, query, None);
    }
    let output = b.conv("output.0", &query, 1, 1, false);
    let output = b.graph.node("Transpose", &[&output.wire], &[("perm", Ints(&[0, 3, 1, 2]))]);
    let output = b.op("Tanh", &[&output]);
    b.graph.output(&output);
    b.graph
}

impl Builder {
    fn op(&mut self, op_type: &str, inputs: &[&str]) -> Wire {
        self.graph.node(op_type, inputs, &[])
    }

    fn weight(&mut self, name: &str, shape: &[usize]) -> Wire {
        self.graph.weight(&format!("{name}.weight"), shape)
    }

    fn concat(&mut self, a: &FeatureMap, b: &FeatureMap) -> FeatureMap {
        FeatureMap {
            wire: self.graph.node("Concat", &[&a.wire, &b.wire], &[("axis", Int(3))]),
            side: a.side,
            width: a.width + b.width,
        }
    }

    /// Wraps an ONNX operator that is defined on channels-first images.
    fn channels_first(&mut self, x: &FeatureMap, inner: impl FnOnce(&mut GraphBuilder, &str) -> Wire) -> Wire {
        let first = self.graph.node("Transpose", &[&x.wire], &[("perm", Ints(&[0, 3, 1, 2]))]);
        let result = inner(&mut self.graph, &first);
        self.graph.node("Transpose", &[&result], &[("perm", Ints(&[0, 2, 3, 1]))])
    }

    fn conv(&mut self, name: &str, x: &FeatureMap, width: usize, stride: usize, biased: bool) -> FeatureMap {
        let weight = self.weight(name, &[width, x.width, 3, 3]);
        let bias = biased.then(|| self.graph.weight(&format!("{name}.bias"), &[width]));
        let wire = self.channels_first(x, |g, x| {
            let inputs: Vec<&str> = [x, &weight].into_iter().chain(bias.as_deref()).collect();
            g.node("Conv", &inputs, &[("pads", Ints(&[1; 4])), ("strides", Ints(&[stride as i64; 2]))])
        });
        FeatureMap { wire, side: x.side / stride, width }
    }

    /// A 1x1 convolution, with any further `parts` of a dense node.
    fn linear(&mut self, name: &str, x: &FeatureMap, width: usize, mut parts: Vec<(&str, Wire)>) -> FeatureMap {
        parts.insert(0, ("weight", self.weight(name, &[width, x.width, 1, 1])));
        FeatureMap { wire: self.graph.dense(&x.wire, &parts, EPSILON), side: x.side, width }
    }

    fn depthwise(&mut self, name: &str, x: &FeatureMap, gated: bool) -> FeatureMap {
        let weight = self.weight(name, &[x.width, 1, 3, 3]);
        let wire = self.graph.node("PriqaDepthwise", &[&x.wire, &weight], &[("gated", Int(gated.into()))]);
        FeatureMap { wire, side: x.side, width: if gated { x.width / 2 } else { x.width } }
    }

    fn norm_parts(&mut self, name: &str, width: usize) -> Vec<(&'static str, Wire)> {
        ["norm_weight", "norm_bias"]
            .map(|role| (role, self.graph.weight(&format!("{name}.body.{}", &role[5..]), &[width])))
            .into()
    }

    fn norm(&mut self, name: &str, x: &FeatureMap) -> FeatureMap {
        let parts = self.norm_parts(name, x.width);
        x.with(self.graph.node("PriqaLayerNorm", &[&x.wire, &parts[0].1, &parts[1].1], &[("epsilon", Float(EPSILON))]))
    }

    fn embedding(&mut self, stream: &str) -> FeatureMap {
        let [image, mask] = [("img", 3), ("mask_whole", 1)].map(|(part, width)| {
            let input = self.graph.input(&format!("{stream}_{part}"));
            FeatureMap {
                wire: self.graph.node("Transpose", &[&input], &[("perm", Ints(&[0, 2, 3, 1]))]),
                side: self.size,
                width,
            }
        });
        let both = self.concat(&image, &mask);
        let masked = both.with(self.op("Mul", &[&both.wire, &mask.wire]));
        let sums = self.conv("patch_embed.pconv.conv", &masked, 2 * WIDTHS[0], 1, false);
        let counts = self.conv("patch_embed.pconv.mask_conv", &mask, sums.width, 1, false);
        let floor = self.graph.floats(&[], vec![1e-8]);
        let counts = self.op("Max", &[&counts.wire, &floor]);
        let means = self.op("Div", &[&sums.wire, &counts]);
        // The depthwise operator's gate, behind a convolution that changes nothing.
        let identity = (0..9 * sums.width).map(|tap| f32::from(tap % 9 == 4)).collect();
        let identity = self.graph.floats(&[sums.width, 1, 3, 3], identity);
        FeatureMap {
            wire: self.graph.node("PriqaDepthwise", &[&means, &identity], &[("gated", Int(1))]),
            side: self.size,
            width: WIDTHS[0],
        }
    }

    #[expect(clippy::approx_constant, reason = "the network was trained with 3.14159")]
    fn position(&mut self, name: &str, x: &FeatureMap) -> FeatureMap {
        let along = |index: usize| 2.0 * index as f32 / (x.side - 1).max(1) as f32 - 1.0;
        let points = (0..x.side * x.side).map(|pixel| (along(pixel % x.side), along(pixel / x.side)));
        let codes = points.flat_map(|(x, y)| [x, y, (3.14159 * x).sin(), (3.14159 * y).cos()]).collect();
        let codes = FeatureMap { wire: self.graph.floats(&[1, x.side, x.side, 4], codes), side: x.side, width: 4 };
        let bias = self.graph.weight(&format!("{name}.proj.bias"), &[x.width]);
        self.linear(&format!("{name}.proj"), &codes, x.width, vec![("bias", bias), ("residual", x.wire.clone())])
    }

    fn enter_level(&mut self, x: &FeatureMap, level: usize) -> FeatureMap {
        let x = match level {
            0 => x.clone(),
            _ => self.conv(&format!("down{level}_{}.body.0", level + 1), x, WIDTHS[level], 2, false),
        };
        self.position(&format!("pos_l{}", level + 1), &x)
    }

    fn stack(&mut self, name: &str, level: usize, mut x: FeatureMap, context: Option<&FeatureMap>) -> FeatureMap {
        for block in (0..BLOCKS[level]).map(|index| format!("{name}.{index}")) {
            let (gated, context) = self.channel_gate(&block, &x, context);
            let attended = self.attention(&block, 1 << level, &gated, context.as_ref());
            x = self.feed_forward(&block, &attended);
        }
        x
    }

    fn gamma(&mut self, block: &str, letter: char, width: usize) -> Wire {
        self.graph.weight(&format!("{block}.gamma_{letter}"), &[1, width, 1, 1])
    }

    fn gate_logits(&mut self, block: &str, x: &FeatureMap) -> Wire {
        let [mean, max] =
            ["ReduceMean", "ReduceMax"].map(|op_type| self.graph.node(op_type, &[&x.wire], &[("axes", Ints(&[1, 2]))]));
        let pooled = x.with(self.op("Add", &[&mean, &max]));
        let hidden = self.linear(&format!("{block}.chan.mlp.0"), &pooled, x.width / 16, vec![]);
        let hidden = hidden.with(self.op("Relu", &[&hidden.wire]));
        self.linear(&format!("{block}.chan.mlp.2"), &hidden, x.width, vec![]).wire
    }

    /// Returns the new activations and the gated context.
    fn channel_gate(
        &mut self,
        block: &str,
        x: &FeatureMap,
        context: Option<&FeatureMap>,
    ) -> (FeatureMap, Option<FeatureMap>) {
        let normalised = self.norm(&format!("{block}.norm_c"), x);
        let mut logits = self.gate_logits(block, &normalised);
        if let Some(context) = context {
            let more = self.gate_logits(block, context);
            logits = self.op("Add", &[&logits, &more]);
        }
        let gate = self.op("Sigmoid", &[&logits]);
        let gamma = self.gamma(block, 'c', x.width);
        let gamma = self.graph.node("Transpose", &[&gamma], &[("perm", Ints(&[0, 2, 3, 1]))]);
        let gain = self.op("Mul", &[&gate, &gamma]);
        let change = self.op("Mul", &[&normalised.wire, &gain]);
        (
            x.with(self.op("Add", &[&x.wire, &change])),
            context.map(|context| context.with(self.op("Mul", &[&context.wire, &gate]))),
        )
    }

    fn attention(&mut self, block: &str, heads: usize, x: &FeatureMap, context: Option<&FeatureMap>) -> FeatureMap {
        let normalised = self.norm(&format!("{block}.norm_s"), x);
        let mut project = |linear: &str, depthwise: &str, source: &FeatureMap, parts: usize| {
            let projected = self.linear(&format!("{block}.sattn.{linear}"), source, parts * x.width, vec![]);
            self.depthwise(&format!("{block}.sattn.{depthwise}"), &projected, false).wire
        };
        let inputs = match context {
            None => vec![project("qkv", "qkv_dwconv", &normalised, 3)],
            Some(context) => vec![
                project("q_proj_qonly", "q_dw_qonly", &normalised, 1),
                project("kv_proj_cross", "kv_dwconv_cross", context, 2),
            ],
        };
        let attributes = [("heads", Int(heads as i64)), ("scale", Float(((x.width / heads) as f32).sqrt().recip()))];
        let attended =
            self.graph.node("PriqaAttention", &inputs.iter().map(String::as_str).collect::<Vec<_>>(), &attributes);
        let weights = self.spatial_weights(&format!("{block}.sattn.conv"), &normalised);
        let weighted = x.with(self.op("Mul", &[&attended, &weights]));
        let parts = vec![("scale", self.gamma(block, 's', x.width)), ("residual", x.wire.clone())];
        self.linear(&format!("{block}.sattn.project_out"), &weighted, x.width, parts)
    }

    fn spatial_weights(&mut self, name: &str, x: &FeatureMap) -> Wire {
        // At size 8 the last level is one pixel, which PyTorch refuses to pool.
        let window = x.side.min(2);
        let shape = [window as i64; 2];
        let wire = self.channels_first(x, |g, x| {
            g.node("AveragePool", &[x], &[("kernel_shape", Ints(&shape)), ("strides", Ints(&shape))])
        });
        let mut weights = FeatureMap { wire, side: x.side / window, width: x.width };
        for first in [0, 3] {
            weights = self.conv(&format!("{name}.{first}"), &weights, x.width, 1, true);
            weights = self.norm(&format!("{name}.{}", first + 1), &weights);
            weights.wire = self.op("Relu", &[&weights.wire]);
        }
        let sizes = self.graph.ints(&[1, x.side, x.side, x.width].map(|len| len as i64));
        self.graph.node("Resize", &[&weights.wire, "", "", &sizes], &[("mode", Text("linear"))])
    }

    fn feed_forward(&mut self, block: &str, x: &FeatureMap) -> FeatureMap {
        let norm = self.norm_parts(&format!("{block}.norm_f"), x.width);
        let hidden = self.linear(&format!("{block}.ffn.project_in"), x, 2 * (x.width * 266 / 100), norm);
        let hidden = self.depthwise(&format!("{block}.ffn.dwconv"), &hidden, true);
        let parts = vec![("scale", self.gamma(block, 'f', x.width)), ("residual", x.wire.clone())];
        self.linear(&format!("{block}.ffn.project_out"), &hidden, x.width, parts)
    }
}
