//! Converts pixels of three interleaved channels with AVX2, which lacks NEON's de-interleaving load.
//!
//! Three 16-byte pieces hold a whole number of pixels, and no channel is at the same place in two
//! of them. So two blends collect a channel, and one shuffle puts it in order.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};

use crate::pixel_function::PixelFunction;
use crate::simd::Level;

/// Pixels converted at once.
const BLOCK: usize = 32;
/// Bytes by which prefetching runs ahead.
const PREFETCH_DISTANCE: usize = 8192;

/// The blend and shuffle masks of one channel, the same in both halves of a vector.
#[derive(Clone, Copy)]
struct ChannelMasks {
    /// Where the channel is in each of the three pieces.
    present: [[u8; 32]; 3],
    to_order: [u8; 32],
    from_order: [u8; 32],
}

/// For values of `size` bytes.
const fn masks(size: usize) -> [ChannelMasks; 3] {
    let mut all = [ChannelMasks { present: [[0; 32]; 3], to_order: [0; 32], from_order: [0; 32] }; 3];
    let mut index = 0;
    while index < 96 {
        let (half, byte) = (index / 48 * 16, index % 48);
        let (channel, place) = (byte / size % 3, byte % 16);
        let ordered = byte / size / 3 * size + byte % size;
        all[channel].present[byte / 16][half + place] = 0xff;
        all[channel].to_order[half + ordered] = place as u8;
        all[channel].from_order[half + place] = ordered as u8;
        index += 1;
    }
    all
}

/// Converts every pixel and returns true, unless the CPU lacks AVX2 or there are only a few. `large`
/// says that the whole result would not stay in the cache, and asks for non-temporal stores, which
/// save reading each line before it is written.
#[inline(always)]
pub fn convert<T: Pod, const M: usize>(
    level: Level,
    input: &[[T; 3]],
    output: &mut [[MaybeUninit<T>; M]],
    large: bool,
    conversion: impl PixelFunction<T, M>,
) -> bool {
    if !matches!(level, Level::Avx2(_) | Level::Avx512(_)) || input.len() < BLOCK {
        return false;
    }
    // The first and the last block overlap their neighbours, so that all between are aligned.
    let aligned = (0..BLOCK).find(|&pixel| output[pixel..].as_ptr().addr().is_multiple_of(32));
    let (first, last, bypass) = (aligned.unwrap_or(0), input.len() - BLOCK, large && aligned.is_some());
    for (pixels, bypass) in [(0..BLOCK, false), (first..input.len(), bypass), (last..input.len(), false)] {
        for (input, output) in input[pixels.clone()].as_chunks().0.iter().zip(output[pixels].as_chunks_mut().0) {
            // SAFETY: both levels exist only where AVX2 was detected, and blocks keep the alignment.
            unsafe { convert_block(input, output, bypass, conversion) };
        }
        if bypass {
            // SAFETY: every x86-64 CPU has it. It must follow non-temporal stores before any other access.
            unsafe { _mm_sfence() };
        }
    }
    true
}

/// # Safety
/// The CPU has AVX2. With `bypass`, `output` is aligned to 32 bytes.
#[inline(always)]
unsafe fn convert_block<T: Pod, const M: usize>(
    input: &[[T; 3]; BLOCK],
    output: &mut [[MaybeUninit<T>; M]; BLOCK],
    bypass: bool,
    conversion: impl PixelFunction<T, M>,
) {
    const { assert!(M == 1 || M == 3) };
    let masks = const { masks(size_of::<T>()) };
    let (mut channels, mut results) = ([[T::zeroed(); BLOCK]; 3], [[T::zeroed(); BLOCK]; M]);
    // SAFETY: the caller vouches for AVX2 and the alignment. A block is `size_of::<T>()` chunks of 32
    // bytes a channel, so the stores cover `output` exactly. A prefetch may name any address.
    unsafe {
        let mut converted = false;
        for (chunk, pieces) in cast_slice::<T, [[u8; 16]; 6]>(input.as_flattened()).iter().enumerate() {
            _mm_prefetch::<_MM_HINT_T0>(pieces.as_ptr().wrapping_byte_add(PREFETCH_DISTANCE).cast());
            _mm_prefetch::<_MM_HINT_T0>(pieces.as_ptr().wrapping_byte_add(PREFETCH_DISTANCE + 48).cast());
            let (a, b, c): (__m256i, __m256i, __m256i) =
                (cast([pieces[0], pieces[3]]), cast([pieces[1], pieces[4]]), cast([pieces[2], pieces[5]]));
            let mut vectors = [a; 3];
            for (channel, ChannelMasks { present, to_order, .. }) in masks.into_iter().enumerate() {
                let collected = _mm256_blendv_epi8(_mm256_blendv_epi8(a, b, cast(present[1])), c, cast(present[2]));
                vectors[channel] = _mm256_shuffle_epi8(collected, cast(to_order));
                cast_slice_mut::<T, [u8; 32]>(&mut channels[channel])[chunk] = cast(vectors[channel]);
            }
            if let Some(vectors) = conversion.vectors(vectors) {
                for (result, vector) in results.iter_mut().zip(vectors) {
                    cast_slice_mut::<T, [u8; 32]>(result)[chunk] = cast(vector);
                }
                converted = true;
            }
        }
        if !converted {
            for i in 0..BLOCK {
                let pixel = conversion.pixel([channels[0][i], channels[1][i], channels[2][i]]);
                for (result, value) in results.iter_mut().zip(pixel) {
                    result[i] = value;
                }
            }
        }
        // With no branch between the chunks, the compiler overlaps their work.
        let mut chunks = [[_mm256_setzero_si256(); 3]; 8];
        let chunks = &mut chunks[..size_of::<T>()];
        for (chunk, vectors) in chunks.iter_mut().enumerate() {
            for (vector, result) in vectors.iter_mut().zip(&results) {
                *vector = cast(cast_slice::<T, [u8; 32]>(result)[chunk]);
            }
            if M == 3 {
                *vectors = interleave(*vectors, masks);
            }
        }
        let to = output.as_mut_ptr().cast::<__m256i>();
        if bypass {
            for index in 0..M * chunks.len() {
                _mm256_stream_si256(to.add(index), chunks[index / M][index % M]);
            }
        } else {
            for index in 0..M * chunks.len() {
                _mm256_storeu_si256(to.add(index), chunks[index / M][index % M]);
            }
        }
    }
}

/// # Safety
/// The CPU has AVX2.
#[inline(always)]
unsafe fn interleave(mut channels: [__m256i; 3], masks: [ChannelMasks; 3]) -> [__m256i; 3] {
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        for (channel, masks_of_channel) in channels.iter_mut().zip(masks) {
            *channel = _mm256_shuffle_epi8(*channel, cast(masks_of_channel.from_order));
        }
        let mut pieces = channels;
        for (index, piece) in pieces.iter_mut().enumerate() {
            let two = _mm256_blendv_epi8(channels[0], channels[1], cast(masks[1].present[index]));
            *piece = _mm256_blendv_epi8(two, channels[2], cast(masks[2].present[index]));
        }
        [
            _mm256_permute2x128_si256::<0x20>(pieces[0], pieces[1]),
            _mm256_permute2x128_si256::<0x30>(pieces[2], pieces[0]),
            _mm256_permute2x128_si256::<0x31>(pieces[1], pieces[2]),
        ]
    }
}
