//! Boxes as their edges.

/// The most boxes that a query gets.
pub const MOST_REGIONS: usize = 8;

/// `[left, top, right, bottom]`, with the last two just outside the box.
pub type Edges = [usize; 4];

pub fn area([left, top, right, bottom]: Edges) -> usize {
    right.saturating_sub(left) * bottom.saturating_sub(top)
}

pub fn intersection(a: Edges, b: Edges) -> Edges {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]
}

pub fn union(a: Edges, b: Edges) -> Edges {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
}
