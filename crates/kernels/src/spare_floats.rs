//! Keeps a thread's spent vectors for its next ones. The allocator would hand their pages back to the system after each
//! query, and faulting them in and clearing them again takes longer than most filters.

use std::cell::RefCell;
use std::collections::VecDeque;

/// The allocator is quick enough for fewer values.
const LEAST_VALUES: usize = 4 << 10;
/// What a thread keeps in all. The oldest vectors go first.
const MOST_VALUES: usize = 8 << 20;

thread_local! {
    static SPARES: RefCell<VecDeque<Vec<f32>>> = const { RefCell::new(VecDeque::new()) };
}

/// `len` arbitrary values, from an earlier vector of about that size if there is one.
pub fn take(len: usize) -> Vec<f32> {
    let fits = |spare: &Vec<f32>| (len..len + len / 4).contains(&spare.capacity());
    let spare = |spares: &mut VecDeque<_>| spares.remove(spares.iter().rposition(fits)?);
    let mut values = SPARES.with_borrow_mut(spare).unwrap_or_default();
    values.resize(len, 0.0);
    values
}

pub fn keep(values: Vec<f32>) {
    if values.capacity() < LEAST_VALUES {
        return;
    }
    // A thread that is ending keeps nothing.
    let _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        spares.push_back(values);
        while spares.iter().map(Vec::capacity).sum::<usize>() > MOST_VALUES {
            spares.pop_front();
        }
    });
}
