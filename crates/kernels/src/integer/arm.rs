//! Integer tiles for 64-bit ARM, in assembly: the dot-product intrinsics are unstable, and the
//! in-order Cortex-A53 needs its instructions scheduled by hand.

use std::arch::{asm, is_aarch64_feature_detected};

use super::kernel::{IntegerKernel, Offset, Tile, TileFn, each};
use crate::quantise::WINDOW;

/// The kernels of this CPU, which has NEON, slowest first.
pub(super) fn available() -> impl Iterator<Item = IntegerKernel> {
    let kernel = |name, rows, columns, run, tile: TileFn| IntegerKernel {
        name,
        rows,
        columns,
        row_run: run,
        column_run: run,
        depth: usize::MAX,
        offset: Offset::None,
        needs_bounded_weights: false,
        tile,
    };
    [
        Some(IntegerKernel { needs_bounded_weights: true, ..kernel("neon", 4, 3, 16, neon) }),
        is_aarch64_feature_detected!("dotprod").then(|| kernel("dotprod", 8, 12, 4, dotprod)),
        is_aarch64_feature_detected!("i8mm").then(|| kernel("i8mm", 8, 12, 8, i8mm)),
    ]
    .into_iter()
    .flatten()
}

/// Runs a tile's assembly, which may use every vector register, with the operands of a [`TileFn`].
/// `{stride}` is in bytes.
macro_rules! tile_asm {
    ($rows:ident, $panel:ident, $count:expr, $sums:ident, $stride:ident, $($line:expr),* $(,)?) => {
        asm!(
            $($line,)*
            rows = inout(reg) $rows => _,
            panel = inout(reg) $panel => _,
            count = inout(reg) $count => _,
            sums = inout(reg) $sums => _,
            stride = in(reg) $stride * 4,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _,
            out("v6") _, out("v7") _, out("v8") _, out("v9") _, out("v10") _, out("v11") _,
            out("v12") _, out("v13") _, out("v14") _, out("v15") _, out("v16") _, out("v17") _,
            out("v18") _, out("v19") _, out("v20") _, out("v21") _, out("v22") _, out("v23") _,
            out("v24") _, out("v25") _, out("v26") _, out("v27") _, out("v28") _, out("v29") _,
            out("v30") _, out("v31") _,
            options(nostack),
        )
    };
}

const _: () = assert!(WINDOW == 64, "the loops below count in windows of 64");

macro_rules! clear_v8_to_v31 {
    () => {
        ".irp n, 8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\nmovi v\\n\\().4s, #0\n.endr"
    };
}

/// Four rows by three columns. A 16-bit lane adds eight products of one group, which the quantiser
/// keeps in range, and is widened once a window. Rows are in v0-3 and columns in v4-6; the 16-bit
/// sums are in v8-19 and the 32-bit ones in v20-31, row by row.
unsafe fn neon(&Tile { rows, panel, windows, sums, stride, .. }: &Tile) {
    /// One half of each run of 16, for all twelve sums.
    macro_rules! products {
        ($instruction:literal, $lanes:literal) => {
            each!("a, x, y, z" in ["v0, v8, v9, v10", "v1, v11, v12, v13", "v2, v14, v15, v16", "v3, v17, v18, v19"]:
                concat!($instruction, " \\x\\().8h, \\a\\().", $lanes, ", v4.", $lanes),
                concat!($instruction, " \\y\\().8h, \\a\\().", $lanes, ", v5.", $lanes),
                concat!($instruction, " \\z\\().8h, \\a\\().", $lanes, ", v6.", $lanes))
        };
    }
    macro_rules! run {
        ($first:literal) => {
            concat!(
                "ldr q0, [{rows}]\n",
                "ldp q4, q5, [{panel}]\n",
                "ldr q6, [{panel}, #32]\n",
                "ldp q1, q2, [{rows}, #16]\n",
                "ldr q3, [{rows}, #48]\n",
                "add {rows}, {rows}, #64\n",
                "add {panel}, {panel}, #48\n",
                products!($first, "8b"),
                products!("smlal2", "16b"),
            )
        };
    }
    // SAFETY: the caller's contract; the loop reads four runs of each operand a window, and four
    // rows of three sums are written.
    unsafe {
        tile_asm!(
            rows,
            panel,
            windows,
            sums,
            stride,
            clear_v8_to_v31!(),
            "2:",
            run!("smull"),
            run!("smlal"),
            run!("smlal"),
            run!("smlal"),
            each!("wide, narrow" in ["v20, v8", "v21, v9", "v22, v10", "v23, v11", "v24, v12", "v25, v13",
                                     "v26, v14", "v27, v15", "v28, v16", "v29, v17", "v30, v18", "v31, v19"]:
                "sadalp \\wide\\().4s, \\narrow\\().8h"),
            "subs {count}, {count}, #1",
            "b.ne 2b",
            each!("x, y, z, t" in ["v20, v21, v22, 0", "v23, v24, v25, 1", "v26, v27, v28, 2", "v29, v30, v31, 3"]:
                "addp \\x\\().4s, \\x\\().4s, \\y\\().4s",
                "addp \\z\\().4s, \\z\\().4s, \\z\\().4s",
                "addp v\\t\\().4s, \\x\\().4s, \\z\\().4s"),
            each!("t" in ["0", "1", "2", "3"]:
                "str d\\t, [{sums}]",
                "add {count}, {sums}, #8",
                "st1 {{v\\t\\().s}}[2], [{count}]",
                "add {sums}, {sums}, {stride}"),
        );
    }
}

