//! Integer tiles for x86-64, with activations packed as `[window][row][64]`.

use std::arch::asm;
use std::arch::x86_64::*;

use super::kernel::{IntegerKernel, Offset, Tile, TileFn, each};
use crate::quantise::WINDOW;
use crate::simd::Level;

const VNNI_ROWS: usize = 6;

/// Which instructions may be used beside AVX2.
pub(super) struct Extensions {
    pub(super) avx512: bool,
    pub(super) avx_vnni: bool,
    pub(super) avx512_vnni: bool,
}

impl Extensions {
    pub(super) fn detect(level: Level) -> Extensions {
        let avx512 = matches!(level, Level::Avx512(_));
        let avx512_vnni = avx512 && is_x86_feature_detected!("avx512vnni");
        Extensions { avx512, avx_vnni: is_x86_feature_detected!("avxvnni"), avx512_vnni }
    }
}

/// The kernels of a CPU with AVX2 and `extensions`, slowest first. They may be run only on such a CPU.
pub(super) fn kernels(extensions: Extensions) -> impl Iterator<Item = IntegerKernel> {
    let kernel = |name, [rows, columns, depth]: [usize; 3], offset, tile: TileFn| IntegerKernel {
        name,
        rows,
        columns,
        row_run: WINDOW,
        column_run: 4,
        depth,
        offset,
        needs_bounded_weights: offset == Offset::PerWindow,
        tile,
    };
    [
        #[cfg(test)]
        Some(kernel("plain-vnni", [VNNI_ROWS, 64, 2], Offset::PerColumn, tests::vnni)),
        #[cfg(test)]
        Some(kernel("plain-bw", [6, 64, 3], Offset::PerWindow, tests::narrow)),
        Some(kernel("avx2", [3, 32, 6], Offset::PerWindow, avx2)),
        extensions.avx512.then(|| kernel("avx512-bw", [6, 64, 3], Offset::PerWindow, avx512_bw)),
        extensions.avx_vnni.then(|| kernel("avx-vnni", [VNNI_ROWS, 16, 12], Offset::PerColumn, avx_vnni)),
        extensions.avx512_vnni.then(|| kernel("avx512-vnni", [VNNI_ROWS, 64, 6], Offset::PerColumn, avx512_vnni)),
    ]
    .into_iter()
    .flatten()
}

