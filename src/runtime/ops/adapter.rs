//! What tract asks of an operator, written once for all of ours.

use std::fmt;

use tract_core::internal::*;
use tract_linalg::multithread::current_executor_threads;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;

pub type Shape = TVec<TDim>;

/// An ONNX node with one output, before its weights are known.
pub trait Declaration: Clone + fmt::Debug + Send + Sync + 'static {
    fn parse(node: &NodeProto) -> TractResult<Self>;

    /// Adds what depends on the whole model, such as its opset.
    fn in_model(self, _node: &NodeProto, _context: &ParsingContext) -> Self {
        self
    }

    /// The operator's result is cast to this type.
    fn output_type(&self, _first_input: DatumType) -> TractResult<DatumType> {
        Ok(f32::datum_type())
    }

    /// Checks the shapes of all the node's inputs, and gives the output's.
    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape>;

    /// The output's shape at run time, when symbolic dimensions have become numbers.
    fn shape_for(&self, inputs: &[TValue]) -> TractResult<TVec<usize>> {
        self.output_shape(&shapes_of(inputs))?.iter().map(|len| Ok(len.to_usize()?)).collect()
    }

    /// An operator of tract's that the first input goes through on its way in.
    fn lowering(&self, _inputs: &[&TypedFact]) -> TractResult<Option<Box<dyn TypedOp>>> {
        Ok(None)
    }

    /// Packs the constant inputs into an operator. Also returns the positions of those it still reads.
    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)>;
}

/// A kernel that is ready to run.
pub trait Operator: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// The code that runs on this CPU, as a profile names it.
    fn kernel(&self) -> String;

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor>;

    /// Multiplications for inputs of these shapes, where they dominate a graph's time.
    fn multiplications(&self, _inputs: &[&TypedFact]) -> TDim {
        TDim::Val(0)
    }
}

pub fn shapes_of(inputs: &[TValue]) -> Vec<Shape> {
    inputs.iter().map(|input| input.shape().iter().map(TDim::from).collect()).collect()
}

/// Whether two lengths are equal, or one is symbolic.
pub fn may_equal(a: &TDim, b: &TDim) -> bool {
    a.as_i64().zip(b.as_i64()).is_none_or(|(a, b)| a == b)
}

/// The value of an input that must be a weight.
pub fn constant(fact: &TypedFact) -> TractResult<&Tensor> {
    fact.konst.as_deref().context("weights must be constant")
}

pub fn parse<D: Declaration>(
    context: &ParsingContext,
    node: &NodeProto,
) -> TractResult<(Box<dyn InferenceOp>, Vec<String>)> {
    let declaration = D::parse(node)?.in_model(node, context);
    Ok((expand(Declared { op_type: node.op_type.clone(), declaration }), vec![]))
}

#[derive(Clone, Debug)]
struct Declared<D> {
    op_type: String,
    declaration: D,
}

impl<D: Declaration> Expansion for Declared<D> {
    fn name(&self) -> StaticName {
        self.op_type.clone().into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        solver: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        check_output_arity(outputs, 1)?;
        solver.given(&inputs.first().context("it has no input")?.datum_type, move |solver, input| {
            solver.equals(&outputs[0].datum_type, self.declaration.output_type(input)?)
        })?;
        solver.given_all(inputs.iter().map(|input| &input.shape), move |solver, shapes: Vec<Shape>| {
            solver.equals(&outputs[0].shape, ShapeFactoid::from(self.declaration.output_shape(&shapes)?))
        })
    }

    fn wire(&self, name: &str, model: &mut TypedModel, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        Adapter::wire(&self.declaration, name, model, inputs)
    }

    fn runs_out_of_plan(&self) -> bool {
        false
    }
}

/// One of our operators as a node of a typed graph.
#[derive(Clone)]
pub struct Adapter {
    operator: Arc<dyn Operator>,
    datum_type: DatumType,
    shape: Shape,
}

impl Adapter {
    pub fn wire(
        declaration: &impl Declaration,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let facts = inputs.iter().map(|&input| model.outlet_fact(input)).collect::<TractResult<Vec<_>>>()?;
        let shape = declaration.output_shape(&facts.iter().map(|fact| fact.shape.to_tvec()).collect::<Vec<_>>())?;
        let datum_type = declaration.output_type(facts[0].datum_type)?;
        let ((operator, kept), mut inputs) = (declaration.bind(&facts)?, inputs.to_vec());
        if let Some(lowering) = declaration.lowering(&facts)? {
            inputs[0] = model.wire_node(format!("{name}.{}", lowering.name()), lowering, &inputs[..1])?[0];
        }
        model.wire_node(
            name,
            Adapter { operator, datum_type, shape },
            &kept.iter().map(|&index| inputs[index]).collect::<Vec<_>>(),
        )
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.operator.name())
    }
}

impl PartialEq for Adapter {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.operator, &other.operator)
    }
}

impl Eq for Adapter {}

impl Op for Adapter {
    fn name(&self) -> StaticName {
        self.operator.name().into()
    }

    op_as_typed_op!();
}

impl EvalOp for Adapter {
    /// Constants are folded only where the output's shape is concrete: a number would conflict with its symbol.
    fn eval_out_of_plan(&self, inputs: TVec<TValue>) -> TractResult<Option<TVec<TValue>>> {
        let known = self.shape.iter().all(|len| len.as_i64().is_some());
        known.then(|| self.eval(&EvalContext::out_of_plan(), inputs)).transpose()
    }

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let mut output = self.operator.run(inputs, current_executor_threads())?;
        if output.datum_type() != self.datum_type {
            output = output.cast_to_dt(self.datum_type)?.into_owned();
        }
        Ok(tvec!(output.into_tvalue()))
    }
}

impl TypedOp for Adapter {
    as_op!();

    fn output_facts(&self, _: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec!(self.datum_type.fact(self.shape.clone())))
    }

    fn set_symbols(
        &self,
        _: &TypedModel,
        node: &TypedNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
        values: &HashMap<Symbol, TDim>,
    ) -> TractResult<TVec<OutletId>> {
        let shape = self.shape.iter().map(|len| len.substitute_all(values)).collect::<TractResult<_>>()?;
        let inputs: Vec<OutletId> = node.inputs.iter().map(|input| mapping[input]).collect();
        target.wire_node(&node.name, Adapter { shape, ..self.clone() }, &inputs)
    }

    fn cost(&self, inputs: &[&TypedFact]) -> TractResult<TVec<(Cost, TDim)>> {
        Ok(tvec!((Cost::FMA(f32::datum_type()), self.operator.multiplications(inputs))))
    }
}

/// The kernel behind a node of an optimised graph: ours, or tract's for a convolution or a matrix product.
pub fn kernel_of(node: &TypedNode) -> Option<String> {
    if let Some(adapter) = node.op_as::<Adapter>() {
        return Some(format!("priqa {}", adapter.operator.kernel()));
    }
    if let Some(path) = super::convolution_path::path_of(node) {
        return Some(format!("tract {path}"));
    }
    let product = node.op_as::<tract_core::ops::matmul::optimized::OptMatMul>()?;
    Some(format!("tract {}", product.mmm.last()?.name()))
}