/// Eight rows by twelve columns, four products an instruction and lane. Rows are in v0-1 and
/// columns in v2-4; the sums are in v8-31, row by row.
#[target_feature(enable = "dotprod")]
unsafe fn dotprod(&Tile { rows, panel, windows, sums, stride, .. }: &Tile) {
    // SAFETY: the caller's contract; the loop reads 16 runs of each operand a window, and eight
    // rows of twelve sums are written.
    unsafe {
        tile_asm!(
            rows,
            panel,
            windows * 4,
            sums,
            stride,
            clear_v8_to_v31!(),
            "2:",
            ".rept 4",
            "ldp q0, q1, [{rows}], #32",
            "ldp q2, q3, [{panel}], #48",
            "ldur q4, [{panel}, #-16]",
            each!("a, x, y, z" in ["v0.4b[0], v8.4s, v9.4s, v10.4s",
                "v0.4b[1], v11.4s, v12.4s, v13.4s",
                "v0.4b[2], v14.4s, v15.4s, v16.4s",
                "v0.4b[3], v17.4s, v18.4s, v19.4s",
                "v1.4b[0], v20.4s, v21.4s, v22.4s",
                "v1.4b[1], v23.4s, v24.4s, v25.4s",
                "v1.4b[2], v26.4s, v27.4s, v28.4s",
                "v1.4b[3], v29.4s, v30.4s, v31.4s"]:
                "sdot \\x, v2.16b, \\a",
                "sdot \\y, v3.16b, \\a",
                "sdot \\z, v4.16b, \\a"),
            ".endr",
            "subs {count}, {count}, #1",
            "b.ne 2b",
            each!("x, z" in ["v8, v10", "v11, v13", "v14, v16", "v17, v19", "v20, v22", "v23, v25", "v26, v28", "v29, v31"]:
                "st1 {{\\x\\().4s-\\z\\().4s}}, [{sums}], {stride}"),
        );
    }
}

/// Eight rows by twelve columns, as 24 blocks of two by two. Pairs of rows are in v0-3 and pairs
/// of columns pass through v4-5; the sums are in v8-31, by pairs of rows.
#[target_feature(enable = "i8mm")]
unsafe fn i8mm(&Tile { rows, panel, windows, sums, stride, .. }: &Tile) {
    // SAFETY: the caller's contract; the loop reads eight runs of each operand a window, and eight
    // rows of twelve sums are written.
    unsafe {
        tile_asm!(
            rows,
            panel,
            windows * 8,
            sums,
            stride,
            clear_v8_to_v31!(),
            "2:",
            "ldp q0, q1, [{rows}]",
            "ldp q2, q3, [{rows}, #32]",
            each!("at, a, b, c, d, e, f, g, h" in ["0, v8, v14, v20, v26, v9, v15, v21, v27",
                                                   "32, v10, v16, v22, v28, v11, v17, v23, v29",
                                                   "64, v12, v18, v24, v30, v13, v19, v25, v31"]:
                "ldp q4, q5, [{panel}, #\\at]",
                "smmla \\a\\().4s, v0.16b, v4.16b",
                "smmla \\b\\().4s, v1.16b, v4.16b",
                "smmla \\c\\().4s, v2.16b, v4.16b",
                "smmla \\d\\().4s, v3.16b, v4.16b",
                "smmla \\e\\().4s, v0.16b, v5.16b",
                "smmla \\f\\().4s, v1.16b, v5.16b",
                "smmla \\g\\().4s, v2.16b, v5.16b",
                "smmla \\h\\().4s, v3.16b, v5.16b"),
            "add {rows}, {rows}, #64",
            "add {panel}, {panel}, #96",
            "subs {count}, {count}, #1",
            "b.ne 2b",
            each!("a, b, c, d, e, f" in ["v8, v9, v10, v11, v12, v13", "v14, v15, v16, v17, v18, v19",
                                         "v20, v21, v22, v23, v24, v25", "v26, v27, v28, v29, v30, v31"]:
                "zip1 v0.2d, \\a\\().2d, \\b\\().2d",
                "zip1 v1.2d, \\c\\().2d, \\d\\().2d",
                "zip1 v2.2d, \\e\\().2d, \\f\\().2d",
                "zip2 v3.2d, \\a\\().2d, \\b\\().2d",
                "zip2 v4.2d, \\c\\().2d, \\d\\().2d",
                "zip2 v5.2d, \\e\\().2d, \\f\\().2d",
                "st1 {{v0.4s-v2.4s}}, [{sums}], {stride}",
                "st1 {{v3.4s-v5.4s}}, [{sums}], {stride}"),
        );
    }
}
