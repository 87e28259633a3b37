//! 8-bit weights as a tract tensor that holds them in the layout of this CPU's kernel. A model and its engines then
//! share one copy.

use std::fmt;
use std::hash::Hasher;

use priqa_kernels::integer::{IntegerKernel, IntegerMatrix};
use priqa_kernels::quantise::WINDOW;
use priqa_kernels::simd::Level;
use tract_core::internal::*;

use super::tensors::values;

/// Whether the integer kernels take rows of this many inputs.
pub fn can_pack(inputs: usize) -> bool {
    (1..=IntegerMatrix::MAX_INPUTS).contains(&inputs) && inputs.is_multiple_of(WINDOW)
}

/// A tensor of `[output][input]` weights, for `inputs` that [`can_pack`] accepts.
pub fn pack(weights: &[i8], inputs: usize) -> Tensor {
    let matrix = IntegerMatrix::pack(Level::chosen(), IntegerKernel::chosen(), weights, inputs);
    Tensor::from_storage(DatumType::I8, &[matrix.outputs(), inputs], Storage(Arc::new(matrix)))
}

/// The matrix of a tensor from [`pack`].
pub fn packed(tensor: &Tensor) -> Option<&Arc<IntegerMatrix>> {
    tensor.storage_as::<Storage>().map(|storage| &storage.0)
}

/// The matrix of any `i8` tensor whose first axis is the outputs.
pub fn matrix_of(tensor: &Tensor) -> TractResult<Arc<IntegerMatrix>> {
    if let Some(matrix) = packed(tensor) {
        return Ok(matrix.clone());
    }
    let (inputs, most) = (tensor.len() / tensor.shape()[0], IntegerMatrix::MAX_INPUTS);
    ensure!(can_pack(inputs), "i8 weights need a multiple of {WINDOW} inputs, and at most {most} inputs");
    matrix_of(&pack(values(tensor)?, inputs))
}

#[derive(Clone)]
struct Storage(Arc<IntegerMatrix>);

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
struct PackedFact(usize);

impl ExoticFact for PackedFact {
    fn buffer_sizes(&self) -> TVec<TDim> {
        tvec!(self.0.into())
    }
}

impl TensorStorage for Storage {
    fn byte_len(&self) -> usize {
        self.0.inputs() * self.0.outputs()
    }

    fn is_empty(&self) -> bool {
        self.byte_len() == 0
    }

    fn deep_clone(&self) -> Box<dyn TensorStorage> {
        Box::new(self.clone())
    }

    fn as_plain_ram(&self) -> Option<&PlainStorage> {
        None
    }

    fn as_plain_ram_mut(&mut self) -> Option<&mut PlainStorage> {
        None
    }

    fn into_plain_ram(self: Box<Self>) -> Option<PlainStorage> {
        None
    }

    fn dyn_hash(&self, state: &mut dyn Hasher) {
        state.write_usize(Arc::as_ptr(&self.0).addr());
    }

    fn exotic_fact(&self, _: &[usize]) -> TractResult<Option<Box<dyn ExoticFact>>> {
        Ok(Some(Box::new(PackedFact(self.byte_len()))))
    }
}

impl PartialEq for Storage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Storage {}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "packed {}x{}", self.0.outputs(), self.0.inputs())
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
