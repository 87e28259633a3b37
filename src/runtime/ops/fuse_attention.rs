//! Finds attention as PyTorch exports it, and puts the streaming operator in its place.
//!
//! The pattern is a product, a softmax over its last axis and a second product, with any scalings
//! and reshapes between them. Attention with a mask is left to tract. The rewrite runs before
//! tract's own passes, which would move the axes about.

use tract_core::internal::*;
use tract_core::ops::array::MultiBroadcastTo;
use tract_core::ops::binary::TypedBinOp;
use tract_core::ops::cast::Cast;
use tract_core::ops::change_axes::perm_to_ops;
use tract_core::ops::einsum::EinSum;
use tract_core::ops::identity::Identity;
use tract_core::ops::logic::Iff;
use tract_core::ops::math::{Add, Div, Mul};
use tract_core::ops::nn::{Softmax, SoftmaxKind};
use tract_transformers::ops::sdpa::Sdpa;

use super::adapter::Adapter;
use super::attention::AttentionNode;

pub fn fuse_attention(model: &mut TypedModel) -> TractResult<()> {
    for id in model.eval_order()? {
        let node = model.node(id);
        let Some(pattern) = from_products(model, node).or_else(|| from_operator(model, node)) else { continue };
        pattern.patch(model, node)?.apply(model)?;
    }
    model.compact()
}

/// A tensor, and the order of its axes that reads `[..batch, token, channel]`.
struct Operand {
    outlet: OutletId,
    order: Vec<usize>,
}

struct AttentionPattern {
    /// Queries, keys and values.
    operands: [Operand; 3],
    scale: f32,
    /// The order of the result's axes that gives the replaced node's output.
    output_order: Vec<usize>,
}

fn shape(model: &TypedModel, outlet: OutletId) -> Option<&[usize]> {
    let fact = model.outlet_fact(outlet).ok().filter(|fact| fact.datum_type == f32::datum_type())?;
    fact.shape.as_concrete().filter(|shape| !shape.contains(&0))
}

/// The value of a constant whose elements are all equal.
fn uniform(model: &TypedModel, outlet: OutletId) -> Option<f32> {
    model.outlet_fact(outlet).ok()?.konst.as_ref()?.as_uniform()?.cast_to_scalar().ok()
}

/// If `node` computes `factor * input`, up to a reshape: that input and the factor.
fn scaled_input(model: &TypedModel, node: &TypedNode) -> Option<(OutletId, f32)> {
    let reshapes = node.op_as::<AxisOp>().is_some_and(|op| !matches!(op, AxisOp::Move(..)));
    let (input, factor) =
        if reshapes || node.op_is::<Identity>() || node.op_is::<Cast>() || node.op_is::<MultiBroadcastTo>() {
            (node.inputs[0], 1.0)
        } else if node.op_is::<Iff>() {
            // PyTorch exports `where(isnan(x), 0, x)` for fully masked rows. Without a mask it is the identity.
            let test = model.node(node.inputs[0].node);
            (test.op.name() == "IsNan" && test.inputs[0] == node.inputs[2]).then_some((node.inputs[2], 1.0))?
        } else {
            let op = &node.op_as::<TypedBinOp>()?.0;
            let (side, constant) =
                [1, 0].into_iter().find_map(|side| Some((side, uniform(model, node.inputs[side])?)))?;
            let factor = if op.is::<Mul>() {
                constant
            } else if op.is::<Div>() && side == 1 {
                constant.recip()
            } else if op.is::<Add>() && constant == 0.0 {
                1.0
            } else {
                return None;
            };
            (node.inputs[1 - side], factor)
        };
    let volume = |outlet| shape(model, outlet).map(|shape| shape.iter().product::<usize>());
    (volume(input)? == volume(node.id.into())?).then_some((input, factor))
}

/// The node before any scalings and reshapes that lead to `outlet`, and the product of those scalings.
fn producer(model: &TypedModel, mut outlet: OutletId) -> (&TypedNode, f32) {
    let mut factor = 1.0;
    while let Some((input, more)) = scaled_input(model, model.node(outlet.node)) {
        (outlet, factor) = (input, factor * more);
    }
    (model.node(outlet.node), factor)
}

/// The axis labels of a product's two inputs and of its output.
fn labels(node: &TypedNode) -> Option<[Vec<char>; 3]> {
    let product = node.op_as::<EinSum>().filter(|product| product.q_params.is_none() && node.inputs.len() == 2)?;
    Some(
        [InOut::In(0), InOut::In(1), InOut::Out(0)].map(|side| product.axes.axes(side).map(|axis| axis.repr).collect()),
    )
}

