//! One vector interface over AVX-512, AVX2, NEON and plain Rust, chosen at run time.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::sync::OnceLock;

#[cfg(target_arch = "x86_64")]
use bytemuck::cast;

/// Operations on each lane of a vector of `f32`.
pub(crate) trait Arithmetic: Copy {
    type Vector: Copy;
    const LANES: usize;

    #[inline(always)]
    fn count(self) -> usize {
        Self::LANES
    }

    /// # Safety
    /// `from` is valid for reading `LANES` values.
    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> Self::Vector {
        // SAFETY: a vector is `LANES` floats, and the caller vouches for that many.
        unsafe { from.cast::<Self::Vector>().read_unaligned() }
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::Vector {
        // SAFETY: the slice is cut to `LANES` values.
        unsafe { self.read(from[..Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, to: &mut [f32], value: Self::Vector) {
        // SAFETY: the slice is cut to `LANES` values, which is one vector.
        unsafe { to[..Self::LANES].as_mut_ptr().cast::<Self::Vector>().write_unaligned(value) }
    }

    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn abs(self, a: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a` where it is at least `least`, and otherwise 0.
    fn zero_below(self, a: Self::Vector, least: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Moves the low nine bits of each lane into its sign and exponent.
    fn low_bits_to_exponent(self, a: Self::Vector) -> Self::Vector;
    /// Reads each lane's bits as an `i32`, and converts that.
    fn convert_integers(self, a: Self::Vector) -> Self::Vector;
}

/// A proof that the CPU has an instruction set, and its operations across lanes.
pub(crate) trait Simd: Arithmetic {
    /// Runs `work` compiled for this instruction set. `work` must be inlined to benefit.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;
    /// The maximum across lanes.
    fn reduce_max(self, a: Self::Vector) -> f32;
    /// Of the first 16 values `x`: `(x[i] + x[i + 8]) + (x[i + 4] + x[i + 12])` for each `i` of four.
    fn sums_modulo_4(self, x: [Self::Vector; 4]) -> [f32; 4];
    /// Rounds values in [-127, 127] to `i8`, ties to even. Only the first `4 * LANES` bytes are meaningful.
    fn round_to_bytes(self, x: [Self::Vector; 4]) -> [u8; 64];
}

/// Arrays of `N` floats, for any CPU.
#[derive(Clone, Copy, Debug)]
pub struct Plain<const N: usize>;

impl<const N: usize> Arithmetic for Plain<N> {
    type Vector = [f32; N];
    const LANES: usize = N;

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; N] {
        [value; N]
    }
    #[inline(always)]
    fn add(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        std::array::from_fn(|i| a[i] + b[i])
    }
    #[inline(always)]
    fn sub(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        std::array::from_fn(|i| a[i] - b[i])
    }
    #[inline(always)]
    fn mul(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        std::array::from_fn(|i| a[i] * b[i])
    }
    #[inline(always)]
    fn max(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        std::array::from_fn(|i| if a[i] > b[i] { a[i] } else { b[i] })
    }
    #[inline(always)]
    fn abs(self, a: [f32; N]) -> [f32; N] {
        a.map(f32::abs)
    }
    #[inline(always)]
    fn div(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        std::array::from_fn(|i| a[i] / b[i])
    }
    #[inline(always)]
    fn zero_below(self, a: [f32; N], least: [f32; N]) -> [f32; N] {
        std::array::from_fn(|i| if a[i] >= least[i] { a[i] } else { 0.0 })
    }
    #[inline(always)]
    fn mul_add(self, a: [f32; N], b: [f32; N], c: [f32; N]) -> [f32; N] {
        // The product is exact in `f64`, so this rounds as a fused instruction does in all but about
        // one case in 2^29. Rounding twice in `f32` is faster, but quantisation amplifies the difference.
        std::array::from_fn(|i| (a[i] as f64 * b[i] as f64 + c[i] as f64) as f32)
    }
    #[inline(always)]
    fn low_bits_to_exponent(self, a: [f32; N]) -> [f32; N] {
        a.map(|lane| f32::from_bits(lane.to_bits() << 23))
    }
    #[inline(always)]
    fn convert_integers(self, a: [f32; N]) -> [f32; N] {
        a.map(|lane| lane.to_bits() as i32 as f32)
    }
}

impl<const N: usize> Simd for Plain<N> {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
    #[inline(always)]
    fn reduce_max(self, a: [f32; N]) -> f32 {
        a.into_iter().fold(a[0], f32::max)
    }
    #[inline(always)]
    fn sums_modulo_4(self, x: [[f32; N]; 4]) -> [f32; 4] {
        let x = x.as_flattened();
        std::array::from_fn(|i| (x[i] + x[i + 8]) + (x[i + 4] + x[i + 12]))
    }
    #[inline(always)]
    fn round_to_bytes(self, x: [[f32; N]; 4]) -> [u8; 64] {
        // Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
        std::array::from_fn(|i| x.as_flattened().get(i).map_or(0, |value| (value + 12_582_912.0).to_bits() as u8))
    }
}

macro_rules! methods {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> $output {
            // SAFETY: the token exists only where the features were detected.
            unsafe { $body }
        }
    )*};
}

/// Defines an instruction set's token. Only [`Level::available`] makes one, after detection.
macro_rules! instruction_set {
    ($name:ident, $features:literal, $vector:ty, $lanes:literal, { $($arithmetic:tt)* } { $($across:tt)* }) => {
        #[doc = concat!("A proof that the CPU has `", $features, "`.")]
        #[derive(Clone, Copy, Debug)]
        pub struct $name(());

        impl Arithmetic for $name {
            type Vector = $vector;
            const LANES: usize = $lanes;

            methods! { $($arithmetic)* }
        }

        impl Simd for $name {
            #[inline(always)]
            fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: the token exists only where the features were detected.
                unsafe { enabled(work) }
            }

            methods! { $($across)* }
        }
    };
}

#[cfg(target_arch = "x86_64")]
instruction_set! { Avx2, "avx2,fma", __m256, 8, {
    splat(value: f32) -> __m256 = _mm256_set1_ps(value);
    add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps(a, b);
    sub(a: __m256, b: __m256) -> __m256 = _mm256_sub_ps(a, b);
    mul(a: __m256, b: __m256) -> __m256 = _mm256_mul_ps(a, b);
    max(a: __m256, b: __m256) -> __m256 = _mm256_max_ps(a, b);
    abs(a: __m256) -> __m256 = _mm256_andnot_ps(_mm256_set1_ps(-0.0), a);
    div(a: __m256, b: __m256) -> __m256 = _mm256_div_ps(a, b);
    zero_below(a: __m256, least: __m256) -> __m256 = _mm256_and_ps(a, _mm256_cmp_ps::<_CMP_GE_OQ>(a, least));
    mul_add(a: __m256, b: __m256, c: __m256) -> __m256 = _mm256_fmadd_ps(a, b, c);
    low_bits_to_exponent(a: __m256) -> __m256 = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a)));
    convert_integers(a: __m256) -> __m256 = _mm256_cvtepi32_ps(_mm256_castps_si256(a));
} {
    reduce_max(a: __m256) -> f32 = {
        let four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
        let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
    };
    sums_modulo_4(x: [__m256; 4]) -> [f32; 4] = {
        let eight = _mm256_add_ps(x[0], x[1]);
        cast(_mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight)))
    };
    round_to_bytes(x: [__m256; 4]) -> [u8; 64] = {
        let first = _mm256_packs_epi32(_mm256_cvtps_epi32(x[0]), _mm256_cvtps_epi32(x[1]));
        let second = _mm256_packs_epi32(_mm256_cvtps_epi32(x[2]), _mm256_cvtps_epi32(x[3]));
        // Packing works within each half of a register, which interleaves the vectors.
        let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        cast([_mm256_permutevar8x32_epi32(_mm256_packs_epi16(first, second), order); 2])
    };
}}

#[cfg(target_arch = "x86_64")]
instruction_set! { Avx512, "avx512f,avx512bw,avx512dq,avx512vl", __m512, 16, {
    splat(value: f32) -> __m512 = _mm512_set1_ps(value);
    add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps(a, b);
    sub(a: __m512, b: __m512) -> __m512 = _mm512_sub_ps(a, b);
    mul(a: __m512, b: __m512) -> __m512 = _mm512_mul_ps(a, b);
    max(a: __m512, b: __m512) -> __m512 = _mm512_max_ps(a, b);
    abs(a: __m512) -> __m512 = _mm512_abs_ps(a);
    div(a: __m512, b: __m512) -> __m512 = _mm512_div_ps(a, b);
    zero_below(a: __m512, least: __m512) -> __m512 = _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_GE_OQ>(a, least), a);
    mul_add(a: __m512, b: __m512, c: __m512) -> __m512 = _mm512_fmadd_ps(a, b, c);
    low_bits_to_exponent(a: __m512) -> __m512 = _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)));
    convert_integers(a: __m512) -> __m512 = _mm512_cvtepi32_ps(_mm512_castps_si512(a));
} {
    reduce_max(a: __m512) -> f32 = _mm512_reduce_max_ps(a);
    sums_modulo_4(x: [__m512; 4]) -> [f32; 4] = {
        let [a, b, c, d] = std::mem::transmute::<__m512, [__m128; 4]>(x[0]);
        cast(_mm_add_ps(_mm_add_ps(a, c), _mm_add_ps(b, d)))
    };
    round_to_bytes(x: [__m512; 4]) -> [u8; 64] = cast([
        _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(x[0])),
        _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(x[1])),
        _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(x[2])),
        _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(x[3])),
    ]);
}}

#[cfg(target_arch = "aarch64")]
instruction_set! { Neon, "neon", float32x4_t, 4, {
    splat(value: f32) -> float32x4_t = vdupq_n_f32(value);
    add(a: float32x4_t, b: float32x4_t) -> float32x4_t = vaddq_f32(a, b);
    sub(a: float32x4_t, b: float32x4_t) -> float32x4_t = vsubq_f32(a, b);
    mul(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmulq_f32(a, b);
    max(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmaxq_f32(a, b);
    abs(a: float32x4_t) -> float32x4_t = vabsq_f32(a);
    div(a: float32x4_t, b: float32x4_t) -> float32x4_t = vdivq_f32(a, b);
    zero_below(a: float32x4_t, least: float32x4_t) -> float32x4_t = vbslq_f32(vcgeq_f32(a, least), a, vdupq_n_f32(0.0));
    mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t = vfmaq_f32(c, a, b);
    low_bits_to_exponent(a: float32x4_t) -> float32x4_t =
        vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a)));
    convert_integers(a: float32x4_t) -> float32x4_t = vcvtq_f32_s32(vreinterpretq_s32_f32(a));
} {
    reduce_max(a: float32x4_t) -> f32 = vmaxvq_f32(a);
    sums_modulo_4(x: [float32x4_t; 4]) -> [f32; 4] =
        std::mem::transmute::<float32x4_t, _>(vaddq_f32(vaddq_f32(x[0], x[2]), vaddq_f32(x[1], x[3])));
    round_to_bytes(x: [float32x4_t; 4]) -> [u8; 64] = {
        let first = vmovn_high_s32(vmovn_s32(vcvtnq_s32_f32(x[0])), vcvtnq_s32_f32(x[1]));
        let second = vmovn_high_s32(vmovn_s32(vcvtnq_s32_f32(x[2])), vcvtnq_s32_f32(x[3]));
        std::mem::transmute::<[int8x16_t; 4], _>([vmovn_high_s16(vmovn_s16(first), second); 4])
    };
}}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// Plain Rust, for any CPU.
    Plain(Plain<4>),
    /// AVX-512's vector and tile sizes in plain Rust, so that any machine tests their edge cases.
    #[cfg(test)]
    PlainWide(Plain<16>),
    /// AVX2 and FMA.
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    /// AVX-512 F, BW, DQ and VL, and AVX2.
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    /// 64-bit ARM's NEON.
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

/// The name of a level or of an integer kernel that the user asks for, or else nothing.
pub(crate) fn requested() -> String {
    std::env::var("PRIQA_SIMD").unwrap_or_default().to_ascii_lowercase()
}

impl Level {
    /// Every level of this CPU, slowest first.
    pub fn available() -> impl Iterator<Item = Level> {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        [
            #[cfg(test)]
            Some(Level::PlainWide(Plain)),
            Some(Level::Plain(Plain)),
            #[cfg(target_arch = "x86_64")]
            avx2.then_some(Level::Avx2(Avx2(()))),
            #[cfg(target_arch = "x86_64")]
            (avx2
                && is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl"))
            .then_some(Level::Avx512(Avx512(()))),
            #[cfg(target_arch = "aarch64")]
            std::arch::is_aarch64_feature_detected!("neon").then_some(Level::Neon(Neon(()))),
        ]
        .into_iter()
        .flatten()
    }

    /// The level that `PRIQA_SIMD` names if this CPU has it, and otherwise the fastest.
    #[inline]
    pub fn chosen() -> Level {
        static CHOSEN: OnceLock<Level> = OnceLock::new();
        *CHOSEN.get_or_init(|| {
            let requested = requested();
            let named = Level::available().find(|level| level.name() == requested);
            named.or(Level::available().last()).unwrap_or(Level::Plain(Plain))
        })
    }

    /// The name that `priqa profile` prints and `PRIQA_SIMD` takes.
    pub fn name(self) -> &'static str {
        match self {
            Level::Plain(_) => "plain",
            #[cfg(test)]
            Level::PlainWide(_) => "plain-wide",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
        }
    }

    /// This level, or the next that has no more than eight lanes.
    pub(crate) fn at_most_eight_lanes(self) -> Level {
        match self {
            #[cfg(test)]
            Level::PlainWide(_) => Level::Plain(Plain),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => Level::Avx2(Avx2(())),
            narrow => narrow,
        }
    }

    /// Columns in a register tile.
    pub(crate) fn tile_width(self) -> usize {
        fn lanes<S: Simd>(_: S) -> usize {
            S::LANES
        }
        dispatch!(self, |simd, VECTORS| lanes(simd) * VECTORS)
    }
}

/// Runs `work` compiled for [`Level::chosen`], so that the compiler vectorises its loops at that width. It, and what it
/// calls, must be `#[inline(always)]`. Nothing is fused or reordered, so the results are the same at every level.
#[inline(always)]
pub fn widened<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::chosen(), || work())
}

/// Evaluates `$body` compiled for `$level`, with `$simd` bound to its token and the constant
/// `$vectors` to the width of its register tile: two vectors with 16 registers, four with 32.
/// Functions that `$body` calls must be `#[inline(always)]`.
macro_rules! dispatch {
    (@arm $simd:ident, $count:literal, $($vectors:ident)?, $body:expr) => {{
        $(const $vectors: usize = $count;)?
        $crate::simd::Simd::enter($simd, #[inline(always)] || $body)
    }};
    ($level:expr, || $body:expr) => {
        dispatch!($level, |_simd| $body)
    };
    ($level:expr, |$simd:ident $(, $vectors:ident)?| $body:expr) => {{
        use $crate::simd::Level;
        match $level {
            Level::Plain($simd) => dispatch!(@arm $simd, 2, $($vectors)?, $body),
            #[cfg(test)]
            Level::PlainWide($simd) => dispatch!(@arm $simd, 4, $($vectors)?, $body),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2($simd) => dispatch!(@arm $simd, 2, $($vectors)?, $body),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512($simd) => dispatch!(@arm $simd, 4, $($vectors)?, $body),
            #[cfg(target_arch = "aarch64")]
            Level::Neon($simd) => dispatch!(@arm $simd, 4, $($vectors)?, $body),
        }
    }};
}
pub(crate) use dispatch;
