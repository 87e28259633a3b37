//! Loads, optimises and runs ONNX graphs on tract.

mod external;
pub mod graph;
pub mod named;
pub mod observer;
pub mod threads;
pub mod weights;

use std::path::Path;
use std::time::Instant;

use prost::Message;
use tract_core::internal::*;
use tract_core::ops::cnn::Conv;
use tract_core::ops::einsum::EinSum;
use tract_core::ops::konst::Const;
use tract_onnx::pb::ModelProto;
use tract_onnx::prelude::{InferenceFact, InferenceModel, InferenceModelExt};

use self::external::ExternalData;
use self::graph::GraphBuilder;
use self::observer::{Observer, OperatorTime};
use self::weights::Weights;
use crate::error::{ErrorKind, OrKind, Result, catch_panic, fail};
use crate::runtime::ops;

/// An `f32` tensor on its way into or out of a graph. Clones share their values.
#[derive(Clone)]
pub struct Value(pub TValue);

impl Value {
    pub fn new(shape: &[usize], values: &[f32]) -> Result<Value> {
        Ok(Value(Tensor::from_shape(shape, values).or_kind(ErrorKind::Graph)?.into()))
    }

    /// The values of `parts`, one after another.
    pub fn joined<'a>(shape: &[usize], parts: impl Iterator<Item = &'a [f32]>) -> Result<Value> {
        let mut tensor = Tensor::zero::<f32>(shape).or_kind(ErrorKind::Graph)?;
        let mut rest = ops::floats_mut(&mut tensor).or_kind(ErrorKind::Graph)?;
        for part in parts {
            rest.split_off_mut(..part.len()).expect("the parts fit the shape").copy_from_slice(part);
        }
        Ok(Value(tensor.into()))
    }

    pub fn floats(&self) -> Result<&[f32]> {
        ops::values(&self.0).or_kind(ErrorKind::Graph)
    }

    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }
}

/// Calls tract, which panics on some malformed graphs.
fn guarded<T>(call: impl FnOnce() -> TractResult<T>) -> Result<T> {
    let result = catch_panic(call).unwrap_or_else(|text| bail!("tract cannot handle this graph: {text}"));
    // The steps of tract's shape solver tell a user nothing.
    let telling = |cause: &String| !cause.starts_with("Infering facts") && !cause.starts_with("Applying rule");
    let causes = |error: TractError| error.chain().map(ToString::to_string).filter(telling).collect::<Vec<_>>();
    result.map_err(|error| causes(error).join(": ")).or_kind(ErrorKind::Graph)
}

/// A graph that has its weights but not yet the shapes of its inputs.
pub struct Parsed(pub InferenceModel);

impl Parsed {
    /// Reads an ONNX file's bytes. Tensors stored apart from it are looked for in `folder`, and their checksum is returned too.
    pub fn from_onnx(bytes: Vec<u8>, folder: Option<&Path>) -> Result<(Parsed, crc32fast::Hasher)> {
        let external = Arc::new(ExternalData::default());
        Ok((Parsed::from_proto(&decode(bytes)?, folder, external.clone())?, external.checksum()))
    }

    /// The same for a network of a model, whose products our operators take.
    pub fn from_model(bytes: &[u8]) -> Result<Parsed> {
        let mut proto = decode(bytes.into())?;
        proto.graph.iter_mut().for_each(ops::use_own_products);
        Parsed::from_proto(&proto, None, Arc::default())
    }

    /// Fills the weights that `graph` names, after checking that each is there, fits and is finite.
    pub fn from_graph(mut graph: GraphBuilder, weights: &Weights) -> Result<Parsed> {
        let wanted = std::mem::take(&mut graph.weights);
        let mut tensors = HashMap::new();
        for (name, shape) in wanted {
            tensors.insert(name.clone(), weights.checked(&name, &shape)?.clone());
        }
        let Parsed(mut model) = Parsed::from_proto(&graph.into_proto(), None, Arc::default())?;
        guarded(|| {
            for input in std::mem::take(&mut model.inputs) {
                let node = &mut model.nodes[input.node];
                match tensors.remove(&node.name) {
                    Some(tensor) => {
                        node.outputs[0].fact = tensor.clone().try_into()?;
                        let layout = tensor.exotic_fact()?;
                        node.op = Box::new(Const::new_with_opt_exotic_fact(tensor, layout)?);
                    }
                    None => model.inputs.push(input),
                }
            }
            Ok(Parsed(model))
        })
    }

    fn from_proto(proto: &ModelProto, folder: Option<&Path>, external: Arc<ExternalData>) -> Result<Parsed> {
        // Declared shapes hold for the size at which the graph was exported, not for ours.
        let mut onnx = tract_onnx::onnx().with_ignore_value_info(true).with_ignore_output_shapes(true);
        onnx.provider = external;
        ops::register(&mut onnx);
        guarded(|| {
            let graph = proto.graph.as_ref().context("the model has no graph")?;
            for output in graph.output.iter().map(|output| &output.name) {
                let known = graph.node.iter().any(|node| node.output.contains(output))
                    || graph.input.iter().any(|input| input.name == *output)
                    || graph.initializer.iter().any(|constant| constant.name == *output);
                ensure!(known, "nothing produces the output {output:?}");
            }
            let parsed = onnx.parse(proto, folder.and_then(Path::to_str))?;
            ensure!(parsed.unresolved_inputs.is_empty(), "nothing produces {:?}", parsed.unresolved_inputs);
            for node in parsed.model.eval_order()?.into_iter().map(|id| parsed.model.node(id)) {
                if let Some(operator) = node.op.name().strip_prefix("Unimplemented(") {
                    bail!("the node {:?} has the unknown operator {}", node.name, operator.trim_end_matches(')'));
                }
            }
            Ok(Parsed(parsed.model))
        })
    }