/// Where each of `wanted` is in `labels`, if they are the same labels.
fn order(labels: &[char], wanted: &[char]) -> Option<Vec<usize>> {
    let order: Vec<usize> =
        wanted.iter().map(|label| labels.iter().position(|own| own == label)).collect::<Option<_>>()?;
    (order.len() == labels.len() && (0..labels.len()).all(|axis| order.contains(&axis))).then_some(order)
}

fn from_products(model: &TypedModel, second: &TypedNode) -> Option<AttentionPattern> {
    let [weight_labels, value_labels, output_labels] = labels(second)?;
    let (softmax, 1.0) = producer(model, second.inputs[0]) else { return None };
    let (first, scale) = producer(model, *softmax.inputs.first()?);
    let [query_labels, key_labels, score_labels] = labels(first)?;
    let (scores, normalised, weights) =
        (shape(model, first.id.into())?, shape(model, softmax.id.into())?, shape(model, second.inputs[0])?);
    let op = softmax.op_as::<Softmax>().filter(|op| op.kind == SoftmaxKind::Softmax)?;
    if op.axes[..] != [normalised.len().checked_sub(1)?]
        || normalised.last() != scores.last()
        || scores.last_chunk::<2>()? != weights.last_chunk()?
    {
        return None;
    }

    let (batch, &[query, key]) = score_labels.split_last_chunk()?;
    let depth = *query_labels.iter().find(|label| !score_labels.contains(label))?;
    let (second_batch, &[row, column]) = weight_labels.split_last_chunk()?;
    let channel = *value_labels.iter().find(|label| !weight_labels.contains(label))?;
    let operand = |outlet, labels: &[char], batch: &[char], last: [char; 2], like: &[usize]| {
        let order = order(labels, &[batch, &last].concat())?;
        let shape = shape(model, outlet)?;
        // An operand that is broadcast over the batch would need copies.
        order[..batch.len()]
            .iter()
            .zip(like)
            .all(|(&axis, &len)| shape[axis] == len)
            .then_some(Operand { outlet, order })
    };
    let operands = [
        operand(first.inputs[0], &query_labels, batch, [query, depth], scores)?,
        operand(first.inputs[1], &key_labels, batch, [key, depth], scores)?,
        operand(second.inputs[1], &value_labels, second_batch, [column, channel], weights)?,
    ];
    Some(AttentionPattern {
        operands,
        scale,
        output_order: order(&[second_batch, &[row, channel]].concat(), &output_labels)?,
    })
}

/// ONNX's own `Attention`, from opset 23.
fn from_operator(model: &TypedModel, node: &TypedNode) -> Option<AttentionPattern> {
    let op = node.op_as::<Sdpa>().filter(|op| !op.is_causal)?;
    let inputs: [OutletId; 3] = node.inputs[..].try_into().ok()?;
    let (batch, &[_, width]) = shape(model, inputs[0])?.split_last_chunk()?;
    if !inputs.iter().all(|&input| {
        shape(model, input).is_some_and(|shape| shape.len() == batch.len() + 2 && shape.starts_with(batch))
    }) {
        return None;
    }
    let scale = op.scale.as_ref().map_or(Some((width as f32).sqrt().recip()), |scale| scale.cast_to_scalar().ok())?;
    let order: Vec<usize> = (0..batch.len() + 2).collect();
    Some(AttentionPattern {
        operands: inputs.map(|outlet| Operand { outlet, order: order.clone() }),
        scale,
        output_order: order,
    })
}

impl AttentionPattern {
    fn patch(&self, model: &TypedModel, node: &TypedNode) -> TractResult<TypedModelPatch> {
        let mut patch = TypedModelPatch::new("fuse attention");
        let apply = |patch: &mut TypedModelPatch, wire: OutletId, ops: TVec<AxisOp>| {
            ops.into_iter().try_fold(wire, |wire, op| {
                let name = format!("{}.axes.{}", node.name, patch.nodes().len());
                patch.wire_node(name, op, &[wire]).map(|wires| wires[0])
            })
        };
        let (mut inputs, mut batch) = (vec![], tvec![]);
        for Operand { outlet, order } in &self.operands {
            let wire = patch.tap_model(model, *outlet)?;
            let wire = apply(&mut patch, wire, perm_to_ops(order))?;
            batch = patch.outlet_fact(wire)?.shape[..order.len() - 2].into();
            inputs.push(apply(
                &mut patch,
                wire,
                tvec![AxisOp::Reshape(0, batch.clone(), tvec![batch.iter().product()])],
            )?);
        }
        let attention = AttentionNode { heads: 1, scale: self.scale, quantised: false };
        let wire = Adapter::wire(&attention, &format!("{}.attention", node.name), &mut patch.model, &inputs)?[0];
        let wire = apply(&mut patch, wire, tvec![AxisOp::Reshape(0, tvec![batch.iter().product()], batch)])?;
        let wire = apply(&mut patch, wire, perm_to_ops(&self.output_order))?;
        patch.shunt_outside(model, node.id.into(), wire)?;
        Ok(patch)
    }
}

