//! Hands an operator's spent input to the next operator as its output. tract would free the one and clear a new one,
//! on one thread, while the others wait.

use std::cell::RefCell;

use tract_core::internal::*;

/// What a thread keeps: enough for a block of the backbone.
const MOST_TENSORS: usize = 2;
const MOST_VALUES: usize = 1 << 19;

thread_local! {
    static SPARES: RefCell<Vec<Tensor>> = const { RefCell::new(vec![]) };
}

/// An `f32` tensor with arbitrary values.
pub fn output(shape: &[usize]) -> TractResult<Tensor> {
    let take = |spares: &mut Vec<Tensor>| Some(spares.remove(spares.iter().position(|spare| spare.shape() == shape)?));
    SPARES.with_borrow_mut(take).map_or_else(|| Tensor::zero::<f32>(shape), Ok)
}

/// Keeps an `f32` input that nothing else reads.
pub fn keep(input: TValue) {
    if input.is_exclusive() && input.len() <= MOST_VALUES {
        SPARES.with_borrow_mut(|spares| {
            spares.truncate(MOST_TENSORS - 1);
            spares.insert(0, input.into_tensor());
        });
    }
}
