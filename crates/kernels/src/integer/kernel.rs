//! What an integer kernel consists of, and the one in plain Rust.

use crate::quantise::WINDOW;

/// The operands of one tile of dot products. Strides count sums.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(super) struct Tile {
    pub rows: *const u8,
    pub panel: *const u8,
    pub windows: usize,
    /// What the products are added to. It is all zeros for a kernel with no offset and no limit of depth.
    pub start: *const i32,
    pub start_stride: usize,
    pub sums: *mut i32,
    pub stride: usize,
}

/// # Safety
/// The CPU has the kernel's instructions, `windows > 0`, `rows` and `panel` hold one tile's packed operands, and
/// `start` and `sums` each span a tile. They are the same tile, or do not overlap.
pub(super) type TileFn = unsafe fn(&Tile);

/// Assembly text: `$text` once for each set of names, which stand in it as `\name`.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! each {
    ($names:literal in [$($values:literal),*]: $($text:expr),*) => { concat!(
        ".macro priqa_each ", $names, "\n", $($text, "\n",)* ".endm\n",
        $("priqa_each ", $values, "\n",)* ".purgem priqa_each\n"
    )};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use each;

/// x86 multiplies unsigned activations by signed weights. This says how the zero point is corrected for.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(super) enum Offset {
    /// Activations stay signed.
    None,
    /// Activations are `a + 128`, and each sum starts at `-128 * sum(weights)`.
    PerColumn,
    /// Activations are `a + 128`, and each window's 16-bit sums start at `-128 * sum(weights)`.
    PerWindow,
}

/// A tile function and the layout it reads: activations as `[run][row][row_run]` and weights as
/// `[run][column][column_run]`. A value exists only for a kernel that this CPU can run.
#[derive(Clone, Copy)]
pub struct IntegerKernel {
    pub(super) name: &'static str,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_run: usize,
    pub(super) column_run: usize,
    /// The most windows of a panel that all rows pass before the next are read, so that they stay in L1.
    pub(super) depth: usize,
    pub(super) offset: Offset,
    /// The tile sums in 16 bits, which is exact only for weights within the bounds of [`crate::quantise`].
    pub(super) needs_bounded_weights: bool,
    pub(super) tile: TileFn,
}

pub(super) const PLAIN: IntegerKernel = IntegerKernel {
    name: "plain",
    rows: 4,
    columns: 4,
    row_run: WINDOW,
    column_run: WINDOW,
    depth: usize::MAX,
    offset: Offset::None,
    needs_bounded_weights: false,
    tile: plain_tile,
};

unsafe fn plain_tile(&Tile { rows, panel, windows, sums, stride, .. }: &Tile) {
    // SAFETY: both operands hold `windows` blocks of four runs.
    let [rows, panel] =
        [rows, panel].map(|p| unsafe { std::slice::from_raw_parts(p.cast::<[[i8; WINDOW]; 4]>(), windows) });
    for (r, c) in (0..16).map(|i| (i / 4, i % 4)) {
        let products = rows.iter().zip(panel).flat_map(|(rows, columns)| rows[r].iter().zip(&columns[c]));
        // SAFETY: `sums` has room for four rows of four.
        unsafe { *sums.add(r * stride + c) = products.map(|(&a, &w)| a as i32 * w as i32).sum() };
    }
}

impl IntegerKernel {
    /// The name that `priqa profile` prints and `PRIQA_SIMD` takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Bytes in front of each window of a panel.
    #[inline]
    pub(super) fn window_header(&self) -> usize {
        if self.offset == Offset::PerWindow { 4 * self.columns } else { 0 }
    }

    #[inline]
    pub(super) fn window_bytes(&self) -> usize {
        self.window_header() + WINDOW * self.columns
    }

    /// The place, among a window's words, of a column's first four weights, and how far from there its `word`th four are.
    #[inline(always)]
    pub(super) fn word_places(&self, column: usize, word: usize) -> (usize, usize) {
        let run = self.column_run / 4;
        (self.window_header() / 4 + column * run, word / run * run * self.columns + word % run)
    }
}