#[cfg(test)]
mod tests {
    use priqa_kernels::testing::{assert_close, random_values};

    use crate::runtime::network::graph::Attribute::{Int, Ints, Text};
    use crate::runtime::network::graph::{GraphBuilder, Wire};
    use crate::runtime::network::observer::{Observer, Profile};
    use crate::runtime::network::weights::Weights;
    use crate::runtime::network::{Parsed, Value};

    const SHAPES: [[usize; 4]; 3] = [[2, 3, 20, 8], [2, 3, 30, 8], [2, 3, 30, 5]];

    /// The output of `form` on random queries, keys and values, and whether it was fused.
    fn run(form: impl Fn(&mut GraphBuilder, [Wire; 3]) -> Wire) -> (Vec<f32>, bool) {
        let mut graph = GraphBuilder::default();
        let inputs = ["q", "k", "v"].map(|name| graph.input(name));
        let output = form(&mut graph, inputs);
        graph.output(&output);
        let network = Parsed::from_graph(graph, &Weights::default()).unwrap().optimise(&SHAPES.map(Vec::from)).unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        let inputs =
            SHAPES.map(|shape| Value::new(&shape, &random_values(&mut rng, shape.iter().product(), 2.0)).unwrap());
        let mut observer = Observer::default();
        observer.profile = Some(Profile::default());
        let output = network.run(inputs.into(), &mut observer).unwrap()[0].floats().unwrap().to_vec();
        (output, observer.profile.unwrap().operators.iter().any(|node| node.operator == "PriqaAttention"))
    }

    fn with_scalar(g: &mut GraphBuilder, op_type: &str, x: &str, value: f32) -> Wire {
        let scalar = g.floats(&[], vec![value]);
        g.node(op_type, &[x, &scalar], &[])
    }

    fn reshaped(g: &mut GraphBuilder, x: &str, shape: &[i64]) -> Wire {
        let shape = g.ints(shape);
        g.node("Reshape", &[x, &shape], &[])
    }

    fn scores(g: &mut GraphBuilder, q: &str, k: &str) -> Wire {
        let turned = g.node("Transpose", &[k], &[("perm", Ints(&[0, 1, 3, 2]))]);
        g.node("MatMul", &[q, &turned], &[])
    }

    /// Attention with `between` applied to the scaled scores, and the softmax along `axis`.
    fn by_hand(axis: i64, between: impl Fn(&mut GraphBuilder, Wire) -> Wire) -> (Vec<f32>, bool) {
        run(|g, [q, k, v]| {
            let scores = scores(g, &q, &k);
            let scaled = with_scalar(g, "Div", &scores, 4.0);
            let changed = between(g, scaled);
            let weights = g.node("Softmax", &[&changed], &[("axis", Int(axis))]);
            g.node("MatMul", &[&weights, &v], &[])
        })
    }

    #[test]
    fn exported_forms_are_fused_and_others_are_not() {
        // A softmax ignores what is added to all its inputs, but the pattern does not.
        let (expected, fused) = by_hand(-1, |g, scores| with_scalar(g, "Add", &scores, 1.0));
        assert!(!fused && !by_hand(2, |_, scores| scores).1);

        let batched = run(|g, [q, k, v]| {
            let [q, k] = [q, k].map(|x| with_scalar(g, "Mul", &x, 0.5));
            let scores = scores(g, &q, &k);
            let weights = g.node("Softmax", &[&scores], &[("axis", Int(-1))]);
            let (is_nan, zero) = (g.node("IsNaN", &[&weights], &[]), g.floats(&[], vec![0.0]));
            let weights = g.node("Where", &[&is_nan, &zero, &weights], &[]);
            let (weights, v) = (reshaped(g, &weights, &[6, 20, 30]), reshaped(g, &v, &[6, 30, 5]));
            g.node("MatMul", &[&weights, &v], &[])
        });
        let einsum = run(|g, [q, k, v]| {
            let scores = g.node("Einsum", &[&q, &k], &[("equation", Text("bhqd,bhkd->bhqk"))]);
            let scaled = with_scalar(g, "Mul", &scores, 0.25);
            let weights = g.node("Softmax", &[&scaled], &[("axis", Int(3))]);
            let turned = g.node("Einsum", &[&weights, &v], &[("equation", Text("bhqk,bhkd->qbdh"))]);
            g.node("Transpose", &[&turned], &[("perm", Ints(&[1, 3, 0, 2]))])
        });
        for (name, (output, fused)) in
            [("by hand", by_hand(-1, |_, scores| scores)), ("batched", batched), ("einsum", einsum)]
        {
            assert!(fused, "{name}");
            assert_close(&output, &expected, 1e-4, name);
        }
    }
}
