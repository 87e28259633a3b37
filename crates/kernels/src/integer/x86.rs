//! Integer tiles for x86-64. Each has six rows, with activations packed as `[window][row][64]`.

use std::arch::asm;
use std::arch::x86_64::*;

use super::kernel::{IntegerKernel, Offset, TileFn};
use crate::quantise::WINDOW;
use crate::simd::Level;

const ROWS: usize = 6;

/// Which 8-bit dot-product instructions may be used beside AVX2.
pub(super) struct Vnni {
    pub(super) avx: bool,
    pub(super) avx512: bool,
}

impl Vnni {
    pub(super) fn detect(level: Level) -> Vnni {
        let avx512 = matches!(level, Level::Avx512(_)) && is_x86_feature_detected!("avx512vnni");
        Vnni { avx: is_x86_feature_detected!("avxvnni"), avx512 }
    }
}

/// The kernels of a CPU with AVX2 and `vnni`, slowest first. They may be run only on such a CPU.
pub(super) fn kernels(vnni: Vnni) -> impl Iterator<Item = IntegerKernel> {
    let kernel = |name, columns, offset, tile: TileFn| IntegerKernel {
        name,
        rows: ROWS,
        columns,
        row_run: WINDOW,
        column_run: 4,
        offset,
        needs_bounded_weights: offset == Offset::PerWindow,
        tile,
    };
    [
        #[cfg(test)]
        Some(kernel("plain-vnni", 64, Offset::PerColumn, tests::vnni)),
        Some(kernel("avx2", 16, Offset::PerWindow, avx2)),
        vnni.avx.then(|| kernel("avx-vnni", 16, Offset::PerColumn, avx_vnni)),
        vnni.avx512.then(|| kernel("avx512-vnni", 64, Offset::PerColumn, avx512_vnni)),
    ]
    .into_iter()
    .flatten()
}

/// One multiply and one 16-bit add for 32 products, widened once a window. The adds wrap, and the
/// window's header brings each lane back to its true value, which the quantiser keeps in range.
/// It is assembly because the compiler reorders integer sums and then runs out of registers.
#[target_feature(enable = "avx2")]
unsafe fn avx2(rows: *const u8, panel: *const u8, windows: usize, sums: *mut i32, stride: usize) {
    macro_rules! each_row {
        ($($line:expr),*) => { concat!(
            ".irp r, 0,1,2,3,4,5\n", $($line, "\n",)* ".endr"
        )};
    }
    // SAFETY: the caller's contract; the loop reads `windows` windows of each operand and writes
    // six rows of 16 sums. Row r's sums are in ymm<r> and ymm1<r>.
    unsafe {
        asm!(
            "vpxor xmm6, xmm6, xmm6",
            "mov {at}, {sums}",
            each_row!("vmovdqu [{at}], ymm6", "vmovdqu [{at} + 32], ymm6", "add {at}, {stride}"),
            "2:",
            each_row!("vmovdqu ymm\\r, [{panel}]", "vmovdqu ymm1\\r, [{panel} + 32]"),
            ".irp k, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "vmovdqu ymm6, [{panel} + 64 * \\k + 64]",
            "vmovdqu ymm7, [{panel} + 64 * \\k + 96]",
            each_row!(
                "vpbroadcastd ymm8, dword ptr [{rows} + 64 * \\r + 4 * \\k]",
                "vpmaddubsw ymm9, ymm8, ymm6",
                "vpmaddubsw ymm8, ymm8, ymm7",
                "vpaddw ymm\\r, ymm\\r, ymm9",
                "vpaddw ymm1\\r, ymm1\\r, ymm8"
            ),
            ".endr",
            "vpcmpeqw ymm6, ymm6, ymm6",
            "vpsrlw ymm6, ymm6, 15",
            "mov {at}, {sums}",
            each_row!(
                "vpmaddwd ymm\\r, ymm\\r, ymm6",
                "vpmaddwd ymm1\\r, ymm1\\r, ymm6",
                "vpaddd ymm\\r, ymm\\r, [{at}]",
                "vpaddd ymm1\\r, ymm1\\r, [{at} + 32]",
                "vmovdqu [{at}], ymm\\r",
                "vmovdqu [{at} + 32], ymm1\\r",
                "add {at}, {stride}"
            ),
            "add {rows}, 6 * 64",
            "add {panel}, 17 * 64",
            "dec {windows}",
            "jnz 2b",
            rows = inout(reg) rows => _,
            panel = inout(reg) panel => _,
            windows = inout(reg) windows => _,
            sums = in(reg) sums,
            stride = in(reg) stride * 4,
            at = out(reg) _,
            out("ymm0") _, out("ymm1") _, out("ymm2") _, out("ymm3") _,
            out("ymm4") _, out("ymm5") _, out("ymm6") _, out("ymm7") _,
            out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(nostack),
        );
    }
}

/// Defines a tile of `$vectors` vectors a row on an instruction that adds four products to a lane.
macro_rules! vnni_tile {
    ($(#[$attribute:meta])* $name:ident, $vector:ty, $vectors:literal, $splat:path, $dot:path) => {
        $(#[$attribute])*
        pub(super) unsafe fn $name(rows: *const u8, panel: *const u8, windows: usize, sums: *mut i32, stride: usize) {
            let mut tile = [[$splat(0); $vectors]; ROWS];
            let (mut rows, mut panel) = (rows.cast::<i32>(), panel.cast::<[$vector; $vectors]>());
            // SAFETY: the caller's contract; a window is 16 runs of four bytes a row and column.
            unsafe {
                for _ in 0..windows {
                    for run in 0..WINDOW / 4 {
                        let columns = panel.add(run).read_unaligned();
                        for (r, row) in tile.iter_mut().enumerate() {
                            let four = $splat(rows.add(r * WINDOW / 4 + run).read_unaligned());
                            for (sum, &column) in row.iter_mut().zip(&columns) {
                                *sum = $dot(*sum, four, column);
                            }
                        }
                    }
                    (rows, panel) = (rows.add(ROWS * WINDOW / 4), panel.add(WINDOW / 4));
                }
                for (r, row) in tile.into_iter().enumerate() {
                    sums.add(r * stride).cast::<[$vector; $vectors]>().write_unaligned(row);
                }
            }
        }
    };
}

vnni_tile!(
    #[target_feature(enable = "avx2,avxvnni")]
    avx_vnni,
    __m256i,
    2,
    _mm256_set1_epi32,
    _mm256_dpbusd_avx_epi32
);
vnni_tile!(
    #[target_feature(enable = "avx512f,avx512vnni")]
    avx512_vnni,
    __m512i,
    4,
    _mm512_set1_epi32,
    _mm512_dpbusd_epi32
);

/// The VNNI tile on a stand-in for its instruction, so that CPUs without it test the layout too.
#[cfg(test)]
mod tests {
    use super::{ROWS, WINDOW};

    fn splat(value: i32) -> [i32; 16] {
        [value; 16]
    }

    fn dot(sums: [i32; 16], unsigned: [i32; 16], signed: [i32; 16]) -> [i32; 16] {
        std::array::from_fn(|i| {
            let pairs = unsigned[i].to_le_bytes().into_iter().zip(signed[i].to_le_bytes());
            sums[i] + pairs.map(|(a, w)| a as i32 * w as i8 as i32).sum::<i32>()
        })
    }

    vnni_tile!(vnni, [i32; 16], 4, splat, dot);
}
