//! Runs any ONNX graph on priqa's runtime: tract, with priqa's operators and rewrites.
//!
//! ```no_run
//! use priqa::onnx::{Graph, Tensor};
//!
//! let mut graph = Graph::open("detector.onnx")?;
//! let image = Tensor::new(&[1, 3, 64, 64], &[0.5f32; 3 * 64 * 64])?;
//! for (name, tensor) in graph.run(&[("image", &image)])? {
//!     println!("{name}: {tensor}");
//! }
//! # Ok::<(), priqa::Error>(())
//! ```
//!
//! With the cargo feature `tract`, `register` adds priqa's operators to a tract of your own.

mod binding;
mod tensor;

use std::path::{Path, PathBuf};

use tract_core::internal::IntoTValue;
/// The tract that [`register`] takes.
#[cfg(feature = "tract")]
pub use tract_onnx;

pub use self::tensor::{Element, Tensor};
use crate::error::OrKind;
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::runtime::network::observer::Observer;
use crate::runtime::network::observer::Profile;
use crate::runtime::network::threads::Threads;
use crate::runtime::network::{Network, Parsed, Value};
#[cfg(feature = "tract")]
pub use crate::runtime::ops::register;

/// Protocol Buffers' own limit. Larger graphs keep their weights in files beside them.
const MAX_FILE_BYTES: u64 = 2 << 30;
/// An input of up to this many values may be a shape, a scale or an axis.
const PARAMETER_LEN: usize = 64;

/// A loaded graph. It is optimised at its first run, and again when its inputs' shapes change.
pub struct Graph {
    parsed: Parsed,
    file: Option<PathBuf>,
    threads: Threads,
    optimised: Option<Optimised>,
}

struct Optimised {
    network: Network,
    shapes: Vec<Vec<usize>>,
    /// The inputs whose values were built into `network`.
    fixed: Vec<Option<Tensor>>,
}

impl Optimised {
    fn new(parsed: &Parsed, inputs: &[&Tensor]) -> Result<Optimised> {
        let with = |fixed: Vec<Option<Tensor>>| {
            let network = binding::bind(parsed, inputs, &fixed)?.optimise(&[])?;
            Ok(Optimised { network, shapes: inputs.iter().map(|input| input.shape().into()).collect(), fixed })
        };
        // tract needs the values that decide shapes, such as Reshape's second input, as constants.
        with(vec![None; inputs.len()]).or_else(|error: Error| {
            let small = |input: &&Tensor| (input.0.len() <= PARAMETER_LEN).then(|| Tensor::clone(input));
            let fixed: Vec<_> = inputs.iter().map(small).collect();
            if fixed.iter().any(Option::is_some) { with(fixed) } else { Err(error) }
        })
    }

    fn fits(&self, inputs: &[&Tensor]) -> bool {
        inputs.iter().zip(&self.shapes).zip(&self.fixed).all(|((input, shape), fixed)| {
            input.shape() == shape && fixed.as_ref().is_none_or(|fixed| fixed.0 == input.0)
        })
    }
}

impl Graph {
    /// Loads a `.onnx` file. Weights that it stores apart are looked for in its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Graph> {
        let path = path.as_ref();
        let attempt = || {
            let bytes = files::read(path, MAX_FILE_BYTES).or_kind(ErrorKind::Graph)?;
            Graph::new(Parsed::from_onnx(bytes, Some(files::folder_of(path)))?.0, Some(path.into()))
        };
        attempt().map_err(|error| error.in_file(path))
    }

    /// Loads the bytes of a `.onnx` file that holds its own weights.
    pub fn from_bytes(bytes: &[u8]) -> Result<Graph> {
        Graph::new(Parsed::from_onnx(bytes.into(), None)?.0, None)
    }

    fn new(parsed: Parsed, file: Option<PathBuf>) -> Result<Graph> {
        Ok(Graph { parsed, file, threads: Threads::new(1)?, optimised: None })
    }

    /// Runs on `count` threads of its own, from 1 to 1,024. By default it runs on its caller's.
    pub fn threads(self, count: usize) -> Result<Graph> {
        Ok(Graph { threads: Threads::new(count)?, ..self })
    }

    /// The inputs that a run needs.
    pub(crate) fn input_names(&self) -> Vec<String> {
        self.parsed.input_names()
    }

    /// The outputs, in the order in which a run returns them.
    pub(crate) fn output_names(&self) -> Vec<String> {
        binding::output_names(&self.parsed)
    }

    /// Computes every output. An input that is missing, unknown, or of another type or shape
    /// than the graph declares is an error that names it.
    pub fn run(&mut self, inputs: &[(&str, &Tensor)]) -> Result<Vec<(String, Tensor)>> {
        let outputs = self.observed(inputs, &mut Observer::default())?;
        Ok(self.output_names().into_iter().zip(outputs).collect())
    }

    /// Runs once, and returns the time and the kernel of each node, as the one stage `graph`.
    #[doc(hidden)]
    pub fn profile(&mut self, inputs: &[(&str, &Tensor)]) -> Result<Profile> {
        let mut observer = Observer::default();
        observer.profile = Some(Profile::default());
        self.observed(inputs, &mut observer)?;
        Ok(observer.profile.unwrap_or_default())
    }

    fn observed(&mut self, inputs: &[(&str, &Tensor)], observer: &mut Observer) -> Result<Vec<Tensor>> {
        let Graph { parsed, threads, optimised, file } = self;
        let outputs = threads.run(|| {
            let inputs = binding::in_order(parsed, inputs)?;
            let Optimised { network, fixed, .. } = match optimised.take().filter(|known| known.fits(&inputs)) {
                Some(known) => optimised.insert(known),
                None => optimised.insert(Optimised::new(parsed, &inputs)?),
            };
            let free = inputs.iter().zip(&*fixed).filter(|(_, fixed)| fixed.is_none());
            let values = free.map(|(input, _)| Value(input.0.clone().into_tvalue())).collect();
            let outputs = observer.stage("graph", |observer| network.run(values, observer))?;
            outputs.into_iter().map(|output| Tensor::from_output(output.0)).collect::<Result<_>>()
        });
        match file {
            Some(file) => outputs.map_err(|error| error.in_file(file)),
            None => outputs,
        }
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Graph({:?} to {:?})", self.input_names(), self.output_names())
    }
}
