//! Connected cells of a square grid.

use super::edges::Edges;

/// The cell and its eight neighbours.
pub fn around(cell: usize, side: usize) -> impl Iterator<Item = usize> {
    let near = move |index: usize| index.saturating_sub(1)..(index + 2).min(side);
    near(cell / side).flat_map(move |y| near(cell % side).map(move |x| y * side + x))
}

/// Takes `seed` and the free cells that connect to it and `belong`. There are none if `seed` is taken already.
pub fn fill(seed: usize, side: usize, taken: &mut [bool], belongs: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut cells = Vec::from_iter((!std::mem::replace(&mut taken[seed], true)).then_some(seed));
    let mut visited = 0;
    while let Some(&cell) = cells.get(visited) {
        cells.extend(around(cell, side).filter(|&next| belongs(next) && !std::mem::replace(&mut taken[next], true)));
        visited += 1;
    }
    cells
}

pub fn bounds(cells: &[usize], side: usize) -> Edges {
    cells.iter().fold([side, side, 0, 0], |[left, top, right, bottom], cell| {
        let (x, y) = (cell % side, cell / side);
        [left.min(x), top.min(y), right.max(x + 1), bottom.max(y + 1)]
    })
}