    /// Refuses weights that are not finite. A lone infinity may be a bound, and passes.
    pub fn check_weights(&self) -> Result<()> {
        let constants = self.0.nodes().iter().filter_map(|node| Some((&node.name, node.op_as::<Const>()?.val())));
        constants
            .filter(|(_, tensor)| tensor.len() > 1)
            .try_for_each(|(name, tensor)| weights::check_finite(name, tensor))
    }

    pub fn input_names(&self) -> Vec<String> {
        self.0.inputs.iter().map(|input| self.0.node(input.node).name.clone()).collect()
    }

    /// Optimises the graph for `f32` inputs of these shapes, given in the order of [`Self::input_names`].
    pub fn optimise(self, shapes: &[Vec<usize>]) -> Result<Network> {
        let names = self.input_names();
        let mut model = self.0;
        guarded(|| {
            for (index, shape) in shapes.iter().enumerate() {
                let declared = model.input_fact(index)?;
                let fixed = declared
                    .shape
                    .dims()
                    .map(|dim| tract_onnx::tract_hir::infer::Factoid::concretize(dim).and_then(|dim| dim.as_i64()));
                ensure!(
                    fixed.zip(shape).all(|(fixed, &len)| fixed.is_none_or(|fixed| fixed == len as i64)),
                    "the input {} is declared as {}, but is offered as {shape:?}",
                    names[index],
                    declared.format_dt_shape(),
                );
                model.set_input_fact(index, InferenceFact::dt_shape(f32::datum_type(), shape))?;
            }
            let mut model = model.into_typed()?;
            if !has_only_own_products(&model) {
                ops::fuse_attention(&mut model)?;
                model.declutter()?;
            }
            model.optimize()?;
            let work = model.nodes().iter().map(|node| multiplications(&model, node).unwrap_or(0.0)).collect();
            Ok(Network { plan: TypedSimplePlan::new(model)?, work })
        })
    }
}

fn decode(bytes: Vec<u8>) -> Result<ModelProto> {
    match ModelProto::decode(&bytes[..]) {
        Ok(proto) if proto.graph.is_some() => Ok(proto),
        _ => fail!(Graph, "it is not an ONNX model, or it is cut short"),
    }
}

/// If our operators do all the products, the rest is too little to repay tract's search for better layouts.
fn has_only_own_products(model: &TypedModel) -> bool {
    let is_product = |node: &TypedNode| node.op_is::<Conv>() || node.op_is::<EinSum>();
    model.nodes().iter().any(|node| node.op.name().starts_with("Priqa")) && !model.nodes().iter().any(is_product)
}

fn multiplications(model: &TypedModel, node: &TypedNode) -> TractResult<f64> {
    let costs = node.op.cost(&model.node_input_facts(node.id)?)?;
    Ok(costs
        .iter()
        .filter(|(cost, _)| matches!(cost, Cost::FMA(_)))
        .filter_map(|(_, count)| count.as_i64())
        .sum::<i64>() as f64)
}

/// An optimised graph. Any number of threads may run it at once.
pub struct Network {
    plan: Arc<TypedSimplePlan>,
    /// Multiplications of each node.
    work: Vec<f64>,
}

impl Network {
    pub fn multiplications(&self) -> f64 {
        self.work.iter().sum()
    }

    /// The shape of each output, where it is known before a run.
    pub fn output_shapes(&self) -> Vec<Option<Vec<usize>>> {
        let model = self.plan.model();
        model
            .outputs
            .iter()
            .map(|&output| Some(model.outlet_fact(output).ok()?.shape.as_concrete()?.to_vec()))
            .collect()
    }

    /// Runs on the threads of the surrounding [`threads::Threads::run`].
    pub fn run(&self, inputs: Vec<Value>, observer: &mut Observer) -> Result<Vec<Value>> {
        let inputs = inputs.into_iter().map(|value| value.0).collect();
        let outputs = guarded(|| {
            self.plan.spawn()?.run_plan_with_eval(inputs, |context, state, node, inputs| {
                let start = Instant::now();
                let outputs = tract_core::plan::eval(context, state, node, inputs);
                let time = start.elapsed();
                observer.advance(self.work[node.id]);
                if let Some(profile) = observer.profile.as_mut().filter(|_| !node.inputs.is_empty()) {
                    let (operator, kernel) = (node.op.name().into_owned(), ops::kernel_of(node));
                    profile.operators.push(OperatorTime {
                        stage: observer.stage,
                        node: node.name.clone(),
                        operator,
                        kernel,
                        time,
                    });
                }
                outputs
            })
        })?;
        Ok(outputs.into_iter().map(Value).collect())
    }
}
