//! Storage that starts on a cache line, so that no vector load straddles two.

use bytemuck::{Pod, Zeroable};

const LINE: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; LINE]);

// SAFETY: 64 bytes with no padding, valid in every bit pattern.
unsafe impl Zeroable for CacheLine {}
// SAFETY: as above.
unsafe impl Pod for CacheLine {}

#[derive(Default)]
pub struct Buffer(Vec<CacheLine>);

impl Buffer {
    /// The first `len` values, growing if needed. New values are zero; old ones are kept.
    pub fn sized<T: Pod>(&mut self, len: usize) -> &mut [T] {
        let lines = (len * size_of::<T>()).div_ceil(LINE);
        if lines > self.0.len() {
            self.0.resize(lines, CacheLine::zeroed());
        }
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.0)[..len * size_of::<T>()])
    }

    /// Everything stored, which may end with up to a line of padding.
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

/// A row stride of at least `len` four-byte values that is an odd number of cache lines, so that
/// the rows of a tile fall into different cache sets.
pub fn row_stride(len: usize) -> usize {
    (len.div_ceil(LINE / 4) | 1) * (LINE / 4)
}

/// Prefetches values into L2, a piece at a time. Weights come from main memory once a query, and prefetching the next
/// panel while this one is multiplied hides the latency.
pub struct Prefetcher<'a> {
    rest: &'a [u8],
    piece: usize,
}

impl<'a> Prefetcher<'a> {
    #[inline(always)]
    pub fn new<T: Pod>(values: &'a [T], pieces: usize) -> Self {
        let piece = size_of_val(values).div_ceil(pieces.max(1)).next_multiple_of(LINE);
        Prefetcher { rest: bytemuck::cast_slice(values), piece }
    }

    #[inline(always)]
    pub fn next_piece(&mut self) {
        let piece;
        (piece, self.rest) = self.rest.split_at(self.piece.min(self.rest.len()));
        prefetch(piece);
    }
}

#[inline(always)]
pub fn prefetch<T: Pod>(values: &[T]) {
    for line in bytemuck::cast_slice::<T, u8>(values).as_chunks::<LINE>().0 {
        let address = line.as_ptr();
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE, and a prefetch changes nothing that a program can see.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch changes nothing that a program can see.
        unsafe {
            std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let _ = address;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_serves_any_type_after_any_other() {
        let mut buffer = Buffer::default();
        assert!(buffer.sized::<f32>(0).is_empty());
        buffer.sized::<u8>(5 * LINE).fill(1);
        assert_eq!(buffer.sized::<[u8; 2 * LINE]>(1), [[1; 2 * LINE]]);
    }
}
