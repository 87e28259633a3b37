//! Matches a caller's tensors with the inputs that a graph declares.

use std::collections::HashMap;

use tract_core::internal::{TDim, TractResult};
use tract_core::ops::konst::Const;
use tract_onnx::prelude::InferenceFact;
use tract_onnx::tract_hir::infer::Factoid;

use super::tensor::{Tensor, type_name};
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::runtime::network::Parsed;

pub fn output_names(Parsed(model): &Parsed) -> Vec<String> {
    let name = |&output| model.outlet_label(output).unwrap_or(&model.node(output.node).name).to_string();
    model.outputs.iter().map(name).collect()
}

/// Such as `float32 [batch, 3, ?]`.
fn describe(fact: &InferenceFact) -> String {
    let element = fact.datum_type.concretize().map_or("any type".into(), type_name);
    let lens = fact.shape.dims().map(|len| len.concretize().map_or("?".into(), |len| len.to_string()));
    if fact.shape.is_open() { element } else { format!("{element} [{}]", lens.collect::<Vec<_>>().join(", ")) }
}

/// The tensors in the graph's order, each checked against its declaration.
pub fn in_order<'a>(parsed: &Parsed, given: &[(&str, &'a Tensor)]) -> Result<Vec<&'a Tensor>> {
    let names = parsed.input_names();
    for (index, (name, _)) in given.iter().enumerate() {
        if !names.iter().any(|known| known == name) {
            fail!(Input, "the graph has no input {name:?}; its inputs are {names:?}");
        }
        if given[..index].iter().any(|(earlier, _)| earlier == name) {
            fail!(Usage, "the input {name:?} is given twice");
        }
    }
    let (mut inputs, mut symbols) = (vec![], HashMap::new());
    for (index, name) in names.iter().enumerate() {
        let fact = parsed.0.input_fact(index).or_kind(ErrorKind::Graph)?;
        let Some(&(_, tensor)) = given.iter().find(|(given, _)| given == name) else {
            fail!(Input, "the input {name:?} is missing; it must be {}", describe(fact))
        };
        let mut fits = fact.datum_type.concretize().is_none_or(|element| element == tensor.0.datum_type())
            && fact.shape.rank().concretize().is_none_or(|rank| rank as usize == tensor.shape().len());
        for (declared, &len) in fact.shape.dims().zip(tensor.shape()) {
            match declared.concretize() {
                Some(TDim::Val(declared)) => fits &= declared == len as i64,
                Some(TDim::Sym(symbol)) if fits => {
                    let (first, known) = *symbols.entry(symbol.clone()).or_insert((name, len));
                    if known != len {
                        fail!(Input, "the length {symbol} is {known} in the input {first:?}, but {len} in {name:?}");
                    }
                }
                _ => {}
            }
        }
        if !fits {
            fail!(Input, "the input {name:?} is {tensor}, but must be {}", describe(fact));
        }
        inputs.push(tensor);
    }
    Ok(inputs)
}

/// A copy of the graph that knows its inputs' shapes, and has the `fixed` ones as constants.
pub fn bind(Parsed(model): &Parsed, inputs: &[&Tensor], fixed: &[Option<Tensor>]) -> Result<Parsed> {
    let mut model = model.clone();
    let mut attempt = || -> TractResult<()> {
        for ((outlet, input), fixed) in std::mem::take(&mut model.inputs).into_iter().zip(inputs).zip(fixed) {
            let node = &mut model.nodes[outlet.node];
            if let Some(Tensor(value)) = fixed {
                node.outputs[0].fact = value.clone().try_into()?;
                node.op = Box::new(Const::new(value.clone())?);
            } else {
                node.outputs[0].fact = InferenceFact::dt_shape(input.0.datum_type(), input.shape());
                model.inputs.push(outlet);
            }
        }
        Ok(())
    };
    attempt().or_kind(ErrorKind::Graph)?;
    Ok(Parsed(model))
}