/// Defines a tile of four vectors a row, with one multiply and one 16-bit add for each vector of products, widened
/// once a window. The adds wrap, and the window's header brings each lane back to its true value, which the quantiser
/// keeps in range. It is assembly because the compiler reorders integer sums and then runs out of registers.
///
/// `rows` lists each row's number and the registers of its sums. `weights` are the operands for the four vectors of
/// run `\k`, after the instructions `loading`. `spare` are three more registers.
macro_rules! narrow_tile {
    (
        $(#[$attribute:meta])* $name:ident, $bytes:literal, $move:literal, rows $rows:tt, loading $loading:expr,
        weights [$w0:literal, $w1:literal, $w2:literal, $w3:literal], spare [$four:literal, $x:literal, $y:literal]
    ) => {
        $(#[$attribute])*
        unsafe fn $name(tile: &Tile) {
            // SAFETY: the caller's contract; the loop reads `windows` windows of each operand, and one tile of sums
            // is read and written for each. Only registers that the System V convention lets a call change are used.
            unsafe {
                asm!(
                    "2:",
                    each!("r, a, b, c, d" in $rows:
                        concat!($move, r" \a, [rsi]"),
                        concat!($move, r" \b, [rsi + {bytes}]"),
                        concat!($move, r" \c, [rsi + 2 * {bytes}]"),
                        concat!($move, r" \d, [rsi + 3 * {bytes}]")),
                    ".irp k, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                    $loading,
                    each!("r, a, b, c, d" in $rows:
                        concat!("vpbroadcastd ", $four, r", dword ptr [rdi + 64 * \r + 4 * \k]"),
                        concat!("vpmaddubsw ", $x, ", ", $four, ", ", $w0),
                        concat!("vpmaddubsw ", $y, ", ", $four, ", ", $w1),
                        concat!(r"vpaddw \a, \a, ", $x),
                        concat!(r"vpaddw \b, \b, ", $y),
                        concat!("vpmaddubsw ", $x, ", ", $four, ", ", $w2),
                        concat!("vpmaddubsw ", $y, ", ", $four, ", ", $w3),
                        concat!(r"vpaddw \c, \c, ", $x),
                        concat!(r"vpaddw \d, \d, ", $y)),
                    ".endr",
                    concat!("vpbroadcastd ", $four, ", dword ptr [r11]"),
                    "mov rax, rcx",
                    each!("r, a, b, c, d" in $rows:
                        concat!(r"vpmaddwd \a, \a, ", $four),
                        concat!(r"vpmaddwd \b, \b, ", $four),
                        concat!(r"vpmaddwd \c, \c, ", $four),
                        concat!(r"vpmaddwd \d, \d, ", $four),
                        r"vpaddd \a, \a, [r9]",
                        r"vpaddd \b, \b, [r9 + {bytes}]",
                        r"vpaddd \c, \c, [r9 + 2 * {bytes}]",
                        r"vpaddd \d, \d, [r9 + 3 * {bytes}]",
                        concat!($move, r" [rax], \a"),
                        concat!($move, r" [rax + {bytes}], \b"),
                        concat!($move, r" [rax + 2 * {bytes}], \c"),
                        concat!($move, r" [rax + 3 * {bytes}], \d"),
                        "add r9, r10",
                        "add rax, r8",
                        "add rdi, 64"),
                    "add rsi, 17 * 4 * {bytes}",
                    "mov r9, rcx",
                    "mov r10, r8",
                    "dec rdx",
                    "jnz 2b",
                    bytes = const $bytes,
                    in("rdi") tile.rows,
                    in("rsi") tile.panel,
                    in("rdx") tile.windows,
                    in("rcx") tile.sums,
                    in("r8") 4 * tile.stride,
                    in("r9") tile.start,
                    in("r10") 4 * tile.start_stride,
                    in("r11") &[1i16; 2],
                    clobber_abi("sysv64"),
                    options(nostack),
                );
            }
        }
    };
}

narrow_tile!(
    #[target_feature(enable = "avx2")]
    avx2, 32, "vmovdqu",
    rows ["0, ymm0, ymm1, ymm2, ymm3", "1, ymm4, ymm5, ymm6, ymm7", "2, ymm8, ymm9, ymm10, ymm11"],
    loading r"vmovdqu ymm12, [rsi + 128 * \k + 128]",
    weights ["ymm12", r"[rsi + 128 * \k + 160]", r"[rsi + 128 * \k + 192]", r"[rsi + 128 * \k + 224]"],
    spare ["ymm13", "ymm14", "ymm15"]
);
narrow_tile!(
    #[target_feature(enable = "avx512f,avx512bw")]
    avx512_bw, 64, "vmovdqu64",
    rows [
        "0, zmm0, zmm1, zmm2, zmm3", "1, zmm4, zmm5, zmm6, zmm7", "2, zmm8, zmm9, zmm10, zmm11",
        "3, zmm12, zmm13, zmm14, zmm15", "4, zmm16, zmm17, zmm18, zmm19", "5, zmm20, zmm21, zmm22, zmm23"
    ],
    loading each!("w, at" in ["zmm24, 0", "zmm25, 64", "zmm26, 128", "zmm27, 192"]: r"vmovdqu64 \w, [rsi + 256 * \k + 256 + \at]"),
    weights ["zmm24", "zmm25", "zmm26", "zmm27"],
    spare ["zmm28", "zmm29", "zmm30"]
);

/// Defines a tile of `$vectors` vectors a row on an instruction that adds four products to a lane.
macro_rules! vnni_tile {
    ($(#[$attribute:meta])* $name:ident, $vector:ty, $vectors:literal, $splat:path, $dot:path) => {
        $(#[$attribute])*
        pub(super) unsafe fn $name(&Tile { rows, panel, windows, start, start_stride, sums, stride }: &Tile) {
            let mut tile = [[$splat(0); $vectors]; VNNI_ROWS];
            let (mut rows, mut panel) = (rows.cast::<i32>(), panel.cast::<[$vector; $vectors]>());
            // SAFETY: the caller's contract; a window is 16 runs of four bytes a row and column.
            unsafe {
                for (r, row) in tile.iter_mut().enumerate() {
                    *row = start.add(r * start_stride).cast::<[$vector; $vectors]>().read_unaligned();
                }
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
                    (rows, panel) = (rows.add(VNNI_ROWS * WINDOW / 4), panel.add(WINDOW / 4));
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

/// Stand-ins for the AVX-512 tiles, so that other CPUs test their layouts too.
#[cfg(test)]
mod tests {
    use super::{Tile, VNNI_ROWS, WINDOW};

    fn splat(value: i32) -> [i32; 16] {
        [value; 16]
    }

    fn dot(sums: [i32; 16], unsigned: [i32; 16], signed: [i32; 16]) -> [i32; 16] {
        std::array::from_fn(|i| {
            let pairs = unsigned[i].to_le_bytes().into_iter().zip(signed[i].to_le_bytes());
            sums[i].wrapping_add(pairs.map(|(a, w)| a as i32 * w as i8 as i32).sum())
        })
    }

    vnni_tile!(vnni, [i32; 16], 4, splat, dot);

    pub(super) unsafe fn narrow(&Tile { rows, panel, windows, start, start_stride, sums, stride }: &Tile) {
        for (r, c) in (0..6 * 64).map(|at| (at / 64, at % 64)) {
            // SAFETY: the caller's contract; a window of the panel is its header, and then 16 runs.
            unsafe {
                let mut sum = *start.add(r * start_stride + c);
                for window in 0..windows {
                    let header = panel.add(window * 64 * (4 + WINDOW)).cast::<[i16; 2]>();
                    let (mut halves, runs) = (*header.add(c), header.add(64).cast::<[i8; 4]>());
                    for at in 0..WINDOW {
                        let weight = (*runs.add(at / 4 * 64 + c))[at % 4];
                        let product = i16::from(*rows.add((window * 6 + r) * WINDOW + at)) * i16::from(weight);
                        halves[at / 2 % 2] = halves[at / 2 % 2].wrapping_add(product);
                    }
                    sum += i32::from(halves[0]) + i32::from(halves[1]);
                }
                *sums.add(r * stride + c) = sum;
            }
        }
    }
}
