//! The register tile under every `f32` product: six rows by a few vectors.

use crate::simd::{Arithmetic, Simd};

pub const ROWS: usize = 6;

pub type RegisterTile<S, const VECTORS: usize> = [[<S as Arithmetic>::Vector; VECTORS]; ROWS];

/// The left matrix of a tile: element `(row, k)` is `values[row * row_stride + k * depth_stride]`.
pub struct LeftOperand<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub depth_stride: usize,
}

/// Adds `left * right` to `sums`. `right` holds one row of `VECTORS` vectors for each `k`.
#[inline(always)]
pub fn accumulate<S: Simd, const VECTORS: usize>(
    simd: S,
    mut sums: RegisterTile<S, VECTORS>,
    left: LeftOperand,
    right: &[f32],
) -> RegisterTile<S, VECTORS> {
    let width = VECTORS * S::LANES;
    let depth = right.len() / width;
    let (last_row, last_k) =
        (left.row_stride.saturating_mul(ROWS - 1), left.depth_stride.saturating_mul(depth.max(1) - 1));
    assert!(depth > 0 && last_row.saturating_add(last_k) < left.values.len());
    #[cfg(target_arch = "aarch64")]
    if S::LANES == 4 && VECTORS == 4 {
        // SAFETY: the tile is six rows of four vectors of four floats, and the assertion covers `left`.
        return unsafe { std::mem::transmute_copy(&neon(std::mem::transmute_copy(&sums), left, right)) };
    }
    macro_rules! add_outer_product {
        ($k:expr) => {
            let mut columns = [simd.splat(0.0); VECTORS];
            for (v, column) in columns.iter_mut().enumerate() {
                // SAFETY: `k < depth` and `v < VECTORS`, so the vector lies in `right`.
                *column = unsafe { simd.read(right.as_ptr().add($k * width + v * S::LANES)) };
            }
            for (r, row) in sums.iter_mut().enumerate() {
                // SAFETY: the assertion covers the last row at the last `k`.
                let factor = unsafe { *left.values.get_unchecked(r * left.row_stride + $k * left.depth_stride) };
                for (sum, &column) in row.iter_mut().zip(&columns) {
                    *sum = simd.mul_add(simd.splat(factor), column, *sum);
                }
            }
        };
    }
    for k in 0..depth / 4 {
        add_outer_product!(4 * k);
        add_outer_product!(4 * k + 1);
        add_outer_product!(4 * k + 2);
        add_outer_product!(4 * k + 3);
    }
    for k in depth / 4 * 4..depth {
        add_outer_product!(k);
    }
    sums
}

#[cfg(target_arch = "aarch64")]
type NeonTile = [[std::arch::aarch64::float32x4_t; 4]; ROWS];

/// [`accumulate`] in assembly, because the compiler's own order of loads spills sums to the stack.
///
/// # Safety
/// `right` holds at least one row of 16, and `left` holds six rows of that depth.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn neon(mut sums: NeonTile, left: LeftOperand, right: &[f32]) -> NeonTile {
    macro_rules! row {
        ($factor:literal: $($sum:literal $column:literal),*) => {
            concat!($("fmla v", $sum, ".4s, v", $column, ".4s, v", $factor, ".s[0]\n"),*)
        };
    }
    // SAFETY: the caller's contract; each iteration reads one row of `right` and one column of `left`.
    unsafe {
        std::arch::asm!(
            "2:",
            "ldp q0, q1, [{right}]",
            "ldr s4, [{top}]",
            "ldp q2, q3, [{right}, #32]",
            "ldr s5, [{top}, {one}]",
            "ldr s6, [{top}, {two}]",
            "ldr s7, [{bottom}]",
            "add {right}, {right}, #64",
            "add {top}, {top}, {next_k}",
            row!(4: 8 0, 9 1, 10 2, 11 3),
            row!(5: 12 0, 13 1, 14 2, 15 3),
            row!(6: 16 0, 17 1, 18 2, 19 3),
            "ldr s4, [{bottom}, {one}]",
            "ldr s5, [{bottom}, {two}]",
            "add {bottom}, {bottom}, {next_k}",
            "subs {depth}, {depth}, #1",
            row!(7: 20 0, 21 1, 22 2, 23 3),
            row!(4: 24 0, 25 1, 26 2, 27 3),
            row!(5: 28 0, 29 1, 30 2, 31 3),
            "b.ne 2b",
            right = inout(reg) right.as_ptr() => _,
            top = inout(reg) left.values.as_ptr() => _,
            bottom = inout(reg) left.values.as_ptr().add(3 * left.row_stride) => _,
            one = in(reg) 4 * left.row_stride,
            two = in(reg) 8 * left.row_stride,
            next_k = in(reg) 4 * left.depth_stride,
            depth = inout(reg) right.len() / 16 => _,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _, out("v6") _, out("v7") _,
            inout("v8") sums[0][0], inout("v9") sums[0][1], inout("v10") sums[0][2], inout("v11") sums[0][3],
            inout("v12") sums[1][0], inout("v13") sums[1][1], inout("v14") sums[1][2], inout("v15") sums[1][3],
            inout("v16") sums[2][0], inout("v17") sums[2][1], inout("v18") sums[2][2], inout("v19") sums[2][3],
            inout("v20") sums[3][0], inout("v21") sums[3][1], inout("v22") sums[3][2], inout("v23") sums[3][3],
            inout("v24") sums[4][0], inout("v25") sums[4][1], inout("v26") sums[4][2], inout("v27") sums[4][3],
            inout("v28") sums[5][0], inout("v29") sums[5][1], inout("v30") sums[5][2], inout("v31") sums[5][3],
            options(nostack, readonly),
        );
    }
    sums
}

#[inline(always)]
pub fn zeros<S: Simd, const VECTORS: usize>(simd: S) -> RegisterTile<S, VECTORS> {
    [[simd.splat(0.0); VECTORS]; ROWS]
}

#[inline(always)]
pub fn load<S: Simd, const VECTORS: usize>(simd: S, from: &[f32], stride: usize) -> RegisterTile<S, VECTORS> {
    let mut tile = zeros(simd);
    for (r, row) in tile.iter_mut().enumerate() {
        let from = &from[r * stride..][..VECTORS * S::LANES];
        for (v, sum) in row.iter_mut().enumerate() {
            *sum = simd.load(&from[v * S::LANES..]);
        }
    }
    tile
}

#[inline(always)]
pub fn store<S: Simd, const VECTORS: usize>(simd: S, tile: &RegisterTile<S, VECTORS>, to: &mut [f32], stride: usize) {
    for (r, row) in tile.iter().enumerate() {
        let to = &mut to[r * stride..][..VECTORS * S::LANES];
        for (v, &sum) in row.iter().enumerate() {
            simd.store(&mut to[v * S::LANES..], sum);
        }
    }
}
