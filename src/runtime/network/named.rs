//! Graphs that take their inputs by name, and give a map.

use super::observer::Observer;
use super::threads::alone;
use super::{Network, Parsed, Value};
use crate::error::{Result, fail};
use crate::pixels::map::Map;

/// A graph with fewer multiplications loses more by handing its operators to other threads than it gains.
const WORTH_THREADS: f64 = 5e7;

/// A network and the names of its inputs.
pub struct NamedNetwork {
    pub network: Network,
    pub inputs: Vec<String>,
}

impl NamedNetwork {
    /// `offered` gives the name and shape of each input that the graph may declare.
    pub fn new(graph: Parsed, offered: &[(String, Vec<usize>)]) -> Result<NamedNetwork> {
        let inputs = graph.input_names();
        let mut shapes = vec![];
        for input in &inputs {
            let Some((_, shape)) = offered.iter().find(|(name, _)| name == input) else {
                let names: Vec<&str> = offered.iter().map(|(name, _)| name.as_str()).collect();
                fail!(
                    Graph,
                    "it asks for the input {input:?}, which priqa does not offer; the choices are {}",
                    names.join(", ")
                );
            };
            shapes.push(shape.clone());
        }
        Ok(NamedNetwork { network: graph.optimise(&shapes)?, inputs })
    }

    pub fn run(&self, values: &[(String, Value)], observer: &mut Observer) -> Result<Vec<Value>> {
        let value = |name: &String| match values.iter().find(|(known, _)| known == name) {
            Some((_, value)) => Ok(value.clone()),
            None => fail!(Graph, "the input {name:?} is not offered"),
        };
        let inputs = self.inputs.iter().map(value).collect::<Result<_>>()?;
        let run = || self.network.run(inputs, observer);
        if self.network.multiplications() < WORTH_THREADS { alone(run) } else { run() }
    }
}

pub fn map_of(output: &Value) -> Result<Map> {
    Ok(Map::new(map_width(output.shape())?, output.floats()?.to_vec()))
}

/// The width of an output that is one map.
pub fn map_width(shape: &[usize]) -> Result<usize> {
    match shape {
        [outer @ .., height, width] if outer.iter().all(|&len| len == 1) && height * width > 0 => Ok(*width),
        _ => fail!(Graph, "its first output has the shape {shape:?}, which is not one map"),
    }
}
